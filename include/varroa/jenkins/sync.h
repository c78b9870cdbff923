/* sync.h: brings one Jenkins controller in line with a plan, and reports what it saw there.
 *
 * A plan is {"connection": {"url", "username", "password", "caCertificate"?}, "bundle"?, "nodes" (render.h),
 * "folders": {TEAM: {"uid", "jobs", "podClouds"}}}. A pass blocks, so it belongs on a worker; one runs at a
 * time, and it only reads its arguments. */
#pragma once

#include "varroa/base/json.h"

typedef struct VrJenkinsSync VrJenkinsSync;

/* The fence is verified before each change, after each roll, and otherwise every @fence_every_ms. */
VrJenkinsSync *vr_jenkins_sync_new(int64_t fence_every_ms);
/* Makes the pass that is under way give up within about a second. Any thread may call it. */
void vr_jenkins_sync_stop(VrJenkinsSync *sync);
void vr_jenkins_sync_free(VrJenkinsSync *sync);

/* @watched has the path of each build whose end is wanted, as true if it should be stopped. The report is
 *   "reason", "message"  "Connected", or what keeps the controller from being ready
 *   "answered"           whether the controller could be read at all
 *   "session"?           changes with each roll
 *   "again"              it rolled during the pass
 *   "refusal"?           why the controller would not take the bundle
 *   "folders"            by team, why its folder is not as planned
 *   "builds"             [{"node", "path", "url"}], now on the plan's nodes
 *   "ended"              by path, {"result", "reason"} */
json_t *vr_jenkins_sync_pass(VrJenkinsSync *sync, const json_t *plan, const json_t *watched);
