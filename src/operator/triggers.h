/* triggers.h: what starts a Pipeline other than a person, and what is told of its runs. See jobs.h.
 *
 *   deliveries.c       webhooks
 *   schedules.c        cron and pollSCM
 *   polls.c            from a repository's refs to runs
 *   downstream.c       the build step, and the trigger "upstream"
 *   properties.c       what a Jenkinsfile declares about its job
 *   commit_statuses.c  telling the forge */
#pragma once

#include "asks.h"
#include "jobs.h"

/* deliveries.c */
bool vr_deliveries_load(VrOperator *op, GError **error);
/* Makes sure that the team has its Secret, and that the webhook role knows it. */
void vr_deliveries_sync(VrOperator *op, const VrTenant *tenant);
void vr_deliveries_drop_team(VrOperator *op, const VrTenant *tenant);
bool vr_handle_delivery(VrCall *call, GError **error);
bool vr_handle_delivery_list(VrCall *call, GError **error);

/* schedules.c. A job's "timers" holds {"text", "due"} for each of its schedules, so a time that passes while
 * the server is down comes once, when it is back. */
void vr_schedules_sync(VrOperator *op, VrJob *job);
void vr_schedules_fire(void *op);
void vr_schedules_close(VrOperator *op);

/* polls.c. Builds what has changed in @found, a listing: the ref of @only, or with NULL each that the
 * Pipeline takes. Returns the ids of the new runs. */
json_t *vr_poll_apply(VrOperator *op, VrTenant *tenant, const json_t *pipeline, json_t *found, VrJob *only);
/* The full name that @ref, or with NULL the primary job's, has among the listed refs; or NULL. Caller frees.
 */
char *vr_poll_resolve(const json_t *pipeline, const json_t *found, const char *ref);
/* An order's "ref" for the listed @full name: that, or NULL for the tag that spec.source.ref turns out to be.
 */
const char *vr_poll_order_ref(const json_t *pipeline, const json_t *found, const char *full);
bool vr_handle_poll(VrCall *call, GError **error);

/* downstream.c, properties.c and libraries.c */
extern const VrAskKind vr_ask_build, vr_ask_properties, vr_ask_library;
void vr_downstream_follow(const VrRun *finished);
/* A Pipeline's script is checked as it is written, where a repository's can only be as it is run. */
void vr_script_inspect(VrOperator *op, VrJob *primary, const json_t *pipeline, json_t *status);
/* Removes what the team's jobs no longer keep. False if there may be more. */
bool vr_jobs_discard(VrOperator *op, const VrTenant *tenant);
json_t *vr_libraries_implicit(const VrOperator *op, const VrTenant *tenant); /* their names */

/* commit_statuses.c */
typedef struct VrOutbox VrOutbox;
bool vr_statuses_open(VrOperator *op, GError **error);
void vr_statuses_close(VrOperator *op);
/* Queues the run's present state for its commit, if it has one and its Pipeline a forge. */
void vr_statuses_post(const VrRun *run);
