/* Dates as text, in English. Only zones with a fixed offset are known, as the others' rules are in files. */
#include "runtime.h"

#define MINUTE_MS 60000
#define FIRST_MS (-12212553600000) /* 1583: Java's calendar is Julian before it */
#define LAST_MS 253370764800000    /* 9999 */

static const char *const months[] = {"January", "February", "March",     "April",   "May",      "June",
                                     "July",    "August",   "September", "October", "November", "December"};
static const char *const days[] = {"Monday", "Tuesday",  "Wednesday", "Thursday",
                                   "Friday", "Saturday", "Sunday"};
static const Zone utc = {"UTC"};

typedef struct {
    char letter; /* or NUL for the @count bytes at @text */
    int count;
    const char *text;
} Field;

static bool next_field(const char **pattern, bool *is_quoted, Field *field)
{
    const char *at = *pattern;
    for (; at[0] == '\'' && at[1] != '\''; at++)
        *is_quoted = !*is_quoted;
    *field = (Field){.count = g_utf8_skip[(guchar)*at], .text = at};
    if (g_ascii_isalpha(*at) && !*is_quoted)
        *field = (Field){*at, (int)strspn(at, (char[]){*at, '\0'})};
    *pattern = at + field->count + (*at == '\'');
    return *at != '\0';
}

static int number_field(GDateTime *time, char letter, bool is_modern)
{
    int hour = g_date_time_get_hour(time), weekday = g_date_time_get_day_of_week(time);
    /* Weeks begin on Sunday, and belong to the year of their Saturday. */
    g_autoptr(GDateTime) saturday = g_date_time_add_days(time, 6 - weekday % 7);
    switch (letter) {
    case 'y':
        return g_date_time_get_year(time);
    case 'Y':
        return g_date_time_get_year(saturday);
    case 'w':
        return (g_date_time_get_day_of_year(saturday) + 6) / 7;
    case 'u':
        return is_modern ? g_date_time_get_year(time) : weekday;
    case 'M':
    case 'L':
        return g_date_time_get_month(time);
    case 'D':
        return g_date_time_get_day_of_year(time);
    case 'd':
        return g_date_time_get_day_of_month(time);
    case 'H':
        return hour;
    case 'k':
        return hour ? hour : 24;
    case 'K':
        return hour % 12;
    case 'h':
        return (hour + 11) % 12 + 1;
    case 'm':
        return g_date_time_get_minute(time);
    case 's':
        return g_date_time_get_second(time);
    case 'S':
        return g_date_time_get_microsecond(time) / 1000;
    default:
        return -1;
    }
}

static void add_offset(Buffer *out, Field field, int minutes)
{
    if (field.letter == 'X' && !minutes) {
        vr_buffer_add_text(out, "Z");
        return;
    }
    vr_buffer_printf(out, "%c%02d", minutes < 0 ? '-' : '+', ABS(minutes) / 60);
    if (field.letter == 'Z' || field.count > 1)
        vr_buffer_printf(out, "%s%02d", field.letter == 'X' && field.count > 2 ? ":" : "", ABS(minutes) % 60);
}

static void add_fraction(Buffer *out, int milliseconds, int count)
{
    char digits[16];
    g_snprintf(digits, sizeof digits, "%03d000000", milliseconds);
    vr_buffer_printf(out, "%.*s", count, digits);
}

static bool add_field(Buffer *out, GDateTime *time, Field field, const Zone *zone, bool is_modern)
{
    int number = number_field(time, field.letter, is_modern), name_length = field.count > 3 ? 9 : 3;
    bool is_year = strchr(is_modern ? "yYu" : "yY", field.letter);
    if (strchr("ML", field.letter) && field.count > 2)
        vr_buffer_printf(out, "%.*s", name_length, months[number - 1]);
    else if (field.letter == 'S' && is_modern)
        add_fraction(out, number, field.count);
    else if (number >= 0)
        vr_buffer_printf(out, "%0*d", field.count, is_year && field.count == 2 ? number % 100 : number);
    else if (field.letter == 'E')
        vr_buffer_printf(out, "%.*s", name_length, days[g_date_time_get_day_of_week(time) - 1]);
    else if (field.letter == 'a')
        vr_buffer_add_text(out, g_date_time_get_hour(time) < 12 ? "AM" : "PM");
    else if (field.letter == 'z' && field.count < 4 && !is_modern)
        vr_buffer_add_text(out, zone->name);
    else if (strchr("ZX", field.letter) && !is_modern)
        add_offset(out, field, zone->minutes);
    else
        return false;
    return true;
}

static VrValue unknown_letter(VrGroovy *groovy, char letter)
{
    return strchr("GWFzZXxOVQqecnNAEaYwuDkKhLB", letter)
               ? vr_unsupported(groovy, "the letter %c in this date pattern", letter)
               : vr_throw(groovy, "IllegalArgumentException", "Illegal pattern character '%c'", letter);
}

VrValue vr_date_format(VrGroovy *groovy, int64_t milliseconds, const char *pattern, const Zone *zone,
                       bool is_modern)
{
    zone = zone ? zone : &utc;
    if (milliseconds < FIRST_MS || milliseconds >= LAST_MS)
        return vr_unsupported(groovy, "a date outside the years 1583 to 9998");
    g_autoptr(GDateTime) epoch = g_date_time_new_from_unix_utc(0);
    g_autoptr(GDateTime) time =
        g_date_time_add(epoch, (milliseconds + (int64_t)zone->minutes * MINUTE_MS) * 1000);
    Buffer out = {groovy};
    Field field;
    for (bool is_quoted = false; next_field(&pattern, &is_quoted, &field) && vr_groovy_spend(groovy, 5);) {
        if (!field.letter)
            vr_buffer_add(&out, field.text, field.count);
        else if (!add_field(&out, time, field, zone, is_modern))
            return unknown_letter(groovy, field.letter);
    }
    return vr_buffer_finish(&out);
}

VrValue vr_date_text(VrGroovy *groovy, VrValue date)
{
    const char *pattern = date.variant == TYPE_DATE         ? "EEE MMM dd HH:mm:ss z yyyy"
                          : date.variant == TYPE_LOCAL_DATE ? "yyyy-MM-dd"
                          : date.integer % 1000             ? "yyyy-MM-dd'T'HH:mm:ss.SSS"
                          : date.integer % MINUTE_MS        ? "yyyy-MM-dd'T'HH:mm:ss"
                                                            : "yyyy-MM-dd'T'HH:mm";
    VrValue text = vr_date_format(groovy, date.integer, pattern, NULL, false);
    return vr_thrown(text) ? vr_value_integer(date.integer) : text;
}

static int read_digits(const char **at, int most)
{
    int number = g_ascii_isdigit(**at) ? 0 : -1;
    for (; most > 0 && g_ascii_isdigit(**at); most--)
        number = number * 10 + (*(*at)++ - '0');
    return number;
}

/* Reads "Z", "UTC", "GMT+2", "+0200" and the like. */
static bool read_offset(const char **at, int *minutes)
{
    const char *start = *at;
    *at += !strncmp(*at, "UTC", 3) || !strncmp(*at, "GMT", 3) ? 3 : **at == 'Z';
    *minutes = 0;
    if (**at != '+' && **at != '-')
        return *at > start;
    int sign = *(*at)++ == '-' ? -1 : 1, hours = read_digits(at, strspn(*at, "0123456789") == 3 ? 1 : 2);
    *at += **at == ':';
    int rest = read_digits(at, 2);
    *minutes = sign * (hours * 60 + MAX(rest, 0));
    return hours >= 0 && hours < 24 && rest < 60;
}

VrValue vr_zone_named(VrGroovy *groovy, const char *name)
{
    Zone *zone = vr_groovy_alloc(groovy, sizeof *zone);
    const char *at = name;
    bool is_universal = vr_str_equal(name, "UTC") || vr_str_equal(name, "Etc/UTC");
    if (!is_universal && !(g_str_has_prefix(name, "GMT") && read_offset(&at, &zone->minutes) && !*at))
        return vr_unsupported(groovy, "the time zone \"%s\", unlike \"UTC\" and offsets such as \"GMT+2\",",
                              name);
    Buffer text = {groovy};
    vr_buffer_add_text(&text, is_universal ? "UTC" : "GMT");
    if (!is_universal && name[3])
        vr_buffer_printf(&text, "%c%02d:%02d", name[3], ABS(zone->minutes) / 60, ABS(zone->minutes) % 60);
    zone->name = vr_value_text(groovy, vr_buffer_finish(&text));
    return builtin(TYPE_ZONE, zone);
}

static int read_month(const char **at)
{
    for (int i = 0; i < (int)G_N_ELEMENTS(months); i++) {
        size_t length = g_ascii_strncasecmp(*at, months[i], strlen(months[i])) ? 3 : strlen(months[i]);
        if (g_ascii_strncasecmp(*at, months[i], length) == 0) {
            *at += length;
            return i + 1;
        }
    }
    return -1;
}

/* As in Java, a field that is too large carries into the next, and text after the date is ignored. */
VrValue vr_date_parse(VrGroovy *groovy, const char *text, const char *pattern, const Zone *zone)
{
    static const char letters[] = "yMdHmsS";
    int parts[] = {1970, 1, 1, 0, 0, 0, 0}, minutes = zone ? zone->minutes : 0;
    const char *at = text;
    bool fits = true;
    Field field;
    for (bool is_quoted = false;
         fits && next_field(&pattern, &is_quoted, &field) && vr_groovy_spend(groovy, 1);) {
        if (!field.letter) {
            fits = strncmp(at, field.text, field.count) == 0;
            at += fits ? field.count : 0;
        } else if (strchr("zZX", field.letter)) {
            fits = read_offset(&at, &minutes);
        } else if (field.letter == 'y' && field.count <= 2) {
            return vr_unsupported(groovy, "reading a year of two digits");
        } else if (!strchr(letters, field.letter)) {
            return unknown_letter(groovy, field.letter);
        } else {
            int *part = &parts[strchr(letters, field.letter) - letters];
            *part = field.letter == 'M' && field.count > 2
                        ? read_month(&at)
                        : read_digits(&at, *pattern && strchr(letters, *pattern) ? MIN(field.count, 9) : 9);
            fits = *part >= 0;
        }
    }
    if (!fits)
        return vr_throw(groovy, "ParseException", "Unparseable date: \"%s\"", text);
    g_autoptr(GDateTime) month =
        g_date_time_new_utc(parts[0] + (parts[1] + 11) / 12 - 1, (parts[1] + 11) % 12 + 1, 1, 0, 0, 0);
    if (!month)
        return vr_unsupported(groovy, "the date \"%s\"", text);
    int64_t seconds = g_date_time_to_unix(month) +
                      (((parts[2] - 1) * (int64_t)24 + parts[3]) * 60 + parts[4] - minutes) * 60 + parts[5];
    return vr_value_date(seconds * 1000 + parts[6]);
}
