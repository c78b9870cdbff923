/* Reading a file of the run's own source with no node, as readTrusted does. */
#include "pipeline_source.h"
#include "task.h"
#include "task_kinds.h"
#include "varroa/base/file.h"

static void on_read(void *data, GBytes *content, json_t *paths, const GError *error)
{
    VrTask *task = data;
    task->reading = NULL;
    if (error)
        vr_task_fail(task, "%s", error->message);
    else
        vr_task_answer_bytes(task, g_bytes_get_data(content, NULL), g_bytes_get_size(content));
}

static void on_fetched(void *data, int tree, json_t *commits, const GError *error)
{
    VrTask *task = data;
    const VrPipeline *pipeline = task->pipeline;
    task->source = NULL;
    if (error)
        vr_task_fail(task, "%s%s",
                     pipeline->assignment->pipeline.fork_target
                         ? "cannot read the pull request's target branch: "
                         : "",
                     error->message);
    else
        task->reading =
            vr_tree_job_start(pipeline->cell->loop, tree, vr_json_text(task->request, "path"), on_read, task);
    vr_fd_close(tree);
}

static void begin(VrTask *task)
{
    static const char note[] =
        "This is a fork's pull request, so trusted files are read from its target branch";
    VrPipeline *pipeline = task->pipeline;
    const char *path = vr_json_text(task->request, "path");
    if (!vr_cell_pipeline_has_source(pipeline)) {
        vr_task_fail(task, "the run has no source to read %s from; start it with --dir or --repo", path);
        return;
    }
    if (g_str_has_suffix(path, "/")) {
        vr_task_fail(task, "the source has no regular file %.200s", path);
        return;
    }
    if (pipeline->assignment->pipeline.fork_target && !json_object_get(pipeline->fetch_notes, note)) {
        json_object_set_new(pipeline->fetch_notes, note, json_true());
        vr_task_note(task, note);
    }
    task->source = vr_cell_pipeline_read_trusted(pipeline, path, on_fetched, task);
}

const VrTaskKind vr_source_tasks[] = {{"source", VR_TASK_ON_CELL, begin}, {0}};
