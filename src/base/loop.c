#include "varroa/base/loop.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "varroa/base/clock.h"
#include "varroa/base/workers.h"

#define MAX_WORKERS 256

typedef struct {
    VrCallback callback;
    void *data;
} Call;

struct VrLoop {
    char *name;
    int epoll_fd, wake_fd;
    GThread *thread;
    bool quitting;
    GSequence *timers; /* by deadline */
    uint64_t timers_started;
    GPtrArray *dead_watches; /* the current batch of events may still point at them */
    GQueue offloads, waiting_offloads;
    VrWorkQueue *workers;

    GMutex lock; /* guards the rest */
    GArray *posted;
    bool sleeping;
};

struct VrWatch {
    VrLoop *loop;
    int fd;
    VrWatchCallback callback;
    void *data;
};

struct VrTimer {
    VrLoop *loop;
    Call call;
    int64_t deadline;
    uint64_t order;
    GSequenceIter *position;
};

typedef struct {
    VrLoop *loop;
    GThread *thread;
    VrCallback work, done;
    void *data;
} Offload;

static void control(VrLoop *loop, int operation, int fd, uint32_t events, VrWatch *watch)
{
    if (epoll_ctl(loop->epoll_fd, operation, fd, &(struct epoll_event){.events = events, .data.ptr = watch}) <
        0)
        g_error("epoll_ctl: %s", g_strerror(errno));
}

VrLoop *vr_loop_new(const char *name)
{
    VrLoop *loop = g_new0(VrLoop, 1);
    loop->name = g_strdup(name);
    loop->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    loop->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    loop->timers = g_sequence_new(NULL);
    loop->dead_watches = g_ptr_array_new_with_free_func(g_free);
    loop->posted = g_array_new(FALSE, FALSE, sizeof(Call));
    loop->workers = vr_work_queue_new(loop);
    g_mutex_init(&loop->lock);
    control(loop, EPOLL_CTL_ADD, loop->wake_fd, EPOLLIN | EPOLLET, NULL);
    return loop;
}

void vr_loop_post(VrLoop *loop, VrCallback callback, void *data)
{
    Call call = {callback, data};
    g_mutex_lock(&loop->lock);
    g_array_append_val(loop->posted, call);
    bool wake = loop->sleeping;
    loop->sleeping = false;
    g_mutex_unlock(&loop->lock);
    if (wake)
        eventfd_write(loop->wake_fd, 1);
}

static bool run_posted(VrLoop *loop)
{
    gsize count;
    g_mutex_lock(&loop->lock);
    loop->sleeping = false;
    g_autofree Call *calls = g_array_steal(loop->posted, &count);
    g_mutex_unlock(&loop->lock);
    for (gsize i = 0; i < count; i++)
        calls[i].callback(calls[i].data);
    return count > 0;
}

static VrTimer *first_timer(const VrLoop *loop)
{
    GSequenceIter *first = g_sequence_get_begin_iter(loop->timers);
    return g_sequence_iter_is_end(first) ? NULL : g_sequence_get(first);
}

/* Timers started meanwhile wait for the next round, so that none can starve the descriptors. */
static void run_timers(VrLoop *loop)
{
    int64_t now = vr_monotonic_ms();
    uint64_t newest = loop->timers_started;
    for (VrTimer *timer; (timer = first_timer(loop)) && timer->deadline <= now && timer->order <= newest;) {
        vr_timer_stop(timer);
        timer->call.callback(timer->call.data);
    }
}

static int prepare_to_sleep(VrLoop *loop)
{
    const VrTimer *timer = first_timer(loop);
    int64_t wait = timer ? timer->deadline - vr_monotonic_ms() : VR_HOUR;
    g_mutex_lock(&loop->lock);
    bool sleep = loop->posted->len == 0 && wait > 0;
    loop->sleeping = sleep;
    g_mutex_unlock(&loop->lock);
    return sleep ? (int)MIN(wait, VR_HOUR) : 0;
}

void vr_loop_run(VrLoop *loop)
{
    struct epoll_event events[128];
    while (!loop->quitting) {
        int count = epoll_wait(loop->epoll_fd, events, G_N_ELEMENTS(events), prepare_to_sleep(loop));
        for (int i = 0; i < count; i++) {
            const VrWatch *watch = events[i].data.ptr;
            if (watch && watch->callback)
                watch->callback(watch->data, events[i].events);
        }
        run_posted(loop);
        run_timers(loop);
        g_ptr_array_set_size(loop->dead_watches, 0);
    }
    loop->quitting = false;
}

void vr_loop_quit(VrLoop *loop)
{
    loop->quitting = true;
}

static void *loop_thread(void *loop)
{
    vr_loop_run(loop);
    return NULL;
}

void vr_loop_start(VrLoop *loop)
{
    loop->thread = g_thread_new(loop->name, loop_thread, loop);
}

static void quit_posted(void *loop)
{
    vr_loop_quit(loop);
}

void vr_loop_stop(VrLoop *loop)
{
    if (!loop->thread)
        return;
    vr_loop_post(loop, quit_posted, loop);
    g_thread_join(g_steal_pointer(&loop->thread));
}

void vr_loop_drain(VrLoop *loop)
{
    while (run_posted(loop))
        continue;
}

static void start_workers(VrLoop *loop);

static void offload_finished(void *data)
{
    g_autofree Offload *offload = data;
    if (offload->thread)
        g_thread_join(offload->thread);
    g_queue_remove(&offload->loop->offloads, offload);
    start_workers(offload->loop);
    if (offload->done)
        offload->done(offload->data);
}

static void *offload_thread(void *data)
{
    Offload *offload = data;
    offload->work(offload->data);
    vr_loop_post(offload->loop, offload_finished, offload);
    return NULL;
}

/* If the system has no thread to spare, the rest wait for a worker to finish. */
static void start_workers(VrLoop *loop)
{
    for (Offload *next;
         loop->offloads.length < MAX_WORKERS && (next = g_queue_peek_head(&loop->waiting_offloads));) {
        next->thread = loop->offloads.length > 0 ? g_thread_try_new("worker", offload_thread, next, NULL)
                                                 : g_thread_new("worker", offload_thread, next);
        if (!next->thread)
            return;
        g_queue_push_tail(&loop->offloads, g_queue_pop_head(&loop->waiting_offloads));
    }
}

void vr_loop_offload(VrLoop *loop, VrCallback work, VrCallback done, void *data)
{
    Offload offload = {.loop = loop, .work = work, .done = done, .data = data};
    g_queue_push_tail(&loop->waiting_offloads, g_memdup2(&offload, sizeof offload));
    start_workers(loop);
}

VrWorkQueue *vr_loop_work_queue(const VrLoop *loop)
{
    return loop->workers;
}

void vr_loop_free(VrLoop *loop)
{
    if (!loop)
        return;
    vr_loop_stop(loop);
    for (vr_loop_drain(loop); loop->offloads.head; vr_loop_drain(loop)) {
        Offload *offload = loop->offloads.head->data;
        g_thread_join(g_steal_pointer(&offload->thread));
    }
    vr_work_queue_free(loop->workers);
    close(loop->epoll_fd);
    close(loop->wake_fd);
    g_sequence_free(loop->timers);
    g_ptr_array_unref(loop->dead_watches);
    g_array_unref(loop->posted);
    g_mutex_clear(&loop->lock);
    g_free(loop->name);
    g_free(loop);
}

VrWatch *vr_watch_new(VrLoop *loop, int fd, uint32_t events, VrWatchCallback callback, void *data)
{
    VrWatch *watch = g_new(VrWatch, 1);
    *watch = (VrWatch){loop, fd, callback, data};
    control(loop, EPOLL_CTL_ADD, fd, events, watch);
    return watch;
}

void vr_watch_set(VrWatch *watch, uint32_t events)
{
    control(watch->loop, EPOLL_CTL_MOD, watch->fd, events, watch);
}

void vr_watch_free(VrWatch *watch)
{
    if (!watch)
        return;
    epoll_ctl(watch->loop->epoll_fd, EPOLL_CTL_DEL, watch->fd, NULL);
    watch->callback = NULL;
    g_ptr_array_add(watch->loop->dead_watches, watch);
}

VrTimer *vr_timer_new(VrLoop *loop, VrCallback callback, void *data)
{
    VrTimer *timer = g_new(VrTimer, 1);
    *timer = (VrTimer){.loop = loop, .call = {callback, data}};
    return timer;
}

static int compare_timers(const void *a, const void *b, void *unused)
{
    const VrTimer *first = a, *second = b;
    if (first->deadline != second->deadline)
        return first->deadline < second->deadline ? -1 : 1;
    return first->order < second->order ? -1 : 1;
}

void vr_timer_start(VrTimer *timer, int64_t delay_ms)
{
    int64_t deadline = vr_monotonic_ms() + delay_ms;
    if (timer->position && delay_ms == 0 && timer->deadline <= deadline)
        return;
    vr_timer_stop(timer);
    timer->deadline = deadline;
    timer->order = ++timer->loop->timers_started;
    timer->position = g_sequence_insert_sorted(timer->loop->timers, timer, compare_timers, NULL);
}

void vr_timer_stop(VrTimer *timer)
{
    g_clear_pointer(&timer->position, g_sequence_remove);
}

bool vr_timer_pending(const VrTimer *timer)
{
    return timer->position != NULL;
}

void vr_timer_free(VrTimer *timer)
{
    if (timer)
        vr_timer_stop(timer);
    g_free(timer);
}
