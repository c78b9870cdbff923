#include "shell.h"
#include "varroa/base/text.h"
#include "varroa/node/caches.h"

struct VrCacheCall {
    VrShell *shell;
    VrTimer *silence;
    int64_t silence_ms;
    bool is_receiving, is_held;
    const VrCacheCallHandlers *handlers;
    void *data;
};

void vr_cache_call_cancel(VrCacheCall *call)
{
    if (!call)
        return;
    vr_shell_close(call->shell);
    vr_timer_free(call->silence);
    g_free(call);
}

static void end(VrCacheCall *call, VrNodeOperationOutcome outcome, const char *fault)
{
    const VrCacheCall ended = *call;
    if (outcome == VR_OPERATION_DONE) {
        vr_cache_call_hold(call, false);
        vr_shell_give_back(g_steal_pointer(&call->shell));
    }
    vr_cache_call_cancel(call);
    ended.handlers->ended(ended.data, outcome, fault);
}

static void on_output(void *data, const char *bytes, size_t length)
{
    const VrCacheCall *call = data;
    vr_timer_start(call->silence, call->silence_ms);
    call->handlers->output(call->data, bytes, length);
}

static void on_drained(void *data)
{
    const VrCacheCall *call = data;
    if (vr_cache_call_is_hungry(call))
        call->handlers->hungry(call->data);
}

static void on_mark(void *data, const char *word, const char *rest)
{
    VrCacheCall *call = data;
    if (vr_str_equal(word, "receiving")) {
        call->is_receiving = true;
        on_drained(call);
    } else if (vr_str_equal(word, "finished")) {
        end(call, VR_OPERATION_DONE, NULL);
    } else if (vr_str_equal(word, "refused") || vr_str_equal(word, "fault")) {
        end(call, VR_OPERATION_REFUSED, rest);
    } else {
        call->handlers->fact(call->data, word, rest);
    }
}

static void on_shell_ended(void *call, const char *cause)
{
    end(call, VR_OPERATION_LOST, cause);
}

static void on_silence(void *call)
{
    end(call, VR_OPERATION_FAULT, "the node stopped answering");
}

VrCacheCall *vr_cache_call_start(VrMachine *machine, const VrCachePlace *place, const char *const *words,
                                 const VrCacheCallHandlers *handlers, void *data)
{
    static const VrShellHandlers shell_handlers = {on_output, on_mark, on_shell_ended, on_drained};
    const VrDialect *dialect = machine->way->dialect;
    g_autoptr(GString) script = g_string_new(NULL);
    dialect->append_call(script,
                         (const char *[]){"cache_at", place->run, place->word, place->directory,
                                          place->store ?: "", place->has_many_users ? "many" : "", NULL});
    dialect->append_call(script, words);
    dialect->append_call(script, (const char *[]){"mark", "finished", NULL});

    VrCacheCall *call = g_new(VrCacheCall, 1);
    *call = (VrCacheCall){.shell = vr_shell_take(machine, false),
                          .silence = vr_timer_new(machine->loop, on_silence, call),
                          .silence_ms = machine->transfer_ms,
                          .handlers = handlers,
                          .data = data};
    vr_timer_start(call->silence, call->silence_ms);
    vr_shell_listen(call->shell, &shell_handlers, call);
    vr_shell_run(call->shell, place->root, script->str);
    return call;
}

bool vr_cache_call_is_hungry(const VrCacheCall *call)
{
    return call->is_receiving && vr_shell_backlog(call->shell) == 0;
}

void vr_cache_call_write(VrCacheCall *call, GBytes *bytes)
{
    vr_timer_start(call->silence, call->silence_ms);
    vr_shell_write(call->shell, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

void vr_cache_call_hold(VrCacheCall *call, bool held)
{
    if (held != call->is_held)
        vr_shell_hold(call->shell, held);
    call->is_held = held;
}
