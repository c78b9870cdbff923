/* Fetching a shared library. The interpreter gets all of it at once, so the journal has all that it used. */
#include "task.h"
#include "task_kinds.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/model/library.h"

typedef struct {
    char *path; /* of the library in its repository, or NULL */
    int tree;
    json_t *origin; /* for the operator */
    json_t *answer; /* so far */
} Library;

static void library_free(void *data)
{
    g_autofree Library *library = data;
    g_free(library->path);
    vr_fd_close(library->tree);
    json_decref(library->origin);
    json_decref(library->answer);
}

static void on_resources(void *data, GBytes *content, json_t *files, const GError *error)
{
    VrTask *task = data;
    Library *library = task->state;
    VrPipeline *pipeline = task->pipeline;
    task->reading = NULL;
    if (error) {
        vr_task_fail(task, "%s", error->message);
        return;
    }
    vr_uplink_post(pipeline->uplink, "source", json_pack("{sO}", "library", library->origin));
    json_t *answer = json_incref(library->answer);
    json_object_set(answer, "resources", files);
    vr_task_answer(task, answer);
}

static void read_directory(VrTask *task, const char *name, VrTreeJobCallback callback)
{
    const Library *library = task->state;
    const char *top = library->path;
    g_autofree char *path = g_strconcat(top ?: "", top ? "/" : "", name, "/", NULL);
    task->reading = vr_tree_job_start(task->pipeline->cell->loop, library->tree, path, callback, task);
}

/* False if the task has failed. */
static bool take_sources(VrTask *task, const char *folder, json_t *files, const GError *error)
{
    Library *library = task->state;
    g_autoptr(GError) fault = error ? g_error_copy(error) : NULL;
    task->reading = NULL;
    json_t *sources = fault ? NULL : vr_library_decode(folder, files, &fault);
    if (!sources) {
        vr_task_fail(task, "cannot load the library %s: %s", vr_json_text(task->request, "name"),
                     fault->message);
        return false;
    }
    vr_json_put(library->answer, folder, sources);
    return true;
}

static void on_classes(void *task, GBytes *content, json_t *files, const GError *error)
{
    if (take_sources(task, "src", files, error))
        read_directory(task, "resources", on_resources);
}

static void on_scripts(void *task, GBytes *content, json_t *files, const GError *error)
{
    if (take_sources(task, "vars", files, error))
        read_directory(task, "src", on_classes);
}

static void on_fetched(void *data, int tree, json_t *commits, const GError *error)
{
    VrTask *task = data;
    Library *library = task->state;
    const json_t *found = json_array_get(commits, 0);
    task->source = NULL;
    library->tree = tree;
    if (error) {
        vr_task_fail(task, "cannot load the library %s: %s", vr_json_text(task->request, "name"),
                     error->message);
        return;
    }
    library->origin = json_pack("{ss ss ss* ss}", "name", vr_json_text(task->request, "name"), "url",
                                vr_json_text(found, "url"), "ref", vr_json_str(found, "ref"), "commit",
                                vr_json_text(found, "commit"));
    library->answer = vr_task_report_fetch(task, found);
    read_directory(task, "vars", on_scripts);
}

static void on_permitted(VrTask *task, json_t *permit)
{
    Library *library = g_new(Library, 1);
    *library = (Library){.path = g_strdup(vr_json_str(permit, "path")), .tree = -1};
    vr_task_set_state(task, library, library_free);
    g_autofree char *top = g_strconcat(library->path ?: "", library->path ? "/" : "", NULL);
    g_autofree char *vars = g_strconcat(top, "vars/", NULL), *sources = g_strconcat(top, "src/", NULL);
    g_autofree char *resources = g_strconcat(top, "resources/", NULL);
    vr_task_fetch(task, permit, (const char *[]){vars, sources, resources, NULL}, on_fetched);
}

const VrTaskKind vr_library_tasks[] = {{"library", VR_TASK_ON_CELL, vr_task_ask, .answered = on_permitted},
                                       {0}};
