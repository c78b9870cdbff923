/* Getting a node, entering a container on it, and giving either back. */
#include <string.h>

#include "pipeline_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/crypto.h"
#include "varroa/base/text.h"
#include "cell/runners/workspaces.h"

#define MAX_SURVEY_BYTES ((size_t)1 << 20)
#define REPLAY_POLL_MS 50
#define MAX_AGENTS 4096
#define MAX_WORKSPACES 1000 /* of one station */

enum {
    OUTSIDE,
    INSIDE
};

/* A line that names no variable goes on with the value before it. */
static json_t *parse_environment(const char *text)
{
    static const char *const of_the_shell[] = {"PWD", "OLDPWD",    "SHLVL",
                                               "_",   "WORKSPACE", "VARROA_STEP_COOKIE"};
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_auto(GStrv) entries = g_regex_split_simple("\\n(?=[A-Za-z_][\\w().-]*=|\\z)", valid, 0, 0);
    json_t *environment = json_object();
    for (char **entry = entries; *entry; entry++) {
        char *equals = strchr(*entry, '=');
        if (equals)
            json_object_setn_new(environment, *entry, (size_t)(equals - *entry), json_string(equals + 1));
    }
    for (size_t i = 0; i < G_N_ELEMENTS(of_the_shell); i++)
        json_object_del(environment, of_the_shell[i]);
    return environment;
}

/* The root that a survey has given; @environment gets the rest. */
static const char *read_survey(VrTask *task, json_t **environment)
{
    const char *root = (const char *)g_byte_array_append(task->bytes, (const guint8 *)"\0", 2)->data;
    *environment = parse_environment(root + strlen(root) + 1);
    return root;
}

static void survey(VrTask *task, VrMachine *machine, VrChoreCallback callback)
{
    const VrAgent *agent = task->agent;
    g_autofree char *root = vr_agent_root(agent, VR_TASK_ON_AGENT);
    vr_task_expect_bytes(task, MAX_SURVEY_BYTES);
    /* A pod's containers may each have another user, and no one else is there. */
    task->chore = vr_machine_survey(machine, root, agent->station->id, agent->station->lease->node != NULL,
                                    vr_task_sink, callback, task);
}

/* As Jenkins does, a second build gets the same name with "@2". */
static json_t *hold_workspace(VrStation *station, const char *wanted)
{
    g_autofree char *path =
        vr_station_is_absolute(station, wanted) ? g_strdup(wanted) : vr_station_path(station, wanted, NULL);
    unsigned number = vr_station_hold(station, path);
    g_autofree char *held = number ? g_strdup_printf("%s@%u", path, number + 1) : g_strdup(path);
    vr_workspaces_note_use(station->lease->node, held);
    g_autofree char *temporary = vr_station_temporary(station);
    json_t *answer = json_object();
    vr_json_put_str(answer, "workspace", held);
    vr_json_put_str(answer, "temporary", temporary);
    return answer;
}

const char *vr_pipeline_workspace(const VrPipeline *pipeline)
{
    return vr_json_str(pipeline->entry, "workspace")
               ?: strrchr(vr_json_text(pipeline->entry, "pipeline.job"), '/') + 1;
}

static char *job_workspace(const VrStation *station)
{
    const char *job = vr_pipeline_workspace(station->pipeline);
    return station->lease->node
               ? vr_station_path(station, "jobs", vr_lease_node_name(station->lease), job, NULL)
               : vr_station_path(station, "jobs", job, NULL);
}

/* Trusted jobs may name the same custom workspace, so a fork gets one beside its own instead. */
static char *choose_workspace(const VrStation *station, const char *custom)
{
    if (!custom)
        return job_workspace(station);
    if (!station->lease->node || !vr_json_at(station->pipeline->entry, "fork"))
        return g_strdup(custom);
    g_autofree char *usual = job_workspace(station), *digest = vr_sha256_hex(custom);
    return g_strdup_printf("%s@%.12s", usual, digest);
}

static void on_node_surveyed(void *data, const VrChoreResult *result)
{
    VrTask *task = data;
    VrStation *station = task->agent->station;
    VrLease *lease = station->lease;
    task->chore = NULL;
    if (result->outcome == VR_CHORE_LOST) {
        vr_task_lose_sight(task, result->fault);
        return;
    }
    if (result->fault) {
        g_autofree char *cause =
            g_strdup_printf("%s could not run the build: %s", vr_lease_node_name(lease), result->fault);
        lease->faulted = lease->node != NULL;
        vr_station_leave(station, lease->faulted ? "INTERRUPTED" : "FAILURE", cause);
        return;
    }
    json_t *environment;
    station->root = g_strdup(read_survey(task, &environment));
    station->windows = json_object_get(result->facts, "windows") != NULL;
    station->serving = true;
    vr_lease_time_phase(lease, NULL);
    g_autofree char *workspace = choose_workspace(station, vr_json_str(task->request, "workspace"));
    json_t *answer = hold_workspace(station, workspace);
    json_object_update_new(
        answer, json_pack("{ss ss sO si sb so sO}", "node", task->id, "name", vr_lease_node_name(lease),
                          "labels", vr_json_at(lease->entry, "part.labels"), "executor",
                          vr_station_hold(station, ""), "unix", !station->windows, "environment", environment,
                          "tools", vr_json_at(lease->entry, "part.tools")));
    task->agent->outside_pod = !lease->is_pod;
    task->kept = vr_station_keep(station);
    vr_json_put(task->kept, "outsidePod", json_boolean(task->agent->outside_pod));
    vr_task_answer(task, answer);
}

/* A container's life is set when it is made, so it must be long enough for the file's own timeout. */
static void ask_for_node(VrTask *task)
{
    int64_t allowed = MIN(vr_time_limit_allowed(task->pipeline, task->id), 30 * VR_DAY);
    g_autofree char *timeout = allowed ? vr_duration_format(allowed) : NULL;
    vr_json_put_str(task->request, "timeout", timeout);
    vr_task_ask(task);
}

static void survey_node(VrTask *task, VrMachine *machine)
{
    if (vr_workspaces_await_replay(task->agent->station->lease->node))
        vr_timer_start(task->retry, REPLAY_POLL_MS);
    else if (!vr_workspaces_make_way(task->agent->station->lease->node))
        vr_timer_start(task->retry, VR_WORKSPACES_POLL_MS);
    else
        survey(task, machine, on_node_surveyed);
}

/* Without its station, it was given back or lost. */
static void recall_node(VrTask *task, const json_t *value)
{
    VrStation *station = vr_station_claim(task, true);
    VrAgent *agent = station ? task->agent : vr_agent_new(task->pipeline, task->id, NULL);
    agent->outside_pod = vr_json_bool(task->kept, "outsidePod");
    if (station) {
        vr_station_recall(station, task->kept);
        return;
    }
    agent->loss = g_strdup_printf("%s was lost while the cell was away", vr_json_text(value, "name"));
    vr_str_set(&task->pipeline->interruption, "was lost while the cell was away");
}

static void cancel_node(VrTask *task)
{
    if (task->agent)
        vr_station_leave(task->agent->station, NULL, "its node has been released");
    g_hash_table_remove(task->pipeline->agents, task->id);
    vr_task_fail(task, "it was stopped");
}

static void take_workspace(VrTask *task, VrMachine *machine)
{
    VrStation *station = task->agent->station;
    if (vr_workspaces_await_replay(station->lease->node) || !vr_workspaces_make_way(station->lease->node)) {
        vr_timer_start(task->retry, REPLAY_POLL_MS);
        return;
    }
    if (station->held->len >= MAX_WORKSPACES) {
        vr_task_fail(task, "a node holds at most %d workspaces for one pipeline", MAX_WORKSPACES);
        return;
    }
    g_autofree char *workspace = choose_workspace(station, vr_json_text(task->request, "path"));
    json_t *answer = hold_workspace(station, workspace);
    task->kept = vr_station_keep(station);
    vr_task_answer(task, answer);
}

static void recall_workspace(VrTask *task, const json_t *value)
{
    if (task->agent && task->agent->station)
        vr_station_recall(task->agent->station, task->kept);
}

static void add_inner_agent(VrTask *task, const json_t *value)
{
    const VrAgent *outer = task->agent;
    if (!outer)
        return;
    task->agent = vr_agent_new(task->pipeline, task->id, outer->station);
    task->agent->loss = g_strdup(outer->loss);
    task->agent->outside_pod = outer->outside_pod;
    task->agent->container = g_strdup(vr_json_str(task->request, "container") ?: outer->container);
    task->agent->is_stranger = vr_json_bool(value, "stranger");
    task->agent->docker_id = g_strdup(vr_json_str(task->request, "dockerId"));
    task->agent->docker_environment = json_incref(json_object_get(task->request, "environment"));
}

static bool can_enter(const VrTask *task, GError **error)
{
    const char *container = vr_json_str(task->request, "container");
    const VrStation *station = task->agent->station;
    if (g_hash_table_size(task->pipeline->agents) >= MAX_AGENTS)
        return vr_fail(error, VR_ERROR_TOO_LARGE, "a pipeline is in at most %d containers at once",
                       MAX_AGENTS);
    if (container)
        return vr_lease_container_machine(station->lease, container, error) != NULL;
    return (g_regex_match_simple("\\A[0-9a-f]{12,64}\\z", vr_json_text(task->request, "dockerId"), 0, 0) &&
            !station->windows) ||
           vr_fail(error, VR_ERROR_INVALID, "steps can run only inside a Linux container, given by its id");
}

static void on_container_surveyed(void *data, const VrChoreResult *result)
{
    VrTask *task = data;
    json_t *environment;
    if (!vr_task_chore_done(task, result, "work in", "the container"))
        return;
    task->agent->is_stranger = task->agent->container && json_object_get(result->facts, "stranger");
    read_survey(task, &environment);
    vr_task_answer(task, json_pack("{ss so sb}", "node", task->id, "environment", environment, "stranger",
                                   task->agent->is_stranger));
}

static void enter(VrTask *task, VrMachine *machine)
{
    g_autoptr(GError) error = NULL;
    if (task->stage == INSIDE) {
        survey(task, machine, on_container_surveyed);
    } else if (can_enter(task, &error)) {
        add_inner_agent(task, NULL);
        vr_task_enter(task, INSIDE);
    } else {
        vr_task_fail(task, "%s", error->message);
    }
}

static void fail_tasks_of(VrPipeline *pipeline, const VrAgent *agent)
{
    g_autoptr(GList) tasks = g_hash_table_get_values(pipeline->tasks);
    for (const GList *entry = tasks; entry; entry = entry->next) {
        if (((VrTask *)entry->data)->agent == agent)
            vr_task_fail(entry->data, "its node has been released");
    }
}

/* The answer waits for the operator, so that the pipeline's next request finds the executor free. */
static void release(VrTask *task)
{
    const char *handle = vr_json_text(task->request, "node");
    VrAgent *agent = g_hash_table_lookup(task->pipeline->agents, handle);
    VrStation *station =
        agent && agent->station && vr_str_equal(agent->station->ask, handle) ? agent->station : NULL;
    if (station)
        vr_station_leave(station, NULL, "its node has been released");
    else if (agent)
        fail_tasks_of(task->pipeline, agent);
    g_hash_table_remove(task->pipeline->agents, handle);
    if (station)
        station->release = task;
    else
        vr_task_answer(task, json_null());
}

static void recall_release(VrTask *task, const json_t *value)
{
    g_hash_table_remove(task->pipeline->agents, vr_json_text(task->request, "node"));
}

static void see_through(VrTask *task)
{
}

const VrTaskKind vr_node_tasks[] = {
    {"node", VR_TASK_ON_CELL, ask_for_node, survey_node, .cancel = cancel_node, .recall = recall_node},
    {"workspace", VR_TASK_ON_FILES, .run = take_workspace, .recall = recall_workspace},
    {"enter", VR_TASK_ON_AGENT, .run = enter, .recall = add_inner_agent},
    {"release", VR_TASK_ON_CELL, release, .cancel = see_through, .recall = recall_release},
    {0},
};
