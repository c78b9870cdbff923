#include "pipeline_log.h"
#include "varroa/base/text.h"

#define MAX_SECRETS 1000

bool vr_cell_pipeline_add_secrets(VrPipeline *pipeline, const json_t *bindings)
{
    if (vr_build_log_hide(pipeline->log, bindings, VR_PIPELINE_MAX_MASK_BYTES) &&
        vr_masks_count(vr_build_log_masks(pipeline->log)) <= MAX_SECRETS)
        return true;
    vr_cell_pipeline_fail(pipeline,
                          "it has more secrets to mask than the limit of 1,000, or 8 MiB with their escaped "
                          "forms; bind fewer or smaller ones");
    return false;
}

void vr_cell_pipeline_note(VrPipeline *pipeline, const char *branch, const char *line)
{
    g_autofree char *masked = vr_build_log_scrub(pipeline->log, line);
    g_autofree char *printable = vr_text_printable(masked, -1, 1500);
    g_autofree char *note = g_strconcat("[varroa] ", printable, NULL);
    vr_log_lines(pipeline->log, branch, note);
}
