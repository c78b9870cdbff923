#include "varroa/gitlab/toml.h"

#include <string.h>

static void write_string(GString *out, const char *text)
{
    static const char plain[] = "\"\\\n\r\t", escaped[] = "\"\\nrt";
    g_string_append_c(out, '"');
    for (; *text; text++) {
        const char *special = strchr(plain, *text);
        if (special)
            g_string_append_c(g_string_append_c(out, '\\'), escaped[special - plain]);
        else if (g_ascii_iscntrl(*text))
            g_string_append_printf(out, "\\u%04X", (unsigned)*text);
        else
            g_string_append_c(out, *text);
    }
    g_string_append_c(out, '"');
}

static void write_key(GString *out, const char *key)
{
    if (*key && !key[strspn(key, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "-_")])
        g_string_append(out, key);
    else
        write_string(out, key);
}

static void write_value(GString *out, json_t *value);

/* A NULL @key makes it an item of an array. */
static void write_member(GString *out, const char *before, const char *key, json_t *value)
{
    g_string_append(out, before);
    if (key) {
        write_key(out, key);
        g_string_append(out, " = ");
    }
    write_value(out, value);
}

static void write_value(GString *out, json_t *value)
{
    if (json_is_string(value)) {
        write_string(out, json_string_value(value));
        return;
    }
    if (!json_is_array(value) && !json_is_object(value)) {
        /* JSON spells numbers and truths as TOML does. */
        g_autofree char *text = vr_json_dump(value, JSON_ENCODE_ANY);
        g_string_append(out, text);
        return;
    }
    size_t start = g_string_append_c(out, json_is_array(value) ? '[' : '{')->len, index;
    const char *key;
    json_t *item;
    json_array_foreach (value, index, item) {
        if (!json_is_null(item))
            write_member(out, out->len > start ? ", " : "", NULL, item);
    }
    json_object_foreach (value, key, item) {
        if (!json_is_null(item))
            write_member(out, out->len > start ? ", " : "", key, item);
    }
    g_string_append_c(out, json_is_array(value) ? ']' : '}');
}

static bool is_array_of_tables(const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++) {
        if (!json_is_object(json_array_get(value, i)))
            return false;
    }
    return json_array_size(value) > 0;
}

static void write_table(GString *out, json_t *table, const char *path, const char *indent)
{
    const char *key;
    json_t *value;
    /* Whatever follows a header belongs to it, so the plain values go first. */
    json_object_foreach (table, key, value) {
        if (json_is_null(value) || json_is_object(value) || is_array_of_tables(value))
            continue;
        write_member(out, indent, key, value);
        g_string_append_c(out, '\n');
    }
    g_autofree char *deeper = g_strconcat(indent, "  ", NULL);
    json_object_foreach (table, key, value) {
        size_t count = is_array_of_tables(value) ? json_array_size(value) : json_is_object(value);
        g_autoptr(GString) header = g_string_append(g_string_new(path), *path ? "." : "");
        write_key(header, key);
        for (size_t i = 0; i < count; i++) {
            g_string_append_printf(out, json_is_array(value) ? "\n%s[[%s]]\n" : "\n%s[%s]\n", indent,
                                   header->str);
            write_table(out, json_array_get(value, i) ?: value, header->str, deeper);
        }
    }
}

char *vr_toml_dump(const json_t *table)
{
    GString *out = g_string_new(NULL);
    write_table(out, (json_t *)table, "", "");
    return g_string_free(out, FALSE);
}
