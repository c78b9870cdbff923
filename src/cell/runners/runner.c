/* One runner's life, whatever its launcher: checking the machine behind a link, trying again, and retiring.
 */
#include "launcher.h"
#include "runners_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"
#include "varroa/model/run.h"
#include "workspaces_private.h"

#define FIRST_RETRY_MS 250
#define LONGEST_RETRY_MS (15 * VR_SECOND)
#define STEADY_MS (5 * VR_SECOND) /* a link that lasted this long resets the backoff */
#define RETIRE_MS (20 * VR_SECOND)

static bool is_retiring(const VrCellNode *node)
{
    return g_hash_table_contains(node->cell->runners->retiring, node);
}

/* Every change of state goes through here. A NULL @message means online. */
static void set_state(VrCellNode *node, const char *message)
{
    g_autofree char *printable = message ? vr_text_printable(message, -1, 900) : NULL;
    bool online = !message;
    if (online == node->online && vr_str_equal(printable, node->message))
        return;
    if (node->online || node->message)
        vr_log("cell", "%s is %s%s", node->name, online ? "online" : "offline: ", printable ?: "");
    node->online = online;
    vr_str_set(&node->message, printable);
    vr_listeners_tell(node, VR_RUNNER_CHANGED);
    vr_listeners_tell(node, VR_RUNNER_STATE_CHANGED);
}

static void try_again_later(VrCellNode *node)
{
    if (!is_retiring(node))
        vr_timer_start(node->timer, vr_backoff_ms(node->failures++, FIRST_RETRY_MS, LONGEST_RETRY_MS));
}

/* --- Coming online. */

static void clean_leftovers(VrCellNode *node, const json_t *facts)
{
    g_auto(GStrv) attempts = vr_json_to_strv(json_object_get(facts, "run"));
    for (char **id = attempts; *id; id++) {
        if (vr_run_id_is_valid(*id) && !vr_listeners_need_attempt(node->cell, *id))
            vr_machine_clean(node->machine, node->config->remote_fs, *id, false);
    }
}

static void on_checked(void *data, const VrNodeOperationResult *result)
{
    VrCellNode *node = data;
    if (result->fault) {
        g_autofree char *message = g_strdup_printf("connected, but builds cannot run: %s", result->fault);
        set_state(node, message);
        try_again_later(node);
        return;
    }
    node->online_at = vr_monotonic_ms();
    vr_str_set(&node->platform,
               json_string_value(json_array_get(json_object_get(result->facts, "platform"), 0)));
    vr_str_set(&node->root, json_string_value(json_array_get(json_object_get(result->facts, "root"), 0)));
    set_state(node, NULL);
    clean_leftovers(node, result->facts);
    if (!node->workspaces)
        node->workspaces = vr_workspaces_new(node);
    vr_listeners_tell(node, VR_RUNNER_ONLINE);
}

static void check_machine(VrCellNode *node)
{
    vr_machine_check(node->machine, node->config->remote_fs, on_checked, node);
}

void vr_cell_node_link_up(VrCellNode *node)
{
    node->machine = vr_machine_new(node->cell->loop, node->link, node->name);
    vr_machine_find_shell(node->machine, node->config->shell);
    check_machine(node);
}

static void on_timer(void *data)
{
    VrCellNode *node = data;
    if (is_retiring(node))
        g_hash_table_remove(node->cell->runners->retiring, node);
    else if (node->machine)
        check_machine(node);
    else if (!node->link && node->launcher->connect)
        node->launcher->connect(node);
}

/* --- Losing the link. */

static void note_disconnect(VrCellNode *node, const char *cause)
{
    if (!node->online)
        return;
    VrDisconnect *last = &node->last_disconnect;
    last->time = vr_wall_ms();
    g_free(last->address);
    last->address = node->launcher->address(node);
    vr_str_set(&last->cause, cause);
}

static void drop_link(VrCellNode *node)
{
    node->launcher->drop_link(node);
    vr_cell_checks_lose_machine(node);
    g_clear_pointer(&node->workspaces, vr_workspaces_free);
    VrMachine *machine = g_steal_pointer(&node->machine);
    vr_listeners_tell(node, VR_RUNNER_OFFLINE);
    vr_machine_free(machine);
    if (node->link)
        node->link->driver->free(node->link);
    node->link = NULL;
}

void vr_cell_node_link_down(VrCellNode *node, const char *cause, const char *message)
{
    note_disconnect(node, cause);
    if (node->online && vr_monotonic_ms() - node->online_at >= STEADY_MS)
        node->failures = 0;
    set_state(node, message);
    drop_link(node);
    if (node->launcher->connect)
        try_again_later(node);
}

void vr_cell_node_reconnect(VrCellNode *node, const char *message)
{
    set_state(node, message);
    drop_link(node);
    node->failures = 0;
    vr_timer_start(node->timer, 0);
}

void vr_cell_node_replace_link(VrCellNode *node, VrLink *link, const char *cause, const char *message)
{
    note_disconnect(node, cause);
    if (node->link)
        set_state(node, message);
    drop_link(node);
    node->failures = 0;
    vr_timer_stop(node->timer);
    node->link = link;
}

/* --- Following the feed. */

static VrCellNode *add_node(VrCell *cell, const char *name)
{
    VrCellNode *node = g_new(VrCellNode, 1);
    *node =
        (VrCellNode){.cell = cell, .name = g_strdup(name), .timer = vr_timer_new(cell->loop, on_timer, node)};
    g_hash_table_insert(cell->runners->nodes, node->name, node);
    return node;
}

static bool keeps_link(const VrCellNode *node, const VrLauncher *launcher, const VrRunnerConfig *config)
{
    if (launcher != node->launcher || !vr_str_equal(config->revision, node->config->revision))
        return false;
    return !launcher->can_keep_link || launcher->can_keep_link(node, config);
}

/* A runner may be deleted and made again with another launcher while the feed is away. */
static void set_launcher(VrCellNode *node, const VrLauncher *launcher)
{
    if (launcher == node->launcher)
        return;
    if (node->launcher)
        node->launcher->close(node);
    node->launcher = launcher;
    launcher->open(node);
}

void vr_cell_node_configure(VrCell *cell, const char *name, const VrLauncher *launcher,
                            VrRunnerConfig *config)
{
    VrCellNode *node = vr_cell_node_find(cell, name) ?: add_node(cell, name);
    bool same_link = keeps_link(node, launcher, config);
    if (!same_link)
        note_disconnect(node, "its settings or token were changed");
    set_launcher(node, launcher);
    g_autoptr(VrRunnerConfig) before = node->config;
    node->config = config;
    vr_listeners_tell(node, VR_RUNNER_CHANGED);
    launcher->configure(node, before, same_link);
}

void vr_cell_node_retire(VrCell *cell, const char *name)
{
    VrCellNode *node = vr_cell_node_find(cell, name);
    if (!node)
        return;
    vr_listeners_tell(node, VR_RUNNER_CHANGED);
    g_hash_table_steal(cell->runners->nodes, name);
    bool has_work = node->node_handles || vr_workspaces_are_abandoned(node);
    if (!has_work || !node->online || !node->launcher->can_retire) {
        vr_cell_node_free(node);
        return;
    }
    g_hash_table_add(cell->runners->retiring, node);
    vr_timer_start(node->timer, RETIRE_MS);
}

void vr_cell_node_free(void *data)
{
    VrCellNode *node = data;
    drop_link(node);
    vr_listeners_tell(node, VR_RUNNER_REMOVED);
    node->launcher->close(node);
    vr_timer_free(node->timer);
    vr_runner_config_free(node->config);
    g_free(node->last_disconnect.address);
    g_free(node->last_disconnect.cause);
    g_free(node->name);
    g_free(node->message);
    g_free(node->platform);
    g_free(node->root);
    g_free(node);
}

VrCellNode *vr_cell_node_find(const VrCell *cell, const char *name)
{
    return g_hash_table_lookup(cell->runners->nodes, name);
}

GList *vr_cell_nodes(const VrCell *cell)
{
    return g_hash_table_get_values(cell->runners->nodes);
}

VrRunnerDescription vr_cell_node_describe(const VrCellNode *node)
{
    return node->launcher->describe(node);
}
