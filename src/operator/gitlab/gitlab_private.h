/* gitlab_private.h: the parts of the GitLab reconciler.
 *
 *   gitlab.c    the records, and one pass over an object, which waits for nothing
 *   data.c      reading tokens and the CA, and writing the config Secret and the orphans
 *   runners.c   which runners GitLab should have, and what the store keeps of them
 *   adoption.c  taking up runners of which only the config Secret or the status knows
 *   calls.c     asking GitLab, one call at a time for each record
 *   manager.c   choosing the manager's cloud, and telling its cell
 *   status.c    the status */
#pragma once

#include "gitlab.h"
#include "operator/core/core.h"
#include "operator/fleet/fleet.h"
#include "varroa/gitlab/client.h"
#include "varroa/gitlab/plan.h"

struct VrGitLabRecords {
    GHashTable *by_uid; /* VrGitLabRecord, by the uid of its object */
    struct VrHttpClient *http;
};

/* A runner that Varroa has created in GitLab, or is to. */
typedef struct {
    char *entry, *url, *hash;
    GRefString *ca;
    int64_t id;         /* 0 until it is created */
    bool may_exist;     /* GitLab has been asked to create it, and has not answered */
    bool doomed;        /* it is to be deleted */
    char *token_digest; /* tells its token from one that somebody else put in the Secret */
    int64_t obtained_at, expires_at;
    char *token, *access_token; /* the store has these only once it is doomed */

    /* The rest is lost at a restart. Its times are monotonic. */
    json_t *options;  /* to create it with; NULL while something is in the way of that */
    bool is_unstored; /* its token is not in the Secret yet */
    bool is_rejected;
    int64_t verify_at; /* 0 once the object has changed */
    int64_t retry_at;
    unsigned failures;
    char *fault;
} VrRegistration;

/* What is known of one object. It outlives the object until GitLab is rid of its runners. */
typedef struct {
    VrOperator *op;
    const VrKind *kind;
    char *uid, *namespace, *name, *child_name;
    char *team_uid;   /* NULL if no team owns the namespace */
    char *secret_uid; /* any other Secret of that name is somebody else's, unless it lists runners */
    GPtrArray *registrations;
    int64_t known_until; /* the Secret has no news of a token that was obtained by then */
    json_t *saved;       /* as the store has it; NULL before the first pass */
    json_t *read;        /* the names of the Secrets and ConfigMaps that the last pass looked for */
    bool is_gone;

    VrTimer *timer;
    VrRegistration *calling;
    VrGitLabVerb verb;
    VrGitLabCall *call;
    bool awaits_store;

    char *cloud, *cell, *revision; /* the manager's */
    json_t *report;
    bool awaits_room, manager_is_down;
} VrGitLabRecord;

typedef struct {
    VrGitLabRecord *record;
    const json_t *object;
    json_t *entries;
    const json_t *secret; /* the config Secret, if it is there and ours */
    const VrFleetNode *cloud_node;
    VrGitLabPlan plan;
    char *url, *ca;
    bool is_planned;
    bool may_create;                   /* a new runner would be put to use */
    json_t *kept_tokens, *used_tokens; /* by entry: for the Secret, and for config.toml */
    char *config, *version;
    const char *reason; /* of the first thing that is wrong */
    char *message;
    json_t *warnings;
} VrGitLabPass;

/* gitlab.c */
void vr_gitlab_sync(VrGitLabRecord *record);
void vr_gitlab_forget(VrGitLabRecord *record);

/* data.c */
/* Sets the pass's CA and Secret. False if either is in the way of a new runner. */
bool vr_gitlab_read_data(VrGitLabPass *pass);
/* An entry's "token" or "access_token"; "" if it is optional and missing, and NULL after a failure. */
char *vr_gitlab_read_token(VrGitLabPass *pass, const json_t *entry, const char *field, GError **error);
char *vr_gitlab_stored_token(const VrGitLabPass *pass, const char *entry);
char *vr_gitlab_stored_ca(const VrGitLabPass *pass);
json_t *vr_gitlab_stored_registrations(const VrGitLabPass *pass);
bool vr_gitlab_has_secret(const VrGitLabRecord *record);
bool vr_gitlab_write_secret(VrGitLabPass *pass);
void vr_gitlab_delete_secret(VrGitLabRecord *record);
void vr_gitlab_note_orphan(VrGitLabRecord *record, const VrRegistration *registration, const char *cause);
void vr_gitlab_warn_of_orphans(VrGitLabPass *pass);

/* runners.c */
VrRegistration *vr_registration_new(VrGitLabRecord *record, const char *entry); /* which owns it */
void vr_registration_free(void *registration);
json_t *vr_registration_dump(const VrRegistration *registration); /* NULL if there is nothing to keep */
VrRegistration *vr_registration_load(const json_t *stored);
VrRegistration *vr_registration_of(const VrGitLabRecord *record,
                                   const char *entry); /* one that is not doomed */
void vr_registration_set_ca(VrRegistration *registration, const char *pem);
void vr_registration_doom(VrRegistration *registration);
/* Fills in the pass's tokens. */
void vr_gitlab_follow_entries(VrGitLabPass *pass);

/* adoption.c */
char *vr_gitlab_list_registrations(const VrGitLabRecord *record); /* for the config Secret */
void vr_gitlab_adopt(VrGitLabPass *pass);

/* calls.c */
void vr_gitlab_advance(void *record);

/* manager.c */
/* Sets the pass's cloud node and plan. */
void vr_gitlab_place(VrGitLabPass *pass);
void vr_gitlab_publish(VrGitLabPass *pass);
void vr_gitlab_withdraw(VrGitLabRecord *record);

/* status.c */
/* A NULL @reason makes it a warning. @entry, if not NULL, is named if the object has several. */
void vr_gitlab_tell(VrGitLabPass *pass, const char *reason, const json_t *entry, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
void vr_gitlab_write_status(VrGitLabPass *pass);
