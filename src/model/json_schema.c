#include "varroa/model/json_schema.h"

static json_t *object_schema(const VrField *fields, bool checked);

static json_t *limit(int64_t value, bool checked)
{
    return checked ? json_integer(value) : NULL;
}

/* JSON Schema counts characters, so its limit is looser than the one in bytes. */
static json_t *text_schema(const VrField *field, bool checked)
{
    return json_pack("{ss so*}", "type", "string", "maxLength",
                     limit((int64_t)(field->max_bytes ?: VR_FIELD_DEFAULT_MAX_BYTES), checked));
}

static json_t *value_schema(const VrField *field, bool checked)
{
    const VrField item = vr_field_item(field);
    switch (field->type) {
    case VR_FIELD_STRING:
        return text_schema(field, checked);
    case VR_FIELD_INTEGER:
        return json_pack("{ss so* so*}", "type", "integer", "minimum", limit(field->least, checked),
                         "maximum", limit(field->most, checked));
    case VR_FIELD_BOOLEAN:
        return json_pack("{ss}", "type", "boolean");
    case VR_FIELD_OBJECT:
        return object_schema(field->fields, checked);
    case VR_FIELD_LIST:
    case VR_FIELD_RECORDS:
        return json_pack("{ss so so*}", "type", "array", "items", value_schema(&item, checked), "maxItems",
                         limit(field->most, checked));
    case VR_FIELD_MAP:
        return json_pack("{ss so so*}", "type", "object", "additionalProperties",
                         value_schema(&item, checked), "maxProperties", limit(field->most, checked));
    case VR_FIELD_REFERENCE:
        return json_pack("{s[o{ss s{so} s[s]}]}", "oneOf", text_schema(field, checked), "type", "object",
                         "properties", "name", text_schema(field, checked), "required", "name");
    case VR_FIELD_QUANTITY:
        return json_pack("{s[ss]}", "type", "string", "number");
    case VR_FIELD_OPAQUE:
        return json_pack("{ss}", "type", "object");
    case VR_FIELD_IGNORED:
        return json_object();
    }
    g_assert_not_reached();
}

static json_t *object_schema(const VrField *fields, bool checked)
{
    json_t *properties = json_object();
    json_auto_t *required = json_array();
    for (; fields && fields->name; fields++) {
        json_t *schema = value_schema(fields, checked);
        vr_json_put(schema, "description", vr_field_describe(fields));
        if (fields->fallback)
            vr_json_put(schema, "default", json_loads(fields->fallback, JSON_DECODE_ANY, NULL));
        if (fields->required)
            json_array_append_new(required, json_string(fields->name));
        json_object_set_new(properties, fields->name, schema);
    }
    return json_pack("{ss so sO*}", "type", "object", "properties", properties, "required",
                     json_array_size(required) ? required : NULL);
}

json_t *vr_json_schema_of_input(const VrField *fields)
{
    return object_schema(fields, true);
}

json_t *vr_json_schema_of_output(const VrField *fields)
{
    return object_schema(fields, false);
}
