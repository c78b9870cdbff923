/* A run's files: its source before the command, and its results after it. */
#include "cell/attempt/artifact_names.h"
#include "command_run.h"
#include "varroa/base/file.h"

void vr_execution_record_readiness(VrExecution *execution)
{
    execution->prepared = vr_uplink_mark(execution->uplink, NULL);
    vr_execution_enter(execution, STAGE_RECORDING);
}

static void on_unpacked(void *data, const VrChoreResult *result)
{
    VrExecution *execution = data;
    execution->chore = NULL;
    if (result->outcome == VR_CHORE_DONE) {
        vr_fd_close(g_steal_fd(&execution->tree));
        vr_execution_record_readiness(execution);
    } else if (result->outcome == VR_CHORE_LOST) {
        vr_execution_lose_sight(execution, result->fault);
    } else if (result->outcome == VR_CHORE_REFUSED) {
        vr_execution_set_result(execution, "FAILURE",
                                g_strdup_printf("%s cannot unpack the files: %s",
                                                vr_lease_node_name(execution->lease), result->fault));
        vr_execution_conclude(execution);
    } else {
        vr_execution_note_fault(execution, result->fault);
        vr_execution_conclude(execution);
    }
}

static void on_fetched(void *data, int tree, json_t *commits, const GError *error)
{
    VrExecution *execution = data;
    execution->source = NULL;
    execution->tree = tree;
    vr_json_put(execution->ending, "repositories", json_deep_copy(commits));
    if (error)
        vr_execution_conclude_as(execution, error->code == VR_ERROR_FAILED ? "INTERRUPTED" : "FAILURE",
                                 error->message);
    else
        vr_execution_enter(execution, STAGE_UNPACKING);
}

void vr_execution_fetch(VrExecution *execution)
{
    vr_lease_time_phase(execution->lease, "checkout");
    vr_execution_set_phase(execution, "CheckingOut", "its files are being fetched");
    execution->source = vr_source_fetch(execution->cell, execution->entry, execution->uplink, execution->log,
                                        on_fetched, execution);
    vr_source_say_once(execution->source, execution->fetch_notes);
    vr_execution_enter(execution, STAGE_FETCHING);
}

void vr_execution_unpack(VrExecution *execution)
{
    execution->has_state_there = true;
    execution->chore = vr_machine_unpack(vr_lease_files_machine(execution->lease),
                                         &(VrPlace){execution->lease->root, execution->id}, execution->tree,
                                         on_unpacked, execution);
}

/* Results that were asked for and say nothing are no sign that the tests passed. */
static bool has_tests(const json_t *report)
{
    return vr_json_int(report, "tests.passed") + vr_json_int(report, "tests.failed") +
               vr_json_int(report, "tests.skipped") >
           0;
}

static void judge_reports(VrExecution *execution, const VrBundle *bundle)
{
    if (vr_json_at(bundle->report, "broken")) {
        g_autofree char *cause =
            g_strconcat(vr_json_text(json_array_get(vr_json_at(bundle->report, "broken.items"), 0), "path"),
                        " is a broken report", NULL);
        vr_execution_note_shortfall(execution, cause);
    } else if (!bundle->report && json_array_size(json_object_get(execution->entry, "results")) > 0) {
        vr_execution_note_shortfall(execution, "none of the files that --results matches is a report");
    } else if (bundle->report && !bundle->has_analysis && !has_tests(bundle->report)) {
        vr_execution_note_shortfall(execution, "the reports that --results matches have no test in them");
    }
}

static void on_bundle_sent(void *data, json_t *index, const char *refusal)
{
    VrExecution *execution = data;
    vr_artifact_names_mask(index, vr_build_log_masks(execution->log), NULL);
    if (refusal)
        vr_build_log_note(execution->log, "%s", refusal);
    else if (json_array_size(index) > 0)
        vr_uplink_post(execution->uplink, "artifacts", json_pack("{sO}", "items", index));
}

static void on_collected(void *data, const char *lost, VrBundle *bundle)
{
    VrExecution *execution = data;
    if (lost) {
        g_clear_pointer(&execution->collection, vr_collection_free);
        vr_execution_lose_sight(execution, lost);
        return;
    }
    for (guint i = 0; i < bundle->notes->len; i++)
        vr_build_log_note(execution->log, "%s", (const char *)bundle->notes->pdata[i]);
    int64_t failed = vr_json_int(bundle->report, "tests.failed");
    const char *reason = vr_json_str(execution->ending, "reason");
    if (failed > 0)
        vr_execution_set_result(execution, execution->exit_code == 0 ? "UNSTABLE" : "FAILURE",
                                g_strdup_printf("%s%s%" G_GINT64_FORMAT " test%s failed", reason ?: "",
                                                reason ? "; " : "", failed, failed == 1 ? "" : "s"));
    if (bundle->shortfall)
        vr_execution_note_shortfall(execution, bundle->shortfall);
    else
        judge_reports(execution, bundle);

    vr_uplink_send_bundle(execution->uplink, g_steal_fd(&bundle->file), 0, bundle->length,
                          json_incref(bundle->index), on_bundle_sent, execution);
    if (bundle->report)
        vr_uplink_post_report(execution->uplink, json_incref(bundle->report), bundle->report_part);
    vr_execution_conclude(execution);
}

void vr_execution_collect(VrExecution *execution)
{
    if (execution->exit_code < 0 ||
        (!vr_json_at(execution->entry, "results") && !vr_json_at(execution->entry, "artifacts"))) {
        vr_execution_conclude(execution);
        return;
    }
    vr_execution_set_phase(execution, "Collecting", "its results are being collected");
    const VrCollectionSpec spec = {.place = {execution->lease->root, execution->id},
                                   .reports = json_object_get(execution->entry, "results"),
                                   .others = json_object_get(execution->entry, "artifacts"),
                                   .masks = vr_build_log_masks(execution->log),
                                   .budget = vr_json_int(execution->entry, "storageBudget")};
    execution->collection = vr_collection_start(execution->cell, vr_lease_files_machine(execution->lease),
                                                &spec, on_collected, execution);
}
