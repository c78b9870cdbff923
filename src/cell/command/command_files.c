/* A run's files: its source before the command, and its results after it. */
#include "command_run.h"
#include "varroa/base/file.h"

void vr_command_run_record_readiness(VrCommandRun *run)
{
    if (vr_command_run_awaits_caches(run)) {
        vr_command_run_enter(run, STAGE_RESTORING);
        return;
    }
    run->prepared = vr_uplink_mark(run->uplink, NULL);
    vr_command_run_enter(run, STAGE_RECORDING);
}

static void fail_source(VrCommandRun *run, const GError *error)
{
    vr_attempt_result_set(&run->ending, vr_source_error_result(error), error->message);
    vr_command_run_conclude(run);
}

static void on_unpacked(void *data, const VrNodeOperationResult *result, const GError *error)
{
    VrCommandRun *run = data;
    run->unpacking = NULL;
    if (error) {
        fail_source(run, error);
    } else if (result->outcome == VR_OPERATION_DONE) {
        vr_snapshot_release(run->cell->loop, g_steal_pointer(&run->snapshot));
        vr_command_run_record_readiness(run);
    } else if (result->outcome == VR_OPERATION_LOST) {
        vr_command_run_lose_transfer(run, result->fault);
    } else if (result->outcome == VR_OPERATION_REFUSED) {
        vr_command_run_set_result(run, VR_RESULT_FAILURE,
                                  g_strdup_printf("%s cannot unpack the files: %s",
                                                  vr_node_handle_node_name(run->node_handle), result->fault));
        vr_command_run_conclude(run);
    } else {
        vr_command_run_note_fault(run, result->fault);
        vr_command_run_conclude(run);
    }
}

static void on_fetched(void *data, VrSnapshot *snapshot, json_t *commits, const GError *error)
{
    VrCommandRun *run = data;
    run->source = NULL;
    run->snapshot = snapshot;
    json_decref(run->ending.repositories);
    run->ending.repositories = json_deep_copy(commits);
    if (error)
        fail_source(run, error);
    else if (run->stage == STAGE_FETCHING)
        vr_command_run_enter(run, STAGE_UNPACKING);
}

void vr_command_run_begin_fetch(VrCommandRun *run)
{
    const VrAssignment *assignment = run->assignment;
    const VrSourceSpec spec = {assignment->team_uid, assignment->repositories, assignment->repo_login};
    if (run->source || run->snapshot)
        return;
    run->source = vr_source_fetch(run->cell, &spec, run->uplink, run->log, on_fetched, run);
    vr_source_say_once(run->source, run->fetch_notes);
}

void vr_command_run_fetch(VrCommandRun *run)
{
    vr_node_handle_time_phase(run->node_handle, "checkout");
    vr_command_run_set_phase(run, "CheckingOut", "its files are being fetched");
    vr_command_run_begin_fetch(run);
    vr_command_run_enter(run, run->snapshot ? STAGE_UNPACKING : STAGE_FETCHING);
}

void vr_command_run_unpack(VrCommandRun *run)
{
    run->has_state_there = true;
    run->unpacking = vr_delivery_start(run->node_handle, NULL, run->snapshot, on_unpacked, run);
}

/* Results that were asked for and say nothing are no sign that the tests passed. */
static bool has_tests(const json_t *report)
{
    return vr_json_int(report, "tests.passed") + vr_json_int(report, "tests.failed") +
               vr_json_int(report, "tests.skipped") >
           0;
}

static void judge_reports(VrCommandRun *run, const VrArtifactPack *pack)
{
    if (vr_json_at(pack->report, "broken")) {
        g_autofree char *cause =
            g_strconcat(vr_json_text(json_array_get(vr_json_at(pack->report, "broken.items"), 0), "path"),
                        " is a broken report", NULL);
        vr_command_run_note_shortfall(run, cause);
    } else if (!pack->report && json_array_size(run->assignment->command.results) > 0) {
        vr_command_run_note_shortfall(run, "none of the files that --results matches is a report");
    } else if (pack->report && !pack->has_analysis && !has_tests(pack->report)) {
        vr_command_run_note_shortfall(run, "the reports that --results matches have no test in them");
    }
}

static void on_pack_sent(void *data, json_t *index, const char *refusal)
{
    VrCommandRun *run = data;
    vr_artifact_names_mask(index, vr_build_log_masks(run->log), NULL);
    if (refusal)
        vr_build_log_note(run->log, "%s", refusal);
    else if (json_array_size(index) > 0)
        vr_uplink_post(run->uplink, "artifacts", json_pack("{sO}", "items", index));
}

static void on_collected(void *data, const char *lost, VrArtifactPack *pack)
{
    VrCommandRun *run = data;
    if (lost) {
        g_clear_pointer(&run->collection, vr_collection_free);
        vr_command_run_lose_transfer(run, lost);
        return;
    }
    for (guint i = 0; i < pack->notes->len; i++)
        vr_build_log_note(run->log, "%s", (const char *)pack->notes->pdata[i]);
    int64_t failed = vr_json_int(pack->report, "tests.failed");
    const char *reason = run->ending.reason;
    if (failed > 0)
        vr_command_run_set_result(run, run->ending.exit_code == 0 ? VR_RESULT_UNSTABLE : VR_RESULT_FAILURE,
                                  g_strdup_printf("%s%s%" G_GINT64_FORMAT " test%s failed", reason ?: "",
                                                  reason ? "; " : "", failed, failed == 1 ? "" : "s"));
    if (pack->shortfall)
        vr_command_run_note_shortfall(run, pack->shortfall);
    else
        judge_reports(run, pack);

    vr_uplink_send_pack(run->uplink, g_steal_fd(&pack->file), 0, pack->length, json_incref(pack->index),
                        on_pack_sent, run);
    if (pack->report)
        vr_uplink_post_report(run->uplink, json_incref(pack->report), pack->report_part);
    g_clear_pointer(&run->collection, vr_collection_free);
    vr_command_run_wind_up(run);
}

void vr_command_run_collect(VrCommandRun *run)
{
    bool wants_files = run->assignment->command.results || run->assignment->command.artifacts;
    if (run->ending.exit_code < 0 || !wants_files) {
        vr_command_run_wind_up(run);
        return;
    }
    vr_command_run_set_phase(run, "Collecting", "its results are being collected");
    const VrCollectionSpec spec = {.place = {run->node_handle->root, run->id},
                                   .reports = run->assignment->command.results,
                                   .others = run->assignment->command.artifacts,
                                   .masks = vr_build_log_masks(run->log),
                                   .budget = run->assignment->storage_budget};
    run->collection = vr_collection_start(run->cell, vr_node_handle_files_machine(run->node_handle), &spec,
                                          on_collected, run);
}
