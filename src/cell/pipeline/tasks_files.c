/* Requests about one file or directory. */
#include "task.h"
#include "task_kinds.h"
#include "varroa/base/crypto.h"
#include "varroa/base/text.h"

static const char *path_of(const VrTask *task)
{
    return vr_json_text(task->request, "path");
}

static const char *root_of(const VrTask *task)
{
    return task->target->allocated->node_handle->root;
}

static void begin(VrTask *task)
{
    if (vr_task_path(task, "path"))
        vr_task_advance(task);
}

static void on_looked(void *task, const VrNodeOperationResult *result)
{
    if (vr_task_operation_done(task, result, "look for", path_of(task)))
        vr_task_answer(task, json_boolean(json_object_get(result->facts, "found")));
}

static void look(VrTask *task, VrMachine *machine)
{
    task->operation = vr_machine_look(machine, root_of(task), path_of(task), on_looked, task);
}

static void on_read(void *data, const VrNodeOperationResult *result)
{
    VrTask *task = data;
    if (vr_task_operation_done(task, result, "read", path_of(task)))
        vr_task_answer_bytes(task, task->bytes->data, task->bytes->len);
}

static void read_file(VrTask *task, VrMachine *machine)
{
    vr_task_expect_bytes(task, VR_PIPELINE_MAX_FILE);
    task->operation = vr_machine_read(machine, root_of(task), path_of(task), vr_task_sink, on_read, task);
}

static void on_written(void *task, const VrNodeOperationResult *result)
{
    if (vr_task_operation_done(task, result, "write", path_of(task)))
        vr_task_answer(task, json_null());
}

/* NULL if the task has failed instead. */
static GBytes *content_of(VrTask *task)
{
    if (vr_json_at(task->request, "heldAs"))
        return vr_task_held_file(task);
    return vr_base64_decode(vr_json_text(task->request, "bytes")) ?: g_bytes_new(NULL, 0);
}

static void write_file(VrTask *task, VrMachine *machine)
{
    g_autoptr(GBytes) content = content_of(task);
    if (!content)
        return;
    /* Only the build's own containers are in a pod, and ssh minds only a key file that its own user owns. */
    bool is_private = vr_json_bool(task->request, "private") && !task->target->is_stranger;
    vr_task_write(task, machine, path_of(task), content, is_private ? 0600 : 0644, on_written);
}

static void on_removed(void *task, const VrNodeOperationResult *result)
{
    if (vr_task_operation_done(task, result, "remove", path_of(task)))
        vr_task_answer(task, json_null());
}

static void remove_tree(VrTask *task, VrMachine *machine)
{
    if (vr_json_bool(task->request, "contents"))
        task->operation = vr_machine_empty(machine, root_of(task), path_of(task), on_removed, task);
    else
        task->operation = vr_machine_remove(machine, root_of(task), (const char *[]){path_of(task), NULL},
                                            (const char *[]){NULL}, on_removed, task);
}

const VrTaskKind vr_file_tasks[] = {
    {"exists", VR_TASK_ON_FILES, begin, look, .takes_turns = true},
    {"read", VR_TASK_ON_FILES, begin, read_file, .takes_turns = true},
    {"write", VR_TASK_ON_FILES, begin, write_file, .takes_turns = true},
    {"remove", VR_TASK_ON_FILES, begin, remove_tree, .takes_turns = true},
    {0},
};
