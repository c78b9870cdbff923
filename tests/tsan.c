/* Linked into a build with ThreadSanitizer, which cannot see how an uninstrumented GLib orders threads: its
 * locks are bare futexes. These stand in front of the GLib calls that Varroa uses for that, and tell it. */
#include <dlfcn.h>
#include <glib.h>

/* Not <sanitizer/tsan_interface.h>, so that the linters need no runtime. */
void __tsan_acquire(void *address);
void __tsan_release(void *address);
const char *__tsan_default_suppressions(void);

#define REAL(name)                                                                                           \
    __extension__({                                                                                          \
        static void *found;                                                                                  \
        if (!__atomic_load_n(&found, __ATOMIC_RELAXED))                                                      \
            __atomic_store_n(&found, dlsym(RTLD_NEXT, #name), __ATOMIC_RELAXED);                             \
        (__typeof__(name) *)__atomic_load_n(&found, __ATOMIC_RELAXED);                                       \
    })

/* Only for a library's own state, under its own locks or counts. */
const char *__tsan_default_suppressions(void)
{
    return "race:^g_queue_pop_tail$\n"      /* how a pool or an async queue takes an item */
           "race:^g_thread_pool_free$\n"    /* its last thread frees it, after a wait */
           "race:^g_rw_lock_reader_lock$\n" /* GError's lock, which its first user makes */
           "race:^X509_cmp$\n"              /* the last holder frees a certificate */
           "mutex:libnss_wrapper.so\n";     /* the tests' resolver unlocks what it never locked */
}

void g_mutex_lock(GMutex *mutex)
{
    REAL(g_mutex_lock)(mutex);
    __tsan_acquire(mutex);
}

void g_mutex_unlock(GMutex *mutex)
{
    __tsan_release(mutex);
    REAL(g_mutex_unlock)(mutex);
}

void g_cond_wait(GCond *cond, GMutex *mutex)
{
    __tsan_release(mutex);
    REAL(g_cond_wait)(cond, mutex);
    __tsan_acquire(mutex);
}

/* The macros that read these two do so with atomics of their own. */
void(g_once_init_leave)(volatile void *location, gsize result)
{
    __tsan_release((void *)location);
    REAL(g_once_init_leave)(location, result);
}

gboolean(g_once_init_enter)(volatile void *location)
{
    gboolean is_first = REAL(g_once_init_enter)(location);
    __tsan_acquire((void *)location);
    return is_first;
}

void g_async_queue_push(GAsyncQueue *queue, gpointer item)
{
    __tsan_release(queue);
    REAL(g_async_queue_push)(queue, item);
}

gpointer g_async_queue_timeout_pop(GAsyncQueue *queue, guint64 timeout)
{
    gpointer item = REAL(g_async_queue_timeout_pop)(queue, timeout);
    __tsan_acquire(queue);
    return item;
}

static _Thread_local GDestroyNotify clearing;

static void clear_after_others(gpointer box)
{
    __tsan_acquire(box);
    if (clearing)
        clearing(box);
}

void g_atomic_rc_box_release_full(gpointer box, GDestroyNotify clear)
{
    __tsan_release(box);
    clearing = clear;
    REAL(g_atomic_rc_box_release_full)(box, clear_after_others);
}

void g_atomic_rc_box_release(gpointer box)
{
    g_atomic_rc_box_release_full(box, NULL);
}

/* The last to let go frees it inside the call, so each must follow those before it beforehand. */
void g_bytes_unref(GBytes *bytes)
{
    if (bytes) {
        __tsan_release(bytes);
        __tsan_acquire(bytes);
    }
    REAL(g_bytes_unref)(bytes);
}

typedef struct {
    GFunc function;
    gpointer data;
    char pushed, finished;
} Pool;

static void work(gpointer item, gpointer data)
{
    Pool *pool = data;
    __tsan_acquire(&pool->pushed);
    pool->function(item, pool->data);
    __tsan_release(&pool->finished);
}

GThreadPool *g_thread_pool_new(GFunc function, gpointer data, gint threads, gboolean exclusive,
                               GError **error)
{
    return REAL(g_thread_pool_new)(work, g_memdup2(&(Pool){function, data}, sizeof(Pool)), threads, exclusive,
                                   error);
}

gboolean g_thread_pool_push(GThreadPool *pool, gpointer item, GError **error)
{
    __tsan_release(&((Pool *)pool->user_data)->pushed);
    return REAL(g_thread_pool_push)(pool, item, error);
}

void g_thread_pool_free(GThreadPool *pool, gboolean immediate, gboolean wait)
{
    Pool *ours = pool->user_data;
    REAL(g_thread_pool_free)(pool, immediate, wait);
    __tsan_acquire(&ours->finished);
    if (wait)
        g_free(ours);
}
