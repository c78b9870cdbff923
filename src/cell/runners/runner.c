#include "runners_private.h"
#include "varroa/base/address.h"
#include "varroa/base/clock.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"
#include "varroa/base/upgrade.h"
#include "varroa/model/run.h"
#include "varroa/node/inbound.h"
#include "varroa/node/ssh.h"
#include "workspaces.h"

#define LONGEST_RETRY_MS (15 * VR_SECOND)
#define STEADY_MS (5 * VR_SECOND) /* a link that lasted this long resets the backoff */
#define RETIRE_MS (20 * VR_SECOND)
#define EXPIRY_SLACK_MS (2 * VR_SECOND) /* for the door's clock, and the news to arrive */

static void on_link_up(void *data);
static void on_link_down(void *data, const char *cause);
static const VrLinkHandlers link_handlers = {on_link_up, on_link_down};

bool vr_cell_node_is_inbound(const VrCellNode *node)
{
    return vr_json_at(node->entry, "ssh") == NULL;
}

bool vr_cell_node_can_dial(const VrCellNode *node)
{
    return vr_json_at(node->entry, "ssh.addresses") != NULL;
}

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

static void drop_link(VrCellNode *node)
{
    vr_login_test_end(node);
    vr_checks_lose_machine(node);
    g_clear_pointer(&node->workspaces, vr_workspaces_free);
    VrMachine *machine = g_steal_pointer(&node->machine);
    vr_listeners_tell(node, VR_RUNNER_OFFLINE);
    vr_machine_free(machine);
    if (node->link)
        node->link->driver->free(node->link);
    node->link = NULL;
    g_clear_pointer(&node->cookie, g_free);
    g_clear_pointer(&node->rival, g_free);
}

static void try_again_later(VrCellNode *node)
{
    if (!is_retiring(node))
        vr_timer_start(node->timer, vr_backoff_ms(node->failures++, 250, LONGEST_RETRY_MS));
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
    set_state(node, NULL);
    g_auto(GStrv) command_runs = vr_json_to_strv(json_object_get(result->facts, "run"));
    for (char **run = command_runs; *run; run++) {
        if (vr_run_id_is_valid(*run) && !vr_listeners_need_attempt(node->cell, *run))
            vr_machine_clean(node->machine, vr_json_text(node->entry, "remoteFS"), *run, false);
    }
    node->workspaces = node->workspaces ?: vr_workspaces_new(node);
    vr_listeners_tell(node, VR_RUNNER_ONLINE);
}

static void check_machine(VrCellNode *node)
{
    vr_machine_check(node->machine, vr_json_text(node->entry, "remoteFS"), on_checked, node);
}

static void on_link_up(void *data)
{
    VrCellNode *node = data;
    if (!vr_cell_node_is_inbound(node)) {
        vr_str_set(&node->host_key, vr_ssh_link_host_key(node->link));
        g_clear_pointer(&node->offered_host_key, g_free);
    }
    node->machine = vr_machine_new(node->cell->loop, node->link, node->name);
    vr_machine_find_shell(node->machine, vr_json_str(node->entry, "shell"));
    check_machine(node);
}

static void note_disconnect(VrCellNode *node, const char *cause)
{
    if (!node->online)
        return;
    g_autofree char *now = vr_time_format(vr_wall_ms());
    g_autofree char *address = vr_cell_node_is_inbound(node)
                                   ? g_strdup(node->peer)
                                   : vr_host_port_format(vr_json_text(node->entry, "ssh.host"),
                                                         (unsigned)vr_json_int(node->entry, "ssh.port"));
    json_decref(node->last_disconnect);
    node->last_disconnect = json_pack("{ss}", "time", now);
    vr_json_put_str(node->last_disconnect, "address", address);
    vr_json_put_str(node->last_disconnect, "cause", cause);
}

char *vr_cell_node_explain(VrCellNode *node, const VrLink *link, const char *cause)
{
    const char *offered = vr_ssh_link_host_key(link);
    bool changed = offered && node->host_key && !vr_str_equal(offered, node->host_key);
    if (offered)
        vr_str_set(&node->offered_host_key, changed ? offered : NULL);
    if (!changed || (link == node->link && node->machine))
        return g_strdup(cause);
    return g_strdup_printf("%s; if the machine was rebuilt, run: varroactl runner trust-host-key %s", cause,
                           vr_json_text(node->entry, "runner"));
}

/* The door cuts an expired token's link without a word, so only the time tells. NULL if it is another time.
 */
static char *explain_expiry(const VrCellNode *node)
{
    if (ABS(vr_wall_ms() - node->old_token_expires) > EXPIRY_SLACK_MS)
        return NULL;
    return g_strdup_printf("the link ended as the old token expired; start the agent with the new one, from: "
                           "varroactl runner command %s",
                           vr_json_text(node->entry, "runner"));
}

static void on_link_down(void *data, const char *cause)
{
    VrCellNode *node = data;
    g_autofree char *expiry = explain_expiry(node);
    cause = expiry ?: cause;
    bool inbound = vr_cell_node_is_inbound(node);
    g_autofree char *message = inbound ? g_strdup_printf("the agent at %s is gone: %s", node->peer, cause)
                                       : vr_cell_node_explain(node, node->link, cause);
    note_disconnect(node, cause);
    if (node->online && vr_monotonic_ms() - node->online_at >= STEADY_MS)
        node->failures = 0;
    set_state(node, message);
    drop_link(node);
    if (!inbound)
        try_again_later(node);
}

VrLink *vr_cell_node_dial(const VrCellNode *node, const VrLinkHandlers *handlers, void *data)
{
    json_auto_t *target = json_deep_copy(json_object_get(node->entry, "ssh"));
    vr_json_put_str(target, "hostKey", node->host_key);
    return vr_ssh_link_new(node->cell->loop, target,
                           json_object_get(vr_cell_config(node->cell), "destinations"),
                           vr_cell_heartbeat_ms(node->cell), handlers, data);
}

static void on_timer(void *data)
{
    VrCellNode *node = data;
    if (is_retiring(node))
        g_hash_table_remove(node->cell->runners->retiring, node);
    else if (node->machine)
        check_machine(node);
    else if (!node->link && vr_cell_node_can_dial(node))
        node->link = vr_cell_node_dial(node, &link_handlers, node);
}

void vr_cell_node_accept(VrCellNode *node, VrRequest *request)
{
    note_disconnect(node, "its link was replaced by a newer one, before it was seen to die");
    if (node->link)
        set_state(node, "the agent is connecting again");
    drop_link(node);
    vr_timer_stop(node->timer);
    node->failures = 0;
    node->cookie = g_strdup(vr_request_header(request, "connection-cookie")) ?: vr_random_hex(32);
    vr_str_set(&node->peer, vr_takeover_peer_address(request));

    g_autofree char *key = g_strdup(vr_request_header(request, "sec-websocket-key"));
    g_autoptr(GString) headers = g_string_new(NULL);
    vr_head_append(headers, "Connection-Cookie", node->cookie);
    node->link = vr_inbound_link_new(node->cell->loop, vr_request_take_stream(request), key, headers->str,
                                     vr_cell_heartbeat_ms(node->cell), &link_handlers, node);
}

static void forget_rival(void *data)
{
    VrCellNode *node = data;
    g_clear_pointer(&node->rival, g_free);
    vr_listeners_tell(node, VR_RUNNER_CHANGED);
}

VrCellNode *vr_cell_node_new(VrCell *cell, const char *name)
{
    VrCellNode *node = g_new(VrCellNode, 1);
    *node = (VrCellNode){.cell = cell,
                         .name = g_strdup(name),
                         .timer = vr_timer_new(cell->loop, on_timer, node),
                         .forget_rival = vr_timer_new(cell->loop, forget_rival, node)};
    return node;
}

void vr_cell_node_reconnect(VrCellNode *node, const char *message)
{
    set_state(node, message);
    vr_takeover_abandon(node);
    drop_link(node);
    node->failures = 0;
    vr_timer_start(node->timer, 0);
}

void vr_cell_node_configure(VrCellNode *node, const json_t *entry)
{
    /* The operator echoes a key that this cell was the first to see; that is no change. */
    const char *pinned = vr_json_str(entry, "hostKey");
    bool same_target = vr_json_same(vr_json_at(entry, "ssh.host"), vr_json_at(node->entry, "ssh.host")) &&
                       vr_json_same(vr_json_at(entry, "ssh.port"), vr_json_at(node->entry, "ssh.port"));
    bool same_link = vr_str_equal(vr_json_str(entry, "revision"), vr_json_str(node->entry, "revision")) &&
                     (!pinned || vr_str_equal(pinned, node->host_key));
    bool same_login = vr_json_same(vr_json_at(entry, "ssh.login"), vr_json_at(node->entry, "ssh.login"));
    bool same_user =
        vr_json_same(vr_json_at(entry, "ssh.login.username"), vr_json_at(node->entry, "ssh.login.username"));
    bool same_addresses =
        vr_json_same(vr_json_at(entry, "ssh.addresses"), vr_json_at(node->entry, "ssh.addresses"));
    bool known = node->entry != NULL;
    if (!same_link)
        note_disconnect(node, "its settings or token were changed");
    if (vr_json_at(entry, "oldTokenExpires"))
        node->old_token_expires = vr_time_parse(vr_json_str(entry, "oldTokenExpires"));
    else if (!same_link)
        node->old_token_expires = 0;
    json_decref(node->entry);
    node->entry = json_incref((json_t *)entry);
    vr_listeners_tell(node, VR_RUNNER_CHANGED);
    if (same_link && !same_login && node->online)
        vr_login_test_start(node, same_user);
    if (same_link && !same_addresses && node->online)
        vr_ssh_link_set_addresses(node->link, vr_json_at(entry, "ssh.addresses"));
    vr_checks_dial(node);
    if (same_link && ((same_login && same_addresses) || node->online))
        return;

    if (pinned || !same_target)
        vr_str_set(&node->host_key, pinned);
    g_clear_pointer(&node->offered_host_key, g_free);
    vr_cell_node_reconnect(node, vr_cell_node_can_dial(node)      ? "the cell is dialling it"
                                 : !vr_cell_node_is_inbound(node) ? "its host's name is being looked up"
                                 : known ? "its settings or token changed, and no agent has connected since"
                                         : "no agent has connected; start \"varroa agent\" on the machine");
}

void vr_cell_node_retire(VrCellNode *node)
{
    bool has_work = node->node_handles || vr_workspaces_are_abandoned(node);
    if (!has_work || !node->online || vr_cell_node_is_inbound(node)) {
        vr_cell_node_free(node);
        return;
    }
    g_hash_table_add(node->cell->runners->retiring, node);
    vr_timer_start(node->timer, RETIRE_MS);
}

void vr_cell_node_free(void *data)
{
    VrCellNode *node = data;
    vr_takeover_abandon(node);
    drop_link(node);
    vr_listeners_tell(node, VR_RUNNER_REMOVED);
    vr_timer_free(node->timer);
    vr_timer_free(node->forget_rival);
    json_decref(node->entry);
    json_decref(node->last_disconnect);
    g_free(node->name);
    g_free(node->message);
    g_free(node->platform);
    g_free(node->host_key);
    g_free(node->offered_host_key);
    g_free(node->peer);
    g_free(node);
}
