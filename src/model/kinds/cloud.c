#include "cloud_private.h"
#include "varroa/base/address.h"
#include "varroa/base/endpoint.h"
#include "varroa/base/text.h"
#include "varroa/model/fence.h"
#include "varroa/model/image.h"
#include "varroa/model/kind.h"
#include "varroa/model/names.h"
#include "varroa/model/quantity.h"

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

static bool check_allowed_network(const char *text, GError **error)
{
    return vr_check_network_name(text, error) &&
           (!vr_str_equal(text, "host") ||
            vr_fail(error, VR_ERROR_INVALID, "\"host\" would give builds the host's own sockets; remove it"));
}

static const VrField limits_fields[] = {
    {"cpu", VR_FIELD_QUANTITY, "CPUs, such as 2 or 500m.", .check = vr_check_cpu},
    {"memory", VR_FIELD_QUANTITY, "Memory, such as 4Gi.", .check = vr_check_memory},
    {"memorySwap", VR_FIELD_QUANTITY, "Memory and swap together. By default, `memory`.",
     .check = vr_check_memory},
    {"processes", VR_FIELD_INTEGER,
     "Processes and threads. 0 leaves it to the engine, as Kubernetes always does.", .most = 4000000,
     .fallback = "8192"},
    {"timeout", VR_FIELD_STRING, "A build's time, such as 1h.", .check = vr_check_span},
    {"networks", VR_FIELD_LIST, "The named networks that a build may ask for, beside `none`.", .most = 64,
     .check = check_allowed_network},
    {0},
};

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

static const VrField docker_fields[] = {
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
    {0},
};

static const VrField gitlab_fields[] = {
    {"maxManagers", VR_FIELD_INTEGER,
     "How many each team may run here: by default " G_STRINGIFY(
         VR_DEFAULT_MAX_MANAGERS) ", and 0 allows none.",
     .most = 1000},
    {"managerImage", VR_FIELD_STRING, "For those that name no `runner_image`.", .check = vr_check_image},
    {"trustedImages", VR_FIELD_LIST,
     "What else a manager that starts pods or containers may run, beside GitLab's own from version 17 on. "
     "Without a tag, any "
     "tag.",
     .most = 64, .check = vr_check_image},
    {"engineSocket", VR_FIELD_STRING,
     "For `docker`: the engine's socket on its own machine, with which managers give each job a container.",
     .check = vr_check_host_path},
    {0},
};

static const VrField spec_fields[] = {
    {"teams", VR_FIELD_LIST, "The teams that may use it.", .most = 10000, .check = vr_check_dns_subdomain},
    {"labels", VR_FIELD_LIST, "Label suffixes, rendered for each team as a runner's are.", .most = 64,
     .check = vr_check_label_suffix},
    {"maxConcurrent", VR_FIELD_INTEGER, "How many builds it runs at once, for all teams together.",
     .least = 1, .most = 10000, .fallback = "4"},
    {"tools", VR_FIELD_MAP,
     "For `tools` and `tool` in a Jenkinsfile: each tool's name, and its directory in the image.",
     .most = 64},
    {"defaultImage", VR_FIELD_STRING,
     "For runs that name no image. Without it, the cloud takes none of those.", .check = vr_check_image},
    {"limits", VR_FIELD_OBJECT, "The most that one build gets, and what it gets if it does not ask.",
     .fallback = "{}", .fields = limits_fields},
    {"paused", VR_FIELD_BOOLEAN, "Starts no new build; running ones finish.", .sticky = true},
    {"docker", VR_FIELD_OBJECT, "The Docker or Podman engine: its `host`, or its `runner`.",
     .fields = docker_fields},
    {"kubernetes", VR_FIELD_OBJECT, "In place of `docker`: a cluster, where each build is a Job.",
     .fields = vr_kubernetes_fields},
    {"gitlab", VR_FIELD_OBJECT, "The managers of teams' GitLab runners.", .fields = gitlab_fields},
    {0},
};

static const VrField status_fields[] = {
    {.name = "connected", VR_FIELD_BOOLEAN, "Whether every cell of its teams reaches the engine."},
    VR_NODE_STATUS_FIELDS,
    {.name = "conditions",
     VR_FIELD_LIST,
     "`Ready`, with the reason `Connected`, `Offline`, `NoTeams`, `RunnerNotFound`, `CredentialMissing` or "
     "`CredentialMalformed`."},
    {0},
};

static bool check_engine(const json_t *spec, GError **error)
{
    const char *host = vr_json_str(spec, "docker.host");
    if (!host == !vr_json_at(spec, "docker.runner"))
        return vr_fail_field(error, "spec.docker", "needs exactly one of host and runner");
    if (!host && json_array_size(json_object_get(spec, "teams")) > 1)
        return vr_fail_field(error, "spec.teams",
                             "a runner's engine is for the runner's team only; list that one");

    g_autoptr(VrEndpoint) endpoint = host ? vr_endpoint_new_docker(host, NULL, NULL) : NULL;
    bool over_tcp = endpoint && !endpoint->unix_socket;
    if (vr_json_at(spec, "docker.tlsSecretRef"))
        return over_tcp ||
               vr_fail_field(error, "spec.docker.tlsSecretRef", "is only for a tcp:// host; remove it");
    return !over_tcp || vr_host_is_loopback(endpoint->host) ||
           vr_fail_field(error, "spec.docker.tlsSecretRef",
                         "is required for a tcp:// host, since builds' credentials cross that connection");
}

static bool check_cloud(json_t *cloud, const json_t *before, GError **error)
{
    const json_t *spec = json_object_get(cloud, "spec");
    int64_t memory = INT64_MAX, with_swap;
    vr_bytes_parse(vr_json_text(spec, "limits.memory"), &memory, NULL);
    if (vr_bytes_parse(vr_json_text(spec, "limits.memorySwap"), &with_swap, NULL) && with_swap < memory)
        return vr_fail_field(error, "spec.limits.memorySwap",
                             "counts memory and swap together; give a limits.memory that is no larger");
    if (!vr_check_dns_label(vr_object_name(cloud), NULL) || vr_label_is_reserved(vr_object_name(cloud)))
        return vr_fail_field(
            error, "metadata.name",
            "must be at most 63 characters, with no dots, and not start with " VR_RESERVED_PREFIX);
    if (!vr_json_at(spec, "docker") == !vr_json_at(spec, "kubernetes"))
        return vr_fail_field(
            error, "spec",
            "needs exactly one of docker and kubernetes; for every default, write kubernetes: {}");
    return vr_json_at(spec, "docker") ? check_engine(spec, error) : vr_check_kubernetes(spec, error);
}

const VrKind vr_kind_cloud = {
    .name = "Cloud",
    .plural = "clouds",
    .api_version = VR_API_VERSION,
    .description = "A source of single-use containers or pods, which several teams may share.",
    .fields = (const VrField[]){{"spec", VR_FIELD_OBJECT, "It holds teams, and docker or kubernetes.",
                                 .required = true, .fields = spec_fields},
                                {0}},
    .status = status_fields,
    .columns = (const VrColumn[]){{"TEAMS", "spec.teams", false},
                                  {"KIND", "status.kind", false},
                                  {"VERSION", "status.version", false},
                                  {"REASON", "ready.reason", false},
                                  {"MAX", "spec.maxConcurrent", false},
                                  {"LABELS", "spec.labels", false},
                                  {"PAUSED", "status.paused", false},
                                  {"HOST", "spec.docker.host", true},
                                  {"RUNNER", "spec.docker.runner", true},
                                  {"PODS-IN", "spec.kubernetes.namespace", true},
                                  {"DEFAULT-IMAGE", "spec.defaultImage", true},
                                  {0}},
    .check = check_cloud,
};
