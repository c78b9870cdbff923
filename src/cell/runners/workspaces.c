#include "workspaces.h"
#include "runners_private.h"

#include <string.h>

#include "varroa/base/clock.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"
#include "varroa/model/workspace.h"
#include "varroa/node/files.h"

#define UNUSED_DAYS 30
#define SWEEP_MS VR_HOUR
#define RESERVE_KIB                                                                                          \
    (INT64_C(2) << 20) /* with less than this and less than its share free, a disk is short                  \
                        */
#define RESERVE_SHARE 10
#define FILL_KIB_PER_MS 1024 /* builds write no faster, so a roomy disk need seldom be measured */
#define OPEN_MS 50           /* after a sweep, for the builds that waited for it */
#define MAX_HOLD_MS (2 * VR_MINUTE)
#define STOP_MS (13 * VR_SECOND) /* for builds to be killed */
#define MAX_LIST_BYTES ((size_t)1 << 20)

typedef enum {
    IDLE,
    LOOKING,
    ASKING,
    MOVING,
    REMOVING
} Phase;

struct VrWorkspaces {
    VrCellNode *node;
    Phase phase;
    VrNodeOperation *operation;
    VrFetch *question;
    VrTimer *timer;
    GHashTable *used; /* since the runner was last told */
    bool has_any, is_abandoned;
    bool is_measured; /* since a build last ended */
    int64_t began_at, ended_at, sweep_due;
    int64_t spare_kib; /* beyond the reserve, when it was last measured */

    /* Of this sweep. */
    GString *output;
    bool is_listing;
    VrWorkspaceList *list; /* NULL until that is needed */
};

static void look(VrWorkspaces *workspaces, bool lists);

static const char *root_of(const VrWorkspaces *workspaces)
{
    return vr_json_text(workspaces->node->entry, "remoteFS");
}

static bool is_short(const VrWorkspaces *workspaces)
{
    return workspaces->spare_kib < 0;
}

/* A stamp says whose a node's directory is: the installation, "@" and the team's uid. */
static char *stamp_for(const VrCell *cell, const char *team_uid)
{
    return g_strconcat(vr_json_text(vr_cell_config(cell), "installation"), "@", team_uid, NULL);
}

static char *stamp_to_leave(const VrWorkspaces *workspaces)
{
    const VrCellNode *node = workspaces->node;
    return workspaces->is_abandoned ? g_strdup("")
                                    : stamp_for(node->cell, vr_json_text(node->entry, "teamUid"));
}

/* --- When. */

static void schedule(VrWorkspaces *workspaces)
{
    int64_t wait_ms = workspaces->sweep_due - vr_monotonic_ms();
    if (g_hash_table_size(workspaces->used) > 0 || (workspaces->has_any && workspaces->node->node_handles))
        wait_ms = MIN(wait_ms, workspaces->ended_at + vr_cell_heartbeat_ms(workspaces->node->cell) -
                                   vr_monotonic_ms());
    if (workspaces->phase == IDLE)
        vr_timer_start(workspaces->timer, MAX(wait_ms, 0));
}

static void sweep_within(VrWorkspaces *workspaces, int64_t ms)
{
    workspaces->sweep_due = MIN(workspaces->sweep_due, vr_monotonic_ms() + ms);
    schedule(workspaces);
}

static void begin(void *data)
{
    VrWorkspaces *workspaces = data;
    workspaces->began_at = vr_monotonic_ms();
    workspaces->is_measured = true;
    bool is_due = workspaces->began_at >= workspaces->sweep_due;
    if (is_due)
        workspaces->sweep_due = workspaces->began_at + SWEEP_MS;
    vr_timer_stop(workspaces->timer);
    look(workspaces, is_due);
}

static void end(VrWorkspaces *workspaces)
{
    workspaces->phase = IDLE;
    workspaces->ended_at = vr_monotonic_ms();
    g_clear_pointer(&workspaces->list, vr_workspace_list_free);
    schedule(workspaces);
}

/* False if the sweep has ended instead. */
static bool went_well(VrWorkspaces *workspaces, const VrNodeOperationResult *result)
{
    workspaces->operation = NULL;
    if (!result->fault)
        return true;
    vr_log("cell", "%s: cannot sweep its workspaces: %s", workspaces->node->name, result->fault);
    workspaces->spare_kib = FILL_KIB_PER_MS * VR_MINUTE;
    end(workspaces);
    return false;
}

/* --- What is in use. */

bool vr_workspaces_await_replay(const VrCellNode *node)
{
    return node && vr_listeners_await_replay(node);
}

/* The runner's root may itself have "/jobs/NODE/" in it. */
static char *workspace_at(const VrCellNode *node, const char *path)
{
    g_autofree char *slashed = g_strdelimit(g_strdup(path), "\\", '/');
    g_autofree char *root = g_strdelimit(g_strdup(vr_json_text(node->entry, "remoteFS")), "\\", '/');
    g_autofree char *jobs = g_build_filename(root, "jobs/", NULL);
    const char *found = strstr(slashed, jobs);
    return vr_workspace_at(node->name, found ? found + strlen(jobs) - strlen("/jobs/") : slashed);
}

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
        g_autofree char *name = workspace_at(node, paths->pdata[i]);
        add_job_of(jobs, name);
    }
    return jobs;
}

/* A pipeline that has left the runner may come back for what it made there. */
static GHashTable *busy_jobs(const VrWorkspaces *workspaces)
{
    const VrCellNode *node = workspaces->node;
    GHashTable *jobs = held_jobs(node);
    const char *name;
    vr_table_foreach (workspaces->used, name)
        add_job_of(jobs, name);
    g_autoptr(GPtrArray) wanted =
        vr_listeners_wanted_workspaces(node->cell, vr_json_str(node->entry, "teamUid"));
    for (guint i = 0; i < wanted->len; i++)
        add_job_of(jobs, wanted->pdata[i]);
    return jobs;
}

/* --- Removing. */

static void on_removed(void *data, const VrNodeOperationResult *result)
{
    VrWorkspaces *workspaces = data;
    if (!went_well(workspaces, result))
        return;
    if (is_short(workspaces))
        look(workspaces, false);
    else
        end(workspaces);
}

static void remove_trash(VrWorkspaces *workspaces)
{
    workspaces->phase = REMOVING;
    workspaces->list->has_trash = false;
    workspaces->operation =
        vr_machine_empty_trash(workspaces->node->machine, root_of(workspaces), on_removed, workspaces);
}

static void on_moved(void *data, const VrNodeOperationResult *result)
{
    VrWorkspaces *workspaces = data;
    const json_t *stuck = json_object_get(result->facts, "stuck");
    for (size_t i = 0; i < json_array_size(stuck); i++) {
        g_autofree char *why = vr_text_printable(json_string_value(json_array_get(stuck, i)) ?: "", -1, 400);
        vr_log("cell", "%s: cannot remove a workspace: %s", workspaces->node->name, why);
    }
    if (went_well(workspaces, result))
        remove_trash(workspaces);
}

static void doom(const VrWorkspaces *workspaces, GPtrArray *doomed, const char *node, const char *name,
                 const char *why)
{
    char *path = g_build_filename(node, name, NULL);
    vr_log("cell", "%s: removing jobs/%s, since %s", workspaces->node->name, path, why);
    g_ptr_array_add(doomed, path);
}

static void move(VrWorkspaces *workspaces, GPtrArray *doomed)
{
    g_autofree char *stamp = stamp_to_leave(workspaces);
    g_ptr_array_add(doomed, NULL);
    workspaces->phase = MOVING;
    workspaces->operation = vr_machine_trash(workspaces->node->machine, root_of(workspaces),
                                             (const char *const *)doomed->pdata, stamp, on_moved, workspaces);
}

/* The uid of the team that the directory of another @node is stamped for, if that is this installation's. One
 * that this cell serves sweeps for itself. */
static const char *neighbours_team(const VrWorkspaces *workspaces, const char *node)
{
    const VrCell *cell = workspaces->node->cell;
    const char *stamp = g_hash_table_lookup(workspaces->list->owners, node);
    g_autofree char *ours = stamp_for(cell, "");
    return g_str_has_prefix(stamp, ours) && !g_hash_table_contains(cell->runners->nodes, node)
               ? stamp + strlen(ours)
               : NULL;
}

/* @gone is the operator's answer, or NULL. */
static void choose(VrWorkspaces *workspaces, const json_t *gone)
{
    const VrWorkspaceList *list = workspaces->list;
    g_autoptr(GHashTable) busy = busy_jobs(workspaces);
    g_autoptr(GPtrArray) doomed = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) idle = g_ptr_array_new_with_free_func(g_free);
    const char *own = workspaces->node->name;
    /* Until then, nothing says which custom workspaces are held. */
    bool awaits_replay = vr_workspaces_await_replay(workspaces->node);
    for (guint i = 0; i < list->names->len; i++) {
        const char *name = list->names->pdata[i];
        g_autofree char *job = vr_workspace_job(name);
        bool is_busy = awaits_replay || g_hash_table_contains(busy, job);
        bool is_orphan = json_object_get(json_object_get(gone, "workspaces"), job) != NULL;
        if (awaits_replay || (is_busy && is_orphan))
            sweep_within(workspaces, vr_cell_heartbeat_ms(workspaces->node->cell));
        else if (is_orphan)
            doom(workspaces, doomed, own, name, "its job has gone");
        else if (!is_busy && g_hash_table_contains(list->unused, name))
            doom(workspaces, doomed, own, name, "it has long been unused");
        else if (!is_busy)
            g_ptr_array_add(idle, g_strdup(name));
    }
    g_autoptr(GList) nodes = g_hash_table_get_keys(list->owners);
    for (const GList *node = nodes; node; node = node->next) {
        if (json_object_get(json_object_get(gone, "teams"), neighbours_team(workspaces, node->data) ?: ""))
            doom(workspaces, doomed, node->data, NULL, "its team has gone");
    }
    if (is_short(workspaces) && doomed->len == 0 && !list->has_trash && idle->len > 0) {
        doom(workspaces, doomed, own, idle->pdata[0], "the disk is short of room");
        g_ptr_array_remove_index(idle, 0);
    }
    g_ptr_array_unref(list->names);
    workspaces->list->names = g_steal_pointer(&idle);
    if (doomed->len > 0)
        move(workspaces, doomed);
    else if (list->has_trash)
        remove_trash(workspaces);
    else
        end(workspaces);
}

/* --- Looking. */

static void on_answered(void *data, const VrResponse *response)
{
    VrWorkspaces *workspaces = data;
    json_auto_t *gone = vr_api_json(response, NULL);
    workspaces->question = NULL;
    if (!gone)
        sweep_within(workspaces, vr_cell_heartbeat_ms(workspaces->node->cell));
    choose(workspaces, gone);
}

static void ask_what_is_gone(VrWorkspaces *workspaces)
{
    const VrWorkspaceList *list = workspaces->list;
    json_t *jobs = json_object(), *teams = json_object();
    json_auto_t *question =
        json_pack("{ss so so}", "node", workspaces->node->name, "workspaces", jobs, "teams", teams);
    for (guint i = 0; i < list->names->len; i++) {
        g_autofree char *job = vr_workspace_job(list->names->pdata[i]);
        if (g_str_has_prefix(job, "_/"))
            json_object_set(jobs, job, json_true());
    }
    g_autoptr(GList) nodes = g_hash_table_get_keys(list->owners);
    for (const GList *node = nodes; node; node = node->next) {
        if (neighbours_team(workspaces, node->data))
            json_object_set(teams, neighbours_team(workspaces, node->data), json_true());
    }
    if (json_object_size(jobs) + json_object_size(teams) == 0) {
        choose(workspaces, NULL);
        return;
    }
    workspaces->phase = ASKING;
    workspaces->question = vr_api_post(workspaces->node->cell->api, "/api/v1/roles/cell/workspaces", question,
                                       on_answered, workspaces);
}

/* Whether all that the node has is a team's that has gone: its own, or an earlier one of the same name. */
static bool is_all_disowned(const VrWorkspaces *workspaces)
{
    const char *found = g_hash_table_lookup(workspaces->list->owners, workspaces->node->name);
    g_autoptr(GHashTable) held = held_jobs(workspaces->node);
    if (!found || g_hash_table_size(held) > 0)
        return false;
    bool is_own = g_str_has_suffix(found, vr_json_text(workspaces->node->entry, "teamUid"));
    return workspaces->is_abandoned ? is_own : !is_own;
}

static void take_list(VrWorkspaces *workspaces)
{
    workspaces->list = vr_workspace_list_parse(workspaces->output->str);
    workspaces->has_any = workspaces->list->names->len > 0 || workspaces->node->node_handles;
    g_string_truncate(workspaces->output, 0);
    if (is_all_disowned(workspaces)) {
        g_autoptr(GPtrArray) doomed = g_ptr_array_new_with_free_func(g_free);
        doom(workspaces, doomed, workspaces->node->name, NULL, "its team has gone");
        g_ptr_array_set_size(workspaces->list->names, 0);
        move(workspaces, doomed);
    } else if (workspaces->is_abandoned) {
        end(workspaces);
    } else {
        ask_what_is_gone(workspaces);
    }
}

/* A disk that cannot be measured is taken to have room. */
static int64_t spare_kib_of(const json_t *facts)
{
    int64_t free_kib, size_kib;
    if (!vr_text_to_int(json_string_value(json_array_get(json_object_get(facts, "free"), 0)), INT32_MIN,
                        INT64_MAX, &free_kib) ||
        !vr_text_to_int(json_string_value(json_array_get(json_object_get(facts, "size"), 0)), 1, INT64_MAX,
                        &size_kib))
        return FILL_KIB_PER_MS * SWEEP_MS;
    return free_kib - MIN(RESERVE_KIB, size_kib / RESERVE_SHARE);
}

static void on_looked(void *data, const VrNodeOperationResult *result)
{
    VrWorkspaces *workspaces = data;
    if (!went_well(workspaces, result))
        return;
    workspaces->spare_kib = spare_kib_of(result->facts);
    if (workspaces->is_listing)
        take_list(workspaces);
    else if (!is_short(workspaces))
        end(workspaces);
    else if (workspaces->list)
        choose(workspaces, NULL);
    else
        look(workspaces, true);
}

/* The list starts with the stamps and the oldest, so what is cut off can wait for a later sweep. */
static bool on_output(void *data, const char *bytes, size_t length)
{
    GString *output = ((VrWorkspaces *)data)->output;
    g_string_append_len(output, bytes, (gssize)MIN(length, MAX_LIST_BYTES - output->len));
    return true;
}

/* Measures the disk, and if it @lists, finds out what is there. */
static void look(VrWorkspaces *workspaces, bool lists)
{
    g_autofree char *stamp = stamp_to_leave(workspaces);
    g_autofree const char **used = (const char **)g_hash_table_get_keys_as_array(workspaces->used, NULL);
    const VrWorkspaceQuery query = {used, lists ? stamp : NULL, UNUSED_DAYS};
    workspaces->phase = LOOKING;
    workspaces->is_listing = lists;
    g_string_truncate(workspaces->output, 0);
    workspaces->operation = vr_machine_list_workspaces(workspaces->node->machine, root_of(workspaces), &query,
                                                       on_output, on_looked, workspaces);
    /* A list that is older than their use must still be told from them. */
    if (!workspaces->list)
        g_hash_table_remove_all(workspaces->used);
}

/* --- For the rest of the cell. */

VrWorkspaces *vr_workspaces_new(VrCellNode *node)
{
    /* An older operator does not say whose it is. */
    if (!vr_json_at(node->entry, "teamUid"))
        return NULL;
    VrWorkspaces *workspaces = g_new(VrWorkspaces, 1);
    *workspaces = (VrWorkspaces){.node = node,
                                 .timer = vr_timer_new(node->cell->loop, begin, workspaces),
                                 .used = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                                 .output = g_string_new(NULL)};
    begin(workspaces);
    return workspaces;
}

void vr_workspaces_free(VrWorkspaces *workspaces)
{
    vr_operation_cancel(workspaces->operation);
    vr_fetch_cancel(workspaces->question);
    vr_timer_free(workspaces->timer);
    g_hash_table_unref(workspaces->used);
    g_string_free(workspaces->output, TRUE);
    g_clear_pointer(&workspaces->list, vr_workspace_list_free);
    g_free(workspaces);
}

void vr_workspaces_take_retirement(VrCell *cell, const json_t *retirement)
{
    const VrCellNode *node;
    vr_table_foreach (cell->runners->nodes, node) {
        VrWorkspaces *workspaces = node->workspaces;
        if (!workspaces ||
            !vr_str_equal(vr_json_str(node->entry, "teamUid"), vr_json_str(retirement, "teamUid")))
            continue;
        if (!vr_json_at(retirement, "workspace")) {
            workspaces->is_abandoned = true;
            workspaces->sweep_due = INT64_MAX;
            sweep_within(workspaces, node->node_handles ? STOP_MS : 0);
        } else if (workspaces->has_any) {
            sweep_within(workspaces, 0);
        }
    }
}

void vr_workspaces_note_end(VrCellNode *node)
{
    if (node && node->workspaces)
        node->workspaces->is_measured = false;
}

bool vr_workspaces_make_way(VrCellNode *node)
{
    VrWorkspaces *workspaces = node ? node->workspaces : NULL;
    if (!workspaces)
        return true;
    int64_t now = vr_monotonic_ms();
    bool may_be_short = workspaces->spare_kib < (now - workspaces->began_at) * FILL_KIB_PER_MS;
    bool is_open = workspaces->is_measured && now - workspaces->ended_at <= OPEN_MS;
    if (workspaces->phase == IDLE && workspaces->has_any && may_be_short && !is_open)
        begin(workspaces);
    schedule(workspaces);
    if (workspaces->phase == IDLE || (workspaces->phase == REMOVING && !is_short(workspaces)))
        return true;
    return workspaces->phase != MOVING && now - workspaces->began_at > MAX_HOLD_MS;
}

void vr_workspaces_note_use(VrCellNode *node, const char *path)
{
    char *name = node && node->workspaces ? workspace_at(node, path) : NULL;
    if (!name)
        return;
    g_hash_table_add(node->workspaces->used, name);
    node->workspaces->has_any = true;
    schedule(node->workspaces);
}

bool vr_workspaces_are_abandoned(const VrCellNode *node)
{
    return node->workspaces && node->workspaces->is_abandoned;
}
