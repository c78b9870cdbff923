/* caches.h: the caches that builds have saved. Each is one compressed tar, which never changes: saving a
 * cache again makes another, with a new id. Who may read and write which is for api/cache_scopes.c to say. */
#pragma once

#include "operator/core/core.h"
#include "storage.h"

/* It owns every field. */
typedef struct {
    char *id, *team_uid;
    /* Its scope: a job, or else the team's commands that clone one repository, or none. */
    char *job_key, *job, *repository;
    bool is_forks, is_protected;
    /* With those, what a build asks for it by. The last two may be NULL. */
    char *path, *name, *key;

    char *run;
    unsigned saver; /* tells apart the steps of that run, while it is arriving */
    int64_t bytes, tar_bytes, files;
    int64_t saved_at; /* 0 while it is arriving */
    int64_t used_at;
} VrSavedCache;

extern const VrMember vr_saved_cache_members[];

/* The same for all the versions of a cache. Caller frees. */
char *vr_saved_cache_identity(const VrSavedCache *cache);

bool vr_caches_load(VrOperator *op, GError **error);
/* Removes those of a deleted team, those that are long unused, and those that will never finish arriving. */
void vr_caches_expire(VrAccount *account);
/* Makes room for @wanted more bytes in the budget, and pays what the account owes the disk. */
void vr_caches_shed(VrAccount *account, int64_t wanted);
/* With a NULL @job_key, all of the team's. */
void vr_caches_forget(VrOperator *op, const char *team_uid, const char *job_key);
void vr_caches_free(VrAccount *account);

/* Each of these results is borrowed, and may be NULL. */
VrSavedCache *vr_caches_with_id(const VrAccount *account, const char *id);
/* The one with the scope, path and name of @like, and with its key, if it has one. It counts as used. */
const VrSavedCache *vr_caches_use(VrAccount *account, const VrSavedCache *like);

/* Copies @like, which starts to arrive, in place of any earlier try of its saver's. */
const VrSavedCache *vr_caches_begin(VrAccount *account, const VrSavedCache *like, GError **error);
/* Adds the body of @call at @offset, and answers once that is on disk. */
bool vr_caches_append(VrAccount *account, VrSavedCache *cache, VrCall *call, int64_t offset, GError **error);
/* From now, builds get it. */
void vr_caches_commit(VrAccount *account, VrSavedCache *cache);
void vr_caches_remove(VrAccount *account, VrSavedCache *cache);
