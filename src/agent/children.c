#include "children.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "varroa/base/file.h"
#include "varroa/base/spawn.h"
#include "varroa/base/text.h"

#define MAX_CHILDREN 1024

struct VrChildren {
    VrLoop *loop;
    VrWebSocket *socket;
    const char *const *environment;
    GHashTable *by_channel;
};

typedef struct {
    int fd;
    VrWatch *watch;
} Pipe;

typedef struct {
    VrChildren *children;
    uint32_t channel;
    pid_t pid;
    Pipe input, output, error_output;
    GByteArray *unwritten;
    size_t credit, owed;
    int exit_code; /* -1 while it runs */
} Child;

static void child_free(void *data)
{
    Child *child = data;
    const Pipe *pipes[] = {&child->input, &child->output, &child->error_output};
    for (size_t i = 0; i < G_N_ELEMENTS(pipes); i++) {
        vr_watch_free(pipes[i]->watch);
        vr_fd_close(pipes[i]->fd);
    }
    g_byte_array_unref(child->unwritten);
    g_free(child);
}

VrChildren *vr_children_new(VrLoop *loop, VrWebSocket *socket, const char *const *environment)
{
    VrChildren *children = g_new(VrChildren, 1);
    *children = (VrChildren){loop, socket, environment, g_hash_table_new_full(NULL, NULL, NULL, child_free)};
    return children;
}

void vr_children_free(VrChildren *children)
{
    if (children)
        g_hash_table_unref(children->by_channel);
    g_free(children);
}

static void write_input(Child *child)
{
    while (child->unwritten->len > 0) {
        ssize_t count = write(child->input.fd, child->unwritten->data, child->unwritten->len);
        if (count < 0 && errno == EAGAIN)
            break;
        /* Input for a child that no longer reads is dropped. */
        size_t taken = count < 0 ? child->unwritten->len : (size_t)count;
        g_byte_array_remove_range(child->unwritten, 0, (guint)taken);
        child->owed += taken;
    }
    vr_wire_repay(child->children->socket, child->channel, &child->owed);
}

/* True if the pipe is empty, false if the credit ran out first. */
static bool forward(Child *child, const Pipe *pipe, VrWireType type)
{
    char bytes[VR_WIRE_CHUNK];
    while (child->credit > 0) {
        ssize_t count = read(pipe->fd, bytes, MIN(sizeof bytes, child->credit));
        if (count <= 0)
            return true;
        vr_wire_send(child->children->socket, type, child->channel, bytes, (size_t)count);
        child->credit -= (size_t)count;
    }
    return false;
}

static void pump(Child *child)
{
    write_input(child);
    bool drained = forward(child, &child->error_output, VR_WIRE_ERROR_OUTPUT) &&
                   forward(child, &child->output, VR_WIRE_OUTPUT);
    if (drained && child->exit_code >= 0) {
        vr_wire_send_json(child->children->socket, VR_WIRE_EXIT, child->channel,
                          json_pack("{si}", "code", child->exit_code));
        g_hash_table_remove(child->children->by_channel, GUINT_TO_POINTER(child->channel));
    }
}

static void on_pipe(void *child, uint32_t events)
{
    pump(child);
}

/* Keeps end number @ours of a new pipe, and returns the child's end, or -1. */
static int open_pipe(Child *child, Pipe *pipe, int ours)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    fcntl(ends[ours], F_SETFL, O_NONBLOCK);
    *pipe =
        (Pipe){ends[ours], vr_watch_new(child->children->loop, ends[ours], VR_WATCH_EDGES, on_pipe, child)};
    return ends[1 - ours];
}

static bool launch(Child *child, const VrWireMessage *message, GError **error)
{
    json_auto_t *request = vr_json_parse(message->payload, message->length, NULL);
    g_auto(GStrv) argv = vr_json_to_strv(json_object_get(request, "argv"));
    if (!argv[0])
        return vr_fail(error, VR_ERROR_INVALID, "the cell named no program");
    if (g_hash_table_size(child->children->by_channel) > MAX_CHILDREN)
        return vr_fail(error, VR_ERROR_TOO_LARGE, "the agent already runs %d processes", MAX_CHILDREN);

    g_auto(VrFd) input = open_pipe(child, &child->input, 1);
    g_auto(VrFd) output = open_pipe(child, &child->output, 0);
    g_auto(VrFd) error_output = open_pipe(child, &child->error_output, 0);
    if (input < 0 || output < 0 || error_output < 0)
        return vr_fail_errno(error, "cannot make a pipe");
    child->pid = vr_spawn(&(VrSpawn){.argv = (const char *const *)argv,
                                     .environment = child->children->environment,
                                     .input = input,
                                     .output = output,
                                     .error_output = error_output,
                                     .new_session = true},
                          error);
    return child->pid > 0;
}

static void start(VrChildren *children, const VrWireMessage *message)
{
    Child *child = g_new(Child, 1);
    *child = (Child){.children = children,
                     .channel = message->channel,
                     .input.fd = -1,
                     .output.fd = -1,
                     .error_output.fd = -1,
                     .unwritten = g_byte_array_new(),
                     .credit = VR_WIRE_WINDOW,
                     .exit_code = -1};
    g_hash_table_insert(children->by_channel, GUINT_TO_POINTER(message->channel), child);

    g_autoptr(GError) error = NULL;
    if (!launch(child, message, &error)) {
        vr_wire_send_json(children->socket, VR_WIRE_EXIT, message->channel,
                          json_pack("{ss}", "error", error->message));
        g_hash_table_remove(children->by_channel, GUINT_TO_POINTER(message->channel));
    }
}

void vr_children_handle(VrChildren *children, const VrWireMessage *message)
{
    Child *child = g_hash_table_lookup(children->by_channel, GUINT_TO_POINTER(message->channel));
    if (message->type == VR_WIRE_START) {
        start(children, message);
    } else if (message->type == VR_WIRE_CLOSE) {
        g_hash_table_remove(children->by_channel, GUINT_TO_POINTER(message->channel));
    } else if (child && message->type == VR_WIRE_INPUT) {
        g_byte_array_append(child->unwritten, message->payload, (guint)message->length);
        write_input(child);
    } else if (child && message->type == VR_WIRE_CREDIT) {
        child->credit += vr_wire_credit(message);
        pump(child);
    }
}

static gboolean has_pid(void *channel, void *child, void *pid)
{
    return ((Child *)child)->pid == *(pid_t *)pid;
}

void vr_children_reap(VrChildren *children)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        Child *child = children ? g_hash_table_find(children->by_channel, has_pid, &pid) : NULL;
        if (child) {
            child->exit_code = vr_exit_code(status);
            pump(child);
        }
    }
}
