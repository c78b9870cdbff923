/* events.h: the stream that tells clients what has changed, as server-sent events. An event only names a
 * thing, which the client then reads, so nothing is replayed. With no listener, these calls cost nothing. */
#pragma once

#include "operator/core/core.h"
#include "operator/fleet/fleet.h"
#include "operator/runs/runs.h"

typedef struct VrEvents VrEvents;

VrEvents *vr_events_new(VrOperator *op);
/* After its calls have been abandoned. */
void vr_events_free(VrEvents *events);

/* Its view has changed. */
void vr_events_touch_run(const VrRun *run);
void vr_events_touch_stored_run(VrOperator *op, const char *team_uid, const VrRunStatus *run);
/* More of its log can be read. */
void vr_events_touch_log(const VrRun *run);
void vr_events_touch_deliveries(VrOperator *op, const VrTenant *tenant);
void vr_events_touch_object(VrOperator *op, const VrChange *change);
/* @team_uid is "" for an entry of no team's. */
void vr_events_touch_audit(VrOperator *op, const char *team_uid);
/* Keeps proxies from hanging up, and lets a client tell a dead link from a quiet one. */
void vr_events_tick(VrOperator *op);
