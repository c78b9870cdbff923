/* sh, bat, powershell and pwsh. */
#include <string.h>

#include "cell/attempt/attempt.h"
#include "pipeline_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/crypto.h"
#include "varroa/base/text.h"

/* From asking a command to stop until its step ends regardless. */
#define STOP_MS (25 * VR_SECOND)

/* Runs the script that the last argument names, which "#" hides from PowerShell itself. As in Jenkins, "try"
 * makes an unknown command or an exception end it, and the exit code is the last program's however it
 * returns. */
#define RUN_POWERSHELL(redirections)                                                                         \
    "try { & ([Environment]::GetCommandLineArgs()[-1])" redirections                                         \
    " | Out-Default } catch { throw }; exit $LASTEXITCODE #"
/* Write-Host and warnings belong in the log. */
#define ONLY_RESULTS                                                                                         \
    " 3>&1 4>&1 5>&1 6>&1 | ForEach-Object { if ($_ -is [Management.Automation.InformationRecord] -or "      \
    "$_ -is [Management.Automation.InformationalRecord]) { [Console]::Error.WriteLine($_) } else { $_ } }"   \
    " | Out-String -Stream -Width 192"

enum {
    RUNNING,
    DIAGNOSING,
    READING
};

typedef struct {
    json_t *command;
    GString *script;
    const char *extension;
    bool is_for_sh;
} Launch;

static void launch_clear(Launch *launch)
{
    json_decref(launch->command);
    vr_secret_free(g_string_free(launch->script, FALSE));
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Launch, launch_clear)

/* As the kernel reads "#!": a program, and at most one argument. This way the file need not be executable. */
static json_t *read_shebang(const char *script)
{
    g_autofree char *line = g_strstrip(g_strndup(script + 2, strcspn(script + 2, "\n")));
    size_t program = strcspn(line, " \t");
    const char *argument = line + program + strspn(line + program, " \t");
    return json_pack("[s% s*]", line, program, *argument ? argument : NULL);
}

static Launch plan(const json_t *request)
{
    const char *shell = vr_json_text(request, "shell"), *text = vr_json_text(request, "script");
    bool quiet = vr_json_bool(request, "quiet");
    GString *script = g_string_new(text);
    if (vr_str_equal(shell, "sh") && g_str_has_prefix(text, "#!"))
        return (Launch){read_shebang(text), script, ".sh"};
    if (vr_str_equal(shell, "sh"))
        return (Launch){json_pack("[ss]", "sh", quiet ? "-e" : "-xe"), script, ".sh", .is_for_sh = !quiet};
    if (vr_str_equal(shell, "bat")) {
        /* cmd misreads labels in a file with bare line feeds. */
        g_string_replace(script, "\r\n", "\n", 0);
        g_string_replace(script, "\n", "\r\n", 0);
        return (Launch){json_array(),
                        g_string_append(g_string_prepend(script, quiet ? "@echo off\r\n" : ""), "\r\n"),
                        ".bat"};
    }
    /* Without the mark, Windows PowerShell reads the file in the machine's code page. */
    return (Launch){
        json_pack("[sssssss]", vr_str_equal(shell, "pwsh") ? "pwsh" : "powershell", "-NoProfile",
                  "-NonInteractive", "-ExecutionPolicy", "Bypass", "-Command",
                  vr_json_bool(request, "capture") ? RUN_POWERSHELL(ONLY_RESULTS) : RUN_POWERSHELL("")),
        g_string_prepend(script, "\xef\xbb\xbf"), ".ps1"};
}

/* Short, for the sake of Windows' paths. Caller frees. */
static char *part_name(const VrTask *task)
{
    char *name = vr_sha256_hex(task->id);
    name[12] = '\0';
    return name;
}

static char *step_name(const VrTask *task)
{
    g_autofree char *part = part_name(task);
    return g_strconcat(part, "/1", NULL);
}

static char *capture_path(const VrTask *task)
{
    g_autofree char *part = part_name(task);
    const VrAllocatedNode *allocated = task->target->allocated;
    return vr_json_bool(task->request, "capture") && !vr_json_bool(task->request, "quiet")
               ? vr_allocated_node_path(allocated, "workspace", allocated->id, part, NULL)
               : NULL;
}

static void answer(VrTask *task)
{
    json_t *value = json_incref(task->notes);
    g_autofree char *step = step_name(task);
    const char *bytes = (const char *)task->bytes->data ?: "";
    size_t length = vr_capture_length(task->target->allocated->id, step, bytes, task->bytes->len);
    /* `find -print0` writes NULs, which the journal's JSON cannot hold. */
    if (vr_json_bool(task->request, "capture") && memchr(bytes, '\0', length)) {
        g_autofree char *encoded = g_base64_encode((const guchar *)bytes, length);
        vr_json_put_str(value, "bytes", encoded);
    } else if (vr_json_bool(task->request, "capture") || vr_json_bool(task->request, "quiet")) {
        g_autofree char *text = g_utf8_make_valid(bytes, (gssize)length);
        vr_json_put_str(value, "output", text);
    }
    vr_task_answer(task, value);
}

/* --- Activity. */

static void note_activity(VrTask *task)
{
    const char *counter = strrchr(task->id, '-');
    json_object_setn_new(task->pipeline->spoke_at, task->id, counter ? (size_t)(counter + 1 - task->id) : 0,
                         json_integer(vr_monotonic_ms()));
}

/* Captured output stays on the node, so it is looked at only while a timeout waits for this step's activity.
 */
static int64_t watch_ms(void *data)
{
    const VrTask *task = data, *other;
    int64_t shortest = INT64_MAX;
    vr_table_foreach (task->pipeline->tasks, other) {
        const char *watched = vr_json_str(other->request, "activity");
        if (watched && g_str_has_prefix(task->id, watched))
            shortest = MIN(shortest, vr_json_int(other->request, "ms"));
    }
    return shortest == INT64_MAX ? 0 : CLAMP(shortest / 10, 200, 10 * VR_SECOND);
}

/* --- Stopping. */

static void on_stopped(void *data, const VrNodeOperationResult *result)
{
    VrTask *task = data;
    task->operation = NULL;
    if (!task->step)
        vr_task_fail(task, "it was stopped");
}

/* Not before the step has started: a stop that overtook the start would find nothing. */
static void stop_if_due(VrTask *task)
{
    if (!task->stopping || !task->started || !task->step || task->operation)
        return;
    g_autofree char *root = vr_exec_target_root(task->target, VR_TASK_ON_TARGET), *part = part_name(task);
    g_autofree char *run = g_strconcat(task->target->allocated->id, "/", part, NULL);
    task->operation =
        vr_machine_stop(vr_exec_target_machine(task->target, VR_TASK_ON_TARGET), root, run, on_stopped, task);
}

static void cancel(VrTask *task)
{
    if (!task->sent) {
        vr_task_fail(task, "it was stopped");
    } else if (task->stream && !task->stopping) {
        task->stopping = true;
        vr_timer_start(task->offline_deadline, STOP_MS);
        stop_if_due(task);
    }
}

/* --- Running. */

static void on_started(void *data)
{
    VrTask *task = data;
    task->started = true;
    task->losses = 0;
    if (!task->stopping)
        vr_timer_stop(task->offline_deadline);
    stop_if_due(task);
}

static void on_output(void *data, const char *bytes, size_t length)
{
    VrTask *task = data;
    task->offset += (int64_t)length;
    note_activity(task);
    if (length == 0)
        return;
    if (vr_json_bool(task->request, "quiet"))
        vr_task_sink(task, bytes, length);
    else
        vr_log_stream_write(task->stream, bytes, length);
    vr_step_hold(task->step, vr_uplink_is_full(task->pipeline->uplink));
}

static void on_tidied(void *data, const VrNodeOperationResult *result)
{
    VrTask *task = data;
    task->operation = NULL;
    vr_task_advance(task);
}

static void on_ended(void *data, VrStepOutcome outcome, int exit_code, const char *detail)
{
    VrTask *task = data;
    const VrNodeHandle *node_handle = task->target->allocated->node_handle;
    if (outcome == VR_STEP_EXITED && !task->stopping) {
        vr_log_stream_close(g_steal_pointer(&task->stream), true);
        vr_json_put(task->notes, "status", json_integer(exit_code));
        task->operation = vr_step_forget(g_steal_pointer(&task->step), on_tidied, task);
        vr_task_enter(task, exit_code != 0 && node_handle->cloud ? DIAGNOSING : READING);
        return;
    }
    g_autofree char *cause =
        outcome == VR_STEP_LOST
            ? g_strdup_printf(
                  "the step's processes vanished from %s without an exit code, as they do in a reboot",
                  vr_node_handle_node_name(node_handle))
            : g_strdup_printf("%s could not run the step: %s", vr_node_handle_node_name(node_handle),
                              detail ?: "");
    g_autofree char *loss = g_strdup(detail);
    g_clear_pointer(&task->step, vr_step_free);
    if (outcome == VR_STEP_DETACHED) {
        g_clear_pointer(&task->operation, vr_operation_cancel);
        vr_task_lose_sight(task, loss);
    } else if (!task->stopping) {
        task->lost = outcome == VR_STEP_LOST;
        if (task->lost)
            vr_str_set(&task->pipeline->interruption, cause);
        else
            vr_task_note_fault(task, loss);
        vr_task_fail(task, "%s", cause);
    } else if (!task->operation) {
        vr_task_fail(task, "it was stopped");
    }
}

static bool holds_secret(void *log, const char *value)
{
    g_autofree char *masked = vr_build_log_scrub(log, value);
    return !vr_str_equal(masked, value);
}

static void follow(VrTask *task, VrMachine *machine)
{
    static const VrStepHandlers handlers = {on_started, on_output, on_ended, watch_ms};
    g_auto(Launch) launch = plan(task->request);
    g_autoptr(GBytes) script = g_bytes_new_static(launch.script->str, launch.script->len);
    g_autofree char *root = vr_exec_target_root(task->target, VR_TASK_ON_TARGET),
                    *capture = capture_path(task);
    g_autofree char *step = step_name(task);
    const VrStepSpec spec = {.root = root,
                             .run = task->target->allocated->id,
                             .step = step,
                             .command = launch.command,
                             .variables = json_object_get(task->request, "environment"),
                             .offset = task->offset,
                             .attach_only = task->started || task->stopping || task->offset > 0,
                             .directory = vr_json_text(task->request, "directory"),
                             .capture = capture,
                             .script = script,
                             .extension = launch.extension,
                             .is_for_sh = launch.is_for_sh,
                             .holds_secret = holds_secret,
                             .secrets = task->pipeline->log};
    task->sent = true;
    task->step = vr_step_follow(machine, &spec, &handlers, task);
}

static void on_diagnosed(void *data, const VrNodeOperationResult *result)
{
    VrTask *task = data;
    g_autofree char *cause = vr_node_handle_explain_oom(task->target->allocated->node_handle);
    int64_t kills;
    task->operation = NULL;
    /* The count is the container's, so it also holds what earlier steps met. */
    if (vr_text_to_int(json_string_value(json_array_get(json_object_get(result->facts, "oom"), 0)),
                       task->target->oom_kills + 1, INT32_MAX, &kills)) {
        task->target->oom_kills = kills;
        vr_task_note(task, cause);
    }
    vr_task_enter(task, READING);
}

static void on_read(void *data, const VrNodeOperationResult *result)
{
    VrTask *task = data;
    /* A command that could not start has made no file, and its status says why. */
    bool never_began = result->outcome == VR_OPERATION_REFUSED && task->bytes->len == 0 &&
                       vr_json_int(task->notes, "status") != 0;
    if (vr_task_operation_done(task, never_began ? &(VrNodeOperationResult){VR_OPERATION_DONE} : result,
                               "return", "the step's output"))
        answer(task);
}

static void run(VrTask *task, VrMachine *machine)
{
    g_autofree char *root = vr_exec_target_root(task->target, VR_TASK_ON_TARGET),
                    *capture = capture_path(task);
    if (task->stage == RUNNING) {
        follow(task, machine);
    } else if (task->stage == DIAGNOSING) {
        task->operation = vr_machine_ask_oom(machine, root, on_diagnosed, task);
    } else if (capture) {
        vr_task_expect_bytes(task, VR_PIPELINE_MAX_FILE + VR_CAPTURE_TRAILER_BYTES);
        task->operation = vr_machine_read(machine, root, capture, vr_task_sink, on_read, task);
    } else {
        answer(task);
    }
}

static bool has_usable_variables(const json_t *environment)
{
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)environment, name, value) {
        if (!json_is_null(value) &&
            (!json_is_string(value) || strlen(json_string_value(value)) != json_string_length(value)))
            return false;
    }
    return true;
}

static void begin(VrTask *task)
{
    const VrAllocatedNode *allocated = task->target->allocated;
    if (!vr_task_path(task, "directory"))
        return;
    if (vr_str_equal(vr_json_str(task->request, "shell"), "bat") && !allocated->windows) {
        vr_task_fail(task, "bat needs a Windows node, and %s is none",
                     vr_node_handle_node_name(allocated->node_handle));
    } else if (!has_usable_variables(json_object_get(task->request, "environment"))) {
        vr_task_fail(task, "a variable holds a NUL, which no environment can");
    } else {
        task->stream = vr_log_stream_new(task->pipeline, vr_json_str(task->request, "branch"));
        task->offset = vr_log_stream_resume(task->stream, task->saved);
        task->sent = task->resumed;
        /* What it wrote while the cell was away has yet to be read. */
        if (task->resumed)
            note_activity(task);
        vr_task_expect_bytes(task, VR_PIPELINE_MAX_FILE);
        vr_task_advance(task);
    }
}

const VrTaskKind vr_exec_tasks[] = {{"exec", VR_TASK_ON_TARGET, begin, run, .cancel = cancel}, {0}};
