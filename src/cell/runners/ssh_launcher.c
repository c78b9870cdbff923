/* The cell dials the machine's sshd. */
#include "launcher.h"
#include "login_test.h"
#include "runners_private.h"
#include "varroa/base/address.h"
#include "varroa/base/text.h"
#include "varroa/model/host_key.h"
#include "varroa/node/ssh.h"

typedef struct {
    char *host_key;         /* the pinned one, or else the first that this cell saw */
    char *offered_host_key; /* another that the host has offered since */

    VrLoginTest *login_test;
    bool tests_same_user; /* as the open connection's */
    char *login_fault;
} Ssh;

static const char *const step_names[] = {
    [VR_SSH_STEP_PRIVATE_KEY] = "private key", [VR_SSH_STEP_DNS] = "DNS",     [VR_SSH_STEP_TCP] = "TCP",
    [VR_SSH_STEP_HOST_KEY] = "host key",       [VR_SSH_STEP_LOGIN] = "login",
};

/* The operator has looked its host up. */
static bool can_dial(const VrCellNode *node)
{
    return node->config->ssh->addresses != NULL;
}

static VrLink *dial(const VrCellNode *node, const VrLinkHandlers *handlers, void *data)
{
    const Ssh *ssh = node->launcher_state;
    return vr_ssh_link_new(node->cell->loop, node->config->ssh, ssh->host_key,
                           json_object_get(vr_cell_config(node->cell), "destinations"),
                           vr_cell_heartbeat_ms(node->cell), handlers, data);
}

/* Notes which key the host offered to the failed @link. Returns the @cause, with the fix if that is to trust
 * a new key. Caller frees. */
static char *explain(VrCellNode *node, const VrLink *link, const char *cause)
{
    Ssh *ssh = node->launcher_state;
    const char *offered = vr_ssh_link_host_key(link);
    if (!offered)
        return g_strdup(cause);
    bool changed = ssh->host_key && !vr_str_equal(offered, ssh->host_key);
    vr_str_set(&ssh->offered_host_key, changed ? offered : NULL);
    bool was_up = link == node->link && node->machine;
    if (!changed || was_up)
        return g_strdup(cause);
    return g_strdup_printf("%s; if the machine was rebuilt, run: varroactl runner trust-host-key %s", cause,
                           node->config->runner);
}

/* --- The link. */

static void on_link_up(void *data)
{
    VrCellNode *node = data;
    Ssh *ssh = node->launcher_state;
    vr_str_set(&ssh->host_key, vr_ssh_link_host_key(node->link));
    g_clear_pointer(&ssh->offered_host_key, g_free);
    vr_cell_node_link_up(node);
}

static void on_link_down(void *data, const char *cause)
{
    VrCellNode *node = data;
    g_autofree char *message = explain(node, node->link, cause);
    vr_cell_node_link_down(node, cause, message);
}

static void connect_node(VrCellNode *node)
{
    static const VrLinkHandlers handlers = {on_link_up, on_link_down};
    if (can_dial(node))
        node->link = dial(node, &handlers, node);
}

/* --- A login that changes under a live link. */

static void end_login_test(VrCellNode *node)
{
    Ssh *ssh = node->launcher_state;
    if (!ssh->login_test)
        return;
    g_clear_pointer(&ssh->login_test, vr_login_test_free);
    g_clear_pointer(&ssh->login_fault, g_free);
    vr_listeners_tell(node, VR_RUNNER_CHANGED);
}

static void on_login_passed(VrCellNode *node)
{
    const Ssh *ssh = node->launcher_state;
    end_login_test(node);
    if (ssh->tests_same_user)
        vr_ssh_link_set_login(node->link, &node->config->ssh->login);
    else
        vr_cell_node_reconnect(node, "the cell is dialling it as another user");
}

static void on_login_failed(VrCellNode *node, const VrLink *link, const char *cause)
{
    Ssh *ssh = node->launcher_state;
    g_autofree char *explained = explain(node, link, cause);
    g_free(ssh->login_fault);
    ssh->login_fault = g_strconcat(
        "its changed Secret does not work, and builds go on only while the old connection lasts: ", explained,
        NULL);
    vr_listeners_tell(node, VR_RUNNER_CHANGED);
}

static void start_login_test(VrCellNode *node, bool same_user)
{
    static const VrLoginTestHandlers handlers = {dial, on_login_passed, on_login_failed};
    Ssh *ssh = node->launcher_state;
    bool user_has_changed_before = ssh->login_test && !ssh->tests_same_user;
    end_login_test(node);
    ssh->tests_same_user = same_user && !user_has_changed_before;
    ssh->login_test = vr_login_test_new(node, &handlers);
}

/* --- Settings. */

/* The operator echoes a key that this cell was the first to see; that is no change. */
static bool can_keep_link(const VrCellNode *node, const VrRunnerConfig *config)
{
    const Ssh *ssh = node->launcher_state;
    return !config->host_key || vr_str_equal(config->host_key, ssh->host_key);
}

static bool same_addresses(const VrSshTarget *a, const VrSshTarget *b)
{
    if (!a->addresses || !b->addresses)
        return a->addresses == b->addresses;
    return g_strv_equal((const char *const *)a->addresses, (const char *const *)b->addresses);
}

static void update_live_link(VrCellNode *node, const VrSshTarget *before)
{
    const VrSshTarget *target = node->config->ssh;
    if (!vr_ssh_credential_equal(&target->login, &before->login))
        start_login_test(node, vr_str_equal(target->login.username, before->login.username));
    if (!same_addresses(target, before))
        vr_ssh_link_set_addresses(node->link, target->addresses);
}

static void start_afresh(VrCellNode *node, const VrSshTarget *before)
{
    Ssh *ssh = node->launcher_state;
    const VrSshTarget *target = node->config->ssh;
    bool same_host = before && vr_str_equal(target->host, before->host) && target->port == before->port;
    if (node->config->host_key || !same_host)
        vr_str_set(&ssh->host_key, node->config->host_key);
    g_clear_pointer(&ssh->offered_host_key, g_free);
    vr_cell_node_reconnect(node,
                           can_dial(node) ? "the cell is dialling it" : "its host's name is being looked up");
}

static void configure(VrCellNode *node, const VrRunnerConfig *before, bool same_link)
{
    const VrSshTarget *target = node->config->ssh;
    vr_cell_checks_begin_waiting(node);
    if (!same_link)
        start_afresh(node, before ? before->ssh : NULL);
    else if (node->online)
        update_live_link(node, before->ssh);
    else if (!vr_ssh_credential_equal(&target->login, &before->ssh->login) ||
             !same_addresses(target, before->ssh))
        start_afresh(node, before->ssh);
}

/* --- A check, which has a connection of its own. */

static void pass_steps(VrCellCheck *check, size_t count)
{
    g_autofree char *fingerprint = vr_host_key_fingerprint(vr_ssh_link_host_key(vr_cell_check_link(check)));
    for (size_t step = 0; step < count; step++)
        vr_cell_check_pass(check, step_names[step], step == VR_SSH_STEP_HOST_KEY ? fingerprint : NULL);
}

static void on_check_link_up(void *check)
{
    pass_steps(check, G_N_ELEMENTS(step_names));
    vr_cell_check_link_up(check);
}

static char *explain_to_check(const VrCellCheck *check, const char *cause)
{
    VrCellNode *node = vr_cell_check_node(check);
    if (!node || node->launcher != &vr_ssh_launcher)
        return g_strdup(cause);
    char *explained = explain(node, vr_cell_check_link(check), cause);
    vr_listeners_tell(node, VR_RUNNER_CHANGED);
    return explained;
}

static void on_check_link_down(void *check, const char *cause)
{
    g_autofree char *explained = explain_to_check(check, cause);
    if (vr_cell_check_link_was_up(check)) {
        vr_cell_check_link_down(check, explained);
        return;
    }
    VrSshStep failed = vr_ssh_link_failed_step(vr_cell_check_link(check));
    pass_steps(check, failed);
    vr_cell_check_fail(check, step_names[failed], explained, NULL);
}

static bool begin_check(VrCellNode *node, VrCellCheck *check)
{
    static const VrLinkHandlers handlers = {on_check_link_up, on_check_link_down};
    if (!can_dial(node))
        return false;
    vr_cell_check_take_link(check, dial(node, &handlers, check));
    return true;
}

/* --- The launcher. */

static void open_ssh(VrCellNode *node)
{
    node->launcher_state = g_new0(Ssh, 1);
}

static void close_ssh(VrCellNode *node)
{
    end_login_test(node);
    g_autofree Ssh *ssh = g_steal_pointer(&node->launcher_state);
    g_free(ssh->host_key);
    g_free(ssh->offered_host_key);
}

static VrRunnerDescription describe(const VrCellNode *node)
{
    const Ssh *ssh = node->launcher_state;
    return (VrRunnerDescription){.kind = "SSH",
                                 .host_key = ssh->host_key,
                                 .offered_host_key = ssh->offered_host_key,
                                 .warning = ssh->login_fault};
}

static char *address(const VrCellNode *node)
{
    return vr_host_port_format(node->config->ssh->host, node->config->ssh->port);
}

const VrLauncher vr_ssh_launcher = {
    .can_retire = true,
    .open = open_ssh,
    .close = close_ssh,
    .can_keep_link = can_keep_link,
    .configure = configure,
    .connect = connect_node,
    .drop_link = end_login_test,
    .begin_check = begin_check,
    .describe = describe,
    .address = address,
};
