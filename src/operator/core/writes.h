/* writes.h: turning what a user sent into staged changes to the registry. */
#pragma once

#include "call.h"

/* Checks @input, and stages it as a new object, or in place of @before. Returns the object as it now
 * stands, which is @before itself if nothing differs. */
const json_t *vr_stage_write(VrCall *call, const VrKind *kind, const json_t *input, const json_t *before,
                             GError **error);
/* Creates or replaces, as "apply" does: fields that a command set survive being left out.
 * Sets @outcome to "created", "configured" or "unchanged". */
const json_t *vr_stage_apply(VrCall *call, const VrKind *kind, json_t *input, const char **outcome,
                             GError **error);
/* Stages a new embedded Cell, on the operator's own behalf. */
void vr_stage_cell(VrOperator *op, const char *name);

/* Whether @team, in place of @before, gives up only namespaces that are empty. Other kinds pass. */
bool vr_check_dropped_namespaces(const VrOperator *op, const json_t *before, const json_t *team,
                                 GError **error);

/* Rolls back, and fails @call with a Status that names the object and the field. @index is the
 * object's place in a batch, or -1. */
void vr_refuse_write(VrCall *call, const VrKind *kind, const json_t *input, int index, GError *error);
/* Commits, or for a dry run rolls back, and then replies. On Kubernetes that takes a while, and the call's
 * handler may be run again. With a @kind, @reply is an object, which is sent as reconciling has left it. */
void vr_finish_write(VrCall *call, unsigned status, const VrKind *kind, const json_t *reply);
void vr_reply_written(VrCall *call, unsigned status, const VrKind *kind, const json_t *reply);
/* The same without waiting for the scripts in it to be checked. */
void vr_reply_with_current(VrCall *call, unsigned status, const VrKind *kind, const json_t *reply);
/* Completes the metadata of an @object that replaces @before, which may be NULL, and keeps its status. */
void vr_add_server_fields(const VrKind *kind, json_t *object, const json_t *before);
