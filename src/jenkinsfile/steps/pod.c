/* Pod templates, as layers of Pod objects. The Cloud merges and judges them. */
#include <string.h>

#include "jenkinsfile/flow.h"
#include "varroa/base/yaml.h"
#include "varroa/model/cloud.h"

#define SLOT_WAIT_MS (INT64_C(24) * 3600 * 1000)

typedef struct {
    int64_t free;   /* how many more pods its instanceCap allows */
    GQueue waiting; /* branches, each of which sleeps until it has been taken from here */
} PodSlots;

struct VrPodTemplate {
    const VrPodTemplate *outer;
    const char *name, *label;
    json_t *request; /* as "pod" in protocol/interpreter.h, but its layers are in the two below */
    json_t *written, *fields;
    bool merges, passes_strategy_on;
    bool takes_any_node; /* that has no label */
    PodSlots *slots;
};

/* Gives null for YAML with nothing in it. */
static json_t *parse_pod(const char *yaml, GError **error)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(yaml, strlen(yaml));
    g_autoptr(GPtrArray) documents = vr_yaml_parse("yaml", bytes, error);
    if (!documents)
        return NULL;
    json_t *pod = documents->len ? ((VrDocument *)documents->pdata[0])->root : json_null();
    if (documents->len > 1 || (documents->len && !json_is_object(pod))) {
        vr_fail(error, VR_ERROR_INVALID, "its yaml must be one Pod");
        return NULL;
    }
    return json_incref(pod);
}

bool vr_pod_check(const json_t *arguments, GError **error)
{
    json_auto_t *pod = parse_pod(vr_json_text(arguments, "yaml"), error);
    json_auto_t *pairs = vr_split_list(vr_json_str(arguments, "nodeSelector"), ",");
    size_t i;
    const json_t *pair;
    json_array_foreach (pairs, i, pair) {
        if (pod && !strchr(json_string_value(pair), '='))
            return vr_fail(error, VR_ERROR_INVALID, "nodeSelector must have the form key=value,key=value");
    }
    return pod != NULL;
}

/* Words parted by spaces, in which quotation marks group and a backslash means nothing. */
static json_t *split_command(const char *line)
{
    json_auto_t *words = json_array();
    for (const char *at = line; *(at += strspn(at, " "));) {
        g_autoptr(GString) word = g_string_new(NULL);
        for (char quote = '\0'; *at && (quote || *at != ' '); at++) {
            if (quote ? *at == quote : *at == '"' || *at == '\'')
                quote = (char)(quote ? '\0' : *at);
            else
                g_string_append_c(word, *at);
        }
        json_array_append_new(words, json_string(word->str));
    }
    return json_array_size(words) ? json_incref(words) : NULL;
}

static void append_at(json_t *object, const char *path, json_t *item)
{
    if (!vr_json_at(object, path))
        vr_json_put(object, path, json_array());
    json_array_append_new(vr_json_at(object, path), item);
}

/* Copies each argument that says something to its place in a Kubernetes object. */
static void copy_fields(json_t *to, const json_t *from, const char *const (*places)[2], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        json_t *value = json_object_get(from, places[i][0]);
        if (value && !json_is_false(value) && !vr_str_equal(json_string_value(value), ""))
            vr_json_put(to, places[i][1], json_incref(value));
    }
}

static void add_variables(json_t *container, const json_t *variables)
{
    size_t i;
    const json_t *variable;
    json_array_foreach (variables, i, variable) {
        const char *name = vr_json_text(variable, "key");
        append_at(container, "env",
                  vr_symbol_is(variable, "secretEnvVar")
                      ? json_pack("{ss s{s{ss ss sb}}}", "name", name, "valueFrom", "secretKeyRef", "name",
                                  vr_json_text(variable, "secretName"), "key",
                                  vr_json_text(variable, "secretKey"), "optional",
                                  vr_json_bool(variable, "optional"))
                      : json_pack("{ss ss}", "name", name, "value", vr_json_text(variable, "value")));
    }
}

static json_t *make_container(const json_t *template)
{
    static const char *const places[][2] = {
        {"name", "name"},
        {"image", "image"},
        {"workingDir", "workingDir"},
        {"ttyEnabled", "tty"},
        {"privileged", "securityContext.privileged"},
        {"runAsUser", "securityContext.runAsUser"},
        {"runAsGroup", "securityContext.runAsGroup"},
        {"resourceRequestCpu", "resources.requests.cpu"},
        {"resourceRequestMemory", "resources.requests.memory"},
        {"resourceRequestEphemeralStorage", "resources.requests.ephemeral-storage"},
        {"resourceLimitCpu", "resources.limits.cpu"},
        {"resourceLimitMemory", "resources.limits.memory"},
        {"resourceLimitEphemeralStorage", "resources.limits.ephemeral-storage"},
    };
    json_t *container = json_object();
    copy_fields(container, template, places, G_N_ELEMENTS(places));
    vr_json_put(container, "command", split_command(vr_json_text(template, "command")));
    vr_json_put(container, "args", split_command(vr_json_text(template, "args")));
    vr_json_put_str(container, "imagePullPolicy",
                    vr_json_bool(template, "alwaysPullImage") ? "Always" : NULL);
    size_t i;
    const json_t *port;
    json_array_foreach (json_object_get(template, "ports"), i, port)
        append_at(container, "ports",
                  json_pack("{ss* sO sO*}", "name", vr_argument_text(port, "name"), "containerPort",
                            json_object_get(port, "containerPort"), "hostPort",
                            vr_json_int(port, "hostPort") ? json_object_get(port, "hostPort") : NULL));
    return container;
}

static json_t *make_volume(const json_t *template, const char *name)
{
    static const char *const places[][2] = {
        {"hostPath", "hostPath.path"},       {"claimName", "persistentVolumeClaim.claimName"},
        {"secretName", "secret.secretName"}, {"defaultMode", "secret.defaultMode"},
        {"configMapName", "configMap.name"}, {"serverAddress", "nfs.server"},
        {"serverPath", "nfs.path"},
    };
    json_t *volume = json_pack("{ss}", "name", name);
    copy_fields(volume, template, places, G_N_ELEMENTS(places));
    if (vr_symbol_is(template, "emptyDirVolume"))
        vr_json_put(volume, "emptyDir",
                    json_pack("{ss*}", "medium", vr_json_bool(template, "memory") ? "Memory" : NULL));
    if (vr_json_bool(template, "optional"))
        vr_json_put(volume, json_object_get(volume, "secret") ? "secret.optional" : "configMap.optional",
                    json_true());
    return volume;
}

/* The last of those that have the same @key. */
static bool is_overridden(const json_t *list, size_t index, const char *key)
{
    for (size_t later = index + 1; later < json_array_size(list); later++) {
        if (vr_str_equal(vr_json_str(json_array_get(list, later), key),
                         vr_json_str(json_array_get(list, index), key)))
            return true;
    }
    return false;
}

/* Jenkins puts the workspace's volume there. It is at VR_CONTAINER_ROOT as well, where steps run. */
static void mount_working_directory(json_t *container)
{
    const char *path = vr_json_str(container, "workingDir");
    if (path && !vr_str_equal(path, VR_CONTAINER_ROOT) &&
        !vr_pod_find(json_object_get(container, "volumeMounts"), "mountPath", path))
        append_at(container, "volumeMounts",
                  json_pack("{ss ss}", "name", VR_POD_WORKSPACE, "mountPath", path));
}

/* The template's variables and volumes go to each container that is given as a containerTemplate, and to the
 * agent's. Those that only YAML names get neither. */
static json_t *make_containers(const json_t *fields)
{
    json_t *layer = json_object(), *template, *item;
    json_auto_t *containers = json_pack("[{ss}]", "name", "jnlp"), *variables = json_array(),
                *volumes = json_array();
    size_t i, j;
    json_array_foreach (fields, i, template) {
        json_array_extend(containers, json_object_get(template, "containers"));
        json_array_extend(variables, json_object_get(template, "envVars"));
        json_array_extend(volumes, json_object_get(template, "volumes"));
    }
    json_auto_t *mounts = json_array();
    json_array_foreach (volumes, i, item) {
        if (is_overridden(volumes, i, "mountPath"))
            continue;
        g_autofree char *name = g_strdup_printf("volume-%zu", json_array_size(mounts));
        append_at(layer, "spec.volumes", make_volume(item, name));
        json_array_append_new(mounts, json_pack("{ss ss sb ss*}", "name", name, "mountPath",
                                                vr_json_text(item, "mountPath"), "readOnly",
                                                vr_json_bool(item, "readOnly"), "subPath",
                                                vr_argument_text(item, "subPath")));
    }
    json_t *layers = json_pack("[o]", layer);
    json_array_foreach (containers, i, template) {
        json_t *container = make_container(template);
        json_auto_t *all = json_copy(variables), *last = json_array();
        json_array_extend(all, json_object_get(template, "envVars"));
        json_array_foreach (all, j, item) {
            if (!is_overridden(all, j, "key"))
                json_array_append(last, item);
        }
        add_variables(container, last);
        vr_json_put(container, "volumeMounts", json_array_size(mounts) ? json_copy(mounts) : NULL);
        mount_working_directory(container);
        if (json_object_size(container) == 1)
            json_decref(container);
        else if (is_overridden(containers, i, "name"))
            json_array_append_new(layers, json_pack("{s{s[o]}}", "spec", "containers", container));
        else
            append_at(layer, "spec.containers", container);
    }
    /* What a later template overrides goes in earlier layers. */
    if (json_object_size(layer))
        json_array_append(layers, layer);
    json_array_remove(layers, 0);
    return layers;
}

static json_t *make_pod(const json_t *template)
{
    static const char *const places[][2] = {
        {"namespace", "metadata.namespace"},
        {"serviceAccount", "spec.serviceAccountName"},
        {"schedulerName", "spec.schedulerName"},
        {"hostNetwork", "spec.hostNetwork"},
        {"runAsUser", "spec.securityContext.runAsUser"},
        {"runAsGroup", "spec.securityContext.runAsGroup"},
    };
    json_t *pod = json_object(), *item;
    json_auto_t *selector = json_object(), *annotations = json_object();
    json_auto_t *pairs = vr_split_list(vr_json_str(template, "nodeSelector"), ",");
    json_auto_t *groups = vr_split_list(vr_json_str(template, "supplementalGroups"), ",");
    size_t i;
    copy_fields(pod, template, places, G_N_ELEMENTS(places));
    if (vr_json_int(template, "activeDeadlineSeconds") > 0)
        vr_json_put(pod, "spec.activeDeadlineSeconds",
                    json_integer(vr_json_int(template, "activeDeadlineSeconds")));
    json_array_foreach (pairs, i, item) {
        g_auto(GStrv) halves = g_strsplit(json_string_value(item), "=", 2);
        json_object_set_new(selector, g_strstrip(halves[0]), json_string(g_strstrip(halves[1])));
    }
    json_array_foreach (groups, i, item) {
        int64_t group;
        append_at(pod, "spec.securityContext.supplementalGroups",
                  vr_text_to_int(json_string_value(item), 0, INT32_MAX, &group) ? json_integer(group)
                                                                                : json_incref(item));
    }
    json_array_foreach (json_object_get(template, "annotations"), i, item)
        json_object_set(annotations, vr_json_text(item, "key"), json_object_get(item, "value"));
    json_array_foreach (json_object_get(template, "imagePullSecrets"), i, item)
        append_at(pod, "spec.imagePullSecrets", json_pack("{sO}", "name", item));
    if (vr_json_bool(template, "workspaceVolume.memory"))
        append_at(pod, "spec.volumes",
                  json_pack("{ss s{ss}}", "name", VR_POD_WORKSPACE, "emptyDir", "medium", "Memory"));
    if (json_object_size(selector))
        vr_json_put(pod, "spec.nodeSelector", json_incref(selector));
    if (json_object_size(annotations))
        vr_json_put(pod, "metadata.annotations", json_incref(annotations));
    return pod;
}

static const VrPodTemplate *template_for(const VrContext *context, const char *label)
{
    for (const VrPodTemplate *template = context->pod; template; template = template->outer) {
        json_auto_t *labels = vr_split_list(template->label, " ");
        if (label ? vr_str_equal(template->label, label) || vr_json_contains(labels, label)
                  : template->takes_any_node)
            return template;
    }
    return NULL;
}

static void release_slot(VrFlow *flow, PodSlots *slots)
{
    VrBranch *next = g_queue_pop_head(&slots->waiting);
    if (!next)
        slots->free++;
    else if (next->awaited)
        vr_notify(flow, "cancel", json_pack("{ss}", "target", g_steal_pointer(&next->awaited)));
}

static VrValue take_slot(VrFlow *flow, PodSlots *slots)
{
    if (slots->free > 0) {
        slots->free--;
        return VR_NULL;
    }
    vr_say(flow, "Waiting for one of this template's pods to end, since its instanceCap allows no more");
    g_queue_push_tail(&slots->waiting, flow->branch);
    VrValue slept = VR_NULL;
    while (!vr_thrown(slept) && g_queue_find(&slots->waiting, flow->branch))
        slept = vr_flow_request(flow, "sleep", json_pack("{sI}", "ms", (json_int_t)SLOT_WAIT_MS), NULL);
    if (g_queue_remove(&slots->waiting, flow->branch))
        return slept;
    if (!vr_is_interruption(slept))
        return VR_NULL;
    release_slot(flow, slots);
    return slept;
}

VrValue vr_pod_take_slot(VrFlow *flow, const char *label)
{
    return take_slot(flow, template_for(&flow->branch->context, label)->slots);
}

void vr_pod_release_slot(VrFlow *flow, const char *label)
{
    release_slot(flow, template_for(&flow->branch->context, label)->slots);
}

json_t *vr_pod_request(const VrContext *context, const char *label)
{
    const VrPodTemplate *template = template_for(context, label);
    if (!template)
        return NULL;

    /* As in Jenkins, what is given by name wins over YAML. */
    json_t *request = json_copy(template->request), *layers = json_copy(template->written), *fields;
    size_t i;
    json_array_foreach (template->fields, i, fields) {
        json_auto_t *pod = make_pod(fields);
        if (json_object_size(pod))
            json_array_append(layers, pod);
    }
    json_auto_t *containers = make_containers(template->fields);
    json_array_extend(layers, containers);
    vr_json_put(request, "layers", layers);
    return request;
}

static void inherit(VrPodTemplate *template, const VrPodTemplate *parent)
{
    json_array_extend(template->written, parent->written);
    json_array_extend(template->fields, parent->fields);
    json_array_extend(json_object_get(template->request, "inheritFrom"),
                      json_object_get(parent->request, "inheritFrom"));
    json_object_update_missing(template->request, parent->request);
    if (parent->passes_strategy_on) {
        template->passes_strategy_on = true;
        template->merges = parent->merges;
    }
}

/* From the enclosing template, or else from those that @names has: enclosing ones, or the Cloud's. */
static void inherit_all(VrPodTemplate *template, const char *names)
{
    if (!names && template->outer)
        inherit(template, template->outer);
    json_auto_t *list = vr_split_list(names, " ");
    size_t i;
    json_t *name;
    json_array_foreach (list, i, name) {
        const VrPodTemplate *parent = template->outer;
        while (parent && !vr_str_equal(parent->name, json_string_value(name)))
            parent = parent->outer;
        if (parent)
            inherit(template, parent);
        else
            append_at(template->request, "inheritFrom", json_incref(name));
    }
}

static VrValue run_pod_template(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    json_auto_t *pod = parse_pod(vr_json_text(step->arguments, "yaml"), NULL);
    json_auto_t *written = json_array(), *fields = json_array(), *request = json_pack("{s[]}", "inheritFrom");
    int64_t cap = vr_json_int(step->arguments, "instanceCap");
    PodSlots slots = {cap > 0 ? cap : INT64_MAX};
    VrPodTemplate template = {
        .outer = step->context.pod,
        .name = vr_argument_text(step->arguments, "name"),
        .request = request,
        .written = written,
        .fields = fields,
        .passes_strategy_on = vr_json_bool(step->arguments, "inheritYamlMergeStrategy"),
        .takes_any_node = vr_str_equal(vr_json_str(step->arguments, "nodeUsageMode"), "NORMAL"),
        .slots = &slots,
    };
    inherit_all(&template, vr_json_str(step->arguments, "inheritFrom"));
    const json_t *strategy = json_object_get(step->arguments, "yamlMergeStrategy");
    if (strategy)
        template.merges = vr_symbol_is(strategy, "merge");
    if (json_is_object(pod) && !template.merges)
        json_array_clear(written);
    if (json_is_object(pod))
        json_array_append(written, pod);
    json_array_append(fields, step->arguments);
    /* "kubernetes" is what Jenkins calls its only cloud, and what its snippets therefore say. */
    const char *cloud = vr_argument_text(step->arguments, "cloud");
    if (cloud && !vr_str_equal(cloud, "kubernetes"))
        vr_json_put_str(request, "cloud", cloud);

    template.label = vr_argument_text(step->arguments, "label")
                         ?: vr_keep(flow, "pod-%" PRId64 "-%u", vr_json_int(flow->start, "number"),
                                    ++flow->temporary_count);
    step->context.pod = &template;
    vr_env_set(flow, &step->context, "POD_LABEL", template.label);
    return vr_step_body(step);
}

static const VrSymbol steps[] = {
    {"podTemplate",
     VR_POD_SIGNATURE " containers:[container] volumes:[volume] envVars:[variable] annotations:[annotation] "
                      "imagePullSecrets:texts hostNetwork:bool runAsUser:int runAsGroup:int name "
                      "nodeUsageMode=EXCLUSIVE|NORMAL",
     VR_TAKES_BODY | VR_IS_OPTION, run_pod_template, vr_pod_check, VR_POD_IGNORES},
    {0},
};

static const VrSymbol containers[] = {
    {"containerTemplate",
     "name! image command args ttyEnabled:bool privileged:bool alwaysPullImage:bool runAsUser:int "
     "runAsGroup:int "
     "envVars:[variable] ports:[port] resourceRequestCpu resourceRequestMemory "
     "resourceRequestEphemeralStorage "
     "resourceLimitCpu resourceLimitMemory resourceLimitEphemeralStorage workingDir",
     VR_IS_PLAIN, VR_IGNORES({"shell", "a container's steps are started by its sh"})},
    {0},
};

static const VrSymbol volumes[] = {
    {"emptyDirVolume", "mountPath! memory:bool"},
    {"hostPathVolume", "hostPath! mountPath! readOnly:bool"},
    {"persistentVolumeClaim", "claimName! mountPath! readOnly:bool"},
    {"secretVolume", "secretName! mountPath! defaultMode:int optional:bool"},
    {"configMapVolume", "configMapName! mountPath! subPath optional:bool"},
    {"nfsVolume", "serverAddress! serverPath! mountPath! readOnly:bool"},
    {0},
};

static const VrSymbol variables[] = {
    {"envVar", "key! value"},
    {"containerEnvVar", "key! value"},
    {"podEnvVar", "key! value"},
    {"secretEnvVar", "key! secretName! secretKey! optional:bool"},
    {0},
};

static const VrSymbol ports[] = {{"portMapping", "containerPort!:int name hostPort:int"}, {0}};
static const VrSymbol annotations[] = {{"podAnnotation", "key! value!"}, {0}};
static const VrSymbol merges[] = {{"merge", ""}, {"override", ""}, {0}};
static const VrSymbol workspaces[] = {{"emptyDirWorkspaceVolume", "memory:bool"}, {0}};

#define POD_IS_REMOVED "a pod is removed when its block ends"

static const VrSymbol retentions[] = {
    {"never", ""},
    {"always", "", .ignored = POD_IS_REMOVED},
    {"onFailure", "", .ignored = POD_IS_REMOVED},
    {"evicted", "", .ignored = POD_IS_REMOVED},
    {0},
};

const VrFamily vr_pod_symbols[] = {
    {VR_STEPS, "step", steps},
    {"container", "pod container", containers},
    {"volume", "pod volume", volumes},
    {"variable", "pod variable", variables},
    {"port", "pod port", ports},
    {"annotation", "pod annotation", annotations},
    {"yaml-merge", "pod merge rule", merges},
    {"workspace-volume", "pod workspace", workspaces},
    {"retention", "pod retention rule", retentions},
    {0},
};
