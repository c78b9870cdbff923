#include <criterion/criterion.h>

#include "fakes/fake_clock.h"
#include "fakes/fake_operator.h"
#include "operator/pipelines/pipelines.h"
#include "operator/runs/runs.h"
#include "varroa/model/run.h"

static VrOperator *op;

static void set_up(void)
{
    op = fake_operator_new();
    fake_operator_add_team(op, "payments", "");
}

static void tear_down(void)
{
    fake_operator_free(op);
}

TestSuite(operator_runs, .init = set_up, .fini = tear_down);

static VrRun *submit(const char *text)
{
    json_auto_t *input = fake_json(text);
    json_auto_t *request = vr_run_request_check(input, NULL);
    VrRun *run = vr_run_submit(op, vr_registry_get(op, &vr_kind_team, NULL, "payments"), request, "tester",
                               NULL, NULL);
    cr_assert(run);
    return run;
}

static VrRun *submit_command(void)
{
    return submit("{'command': ['true']}");
}

static VrRun *submit_pipeline(void)
{
    vr_fleet_tenant(op, "payments")->home.view.online = true;
    return submit("{'script': 'echo 1'}");
}

static VrFleetNode *add_runner(void)
{
    return fake_operator_add_runner(op, "box", "payments");
}

static void finish(VrRun *run, VrResult result)
{
    vr_run_finish(run, result, NULL, result == VR_RESULT_SUCCESS ? 0 : 1);
    vr_runs_schedule_changed(op);
}

static void ask(VrRun *pipeline, const char *text)
{
    json_auto_t *request = fake_json(text);
    cr_assert(vr_step_requests_add(pipeline, request, NULL));
}

static const char *wait_code(const VrRun *run)
{
    g_auto(VrWaitReason) reason = vr_run_explain(run, false);
    return reason.code;
}

Test(operator_runs, each_state_has_its_time)
{
    VrRun *run = submit_command();
    cr_expect_eq(run->status.state, VR_RUN_QUEUED);
    cr_expect_eq(run->status.started_at, 0);
    fake_clock_advance(op->loop, 700);
    add_runner();
    cr_assert_eq(run->status.state, VR_RUN_RUNNING);
    cr_expect_eq(vr_json_int(run->status.start_delay, "queueMs"), 700);
    fake_clock_advance(op->loop, 50);
    finish(run, VR_RESULT_FAILURE);
    cr_expect_eq(run->status.state, VR_RUN_FINISHED);
    cr_expect_eq(run->status.finished_at, FAKE_CLOCK_WALL_MS + 750);
    cr_expect_eq(run->status.exit_code, 1);
}

Test(operator_runs, a_lower_priority_starts_first_and_then_the_older)
{
    VrRun *old = submit_command(), *young = submit_command();
    VrRun *urgent = submit("{'command': ['true'], 'priority': 0}");
    add_runner();
    cr_assert(urgent->node && !old->node && !young->node);
    finish(urgent, VR_RESULT_SUCCESS);
    cr_expect(old->node && !young->node);
}

Test(operator_runs, a_cancel_outranks_a_command_that_won_the_race)
{
    add_runner();
    VrRun *run = submit_command();
    vr_run_cancel(run, "tester");
    cr_expect_eq(run->status.state, VR_RUN_RUNNING);
    cr_expect_not(vr_run_requeue(run, "no room"));
    finish(run, VR_RESULT_SUCCESS);
    cr_expect_eq(run->status.result, VR_RESULT_ABORTED);
    cr_expect_str_eq(run->status.reason, "cancelled by tester");
}

Test(operator_runs, a_superseded_run_is_not_built)
{
    VrRun *older = submit_command();
    vr_run_supersede(older, submit_command());
    cr_expect_eq(older->status.result, VR_RESULT_NOT_BUILT);
    cr_expect_str_eq(older->status.reason, "superseded by #2");
}

Test(operator_runs, refused_artifacts_fail_a_run_that_passed)
{
    add_runner();
    VrRun *run = submit_command();
    run->status.artifacts_refused = g_strdup("no room");
    finish(run, VR_RESULT_SUCCESS);
    cr_expect_eq(run->status.result, VR_RESULT_FAILURE);
    cr_expect_str_eq(run->status.reason, "the artifacts were not kept: no room");
}

Test(operator_runs, a_run_is_requeued_five_times_under_new_ids)
{
    add_runner();
    VrRun *run = submit_command();
    for (int i = 0; i < 5; i++) {
        g_autofree char *attempt = g_strdup(vr_run_attempt_id(run));
        cr_assert(vr_run_requeue(run, "no room"));
        cr_expect(!run->status.node && !run->status.started_at && !run->status.start_delay);
        vr_runs_schedule_changed(op);
        cr_expect_null(vr_run_with_attempt(op, attempt));
        cr_expect_eq(vr_run_with_attempt(op, vr_run_attempt_id(run)), run);
    }
    cr_expect_not(vr_run_requeue(run, "no room"));
}

Test(operator_runs, a_restart_keeps_each_run_where_it_was)
{
    add_runner();
    g_autofree char *running = g_strdup(submit_command()->id), *queued = g_strdup(submit_command()->id);
    json_auto_t *before = vr_run_status_to_json(&vr_run_find(op, running)->status);
    op = fake_operator_restart(op);
    const VrRun *run = vr_run_find(op, running);
    json_auto_t *after = vr_run_status_to_json(&run->status);
    cr_expect(json_equal(before, after));
    cr_assert(run->node && run->resumed);
    cr_expect_eq(run->node->view.busy, 1);
    cr_expect_eq(vr_runs_waiting(run->tenant)->head->data, vr_run_find(op, queued));
}

static GString *heard;

static void hear_start(const VrRun *run)
{
    g_string_append(heard, "started ");
}

static void hear_finishing(const VrRun *run)
{
    g_string_append(heard, run->node && run->status.result ? "finishing " : "? ");
}

static void hear_finished(const VrRun *run)
{
    g_string_append(heard, !run->node && run->tenant ? "finished" : "?");
}

Test(operator_runs, observers_hear_each_change_once)
{
    static const VrRunObserver observer = {
        .started = hear_start, .finishing = hear_finishing, .finished = hear_finished};
    heard = g_string_new(NULL);
    vr_runs_observe(op, &observer);
    add_runner();
    finish(submit_command(), VR_RESULT_SUCCESS);
    cr_expect_str_eq(heard->str, "started finishing finished");
    g_string_free(heard, TRUE);
}

Test(operator_runs, a_pipeline_that_ends_gives_its_node_back_and_closes_its_stages)
{
    const VrFleetNode *node = add_runner();
    VrRun *run = submit_pipeline();
    json_auto_t *progress = fake_json("{'stages': [{'name': 'a', 'result': 'SUCCESS'}, {'name': 'b'}]}");
    vr_progress_take(run, progress);
    ask(run, "{'id': '1', 'op': 'node', 'label': ''}");
    cr_expect_eq(node->view.busy, 1);
    cr_expect_str_eq(vr_run_node_name(run), node->view.name);
    finish(run, VR_RESULT_INTERRUPTED);
    cr_expect_eq(node->view.busy, 0);
    cr_expect_str_eq(vr_json_text(json_array_get(run->status.stages, 0), "result"), "SUCCESS");
    cr_expect_str_eq(vr_json_text(json_array_get(run->status.stages, 1), "result"), "INTERRUPTED");
}

Test(operator_runs, a_lock_keeps_its_holder_across_a_restart)
{
    static const char lock[] = "{'id': '1', 'op': 'lock', 'resource': 'db'}";
    VrRun *older = submit_pipeline(), *newer = submit_pipeline();
    g_autofree char *waiter = g_strdup(older->id), *holder = g_strdup(newer->id);
    ask(newer, lock);
    ask(older, lock);
    op = fake_operator_restart(op);
    vr_fleet_tenant(op, "payments")->home.view.online = true;
    cr_expect_str_eq(wait_code(vr_run_find(op, waiter)), "Locked");
    vr_step_requests_drop(vr_run_find(op, holder), "1");
    cr_expect_str_eq(wait_code(vr_run_find(op, waiter)), "Running");
}

Test(operator_runs, a_milestone_supersedes_an_older_build_that_is_behind)
{
    VrRun *behind = submit_pipeline(), *level = submit_pipeline(), *newest = submit_pipeline();
    ask(behind, "{'id': '1', 'op': 'milestone', 'ordinal': 0}");
    ask(level, "{'id': '1', 'op': 'milestone', 'ordinal': 0}");
    cr_expect_not(behind->superseded);
    ask(newest, "{'id': '1', 'op': 'milestone', 'ordinal': 1}");
    cr_expect(behind->superseded && level->superseded && !newest->superseded);
}

Test(operator_runs, an_idle_pipeline_gives_its_place_to_the_queue)
{
    fake_operator_add_team(op, "payments", ", 'maxConcurrentBuilds': 1");
    VrRun *first = submit_pipeline(), *second = submit_pipeline();
    cr_expect_str_eq(wait_code(second), "TeamCap");
    vr_place_give_up(first);
    vr_runs_schedule_changed(op);
    cr_expect_eq(second->status.state, VR_RUN_RUNNING);
    ask(first, "{'id': '1', 'op': 'node', 'label': ''}");
    cr_expect_str_eq(wait_code(first), "TeamCap");
    finish(second, VR_RESULT_SUCCESS);
    cr_expect_not(vr_place_is_given_up(first));
}
