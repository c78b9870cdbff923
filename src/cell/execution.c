#include <string.h>

#include "cell_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/model/fence.h"
#include "varroa/model/mask.h"
#include "varroa/model/run.h"

/* From asking a step to stop until its run ends regardless. */
#define ABORT_MS (25 * VR_SECOND)
#define ABSENT_HEARTBEATS 4

struct VrExecution {
    VrCell *cell;
    char *id;
    json_t *entry;
    VrCellNode *node; /* NULL once concluded */
    char *root;
    VrMasker *masker;
    VrUplink *uplink; /* NULL once the operator has withdrawn the run */

    VrStep *step;
    int64_t offset; /* of raw output received */
    bool started;
    bool faulted;    /* the machine itself could not run it */
    unsigned starts; /* how many were sent */
    bool ended;      /* the step has, and the result below is its own */
    const char *result;
    char *reason;
    int exit_code;
    unsigned detachments;

    char *abort_reason;
    VrChore *stopping;
    bool stop_sent;

    VrTimer *timeout, *patience, *retry;
};

static bool can_reach_node(const VrExecution *execution)
{
    return execution->node->machine && execution->node->online;
}

static void leave_node(VrExecution *execution)
{
    g_clear_pointer(&execution->step, vr_step_free);
    g_clear_pointer(&execution->stopping, vr_chore_disown);
    vr_timer_stop(execution->timeout);
    vr_timer_stop(execution->patience);
    vr_timer_stop(execution->retry);
    if (execution->node)
        execution->node->executions = g_list_remove(execution->node->executions, execution);
    execution->node = NULL;
}

void vr_execution_free(void *data)
{
    VrExecution *execution = data;
    leave_node(execution);
    vr_timer_free(execution->timeout);
    vr_timer_free(execution->patience);
    vr_timer_free(execution->retry);
    vr_uplink_free(execution->uplink);
    vr_masker_free(execution->masker);
    json_decref(execution->entry);
    g_free(execution->id);
    g_free(execution->root);
    g_free(execution->reason);
    g_free(execution->abort_reason);
    g_free(execution);
}

/* If the node is out of reach, its next check finds the run's leftovers instead. */
static void clean_up(VrExecution *execution)
{
    if (execution->step && !execution->stop_sent && execution->node->machine)
        vr_step_free_and_clean(g_steal_pointer(&execution->step));
    else if (execution->starts > 0 && execution->node->machine)
        vr_machine_clean(execution->node->machine, execution->root, execution->id, true);
}

static json_t *describe_ending(const VrExecution *execution, const char *result, const char *reason)
{
    /* Only what is certain: a start that was sent and never answered may have worked. */
    bool never_began =
        execution->starts == 0 || (execution->starts == 1 && execution->faulted && !execution->started);
    json_t *ending =
        json_pack("{ss si sb sb}", "result", result, "exitCode", execution->exit_code, "machineFault",
                  execution->faulted, "neverBegan", never_began && vr_str_equal(result, "INTERRUPTED"));
    vr_json_put_str(ending, "reason", reason);
    return ending;
}

/* Every run ends here. May free @execution. */
static void conclude(VrExecution *execution, const char *result, const char *reason)
{
    if (execution->uplink) {
        /* A step that was cut off may have been in the middle of printing a secret. */
        g_autoptr(GByteArray) rest = g_byte_array_new();
        if (execution->exit_code >= 0 && !execution->abort_reason)
            vr_masker_finish(execution->masker, rest);
        vr_uplink_write(execution->uplink, rest, execution->offset);
        vr_uplink_finish(execution->uplink,
                         describe_ending(execution, execution->abort_reason ? "ABORTED" : result,
                                         execution->abort_reason ?: reason));
    }
    if (execution->node)
        clean_up(execution);
    leave_node(execution);
    if (!execution->uplink)
        g_hash_table_remove(execution->cell->executions, execution->id);
}

static void on_stopped(void *data, const char *fault, const char *const *runs)
{
    VrExecution *execution = data;
    execution->stopping = NULL;
    if (execution->ended)
        conclude(execution, execution->result, execution->reason);
}

/* Not before the step has started: a stop that overtook the start would find nothing. */
static void stop_if_due(VrExecution *execution)
{
    if (!execution->abort_reason || !execution->started || execution->stop_sent)
        return;
    execution->stop_sent = true;
    execution->stopping =
        vr_machine_stop(execution->node->machine, execution->root, execution->id, on_stopped, execution);
}

/* The first reason is the one kept. May free @execution. */
static void abort_run(VrExecution *execution, const char *reason)
{
    if (execution->abort_reason)
        return;
    execution->abort_reason = g_strdup(reason);
    if (!can_reach_node(execution) || execution->starts == 0) {
        conclude(execution, "ABORTED", reason);
        return;
    }
    vr_timer_start(execution->patience, ABORT_MS);
    stop_if_due(execution);
}

static void on_timeout(void *data)
{
    VrExecution *execution = data;
    g_autofree char *span = vr_duration_format(vr_json_int(execution->entry, "timeoutMs"));
    g_autofree char *reason = g_strconcat("timed out after ", span, NULL);
    abort_run(execution, reason);
}

static void on_patience_spent(void *data)
{
    VrExecution *execution = data;
    g_autofree char *span = vr_duration_format(ABSENT_HEARTBEATS * vr_cell_heartbeat_ms(execution->cell));
    g_autofree char *reason = g_strdup_printf("%s was out of reach for %s: %s", execution->node->name, span,
                                              execution->node->message ?: execution->reason ?: "it did not start the step");
    conclude(execution, "INTERRUPTED", reason);
}

static void be_patient(VrExecution *execution)
{
    if (!vr_timer_pending(execution->patience))
        vr_timer_start(execution->patience, ABSENT_HEARTBEATS * vr_cell_heartbeat_ms(execution->cell));
}

static void on_started(void *data)
{
    VrExecution *execution = data;
    execution->started = true;
    if (!execution->abort_reason)
        vr_timer_stop(execution->patience);
    stop_if_due(execution);
}

static void apply_back_pressure(void *data)
{
    VrExecution *execution = data;
    if (execution->step)
        vr_step_hold(execution->step, execution->uplink && vr_uplink_is_full(execution->uplink));
}

static void on_output(void *data, const char *bytes, size_t length)
{
    VrExecution *execution = data;
    execution->offset += (int64_t)length;
    if (!execution->uplink)
        return;
    g_autoptr(GByteArray) masked = g_byte_array_new();
    vr_masker_feed(execution->masker, bytes, length, masked);
    vr_uplink_write(execution->uplink, masked,
                    execution->offset - (int64_t)vr_masker_held(execution->masker));
    apply_back_pressure(execution);
}

static char *describe_exit(int code, const json_t *command)
{
    if (code == 127 && strchr(json_string_value(json_array_get(command, 0)), ' '))
        return g_strdup(
            "exit code 127; a command is a list of arguments, so for shell text write: -- sh -c '...'");
    const char *signal_name = code > 128 ? sigabbrev_np(code - 128) : NULL;
    if (signal_name)
        return g_strdup_printf("exit code %d (as from SIG%s)", code, signal_name);
    return g_strdup_printf("exit code %d%s", code, code == 127 ? " (as when a command is not found)" : "");
}

static void on_step_ended(void *data, VrStepOutcome outcome, int exit_code, const char *detail)
{
    VrExecution *execution = data;
    g_clear_pointer(&execution->reason, g_free);
    if (outcome == VR_STEP_DETACHED) {
        execution->reason = g_strdup(detail);
        g_clear_pointer(&execution->step, vr_step_free);
        be_patient(execution);
        vr_timer_start(execution->retry, vr_backoff_ms(execution->detachments++, 20, 5 * VR_SECOND));
        return;
    }

    execution->ended = true;
    execution->faulted = outcome == VR_STEP_FAULT;
    execution->result = outcome != VR_STEP_EXITED ? "INTERRUPTED" : exit_code == 0 ? "SUCCESS" : "FAILURE";
    if (outcome == VR_STEP_EXITED) {
        execution->exit_code = exit_code;
        execution->reason =
            exit_code ? describe_exit(exit_code, json_object_get(execution->entry, "command")) : NULL;
    } else if (outcome == VR_STEP_LOST) {
        execution->reason = g_strdup_printf(
            "the build's processes vanished from %s without an exit code, as they do in a reboot",
            execution->node->name);
    } else {
        execution->reason = g_strdup_printf("%s could not run the build: %s", execution->node->name, detail);
    }
    if (!execution->stopping)
        conclude(execution, execution->result, execution->reason);
}

static void follow(void *data)
{
    static const VrStepHandlers handlers = {on_started, on_output, on_step_ended};
    VrExecution *execution = data;
    if (execution->step || !can_reach_node(execution))
        return;
    const VrStepSpec spec = {.root = execution->root,
                             .run = execution->id,
                             .step = vr_json_text(execution->entry, "step"),
                             .command = json_object_get(execution->entry, "command"),
                             .variables = json_object_get(execution->entry, "variables"),
                             .bindings = json_object_get(execution->entry, "bindings"),
                             .offset = execution->offset,
                             .attach_only =
                                 execution->started || execution->offset > 0 || execution->abort_reason};
    execution->starts++;
    execution->step = vr_step_follow(execution->node->machine, &spec, &handlers, execution);
    apply_back_pressure(execution);
}

void vr_execution_node_online(VrExecution *execution)
{
    follow(execution);
}

void vr_execution_node_offline(VrExecution *execution)
{
    g_clear_pointer(&execution->step, vr_step_free);
    g_clear_pointer(&execution->stopping, vr_chore_disown);
    if (execution->abort_reason)
        conclude(execution, "ABORTED", NULL);
    else
        be_patient(execution);
}

void vr_execution_node_removed(VrExecution *execution)
{
    conclude(execution, "INTERRUPTED", "the runner left the cell");
}

bool vr_execution_is_live(const VrCell *cell, const char *id)
{
    const VrExecution *execution = g_hash_table_lookup(cell->executions, id);
    return execution && execution->node;
}

static VrMasker *masker_for(const json_t *bindings)
{
    g_autoptr(GPtrArray) secrets = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    size_t index;
    json_t *binding;
    json_array_foreach (bindings, index, binding) {
        GBytes *value =
            vr_json_bool(binding, "masked") ? vr_base64_decode(vr_json_text(binding, "value")) : NULL;
        if (value)
            g_ptr_array_add(secrets, value);
    }
    return vr_masker_new(secrets);
}

static void begin(VrCell *cell, const char *id, const json_t *entry)
{
    VrExecution *execution = g_new(VrExecution, 1);
    *execution = (VrExecution){
        .cell = cell,
        .id = g_strdup(id),
        .entry = json_incref((json_t *)entry),
        .masker = masker_for(json_object_get(entry, "bindings")),
        .uplink = vr_uplink_new(cell, id, vr_json_int(entry, "generation"), apply_back_pressure, execution),
        .exit_code = -1,
        .timeout = vr_timer_new(cell->loop, on_timeout, execution),
        .patience = vr_timer_new(cell->loop, on_patience_spent, execution),
        .retry = vr_timer_new(cell->loop, follow, execution)};
    g_hash_table_insert(cell->executions, execution->id, execution);

    VrCellNode *node = g_hash_table_lookup(cell->nodes, vr_json_text(entry, "node"));
    g_auto(GStrv) labels = vr_json_to_strv(node ? json_object_get(node->entry, "labels") : NULL);
    if (!node || !vr_fence_allows(vr_json_text(entry, "team"), (const char *const *)labels)) {
        conclude(execution, "NOT_BUILT", "the cell's fence refused the node that the run was given");
        return;
    }
    if (vr_json_at(entry, "cancel") || vr_json_at(entry, "refusal")) {
        conclude(execution, vr_json_at(entry, "cancel") ? "ABORTED" : "NOT_BUILT",
                 vr_json_str(entry, "cancel") ?: vr_json_str(entry, "refusal"));
        return;
    }
    execution->node = node;
    execution->root = g_strdup(vr_json_text(node->entry, "remoteFS"));
    node->executions = g_list_append(node->executions, execution);
    vr_timer_start(execution->timeout, vr_json_int(entry, "timeoutMs"));
    be_patient(execution);
    follow(execution);
}

void vr_execution_update(VrCell *cell, const char *id, const json_t *entry)
{
    VrExecution *execution = g_hash_table_lookup(cell->executions, id);
    if (!execution) {
        if (entry && vr_run_id_is_valid(id))
            begin(cell, id, entry);
        return;
    }
    if (!entry)
        g_clear_pointer(&execution->uplink, vr_uplink_free);

    if (execution->node && (!entry || vr_json_at(entry, "cancel"))) {
        apply_back_pressure(execution);
        abort_run(execution, vr_json_str(entry, "cancel") ?: "withdrawn");
    } else if (!entry) {
        g_hash_table_remove(cell->executions, id);
    }
}
