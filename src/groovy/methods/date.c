#include "groovy/methods.h"

typedef struct {
    const char *pattern;
    const Zone *zone;
} DateFormat;

static VrValue now(VrGroovy *groovy, const Call *call)
{
    return vr_whole_number(TYPE_LONG, vr_groovy_now(groovy));
}

static VrValue line_separator(VrGroovy *groovy, const Call *call)
{
    return vr_value_string(groovy, "\n");
}

const Method vr_system_statics[] = {
    {"currentTimeMillis", "", now}, {"lineSeparator", "", line_separator}, {NULL}};

static VrValue new_date(VrGroovy *groovy, const Call *call)
{
    return vr_value_date(call->count ? call->at[0].integer : vr_groovy_now(groovy));
}

static VrValue parse_date(VrGroovy *groovy, const Call *call)
{
    return vr_date_parse(groovy, vr_value_text(groovy, call->at[1]), vr_value_text(groovy, call->at[0]),
                         call->at[2].pointer);
}

const Method vr_date_statics[] = {{"new", "|i", new_date}, {"parse", "ss|z", parse_date}, {NULL}};

static VrValue format_date(VrGroovy *groovy, const Call *call)
{
    return vr_date_format(groovy, call->self.integer, vr_value_text(groovy, call->at[0]), call->at[1].pointer,
                          false);
}

static VrValue get_time(VrGroovy *groovy, const Call *call)
{
    return vr_whole_number(TYPE_LONG, call->self.integer);
}

static VrValue is_ordered(VrGroovy *groovy, const Call *call)
{
    return vr_operate(groovy, call->variant ? ">" : "<", call->self, call->at[0]);
}

const Method vr_date_methods[] = {
    {"format", "s|z", format_date},     {"parse", "ss|z", parse_date},    {"getTime", "", get_time},
    {"before", "d", is_ordered, false}, {"after", "d", is_ordered, true}, {NULL},
};

static VrValue get_zone(VrGroovy *groovy, const Call *call)
{
    return vr_zone_named(groovy, call->count ? vr_value_text(groovy, call->at[0]) : "UTC");
}

const Method vr_zone_statics[] = {{"getTimeZone", "s", get_zone}, {"getDefault", "", get_zone}, {NULL}};

static VrValue new_format(VrGroovy *groovy, const Call *call)
{
    DateFormat *format = vr_groovy_alloc(groovy, sizeof *format);
    format->pattern = vr_value_text(groovy, call->at[0]);
    return builtin(call->variant, format);
}

const Method vr_date_format_statics[] = {{"new", "s", new_format, TYPE_DATE_FORMAT}, {NULL}};
const Method vr_time_format_statics[] = {{"ofPattern", "s", new_format, TYPE_TIME_FORMAT}, {NULL}};

static VrValue apply_format(VrGroovy *groovy, VrValue format, VrValue time)
{
    const DateFormat *self = format.pointer;
    bool is_modern = format.variant == TYPE_TIME_FORMAT;
    if (!is_one_of(time, is_modern ? ONLY(TYPE_LOCAL_TIME) | ONLY(TYPE_LOCAL_DATE)
                                   : ONLY(TYPE_DATE) | WHOLE_NUMBERS))
        return VR_MISSING;
    return vr_date_format(groovy, time.integer, self->pattern, self->zone, is_modern);
}

static VrValue format_argument(VrGroovy *groovy, const Call *call)
{
    return apply_format(groovy, call->self, call->at[0]);
}

static VrValue parse_argument(VrGroovy *groovy, const Call *call)
{
    const DateFormat *self = call->self.pointer;
    return vr_date_parse(groovy, vr_value_text(groovy, call->at[0]), self->pattern, self->zone);
}

static VrValue set_zone(VrGroovy *groovy, const Call *call)
{
    ((DateFormat *)call->self.pointer)->zone = call->at[0].pointer;
    return VR_NULL;
}

const Method vr_date_format_methods[] = {
    {"format", "o", format_argument}, {"parse", "s", parse_argument}, {"setTimeZone", "z", set_zone}, {NULL}};
const Method vr_time_format_methods[] = {{"format", "o", format_argument}, {NULL}};

static VrValue local_time(Type type, int64_t milliseconds)
{
    return (VrValue){VR_VALUE_BUILTIN, type,
                     .integer = milliseconds - (type == TYPE_LOCAL_DATE ? milliseconds % DAY_MS : 0)};
}

static VrValue local_now(VrGroovy *groovy, const Call *call)
{
    return local_time(vr_class_row(call->self)->made, vr_groovy_now(groovy));
}

const Method vr_local_time_statics[] = {{"now", "", local_now}, {NULL}};

static VrValue format_self(VrGroovy *groovy, const Call *call)
{
    return apply_format(groovy, call->at[0], call->self);
}

/* The variant is the milliseconds in a unit. */
static VrValue shift(VrGroovy *groovy, const Call *call)
{
    return local_time(call->self.variant,
                      (int64_t)(call->self.integer + (__int128)call->at[0].integer * call->variant));
}

const Method vr_local_time_methods[] = {
    {"format", "f", format_self},
    {"plusDays", "i", shift, DAY_MS},
    {"minusDays", "i", shift, -DAY_MS},
    {"plusHours", "i", shift, DAY_MS / 24},
    {"minusHours", "i", shift, -DAY_MS / 24},
    {"isBefore", "o", is_ordered, false},
    {"isAfter", "o", is_ordered, true},
    {NULL},
};
