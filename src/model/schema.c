#include "varroa/model/schema.h"

#include <string.h>

#include "varroa/base/text.h"

static json_t *check_object(const VrField *fields, const json_t *input, const char *path, GError **error);
static json_t *check_value(const VrField *field, const json_t *value, const char *path, GError **error);

bool vr_fail_field(GError **error, const char *field, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *message = g_strdup_vprintf(format, values);
    va_end(values);
    return vr_fail(error, VR_ERROR_INVALID, "%s: %s", field, message);
}

char *vr_error_field(const GError *error)
{
    const char *end = strstr(error->message, ": ");
    if (error->code != VR_ERROR_INVALID || !end || strchr(error->message, ' ') < end)
        return NULL;
    return g_strndup(error->message, (gsize)(end - error->message));
}

static json_t *wrong_type(const char *path, const char *wanted, const json_t *value, GError **error)
{
    const char *found = json_is_object(value)    ? "a mapping"
                        : json_is_array(value)   ? "a list"
                        : json_is_string(value)  ? "text"
                        : json_is_boolean(value) ? "true or false"
                        : json_is_real(value)    ? "a decimal number"
                        : json_is_integer(value) ? "a number"
                                                 : "empty";
    bool quoting_helps = vr_str_equal(wanted, "text") && !json_is_object(value) && !json_is_array(value);
    vr_fail_field(error, *path ? path : "document", "must be %s, but is %s%s", wanted, found,
                  quoting_helps ? "; put it in quotes" : "");
    return NULL;
}

static bool run_check(VrTextCheck check, const char *text, const char *path, GError **error)
{
    g_autoptr(GError) fault = NULL;
    return !check || check(text, &fault) || vr_fail_field(error, path, "%s", fault->message);
}

static json_t *check_string(const VrField *field, const json_t *value, const char *path, GError **error)
{
    size_t limit = field->max_bytes ?: VR_FIELD_DEFAULT_MAX_BYTES;
    if (!json_is_string(value))
        return wrong_type(path, "text", value, error);
    if (json_string_length(value) > limit) {
        vr_fail_field(error, path, "is longer than the limit of %zu bytes", limit);
        return NULL;
    }
    return run_check(field->check, json_string_value(value), path, error) ? json_deep_copy(value) : NULL;
}

static bool check_count(const VrField *field, size_t count, const char *path, GError **error)
{
    return count <= (size_t)field->most ||
           vr_fail_field(error, path, "has more than the limit of %" G_GINT64_FORMAT " entries", field->most);
}

VrField vr_field_item(const VrField *collection)
{
    return (VrField){.type = collection->fields ? VR_FIELD_OBJECT : collection->of,
                     .most = INT64_MAX,
                     .max_bytes = collection->max_bytes,
                     .check = collection->check,
                     .fields = collection->fields,
                     .pairings = collection->pairings};
}

json_t *vr_field_describe(const VrField *field)
{
    return field->description
               ? json_sprintf("%s%s", field->description, field->immutable ? " It cannot change." : "")
               : NULL;
}

static json_t *check_list(const VrField *field, const json_t *value, const char *path, GError **error)
{
    if (!json_is_array(value))
        return wrong_type(path, "a list, such as [a, b]", value, error);
    if (!check_count(field, json_array_size(value), path, error))
        return NULL;
    json_auto_t *list = json_array();
    const VrField item = vr_field_item(field);
    for (size_t i = 0; i < json_array_size(value); i++) {
        g_autofree char *item_path = g_strdup_printf("%s[%zu]", path, i);
        if (json_array_append_new(list, check_value(&item, json_array_get(value, i), item_path, error)) < 0)
            return NULL;
    }
    return json_incref(list);
}

static json_t *check_map(const VrField *field, const json_t *value, const char *path, GError **error)
{
    if (!json_is_object(value))
        return wrong_type(path, "a mapping", value, error);
    if (!check_count(field, json_object_size(value), path, error))
        return NULL;
    json_auto_t *map = json_object();
    json_auto_t *empty = json_string("");
    const VrField declared = vr_field_item(field);
    const char *key;
    json_t *item;
    json_object_foreach ((json_t *)value, key, item) {
        g_autofree char *item_path = vr_field_path(path, key);
        if (!run_check(field->check_key, key, item_path, error) ||
            json_object_set_new(
                map, key, check_value(&declared, json_is_null(item) ? empty : item, item_path, error)) < 0)
            return NULL;
    }
    return json_incref(map);
}

static json_t *check_value(const VrField *field, const json_t *value, const char *path, GError **error)
{
    switch (field->type) {
    case VR_FIELD_STRING:
        return check_string(field, value, path, error);
    case VR_FIELD_REFERENCE:
        return check_string(field,
                            json_object_size(value) == 1 ? json_object_get(value, "name") ?: value : value,
                            path, error);
    case VR_FIELD_INTEGER:
        if (!json_is_integer(value))
            return wrong_type(path, "a whole number, without quotes or leading zeros", value, error);
        if (json_integer_value(value) >= field->least && json_integer_value(value) <= field->most)
            return json_deep_copy(value);
        vr_fail_field(error, path, "must be from %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT, field->least,
                      field->most);
        return NULL;
    case VR_FIELD_BOOLEAN:
        return json_is_boolean(value) ? json_deep_copy(value)
                                      : wrong_type(path, "true or false", value, error);
    case VR_FIELD_OBJECT:
        return check_object(field->fields, value, path, error);
    case VR_FIELD_QUANTITY: {
        json_auto_t *text = json_is_number(value) ? json_sprintf("%.15g", json_number_value(value)) : NULL;
        return check_string(field, text ?: value, path, error);
    }
    case VR_FIELD_LIST:
    case VR_FIELD_RECORDS:
        return check_list(field, value, path, error);
    case VR_FIELD_MAP:
        return check_map(field, value, path, error);
    case VR_FIELD_OPAQUE:
        return json_is_object(value) ? json_deep_copy(value) : wrong_type(path, "a mapping", value, error);
    case VR_FIELD_IGNORED:
        break;
    }
    g_assert_not_reached();
}

const VrField *vr_field_find(const VrField *fields, const char *name)
{
    for (; fields && fields->name; fields++) {
        if (vr_str_equal(fields->name, name))
            return fields;
    }
    return NULL;
}

static bool refuse_unknown(const VrField *fields, const char *key, const char *path, GError **error)
{
    g_autofree char *key_path = vr_field_path(path, key);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    const char *parent = NULL;
    for (const VrField *field = fields; field->name; field++) {
        if (vr_field_find(field->fields, key))
            parent = field->name;
        if (field->type != VR_FIELD_IGNORED)
            g_ptr_array_add(names, (void *)field->name);
    }
    g_ptr_array_add(names, NULL);
    if (parent)
        return vr_fail_field(error, key_path, "unknown field here; indent it under \"%s\"", parent);

    g_autofree char *suggestion = vr_text_suggest(key, (const char *const *)names->pdata);
    g_autofree char *known = g_strjoinv(", ", (char **)names->pdata);
    return *suggestion ? vr_fail_field(error, key_path, "unknown field%s", suggestion)
                       : vr_fail_field(error, key_path, "unknown field; the fields here are %s", known);
}

static bool is_blank(const VrField *field, const json_t *value)
{
    bool textual = field->type == VR_FIELD_STRING || field->type == VR_FIELD_REFERENCE ||
                   field->type == VR_FIELD_QUANTITY;
    bool listed = field->type == VR_FIELD_LIST || field->type == VR_FIELD_RECORDS;
    return !value || json_is_null(value) ||
           (textual && json_is_string(value) && json_string_length(value) == 0) ||
           (listed && json_is_array(value) && json_array_size(value) == 0) ||
           (field->type == VR_FIELD_MAP && json_is_object(value) && json_object_size(value) == 0);
}

static json_t *check_object(const VrField *fields, const json_t *input, const char *path, GError **error)
{
    if (!json_is_object(input))
        return wrong_type(path, "a mapping", input, error);
    const char *key;
    json_t *given;
    json_object_foreach ((json_t *)input, key, given) {
        if (!vr_field_find(fields, key) && !refuse_unknown(fields, key, path, error))
            return NULL;
    }

    json_auto_t *result = json_object();
    for (const VrField *field = fields; field->name; field++) {
        const json_t *value = json_object_get(input, field->name);
        bool blank = is_blank(field, value);
        g_autofree char *field_path = vr_field_path(path, field->name);
        if (blank && field->required) {
            vr_fail_field(error, field_path, "is required. %s", field->description);
            return NULL;
        }
        if (field->type == VR_FIELD_IGNORED || (blank && !field->fallback))
            continue;
        json_auto_t *fallback = blank ? json_loads(field->fallback, JSON_DECODE_ANY, NULL) : NULL;
        if (json_object_set_new(result, field->name,
                                check_value(field, fallback ?: value, field_path, error)) < 0)
            return NULL;
    }
    return json_incref(result);
}

json_t *vr_schema_check(const VrField *fields, const json_t *input, GError **error)
{
    return check_object(fields, input, "", error);
}

static bool check_immutable(const VrField *fields, const json_t *before, const json_t *after,
                            const char *path, GError **error)
{
    for (; fields && fields->name; fields++) {
        const json_t *was = json_object_get(before, fields->name),
                     *now = json_object_get(after, fields->name);
        g_autofree char *field_path = vr_field_path(path, fields->name);
        if (fields->immutable && !vr_json_same(was, now))
            return vr_fail_field(error, field_path, VR_IMMUTABLE_MESSAGE);
        if (!check_immutable(fields->fields, was, now, field_path, error))
            return false;
    }
    return true;
}

bool vr_schema_check_immutable(const VrField *fields, const json_t *before, const json_t *after,
                               GError **error)
{
    return check_immutable(fields, before, after, "", error);
}

void vr_schema_keep_sticky(const VrField *fields, const json_t *before, json_t *input)
{
    for (; fields && fields->name; fields++) {
        json_t *was = json_object_get(before, fields->name), *now = json_object_get(input, fields->name);
        if (fields->sticky && was && !now)
            json_object_set(input, fields->name, was);
        else
            vr_schema_keep_sticky(fields->fields, was, now);
    }
}

static void hide(const VrField *fields, json_t *object)
{
    for (; fields && fields->name; fields++) {
        json_t *value = json_object_get(object, fields->name);
        for (size_t i = 0; value && i < (json_is_array(value) ? json_array_size(value) : 1); i++) {
            json_t *item = json_array_get(value, i) ?: value;
            if (fields->secret)
                json_string_set(item, "(hidden)");
            hide(fields->fields, item);
        }
    }
}

json_t *vr_schema_hide(const VrField *fields, const json_t *object)
{
    json_t *copy = json_deep_copy(object);
    hide(fields, copy);
    return copy;
}
