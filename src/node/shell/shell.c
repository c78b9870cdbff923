#include "shell.h"

#include <string.h>

#include "marks.h"
#include "varroa/base/clock.h"
#include "varroa/base/crypto.h"
#include "varroa/base/text.h"

#define OVERDUE_MS (2 * VR_SECOND)
#define READY_MS (60 * VR_SECOND)
#define IDLE_MS (60 * VR_SECOND)
#define MAX_IDLE_SHELLS 2

struct VrShell {
    VrMachine *machine;
    VrLoop *loop;
    const VrShellWay *way;
    VrProcess *process; /* NULL once closed: the memory outlives the callback that closed it */
    char *tag;
    GString *carried;
    GString *noise;
    bool ready, overdue, never_ready;
    VrTimer *deadline;               /* to become ready, or to stay idle */
    const VrShellHandlers *handlers; /* NULL while idle */
    void *data;
};

static void release(void *data)
{
    VrShell *shell = data;
    g_string_free(shell->carried, TRUE);
    g_string_free(shell->noise, TRUE);
    g_free(shell->tag);
    g_free(shell);
}

static void stop_waiting(VrShell *shell)
{
    shell->machine->overdue_shells -= shell->overdue;
    shell->overdue = false;
    vr_timer_stop(shell->deadline);
}

void vr_shell_close(VrShell *shell)
{
    if (!shell)
        return;
    stop_waiting(shell);
    g_queue_remove(&shell->machine->idle_shells, shell);
    shell->process->driver->close(shell->process);
    shell->process = NULL;
    vr_timer_free(shell->deadline);
    vr_loop_post(shell->loop, release, shell);
}

void vr_shells_close_idle(VrMachine *machine)
{
    while (machine->idle_shells.head)
        vr_shell_close(machine->idle_shells.head->data);
}

static void end(VrShell *shell, const char *cause)
{
    if (shell->handlers)
        shell->handlers->ended(shell->data, cause);
    else
        vr_shell_close(shell);
}

static bool on_bytes(void *data, const char *bytes, size_t length)
{
    VrShell *shell = data;
    if (!shell->ready)
        vr_process_note_error_output(shell->noise, bytes, length);
    else if (shell->handlers && shell->handlers->output)
        shell->handlers->output(shell->data, bytes, length);
    return shell->process != NULL;
}

static bool on_mark(void *data, const char *word, const char *rest)
{
    VrShell *shell = data;
    if (!shell->ready) {
        shell->ready = true;
        shell->machine->way = shell->way;
        shell->machine->searching = false;
        stop_waiting(shell);
    } else if (shell->handlers) {
        g_autofree char *printable = vr_text_printable(rest, -1, 400);
        shell->handlers->mark(shell->data, word, printable);
    }
    return shell->process != NULL;
}

static void on_output(void *data, const char *bytes, size_t length)
{
    static const VrMarkHandlers handlers = {on_bytes, on_mark};
    VrShell *shell = data;
    vr_marks_split(shell->tag, shell->carried, bytes, length, &handlers, shell);
}

static void on_ended(void *data, int exit_code, const char *detail)
{
    VrShell *shell = data;
    shell->never_ready = !shell->ready;
    g_autofree char *said = vr_text_printable(*detail || shell->ready ? detail : shell->noise->str, -1, 400);
    g_autofree char *what =
        shell->ready ? g_strdup("the shell on the machine ended")
                     : g_strdup_printf("cannot start %s on the machine", shell->way->dialect->title);
    g_autofree char *cause = g_strconcat(what, *said ? ": " : "", said, NULL);
    end(shell, cause);
}

static void on_drained(void *data)
{
    VrShell *shell = data;
    if (shell->handlers && shell->handlers->drained)
        shell->handlers->drained(shell->data);
}

static void on_deadline(void *data)
{
    VrShell *shell = data;
    /* It may be waiting for a session that an idle shell holds. */
    if (!shell->ready && !shell->overdue) {
        shell->overdue = true;
        shell->machine->overdue_shells++;
        vr_shells_close_idle(shell->machine);
        vr_timer_start(shell->deadline, READY_MS - OVERDUE_MS);
        return;
    }
    g_autofree char *cause = g_strdup_printf(
        "%s did not answer within a minute; check that the login's start-up files do not read input or wait",
        shell->way->dialect->title);
    end(shell, cause);
}

void vr_shell_write(VrShell *shell, const void *bytes, size_t length)
{
    shell->process->driver->write(shell->process, bytes, length);
}

size_t vr_shell_backlog(const VrShell *shell)
{
    return shell->process->driver->backlog(shell->process);
}

static void send_text(VrShell *shell, const char *text)
{
    vr_shell_write(shell, text, strlen(text));
}

VrShell *vr_shell_take(VrMachine *machine, bool urgent)
{
    static const VrProcessHandlers handlers = {on_output, on_ended, on_drained};
    VrShell *shell = g_queue_pop_head(&machine->idle_shells);
    if (shell) {
        vr_timer_stop(shell->deadline);
        return shell;
    }

    g_autofree char *random = vr_random_hex(12);
    shell = g_new(VrShell, 1);
    *shell = (VrShell){.machine = machine,
                       .loop = machine->loop,
                       .way = machine->way,
                       .tag = g_strconcat("varroa-", random, NULL),
                       .carried = g_string_new(NULL),
                       .noise = g_string_new(NULL),
                       .deadline = vr_timer_new(machine->loop, on_deadline, shell)};
    shell->process =
        shell->way->dialect->start(machine->link, shell->way->program, shell->tag, urgent, &handlers, shell);
    vr_timer_start(shell->deadline, OVERDUE_MS);
    g_autofree char *greeting = shell->way->dialect->greeting(shell->tag);
    send_text(shell, greeting);
    return shell;
}

const VrShellWay *vr_shell_failed_way(const VrShell *shell)
{
    return shell->never_ready ? shell->way : NULL;
}

void vr_shell_listen(VrShell *shell, const VrShellHandlers *handlers, void *data)
{
    shell->handlers = handlers;
    shell->data = data;
}

void vr_shell_run(VrShell *shell, const char *root, const char *script)
{
    const VrDialect *dialect = shell->way->dialect;
    g_autoptr(GString) enter = g_string_new(dialect->opening);
    dialect->append_call(enter, (const char *[]){"enter", root, shell->machine->node, NULL});
    char *block = g_strconcat(enter->str, script, dialect->closing, NULL);
    send_text(shell, block);
    vr_secret_free(block);
}

void vr_shell_nudge(VrShell *shell)
{
    send_text(shell, "\n");
}

void vr_shell_hold(VrShell *shell, bool held)
{
    shell->process->driver->hold(shell->process, held);
}

void vr_shell_give_back(VrShell *shell)
{
    if (shell->machine->idle_shells.length >= MAX_IDLE_SHELLS || shell->machine->overdue_shells > 0) {
        vr_shell_close(shell);
        return;
    }
    vr_shell_listen(shell, NULL, NULL);
    vr_timer_start(shell->deadline, IDLE_MS);
    g_queue_push_head(&shell->machine->idle_shells, shell);
}
