/* protection.h: the one place that decides whether a run is protected. The answer is stored with the run, and
 * everything else reads it with vr_run_protected_pipeline(). */
#pragma once

#include "job.h"

/* Marks @request, which @trigger has made for @pipeline, if its ref is protected, and then makes that ref
 * exact. It fails, and no run may start, if someone without the right to change the Pipeline has chosen what
 * such a run would do. */
bool vr_protection_decide(const VrTenant *tenant, const json_t *pipeline, const VrTrigger *trigger,
                          json_t *request, GError **error);

/* Those of its record, if a protected run declared them. Any others may be a developer's. Accepts NULL. */
const json_t *vr_job_trusted_properties(const VrJob *job);
/* False for a run that is not protected, of a job that now is. */
bool vr_run_speaks_for_job(const VrRun *run);

/* Its name if it is protected, or NULL: for credentials.h, where the operator uses a Secret on its behalf. */
const char *vr_definition_protected_name(const json_t *pipeline);
