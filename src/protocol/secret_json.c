#include "varroa/protocol/secret_json.h"

#include <string.h>

static void wipe_unshared(json_t *value)
{
    if (!value || value->refcount != 1)
        return;
    if (json_is_string(value))
        explicit_bzero((char *)json_string_value(value), json_string_length(value));
    const char *key;
    size_t index;
    json_t *child;
    json_object_foreach (value, key, child)
        wipe_unshared(child);
    json_array_foreach (value, index, child)
        wipe_unshared(child);
}

void vr_secret_json_free(json_t *secret)
{
    wipe_unshared(secret);
    json_decref(secret);
}
