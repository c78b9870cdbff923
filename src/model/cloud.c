#include "varroa/model/cloud.h"

#include <string.h>

#include "varroa/base/address.h"
#include "varroa/base/endpoint.h"
#include "varroa/base/text.h"
#include "varroa/model/fence.h"
#include "varroa/model/image.h"
#include "varroa/model/kind.h"
#include "varroa/model/names.h"
#include "varroa/model/quantity.h"
#include "varroa/model/run.h"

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

static bool check_pull_policy(const char *text, GError **error)
{
    return g_strv_contains((const char *[]){"IfNotPresent", "Always", "Never", NULL}, text) ||
           vr_fail(error, VR_ERROR_INVALID, "must be IfNotPresent, Always or Never");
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
    {"processes", VR_FIELD_INTEGER, "Processes and threads. 0 leaves it to the engine.", .most = 4000000,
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
     .check = check_pull_policy},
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

static const VrField spec_fields[] = {
    {"teams", VR_FIELD_LIST, "The teams that may use it.", .most = 10000, .check = vr_check_dns_subdomain},
    {"labels", VR_FIELD_LIST, "Label suffixes, rendered for each team as a runner's are.", .most = 64,
     .check = vr_check_label_suffix},
    {"maxConcurrent", VR_FIELD_INTEGER, "How many builds it runs at once, for all teams together.",
     .least = 1, .most = 10000, .fallback = "4"},
    {"defaultImage", VR_FIELD_STRING,
     "For runs that name no image. Without it, the cloud takes none of those.", .check = vr_check_image},
    {"limits", VR_FIELD_OBJECT, "The most that one build gets, and what it gets if it does not ask.",
     .fallback = "{}", .fields = limits_fields},
    {"paused", VR_FIELD_BOOLEAN, "Starts no new build; running ones finish.", .sticky = true},
    {"docker", VR_FIELD_OBJECT, "The Docker or Podman engine: its `host`, or its `runner`.", .required = true,
     .fields = docker_fields},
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
    return check_engine(spec, error);
}

const VrKind vr_kind_cloud = {
    .name = "Cloud",
    .plural = "clouds",
    .api_version = VR_API_VERSION,
    .description = "A source of single-use containers, which several teams may share.",
    .fields = (const VrField[]){{"spec", VR_FIELD_OBJECT, "It holds teams and docker.", .required = true,
                                 .fields = spec_fields},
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
                                  {"DEFAULT-IMAGE", "spec.defaultImage", true},
                                  {0}},
    .check = check_cloud,
};

typedef struct {
    const char *flag, *key;
    bool (*parse)(const char *text, int64_t *amount, GError **error);
    char *(*format)(int64_t amount);
} Amount;

/* Puts in @container the lower of what was @asked for and the @limit, either of which may be NULL. */
static void grant(json_t *container, const Amount *amount, const char *asked, const char *limit)
{
    int64_t wanted = INT64_MAX, most = INT64_MAX;
    amount->parse(asked ?: "", &wanted, NULL);
    amount->parse(limit ?: "", &most, NULL);
    if (asked || limit)
        vr_json_put(container, amount->key, json_integer(MIN(wanted, most)));
    if (!asked || wanted <= most)
        return;
    g_autofree char *granted = amount->format(most);
    json_array_append_new(
        json_object_get(container, "notes"),
        json_sprintf("%s %s is capped at the cloud's limit of %s", amount->flag, asked, granted));
}

json_t *vr_cloud_container(const json_t *spec, const json_t *request, GError **error)
{
    const json_t *limits = json_object_get(spec, "limits");
    const char *network = vr_json_str(request, "network");
    if (network && !vr_str_equal(network, "none") &&
        !vr_json_contains(json_object_get(limits, "networks"), network)) {
        g_autofree char *named = vr_json_join(json_object_get(limits, "networks"), ", ");
        vr_fail(error, VR_ERROR_FORBIDDEN,
                "--network %s is not allowed; use none%s%s, or ask an admin to add it to the cloud's "
                "spec.limits.networks",
                network, *named ? ", " : "", named);
        return NULL;
    }
    json_t *container = json_pack(
        "{ss* ss* sI s[]}", "image", vr_json_str(request, "image") ?: vr_json_str(spec, "defaultImage"),
        "network", network, "timeoutMs", (json_int_t)VR_RUN_DEFAULT_TIMEOUT, "notes");
    grant(container, &(Amount){"--timeout", "timeoutMs", vr_duration_parse, vr_duration_format},
          vr_json_str(request, "timeout"), vr_json_str(limits, "timeout"));
    grant(container, &(Amount){"--cpu", "cpuMillis", vr_cpu_parse, vr_cpu_format},
          vr_json_str(request, "cpu"), vr_json_str(limits, "cpu"));
    grant(container, &(Amount){"--memory", "memory", vr_bytes_parse, vr_bytes_format},
          vr_json_str(request, "memory"), vr_json_str(limits, "memory"));
    int64_t most_memory = INT64_MAX;
    vr_bytes_parse(vr_json_text(limits, "memory"), &most_memory, NULL);
    vr_json_put(container, "memoryIsCapped",
                vr_json_int(container, "memory") == most_memory ? json_true() : NULL);
    /* Without swap, a build that outgrows its memory ends at once instead of crawling. */
    if (vr_json_at(request, "memorySwap") || !vr_json_at(request, "memory"))
        grant(container, &(Amount){"--memory-swap", "memorySwap", vr_bytes_parse, vr_bytes_format},
              vr_json_str(request, "memorySwap"),
              vr_json_str(limits, "memorySwap") ?: vr_json_str(limits, "memory"));
    else
        vr_json_put(container, "memorySwap", json_incref(json_object_get(container, "memory")));
    return container;
}
