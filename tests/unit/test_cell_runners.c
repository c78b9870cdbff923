/* The cell's runners, with no operator and no network. The dialled ones have a launcher whose links are
 * fakes. The inbound ones have the real launcher, and agents at the other end of a socket pair. */
#include <sys/socket.h>

#include "base/http/http_private.h"
#include "cell/runners/launcher.h"
#include "cell/runners/runners_private.h"
#include "fakes/fake_cell.h"
#include "fakes/fake_clock.h"
#include "fakes/fake_link.h"
#include "support.h"
#include "varroa/base/clock.h"
#include "varroa/node/wire.h"

static VrCell *cell;
static VrHttpServer *server;
static GString *heard;
static unsigned dials;

static void on_online(VrCellNode *node)
{
    g_string_append(heard, "online ");
}

static void on_offline(VrCellNode *node)
{
    g_string_append(heard, "offline ");
}

static void on_removed(VrCellNode *node)
{
    g_string_append(heard, "removed ");
    g_clear_pointer(&node->node_handles, g_list_free);
}

static bool needs_attempt(const VrCell *unused, const char *id)
{
    return g_str_equal(id, "rlive0000000");
}

/* What the listener has heard since the last time. */
static void assert_heard(const char *events)
{
    cr_assert_str_eq(g_strchomp(heard->str), events);
    g_string_truncate(heard, 0);
}

static void open_cell(void)
{
    static const VrCellModule *const modules[] = {&vr_cell_runners_module, NULL};
    static const VrRunnerListener listener = {
        .online = on_online, .offline = on_offline, .removed = on_removed, .needs_attempt = needs_attempt};
    heard = g_string_new(NULL);
    cell = fake_cell_new(modules);
    vr_runners_listen(cell, &listener);
}

static void close_cell(void)
{
    fake_cell_free(cell);
    vr_http_server_free(server);
    g_string_free(heard, TRUE);
}

TestSuite(cell_runners, .init = open_cell, .fini = close_cell, .timeout = 60);

static void pass(int64_t ms)
{
    fake_clock_advance(cell->loop, ms);
}

static json_t *entry_of(const char *revision)
{
    return json_pack("{ss ss ss ss s[]}", "uid", "u-1", "remoteFS", "/ci", "revision", revision, "runner",
                     "box", "labels");
}

/* Steals @entry. */
static VrCellNode *feed(json_t *entry)
{
    fake_cell_feed(cell, "node/", "box", entry);
    return vr_cell_node_find(cell, "box");
}

/* --- A runner that is dialled. */

static void do_nothing(VrCellNode *node)
{
}

static void configure(VrCellNode *node, const VrRunnerConfig *before, bool same_link)
{
    if (!same_link)
        vr_cell_node_reconnect(node, "dialling");
}

static void dial(VrCellNode *node)
{
    dials++;
    node->link = &fake_link_new()->base;
}

static char *address(const VrCellNode *node)
{
    return g_strdup("box:22");
}

static const VrLauncher dialler = {.can_retire = true,
                                   .open = do_nothing,
                                   .close = do_nothing,
                                   .configure = configure,
                                   .connect = dial,
                                   .drop_link = do_nothing,
                                   .address = address};

static VrCellNode *dialled_runner(const char *revision)
{
    json_auto_t *entry = entry_of(revision);
    vr_cell_node_configure(cell, "box", &dialler, vr_runner_config_from_json(entry, NULL));
    pass(0);
    return vr_cell_node_find(cell, "box");
}

static void answer_check(VrCellNode *node, const char *const *marks)
{
    FakeProcess *shell = fake_link_take_call((FakeLink *)node->link, "check");
    cr_assert_not_null(shell);
    for (; *marks; marks++)
        fake_shell_mark(shell, *marks);
}

static void bring_online(VrCellNode *node)
{
    vr_cell_node_link_up(node);
    answer_check(node, LIST("platform Linux", "finished"));
    cr_assert(node->online, "%s", node->message);
}

static VrCellNode *online_runner(void)
{
    VrCellNode *node = dialled_runner("1");
    bring_online(node);
    g_string_truncate(heard, 0);
    return node;
}

/* The wait has jitter, which takes up to two fifths off it. */
static void assert_redials_after(VrCellNode *node, int64_t ms)
{
    unsigned before = dials;
    vr_cell_node_link_down(node, "refused", "it refused");
    pass(ms * 3 / 5 - 1);
    cr_assert_eq(dials, before, "sooner than %" G_GINT64_FORMAT, ms);
    pass(ms - ms * 3 / 5 + 1);
    cr_assert_eq(dials, before + 1, "later than %" G_GINT64_FORMAT, ms);
}

Test(cell_runners, redials_back_off_to_fifteen_seconds)
{
    VrCellNode *node = dialled_runner("1");
    cr_assert_eq(dials, 1);
    const int64_t waits[] = {250, 500, 1000, 2000, 4000, 8000, 15000, 15000};
    for (size_t i = 0; i < G_N_ELEMENTS(waits); i++)
        assert_redials_after(node, waits[i]);
    cr_assert_str_eq(node->message, "it refused");
    cr_assert_eq(node->last_disconnect.time, 0, "it was never online");
}

Test(cell_runners, only_a_link_that_has_lasted_resets_the_back_off)
{
    VrCellNode *node = dialled_runner("1");
    assert_redials_after(node, 250);
    bring_online(node);
    pass(5 * VR_SECOND - 1);
    assert_redials_after(node, 500);
    bring_online(node);
    pass(5 * VR_SECOND);
    assert_redials_after(node, 250);
}

Test(cell_runners, a_lost_link_is_recorded_and_regained)
{
    VrCellNode *node = online_runner();
    pass(VR_MINUTE);
    vr_cell_node_link_down(node, "reset", "the link was reset");
    assert_heard("offline");
    cr_assert(!node->online && !node->machine && !node->link);
    cr_assert_eq(node->last_disconnect.time, FAKE_CLOCK_WALL_MS + VR_MINUTE);
    cr_assert_str_eq(node->last_disconnect.address, "box:22");
    cr_assert_str_eq(node->last_disconnect.cause, "reset");

    pass(250);
    bring_online(node);
    assert_heard("online");
    cr_assert_null(node->message);
    cr_assert_str_eq(node->platform, "Linux");
}

Test(cell_runners, a_machine_that_fails_its_check_is_checked_again_on_the_same_link)
{
    VrCellNode *node = dialled_runner("1");
    vr_cell_node_link_up(node);
    answer_check(node, LIST("fault remoteFS is read-only"));
    cr_assert_str_eq(node->message, "connected, but builds cannot run: remoteFS is read-only");
    pass(250);
    answer_check(node, LIST("finished"));
    cr_assert(node->online);
    cr_assert_eq(dials, 1);
}

Test(cell_runners, leftovers_that_no_listener_needs_are_cleaned)
{
    VrCellNode *node = dialled_runner("1");
    vr_cell_node_link_up(node);
    answer_check(node, LIST("run rlive0000000", "run rdead0000000", "finished"));
    cr_assert_null(fake_link_take_call((FakeLink *)node->link, "clean rlive0000000"));
    cr_assert_not_null(fake_link_take_call((FakeLink *)node->link, "clean rdead0000000"));
}

Test(cell_runners, only_a_new_revision_drops_the_link)
{
    VrCellNode *node = online_runner();
    dialled_runner("1");
    assert_heard("");
    dialled_runner("2");
    assert_heard("offline");
    cr_assert_eq(dials, 2);
    cr_assert_str_eq(node->last_disconnect.cause, "its settings or token were changed");
}

Test(cell_runners, an_idle_runner_is_removed_at_once)
{
    online_runner();
    cr_assert_null(feed(NULL));
    assert_heard("offline removed");
}

Test(cell_runners, a_busy_runner_keeps_its_link_for_twenty_seconds)
{
    VrCellNode *node = online_runner();
    node->node_handles = g_list_append(NULL, "build");
    cr_assert_null(feed(NULL));
    pass(20 * VR_SECOND - 1);
    assert_heard("");
    cr_assert(node->online);
    pass(1);
    assert_heard("offline removed");
}

Test(cell_runners, a_retiring_runner_is_not_dialled_again)
{
    VrCellNode *node = online_runner();
    node->node_handles = g_list_append(NULL, "build");
    feed(NULL);
    vr_cell_node_link_down(node, "reset", "the link was reset");
    pass(20 * VR_SECOND - 1);
    assert_heard("offline");
    pass(1);
    assert_heard("offline removed");
    cr_assert_eq(dials, 1);
}

Test(cell_runners, a_runner_whose_entry_cannot_be_read_is_left_out)
{
    online_runner();
    cr_assert_null(feed(json_of("{'uid':'u-1'}")));
    assert_heard("offline removed");
}

Test(cell_runners, a_runner_can_come_back_with_another_launcher)
{
    VrCellNode *node = feed(entry_of("1"));
    cr_assert_eq(vr_inbound_node_find(cell, "box"), node);
    json_t *entry = entry_of("2");
    vr_json_put(entry, "ssh",
                json_of("{'host':'box','port':22,'login':{'username':'ci','privateKey':'KEY'}}"));
    feed(entry);
    cr_assert_null(vr_inbound_node_find(cell, "box"));
    cr_assert_str_eq(vr_cell_node_describe(node).kind, "SSH");
    cr_assert_str_eq(node->message, "its host's name is being looked up");
    cr_assert_null(node->link);
}

/* --- Agents. */

typedef struct {
    VrRequest *request;
    VrStream *stream;    /* until it has been let in */
    VrWebSocket *socket; /* from then on */
    bool is_cut_off;
} Agent;

static void agent_free(Agent *agent)
{
    vr_request_unref(agent->request);
    vr_stream_free(agent->stream);
    vr_websocket_free(agent->socket);
    g_free(agent);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Agent, agent_free)

static Agent *call_in(VrCellNode *node, const char *peer, const char *cookie)
{
    int ends[2];
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends), 0);
    server = server ?: vr_http_server_new(VR_MINUTE);
    Agent *agent = g_new(Agent, 1);
    *agent = (Agent){.request = vr_request_new(server, "GET", "/wsagents/", peer),
                     .stream = vr_stream_new(ends[0], NULL)};
    agent->request->upgraded = vr_stream_new(ends[1], NULL);
    g_hash_table_insert(agent->request->headers, g_strdup("sec-websocket-key"), g_strdup("key"));
    g_hash_table_insert(agent->request->headers, g_strdup("connection-cookie"), g_strdup(cookie));
    vr_inbound_node_admit(node, vr_request_ref(agent->request));
    pass(0);
    return agent;
}

static void ignore_message(void *agent, const uint8_t *bytes, size_t length)
{
}

static void on_cut_off(void *agent, const char *cause)
{
    ((Agent *)agent)->is_cut_off = true;
}

/* If it is, it says hello, and answers pings from then on. */
static bool is_let_in(Agent *agent)
{
    static const VrWebSocketHandlers handlers = {ignore_message, on_cut_off};
    char head[1024] = "";
    vr_stream_read(agent->stream, head, sizeof head - 1);
    if (!g_str_has_prefix(head, "HTTP/1.1 101"))
        return false;
    agent->socket = vr_websocket_client(cell->loop, g_steal_pointer(&agent->stream), &handlers, agent);
    vr_wire_send_json(agent->socket, VR_WIRE_HELLO, 0, json_pack("{si}", "protocol", VR_WIRE_PROTOCOL));
    pass(VR_SECOND);
    return true;
}

static Agent *connected_agent(VrCellNode *node)
{
    Agent *agent = call_in(node, "192.0.2.1", "first");
    cr_assert(is_let_in(agent));
    cr_assert_not_null(node->machine);
    return agent;
}

Test(cell_runners, an_agent_with_the_cookie_takes_over_at_once)
{
    VrCellNode *node = feed(entry_of("1"));
    g_autoptr(Agent) old = connected_agent(node);
    g_autoptr(Agent) again = call_in(node, "192.0.2.1", "first");
    cr_assert(is_let_in(again));
    cr_assert(old->is_cut_off);
}

Test(cell_runners, a_live_agent_keeps_its_place_and_the_rival_is_warned_of)
{
    VrCellNode *node = feed(entry_of("1"));
    g_autoptr(Agent) old = connected_agent(node);
    g_autoptr(Agent) rival = call_in(node, "192.0.2.2", "second");
    pass(50);
    cr_assert_eq(rival->request->status, 409);
    cr_assert_not(old->is_cut_off);
    pass(30 * VR_SECOND - 1);
    cr_assert_not_null(strstr(vr_cell_node_describe(node).warning, "a second agent, at 192.0.2.2,"));
    pass(1);
    cr_assert_null(vr_cell_node_describe(node).warning);
}

Test(cell_runners, a_silent_agent_loses_its_place_after_three_seconds)
{
    VrCellNode *node = feed(entry_of("1"));
    g_autoptr(Agent) old = connected_agent(node);
    vr_websocket_hold(old->socket, true);
    g_autoptr(Agent) next = call_in(node, "192.0.2.2", "second");
    g_autoptr(Agent) third = call_in(node, "192.0.2.3", "third");
    cr_assert_eq(third->request->status, 409);
    pass(3 * VR_SECOND - 1);
    cr_assert_not(is_let_in(next));
    pass(1);
    cr_assert(is_let_in(next));
    cr_assert_null(vr_cell_node_describe(node).warning);
}

Test(cell_runners, an_agent_that_waits_is_refused_when_the_token_changes)
{
    VrCellNode *node = feed(entry_of("1"));
    g_autoptr(Agent) old = connected_agent(node);
    vr_websocket_hold(old->socket, true);
    g_autoptr(Agent) next = call_in(node, "192.0.2.2", "second");
    feed(entry_of("2"));
    cr_assert_eq(next->request->status, 503);
    cr_assert_null(node->link);
    cr_assert_str_eq(node->message, "its settings or token changed, and no agent has connected since");
}
