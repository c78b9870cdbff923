#include "assignment.h"

#include "cells.h"
#include "registry.h"
#include "varroa/base/text.h"
#include "varroa/model/run.h"
#include "varroa/model/secret.h"

static bool is_runner_login(const VrOperator *op, const json_t *team, const char *id)
{
    const VrTenant *tenant = g_hash_table_lookup(op->tenants, vr_object_name(team));
    for (guint i = 0; i < tenant->nodes->len; i++) {
        const VrFleetNode *node = tenant->nodes->pdata[i];
        if (vr_str_equal(
                vr_json_str(vr_registry_get(op, &vr_kind_runner, NULL, node->runner), "spec.credentialRef"),
                id))
            return true;
    }
    return false;
}

static bool bind_credential(const VrOperator *op, const json_t *team, const char *variable, const char *id,
                            json_t *bindings, GError **error)
{
    const char *namespace = vr_json_text(team, "spec.pipelines.agentNamespace");
    const json_t *secret = vr_registry_get(op, &vr_kind_secret, namespace, id);
    g_autofree char *field = vr_field_path("credentials", variable);
    g_autoptr(GError) fault = NULL;
    /* One answer for a Secret that is absent and one that is for something else, such as a runner's key. */
    if (!vr_secret_is_for(secret, VR_TENANT_CREDENTIAL))
        return vr_fail_field(error, field,
                             "the namespace %s has no Secret \"%s\" with the label " VR_TENANT_CREDENTIAL
                             ": \"true\", and builds may bind no other",
                             namespace, id);
    if (is_runner_login(op, team, id))
        return vr_fail_field(error, field,
                             "the Secret \"%s\" is a runner's SSH login, which no build may bind", id);
    return vr_secret_bind(secret, variable, bindings, &fault) ||
           vr_fail_field(error, field, "the Secret \"%s\" %s", id, fault->message);
}

json_t *vr_assignment_bindings(const VrOperator *op, const json_t *team, const json_t *request,
                               GError **error)
{
    json_auto_t *bindings = json_array();
    const char *variable;
    json_t *id;
    json_object_foreach (json_object_get(request, "credentials"), variable, id) {
        if (!bind_credential(op, team, variable, json_string_value(id), bindings, error))
            return NULL;
    }
    size_t total = 0;
    for (size_t i = 0; i < json_array_size(bindings); i++)
        total += json_string_length(json_object_get(json_array_get(bindings, i), "value")) / 4 * 3;
    if (total <= VR_BOUND_MAX_BYTES)
        return json_incref(bindings);
    vr_fail_field(error, "credentials", "hold more than the limit of %zu KiB for one run",
                  VR_BOUND_MAX_BYTES >> 10);
    return NULL;
}

static json_t *variables_for(const VrRun *run)
{
    g_autofree char *number = g_strdup_printf("%" G_GINT64_FORMAT, vr_json_int(run->document, "number"));
    json_t *variables = json_pack("{ss ss ss ss ss ss}", "CI", "true", "BUILD_ID", number, "BUILD_NUMBER",
                                  number, "NODE_NAME", run->node->view.name, "VARROA_RUN_ID", run->id,
                                  "VARROA_TENANT", run->demand.team);
    json_object_update(variables, json_object_get(run->request, "env"));
    return variables;
}

void vr_assignment_publish(const VrRun *run)
{
    json_t *entry =
        json_pack("{ss ss ss sI sI sO so}", "team", run->demand.team, "node", run->node->view.name, "step",
                  VR_ONLY_STEP, "generation", (json_int_t)run->generation, "timeoutMs",
                  (json_int_t)vr_run_timeout_ms(run->request), "command",
                  json_object_get(run->request, "command"), "variables", variables_for(run));
    /* A credential may have gone since the submit. A cell that has begun the run already has its value. */
    g_autoptr(GError) error = NULL;
    const json_t *team = vr_registry_get(run->op, &vr_kind_team, NULL, run->demand.team);
    vr_json_put(entry, "bindings", vr_assignment_bindings(run->op, team, run->request, &error));
    vr_json_put_str(entry, "refusal", error ? error->message : NULL);
    vr_json_put_str(entry, "cancel", vr_json_str(run->document, "cancelReason"));
    vr_feed_source_set(vr_cell_state(run->op, run->node->cell)->feed, "run/", vr_run_attempt_id(run), entry);
}

void vr_assignment_withdraw(const VrRun *run)
{
    vr_feed_source_set(vr_cell_state(run->op, run->node->cell)->feed, "run/", vr_run_attempt_id(run), NULL);
}
