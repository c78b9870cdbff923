/* Reading a file of the run's own source with no node, as readTrusted does. */
#include "disk_share.h"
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

static void read_from(VrTask *task, int tree)
{
    task->reading = vr_tree_job_start(task->pipeline->cell->loop, tree, vr_json_text(task->request, "path"),
                                      on_read, task);
}

static void on_target_fetched(void *data, int tree, json_t *commits, const GError *error)
{
    VrTask *task = data;
    VrPipeline *pipeline = task->pipeline;
    task->source = NULL;
    if (error) {
        vr_task_fail(task, "cannot read the pull request's target branch: %s", error->message);
        return;
    }
    g_autoptr(GError) refusal = NULL;
    if (pipeline->target_tree < 0 &&
        !vr_cell_pipeline_claim_disk(pipeline, vr_tree_bytes(tree), "source", &refusal)) {
        vr_fd_close(tree);
        vr_task_fail(task, "%s", refusal->message);
        return;
    }
    /* A parallel branch may have been first. */
    if (pipeline->target_tree < 0)
        pipeline->target_tree = tree;
    else
        vr_fd_close(tree);
    read_from(task, pipeline->target_tree);
}

static void fetch_target(VrTask *task, const char *branch)
{
    VrPipeline *pipeline = task->pipeline;
    const VrAssignment *assignment = pipeline->assignment;
    const char *url = vr_json_text(json_array_get(assignment->repositories, 0), "url");
    json_auto_t *repositories = json_pack("[{ss ss+}]", "url", url, "ref", "refs/heads/", branch);
    const VrSourceSpec spec = {assignment->team_uid, repositories, assignment->repo_login};
    vr_task_note(task, "This is a fork's pull request, so trusted files are read from its target branch");
    task->source =
        vr_source_fetch(pipeline->cell, &spec, pipeline->uplink, pipeline->log, on_target_fetched, task);
}

static void begin(VrTask *task)
{
    const VrPipeline *pipeline = task->pipeline;
    const char *target = pipeline->assignment->pipeline.fork_target;
    if (pipeline->tree < 0)
        vr_task_fail(task, "the run has no source to read %s from; start it with --dir or --repo",
                     vr_json_text(task->request, "path"));
    else if (!target)
        read_from(task, pipeline->tree);
    else if (pipeline->target_tree < 0)
        fetch_target(task, target);
    else
        read_from(task, pipeline->target_tree);
}

const VrTaskKind vr_source_tasks[] = {{"source", VR_TASK_ON_CELL, begin}, {0}};
