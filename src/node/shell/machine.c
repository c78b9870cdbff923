#include <errno.h>
#include <sys/stat.h>

#include "shell.h"
#include "varroa/base/clock.h"
#include "varroa/base/file.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"
#include "varroa/model/run.h"

#define CHORE_MS (90 * VR_SECOND)
#define FILES_MS (30 * VR_MINUTE) /* a workspace can be huge */
#define MAX_FACTS 512
#define SEND_BYTES ((size_t)512 << 10)

struct VrChore {
    VrMachine *machine;
    VrShell *shell;
    VrTimer *deadline;
    json_t *facts;
    unsigned fact_count;
    int input; /* -1 if there is none */
    int64_t sent, size;
    bool sending;
    char *checked_root;  /* only of a check, which begins again in each kind of shell */
    char *first_failure; /* to start one */
    VrChoreSink sink;
    VrChoreCallback callback;
    void *data;
};

static void chore_free(void *data)
{
    VrChore *chore = data;
    vr_shell_close(chore->shell);
    vr_timer_free(chore->deadline);
    json_decref(chore->facts);
    g_free(chore->checked_root);
    g_free(chore->first_failure);
    g_free(chore);
}

VrMachine *vr_machine_new(VrLoop *loop, VrLink *link, const char *node)
{
    VrMachine *machine = g_new(VrMachine, 1);
    *machine = (VrMachine){.loop = loop,
                           .link = link,
                           .node = g_strdup(node),
                           .way = vr_shell_ways,
                           .transfer_ms = FILES_MS,
                           .chores = g_hash_table_new_full(NULL, NULL, chore_free, NULL),
                           .tunnels = g_hash_table_new_full(NULL, NULL, vr_tunnel_free, NULL)};
    return machine;
}

void vr_machine_limit_transfers(VrMachine *machine, int64_t ms)
{
    machine->transfer_ms = ms;
}

VrLink *vr_machine_link(const VrMachine *machine)
{
    return machine->link;
}

void vr_machine_free(VrMachine *machine)
{
    if (!machine)
        return;
    g_hash_table_unref(machine->chores);
    g_hash_table_unref(machine->tunnels);
    vr_shells_close_idle(machine);
    g_free(machine->node);
    g_free(machine);
}

static void finish(VrChore *chore, VrChoreOutcome outcome, const char *fault)
{
    VrChoreCallback callback = chore->callback;
    void *data = chore->data;
    json_auto_t *facts = json_incref(chore->facts);
    if (outcome == VR_CHORE_DONE)
        vr_shell_give_back(g_steal_pointer(&chore->shell));
    vr_chore_cancel(chore);
    if (callback)
        callback(data, &(VrChoreResult){outcome, fault, facts});
}

static void send_input(void *data)
{
    VrChore *chore = data;
    while (chore->sending && chore->sent < chore->size && vr_shell_backlog(chore->shell) == 0) {
        g_autoptr(GBytes) bytes = vr_file_read_at(chore->input, chore->sent, SEND_BYTES);
        if (!bytes) {
            finish(chore, VR_CHORE_LOST, g_strerror(errno));
            return;
        }
        vr_shell_write(chore->shell, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
        chore->sent += (int64_t)g_bytes_get_size(bytes);
        vr_timer_start(chore->deadline, chore->machine->transfer_ms);
    }
}

static void on_output(void *data, const char *bytes, size_t length)
{
    VrChore *chore = data;
    if (chore->sink && !chore->sink(chore->data, bytes, length))
        finish(chore, VR_CHORE_REFUSED, "its output was not wanted");
}

static void on_mark(void *data, const char *word, const char *rest)
{
    VrChore *chore = data;
    if (vr_str_equal(word, "finished")) {
        finish(chore, VR_CHORE_DONE, NULL);
    } else if (vr_str_equal(word, "fault") || vr_str_equal(word, "refused")) {
        finish(chore, vr_str_equal(word, "fault") ? VR_CHORE_FAULT : VR_CHORE_REFUSED, rest);
    } else if (vr_str_equal(word, "receiving")) {
        chore->sending = true;
        send_input(chore);
    } else if (chore->fact_count++ < MAX_FACTS) {
        if (!json_object_get(chore->facts, word))
            json_object_set_new(chore->facts, word, json_array());
        json_array_append_new(json_object_get(chore->facts, word), json_string(rest));
    }
}

static void run_script(VrChore *chore, VrShell *shell, const char *root, const char *script);

static void on_shell_ended(void *data, const char *cause)
{
    VrChore *chore = data;
    VrMachine *machine = chore->machine;
    const VrShellWay *failed = vr_shell_failed_way(chore->shell);
    if (!chore->checked_root || !machine->searching || !failed) {
        finish(chore, VR_CHORE_LOST, cause);
    } else if (vr_machine_try_next_way(machine, failed)) {
        g_autofree char *script = vr_machine_format_call(machine, (const char *[]){"check", NULL});
        if (!chore->first_failure && !machine->required)
            chore->first_failure = g_strconcat(cause, "; ", NULL);
        vr_shell_close(chore->shell);
        run_script(chore, vr_shell_take(machine, false), chore->checked_root, script);
    } else {
        g_autofree char *causes = g_strconcat(chore->first_failure ?: "", cause, NULL);
        finish(chore, VR_CHORE_LOST, causes);
    }
}

static void run_script(VrChore *chore, VrShell *shell, const char *root, const char *script)
{
    static const VrShellHandlers handlers = {on_output, on_mark, on_shell_ended, send_input};
    chore->shell = shell;
    vr_shell_listen(shell, &handlers, chore);
    vr_shell_run(shell, root, script);
}

static void on_deadline(void *chore)
{
    finish(chore, VR_CHORE_FAULT, "the machine did not answer in time");
}

static VrChore *start_script(VrMachine *machine, VrShell *shell, const char *root, const char *script,
                             int64_t deadline_ms, VrChoreCallback callback, void *data)
{
    VrChore *chore = g_new(VrChore, 1);
    *chore = (VrChore){.machine = machine,
                       .deadline = vr_timer_new(machine->loop, on_deadline, chore),
                       .facts = json_object(),
                       .input = -1,
                       .callback = callback,
                       .data = data};
    g_hash_table_add(machine->chores, chore);
    vr_timer_start(chore->deadline, deadline_ms);
    run_script(chore, shell, root, script);
    return chore;
}

static VrChore *start_call(VrMachine *machine, VrShell *shell, const char *root, const char *const *call,
                           int64_t deadline_ms, VrChoreCallback callback, void *data)
{
    g_autofree char *script = vr_machine_format_call(machine, call);
    return start_script(machine, shell, root, script, deadline_ms, callback, data);
}

VrChore *vr_machine_transfer(VrMachine *machine, const char *root, GString *script, VrChoreSink sink,
                             VrChoreCallback callback, void *data)
{
    machine->way->dialect->append_call(script, (const char *[]){"mark", "finished", NULL});
    VrChore *chore = start_script(machine, vr_shell_take(machine, false), root, script->str,
                                  machine->transfer_ms, callback, data);
    chore->sink = sink;
    return chore;
}

VrChore *vr_machine_check(VrMachine *machine, const char *root, VrChoreCallback callback, void *data)
{
    VrChore *chore = start_call(machine, vr_shell_take(machine, false), root, (const char *[]){"check", NULL},
                                CHORE_MS, callback, data);
    chore->checked_root = g_strdup(root);
    return chore;
}

GString *vr_machine_script_at(const VrMachine *machine, const VrPlace *place)
{
    GString *script = g_string_new(NULL);
    if (place->directory)
        machine->way->dialect->append_call(script, (const char *[]){"place", place->directory, NULL});
    return script;
}

VrChore *vr_machine_unpack(VrMachine *machine, const VrPlace *place, int tree, VrChoreCallback callback,
                           void *data)
{
    struct stat status = {0};
    fstat(tree, &status);
    g_autofree char *size = g_strdup_printf("%" G_GINT64_FORMAT, (int64_t)status.st_size);
    g_autoptr(GString) script = vr_machine_script_at(machine, place);
    machine->way->dialect->append_call(
        script, (const char *[]){"unpack", place->run, size, place->ignores_umask ? "p" : "", NULL});
    VrChore *chore = start_script(machine, vr_shell_take(machine, false), place->root, script->str,
                                  machine->transfer_ms, callback, data);
    chore->input = tree;
    chore->size = status.st_size;
    return chore;
}

static VrChore *start_asking(VrMachine *machine, const char *root, const char *const *call, VrChoreSink sink,
                             VrChoreCallback callback, void *data)
{
    VrChore *chore = start_call(machine, vr_shell_take(machine, false), root, call, CHORE_MS, callback, data);
    chore->sink = sink;
    return chore;
}

VrChore *vr_machine_survey(VrMachine *machine, const char *root, const char *run, bool is_private,
                           VrChoreSink sink, VrChoreCallback callback, void *data)
{
    return start_asking(machine, root, (const char *[]){"survey", run, is_private ? "700" : "777", NULL},
                        sink, callback, data);
}

VrChore *vr_machine_read(VrMachine *machine, const char *root, const char *path, VrChoreSink sink,
                         VrChoreCallback callback, void *data)
{
    return start_asking(machine, root, (const char *[]){"read", path, NULL}, sink, callback, data);
}

VrChore *vr_machine_look(VrMachine *machine, const char *root, const char *path, VrChoreCallback callback,
                         void *data)
{
    return start_asking(machine, root, (const char *[]){"look", path, NULL}, NULL, callback, data);
}

VrChore *vr_machine_ask_oom(VrMachine *machine, const char *root, VrChoreCallback callback, void *data)
{
    return start_call(machine, vr_shell_take(machine, false), root, (const char *[]){"ask_oom", NULL},
                      CHORE_MS, callback, data);
}

VrChore *vr_machine_stop(VrMachine *machine, const char *root, const char *run, VrChoreCallback callback,
                         void *data)
{
    return start_call(machine, vr_shell_take(machine, true), root, (const char *[]){"stop", run, NULL},
                      CHORE_MS, callback, data);
}

static void on_cleaned(void *data, const VrChoreResult *result)
{
    const VrMachine *machine = data;
    /* A shell that has cleaned up refuses more work if a daemon stays in its group. */
    if (result->fault && result->outcome != VR_CHORE_REFUSED)
        vr_log("cell", "%s: cannot clean up after a run: %s", machine->node, result->fault);
}

void vr_machine_clean_in(VrMachine *machine, VrShell *shell, const char *root, const char *run, bool recent)
{
    /* The id becomes part of a path that is removed. */
    g_assert(vr_run_id_is_valid(run));
    start_call(machine, shell, root, (const char *[]){"clean", run, recent ? "recent" : "old", NULL},
               FILES_MS, on_cleaned, machine);
}

VrChore *vr_machine_call_in(VrMachine *machine, VrShell *shell, const char *root, const char *const *call,
                            VrChoreCallback callback, void *data)
{
    return start_call(machine, shell, root, call, CHORE_MS, callback, data);
}

void vr_machine_clean(VrMachine *machine, const char *root, const char *run, bool recent)
{
    vr_machine_clean_in(machine, vr_shell_take(machine, false), root, run, recent);
}

void vr_chore_disown(VrChore *chore)
{
    if (chore)
        chore->callback = NULL;
}

void vr_chore_cancel(VrChore *chore)
{
    if (chore)
        g_hash_table_remove(chore->machine->chores, chore);
}
