/* schedule.h: from waiting demands and known nodes to grants and wait reasons. No I/O and no clock.
 * Callers may pass any nodes: each is put to the fence. */
#pragma once

#include "varroa/model/label_expr.h"

typedef struct {
    char *name;
    GStrv labels;  /* as rendered, the reserved one included */
    GStrv aliases; /* further names that an expression may use; the fence never reads them */
    bool online, paused;
    char *offline_cause;
    char *pause_cause; /* NULL if a person paused it */
    unsigned executors, busy;
} VrNode;

typedef struct {
    const char *team;
    const char *label_text;
    VrLabelExpr *label;
} VrDemand;

typedef struct {
    VrDemand *demand;
    VrNode *node;
} VrGrant;

/* Serves the list of VrDemand in order, passing over those that no free node suits, and makes at most
 * @most grants. Each goes to the matching node with the most free executors. Changes nothing; the
 * caller owns the array of VrGrant. */
GArray *vr_schedule(const GList *demands, const GPtrArray *nodes, unsigned most);

typedef struct {
    const char *code; /* NoRunners, NoMatch, Offline, Paused, Busy or TeamCap */
    char *message;
    char *next_step;
} VrWaitReason;

void vr_wait_reason_clear(VrWaitReason *reason);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(VrWaitReason, vr_wait_reason_clear)

/* Why @demand has no node. @reached_cap is the team's limit on running builds if it is at it, else 0.
 * The answer is the same whatever other teams' nodes exist. Without @advise, a next step
 * that is costly to work out is left NULL. */
VrWaitReason vr_wait_reason(const VrDemand *demand, const GPtrArray *nodes, unsigned reached_cap,
                            bool advise);

bool vr_node_suits(const VrNode *node, const VrDemand *demand);
