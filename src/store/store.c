#include <string.h>

#include "keys.h"
#include "store_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/log.h"

typedef struct {
    uint64_t transaction;
    bool patient;
    VrCommitCallback callback;
    void *data;
} Waiter;

static void write_free(void *data)
{
    VrWrite *write = data;
    g_variant_unref(write->values);
    g_free(write);
}

static bool try_transaction(VrStore *store, bool *is_full)
{
    VrDatabase *database = store->writer;
    const GPtrArray *writes = store->writing;
    GError **error = &store->write_error;
    g_clear_error(error);
    bool good = vr_database_run(database, "BEGIN IMMEDIATE", NULL, NULL, NULL, error);
    for (guint i = 0; good && i < writes->len; i++) {
        const VrWrite *write = writes->pdata[i];
        good = vr_database_run(database, write->sql, write->values, NULL, NULL, error);
    }
    if (good && vr_database_run(database, "COMMIT", NULL, NULL, NULL, error))
        return true;
    *is_full = vr_database_met_full_disk(database);
    vr_database_exec(database, "ROLLBACK", NULL);
    return false;
}

/* On a full disk, the WAL is first written from its start again, in the room that it has. */
static bool write_transaction(VrStore *store)
{
    bool is_full = false;
    for (int attempt = 0; !try_transaction(store, &is_full); attempt++) {
        if (!is_full || (attempt > 0 && !vr_reserve_draw(store)))
            return false;
        vr_database_exec(store->writer, "PRAGMA wal_checkpoint(RESTART)", NULL);
    }
    return true;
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
    if (write_transaction(store)) {
        vr_store_reap_files(store);
        vr_reserve_maintain(store);
    }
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

void vr_store_queue_sql(VrStore *store, const char *sql, GVariant *values)
{
    g_ptr_array_add(store->queued, g_memdup2(&(VrWrite){sql, g_variant_ref_sink(values)}, sizeof(VrWrite)));
    if (!store->writing && !vr_timer_pending(store->next_commit))
        vr_timer_start(store->next_commit, 0);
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
    store->workers = vr_workers_new();
    store->file_writes = g_hash_table_new(g_str_hash, g_str_equal);
    g_mutex_init(&store->directories_lock);
    vr_reserve_open(store);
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
    vr_workers_stop(store->workers);
    g_thread_pool_free(store->writer_thread, FALSE, TRUE);
    vr_loop_drain(store->loop);
    store->closing = true;
    for (bool good = true; good && take_queued(store);) {
        good = write_transaction(store);
        on_written(store);
    }

    if (store->reader)
        vr_store_reap_files(store);
    vr_workers_free(store->workers);
    vr_database_close(store->reader);
    vr_database_close(store->writer);
    vr_timer_free(store->next_commit);
    g_ptr_array_unref(store->queued);
    g_clear_error(&store->stall);
    explicit_bzero(&store->key, sizeof store->key);
    explicit_bzero(&store->lasting_key, sizeof store->lasting_key);
    json_decref(store->counters);
    g_hash_table_unref(store->file_writes);
    g_hash_table_unref(store->synced_directories);
    g_mutex_clear(&store->directories_lock);
    g_free(store->directory);
    g_free(store);
}
