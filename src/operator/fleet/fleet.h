/* fleet.h: tenants, their runners and clouds, and the cells that serve them. */
#pragma once

#include "cell_engine.h"
#include "cell_query.h"
#include "cells.h"
#include "clouds.h"
#include "egress.h"
#include "health.h"
#include "listener.h"
#include "loopback.h"
#include "operator/core/core.h"
#include "tenants.h"

extern const VrReconciler vr_fleet_reconciler;

/* Once the registry is loaded. It stages changes, which the caller commits. */
void vr_fleet_load(VrOperator *op);

VrFeedSource *vr_fleet_door_feed(const VrOperator *op);
VrFeedSource *vr_fleet_probe_feed(const VrOperator *op);
