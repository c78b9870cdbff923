/* Duration and Period, and the enums of time. */
#include "times.h"

#define DAY_NANOS 86400000000000

Amount vr_unit_amount(int chrono_unit)
{
    static const int64_t nanos[YEARS + 1] = {
        1, 1000, 1000000, BILLION, 60LL * BILLION, 3600LL * BILLION, DAY_NANOS / 2, DAY_NANOS, 7 * DAY_NANOS};
    return (Amount){.nanos = nanos[chrono_unit], .months = chrono_unit == YEARS ? 12 : chrono_unit == MONTHS};
}

VrValue vr_duration_new(VrGroovy *groovy, __int128 nanos)
{
    return nanos / BILLION == (int64_t)(nanos / BILLION)
               ? vr_native_new(groovy, "Duration", (Amount){NULL, nanos})
               : vr_throw(groovy, "ArithmeticException", "long overflow");
}

static __int128 nanos_of(VrValue amount)
{
    return ((const Amount *)amount.pointer)->nanos;
}

static __int128 nanos_in(const Call *call)
{
    __int128 nanos = vr_unit_amount(call->variant & UNIT_MASK).nanos * call->at[0].integer;
    return call->variant & BACKWARD ? -nanos : nanos;
}

static VrValue duration_of(VrGroovy *groovy, const Call *call)
{
    if (call->count > 1 && ordinal_of(call->at[1]) > DAYS)
        return vr_throw(groovy, "UnsupportedTemporalTypeException",
                        "Unit must not have an estimated duration");
    return vr_duration_new(
        groovy, nanos_in(&(Call){.at = call->at,
                                 .variant = call->count > 1 ? ordinal_of(call->at[1]) : call->variant}));
}

static VrValue until(VrGroovy *groovy, VrValue from, VrValue to, int unit)
{
    VrValue arguments[] = {to, vr_native_new(groovy, "ChronoUnit", (Constant){.ordinal = unit})};
    return vr_invoke_named(groovy, from, "until", arguments, 2);
}

static VrValue duration_between(VrGroovy *groovy, const Call *call)
{
    int64_t seconds = TRY(until(groovy, call->at[0], call->at[1], SECONDS)).integer;
    int nanos = ((const Moment *)call->at[1].pointer)->nanos - ((const Moment *)call->at[0].pointer)->nanos;
    bool is_forward =
        seconds ? seconds > 0 : TRY(until(groovy, call->at[0], call->at[1], NANOS)).integer >= 0;
    return vr_duration_new(groovy, (__int128)seconds * BILLION + (is_forward ? floor_mod(nanos, BILLION)
                                                                             : -floor_mod(-nanos, BILLION)));
}

static VrValue period_of(VrGroovy *groovy, const Call *call)
{
    Amount unit = vr_unit_amount(call->variant);
    int32_t count = (int32_t)call->at[0].integer;
    return vr_native_new(groovy, "Period", (Amount){NULL, unit.nanos * count, unit.months * count});
}

static VrValue period_between(VrGroovy *groovy, const Call *call)
{
    if (!vr_is_a(call->at[0], "LocalDate") || !vr_is_a(call->at[1], "LocalDate"))
        return VR_MISSING;
    int64_t from = ((const Moment *)call->at[0].pointer)->local,
            to = ((const Moment *)call->at[1].pointer)->local;
    int64_t months = TRY(until(groovy, call->at[0], call->at[1], MONTHS)).integer;
    Civil start = vr_civil_of(from), end = vr_civil_of(to);
    int64_t days =
        to >= from ? (to - vr_add_months(from, months)) / DAY_SECONDS
                   : end.day - start.day - (end.day > start.day ? vr_month_length(end.year, end.month) : 0);
    return vr_native_new(groovy, "Period", (Amount){NULL, (__int128)days * DAY_NANOS, months});
}

static VrValue in_unit(VrGroovy *groovy, const Call *call)
{
    if (!vr_is_a(call->self, "Duration"))
        return VR_MISSING;
    __int128 nanos = nanos_of(call->self), count = nanos / vr_unit_amount(call->variant).nanos;
    if (call->variant >= SECONDS)
        count = (nanos / BILLION - (nanos % BILLION < 0)) / (vr_unit_amount(call->variant).nanos / BILLION);
    return count == (int64_t)count ? long_value((int64_t)count)
                                   : vr_throw(groovy, "ArithmeticException", "long overflow");
}

static VrValue part_in_unit(VrGroovy *groovy, const Call *call)
{
    if (!vr_is_a(call->self, "Duration"))
        return VR_MISSING;
    if (call->variant < SECONDS)
        return vr_value_integer(floor_mod((int64_t)(nanos_of(call->self) % BILLION), BILLION) /
                                (int64_t)vr_unit_amount(call->variant).nanos);
    return vr_value_integer(in_unit(groovy, call).integer % (call->variant == HOURS ? 24 : 60));
}

static VrValue period_part(VrGroovy *groovy, const Call *call)
{
    const Amount *self = call->self.pointer;
    if (!vr_is_a(call->self, "Period"))
        return VR_MISSING;
    return vr_value_integer(call->variant == DAYS    ? (int64_t)(self->nanos / DAY_NANOS)
                            : call->variant == YEARS ? self->months / 12
                                                     : self->months % 12);
}

static VrValue add(VrGroovy *groovy, const Call *call)
{
    bool is_amount = call->at[0].variant == TYPE_NATIVE;
    if (!vr_is_a(call->self, "Duration") || (is_amount && !vr_is_a(call->at[0], "Duration")))
        return VR_MISSING;
    return vr_duration_new(groovy, nanos_of(call->self) +
                                       (is_amount ? nanos_of(call->at[0]) * call->variant : nanos_in(call)));
}

static VrValue scale(VrGroovy *groovy, const Call *call)
{
    __int128 nanos = nanos_of(call->self), result;
    int64_t by = call->count ? call->at[0].integer : call->variant || nanos < 0 ? -1 : 1;
    if (!vr_is_a(call->self, "Duration"))
        return VR_MISSING;
    if (call->variant == '/' ? !by : __builtin_mul_overflow(nanos, by, &result))
        return vr_throw(groovy, "ArithmeticException", by ? "long overflow" : "Cannot divide by zero");
    return vr_duration_new(groovy, call->variant == '/' ? nanos / by : result);
}

static VrValue has_sign(VrGroovy *groovy, const Call *call)
{
    const Amount *self = call->self.pointer;
    return vr_value_boolean(call->variant ? self->nanos < 0 || self->months < 0
                                          : !self->nanos && !self->months);
}

#define SHIFTS(name, unit)                                                                                   \
    {"plus" name, "i", add, unit},                                                                           \
    {                                                                                                        \
        "minus" name, "i", add, (unit) | BACKWARD                                                            \
    }

const Method vr_duration_methods[] = {
    {"toDays", "", in_unit, DAYS},
    {"toHours", "", in_unit, HOURS},
    {"toMinutes", "", in_unit, MINUTES},
    {"toSeconds", "", in_unit, SECONDS},
    {"getSeconds", "", in_unit, SECONDS},
    {"toMillis", "", in_unit, MILLIS},
    {"toNanos", "", in_unit, NANOS},
    {"toDaysPart", "", in_unit, DAYS},
    {"toHoursPart", "", part_in_unit, HOURS},
    {"toMinutesPart", "", part_in_unit, MINUTES},
    {"toSecondsPart", "", part_in_unit, SECONDS},
    {"toMillisPart", "", part_in_unit, MILLIS},
    {"getNano", "", part_in_unit, NANOS},
    {"getYears", "", period_part, YEARS},
    {"getMonths", "", period_part, MONTHS},
    {"getDays", "", period_part, DAYS},
    {"plus", "D", add, 1},
    {"minus", "D", add, -1},
    SHIFTS("Days", DAYS),
    SHIFTS("Hours", HOURS),
    SHIFTS("Minutes", MINUTES),
    SHIFTS("Seconds", SECONDS),
    SHIFTS("Millis", MILLIS),
    {"multipliedBy", "i", scale, '*'},
    {"dividedBy", "i", scale, '/'},
    {"negated", "", scale, '*'},
    {"abs", "", scale},
    {"isNegative", "", has_sign, true},
    {"isZero", "", has_sign},
    {NULL},
};

static void print_part(Buffer *out, int64_t count, char unit)
{
    if (count)
        vr_buffer_printf(out, "%" PRId64 "%c", count, unit);
}

static void print_duration(Buffer *out, const void *self)
{
    __int128 nanos = ((const Amount *)self)->nanos;
    int64_t minutes = (int64_t)(nanos / BILLION / 60);
    Decimal seconds = {nanos % ((__int128)60 * BILLION), 9};
    vr_buffer_add_text(out, "PT");
    print_part(out, minutes / 60, 'H');
    print_part(out, minutes % 60, 'M');
    if (minutes && !seconds.digits)
        return;
    for (; seconds.scale && seconds.digits % 10 == 0; seconds.scale--)
        seconds.digits /= 10;
    vr_decimal_print(out, seconds, true);
    vr_buffer_add_text(out, "S");
}

static void print_period(Buffer *out, const void *data)
{
    const Amount *self = data;
    vr_buffer_add_text(out, self->months || self->nanos ? "P" : "P0D");
    print_part(out, self->months / 12, 'Y');
    print_part(out, self->months % 12, 'M');
    print_part(out, (int64_t)(self->nanos / DAY_NANOS), 'D');
}

static int compare_durations(const void *a, const void *b)
{
    __int128 left = ((const Amount *)a)->nanos, right = ((const Amount *)b)->nanos;
    return (left > right) - (left < right);
}

static const Method duration_statics[] = {
    {"ZERO", NULL, duration_of},
    {"of", "iU", duration_of},
    {"ofDays", "i", duration_of, DAYS},
    {"ofHours", "i", duration_of, HOURS},
    {"ofMinutes", "i", duration_of, MINUTES},
    {"ofSeconds", "i", duration_of, SECONDS},
    {"ofMillis", "i", duration_of, MILLIS},
    {"ofNanos", "i", duration_of, NANOS},
    {"between", "TT", duration_between},
    {NULL},
};

static const Method period_statics[] = {
    {"ofDays", "i", period_of, DAYS},
    {"ofWeeks", "i", period_of, WEEKS},
    {"ofYears", "i", period_of, YEARS},
    {"between", "TT", period_between},
    {NULL},
};

/* A TimeUnit's ordinal is a ChronoUnit's, but for DAYS. */
static int chrono_unit_of(VrValue time_unit)
{
    return ordinal_of(time_unit) == HALF_DAYS ? DAYS : ordinal_of(time_unit);
}

static VrValue convert(VrGroovy *groovy, const Call *call)
{
    if (call->count > 1 && !vr_is_a(call->at[1], "TimeUnit"))
        return VR_MISSING;
    int from = chrono_unit_of(call->count > 1 ? call->at[1] : call->self);
    __int128 count = call->at[0].integer * vr_unit_amount(from).nanos /
                     vr_unit_amount(call->count > 1 ? chrono_unit_of(call->self) : call->variant).nanos;
    return long_value((int64_t)CLAMP(count, INT64_MIN, INT64_MAX));
}

static VrValue sleep_for(VrGroovy *groovy, const Call *call)
{
    VrValue milliseconds = convert(groovy, call);
    return vr_invoke_named(groovy, vr_class_named("Thread"), "sleep", &milliseconds, 1);
}

const Method vr_time_unit_methods[] = {
    {"toNanos", "i", convert, NANOS},     {"toMicros", "i", convert, MICROS},
    {"toMillis", "i", convert, MILLIS},   {"toSeconds", "i", convert, SECONDS},
    {"toMinutes", "i", convert, MINUTES}, {"toHours", "i", convert, HOURS},
    {"toDays", "i", convert, DAYS},       {"convert", "io", convert},
    {"sleep", "i", sleep_for, MILLIS},    {NULL},
};

static VrValue unit_between(VrGroovy *groovy, const Call *call)
{
    return until(groovy, call->at[0], call->at[1], ordinal_of(call->self));
}

const Method vr_chrono_unit_methods[] = {{"between", "TT", unit_between}, {NULL}};

static VrValue get_value(VrGroovy *groovy, const Call *call)
{
    return vr_value_integer(ordinal_of(call->self) + 1);
}

const Method vr_day_methods[] = {{"getValue", "", get_value}, {NULL}};

static void print_chrono_unit(Buffer *out, const void *self)
{
    static const char *const names[] = {"Nanos",    "Micros", "Millis", "Seconds", "Minutes", "Hours",
                                        "HalfDays", "Days",   "Weeks",  "Months",  "Years"};
    vr_buffer_add_text(out, names[((const Constant *)self)->ordinal]);
}

static const Method time_units[] = {
    CONSTANT("NANOSECONDS", 0),
    CONSTANT("MICROSECONDS", 1),
    CONSTANT("MILLISECONDS", 2),
    CONSTANT("SECONDS", 3),
    CONSTANT("MINUTES", 4),
    CONSTANT("HOURS", 5),
    CONSTANT("DAYS", 6),
    ENUM_STATICS,
    {NULL},
};
static const Method chrono_units[] = {
    CONSTANT("NANOS", NANOS),
    CONSTANT("MICROS", MICROS),
    CONSTANT("MILLIS", MILLIS),
    CONSTANT("SECONDS", SECONDS),
    CONSTANT("MINUTES", MINUTES),
    CONSTANT("HOURS", HOURS),
    CONSTANT("HALF_DAYS", HALF_DAYS),
    CONSTANT("DAYS", DAYS),
    CONSTANT("WEEKS", WEEKS),
    CONSTANT("MONTHS", MONTHS),
    CONSTANT("YEARS", YEARS),
    {"valueOf", "s", vr_enum_named},
    {NULL},
};
static const Method weekdays[] = {
    CONSTANT("MONDAY", 0),   CONSTANT("TUESDAY", 1), CONSTANT("WEDNESDAY", 2),
    CONSTANT("THURSDAY", 3), CONSTANT("FRIDAY", 4),  CONSTANT("SATURDAY", 5),
    CONSTANT("SUNDAY", 6),   ENUM_STATICS,           {NULL},
};
static const Method months[] = {
    CONSTANT("JANUARY", 0),
    CONSTANT("FEBRUARY", 1),
    CONSTANT("MARCH", 2),
    CONSTANT("APRIL", 3),
    CONSTANT("MAY", 4),
    CONSTANT("JUNE", 5),
    CONSTANT("JULY", 6),
    CONSTANT("AUGUST", 7),
    CONSTANT("SEPTEMBER", 8),
    CONSTANT("OCTOBER", 9),
    CONSTANT("NOVEMBER", 10),
    CONSTANT("DECEMBER", 11),
    ENUM_STATICS,
    {NULL},
};

static const Native duration = {print_duration, compare_durations, .is_value = true};
static const Native period = {print_period, .is_value = true},
                    chrono_unit = {print_chrono_unit, .is_value = true};

const Class vr_duration_classes[] = {
    {"Duration", "java.time", NATIVE = &duration, .statics = duration_statics,
     .supertypes = "TemporalAmount"},
    {"Period", "java.time", NATIVE = &period, .statics = period_statics, .supertypes = "TemporalAmount"},
    {"ChronoUnit", "java.time.temporal", NATIVE = &chrono_unit, .statics = chrono_units,
     .supertypes = "Enum"},
    {"DayOfWeek", "java.time", NATIVE = &vr_enum_native, .statics = weekdays, .supertypes = "Enum"},
    {"Month", "java.time", NATIVE = &vr_enum_native, .statics = months, .supertypes = "Enum"},
    {"TimeUnit", "java.util.concurrent", NATIVE = &vr_enum_native, .statics = time_units,
     .supertypes = "Enum"},
    {NULL},
};
