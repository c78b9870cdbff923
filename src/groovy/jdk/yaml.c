/* Reading YAML, as SnakeYAML does. */
#include "varroa/base/yaml.h"

#include "groovy/methods/tables.h"
#include "varroa/groovy/data.h"

VrValue vr_value_from_yaml(VrGroovy *groovy, const json_t *yaml)
{
    if (!json_is_object(yaml) && !json_is_array(yaml))
        return vr_value_from_json(groovy, yaml);
    VrValue collection = json_is_object(yaml) ? vr_map_new(groovy) : vr_list_new(groovy);
    size_t i;
    const char *key;
    json_t *item;
    json_array_foreach (yaml, i, item)
        vr_list_add(groovy, collection, vr_value_from_yaml(groovy, item));
    json_object_foreach ((json_t *)yaml, key, item) {
        json_auto_t *typed = *key == VR_YAML_TYPED_KEY ? json_loads(key + 1, JSON_DECODE_ANY, NULL) : NULL;
        vr_map_set(groovy, collection,
                   typed ? vr_value_from_json(groovy, typed) : vr_value_string(groovy, key),
                   vr_value_from_yaml(groovy, item));
    }
    return collection;
}

/* With the variant, it gives every document. */
static VrValue load(VrGroovy *groovy, const Call *call)
{
    Text text = vr_text_of(groovy, TRY(vr_read_rest(groovy, call->at[0])));
    g_autoptr(GBytes) bytes = g_bytes_new_static(text.bytes, text.length);
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) documents = vr_yaml_parse_1_1("text", bytes, &error);
    vr_groovy_spend(groovy, text.length);
    if (!documents || (documents->len > 1 && !call->variant))
        return vr_throw(groovy, "RuntimeException", "%s",
                        error ? error->message : "expected a single document in the stream");
    VrValue all = vr_list_new(groovy);
    for (guint i = 0; i < documents->len; i++)
        vr_list_add(groovy, all, vr_value_from_yaml(groovy, ((VrDocument *)documents->pdata[i])->root));
    return call->variant ? all : vr_list_at(groovy, all, 0);
}

const Method vr_yaml_methods[] = {
    {"load", "s", load}, {"load", "R", load}, {"loadAll", "s", load, true}, {NULL}};

static const Method statics[] = {{"new", "", vr_method_new}, {NULL}};

const Class vr_yaml_classes[] = {
    {"Yaml", "org.yaml.snakeyaml", NATIVE = &vr_plain_native, .statics = statics}, {NULL}};
