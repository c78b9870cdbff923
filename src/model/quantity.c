#include "varroa/model/quantity.h"

#include <string.h>

#include "varroa/base/clock.h"
#include "varroa/base/text.h"

#define LEAST_MEMORY (6 << 20) /* what Docker accepts */
#define MOST_BYTES 1e15

/* Returns what follows a plain decimal number, or NULL. */
static const char *read_number(const char *text, double *value)
{
    g_autofree char *digits = g_strndup(text, strspn(text, G_CSET_DIGITS "."));
    char *end;
    *value = g_ascii_strtod(digits, &end);
    return *digits && !*end ? text + strlen(digits) : NULL;
}

bool vr_cpu_parse(const char *text, int64_t *millis, GError **error)
{
    double value;
    const char *unit = read_number(text, &value);
    value *= vr_str_equal(unit, "") ? 1000 : vr_str_equal(unit, "m") ? 1 : 0;
    if (value < 10 || value > 1024 * 1000)
        return vr_fail(error, VR_ERROR_INVALID, "must be from 0.01 to 1024 CPUs, such as 2, 0.5 or 500m");
    *millis = (int64_t)(value + 0.5);
    return true;
}

static double size_of_unit(const char *unit)
{
    static const char *const letters = "kmgt";
    if (!*unit || vr_str_equal(unit, "b") || vr_str_equal(unit, "B"))
        return 1;
    const char *letter = strchr(letters, g_ascii_tolower(*unit));
    if (!letter || !g_strv_contains((const char *[]){"", "i", "iB", "b", "B", NULL}, unit + 1))
        return 0;
    double base = unit[1] == 'i' || g_ascii_islower(*unit) ? 1024 : 1000, size = base;
    for (; letter > letters; letter--)
        size *= base;
    return size;
}

bool vr_bytes_parse(const char *text, int64_t *bytes, GError **error)
{
    double value;
    const char *unit = read_number(text, &value);
    value *= unit ? size_of_unit(unit) : 0;
    if (value < 1 || value > MOST_BYTES)
        return vr_fail(error, VR_ERROR_INVALID, "must be a size, such as 512Mi or 2Gi");
    *bytes = (int64_t)(value + 0.5);
    return true;
}

bool vr_storage_parse(const char *text, int64_t *bytes, GError **error)
{
    return (vr_bytes_parse(text, bytes, NULL) && *bytes >= 1 << 20) ||
           vr_fail(error, VR_ERROR_INVALID, "must be a size of at least 1Mi, such as 50Gi");
}

char *vr_cpu_format(int64_t millis)
{
    return g_strdup_printf("%.7g", (double)millis / 1000);
}

char *vr_bytes_format(int64_t bytes)
{
    static const char *const binary[] = {"", "Ki", "Mi", "Gi", "Ti"};
    static const char *const decimal[] = {"", "", "M", "G", "T"};
    int64_t base = bytes % 1000000 == 0 && bytes % (1 << 20) != 0 ? 1000 : 1024;
    size_t unit = 0;
    for (; bytes > 0 && bytes % base == 0 && unit + 1 < G_N_ELEMENTS(binary); bytes /= base)
        unit++;
    return g_strdup_printf("%" G_GINT64_FORMAT "%s", bytes, (base == 1000 ? decimal : binary)[unit]);
}

bool vr_check_cpu(const char *text, GError **error)
{
    int64_t millis;
    return vr_cpu_parse(text, &millis, error);
}

bool vr_check_memory(const char *text, GError **error)
{
    int64_t bytes;
    return vr_bytes_parse(text, &bytes, error) &&
           (bytes >= LEAST_MEMORY ||
            vr_fail(error, VR_ERROR_INVALID, "must be at least 6Mi; a number without a unit counts bytes"));
}

bool vr_check_span(const char *text, GError **error)
{
    int64_t ms;
    return vr_duration_parse(text, &ms, error) &&
           ((ms > 0 && ms <= 30 * VR_DAY) ||
            vr_fail(error, VR_ERROR_INVALID, "must be more than 0s and at most 30d"));
}

char *vr_size_text(int64_t bytes)
{
    return g_format_size_full((guint64)MAX(bytes, 0), G_FORMAT_SIZE_IEC_UNITS);
}
