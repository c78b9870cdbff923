/* TimeZone, ZoneId and ZoneOffset. A named zone's rules come from the host. */
#include "times.h"

const Zone vr_utc = {NULL, "UTC", &(Era){.abbreviation = "UTC"}, 1};

const Era *vr_zone_era(VrGroovy *groovy, const Zone *zone, int64_t instant)
{
    if (zone->count > 1 && (instant < VR_ZONE_RULES_FROM || instant >= VR_ZONE_RULES_UNTIL))
        vr_groovy_defer(groovy,
                        vr_unsupported(groovy, "a time in %s outside the years 1901 to 2099", zone->id));
    size_t low = 0, high = zone->count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (zone->eras[middle].from <= instant)
            low = middle;
        else
            high = middle;
    }
    return &zone->eras[low];
}

int64_t vr_zone_instant(VrGroovy *groovy, const Zone *zone, int64_t local, bool prefers_later)
{
    int before = vr_zone_era(groovy, zone, local - DAY_SECONDS)->offset;
    int after = vr_zone_era(groovy, zone, local + DAY_SECONDS)->offset;
    bool before_fits = vr_zone_era(groovy, zone, local - before)->offset == before;
    bool after_fits = vr_zone_era(groovy, zone, local - after)->offset == after;
    return local - (after_fits && (prefers_later || !before_fits) ? after : before);
}

void vr_offset_print(Buffer *out, int seconds, bool has_minutes, const char *separator)
{
    vr_buffer_printf(out, "%c%02d", seconds < 0 ? '-' : '+', ABS(seconds) / 3600);
    if (has_minutes)
        vr_buffer_printf(out, "%s%02d", separator, ABS(seconds) / 60 % 60);
}

bool vr_offset_read(const char **at, int *seconds)
{
    const char *start = *at;
    *at += !strncmp(*at, "UTC", 3) || !strncmp(*at, "GMT", 3) ? 3 : **at == 'Z';
    *seconds = 0;
    if (**at != '+' && **at != '-')
        return *at > start;
    int sign = *(*at)++ == '-' ? -1 : 1, number = 0, digits = 0;
    for (; digits < 4 && g_ascii_isdigit(**at); digits++) {
        number = number * 10 + *(*at)++ - '0';
        if (digits < 2 && **at == ':' && g_ascii_isdigit((*at)[1])) {
            digits = 1;
            (*at)++;
        }
    }
    int hours = digits > 2 ? number / 100 : number, minutes = digits > 2 ? number % 100 : 0;
    *seconds = sign * (hours * 3600 + minutes * 60);
    return digits && hours < 24 && minutes < 60;
}

/* @prefix alone is the name of UTC, unless @shows_zero. */
static VrValue fixed_zone(VrGroovy *groovy, const char *class, const char *prefix, int seconds,
                          bool shows_zero)
{
    Buffer id = {groovy};
    vr_buffer_add_text(&id, seconds || *prefix ? prefix : "Z");
    if (seconds || shows_zero)
        vr_offset_print(&id, seconds, true, ":");
    if (seconds % 60)
        vr_buffer_printf(&id, ":%02d", ABS(seconds) % 60);
    Era *era = vr_groovy_alloc(groovy, sizeof *era);
    *era = (Era){0, seconds, id.bytes};
    return vr_native_new(groovy, class, (Zone){NULL, id.bytes, era, 1});
}

VrValue vr_zone_offset(VrGroovy *groovy, int seconds)
{
    return ABS(seconds) > 18 * 3600
               ? vr_throw(groovy, "DateTimeException", "Zone offset not in valid range: -18:00 to +18:00")
               : fixed_zone(groovy, "ZoneOffset", "", seconds, false);
}

bool vr_zone_is_offset(const Zone *zone)
{
    return zone->class && vr_str_equal(zone->class->name, "ZoneOffset");
}

static VrValue fetch_rules(VrGroovy *groovy, const char *name)
{
    if (!groovy->host->zone || !groovy->fiber)
        return vr_unsupported(groovy, "the time zone \"%s\"", name);
    VrValue row, rows = TRY(groovy->host->zone(groovy, name));
    if (!vr_list_size(rows))
        return VR_NULL;
    Era *eras = vr_groovy_alloc(groovy, vr_list_size(rows) * sizeof *eras);
    vr_list_foreach (groovy, rows, i, row)
        eras[i] = (Era){vr_list_at(groovy, row, 0).integer, (int)vr_list_at(groovy, row, 1).integer,
                        vr_value_text(groovy, vr_list_at(groovy, row, 2))};
    return vr_groovy_spend(groovy, 0)
               ? vr_native_new(groovy, "ZoneId", (Zone){NULL, NULL, eras, vr_list_size(rows)})
               : groovy->halted;
}

/* Null if there is none. */
static VrValue region(VrGroovy *groovy, const char *class, const char *id, const char *name)
{
    if (is_null(groovy->zones))
        groovy->zones = vr_map_new(groovy);
    if (vr_word_in(name, "UTC Etc/UTC"))
        return vr_native_new(groovy, class, (Zone){NULL, id, vr_utc.eras, 1});
    if (!vr_map_has(groovy->zones, name))
        vr_map_put(groovy, groovy->zones, name, TRY(fetch_rules(groovy, name)));
    const Zone *rules = vr_map_get(groovy->zones, name).pointer;
    return rules ? vr_native_new(groovy, class, (Zone){NULL, id, rules->eras, rules->count}) : VR_NULL;
}

static VrValue zone_named(VrGroovy *groovy, const char *name)
{
    static const char *const short_ids[][2] = {
        {"ACT", "Australia/Darwin"},
        {"AET", "Australia/Sydney"},
        {"AGT", "America/Argentina/Buenos_Aires"},
        {"ART", "Africa/Cairo"},
        {"AST", "America/Anchorage"},
        {"BET", "America/Sao_Paulo"},
        {"BST", "Asia/Dhaka"},
        {"CAT", "Africa/Harare"},
        {"CNT", "America/St_Johns"},
        {"CST", "America/Chicago"},
        {"CTT", "Asia/Shanghai"},
        {"EAT", "Africa/Addis_Ababa"},
        {"ECT", "Europe/Paris"},
        {"IET", "America/Indiana/Indianapolis"},
        {"IST", "Asia/Kolkata"},
        {"JST", "Asia/Tokyo"},
        {"MIT", "Pacific/Apia"},
        {"NET", "Asia/Yerevan"},
        {"NST", "Pacific/Auckland"},
        {"PLT", "Asia/Karachi"},
        {"PNT", "America/Phoenix"},
        {"PRT", "America/Puerto_Rico"},
        {"PST", "America/Los_Angeles"},
        {"SST", "Pacific/Guadalcanal"},
        {"VST", "Asia/Ho_Chi_Minh"},
    };
    const char *at = name, *known_as = name;
    int seconds;
    if (g_str_has_prefix(name, "GMT") && vr_offset_read(&at, &seconds) && !*at)
        return fixed_zone(groovy, "TimeZone", "GMT", seconds, name[3]);
    for (size_t i = 0; i < G_N_ELEMENTS(short_ids); i++)
        known_as = vr_str_equal(short_ids[i][0], name) ? short_ids[i][1] : known_as;
    VrValue zone = TRY(region(groovy, "TimeZone", name, known_as));
    return is_null(zone) ? fixed_zone(groovy, "TimeZone", "GMT", 0, false) : zone;
}

VrValue vr_zone_id(VrGroovy *groovy, const char *name)
{
    const char *at = name;
    int seconds;
    if (vr_offset_read(&at, &seconds) && !*at)
        return strchr("UG", *name)
                   ? fixed_zone(groovy, "ZoneId", *name == 'U' ? "UTC" : "GMT", seconds, false)
                   : vr_zone_offset(groovy, seconds);
    VrValue zone = vr_word_in(name, "EST MST HST") ? VR_NULL : TRY(region(groovy, "ZoneId", name, name));
    return is_null(zone) ? vr_throw(groovy, "ZoneRulesException", "Unknown time-zone ID: %s", name) : zone;
}

static VrValue get_time_zone(VrGroovy *groovy, const Call *call)
{
    const char *id = call->count ? vr_value_text(groovy, call->at[0]) : "UTC";
    if (call->at[0].variant == TYPE_NATIVE && strchr("+-Z", *id))
        id = *id == 'Z' ? "UTC"
                        : vr_value_text(
                              groovy, vr_string_concat(groovy, vr_value_string(groovy, "GMT"), call->at[0]));
    return zone_named(groovy, id);
}

static VrValue zone_of(VrGroovy *groovy, const Call *call)
{
    VrValue zone = TRY(vr_zone_id(groovy, call->count ? vr_value_text(groovy, call->at[0]) : "UTC"));
    return call->variant && !vr_zone_is_offset(zone.pointer)
               ? vr_throw(groovy, "DateTimeException", "Invalid ID for ZoneOffset")
               : zone;
}

/* The variant is the seconds in a unit. */
static VrValue offset_of(VrGroovy *groovy, const Call *call)
{
    int64_t seconds =
        (int64_t)(int32_t)call->at[0].integer * call->variant + (int64_t)(int32_t)call->at[1].integer * 60;
    return vr_zone_offset(groovy, (int)CLAMP(seconds, -DAY_SECONDS, DAY_SECONDS));
}

static VrValue get_id(VrGroovy *groovy, const Call *call)
{
    return vr_value_string(groovy, ((const Zone *)call->self.pointer)->id);
}

static VrValue to_zone_id(VrGroovy *groovy, const Call *call)
{
    return vr_native_copy(groovy, "ZoneId", call->self.pointer, sizeof(Zone));
}

static int offset_at(VrGroovy *groovy, const Call *call, int64_t milliseconds)
{
    return vr_zone_era(groovy, call->self.pointer, floor_div(milliseconds, 1000))->offset;
}

/* The lesser of January's and July's. */
static int standard_offset(VrGroovy *groovy, const Call *call, int64_t milliseconds)
{
    int64_t year = vr_civil_of(floor_div(milliseconds, 1000)).year;
    int january = offset_at(groovy, call, vr_civil_seconds((Civil){year, 1, 15}) * 1000);
    return MIN(january, offset_at(groovy, call, vr_civil_seconds((Civil){year, 7, 15}) * 1000));
}

static VrValue get_offset(VrGroovy *groovy, const Call *call)
{
    return vr_value_integer((call->count ? offset_at(groovy, call, call->at[0].integer)
                                         : standard_offset(groovy, call, vr_groovy_now(groovy))) *
                            (int64_t)call->variant);
}

static VrValue in_daylight_time(VrGroovy *groovy, const Call *call)
{
    int64_t time = call->at[0].integer;
    return vr_value_boolean(offset_at(groovy, call, time) > standard_offset(groovy, call, time));
}

const Method vr_zone_methods[] = {
    {"getID", "", get_id},
    {"getId", "", get_id},
    {"toZoneId", "", to_zone_id},
    {"getOffset", "i", get_offset, 1000},
    {"getRawOffset", "", get_offset, 1000},
    {"getTotalSeconds", "", get_offset, 1},
    {"inDaylightTime", "d", in_daylight_time},
    {NULL},
};

static const Method time_zone_statics[] = {{"getTimeZone", "s", get_time_zone},
                                           {"getTimeZone", "I", get_time_zone},
                                           {"getDefault", "", get_time_zone},
                                           {NULL}};
static const Method zone_id_statics[] = {{"of", "s", zone_of}, {"systemDefault", "", zone_of}, {NULL}};
static const Method offset_statics[] = {
    {"UTC", NULL, offset_of},
    {"of", "s", zone_of, true},
    {"ofHours", "i", offset_of, 3600},
    {"ofHoursMinutes", "ii", offset_of, 3600},
    {"ofTotalSeconds", "i", offset_of, 1},
    {NULL},
};

G_STATIC_ASSERT(offsetof(Zone, id) == offsetof(Named, text));

const Class vr_zone_classes[] = {
    {"TimeZone", "java.util", NATIVE = &vr_named_native, .statics = time_zone_statics},
    {"ZoneId", "java.time", NATIVE = &vr_named_native, .statics = zone_id_statics},
    {"ZoneOffset", "java.time", NATIVE = &vr_named_native, .statics = offset_statics, .supertypes = "ZoneId"},
    {NULL},
};
