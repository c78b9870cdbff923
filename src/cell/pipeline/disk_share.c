#include <sys/stat.h>

#include "disk_share.h"
#include "module.h"
#include "varroa/base/disk.h"
#include "varroa/model/quantity.h"

static int64_t held_by_team(const VrPipeline *pipeline)
{
    const int64_t *held =
        g_hash_table_lookup(pipeline->cell->pipelines->disk_shares, pipeline->assignment->team_uid);
    return held ? *held : 0;
}

int64_t vr_tree_bytes(int tree)
{
    struct stat status;
    return tree >= 0 && fstat(tree, &status) == 0 ? status.st_size : 0;
}

void vr_cell_pipeline_count_disk(VrPipeline *pipeline, int64_t bytes)
{
    const char *team = pipeline->assignment->team_uid;
    int64_t held = held_by_team(pipeline) + bytes;
    pipeline->disk_bytes += bytes;
    if (held > 0)
        g_hash_table_insert(pipeline->cell->pipelines->disk_shares, g_strdup(team),
                            g_memdup2(&held, sizeof held));
    else
        g_hash_table_remove(pipeline->cell->pipelines->disk_shares, team);
}

bool vr_cell_pipeline_claim_disk(VrPipeline *pipeline, int64_t bytes, const char *what, GError **error)
{
    int64_t held = held_by_team(pipeline), share = vr_disk_share(vr_disk_of(pipeline->cell->scratch));
    if (bytes <= 0 || held + bytes <= share) {
        vr_cell_pipeline_count_disk(pipeline, bytes);
        return true;
    }
    g_autofree char *wanted = vr_size_text(bytes), *most = vr_size_text(share), *taken = vr_size_text(held);
    return vr_fail(error, VR_ERROR_FORBIDDEN,
                   "there is no room for %s of %s: one team's unfinished runs may now keep %s of sources and "
                   "stashes on the cell's disk, and this team's keep %s; stash less, end some pipelines, or "
                   "have the disk enlarged",
                   wanted, what, most, taken);
}
