#include <fcntl.h>

#include "source.h"
#include "varroa/base/file.h"
#include "varroa/checkout/tree.h"
#include "varroa/protocol/interpreter.h"

struct VrTreeJob {
    VrTreeJobCallback callback;
    void *data;
    int tree;
    char *path;
    GBytes *content;
    json_t *paths;
    GError *error;
};

static void work(void *data)
{
    VrTreeJob *job = data;
    if (g_str_has_suffix(job->path, "/"))
        job->paths = vr_tree_read_below(job->tree, job->path, VR_PIPELINE_MAX_LIBRARY, &job->error);
    else
        job->content = vr_tree_read(job->tree, job->path, VR_PIPELINE_MAX_FILE, &job->error);
}

static void on_worked(void *data)
{
    g_autofree VrTreeJob *job = data;
    if (job->callback)
        job->callback(job->data, job->content, job->paths, job->error);
    vr_fd_close(job->tree);
    g_free(job->path);
    g_clear_pointer(&job->content, g_bytes_unref);
    json_decref(job->paths);
    g_clear_error(&job->error);
}

VrTreeJob *vr_tree_job_start(VrLoop *loop, int tree, const char *path, VrTreeJobCallback callback, void *data)
{
    VrTreeJob *job = g_new(VrTreeJob, 1);
    *job = (VrTreeJob){callback, data, fcntl(tree, F_DUPFD_CLOEXEC, 3), g_strdup(path)};
    vr_loop_offload(loop, work, on_worked, job);
    return job;
}

void vr_tree_job_cancel(VrTreeJob *job)
{
    if (job)
        job->callback = NULL;
}
