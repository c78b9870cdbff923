#include <string.h>

#include "runners_private.h"
#include "varroa/base/text.h"
#include "varroa/model/workspace.h"
#include "workspaces_private.h"

#define OPEN_MS 50 /* after a sweep, for the builds that waited for it */
#define MAX_HOLD_MS (2 * VR_MINUTE)
#define STOP_MS (13 * VR_SECOND) /* for builds to be killed */
#define FIRST_SWEEP_MS_PER_RUNNER 100
#define MAX_FIRST_SWEEP_MS (50 * VR_SECOND) /* the shell that checked the machine is still open */

bool vr_workspaces_are_short_of_room(const VrWorkspaces *workspaces)
{
    return workspaces->spare_kib < 0;
}

/* --- When. */

static void schedule(VrWorkspaces *workspaces)
{
    if (workspaces->sweep)
        return;
    int64_t due = workspaces->sweep_due;
    bool has_unnoted_use = g_hash_table_size(workspaces->used) > 0;
    bool may_fill_up = workspaces->has_any && workspaces->node->node_handles;
    if (has_unnoted_use || may_fill_up)
        due = MIN(due, workspaces->ended_at + vr_cell_heartbeat_ms(workspaces->node->cell));
    vr_timer_start(workspaces->timer, MAX(due - vr_monotonic_ms(), 0));
}

void vr_workspaces_sweep_within(VrWorkspaces *workspaces, int64_t ms)
{
    workspaces->sweep_due = MIN(workspaces->sweep_due, vr_monotonic_ms() + ms);
    schedule(workspaces);
}

static void begin(void *data)
{
    VrWorkspaces *workspaces = data;
    workspaces->began_at = vr_monotonic_ms();
    workspaces->is_measured = true;
    bool is_due = !workspaces->was_swept || workspaces->began_at >= workspaces->sweep_due;
    workspaces->was_swept = true;
    if (is_due)
        workspaces->sweep_due = workspaces->began_at + VR_WORKSPACES_SWEEP_MS;
    vr_timer_stop(workspaces->timer);
    workspaces->sweep = vr_workspaces_sweep_new(workspaces, is_due);
}

void vr_workspaces_end_sweep(VrWorkspaces *workspaces)
{
    g_clear_pointer(&workspaces->sweep, vr_workspaces_sweep_free);
    workspaces->ended_at = vr_monotonic_ms();
    schedule(workspaces);
}

/* --- What is in use. */

bool vr_workspaces_await_replay(const VrCellNode *node)
{
    return node && vr_listeners_await_replay(node);
}

/* The runner's root may itself have "/jobs/NODE/" in it. */
char *vr_workspaces_name_at(const VrCellNode *node, const char *path)
{
    g_autofree char *slashed = g_strdelimit(g_strdup(path), "\\", '/');
    g_autofree char *root = g_strdelimit(g_strdup(node->config->remote_fs), "\\", '/');
    g_autofree char *jobs = g_build_filename(root, "jobs/", NULL);
    const char *found = strstr(slashed, jobs);
    return vr_workspace_at(node->name, found ? found + strlen(jobs) - strlen("/jobs/") : slashed);
}

/* --- For the rest of the cell. */

/* After a restart a cell's runners all connect at once, and their sweeps would delay the last ones. */
static int64_t first_sweep_delay_ms(const VrCell *cell)
{
    int64_t others = (int64_t)g_hash_table_size(cell->runners->nodes) - 1;
    int64_t most = MIN(others * FIRST_SWEEP_MS_PER_RUNNER, MAX_FIRST_SWEEP_MS);
    return (int64_t)((double)most * g_random_double_range(0.5, 1));
}

VrWorkspaces *vr_workspaces_new(VrCellNode *node)
{
    /* An older operator does not say whose it is. */
    if (!node->config->team_uid)
        return NULL;
    VrWorkspaces *workspaces = g_new(VrWorkspaces, 1);
    *workspaces = (VrWorkspaces){.node = node,
                                 .timer = vr_timer_new(node->cell->loop, begin, workspaces),
                                 .used = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                                 .sweep_due = vr_monotonic_ms() + first_sweep_delay_ms(node->cell)};
    schedule(workspaces);
    return workspaces;
}

void vr_workspaces_free(VrWorkspaces *workspaces)
{
    vr_workspaces_sweep_free(workspaces->sweep);
    vr_timer_free(workspaces->timer);
    g_hash_table_unref(workspaces->used);
    g_free(workspaces);
}

void vr_workspaces_take_retirement(VrCell *cell, const json_t *retirement)
{
    const VrCellNode *node;
    vr_table_foreach (cell->runners->nodes, node) {
        VrWorkspaces *workspaces = node->workspaces;
        if (!workspaces || !vr_str_equal(node->config->team_uid, vr_json_str(retirement, "teamUid")))
            continue;
        if (!vr_json_at(retirement, "workspace")) {
            workspaces->is_abandoned = true;
            workspaces->sweep_due = INT64_MAX;
            vr_workspaces_sweep_within(workspaces, node->node_handles ? STOP_MS : 0);
        } else if (workspaces->has_any) {
            vr_workspaces_sweep_within(workspaces, 0);
        }
    }
}

void vr_workspaces_note_end(VrCellNode *node)
{
    if (node && node->workspaces)
        node->workspaces->is_measured = false;
}

static bool must_measure(const VrWorkspaces *workspaces, int64_t now)
{
    if (workspaces->sweep || !workspaces->has_any)
        return false;
    if (workspaces->is_measured && now - workspaces->ended_at <= OPEN_MS)
        return false;
    return workspaces->spare_kib < (now - workspaces->began_at) * VR_WORKSPACES_FILL_KIB_PER_MS;
}

bool vr_workspaces_make_way(VrCellNode *node)
{
    VrWorkspaces *workspaces = node ? node->workspaces : NULL;
    if (!workspaces)
        return true;
    int64_t now = vr_monotonic_ms();
    if (!workspaces->was_swept || must_measure(workspaces, now))
        begin(workspaces);
    schedule(workspaces);
    if (!workspaces->sweep)
        return true;
    VrWorkspacesSweepPhase phase = vr_workspaces_sweep_phase(workspaces->sweep);
    if (phase == VR_SWEEP_MOVING)
        return false;
    if (phase == VR_SWEEP_REMOVING && !vr_workspaces_are_short_of_room(workspaces))
        return true;
    return now - workspaces->began_at > MAX_HOLD_MS;
}

static void note_use(VrWorkspaces *workspaces, const char *name)
{
    g_hash_table_add(workspaces->used, g_strdup(name));
    workspaces->has_any = true;
    schedule(workspaces);
}

void vr_workspaces_note_use(VrCellNode *node, const char *path)
{
    g_autofree char *name = node && node->workspaces ? vr_workspaces_name_at(node, path) : NULL;
    if (name)
        note_use(node->workspaces, name);
}

char *vr_workspaces_use(VrCellNode *node, const char *name, const char *below)
{
    VrWorkspaces *workspaces = node->workspaces;
    if (!node->root || !*node->root)
        return NULL;
    if (workspaces && workspaces->sweep && vr_workspaces_sweep_takes(workspaces->sweep, name))
        return NULL;
    if (workspaces)
        note_use(workspaces, name);
    g_autofree char *rest = g_build_filename("jobs", node->name, name, below, NULL);
    return g_strconcat(node->root, g_strdelimit(rest, "/", node->root[strlen(node->root) - 1]), NULL);
}

bool vr_workspaces_are_abandoned(const VrCellNode *node)
{
    return node->workspaces && node->workspaces->is_abandoned;
}
