/* Work waits first for its resource, and then in its group for a worker. */
#include "varroa/base/workers.h"

#include "varroa/base/text.h"

struct VrWorkQueue {
    VrLoop *loop;
    GHashTable *groups; /* by name, while they have work */
    unsigned running;
    uint64_t starts;
};

typedef struct {
    VrWorkQueue *workers;
    char *name;
    GHashTable *resources; /* by name, while they are held */
    GQueue ready;
    unsigned running;
    uint64_t last_start;
} Group;

typedef struct {
    char *name;
    unsigned holders;
    GQueue waiting;
} Resource;

struct VrWork {
    Group *group;
    Resource *resource; /* that it holds or awaits */
    VrCallback work, done;
    void *data;
};

static void resource_free(void *data)
{
    g_autofree Resource *resource = data;
    g_free(resource->name);
}

static void group_free(void *data)
{
    g_autofree Group *group = data;
    g_hash_table_unref(group->resources);
    g_free(group->name);
}

VrWorkQueue *vr_work_queue_new(VrLoop *loop)
{
    VrWorkQueue *workers = g_new(VrWorkQueue, 1);
    *workers = (VrWorkQueue){loop, g_hash_table_new_full(g_str_hash, g_str_equal, NULL, group_free)};
    return workers;
}

void vr_work_queue_free(VrWorkQueue *workers)
{
    g_hash_table_unref(workers->groups);
    g_free(workers);
}

static bool may_start(const Group *group)
{
    return group->ready.length > 0 && group->running < VR_WORKERS_PER_GROUP &&
           (group->running == 0 || group->workers->running < VR_WORKERS_SHARED);
}

static bool comes_before(const Group *group, const Group *other)
{
    return group->running != other->running ? group->running < other->running
                                            : group->last_start < other->last_start;
}

static Group *next_group(const VrWorkQueue *workers)
{
    Group *group, *next = NULL;
    vr_table_foreach (workers->groups, group) {
        if (may_start(group) && (!next || comes_before(group, next)))
            next = group;
    }
    return next;
}

static void run(void *data)
{
    const VrWork *work = data;
    work->work(work->data);
}

static void finish(void *data);

static void start_ready(VrWorkQueue *workers)
{
    for (Group *group; (group = next_group(workers));) {
        group->running++;
        group->last_start = ++workers->starts;
        workers->running++;
        vr_loop_offload(workers->loop, run, finish, g_queue_pop_head(&group->ready));
    }
}

void vr_work_release(VrWork *work)
{
    Resource *resource = g_steal_pointer(&work->resource);
    if (resource && resource->waiting.length > 0)
        g_queue_push_tail(&work->group->ready, g_queue_pop_head(&resource->waiting));
    else if (resource && --resource->holders == 0)
        g_hash_table_remove(work->group->resources, resource->name);
    start_ready(work->group->workers);
}

static void finish(void *data)
{
    g_autofree VrWork *work = data;
    Group *group = work->group;
    VrWorkQueue *workers = group->workers;
    group->running--;
    workers->running--;
    vr_work_release(work);
    if (group->running == 0)
        g_hash_table_remove(workers->groups, group->name);
    work->done(work->data);
}

static Group *group_for(VrWorkQueue *workers, const VrWorkClaim *claim)
{
    g_autofree char *name = g_strconcat(claim->kind, " ", claim->team, NULL);
    Group *group = g_hash_table_lookup(workers->groups, name);
    if (group)
        return group;
    group = g_new(Group, 1);
    *group = (Group){workers, g_steal_pointer(&name),
                     g_hash_table_new_full(g_str_hash, g_str_equal, NULL, resource_free)};
    g_hash_table_insert(workers->groups, group->name, group);
    return group;
}

static Resource *resource_for(Group *group, const char *name)
{
    Resource *resource = g_hash_table_lookup(group->resources, name);
    if (resource)
        return resource;
    resource = g_new(Resource, 1);
    *resource = (Resource){g_strdup(name)};
    g_hash_table_insert(group->resources, resource->name, resource);
    return resource;
}

VrWork *vr_work_submit(VrLoop *loop, const VrWorkClaim *claim, VrCallback work, VrCallback done, void *data)
{
    Group *group = group_for(vr_loop_work_queue(loop), claim);
    Resource *resource = claim->resource ? resource_for(group, claim->resource) : NULL;
    VrWork *submitted = g_new(VrWork, 1);
    *submitted = (VrWork){group, resource, work, done, data};
    if (resource && resource->holders >= claim->capacity) {
        g_queue_push_tail(&resource->waiting, submitted);
        return submitted;
    }
    if (resource)
        resource->holders++;
    g_queue_push_tail(&group->ready, submitted);
    start_ready(group->workers);
    return submitted;
}
