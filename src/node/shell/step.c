#include <string.h>

#include "shell.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"

#define FOLLOW_AFTER_MS 25
/* A shell that did not start the step looks for its end whenever it is nudged, at most this long apart. */
#define LOOK_MS 500
/* How long a background child may keep a finished step's output open. */
#define DRAIN_MS 300
#define UNWATCHED_MS 500 /* until it asks again whether a capture file is to be watched */

typedef enum {
    STEP_WAITING,
    STEP_FOLLOWING,
    STEP_FETCHING_REST,
    STEP_OVER
} Phase;

struct VrStep {
    VrMachine *machine;
    char *root, *run, *name;
    VrShell *shell;
    Phase phase;
    bool held;
    bool started; /* in this shell; holding it any earlier would hide that news */
    int64_t offset, length;
    unsigned looks;
    int exit_code; /* -1 until known */
    VrTimer *follow, *drain;
    char *capture, *captured; /* the file, and its last known size */
    VrTimer *watch;
    VrNodeOperation *measuring;
    const VrStepHandlers *handlers;
    void *data;
};

static void end(VrStep *step, VrStepOutcome outcome, const char *detail)
{
    vr_timer_stop(step->watch);
    vr_operation_disown(g_steal_pointer(&step->measuring));
    vr_timer_stop(step->follow);
    vr_timer_stop(step->drain);
    step->phase = STEP_OVER;
    if (outcome != VR_STEP_EXITED)
        g_clear_pointer(&step->shell, vr_shell_close);
    step->handlers->ended(step->data, outcome, step->exit_code, detail);
}

static void conclude(VrStep *step)
{
    end(step, step->exit_code >= 0 ? VR_STEP_EXITED : VR_STEP_LOST, NULL);
}

static void on_output(void *data, const char *bytes, size_t length)
{
    VrStep *step = data;
    if (step->phase != STEP_FOLLOWING && step->phase != STEP_FETCHING_REST)
        return;
    /* A background child could go on writing for ever; what it writes after the end is not read. */
    if (step->phase == STEP_FETCHING_REST && (int64_t)length > step->length - step->offset) {
        length = (size_t)(step->length - step->offset);
        g_clear_pointer(&step->shell, vr_shell_close);
        step->phase = STEP_OVER;
        vr_timer_stop(step->follow);
        vr_timer_start(step->drain, 0);
    }
    step->offset += (int64_t)length;
    if (length > 0)
        step->handlers->output(step->data, bytes, length);
}

static void note_exit_code(VrStep *step, const char *text)
{
    int64_t code;
    if (vr_text_to_int(text, 0, INT_MAX, &code))
        step->exit_code = (int)code;
}

static void on_end_mark(VrStep *step, const char *rest)
{
    g_auto(GStrv) words = g_strsplit(rest, " ", 2);
    vr_timer_stop(step->follow);
    vr_timer_stop(step->drain);
    note_exit_code(step, words[0]);
    if (!words[0] || !vr_text_to_int(words[1], step->offset + 1, INT64_MAX, &step->length)) {
        conclude(step);
        return;
    }
    g_autofree char *offset = g_strdup_printf("%" G_GINT64_FORMAT, step->offset);
    g_autofree char *script = vr_machine_format_call(step->machine, (const char *[]){"rest", offset, NULL});
    step->phase = STEP_FETCHING_REST;
    vr_shell_run(step->shell, step->root, script);
}

static void on_mark(void *data, const char *word, const char *rest)
{
    VrStep *step = data;
    if (step->phase == STEP_OVER)
        return;
    if (vr_str_equal(word, "begin")) {
        step->phase = STEP_FOLLOWING;
    } else if (vr_str_equal(word, "started")) {
        step->started = true;
        vr_step_hold(step, step->held);
        vr_timer_start(step->follow, FOLLOW_AFTER_MS);
        step->handlers->started(step->data);
    } else if (vr_str_equal(word, "waiting")) {
        vr_timer_start(step->follow, vr_backoff_ms(step->looks++, FOLLOW_AFTER_MS, LOOK_MS));
    } else if (vr_str_equal(word, "exited")) {
        note_exit_code(step, rest);
        vr_timer_start(step->drain, DRAIN_MS);
    } else if (vr_str_equal(word, "end")) {
        on_end_mark(step, rest);
    } else if (vr_str_equal(word, "finished")) {
        conclude(step);
    } else if (vr_str_equal(word, "fault")) {
        end(step, VR_STEP_FAULT, rest);
    }
}

static void on_shell_ended(void *data, const char *cause)
{
    VrStep *step = data;
    if (step->phase == STEP_OVER)
        g_clear_pointer(&step->shell, vr_shell_close);
    else
        end(step, VR_STEP_DETACHED, cause);
}

/* Without @spec, it only attaches. */
static void call_step(VrStep *step, const VrStepSpec *spec)
{
    static const VrShellHandlers handlers = {on_output, on_mark, on_shell_ended};
    g_autofree char *offset = g_strdup_printf("%" G_GINT64_FORMAT, step->offset);
    const char *call[] = {"step", step->run, step->name, offset, spec ? "start" : "attach", NULL};
    char *script = spec ? step->machine->way->dialect->starting_call(call, spec)
                        : vr_machine_format_call(step->machine, call);

    step->phase = STEP_WAITING;
    step->started = false;
    step->shell = vr_shell_take(step->machine, false);
    vr_shell_listen(step->shell, &handlers, step);
    vr_shell_run(step->shell, step->root, script);
    vr_secret_free(script);
}

static void on_follow(void *data)
{
    VrStep *step = data;
    vr_shell_nudge(step->shell);
}

/* The command has exited, but a background child holds its output open, and with it the shell. */
static void on_drained(void *data)
{
    VrStep *step = data;
    if (step->phase == STEP_OVER) {
        conclude(step);
        return;
    }
    vr_timer_stop(step->follow);
    vr_shell_close(step->shell);
    call_step(step, NULL);
}

static void on_measured(void *data, const VrNodeOperationResult *result)
{
    VrStep *step = data;
    const char *size = json_string_value(json_array_get(json_object_get(result->facts, "size"), 0));
    step->measuring = NULL;
    if (!size || vr_str_equal(size, step->captured))
        return;
    vr_str_set(&step->captured, size);
    step->handlers->output(step->data, "", 0);
}

static void on_watch(void *data)
{
    VrStep *step = data;
    int64_t ms = step->handlers->watch_ms(step->data);
    vr_timer_start(step->watch, ms ?: UNWATCHED_MS);
    if (ms && step->started && !step->measuring)
        step->measuring =
            vr_machine_call_in(step->machine, vr_shell_take(step->machine, false), step->root,
                               (const char *[]){"measure", step->capture, NULL}, on_measured, step);
}

size_t vr_capture_length(const char *run, const char *step, const char *bytes, size_t length)
{
    g_autofree char *trailer = g_strdup_printf("\n\036end of %s/%s\n", run, step);
    const char *found = length ? memmem(bytes, length, trailer, strlen(trailer)) : NULL;
    return found ? (size_t)(found - bytes) : length;
}

VrStep *vr_step_follow(VrMachine *machine, const VrStepSpec *spec, const VrStepHandlers *handlers, void *data)
{
    VrStep *step = g_new(VrStep, 1);
    *step = (VrStep){.machine = machine,
                     .root = g_strdup(spec->root),
                     .run = g_strdup(spec->run),
                     .name = g_strdup(spec->step),
                     .offset = spec->offset,
                     .exit_code = -1,
                     .follow = vr_timer_new(machine->loop, on_follow, step),
                     .drain = vr_timer_new(machine->loop, on_drained, step),
                     .capture = g_strdup(spec->capture),
                     .watch = vr_timer_new(machine->loop, on_watch, step),
                     .handlers = handlers,
                     .data = data};
    if (spec->capture)
        vr_timer_start(step->watch, UNWATCHED_MS);
    call_step(step, spec->attach_only ? NULL : spec);
    return step;
}

void vr_step_hold(VrStep *step, bool held)
{
    step->held = held;
    if (step->shell && step->started)
        vr_shell_hold(step->shell, held);
}

void vr_step_free(VrStep *step)
{
    if (!step)
        return;
    vr_shell_close(step->shell);
    vr_timer_free(step->follow);
    vr_timer_free(step->drain);
    vr_timer_free(step->watch);
    vr_operation_disown(step->measuring);
    g_free(step->capture);
    g_free(step->captured);
    g_free(step->root);
    g_free(step->run);
    g_free(step->name);
    g_free(step);
}

void vr_step_retire(VrStep *step)
{
    if (step && step->shell && step->phase == STEP_OVER) {
        vr_shell_hold(step->shell, false);
        vr_shell_give_back(g_steal_pointer(&step->shell));
    }
    vr_step_free(step);
}

void vr_step_free_and_clean(VrStep *step)
{
    bool reusable = step->shell && step->phase == STEP_OVER;
    VrShell *shell = reusable ? g_steal_pointer(&step->shell) : vr_shell_take(step->machine, false);
    vr_shell_hold(shell, false);
    vr_machine_clean_in(step->machine, shell, step->root, step->run, step->exit_code >= 0);
    vr_step_free(step);
}

VrNodeOperation *vr_step_forget(VrStep *step, VrNodeOperationCallback callback, void *data)
{
    VrNodeOperation *operation = NULL;
    if (step->shell && step->phase == STEP_OVER) {
        vr_shell_hold(step->shell, false);
        operation =
            vr_machine_call_in(step->machine, g_steal_pointer(&step->shell), step->root,
                               (const char *[]){"forget", step->run, step->name, NULL}, callback, data);
    }
    vr_step_free(step);
    return operation;
}
