#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "keys.h"
#include "store_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/file.h"
#include "varroa/base/log.h"

#define WRITE_AHEAD_BYTES ((size_t)512 << 10)
#define CACHED_TAIL_BYTES ((int64_t)8 << 20)

typedef struct {
    uint64_t transaction;
    bool patient;
    VrCommitCallback callback;
    void *data;
} Waiter;

static void write_free(void *data)
{
    VrWrite *write = data;
    g_clear_pointer(&write->values, g_variant_unref);
    g_clear_pointer(&write->bytes, g_bytes_unref);
    g_free(write->path);
    g_free(write);
}

/* Whether trying again later could work, and every other write is likely to fail too. */
static bool is_disk_fault(int fault)
{
    return fault == ENOSPC || fault == EDQUOT || fault == EIO || fault == EROFS || fault == EFBIG ||
           fault == EMFILE || fault == ENFILE || fault == ENOMEM;
}

/* That a directory exists does not show that its name is on disk: whatever made it may have failed next. */
static bool sync_names(VrStore *store, const char *directory, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(directory);
    if (!g_hash_table_contains(store->synced_directories, directory)) {
        if (!vr_directory_sync(parent, error))
            return false;
        g_hash_table_add(store->synced_directories, g_strdup(directory));
    }
    return vr_directory_sync(directory, error);
}

/* The disk works on each piece while the next is being copied. */
static bool write_ahead(int fd, int64_t offset, const char *bytes, size_t length)
{
    for (size_t at = 0; at < length; at += WRITE_AHEAD_BYTES) {
        if (!vr_write_all(fd, bytes + at, MIN(length - at, WRITE_AHEAD_BYTES)))
            return false;
        if (length - at > WRITE_AHEAD_BYTES)
            sync_file_range(fd, offset + (int64_t)at, WRITE_AHEAD_BYTES, SYNC_FILE_RANGE_WRITE);
    }
    return true;
}

/* Followers read a long log's end. The rest would only push the database out of the page cache. */
static void uncache_head(int fd, int64_t old_end, int64_t new_end)
{
    int64_t from = MAX(old_end - 2 * CACHED_TAIL_BYTES, 0), to = new_end - CACHED_TAIL_BYTES;
    if (to > from)
        posix_fadvise(fd, from, to - from, POSIX_FADV_DONTNEED);
}

static bool write_file(VrStore *store, const VrWrite *write, GError **error)
{
    g_autofree char *directory = g_path_get_dirname(write->path);
    bool new_directory = !g_file_test(directory, G_FILE_TEST_IS_DIR);
    if (new_directory)
        g_hash_table_remove(store->synced_directories, directory);
    gsize length;
    const void *bytes = g_bytes_get_data(write->bytes, &length);
    g_auto(VrFd) fd = new_directory && g_mkdir_with_parents(directory, 0700) < 0
                          ? -1
                          : open(write->path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (fd >= 0 && (lseek(fd, 0, SEEK_END) == write->offset || ftruncate(fd, write->offset) == 0) &&
        write_ahead(fd, write->offset, bytes, length) && fdatasync(fd) == 0) {
        uncache_head(fd, write->offset, write->offset + (int64_t)length);
        return write->offset > 0 || sync_names(store, directory, error);
    }
    if (is_disk_fault(errno))
        return vr_fail_errno(error, "cannot write %s", write->path);
    /* One file's trouble must not stop every team. Whoever reads it gets an error. */
    vr_log("store", "cannot write %s, so part of it is lost: %s", write->path, g_strerror(errno));
    return true;
}

static bool write_transaction(VrStore *store)
{
    VrDatabase *database = store->writer;
    const GPtrArray *writes = store->writing;
    GError **error = &store->write_error;
    bool good = vr_database_run(database, "BEGIN IMMEDIATE", NULL, NULL, NULL, error);
    for (guint i = 0; good && i < writes->len; i++) {
        const VrWrite *write = writes->pdata[i];
        good = write->sql ? vr_database_run(database, write->sql, write->values, NULL, NULL, error)
                          : write_file(store, write, error);
    }
    if (good && vr_database_run(database, "COMMIT", NULL, NULL, NULL, error))
        return true;
    vr_database_exec(database, "ROLLBACK", NULL);
    return false;
}

static void release_waiters(VrStore *store)
{
    /* A callback may add a waiter, which must not overtake the others. */
    if (store->releasing)
        return;
    store->releasing = true;
    for (GList *link = store->waiters.head; link;) {
        Waiter *waiter = link->data;
        bool landed = waiter->transaction <= store->committed;
        if (!landed && !store->stall)
            break;
        bool due = landed || !waiter->patient || store->closing;
        if (due)
            waiter->callback(waiter->data, landed ? NULL : store->stall);
        GList *next = link->next;
        if (due) {
            g_queue_delete_link(&store->waiters, link);
            g_free(waiter);
        }
        link = next;
    }
    store->releasing = false;
}

static void on_written(void *data)
{
    VrStore *store = data;
    g_autoptr(GError) error = g_steal_pointer(&store->write_error);
    if (!error != !store->stall)
        vr_log("store", "%s%s",
               error ? "cannot write, so changes are refused until it can: " : "writing again",
               error ? error->message : "");
    g_clear_error(&store->stall);
    store->stalled = error != NULL;

    if (error) {
        vr_fail(&store->stall, VR_ERROR_UNAVAILABLE, "the server cannot write to its data directory: %s",
                error->message);
        /* The failed writes go back to the front of the queue, to be tried again. */
        g_ptr_array_extend_and_steal(store->writing, store->queued);
        store->queued = g_steal_pointer(&store->writing);
    } else {
        store->committed = store->started;
        g_clear_pointer(&store->writing, g_ptr_array_unref);
    }
    if (store->queued->len > 0)
        vr_timer_start(store->next_commit, error ? VR_SECOND : 0);
    release_waiters(store);
}

static void write_in_thread(void *data, void *unused)
{
    VrStore *store = data;
    if (write_transaction(store))
        vr_store_reap_files(store);
    vr_loop_post(store->loop, on_written, store);
}

static bool take_queued(VrStore *store)
{
    if (store->writing || store->queued->len == 0)
        return false;
    store->writing = store->queued;
    store->queued = g_ptr_array_new_with_free_func(write_free);
    store->started++;
    return true;
}

static void begin_commit(void *data)
{
    VrStore *store = data;
    if (take_queued(store))
        g_thread_pool_push(store->writer_thread, store, NULL);
}

static void queue(VrStore *store, VrWrite write)
{
    g_ptr_array_add(store->queued, g_memdup2(&write, sizeof write));
    if (!store->writing && !vr_timer_pending(store->next_commit))
        vr_timer_start(store->next_commit, 0);
}

void vr_store_queue_sql(VrStore *store, const char *sql, GVariant *values)
{
    queue(store, (VrWrite){.sql = sql, .values = g_variant_ref_sink(values)});
}

void vr_store_queue_file(VrStore *store, char *path, int64_t offset, GBytes *bytes)
{
    queue(store, (VrWrite){.path = path, .offset = offset, .bytes = g_bytes_ref(bytes)});
}

void vr_store_after_commit(VrStore *store, bool patient, VrCommitCallback callback, void *data)
{
    Waiter waiter = {store->started + (store->queued->len > 0), patient, callback, data};
    g_queue_push_tail(&store->waiters, g_memdup2(&waiter, sizeof waiter));
    release_waiters(store);
}

const GError *vr_store_stall(const VrStore *store)
{
    return store->stall;
}

bool vr_store_is_stalled(const VrStore *store)
{
    return store->stalled;
}

char *vr_store_derive(const VrStore *store, const char *purpose)
{
    return vr_hmac_hex(&store->lasting_key, purpose);
}

char *vr_store_derive_credential(const VrStore *store, const char *purpose)
{
    g_autofree char *text = g_strconcat("derived ", purpose, NULL);
    return vr_hmac_hex(&store->key, text);
}

static bool load_lasting_key(VrStore *store, GError **error)
{
    json_auto_t *found = vr_store_load(store, VR_INSTALLATION_KIND, error);
    const char *secret = vr_json_str(json_array_get(found, 0), "secret");
    if (secret)
        store->lasting_key = vr_key_derive(secret, "lasting");
    return found &&
           (secret || vr_fail(error, VR_ERROR_FAILED,
                              VR_DATABASE_FILE " lacks this installation's secret; restore a backup"));
}

VrStore *vr_store_open(const char *directory, VrLoop *loop, GError **error)
{
    g_autoptr(VrStore) store = g_new0(VrStore, 1);
    store->counters = json_object();
    store->synced_directories = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    store->directory = g_strdup(directory);
    store->loop = loop;
    store->queued = g_ptr_array_new_with_free_func(write_free);
    store->next_commit = vr_timer_new(loop, begin_commit, store);
    store->writer_thread = g_thread_pool_new(write_in_thread, NULL, 1, TRUE, NULL);
    store->writer = vr_database_prepare(directory, &store->key, error);
    if (!store->writer || !vr_files_make_directories(directory, error))
        return NULL;
    g_autoptr(GError) unrotated = NULL;
    if (!vr_keys_rotate(directory, store->writer, &store->key, &unrotated))
        vr_log("store", "%s", unrotated->message);
    store->reader = vr_database_open_reader(directory, error);
    return store->reader && load_lasting_key(store, error) ? g_steal_pointer(&store) : NULL;
}

void vr_store_close(VrStore *store)
{
    if (!store)
        return;
    g_thread_pool_free(store->writer_thread, FALSE, TRUE);
    vr_loop_drain(store->loop);
    store->closing = true;
    for (bool good = true; good && take_queued(store);) {
        good = write_transaction(store);
        on_written(store);
    }

    if (store->reader)
        vr_store_reap_files(store);
    vr_database_close(store->reader);
    vr_database_close(store->writer);
    vr_timer_free(store->next_commit);
    g_ptr_array_unref(store->queued);
    g_clear_error(&store->stall);
    explicit_bzero(&store->key, sizeof store->key);
    explicit_bzero(&store->lasting_key, sizeof store->lasting_key);
    json_decref(store->counters);
    g_hash_table_unref(store->synced_directories);
    g_free(store->directory);
    g_free(store);
}
