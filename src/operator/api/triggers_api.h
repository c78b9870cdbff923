/* triggers_api.h: starting a Pipeline by hand. Each of these is the rest of a VrHandler. */
#pragma once

#include "operator/core/core.h"

/* @request has been checked. */
bool vr_call_start_pipeline(VrCall *call, const json_t *team, json_t *request, GError **error);
/* @run has finished, and @earlier is its trigger. */
bool vr_call_retry_pipeline(VrCall *call, const VrRunStatus *run, const VrTrigger *earlier, GError **error);
