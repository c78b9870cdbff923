#include "varroa/model/side_service.h"

#include <string.h>

#include "cloud_private.h"
#include "varroa/base/text.h"
#include "varroa/model/image.h"
#include "varroa/model/names.h"
#include "varroa/model/quantity.h"

#define MAX_NAME_LENGTH 40
#define MAX_TEXT_BYTES 65536

static bool check_name(const char *text, GError **error)
{
    if (!vr_check_dns_label(text, error))
        return false;
    if (g_ascii_isalpha(*text) && strlen(text) <= MAX_NAME_LENGTH && !vr_str_equal(text, "localhost"))
        return true;
    return vr_fail(error, VR_ERROR_INVALID,
                   "must start with a letter, have at most %d characters, and not be localhost",
                   MAX_NAME_LENGTH);
}

const VrField vr_side_service_fields[] = {
    {"name", VR_FIELD_STRING, "It is the host name by which the command reaches it.", .required = true,
     .check = check_name},
    {"image", VR_FIELD_STRING, "It is the service's image.", .required = true, .check = vr_check_image},
    {"imageCredential", VR_FIELD_STRING, "The Secret to pull it with.", .check = vr_check_dns_subdomain},
    {"args", VR_FIELD_LIST, "Arguments for the image's entry point.", .most = 256,
     .max_bytes = MAX_TEXT_BYTES},
    {"env", VR_FIELD_MAP, "Its variables.", .most = 256, .max_bytes = MAX_TEXT_BYTES,
     .check_key = vr_check_environment_name},
    {"credentials", VR_FIELD_MAP, "Its variables, and the Secrets bound to them.", .most = 32,
     .check = vr_check_dns_subdomain, .check_key = vr_check_variable_name},
    {"port", VR_FIELD_INTEGER, "It is ready once this TCP port is open.", .least = 1, .most = 65535},
    {"ready", VR_FIELD_STRING, "It is ready once this shell command succeeds in its container.",
     .max_bytes = 4096},
    {"timeout", VR_FIELD_STRING, "How long it may take to be ready. By default, 2m.", .check = vr_check_span},
    {"cpu", VR_FIELD_QUANTITY, "Its CPUs.", .check = vr_check_cpu},
    {"memory", VR_FIELD_QUANTITY, "Its memory.", .check = vr_check_memory},
    {0},
};

static bool share_a_registry(const json_t *first, const json_t *second)
{
    g_auto(VrImage) one = {0}, other = {0};
    return vr_image_parse(vr_json_text(first, "image"), &one, NULL) &&
           vr_image_parse(vr_json_text(second, "image"), &other, NULL) &&
           vr_str_equal(one.registry, other.registry);
}

/* @earlier is another service, or the request. */
static bool check_pair(const json_t *service, const json_t *earlier, const char *field, GError **error)
{
    const char *login = vr_json_str(service, "imageCredential");
    if (vr_json_same(vr_json_at(service, "name"), vr_json_at(earlier, "name")))
        return vr_fail_field(error, field, "has the name of an earlier service; give each its own");
    if (vr_json_at(service, "port") && vr_json_int(service, "port") == vr_json_int(earlier, "port"))
        return vr_fail_field(
            error, field,
            "has the port of an earlier service, and they share one address; make one listen "
            "on another");
    if (login && !vr_str_equal(vr_json_str(earlier, "imageCredential") ?: login, login) &&
        share_a_registry(service, earlier))
        return vr_fail_field(error, field, "names a second login for one registry; keep one of the two");
    return true;
}

static bool check_variables(const json_t *service, const char *field, GError **error)
{
    const char *variable;
    json_t *id;
    json_object_foreach (json_object_get(service, "credentials"), variable, id) {
        if (json_object_get(json_object_get(service, "env"), variable))
            return vr_fail_field(error, field,
                                 "sets %s and also binds it to a credential; keep one of the two", variable);
    }
    return true;
}

bool vr_side_services_check(const json_t *request, GError **error)
{
    json_t *services = json_object_get(request, "services"), *service;
    size_t index;
    json_array_foreach (services, index, service) {
        g_autofree char *field = g_strdup_printf("services[%zu]", index);
        if (!check_variables(service, field, error) || !check_pair(service, request, field, error))
            return false;
        for (size_t earlier = 0; earlier < index; earlier++) {
            if (!check_pair(service, json_array_get(services, earlier), field, error))
                return false;
        }
    }
    return true;
}

/* --- What a cloud makes of them. */

/* In a Pod's container "$(" starts a reference to a variable, and "$$" stands for "$". */
static json_t *literal(const json_t *text)
{
    g_autoptr(GString) escaped = g_string_new(json_string_value(text));
    g_string_replace(escaped, "$", "$$", 0);
    return json_string(escaped->str);
}

static json_t *container_for(const json_t *service)
{
    json_t *variables = json_array(), *args = json_array(), *value;
    const char *name;
    size_t index;
    json_object_foreach (json_object_get(service, "env"), name, value)
        json_array_append_new(variables, json_pack("{ss so}", "name", name, "value", literal(value)));
    json_array_foreach (json_object_get(service, "args"), index, value)
        json_array_append_new(args, literal(value));
    return json_pack("{ss+ sO so so s{s{sO* sO*}}}", "name", VR_SIDE_SERVICE_PREFIX,
                     vr_json_text(service, "name"), "image", vr_json_at(service, "image"), "env", variables,
                     "args", args, "resources", "limits", "cpu", vr_json_at(service, "cpu"), "memory",
                     vr_json_at(service, "memory"));
}

/* These open another port first, or the usual one before they can answer. */
static const struct {
    const char *image; /* a pattern for the last part of its name */
    int port;
    const char *ready;
} well_known[] = {
    {"postgres|postgresql|postgis|pgvector", .ready = "pg_isready -q -h 127.0.0.1"},
    {"mysql|mariadb", 3306},
    {"rabbitmq", 5672},
    {"elasticsearch|opensearch", 9200},
};

static void assume_readiness(const json_t *service, int64_t *port, const char **ready)
{
    g_auto(VrImage) image = {0};
    if (!vr_image_parse(vr_json_text(service, "image"), &image, NULL))
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(well_known); i++) {
        g_autofree char *pattern = g_strdup_printf("/(%s)$", well_known[i].image);
        if (g_regex_match_simple(pattern, image.repository, 0, 0)) {
            *port = well_known[i].port;
            *ready = well_known[i].ready;
        }
    }
}

static json_t *readiness_of(const json_t *service)
{
    int64_t port = vr_json_int(service, "port"), timeout_ms = VR_READINESS_TIMEOUT;
    const char *ready = vr_json_str(service, "ready");
    if (!port && !ready)
        assume_readiness(service, &port, &ready);
    vr_duration_parse(vr_json_text(service, "timeout"), &timeout_ms, NULL);
    return json_pack("{ss+ sI so* sI}", "container", VR_SIDE_SERVICE_PREFIX, vr_json_text(service, "name"),
                     "port", (json_int_t)port, "command",
                     ready ? json_pack("[sss]", "sh", "-c", ready) : NULL, "timeoutMs",
                     (json_int_t)timeout_ms);
}

static json_t *builder_for(const json_t *request, const VrContainerGrant *grant)
{
    g_autofree char *cpu = vr_json_at(request, "cpu") ? vr_cpu_format(grant->cpu_millis) : NULL;
    g_autofree char *memory = vr_json_at(request, "memory") ? vr_bytes_format(grant->memory) : NULL;
    return json_pack("{s{s{ss* ss*}}}", "resources", "limits", "cpu", cpu, "memory", memory);
}

bool vr_side_services_grant(const json_t *spec, const json_t *request, VrContainerGrant *grant, json_t *notes,
                            GError **error)
{
    json_auto_t *containers = json_pack("[o]", builder_for(request, grant));
    json_auto_t *pod = json_pack("{s{sO}}", "spec", "containers", containers);
    size_t index;
    json_t *service;
    grant->readiness = json_array();
    json_array_foreach (json_object_get(request, "services"), index, service) {
        json_array_append_new(containers, container_for(service));
        json_array_append_new(grant->readiness, readiness_of(service));
    }
    if (!vr_pod_limit(spec, pod, notes, error))
        return false;

    const json_t *share = vr_json_at(json_array_get(containers, 0), "resources.limits");
    int64_t swap = grant->memory_swap - grant->memory;
    vr_cpu_parse(vr_json_text(share, "cpu"), &grant->cpu_millis, NULL);
    vr_bytes_parse(vr_json_text(share, "memory"), &grant->memory, NULL);
    if (grant->memory_swap)
        grant->memory_swap = grant->memory + swap;
    json_array_remove(containers, 0);
    grant->services = json_incref(containers);
    return true;
}

json_t *vr_side_service_names(const json_t *services)
{
    json_t *names = json_array(), *container;
    size_t index;
    json_array_foreach (services, index, container)
        json_array_append_new(names,
                              json_string(vr_json_text(container, "name") + strlen(VR_SIDE_SERVICE_PREFIX)));
    return names;
}
