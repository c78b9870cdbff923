/* Fetching a shared library. The interpreter gets all of it at once, so the journal has all that it used. */
#include "task.h"
#include "task_kinds.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"

typedef struct {
    json_t *permit;
    char *key;      /* in the cell's cache */
    bool has_files; /* else the fetch is only to learn the commit */
    json_t *found;
} Library;

static void library_free(void *data)
{
    g_autofree Library *library = data;
    json_decref(library->permit);
    json_decref(library->found);
    g_free(library->key);
}

static void fail(VrTask *task, const GError *error)
{
    vr_task_fail(task, "cannot load the library %s: %s", vr_json_text(task->request, "name"), error->message);
}

static void answer_with(VrTask *task, json_t *packed)
{
    const json_t *found = ((const Library *)task->state)->found;
    json_t *answer = vr_task_report_fetch(task, found);
    vr_uplink_post(task->pipeline->uplink, "source",
                   json_pack("{s{ss ss ss* ss}}", "library", "name", vr_json_text(task->request, "name"),
                             "url", vr_json_text(found, "url"), "ref", vr_json_str(found, "ref"), "commit",
                             vr_json_text(found, "commit")));
    json_object_set(answer, "packed", packed);
    vr_task_answer(task, answer);
}

static void on_read(void *data, GBytes *content, json_t *packed, const GError *error)
{
    VrTask *task = data;
    const Library *library = task->state;
    task->reading = NULL;
    if (error) {
        fail(task, error);
        return;
    }
    vr_library_cache_put(task->pipeline->cell, library->key, vr_json_text(library->found, "commit"), packed);
    answer_with(task, packed);
}

static void fetch(VrTask *task, bool with_files);

static void on_fetched(void *data, int taken, json_t *commits, const GError *error)
{
    VrTask *task = data;
    Library *library = task->state;
    VrCell *cell = task->pipeline->cell;
    g_auto(VrFd) tree = taken;
    task->source = NULL;
    if (error) {
        fail(task, error);
        return;
    }
    json_decref(library->found);
    library->found = json_incref(json_array_get(commits, 0));
    json_t *cached = vr_library_cache_get(cell, library->key, vr_json_text(library->found, "commit"));
    if (cached)
        answer_with(task, cached);
    else if (library->has_files)
        task->reading =
            vr_tree_job_start_library(cell->loop, tree, vr_json_str(library->permit, "path"), on_read, task);
    else
        fetch(task, true);
}

static void fetch(VrTask *task, bool with_files)
{
    Library *library = task->state;
    const char *path = vr_json_str(library->permit, "path");
    g_autofree char *top = g_strconcat(path ?: "", path ? "/" : "", NULL);
    g_autofree char *vars = g_strconcat(top, "vars/", NULL), *sources = g_strconcat(top, "src/", NULL);
    g_autofree char *resources = g_strconcat(top, "resources/", NULL);
    library->has_files = with_files;
    vr_task_fetch(task, library->permit, (const char *[]){with_files ? vars : NULL, sources, resources, NULL},
                  on_fetched);
}

static void on_permitted(VrTask *task, json_t *permit)
{
    const json_t *repository = json_array_get(json_object_get(permit, "repositories"), 0);
    /* A fork's run gets no submodule that needs the login. */
    const char *trust = task->pipeline->assignment->pipeline.fork_target ? "fork" : "own";
    Library *library = g_new(Library, 1);
    *library =
        (Library){json_incref(permit),
                  g_strjoin("\n", task->pipeline->assignment->team_uid, vr_json_text(repository, "url"),
                            vr_json_text(repository, "ref"), vr_json_text(permit, "path"), trust, NULL)};
    vr_task_set_state(task, library, library_free);
    fetch(task, !vr_library_cache_get(task->pipeline->cell, library->key, NULL));
}

const VrTaskKind vr_library_tasks[] = {{"library", VR_TASK_ON_CELL, vr_task_ask, .answered = on_permitted},
                                       {0}};
