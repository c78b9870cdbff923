/* Date, SimpleDateFormat and Calendar. */
#include "times.h"

/* Calendar's numbers. */
enum {
    FIELD_YEAR = 1,
    FIELD_MONTH = 2,
    FIELD_WEEK = 3,
    FIELD_DAY = 5,
    FIELD_DAY_OF_YEAR = 6,
    FIELD_WEEKDAY = 7,
    FIELD_HALF = 9,
    FIELD_HOUR_OF_HALF = 10,
    FIELD_HOUR = 11,
    FIELD_MINUTE = 12,
    FIELD_SECOND = 13,
    FIELD_MILLISECOND = 14
};

static const Zone *zone_or_default(VrValue zone)
{
    return zone.variant == TYPE_NATIVE && vr_is_a(zone, "TimeZone") ? zone.pointer : &vr_utc;
}

static VrValue format_in(VrGroovy *groovy, int64_t time, const char *pattern, const Zone *zone)
{
    Moment moment = vr_moment_at(groovy, time, zone);
    return vr_moment_format(groovy, &moment, pattern, LETTERS_OLD);
}

static VrValue parse_in(VrGroovy *groovy, VrValue text, const char *pattern, const Zone *zone,
                        bool is_lenient)
{
    Moment moment = {.zone = zone};
    TRY(vr_moment_parse(groovy, vr_value_text(groovy, text), pattern, LETTERS_OLD, is_lenient, &moment));
    return vr_value_date(vr_moment_milliseconds(&moment));
}

static VrValue field_of(VrGroovy *groovy, Moment moment, int64_t field)
{
    Civil civil = vr_civil_of(moment.local);
    int64_t week_year;
    const int64_t fields[] = {
        [FIELD_YEAR] = civil.year,
        [FIELD_MONTH] = civil.month - 1,
        [FIELD_WEEK] = vr_week_of_year(moment.local, &week_year),
        [FIELD_DAY] = civil.day,
        [FIELD_DAY_OF_YEAR] = vr_day_of_year(moment.local),
        [FIELD_WEEKDAY] = vr_weekday(moment.local) % 7 + 1,
        [FIELD_HALF] = civil.hour / 12,
        [FIELD_HOUR_OF_HALF] = civil.hour % 12,
        [FIELD_HOUR] = civil.hour,
        [FIELD_MINUTE] = civil.minute,
        [FIELD_SECOND] = civil.second,
        [FIELD_MILLISECOND] = moment.nanos / 1000000,
    };
    return field < FIELD_YEAR || field > FIELD_MILLISECOND || field == 4 || field == 8 || civil.year < 1583
               ? vr_unsupported(groovy, "the field %" PRId64 " of this date", field)
               : vr_value_integer(fields[field]);
}

static VrValue new_date(VrGroovy *groovy, const Call *call)
{
    return vr_value_date(call->count ? call->at[0].integer : vr_groovy_now(groovy));
}

static Civil civil_from(const Call *call, int first_year)
{
    int64_t given[6];
    for (size_t i = 0; i < G_N_ELEMENTS(given); i++)
        given[i] = (int32_t)call->at[i].integer;
    return (Civil){given[0] + first_year, given[1] + 1, given[2], given[3], given[4], given[5]};
}

static VrValue date_from_fields(VrGroovy *groovy, const Call *call)
{
    return vr_value_date(
        vr_moment_milliseconds(&(Moment){.local = vr_civil_seconds(civil_from(call, 1900))}));
}

static VrValue date_from_instant(VrGroovy *groovy, const Call *call)
{
    return vr_is_a(call->at[0], "Instant") ? vr_value_date(vr_moment_milliseconds(call->at[0].pointer))
                                           : VR_MISSING;
}

static VrValue parse_date(VrGroovy *groovy, const Call *call)
{
    return parse_in(groovy, call->at[1], vr_value_text(groovy, call->at[0]), zone_or_default(call->at[2]),
                    true);
}

static const Method date_statics[] = {
    {"new", "|i", new_date},
    {"new", "iii|iii", date_from_fields},
    {"from", "T", date_from_instant},
    {"parse", "ss|Z", parse_date},
    {NULL},
};

static VrValue format_date(VrGroovy *groovy, const Call *call)
{
    return format_in(groovy, call->self.integer, vr_value_text(groovy, call->at[0]),
                     zone_or_default(call->at[1]));
}

static VrValue get_time(VrGroovy *groovy, const Call *call)
{
    return long_value(call->self.integer);
}

static VrValue is_ordered(VrGroovy *groovy, const Call *call)
{
    return vr_operate(groovy, call->variant ? ">" : "<", call->self, call->at[0]);
}

static VrValue date_field(VrGroovy *groovy, const Call *call)
{
    VrValue field = TRY(field_of(groovy, vr_moment_at(groovy, call->self.integer, &vr_utc),
                                 call->variant ?: call->at[0].integer));
    return vr_value_integer(field.integer -
                            (call->variant == FIELD_YEAR ? 1900 : call->variant == FIELD_WEEKDAY));
}

static VrValue to_instant(VrGroovy *groovy, const Call *call)
{
    return vr_temporal_new(groovy, "Instant", vr_moment_at(groovy, call->self.integer, &vr_utc));
}

/* A Date cannot be changed here, which only shows if something else has it. */
static VrValue clear_time(VrGroovy *groovy, const Call *call)
{
    const VrSyntax *node = groovy->thread.where;
    const VrSyntax *object = node && node->kind == VR_SYNTAX_METHOD ? node->children[0] : NULL;
    bool is_new = object && (object->kind == VR_SYNTAX_NEW ||
                             (object->kind == VR_SYNTAX_BINARY && strchr("+-", *object->text)) ||
                             (object->kind == VR_SYNTAX_METHOD && object->text &&
                              vr_word_in(object->text, "parse clone plus minus")));
    return is_new ? vr_value_date(
                        (int64_t)((__int128)call->self.integer - floor_mod(call->self.integer, DAY_MS)))
                  : vr_unsupported(groovy, "changing a Date, unlike date = date.clone().clearTime(),");
}

typedef struct {
    const Class *class;
    VrGroovy *groovy;
    const Zone *zone;
    int64_t time, milliseconds;
    Civil civil; /* as it was set, which is not yet carried into @time */
    bool is_pending;
} Calendar;

static Calendar *move_to(Calendar *self, int64_t time)
{
    Moment moment = vr_moment_at(self->groovy, time, self->zone);
    *self = (Calendar){self->class, self->groovy,           self->zone,
                       time,        moment.nanos / 1000000, vr_civil_of(moment.local)};
    return self;
}

static int64_t time_of(const Calendar *self)
{
    if (!self->is_pending)
        return self->time;
    int64_t instant = vr_zone_instant(self->groovy, self->zone, vr_civil_seconds(self->civil), true);
    return (int64_t)((__int128)instant * 1000 + self->milliseconds);
}

static Calendar *resolved(VrValue calendar)
{
    return move_to(calendar.pointer, time_of(calendar.pointer));
}

static VrValue new_calendar(VrGroovy *groovy, const Call *call)
{
    if (vr_is_a(last_argument(call), "Locale"))
        TRY(vr_locale_require_english(groovy, last_argument(call)));
    VrValue calendar =
        vr_native_new(groovy, "GregorianCalendar", (Calendar){NULL, groovy, zone_or_default(call->at[0])});
    Calendar *self = move_to(calendar.pointer,
                             call->self.kind == VR_VALUE_DATE ? call->self.integer : vr_groovy_now(groovy));
    if (call->count >= 3)
        *self = (Calendar){self->class, groovy, self->zone, .civil = civil_from(call, 0), .is_pending = true};
    return calendar;
}

const Method vr_date_methods[] = {
    {"format", "s|Z", format_date},
    {"parse", "ss|Z", parse_date},
    {"getTime", "", get_time},
    {"before", "d", is_ordered, false},
    {"after", "d", is_ordered, true},
    {"getAt", "i", date_field},
    {"getYear", "", date_field, FIELD_YEAR},
    {"getMonth", "", date_field, FIELD_MONTH},
    {"getDate", "", date_field, FIELD_DAY},
    {"getDay", "", date_field, FIELD_WEEKDAY},
    {"getHours", "", date_field, FIELD_HOUR},
    {"getMinutes", "", date_field, FIELD_MINUTE},
    {"getSeconds", "", date_field, FIELD_SECOND},
    {"toInstant", "", to_instant},
    {"toCalendar", "", new_calendar},
    {"clone", "", vr_method_self},
    {"clearTime", "", clear_time},
    {"plus", "S", vr_category_operate, '+'},
    {"minus", "o", vr_category_operate, '-'},
    {NULL},
};

static Moment calendar_moment(VrGroovy *groovy, VrValue calendar)
{
    return vr_moment_at(groovy, resolved(calendar)->time, ((const Calendar *)calendar.pointer)->zone);
}

static VrValue calendar_get(VrGroovy *groovy, const Call *call)
{
    return field_of(groovy, calendar_moment(groovy, call->self), call->at[0].integer);
}

static VrValue calendar_set(VrGroovy *groovy, const Call *call)
{
    Calendar *self = call->self.pointer;
    int64_t field = call->at[0].integer, value = (int32_t)call->at[1].integer;
    int64_t *const places[FIELD_MILLISECOND + 1] = {
        [FIELD_YEAR] = &self->civil.year,
        [FIELD_MONTH] = &self->civil.month,
        [FIELD_DAY] = &self->civil.day,
        [FIELD_HOUR] = &self->civil.hour,
        [FIELD_MINUTE] = &self->civil.minute,
        [FIELD_SECOND] = &self->civil.second,
        [FIELD_MILLISECOND] = &self->milliseconds,
    };
    int64_t weekday = vr_weekday(vr_civil_seconds(self->civil)) % 7 + 1;
    if (field == FIELD_WEEKDAY && !self->is_pending && value >= 1 && value <= 7)
        self->civil.day += value - weekday;
    else if (field == FIELD_HOUR_OF_HALF)
        self->civil.hour = self->civil.hour / 12 * 12 + value;
    else if (field >= 0 && field <= FIELD_MILLISECOND && places[field])
        *places[field] = value + (field == FIELD_MONTH);
    else
        return vr_unsupported(groovy, "this way of setting the field %" PRId64 " of a Calendar", field);
    self->is_pending = true;
    return VR_NULL;
}

static VrValue calendar_set_several(VrGroovy *groovy, const Call *call)
{
    static const int fields[] = {FIELD_YEAR, FIELD_MONTH, FIELD_DAY, FIELD_HOUR, FIELD_MINUTE, FIELD_SECOND};
    for (size_t i = 0; i < call->count; i++)
        calendar_set(groovy, &(Call){call->self, (VrValue[]){vr_value_integer(fields[i]), call->at[i]}, 2});
    return VR_NULL;
}

static VrValue calendar_add(VrGroovy *groovy, const Call *call)
{
    static const int64_t milliseconds[] = {[FIELD_HALF] = DAY_MS / 2, 3600000, 3600000, 60000, 1000, 1};
    Calendar *self = resolved(call->self);
    int64_t field = call->at[0].integer, amount = (int32_t)call->at[1].integer;
    TRY(calendar_get(groovy, call));
    if (field >= FIELD_HALF) {
        move_to(self, (int64_t)((__int128)self->time + (__int128)amount * milliseconds[field]));
        return VR_NULL;
    }
    if (field <= FIELD_MONTH)
        self->civil = vr_civil_of(
            vr_add_months(vr_civil_seconds(self->civil), amount * (field == FIELD_YEAR ? 12 : 1)));
    else
        self->civil.day += amount * (field == FIELD_WEEK ? 7 : 1);
    self->is_pending = amount != 0;
    resolved(call->self);
    return VR_NULL;
}

enum {
    AS_DATE,
    AS_NUMBER,
    AS_INSTANT
};

static VrValue calendar_time(VrGroovy *groovy, const Call *call)
{
    VrValue date = vr_value_date(resolved(call->self)->time);
    return call->variant == AS_DATE
               ? date
               : (call->variant == AS_NUMBER ? get_time : to_instant)(groovy, &(Call){date});
}

static VrValue calendar_set_time(VrGroovy *groovy, const Call *call)
{
    move_to(call->self.pointer, call->at[0].integer);
    return VR_NULL;
}

static VrValue calendar_set_zone(VrGroovy *groovy, const Call *call)
{
    Calendar *self = call->self.pointer;
    self->zone = call->at[0].pointer;
    if (!self->is_pending)
        resolved(call->self);
    return VR_NULL;
}

static VrValue calendar_zone(VrGroovy *groovy, const Call *call)
{
    return vr_native_copy(groovy, "TimeZone", ((const Calendar *)call->self.pointer)->zone, sizeof(Zone));
}

static VrValue calendar_format(VrGroovy *groovy, const Call *call)
{
    Moment moment = calendar_moment(groovy, call->self);
    return vr_moment_format(groovy, &moment, vr_value_text(groovy, call->at[0]), LETTERS_OLD);
}

static VrValue calendar_clear_time(VrGroovy *groovy, const Call *call)
{
    Calendar *self = call->self.pointer;
    self->civil.hour = self->civil.minute = self->civil.second = self->milliseconds = 0;
    self->is_pending = true;
    return call->self;
}

static VrValue calendar_clone(VrGroovy *groovy, const Call *call)
{
    return vr_native_copy(groovy, "GregorianCalendar", call->self.pointer, sizeof(Calendar));
}

static VrValue calendar_maximum(VrGroovy *groovy, const Call *call)
{
    Civil civil = vr_civil_of(vr_civil_seconds(((const Calendar *)call->self.pointer)->civil));
    return call->at[0].integer == FIELD_DAY ? vr_value_integer(vr_month_length(civil.year, civil.month))
                                            : VR_MISSING;
}

static VrValue calendar_is_ordered(VrGroovy *groovy, const Call *call)
{
    return vr_is_a(call->at[0], "Calendar") ? is_ordered(groovy, call) : vr_value_boolean(false);
}

const Method vr_calendar_methods[] = {
    {"get", "i", calendar_get},
    {"getAt", "i", calendar_get},
    {"set", "ii", calendar_set},
    {"putAt", "ii", calendar_set},
    {"set", "iii|iii", calendar_set_several},
    {"add", "ii", calendar_add},
    {"getTime", "", calendar_time, AS_DATE},
    {"getTimeInMillis", "", calendar_time, AS_NUMBER},
    {"toInstant", "", calendar_time, AS_INSTANT},
    {"setTime", "d", calendar_set_time},
    {"setTimeInMillis", "i", calendar_set_time},
    {"getTimeZone", "", calendar_zone},
    {"setTimeZone", "Z", calendar_set_zone},
    {"format", "s", calendar_format},
    {"clearTime", "", calendar_clear_time},
    {"clone", "", calendar_clone},
    {"getActualMaximum", "i", calendar_maximum},
    {"before", "o", calendar_is_ordered, false},
    {"after", "o", calendar_is_ordered, true},
    {NULL},
};

#define NUMBER(name, number)                                                                                 \
    {                                                                                                        \
        name, NULL, vr_method_constant, number                                                               \
    }

static const Method calendar_statics[] = {
    {"getInstance", "|ZL", new_calendar},
    {"getInstance", "L", new_calendar},
    {"new", "|Z", new_calendar},
    {"new", "iii|iii", new_calendar},
    NUMBER("YEAR", FIELD_YEAR),
    NUMBER("MONTH", FIELD_MONTH),
    NUMBER("WEEK_OF_YEAR", FIELD_WEEK),
    NUMBER("DATE", FIELD_DAY),
    NUMBER("DAY_OF_MONTH", FIELD_DAY),
    NUMBER("DAY_OF_YEAR", FIELD_DAY_OF_YEAR),
    NUMBER("DAY_OF_WEEK", FIELD_WEEKDAY),
    NUMBER("AM_PM", FIELD_HALF),
    NUMBER("HOUR", FIELD_HOUR_OF_HALF),
    NUMBER("HOUR_OF_DAY", FIELD_HOUR),
    NUMBER("MINUTE", FIELD_MINUTE),
    NUMBER("SECOND", FIELD_SECOND),
    NUMBER("MILLISECOND", FIELD_MILLISECOND),
    NUMBER("AM", 0),
    NUMBER("PM", 1),
    NUMBER("SUNDAY", 1),
    NUMBER("MONDAY", 2),
    NUMBER("TUESDAY", 3),
    NUMBER("WEDNESDAY", 4),
    NUMBER("THURSDAY", 5),
    NUMBER("FRIDAY", 6),
    NUMBER("SATURDAY", 7),
    NUMBER("JANUARY", 0),
    NUMBER("FEBRUARY", 1),
    NUMBER("MARCH", 2),
    NUMBER("APRIL", 3),
    NUMBER("MAY", 4),
    NUMBER("JUNE", 5),
    NUMBER("JULY", 6),
    NUMBER("AUGUST", 7),
    NUMBER("SEPTEMBER", 8),
    NUMBER("OCTOBER", 9),
    NUMBER("NOVEMBER", 10),
    NUMBER("DECEMBER", 11),
    {NULL},
};

static int compare_calendars(const void *a, const void *b)
{
    int64_t left = time_of(a), right = time_of(b);
    return (left > right) - (left < right);
}

typedef struct {
    const Class *class;
    const char *pattern;
    const Zone *zone;
    bool is_lenient;
} DateFormat;

static VrValue new_format(VrGroovy *groovy, const Call *call)
{
    TRY(vr_locale_require_english(groovy, call->at[1]));
    const char *pattern = vr_value_text(groovy, call->at[0]);
    TRY(format_in(groovy, 0, pattern, &vr_utc));
    return vr_native_new(groovy, "SimpleDateFormat", (DateFormat){NULL, pattern, &vr_utc, true});
}

static VrValue format_argument(VrGroovy *groovy, const Call *call)
{
    const DateFormat *self = call->self.pointer;
    return is_one_of(call->at[0], ONLY(TYPE_DATE) | WHOLE_NUMBERS)
               ? format_in(groovy, call->at[0].integer, self->pattern, self->zone)
               : VR_MISSING;
}

static VrValue parse_argument(VrGroovy *groovy, const Call *call)
{
    const DateFormat *self = call->self.pointer;
    return parse_in(groovy, call->at[0], self->pattern, self->zone, self->is_lenient);
}

static VrValue configure_format(VrGroovy *groovy, const Call *call)
{
    DateFormat *self = call->self.pointer;
    if (call->at[0].kind == VR_VALUE_BOOLEAN)
        self->is_lenient = call->at[0].boolean;
    else if (call->at[0].kind == VR_VALUE_STRING)
        self->pattern = vr_value_text(groovy, call->at[0]);
    else
        self->zone = call->at[0].pointer;
    return VR_NULL;
}

const Method vr_date_format_methods[] = {
    {"format", "o", format_argument},        {"parse", "s", parse_argument},
    {"setTimeZone", "Z", configure_format},  {"setLenient", "b", configure_format},
    {"applyPattern", "s", configure_format}, {NULL},
};

static const Method format_statics[] = {{"new", "s|L", new_format}, {NULL}};
static const Native calendar_native = {.compare = compare_calendars};

const Class vr_date_classes[] = {
    {"Date", "java.util", ONLY(TYPE_DATE), TYPE_DATE, date_statics},
    {"DateFormat", "java.text"},
    {"SimpleDateFormat", "java.text", NATIVE = &vr_plain_native, .statics = format_statics,
     .supertypes = "DateFormat"},
    {"Calendar", "java.util", .statics = calendar_statics},
    {"GregorianCalendar", "java.util", NATIVE = &calendar_native, .statics = calendar_statics,
     .supertypes = "Calendar"},
    {NULL},
};
