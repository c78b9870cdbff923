#include "node_handle.h"

#include "attempt_private.h"
#include "readiness.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/model/fence.h"
#include "varroa/model/quantity.h"

#define ABSENT_HEARTBEATS 8

static void fail(const VrNodeHandle *node_handle, VrResult result, const char *cause)
{
    node_handle->handlers->failed(node_handle->data, result, cause);
}

static const VrCloudDriver *driver_of(const VrNodeHandle *node_handle)
{
    return vr_cell_cloud_backend(node_handle->cloud)->driver;
}

VrMachine *vr_node_handle_machine(const VrNodeHandle *node_handle)
{
    if (!node_handle->node)
        return node_handle->container_machine;
    return node_handle->node->online ? node_handle->node->machine : NULL;
}

VrMachine *vr_node_handle_files_machine(const VrNodeHandle *node_handle)
{
    return node_handle->files_machine ?: vr_node_handle_machine(node_handle);
}

bool vr_node_handle_is_pod(const VrNodeHandle *node_handle)
{
    return node_handle->container &&
           (driver_of(node_handle)->makes_only_pods || node_handle->container_spec->grant.pod);
}

VrMachine *vr_node_handle_container_machine(VrNodeHandle *node_handle, const char *name, GError **error)
{
    if (!vr_node_handle_is_pod(node_handle)) {
        vr_fail(error, VR_ERROR_INVALID, "%s is not a pod, so it has no container \"%.63s\"",
                vr_node_handle_node_name(node_handle), name);
        return NULL;
    }
    VrLink *link = driver_of(node_handle)->link_into(node_handle->container, name, error);
    if (!link)
        return NULL;
    if (link == node_handle->container)
        return node_handle->container_machine;
    if (!g_hash_table_contains(node_handle->pod_machines, name)) {
        g_autofree char *node = g_strconcat(VR_CONTAINER_NODE "-", name, NULL);
        g_hash_table_insert(node_handle->pod_machines, g_strdup(name),
                            vr_machine_new(node_handle->cell->loop, link, node));
    }
    return g_hash_table_lookup(node_handle->pod_machines, name);
}

void vr_node_handle_time_phase(VrNodeHandle *node_handle, const char *phase)
{
    if (!node_handle->phase)
        return;
    int64_t now = vr_monotonic_ms();
    g_autofree char *field = g_strconcat(node_handle->phase, "Ms", NULL);
    vr_json_put(node_handle->delays, field,
                json_integer(vr_json_int(node_handle->delays, field) + now - node_handle->phase_began));
    node_handle->phase = phase;
    node_handle->phase_began = now;
}

const char *vr_node_handle_node_name(const VrNodeHandle *node_handle)
{
    return node_handle->assignment->node;
}

int64_t vr_node_handle_offline_deadline_ms(const VrNodeHandle *node_handle)
{
    return ABSENT_HEARTBEATS * vr_cell_heartbeat_ms(node_handle->cell);
}

char *vr_node_handle_explain_absence(const VrNodeHandle *node_handle, const char *last_loss)
{
    g_autofree char *span = vr_duration_format(vr_node_handle_offline_deadline_ms(node_handle));
    const char *cause =
        node_handle->node ? node_handle->node->message : vr_cell_cloud_fault(node_handle->cloud);
    return g_strdup_printf("%s was out of reach for %s: %s", vr_node_handle_node_name(node_handle), span,
                           cause ?: last_loss ?: "it did not start the step");
}

char *vr_node_handle_explain_oom(const VrNodeHandle *node_handle)
{
    const VrContainerGrant *grant = &node_handle->container_spec->grant;
    if (grant->pod)
        return g_strdup("out of memory: a process was OOM-killed at its container's limit; raise that in the "
                        "pod template");
    if (!grant->memory)
        return g_strdup("out of memory: a process was OOM-killed, since the engine's machine ran out");
    g_autofree char *size = vr_bytes_format(grant->memory);
    return g_strdup_printf("out of memory: a process was OOM-killed at the container's limit of %s; %s", size,
                           grant->memory_is_capped ? "ask an admin to raise the cloud's spec.limits.memory"
                                                   : "raise --memory");
}

bool vr_node_handle_refuses_processes(const VrNodeHandle *node_handle)
{
    if (!node_handle->container_machine)
        return false;
    VrLinkAnswers commands = node_handle->container->answers,
                  files = vr_machine_link(vr_node_handle_files_machine(node_handle))->answers;
    if (commands == VR_LINK_SERVED || files == VR_LINK_SERVED)
        return false;
    return commands == VR_LINK_REFUSED || files == VR_LINK_REFUSED;
}

void vr_node_handle_fill_result(VrNodeHandle *node_handle, VrAttemptResult *result)
{
    result->machine_fault = false;
    result->pulled_nothing = true;
    if (!node_handle)
        return;
    result->machine_fault = node_handle->faulted;
    if (!result->reason)
        result->reason = g_strdup(node_handle->fault);
    if (node_handle->container)
        result->pulled_nothing = !driver_of(node_handle)->may_have_pulled(node_handle->container);
    vr_node_handle_time_phase(node_handle, NULL);
    if (node_handle->assignment->is_resumed)
        return;
    json_decref(result->delays);
    result->delays = json_incref(node_handle->delays);
}

/* --- Containers. */

static void on_container_note(void *data, const char *line)
{
    const VrNodeHandle *node_handle = data;
    node_handle->handlers->note(node_handle->data, line);
}

static json_t *describe_progress(const VrNodeHandle *node_handle, const VrProgress *progress)
{
    if (!progress->code)
        return NULL;
    return json_pack("{ss ss ss ss* so}", "phase", progress->phase, "code", progress->code, "message",
                     progress->message, "nextStep", progress->next_step, "delays",
                     json_copy(node_handle->delays));
}

static void on_progress(void *data, const VrProgress *progress)
{
    VrNodeHandle *node_handle = data;
    vr_node_handle_time_phase(node_handle, progress->phase);
    node_handle->handlers->phase(node_handle->data, describe_progress(node_handle, progress));
}

static void on_container_ready(void *data, VrLink *files)
{
    VrNodeHandle *node_handle = data;
    node_handle->container_machine =
        vr_machine_new(node_handle->cell->loop, node_handle->container, VR_CONTAINER_NODE);
    if (files) {
        node_handle->files_machine = vr_machine_new(node_handle->cell->loop, files, VR_CONTAINER_NODE);
        vr_machine_limit_transfers(node_handle->files_machine,
                                   vr_cell_cloud_backend(node_handle->cloud)->transfer_limit_ms);
    }
    on_progress(node_handle, &(VrProgress){.phase = "connect"});
    node_handle->handlers->ready(node_handle->data);
}

static void on_container_failed(void *data, const char *cause, bool is_engine_fault)
{
    VrNodeHandle *node_handle = data;
    /* Once it has started, the image itself could be what stopped it. */
    node_handle->faulted = is_engine_fault && !node_handle->container_machine;
    if (is_engine_fault)
        vr_cell_cloud_check(node_handle->cloud);
    fail(node_handle, is_engine_fault ? VR_RESULT_INTERRUPTED : VR_RESULT_FAILURE, cause);
}

static void on_container_running(void *data, VrLink *files)
{
    static const VrContainerHandlers handlers = {on_container_note, on_progress, on_container_ready,
                                                 on_container_failed};
    VrNodeHandle *node_handle = data;
    const VrContainerGrant *grant = &node_handle->container_spec->grant;
    if (json_array_size(grant->readiness) == 0 || node_handle->origin == VR_NODE_MUST_EXIST)
        on_container_ready(node_handle, files);
    else
        node_handle->readiness = vr_readiness_new(node_handle->cell->loop, driver_of(node_handle), grant,
                                                  node_handle->container, files, &handlers, node_handle);
}

static void start_container(VrNodeHandle *node_handle)
{
    static const VrContainerHandlers handlers = {on_container_note, on_progress, on_container_running,
                                                 on_container_failed};
    VrContainerSpec *spec = node_handle->container_spec;
    for (char **note = spec->grant.notes; *note && !node_handle->assignment->is_resumed; note++)
        on_container_note(node_handle, *note);
    VrCloud *backend = vr_cell_cloud_backend(node_handle->cloud);
    node_handle->container =
        backend->driver->start_node(backend, spec, node_handle->origin, &handlers, node_handle);
}

/* A new process is handed its runs before it has reached their clouds. */
static void await_cloud(void *data)
{
    VrNodeHandle *node_handle = data;
    if (!vr_cell_cloud_fault(node_handle->cloud)) {
        start_container(node_handle);
        return;
    }
    int64_t deadline = node_handle->phase_began + vr_node_handle_offline_deadline_ms(node_handle);
    if (vr_monotonic_ms() < deadline) {
        vr_timer_start(node_handle->await_cloud, deadline - vr_monotonic_ms());
        return;
    }
    g_autofree char *cause = vr_node_handle_explain_absence(node_handle, NULL);
    fail(node_handle, VR_RESULT_INTERRUPTED, cause);
}

/* --- Taking and freeing it. */

static bool refuse(VrAttemptResult *refusal, VrResult result, const char *reason)
{
    vr_attempt_result_set(refusal, result, reason);
    return false;
}

/* A cloud's containers have the labels of the team that asked, and only if the cloud lists it. */
static bool passes_fence(const VrAssignment *assignment, const VrCellNode *node, const VrCellCloud *cloud)
{
    const char *const *labels = NULL;
    if (node)
        labels = (const char *const *)node->config->labels;
    else if (cloud)
        labels = vr_cell_cloud_labels(cloud, assignment->team_uid);
    return labels && vr_fence_allows(assignment->team, assignment->is_protected, labels);
}

/* It @can_go_on if it has begun, and its machine can be found again. */
static bool is_still_wanted(const VrAssignment *assignment, bool can_go_on, VrAttemptResult *refusal)
{
    if (assignment->cancel && !assignment->is_resumed)
        return refuse(refusal, VR_RESULT_ABORTED, assignment->cancel);
    if (assignment->refusal && !can_go_on)
        return refuse(refusal, VR_RESULT_NOT_BUILT, assignment->refusal);
    return true;
}

/* The caller owns the result. NULL sets @refusal. */
static VrContainerSpec *admit_container(const VrAssignment *assignment, const VrCellCloud *cloud,
                                        bool has_begun, VrAttemptResult *refusal)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(VrContainerSpec) spec = vr_container_spec_from_json(assignment->container, &error);
    bool is_whole = spec && spec->run_id;
    if (!is_still_wanted(assignment, has_begun && is_whole, refusal))
        return NULL;
    if (vr_cell_cloud_fault(cloud) && !assignment->is_resumed) {
        refuse(refusal, VR_RESULT_INTERRUPTED, vr_cell_cloud_fault(cloud));
        return NULL;
    }
    if (!is_whole) {
        refuse(refusal, VR_RESULT_NOT_BUILT, error ? error->message : "its container names no run");
        return NULL;
    }
    spec->fork = g_strdup(assignment->fork);
    spec->is_protected = assignment->is_protected;
    return g_steal_pointer(&spec);
}

static VrNodeOrigin origin_of(const VrAssignment *assignment, bool has_begun)
{
    if (has_begun)
        return VR_NODE_MUST_EXIST;
    return assignment->is_resumed ? VR_NODE_MAY_EXIST : VR_NODE_IS_NEW;
}

VrNodeHandle *vr_node_handle_new(VrCell *cell, const char *id, VrAssignment *assignment, bool has_begun,
                                 const VrNodeHandleHandlers *handlers, void *data, VrAttemptResult *refusal)
{
    VrCellCloud *cloud = assignment->cloud_uid ? vr_cell_cloud_find(cell, assignment->cloud_uid) : NULL;
    VrCellNode *node = assignment->cloud_uid ? NULL : vr_cell_node_find(cell, assignment->node);
    if (!passes_fence(assignment, node, cloud)) {
        refuse(refusal, VR_RESULT_NOT_BUILT, "the cell's fence refused the node that the run was given");
        return NULL;
    }
    if (node && !is_still_wanted(assignment, has_begun, refusal))
        return NULL;
    VrContainerSpec *spec = node ? NULL : admit_container(assignment, cloud, has_begun, refusal);
    if (!node && !spec)
        return NULL;

    VrNodeHandle *node_handle = g_new(VrNodeHandle, 1);
    *node_handle = (VrNodeHandle){.cell = cell,
                                  .id = g_strdup(id),
                                  .assignment = vr_assignment_ref(assignment),
                                  .node = node,
                                  .cloud = cloud,
                                  .root = g_strdup(node ? node->config->remote_fs : VR_CONTAINER_ROOT),
                                  .delays = json_object(),
                                  .container_spec = spec,
                                  .origin = origin_of(assignment, has_begun),
                                  .await_cloud = vr_timer_new(cell->loop, await_cloud, node_handle),
                                  .pod_machines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                                        (GDestroyNotify)vr_machine_free),
                                  .stores = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                                  .phase = node ? "connect" : "create",
                                  .phase_began = vr_monotonic_ms(),
                                  .handlers = handlers,
                                  .data = data};
    g_hash_table_insert(cell->attempts->node_handles, node_handle->id, node_handle);
    if (node)
        node->node_handles = g_list_append(node->node_handles, node_handle);
    else
        await_cloud(node_handle);
    return node_handle;
}

void vr_node_handle_free(VrNodeHandle *node_handle)
{
    if (!node_handle)
        return;
    g_hash_table_remove(node_handle->cell->attempts->node_handles, node_handle->id);
    vr_workspaces_note_end(node_handle->node);
    if (node_handle->node)
        node_handle->node->node_handles = g_list_remove(node_handle->node->node_handles, node_handle);
    vr_readiness_free(node_handle->readiness);
    vr_store_sweep_free(node_handle->store_sweep);
    vr_machine_free(node_handle->container_machine);
    vr_machine_free(node_handle->files_machine);
    g_hash_table_unref(node_handle->pod_machines);
    g_hash_table_unref(node_handle->stores);
    if (node_handle->container)
        node_handle->container->driver->free(node_handle->container);
    vr_timer_free(node_handle->await_cloud);
    json_decref(node_handle->delays);
    vr_container_spec_unref(node_handle->container_spec);
    vr_assignment_unref(node_handle->assignment);
    g_free(node_handle->fault);
    g_free(node_handle->root);
    g_free(node_handle->id);
    g_free(node_handle);
}

/* --- Hearing of runners and clouds. */

/* Telling one node handle may end others of the same pipeline, so each is looked up when its turn comes. */
static void tell_each(const VrCell *cell, const GList *node_handles,
                      void (*tell)(const VrNodeHandle *node_handle, const char *reason), const char *reason)
{
    g_autoptr(GPtrArray) ids = g_ptr_array_new_with_free_func(g_free);
    for (const GList *each = node_handles; each; each = each->next)
        g_ptr_array_add(ids, g_strdup(((const VrNodeHandle *)each->data)->id));
    for (guint i = 0; i < ids->len; i++) {
        const VrNodeHandle *node_handle = g_hash_table_lookup(cell->attempts->node_handles, ids->pdata[i]);
        if (node_handle)
            tell(node_handle, reason);
    }
}

static void tell_online(const VrNodeHandle *node_handle, const char *unused)
{
    node_handle->handlers->online(node_handle->data);
}

static void tell_offline(const VrNodeHandle *node_handle, const char *unused)
{
    node_handle->handlers->offline(node_handle->data);
}

static void interrupt(const VrNodeHandle *node_handle, const char *reason)
{
    fail(node_handle, VR_RESULT_INTERRUPTED, reason);
}

static void on_runner_online(VrCellNode *node)
{
    tell_each(node->cell, node->node_handles, tell_online, NULL);
}

static void on_runner_offline(VrCellNode *node)
{
    tell_each(node->cell, node->node_handles, tell_offline, NULL);
}

static void on_runner_removed(VrCellNode *node)
{
    tell_each(node->cell, node->node_handles, interrupt, "the runner left the cell");
}

static bool has_node_handle(const VrCell *cell, const char *id)
{
    return g_hash_table_contains(cell->attempts->node_handles, id);
}

static void list_stores(const VrCellNode *node, GPtrArray *paths)
{
    for (const GList *each = node->node_handles; each; each = each->next) {
        char *path;
        vr_table_foreach (((const VrNodeHandle *)each->data)->stores, path)
            g_ptr_array_add(paths, path);
    }
}

const VrRunnerListener vr_node_handles_runner_listener = {
    .online = on_runner_online,
    .offline = on_runner_offline,
    .removed = on_runner_removed,
    .needs_attempt = has_node_handle,
    .list_held_paths = list_stores,
};

static void on_cloud_online(VrCell *cell, const VrCellCloud *cloud)
{
    const VrNodeHandle *node_handle;
    vr_table_foreach (cell->attempts->node_handles, node_handle) {
        if (node_handle->cloud == cloud && vr_timer_pending(node_handle->await_cloud))
            vr_timer_start(node_handle->await_cloud, 0);
    }
}

static void on_cloud_left(VrCell *cell, const VrCellCloud *cloud, const char *reason)
{
    g_autoptr(GList) there = NULL;
    VrNodeHandle *node_handle;
    vr_table_foreach (cell->attempts->node_handles, node_handle) {
        if (node_handle->cloud == cloud)
            there = g_list_prepend(there, node_handle);
    }
    tell_each(cell, there, interrupt, reason);
}

const VrCloudListener vr_node_handles_cloud_listener = {.online = on_cloud_online, .left = on_cloud_left};
