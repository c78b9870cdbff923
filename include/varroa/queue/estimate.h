/* estimate.h: when waiting demands are likely to start. No I/O and no clock: times are milliseconds
 * from now. What history cannot tell is left unknown, not guessed. */
#pragma once

#include <stdint.h>

#include "varroa/queue/schedule.h"

#define VR_UNKNOWN_MS INT64_MAX

/* Plays the queue forward, one demand at a time. */
typedef struct VrForecast VrForecast;

/* Borrows the VrNodes in @nodes. At most @cap builds run at once. */
VrForecast *vr_forecast_new(const GPtrArray *nodes, unsigned cap);
void vr_forecast_free(VrForecast *forecast);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrForecast, vr_forecast_free)

/* First each running build, with the time that it has left. */
void vr_forecast_add_running(VrForecast *forecast, const VrNode *node, int64_t left_ms);
/* Then each of the team's seats, with the time left to each build that is @running on its cloud, whoever's it
 * is. The team is given an even share of the cloud with the @rivals that also wait for it. Sorts @running. */
void vr_forecast_add_cloud(VrForecast *forecast, const VrNode *seat, GArray *running, unsigned rivals);
/* Then each waiting demand, in order. Returns when it starts. */
int64_t vr_forecast_add_waiting(VrForecast *forecast, const VrDemand *demand, int64_t duration_ms);

/* Unknown if either is. */
int64_t vr_forecast_sum(int64_t a_ms, int64_t b_ms);
