/* store.h: the operator's data directory: varroa.db (SQLite, WAL), storage.key and those of files.h.
 *
 * Reads are immediate and see only what is committed. Writes return at once and are made by one
 * writer thread; all those queued within one turn of the loop land in one transaction. Nothing may
 * be acknowledged before vr_store_after_commit() says so.
 *
 * If a commit fails, the store is stalled: it retries that same transaction until it lands, so the
 * disk never skips a write that the operator's memory has. All calls belong to the loop's thread,
 * but for the reads within a vr_store_query(). */
#pragma once

#include "varroa/base/crypto.h"
#include "varroa/base/json.h"
#include "varroa/base/loop.h"

#define VR_UID_SIZE 64 /* with room to spare: an object's uid is a UUID */

typedef struct VrStore VrStore;

/* Creates or migrates the database. One that is newer, damaged or without its key is left as it is. */
VrStore *vr_store_open(const char *directory, VrLoop *loop, GError **error);
/* Commits what is queued and calls every waiter. The loop must be stopped. Accepts NULL. */
void vr_store_close(VrStore *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrStore, vr_store_close)

/* @error is set if the writes are not on disk, or the work failed. */
typedef void (*VrCommitCallback)(void *data, const GError *error);
/* Calls @callback once every write queued so far is on disk, in the order of these calls, and at
 * once if there is nothing to wait for. Unless @patient, a stall ends the wait with an error. */
void vr_store_after_commit(VrStore *store, bool patient, VrCommitCallback callback, void *data);

typedef bool (*VrStoreWork)(VrStore *store, void *data, GError **error);
/* For reads that may be long. Runs @work on a thread, where it may call any of the store's reads but
 * vr_store_counter(), and then @done on the loop. The queries of one @lane run one at a time, and lanes take
 * turns. Once the store is closing, @done is called at once with an error. */
void vr_store_query(VrStore *store, const char *lane, VrStoreWork work, VrCommitCallback done, void *data);

/* Why the store is stalled, or NULL. */
const GError *vr_store_stall(const VrStore *store);
/* The same question, which any thread may ask. */
bool vr_store_is_stalled(const VrStore *store);

/* A secret that only this installation can work out from @purpose, and that never changes. Caller frees. */
char *vr_store_derive(const VrStore *store, const char *purpose);
/* The same for one that gives access to something, and so changes when the storage key is rotated. */
char *vr_store_derive_credential(const VrStore *store, const char *purpose);

/* Documents, by kind and key. A NULL @document deletes. */
void vr_store_put(VrStore *store, const char *kind, const char *key, const json_t *document, bool sealed);
/* An array of every document of @kind. */
json_t *vr_store_load(VrStore *store, const char *kind, GError **error);

void vr_store_set_counter(VrStore *store, const char *name, int64_t value);
/* Unlike other reads, this sees what is only queued. 0 if never set. */
int64_t vr_store_counter(VrStore *store, const char *name);
