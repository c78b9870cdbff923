#include <fcntl.h>

#include "library_files.h"
#include "source.h"
#include "varroa/base/file.h"
#include "varroa/checkout/tree.h"
#include "varroa/protocol/interpreter.h"

struct VrTreeJob {
    VrTreeJobCallback callback;
    void *data;
    int tree;
    char *path;
    bool is_library;
    GBytes *content;
    json_t *packed;
    GError *error;
};

static void work(void *data)
{
    VrTreeJob *job = data;
    if (job->is_library)
        job->packed = vr_library_read_packed(job->tree, job->path, &job->error);
    else
        job->content = vr_tree_read(job->tree, job->path, VR_PIPELINE_MAX_FILE, &job->error);
}

static void on_worked(void *data)
{
    g_autofree VrTreeJob *job = data;
    if (job->callback)
        job->callback(job->data, job->content, job->packed, job->error);
    vr_fd_close(job->tree);
    g_free(job->path);
    g_clear_pointer(&job->content, g_bytes_unref);
    json_decref(job->packed);
    g_clear_error(&job->error);
}

static VrTreeJob *start(VrLoop *loop, VrTreeJob wanted)
{
    VrTreeJob *job = g_memdup2(&wanted, sizeof wanted);
    job->tree = fcntl(wanted.tree, F_DUPFD_CLOEXEC, 3);
    vr_loop_offload(loop, work, on_worked, job);
    return job;
}

VrTreeJob *vr_tree_job_start(VrLoop *loop, int tree, const char *path, VrTreeJobCallback callback, void *data)
{
    return start(loop, (VrTreeJob){callback, data, tree, g_strdup(path)});
}

VrTreeJob *vr_tree_job_start_library(VrLoop *loop, int tree, const char *top, VrTreeJobCallback callback,
                                     void *data)
{
    return start(loop, (VrTreeJob){callback, data, tree, g_strdup(top), .is_library = true});
}

void vr_tree_job_cancel(VrTreeJob *job)
{
    if (job)
        job->callback = NULL;
}
