/* Getting a node, entering a container on it, and giving either back. */
#include <string.h>

#include "pipeline_private.h"
#include "varroa/base/text.h"

#define MAX_SURVEY_BYTES ((size_t)1 << 20)
#define MAX_AGENTS 4096
#define MAX_WORKSPACES 1000 /* of one station */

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
    g_autofree char *temporary = vr_station_temporary(station);
    json_t *answer = json_object();
    vr_json_put_str(answer, "workspace", held);
    vr_json_put_str(answer, "temporary", temporary);
    return answer;
}

static char *job_workspace(const VrStation *station)
{
    const char *job = strrchr(vr_json_text(station->pipeline->entry, "pipeline.job"), '/') + 1;
    return station->lease->node
               ? vr_station_path(station, "jobs", vr_lease_node_name(station->lease), job, NULL)
               : vr_station_path(station, "jobs", job, NULL);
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
    g_autofree char *usual = job_workspace(station);
    json_t *answer = hold_workspace(station, vr_json_str(task->request, "workspace") ?: usual);
    json_object_update_new(
        answer, json_pack("{ss ss sO si sb so sO}", "node", task->id, "name", vr_lease_node_name(lease),
                          "labels", vr_json_at(lease->entry, "part.labels"), "executor",
                          vr_station_hold(station, ""), "unix", !station->windows, "environment", environment,
                          "tools", vr_json_at(lease->entry, "part.tools")));
    vr_task_answer(task, answer);
}

static void survey_node(VrTask *task, VrMachine *machine)
{
    survey(task, machine, on_node_surveyed);
}

static void cancel_node(VrTask *task)
{
    if (task->agent)
        vr_station_leave(task->agent->station, NULL, "its node has been released");
    g_hash_table_remove(task->pipeline->agents, task->id);
    vr_task_fail(task, "it was stopped");
}

static void take_workspace(VrTask *task)
{
    if (task->agent->station->held->len >= MAX_WORKSPACES)
        vr_task_fail(task, "a node holds at most %d workspaces for one pipeline", MAX_WORKSPACES);
    else
        vr_task_answer(task, hold_workspace(task->agent->station, vr_json_text(task->request, "path")));
}

static void enter(VrTask *task)
{
    const char *container = vr_json_str(task->request, "container"),
               *id = vr_json_text(task->request, "dockerId");
    const VrAgent *outer = task->agent;
    g_autoptr(GError) error = NULL;
    if (g_hash_table_size(task->pipeline->agents) >= MAX_AGENTS)
        vr_fail(&error, VR_ERROR_TOO_LARGE, "a pipeline is in at most %d containers at once", MAX_AGENTS);
    else if (container)
        vr_lease_container_machine(outer->station->lease, container, &error);
    else if (!g_regex_match_simple("\\A[0-9a-f]{12,64}\\z", id, 0, 0) || outer->station->windows)
        vr_fail(&error, VR_ERROR_INVALID, "steps can run only inside a Linux container, given by its id");
    if (error) {
        vr_task_fail(task, "%s", error->message);
        return;
    }
    task->agent = vr_agent_new(task->pipeline, task->id, outer->station);
    task->agent->container = g_strdup(container ?: outer->container);
    task->agent->docker_id = container ? NULL : g_strdup(id);
    task->agent->docker_environment = json_incref(json_object_get(task->request, "environment"));
    vr_task_advance(task);
}

static void on_container_surveyed(void *data, const VrChoreResult *result)
{
    VrTask *task = data;
    json_t *environment;
    if (!vr_task_chore_done(task, result, "work in", "the container"))
        return;
    task->agent->is_stranger = task->agent->container && json_object_get(result->facts, "stranger");
    read_survey(task, &environment);
    vr_task_answer(task, json_pack("{ss so}", "node", task->id, "environment", environment));
}

static void survey_container(VrTask *task, VrMachine *machine)
{
    survey(task, machine, on_container_surveyed);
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

static void see_through(VrTask *task)
{
}

const VrTaskKind vr_node_tasks[] = {
    {"node", VR_TASK_ON_CELL, vr_task_ask, survey_node, .cancel = cancel_node},
    {"workspace", VR_TASK_ON_FILES, take_workspace},
    {"enter", VR_TASK_ON_AGENT, enter, survey_container},
    {"release", VR_TASK_ON_CELL, release, .cancel = see_through},
    {0},
};
