#include "node_handle.h"

#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/model/fence.h"
#include "varroa/model/quantity.h"
#include "cell/runners/workspaces.h"

#define ABSENT_HEARTBEATS 8
#define AWAIT_CLOUD_MS 50

VrMachine *vr_lease_machine(const VrLease *lease)
{
    return lease->node && lease->node->online ? lease->node->machine : lease->container_machine;
}

VrMachine *vr_lease_files_machine(const VrLease *lease)
{
    return lease->files_machine ?: vr_lease_machine(lease);
}

VrMachine *vr_lease_container_machine(VrLease *lease, const char *name, GError **error)
{
    if (!lease->is_pod) {
        vr_fail(error, VR_ERROR_INVALID, "%s is not a pod, so it has no container \"%.63s\"",
                vr_lease_node_name(lease), name);
        return NULL;
    }
    VrLink *link = vr_pod_link_into(lease->container, name, error);
    if (!link || link == lease->container)
        return link ? lease->container_machine : NULL;
    if (!g_hash_table_contains(lease->pod_machines, name)) {
        g_autofree char *node = g_strconcat(VR_CONTAINER_NODE "-", name, NULL);
        g_hash_table_insert(lease->pod_machines, g_strdup(name),
                            vr_machine_new(lease->cell->loop, link, node));
    }
    return g_hash_table_lookup(lease->pod_machines, name);
}

void vr_lease_time_phase(VrLease *lease, const char *phase)
{
    if (!lease->phase)
        return;
    int64_t now = vr_monotonic_ms();
    g_autofree char *field = g_strconcat(lease->phase, "Ms", NULL);
    vr_json_put(lease->delays, field,
                json_integer(vr_json_int(lease->delays, field) + now - lease->phase_began));
    lease->phase = phase;
    lease->phase_began = now;
}

const char *vr_lease_node_name(const VrLease *lease)
{
    return vr_json_text(lease->entry, "node");
}

int64_t vr_lease_patience_ms(const VrLease *lease)
{
    return ABSENT_HEARTBEATS * vr_cell_heartbeat_ms(lease->cell);
}

char *vr_lease_explain_absence(const VrLease *lease, const char *last_loss)
{
    g_autofree char *span = vr_duration_format(vr_lease_patience_ms(lease));
    const char *cause = lease->node ? lease->node->message : lease->cloud->message;
    return g_strdup_printf("%s was out of reach for %s: %s", vr_lease_node_name(lease), span,
                           cause ?: last_loss ?: "it did not start the step");
}

int64_t vr_entry_time_left(const json_t *entry)
{
    int64_t started = vr_json_int(entry, "resume.startedAt");
    return MAX(vr_json_int(entry, "timeoutMs") - (started ? vr_wall_ms() - started : 0), 0);
}

char *vr_lease_explain_oom(const VrLease *lease)
{
    int64_t limit = vr_json_int(lease->entry, "container.memory");
    g_autofree char *size = vr_bytes_format(limit);
    if (vr_json_at(lease->entry, "container.pod"))
        return g_strdup("out of memory: a process was OOM-killed at its container's limit; raise that in the "
                        "pod template");
    if (!limit)
        return g_strdup("out of memory: a process was OOM-killed, since the engine's machine ran out");
    return g_strdup_printf("out of memory: a process was OOM-killed at the container's limit of %s; %s", size,
                           vr_json_bool(lease->entry, "container.memoryIsCapped")
                               ? "ask an admin to raise the cloud's spec.limits.memory"
                               : "raise --memory");
}

void vr_lease_report(VrLease *lease, json_t *ending)
{
    vr_json_put(ending, "machineFault", json_boolean(lease && lease->faulted));
    if (lease && !vr_json_str(ending, "reason"))
        vr_json_put_str(ending, "reason", lease->fault);
    bool may_have_pulled =
        lease && lease->container &&
        (lease->is_pod ? vr_pod_may_have_pulled : vr_container_may_have_pulled)(lease->container);
    vr_json_put(ending, "pulledNothing", json_boolean(!may_have_pulled));
    if (!lease)
        return;
    vr_lease_time_phase(lease, NULL);
    if (!vr_json_at(lease->entry, "resume"))
        json_object_set(ending, "delays", lease->delays);
}

/* --- Containers. */

static void on_container_note(void *data, const char *line)
{
    const VrLease *lease = data;
    lease->handlers->note(lease->data, line);
}

static void on_progress(void *data, const VrProgress *progress)
{
    VrLease *lease = data;
    vr_lease_time_phase(lease, progress->phase);
    lease->handlers->phase(
        lease->data, progress->code ? json_pack("{ss ss ss ss* so}", "phase", progress->phase, "code",
                                                progress->code, "message", progress->message, "nextStep",
                                                progress->next_step, "delays", json_copy(lease->delays))
                                    : NULL);
}

static void on_container_ready(void *data, VrLink *files)
{
    VrLease *lease = data;
    lease->container_machine = vr_machine_new(lease->cell->loop, lease->container, VR_CONTAINER_NODE);
    if (files) {
        lease->files_machine = vr_machine_new(lease->cell->loop, files, VR_CONTAINER_NODE);
        vr_machine_limit_transfers(
            lease->files_machine,
            vr_json_int(lease->cloud->entry, "kubernetes.resultCollectionTimeoutSeconds") * VR_SECOND);
    }
    on_progress(lease, &(VrProgress){.phase = "connect"});
    lease->handlers->ready(lease->data);
}

static void on_container_failed(void *data, const char *cause, bool is_engine_fault)
{
    VrLease *lease = data;
    /* Once it has started, the image itself could be what stopped it. */
    lease->faulted = is_engine_fault && !lease->container_machine;
    if (is_engine_fault)
        vr_cell_cloud_check(lease->cloud);
    lease->handlers->lost(lease->data, is_engine_fault ? "INTERRUPTED" : "FAILURE", cause);
}

static void start_container(VrLease *lease)
{
    static const VrContainerHandlers handlers = {on_container_note, on_progress, on_container_ready,
                                                 on_container_failed};
    json_auto_t *wish = json_copy(json_object_get(lease->entry, "container"));
    bool resumes = vr_json_at(lease->entry, "resume") != NULL;
    vr_json_put_str(wish, "exists", lease->has_begun ? "surely" : resumes ? "perhaps" : NULL);
    for (size_t i = 0; !resumes && i < json_array_size(json_object_get(wish, "notes")); i++)
        on_container_note(lease, json_string_value(json_array_get(json_object_get(wish, "notes"), i)));
    json_t *cluster = json_object_get(lease->cloud->entry, "kubernetes");
    lease->is_pod = cluster != NULL;
    lease->container =
        cluster ? vr_pod_start(lease->cloud->cluster, cluster, wish, &handlers, lease)
                : vr_container_start(lease->cloud->engine, json_object_get(lease->cloud->entry, "docker"),
                                     wish, &handlers, lease);
}

/* A new process is handed its runs before it has reached their clouds. */
static void await_cloud(void *data)
{
    VrLease *lease = data;
    if (lease->cloud->about) {
        start_container(lease);
    } else if (vr_monotonic_ms() - lease->phase_began < vr_lease_patience_ms(lease)) {
        vr_timer_start(lease->await_cloud, AWAIT_CLOUD_MS);
    } else {
        g_autofree char *cause = vr_lease_explain_absence(lease, NULL);
        lease->handlers->lost(lease->data, "INTERRUPTED", cause);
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

static VrLease *refuse(json_t *ending, const char *result, const char *reason)
{
    vr_json_put_str(ending, "result", result);
    vr_json_put_str(ending, "reason", reason);
    return NULL;
}

VrLease *vr_lease_take(VrCell *cell, const char *id, json_t *entry, bool has_begun,
                       const VrLeaseHandlers *handlers, void *data, json_t *ending)
{
    const char *cloud_uid = vr_json_str(entry, "cloud");
    VrCellCloud *cloud = cloud_uid ? g_hash_table_lookup(cell->clouds, cloud_uid) : NULL;
    VrCellNode *node = cloud_uid ? NULL : g_hash_table_lookup(cell->nodes, vr_json_text(entry, "node"));
    if ((!node && !cloud) || !passes_fence(entry, node, cloud))
        return refuse(ending, "NOT_BUILT", "the cell's fence refused the node that the run was given");
    bool resumes = vr_json_at(entry, "resume") != NULL;
    if (vr_json_at(entry, "cancel") && !resumes)
        return refuse(ending, "ABORTED", vr_json_str(entry, "cancel"));
    if (vr_json_at(entry, "refusal") && !(has_begun && (node || vr_json_at(entry, "container.run"))))
        return refuse(ending, "NOT_BUILT", vr_json_str(entry, "refusal"));
    if (cloud && !cloud->about && !resumes)
        return refuse(ending, "INTERRUPTED", cloud->message);

    VrLease *lease = g_new(VrLease, 1);
    *lease = (VrLease){.cell = cell,
                       .id = g_strdup(id),
                       .entry = json_incref(entry),
                       .root = g_strdup(node ? vr_json_text(node->entry, "remoteFS") : VR_CONTAINER_ROOT),
                       .node = node,
                       .cloud = cloud,
                       .pod_machines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                             (GDestroyNotify)vr_machine_free),
                       .has_begun = has_begun,
                       .await_cloud = vr_timer_new(cell->loop, await_cloud, lease),
                       .delays = json_object(),
                       .phase = node ? "connect" : "create",
                       .phase_began = vr_monotonic_ms(),
                       .handlers = handlers,
                       .data = data};
    g_hash_table_insert(cell->leases, lease->id, lease);
    if (node)
        node->leases = g_list_append(node->leases, lease);
    else
        await_cloud(lease);
    return lease;
}

void vr_lease_free(VrLease *lease)
{
    if (!lease)
        return;
    g_hash_table_remove(lease->cell->leases, lease->id);
    vr_workspaces_note_end(lease->node);
    if (lease->node)
        lease->node->leases = g_list_remove(lease->node->leases, lease);
    vr_machine_free(lease->container_machine);
    vr_machine_free(lease->files_machine);
    g_hash_table_unref(lease->pod_machines);
    if (lease->container)
        lease->container->driver->free(lease->container);
    vr_timer_free(lease->await_cloud);
    json_decref(lease->delays);
    json_decref(lease->entry);
    g_free(lease->fault);
    g_free(lease->root);
    g_free(lease->id);
    g_free(lease);
}

bool vr_lease_is_live(const VrCell *cell, const char *id)
{
    const json_t *entry = vr_feed_get(cell->feed, "run/", id);
    /* A pipeline that is resumed takes its leases only as its replay comes to them. */
    return g_hash_table_contains(cell->leases, id) ||
           (vr_json_at(entry, "part") && vr_json_at(entry, "resume") &&
            !g_hash_table_contains(cell->stations, id));
}

/* Telling one lease may end others of the same pipeline, so each is looked up when its turn comes. */
static GPtrArray *ids_of(const GList *leases)
{
    GPtrArray *ids = g_ptr_array_new_with_free_func(g_free);
    for (; leases; leases = leases->next)
        g_ptr_array_add(ids, g_strdup(((const VrLease *)leases->data)->id));
    return ids;
}

void vr_leases_tell(VrCellNode *node, VrNodeNews news)
{
    g_autoptr(GPtrArray) ids = ids_of(node->leases);
    for (guint i = 0; i < ids->len; i++) {
        const VrLease *lease = g_hash_table_lookup(node->cell->leases, ids->pdata[i]);
        if (lease && news == VR_NODE_REMOVED)
            lease->handlers->lost(lease->data, "INTERRUPTED", "the runner left the cell");
        else if (lease)
            (news == VR_NODE_ONLINE ? lease->handlers->online : lease->handlers->offline)(lease->data);
    }
}

void vr_leases_leave_cloud(const VrCellCloud *cloud, const char *reason)
{
    g_autoptr(GList) leases = g_hash_table_get_values(cloud->cell->leases);
    g_autoptr(GPtrArray) ids = ids_of(leases);
    for (guint i = 0; i < ids->len; i++) {
        const VrLease *lease = g_hash_table_lookup(cloud->cell->leases, ids->pdata[i]);
        if (lease && lease->cloud == cloud)
            lease->handlers->lost(lease->data, "INTERRUPTED", reason);
    }
}
