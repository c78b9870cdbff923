#include "varroa/base/clock.h"

#include <string.h>
#include <time.h>

static const struct {
    const char *suffix;
    int64_t ms;
} units[] = {{"d", VR_DAY}, {"h", VR_HOUR}, {"m", VR_MINUTE}, {"s", VR_SECOND}, {"ms", 1}};

int64_t vr_monotonic_ms(void)
{
    return g_get_monotonic_time() / 1000;
}

int64_t vr_wall_ms(void)
{
    return g_get_real_time() / 1000;
}

static char *format_time(int64_t wall_ms, const char *fraction)
{
    time_t seconds = wall_ms / 1000;
    struct tm parts;
    char text[32];
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    return g_strconcat(text, fraction, "Z", NULL);
}

char *vr_time_format(int64_t wall_ms)
{
    return format_time(wall_ms, "");
}

char *vr_time_format_precise(int64_t wall_ms)
{
    char fraction[8];
    g_snprintf(fraction, sizeof fraction, ".%03d", (int)(wall_ms % 1000));
    return format_time(wall_ms, fraction);
}

int64_t vr_time_parse(const char *text)
{
    g_autoptr(GDateTime) time = text ? g_date_time_new_from_iso8601(text, NULL) : NULL;
    if (!time)
        return 0;
    return g_date_time_to_unix(time) * 1000 + (g_date_time_get_microsecond(time) + 500) / 1000;
}

static int64_t unit_named(const char *suffix, size_t length)
{
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        if (strlen(units[i].suffix) == length && strncmp(units[i].suffix, suffix, length) == 0)
            return units[i].ms;
    }
    return 0;
}

bool vr_duration_parse(const char *text, int64_t *ms, GError **error)
{
    int64_t total = 0;
    const char *at = text;
    do {
        size_t digits = strspn(at, "0123456789");
        size_t letters = strcspn(at + digits, "0123456789");
        int64_t unit = unit_named(at + digits, letters);
        if (digits == 0 || digits > 10 || unit == 0)
            return vr_fail(error, VR_ERROR_INVALID,
                           "\"%.40s\" is not a duration; write a whole number and a unit, such as 90s, 10m, "
                           "1h30m or 90d",
                           text);
        total += g_ascii_strtoll(at, NULL, 10) * unit;
        if (total > 3650 * VR_DAY)
            return vr_fail(error, VR_ERROR_INVALID, "\"%.40s\" is longer than the limit of 3650d", text);
        at += digits + letters;
    } while (*at);
    *ms = total;
    return true;
}

char *vr_duration_format(int64_t ms)
{
    if (ms <= 0)
        return g_strdup("0s");
    size_t i = 0;
    while (ms < units[i].ms)
        i++;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%" G_GINT64_FORMAT "%s", ms / units[i].ms, units[i].suffix);
    int64_t rest = units[i].ms > VR_SECOND ? ms % units[i].ms / units[i + 1].ms : 0;
    if (rest > 0)
        g_string_append_printf(text, "%" G_GINT64_FORMAT "%s", rest, units[i + 1].suffix);
    return g_string_free(text, FALSE);
}

int64_t vr_backoff_ms(unsigned failures, int64_t first, int64_t most)
{
    int64_t wait = MIN(first << MIN(failures, 20), most);
    return (int64_t)((double)wait * g_random_double_range(0.6, 1.0));
}
