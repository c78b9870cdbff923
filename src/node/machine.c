#include "shell.h"
#include "varroa/base/clock.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"
#include "varroa/model/run.h"

#define CHORE_MS (90 * VR_SECOND)
#define CLEAN_MS (30 * VR_MINUTE) /* a workspace can be huge */
#define MAX_LISTED_RUNS 512

struct VrChore {
    VrMachine *machine;
    VrShell *shell;
    VrTimer *deadline;
    GPtrArray *runs;
    VrChoreCallback callback;
    void *data;
};

static void chore_free(void *data)
{
    VrChore *chore = data;
    vr_shell_close(chore->shell);
    vr_timer_free(chore->deadline);
    g_ptr_array_unref(chore->runs);
    g_free(chore);
}

VrMachine *vr_machine_new(VrLoop *loop, VrLink *link, const char *node)
{
    VrMachine *machine = g_new(VrMachine, 1);
    *machine = (VrMachine){.loop = loop,
                           .link = link,
                           .node = g_strdup(node),
                           .chores = g_hash_table_new_full(NULL, NULL, chore_free, NULL)};
    return machine;
}

void vr_machine_free(VrMachine *machine)
{
    if (!machine)
        return;
    g_hash_table_unref(machine->chores);
    vr_shells_close_idle(machine);
    g_free(machine->node);
    g_free(machine);
}

static void finish(void *data, const char *fault)
{
    VrChore *chore = data;
    VrChoreCallback callback = chore->callback;
    void *callback_data = chore->data;
    g_autoptr(GPtrArray) runs = g_ptr_array_ref(chore->runs);
    g_ptr_array_add(runs, NULL);
    if (!fault)
        vr_shell_give_back(g_steal_pointer(&chore->shell));
    g_hash_table_remove(chore->machine->chores, chore);
    if (callback)
        callback(callback_data, fault, (const char *const *)runs->pdata);
}

static void on_mark(void *data, const char *word, const char *rest)
{
    VrChore *chore = data;
    if (vr_str_equal(word, "run") && vr_run_id_is_valid(rest) && chore->runs->len < MAX_LISTED_RUNS)
        g_ptr_array_add(chore->runs, g_strdup(rest));
    else if (vr_str_equal(word, "fault"))
        finish(chore, rest);
    else if (vr_str_equal(word, "finished"))
        finish(chore, NULL);
}

static void on_deadline(void *chore)
{
    finish(chore, "the machine did not answer in time");
}

static VrChore *start_chore(VrMachine *machine, VrShell *shell, const char *root, const char *const *call,
                            VrChoreCallback callback, void *data)
{
    static const VrShellHandlers handlers = {.mark = on_mark, .ended = finish};
    VrChore *chore = g_new(VrChore, 1);
    *chore = (VrChore){.machine = machine,
                       .shell = shell,
                       .deadline = vr_timer_new(machine->loop, on_deadline, chore),
                       .runs = g_ptr_array_new_with_free_func(g_free),
                       .callback = callback,
                       .data = data};
    g_hash_table_add(machine->chores, chore);
    vr_timer_start(chore->deadline, CHORE_MS);

    g_autofree char *script = vr_shell_join(call);
    vr_shell_listen(shell, &handlers, chore);
    vr_shell_run(shell, root, script);
    return chore;
}

VrChore *vr_machine_check(VrMachine *machine, const char *root, VrChoreCallback callback, void *data)
{
    return start_chore(machine, vr_shell_take(machine, false), root, (const char *[]){"_vr_check", NULL},
                       callback, data);
}

VrChore *vr_machine_stop(VrMachine *machine, const char *root, const char *run, VrChoreCallback callback,
                         void *data)
{
    return start_chore(machine, vr_shell_take(machine, true), root, (const char *[]){"_vr_stop", run, NULL},
                       callback, data);
}

static void on_cleaned(void *data, const char *fault, const char *const *runs)
{
    const VrMachine *machine = data;
    if (fault)
        vr_log("cell", "%s: cannot clean up after a run: %s", machine->node, fault);
}

void vr_machine_clean_in(VrMachine *machine, VrShell *shell, const char *root, const char *run, bool recent)
{
    /* The id becomes part of a path that is removed. */
    g_assert(vr_run_id_is_valid(run));
    const char *call[] = {"_vr_clean", run, recent ? "recent" : "old", NULL};
    vr_timer_start(start_chore(machine, shell, root, call, on_cleaned, machine)->deadline, CLEAN_MS);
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
