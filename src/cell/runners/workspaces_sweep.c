#include <string.h>

#include "runners_private.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"
#include "varroa/model/workspace.h"
#include "varroa/node/files.h"
#include "workspaces_private.h"

/* With less than both this much and this share of it free, a disk is short. */
#define RESERVE_KIB (INT64_C(2) << 20)
#define RESERVE_SHARE 10

struct VrWorkspacesSweep {
    VrWorkspaces *workspaces;
    const VrCellNode *node;
    VrWorkspacesSweepPhase phase;
    VrNodeOperation *operation;
    VrFetch *question;
    GString *output;
    bool is_listing;
    VrWorkspaceList *list; /* NULL until that is needed */
    GPtrArray *moving;     /* the paths below "jobs" that it last sent to the trash */
};

static void look(VrWorkspacesSweep *sweep, bool lists);

static const char *root_of(const VrWorkspacesSweep *sweep)
{
    return sweep->node->config->remote_fs;
}

static const char *team_of(const VrCellNode *node)
{
    return node->config->team_uid ?: "";
}

/* A stamp says whose a node's directory is: the installation, "@" and the team's uid. */
static char *stamp_for(const VrCell *cell, const char *team_uid)
{
    return g_strconcat(vr_json_text(vr_cell_config(cell), "installation"), "@", team_uid, NULL);
}

static char *stamp_to_leave(const VrWorkspacesSweep *sweep)
{
    const VrCellNode *node = sweep->node;
    return sweep->workspaces->is_abandoned ? g_strdup("") : stamp_for(node->cell, team_of(node));
}

/* False if the sweep has ended instead. */
static bool went_well(VrWorkspacesSweep *sweep, const VrNodeOperationResult *result)
{
    sweep->operation = NULL;
    if (!result->fault)
        return true;
    vr_log("cell", "%s: cannot sweep its workspaces: %s", sweep->node->name, result->fault);
    sweep->workspaces->spare_kib = VR_WORKSPACES_FILL_KIB_PER_MS * VR_MINUTE;
    vr_workspaces_end_sweep(sweep->workspaces);
    return false;
}

/* --- What is in use. */

static void add_job_of(GHashTable *jobs, const char *name)
{
    if (name)
        g_hash_table_add(jobs, vr_workspace_job(name));
}

/* The jobs whose workspaces the runner's builds hold, be it as a custom one. */
static GHashTable *held_jobs(const VrCellNode *node)
{
    GHashTable *jobs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) paths = vr_listeners_held_paths(node);
    for (guint i = 0; i < paths->len; i++) {
        g_autofree char *name = vr_workspaces_name_at(node, paths->pdata[i]);
        add_job_of(jobs, name);
    }
    return jobs;
}

/* A pipeline that has left the runner may come back for what it made there. */
static GHashTable *busy_jobs(const VrWorkspacesSweep *sweep)
{
    const VrCellNode *node = sweep->node;
    GHashTable *jobs = held_jobs(node);
    const char *name;
    vr_table_foreach (sweep->workspaces->used, name)
        add_job_of(jobs, name);
    g_autoptr(GPtrArray) wanted = vr_listeners_wanted_workspaces(node->cell, node->config->team_uid);
    for (guint i = 0; i < wanted->len; i++)
        add_job_of(jobs, wanted->pdata[i]);
    return jobs;
}

/* --- Removing. */

static void on_removed(void *data, const VrNodeOperationResult *result)
{
    VrWorkspacesSweep *sweep = data;
    if (!went_well(sweep, result))
        return;
    if (vr_workspaces_are_short_of_room(sweep->workspaces))
        look(sweep, false);
    else
        vr_workspaces_end_sweep(sweep->workspaces);
}

static void remove_trash(VrWorkspacesSweep *sweep)
{
    sweep->phase = VR_SWEEP_REMOVING;
    sweep->list->has_trash = false;
    sweep->operation = vr_machine_empty_trash(sweep->node->machine, root_of(sweep), on_removed, sweep);
}

static void on_moved(void *data, const VrNodeOperationResult *result)
{
    VrWorkspacesSweep *sweep = data;
    const json_t *stuck = json_object_get(result->facts, "stuck");
    for (size_t i = 0; i < json_array_size(stuck); i++) {
        g_autofree char *why = vr_text_printable(json_string_value(json_array_get(stuck, i)) ?: "", -1, 400);
        vr_log("cell", "%s: cannot remove a workspace: %s", sweep->node->name, why);
    }
    if (went_well(sweep, result))
        remove_trash(sweep);
}

static void doom(const VrWorkspacesSweep *sweep, GPtrArray *doomed, const char *node, const char *name,
                 const char *why)
{
    char *path = g_build_filename(node, name, NULL);
    vr_log("cell", "%s: removing jobs/%s, since %s", sweep->node->name, path, why);
    g_ptr_array_add(doomed, path);
}

/* A workspace's records go with it. */
static void add_records(const VrWorkspacesSweep *sweep, GPtrArray *doomed)
{
    for (guint i = doomed->len; i > 0; i--) {
        const char *name = strchr(doomed->pdata[doomed->len - i], '/');
        g_autofree char *records = name ? g_strconcat(name + 1, VR_RECORDS_SUFFIX, NULL) : NULL;
        guint at;
        if (!records || !g_ptr_array_find_with_equal_func(sweep->list->names, records, g_str_equal, &at))
            continue;
        g_ptr_array_remove_index(sweep->list->names, at);
        g_ptr_array_insert(doomed, 0, g_build_filename(sweep->node->name, records, NULL));
    }
}

static void move(VrWorkspacesSweep *sweep, GPtrArray *doomed)
{
    g_autofree char *stamp = stamp_to_leave(sweep);
    add_records(sweep, doomed);
    g_ptr_array_add(doomed, NULL);
    g_clear_pointer(&sweep->moving, g_ptr_array_unref);
    sweep->moving = g_ptr_array_ref(doomed);
    sweep->phase = VR_SWEEP_MOVING;
    sweep->operation = vr_machine_trash(sweep->node->machine, root_of(sweep),
                                        (const char *const *)doomed->pdata, stamp, on_moved, sweep);
}

/* The uid of the team that the directory of another @node is stamped for, if that is this installation's. One
 * that this cell serves sweeps for itself. */
static const char *neighbours_team(const VrWorkspacesSweep *sweep, const char *node)
{
    const VrCell *cell = sweep->node->cell;
    const char *stamp = g_hash_table_lookup(sweep->list->owners, node);
    g_autofree char *ours = stamp_for(cell, "");
    if (!g_str_has_prefix(stamp, ours) || vr_cell_node_find(cell, node))
        return NULL;
    return stamp + strlen(ours);
}

/* @gone is the operator's answer, or NULL. */
static void choose(VrWorkspacesSweep *sweep, const json_t *gone)
{
    const VrWorkspaceList *list = sweep->list;
    g_autoptr(GHashTable) busy = busy_jobs(sweep);
    g_autoptr(GPtrArray) doomed = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) idle = g_ptr_array_new_with_free_func(g_free);
    const char *own = sweep->node->name;
    /* Until then, nothing says which custom workspaces are held. */
    bool awaits_replay = vr_workspaces_await_replay(sweep->node);
    for (guint i = 0; i < list->names->len; i++) {
        const char *name = list->names->pdata[i];
        g_autofree char *job = vr_workspace_job(name);
        bool is_busy = awaits_replay || g_hash_table_contains(busy, job);
        bool is_orphan = json_object_get(json_object_get(gone, "workspaces"), job) != NULL;
        if (awaits_replay || (is_busy && is_orphan))
            vr_workspaces_sweep_within(sweep->workspaces, vr_cell_heartbeat_ms(sweep->node->cell));
        else if (is_orphan)
            doom(sweep, doomed, own, name, "its job has gone");
        else if (!is_busy && g_hash_table_contains(list->unused, name))
            doom(sweep, doomed, own, name, "it has long been unused");
        else if (!is_busy)
            g_ptr_array_add(idle, g_strdup(name));
    }
    g_autoptr(GList) nodes = g_hash_table_get_keys(list->owners);
    for (const GList *node = nodes; node; node = node->next) {
        if (json_object_get(json_object_get(gone, "teams"), neighbours_team(sweep, node->data) ?: ""))
            doom(sweep, doomed, node->data, NULL, "its team has gone");
    }
    if (vr_workspaces_are_short_of_room(sweep->workspaces) && doomed->len == 0 && !list->has_trash &&
        idle->len > 0) {
        doom(sweep, doomed, own, idle->pdata[0], "the disk is short of room");
        g_ptr_array_remove_index(idle, 0);
    }
    g_ptr_array_unref(list->names);
    sweep->list->names = g_steal_pointer(&idle);
    if (doomed->len > 0)
        move(sweep, doomed);
    else if (list->has_trash)
        remove_trash(sweep);
    else
        vr_workspaces_end_sweep(sweep->workspaces);
}

/* --- Looking. */

static void on_answered(void *data, const VrResponse *response)
{
    VrWorkspacesSweep *sweep = data;
    json_auto_t *gone = vr_api_json(response, NULL);
    sweep->question = NULL;
    if (!gone)
        vr_workspaces_sweep_within(sweep->workspaces, vr_cell_heartbeat_ms(sweep->node->cell));
    choose(sweep, gone);
}

static void ask_what_is_gone(VrWorkspacesSweep *sweep)
{
    const VrWorkspaceList *list = sweep->list;
    json_t *jobs = json_object(), *teams = json_object();
    json_auto_t *question =
        json_pack("{ss so so}", "node", sweep->node->name, "workspaces", jobs, "teams", teams);
    for (guint i = 0; i < list->names->len; i++) {
        g_autofree char *job = vr_workspace_job(list->names->pdata[i]);
        if (g_str_has_prefix(job, "_/"))
            json_object_set(jobs, job, json_true());
    }
    g_autoptr(GList) nodes = g_hash_table_get_keys(list->owners);
    for (const GList *node = nodes; node; node = node->next) {
        if (neighbours_team(sweep, node->data))
            json_object_set(teams, neighbours_team(sweep, node->data), json_true());
    }
    if (json_object_size(jobs) + json_object_size(teams) == 0) {
        choose(sweep, NULL);
        return;
    }
    sweep->phase = VR_SWEEP_ASKING;
    sweep->question =
        vr_api_post(sweep->node->cell->api, "/api/v1/roles/cell/workspaces", question, on_answered, sweep);
}

/* Whether all that the node has is a team's that has gone: its own, or an earlier one of the same name. */
static bool is_all_disowned(const VrWorkspacesSweep *sweep)
{
    const char *found = g_hash_table_lookup(sweep->list->owners, sweep->node->name);
    g_autoptr(GHashTable) held = held_jobs(sweep->node);
    if (!found || g_hash_table_size(held) > 0)
        return false;
    bool is_own = g_str_has_suffix(found, team_of(sweep->node));
    return sweep->workspaces->is_abandoned ? is_own : !is_own;
}

static void take_list(VrWorkspacesSweep *sweep)
{
    sweep->list = vr_workspace_list_parse(sweep->output->str);
    sweep->workspaces->has_any = sweep->list->names->len > 0 || sweep->node->node_handles;
    g_string_truncate(sweep->output, 0);
    if (is_all_disowned(sweep)) {
        g_autoptr(GPtrArray) doomed = g_ptr_array_new_with_free_func(g_free);
        doom(sweep, doomed, sweep->node->name, NULL, "its team has gone");
        g_ptr_array_set_size(sweep->list->names, 0);
        move(sweep, doomed);
    } else if (sweep->workspaces->is_abandoned) {
        vr_workspaces_end_sweep(sweep->workspaces);
    } else {
        ask_what_is_gone(sweep);
    }
}

/* A disk that cannot be measured is taken to have room. */
int64_t vr_workspaces_spare_kib(const json_t *facts)
{
    int64_t free_kib, size_kib;
    if (!vr_text_to_int(json_string_value(json_array_get(json_object_get(facts, "free"), 0)), INT32_MIN,
                        INT64_MAX, &free_kib) ||
        !vr_text_to_int(json_string_value(json_array_get(json_object_get(facts, "size"), 0)), 1, INT64_MAX,
                        &size_kib))
        return VR_WORKSPACES_FILL_KIB_PER_MS * VR_WORKSPACES_SWEEP_MS;
    return free_kib - MIN(RESERVE_KIB, size_kib / RESERVE_SHARE);
}

static void on_looked(void *data, const VrNodeOperationResult *result)
{
    VrWorkspacesSweep *sweep = data;
    if (!went_well(sweep, result))
        return;
    sweep->workspaces->spare_kib = vr_workspaces_spare_kib(result->facts);
    if (sweep->is_listing)
        take_list(sweep);
    else if (!vr_workspaces_are_short_of_room(sweep->workspaces))
        vr_workspaces_end_sweep(sweep->workspaces);
    else if (sweep->list)
        choose(sweep, NULL);
    else
        look(sweep, true);
}

/* The list starts with the stamps and the oldest, so what is cut off can wait for a later sweep. */
static bool on_output(void *data, const char *bytes, size_t length)
{
    GString *output = ((VrWorkspacesSweep *)data)->output;
    g_string_append_len(output, bytes, (gssize)MIN(length, VR_WORKSPACES_MAX_LIST_BYTES - output->len));
    return true;
}

/* Measures the disk, and if it @lists, finds out what is there. */
static void look(VrWorkspacesSweep *sweep, bool lists)
{
    g_autofree char *stamp = stamp_to_leave(sweep);
    g_autofree const char **used =
        (const char **)g_hash_table_get_keys_as_array(sweep->workspaces->used, NULL);
    const VrWorkspaceQuery query = {used, lists ? stamp : NULL, VR_WORKSPACES_UNUSED_DAYS};
    sweep->phase = VR_SWEEP_LOOKING;
    sweep->is_listing = lists;
    g_string_truncate(sweep->output, 0);
    sweep->operation =
        vr_machine_list_workspaces(sweep->node->machine, root_of(sweep), &query, on_output, on_looked, sweep);
    /* A list that is older than their use must still be told from them. */
    if (!sweep->list)
        g_hash_table_remove_all(sweep->workspaces->used);
}

VrWorkspacesSweep *vr_workspaces_sweep_new(VrWorkspaces *workspaces, bool full)
{
    VrWorkspacesSweep *sweep = g_new(VrWorkspacesSweep, 1);
    *sweep =
        (VrWorkspacesSweep){.workspaces = workspaces, .node = workspaces->node, .output = g_string_new(NULL)};
    look(sweep, full);
    return sweep;
}

void vr_workspaces_sweep_free(VrWorkspacesSweep *sweep)
{
    if (!sweep)
        return;
    vr_operation_cancel(sweep->operation);
    vr_fetch_cancel(sweep->question);
    g_string_free(sweep->output, TRUE);
    g_clear_pointer(&sweep->list, vr_workspace_list_free);
    g_clear_pointer(&sweep->moving, g_ptr_array_unref);
    g_free(sweep);
}

VrWorkspacesSweepPhase vr_workspaces_sweep_phase(const VrWorkspacesSweep *sweep)
{
    return sweep->phase;
}

bool vr_workspaces_sweep_takes(const VrWorkspacesSweep *sweep, const char *name)
{
    if (sweep->phase != VR_SWEEP_MOVING)
        return false;
    const char *const *paths = (const char *const *)sweep->moving->pdata;
    g_autofree char *path = g_build_filename(sweep->node->name, name, NULL);
    return g_strv_contains(paths, path) || g_strv_contains(paths, sweep->node->name);
}
