/* Values from jansson's JSON: plain ones, and the objects of json-lib, which Jenkins' readJSON gives. */
#include "groovy/methods/tables.h"
#include "varroa/base/json.h"
#include "varroa/groovy/data.h"

static VrValue json_null_call(VrGroovy *groovy, void *self, const VrInvocation *call)
{
    bool asks_if_null = vr_str_equal(call->name, "equals") && call->count == 1 && is_null(call->arguments[0]);
    return asks_if_null ? vr_value_boolean(true) : VR_MISSING;
}

static const char *json_null_text(VrGroovy *groovy, void *self)
{
    return "null";
}

static VrValue json_null_fields(VrGroovy *groovy, void *self)
{
    return VR_NULL;
}

static const VrObjectClass json_null_class = {"JSONNull", .call = json_null_call, .text = json_null_text,
                                              .fields = json_null_fields};

static VrValue from_json(VrGroovy *groovy, const json_t *json, bool is_json_lib, unsigned depth)
{
    if (is_json_lib && json_is_null(json))
        return vr_object_new(groovy, &json_null_class, NULL);
    if (!json || json_is_null(json) || !vr_groovy_may_nest(groovy, depth))
        return VR_NULL;
    if (json_is_string(json))
        return vr_value_string_sized(groovy, json_string_value(json), json_string_length(json));
    if (json_is_number(json))
        return json_is_real(json) ? vr_value_double(json_real_value(json))
                                  : vr_value_integer(json_integer_value(json));
    if (json_is_boolean(json))
        return vr_value_boolean(json_is_true(json));
    VrValue result = is_json_lib
                         ? vr_collection_named(groovy, json_is_array(json) ? "JSONArray" : "JSONObject")
                     : json_is_array(json) ? vr_list_new(groovy)
                                           : vr_map_new(groovy);
    size_t i;
    const char *key;
    json_t *item;
    json_array_foreach (json, i, item)
        vr_list_add(groovy, result, from_json(groovy, item, is_json_lib, depth + 1));
    json_object_foreach ((json_t *)json, key, item)
        vr_map_put(groovy, result, key, from_json(groovy, item, is_json_lib, depth + 1));
    return result;
}

VrValue vr_value_from_json(VrGroovy *groovy, const json_t *json)
{
    return from_json(groovy, json, false, 0);
}

VrValue vr_value_from_json_lib(VrGroovy *groovy, const json_t *json)
{
    return from_json(groovy, json, true, 0);
}

VrValue vr_json_lib_text(VrGroovy *groovy, VrValue value)
{
    if (!vr_is_a(value, "JSON"))
        return VR_MISSING;
    json_auto_t *json = vr_value_to_json(groovy, value);
    g_autofree char *text = json ? vr_json_dump(json, JSON_COMPACT | JSON_REAL_PRECISION(15)) : NULL;
    return vr_value_string(groovy, text);
}

static VrValue convert(VrGroovy *groovy, const Call *call)
{
    VrValue given = call->at[0];
    const char *class = vr_class_called(call);
    json_auto_t *json = given.kind == VR_VALUE_STRING ? json_loads(vr_value_text(groovy, given), 0, NULL)
                        : is_one_of(given, SEQUENCES | ONLY(TYPE_MAP)) ? vr_value_to_json(groovy, given)
                                                                       : NULL;
    /* json-lib takes much that is not JSON. */
    if (!json || vr_str_equal(class, json_is_array(json) ? "JSONObject" : "JSONArray"))
        return vr_unsupported(groovy, "making a %s of this %s", class, vr_value_class(given));
    return vr_value_from_json_lib(groovy, json);
}

static VrValue construct(VrGroovy *groovy, const Call *call)
{
    return vr_collection_named(groovy, vr_class_called(call));
}

static VrValue has(VrGroovy *groovy, const Call *call)
{
    return vr_value_boolean(vr_map_has(call->self, vr_value_text(groovy, call->at[0])));
}

#define OPTIONAL 0x100

/* The variant is the type to give. */
static VrValue get_as(VrGroovy *groovy, const Call *call)
{
    Type type = call->variant & ~OPTIONAL;
    const char *key = vr_value_text(groovy, call->at[0]);
    VrValue value = call->self.kind == VR_VALUE_MAP ? vr_map_get(call->self, key)
                    : call->at[0].kind == VR_VALUE_INTEGER
                        ? vr_list_at(groovy, call->self, call->at[0].integer)
                        : VR_NULL;
    if (is_null(value) && call->variant & OPTIONAL)
        return call->count > 1        ? call->at[1]
               : type == TYPE_STRING  ? vr_value_string(groovy, "")
               : type == TYPE_INTEGER ? vr_value_integer(0)
               : type == TYPE_BOOLEAN ? vr_value_boolean(false)
                                      : VR_NULL;
    if (is_null(value) && call->self.kind == VR_VALUE_MAP && type != TYPE_MAP)
        return vr_throw(groovy, "JSONException", "JSONObject[\"%s\"] not found.", key);
    if (type == TYPE_STRING && !is_null(value))
        return vr_java_string_of(groovy, value);
    if (ONLY(type) & NUMBERS && is_one_of(value, NUMBERS))
        return vr_number_convert(groovy, type, value);
    return !type || value.variant == (int)type
               ? value
               : vr_unsupported(groovy, "converting this JSON %s", vr_value_class(value));
}

static VrValue keys(VrGroovy *groovy, const Call *call)
{
    return call->self.kind == VR_VALUE_MAP
               ? vr_iterator_new(groovy, vr_view_new(groovy, VIEW_KEYS, TYPE_SET, call->self))
               : VR_MISSING;
}

const Method vr_json_lib_methods[] = {
    {"has", "s", has},
    {"keys", "", keys},
    {"opt", "o", get_as, OPTIONAL},
    {"getString", "o", get_as, TYPE_STRING},
    {"optString", "o|o", get_as, TYPE_STRING | OPTIONAL},
    {"getInt", "o", get_as, TYPE_INTEGER},
    {"optInt", "o|i", get_as, TYPE_INTEGER | OPTIONAL},
    {"getLong", "o", get_as, TYPE_LONG},
    {"getDouble", "o", get_as, TYPE_DOUBLE},
    {"getBoolean", "o", get_as, TYPE_BOOLEAN},
    {"optBoolean", "o|b", get_as, TYPE_BOOLEAN | OPTIONAL},
    {"getJSONObject", "o", get_as, TYPE_MAP},
    {"optJSONObject", "o", get_as, TYPE_MAP | OPTIONAL},
    {"getJSONArray", "o", get_as, TYPE_LIST},
    {"optJSONArray", "o", get_as, TYPE_LIST | OPTIONAL},
    {NULL},
};

static const Method statics[] = {{"new", "", construct}, {"fromObject", "o", convert}, {NULL}};
static const Method serializer_statics[] = {{"toJSON", "o", convert}, {NULL}};

const Class vr_json_lib_classes[] = {
    {"JSON", "net.sf.json"},
    {"JSONObject", "net.sf.json", 0, TYPE_MAP, statics, "JSON"},
    {"JSONArray", "net.sf.json", 0, TYPE_LIST, statics, "JSON List"},
    {"JSONNull", "net.sf.json"},
    {"JSONSerializer", "net.sf.json", .statics = serializer_statics},
    {NULL},
};
