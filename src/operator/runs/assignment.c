#include "assignment.h"

#include "credentials.h"
#include "image_guard.h"
#include "operator/pipelines/pipelines.h"
#include "storage.h"
#include "varroa/base/text.h"
#include "varroa/model/cloud.h"
#include "varroa/model/image.h"
#include "varroa/model/names.h"
#include "varroa/model/run.h"
#include "varroa/model/secret.h"
#include "varroa/store/records.h"

static json_t *variables_for(const VrRun *run)
{
    g_autofree char *number = g_strdup_printf("%" G_GINT64_FORMAT, vr_json_int(run->document, "number"));
    json_t *variables = json_pack("{ss ss ss ss ss ss}", "CI", "true", "BUILD_ID", number, "BUILD_NUMBER",
                                  number, "NODE_NAME", vr_run_node_name(run), "VARROA_RUN_ID", run->id,
                                  "VARROA_TENANT", run->demand.team);
    json_object_update(variables, json_object_get(run->request, "env"));
    return variables;
}

static bool add_image(VrRun *run, const json_t *spec, json_t *own_login, json_t *container, GError **error)
{
    g_auto(VrImage) image = {0};
    if (!vr_image_parse(vr_json_text(container, "image"), &image, error))
        return false;
    const char *shared_id = vr_json_str(spec, "docker.pullSecretRef");
    json_auto_t *login = own_login || !shared_id
                             ? json_incref(own_login) ?: json_object()
                             : vr_secret_registry_login(
                                   vr_registry_get(run->op, &vr_kind_secret, VR_SYSTEM_NAMESPACE, shared_id),
                                   image.registry, false, NULL);
    if (!login)
        return vr_fail(error, VR_ERROR_INVALID,
                       "the cloud's pullSecretRef names no Secret in " VR_SYSTEM_NAMESPACE
                       " with a readable .dockerconfigjson; tell an admin");
    bool may_pull = !vr_str_equal(
        vr_json_str(spec, "docker.pullPolicy") ?: vr_json_str(spec, "kubernetes.imagePullPolicy"), "Never");
    json_object_update_new(container,
                           json_pack("{sb sb sO*}", "guarded",
                                     vr_guard_image(run, &image, own_login && may_pull), "hasOwnLogin",
                                     own_login != NULL, "login", json_object_size(login) ? login : NULL));
    return true;
}

static bool add_container(VrRun *run, json_t *entry, GError **error)
{
    const json_t *spec = run->node->cloud->pool.spec;
    json_t *container = vr_cloud_container(spec, run->demand.team, run->request, error);
    if (container && !vr_fork_check_pod(run, spec, json_object_get(container, "pod"), error))
        g_clear_pointer(&container, json_decref);
    vr_json_put(entry, "container", container);
    if (!container)
        return false;
    json_object_update_new(container, json_pack("{ss ss ss sI sO}", "run", vr_run_attempt_id(run), "team",
                                                run->demand.team, "teamUid", run->team_uid, "placement",
                                                (json_int_t)run->node->generation, "processes",
                                                vr_json_at(spec, "limits.processes")));
    json_object_set(entry, "timeoutMs", json_object_get(container, "timeoutMs"));
    if (vr_json_at(spec, "kubernetes"))
        vr_json_put_str(container, "namespace", vr_cloud_node_namespace(run->op, run->node));
    /* A pod's own log is not masked. */
    if (vr_json_at(run->request, "command") && !vr_json_at(run->request, "credentials"))
        vr_json_put_str(container, "mirroredStep", VR_ONLY_STEP);
    if (!vr_json_at(container, "pod"))
        return add_image(run, spec, json_object_get(entry, "imageLogin"), container, error);
    vr_guard_pod(run, container);
    return true;
}

/* A credential may have gone since the submit. One that a command has been given is masked to the end. */
static void add_credentials(VrRun *run, json_t *entry, GError **error)
{
    const json_t *team = vr_registry_get(run->op, &vr_kind_team, NULL, run->demand.team);
    json_auto_t *request = json_copy(run->request);
    if (run->bindings)
        json_object_del(request, "credentials");
    json_object_update_new(entry, vr_credentials_find(run->op, team, request, error));
    if (run->bindings) {
        json_object_set(entry, "bindings", run->bindings);
    } else if (json_array_size(json_object_get(entry, "bindings")) > 0) {
        run->bindings = json_incref(json_object_get(entry, "bindings"));
        json_auto_t *record = json_pack("{sO}", "bindings", run->bindings);
        vr_records_put(run->op->store, run->id, "credentials", record);
    }
}

static void add_resumption(const VrRun *run, json_t *entry)
{
    json_t *resume = json_deep_copy(run->checkpoint) ?: json_object();
    vr_json_put(resume, "startedAt", json_integer(vr_time_parse(vr_json_str(run->document, "startedAt"))));
    vr_json_put(resume, "stages", json_deep_copy(json_object_get(run->document, "stages")));
    json_object_set_new(entry, "resume", resume);
}

void vr_assignment_publish(VrRun *run)
{
    json_t *entry = json_pack(
        "{ss ss ss ss* ss sI sI sI so}", "team", run->demand.team, "teamUid", run->team_uid, "node",
        vr_run_node_name(run), "cloud", run->node->cloud ? run->node->owner->uid : NULL, "step", VR_ONLY_STEP,
        "generation", (json_int_t)run->generation, "logOffset", (json_int_t)run->log_received, "timeoutMs",
        (json_int_t)vr_run_timeout_ms(run->request), "variables", variables_for(run));
    for (const char *const *field =
             (const char *[]){"command", "repositories", "upload", "results", "artifacts", NULL};
         *field; field++)
        vr_json_put(entry, *field, json_incref(json_object_get(run->request, *field)));
    vr_json_put(entry, "storageBudget",
                json_integer(vr_account_budget(vr_account_of(run->op, run->team_uid))));

    g_autoptr(GError) error = NULL;
    add_credentials(run, entry, &error);
    vr_json_put(entry, "masks", vr_credentials_masks(run));
    if (run->resumed)
        add_resumption(run, entry);
    if (!error && run->node->cloud)
        add_container(run, entry, &error);
    if (run->demand.kind != VR_DEMAND_COMMAND)
        (run->step_request ? vr_allocation_describe : vr_pipeline_describe)(run, entry);
    json_object_del(entry, "imageLogin");
    vr_json_put_str(entry, "refusal", error ? error->message : NULL);
    vr_json_put_str(entry, "cancel", vr_json_str(run->document, "cancelReason"));
    vr_feed_source_set(vr_cell_state(run->op, run->node->cell)->feed, "run/", vr_run_attempt_id(run), entry);
}

void vr_assignment_withdraw(const VrRun *run)
{
    vr_feed_source_set(vr_cell_state(run->op, run->node->cell)->feed, "run/", vr_run_attempt_id(run), NULL);
}
