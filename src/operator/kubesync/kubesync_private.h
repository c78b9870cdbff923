/* kubesync_private.h: the parts of the mirror.
 *
 *   mirror_start.c     choosing the objects' home, the Lease, and the first reading
 *   mirror.c           the entries, what the store keeps of them, and the pump that drives the next three
 *   mirror_absorb.c    from the cluster to the registry
 *   mirror_push.c      from the registry to the cluster: content, finalizers, status and Events
 *   mirror_writes.c    users' writes
 *   mirror_sources.c   the watches, and the namespaces that need some of their own */
#pragma once

#include "kubesync.h"
#include "varroa/kube/lease.h"
#include "varroa/model/crd.h"
#include "varroa/model/export.h"

#define VR_FINALIZER VR_GROUP "/cleanup"
/* On what Varroa creates. Its value is the uid that the object had here, if any. */
#define VR_CREATED_AS VR_GROUP "/created-as"
#define VR_MANAGED_BY "app.kubernetes.io/managed-by"
#define VR_LINK_RECORDS "cluster-link"

typedef struct VrMirrorWrite VrMirrorWrite;

/* One watched collection. */
typedef struct {
    VrMirror *mirror;
    const VrKind *kind;
    const char *namespace; /* NULL for all of them */
    VrKubeWatch *watch;
    bool is_listed;
    char *trouble;
    unsigned refusals; /* in a row, for want of a right or of a CRD */
} VrMirrorSource;

/* One name, and what has it here and there. */
typedef struct {
    VrMirror *mirror;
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
    VrMirrorWrite *write; /* while it has one, only that touches it */
} VrMirrorEntry;

struct VrMirror {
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
VrMirror *vr_mirror_new(VrOperator *op, const VrOperatorSetup *setup);
bool vr_mirror_load(VrMirror *mirror, GError **error);
void vr_mirror_wake(VrMirror *mirror);
VrMirrorEntry *vr_mirror_entry(VrMirror *mirror, const VrKind *kind, const json_t *object); /* makes one */
char *vr_mirror_key(const VrKind *kind, const json_t *object);
const json_t *vr_entry_local(const VrMirrorEntry *entry);
/* Whether the operator has changed or deleted the object, and the cluster does not have that yet. */
bool vr_entry_is_unsent(const VrMirrorEntry *entry);
bool vr_entry_has_news(const VrMirrorEntry *entry);
void vr_entry_agree(VrMirrorEntry *entry, const json_t *local);
/* Stores its link, and has it looked at for something to send. */
void vr_entry_touch(VrMirrorEntry *entry);
void vr_entry_note_news(VrMirrorEntry *entry);
/* These set what the cluster has, and return false if that is already known or outdated. */
bool vr_entry_see(VrMirrorEntry *entry, json_t *remote);
bool vr_entry_see_deletion(VrMirrorEntry *entry, json_t *answer);
bool vr_mirror_same_content(const VrKind *kind, const json_t *a, const json_t *b);
bool vr_mirror_is_leaving(const json_t *remote);
int64_t vr_mirror_version(const json_t *remote);
char *vr_mirror_status_digest(const json_t *remote);
const char *vr_mirror_mark(const json_t *remote, const char *map,
                           const char *key); /* a label or annotation */

/* mirror_absorb.c */
void vr_mirror_absorb_news(VrMirror *mirror);
/* Each stages. @status_patch, which may be NULL, is laid over the status. */
void vr_entry_absorb(VrMirrorEntry *entry, const json_t *status_patch);
void vr_entry_drop(VrMirrorEntry *entry);

/* mirror_push.c */
void vr_entry_push(VrMirrorEntry *entry);
bool vr_entry_status_is_unsent(const VrMirrorEntry *entry);
/* A NULL @object is a deletion. The second steals @status. */
VrKubeCall *vr_entry_send(VrMirrorEntry *entry, const json_t *object, VrKubeCallback callback, void *data);
VrKubeCall *vr_entry_send_status(VrMirrorEntry *entry, json_t *status, VrKubeCallback callback, void *data);
void vr_entry_announce(VrMirrorEntry *entry, bool is_warning, const char *reason, const char *message);

/* mirror_writes.c */
void vr_mirror_advance_writes(VrMirror *mirror);

/* mirror_sources.c */
void vr_mirror_watch(VrMirror *mirror);
void vr_mirror_unwatch(VrMirror *mirror);
void vr_mirror_sync_namespaces(VrMirror *mirror);
void vr_mirror_tend_namespaces(VrMirror *mirror);
/* Has @namespace and its RoleBindings made again at the next tick. */
void vr_mirror_doubt_namespace(VrMirror *mirror, const char *namespace);
/* Whether it is one that the watches leave out. */
bool vr_mirror_is_hidden(const VrKind *kind, const json_t *object);
/* NULL if nothing watches there. */
const VrMirrorSource *vr_mirror_source(const VrMirror *mirror, const VrKind *kind, const char *namespace);
/* Whether it has been refused too often for that to be a new RoleBinding's delay. */
bool vr_source_is_refused(const VrMirrorSource *source);
/* A collection that has been neither listed nor refused, or NULL. */
const VrMirrorSource *vr_mirror_unsettled_source(const VrMirror *mirror);
