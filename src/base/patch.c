#include "varroa/base/patch.h"

#include <string.h>

#include "varroa/base/text.h"

#define MAX_OPERATIONS 100
#define MAX_COPIED_BYTES ((size_t)1 << 20)

json_t *vr_merge_patch_apply(const json_t *doc, const json_t *patch)
{
    if (!json_is_object(patch))
        return json_deep_copy(patch);

    json_t *result = json_is_object(doc) ? json_deep_copy(doc) : json_object();
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)patch, key, value) {
        if (json_is_null(value))
            json_object_del(result, key);
        else
            json_object_set_new(result, key, vr_merge_patch_apply(json_object_get(result, key), value));
    }
    return result;
}

json_t *vr_merge_patch_between(const json_t *from, const json_t *to)
{
    json_t *patch = json_object();
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)from, key, value) {
        if (!json_object_get(to, key))
            json_object_set_new(patch, key, json_null());
    }
    json_object_foreach ((json_t *)to, key, value) {
        const json_t *before = json_object_get(from, key);
        if (json_equal(before, value))
            continue;
        bool both_objects = json_is_object(before) && json_is_object(value);
        json_object_set_new(patch, key,
                            both_objects ? vr_merge_patch_between(before, value) : json_deep_copy(value));
    }
    return patch;
}

static bool index_within(const char *key, size_t count, size_t *index)
{
    int64_t value;
    if (count == 0 || !vr_text_to_int(key, 0, (int64_t)count - 1, &value))
        return false;
    *index = (size_t)value;
    return true;
}

static json_t *child_of(json_t *parent, const char *key)
{
    size_t index;
    if (index_within(key, json_array_size(parent), &index))
        return json_array_get(parent, index);
    return json_object_get(parent, key);
}

/* Follows a JSON pointer to the container of its target, and gives the target's key there. */
static json_t *parent_of(json_t *doc, const char *pointer, char **key)
{
    if (!pointer || pointer[0] != '/' || !pointer[1])
        return NULL;
    g_auto(GStrv) steps = g_strsplit(pointer + 1, "/", VR_DOCUMENT_MAX_DEPTH);
    for (size_t i = 0; steps[i]; i++) {
        GString *step = g_string_new(steps[i]);
        g_string_replace(step, "~1", "/", 0);
        g_string_replace(step, "~0", "~", 0);
        if (*key)
            doc = child_of(doc, *key);
        g_free(*key);
        *key = g_string_free(step, FALSE);
    }
    return doc;
}

/* A new reference to the value at @pointer, or NULL. */
static json_t *fetch(json_t *doc, const char *pointer, bool remove)
{
    g_autofree char *key = NULL;
    json_t *parent = parent_of(doc, pointer, &key);
    json_t *value = parent ? json_incref(child_of(parent, key)) : NULL;
    size_t index;
    if (value && remove && index_within(key, json_array_size(parent), &index))
        json_array_remove(parent, index);
    else if (value && remove)
        json_object_del(parent, key);
    return value;
}

static bool add(json_t *doc, const char *pointer, const json_t *value)
{
    g_autofree char *key = NULL;
    json_t *parent = parent_of(doc, pointer, &key);
    size_t index = json_array_size(parent);
    if (!value || !parent)
        return false;
    if (json_is_object(parent))
        return json_object_set_new(parent, key, json_deep_copy(value)) == 0;
    return (vr_str_equal(key, "-") || index_within(key, index + 1, &index)) &&
           json_array_insert_new(parent, index, json_deep_copy(value)) == 0;
}

static bool apply_one(json_t *doc, const json_t *operation, size_t *copied)
{
    const char *name = vr_json_text(operation, "op");
    const char *path = vr_json_str(operation, "path");
    const json_t *value = json_object_get(operation, "value");

    if (vr_str_equal(name, "add"))
        return add(doc, path, value);
    if (vr_str_equal(name, "move") || vr_str_equal(name, "copy")) {
        json_auto_t *source = fetch(doc, vr_json_str(operation, "from"), vr_str_equal(name, "move"));
        *copied += json_dumpb(source, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY);
        return *copied <= MAX_COPIED_BYTES && add(doc, path, source);
    }
    json_auto_t *present = fetch(doc, path, !vr_str_equal(name, "test"));
    if (vr_str_equal(name, "test"))
        return json_equal(present, value);
    if (vr_str_equal(name, "replace"))
        return present && add(doc, path, value);
    return present && vr_str_equal(name, "remove");
}

json_t *vr_json_patch_apply(const json_t *doc, const json_t *operations, GError **error)
{
    if (!json_is_array(operations) || json_array_size(operations) > MAX_OPERATIONS) {
        vr_fail(error, VR_ERROR_USAGE, "a JSON patch is a list of at most %d operations", MAX_OPERATIONS);
        return NULL;
    }
    json_auto_t *result = json_deep_copy(doc);
    size_t copied = 0;
    for (size_t i = 0; i < json_array_size(operations); i++) {
        const json_t *operation = json_array_get(operations, i);
        if (!apply_one(result, operation, &copied)) {
            vr_fail(error, VR_ERROR_INVALID,
                    "patch operation %zu (%.20s %.200s) does not apply; check its op, path and value", i + 1,
                    vr_json_text(operation, "op"), vr_json_text(operation, "path"));
            return NULL;
        }
    }
    return json_incref(result);
}
