#include "node_handle.h"
#include "attempt_private.h"
#include "cell/clouds/clouds_private.h"
#include "cell/pipeline/pipeline_private.h"

#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/model/fence.h"
#include "varroa/model/quantity.h"

#define ABSENT_HEARTBEATS 8
#define AWAIT_CLOUD_MS 50

VrMachine *vr_node_handle_machine(const VrNodeHandle *node_handle)
{
    return node_handle->node && node_handle->node->online ? node_handle->node->machine
                                                          : node_handle->container_machine;
}

VrMachine *vr_node_handle_files_machine(const VrNodeHandle *node_handle)
{
    return node_handle->files_machine ?: vr_node_handle_machine(node_handle);
}

VrMachine *vr_node_handle_container_machine(VrNodeHandle *node_handle, const char *name, GError **error)
{
    if (!node_handle->is_pod) {
        vr_fail(error, VR_ERROR_INVALID, "%s is not a pod, so it has no container \"%.63s\"",
                vr_node_handle_node_name(node_handle), name);
        return NULL;
    }
    VrLink *link = vr_pod_link_into(node_handle->container, name, error);
    if (!link || link == node_handle->container)
        return link ? node_handle->container_machine : NULL;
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
    return vr_json_text(node_handle->entry, "node");
}

int64_t vr_node_handle_offline_deadline_ms(const VrNodeHandle *node_handle)
{
    return ABSENT_HEARTBEATS * vr_cell_heartbeat_ms(node_handle->cell);
}

char *vr_node_handle_explain_absence(const VrNodeHandle *node_handle, const char *last_loss)
{
    g_autofree char *span = vr_duration_format(vr_node_handle_offline_deadline_ms(node_handle));
    const char *cause = node_handle->node ? node_handle->node->message : node_handle->cloud->message;
    return g_strdup_printf("%s was out of reach for %s: %s", vr_node_handle_node_name(node_handle), span,
                           cause ?: last_loss ?: "it did not start the step");
}

int64_t vr_entry_time_left(const json_t *entry)
{
    int64_t started = vr_json_int(entry, "resume.startedAt");
    return MAX(vr_json_int(entry, "timeoutMs") - (started ? vr_wall_ms() - started : 0), 0);
}

char *vr_node_handle_explain_oom(const VrNodeHandle *node_handle)
{
    int64_t limit = vr_json_int(node_handle->entry, "container.memory");
    g_autofree char *size = vr_bytes_format(limit);
    if (vr_json_at(node_handle->entry, "container.pod"))
        return g_strdup("out of memory: a process was OOM-killed at its container's limit; raise that in the "
                        "pod template");
    if (!limit)
        return g_strdup("out of memory: a process was OOM-killed, since the engine's machine ran out");
    return g_strdup_printf("out of memory: a process was OOM-killed at the container's limit of %s; %s", size,
                           vr_json_bool(node_handle->entry, "container.memoryIsCapped")
                               ? "ask an admin to raise the cloud's spec.limits.memory"
                               : "raise --memory");
}

void vr_node_handle_report(VrNodeHandle *node_handle, json_t *ending)
{
    vr_json_put(ending, "machineFault", json_boolean(node_handle && node_handle->faulted));
    if (node_handle && !vr_json_str(ending, "reason"))
        vr_json_put_str(ending, "reason", node_handle->fault);
    bool may_have_pulled =
        node_handle && node_handle->container &&
        (node_handle->is_pod ? vr_pod_may_have_pulled : vr_container_may_have_pulled)(node_handle->container);
    vr_json_put(ending, "pulledNothing", json_boolean(!may_have_pulled));
    if (!node_handle)
        return;
    vr_node_handle_time_phase(node_handle, NULL);
    if (!vr_json_at(node_handle->entry, "resume"))
        json_object_set(ending, "delays", node_handle->delays);
}

/* --- Containers. */

static void on_container_note(void *data, const char *line)
{
    const VrNodeHandle *node_handle = data;
    node_handle->handlers->note(node_handle->data, line);
}

static void on_progress(void *data, const VrProgress *progress)
{
    VrNodeHandle *node_handle = data;
    vr_node_handle_time_phase(node_handle, progress->phase);
    node_handle->handlers->phase(
        node_handle->data, progress->code
                               ? json_pack("{ss ss ss ss* so}", "phase", progress->phase, "code",
                                           progress->code, "message", progress->message, "nextStep",
                                           progress->next_step, "delays", json_copy(node_handle->delays))
                               : NULL);
}

static void on_container_ready(void *data, VrLink *files)
{
    VrNodeHandle *node_handle = data;
    node_handle->container_machine =
        vr_machine_new(node_handle->cell->loop, node_handle->container, VR_CONTAINER_NODE);
    if (files) {
        node_handle->files_machine = vr_machine_new(node_handle->cell->loop, files, VR_CONTAINER_NODE);
        vr_machine_limit_transfers(
            node_handle->files_machine,
            vr_json_int(node_handle->cloud->entry, "kubernetes.resultCollectionTimeoutSeconds") * VR_SECOND);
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
    node_handle->handlers->lost(node_handle->data, is_engine_fault ? "INTERRUPTED" : "FAILURE", cause);
}

static void start_container(VrNodeHandle *node_handle)
{
    static const VrContainerHandlers handlers = {on_container_note, on_progress, on_container_ready,
                                                 on_container_failed};
    json_auto_t *spec = json_copy(json_object_get(node_handle->entry, "container"));
    bool resumes = vr_json_at(node_handle->entry, "resume") != NULL;
    vr_json_put_str(spec, "exists", node_handle->has_begun ? "surely" : resumes ? "perhaps" : NULL);
    for (size_t i = 0; !resumes && i < json_array_size(json_object_get(spec, "notes")); i++)
        on_container_note(node_handle, json_string_value(json_array_get(json_object_get(spec, "notes"), i)));
    json_t *cluster = json_object_get(node_handle->cloud->entry, "kubernetes");
    node_handle->is_pod = cluster != NULL;
    node_handle->container =
        cluster ? vr_pod_start(node_handle->cloud->cluster, cluster, spec, &handlers, node_handle)
                : vr_container_start(node_handle->cloud->engine,
                                     json_object_get(node_handle->cloud->entry, "docker"), spec, &handlers,
                                     node_handle);
}

/* A new process is handed its runs before it has reached their clouds. */
static void await_cloud(void *data)
{
    VrNodeHandle *node_handle = data;
    if (node_handle->cloud->about) {
        start_container(node_handle);
    } else if (vr_monotonic_ms() - node_handle->phase_began <
               vr_node_handle_offline_deadline_ms(node_handle)) {
        vr_timer_start(node_handle->await_cloud, AWAIT_CLOUD_MS);
    } else {
        g_autofree char *cause = vr_node_handle_explain_absence(node_handle, NULL);
        node_handle->handlers->lost(node_handle->data, "INTERRUPTED", cause);
    }
}

/* --- Taking and losing it. */

/* A cloud's containers have the labels of the team that asked, and only if the cloud lists it. */
static bool passes_fence(const json_t *entry, const VrCellNode *node, const VrCellCloud *cloud)
{
    const json_t *seats = cloud && !cloud->retiring ? json_object_get(cloud->entry, "teams") : NULL;
    g_auto(GStrv) labels = vr_json_to_strv(node ? json_object_get(node->entry, "labels")
                                                : json_object_get(seats, vr_json_text(entry, "teamUid")));
    return vr_fence_allows(vr_json_text(entry, "team"), (const char *const *)labels);
}

static VrNodeHandle *refuse(json_t *ending, const char *result, const char *reason)
{
    vr_json_put_str(ending, "result", result);
    vr_json_put_str(ending, "reason", reason);
    return NULL;
}

VrNodeHandle *vr_node_handle_take(VrCell *cell, const char *id, json_t *entry, bool has_begun,
                                  const VrNodeHandleHandlers *handlers, void *data, json_t *ending)
{
    const char *cloud_uid = vr_json_str(entry, "cloud");
    VrCellCloud *cloud = cloud_uid ? g_hash_table_lookup(cell->clouds->by_uid, cloud_uid) : NULL;
    VrCellNode *node = cloud_uid ? NULL : vr_cell_node_find(cell, vr_json_text(entry, "node"));
    if ((!node && !cloud) || !passes_fence(entry, node, cloud))
        return refuse(ending, "NOT_BUILT", "the cell's fence refused the node that the run was given");
    bool resumes = vr_json_at(entry, "resume") != NULL;
    if (vr_json_at(entry, "cancel") && !resumes)
        return refuse(ending, "ABORTED", vr_json_str(entry, "cancel"));
    if (vr_json_at(entry, "refusal") && !(has_begun && (node || vr_json_at(entry, "container.run"))))
        return refuse(ending, "NOT_BUILT", vr_json_str(entry, "refusal"));
    if (cloud && !cloud->about && !resumes)
        return refuse(ending, "INTERRUPTED", cloud->message);

    VrNodeHandle *node_handle = g_new(VrNodeHandle, 1);
    *node_handle =
        (VrNodeHandle){.cell = cell,
                       .id = g_strdup(id),
                       .entry = json_incref(entry),
                       .root = g_strdup(node ? vr_json_text(node->entry, "remoteFS") : VR_CONTAINER_ROOT),
                       .node = node,
                       .cloud = cloud,
                       .pod_machines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                             (GDestroyNotify)vr_machine_free),
                       .has_begun = has_begun,
                       .await_cloud = vr_timer_new(cell->loop, await_cloud, node_handle),
                       .delays = json_object(),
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
    vr_machine_free(node_handle->container_machine);
    vr_machine_free(node_handle->files_machine);
    g_hash_table_unref(node_handle->pod_machines);
    if (node_handle->container)
        node_handle->container->driver->free(node_handle->container);
    vr_timer_free(node_handle->await_cloud);
    json_decref(node_handle->delays);
    json_decref(node_handle->entry);
    g_free(node_handle->fault);
    g_free(node_handle->root);
    g_free(node_handle->id);
    g_free(node_handle);
}

bool vr_node_handle_is_live(const VrCell *cell, const char *id)
{
    const json_t *entry = vr_feed_get(cell->feed, "run/", id);
    /* A pipeline that is resumed takes its node handles only as its replay comes to them. */
    return g_hash_table_contains(cell->attempts->node_handles, id) ||
           (vr_json_at(entry, "part") && vr_json_at(entry, "resume") &&
            !g_hash_table_contains(cell->pipelines->allocated_nodes, id));
}

/* Telling one node handle may end others of the same pipeline, so each is looked up when its turn comes. */
static GPtrArray *ids_of(const GList *node_handles)
{
    GPtrArray *ids = g_ptr_array_new_with_free_func(g_free);
    for (; node_handles; node_handles = node_handles->next)
        g_ptr_array_add(ids, g_strdup(((const VrNodeHandle *)node_handles->data)->id));
    return ids;
}

void vr_node_handles_tell(VrCellNode *node, VrNodeNews news)
{
    g_autoptr(GPtrArray) ids = ids_of(node->node_handles);
    for (guint i = 0; i < ids->len; i++) {
        const VrNodeHandle *node_handle =
            g_hash_table_lookup(node->cell->attempts->node_handles, ids->pdata[i]);
        if (node_handle && news == VR_NODE_REMOVED)
            node_handle->handlers->lost(node_handle->data, "INTERRUPTED", "the runner left the cell");
        else if (node_handle)
            (news == VR_NODE_ONLINE ? node_handle->handlers->online
                                    : node_handle->handlers->offline)(node_handle->data);
    }
}

void vr_node_handles_leave_cloud(const VrCellCloud *cloud, const char *reason)
{
    g_autoptr(GList) node_handles = g_hash_table_get_values(cloud->cell->attempts->node_handles);
    g_autoptr(GPtrArray) ids = ids_of(node_handles);
    for (guint i = 0; i < ids->len; i++) {
        const VrNodeHandle *node_handle =
            g_hash_table_lookup(cloud->cell->attempts->node_handles, ids->pdata[i]);
        if (node_handle && node_handle->cloud == cloud)
            node_handle->handlers->lost(node_handle->data, "INTERRUPTED", reason);
    }
}
