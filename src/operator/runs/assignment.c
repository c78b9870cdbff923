#include "assignment.h"

#include "runs_private.h"
#include "varroa/base/text.h"
#include "varroa/model/cloud_type.h"
#include "varroa/model/names.h"
#include "varroa/model/run.h"
#include "varroa/model/secret.h"
#include "varroa/protocol/container_spec.h"
#include "varroa/store/records.h"

#define ONLY_STEP "1" /* a command is a pipeline of one step */

json_t *vr_run_variables(const VrRun *run, const char *node_name)
{
    g_autofree char *number = g_strdup_printf("%" G_GINT64_FORMAT, run->status.number);
    json_t *variables =
        json_pack("{ss ss ss ss* ss ss}", "CI", "true", "BUILD_ID", number, "BUILD_NUMBER", number,
                  "NODE_NAME", node_name, "VARROA_RUN_ID", run->id, "VARROA_TENANT", run->demand.team);
    json_object_update(variables, run->spec.env);
    return variables;
}

static void describe_command(const VrRun *run, VrAssignment *assignment)
{
    assignment->kind = VR_ASSIGNMENT_COMMAND;
    assignment->command.words = json_incref(run->spec.command);
    assignment->command.variables = vr_run_variables(run, vr_run_node_name(run));
    assignment->command.results = json_incref(run->spec.results);
    assignment->command.artifacts = json_incref(run->spec.artifacts);
    assignment->command.caches = json_incref(run->spec.caches);
}

const VrRunKind vr_run_kind_command = {.demand = VR_DEMAND_COMMAND, .describe = describe_command};

/* Empty if the cloud has none for that registry. */
static json_t *shared_login(const VrOperator *op, const char *secret_id, const VrImage *image, GError **error)
{
    if (!secret_id)
        return json_object();
    const json_t *secret = vr_registry_get(op, &vr_kind_secret, VR_SYSTEM_NAMESPACE, secret_id);
    json_t *login = vr_secret_registry_login(secret, image->registry, false, NULL);
    if (!login)
        vr_fail(error, VR_ERROR_INVALID,
                "the cloud's pullSecretRef names no Secret in " VR_SYSTEM_NAMESPACE
                " with a readable .dockerconfigjson; tell an admin");
    return login;
}

static bool settle_image(VrRun *run, json_t *own_login, VrContainerSpec *container, GError **error)
{
    const VrCloudSettings settings = vr_cloud_settings(run->node->cloud->pool.spec);
    g_auto(VrImage) image = {0};
    if (!vr_image_parse(container->grant.image ?: "", &image, error))
        return false;
    json_auto_t *login = json_incref(own_login) ?: shared_login(run->op, settings.pull_secret, &image, error);
    if (!login)
        return false;
    bool may_pull = !vr_str_equal(settings.pull_policy, "Never");
    container->access = (VrImageAccess){.is_known = true,
                                        .is_guarded = vr_guard_image(run, &image, own_login && may_pull),
                                        .has_own_login = own_login != NULL,
                                        .login = json_object_size(login) ? json_incref(login) : NULL};
    return true;
}

static void add_container(VrRun *run, json_t *own_login, VrAssignment *assignment, GError **error)
{
    const json_t *cloud = run->node->cloud->pool.spec;
    g_autoptr(VrContainerSpec) container =
        vr_container_spec_new(cloud, run->demand.team, run->spec.request, error);
    if (!container)
        return;
    json_t *pod = container->grant.pod;
    if (pod && run->kind->check_pod && !run->kind->check_pod(run, cloud, pod, error))
        return;
    container->run_id = g_strdup(vr_run_attempt_id(run));
    container->team = g_strdup(run->demand.team);
    container->team_uid = g_strdup(run->team_uid);
    container->placement = run->node->generation;
    container->processes = vr_json_int(cloud, "limits.processes");
    if (vr_cloud_type_of(cloud)->has_namespaces)
        vr_str_set(&container->namespace, vr_cloud_node_namespace(run->op, run->node));
    /* A pod's own log is not masked. */
    if (run->spec.command && !run->spec.credentials)
        container->mirrored_step = g_strdup(ONLY_STEP);
    if (pod)
        container->guarded_images = vr_guard_pod(run, pod);
    else
        settle_image(run, own_login, container, error);
    assignment->timeout_ms = container->grant.timeout_ms;
    assignment->container = vr_container_spec_to_json(container);
}

/* A credential may have gone since the submit. One that a command has been given is masked to the end.
 * Returns the login for its image, or NULL. */
static json_t *add_credentials(VrRun *run, VrAssignment *assignment, GError **error)
{
    const json_t *team = vr_registry_get(run->op, &vr_kind_team, NULL, run->demand.team);
    json_auto_t *request = json_copy(run->spec.request);
    if (run->bindings)
        json_object_del(request, "credentials");
    json_auto_t *found = vr_credentials_find(run->op, team, request, error);
    assignment->repo_login = json_incref(json_object_get(found, "repoLogin"));
    assignment->bindings = json_incref(run->bindings ?: json_object_get(found, "bindings"));
    if (!run->bindings && json_array_size(assignment->bindings) > 0) {
        run->bindings = json_incref(assignment->bindings);
        json_auto_t *record = json_pack("{sO}", "bindings", run->bindings);
        vr_records_put(run->op->store, run->id, "credentials", record);
    }
    return json_incref(json_object_get(found, "imageLogin"));
}

static VrResumption resumption_of(const VrRun *run)
{
    return (VrResumption){.started_at = run->status.started_at,
                          .serial = run->checkpoint.serial,
                          .pages = run->checkpoint.pages,
                          .state = json_deep_copy(run->checkpoint.state),
                          .stages = json_deep_copy(run->status.stages)};
}

/* A forge may give an old number to another's pull request, if the repository is made again. */
static char *fork_of(const VrRun *run)
{
    const VrRun *whole = vr_run_whole(run);
    if (!vr_trigger_is_fork(&whole->spec.trigger))
        return NULL;
    return g_strjoin(" ", whole->status.job, vr_json_text(whole->spec.trigger.change, "fork"), NULL);
}

static VrAssignment *assignment_for(VrRun *run)
{
    VrAssignment *assignment = vr_assignment_new(VR_ASSIGNMENT_COMMAND);
    assignment->team = g_strdup(run->demand.team);
    assignment->team_uid = g_strdup(run->team_uid);
    assignment->node = g_strdup(vr_run_node_name(run));
    assignment->cloud_uid = run->node->cloud ? g_strdup(run->node->owner->uid) : NULL;
    assignment->fork = fork_of(run);
    assignment->step = g_strdup(ONLY_STEP);
    assignment->generation = run->generation;
    assignment->log_offset = run->log_received;
    assignment->timeout_ms = vr_run_timeout_ms(run->spec.request);
    assignment->storage_budget = vr_account_budget(vr_account_of(run->op, run->team_uid));
    assignment->repositories = json_incref(run->spec.repositories);
    assignment->upload = g_strdup(run->spec.upload);
    assignment->cancel = g_strdup(run->status.cancel_reason);
    assignment->is_resumed = run->resumed;
    if (run->resumed)
        assignment->resume = resumption_of(run);

    g_autoptr(GError) refusal = NULL;
    json_auto_t *image_login = add_credentials(run, assignment, &refusal);
    if (!refusal && run->node->cloud)
        add_container(run, image_login, assignment, &refusal);
    assignment->refusal = refusal ? g_strdup(refusal->message) : NULL;
    run->kind->describe(run, assignment);
    return assignment;
}

/* Steals @entry. */
static void set_entry(const VrRun *run, json_t *entry)
{
    vr_feed_source_set(vr_cell_state(run->op, run->node->cell)->feed, "run/", vr_run_attempt_id(run), entry);
}

void vr_run_publish(VrRun *run)
{
    if (!run->kind->describe)
        return;
    g_autoptr(VrAssignment) assignment = assignment_for(run);
    set_entry(run, vr_assignment_to_json(assignment));
}

void vr_run_withdraw(const VrRun *run)
{
    if (run->kind->describe)
        set_entry(run, NULL);
}
