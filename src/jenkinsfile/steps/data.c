/* JSON, YAML and properties files. */
#include <string.h>

#include "jenkinsfile/flow.h"
#include "varroa/base/yaml.h"
#include "varroa/groovy/data.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static VrValue read_input(VrStepCall *step)
{
    const char *file = vr_json_str(step->arguments, "file");
    const char *text = vr_json_text(step->arguments, "text");
    size_t length = strlen(text);
    if (file)
        text = vr_value_text_sized(step->groovy, vr_try(vr_flow_read_text(step->flow, file)), &length);
    if (strlen(text) != length)
        return vr_abort(step->flow, "%s has NUL bytes, as UTF-16 and binary files do; save it as UTF-8",
                        file);
    return vr_value_string(step->groovy, text + (g_str_has_prefix(text, BYTE_ORDER_MARK) ? 3 : 0));
}

static bool check_input(const json_t *arguments, GError **error)
{
    return vr_arguments_one_of(arguments, "file", "text", error);
}

static VrValue run_read_json(VrStepCall *step)
{
    json_error_t why;
    json_auto_t *json =
        json_loads(vr_value_text(step->groovy, vr_try(read_input(step))), JSON_ALLOW_NUL, &why);
    if (!json)
        return vr_abort(step->flow, "%s:%d:%d: this is not a JSON object or list",
                        vr_json_str(step->arguments, "file") ?: "text", why.line, why.column);
    return vr_json_bool(step->arguments, "returnPojo") ? vr_value_from_json(step->groovy, json)
                                                       : vr_value_from_json_lib(step->groovy, json);
}

/* @value has been converted to JSON once, as an argument, so it is within the limits. */
static json_t *value_to_yaml(VrGroovy *groovy, VrValue value)
{
    if (value.kind != VR_VALUE_MAP && value.kind != VR_VALUE_LIST)
        return vr_value_to_json(groovy, value) ?: json_null();
    json_t *yaml = value.kind == VR_VALUE_MAP ? json_object() : json_array();
    for (size_t i = 0; i < vr_list_size(value); i++)
        json_array_append_new(yaml, value_to_yaml(groovy, vr_list_at(groovy, value, i)));
    for (size_t i = 0; i < vr_map_size(value); i++) {
        VrValue written = vr_map_key_at(value, i);
        bool is_typed = written.kind == VR_VALUE_NULL || written.kind == VR_VALUE_BOOLEAN ||
                        written.kind == VR_VALUE_INTEGER || written.kind == VR_VALUE_DECIMAL;
        json_auto_t *scalar =
            is_typed ? value_to_yaml(groovy, written) : json_string(vr_value_text(groovy, written));
        g_autofree char *key = vr_yaml_key(scalar);
        json_object_set_new_nocheck(yaml, key, value_to_yaml(groovy, vr_map_value_at(value, i)));
    }
    return yaml;
}

static VrValue check_aliases(VrStepCall *step, const GPtrArray *documents)
{
    int64_t most = vr_json_int(step->arguments, "maxAliasesForCollections"), count = 0;
    for (guint i = 0; i < documents->len; i++)
        count += ((VrDocument *)documents->pdata[i])->aliased_collections;
    if (most > 0 && count > most)
        return vr_abort(step->flow,
                        "the YAML has more than the %" PRId64 " aliases of maxAliasesForCollections", most);
    return VR_NULL;
}

static VrValue run_read_yaml(VrStepCall *step)
{
    const char *text = vr_value_text(step->groovy, vr_try(read_input(step)));
    int64_t most = vr_json_int(step->arguments, "codePointLimit");
    if (most > 0 && g_utf8_strlen(text, -1) > most)
        return vr_abort(step->flow, "the YAML has more than the %" PRId64 " characters of codePointLimit",
                        most);
    g_autoptr(GBytes) bytes = g_bytes_new_static(text, strlen(text));
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) documents =
        vr_yaml_parse_1_1(vr_json_str(step->arguments, "file") ?: "text", bytes, &error);
    if (!documents)
        return vr_abort(step->flow, "%s", error->message);
    vr_try(check_aliases(step, documents));
    VrValue all = vr_list_new(step->groovy);
    for (guint i = 0; i < documents->len; i++)
        vr_list_add(step->groovy, all,
                    vr_value_from_yaml(step->groovy, ((VrDocument *)documents->pdata[i])->root));
    return documents->len > 1 ? all
           : documents->len   ? vr_list_at(step->groovy, all, 0)
                              : vr_map_new(step->groovy);
}

static VrValue write_output(VrStepCall *step, const char *text)
{
    const char *file = vr_json_str(step->arguments, "file");
    return file ? vr_flow_write_file(step->flow, file, text, strlen(text), false)
                : vr_value_string(step->groovy, text);
}

static bool check_output(const json_t *arguments, GError **error)
{
    return json_is_false(json_object_get(arguments, "returnText")) && json_object_get(arguments, "file")
               ? true
               : vr_arguments_one_of(arguments, "file", "returnText", error);
}

static VrValue run_write_json(VrStepCall *step)
{
    const json_t *given = json_object_get(step->arguments, "json");
    /* Jenkins takes text that is JSON already for that JSON. */
    json_auto_t *parsed = json_is_string(given) ? json_loads(json_string_value(given), 0, NULL) : NULL;
    int64_t indent = CLAMP(vr_json_int(step->arguments, "pretty"), 0, JSON_MAX_INDENT);
    g_autofree char *text = vr_json_dump(parsed ?: given, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15) |
                                                              (indent ? JSON_INDENT(indent) : JSON_COMPACT));
    return write_output(step, text);
}

static VrValue run_write_yaml(VrStepCall *step)
{
    const char *file = vr_json_str(step->arguments, "file");
    if (file && !vr_json_bool(step->arguments, "overwrite") &&
        vr_try(vr_flow_path_exists(step->flow, file)).boolean)
        return vr_abort(step->flow, "%s already exists; give overwrite: true", file);
    /* The arguments have only text for keys, so the data is taken from the call. */
    VrValue named = step->call->arguments[0], last = step->call->arguments[step->call->count - 1];
    json_auto_t *data =
        value_to_yaml(step->groovy, vr_map_has(named, "data") ? vr_map_get(named, "data") : last);
    g_autofree char *text = vr_yaml_dump(data);
    return write_output(step, text);
}

/* Replaces ${key} with that property, and leaves one that is unknown or refers to itself. */
static void interpolate(VrGroovy *groovy, VrValue properties, const char *text, unsigned depth,
                        unsigned *budget, GString *out)
{
    const char *open, *close;
    while ((open = strstr(text, "${")) && (close = strchr(open, '}'))) {
        g_autofree char *key = g_strndup(open + 2, (size_t)(close - open - 2));
        bool expands = depth && *budget && out->len < VR_PIPELINE_MAX_FILE && vr_map_has(properties, key);
        g_string_append_len(out, text, (expands ? open : close + 1) - text);
        if (expands) {
            (*budget)--;
            interpolate(groovy, properties, vr_value_text(groovy, vr_map_get(properties, key)), depth - 1,
                        budget, out);
        }
        text = close + 1;
    }
    g_string_append(out, text);
}

static VrValue run_read_properties(VrStepCall *step)
{
    VrGroovy *groovy = step->groovy;
    const char *file = vr_json_str(step->arguments, "file");
    const json_t *defaults = json_object_get(step->arguments, "defaults");
    VrValue properties = json_is_object(defaults) ? vr_value_from_json(groovy, defaults) : vr_map_new(groovy);
    if (file && !step->context.agent.handle)
        return vr_abort(step->flow, "readProperties needs a node to read %s", file);
    if (file && vr_try(vr_flow_path_exists(step->flow, file)).boolean)
        vr_properties_parse(groovy, vr_value_text(groovy, vr_try(read_input(step))), properties);
    else if (file)
        vr_say(step->flow, "WARNING: %s does not exist, omitting from properties gathering", file);
    vr_properties_parse(groovy, vr_json_text(step->arguments, "text"), properties);
    if (!vr_json_bool(step->arguments, "interpolate"))
        return vr_properties_as_map(groovy, properties);

    VrValue expanded = vr_map_new(groovy);
    for (size_t i = 0; i < vr_map_size(properties); i++) {
        g_autoptr(GString) value = g_string_new(NULL);
        interpolate(groovy, properties, vr_value_text(groovy, vr_map_value_at(properties, i)), 16,
                    &(unsigned){1000}, value);
        vr_map_put(groovy, expanded, vr_value_text(groovy, vr_map_key_at(properties, i)),
                   vr_value_string(groovy, value->str));
    }
    return vr_properties_as_map(groovy, expanded);
}

static const VrSymbol steps[] = {
    {"readJSON", "file text returnPojo:bool", 0, run_read_json, check_input},
    {"writeJSON", "json!:any file returnText:bool pretty:int", 0, run_write_json, check_output},
    {"readYaml", "file text maxAliasesForCollections:int codePointLimit:int", 0, run_read_yaml, check_input},
    {"writeYaml", "data!:any file returnText:bool overwrite:bool charset=UTF-8", 0, run_write_yaml,
     check_output},
    {"readProperties", "file text defaults:any interpolate:bool charset=UTF-8", 0, run_read_properties},
    {0},
};

const VrFamily vr_data_symbols[] = {{VR_STEPS, "step", steps}, {0}};
