#include "pipeline_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/node/nested.h"

/* --- Agents. */

VrAgent *vr_agent_new(VrPipeline *pipeline, const char *handle, VrStation *station)
{
    VrAgent *agent = g_new(VrAgent, 1);
    *agent = (VrAgent){.station = station};
    g_hash_table_insert(pipeline->agents, g_strdup(handle), agent);
    return agent;
}

static void drop_nested(VrAgent *agent)
{
    g_clear_pointer(&agent->nested_machine, vr_machine_free);
    if (agent->nested_link)
        agent->nested_link->driver->free(agent->nested_link);
    agent->nested_link = NULL;
}

void vr_agent_free(void *data)
{
    g_autofree VrAgent *agent = data;
    drop_nested(agent);
    g_free(agent->loss);
    g_free(agent->container);
    g_free(agent->docker_id);
    json_decref(agent->docker_environment);
}

VrMachine *vr_agent_machine(VrAgent *agent, VrTaskVenue venue)
{
    VrLease *lease = agent->station->lease;
    if (venue == VR_TASK_ON_FILES)
        return vr_lease_files_machine(lease);
    VrMachine *machine = agent->container ? vr_lease_container_machine(lease, agent->container, NULL)
                                          : vr_lease_machine(lease);
    if (!machine || !agent->docker_id)
        return machine;
    if (!agent->nested_machine) {
        g_autofree char *node = g_strdup_printf("docker-%.12s", agent->docker_id);
        agent->nested_link =
            vr_nested_link_new(vr_machine_link(machine), agent->docker_id, agent->docker_environment);
        agent->nested_machine = vr_machine_new(lease->cell->loop, agent->nested_link, node);
    }
    return agent->nested_machine;
}

char *vr_agent_root(const VrAgent *agent, VrTaskVenue venue)
{
    return agent->docker_id && venue == VR_TASK_ON_AGENT ? vr_station_temporary(agent->station)
                                                         : g_strdup(agent->station->lease->root);
}

/* --- A station's files. */

char *vr_station_path(const VrStation *station, ...)
{
    GString *path = g_string_new(station->root);
    va_list names;
    va_start(names, station);
    for (const char *name; (name = va_arg(names, const char *));)
        g_string_append(g_string_append_c(path, station->windows ? '\\' : '/'), name);
    va_end(names);
    return g_string_free(path, FALSE);
}

/* What a command would have as its workspace, since cleaning up removes that. */
char *vr_station_temporary(const VrStation *station)
{
    return vr_station_path(station, "workspace", station->id, NULL);
}

bool vr_station_is_absolute(const VrStation *station, const char *path)
{
    return *path == '/' ||
           (station->windows && (*path == '\\' || (g_ascii_isalpha(*path) && path[1] == ':')));
}

unsigned vr_station_hold(VrStation *station, const char *name)
{
    for (unsigned number = 0;; number++) {
        g_autofree char *key = g_strdup_printf("%s %u %s", vr_lease_node_name(station->lease), number, name);
        if (g_hash_table_contains(station->cell->in_use, key))
            continue;
        g_hash_table_add(station->cell->in_use, g_strdup(key));
        g_ptr_array_add(station->held, g_steal_pointer(&key));
        return number;
    }
}

/* --- Its machine. */

/* By id, since telling one may end another. */
static void tell_tasks(VrStation *station, void (*tell)(VrTask *task, const char *cause), const char *cause)
{
    g_autoptr(GPtrArray) ids = g_ptr_array_new_with_free_func(g_free);
    VrPipeline *pipeline = station->pipeline;
    VrTask *task;
    if (!pipeline)
        return;
    vr_table_foreach (pipeline->tasks, task)
        g_ptr_array_add(ids, g_strdup(task->id));
    for (guint i = 0; i < ids->len; i++) {
        task = g_hash_table_lookup(pipeline->tasks, ids->pdata[i]);
        if (task && task->agent && task->agent->station == station)
            tell(task, cause);
    }
}

static void advance(VrTask *task, const char *cause)
{
    vr_task_advance(task);
}

static void let_go(VrTask *task, const char *cause)
{
    vr_task_let_go(task);
}

/* The request for the node itself goes back to waiting: the operator finds another, or says why not. */
static void fail(VrTask *task, const char *cause)
{
    if (task->agent->station->serving) {
        task->lost = true;
        vr_task_fail(task, "%s", cause);
        return;
    }
    vr_task_let_go(task);
    vr_timer_stop(task->patience);
    vr_timer_stop(task->retry);
    task->agent = NULL;
    task->asking = true;
}

static void give_back(VrStation *station, const char *result, const char *cause, bool cleaned)
{
    VrLease *lease = station->lease;
    json_t *ending = json_pack("{ss* si sb}", "result", result, "exitCode", -1, "neverBegan",
                               !station->serving && vr_str_equal(result, "INTERRUPTED"));
    vr_json_put_str(ending, "reason", result ? cause : NULL);
    vr_lease_report(lease, ending);
    vr_uplink_post(station->uplink, "finish", ending);
    /* If the runner is out of reach, its next check finds the leftovers instead. */
    if (cleaned && lease->node && lease->node->machine)
        vr_machine_clean(lease->node->machine, lease->root, station->id, true);
    g_clear_pointer(&station->lease, vr_lease_free);
    vr_timer_stop(station->timeout);
    for (guint i = 0; i < station->held->len; i++)
        g_hash_table_remove(station->cell->in_use, station->held->pdata[i]);
}

void vr_station_leave(VrStation *station, const char *result, const char *cause)
{
    g_autofree char *kept = g_strdup(cause);
    tell_tasks(station, fail, kept);
    VrAgent *agent;
    vr_table_foreach (station->pipeline->agents, agent) {
        if (agent->station != station)
            continue;
        drop_nested(agent);
        agent->station = NULL;
        agent->loss = g_strdup(kept);
    }
    if (station->serving && vr_str_equal(result, "INTERRUPTED"))
        vr_str_set(&station->pipeline->interruption, kept);
    give_back(station, result, kept, true);
}

void vr_stations_abandon(VrPipeline *pipeline, bool cleaned)
{
    VrStation *station;
    vr_table_foreach (pipeline->cell->stations, station) {
        if (station->pipeline != pipeline)
            continue;
        station->pipeline = NULL;
        station->release = NULL;
        if (station->lease)
            give_back(station, NULL, NULL, cleaned);
    }
}

static void on_note(void *data, const char *line)
{
    const VrStation *station = data;
    VrTask *task = g_hash_table_lookup(station->pipeline->tasks, station->ask);
    vr_pipeline_note(station->pipeline, task ? vr_json_str(task->request, "branch") : NULL, line);
}

static void on_phase(void *data, json_t *phase)
{
    VrStation *station = data;
    if (phase || station->has_phase)
        vr_uplink_post(station->uplink, "phase", phase ?: json_object());
    station->has_phase = phase != NULL;
}

static void on_ready(void *data)
{
    VrStation *station = data;
    station->ready = true;
    if (vr_json_bool(station->lease->entry, "part.isLimited"))
        vr_timer_start(station->timeout, vr_entry_time_left(station->lease->entry));
    tell_tasks(station, advance, NULL);
}

static void on_online(void *station)
{
    tell_tasks(station, advance, NULL);
}

static void on_offline(void *data)
{
    VrStation *station = data;
    tell_tasks(station, let_go, NULL);
    VrAgent *agent;
    vr_table_foreach (station->pipeline->agents, agent) {
        if (agent->station == station)
            drop_nested(agent);
    }
}

static void on_lost(void *station, const char *result, const char *cause)
{
    vr_station_leave(station, result, cause);
}

static void on_timeout(void *data)
{
    VrStation *station = data;
    g_autofree char *span = vr_duration_format(vr_json_int(station->lease->entry, "timeoutMs"));
    g_autofree char *cause = g_strdup_printf("%s timed out after %s, which is its cloud's limit",
                                             vr_lease_node_name(station->lease), span);
    vr_station_leave(station, "ABORTED", cause);
}

VrStation *vr_station_claim(VrTask *task, bool has_served)
{
    static const VrLeaseHandlers handlers = {on_note, on_phase, on_ready, on_online, on_offline, on_lost};
    VrPipeline *pipeline = task->pipeline;
    VrCell *cell = pipeline->cell;
    const char *id = vr_json_text(vr_task_news(task), "part");
    const json_t *entry = vr_feed_get(cell->feed, "run/", id);
    if (!entry || g_hash_table_contains(cell->stations, id))
        return NULL;
    VrStation *station = g_new(VrStation, 1);
    *station = (VrStation){.cell = cell,
                           .id = g_strdup(id),
                           .ask = g_strdup(task->id),
                           .uplink = vr_uplink_new(cell, id, entry, NULL, NULL),
                           .pipeline = pipeline,
                           .held = g_ptr_array_new_with_free_func(g_free),
                           .timeout = vr_timer_new(cell->loop, on_timeout, station)};
    g_hash_table_insert(cell->stations, station->id, station);
    json_auto_t *ending = json_pack("{si}", "exitCode", -1);
    station->lease = vr_lease_take(cell, id, (json_t *)entry, has_served, &handlers, station, ending);
    if (!station->lease) {
        vr_lease_report(NULL, ending);
        vr_json_put(ending, "neverBegan",
                    json_boolean(vr_str_equal(vr_json_str(ending, "result"), "INTERRUPTED")));
        vr_uplink_post(station->uplink, "finish", json_incref(ending));
        return NULL;
    }
    task->asking = false;
    task->agent = vr_agent_new(pipeline, task->id, station);
    if (station->lease->node)
        station->ready = true;
    if (station->ready && !has_served)
        vr_task_advance(task);
    return station;
}

json_t *vr_station_keep(const VrStation *station)
{
    json_t *held = json_array();
    for (guint i = 0; i < station->held->len; i++)
        json_array_append_new(held, json_string(station->held->pdata[i]));
    json_t *kept = json_pack("{so sb}", "held", held, "windows", station->windows);
    vr_json_put_str(kept, "root", station->root);
    return kept;
}

void vr_station_recall(VrStation *station, const json_t *kept)
{
    vr_str_set(&station->root, vr_json_text(kept, "root"));
    station->windows = vr_json_bool(kept, "windows");
    station->serving = true;
    for (size_t i = station->held->len; i < json_array_size(json_object_get(kept, "held")); i++) {
        const char *key = json_string_value(json_array_get(json_object_get(kept, "held"), i));
        g_hash_table_add(station->cell->in_use, g_strdup(key));
        g_ptr_array_add(station->held, g_strdup(key));
    }
}

void vr_station_free(void *data)
{
    g_autofree VrStation *station = data;
    vr_uplink_free(station->uplink);
    vr_timer_free(station->timeout);
    g_ptr_array_unref(station->held);
    g_free(station->root);
    g_free(station->ask);
    g_free(station->id);
}

void vr_station_update(VrCell *cell, const char *id, const json_t *entry)
{
    VrStation *station = g_hash_table_lookup(cell->stations, id);
    const VrPipeline *pipeline = g_hash_table_lookup(cell->pipelines, vr_json_text(entry, "part.of"));
    VrTask *task = pipeline ? g_hash_table_lookup(pipeline->tasks, vr_json_text(entry, "part.ask")) : NULL;
    /* In a feed that is sent afresh, the answer that names a part may come before the part. */
    if (task && task->asking)
        vr_station_claim(task, false);
    if (entry || !station)
        return;
    if (station->lease) {
        g_autofree char *cause =
            g_strdup_printf("%s was taken from the team", vr_lease_node_name(station->lease));
        vr_station_leave(station, "INTERRUPTED", cause);
    }
    if (station->pipeline && station->serving)
        vr_ask_drop(station->pipeline, station->ask);
    if (station->release)
        vr_task_answer(station->release, json_null());
    g_hash_table_remove(cell->stations, id);
}
