/* What peers send over connections. Each goes through the real code, over a socket of this process. */
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "fuzz.h"
#include "node/docker/frames.h"
#include "varroa/base/address.h"
#include "varroa/base/clock.h"
#include "varroa/base/file.h"
#include "varroa/base/http_server.h"
#include "varroa/base/upgrade.h"
#include "varroa/base/websocket.h"
#include "varroa/node/inbound.h"
#include "varroa/node/machine.h"

#define ITERATIONS 4

static void send_all(int fd, const Input *input)
{
    expect(send(fd, input->bytes, input->length, 0) == (ssize_t)input->length && shutdown(fd, SHUT_WR) == 0);
}

static void touch(void *unused, const char *bytes, size_t length)
{
    g_free(g_memdup2(bytes, length));
}

static char *socket_name(void)
{
    return g_strdup_printf("varroa-fuzz-%d", getpid());
}

static void answer(void *unused, VrRequest *request)
{
    expect(g_utf8_validate(vr_request_path(request), -1, NULL));
    expect(g_utf8_validate(vr_request_query(request, "a") ?: "", -1, NULL));
    vr_request_add_header(request, "X-Echo", vr_request_header(request, "x-echo"));
    if (!vr_request_query_flag(request, "stream")) {
        const GByteArray *body = vr_request_body(request);
        vr_request_reply(request, 200, "text/plain", g_bytes_new(body->data, body->len));
        return;
    }
    vr_request_begin(request, "text/plain");
    vr_request_write(request, g_bytes_new_static("a", 1));
    vr_request_end(request, !vr_request_query_flag(request, "cut"));
}

static void fuzz_request(const Input *input)
{
    static VrHttpServer *server;
    g_autofree char *name = socket_name();
    if (!server) {
        server = vr_http_server_new(VR_SECOND);
        vr_http_server_listen(server, vr_listen_abstract(name, NULL), NULL);
        vr_http_server_mount(server, "/a", NULL, answer, NULL);
        vr_http_server_start(server);
    }
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = offsetof(struct sockaddr_un, sun_path) + 1 + g_strlcpy(address.sun_path + 1, name, 100);
    g_auto(VrFd) fd = socket(AF_UNIX, SOCK_STREAM, 0);
    expect(connect(fd, (struct sockaddr *)&address, (socklen_t)length) == 0);
    send_all(fd, input);
    /* It need not be closed at once, and the server's thread may as well overlap with the next input. */
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_usec = 5000}, sizeof(struct timeval));
    for (char reply[4096]; recv(fd, reply, sizeof reply, 0) > 0;)
        continue;
}

static void on_upgraded(void *done, VrUpgradeResult *result)
{
    *(bool *)done = true;
    expect(!result->stream == (result->status != 101));
    g_autofree char *value = result->head ? vr_head_value(result->head, "X-Varroa-Reason") : NULL;
    expect(!value || !strpbrk(value, "\r\n"));
}

/* The answer to an upgrade. */
static void fuzz_response(const Input *input)
{
    static VrLoop *loop;
    static VrHttpClient *client;
    static int listener;
    g_autofree char *name = socket_name();
    if (!loop) {
        loop = vr_loop_new("fuzz");
        client = vr_http_client_new(loop);
        listener = vr_listen_abstract(name, NULL);
    }
    bool done = false;
    g_autoptr(VrEndpoint) endpoint = vr_endpoint_new_local(name);
    vr_upgrade_start(client, endpoint, "/", "", on_upgraded, &done);
    g_auto(VrFd) peer = -1;
    while (!done) {
        iterate(loop);
        if (peer < 0 && (peer = accept(listener, NULL, NULL)) >= 0)
            send_all(peer, input);
    }
}

/* Returns a stream from which @input can be read. */
static VrStream *stream_of(const Input *input, int *peer)
{
    int ends[2];
    expect(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    send_all(*peer = ends[0], input);
    return vr_stream_new(ends[1], NULL);
}

static void on_message(void *socket, const uint8_t *bytes, size_t length)
{
    touch(NULL, (const char *)bytes, length);
    if (length == 0)
        g_clear_pointer((VrWebSocket **)socket, vr_websocket_free);
}

static void on_closed(void *socket, const char *cause)
{
    g_clear_pointer((VrWebSocket **)socket, vr_websocket_free);
}

/* As a cell reads a pod's exec, and an agent its cell. */
static void fuzz_websocket(const Input *input)
{
    static const VrWebSocketHandlers handlers = {on_message, on_closed};
    g_autoptr(VrLoop) loop = vr_loop_new("fuzz");
    g_auto(VrFd) peer = -1;
    VrWebSocket *socket = vr_websocket_client(loop, stream_of(input, &peer), &handlers, &socket);
    for (int i = 0; i < ITERATIONS; i++)
        iterate(loop);
    vr_websocket_free(socket);
}

typedef struct {
    VrLink *link;
    VrProcess *process;
} Agent;

static void on_process_ended(void *data, int exit_code, const char *detail)
{
    Agent *agent = data;
    expect(detail);
    g_clear_pointer(&agent->process, agent->link->driver->close);
}

static void ignore(void *unused)
{
}

static void on_up(void *data)
{
    static const VrProcessHandlers handlers = {touch, on_process_ended, ignore};
    Agent *agent = data;
    agent->process =
        agent->link->driver->start(agent->link, (const char *[]){"sh", NULL}, false, &handlers, agent);
    agent->link->driver->write(agent->process, "true\n", 5);
}

static void on_down(void *data, const char *cause)
{
    Agent *agent = data;
    if (agent->process)
        on_process_ended(agent, -1, "");
    if (agent->link)
        agent->link->driver->free(g_steal_pointer(&agent->link));
}

/* What an agent sends to its cell. */
static void fuzz_agent(const Input *input)
{
    static const VrLinkHandlers handlers = {on_up, on_down};
    g_autoptr(VrLoop) loop = vr_loop_new("fuzz");
    g_auto(VrFd) peer = -1;
    Agent agent = {
        vr_inbound_link_new(loop, stream_of(input, &peer), "key", "", VR_MINUTE, &handlers, &agent)};
    for (int i = 0; i < ITERATIONS; i++)
        iterate(loop);
    on_down(&agent, "");
}

static void append_frames(VrDockerFrames *frames, const char *bytes, size_t length, GString *streams[2])
{
    while (length > 0) {
        VrDockerPiece piece = vr_docker_frames_next(frames, &bytes, &length);
        g_string_append_len(streams[piece.is_output], piece.bytes, (gssize)piece.length);
    }
}

static void fuzz_docker(const Input *input)
{
    g_autoptr(GString) errors = g_string_new(NULL), output = g_string_new(NULL);
    g_autoptr(GString) split_errors = g_string_new(NULL), split_output = g_string_new(NULL);
    VrDockerFrames whole = {0}, split = {0};
    append_frames(&whole, input->bytes, input->length, (GString *[]){errors, output});
    for (size_t at = 0; at < input->length; at += piece_at(input, at))
        append_frames(&split, input->bytes + at, piece_at(input, at),
                      (GString *[]){split_errors, split_output});
    expect(g_string_equal(errors, split_errors) && g_string_equal(output, split_output));
}

/* A node whose newest shell says whatever the input does. */
typedef struct {
    VrProcess base;
    char *tag;
    const VrProcessHandlers *handlers;
    void *data;
} FakeShell;

static FakeShell *speaker;

static VrProcess *start_shell(VrLink *link, const char *const *argv, bool urgent,
                              const VrProcessHandlers *handlers, void *data)
{
    speaker = g_new(FakeShell, 1);
    *speaker = (FakeShell){{link->driver}, g_strdup(argv[2]), handlers, data};
    return &speaker->base;
}

static void write_to_shell(VrProcess *process, const void *bytes, size_t length)
{
}

static size_t no_backlog(const VrProcess *process)
{
    return 0;
}

static void hold_shell(VrProcess *process, bool held)
{
}

static void close_shell(VrProcess *process)
{
    g_autofree FakeShell *shell = (FakeShell *)process;
    speaker = speaker == shell ? NULL : speaker;
    g_free(shell->tag);
}

static void on_step_ended(void *data, VrStepOutcome outcome, int exit_code, const char *detail)
{
    VrStep **step = data;
    expect(*step);
    vr_step_retire(g_steal_pointer(step));
}

static void on_operation_done(void *unused, const VrNodeOperationResult *result)
{
    expect(!result->fault == (result->outcome == VR_OPERATION_DONE));
}

static void end_shell(const FakeShell *shell, const char *detail)
{
    shell->handlers->ended(shell->data, -1, detail);
}

static void say_line(VrLoop *loop, const char *line)
{
    g_autofree char *bytes =
        *line == '@' && speaker ? g_strdup_printf("\036%s %s\n", speaker->tag, line + 1) : NULL;
    if (*line == '+')
        pass_time(MIN(g_ascii_strtoull(line, NULL, 10), (guint64)VR_HOUR));
    else if (*line == '.')
        iterate(loop);
    else if (speaker && *line == '!')
        end_shell(g_steal_pointer(&speaker), line);
    else if (speaker)
        speaker->handlers->output(speaker->data, bytes ?: line, strlen(bytes ?: line));
}

/* The first line chooses a step or a node operation. Then "@" starts a mark, "+MS" is time passing, "." one
 * iteration of the loop,
 * "!" the shell's end, and any other line is output. */
static void fuzz_shell(const Input *input)
{
    static const VrLinkDriver driver = {start_shell, write_to_shell, no_backlog, hold_shell, close_shell};
    static const VrStepHandlers handlers = {ignore, touch, on_step_ended};
    g_autoptr(VrLoop) loop = vr_loop_new("fuzz");
    VrLink link = {&driver};
    VrMachine *machine = vr_machine_new(loop, &link, "node");
    json_auto_t *command = json_pack("[s]", "true");
    g_auto(GStrv) lines = g_strsplit(input->text, "\n", -1);
    VrStep *step = NULL;
    if (vr_str_equal(lines[0], "step"))
        step = vr_step_follow(machine, &(VrStepSpec){"/work", "r1", "1", command}, &handlers, &step);
    else
        vr_machine_check(machine, "/work", on_operation_done, NULL);
    for (char **line = lines + (*lines != NULL); *line; line++)
        say_line(loop, *line);
    vr_step_free(step);
    vr_machine_free(machine);
}

const Target stream_targets[] = {
    {"request", fuzz_request},
    {"response", fuzz_response},
    {"websocket", fuzz_websocket},
    {"agent", fuzz_agent},
    {"docker", fuzz_docker},
    {"shell", fuzz_shell},
    {0},
};
