/* store_private.h: what store.c (the writer thread) shares with the other files here. */
#pragma once

#include "database.h"
#include "varroa/store/store.h"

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
    VrKey key;
    VrLoop *loop;
    VrDatabase *reader, *writer;
    GThreadPool *writer_thread;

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
bool vr_store_make_directories(const VrStore *store, GError **error);
/* Takes @path and references @bytes. Without any, the file is removed. */
void vr_store_queue_file(VrStore *store, char *path, int64_t offset, GBytes *bytes);

/* pages.c. A cursor is a row's id, since a sequence number would tell how much other teams do.
 * @sql gives the sequence number for @after and @team_uid, which is "" for any. */
bool vr_page_start(VrStore *store, const char *sql, const char *after, const char *team_uid, int64_t *before,
                   GError **error);
/* A user's @text, which may be NULL or not UTF-8, as a floating parameter. */
GVariant *vr_page_filter(const char *text);
/* {"items", "continue"?}, from rows of an id, a document and whether it passes the filters. */
json_t *vr_page_read(VrStore *store, const char *sql, GVariant *values, int64_t limit, GError **error);
