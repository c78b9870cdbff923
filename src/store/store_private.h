/* store_private.h: what store.c (the writer thread) shares with the other files here. */
#pragma once

#include "database.h"
#include "varroa/store/files.h"

/* One queued write. Repeating it does no harm. */
typedef struct {
    const char *sql;
    GVariant *values;
} VrWrite;

typedef struct VrWorkers VrWorkers;

struct VrStore {
    char *directory;
    VrKey key, lasting_key; /* a rotation changes only the first */
    json_t *counters;       /* those that have been set, which the database may not have yet */
    VrLoop *loop;
    VrDatabase *reader, *writer;
    GThreadPool *writer_thread;
    VrWorkers *workers;

    /* files.c */
    GHashTable *file_writes; /* those in hand, by path */
    GHashTable *synced_directories;
    GMutex directories_lock;

    /* volume.c: what the reserve should hold, and does. The writer's thread sets them. */
    _Atomic int64_t reserve_size, reserve_held;
    _Atomic bool is_tending_due;

    GPtrArray *queued;           /* VrWrite, for the next transaction */
    GPtrArray *writing;          /* the transaction in hand, or NULL; the writer thread reads it */
    GError *write_error;         /* the writer thread's answer */
    uint64_t started, committed; /* transactions */
    GQueue waiters;
    bool releasing, closing;
    VrTimer *next_commit;
    GError *stall;
    _Atomic bool stalled;
};

/* @sql must be a string constant. Consumes the floating tuple @values. */
void vr_store_queue_sql(VrStore *store, const char *sql, GVariant *values);
/* On the writer's thread, between transactions: removes the files that are due, unless a backup is being
 * made. */
void vr_store_reap_files(VrStore *store);

/* workers.c */
typedef enum {
    VR_WORK_QUERY,
    VR_WORK_FILE_READ,
    VR_WORK_FILE_WRITE,
    VR_WORK_BULK_WRITE,
    VR_WORK_KINDS
} VrWorkKind;

VrWorkers *vr_workers_new(void);
/* Waits for the work in hand, whose callbacks are then posted to the loop. */
void vr_workers_stop(VrWorkers *workers);
void vr_workers_free(VrWorkers *workers);
/* As vr_store_query(). Work with a NULL @lane waits for no other. */
void vr_store_offload(VrStore *store, VrWorkKind kind, const char *lane, VrStoreWork work,
                      VrCommitCallback done, void *data);
/* The connection that this thread reads with. */
VrDatabase *vr_store_reader(const VrStore *store);

/* volume.c. The first comes before the database is opened; the rest are for the writer's thread. */
void vr_reserve_open(VrStore *store);
/* Gives up a part of the reserve. False if none is left. */
bool vr_reserve_draw(VrStore *store);
/* Between transactions: refills the reserve, and returns the database's free pages if the disk needs them. */
void vr_reserve_maintain(VrStore *store);

bool vr_files_make_directories(const char *directory, GError **error);
/* Visits each file that @database may have, by its path in the data directory, until @visit fails. */
typedef bool (*VrFileVisitor)(const char *name, int64_t least_size, void *data, GError **error);
bool vr_files_foreach(VrDatabase *database, VrFileVisitor visit, void *data, GError **error);

/* pages.c. A cursor is a row's id, since a sequence number would tell how much other teams do.
 * @sql gives the sequence number for @after and @team_uid, which is "" for any. */
bool vr_page_start(VrStore *store, const char *sql, const char *after, const char *team_uid, int64_t *before,
                   GError **error);
/* A user's @text, which may be NULL or not UTF-8, as a floating parameter. */
GVariant *vr_page_filter(const char *text);
/* {"items", "continue"?}, from rows of an id, a document and whether it passes the filters. */
json_t *vr_page_read(VrStore *store, const char *sql, GVariant *values, int64_t limit, GError **error);
