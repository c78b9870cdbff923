/* Groovy's TimeCategory, and its durations. */
#include "times.h"

enum {
    PART_YEARS,
    PART_MONTHS,
    PART_DAYS,
    PART_HOURS,
    PART_MINUTES,
    PART_SECONDS,
    PART_MILLIS,
    PART_COUNT,
    PART_WEEKS
};

typedef struct {
    const Class *class;
    int32_t parts[PART_COUNT];
    bool has_time, has_months; /* which decide its class */
} Span;

static const int64_t milliseconds_in[] = {[PART_DAYS] = DAY_MS, 3600000, 60000, 1000, 1};

static VrValue span_value(VrGroovy *groovy, Span span)
{
    static const char *const classes[2][2] = {{"groovy.time.Duration", "TimeDuration"},
                                              {"DatumDependentDuration", "TimeDatumDependentDuration"}};
    return vr_native_new(groovy, classes[span.has_months][span.has_time], span);
}

static int64_t fixed_length(const Span *span)
{
    int64_t total = 0;
    for (int part = PART_DAYS; part < PART_COUNT; part++)
        total += span->parts[part] * milliseconds_in[part];
    return total;
}

static int64_t shifted(int64_t time, const Span *span, int64_t sign)
{
    int64_t seconds = vr_add_months(floor_div(time, 1000), sign * span->parts[PART_YEARS] * 12);
    seconds = vr_add_months(seconds, sign * span->parts[PART_MONTHS]);
    return (int64_t)((__int128)seconds * 1000 + floor_mod(time, 1000) + (__int128)sign * fixed_length(span));
}

static VrValue date_operate(VrGroovy *groovy, char sign, VrValue date, VrValue other)
{
    if (vr_is_a(other, "BaseDuration"))
        return vr_value_date(shifted(date.integer, other.pointer, sign == '+' ? 1 : -1));
    if (sign != '-' || other.kind != VR_VALUE_DATE)
        return VR_MISSING;
    Span span = {.has_time = true};
    int64_t rest = (int64_t)((__int128)date.integer - other.integer);
    for (int part = PART_DAYS; part < PART_COUNT; rest %= milliseconds_in[part++])
        span.parts[part] = (int32_t)(rest / milliseconds_in[part]);
    return span_value(groovy, span);
}

VrValue vr_category_operate(VrGroovy *groovy, const Call *call)
{
    return groovy->thread.time_categories ? date_operate(groovy, (char)call->variant, call->self, call->at[0])
                                          : VR_MISSING;
}

static VrValue static_operate(VrGroovy *groovy, const Call *call)
{
    return date_operate(groovy, (char)call->variant, call->at[0], call->at[1]);
}

VrValue vr_method_use(VrGroovy *groovy, const Call *call)
{
    const Class *category = vr_class_row(call->at[0]);
    if (!category || !vr_str_equal(category->name, "TimeCategory"))
        return vr_unsupported(groovy, "a category other than TimeCategory");
    groovy->thread.time_categories++;
    VrValue result = vr_closure_call(groovy, call->at[1], NULL, 0);
    groovy->thread.time_categories--;
    return result;
}

static VrValue span_of_unit(VrGroovy *groovy, const Call *call)
{
    if (!call->count && !groovy->thread.time_categories)
        return VR_MISSING;
    int part = call->variant == PART_WEEKS ? PART_DAYS : call->variant;
    Span span = {.has_time = part > PART_DAYS, .has_months = part < PART_DAYS};
    span.parts[part] = (int32_t)((int64_t)(int32_t)(call->count ? call->at[0] : call->self).integer *
                                 (call->variant == PART_WEEKS ? 7 : 1));
    return span_value(groovy, span);
}

#define UNIT(name, parameters, part)                                                                         \
    {"get" name, parameters, span_of_unit, part},                                                            \
    {                                                                                                        \
        "get" name "s", parameters, span_of_unit, part                                                       \
    }
#define UNITS(parameters)                                                                                    \
    UNIT("Year", parameters, PART_YEARS), UNIT("Month", parameters, PART_MONTHS),                            \
        UNIT("Week", parameters, PART_WEEKS), UNIT("Day", parameters, PART_DAYS),                            \
        UNIT("Hour", parameters, PART_HOURS), UNIT("Minute", parameters, PART_MINUTES),                      \
        UNIT("Second", parameters, PART_SECONDS), UNIT("Millisecond", parameters, PART_MILLIS)

const Method vr_category_number_methods[] = {UNITS(""), {NULL}};
static const Method category_statics[] = {
    {"plus", "dS", static_operate, '+'}, {"minus", "do", static_operate, '-'}, UNITS("i"), {NULL}};

static VrValue construct(VrGroovy *groovy, const Call *call)
{
    Span span = {.has_time = call->variant};
    for (size_t i = 0; i < call->count; i++)
        span.parts[PART_COUNT - call->count + i] = (int32_t)call->at[i].integer;
    return span_value(groovy, span);
}

static VrValue get_part(VrGroovy *groovy, const Call *call)
{
    return vr_value_integer(((const Span *)call->self.pointer)->parts[call->variant]);
}

static VrValue combine(VrGroovy *groovy, const Call *call)
{
    Span sum = *(const Span *)call->self.pointer;
    const Span *other = call->at[0].pointer;
    for (int part = 0; part < PART_COUNT; part++)
        sum.parts[part] = (int32_t)(sum.parts[part] + (int64_t)call->variant * other->parts[part]);
    sum.has_time |= other->has_time && (call->variant > 0 || !sum.has_months);
    sum.has_months |= other->has_months;
    return span_value(groovy, sum);
}

static VrValue add_to_date(VrGroovy *groovy, const Call *call)
{
    return date_operate(groovy, '+', call->at[0], call->self);
}

static VrValue to_milliseconds(VrGroovy *groovy, const Call *call)
{
    int64_t now = vr_groovy_now(groovy);
    return long_value((int64_t)((__int128)shifted(now, call->self.pointer, 1) - now));
}

/* The variant is the direction. Only a duration with a time keeps the time of day. */
static VrValue from_now(VrGroovy *groovy, const Call *call)
{
    const Span *span = call->self.pointer;
    int64_t time = shifted(vr_groovy_now(groovy), span, call->variant);
    bool keeps_time = span->has_time && (call->variant > 0 || !span->has_months);
    return vr_value_date(keeps_time ? time : (int64_t)((__int128)time - floor_mod(time, DAY_MS)));
}

const Method vr_span_methods[] = {
    {"getYears", "", get_part, PART_YEARS},
    {"getMonths", "", get_part, PART_MONTHS},
    {"getDays", "", get_part, PART_DAYS},
    {"getHours", "", get_part, PART_HOURS},
    {"getMinutes", "", get_part, PART_MINUTES},
    {"getSeconds", "", get_part, PART_SECONDS},
    {"getMillis", "", get_part, PART_MILLIS},
    {"plus", "S", combine, 1},
    {"minus", "S", combine, -1},
    {"plus", "d", add_to_date},
    {"toMilliseconds", "", to_milliseconds},
    {"getAgo", "", from_now, -1},
    {"getFrom", "", vr_method_self},
    {"getNow", "", from_now, 1},
    {"getToday", "", from_now, 1},
    {NULL},
};

static void print_span(Buffer *out, const void *self)
{
    static const char *const units[] = {"years", "months", "days", "hours", "minutes"};
    const int32_t *parts = ((const Span *)self)->parts;
    const char *comma = "";
    for (int part = 0; part < PART_SECONDS; part++) {
        if (parts[part]) {
            vr_buffer_printf(out, "%s%d %s", comma, parts[part], units[part]);
            comma = ", ";
        }
    }
    int64_t seconds = (int64_t)parts[PART_SECONDS] + parts[PART_MILLIS] / 1000;
    int millis = parts[PART_MILLIS] % 1000;
    if (parts[PART_SECONDS] || parts[PART_MILLIS])
        vr_buffer_printf(out, "%s%s%" PRId64 ".%03d seconds", comma, !seconds && millis < 0 ? "-" : "",
                         seconds, ABS(millis));
    else if (!*comma)
        vr_buffer_add_text(out, "0");
}

static int compare_spans(const void *a, const void *b)
{
    int64_t left = shifted(0, a, 1), right = shifted(0, b, 1);
    return (left > right) - (left < right);
}

static const Native native = {print_span, compare_spans};

const Class vr_category_classes[] = {
    {"TimeCategory", "groovy.time", .statics = category_statics},
    {"BaseDuration", "groovy.time"},
    {"Duration", "groovy.time", NATIVE = &native,
     .statics = (const Method[]){{"new", "iiiii", construct}, {NULL}}, .supertypes = "BaseDuration"},
    {"TimeDuration", "groovy.time", NATIVE = &native,
     .statics = (const Method[]){{"new", "iiii|i", construct, true}, {NULL}},
     .supertypes = "BaseDuration Duration"},
    {"DatumDependentDuration", "groovy.time", NATIVE = &native, .supertypes = "BaseDuration"},
    {"TimeDatumDependentDuration", "groovy.time", NATIVE = &native,
     .supertypes = "BaseDuration DatumDependentDuration"},
    {NULL},
};
