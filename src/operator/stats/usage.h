/* usage.h: how busy each team and the whole server have been, by the minute, for the last week. */
#pragma once

#include "operator/core/core.h"
#include "operator/runs/runs.h"

/* A run that has just been given its node. A pipeline itself takes no executor, and is not counted. */
void vr_usage_count_start(const VrRun *run);
void vr_usage_tick(VrOperator *op);

bool vr_handle_usage(VrCall *call, GError **error);
