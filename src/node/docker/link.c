/* A process is an exec. Its connection carries input as it is, and output in frames. */
#include <string.h>

#include "docker_private.h"
#include "frames.h"
#include "varroa/base/upgrade.h"

#define READ_BYTES 65536
#define READS_PER_TURN 16

typedef struct {
    VrProcess base;
    VrContainer *container;
    VrEngineCall *call;
    VrUpgrade *upgrade;
    VrStream *stream;
    VrWatch *watch;
    VrTimer *turn;
    GByteArray *input;
    bool held;
    VrDockerFrames frames;
    GString *error_tail;
    const VrProcessHandlers *handlers; /* NULL once closed: the memory outlives the callback that closed it */
    void *data;
} Exec;

static void hang_up(Exec *exec)
{
    g_clear_pointer(&exec->call, vr_engine_cancel);
    g_clear_pointer(&exec->upgrade, vr_upgrade_cancel);
    g_clear_pointer(&exec->watch, vr_watch_free);
    g_clear_pointer(&exec->stream, vr_stream_free);
}

static void end(Exec *exec, const char *detail)
{
    hang_up(exec);
    vr_container_check(exec->container);
    exec->handlers->ended(exec->data, -1, detail);
}

static void take_frames(Exec *exec, const char *bytes, size_t length)
{
    while (length > 0 && exec->handlers) {
        VrDockerPiece piece = vr_docker_frames_next(&exec->frames, &bytes, &length);
        if (piece.length > 0 && piece.is_output)
            exec->handlers->output(exec->data, piece.bytes, piece.length);
        else if (piece.length > 0)
            vr_process_note_error_output(exec->error_tail, piece.bytes, piece.length);
    }
}

static void turn(void *data)
{
    Exec *exec = data;
    if (!exec->stream)
        return;
    if (exec->input) {
        /* What the process said before it stopped reading is still worth having. */
        if (!vr_stream_flush(exec->stream, &exec->input))
            g_clear_pointer(&exec->input, g_byte_array_unref);
        if (!exec->input)
            exec->handlers->drained(exec->data);
    }
    for (int reads = 0; exec->handlers && !exec->held; reads++) {
        if (reads == READS_PER_TURN) {
            vr_timer_start(exec->turn, 0);
            return;
        }
        char bytes[READ_BYTES];
        ssize_t count = vr_stream_read(exec->stream, bytes, sizeof bytes);
        if (count <= 0) {
            if (count != VR_STREAM_AGAIN)
                end(exec, exec->error_tail->str);
            return;
        }
        take_frames(exec, bytes, (size_t)count);
    }
}

static void on_ready(void *exec, uint32_t events)
{
    turn(exec);
}

static void on_upgraded(void *data, VrUpgradeResult *result)
{
    Exec *exec = data;
    exec->upgrade = NULL;
    vr_link_note_answer(&exec->container->link, result->stream ? 101 : result->status);
    if (!result->stream) {
        end(exec, result->error ? result->error->message : "the engine refused to start a process");
        return;
    }
    exec->stream = g_steal_pointer(&result->stream);
    exec->watch = vr_watch_new(exec->container->engine->loop, vr_stream_fd(exec->stream), VR_WATCH_EDGES,
                               on_ready, exec);
}

static void on_created(void *data, const VrEngineReply *reply)
{
    Exec *exec = data;
    const VrEngine *engine = exec->container->engine;
    exec->call = NULL;
    if (reply->fault) {
        vr_link_note_answer(&exec->container->link, reply->status);
        end(exec, reply->fault);
        return;
    }
    g_autofree char *before = g_strconcat(engine->prefix, "/exec/", NULL);
    g_autofree char *path = vr_engine_path(before, vr_json_text(reply->body, "Id"), "/start");
    exec->upgrade = vr_upgrade_start_raw(engine->http, engine->endpoint, path,
                                         "{\"Detach\":false,\"Tty\":false}", on_upgraded, exec);
}

static VrProcess *process_start(VrLink *link, const char *const *argv, bool urgent,
                                const VrProcessHandlers *handlers, void *data)
{
    VrContainer *container = (VrContainer *)link;
    Exec *exec = g_new(Exec, 1);
    *exec = (Exec){.base = {link->driver},
                   .container = container,
                   .turn = vr_timer_new(container->engine->loop, turn, exec),
                   .error_tail = g_string_new(NULL),
                   .handlers = handlers,
                   .data = data};
    bool shares_files = container->pod && container->pod->agent;
    json_t *command =
        json_pack("[sss+s]", "sh", "-c", shares_files ? VR_POD_SHARE : "", VR_LEAD_A_GROUP, "sh");
    for (; *argv; argv++)
        json_array_append_new(command, json_string(*argv));
    exec->call =
        vr_engine_call(container->engine, "POST", vr_engine_path("/containers/", container->name, "/exec"),
                       json_pack("{so ss* sb sb sb}", "Cmd", command, "User", container->exec_user,
                                 "AttachStdin", true, "AttachStdout", true, "AttachStderr", true),
                       on_created, exec);
    return &exec->base;
}

static void process_write(VrProcess *process, const void *bytes, size_t length)
{
    Exec *exec = (Exec *)process;
    vr_pending_append(&exec->input, bytes, length);
    vr_timer_start(exec->turn, 0);
}

static size_t process_backlog(const VrProcess *process)
{
    const Exec *exec = (const Exec *)process;
    return exec->input ? exec->input->len : 0;
}

static void process_hold(VrProcess *process, bool held)
{
    Exec *exec = (Exec *)process;
    if (exec->held && !held)
        vr_timer_start(exec->turn, 0);
    exec->held = held;
}

static void process_close(VrProcess *process)
{
    Exec *exec = (Exec *)process;
    hang_up(exec);
    exec->handlers = NULL;
    vr_timer_free(exec->turn);
    g_clear_pointer(&exec->input, g_byte_array_unref);
    g_string_free(exec->error_tail, TRUE);
    vr_loop_post(exec->container->engine->loop, g_free, exec);
}

const VrLinkDriver vr_docker_link_driver = {process_start, process_write, process_backlog,
                                            process_hold,  process_close, vr_container_release};
