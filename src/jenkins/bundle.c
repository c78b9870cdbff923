#include "varroa/jenkins/bundle.h"

#include <string.h>

#include "jenkins_private.h"
#include "varroa/base/text.h"
#include "varroa/base/yaml.h"

#define JOB_SUFFIX ".Jenkinsfile"
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

const char *vr_casc_key(const json_t *map, const char *name)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)map, key, value) {
        if (g_ascii_strcasecmp(key, name) == 0)
            return key;
    }
    return NULL;
}

json_t *vr_casc_at(const json_t *map, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, ".", -1);
    for (char **name = names; *name; name++)
        map = json_object_get(map, vr_casc_key(map, *name));
    return (json_t *)map;
}

const char *vr_casc_text(const json_t *map, const char *path)
{
    const json_t *value = vr_casc_at(map, path);
    return json_string_length(value) > 0 ? json_string_value(value) : NULL;
}

/* The plugin reads every scalar as the text that was written, so it would take a null for the word. */
static json_t *as_written(const json_t *value)
{
    if (json_is_null(value))
        return json_string("");
    if (json_is_real(value))
        return json_sprintf("%.15g", json_real_value(value));
    json_t *copy = json_copy((json_t *)value), *child;
    const char *key;
    json_object_foreach ((json_t *)value, key, child)
        json_object_set_new(copy, key, as_written(child));
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_set_new(copy, i, as_written(json_array_get(value, i)));
    return copy;
}

static bool is_empty(const json_t *value)
{
    return json_is_null(value) || vr_str_equal(json_string_value(value), "");
}

static bool merge(json_t *into, const json_t *from, const char *path, GError **error)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)from, key, value) {
        g_autofree char *name = g_strdup(vr_casc_key(into, key) ?: key), *field = vr_field_path(path, key);
        json_auto_t *added = as_written(value);
        json_t *present = json_object_get(into, name);
        if (!present || is_empty(present))
            json_object_set(into, name, added);
        else if (json_is_array(present) && json_is_array(added))
            json_array_extend(present, added);
        else if (json_is_object(present) && json_is_object(added) && !merge(present, added, field, error))
            return false;
        else if (!(json_is_object(present) && json_is_object(added)) && !is_empty(added) &&
                 !json_equal(present, added))
            return vr_fail(error, VR_ERROR_INVALID, "%s is already set to something else; set it once",
                           field);
    }
    return true;
}

bool vr_casc_merge(json_t *into, const json_t *from, GError **error)
{
    return merge(into, from, "", error);
}

static GPtrArray *sorted_keys(const json_t *config_map)
{
    GPtrArray *keys = g_ptr_array_new();
    for (const char *const *part = (const char *[]){"data", "binaryData", NULL}; *part; part++) {
        const char *key;
        json_t *value;
        json_object_foreach (json_object_get(config_map, *part), key, value)
            g_ptr_array_add(keys, (void *)key);
    }
    g_ptr_array_sort(keys, vr_compare_strings);
    return keys;
}

static const char *text_of(const json_t *config_map, const char *key)
{
    return json_string_value(json_object_get(json_object_get(config_map, "data"), key));
}

static bool merge_file(json_t *bundle, const char *key, const char *text, GError **error)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(text, strlen(text));
    g_autoptr(GPtrArray) documents = vr_yaml_parse(key, bytes, error);
    for (guint i = 0; documents && i < documents->len; i++) {
        const json_t *root = ((VrDocument *)documents->pdata[i])->root;
        if (!json_is_object(root))
            return vr_fail(error, VR_ERROR_INVALID, "%s: must be a mapping, with keys such as jenkins", key);
        if (!vr_casc_merge(bundle, root, error)) {
            g_prefix_error(error, "%s: ", key);
            return false;
        }
    }
    return documents != NULL;
}

/* What Varroa adds to, or checks, must have the shape that it expects. */
static bool check_shape(const json_t *bundle, GError **error)
{
    static const struct {
        const char *path;
        json_type type;
    } shapes[] = {{"jenkins", JSON_OBJECT},
                  {"jenkins.nodes", JSON_ARRAY},
                  {"jenkins.clouds", JSON_ARRAY},
                  {"credentials", JSON_OBJECT},
                  {"credentials.system", JSON_OBJECT},
                  {"credentials.system.domainCredentials", JSON_ARRAY}};
    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
        const json_t *value = vr_casc_at(bundle, shapes[i].path);
        if (value && !is_empty(value) && json_typeof(value) != shapes[i].type)
            return vr_fail(error, VR_ERROR_INVALID, "%s must be a %s", shapes[i].path,
                           shapes[i].type == JSON_ARRAY ? "list" : "mapping");
    }
    return true;
}

json_t *vr_jenkins_compose_bundle(const json_t *config_map, json_t *warnings, GError **error)
{
    json_auto_t *bundle = json_object();
    g_autoptr(GPtrArray) keys = sorted_keys(config_map);
    for (guint i = 0; i < keys->len; i++) {
        const char *key = keys->pdata[i], *text = text_of(config_map, key);
        if (!text || (!g_str_has_suffix(key, ".yaml") && !g_str_has_suffix(key, ".yml")))
            json_array_append_new(
                warnings,
                json_sprintf("the bundle's key %s is ignored: only text under a name that ends in .yaml or "
                             ".yml is applied",
                             key));
        else if (!merge_file(bundle, key, text, error))
            return NULL;
    }
    return check_shape(bundle, error) ? json_incref(bundle) : NULL;
}

/* Jenkins refuses an item whose name ends in a dot. */
static char *job_named_by(const char *key)
{
    size_t length = g_str_has_suffix(key, JOB_SUFFIX) ? strlen(key) - strlen(JOB_SUFFIX) : 0;
    return length > 0 && key[length - 1] != '.' ? g_strndup(key, length) : NULL;
}

json_t *vr_jenkins_tenant_jobs(const json_t *config_map, json_t *warnings)
{
    json_t *jobs = json_object();
    g_autoptr(GPtrArray) keys = sorted_keys(config_map);
    for (guint i = 0; i < keys->len; i++) {
        const char *key = keys->pdata[i], *text = text_of(config_map, key);
        g_autofree char *job = text ? job_named_by(key) : NULL;
        if (job)
            json_object_set_new(
                jobs, job,
                json_string(text + (g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0)));
        else if (warnings)
            json_array_append_new(
                warnings,
                json_sprintf("the bundle's key %s was stripped: a team's bundle holds NAME" JOB_SUFFIX
                             " keys, and no Jenkins configuration; a server admin can put that in the "
                             "cell's bundle",
                             key));
    }
    return jobs;
}
