/* schedule.h: from waiting demands and known nodes to grants and wait reasons. No I/O and no clock.
 * Callers may pass any nodes: each is put to the fence. */
#pragma once

#include <stdint.h>

#include "varroa/model/cloud.h"
#include "varroa/model/label_expr.h"

/* A cloud's capacity, which its teams share. */
typedef struct {
    unsigned capacity, busy;
    uint64_t turns; /* grants made */
    bool has_default_image;
    json_t *spec; /* the Cloud's */
} VrPool;

/* A runner, or with a pool, one team's access to a cloud. */
typedef struct {
    char *name;
    GStrv labels;  /* as rendered, the reserved one included */
    GStrv aliases; /* further names that an expression may use; the fence never reads them */
    bool online, paused;
    char *offline_cause;
    char *pause_cause; /* NULL if a person paused it */
    unsigned executors, busy;
    VrPool *pool;
    uint64_t last_turn; /* of the pool's */
} VrNode;

typedef enum {
    VR_DEMAND_COMMAND,
    VR_DEMAND_PIPELINE,   /* it needs no node yet, only a place at its lane's home */
    VR_DEMAND_ALLOCATION, /* a node for a pipeline that has begun, which its team's cap has counted already */
    VR_DEMAND_KINDS
} VrDemandKind;

typedef struct {
    const char *team;
    const char *label_text;
    VrLabelExpr *label;
    bool wants_container, has_image, has_services;
    bool is_protected;
    VrCloudNeeds needs;
    VrDemandKind kind;
    bool nested; /* a pipeline that another waits for, and which is within that one's place under the cap */
    bool held;   /* by its job, so it is passed over */
} VrDemand;

/* Fills in what @request, which it borrows, asks of a container. A network or swap that none of the team's
 * @nodes offers is left out, so that the run gets a cloud's refusal instead of waiting. */
void vr_demand_describe(VrDemand *demand, const json_t *request, const GPtrArray *nodes);

/* Whether it counts toward its team's cap. */
bool vr_demand_is_capped(const VrDemand *demand);

/* One team's side of the queue. */
typedef struct {
    const GList *demands; /* VrDemand, in order */
    const GPtrArray *nodes;
    unsigned most;        /* grants, not counting node allocations */
    VrNode *home;         /* NULL unless some of the demands are pipelines */
    bool has_allocations; /* or nested pipelines */
} VrLane;

typedef struct {
    VrDemand *demand;
    VrNode *node;
} VrGrant;

/* Serves each lane in order, passing over the demands that no free node suits. A demand gets a runner before
 * a cloud, and of several the one with the most free executors. A cloud's next place goes to the team that
 * has the fewest builds on it, and of those, to the one whose last turn is longest ago. The nodes are left as
 * they were; the caller owns the array of VrGrant, and takes each node. */
GArray *vr_schedule(const VrLane *lanes, size_t count);

/* Whether one more pipeline fits, online or not. */
bool vr_home_has_room(const VrNode *home, bool nested);

void vr_node_take(VrNode *node);
void vr_node_give_back(VrNode *node);

typedef struct {
    const char *code; /* NoRunners, NoCloud, NoMatch, Offline, Paused, Busy, CloudCap, TeamCap or Protected */
    char *message;
    char *next_step;
    const char *phase; /* for the operator to fill in */
} VrWaitReason;

void vr_wait_reason_clear(VrWaitReason *reason);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(VrWaitReason, vr_wait_reason_clear)

VrWaitReason vr_wait_at_cap(const char *team, unsigned cap);
/* Why @demand has no node. @reached_cap is the team's limit on running builds if it is at it, else 0.
 * The answer is the same whatever other teams' nodes exist. Without @advise, a next step
 * that is costly to work out is left NULL. */
VrWaitReason vr_wait_reason(const VrDemand *demand, const GPtrArray *nodes, unsigned reached_cap,
                            bool advise);

/* The fence, and the need for a container, an image or a kind of cloud; then the labels too. */
bool vr_node_could_serve(const VrNode *node, const VrDemand *demand);
bool vr_node_suits(const VrNode *node, const VrDemand *demand);
/* Other runs can watch a run on a node that they share, so a protected one waits for a protected node if any
 * of @nodes suits it. The second is vr_node_suits(), with that answer applied. */
bool vr_demand_keeps_apart(const VrDemand *demand, const GPtrArray *nodes);
bool vr_node_is_candidate(const VrNode *node, const VrDemand *demand, bool keeps_apart);
