#include "varroa/base/time_zone.h"

#define MAX_NAME 80

/* GLib would also take a path and read that file, or make a zone up from a name such as "ABC3". */
GTimeZone *vr_time_zone_find(const char *name)
{
    if (strlen(name) > MAX_NAME ||
        !g_regex_match_simple("^[A-Z][\\w+-]*(/[A-Za-z][\\w+-]*){0,2}\\z", name, G_REGEX_RAW, 0))
        return NULL;
    g_autofree char *path = g_build_filename(g_getenv("TZDIR") ?: "/usr/share/zoneinfo", name, NULL);
    bool is_known = g_file_test(path, G_FILE_TEST_IS_REGULAR) || g_str_equal(name, "UTC");
    return is_known ? g_time_zone_new_identifier(name) : NULL;
}

static int interval_at(GTimeZone *zone, int64_t time)
{
    return g_time_zone_find_interval(zone, G_TIME_TYPE_UNIVERSAL, time);
}

static int64_t end_of_interval(GTimeZone *zone, int64_t inside)
{
    int interval = interval_at(zone, inside);
    int64_t after = VR_ZONE_RULES_UNTIL;
    while (after - inside > 1) {
        int64_t middle = inside + (after - inside) / 2;
        if (interval_at(zone, middle) == interval)
            inside = middle;
        else
            after = middle;
    }
    return after;
}

json_t *vr_time_zone_rules(const char *name, GError **error)
{
    g_autoptr(GTimeZone) zone = vr_time_zone_find(name);
    g_autoptr(GTimeZone) any = zone ? NULL : vr_time_zone_find("Europe/London");
    if (!zone && !any) {
        vr_error_set(error, VR_ERROR_INVALID, "the server knows no time zones; install tzdata there");
        return NULL;
    }
    json_t *rules = zone ? json_array() : json_null();
    for (int64_t from = VR_ZONE_RULES_FROM; zone && from < VR_ZONE_RULES_UNTIL;
         from = end_of_interval(zone, from)) {
        int interval = interval_at(zone, from);
        json_array_append_new(rules,
                              json_pack("[Iis]", (json_int_t)from, g_time_zone_get_offset(zone, interval),
                                        g_time_zone_get_abbreviation(zone, interval)));
    }
    return rules;
}
