/* The dates and times of java.time, and DateTimeFormatter. */
#include "times.h"

#define ISO_DATE "uuuu-MM-dd"
#define ISO_TIME "HH:mm[:ss" SHORTEST_FRACTION "]"
#define ISO_BOTH ISO_DATE "'T'" ISO_TIME
#define ISO_INSTANT ISO_DATE "'T'HH:mm:ss" GROUPED_FRACTION "XXX"
#define FURTHEST 252979200000 /* seconds: 8000 years */

typedef enum {
    INSTANT,
    LOCAL_DATE,
    LOCAL_TIME,
    LOCAL_DATE_TIME,
    OFFSET_DATE_TIME,
    ZONED_DATE_TIME,
} Kind;

static const struct {
    const char *name, *pattern;
    unsigned parts;
} kinds[] = {
    {"Instant", ISO_INSTANT, HAS_INSTANT},       {"LocalDate", ISO_DATE, HAS_DATE},
    {"LocalTime", ISO_TIME, HAS_TIME},           {"LocalDateTime", ISO_BOTH, HAS_DATE | HAS_TIME},
    {"OffsetDateTime", ISO_BOTH "XXX", HAS_ALL}, {"ZonedDateTime", ISO_BOTH "XXX" REGION, HAS_ALL},
};

static Kind kind_named(const char *name)
{
    Kind kind = INSTANT;
    while (!vr_str_equal(kinds[kind].name, name))
        kind++;
    return kind;
}

static const Moment *moment_of(VrValue value)
{
    return value.pointer;
}

static Kind kind_of(VrValue value)
{
    return kind_named(moment_of(value)->class->name);
}

static VrValue make(VrGroovy *groovy, Kind kind, Moment moment)
{
    if (kind == INSTANT)
        moment.local -= moment.offset;
    if (kind == LOCAL_DATE)
        moment = (Moment){.local = moment.local - floor_mod(moment.local, DAY_SECONDS)};
    if (kind == LOCAL_TIME)
        moment.local = floor_mod(moment.local, DAY_SECONDS);
    if (kind < OFFSET_DATE_TIME)
        moment = (Moment){.local = moment.local, .nanos = moment.nanos};
    if (kind == OFFSET_DATE_TIME)
        moment.zone = TRY(vr_zone_offset(groovy, moment.offset)).pointer;
    moment.parts = kinds[kind].parts;
    return ABS(moment.local) > FURTHEST
               ? vr_unsupported(groovy, "a date after the year 9999, or long before the year 1,")
               : vr_native_new(groovy, kinds[kind].name, moment);
}

VrValue vr_temporal_new(VrGroovy *groovy, const char *class, Moment moment)
{
    return make(groovy, kind_named(class), moment);
}

/* The same instant. */
static Moment seen_from(VrGroovy *groovy, Moment moment, const Zone *zone)
{
    int64_t instant = moment.local - moment.offset;
    int offset = vr_zone_era(groovy, zone, instant)->offset;
    return (Moment){moment.class, HAS_ALL, instant + offset, moment.nanos, offset, zone};
}

/* The same local time, with the offset that it had if that fits. */
static Moment placed_in(VrGroovy *groovy, Moment moment, const Zone *zone)
{
    if (!zone)
        return moment;
    if (!moment.zone || vr_zone_era(groovy, zone, moment.local - moment.offset)->offset != moment.offset)
        moment.offset = (int)(moment.local - vr_zone_instant(groovy, zone, moment.local, false));
    return seen_from(groovy, moment, zone);
}

static VrValue out_of_range(VrGroovy *groovy)
{
    return vr_throw(groovy, "DateTimeException", "a field of the date or time is out of range");
}

static VrValue lacks_field(VrGroovy *groovy, VrValue time)
{
    return vr_throw(groovy, "UnsupportedTemporalTypeException", "%s has no such unit", vr_value_class(time));
}

static VrValue from_civil(VrGroovy *groovy, Kind kind, Civil civil, int64_t nanos, Moment model)
{
    if (civil.month < 1 || civil.month > 12 || civil.day < 1 ||
        civil.day > vr_month_length(civil.year, civil.month) || (uint64_t)civil.hour > 23 ||
        (uint64_t)civil.minute > 59 || (uint64_t)civil.second > 59 || (uint64_t)nanos >= BILLION)
        return out_of_range(groovy);
    model.local = vr_civil_seconds(civil);
    model.nanos = (int)nanos;
    return make(groovy, kind, placed_in(groovy, model, model.zone));
}

static VrValue now(VrGroovy *groovy, const Call *call)
{
    const Zone *zone = call->count ? call->at[0].pointer : &vr_utc;
    return vr_temporal_new(groovy, vr_class_called(call), vr_moment_at(groovy, vr_groovy_now(groovy), zone));
}

/* Its arguments are fields, or a date and a time; and at last any zone. */
static VrValue combine(VrGroovy *groovy, Kind kind, VrValue first, const VrValue *rest, size_t count)
{
    int64_t fields[7] = {1970, 1, 1};
    size_t next = kind == LOCAL_TIME ? 3 : 0;
    Moment model = {0};
    for (size_t i = 0; i <= count; i++) {
        VrValue given = i ? rest[i - 1] : first;
        bool is_part = vr_is_a(given, "LocalDate LocalTime LocalDateTime");
        const Moment *part = is_part ? given.pointer : &model;
        Civil civil = vr_civil_of(part->local);
        int64_t all[] = {civil.year,   civil.month,  civil.day,  civil.hour,
                         civil.minute, civil.second, part->nanos};
        if (is_part && next == (part->parts & HAS_DATE ? 0 : 3))
            for (; next < (part->parts & HAS_TIME ? 7 : 3); next++)
                fields[next] = all[next];
        else if (i == count && vr_is_a(given, "ZoneId"))
            model.zone = given.pointer;
        else if (next < G_N_ELEMENTS(fields) &&
                 (given.variant == TYPE_INTEGER || (next == 1 && vr_is_a(given, "Month"))))
            fields[next++] = given.variant == TYPE_INTEGER ? given.integer : ordinal_of(given) + 1;
        else
            return VR_MISSING;
    }
    if ((kind == LOCAL_DATE ? next != 3 : next < 5) || (kind >= OFFSET_DATE_TIME) != (model.zone != NULL))
        return VR_MISSING;
    return from_civil(groovy, kind, (Civil){fields[0], fields[1], fields[2], fields[3], fields[4], fields[5]},
                      fields[6], model);
}

static VrValue of(VrGroovy *groovy, const Call *call)
{
    return combine(groovy, kind_named(vr_class_called(call)), call->at[0], call->at + 1, call->count - 1);
}

static VrValue of_instant(VrGroovy *groovy, const Call *call)
{
    return kind_of(call->at[0]) != INSTANT
               ? VR_MISSING
               : vr_temporal_new(groovy, vr_class_called(call),
                                 seen_from(groovy, *moment_of(call->at[0]), call->at[1].pointer));
}

static VrValue convert_to(VrGroovy *groovy, Kind kind, Moment moment, const char *failure)
{
    unsigned needed = kind == INSTANT && moment.parts != HAS_INSTANT ? HAS_ALL : kinds[kind].parts;
    if (needed & ~moment.parts)
        return vr_throw(groovy, failure, "there is not enough to make a %s of", kinds[kind].name);
    return make(groovy, kind, kind == ZONED_DATE_TIME ? seen_from(groovy, moment, moment.zone) : moment);
}

static VrValue from(VrGroovy *groovy, const Call *call)
{
    return convert_to(groovy, kind_named(vr_class_called(call)), *moment_of(call->at[0]),
                      "DateTimeException");
}

static VrValue shift_by(VrGroovy *groovy, VrValue time, Amount amount, bool is_of_days)
{
    Moment moment = *moment_of(time);
    Kind kind = kind_of(time);
    if (is_of_days ? kind == LOCAL_TIME || (kind == INSTANT && amount.months) : kind == LOCAL_DATE)
        return lacks_field(groovy, time);
    __int128 nanos = amount.nanos + moment.nanos, seconds = nanos / BILLION - (nanos % BILLION < 0);
    moment.local = vr_add_months(moment.local, CLAMP(amount.months, -INT32_MAX, INT32_MAX)) +
                   (int64_t)CLAMP(seconds, INT64_MIN / 4, INT64_MAX / 4);
    moment.nanos = (int)(nanos - seconds * BILLION);
    if (moment.zone && ABS(moment.local) <= FURTHEST)
        moment = is_of_days ? placed_in(groovy, moment, moment.zone) : seen_from(groovy, moment, moment.zone);
    return make(groovy, kind, moment);
}

static VrValue shift(VrGroovy *groovy, const Call *call)
{
    int unit = call->count > 1 ? ordinal_of(call->at[1]) : call->variant & UNIT_MASK;
    __int128 count = call->variant & BACKWARD ? -(__int128)call->at[0].integer : call->at[0].integer;
    Amount one = vr_unit_amount(unit);
    if (unit > DAYS && kind_of(call->self) == INSTANT)
        return lacks_field(groovy, call->self);
    return shift_by(
        groovy, call->self,
        (Amount){NULL, one.nanos * count, one.months * (int64_t)CLAMP(count, -INT32_MAX, INT32_MAX)},
        unit >= DAYS);
}

static VrValue shift_by_amount(VrGroovy *groovy, const Call *call)
{
    const Amount *amount = call->at[0].pointer;
    return shift_by(groovy, call->self,
                    (Amount){NULL, amount->nanos * call->variant, amount->months * call->variant},
                    vr_is_a(call->at[0], "Period"));
}

static VrValue of_epoch(VrGroovy *groovy, const Call *call)
{
    return shift(groovy, &(Call){make(groovy, call->variant == DAYS ? LOCAL_DATE : INSTANT, (Moment){0}),
                                 call->at, 1, call->variant});
}

static __int128 nanos_between(const Moment *a, const Moment *b, bool on_time_line)
{
    return (__int128)(b->local - a->local - (on_time_line ? b->offset - a->offset : 0)) * BILLION + b->nanos -
           a->nanos;
}

static VrValue until(VrGroovy *groovy, const Call *call)
{
    int unit = ordinal_of(call->at[1]);
    Kind kind = kind_of(call->self);
    const Moment *start = moment_of(call->self);
    Moment end = *moment_of(TRY(convert_to(groovy, kind, *moment_of(call->at[0]), "DateTimeException")));
    if (unit >= DAYS ? kind == LOCAL_TIME || (kind == INSTANT && unit > DAYS) : kind == LOCAL_DATE)
        return lacks_field(groovy, call->self);
    if (start->zone)
        end = seen_from(groovy, end, start->zone);
    __int128 nanos = nanos_between(start, &end, unit < DAYS);
    if (unit < MONTHS) {
        __int128 count = nanos / vr_unit_amount(unit).nanos;
        return count == (int64_t)count ? long_value((int64_t)count)
                                       : vr_throw(groovy, "ArithmeticException", "long overflow");
    }
    /* A last day that is not whole does not count. */
    __int128 of_day =
        (__int128)(floor_mod(end.local, DAY_SECONDS) - floor_mod(start->local, DAY_SECONDS)) * BILLION +
        end.nanos - start->nanos;
    int partial = nanos > 0 && of_day < 0 ? -1 : nanos < 0 && of_day > 0;
    Civil a = vr_civil_of(start->local), b = vr_civil_of(end.local + (int64_t)partial * DAY_SECONDS);
    int64_t months = (((b.year - a.year) * 12 + b.month - a.month) * 32 + b.day - a.day) / 32;
    return long_value(months / vr_unit_amount(unit).months);
}

static VrValue is_ordered(VrGroovy *groovy, const Call *call)
{
    __int128 ahead = nanos_between(moment_of(call->at[0]), moment_of(call->self), true);
    return kind_of(call->self) == kind_of(call->at[0])
               ? vr_value_boolean((ahead > 0) - (ahead < 0) == call->variant)
               : VR_MISSING;
}

enum {
    YEAR,
    MONTH,
    DAY,
    DAY_OF_YEAR,
    MONTH_LENGTH,
    EPOCH_DAY,
    IS_LEAP,
    WEEKDAY,
    MONTH_NAME,
    HOUR,
    MINUTE,
    SECOND,
    NANO,
    EPOCH_SECOND,
    EPOCH_MILLI,
    ZONE,
    OFFSET,
};

static bool has_field(const Moment *moment, int field)
{
    return moment->parts & (field < HOUR    ? HAS_DATE
                            : field < NANO  ? HAS_TIME
                            : field == NANO ? HAS_TIME | HAS_INSTANT
                            : field < ZONE  ? HAS_INSTANT
                                            : HAS_OFFSET);
}

static VrValue get(VrGroovy *groovy, const Call *call)
{
    const Moment *self = call->self.pointer;
    Civil civil = vr_civil_of(self->local);
    const int64_t numbers[] = {civil.year,
                               civil.month,
                               civil.day,
                               vr_day_of_year(self->local),
                               vr_month_length(civil.year, civil.month),
                               [HOUR] = civil.hour,
                               civil.minute,
                               civil.second,
                               self->nanos};
    if (!has_field(self, call->variant))
        return VR_MISSING;
    switch (call->variant) {
    case EPOCH_DAY:
        return long_value(floor_div(self->local, DAY_SECONDS));
    case IS_LEAP:
        return vr_value_boolean(vr_month_length(civil.year, 2) == 29);
    case WEEKDAY:
        return vr_native_new(groovy, "DayOfWeek", (Constant){.ordinal = vr_weekday(self->local) - 1});
    case MONTH_NAME:
        return vr_native_new(groovy, "Month", (Constant){.ordinal = (int)civil.month - 1});
    case EPOCH_SECOND:
        return long_value(self->local - self->offset);
    case EPOCH_MILLI:
        return long_value(vr_moment_milliseconds(self));
    case ZONE:
        return vr_native_copy(groovy, vr_zone_is_offset(self->zone) ? "ZoneOffset" : "ZoneId", self->zone,
                              sizeof(Zone));
    case OFFSET:
        return vr_zone_offset(groovy, self->offset);
    default:
        return vr_value_integer(numbers[call->variant]);
    }
}

static VrValue with_field(VrGroovy *groovy, const Call *call)
{
    const Moment *self = call->self.pointer;
    Civil civil = vr_civil_of(self->local);
    int64_t nanos = self->nanos;
    int64_t *const places[] = {&civil.year,   &civil.month,  &civil.day, [HOUR] = &civil.hour,
                               &civil.minute, &civil.second, &nanos};
    if (!has_field(self, call->variant) || self->parts == HAS_INSTANT)
        return VR_MISSING;
    *places[call->variant] = (int32_t)call->at[0].integer;
    if (call->variant < DAY)
        civil.day = MIN(civil.day, vr_month_length(civil.year, civil.month));
    return from_civil(groovy, kind_of(call->self), civil, nanos, *self);
}

static VrValue truncated(VrGroovy *groovy, const Call *call)
{
    Moment moment = *moment_of(call->self);
    if (ordinal_of(call->at[0]) > DAYS || moment.parts == HAS_DATE)
        return lacks_field(groovy, call->self);
    int64_t unit = (int64_t)vr_unit_amount(ordinal_of(call->at[0])).nanos;
    moment.nanos -= (int)(moment.nanos % unit);
    moment.local -= floor_mod(moment.local, MAX(unit / BILLION, 1));
    return make(groovy, kind_of(call->self), placed_in(groovy, moment, moment.zone));
}

static VrValue to_kind(VrGroovy *groovy, const Call *call)
{
    return convert_to(groovy, call->variant, *moment_of(call->self), "MissingMethodException");
}

/* The variant is the kind to make. An instant stays the same, and so does a time that had no zone. */
static VrValue at_zone(VrGroovy *groovy, const Call *call)
{
    Moment moment = *moment_of(call->self);
    const Zone *zone = call->at[0].pointer;
    return moment.parts == HAS_TIME ? VR_MISSING
                                    : make(groovy, call->variant,
                                           moment.parts & HAS_INSTANT ? seen_from(groovy, moment, zone)
                                                                      : placed_in(groovy, moment, zone));
}

static VrValue same_local_time(VrGroovy *groovy, const Call *call)
{
    return make(groovy, ZONED_DATE_TIME, placed_in(groovy, *moment_of(call->self), call->at[0].pointer));
}

static VrValue epoch_second_at(VrGroovy *groovy, const Call *call)
{
    Moment moment = placed_in(groovy, *moment_of(call->self), call->at[0].pointer);
    return long_value(moment.local - moment.offset);
}

static VrValue start_of_day(VrGroovy *groovy, const Call *call)
{
    return kind_of(call->self) == LOCAL_DATE ? make(groovy, LOCAL_DATE_TIME, *moment_of(call->self))
                                             : VR_MISSING;
}

static VrValue at_time(VrGroovy *groovy, const Call *call)
{
    return combine(groovy, LOCAL_DATE_TIME, call->self, call->at, call->count);
}

typedef struct {
    const Class *class;
    const char *pattern;
    const Zone *zone;
    bool is_strict, is_of_instants;
} Formatter;

static VrValue format_with(VrGroovy *groovy, Moment moment, const Formatter *formatter)
{
    if (formatter->is_of_instants && !(moment.parts & HAS_INSTANT))
        return vr_throw(groovy, "UnsupportedTemporalTypeException", "Unsupported field: InstantSeconds");
    if (moment.parts & HAS_INSTANT && (formatter->zone || formatter->is_of_instants))
        moment = seen_from(groovy, moment, formatter->is_of_instants ? &vr_utc : formatter->zone);
    return vr_moment_format(groovy, &moment, formatter->pattern, LETTERS_MODERN);
}

static VrValue format(VrGroovy *groovy, const Call *call)
{
    VrValue time = call->variant ? call->at[0] : call->self,
            formatter = call->variant ? call->self : call->at[0];
    return format_with(groovy, *moment_of(time), formatter.pointer);
}

static VrValue parse(VrGroovy *groovy, const Call *call)
{
    Kind kind = kind_named(vr_class_called(call));
    const Formatter *formatter =
        call->count > 1 ? call->at[1].pointer : &(Formatter){NULL, kinds[kind].pattern, .is_strict = true};
    Moment moment = {.zone = formatter->zone};
    TRY(vr_moment_parse(groovy, vr_value_text(groovy, call->at[0]), formatter->pattern, LETTERS_MODERN,
                        !formatter->is_strict, &moment));
    return convert_to(groovy, kind, moment, "DateTimeParseException");
}

#define SHIFTS(name, unit)                                                                                   \
    {"plus" name, "i", shift, unit},                                                                         \
    {                                                                                                        \
        "minus" name, "i", shift, (unit) | BACKWARD                                                          \
    }
#define FIELD(name, field)                                                                                   \
    {"get" name, "", get, field},                                                                            \
    {                                                                                                        \
        "with" name, "i", with_field, field                                                                  \
    }

const Method vr_temporal_methods[] = {
    {"format", "F", format},
    SHIFTS("Years", YEARS),
    SHIFTS("Months", MONTHS),
    SHIFTS("Weeks", WEEKS),
    SHIFTS("Days", DAYS),
    SHIFTS("Hours", HOURS),
    SHIFTS("Minutes", MINUTES),
    SHIFTS("Seconds", SECONDS),
    SHIFTS("Millis", MILLIS),
    SHIFTS("Nanos", NANOS),
    {"plus", "iU", shift},
    {"minus", "iU", shift, BACKWARD},
    {"plus", "D", shift_by_amount, 1},
    {"minus", "D", shift_by_amount, -1},
    {"until", "TU", until},
    {"isBefore", "T", is_ordered, -1},
    {"isEqual", "T", is_ordered, 0},
    {"isAfter", "T", is_ordered, 1},
    FIELD("Year", YEAR),
    FIELD("DayOfMonth", DAY),
    FIELD("Hour", HOUR),
    FIELD("Minute", MINUTE),
    FIELD("Second", SECOND),
    FIELD("Nano", NANO),
    {"getMonthValue", "", get, MONTH},
    {"withMonth", "i", with_field, MONTH},
    {"getMonth", "", get, MONTH_NAME},
    {"getDayOfWeek", "", get, WEEKDAY},
    {"getDayOfYear", "", get, DAY_OF_YEAR},
    {"lengthOfMonth", "", get, MONTH_LENGTH},
    {"isLeapYear", "", get, IS_LEAP},
    {"toEpochDay", "", get, EPOCH_DAY},
    {"getEpochSecond", "", get, EPOCH_SECOND},
    {"toEpochSecond", "", get, EPOCH_SECOND},
    {"toEpochSecond", "I", epoch_second_at},
    {"toEpochMilli", "", get, EPOCH_MILLI},
    {"getZone", "", get, ZONE},
    {"getOffset", "", get, OFFSET},
    {"truncatedTo", "U", truncated},
    {"toInstant", "", to_kind, INSTANT},
    {"toInstant", "I", at_zone, INSTANT},
    {"toLocalDate", "", to_kind, LOCAL_DATE},
    {"toLocalTime", "", to_kind, LOCAL_TIME},
    {"toLocalDateTime", "", to_kind, LOCAL_DATE_TIME},
    {"toOffsetDateTime", "", to_kind, OFFSET_DATE_TIME},
    {"toZonedDateTime", "", to_kind, ZONED_DATE_TIME},
    {"atZone", "I", at_zone, ZONED_DATE_TIME},
    {"atOffset", "I", at_zone, OFFSET_DATE_TIME},
    {"withZoneSameInstant", "I", at_zone, ZONED_DATE_TIME},
    {"atZoneSameInstant", "I", at_zone, ZONED_DATE_TIME},
    {"withOffsetSameInstant", "I", at_zone, OFFSET_DATE_TIME},
    {"withZoneSameLocal", "I", same_local_time},
    {"atStartOfDay", "I", at_zone, ZONED_DATE_TIME},
    {"atStartOfDay", "", start_of_day},
    {"atTime", "o*", at_time},
    {NULL},
};

static VrValue of_pattern(VrGroovy *groovy, const Call *call)
{
    TRY(vr_locale_require_english(groovy, call->at[1]));
    Formatter formatter = {NULL, vr_value_text(groovy, call->at[0])};
    TRY(format_with(groovy, vr_moment_at(groovy, 0, &vr_utc), &formatter));
    return vr_native_new(groovy, "DateTimeFormatter", formatter);
}

enum {
    ANY_DATE = ZONED_DATE_TIME + 1,
    ANY_TIME,
    ANY_DATE_TIME,
    BASIC_DATE
};

static VrValue iso_formatter(VrGroovy *groovy, const Call *call)
{
    static const char *const others[] = {
        [ANY_DATE] = ISO_DATE "[XXX]", ISO_TIME "[XXX]", ISO_BOTH "[XXX" REGION "]", "uuuuMMdd[XX]"};
    const char *pattern = call->variant < ANY_DATE ? kinds[call->variant].pattern : others[call->variant];
    return vr_native_new(groovy, "DateTimeFormatter",
                         (Formatter){NULL, pattern, NULL, true, call->variant == INSTANT});
}

static VrValue formatter_with(VrGroovy *groovy, const Call *call)
{
    Formatter copy = *(const Formatter *)call->self.pointer;
    if (call->variant)
        copy.zone = call->at[0].pointer;
    else
        TRY(vr_locale_require_english(groovy, call->at[0]));
    return vr_native_new(groovy, "DateTimeFormatter", copy);
}

const Method vr_time_format_methods[] = {{"format", "T", format, true},
                                         {"withZone", "I", formatter_with, true},
                                         {"withLocale", "L", formatter_with},
                                         {NULL}};

static void print_moment(Buffer *out, const void *data)
{
    const Moment *self = data;
    Kind kind = kind_named(self->class->name);
    const char *time = !(self->parts & HAS_TIME)         ? ""
                       : self->local % 60 || self->nanos ? "HH:mm:ss" GROUPED_FRACTION
                                                         : "HH:mm";
    g_autofree char *pattern = g_strconcat(self->parts & HAS_DATE ? ISO_DATE : "",
                                           kind > LOCAL_TIME ? "'T'" : "", time, "[XXX" REGION "]", NULL);
    VrValue text = format_with(
        out->groovy, *self,
        &(Formatter){NULL, kind == INSTANT ? ISO_INSTANT : pattern, .is_of_instants = kind == INSTANT});
    if (vr_thrown(text))
        vr_groovy_defer(out->groovy, text);
    else
        vr_buffer_add_value(out, text);
}

/* As in Java, dates give the difference of the first field that differs. */
static int compare_moments(const void *left, const void *right)
{
    const Moment *a = left, *b = right;
    Civil x = vr_civil_of(a->local), y = vr_civil_of(b->local);
    int64_t of_dates = a->parts & HAS_DATE && !a->zone ? x.year - y.year ?: x.month - y.month ?: x.day - y.day : 0;
    __int128 ahead = nanos_between(b, a, true) ?: nanos_between(b, a, false);
    return (int)of_dates ?: (ahead > 0) - (ahead < 0) ?: a->zone ? strcmp(a->zone->id, b->zone->id) : 0;
}

static const Method statics[] = {
    {"now", "|I", now},
    {"of", "oo*", of},
    {"ofInstant", "TI", of_instant},
    {"from", "T", from},
    {"parse", "s|F", parse},
    {"ofEpochDay", "i", of_epoch, DAYS},
    {NULL},
};
static const Method instant_statics[] = {
    {"now", "", now},
    {"from", "T", from},
    {"parse", "s", parse},
    {"EPOCH", NULL, of_epoch},
    {"ofEpochMilli", "i", of_epoch, MILLIS},
    {"ofEpochSecond", "i", of_epoch, SECONDS},
    {NULL},
};
static const Method formatter_statics[] = {
    {"ofPattern", "s|L", of_pattern},
    {"ISO_INSTANT", NULL, iso_formatter, INSTANT},
    {"ISO_LOCAL_DATE", NULL, iso_formatter, LOCAL_DATE},
    {"ISO_LOCAL_TIME", NULL, iso_formatter, LOCAL_TIME},
    {"ISO_LOCAL_DATE_TIME", NULL, iso_formatter, LOCAL_DATE_TIME},
    {"ISO_OFFSET_DATE_TIME", NULL, iso_formatter, OFFSET_DATE_TIME},
    {"ISO_ZONED_DATE_TIME", NULL, iso_formatter, ZONED_DATE_TIME},
    {"ISO_DATE", NULL, iso_formatter, ANY_DATE},
    {"ISO_TIME", NULL, iso_formatter, ANY_TIME},
    {"ISO_DATE_TIME", NULL, iso_formatter, ANY_DATE_TIME},
    {"BASIC_ISO_DATE", NULL, iso_formatter, BASIC_DATE},
    {NULL},
};

static const Native native = {print_moment, compare_moments, .is_value = true};

#define TEMPORAL(name, rows)                                                                                 \
    {                                                                                                        \
        name, "java.time", NATIVE = &native, .statics = (rows), .supertypes = "Temporal"                     \
    }

const Class vr_temporal_classes[] = {
    TEMPORAL("Instant", instant_statics),
    TEMPORAL("LocalDate", statics),
    TEMPORAL("LocalTime", statics),
    TEMPORAL("LocalDateTime", statics),
    TEMPORAL("OffsetDateTime", statics),
    TEMPORAL("ZonedDateTime", statics),
    {"DateTimeFormatter", "java.time.format", NATIVE = &vr_plain_native, .statics = formatter_statics},
    {NULL},
};
