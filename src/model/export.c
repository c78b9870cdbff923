#include "varroa/model/export.h"

#include <string.h>

#include "varroa/base/text.h"
#include "varroa/model/host_key.h"

#define SHORTEST_TOKEN 32
#define LONGEST_TOKEN 128
#define LONGEST_LABEL 63

static bool is_token(const char *text)
{
    size_t length = strlen(text);
    return length >= SHORTEST_TOKEN && length <= LONGEST_TOKEN &&
           !text[strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_")];
}

/* NULL if there is nothing in @status that a new installation could not find out again. */
static json_t *lasting_part(const VrKind *kind, const json_t *status)
{
    if (kind != &vr_kind_runner)
        return NULL;
    const char *token = vr_json_text(status, "token"), *key = vr_json_str(status, "hostKey");
    g_autofree char *fingerprint = vr_host_key_fingerprint(key);
    json_auto_t *part =
        json_pack("{ss* ss*}", "token", is_token(token) ? token : NULL, "hostKey", fingerprint ? key : NULL);
    return json_object_size(part) > 0 ? json_incref(part) : NULL;
}

json_t *vr_export_manifest(const VrKind *kind, const json_t *object)
{
    json_t *manifest = json_deep_copy(object);
    for (const char *const *path =
             (const char *[]){"status", "metadata.uid", "metadata.resourceVersion", "metadata.generation",
                              "metadata.creationTimestamp", NULL};
         *path; path++)
        vr_json_put(manifest, *path, NULL);
    json_auto_t *status = lasting_part(kind, json_object_get(object, "status"));
    if (!status)
        return manifest;
    g_autofree char *text = vr_json_dump(status, JSON_COMPACT);
    if (!vr_json_at(manifest, "metadata.annotations"))
        vr_json_put(manifest, "metadata.annotations", json_object());
    json_object_set_new(vr_json_at(manifest, "metadata.annotations"), VR_EXPORTED_STATUS, json_string(text));
    return manifest;
}

json_t *vr_export_take_status(const VrKind *kind, json_t *object)
{
    json_t *annotations = vr_json_at(object, "metadata.annotations");
    const char *text = json_string_value(json_object_get(annotations, VR_EXPORTED_STATUS));
    if (!text)
        return NULL;
    json_auto_t *status = vr_json_parse(text, strlen(text), NULL);
    json_object_del(annotations, VR_EXPORTED_STATUS);
    if (json_object_size(annotations) == 0)
        vr_json_put(object, "metadata.annotations", NULL);
    return lasting_part(kind, status);
}

void vr_export_erase_status(json_t *object)
{
    json_t *annotations = vr_json_at(object, "metadata.annotations");
    const char *text = json_string_value(json_object_get(annotations, VR_LAST_APPLIED));
    json_auto_t *applied = text ? vr_json_parse(text, strlen(text), NULL) : NULL;
    if (json_object_del(vr_json_at(applied, "metadata.annotations"), VR_EXPORTED_STATUS) == 0) {
        g_autofree char *rest = vr_json_dump(applied, JSON_COMPACT);
        json_object_set_new(annotations, VR_LAST_APPLIED, json_string(rest));
    }
    json_object_del(annotations, VR_EXPORTED_STATUS);
}

/* Only its presence counts, so a name that is too long for a label's value is left out. */
json_t *vr_team_namespace_labels(const char *team)
{
    return json_pack("{ss}", VR_GROUP "/team", strlen(team) <= LONGEST_LABEL ? team : "");
}
