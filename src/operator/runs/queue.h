/* queue.h: which runs wait and which are running, and giving those that wait their nodes. */
#pragma once

#include "run.h"

/* Of VrRun. The waiting ones are in the order of their turns. */
const GQueue *vr_runs_waiting(const VrTenant *tenant);
const GQueue *vr_runs_running(const VrOperator *op);

/* How many of its builds may run at once, and how many count against that now. */
unsigned vr_tenant_cap(const VrOperator *op, const VrTenant *tenant);
unsigned vr_runs_count_capped(const VrTenant *tenant);

/* An idle pipeline is running, but counts against neither of its team's limits. Each call changes it. */
void vr_run_set_idle(const VrRun *run, bool is_idle);
unsigned vr_runs_count_idle(const VrTenant *tenant);

/* Grants what can be granted to the tenants marked as changed. */
void vr_runs_schedule_changed(VrOperator *op);
/* The same for one run that has just been queued. */
void vr_run_try_to_start(VrRun *run);
