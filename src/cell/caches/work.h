/* work.h: what restoring and saving share. Each is a chain of steps. A step starts one thing, and names the
 * step that follows it. Whatever may end the work may free it. */
#pragma once

#include "caches.h"
#include "transfer.h"
#include "varroa/node/caches.h"

typedef void (*VrCacheStep)(VrCacheWork *work);
typedef struct VrCacheKey VrCacheKey;

/* What saving must know of restoring. It is stored with the run, since another process may do the saving. */
typedef struct {
    char *key;
    char *version, *identity; /* NULL after a miss */
    char *damaged;            /* the version that could not be restored */
    char *cutoff;
    int64_t strict, directories; /* fingerprints of the directory, once the cache was in it */
    bool is_exact;               /* it held nothing else */
    bool has_spare;              /* the node's store has a copy too */
} VrCacheState;

/* What the node's latest call has said. */
typedef struct {
    char *fault;             /* NULL if it went well */
    VrCacheListing *listing; /* NULL if it gave none */
    bool is_absent, has_spare, has_zstd, was_copied, was_renamed, was_kept;
} VrCacheAnswer;

struct VrCacheWork {
    VrCell *cell;
    VrNodeHandle *node_handle;
    const VrUplink *uplink;
    VrBuildLog *log;
    VrMachine *machine;
    char *word, *path, *name, *default_branch, *directory, *key_directory;
    bool is_inside_workspace, is_workspace_kept;
    json_t *key_files;
    VrCacheFilter *filter;
    VrCacheCallback callback;
    void *data;
    int64_t began;
    json_t *notes;

    VrCacheState state;
    char *store;       /* of the state's identity, or NULL */
    GHashTable *known; /* the node's lines about the state's version, without their times */
    VrFileTime cutoff;

    /* What it waits for. */
    VrCacheStep next;
    VrTimer *timer;
    VrCacheKey *hashing;
    VrCacheCall *call;
    VrCacheTransfer *transfer;
    VrFetch *fetch;
    char *action;
    json_t *question;
    unsigned failures;

    /* What that has given. */
    VrCacheAnswer answer;
    json_t *reply; /* the operator's; NULL if there is a fault in the answer */

    /* restore.c */
    json_t *found;
    const char *origin;
    bool has_zstd;
    VrCacheListing *staged;

    /* save.c */
    VrCacheSaving saving;
    char *restored_key;
    json_t *arriving;
    VrCacheListing *measured;
};

/* work.c */
/* Its @first step is taken from the loop. */
VrCacheWork *vr_cache_work_new(const VrCacheSpec *spec, VrCacheStep first, VrCacheCallback callback,
                               void *data);
void vr_cache_work_note(VrCacheWork *work, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* "30000 files, 1.2 GiB, in 250ms". Caller frees. */
char *vr_cache_work_describe(const VrCacheWork *work, int64_t files, int64_t bytes);
void vr_cache_work_end(VrCacheWork *work, json_t *stolen_outcome);
extern const VrMember vr_cache_state_members[];
/* From now, calls are about the version in the operator's @reply. */
void vr_cache_work_take_version(VrCacheWork *work, const json_t *reply);
void vr_cache_work_open_store(VrCacheWork *work);

/* Posts @body, which it steals, or with NULL what names the cache. */
void vr_cache_work_ask(VrCacheWork *work, const char *action, json_t *body, VrCacheStep next);
/* Makes a call on the node. If the work has a transfer, that is its input or its output, and @next waits for
 * both. */
void vr_cache_work_call(VrCacheWork *work, const char *const *words, VrCacheStep next);
/* For a transfer's "wake". */
void vr_cache_work_pump(void *work);
/* The operator's path of the version @id. Caller frees. */
char *vr_cache_work_path(const VrCacheWork *work, const char *id);

/* What a node remembers about a version. */
typedef enum {
    VR_KNOWN_COPY,     /* a directory with this fingerprint is that version */
    VR_KNOWN_HOLDER,   /* has it, among other files */
    VR_KNOWN_VOLATILE, /* builds change it and do not save it, so the spare is only ever copied */
} VrCacheKnowledge;

bool vr_cache_work_knows(const VrCacheWork *work, VrCacheKnowledge kind, uint64_t fingerprint);
/* Goes straight on if it is known already, or the node has no store. */
void vr_cache_work_learn(VrCacheWork *work, VrCacheKnowledge kind, uint64_t fingerprint, VrCacheStep next);
/* Even if it is known, since a node remembers only the latest few, and each copy of the spare is one more. */
void vr_cache_work_relearn(VrCacheWork *work, VrCacheKnowledge kind, uint64_t fingerprint, VrCacheStep next);
/* After "cache_keep" has made a spare of what @source lists. */
void vr_cache_work_learn_spare(VrCacheWork *work, const VrCacheListing *source, VrCacheStep next);
/* The answer's listing, if it has one that can be believed. */
const VrCacheListing *vr_cache_work_listing(const VrCacheWork *work);

/* key.c: sets the state's key, which is NULL if there are no key files. */
void vr_cache_work_find_key(VrCacheWork *work, VrCacheStep next);
void vr_cache_key_free(VrCacheKey *key); /* accepts NULL */
