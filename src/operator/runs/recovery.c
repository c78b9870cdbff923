/* Taking runs up again: in a new operator process, and in a new process of their cell. */
#include "assignment.h"
#include "operator/pipelines/pipelines.h"
#include "runs_private.h"
#include "varroa/base/text.h"
#include "varroa/model/run.h"
#include "varroa/store/ledger.h"
#include "varroa/store/records.h"
#include "varroa/store/upkeep.h"

static VrFleetNode *find_node(const VrRun *run)
{
    const char *cloud = vr_json_str(run->document, "cloud");
    if (run->demand.kind == VR_DEMAND_PIPELINE)
        return &run->tenant->home;
    for (guint i = 0; i < run->tenant->nodes->len; i++) {
        VrFleetNode *node = run->tenant->nodes->pdata[i];
        if (cloud ? node->cloud && vr_str_equal(node->owner->name, cloud)
                  : !node->cloud && vr_str_equal(node->view.name, vr_run_node_name(run)))
            return node;
    }
    return NULL;
}

static void interrupt(VrRun *run, const char *reason)
{
    /* Only a pipeline that has begun has its open stages closed. */
    if (run->demand.kind == VR_DEMAND_PIPELINE)
        vr_pipeline_begin(run);
    vr_run_finish(run, "INTERRUPTED", reason, -1);
}

/* Since the backup it may have run, or been cancelled. Its steps may have been cleared from their nodes. */
static void end_restored(VrRun *run, const json_t *record)
{
    static const char reason[] = "the server was restored from a backup";
    run->log_durable = run->log_received = vr_json_int(record, "logLength");
    if (vr_json_at(run->document, "startedAt"))
        interrupt(run, reason);
    else
        vr_run_finish(run, "INTERRUPTED", reason, -1);
}

/* Its cell may still have it in hand. If not, the cell's next process is handed it. */
static bool restore(VrRun *run, const json_t *record)
{
    run->log_durable = run->log_received = vr_json_int(record, "logLength");
    if (!vr_str_equal(vr_json_str(run->document, "state"), "RUNNING"))
        return false;
    VrFleetNode *node = find_node(run);
    if (!node || !node->cell || node->generation != vr_json_int(record, "generation")) {
        interrupt(run, "its node was gone when Varroa started again");
        return false;
    }
    vr_run_occupy(run, node, vr_json_text(record, "cellInstance"), node->generation);
    run->checkpoint = json_incref(json_object_get(record, "checkpoint"));
    run->superseded = vr_json_bool(record, "superseded");
    /* Its process may have been handed it just before the crash, and not have heard. */
    run->resumed = true;
    return true;
}

void vr_allocation_restore(VrStepRequest *step_request, const json_t *record)
{
    const VrRun *whole = step_request->pipeline;
    step_request->allocation = vr_run_new(whole->op, whole->team_uid, json_object_get(record, "document"),
                                          json_object_get(record, "request"), step_request);
    if (restore(step_request->allocation, record)) {
        vr_assignment_publish(step_request->allocation);
        vr_allocation_granted(step_request->allocation);
    } else if (step_request->allocation) {
        vr_step_request_note_wait(step_request);
    }
}

static bool load_run(VrOperator *op, const json_t *row, GPtrArray *step_requests, GError **error)
{
    if (!g_hash_table_contains(vr_fleet_tenants(op), vr_json_text(row, "run.tenant")))
        return vr_fail(error, VR_ERROR_FAILED,
                       "the database is damaged: run %s belongs to no team; restore it from a backup",
                       vr_json_text(row, "run.id"));
    VrRun *run = vr_run_new(op, vr_json_text(row, "teamUid"), json_object_get(row, "run"),
                            json_object_get(row, "input"), NULL);
    bool is_restored = vr_store_counter(op->store, VR_RESTORED_COUNTER);
    if (!is_restored && !vr_json_at(run->document, "startedAt") && !vr_json_at(run->document, "requeues"))
        return true;
    json_auto_t *records = vr_records_load(op->store, run->id, error);
    if (records && is_restored) {
        end_restored(run, json_object_get(records, "run"));
        return true;
    }
    if (!records || !restore(run, json_object_get(records, "run")))
        return records != NULL;
    run->bindings = json_incref(vr_json_at(records, "credentials.bindings"));
    if (run->demand.kind == VR_DEMAND_PIPELINE) {
        vr_pipeline_begin(run);
        vr_step_requests_load(run, records, step_requests);
        vr_place_restore(run);
    }
    vr_assignment_publish(run);
    return true;
}

bool vr_runs_load(VrOperator *op, GError **error)
{
    json_auto_t *rows = vr_ledger_unfinished_runs(op->store, error);
    g_autoptr(GPtrArray) step_requests = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(rows); i++) {
        if (!load_run(op, json_array_get(rows, i), step_requests, error))
            return false;
    }
    vr_step_requests_resume(step_requests);
    if (rows && vr_store_counter(op->store, VR_RESTORED_COUNTER))
        vr_store_set_counter(op->store, VR_RESTORED_COUNTER, 0);
    return rows != NULL;
}

void vr_runs_hand_over(VrOperator *op, const char *cell, const char *instance)
{
    for (const GList *entry = op->runs->running.head; entry; entry = entry->next) {
        VrRun *run = entry->data;
        if (!vr_str_equal(run->node->cell, cell) || vr_str_equal(run->cell_instance, instance))
            continue;
        vr_str_set(&run->cell_instance, instance);
        run->resumed = true;
        run->pack_received = 0;
        g_clear_pointer(&run->phase, json_decref);
        vr_run_record(run);
        vr_assignment_publish(run);
    }
}
