#include "varroa/base/fault_point.h"

#include <stdio.h>
#include <unistd.h>

bool vr_fault_point(const char *id_format, ...)
{
    const char *directory = g_getenv("VARROA_FAULT_POINTS");
    if (!directory)
        return false;
    va_list values;
    va_start(values, id_format);
    g_autofree char *id = g_strdelimit(g_strdup_vprintf(id_format, values), "/", '_');
    va_end(values);

    g_autofree char *list = g_build_filename(directory, "reached", NULL);
    FILE *reached = fopen(list, "ae");
    if (reached) {
        fprintf(reached, "%s\n", id);
        fclose(reached);
    }
    g_autofree char *armed = g_build_filename(directory, id, NULL);
    return unlink(armed) == 0;
}
