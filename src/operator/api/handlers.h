/* handlers.h: the API's handlers that belong to no other module. routes.c says who may call each. */
#pragma once

#include "operator/core/core.h"

/* routes.c */
void vr_operator_handle(void *op, VrRequest *request);

/* objects_api.c */
bool vr_handle_objects(VrCall *call, GError **error);
bool vr_handle_apply(VrCall *call, GError **error);
bool vr_handle_runner_resume(VrCall *call, GError **error);
bool vr_handle_cloud_resume(VrCall *call, GError **error);
bool vr_handle_rotate_token(VrCall *call, GError **error);
bool vr_handle_trust_host_key(VrCall *call, GError **error);

/* runs_api.c */
bool vr_handle_run_submit(VrCall *call, GError **error);
bool vr_handle_run_get(VrCall *call, GError **error);
bool vr_handle_run_why(VrCall *call, GError **error);
bool vr_handle_run_cancel(VrCall *call, GError **error);
bool vr_handle_run_retry(VrCall *call, GError **error);
bool vr_handle_run_keep(VrCall *call, GError **error);
bool vr_handle_run_unkeep(VrCall *call, GError **error);
bool vr_handle_run_delete(VrCall *call, GError **error);
bool vr_handle_run_input(VrCall *call, GError **error);
bool vr_handle_run_approve(VrCall *call, GError **error);
bool vr_handle_run_log(VrCall *call, GError **error);
bool vr_handle_run_console_text(VrCall *call, GError **error);
bool vr_handle_run_report(VrCall *call, GError **error);
bool vr_handle_run_artifacts(VrCall *call, GError **error);

/* orders_api.c, for the handlers above: a checked @request, and a finished @run with its @earlier order. */
bool vr_call_start_pipeline(VrCall *call, const json_t *team, json_t *request, GError **error);
bool vr_call_retry_pipeline(VrCall *call, const json_t *run, const json_t *earlier, GError **error);

/* workspaces.c */
bool vr_handle_cell_workspaces(VrCall *call, GError **error);

/* run_list.c */
bool vr_handle_run_list(VrCall *call, GError **error);

/* queue_api.c */
bool vr_handle_queue_list(VrCall *call, GError **error);
bool vr_handle_queue_cancel(VrCall *call, GError **error);

/* roles_api.c */
bool vr_handle_door_feed(VrCall *call, GError **error);
bool vr_handle_probe_feed(VrCall *call, GError **error);
bool vr_handle_webhook_feed(VrCall *call, GError **error);
bool vr_handle_cell_feed(VrCall *call, GError **error);
bool vr_handle_probe_report(VrCall *call, GError **error);
bool vr_handle_cell_nodes(VrCall *call, GError **error);

/* checkpoints.c */
bool vr_handle_cell_log(VrCall *call, GError **error);
bool vr_handle_cell_journal(VrCall *call, GError **error);

/* cell_runs_api.c */
bool vr_handle_cell_phase(VrCall *call, GError **error);
bool vr_handle_cell_progress(VrCall *call, GError **error);
bool vr_handle_cell_source(VrCall *call, GError **error);
bool vr_handle_cell_step_request(VrCall *call, GError **error);
bool vr_handle_cell_drop(VrCall *call, GError **error);
bool vr_handle_cell_upload(VrCall *call, GError **error);
bool vr_handle_cell_artifacts(VrCall *call, GError **error);
bool vr_handle_cell_report(VrCall *call, GError **error);
bool vr_handle_cell_finish(VrCall *call, GError **error);

/* checks.c */
bool vr_handle_runner_check(VrCall *call, GError **error);
bool vr_handle_cell_check(VrCall *call, GError **error);

/* capacity.c */
bool vr_handle_capacity(VrCall *call, GError **error);
bool vr_handle_cell_capacity(VrCall *call, GError **error);

/* reviews.c */
bool vr_handle_review(VrCall *call, GError **error);

/* about.c */
bool vr_handle_info(VrCall *call, GError **error);
bool vr_handle_discovery(VrCall *call, GError **error);
