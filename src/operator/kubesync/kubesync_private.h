/* kubesync_private.h: the parts of the kubesync.
 *
 *   start.c     choosing the objects' home, the Lease, and the first reading
 *   mirror.c           the entries, what the store keeps of them, and the pump that drives the next three
 *   absorb.c    from the cluster to the registry
 *   push.c      from the registry to the cluster: content, finalizers, status and Events
 *   writes.c    users' writes
 *   sources.c   the watches, and the namespaces that need some of their own */
#pragma once

#include "kubesync.h"
#include "operator/core/core.h"
#include "varroa/kube/lease.h"
#include "varroa/model/crd.h"
#include "varroa/model/export.h"

#define VR_FINALIZER VR_GROUP "/cleanup"
/* On what Varroa creates. Its value is the uid that the object had here, if any. */
#define VR_CREATED_AS VR_GROUP "/created-as"
#define VR_MANAGED_BY "app.kubernetes.io/managed-by"
#define VR_LINK_RECORDS "cluster-link"

typedef struct VrKubeSyncWrite VrKubeSyncWrite;

/* One watched collection. */
typedef struct {
    VrKubeSync *kubesync;
    const VrKind *kind;
    const char *namespace; /* NULL for all of them */
    VrKubeWatch *watch;
    bool is_listed;
    char *trouble;
    unsigned refusals; /* in a row, for want of a right or of a CRD */
} VrKubeSyncSource;

/* One name, and what has it here and there. */
typedef struct {
    VrKubeSync *kubesync;
    const VrKind *kind;
    char *key, *namespace, *name;

    json_t *remote;  /* as last seen; NULL if the cluster has none */
    int64_t version; /* the latest seen, since a watch may trail the answer to a write */
    char *gone_uid;  /* deleted by us, which the watch has yet to say */
    bool was_absorbed, is_stale;
    char *refusal; /* why the remote one is not in the registry as it stands */
    const char *refusal_reason;

    /* What the store keeps. */
    char *link_uid;      /* of the remote object that the local one stands for */
    json_t *agreed;      /* the local object when both last said the same; JSON's null if that is not known */
    char *status_digest; /* of the remote status, as our last write left it */
    json_t *saved;

    VrKubeCall *call;
    json_t *sent, *sent_status, *event;
    unsigned failures;
    VrTimer *retry;
    bool is_due;
    VrKubeSyncWrite *write; /* while it has one, only that touches it */
} VrKubeSyncEntry;

struct VrKubeSync {
    VrOperator *op;
    VrKube *kube;
    char *identity;
    VrKubeLease *lease;
    char *holder, *lease_fault;
    unsigned lease_status;
    json_t *home; /* {"cluster", "installation"?, "deposed"?}, as the store has it */
    GStrv bindings;
    bool is_starting;

    GHashTable *entries; /* by key */
    GHashTable *news;    /* the entries whose remote has changed since it was absorbed */
    GQueue due;          /* those that may have something to send */
    unsigned calls;
    GList *writes;
    VrTimer *pump;

    GPtrArray *sources;     /* of the custom resources */
    GHashTable *namespaces; /* by name */
    bool namespaces_are_stale, warnings_are_stale;
};

/* mirror.c */
VrKubeSync *vr_kubesync_new(VrOperator *op, const VrOperatorSetup *setup);
bool vr_kubesync_load(VrKubeSync *kubesync, GError **error);
void vr_kubesync_wake(VrKubeSync *kubesync);
VrKubeSyncEntry *vr_kubesync_entry(VrKubeSync *kubesync, const VrKind *kind,
                                   const json_t *object); /* makes one */
char *vr_kubesync_key(const VrKind *kind, const json_t *object);
const json_t *vr_entry_local(const VrKubeSyncEntry *entry);
/* Whether the operator has changed or deleted the object, and the cluster does not have that yet. */
bool vr_entry_is_unsent(const VrKubeSyncEntry *entry);
bool vr_entry_has_news(const VrKubeSyncEntry *entry);
void vr_entry_agree(VrKubeSyncEntry *entry, const json_t *local);
/* Stores its link, and has it looked at for something to send. */
void vr_entry_touch(VrKubeSyncEntry *entry);
void vr_entry_note_news(VrKubeSyncEntry *entry);
/* These set what the cluster has, and return false if that is already known or outdated. */
bool vr_entry_see(VrKubeSyncEntry *entry, json_t *remote);
bool vr_entry_see_deletion(VrKubeSyncEntry *entry, json_t *answer);
bool vr_kubesync_same_content(const VrKind *kind, const json_t *a, const json_t *b);
bool vr_kubesync_is_leaving(const json_t *remote);
int64_t vr_kubesync_version(const json_t *remote);
char *vr_kubesync_status_digest(const json_t *remote);
const char *vr_kubesync_mark(const json_t *remote, const char *map,
                             const char *key); /* a label or annotation */

/* absorb.c */
void vr_kubesync_absorb_news(VrKubeSync *kubesync);
/* Each stages. @status_patch, which may be NULL, is laid over the status. */
void vr_entry_absorb(VrKubeSyncEntry *entry, const json_t *status_patch);
void vr_entry_drop(VrKubeSyncEntry *entry);

/* push.c */
void vr_entry_push(VrKubeSyncEntry *entry);
bool vr_entry_status_is_unsent(const VrKubeSyncEntry *entry);
/* A NULL @object is a deletion. The second steals @status. */
VrKubeCall *vr_entry_send(VrKubeSyncEntry *entry, const json_t *object, VrKubeCallback callback, void *data);
VrKubeCall *vr_entry_send_status(VrKubeSyncEntry *entry, json_t *status, VrKubeCallback callback, void *data);
void vr_entry_announce(VrKubeSyncEntry *entry, bool is_warning, const char *reason, const char *message);

/* writes.c */
void vr_kubesync_advance_writes(VrKubeSync *kubesync);

/* sources.c */
void vr_kubesync_watch(VrKubeSync *kubesync);
void vr_kubesync_unwatch(VrKubeSync *kubesync);
void vr_kubesync_sync_namespaces(VrKubeSync *kubesync);
void vr_kubesync_reconcile_namespaces(VrKubeSync *kubesync);
/* Has @namespace and its RoleBindings made again at the next tick. */
void vr_kubesync_doubt_namespace(VrKubeSync *kubesync, const char *namespace);
/* Whether it is one that the watches leave out. */
bool vr_kubesync_is_hidden(const VrKind *kind, const json_t *object);
/* NULL if nothing watches there. */
const VrKubeSyncSource *vr_kubesync_source(const VrKubeSync *kubesync, const VrKind *kind,
                                           const char *namespace);
/* Whether it has been refused too often for that to be a new RoleBinding's delay. */
bool vr_source_is_refused(const VrKubeSyncSource *source);
/* A collection that has been neither listed nor refused, or NULL. */
const VrKubeSyncSource *vr_kubesync_unsettled_source(const VrKubeSync *kubesync);

extern const VrObjectBackend vr_kubesync_backend;
/* Takes the staged changes out of the registry and to the cluster. */
void vr_kubesync_write(VrCall *call, unsigned status, const VrKind *kind, const json_t *reply);
void vr_kubesync_warn_team(const VrOperator *op, const json_t *team, json_t *warnings);
void vr_kubesync_close(VrOperator *op);
