/* Requests for credentials. Many branches may bind the same large one, so those that ask together share one
 * answer of the operator's, and a file is in the journal only once. */
#include "pipeline_private.h"
#include "varroa/base/crypto.h"

static void hold(VrPipeline *pipeline, const char *id, GBytes *file)
{
    if (!pipeline->held_files)
        pipeline->held_files =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    g_hash_table_insert(pipeline->held_files, g_strdup(id), g_bytes_ref(file));
}

static const char *find_held(const VrPipeline *pipeline, GBytes *file)
{
    if (!pipeline->held_files)
        return NULL;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, pipeline->held_files);
    for (void *id, *held; g_hash_table_iter_next(&iter, &id, &held);) {
        if (g_bytes_equal(held, file))
            return id;
    }
    return NULL;
}

GBytes *vr_task_held_file(VrTask *task)
{
    GHashTable *files = task->pipeline->held_files;
    GBytes *file = files ? g_hash_table_lookup(files, vr_json_text(task->request, "heldAs")) : NULL;
    if (!file)
        vr_task_fail(task, "the pipeline's interpreter named a credential that it was not given");
    return file ? g_bytes_ref(file) : NULL;
}

/* Of what masks the answer, and of the answer itself, a replay needs only the first copy. It meets that
 * before any use of the others. */
static void answer_all(VrTask *task, json_t *values)
{
    json_auto_t *owned = values;
    g_autoptr(GPtrArray) tasks = g_ptr_array_new();
    for (VrTask *next; (next = vr_task_next_in_turn(task)); vr_task_leave_turn(next))
        g_ptr_array_add(tasks, next);
    vr_task_answer(task, json_incref(owned));
    for (guint i = 0; i < tasks->len; i++)
        vr_task_answer(tasks->pdata[i], json_incref(owned));
}

static void on_credential(VrTask *task, json_t *value)
{
    VrPipeline *pipeline = task->pipeline;
    const char *encoded = vr_json_str(value, "values.file");
    g_autoptr(GBytes) file = encoded ? vr_base64_decode(encoded) : NULL;
    const char *held_as = file ? find_held(pipeline, file) : NULL;
    if (!held_as) {
        task->kept = json_incref(json_object_get(value, "bindings"));
        if (!vr_pipeline_add_secrets(pipeline, task->kept))
            return;
    }
    if (file && !held_as)
        hold(pipeline, task->id, file);
    answer_all(task, file ? json_pack("{ss ss}", "file", "", "heldAs", held_as ?: task->id)
                          : json_incref(json_object_get(value, "values")));
}

/* A file has one binding, whose value it is. */
static void recall_credential(VrTask *task, const json_t *value)
{
    if (!task->kept || !vr_pipeline_add_secrets(task->pipeline, task->kept) || !vr_json_at(value, "heldAs"))
        return;
    g_autoptr(GBytes) file = vr_base64_decode(vr_json_text(json_array_get(task->kept, 0), "value"));
    if (file)
        hold(task->pipeline, task->id, file);
}

/* One that an earlier process has asked for must be taken, so that the operator forgets it. */
static void ask_in_turn(VrTask *task)
{
    if (vr_task_news(task) || vr_task_take_turn(task, "credential", vr_json_text(task->request, "name"), 1))
        vr_task_ask(task);
}

static void give_held_file(VrTask *task)
{
    g_autoptr(GBytes) file = vr_task_held_file(task);
    if (file)
        vr_task_answer_bytes(task, g_bytes_get_data(file, NULL), g_bytes_get_size(file));
}

const VrTaskKind vr_credential_tasks[] = {
    {"credential", VR_TASK_ON_CELL, ask_in_turn, .answered = on_credential, .woken = ask_in_turn,
     .recall = recall_credential},
    {"heldFile", VR_TASK_ON_CELL, give_held_file},
    {0},
};
