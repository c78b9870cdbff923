#include "varroa/base/json.h"

#include <string.h>

#include "varroa/base/text.h"

json_t *vr_json_at(const json_t *doc, const char *path)
{
    for (;;) {
        size_t length = strcspn(path, ".");
        json_t *child = json_object_getn(doc, path, length);
        if (!child || !path[length])
            return child;
        doc = child;
        path += length + 1;
    }
}

const char *vr_json_str(const json_t *doc, const char *path)
{
    return json_string_value(vr_json_at(doc, path));
}

const char *vr_json_text(const json_t *doc, const char *path)
{
    return vr_json_str(doc, path) ?: "";
}

int64_t vr_json_int(const json_t *doc, const char *path)
{
    return json_integer_value(vr_json_at(doc, path));
}

bool vr_json_bool(const json_t *doc, const char *path)
{
    const json_t *value = vr_json_at(doc, path);
    return json_is_true(value);
}

bool vr_json_contains(const json_t *array, const char *text)
{
    for (size_t i = 0; text && i < json_array_size(array); i++) {
        if (vr_str_equal(json_string_value(json_array_get(array, i)), text))
            return true;
    }
    return false;
}

bool vr_json_same(const json_t *a, const json_t *b)
{
    return a == b || json_equal(a, b);
}

void vr_json_put(json_t *doc, const char *path, json_t *value)
{
    for (const char *dot; (dot = strchr(path, '.')); path = dot + 1) {
        size_t length = (size_t)(dot - path);
        json_t *child = json_object_getn(doc, path, length);
        if (!json_is_object(child)) {
            if (!value)
                return;
            child = json_object();
            json_object_setn_new(doc, path, length, child);
        }
        doc = child;
    }
    if (value)
        json_object_set_new(doc, path, value);
    else
        json_object_del(doc, path);
}

void vr_json_replace(json_t **slot, json_t *value)
{
    json_incref(value);
    json_decref(*slot);
    *slot = value;
}

void vr_json_put_str(json_t *doc, const char *path, const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    vr_json_put(doc, path, valid ? json_string_nocheck(valid) : NULL);
}

json_t *vr_json_from_strv(const char *const *strings)
{
    json_t *array = json_array();
    for (; strings && *strings; strings++)
        json_array_append_new(array, json_string(*strings));
    return array;
}

GStrv vr_json_to_strv(const json_t *array)
{
    GStrv strings = g_new0(char *, json_array_size(array) + 1);
    for (size_t i = 0; i < json_array_size(array); i++)
        strings[i] = g_strdup(json_string_value(json_array_get(array, i)) ?: "");
    return strings;
}

char *vr_json_join(const json_t *array, const char *separator)
{
    g_auto(GStrv) strings = vr_json_to_strv(array);
    return g_strjoinv(separator, strings);
}

static int append_to_string(const char *bytes, size_t length, void *out)
{
    g_string_append_len(out, bytes, (gssize)length);
    return 0;
}

char *vr_json_dump(const json_t *doc, size_t jansson_flags)
{
    GString *out = g_string_new(NULL);
    json_dump_callback(doc, append_to_string, out, jansson_flags | JSON_ENCODE_ANY);
    return g_string_free(out, FALSE);
}

GBytes *vr_json_line(const json_t *doc)
{
    GString *out = g_string_new(NULL);
    json_dump_callback(doc, append_to_string, out, JSON_COMPACT | JSON_ENCODE_ANY);
    return g_string_free_to_bytes(g_string_append_c(out, '\n'));
}

static bool nests_within(json_t *value, unsigned levels)
{
    const char *key;
    size_t index;
    json_t *child;
    if (levels == 0)
        return !json_is_object(value) && !json_is_array(value);
    json_object_foreach (value, key, child) {
        if (!nests_within(child, levels - 1))
            return false;
    }
    json_array_foreach (value, index, child) {
        if (!nests_within(child, levels - 1))
            return false;
    }
    return true;
}

json_t *vr_json_parse(const void *bytes, size_t length, GError **error)
{
    json_error_t why;
    json_auto_t *doc = json_loadb(length ? bytes : "", length, JSON_REJECT_DUPLICATES, &why);
    if (!doc && json_error_code(&why) != json_error_stack_overflow) {
        /* jansson quotes the text near the fault, which may be a secret. */
        char *quotation = strstr(why.text, " near '");
        if (quotation)
            *quotation = '\0';
        const char *cause = json_error_code(&why) == json_error_null_character
                                ? "text cannot hold a NUL character"
                                : why.text;
        vr_fail(error, VR_ERROR_USAGE, "not valid JSON at line %d, column %d: %s", why.line, why.column,
                cause);
        return NULL;
    }
    if (!doc || !nests_within(doc, VR_DOCUMENT_MAX_DEPTH)) {
        vr_fail(error, VR_ERROR_USAGE, "the JSON is nested deeper than the limit of %d levels",
                VR_DOCUMENT_MAX_DEPTH);
        return NULL;
    }
    return json_incref(doc);
}

char *vr_field_path(const char *parent, const char *key)
{
    g_autofree char *shown = vr_text_printable(key, -1, 320);
    if (!*key || key[strspn(key, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-")])
        return g_strdup_printf("%s[%s]", parent, shown);
    return g_strconcat(parent, *parent ? "." : "", shown, NULL);
}
