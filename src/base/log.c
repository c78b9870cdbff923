#include "varroa/base/log.h"

#include <stdio.h>

#include "varroa/base/clock.h"
#include "varroa/base/text.h"

void vr_log(const char *component, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *raw = g_strdup_vprintf(format, values);
    va_end(values);

    g_autofree char *message = vr_text_printable(raw, -1, 2000);
    g_autofree char *now = vr_time_format(vr_wall_ms());
    fprintf(stderr, "%s %s: %s\n", now, component, message);
}
