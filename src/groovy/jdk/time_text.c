/* Times as text, by a pattern. */
#include "times.h"

#define FIRST_YEAR 1583 /* a Date's calendar is Julian before it */
#define LAST_YEAR 9999

static const char *const months[] = {"January",  "February", "March",  "April",     "May",
                                     "June",     "July",     "August", "September", "October",
                                     "November", "December", NULL};
static const char *const days[] = {"Monday", "Tuesday",  "Wednesday", "Thursday",
                                   "Friday", "Saturday", "Sunday",    NULL};
static const char *const halves[] = {"AM", "PM", NULL};

typedef struct {
    char letter; /* or NUL for the @count bytes at @text */
    int count;
    const char *text;
} Field;

typedef struct {
    const char *at;
    bool is_modern, is_quoted;
} Fields;

static bool next_field(Fields *fields, Field *field)
{
    const char *at = fields->at;
    for (; at[0] == '\'' && at[1] != '\''; at++)
        fields->is_quoted = !fields->is_quoted;
    *field = (Field){.count = g_utf8_skip[(guchar)*at], .text = at};
    if (g_ascii_isalpha(*at) && !fields->is_quoted)
        *field = (Field){*at, (int)strspn(at, (char[]){*at, '\0'})};
    else if (*at && fields->is_modern && !fields->is_quoted &&
             strchr("[]" SHORTEST_FRACTION GROUPED_FRACTION REGION, *at))
        field->letter = *at;
    fields->at = at + (*at ? field->count + (*at == '\'') : 0);
    return *at != '\0';
}

static void skip_section(Fields *fields)
{
    Field field;
    for (int depth = 1; depth && next_field(fields, &field);)
        depth += (field.letter == '[') - (field.letter == ']');
}

static VrValue unknown_letter(VrGroovy *groovy, char letter, bool is_modern)
{
    return strchr(is_modern ? "GuyDMLdgQqYwWEecFaBhKkHmsSAnNVvzOXxZp" : "GyYMLwWDdFEuaHkKhmsSzZX", letter)
               ? vr_unsupported(groovy, "this use of the letter %c in a date pattern", letter)
               : vr_throw(groovy, "IllegalArgumentException", "Illegal pattern character '%c'", letter);
}

static unsigned parts_needed(char letter)
{
    return strchr("yYuwMLDdEQ", letter)  ? HAS_DATE
           : strchr("HkKhmsSan", letter) ? HAS_TIME
           : strchr("zZXxV", letter)     ? HAS_OFFSET
                                         : 0;
}

static int64_t number_field(const Moment *moment, char letter, bool is_modern)
{
    Civil civil = vr_civil_of(moment->local);
    int64_t week_year, week = vr_week_of_year(moment->local, &week_year);
    static const char letters[] = "yYwuMLDdHkKhmsSnQ";
    const int64_t numbers[] = {
        civil.year,
        week_year,
        week,
        is_modern ? civil.year : vr_weekday(moment->local),
        civil.month,
        civil.month,
        vr_day_of_year(moment->local),
        civil.day,
        civil.hour,
        civil.hour ?: 24,
        civil.hour % 12,
        (civil.hour + 11) % 12 + 1,
        civil.minute,
        civil.second,
        moment->nanos / 1000000,
        is_modern ? moment->nanos : -1,
        is_modern ? (civil.month + 2) / 3 : -1,
    };
    return strchr(letters, letter) ? numbers[strchr(letters, letter) - letters] : -1;
}

static void add_fraction(Buffer *out, int nanos, Field field)
{
    char digits[16];
    int count = g_snprintf(digits, sizeof digits, "%09d", nanos),
        step = field.letter == *GROUPED_FRACTION ? 3 : 1;
    while (field.letter != 'S' && count && (int)strspn(digits + count - step, "0") >= step)
        count -= step;
    vr_buffer_printf(out, "%s%.*s", field.letter != 'S' && count ? "." : "",
                     field.letter == 'S' ? field.count : count, digits);
}

static bool add_zone(Buffer *out, const Moment *moment, Field field, bool is_modern)
{
    const Zone *zone = moment->zone;
    const char *name = vr_zone_era(out->groovy, zone, moment->local - moment->offset)->abbreviation;
    /* Java calls a zone by its present names. */
    bool is_present = zone->count == 1 || (moment->local > (int64_t)730 * DAY_SECONDS &&
                                           (vr_str_equal(name, zone->eras[zone->count - 1].abbreviation) ||
                                            vr_str_equal(name, zone->eras[zone->count - 2].abbreviation)));
    bool is_short = field.count < 4, is_x = field.letter == 'X' || (is_modern && field.letter == 'x');
    if (field.letter == 'z' && is_short && (g_ascii_isalpha(*name) || vr_zone_is_offset(zone)) && is_present)
        vr_buffer_add_text(out, name);
    else if (field.letter == 'V' && is_modern)
        vr_buffer_add_text(out, zone->id);
    else if (field.letter == 'X' && !moment->offset)
        vr_buffer_add_text(out, "Z");
    else if (field.letter == 'Z' && (is_short || !is_modern))
        vr_offset_print(out, moment->offset, true, "");
    else if (is_x && is_short)
        vr_offset_print(out, moment->offset, field.count > 1 || (is_modern && moment->offset % 3600),
                        field.count > 2 ? ":" : "");
    else
        return false;
    return true;
}

static bool add_field(Buffer *out, const Moment *moment, Field field, bool is_modern)
{
    int64_t number = number_field(moment, field.letter, is_modern);
    int name_length = field.count == 5 && is_modern ? 1 : field.count > 3 ? 9 : 3;
    bool is_year = strchr(is_modern ? "yYu" : "yY", field.letter);
    if (strchr("ML", field.letter) && field.count > 2)
        vr_buffer_printf(out, "%.*s", name_length, months[number - 1]);
    else if (is_modern && strchr("S" SHORTEST_FRACTION GROUPED_FRACTION, field.letter))
        add_fraction(out, moment->nanos, field);
    else if (number >= 0 && (field.letter != 'Q' || field.count < 3))
        vr_buffer_printf(out, "%0*" PRId64, field.count, is_year && field.count == 2 ? number % 100 : number);
    else if (field.letter == 'E')
        vr_buffer_printf(out, "%.*s", name_length, days[vr_weekday(moment->local) - 1]);
    else if (field.letter == 'a')
        vr_buffer_add_text(out, halves[vr_civil_of(moment->local).hour >= 12]);
    else if (field.letter == *REGION && moment->zone && !vr_zone_is_offset(moment->zone))
        vr_buffer_printf(out, "[%s]", moment->zone->id);
    else if (parts_needed(field.letter) == HAS_OFFSET)
        return add_zone(out, moment, field, is_modern);
    else
        return strchr("[]" REGION, field.letter);
    return true;
}

static bool has_section(const Moment *moment, Fields fields)
{
    Field field;
    while (next_field(&fields, &field) && field.letter != ']' && field.letter != '[')
        if (field.letter && parts_needed(field.letter) & ~moment->parts)
            return false;
    return true;
}

VrValue vr_moment_format(VrGroovy *groovy, const Moment *moment, const char *pattern, Letters letters)
{
    Fields fields = {pattern, letters == LETTERS_MODERN};
    int64_t year = vr_civil_of(moment->local).year;
    if (year < (fields.is_modern ? 1 : FIRST_YEAR) || year > LAST_YEAR)
        return vr_unsupported(groovy, "a date outside the years %d to %d", FIRST_YEAR, LAST_YEAR);
    Buffer out = {groovy};
    for (Field field; next_field(&fields, &field) && vr_groovy_spend(groovy, 5);) {
        if (!field.letter)
            vr_buffer_add(&out, field.text, field.count);
        else if (field.letter == '[' && !has_section(moment, fields))
            skip_section(&fields);
        else if (parts_needed(field.letter) & ~moment->parts)
            return vr_throw(groovy, "UnsupportedTemporalTypeException", "%s has no field for the letter %c",
                            moment->class->name, field.letter);
        else if (!add_field(&out, moment, field, fields.is_modern))
            return unknown_letter(groovy, field.letter, fields.is_modern);
    }
    return vr_buffer_finish(&out);
}

VrValue vr_date_text(VrGroovy *groovy, VrValue date, const char *pattern)
{
    Moment moment = vr_moment_at(groovy, date.integer, &vr_utc);
    VrValue text = vr_moment_format(groovy, &moment, pattern, LETTERS_OLD);
    if (vr_thrown(text))
        vr_groovy_defer(groovy, text);
    return vr_thrown(text) ? vr_value_integer(date.integer) : text;
}

typedef struct {
    const char *at;
    Civil civil;
    int64_t nanos, half, weekday;
    int offset;
    const Zone *zone;
    bool has_year, has_month, has_day, has_hour, has_offset, is_twelve_hour;
} Reading;

static int64_t read_digits(const char **at, int least, int most)
{
    int64_t number = 0;
    int count = 0;
    for (; count < MIN(most, 9) && g_ascii_isdigit(**at); count++)
        number = number * 10 + (*(*at)++ - '0');
    return count < least ? -1 : number;
}

/* Counts from 1. Only the old letters take any case and either length. */
static int64_t read_name(const char **at, const char *const *names, Field field, bool is_modern)
{
    for (int i = 0; names[i]; i++) {
        size_t length = strlen(names[i]);
        if (is_modern ? field.count < 4 : g_ascii_strncasecmp(*at, names[i], length) != 0)
            length = MIN(length, 3);
        if ((is_modern ? strncmp(*at, names[i], length) : g_ascii_strncasecmp(*at, names[i], length)) == 0) {
            *at += length;
            return i + 1;
        }
    }
    return -1;
}

static bool read_fraction(Reading *reading, int least, int most)
{
    const char *start = reading->at;
    reading->nanos = read_digits(&reading->at, least, most);
    for (ptrdiff_t count = reading->at - start; count < 9; count++)
        reading->nanos *= 10;
    return reading->nanos >= 0;
}

static VrValue read_zone(VrGroovy *groovy, Reading *reading, Field field, bool is_modern)
{
    if (field.letter == *REGION && *reading->at != '[')
        return vr_value_boolean(true);
    const char *start = reading->at += field.letter == *REGION;
    size_t length = strspn(start, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "/_+-:");
    if (strchr("V" REGION, field.letter)) {
        reading->at += length + (field.letter == *REGION && start[length] == ']');
        VrValue zone =
            vr_zone_id(groovy, vr_value_text(groovy, vr_value_string_sized(groovy, start, length)));
        reading->zone = zone.pointer;
        return vr_thrown(zone) && !vr_exception_is_catchable(zone) ? zone
                                                                   : vr_value_boolean(!vr_thrown(zone));
    }
    reading->has_offset = vr_offset_read(&reading->at, &reading->offset);
    if (!reading->has_offset && g_ascii_isalpha(*start) && strchr("zZ", field.letter))
        return vr_unsupported(groovy, "reading the name of a time zone");
    bool has_colon = memchr(start, ':', reading->at - start), is_x = strchr("Xx", field.letter);
    bool is_wrong = *start == 'Z'             ? field.letter != 'X' && !(is_modern && field.letter == 'z')
                    : g_ascii_isalpha(*start) ? is_x || (is_modern && field.letter == 'Z')
                    : is_x                    ? field.count > 1 && has_colon != (field.count == 3)
                                              : has_colon != (is_modern && field.letter == 'z');
    if (is_modern && field.letter == 'z' && !is_wrong && reading->has_offset)
        reading->zone =
            TRY(vr_zone_id(groovy,
                           vr_value_text(groovy, vr_value_string_sized(groovy, start, reading->at - start))))
                .pointer;
    return vr_value_boolean(reading->has_offset && !is_wrong);
}

/* Two digits are in this century, or for the old letters at most twenty years from now. */
static int64_t full_year(VrGroovy *groovy, int64_t year, bool is_modern)
{
    int64_t first = is_modern ? 2000 : vr_civil_of(floor_div(vr_groovy_now(groovy), 1000)).year - 80;
    return first + floor_mod(year - first, 100);
}

static VrValue read_number(VrGroovy *groovy, Reading *reading, Field field, Fields rest)
{
    static const char letters[] = "yuMLdHhmsS";
    Civil *civil = &reading->civil;
    int64_t *const places[] = {&civil->year, &civil->year, &civil->month,  &civil->month,  &civil->day,
                               &civil->hour, &civil->hour, &civil->minute, &civil->second, &reading->nanos};
    if (!strchr(letters, field.letter) || (field.letter == 'u' && !rest.is_modern))
        return unknown_letter(groovy, field.letter, rest.is_modern);
    int64_t *place = places[strchr(letters, field.letter) - letters];
    Field next;
    bool is_followed = next_field(&rest, &next) && next.letter && strchr(letters, next.letter) &&
                       !(next.letter == 'M' && next.count > 2);
    if (!rest.is_modern)
        reading->at += strspn(reading->at, " \t");
    const char *start = reading->at;
    if (place == &civil->month && field.count > 2)
        *place = read_name(&reading->at, months, field, rest.is_modern);
    else
        *place = read_digits(&reading->at, rest.is_modern ? field.count : 1,
                             is_followed || (rest.is_modern && field.count > 1) ? field.count : 9);
    if (*place < 0)
        return vr_value_boolean(false);
    if (place == &civil->year && reading->at - start == 2 &&
        (rest.is_modern ? field.count == 2 : field.count <= 2))
        *place = full_year(groovy, *place, rest.is_modern);
    *place *= place == &reading->nanos ? 1000000 : 1;
    reading->has_year |= place == &civil->year;
    reading->has_month |= place == &civil->month;
    reading->has_day |= place == &civil->day;
    reading->has_hour |= place == &civil->hour;
    reading->is_twelve_hour |= field.letter == 'h';
    return vr_value_boolean(true);
}

static VrValue read_field(VrGroovy *groovy, Reading *reading, Field field, Fields rest)
{
    if (!field.letter) {
        bool fits = strncmp(reading->at, field.text, field.count) == 0;
        reading->at += fits ? field.count : 0;
        return vr_value_boolean(fits);
    }
    if (strchr(SHORTEST_FRACTION GROUPED_FRACTION, field.letter))
        return vr_value_boolean(*reading->at != '.' || (reading->at++, read_fraction(reading, 0, 9)));
    if (field.letter == 'S' && rest.is_modern)
        return vr_value_boolean(read_fraction(reading, field.count, field.count));
    if (field.letter == 'E')
        return vr_value_boolean((reading->weekday = read_name(&reading->at, days, field, rest.is_modern)) >
                                0);
    if (field.letter == 'a')
        return vr_value_boolean((reading->half = read_name(&reading->at, halves, field, rest.is_modern)) > 0);
    if (strchr(rest.is_modern ? "zZXxV" REGION : "zZX", field.letter))
        return read_zone(groovy, reading, field, rest.is_modern);
    return read_number(groovy, reading, field, rest);
}

/* Up to the end of the pattern, or of an optional section. */
static VrValue read_fields(VrGroovy *groovy, Reading *reading, Fields *fields, unsigned depth)
{
    for (Field field; next_field(fields, &field) && field.letter != ']';) {
        if (!vr_groovy_may_nest(groovy, depth))
            return groovy->halted;
        Reading before = *reading;
        Fields section = *fields;
        if (field.letter != '[') {
            if (!TRY(read_field(groovy, reading, field, *fields)).boolean)
                return vr_value_boolean(false);
            continue;
        }
        if (!TRY(read_fields(groovy, reading, &section, depth + 1)).boolean)
            *reading = before;
        skip_section(fields);
    }
    return vr_value_boolean(true);
}

static bool is_in_range(const Reading *reading, int longest_month)
{
    Civil civil = reading->civil;
    return civil.month >= 1 && civil.month <= 12 && civil.day >= 1 && civil.day <= longest_month &&
           civil.hour < (reading->is_twelve_hour ? 13 : 24) && civil.minute < 60 && civil.second < 60 &&
           reading->nanos < BILLION;
}

/* As in Java, the old letters let a field carry into the next and ignore text after the date, and the modern
 * ones take the 31st of any month for its last day. */
VrValue vr_moment_parse(VrGroovy *groovy, const char *text, const char *pattern, Letters letters,
                        bool is_lenient, Moment *moment)
{
    bool is_modern = letters == LETTERS_MODERN;
    Reading reading = {text, {1970, 1, 1}};
    Civil *civil = &reading.civil;
    bool fits = TRY(read_fields(groovy, &reading, &(Fields){pattern, is_modern}, 0)).boolean;
    int length = vr_month_length(civil->year, civil->month);
    if (fits && (is_modern || !is_lenient))
        fits = is_in_range(&reading, is_lenient ? 31 : length);
    if (is_modern)
        civil->day = MIN(civil->day, length);
    if (reading.is_twelve_hour)
        civil->hour = (civil->hour == 12 ? 0 : civil->hour) + (reading.half == 2 ? 12 : 0);
    int64_t local = vr_civil_seconds(*civil) + reading.nanos / BILLION;
    bool has_date = reading.has_year && reading.has_month && reading.has_day;
    if (is_modern && (*reading.at || (has_date && reading.weekday && reading.weekday != vr_weekday(local))))
        fits = false;
    if (!fits)
        return is_modern ? vr_throw(groovy, "DateTimeParseException", "Text '%s' could not be parsed", text)
                         : vr_throw(groovy, "ParseException", "Unparseable date: \"%s\"", text);
    if (!is_modern && (civil->year < FIRST_YEAR || (reading.weekday && !reading.has_day)))
        return vr_unsupported(groovy, "reading the date \"%s\"", text);

    const Zone *zone = reading.zone ?: moment->zone;
    if (reading.has_offset && is_modern && !zone)
        zone = TRY(vr_zone_offset(groovy, reading.offset)).pointer;
    int64_t instant = reading.has_offset || !zone ? local - reading.offset
                                                  : vr_zone_instant(groovy, zone, local, !is_modern);
    bool has_time = reading.has_hour && (!reading.is_twelve_hour || reading.half);
    unsigned parts = has_date * HAS_DATE | has_time * HAS_TIME | (zone ? HAS_OFFSET | HAS_INSTANT : 0);
    *moment = (Moment){NULL, parts, local, (int)(reading.nanos % BILLION), (int)(local - instant), zone};
    return VR_NULL;
}
