#include <string.h>

#include "cloud_private.h"
#include "varroa/base/text.h"
#include "varroa/base/yaml.h"

#define MAX_LAYERS 64

/* A list that is not here is replaced whole. */
static const struct {
    const char *name;
    const char *key; /* what tells its entries apart; with NULL, all of an entry */
    bool blends;     /* a later entry adds to an earlier one, instead of replacing it */
} lists[] = {
    {"containers", "name", true},
    {"initContainers", "name", true},
    {"env", "name"},
    {"volumes", "name"},
    {"volumeMounts", "mountPath"},
    {"envFrom"},
    {"ports"},
    {"tolerations"},
    {"imagePullSecrets"},
    {"hostAliases"},
};

json_t *vr_pod_find(const json_t *items, const char *key, const char *value)
{
    size_t index;
    json_t *item;
    json_array_foreach (items, index, item) {
        if (vr_str_equal(vr_json_str(item, key), value))
            return item;
    }
    return NULL;
}

json_t *vr_pod_containers(const json_t *pod)
{
    json_t *all = json_array();
    json_array_extend(all, vr_json_at(pod, "spec.containers"));
    json_array_extend(all, vr_json_at(pod, "spec.initContainers"));
    return all;
}

/* The array's size if there is none. */
static size_t place_of(const json_t *items, const json_t *item, const char *key)
{
    size_t index;
    json_t *other;
    json_array_foreach (items, index, other) {
        if (key ? json_equal(json_object_get(other, key), json_object_get(item, key))
                : json_equal(other, item))
            break;
    }
    return index;
}

static void merge_object(json_t *base, json_t *layer);

static bool merge_list(const char *name, json_t *base, const json_t *layer)
{
    size_t rule = 0, index;
    while (rule < G_N_ELEMENTS(lists) && !vr_str_equal(lists[rule].name, name))
        rule++;
    if (rule == G_N_ELEMENTS(lists))
        return false;
    json_t *item;
    json_array_foreach (layer, index, item) {
        size_t place = place_of(base, item, lists[rule].key);
        if (place == json_array_size(base))
            json_array_append_new(base, json_object());
        if (lists[rule].blends && json_is_object(item))
            merge_object(json_array_get(base, place), item);
        else
            json_array_set_new(base, place, json_deep_copy(item));
    }
    return true;
}

static void merge_object(json_t *base, json_t *layer)
{
    const char *key;
    json_t *value;
    json_object_foreach (layer, key, value) {
        json_t *earlier = json_object_get(base, key);
        /* A probe may have only one way of probing. */
        if (json_is_object(earlier) && json_is_object(value) && !g_str_has_suffix(key, "Probe"))
            merge_object(earlier, value);
        else if (!json_is_null(value) &&
                 !(json_is_array(earlier) && json_is_array(value) && merge_list(key, earlier, value)))
            json_object_set_new(base, key, json_deep_copy(value));
    }
}

static json_t *parse(const char *yaml, GError **error)
{
    g_autoptr(GBytes) text = g_bytes_new_static(yaml, strlen(yaml));
    g_autoptr(GPtrArray) documents = vr_yaml_parse("yaml", text, error);
    if (documents && documents->len != 1)
        vr_fail(error, VR_ERROR_INVALID, "must hold one Pod");
    return documents && documents->len == 1 ? json_incref(((VrDocument *)documents->pdata[0])->root) : NULL;
}

/* Jenkins passes over a name that it does not know, and pipelines lean on that for "default". */
static json_t *gather_layers(const json_t *spec, const json_t *template, json_t *notes, GError **error)
{
    json_auto_t *layers = json_array();
    const json_t *names = json_object_get(template, "inheritFrom");
    const json_t *settings = json_object_get(spec, vr_cloud_type_of(spec)->name);
    if (json_array_size(names) + json_array_size(json_object_get(template, "layers")) > MAX_LAYERS) {
        vr_fail(error, VR_ERROR_TOO_LARGE, "it inherits from more than the limit of %d templates",
                MAX_LAYERS);
        return NULL;
    }
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i)) ?: "";
        const json_t *parent = vr_pod_find(vr_json_at(settings, "podTemplates"), "name", name);
        if (!parent)
            json_array_append_new(notes,
                                  json_sprintf("The cloud has no pod template \"%s\" to inherit from", name));
        else if (json_array_append_new(layers, parse(vr_json_text(parent, "yaml"), error)) < 0)
            return NULL;
    }
    json_array_extend(layers, json_object_get(template, "layers"));
    if (json_dumpb(layers, NULL, 0, JSON_COMPACT) <= VR_POD_MAX_BYTES)
        return json_incref(layers);
    vr_fail(error, VR_ERROR_TOO_LARGE, "it is larger than the limit of %zu KiB", VR_POD_MAX_BYTES >> 10);
    return NULL;
}

/* Every pod gets the @given entries anyway, so asking for one needs no allowance. */
static void drop_given(json_t *items, const json_t *given, const char *key)
{
    for (size_t i = json_array_size(items); i-- > 0;) {
        const json_t *item = json_array_get(items, i);
        if (place_of(given, key ? json_object_get(item, key) : item, NULL) < json_array_size(given))
            json_array_remove(items, i);
    }
}

static void make_room_for_helper(json_t *pod, json_t *notes)
{
    json_t *containers = vr_json_at(pod, "spec.containers"),
           *agent = vr_pod_find(containers, "name", VR_POD_AGENT);
    if (!agent)
        json_array_append_new(containers, json_pack("{ss}", "name", VR_POD_AGENT));
    if (vr_json_str(agent, "image"))
        json_array_append_new(notes, json_sprintf("The container " VR_POD_AGENT
                                                  " runs the cloud's helper image, in place of %s",
                                                  vr_json_str(agent, "image")));
    for (const char *const *key = (const char *[]){"image", "imagePullPolicy", "command", "args",
                                                   "livenessProbe", "readinessProbe", "startupProbe", NULL};
         *key; key++)
        json_object_del(agent, *key);
}

/* A later layer would replace a spec that is no mapping, and hide the mistake. */
static bool is_pod(const json_t *layer)
{
    const json_t *spec = json_object_get(layer, "spec");
    if (spec && !json_is_null(spec) && !json_is_object(spec))
        return false;
    return json_is_object(layer) && vr_str_equal(vr_json_str(layer, "kind") ?: "Pod", "Pod");
}

json_t *vr_pod_merge(const json_t *spec, const json_t *template, json_t *notes, GError **error)
{
    json_auto_t *layers = gather_layers(spec, template, notes, error);
    json_auto_t *pod = layers ? json_pack("{s{s[]}}", "spec", "containers") : NULL;
    size_t index;
    json_t *layer;
    json_array_foreach (layers, index, layer) {
        if (!is_pod(layer)) {
            vr_fail(error, VR_ERROR_INVALID, "its YAML must be a Pod, with its containers under spec");
            return NULL;
        }
        merge_object(pod, layer);
    }
    make_room_for_helper(pod, notes);
    drop_given(vr_json_at(pod, "spec.tolerations"), vr_json_at(spec, "kubernetes.tolerations"), NULL);
    drop_given(vr_json_at(pod, "spec.imagePullSecrets"), vr_json_at(spec, "kubernetes.imagePullSecrets"),
               "name");
    return json_incref(pod);
}
