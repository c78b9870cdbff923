/* A manager with the engine's socket could do anything there, so unless the Cloud lends it, jobs run in the
 * manager's own container. */
#include "plan_private.h"
#include "varroa/base/text.h"
#include "varroa/model/quantity.h"
#include "varroa/protocol/container_spec.h"

#define SOCKET_IN_MANAGER "/var/run/docker.sock"

/* What a run would get that asked for these amounts of @settings. */
static VrContainerSpec *grant(const VrGitLabSite *site, const json_t *settings, const char *cpu_field,
                              const char *memory_field, GError **error)
{
    const char *cpu = vr_json_str(settings, cpu_field), *memory = vr_json_str(settings, memory_field);
    g_autoptr(GError) fault = NULL;
    if (cpu && !vr_check_cpu(cpu, &fault)) {
        vr_fail_field(error, cpu_field, "%s", fault->message);
        return NULL;
    }
    if (memory && !vr_check_memory(memory, &fault)) {
        vr_fail_field(error, memory_field, "%s", fault->message);
        return NULL;
    }
    json_auto_t *request = json_pack("{ss* ss*}", "cpu", cpu, "memory", memory);
    return vr_container_spec_new(site->cloud, site->team, request, error);
}

static void note_capped(const VrContainerSpec *granted, const char *field, json_t *notes)
{
    if (granted->grant.notes[0])
        json_array_append_new(notes, json_sprintf("%s: lowered to the cloud's limits", field));
}

static void put_amount(json_t *table, const char *of, const char *name, int64_t amount, bool is_cpu)
{
    if (!amount)
        return;
    g_autofree char *key = g_strconcat(of, name, NULL);
    g_autofree char *text = is_cpu ? vr_cpu_format(amount) : g_strdup_printf("%" G_GINT64_FORMAT, amount);
    vr_json_put_str(table, key, text);
}

/* @of is "" for the job's own container, or "service_". */
static bool put_amounts(const VrGitLabSite *site, const json_t *executor, const char *of, json_t *table,
                        json_t *notes, GError **error)
{
    g_autofree char *cpu = g_strconcat(of, "cpu_limit", NULL),
                    *memory = g_strconcat(of, "memory_limit", NULL);
    g_autofree char *both = g_strconcat(cpu, " or ", memory, NULL);
    g_autoptr(VrContainerSpec) granted = grant(site, executor, cpu, memory, error);
    if (!granted)
        return false;
    note_capped(granted, both, notes);
    put_amount(table, of, "cpus", granted->grant.cpu_millis, true);
    put_amount(table, of, "memory", granted->grant.memory, false);
    put_amount(table, of, "memory_swap", granted->grant.memory_swap, false);
    return true;
}

bool vr_plan_docker_jobs(const VrGitLabSite *site, const json_t *executor, bool in_containers, json_t *runner,
                         json_t *notes, GError **error)
{
    static const char *const shared[] = {"image",
                                         "helper_image",
                                         "helper_image_flavor",
                                         "allowed_images",
                                         "allowed_services",
                                         "allowed_users",
                                         "services",
                                         "pull_policy",
                                         "allowed_pull_policies",
                                         "cap_drop",
                                         "privileged",
                                         "cap_add",
                                         NULL};
    static const char *const amounts[] = {"cpu_limit", "memory_limit", "service_cpu_limit",
                                          "service_memory_limit", NULL};
    json_auto_t *table = json_object();
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)executor, key, value) {
        if (site->cloud &&
            (vr_str_equal(key, "cap_add") || (vr_str_equal(key, "privileged") && json_is_true(value))))
            return vr_fail_field(error, key,
                                 "is not allowed on a Docker cloud; remove it, or run the manager yourself, "
                                 "with the annotation " VR_GITLAB_CLOUD ": none");
        if (in_containers && g_strv_contains(shared, key))
            json_object_set(table, key, value);
        else if (!in_containers || !g_strv_contains(amounts, key))
            json_array_append_new(notes, json_sprintf("%s: is ignored, since %s", key,
                                                      in_containers ? "jobs run in Docker, and not in pods"
                                                                    : "jobs run in the manager's own shell"));
    }
    vr_json_put_str(runner, "executor", in_containers ? "docker" : "shell");
    if (!in_containers)
        return true;
    json_object_set(runner, "docker", table);
    if (site->cloud) {
        json_object_update_missing_new(
            table, json_pack("{ss* ss ss}", "image", vr_json_str(site->cloud, "defaultImage"), "host",
                             "unix://" SOCKET_IN_MANAGER, "network_mode", site->network));
        vr_plan_pull_policy(site, vr_json_str(site->cloud, "docker.pullPolicy"), table);
    }
    return put_amounts(site, executor, "", table, notes, error) &&
           put_amounts(site, executor, "service_", table, notes, error);
}

json_t *vr_plan_manager_container(const VrGitLabSite *site, const json_t *spec, const char *image,
                                  json_t *notes, GError **error)
{
    static const char *const for_pods[] = {"runner_image_pull_policy", "runner_security_context",
                                           "runner_node_selector",     "runner_tolerations",
                                           "runner_affinity",          "runner_priority_class_name"};
    for (size_t i = 0; i < G_N_ELEMENTS(for_pods); i++) {
        if (json_object_get(spec, for_pods[i]))
            json_array_append_new(notes, json_sprintf("%s: is ignored on a Docker cloud", for_pods[i]));
    }
    json_auto_t *environment = json_array();
    size_t index;
    json_t *variable;
    json_array_foreach (json_object_get(spec, "runner_env"), index, variable) {
        if (vr_json_at(variable, "valueFrom")) {
            vr_fail_field(error, "runner_env", "valueFrom needs a Kubernetes cloud; give a value");
            return NULL;
        }
        json_array_append_new(environment, json_sprintf("%s=%s", vr_json_text(variable, "name"),
                                                        vr_json_text(variable, "value")));
    }
    g_autoptr(VrContainerSpec) granted =
        grant(site, spec, "runner_resources.limits.cpu", "runner_resources.limits.memory", error);
    if (!granted)
        return NULL;
    const char *socket = vr_json_str(site->cloud, "gitlab.engineSocket");
    note_capped(granted, "runner_resources", notes);
    json_t *manager = vr_container_spec_to_json(granted);
    json_object_del(manager, "notes");
    json_object_del(manager, "timeoutMs");
    json_object_update_new(
        manager, json_pack("{ss sO s[o*] sO sb}", "image", image, "environment", environment, "binds",
                           socket ? json_sprintf("%s:" SOCKET_IN_MANAGER, socket) : NULL, "processes",
                           vr_json_at(site->cloud, "limits.processes"), "guarded", vr_plan_is_shared(site)));
    return manager;
}
