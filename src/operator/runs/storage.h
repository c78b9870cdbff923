/* storage.h: what each team holds of the server's disk, and whether more fits.
 *
 *   storage.c      the accounts, and the decisions
 *   retention.c    the sweeps that remove things
 *   run_files.c    a run's log and bundle as they arrive */
#pragma once

#include "operator/core/core.h"
#include "operator/fleet/fleet.h"
#include "run.h"

/* A write of up to this is let onto a disk that is short, as long as it is not full. */
#define VR_SMALL_WRITE_BYTES (64 << 10)

typedef struct VrStorage VrStorage;
typedef struct VrSweep VrSweep;

/* There is one for each team, and for each deleted team that still has runs. */
typedef struct {
    VrOperator *op;
    char *team_uid, *team_name; /* the name is NULL if the team was gone already */
    int64_t finished_bytes;     /* the ledger's count */
    int64_t protected_bytes;    /* of those, as of the last sweep */
    int64_t running_bytes;      /* with what has been promised to its runs */
    int64_t upload_bytes;
    GQueue caches; /* VrSavedCache, the latest used first */
    int64_t cache_bytes;
    int64_t inherited_bytes; /* what it used before there were budgets */
    int64_t recorded_bytes;  /* its unfinished runs' journals and reports, which have a share of their own */
    GQueue claims;           /* VrClaimant, waiting for a sweep to make room */
    bool has_refused;

    /* retention.c */
    VrSweep *sweep;
    int64_t next_sweep_at; /* monotonic */
    int64_t owed_bytes;    /* what it must give up because the disk is crowded */
} VrAccount;

typedef struct {
    VrCall *call;
    int64_t bytes;
} VrClaimant;

struct VrStorage {
    GHashTable *accounts; /* by team uid */
    VrTimer *tick;
    int64_t crowded_since; /* monotonic, or 0 */
    const VrCall *judged;  /* the call whose claim is being put again, after its sweep */
    bool is_closed;
};

VrStorage *vr_storage_new(VrOperator *op);
/* Once the runs and uploads are loaded. */
bool vr_storage_start(VrOperator *op, GError **error);
/* Before the store closes: fails the waiting claims, and starts nothing more. */
void vr_storage_stop(VrOperator *op);
void vr_storage_free(VrStorage *storage);

VrAccount *vr_account_of(VrOperator *op, const char *team_uid);
/* Each is NULL once the team is deleted. */
const VrTenant *vr_account_tenant(const VrAccount *account);
const json_t *vr_account_team(const VrAccount *account);
int64_t vr_account_budget(const VrAccount *account);
int64_t vr_account_used(const VrAccount *account);
/* The budget, less what no sweep can free. It may be less than 0. */
int64_t vr_account_room(const VrAccount *account);

typedef enum {
    VR_ROOM_GRANTED,
    VR_ROOM_AWAITED, /* the call's handler will be called again, so it must not have changed anything */
    VR_ROOM_REFUSED,
} VrRoom;

/* Asks for @bytes of the budget, which the caller then adds to the account. @what is for the @error. */
VrRoom vr_account_claim(VrAccount *account, VrCall *call, int64_t bytes, const char *what, GError **error);
/* For the end of a sweep, which was for the first claim if @was_for_first. Puts the claims again. */
void vr_account_review_claims(VrAccount *account, bool was_for_first);
void vr_account_fail_claims(VrAccount *account, const GError *error);

/* Brings the account in line with what the run now holds. */
void vr_storage_count_run(VrRun *run);
void vr_storage_count_records(VrRun *run, int64_t more_bytes);
/* Once its end is on disk, and the ledger counts it. */
void vr_storage_settle_run(VrRun *run);

/* VR_ERROR_UNAVAILABLE unless the disk has room for @bytes now. Then it also sets about making some. */
bool vr_storage_check_disk(VrOperator *op, int64_t bytes, GError **error);
