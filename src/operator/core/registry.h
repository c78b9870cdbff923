/* registry.h: every object, in memory. A stored object is never changed in place.
 *
 * Changes are staged, and then all committed or all rolled back within the same turn. Objects are
 * borrowed: one that is replaced stays valid until that commit or rollback. */
#pragma once

#include "context.h"

typedef struct {
    const VrKind *kind;
    json_t *before, *after; /* NULL for a creation, and for a deletion */
    int64_t revision;
} VrChange;

/* Whether it changes any of the NULL-terminated @fields. */
bool vr_change_touches(const VrChange *change, const char *const *fields);

bool vr_registry_load(VrOperator *op, GError **error);
/* It grows with each change, and is 0 on a new server. */
int64_t vr_registry_revision(const VrOperator *op);

const json_t *vr_registry_get(const VrOperator *op, const VrKind *kind, const char *namespace,
                              const char *name);
/* In order of namespace and name. The caller owns the array. */
GPtrArray *vr_registry_list(const VrOperator *op, const VrKind *kind);
GPtrArray *vr_registry_list_in(const VrOperator *op, const VrKind *kind, const char *namespace);
/* The Team that owns @namespace, or NULL. */
const json_t *vr_registry_team_of(const VrOperator *op, const char *namespace);
/* "namespace/name", or "name": the order of lists. Caller frees. */
char *vr_registry_key(const json_t *object);

/* Replaces @before with @after, which it steals. Fails only if @after collides with another object. */
bool vr_registry_stage(VrOperator *op, const VrKind *kind, const json_t *before, json_t *after,
                       GError **error);
/* Steals @status, and stages nothing if it is no change. */
void vr_registry_stage_status(VrOperator *op, const VrKind *kind, const json_t *object, json_t *status);
/* VrChange, oldest first. */
const GPtrArray *vr_registry_staged(const VrOperator *op);
/* Whether vr_registry_stage() would take @after. Nothing is staged. */
bool vr_registry_would_take(VrOperator *op, const VrKind *kind, const json_t *before, const json_t *after,
                            GError **error);
void vr_registry_rollback(VrOperator *op);
/* Reconciles, which may stage more; then stores everything and tells the watchers. */
void vr_registry_commit(VrOperator *op);

/* Sets the Ready condition in @status, keeping the time of its last transition if that is no news. */
void vr_status_set_ready(json_t *status, bool ready, const char *reason, const char *message);
/* A copy of @object's status to change. */
json_t *vr_status_copy(const json_t *object);
/* Copies @list into @status, or removes the field if it is empty. */
void vr_status_set_list(json_t *status, const char *field, const json_t *list);
