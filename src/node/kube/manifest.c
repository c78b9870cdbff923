#include <string.h>

#include "kube_private.h"
#include "varroa/base/text.h"
#include "varroa/kube/diagnosis.h"
#include "varroa/model/image.h"
#include "varroa/model/quantity.h"
#include "varroa/model/side_service.h"

/* Kubernetes expands "$(" and "$$" in a command, so these have neither. */
#define IDLE_SCRIPT "trap 'exit 0' TERM; " VR_IDLE_SCRIPT
#define BUILDER_SCRIPT ": >" VR_POD_OWNER_FILE "; "
#define MIRROR_SCRIPT "tail -c +1 -F \"$0\" 2>/dev/null & "
#define NO_MIRROR_SCRIPT                                                                                     \
    "echo 'This run may print credentials, so its output is only in its own, masked log.'; "
#define NETWORK_SCRIPT                                                                                       \
    "nft 'add table inet varroa; add chain inet varroa out { type filter hook output priority 0; policy "    \
    "drop; }; "                                                                                              \
    "add chain inet varroa in { type filter hook input priority 0; policy drop; }; "                         \
    "add rule inet varroa out oifname lo accept; add rule inet varroa in iifname lo accept'"
#define LOGIN_MARK "made"

/* Makes it if it is missing. */
static json_t *list_at(json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_array());
    return json_object_get(object, key);
}

static json_t *size_at(const json_t *settings, const char *path)
{
    int64_t bytes = 0;
    vr_bytes_parse(vr_json_text(settings, path), &bytes, NULL);
    g_autofree char *text = vr_bytes_format(bytes);
    return json_string(text);
}

static json_t *builder_for(const json_t *settings, const VrContainerSpec *container_spec)
{
    const char *step = container_spec->mirrored_step;
    g_autofree char *cpu = vr_cpu_format(container_spec->grant.cpu_millis),
                    *memory = vr_bytes_format(container_spec->grant.memory);
    g_autofree char *output = g_strconcat(VR_CONTAINER_ROOT "/.varroa/" VR_CONTAINER_NODE "/",
                                          container_spec->run_id, "/", step, "/out", NULL);
    json_auto_t *amounts = json_pack("{ss ss so}", "cpu", cpu, "memory", memory, "ephemeral-storage",
                                     size_at(settings, "defaultResources.ephemeralStorage"));
    return json_pack("{ss ss s[ssss*] s{sO sO}}", "name", VR_POD_BUILDER, "image",
                     container_spec->grant.image ?: "", "command", "sh", "-c",
                     step ? BUILDER_SCRIPT MIRROR_SCRIPT IDLE_SCRIPT
                          : BUILDER_SCRIPT NO_MIRROR_SCRIPT IDLE_SCRIPT,
                     step ? output : NULL, "resources", "requests", amounts, "limits", amounts);
}

static void use_helper_image(json_t *container, const json_t *settings, const char *script)
{
    json_object_update_new(
        container, json_pack("{sO s[sss] ss}", "image", json_object_get(settings, "helperImage"), "command",
                             "sh", "-c", script, "terminationMessagePolicy", "FallbackToLogsOnError"));
}

/* It asks for no CPU, so that a build may have all of a node's. */
json_t *vr_kube_trusted_container(const json_t *settings, const char *name, const char *script,
                                  json_t *capabilities)
{
    json_t *container =
        json_pack("{ss s{s{ss ss ss} s{ss ss ss}} s{si sb s{s[s] so}}}", "name", name, "resources",
                  "requests", "cpu", "0", "memory", "16Mi", "ephemeral-storage", "0", "limits", "cpu", "1",
                  "memory", "256Mi", "ephemeral-storage", "64Mi", "securityContext", "runAsUser", 0,
                  "allowPrivilegeEscalation", false, "capabilities", "drop", "ALL", "add", capabilities);
    use_helper_image(container, settings, script);
    return container;
}

static char *secret_key(const char *container, const char *variable)
{
    return g_strjoin(".", container, variable, NULL);
}

static void add_services(json_t *spec, const VrContainerSpec *container_spec)
{
    g_autofree char *secret = vr_kube_job_name(container_spec);
    size_t index;
    json_t *service, *value;
    json_array_foreach (container_spec->grant.services, index, service) {
        json_t *container = json_deep_copy(service);
        const char *name = vr_json_text(service, "name"), *variable;
        json_object_foreach (json_object_get(container_spec->secrets, name), variable, value) {
            g_autofree char *key = secret_key(name, variable);
            json_array_append_new(list_at(container, "env"),
                                  json_pack("{ss s{s{ss ss}}}", "name", variable, "valueFrom", "secretKeyRef",
                                            "name", secret, "key", key));
        }
        json_array_append_new(json_object_get(spec, "containers"), container);
    }
    if (container_spec->grant.services)
        json_array_append_new(list_at(spec, "hostAliases"),
                              json_pack("{ss so}", "ip", "127.0.0.1", "hostnames",
                                        vr_side_service_names(container_spec->grant.services)));
}

static json_t *spec_for_image(const json_t *settings, const VrContainerSpec *container_spec)
{
    json_t *spec =
        json_pack("{s[oo]}", "containers", builder_for(settings, container_spec),
                  vr_kube_trusted_container(settings, VR_POD_HELPER, IDLE_SCRIPT,
                                            json_pack("[sss]", "CHOWN", "DAC_OVERRIDE", "FOWNER")));
    if (container_spec->grant.network)
        json_array_append_new(
            list_at(spec, "initContainers"),
            vr_kube_trusted_container(settings, "network", NETWORK_SCRIPT, json_pack("[s]", "NET_ADMIN")));
    return spec;
}

static json_t *spec_for_template(const json_t *settings, const VrContainerSpec *container_spec)
{
    json_t *spec = json_deep_copy(vr_json_at(container_spec->grant.pod, "spec"));
    json_t *agent = vr_pod_find(json_object_get(spec, "containers"), "name", VR_POD_AGENT);
    use_helper_image(agent, settings, IDLE_SCRIPT);
    json_object_del(agent, "terminationMessagePolicy"); /* it has the template's environment */
    if (!vr_json_at(spec, "securityContext.runAsUser") && !vr_json_at(agent, "securityContext.runAsUser"))
        vr_json_put(agent, "securityContext.runAsUser", json_integer(VR_POD_AGENT_ID));
    if (!vr_json_at(spec, "securityContext.runAsGroup") && !vr_json_at(agent, "securityContext.runAsGroup"))
        vr_json_put(agent, "securityContext.runAsGroup", json_integer(VR_POD_AGENT_ID));
    json_object_update_missing_new(spec, json_pack("{s{}}", "securityContext"));
    json_array_append_new(list_at(json_object_get(spec, "securityContext"), "supplementalGroups"),
                          json_integer(VR_POD_AGENT_ID));
    if (vr_json_at(spec, "serviceAccountName") || vr_json_at(spec, "serviceAccount"))
        json_object_update_missing_new(spec, json_pack("{sb}", "automountServiceAccountToken", true));
    return spec;
}

json_t *vr_kube_mount(json_t *container, const char *volume, const char *path)
{
    if (!vr_pod_find(list_at(container, "volumeMounts"), "mountPath", path))
        json_array_append_new(list_at(container, "volumeMounts"),
                              json_pack("{ss ss}", "name", volume, "mountPath", path));
    return vr_pod_find(json_object_get(container, "volumeMounts"), "mountPath", path);
}

static void add_volumes(json_t *spec, const json_t *settings, const json_t *containers, const json_t *helper)
{
    json_t *volumes = list_at(spec, "volumes");
    if (!vr_pod_find(volumes, "name", VR_POD_WORKSPACE))
        json_array_append_new(volumes, json_pack("{ss s{so}}", "name", VR_POD_WORKSPACE, "emptyDir",
                                                 "sizeLimit", size_at(settings, "workspaceSizeLimit")));
    size_t index, claim_index;
    json_t *container, *claim;
    json_array_foreach (containers, index, container)
        vr_kube_mount(container, VR_POD_WORKSPACE, VR_CONTAINER_ROOT);
    json_array_foreach (json_object_get(settings, "volumeClaims"), claim_index, claim) {
        /* A pod that has one claim as two volumes never starts. */
        const char *claim_name = vr_json_text(claim, "claimName");
        const json_t *present = vr_pod_find(volumes, "persistentVolumeClaim.claimName", claim_name);
        g_autofree char *name =
            g_strdup(vr_json_str(present, "name")) ?: g_strdup_printf("varroa-claim-%zu", claim_index);
        if (!present)
            json_array_append_new(volumes, json_pack("{ss s{ss}}", "name", name, "persistentVolumeClaim",
                                                     "claimName", claim_name));
        json_array_foreach (containers, index, container) {
            if (container != helper)
                vr_kube_mount(container, name, vr_json_text(claim, "mountPath"));
        }
    }
}

static void add_auth(json_t *auths, const char *name, json_t *login)
{
    g_auto(VrImage) image = {0};
    if (login && vr_image_parse(name, &image, NULL))
        json_object_set(
            auths, vr_str_equal(image.registry, "docker.io") ? "https://index.docker.io/v1/" : image.registry,
            login);
}

/* The run's own logins, by registry, as in Docker's config.json. */
static json_t *auths_of(const VrContainerSpec *container_spec)
{
    json_t *auths = json_object(), *access;
    const char *image;
    add_auth(auths, container_spec->grant.image, container_spec->access.login);
    json_object_foreach (container_spec->image_access, image, access)
        add_auth(auths, image, json_object_get(access, "login"));
    return auths;
}

bool vr_kube_needs_secret(const VrContainerSpec *container_spec)
{
    json_auto_t *auths = auths_of(container_spec);
    return json_object_size(auths) > 0 || container_spec->secrets;
}

/* The run's Secret is made after its Job, which owns it. Mounting an empty key of it keeps the node from
 * pulling before it is there. */
static void add_logins(json_t *spec, const json_t *settings, const VrContainerSpec *container_spec)
{
    g_autofree char *own = vr_kube_job_name(container_spec);
    if (vr_kube_needs_secret(container_spec)) {
        json_array_append_new(list_at(spec, "imagePullSecrets"), json_pack("{ss}", "name", own));
        json_array_append_new(list_at(spec, "volumes"),
                              json_pack("{ss s{ss s[{ss ss}]}}", "name", "varroa-login", "secret",
                                        "secretName", own, "items", "key", LOGIN_MARK, "path", LOGIN_MARK));
        vr_kube_mount(json_array_get(json_object_get(spec, "containers"), 0), "varroa-login",
                      "/var/run/varroa-login");
    }
    size_t index;
    json_t *name;
    json_array_foreach (json_object_get(settings, "imagePullSecrets"), index, name)
        json_array_append_new(list_at(spec, "imagePullSecrets"), json_pack("{sO}", "name", name));
}

static bool guards(const VrContainerSpec *container_spec, const char *image)
{
    if (container_spec->guarded_images)
        return g_strv_contains((const char *const *)container_spec->guarded_images, image);
    return vr_json_bool(json_object_get(container_spec->image_access, image), "guarded") ||
           (container_spec->access.is_guarded && vr_str_equal(image, container_spec->grant.image));
}

/* A node that has a guarded image must still ask the registry whether this pod may have it. */
static void set_pull_policy(json_t *container, const json_t *settings, const VrContainerSpec *container_spec)
{
    const char *usual = vr_json_text(settings, "imagePullPolicy"), *image = vr_json_text(container, "image");
    bool is_guarded = guards(container_spec, image);
    if (!vr_str_equal(usual, "IfNotPresent") || is_guarded || !vr_json_at(container, "imagePullPolicy"))
        vr_json_put_str(container, "imagePullPolicy",
                        is_guarded && !vr_str_equal(usual, "Never") ? "Always" : usual);
}

char *vr_kube_job_name(const VrContainerSpec *container_spec)
{
    return g_strconcat("varroa-", container_spec->run_id, NULL);
}

json_t *vr_kube_pod_spec(const json_t *settings, const VrContainerSpec *container_spec)
{
    bool is_template = container_spec->grant.pod != NULL;
    json_t *spec = (is_template ? spec_for_template : spec_for_image)(settings, container_spec);
    json_auto_t *pod = json_pack("{sO}", "spec", spec), *containers = vr_pod_containers(pod);
    add_volumes(spec, settings, containers, is_template ? NULL : json_array_get(containers, 1));
    add_services(spec, container_spec); /* which have none of the build's files */
    json_auto_t *all = vr_pod_containers(pod);
    for (size_t i = 0; i < json_array_size(all); i++)
        set_pull_policy(json_array_get(all, i), settings, container_spec);
    add_logins(spec, settings, container_spec);

    json_object_update_missing_new(
        spec, json_pack("{ss sb sb si s{} sO*}", "restartPolicy", "Never", "automountServiceAccountToken",
                        false, "enableServiceLinks", false, "terminationGracePeriodSeconds", 1,
                        "nodeSelector", "serviceAccountName",
                        json_object_get(spec, "serviceAccount")
                            ?: json_object_get(settings, "workloadServiceAccount")));
    json_object_update(json_object_get(spec, "nodeSelector"), json_object_get(settings, "nodeSelector"));
    json_array_extend(list_at(spec, "tolerations"), json_object_get(settings, "tolerations"));
    if (!vr_json_at(spec, "securityContext.seccompProfile"))
        vr_json_put_str(spec, "securityContext.seccompProfile.type", "RuntimeDefault");
    return spec;
}

json_t *vr_kube_job(const VrPod *pod)
{
    const json_t *settings = pod->settings;
    const VrContainerSpec *container_spec = pod->container_spec;
    json_auto_t *labels =
        json_pack("{ss ss}", "app.kubernetes.io/managed-by", "varroa", VR_LABEL_RUN, container_spec->run_id);
    vr_owner_mark(pod->cluster->owner, container_spec->team, container_spec->team_uid,
                  container_spec->placement, labels);
    json_t *metadata = json_pack("{so s{ss}}", "labels", json_copy(labels), "annotations",
                                 "cluster-autoscaler.kubernetes.io/safe-to-evict", "false");
    json_object_update_missing(json_object_get(metadata, "labels"),
                               vr_json_at(container_spec->grant.pod, "metadata.labels"));
    json_object_update(json_object_get(metadata, "annotations"),
                       vr_json_at(container_spec->grant.pod, "metadata.annotations"));
    /* The last resort, for a Job whose cell never comes back. */
    int64_t lifetime =
        container_spec->grant.timeout_ms / 1000 + vr_json_int(settings, "podStartTimeoutSeconds") +
        vr_json_int(settings, "activeDeadlineGraceSeconds") +
        2 * vr_json_int(settings, "resultCollectionTimeoutSeconds"); /* to find files, and to fetch them */
    for (size_t i = 0; i < json_array_size(container_spec->grant.readiness); i++)
        lifetime += vr_json_int(json_array_get(container_spec->grant.readiness, i), "timeoutMs") / 1000;
    return json_pack("{ss ss s{ss sO} s{si sI sO s{so sO}}}", "apiVersion", "batch/v1", "kind", "Job",
                     "metadata", "name", pod->job, "labels", labels, "spec", "backoffLimit", 0,
                     "activeDeadlineSeconds", (json_int_t)lifetime, "ttlSecondsAfterFinished",
                     json_object_get(settings, "jobTtlSeconds"), "template", "metadata", metadata, "spec",
                     pod->spec);
}

json_t *vr_kube_run_secret(const json_t *job, const VrContainerSpec *container_spec)
{
    json_auto_t *config = json_pack("{so}", "auths", auths_of(container_spec));
    char *text = vr_json_dump(config, JSON_COMPACT);
    const char *name = vr_json_text(job, "metadata.name");
    json_t *secret = json_pack(
        "{ss s{ss s[{ss ss ss ss}]} s{ss ss}}", "type", "kubernetes.io/dockerconfigjson", "metadata", "name",
        name, "ownerReferences", "apiVersion", "batch/v1", "kind", "Job", "name", name, "uid",
        vr_json_text(job, "metadata.uid"), "stringData", ".dockerconfigjson", text, LOGIN_MARK, "");
    vr_secret_free(text);
    const char *container, *variable;
    json_t *variables, *value;
    json_object_foreach (container_spec->secrets, container, variables) {
        json_object_foreach (variables, variable, value) {
            g_autofree char *key = secret_key(container, variable);
            json_object_set(json_object_get(secret, "stringData"), key, value);
        }
    }
    return secret;
}
