/* Fetching a shared library. The interpreter gets all of it at once, so the journal has all that it used. */
#include "pipeline_private.h"
#include "varroa/base/text.h"
#include "varroa/model/run.h"

/* Adds the script for "vars/NAME.groovy". */
static bool add_script(json_t *scripts, const char *path, const json_t *encoded, GError **error)
{
    if (!g_str_has_suffix(path, ".groovy") || strchr(path, '/'))
        return true;
    g_autoptr(GBytes) bytes = json_is_string(encoded) ? vr_base64_decode(json_string_value(encoded)) : NULL;
    if (!bytes)
        return vr_fail(error, VR_ERROR_TOO_LARGE, "its vars are larger than the limit of %zu MiB",
                       VR_PIPELINE_MAX_LIBRARY >> 20);
    g_autofree char *text = vr_script_decode(bytes, NULL);
    return (text &&
            json_object_setn_new(scripts, path, strlen(path) - strlen(".groovy"), json_string(text)) == 0) ||
           vr_fail(error, VR_ERROR_INVALID, "vars/%.200s is not text; save it as UTF-8", path);
}

static void on_resources(void *data, GBytes *content, json_t *files, const GError *error)
{
    VrTask *task = data;
    VrPipeline *pipeline = task->pipeline;
    task->reading = NULL;
    if (error) {
        vr_task_fail(task, "%s", error->message);
        return;
    }
    vr_uplink_post(pipeline->uplink, "source",
                   json_pack("{sO}", "library", json_object_get(task->notes, "library")));
    json_t *answer = json_incref(json_object_get(task->notes, "answer"));
    json_object_set(answer, "resources", files);
    vr_task_answer(task, answer);
}

static void read_directory(VrTask *task, const char *name, VrTreeJobCallback callback)
{
    const char *top = vr_json_str(task->notes, "path");
    g_autofree char *path = g_strconcat(top ?: "", top ? "/" : "", name, "/", NULL);
    task->reading = vr_tree_job_start(task->pipeline->cell->loop, task->tree, path, callback, task);
}

static void on_scripts(void *data, GBytes *content, json_t *files, const GError *error)
{
    VrTask *task = data;
    g_autoptr(GError) fault = error ? g_error_copy(error) : NULL;
    json_t *scripts = json_object(), *encoded;
    const char *path;
    task->reading = NULL;
    vr_json_put(task->notes, "answer.vars", scripts);
    json_object_foreach (files, path, encoded) {
        if (!add_script(scripts, path, encoded, &fault))
            break;
    }
    if (fault)
        vr_task_fail(task, "cannot load the library %s: %s", vr_json_text(task->request, "name"),
                     fault->message);
    else
        read_directory(task, "resources", on_resources);
}

static void on_fetched(void *data, int tree, json_t *commits, const GError *error)
{
    VrTask *task = data;
    const json_t *found = json_array_get(commits, 0);
    task->source = NULL;
    task->tree = tree;
    if (error) {
        vr_task_fail(task, "cannot load the library %s: %s", vr_json_text(task->request, "name"),
                     error->message);
        return;
    }
    vr_json_put(task->notes, "library",
                json_pack("{ss ss ss* ss}", "name", vr_json_text(task->request, "name"), "url",
                          vr_json_text(found, "url"), "ref", vr_json_str(found, "ref"), "commit",
                          vr_json_text(found, "commit")));
    vr_json_put(task->notes, "answer", vr_task_report_fetch(task, found));
    read_directory(task, "vars", on_scripts);
}

static void on_permitted(VrTask *task, json_t *permit)
{
    vr_json_put_str(task->notes, "path", vr_json_str(permit, "path"));
    vr_task_fetch(task, permit, on_fetched);
}

const VrTaskKind vr_library_tasks[] = {{"library", VR_TASK_ON_CELL, vr_task_ask, .answered = on_permitted},
                                       {0}};
