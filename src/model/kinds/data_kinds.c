/* Secret and ConfigMap, in Kubernetes' own shapes. */
#include <string.h>

#include "varroa/base/crypto.h"
#include "varroa/base/text.h"
#include "varroa/model/kind.h"
#include "varroa/model/protection.h"
#include "varroa/model/secret.h"

#define MAX_DATA_BYTES ((size_t)1 << 20)
#define MAX_KEYS 256

static bool check_key(const char *text, GError **error)
{
    return (*text && strlen(text) <= 253 &&
            !text[strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "-_.")] && !vr_str_equal(text, ".") &&
            !g_str_has_prefix(text, "..")) ||
           vr_fail(error, VR_ERROR_INVALID, "a key is at most 253 letters, digits and - _ .");
}

static bool check_base64(const char *text, GError **error)
{
    g_autoptr(GBytes) bytes = vr_base64_decode(text);
    return bytes || vr_fail(error, VR_ERROR_INVALID,
                            "is not base64; encode it, or for a Secret put plain text under stringData");
}

static size_t content_bytes(json_t *map, bool encoded)
{
    size_t total = 0;
    const char *key;
    json_t *value;
    json_object_foreach (map, key, value) {
        g_autoptr(GBytes) bytes = encoded ? vr_base64_decode(json_string_value(value)) : NULL;
        total += bytes ? g_bytes_get_size(bytes) : json_string_length(value);
    }
    return total;
}

static bool check_content(const json_t *object, const json_t *before, size_t bytes, GError **error)
{
    static const char *const frozen[] = {"data", "binaryData", "immutable"};
    if (bytes > MAX_DATA_BYTES)
        return vr_fail_field(error, "data", "holds more than the limit of 1 MiB");
    for (size_t i = 0; i < G_N_ELEMENTS(frozen) && vr_json_bool(before, "immutable"); i++) {
        if (!vr_json_same(json_object_get(before, frozen[i]), json_object_get(object, frozen[i])))
            return vr_fail_field(
                error, frozen[i],
                "cannot change while immutable is true; delete the object and create it again");
    }
    return true;
}

static bool check_secret(json_t *secret, const json_t *before, GError **error)
{
    if (vr_secret_count_uses(secret) > 1)
        return vr_fail_field(error, "metadata.labels",
                             "a Secret has one use; keep only one of " VR_RUNNER_CREDENTIAL
                             ", " VR_CHECKOUT_CREDENTIAL " and " VR_TENANT_CREDENTIAL);
    if (!vr_secret_check_protection(secret, error))
        return false;

    json_t *plain = json_object_get(secret, "stringData");
    if (plain && !json_object_get(secret, "data"))
        json_object_set_new(secret, "data", json_object());
    const char *key;
    json_t *value;
    json_object_foreach (plain, key, value) {
        g_autofree char *encoded =
            g_base64_encode((const guchar *)json_string_value(value), json_string_length(value));
        json_object_set_new(json_object_get(secret, "data"), key, json_string(encoded));
    }
    json_object_del(secret, "stringData");
    return check_content(secret, before, content_bytes(json_object_get(secret, "data"), true), error);
}

static bool check_config_map(json_t *map, const json_t *before, GError **error)
{
    return check_content(map, before,
                         content_bytes(json_object_get(map, "data"), false) +
                             content_bytes(json_object_get(map, "binaryData"), true),
                         error);
}

static const VrField secret_fields[] = {
    {"type", VR_FIELD_STRING, "Kept for Kubernetes' sake.", .immutable = true, .fallback = "\"Opaque\""},
    {"data", VR_FIELD_MAP, "The values, in base64: at most 1 MiB in all.", .most = MAX_KEYS,
     .max_bytes = VR_OBJECT_MAX_BYTES, .check = check_base64, .check_key = check_key},
    {"stringData", VR_FIELD_MAP, "Values as plain text. They are moved into `data`.", .most = MAX_KEYS,
     .max_bytes = MAX_DATA_BYTES, .check_key = check_key},
    {.name = "immutable", VR_FIELD_BOOLEAN, "Forbids changes to the values."},
    {0},
};

static const VrField config_map_fields[] = {
    {"data", VR_FIELD_MAP, "Text values: at most 1 MiB in all, with `binaryData`.", .most = MAX_KEYS,
     .max_bytes = MAX_DATA_BYTES, .check_key = check_key},
    {"binaryData", VR_FIELD_MAP, "Values in base64.", .most = MAX_KEYS, .max_bytes = VR_OBJECT_MAX_BYTES,
     .check = check_base64, .check_key = check_key},
    {.name = "immutable", VR_FIELD_BOOLEAN, "Forbids changes to the values."},
    {0},
};

const VrKind vr_kind_secret = {
    .name = "Secret",
    .plural = "secrets",
    .api_version = "v1",
    .description = "A credential, encrypted at rest. One label gives it its use.",
    .namespaced = true,
    .sealed = true,
    .readers = VR_ROLE_ADMINS,
    .writers = VR_ROLE_ADMINS,
    .fields = secret_fields,
    .columns = (const VrColumn[]){{"KEYS", "data", false}, {"LABELS", "metadata.labels", false}, {0}},
    .check = check_secret,
};

const VrKind vr_kind_config_map = {
    .name = "ConfigMap",
    .plural = "configmaps",
    .short_name = "cm",
    .api_version = "v1",
    .description = "Named values that are not secret.",
    .namespaced = true,
    .readers = VR_ROLE_PEOPLE,
    .writers = VR_ROLE_ADMINS,
    .fields = config_map_fields,
    .columns = (const VrColumn[]){{"KEYS", "data", false}, {0}},
    .check = check_config_map,
};
