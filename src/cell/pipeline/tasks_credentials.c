/* Requests for credentials. Many branches may bind the same large one, so those that ask together share
 * one answer of the operator's, and a file is in the journal only once. */
#include "pipeline_log.h"
#include "task.h"
#include "task_kinds.h"
#include "turns.h"
#include "varroa/base/crypto.h"
#include "varroa/base/workers.h"

/* Making ready to mask a file, which takes too long for the loop. */
typedef struct {
    VrTask *task; /* NULL once that has ended */
    GBytes *file;
    json_t *bindings;
    VrPreparedSecret *secret;
} MaskJob;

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

static void answer_with_file(VrTask *task, const char *held_as)
{
    answer_all(task, json_pack("{ss ss}", "file", "", "heldAs", held_as));
}

static void prepare(void *data)
{
    MaskJob *job = data;
    job->secret = vr_secret_prepare(g_bytes_get_data(job->file, NULL), g_bytes_get_size(job->file));
}

static void take_prepared(VrTask *task, const MaskJob *job)
{
    vr_task_set_state(task, NULL, NULL);
    task->kept = json_incref(job->bindings);
    /* If it does not fit, adding it again says so. */
    vr_masks_add_prepared(vr_build_log_masks(task->pipeline->log), job->secret, VR_PIPELINE_MAX_MASK_BYTES);
    if (!vr_cell_pipeline_add_secrets(task->pipeline, task->kept))
        return;
    hold(task->pipeline, task->id, job->file);
    answer_with_file(task, task->id);
}

static void on_prepared(void *data)
{
    g_autofree MaskJob *job = data;
    if (job->task)
        take_prepared(job->task, job);
    vr_prepared_secret_free(job->secret);
    g_bytes_unref(job->file);
    json_decref(job->bindings);
}

/* The job frees itself. */
static void disown(void *data)
{
    MaskJob *job = data;
    job->task = NULL;
}

static void take_file(VrTask *task, GBytes *file, json_t *bindings)
{
    const char *held_as = find_held(task->pipeline, file);
    if (held_as) {
        answer_with_file(task, held_as);
        return;
    }
    MaskJob *job = g_new(MaskJob, 1);
    *job = (MaskJob){task, g_bytes_ref(file), json_incref(bindings)};
    vr_task_set_state(task, job, disown);
    const VrWorkClaim claim = {"mask", task->pipeline->assignment->team_uid, "processor", 1};
    vr_work_submit(task->pipeline->cell->loop, &claim, prepare, on_prepared, job);
}

static void on_credential(VrTask *task, json_t *value)
{
    if (task->state)
        return; /* an operator that starts again says it again */
    const json_t *binding = json_array_get(json_object_get(value, "bindings"), 0);
    const char *encoded = vr_json_at(value, "values.file") ? vr_json_text(binding, "value") : "";
    g_autoptr(GBytes) file = *encoded ? vr_base64_decode(encoded) : NULL;
    if (file) {
        take_file(task, file, json_object_get(value, "bindings"));
        return;
    }
    task->kept = json_incref(json_object_get(value, "bindings"));
    if (vr_cell_pipeline_add_secrets(task->pipeline, task->kept))
        answer_all(task, json_incref(json_object_get(value, "values")));
}

/* A file has one binding, whose value it is. */
static void recall_credential(VrTask *task, const json_t *value)
{
    if (!task->kept || !vr_cell_pipeline_add_secrets(task->pipeline, task->kept) ||
        !vr_json_at(value, "heldAs"))
        return;
    g_autoptr(GBytes) file = vr_base64_decode(vr_json_text(json_array_get(task->kept, 0), "value"));
    if (file)
        hold(task->pipeline, task->id, file);
}

/* One that an earlier process has asked for must be taken, so that the operator forgets it. */
static void ask_in_turn(VrTask *task)
{
    vr_json_put(task->request, "fileOnce", json_true());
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
    {"idToken", VR_TASK_ON_CELL, vr_task_ask, .answered = on_credential, .recall = recall_credential},
    {"heldFile", VR_TASK_ON_CELL, give_held_file},
    {0},
};
