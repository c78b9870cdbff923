/* Any libssh call may read packets for any channel of its session. So nothing here acts on a session
 * except turn(), which visits every channel and comes round again if packets arrived meanwhile. */
#include <libssh/server.h> /* ssh_send_keepalive(), which clients may use too */

#include "ssh_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"

#define STOCK_MAX_SESSIONS 10
#define MAX_CONNECTIONS 300
#define SPARE_CONNECTION_MS (2 * VR_MINUTE)
#define POLLS_PER_TURN 128
#define READ_BYTES 65536

typedef struct {
    VrLink base;
    VrLoop *loop;
    VrSshTarget *target;
    json_t *policy;
    char *pinned_key; /* NULL for any */
    char *host_key;   /* the last that was offered */
    GList *connections;
    GQueue waiting; /* channels that have no connection yet, urgent ones first */
    VrSshLogin *login;
    unsigned failed_logins;
    VrSshStep failed_step;
    bool up, finished;
    int64_t heartbeat_ms;
    VrTimer *turn, *heartbeat, *login_pause;
    const VrLinkHandlers *handlers;
    void *data;
} Link;

typedef struct {
    Link *link;
    ssh_session session;
    ssh_event event;
    struct ssh_counter_struct traffic;
    VrSshSocket socket;
    VrWatch *watch;
    bool watching_output;
    GQueue channels;
    unsigned limit; /* sessions that the server allows, lowered when it refuses one */
    bool has_served, ping_due;
    int64_t last_heard, last_used;
    const char *fault;
} Connection;

typedef enum {
    CHANNEL_OPENING,
    CHANNEL_STARTING,
    CHANNEL_RUNNING,
    CHANNEL_ENDED
} Phase;

typedef struct {
    VrProcess base;
    Link *link;
    Connection *connection;
    ssh_channel channel;
    char *command;
    Phase phase;
    bool urgent, held;
    GByteArray *input;
    GString *error_tail;
    const VrProcessHandlers *handlers; /* NULL once closed; turn() then frees the channel */
    void *data;
} Channel;

static void discard_channel(void *data)
{
    Channel *channel = data;
    ssh_channel_free(channel->channel);
    g_byte_array_unref(channel->input);
    g_string_free(channel->error_tail, TRUE);
    g_free(channel->command);
    g_free(channel);
}

static void end_channel(Channel *channel, int exit_code, const char *detail)
{
    bool news = channel->phase != CHANNEL_ENDED;
    channel->phase = CHANNEL_ENDED;
    if (news && channel->handlers)
        channel->handlers->ended(channel->data, exit_code, detail);
}

static void connection_free(void *data)
{
    Connection *connection = data;
    g_queue_clear_full(&connection->channels, discard_channel);
    vr_watch_free(connection->watch);
    ssh_event_remove_session(connection->event, connection->session);
    ssh_event_free(connection->event);
    ssh_disconnect(connection->session);
    vr_ssh_session_free(connection->session, connection->socket);
    g_free(connection);
}

static void go_down(Link *link, const char *cause)
{
    if (!link->finished) {
        link->finished = true;
        link->handlers->down(link->data, cause);
    }
}

static void wait_for_connection(Link *link, Channel *channel)
{
    g_clear_pointer(&channel->channel, ssh_channel_free);
    channel->connection = NULL;
    g_queue_push_nth(&link->waiting, channel, channel->urgent ? 0 : -1);
    vr_timer_start(link->turn, 0);
}

static void pause_logins(Link *link)
{
    vr_timer_start(link->login_pause, vr_backoff_ms(link->failed_logins++, 200, 10 * VR_SECOND));
}

static void drop_connection(Link *link, Connection *connection)
{
    if (!link->connections->next) {
        go_down(link, connection->fault);
        return;
    }
    link->connections = g_list_remove(link->connections, connection);
    if (!connection->has_served)
        pause_logins(link);
    for (Channel *channel; (channel = g_queue_pop_head(&connection->channels));) {
        wait_for_connection(link, channel);
        if (channel->phase != CHANNEL_OPENING)
            end_channel(channel, -1, connection->fault);
    }
    connection_free(connection);
}

/* False if the server refused, as it does past MaxSessions. */
static bool open_channel(Connection *connection, Channel *channel)
{
    int status = ssh_channel_open_session(channel->channel);
    if (status == SSH_OK) {
        channel->phase = CHANNEL_STARTING;
        connection->has_served = true;
        connection->link->failed_logins = 0;
    }
    return status != SSH_ERROR;
}

static void read_channel(Channel *channel, int is_stderr)
{
    /* All that is buffered, or libssh would widen the window with the rest still in memory. */
    char bytes[READ_BYTES];
    for (int left = ssh_channel_poll(channel->channel, is_stderr), count; left > 0 && channel->handlers;
         left -= count) {
        count =
            ssh_channel_read_nonblocking(channel->channel, bytes, (uint32_t)MIN(left, READ_BYTES), is_stderr);
        if (count <= 0)
            return;
        if (is_stderr)
            vr_process_note_error_output(channel->error_tail, bytes, (size_t)count);
        else
            channel->handlers->output(channel->data, bytes, (size_t)count);
    }
}

static void run_channel(Channel *channel)
{
    uint32_t room = MIN(channel->input->len, ssh_channel_window_size(channel->channel));
    int written = room > 0 && ssh_channel_is_open(channel->channel)
                      ? ssh_channel_write(channel->channel, channel->input->data, room)
                      : 0;
    if (written > 0)
        g_byte_array_remove_range(channel->input, 0, (guint)written);
    if (written > 0 && channel->input->len == 0) {
        g_free(g_byte_array_steal(channel->input, NULL)); /* or an idle shell would keep its capacity */
        channel->handlers->drained(channel->data);
    }
    if (channel->held || !channel->handlers)
        return;
    read_channel(channel, 1);
    read_channel(channel, 0);
    if (ssh_channel_is_closed(channel->channel) && ssh_is_connected(channel->connection->session) &&
        ssh_channel_poll(channel->channel, 0) <= 0)
        end_channel(channel, ssh_channel_get_exit_status(channel->channel), channel->error_tail->str);
}

/* False if the channel has left the connection. */
static bool advance_channel(Connection *connection, Channel *channel)
{
    if (channel->phase == CHANNEL_OPENING && !open_channel(connection, channel)) {
        wait_for_connection(connection->link, channel);
        connection->limit = MIN(connection->limit, connection->channels.length - 1);
        if (connection->limit == 0 && !connection->has_served)
            connection->fault =
                "the SSH server accepts the login but refuses sessions; check its MaxSessions";
        return false;
    }
    /* One that is still opening must stay, or the server's answer would name an unknown channel. */
    if (!channel->handlers && channel->phase != CHANNEL_OPENING) {
        discard_channel(channel);
        return false;
    }
    if (channel->phase == CHANNEL_STARTING) {
        int status = ssh_channel_request_exec(channel->channel, channel->command);
        if (status == SSH_OK)
            channel->phase = CHANNEL_RUNNING;
        else if (status == SSH_ERROR)
            end_channel(channel, -1, "the SSH server refused to run a command");
    }
    if (channel->phase == CHANNEL_RUNNING)
        run_channel(channel);
    return true;
}

static void serve_connection(Connection *connection, int64_t now)
{
    uint64_t at_start = connection->traffic.in_packets;
    int status = SSH_OK;
    for (int i = 0; i < POLLS_PER_TURN && status == SSH_OK; i++)
        status = ssh_event_dopoll(connection->event, 0);

    uint64_t before_channels = connection->traffic.in_packets;
    for (GList *link = connection->channels.head, *next; link && ssh_is_connected(connection->session);
         link = next) {
        bool stays = advance_channel(connection, link->data);
        next = link->next;
        if (!stays)
            g_queue_delete_link(&connection->channels, link);
    }
    /* The first call may only collect the answer to the last ping; the second then sends one. */
    for (int i = 0; connection->ping_due && i < 2; i++)
        ssh_send_keepalive(connection->session);
    connection->ping_due = false;

    if (status == SSH_ERROR || !ssh_is_connected(connection->session)) {
        connection->fault = "the SSH connection closed";
        return;
    }
    if (connection->traffic.in_packets != at_start)
        connection->last_heard = now;
    if (connection->traffic.in_packets != before_channels)
        vr_timer_start(connection->link->turn, 0);
    if (connection->channels.length > 0)
        connection->last_used = now;
    bool has_output = ssh_get_poll_flags(connection->session) & SSH_WRITE_PENDING &&
                      ssh_blocking_flush(connection->session, 0) == SSH_AGAIN;
    if (has_output != connection->watching_output)
        vr_watch_set(connection->watch, EPOLLIN | (has_output ? EPOLLOUT : 0));
    connection->watching_output = has_output;
}

static Connection *connection_with_room(const Link *link, bool urgent)
{
    for (const GList *entry = link->connections; entry; entry = entry->next) {
        Connection *connection = entry->data;
        /* The last session of each connection is kept for a cancel. */
        if (connection->channels.length < connection->limit - (!urgent && connection->limit > 1))
            return connection;
    }
    return NULL;
}

static void on_login(void *data, ssh_session session, VrSshSocket socket, const char *host_key,
                     const GError *error);

static void place_waiting(Link *link)
{
    bool short_of_room = false;
    for (GList *entry = link->waiting.head, *next; entry; entry = next) {
        Channel *channel = entry->data;
        bool wants_room = channel->handlers && channel->phase == CHANNEL_OPENING;
        Connection *connection = wants_room ? connection_with_room(link, channel->urgent) : NULL;
        next = entry->next;
        short_of_room |= wants_room && !connection;
        if (connection) {
            channel->connection = connection;
            channel->channel = ssh_channel_new(connection->session);
            g_queue_push_tail(&connection->channels, channel);
        } else if (channel->handlers) {
            continue;
        } else {
            discard_channel(channel);
        }
        g_queue_delete_link(&link->waiting, entry);
    }
    if (short_of_room && !link->login && !vr_timer_pending(link->login_pause) &&
        g_list_length(link->connections) < MAX_CONNECTIONS)
        link->login =
            vr_ssh_login_start(link->loop, link->target, link->pinned_key, link->policy, on_login, link);
}

static void turn(void *data)
{
    Link *link = data;
    int64_t now = vr_monotonic_ms();
    if (!link->finished)
        place_waiting(link);
    for (GList *entry = link->connections, *next; entry && !link->finished; entry = next) {
        Connection *connection = entry->data;
        next = entry->next;
        serve_connection(connection, now);
        if (!connection->fault && now - connection->last_heard >= 3 * link->heartbeat_ms)
            connection->fault = "the SSH connection stopped answering heartbeats";
        if (!connection->fault && link->connections->next &&
            now - connection->last_used > SPARE_CONNECTION_MS)
            connection->fault = "the SSH connection was not needed";
        if (connection->fault)
            drop_connection(link, connection);
    }
}

static void on_readable(void *data, uint32_t events)
{
    const Link *link = data;
    vr_timer_start(link->turn, 0);
}

static void on_heartbeat(void *data)
{
    Link *link = data;
    for (const GList *entry = link->connections; entry; entry = entry->next) {
        Connection *connection = entry->data;
        connection->ping_due = true;
        if (connection->channels.length == 0)
            connection->limit = STOCK_MAX_SESSIONS;
    }
    vr_timer_start(link->heartbeat, link->heartbeat_ms);
    vr_timer_start(link->turn, 0);
}

static void add_connection(Link *link, ssh_session session, VrSshSocket socket)
{
    Connection *connection = g_new(Connection, 1);
    int64_t now = vr_monotonic_ms();
    *connection = (Connection){.link = link,
                               .session = session,
                               .event = ssh_event_new(),
                               .socket = socket,
                               .watch = vr_watch_new(link->loop, socket.original, EPOLLIN, on_readable, link),
                               .limit = STOCK_MAX_SESSIONS,
                               .last_heard = now,
                               .last_used = now};
    ssh_set_blocking(session, 0);
    ssh_set_counters(session, NULL, &connection->traffic);
    ssh_event_add_session(connection->event, session);
    link->connections = g_list_append(link->connections, connection);
}

static void on_login(void *data, ssh_session session, VrSshSocket socket, const char *host_key,
                     const GError *error)
{
    Link *link = data;
    link->login = NULL;
    if (host_key)
        vr_str_set(&link->host_key, host_key);
    link->failed_step = error ? (VrSshStep)error->code : VR_SSH_STEP_LOGIN;
    if (error && !link->up) {
        go_down(link, error->message);
        return;
    }
    if (error) {
        pause_logins(link);
        return;
    }

    add_connection(link, session, socket);
    vr_timer_start(link->turn, 0);
    if (!link->up) {
        /* Further connections must find the same host. */
        vr_str_set(&link->pinned_key, host_key);
        const char *banner = ssh_get_serverbanner(session) ?: "";
        g_strlcpy(link->base.version,
                  banner + (g_str_has_prefix(banner, "SSH-2.0-") ? strlen("SSH-2.0-") : 0),
                  sizeof link->base.version);
        g_strdelimit(link->base.version, " ", '\0'); /* what follows is a comment */
        link->up = true;
        vr_timer_start(link->heartbeat, link->heartbeat_ms);
        link->handlers->up(link->data);
    }
}

static VrProcess *process_start_line(VrLink *base, const char *line, bool urgent,
                                     const VrProcessHandlers *handlers, void *data)
{
    Link *link = (Link *)base;
    Channel *channel = g_new(Channel, 1);
    *channel = (Channel){.base = {base->driver},
                         .link = link,
                         .command = g_strdup(line),
                         .urgent = urgent,
                         .input = g_byte_array_new(),
                         .error_tail = g_string_new(NULL),
                         .handlers = handlers,
                         .data = data};
    wait_for_connection(link, channel);
    return &channel->base;
}

static VrProcess *process_start(VrLink *link, const char *const *argv, bool urgent,
                                const VrProcessHandlers *handlers, void *data)
{
    g_autofree char *words = vr_shell_join(argv);
    /* sshd gives each session a process group of its own, which "exec" passes on. */
    g_autofree char *line = g_strconcat("exec ", words, NULL);
    return process_start_line(link, line, urgent, handlers, data);
}

static void process_write(VrProcess *process, const void *bytes, size_t length)
{
    Channel *channel = (Channel *)process;
    g_byte_array_append(channel->input, bytes, (guint)length);
    vr_timer_start(channel->link->turn, 0);
}

static size_t process_backlog(const VrProcess *process)
{
    return ((const Channel *)process)->input->len;
}

static void process_hold(VrProcess *process, bool held)
{
    Channel *channel = (Channel *)process;
    if (channel->held && !held)
        vr_timer_start(channel->link->turn, 0);
    channel->held = held;
}

static void process_close(VrProcess *process)
{
    Channel *channel = (Channel *)process;
    channel->handlers = NULL;
    vr_timer_start(channel->link->turn, 0);
}

static void release(void *data)
{
    Link *link = data;
    g_list_free_full(link->connections, connection_free);
    g_queue_clear_full(&link->waiting, discard_channel);
    vr_timer_free(link->turn);
    vr_timer_free(link->heartbeat);
    vr_timer_free(link->login_pause);
    vr_ssh_target_free(link->target);
    json_decref(link->policy);
    g_free(link->pinned_key);
    g_free(link->host_key);
    g_free(link);
}

static void link_free(VrLink *base)
{
    Link *link = (Link *)base;
    link->finished = true;
    g_clear_pointer(&link->login, vr_ssh_login_cancel);
    vr_loop_post(link->loop, release, link);
}

VrLink *vr_ssh_link_new(VrLoop *loop, const VrSshTarget *target, const char *host_key, const json_t *policy,
                        int64_t heartbeat_ms, const VrLinkHandlers *handlers, void *data)
{
    static const VrLinkDriver driver = {process_start, process_write, process_backlog,   process_hold,
                                        process_close, link_free,     process_start_line};
    Link *link = g_new(Link, 1);
    *link = (Link){.base = {&driver},
                   .loop = loop,
                   .target = vr_ssh_target_copy(target),
                   .pinned_key = g_strdup(host_key),
                   .policy = json_deep_copy(policy),
                   .heartbeat_ms = heartbeat_ms,
                   .turn = vr_timer_new(loop, turn, link),
                   .heartbeat = vr_timer_new(loop, on_heartbeat, link),
                   .login_pause = vr_timer_new(loop, turn, link),
                   .handlers = handlers,
                   .data = data};
    link->login = vr_ssh_login_start(loop, target, host_key, policy, on_login, link);
    return &link->base;
}

const char *vr_ssh_link_host_key(const VrLink *link)
{
    return ((const Link *)link)->host_key;
}

VrSshStep vr_ssh_link_failed_step(const VrLink *link)
{
    return ((const Link *)link)->failed_step;
}

void vr_ssh_link_set_login(VrLink *link, const VrSshCredential *login)
{
    vr_ssh_credential_set(&((Link *)link)->target->login, login);
}

void vr_ssh_link_set_addresses(VrLink *link, GStrv addresses)
{
    VrSshTarget *target = ((Link *)link)->target;
    g_strfreev(target->addresses);
    target->addresses = g_strdupv(addresses);
}
