/* A socket whose other end is a machine's own container engine, carried by a shell there. */
#include "shell.h"
#include "varroa/base/stream.h"
#include "varroa/base/text.h"

#define READ_BYTES 65536

typedef struct {
    VrMachine *machine;
    VrShell *shell; /* NULL once it has ended, while its last output is delivered */
    bool open;
    VrStream *stream;
    VrWatch *watch;
    GByteArray *pending;
    void (*failed)(void *data, const char *cause);
    void *data;
} Tunnel;

void vr_tunnel_free(void *data)
{
    Tunnel *tunnel = data;
    vr_shell_close(tunnel->shell);
    vr_watch_free(tunnel->watch);
    vr_stream_free(tunnel->stream);
    g_clear_pointer(&tunnel->pending, g_byte_array_unref);
    g_free(tunnel);
}

static void pump(void *data)
{
    Tunnel *tunnel = data;
    bool alive = vr_stream_flush(tunnel->stream, &tunnel->pending) && (tunnel->shell || tunnel->pending);
    while (alive && tunnel->shell && tunnel->open && vr_shell_backlog(tunnel->shell) == 0) {
        char bytes[READ_BYTES];
        ssize_t count = vr_stream_read(tunnel->stream, bytes, sizeof bytes);
        if (count == VR_STREAM_AGAIN)
            break;
        if ((alive = count > 0))
            vr_shell_write(tunnel->shell, bytes, (size_t)count);
    }
    if (!alive)
        g_hash_table_remove(tunnel->machine->tunnels, tunnel);
    else if (tunnel->shell)
        vr_shell_hold(tunnel->shell, tunnel->pending != NULL);
}

static void on_socket(void *tunnel, uint32_t events)
{
    pump(tunnel);
}

static void on_output(void *data, const char *bytes, size_t length)
{
    Tunnel *tunnel = data;
    vr_pending_append(&tunnel->pending, bytes, length);
    pump(tunnel);
}

static void on_ended(void *data, const char *cause)
{
    Tunnel *tunnel = data;
    if (*cause)
        tunnel->failed(tunnel->data, cause);
    g_clear_pointer(&tunnel->shell, vr_shell_close);
    pump(tunnel);
}

static void on_mark(void *data, const char *word, const char *rest)
{
    Tunnel *tunnel = data;
    tunnel->open = true;
    if (vr_str_equal(word, "receiving"))
        pump(tunnel);
    else
        on_ended(tunnel, rest);
}

void vr_machine_dial_engine(VrMachine *machine, int socket, void (*failed)(void *data, const char *cause),
                            void *data)
{
    static const VrShellHandlers handlers = {on_output, on_mark, on_ended, pump};
    Tunnel *tunnel = g_new(Tunnel, 1);
    *tunnel = (Tunnel){.machine = machine,
                       .shell = vr_shell_take(machine, false),
                       .stream = vr_stream_new(socket, NULL),
                       .watch = vr_watch_new(machine->loop, socket, VR_WATCH_EDGES, on_socket, tunnel),
                       .failed = failed,
                       .data = data};
    g_hash_table_add(machine->tunnels, tunnel);
    vr_shell_listen(tunnel->shell, &handlers, tunnel);
    g_autofree char *script = vr_machine_format_call(machine, (const char *[]){"dial", NULL});
    vr_shell_run(tunnel->shell, ".", script);
}
