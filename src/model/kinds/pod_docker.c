/* The part of a pod that means something on a Docker engine. The rest is refused by name. */
#include <string.h>

#include "cloud_private.h"
#include "varroa/base/text.h"
#include "varroa/model/names.h"
#include "varroa/model/quantity.h"

/* A path has no numbers in it, and "initContainers" counts as "containers". */
#define CONTAINER "spec.containers."
#define PROBE CONTAINER "(readiness|startup)Probe"
#define SECURITY "spec.(containers.)?securityContext"

/* Each of their fields is looked at in turn. */
static const char parents[] = "metadata|spec|spec.containers|" CONTAINER "(env|volumeMounts|ports)|" CONTAINER
                              "resources(.requests|.limits)?|" PROBE "|" SECURITY "|spec.volumes";
static const char supported[] =
    "apiVersion|kind|metadata.(name|generateName|labels)|spec.(hostAliases|hostname|activeDeadlineSeconds)"
    "|" CONTAINER "(name|image|imagePullPolicy|command|args|workingDir|restartPolicy|tty|stdin)|" CONTAINER
    "env.(name|value)|" CONTAINER "volumeMounts.(name|mountPath|readOnly)|" CONTAINER
    "ports.(name|protocol|containerPort)|" CONTAINER "resources.(requests|limits).(cpu|memory)|" PROBE
    ".(exec|tcpSocket|[a-zA-Z]+Seconds|[a-z]+Threshold)|" SECURITY
    ".(runAsUser|runAsGroup|runAsNonRoot|fsGroup|supplementalGroups|privileged|capabilities|"
    "readOnlyRootFilesystem|allowPrivilegeEscalation)|spec.volumes.(name|emptyDir|hostPath|"
    "persistentVolumeClaim)";

static bool matches(const char *patterns, const char *path)
{
    g_autofree char *whole = g_strdup_printf("\\A(%s)\\z", patterns);
    return g_regex_match_simple(whole, path, 0, 0);
}

static bool asks_for_nothing(const json_t *value)
{
    if (json_is_array(value) || json_is_object(value))
        return json_array_size(value) + json_object_size(value) == 0;
    return json_is_false(value) || json_is_null(value);
}

typedef struct {
    const json_t *ignored;
    json_t *notes;
} Sieve;

static bool sift(const Sieve *sieve, json_t *parent, const char *path, const char *shown, GError **error);

/* False, with no error, if the field is to be dropped. */
static bool keeps(const Sieve *sieve, const char *key, json_t *value, const char *path, const char *shown,
                  GError **error)
{
    if (matches(supported, path))
        return true;
    if (matches(parents, path))
        return sift(sieve, value, path, shown, error);
    /* An engine confines each container with its default profile anyway. */
    bool is_usual =
        vr_str_equal(key, "seccompProfile") && vr_str_equal(vr_json_str(value, "type"), "RuntimeDefault");
    if (is_usual || asks_for_nothing(value))
        return false;
    if (!vr_json_contains(sieve->ignored, key))
        return vr_fail_field(error, shown,
                             "has no meaning on a Docker cloud; remove it, use a Kubernetes cloud, or ask an "
                             "admin to add %.63s to the cloud's spec.docker.ignoredPodFields",
                             key);
    json_array_append_new(sieve->notes,
                          json_sprintf("The pod's %s is left out, as the cloud is set to do", shown));
    return false;
}

static bool sift(const Sieve *sieve, json_t *parent, const char *path, const char *shown, GError **error)
{
    size_t index;
    json_t *value;
    json_array_foreach (parent, index, value) {
        const char *name = vr_json_str(value, "name");
        g_autofree char *item =
            name ? g_strdup_printf("%s[%.63s]", shown, name) : g_strdup_printf("%s[%zu]", shown, index);
        if (!sift(sieve, value, path, item, error))
            return false;
    }
    const char *key;
    void *next;
    json_object_foreach_safe (parent, next, key, value) {
        g_autofree char *inner =
            vr_field_path(path, vr_str_equal(key, "initContainers") ? "containers" : key);
        g_autofree char *field = vr_field_path(shown, key);
        g_autoptr(GError) fault = NULL;
        if (!keeps(sieve, key, value, inner, field, &fault))
            json_object_del(parent, key);
        if (fault) {
            g_propagate_error(error, g_steal_pointer(&fault));
            return false;
        }
    }
    return true;
}

/* An engine splits a mount's description at some characters, so a path could otherwise add options to it. */
static bool is_plain_path(const char *path)
{
    return *path == '/' && g_regex_match_simple("\\A[^,:=\"[:cntrl:]]+\\z", path, 0, 0);
}

static bool check_volume(const json_t *volume, GError **error)
{
    g_autofree char *field = g_strdup_printf("spec.volumes[%.63s]", vr_json_text(volume, "name"));
    const char *medium = vr_json_text(volume, "emptyDir.medium");
    if (!vr_check_dns_label(vr_json_text(volume, "name"), NULL))
        return vr_fail_field(error, field, "needs a name of lower-case letters, digits and dashes");
    if (json_object_size(volume) > 2)
        return vr_fail_field(error, field, "has more than one source; keep one");
    if (vr_json_at(volume, "hostPath.path") && !is_plain_path(vr_json_text(volume, "hostPath.path")))
        return vr_fail_field(error, field, "its hostPath must be absolute, with none of , : = and \"");
    if (vr_str_equal(vr_json_str(volume, "hostPath.type"), "FileOrCreate"))
        return vr_fail_field(error, field, "a Docker cloud cannot make a hostPath's file; use the type File");
    if (*medium && !vr_str_equal(medium, "Memory"))
        return vr_fail_field(error, field,
                             "its medium has no meaning on a Docker cloud; use Memory, or none");
    int64_t size;
    const char *limit = vr_json_str(volume, "emptyDir.sizeLimit");
    if (limit && (!*medium || !vr_bytes_parse(limit, &size, NULL)))
        return vr_fail_field(
            error, field,
            "on a Docker cloud, a sizeLimit must be a size such as 1Gi, with the medium Memory");
    return true;
}

static bool check_container(const json_t *pod, const json_t *container, GError **error)
{
    g_autofree char *field = g_strdup_printf("spec.containers[%.63s]", vr_json_text(container, "name"));
    size_t index;
    json_t *each;
    json_array_foreach (json_object_get(container, "volumeMounts"), index, each) {
        const char *name = vr_json_text(each, "name");
        if (!is_plain_path(vr_json_text(each, "mountPath")))
            return vr_fail_field(error, field, "each mountPath must be absolute, with none of , : = and \"");
        if (!vr_str_equal(name, VR_POD_WORKSPACE) &&
            !vr_pod_find(vr_json_at(pod, "spec.volumes"), "name", name))
            return vr_fail_field(error, field, "mounts \"%.63s\", which spec.volumes lacks; add it", name);
    }
    json_array_foreach (json_object_get(container, "env"), index, each) {
        g_autoptr(GError) fault = NULL;
        if (!vr_check_environment_name(vr_json_text(each, "name"), &fault))
            return vr_fail_field(error, field, "each variable's name %s", fault->message);
    }
    return true;
}

static bool check_aliases(const json_t *aliases, GError **error)
{
    bool is_good = !aliases || json_is_array(aliases);
    size_t index, each;
    json_t *alias, *name;
    json_array_foreach (aliases, index, alias) {
        is_good &= g_hostname_is_ip_address(vr_json_text(alias, "ip"));
        json_array_foreach (json_object_get(alias, "hostnames"), each, name)
            is_good &= vr_check_dns_subdomain(json_string_value(name) ?: "", NULL);
    }
    return is_good ||
           vr_fail_field(error, "spec.hostAliases", "must list an ip and its hostnames in each entry");
}

/* A probe may name one of its container's ports. 0 if it is neither that nor a number. */
static int64_t port_of(const json_t *container, const json_t *port)
{
    const json_t *named =
        vr_pod_find(json_object_get(container, "ports"), "name", json_string_value(port) ?: "");
    int64_t number = named ? vr_json_int(named, "containerPort") : json_integer_value(port);
    return number >= 1 && number <= 65535 ? number : 0;
}

static int64_t count_at(const json_t *probe, const char *key, int64_t usual)
{
    return CLAMP(vr_json_int(probe, key) ?: usual, 0, 3600);
}

static bool add_readiness(const json_t *container, const char *key, json_t *readiness, GError **error)
{
    const json_t *probe = json_object_get(container, key);
    json_t *command = vr_json_at(probe, "exec.command");
    int64_t port = port_of(container, vr_json_at(probe, "tcpSocket.port"));
    if (!vr_json_at(probe, "exec") && !vr_json_at(probe, "tcpSocket"))
        return true;
    g_autofree char *field =
        g_strdup_printf("spec.containers[%.63s].%s", vr_json_text(container, "name"), key);
    if (!port && json_array_size(command) == 0)
        return vr_fail_field(error, field, "needs a command, or a port's number or name");
    int64_t seconds = count_at(probe, "initialDelaySeconds", 0) +
                      count_at(probe, "periodSeconds", 10) * count_at(probe, "failureThreshold", 3);
    json_array_append_new(readiness,
                          json_pack("{sO sI sO* sI}", "container", json_object_get(container, "name"), "port",
                                    (json_int_t)port, "command", command, "timeoutMs",
                                    (json_int_t)CLAMP(seconds * VR_SECOND, VR_READINESS_TIMEOUT, VR_HOUR)));
    return true;
}

static bool check_values(const json_t *pod, json_t *readiness, GError **error)
{
    json_auto_t *containers = vr_pod_containers(pod);
    size_t index;
    json_t *each;
    json_array_foreach (vr_json_at(pod, "spec.volumes"), index, each) {
        if (!check_volume(each, error))
            return false;
    }
    json_array_foreach (vr_json_at(pod, "spec.initContainers"), index, each) {
        bool is_probed = vr_json_at(each, "startupProbe") || vr_json_at(each, "readinessProbe");
        if (is_probed && !vr_json_at(each, "restartPolicy"))
            return vr_fail_field(
                error, "spec.initContainers",
                "one with a probe needs restartPolicy: Always; add that, or remove the probe");
    }
    json_array_foreach (containers, index, each) {
        if (!check_container(pod, each, error) || !add_readiness(each, "startupProbe", readiness, error) ||
            !add_readiness(each, "readinessProbe", readiness, error))
            return false;
    }
    return check_aliases(vr_json_at(pod, "spec.hostAliases"), error);
}

bool vr_pod_fit_engine(const json_t *spec, VrContainerGrant *grant, json_t *notes, GError **error)
{
    const Sieve sieve = {vr_json_at(spec, "docker.ignoredPodFields"), notes};
    json_t *pod = grant->pod;
    /* With no team this checks only spelling and types, so that a typing error is told as one. */
    json_auto_t *bare = json_pack("{sO*}", "spec", json_object_get(pod, "spec"));
    grant->readiness = json_array();
    if (!vr_pod_judge(spec, NULL, bare, error) || !sift(&sieve, pod, "", "", error) ||
        !check_values(pod, grant->readiness, error))
        return false;
    int64_t deadline = MIN(vr_json_int(pod, "spec.activeDeadlineSeconds"), grant->timeout_ms / VR_SECOND);
    if (deadline > 0)
        grant->timeout_ms = deadline * VR_SECOND;
    vr_json_put_str(vr_pod_find(vr_json_at(pod, "spec.containers"), "name", VR_POD_AGENT), "image",
                    vr_json_str(spec, "docker.helperImage") ?: VR_DOCKER_HELPER_IMAGE);
    return true;
}
