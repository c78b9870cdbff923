/* The store's slow work, kept off both the loop and the writer's thread. Each kind has threads of its own, so
 * that a flood of one holds up no other. */
#include "store_private.h"

/* Every commit waits behind whatever the disk has been given, so it is given few bulk writes at once. */
static const int most_threads[VR_WORK_KINDS] = {
    [VR_WORK_QUERY] = 4, [VR_WORK_FILE_READ] = 8, [VR_WORK_FILE_WRITE] = 16, [VR_WORK_BULK_WRITE] = 2};

struct VrWorkers {
    GThreadPool *pools[VR_WORK_KINDS];
    GHashTable *lanes;    /* a GQueue of the jobs behind the one in hand, by name */
    GAsyncQueue *readers; /* idle connections */
    bool is_stopping;
};

typedef struct {
    VrStore *store;
    VrWorkKind kind;
    char *lane;
    VrStoreWork work;
    VrCommitCallback done;
    void *data;
    GError *error;
} Job;

static _Thread_local VrDatabase *own_reader;

VrDatabase *vr_store_reader(const VrStore *store)
{
    return own_reader ?: store->reader;
}

static void finish(Job *job)
{
    job->done(job->data, job->error);
    g_clear_error(&job->error);
    g_free(job->lane);
    g_free(job);
}

static void turn_away(void *data)
{
    Job *job = data;
    vr_fail(&job->error, VR_ERROR_UNAVAILABLE, "the server is stopping");
    finish(job);
}

static void advance_lane(VrWorkers *workers, const char *lane)
{
    GQueue *waiting = g_hash_table_lookup(workers->lanes, lane);
    if (workers->is_stopping)
        g_queue_clear_full(waiting, turn_away);
    Job *next = g_queue_pop_head(waiting);
    if (next)
        g_thread_pool_push(workers->pools[next->kind], next, NULL);
    else
        g_hash_table_remove(workers->lanes, lane);
}

static void on_worked(void *data)
{
    Job *job = data;
    if (job->lane)
        advance_lane(job->store->workers, job->lane);
    finish(job);
}

static void query(Job *job)
{
    GAsyncQueue *idle = job->store->workers->readers;
    own_reader = g_async_queue_try_pop(idle) ?: vr_database_open_reader(job->store->directory, &job->error);
    if (!own_reader)
        return;
    job->work(job->store, job->data, &job->error);
    g_async_queue_push(idle, g_steal_pointer(&own_reader));
}

static void work_in_thread(void *data, void *unused)
{
    Job *job = data;
    if (job->kind == VR_WORK_QUERY)
        query(job);
    else
        job->work(job->store, job->data, &job->error);
    vr_loop_post(job->store->loop, on_worked, job);
}

void vr_store_offload(VrStore *store, VrWorkKind kind, const char *lane, VrStoreWork work,
                      VrCommitCallback done, void *data)
{
    VrWorkers *workers = store->workers;
    Job *job = g_memdup2(&(Job){store, kind, g_strdup(lane), work, done, data}, sizeof *job);
    if (workers->is_stopping) {
        turn_away(job);
        return;
    }
    GQueue *waiting = lane ? g_hash_table_lookup(workers->lanes, lane) : NULL;
    if (waiting) {
        g_queue_push_tail(waiting, job);
        return;
    }
    if (lane)
        g_hash_table_insert(workers->lanes, g_strdup(lane), g_queue_new());
    g_thread_pool_push(workers->pools[kind], job, NULL);
}

void vr_store_query(VrStore *store, const char *lane, VrStoreWork work, VrCommitCallback done, void *data)
{
    vr_store_offload(store, VR_WORK_QUERY, lane, work, done, data);
}

VrWorkers *vr_workers_new(void)
{
    VrWorkers *workers = g_new0(VrWorkers, 1);
    for (VrWorkKind kind = 0; kind < VR_WORK_KINDS; kind++)
        workers->pools[kind] = g_thread_pool_new(work_in_thread, NULL, most_threads[kind], FALSE, NULL);
    workers->lanes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_queue_free);
    workers->readers = g_async_queue_new_full((GDestroyNotify)vr_database_close);
    return workers;
}

void vr_workers_stop(VrWorkers *workers)
{
    workers->is_stopping = true;
    for (VrWorkKind kind = 0; kind < VR_WORK_KINDS; kind++)
        g_thread_pool_free(workers->pools[kind], FALSE, TRUE);
}

void vr_workers_free(VrWorkers *workers)
{
    g_hash_table_unref(workers->lanes);
    g_async_queue_unref(workers->readers);
    g_free(workers);
}
