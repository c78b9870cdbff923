#include <errno.h>
#include <glib-unix.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "interpreter.h"
#include "varroa/base/file.h"
#include "varroa/base/spawn.h"
#include "varroa/base/stream.h"

/* A thousand branches may all ask for something at once, and other runs share the loop. */
#define TURN_MICROSECONDS 250

struct VrInterpreter {
    VrLoop *loop;
    pid_t pid;        /* 0 once it is reaped */
    VrStream *stream; /* NULL once freed: the memory outlives the handler that freed it */
    VrWatch *watch;
    VrTimer *next_turn;
    GByteArray *unsent;
    GString *unread;
    size_t taken, searched; /* of that: what is dealt with, and what is known to end no further line */
    bool held;
    const VrInterpreterHandlers *handlers;
    void *data;
};

static void await_end(void *pid)
{
    TEMP_FAILURE_RETRY(waitpid(*(pid_t *)pid, NULL, 0));
}

/* Only for a child that has hung up, and so is all but gone. */
static int reap(VrInterpreter *interpreter)
{
    int status = 0;
    if (interpreter->pid > 0 && kill(interpreter->pid, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(interpreter->pid, &status, 0));
    interpreter->pid = 0;
    return status;
}

static void report_end(VrInterpreter *interpreter)
{
    int status = reap(interpreter);
    g_autofree char *cause =
        WIFSIGNALED(status) && WTERMSIG(status) == SIGXCPU
            ? g_strdup("the pipeline's own code went over its limit of CPU time; move that work into a step")
            : g_strdup_printf(
                  "the pipeline's interpreter ended with exit code %d, as it may if the pipeline's own "
                  "code takes too much memory",
                  vr_exit_code(status));
    interpreter->handlers->ended(interpreter->data, cause);
}

/* These two are false if the turn cannot go on. */
static bool deliver_line(VrInterpreter *interpreter, const char *end)
{
    const char *start = interpreter->unread->str + interpreter->taken;
    json_auto_t *message = json_loadb(start, (size_t)(end - start), JSON_ALLOW_NUL, NULL);
    interpreter->taken = interpreter->searched = (size_t)(end - interpreter->unread->str) + 1;
    if (json_is_object(message))
        interpreter->handlers->message(interpreter->data, message);
    else
        interpreter->handlers->ended(interpreter->data,
                                     "the pipeline's interpreter sent a malformed message");
    return interpreter->stream != NULL;
}

static bool read_more(VrInterpreter *interpreter)
{
    GString *unread = g_string_erase(interpreter->unread, 0, (gssize)interpreter->taken);
    interpreter->taken = 0;
    interpreter->searched = unread->len;
    if (unread->len > VR_PIPELINE_MAX_MESSAGE) {
        interpreter->handlers->ended(interpreter->data,
                                     "a step's arguments are larger than the limit of 16 MiB");
        return false;
    }
    char bytes[65536];
    ssize_t count = vr_stream_read(interpreter->stream, bytes, sizeof bytes);
    if (count > 0)
        g_string_append_len(unread, bytes, count);
    else if (count != VR_STREAM_AGAIN)
        report_end(interpreter);
    return count > 0;
}

static void take_turn(void *data)
{
    VrInterpreter *interpreter = data;
    const GString *unread = interpreter->unread;
    int64_t deadline = g_get_monotonic_time() + TURN_MICROSECONDS;
    if (interpreter->unsent)
        vr_stream_flush(interpreter->stream, &interpreter->unsent);
    while (!interpreter->held) {
        const char *end =
            memchr(unread->str + interpreter->searched, '\n', unread->len - interpreter->searched);
        if (!(end ? deliver_line(interpreter, end) : read_more(interpreter)))
            return;
        if (g_get_monotonic_time() >= deadline) {
            vr_timer_start(interpreter->next_turn, 0);
            return;
        }
    }
}

static void on_ready(void *interpreter, uint32_t events)
{
    take_turn(interpreter);
}

VrInterpreter *vr_interpreter_start(VrLoop *loop, const VrInterpreterHandlers *handlers, void *data,
                                    GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        vr_fail_errno(error, "cannot start the pipeline's interpreter");
        return NULL;
    }
    g_auto(VrFd) ours = ends[0], theirs = ends[1];
    pid_t pid = vr_spawn(&(VrSpawn){.program = "/proc/self/exe",
                                    .argv = (const char *[]){"varroa", "interpret", NULL},
                                    .environment = (const char *[]){"G_SLICE=always-malloc", NULL},
                                    .input = theirs,
                                    .output = theirs,
                                    .error_output = STDERR_FILENO,
                                    .new_group = true},
                         error);
    if (pid < 0)
        return NULL;
    g_unix_set_fd_nonblocking(ours, TRUE, NULL);
    VrInterpreter *interpreter = g_new(VrInterpreter, 1);
    *interpreter = (VrInterpreter){.loop = loop,
                                   .pid = pid,
                                   .watch = vr_watch_new(loop, ours, VR_WATCH_EDGES, on_ready, interpreter),
                                   .next_turn = vr_timer_new(loop, take_turn, interpreter),
                                   .unread = g_string_new(NULL),
                                   .handlers = handlers,
                                   .data = data};
    interpreter->stream = vr_stream_new(g_steal_fd(&ours), NULL);
    return interpreter;
}

void vr_interpreter_send(VrInterpreter *interpreter, const json_t *message)
{
    g_autoptr(GBytes) line = vr_json_line(message);
    vr_pending_append(&interpreter->unsent, g_bytes_get_data(line, NULL), g_bytes_get_size(line));
    vr_stream_flush(interpreter->stream, &interpreter->unsent);
}

void vr_interpreter_hold(VrInterpreter *interpreter, bool held)
{
    if (interpreter->held && !held)
        vr_timer_start(interpreter->next_turn, 0);
    interpreter->held = held;
}

static void release(void *data)
{
    g_autofree VrInterpreter *interpreter = data;
    g_string_free(interpreter->unread, TRUE);
}

void vr_interpreter_free(VrInterpreter *interpreter)
{
    if (!interpreter)
        return;
    /* It dies only once it gets the processor, and then has its memory to give back. */
    if (interpreter->pid > 0 && kill(interpreter->pid, SIGKILL) == 0)
        vr_loop_offload(interpreter->loop, await_end, g_free, g_memdup2(&interpreter->pid, sizeof(pid_t)));
    vr_watch_free(interpreter->watch);
    vr_timer_free(interpreter->next_turn);
    g_clear_pointer(&interpreter->stream, vr_stream_free);
    g_clear_pointer(&interpreter->unsent, g_byte_array_unref);
    vr_loop_post(interpreter->loop, release, interpreter);
}
