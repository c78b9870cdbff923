/* store_private.h: what store.c (the writer thread) shares with the other files here. */
#pragma once

#include "database.h"
#include "varroa/store/files.h"

/* One queued write: SQL with its values, or bytes for a file. Repeating it does no harm. */
typedef struct {
    const char *sql;
    GVariant *values;
    char *path;
    int64_t offset;
    GBytes *bytes;
} VrWrite;

struct VrStore {
    char *directory;
    VrKey key, lasting_key; /* a rotation changes only the first */
    json_t *counters;       /* those that have been set, which the database may not have yet */
    VrLoop *loop;
    VrDatabase *reader, *writer;
    GThreadPool *writer_thread;
    GHashTable *synced_directories; /* that thread's */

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
/* Takes @path and references @bytes. */
void vr_store_queue_file(VrStore *store, char *path, int64_t offset, GBytes *bytes);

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
