#include "output_times.h"
#include "varroa/base/clock.h"

void vr_output_times_note(VrPipeline *pipeline, const char *branch)
{
    int64_t now = vr_monotonic_ms();
    g_hash_table_insert(pipeline->output_times, g_strdup(branch), g_memdup2(&now, sizeof now));
}

int64_t vr_output_times_latest(const VrPipeline *pipeline, const char *branch)
{
    int64_t latest = 0;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, pipeline->output_times);
    for (void *writer, *time; g_hash_table_iter_next(&iter, &writer, &time);) {
        if (g_str_has_prefix(writer, branch))
            latest = MAX(latest, *(const int64_t *)time);
    }
    return latest;
}
