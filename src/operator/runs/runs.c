#include "run.h"

#include "assignment.h"
#include "operator/api/api.h"
#include "operator/auth/auth.h"
#include "operator/jobs/jobs.h"
#include "operator/pipelines/pipelines.h"
#include "operator/stats/stats.h"
#include "run_calls.h"
#include "run_files.h"
#include "runs_private.h"
#include "storage.h"
#include "varroa/base/text.h"
#include "varroa/model/run.h"
#include "varroa/store/files.h"
#include "varroa/store/ledger.h"
#include "varroa/store/records.h"

#define MAX_QUEUED_PER_TEAM 20000
#define MAX_REQUEUES 5

/* How far a run had got when its writes were queued. */
typedef struct {
    VrRun *run;
    int64_t log_length;
    bool finished;
} Progress;

static bool goes_before(const VrRun *run, const VrRun *other)
{
    if (run->priority != other->priority)
        return run->priority < other->priority;
    return run->sequence != other->sequence
               ? run->sequence < other->sequence
               : vr_json_int(run->document, "part") < vr_json_int(other->document, "part");
}

static int compare_places(const void *run, const void *other)
{
    return goes_before(run, other) ? -1 : goes_before(other, run);
}

/* The tree finds the place, and the list is what the scheduler walks. */
static void enqueue(VrRun *run)
{
    run->tenant->runs->order = run->tenant->runs->order ?: g_tree_new(compare_places);
    GTreeNode *ahead = g_tree_node_previous(g_tree_insert_node(run->tenant->runs->order, run, &run->place));
    g_queue_insert_after_link(&run->tenant->runs->waiting, ahead ? g_tree_node_value(ahead) : NULL,
                              &run->place);
    run->tenant->runs->waiting_of_kind[run->demand.kind]++;
    run->tenant->runs->waiting_nested += run->demand.nested;
}

static void dequeue(VrRun *run)
{
    g_tree_remove(run->tenant->runs->order, run);
    g_queue_unlink(&run->tenant->runs->waiting, &run->place);
    run->tenant->runs->waiting_of_kind[run->demand.kind]--;
    run->tenant->runs->waiting_nested -= run->demand.nested;
}

static char *key_for(const char *team_uid, const char *idempotency_key)
{
    return idempotency_key ? g_strconcat(team_uid, " ", idempotency_key, NULL) : NULL;
}

VrRun *vr_run_with_key(const VrOperator *op, const char *team_uid, const char *key)
{
    g_autofree char *whole = key_for(team_uid, key);
    return g_hash_table_lookup(op->runs->by_key, whole);
}

const char *vr_run_attempt_id(const VrRun *run)
{
    return vr_json_str(run->document, "attemptId") ?: run->id;
}

const char *vr_run_node_name(const VrRun *run)
{
    return vr_json_text(run->document, "node");
}

VrRun *vr_run_new(VrOperator *op, const char *team_uid, json_t *document, json_t *request,
                  VrStepRequest *step_request)
{
    VrRun *run = g_new(VrRun, 1);
    const char *label = vr_json_text(request, "label");
    *run = (VrRun){.demand = {vr_json_text(document, "tenant"), label, vr_label_expr_parse(label, NULL)},
                   .op = op,
                   .id = vr_json_text(document, "id"),
                   .team_uid = g_strdup(team_uid),
                   .key = key_for(team_uid, vr_json_str(request, "idempotencyKey")),
                   .priority = vr_json_int(request, "priority"),
                   .number = vr_json_int(document, "number"),
                   .sequence = step_request ? step_request->pipeline->sequence : ++op->runs->last_sequence,
                   .document = json_incref(document),
                   .request = json_incref(request),
                   .tenant = vr_fleet_tenant(op, vr_json_text(document, "tenant")),
                   .step_request = step_request,
                   .place.data = run};
    vr_demand_describe(&run->demand, request, run->tenant->nodes);
    run->demand.kind = step_request                  ? VR_DEMAND_ALLOCATION
                       : vr_run_is_pipeline(request) ? VR_DEMAND_PIPELINE
                                                     : VR_DEMAND_COMMAND;
    run->demand.nested = vr_json_at(request, "order.ask") != NULL;
    if (!step_request)
        g_hash_table_insert(op->runs->by_id, (void *)run->id, run);
    if (run->key)
        g_hash_table_insert(op->runs->by_key, run->key, run);
    enqueue(run);
    if (vr_json_at(request, "order"))
        vr_job_admit(run);
    return run;
}

void vr_run_free(void *data)
{
    VrRun *run = data;
    if (run->key)
        g_hash_table_remove(run->op->runs->by_key, run->key);
    g_free(run->key);
    g_clear_pointer(&run->step_requests, g_hash_table_unref);
    json_decref(run->notes);
    json_decref(run->checkpoint);
    json_decref(run->bindings);
    g_clear_pointer(&run->arriving, g_byte_array_unref);
    vr_label_expr_free(run->demand.label);
    json_decref(run->document);
    json_decref(run->request);
    json_decref(run->phase);
    g_free(run->team_uid);
    g_free(run->cell_instance);
    g_free(run->guard);
    g_free(run);
}

static void stamp(json_t *document, const char *field)
{
    g_autofree char *now = vr_time_format_precise(vr_wall_ms());
    vr_json_put_str(document, field, now);
}

VrRun *vr_run_whole(const VrRun *run)
{
    return run->step_request ? run->step_request->pipeline : (VrRun *)run;
}

const char *vr_run_job_key(const VrRun *run)
{
    return vr_json_str(run->request, "names.key") ?: vr_json_text(run->document, "job");
}

void vr_run_save(const VrRun *run)
{
    vr_events_touch_run(run);
    if (run->demand.kind != VR_DEMAND_ALLOCATION)
        vr_ledger_update_run(run->op->store, run->document);
}

void vr_run_keep(VrRun *run, bool kept)
{
    vr_json_put(run->document, "kept", kept ? json_true() : NULL);
    vr_run_save(run);
}

void vr_run_record(const VrRun *run)
{
    json_auto_t *record =
        json_pack("{ss* sI sI sO* sb}", "cellInstance", run->node ? run->cell_instance : NULL, "generation",
                  (json_int_t)run->generation, "logLength", (json_int_t)run->log_received, "checkpoint",
                  run->checkpoint, "superseded", run->superseded);
    if (run->step_request)
        vr_allocation_record(run, record);
    else
        vr_records_put(run->op->store, run->id, "run", record);
}

void vr_run_occupy(VrRun *run, VrFleetNode *node, const char *cell_instance, int64_t generation)
{
    dequeue(run);
    g_queue_push_tail_link(&run->op->runs->running, &run->place);
    run->node = node;
    g_hash_table_insert(run->op->runs->by_attempt, (void *)vr_run_attempt_id(run), run);
    vr_str_set(&run->cell_instance, cell_instance);
    run->generation = generation;
    run->tenant->runs->running += vr_demand_is_capped(&run->demand);
    vr_node_take(&node->view);
}

/* The record is the intent: the cell hears of the run only once it is on disk. */
void vr_run_start(VrRun *run, VrFleetNode *node)
{
    vr_run_occupy(run, node, vr_json_text(vr_cell_state(run->op, node->cell)->hello, "instance"),
                  node->generation);
    vr_json_put_str(run->document, "state", "RUNNING");
    if (run->demand.kind == VR_DEMAND_PIPELINE)
        vr_pipeline_begin(run);
    else
        vr_json_put(run->document, "node",
                    node->cloud ? json_sprintf("%s-%s", node->view.name, vr_run_attempt_id(run))
                                : json_string(node->view.name));
    vr_json_put_str(run->document, "cloud", node->cloud ? node->owner->name : NULL);
    stamp(run->document, "startedAt");
    vr_usage_count_start(run);
    vr_json_put(run->document, "startDelay",
                json_pack("{sI}", "queueMs",
                          (json_int_t)MAX(
                              vr_wall_ms() - vr_time_parse(vr_json_str(run->document, "submittedAt")), 0)));
    vr_run_save(run);
    vr_run_record(run);
    vr_assignment_publish(run);
    if (run->step_request)
        vr_allocation_granted(run);
}

unsigned vr_tenant_cap(const VrOperator *op, const VrTenant *tenant)
{
    const json_t *team = vr_registry_get(op, &vr_kind_team, NULL, tenant->name);
    return (unsigned)vr_json_int(team, "spec.pipelines.maxConcurrentBuilds") ?: UINT_MAX;
}

static void add_lane(VrOperator *op, GArray *lanes, VrTenant *tenant, const GList *demands)
{
    unsigned cap = demands ? vr_tenant_cap(op, tenant) : 0;
    const VrLane lane = {demands, tenant->nodes, cap - MIN(cap, tenant->runs->running),
                         tenant->runs->waiting_of_kind[VR_DEMAND_PIPELINE] > 0 ? &tenant->home.view : NULL,
                         tenant->runs->waiting_of_kind[VR_DEMAND_ALLOCATION] + tenant->runs->waiting_nested >
                             0};
    if (lane.most > 0 || lane.has_allocations)
        g_array_append_val(lanes, lane);
}

static void schedule(const GArray *lanes)
{
    g_autoptr(GArray) grants = vr_schedule((const VrLane *)lanes->data, lanes->len);
    for (guint i = 0; i < grants->len; i++)
        vr_run_start((VrRun *)g_array_index(grants, VrGrant, i).demand,
                     (VrFleetNode *)g_array_index(grants, VrGrant, i).node);
}

void vr_runs_schedule_changed(VrOperator *op)
{
    g_autoptr(GArray) lanes = g_array_new(FALSE, FALSE, sizeof(VrLane));
    VrTenant *tenant;
    vr_table_foreach (vr_fleet_tenants(op), tenant) {
        if (!tenant->changed)
            continue;
        vr_places_return(tenant);
        add_lane(op, lanes, tenant, tenant->runs->waiting.head);
        tenant->changed = false;
    }
    schedule(lanes);
    vr_places_resume(op);
}

/* Whatever waited before still cannot start, so a long queue does not slow a submit. */
static VrRun *try_to_start(VrRun *run)
{
    vr_events_touch_run(run);
    g_autoptr(GArray) lanes = g_array_new(FALSE, FALSE, sizeof(VrLane));
    const GList only = {.data = run};
    add_lane(run->op, lanes, run->tenant, &only);
    schedule(lanes);
    return run;
}

VrRun *vr_run_add_allocation(VrStepRequest *step_request, json_t *request)
{
    const VrRun *whole = step_request->pipeline;
    g_autofree char *id = vr_run_id_new();
    vr_json_put(whole->notes, "parts", json_integer(vr_json_int(whole->notes, "parts") + 1));
    json_auto_t *document =
        json_pack("{ss sO ss sn ss sn sn s[] s{si si si} ss sO*}", "id", id, "part",
                  json_object_get(whole->notes, "parts"), "state", "QUEUED", "result", "reason", "",
                  "exitCode", "node", "stages", "tests", "passed", 0, "failed", 0, "skipped", 0, "label",
                  vr_json_text(request, "label"), "image", json_object_get(request, "image"));
    for (const char *const *field = (const char *[]){"tenant", "number", "priority", "job", NULL}; *field;
         field++)
        json_object_set(document, *field, json_object_get(whole->document, *field));
    stamp(document, "submittedAt");
    return try_to_start(vr_run_new(whole->op, whole->team_uid, document, request, step_request));
}

VrRun *vr_run_submit(VrOperator *op, const json_t *team, json_t *request, const char *submitter,
                     const char *retry_of, GError **error)
{
    VrTenant *tenant = vr_fleet_tenant(op, vr_object_name(team));
    if (!vr_json_at(request, "jenkinsPath") && !vr_check_on_embedded_cell(team, "builds are started", error))
        return NULL;
    if (!vr_json_at(request, "jenkinsPath") && !vr_storage_check_disk(op, 0, error))
        return NULL;
    if (tenant->runs->waiting.length + tenant->runs->idle >= MAX_QUEUED_PER_TEAM) {
        vr_fail(error, VR_ERROR_FORBIDDEN, "team %s is at its limit of %d queued runs; wait, or cancel some",
                tenant->name, MAX_QUEUED_PER_TEAM);
        return NULL;
    }
    g_autofree char *id = vr_run_id_new();
    json_auto_t *document = json_pack(
        "{ss ss sI ss sn ss sn sn s[] s{si si si} so ss ss}", "id", id, "tenant", tenant->name, "number",
        (json_int_t)(vr_json_at(request, "order") ? 0 : vr_next_build_number(op, tenant->uid, NULL)), "state",
        "QUEUED", "result", "reason", "", "exitCode", "node", "stages", "tests", "passed", 0, "failed", 0,
        "skipped", 0, "command", json_incref(json_object_get(request, "command")) ?: json_array(), "label",
        vr_json_text(request, "label"), "submittedBy", submitter);
    for (const char *const *field = (const char *[]){"priority", "image", "repositories", NULL}; *field;
         field++)
        vr_json_put(document, *field, json_incref(json_object_get(request, *field)));
    if (vr_run_is_pipeline(request)) {
        vr_json_put_str(document, "job", vr_json_str(request, "job") ?: "pipeline");
        vr_json_put_str(document, "file", vr_json_str(request, "file") ?: "Jenkinsfile");
    }
    if (vr_json_at(request, "order"))
        vr_job_document(op, tenant, request, document);
    vr_json_put_str(document, "retryOf", retry_of);
    stamp(document, "submittedAt");
    vr_ledger_add_run(op->store, tenant->uid, document, request);
    return try_to_start(vr_run_new(op, tenant->uid, document, request, NULL));
}

static void on_durable(void *data, const GError *stall)
{
    g_autofree Progress *progress = data;
    VrRun *run = progress->run;
    if (!stall)
        run->log_durable = progress->log_length;
    vr_run_wake_readers(run, progress->finished);
    if (!progress->finished)
        return;
    vr_storage_settle_run(run);
    g_queue_remove(&run->op->runs->ending, run);
    g_hash_table_remove(run->op->runs->by_id, run->id);
}

static void await_disk(VrRun *run, bool finished)
{
    Progress progress = {run, vr_run_log_length(run), finished};
    vr_store_after_commit(run->op->store, true, on_durable, g_memdup2(&progress, sizeof progress));
}

void vr_run_advance_log(VrRun *run, int64_t bytes)
{
    run->log_received += bytes;
    vr_run_record(run);
    await_disk(run, false);
}

static void vacate(VrRun *run)
{
    vr_assignment_withdraw(run);
    g_hash_table_remove(run->op->runs->by_attempt, vr_run_attempt_id(run));
    g_queue_unlink(&run->op->runs->running, &run->place);
    run->tenant->runs->running -= vr_demand_is_capped(&run->demand);
    run->tenant->changed = true;
    for (guint i = 0; run->node->cloud && i < run->node->cloud->nodes->len; i++) {
        const VrFleetNode *cloud_node = run->node->cloud->nodes->pdata[i];
        if (cloud_node->tenant)
            cloud_node->tenant->changed = true;
    }
    vr_node_give_back(&run->node->view);
    run->node = NULL;
    run->resumed = false;
    g_clear_pointer(&run->checkpoint, json_decref);
    g_clear_pointer(&run->bindings, json_decref);
    g_clear_pointer(&run->arriving, g_byte_array_unref);
    g_clear_pointer(&run->phase, json_decref);
    g_clear_pointer(&run->guard, g_free);
}

static void weigh_files(const VrRun *run)
{
    bool has_artifacts = vr_json_at(run->document, "artifacts") != NULL;
    if (!has_artifacts && run->pack_promised > 0)
        vr_store_remove_file(run->op->store, VR_FILE_ARTIFACT_PACK, run->id);
    vr_ledger_weigh_run(run->op->store, run->id, vr_run_log_length(run),
                        has_artifacts ? run->pack_length : 0);
}

void vr_run_finish(VrRun *run, const char *result, const char *reason, int exit_code)
{
    const char *refused = vr_json_str(run->document, "artifactsRefused");
    g_autofree char *refusal = refused ? g_strconcat("the artifacts were not kept: ", refused, NULL) : NULL;
    if (refusal && (vr_str_equal(result, "SUCCESS") || vr_str_equal(result, "UNSTABLE"))) {
        result = "FAILURE";
        reason = refusal;
    }
    /* Once a cancel was acknowledged, the run is aborted even if its command won the race. */
    const char *cancelled = vr_json_str(run->document, "cancelReason");
    result = run->superseded ? "NOT_BUILT" : cancelled ? "ABORTED" : result;
    if (run->step_requests)
        vr_pipeline_end(run, result);
    vr_json_put_str(run->document, "state", "FINISHED");
    vr_json_put_str(run->document, "result", result);
    vr_json_put_str(run->document, "reason", cancelled ?: reason ?: "");
    vr_json_put(run->document, "exitCode", exit_code >= 0 ? json_integer(exit_code) : json_null());
    vr_json_put(run->document, "logBytes", json_integer(vr_run_log_length(run)));
    vr_json_put(run->document, "awaitsApproval", NULL);
    stamp(run->document, "finishedAt");
    vr_run_save(run);
    vr_statistics_count_run(run);

    if (run->node)
        vacate(run);
    else
        dequeue(run);
    if (run->job)
        vr_job_release(run);
    run->tenant = NULL;
    if (run->step_request) {
        vr_allocation_ended(run);
        vr_loop_post(run->op->loop, vr_run_free, run);
        return;
    }
    if (run->demand.kind == VR_DEMAND_PIPELINE)
        g_queue_push_tail(&run->op->runs->ending, run);
    weigh_files(run);
    vr_records_remove(run->op->store, run->id);
    vr_run_answer_waiters(run);
    await_disk(run, true);
}

bool vr_run_requeue(VrRun *run, const char *cause)
{
    int64_t requeues = vr_json_int(run->document, "requeues");
    if (requeues >= MAX_REQUEUES || vr_json_at(run->document, "cancelReason"))
        return false;
    vacate(run);
    enqueue(run);
    g_autofree char *attempt = vr_run_id_new();
    vr_json_put_str(run->document, "state", "QUEUED");
    vr_json_put(run->document, "node", json_null());
    vr_json_put(run->document, "cloud", NULL);
    vr_json_put(run->document, "startedAt", NULL);
    vr_json_put(run->document, "startDelay", NULL);
    vr_json_put(run->document, "requeues", json_integer(requeues + 1));
    vr_json_put_str(run->document, "requeueReason", cause);
    vr_json_put_str(run->document, "attemptId", attempt);
    vr_run_save(run);
    vr_run_record(run);
    return true;
}

static void stop(VrRun *run, const char *reason, bool superseded)
{
    if (vr_json_at(run->document, "cancelReason"))
        return;
    run->superseded = superseded;
    vr_json_put_str(run->document, "cancelReason", reason);
    if (!run->node) {
        vr_run_finish(run, "ABORTED", reason, -1);
        return;
    }
    vr_run_save(run);
    vr_run_record(run);
    vr_assignment_publish(run);
}

void vr_run_cancel(VrRun *run, const char *by_whom)
{
    g_autofree char *reason = g_strconcat("cancelled by ", by_whom, NULL);
    stop(run, reason, false);
}

void vr_run_supersede(VrRun *run, const VrRun *newer)
{
    g_autofree char *reason = g_strdup_printf("superseded by #%" G_GINT64_FORMAT, newer->number);
    stop(run, reason, true);
}

void vr_runs_interrupt_on_node(VrOperator *op, const VrFleetNode *node, const char *reason)
{
    bool is_used = node->view.busy > 0 || (node->tenant && node->tenant->runs->idle > 0);
    g_autoptr(GList) running = is_used ? g_list_copy(op->runs->running.head) : NULL;
    for (const GList *entry = running; entry; entry = entry->next) {
        if (((VrRun *)entry->data)->node == node)
            vr_run_finish(entry->data, "INTERRUPTED", reason, -1);
    }
}

/* A pipeline ends its node allocations, which then have no node. */
void vr_runs_interrupt_on_cell(VrOperator *op, const char *cell, const char *reason)
{
    g_autoptr(GList) running = g_list_copy(op->runs->running.head);
    for (const GList *entry = running; entry; entry = entry->next) {
        VrRun *run = entry->data;
        if (run->node && vr_str_equal(run->node->cell, cell))
            vr_run_finish(run, "INTERRUPTED", reason, -1);
    }
}

void vr_runs_end_for_tenant(VrOperator *op, VrTenant *tenant, const char *reason)
{
    vr_runs_interrupt_on_node(op, &tenant->home, reason);
    while (tenant->runs->waiting.head)
        vr_run_finish(tenant->runs->waiting.head->data, "ABORTED", reason, -1);
    for (guint i = 0; i < tenant->nodes->len; i++)
        vr_runs_interrupt_on_node(op, tenant->nodes->pdata[i], reason);
}
