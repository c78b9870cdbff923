#include <string.h>

#include "shell.h"
#include "varroa/base/crypto.h"
#include "varroa/base/text.h"

#define FOLLOW_AFTER_MS 25
/* How long a background child may keep a finished step's output open. */
#define DRAIN_MS 300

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
    int exit_code; /* -1 until known */
    VrTimer *follow, *drain;
    const VrStepHandlers *handlers;
    void *data;
};

/* Text for printf's format, which is how any bytes get into a file without a program's help. */
static void append_printf_literal(GString *script, GBytes *content)
{
    gsize length;
    const guchar *bytes = g_bytes_get_data(content, &length);
    g_string_append_c(script, '\'');
    for (gsize i = 0; i < length; i++) {
        if (g_ascii_isalnum(bytes[i]))
            g_string_append_c(script, (char)bytes[i]);
        else
            g_string_append_printf(script, "\\%03o", bytes[i]);
    }
    g_string_append_c(script, '\'');
}

static void append_assignment(GString *script, const char *name, const char *value, char after)
{
    g_autofree char *assignment = g_strconcat(name, "=", value, NULL);
    vr_shell_append(script, assignment);
    g_string_append_c(script, after);
}

static void append_export(GString *script, const char *name, const char *value)
{
    append_assignment(g_string_append(script, "export "), name, value, '\n');
}

/* export and printf are built into the shell, so no value appears in any process's arguments. */
static void append_binding(GString *files, GString *exports, size_t index, const json_t *binding)
{
    g_autoptr(GBytes) value = vr_base64_decode(vr_json_text(binding, "value")) ?: g_bytes_new(NULL, 0);
    if (!vr_json_bool(binding, "file")) {
        char *text = g_strndup(g_bytes_get_data(value, NULL) ?: "", g_bytes_get_size(value));
        append_export(exports, vr_json_text(binding, "name"), text);
        vr_secret_free(text);
        return;
    }
    append_printf_literal(g_string_append(files, " && printf "), value);
    g_string_append_printf(files, " >|\"$_vr_dir/secret-%zu\"", index);
    vr_shell_append(g_string_append(exports, "export "), vr_json_text(binding, "name"));
    g_string_append_printf(exports, "=\"$_vr_dir/secret-%zu\"\n", index);
}

static char *definitions_for(const VrStepSpec *spec)
{
    static const char *const read_only_in_bash[] = {"UID",      "EUID",          "PPID", "SHELLOPTS",
                                                    "BASHOPTS", "BASH_VERSINFO", NULL};
    g_autoptr(GString) launcher = g_string_new("exec ");
    GString *files = g_string_new("_vr_write_files() { true");
    GString *command = g_string_new("_vr_command() {\n");
    const char *name;
    size_t index;
    json_t *value;
    json_object_foreach ((json_t *)spec->variables, name, value) {
        if (g_strv_contains(read_only_in_bash, name))
            append_assignment(g_string_append(launcher, "env "), name, json_string_value(value), ' ');
        else
            append_export(command, name, json_string_value(value));
    }
    json_array_foreach (spec->bindings, index, value)
        append_binding(files, command, index, value);

    g_auto(GStrv) words = vr_json_to_strv(spec->command);
    g_autofree char *line = vr_shell_join((const char *const *)words);
    char *script = g_strconcat(files->str, "; }\n", command->str, launcher->str, line, "\n}\n", NULL);
    vr_secret_free(g_string_free(files, FALSE));
    vr_secret_free(g_string_free(command, FALSE));
    return script;
}

static void end(VrStep *step, VrStepOutcome outcome, const char *detail)
{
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
        vr_timer_start(step->drain, 0);
    }
    step->offset += (int64_t)length;
    if (length > 0)
        step->handlers->output(step->data, bytes, length);
}

static void note_exit_code(VrStep *step, const char *text)
{
    int64_t code;
    if (vr_text_to_int(text, 0, 511, &code))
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
    g_autofree char *script = g_strdup_printf("_vr_rest %" G_GINT64_FORMAT, step->offset);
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

static void call_step(VrStep *step, const char *definitions)
{
    static const VrShellHandlers handlers = {on_output, on_mark, on_shell_ended};
    g_autofree char *offset = g_strdup_printf("%" G_GINT64_FORMAT, step->offset);
    g_autofree char *call = vr_shell_join(
        (const char *[]){"_vr_step", step->run, step->name, offset, definitions ? "start" : "attach", NULL});
    /* The shell may serve another run next, so it forgets this one's secrets. */
    char *script = g_strconcat(definitions ?: "", call, "\nunset -f _vr_write_files _vr_command", NULL);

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
                     .handlers = handlers,
                     .data = data};
    char *definitions = spec->attach_only ? NULL : definitions_for(spec);
    call_step(step, definitions);
    vr_secret_free(definitions);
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
