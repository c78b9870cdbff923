#include "fake_link.h"

#include <string.h>

static void process_free(void *data)
{
    g_autofree FakeProcess *process = data;
    g_assert(process->closed);
    g_strfreev(process->argv);
    g_string_free(process->input, TRUE);
}

static VrProcess *start(VrLink *link, const char *const *argv, bool urgent, const VrProcessHandlers *handlers,
                        void *data)
{
    FakeProcess *process = g_new(FakeProcess, 1);
    *process = (FakeProcess){.base = {link->driver},
                             .argv = g_strdupv((char **)argv),
                             .input = g_string_new(NULL),
                             .urgent = urgent,
                             .handlers = handlers,
                             .data = data};
    g_ptr_array_add(((FakeLink *)link)->processes, process);
    return &process->base;
}

static void take_input(VrProcess *base, const void *bytes, size_t length)
{
    FakeProcess *process = (FakeProcess *)base;
    g_assert(!process->closed);
    if (process->input->len == 0)
        process->taken = length;
    g_string_append_len(process->input, bytes, (gssize)length);
}

static size_t backlog(const VrProcess *process)
{
    return 0;
}

static void hold(VrProcess *process, bool held)
{
    ((FakeProcess *)process)->held = held;
}

static void close_process(VrProcess *process)
{
    ((FakeProcess *)process)->closed = true;
}

static void link_free(VrLink *link)
{
    g_ptr_array_unref(((FakeLink *)link)->processes);
    g_free(link);
}

FakeLink *fake_link_new(void)
{
    static const VrLinkDriver driver = {start, take_input, backlog, hold, close_process, link_free};
    FakeLink *link = g_new(FakeLink, 1);
    *link = (FakeLink){.base = {&driver}, .processes = g_ptr_array_new_with_free_func(process_free)};
    return link;
}

void fake_process_write(FakeProcess *process, const char *text)
{
    g_assert(!process->closed);
    process->handlers->output(process->data, text, strlen(text));
}

void fake_process_end(FakeProcess *process, int exit_code, const char *detail)
{
    g_assert(!process->closed);
    process->handlers->ended(process->data, exit_code, detail);
}

FakeProcess *fake_link_take_call(FakeLink *link, const char *words)
{
    g_autofree char *call = g_strconcat("\n_vr_", words, NULL);
    for (guint i = 0; i < link->processes->len; i++) {
        FakeProcess *shell = link->processes->pdata[i];
        const char *found = shell->closed ? NULL : strstr(shell->input->str + shell->taken, call);
        if (found) {
            shell->taken = (size_t)(found - shell->input->str) + strlen(call);
            return shell;
        }
    }
    return NULL;
}

static void write_mark(FakeProcess *shell, const char *mark)
{
    const char *tag = shell->argv[2];
    g_autofree char *line = g_strconcat("\036", tag, " ", mark, "\n", NULL);
    fake_process_write(shell, line);
}

void fake_shell_mark(FakeProcess *shell, const char *mark)
{
    if (!shell->is_ready)
        write_mark(shell, "ready");
    shell->is_ready = true;
    write_mark(shell, mark);
}
