#include "varroa/model/crd.h"

#include <string.h>

#include "varroa/base/text.h"
#include "varroa/model/gitlab.h"
#include "varroa/model/pairing.h"

#define KEEP_UNKNOWN "x-kubernetes-preserve-unknown-fields"
#define RULES "x-kubernetes-validations"
#define MAX_EXACT_LIMIT (INT64_C(1) << 53) /* the API server holds limits as doubles */

bool vr_kind_is_gitlab(const VrKind *kind)
{
    return vr_str_equal(kind->api_version, VR_GITLAB_API_VERSION);
}

bool vr_kind_is_custom(const VrKind *kind)
{
    return vr_str_equal(kind->api_version, VR_API_VERSION) || vr_kind_is_gitlab(kind);
}

static const char *type_name(VrFieldType type)
{
    switch (type) {
    case VR_FIELD_STRING:
        return "string";
    case VR_FIELD_INTEGER:
        return "integer";
    case VR_FIELD_BOOLEAN:
        return "boolean";
    case VR_FIELD_OBJECT:
    case VR_FIELD_MAP:
    case VR_FIELD_OPAQUE:
        return "object";
    case VR_FIELD_LIST:
    case VR_FIELD_RECORDS:
        return "array";
    case VR_FIELD_REFERENCE: /* a structural schema cannot name two types */
    case VR_FIELD_QUANTITY:
    case VR_FIELD_IGNORED:
        break;
    }
    return NULL;
}

static json_t *described(const VrField *field)
{
    const char *type = type_name(field->type);
    return json_pack("{so* ss* so*}", "description", vr_field_describe(field), "type", type, KEEP_UNKNOWN,
                     !type || field->type == VR_FIELD_OPAQUE ? json_true() : NULL);
}

static void add_to(json_t *schema, const char *list, json_t *item)
{
    if (!json_object_get(schema, list))
        json_object_set_new(schema, list, json_array());
    json_array_append_new(json_object_get(schema, list), item);
}

static json_t *input_schema(const VrField *field);

static void add_properties(json_t *schema, const VrField *object)
{
    json_t *properties = json_object();
    for (const VrField *field = object->fields; field->name; field++) {
        json_object_set_new(properties, field->name, input_schema(field));
        if (field->required)
            add_to(schema, "required", json_string(field->name));
    }
    json_object_set_new(schema, "properties", properties);
    for (const VrPairing *pairing = object->pairings; pairing && pairing->refused; pairing++)
        add_to(schema, RULES, vr_pairing_to_cel(pairing, object->fields));
}

static json_t *input_schema(const VrField *field)
{
    json_t *schema = described(field);
    const VrField item = vr_field_item(field);
    if (field->fallback)
        vr_json_put(schema, "default", json_loads(field->fallback, JSON_DECODE_ANY, NULL));
    if (field->type == VR_FIELD_STRING) {
        vr_json_put(schema, "maxLength",
                    json_integer((int64_t)(field->max_bytes ?: VR_FIELD_DEFAULT_MAX_BYTES)));
    } else if (field->type == VR_FIELD_INTEGER) {
        vr_json_put(schema, "minimum", json_integer(field->least));
        vr_json_put(schema, "maximum", field->most <= MAX_EXACT_LIMIT ? json_integer(field->most) : NULL);
    } else if (field->type == VR_FIELD_LIST || field->type == VR_FIELD_RECORDS) {
        vr_json_put(schema, "maxItems", json_integer(field->most));
        vr_json_put(schema, "items", input_schema(&item));
    } else if (field->type == VR_FIELD_MAP) {
        vr_json_put(schema, "maxProperties", json_integer(field->most));
        vr_json_put(schema, "additionalProperties", input_schema(&item));
    } else if (field->type == VR_FIELD_OBJECT) {
        add_properties(schema, field);
    }
    if (field->immutable) {
        g_assert(field->required || field->fallback); /* the rule only runs between two values */
        add_to(schema, RULES,
               json_pack("{ss ss ss}", "rule", "self == oldSelf", "message", VR_IMMUTABLE_MESSAGE, "reason",
                         "FieldValueForbidden"));
    }
    return schema;
}

/* The operator restores tokens, host keys and placement from a status, so nothing in it may be pruned, even
 * under the definitions of an earlier version. */
static json_t *status_schema(const VrField *field)
{
    json_t *schema = described(field);
    vr_json_put(schema, "nullable", json_true());
    if (vr_str_equal(type_name(field->type), "array")) {
        vr_json_put(schema, "items", json_pack("{sb}", KEEP_UNKNOWN, true));
    } else if (vr_str_equal(type_name(field->type), "object")) {
        vr_json_put(schema, KEEP_UNKNOWN, json_true());
        for (const VrField *part = field->fields; part && part->name; part++) {
            g_autofree char *path = g_strconcat("properties.", part->name, NULL);
            vr_json_put(schema, path, status_schema(part));
        }
    }
    return schema;
}

static json_t *kind_schema(const VrKind *kind)
{
    json_t *schema = input_schema(
        &(VrField){.type = VR_FIELD_OBJECT, .description = kind->description, .fields = kind->fields});
    vr_json_put(schema, "properties.status",
                status_schema(&(VrField){.type = VR_FIELD_OBJECT,
                                         .description = "Only the operator writes it.",
                                         .fields = kind->status}));
    vr_json_put(schema, "properties.status.nullable", NULL);
    return schema;
}

/* A column of the type string shows any value, a list as JSON. */
static json_t *printer_columns(const VrKind *kind)
{
    json_t *columns = json_array();
    for (const VrColumn *column = kind->columns; column->heading; column++) {
        json_t *path =
            g_str_has_prefix(column->path, "ready.")
                ? json_sprintf(".status.conditions[?(@.type==\"Ready\")]%s", strchr(column->path, '.'))
                : json_sprintf(".%s", column->path);
        json_array_append_new(columns,
                              json_pack("{ss ss so so*}", "name", column->heading, "type", "string",
                                        "jsonPath", path, "priority", column->wide ? json_integer(1) : NULL));
    }
    json_array_append_new(columns, json_pack("{ss ss ss}", "name", "AGE", "type", "date", "jsonPath",
                                             ".metadata.creationTimestamp"));
    return columns;
}

static json_t *names_of(const VrKind *kind)
{
    g_autofree char *singular = g_ascii_strdown(kind->name, -1);
    json_t *names = json_pack("{ss ss ss s[s]}", "kind", kind->name, "plural", kind->plural, "singular",
                              singular, "categories", "varroa");
    if (kind->short_name)
        add_to(names, "shortNames", json_string(kind->short_name));
    if (kind->title) {
        g_autofree char *title = g_ascii_strdown(kind->title, -1);
        add_to(names, "shortNames", json_string(title));
        add_to(names, "shortNames", json_string(kind->title_plural));
    }
    return names;
}

json_t *vr_crd_new(const VrKind *kind)
{
    g_auto(GStrv) group_and_version = g_strsplit(kind->api_version, "/", 2);
    json_t *version = json_pack("{ss sb sb s{s{}} so s{so}}", "name", group_and_version[1], "served", true,
                                "storage", true, "subresources", "status", "additionalPrinterColumns",
                                printer_columns(kind), "schema", "openAPIV3Schema", kind_schema(kind));
    return json_pack("{ss ss s{so} s{ss so ss s[o]}}", "apiVersion", "apiextensions.k8s.io/v1", "kind",
                     "CustomResourceDefinition", "metadata", "name",
                     json_sprintf("%s.%s", kind->plural, group_and_version[0]), "spec", "group",
                     group_and_version[0], "names", names_of(kind), "scope",
                     kind->namespaced ? "Namespaced" : "Cluster", "versions", version);
}
