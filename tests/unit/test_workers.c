#include "support.h"
#include "varroa/base/workers.h"

/* Work that blocks until the test lets it end. */
typedef struct {
    VrWork *work;
    GAsyncQueue *permission;
    bool done;
} Job;

static VrLoop *loop;
static GAsyncQueue *started;
static GPtrArray *jobs;

static void job_free(void *data)
{
    g_autofree Job *job = data;
    g_async_queue_unref(job->permission);
}

static void set_up(void)
{
    loop = vr_loop_new("test");
    started = g_async_queue_new();
    jobs = g_ptr_array_new_with_free_func(job_free);
}

static void tear_down(void)
{
    for (guint i = 0; i < jobs->len; i++)
        g_async_queue_push(((Job *)jobs->pdata[i])->permission, loop);
    vr_loop_free(loop);
    for (guint i = 0; i < jobs->len; i++)
        cr_assert(((Job *)jobs->pdata[i])->done);
    g_ptr_array_unref(jobs);
    g_async_queue_unref(started);
}

TestSuite(workers, .init = set_up, .fini = tear_down, .timeout = 60);

static void block(void *data)
{
    Job *job = data;
    g_async_queue_push(started, job);
    g_async_queue_pop(job->permission);
}

static void on_done(void *data)
{
    ((Job *)data)->done = true;
    vr_loop_quit(loop);
}

static Job *submit(const char *team, const char *resource)
{
    Job *job = g_new(Job, 1);
    *job = (Job){.permission = g_async_queue_new()};
    g_ptr_array_add(jobs, job);
    job->work = vr_work_submit(loop, &(VrWorkClaim){"clone", team, resource, 1}, block, on_done, job);
    return job;
}

static void end(Job *job)
{
    g_async_queue_push(job->permission, loop);
    vr_loop_run(loop);
}

static void await_starts(unsigned count)
{
    while (count-- > 0)
        g_async_queue_pop(started);
}

Test(workers, a_team_has_only_its_share)
{
    Job *first = submit("a", NULL);
    for (unsigned i = 1; i < VR_WORKERS_PER_GROUP; i++)
        submit("a", NULL);
    await_starts(VR_WORKERS_PER_GROUP);
    Job *waiting = submit("a", NULL), *other = submit("b", NULL);
    cr_assert_eq(g_async_queue_pop(started), other);
    end(first);
    cr_assert_eq(g_async_queue_pop(started), waiting);
}

Test(workers, a_free_worker_goes_to_the_team_that_has_fewest)
{
    for (unsigned i = 0; i < VR_WORKERS_SHARED; i++)
        submit((char[]){(char)('a' + i % 8), '\0'}, NULL);
    await_starts(VR_WORKERS_SHARED);
    submit("a", NULL);
    Job *first = submit("late", NULL), *second = submit("late", NULL);
    cr_assert_eq(g_async_queue_pop(started), first);
    end(jobs->pdata[0]);
    end(jobs->pdata[1]);
    cr_assert_eq(g_async_queue_pop(started), second);
}

Test(workers, waiting_for_a_resource_holds_no_worker)
{
    Job *holder = submit("a", "mirror"), *next = submit("a", "mirror"), *third = submit("a", "mirror");
    for (unsigned i = 0; i < 300; i++)
        submit("a", "mirror");
    cr_assert_eq(g_async_queue_pop(started), holder);
    Job *other = submit("a", "another");
    cr_assert_eq(g_async_queue_pop(started), other);
    vr_work_release(holder->work);
    cr_assert_eq(g_async_queue_pop(started), next);
    end(holder);
    end(next);
    cr_assert_eq(g_async_queue_pop(started), third);
}
