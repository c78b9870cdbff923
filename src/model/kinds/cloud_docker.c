#include "cloud_private.h"
#include "varroa/base/address.h"
#include "varroa/base/endpoint.h"
#include "varroa/model/image.h"
#include "varroa/model/names.h"
#include "varroa/model/quantity.h"
#include "varroa/model/secret.h"

static bool check_host(const char *text, GError **error)
{
    g_autoptr(VrEndpoint) endpoint = vr_endpoint_new_docker(text, NULL, error);
    return endpoint != NULL;
}

static bool check_architecture(const char *text, GError **error)
{
    static const char *const known[] = {"amd64", "arm64", "arm", "386", "ppc64le", "s390x", "riscv64", NULL};
    return g_strv_contains(known, text) ||
           vr_fail(error, VR_ERROR_INVALID, "must be amd64, arm64, arm, 386, ppc64le, s390x or riscv64");
}

static const VrField container_cleanup_fields[] = {
    {"interval", VR_FIELD_STRING, "How often, beside each time that the cell connects.", .fallback = "\"1h\"",
     .check = vr_check_span},
    {0},
};

static const VrField image_cleanup_fields[] = {
    {"enabled", VR_FIELD_BOOLEAN, "Whether to.", .fallback = "true"},
    {"interval", VR_FIELD_STRING, "How often.", .fallback = "\"1h\"", .check = vr_check_span},
    {"maxIdle", VR_FIELD_STRING, "How long an image may go unused.", .fallback = "\"7d\"",
     .check = vr_check_span},
    {0},
};

static const VrField store_fields[] = {
    {"enabled", VR_FIELD_BOOLEAN, "Whether builds get one.", .fallback = "true"},
    {"maxIdle", VR_FIELD_STRING, "How long a store, or a pod template's claim, may go unused.",
     .fallback = "\"7d\"", .check = vr_check_span},
    {0},
};

static const VrField allowance_fields[] = {
    {"teams", VR_FIELD_LIST, "Who is allowed this.", .required = true, .most = 10000,
     .check = vr_check_dns_subdomain},
    {"privileged", VR_FIELD_BOOLEAN, "Privileged containers, and added capabilities."},
    {"hostPaths", VR_FIELD_LIST, "Exactly these paths of the engine's machine.", .most = 64,
     .check = vr_check_host_path},
    {0},
};

const VrField vr_docker_fields[] = {
    {"host", VR_FIELD_STRING, "`unix:///PATH` on the cell's machine, or `tcp://HOST:PORT`.",
     .check = check_host},
    {"tlsSecretRef", VR_FIELD_REFERENCE,
     "A Secret in `varroa-system` with `ca.crt`, `tls.crt` and `tls.key`. Required for a `tcp://` host that "
     "is "
     "not loopback.",
     .check = vr_check_dns_subdomain},
    {"runner", VR_FIELD_REFERENCE,
     "In place of `host`: a Runner whose own engine is used, through its link. `teams` must be its team "
     "alone.",
     .check = vr_check_dns_subdomain},
    {"architecture", VR_FIELD_STRING,
     "What images must be built for, such as `arm64`. By default, the engine's own.",
     .check = check_architecture},
    {"pullPolicy", VR_FIELD_STRING, "`IfNotPresent`, `Always` or `Never`.", .fallback = "\"IfNotPresent\"",
     .check = vr_check_pull_policy},
    {"pullTimeout", VR_FIELD_STRING, "How long a pull may take.", .fallback = "\"30m\"",
     .check = vr_check_span},
    {"pullSecretRef", VR_FIELD_REFERENCE,
     "A Secret in `varroa-system` with `.dockerconfigjson`, whose logins serve all of the cloud's teams.",
     .check = vr_check_dns_subdomain},
    {"containerPrefix", VR_FIELD_STRING, "Starts the names of containers and networks.",
     .fallback = "\"varroa-\"", .check = vr_check_network_name},
    {"containerCleanup", VR_FIELD_OBJECT, "Removing this installation's containers whose runs are over.",
     .fallback = "{}", .fields = container_cleanup_fields},
    {"imageCleanup", VR_FIELD_OBJECT, "Removing idle images that this cloud pulled.", .fallback = "{}",
     .fields = image_cleanup_fields},
    {"store", VR_FIELD_OBJECT, "The volumes in which checkouts and caches stay warm between builds.",
     .fields = store_fields},
    {"helperImage", VR_FIELD_STRING,
     "For a pod template's container `jnlp`. By default, `" VR_DOCKER_HELPER_IMAGE "`.",
     .check = vr_check_image},
    {"podTemplates", VR_FIELD_RECORDS, "What pipelines may inherit from.", .most = 64,
     .fields = vr_pod_template_fields},
    {"allowances", VR_FIELD_RECORDS, "What teams' pod templates may have, beyond what any may.", .most = 256,
     .fields = allowance_fields},
    {"ignoredPodFields", VR_FIELD_LIST,
     "Fields that mean nothing here, such as `nodeSelector`, to leave out of a pod with a note instead of "
     "refusing it.",
     .most = 64},
    {0},
};

static bool check(const json_t *spec, GError **error)
{
    const char *host = vr_json_str(spec, "docker.host");
    if (!host == !vr_json_at(spec, "docker.runner"))
        return vr_fail_field(error, "spec.docker", "needs exactly one of host and runner");
    if (!host && json_array_size(json_object_get(spec, "teams")) > 1)
        return vr_fail_field(error, "spec.teams",
                             "a runner's engine is for the runner's team only; list that one");

    g_autoptr(VrEndpoint) endpoint = host ? vr_endpoint_new_docker(host, NULL, NULL) : NULL;
    bool over_tcp = endpoint && !endpoint->unix_socket;
    bool has_tls = vr_json_at(spec, "docker.tlsSecretRef") != NULL;
    if (has_tls && !over_tcp)
        return vr_fail_field(error, "spec.docker.tlsSecretRef", "is only for a tcp:// host; remove it");
    if (!has_tls && over_tcp && !vr_host_is_loopback(endpoint->host))
        return vr_fail_field(
            error, "spec.docker.tlsSecretRef",
            "is required for a tcp:// host, since builds' credentials cross that connection");
    return vr_pod_templates_check(spec, error);
}

static VrCloudSettings read_settings(const json_t *settings)
{
    return (VrCloudSettings){.address = vr_json_str(settings, "host"),
                             .runner = vr_json_str(settings, "runner"),
                             .credential_secret = vr_json_str(settings, "tlsSecretRef"),
                             .pull_secret = vr_json_str(settings, "pullSecretRef"),
                             .pull_policy = vr_json_str(settings, "pullPolicy")};
}

const VrCloudType vr_cloud_type_docker = {
    .name = "docker",
    .title = "Docker",
    .place = "engine",
    .has_swap = true,
    .has_networks = true,
    .keeps_services = true,
    .check = check,
    .read_settings = read_settings,
    .read_credential = vr_secret_tls_client,
    .credential_key = "tls",
};

char *vr_cloud_network(const json_t *docker, const char *team, const char *team_uid)
{
    return g_strdup_printf("%s%.40s-%.8s", vr_json_text(docker, "containerPrefix"), team, team_uid);
}
