/* What each team's pipelines keep on the cell's disk: their sources and stashes. */
#include <sys/stat.h>

#include "pipeline_private.h"
#include "varroa/base/disk.h"
#include "varroa/model/quantity.h"

static int64_t held_by_team(const VrPipeline *pipeline)
{
    return json_integer_value(
        json_object_get(pipeline->cell->pipelines->disk_shares, vr_json_text(pipeline->entry, "teamUid")));
}

int64_t vr_tree_bytes(int tree)
{
    struct stat status;
    return tree >= 0 && fstat(tree, &status) == 0 ? status.st_size : 0;
}

void vr_pipeline_count_disk(VrPipeline *pipeline, int64_t bytes)
{
    const char *team = vr_json_text(pipeline->entry, "teamUid");
    int64_t held = held_by_team(pipeline) + bytes;
    pipeline->disk_bytes += bytes;
    if (held > 0)
        json_object_set_new(pipeline->cell->pipelines->disk_shares, team, json_integer(held));
    else
        json_object_del(pipeline->cell->pipelines->disk_shares, team);
}

bool vr_pipeline_claim_disk(VrPipeline *pipeline, int64_t bytes, const char *what, GError **error)
{
    int64_t held = held_by_team(pipeline), share = vr_disk_share(vr_disk_of(pipeline->cell->scratch));
    if (bytes <= 0 || held + bytes <= share) {
        vr_pipeline_count_disk(pipeline, bytes);
        return true;
    }
    g_autofree char *wanted = vr_size_text(bytes), *most = vr_size_text(share), *taken = vr_size_text(held);
    return vr_fail(error, VR_ERROR_FORBIDDEN,
                   "there is no room for %s of %s: one team's unfinished runs may now keep %s of sources and "
                   "stashes on the cell's disk, and this team's keep %s; stash less, end some pipelines, or "
                   "have the disk enlarged",
                   wanted, what, most, taken);
}
