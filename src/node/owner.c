#include "owner.h"

#include <string.h>

#include "varroa/base/crypto.h"
#include "varroa/base/text.h"

#define LABEL_CELL "varroa.dev/cell"
#define LABEL_PLACEMENT "varroa.dev/placement"

/* A name may be longer than the value of a label in Kubernetes. */
static json_t *label_value(const char *name)
{
    g_autofree char *digest = vr_sha256_hex(name);
    return strlen(name) <= 63 ? json_string(name) : json_sprintf("%.46s-%.16s", name, digest);
}

void vr_owner_mark(const VrNodeOwner *owner, const json_t *spec, json_t *labels)
{
    json_object_update_new(
        labels, json_pack("{ss so so ss so}", VR_LABEL_INSTALLATION, owner->installation, LABEL_CELL,
                          label_value(owner->cell), VR_LABEL_TEAM, label_value(vr_json_text(spec, "team")),
                          VR_LABEL_TEAM_UID, vr_json_text(spec, "teamUid"), LABEL_PLACEMENT,
                          json_sprintf("%" G_GINT64_FORMAT, vr_json_int(spec, "placement"))));
}

static const char *text_of(const json_t *labels, const char *key)
{
    return json_string_value(json_object_get(labels, key)) ?: "";
}

bool vr_owner_claims(const VrNodeOwner *owner, const json_t *labels)
{
    json_auto_t *cell = label_value(owner->cell);
    int64_t present =
                json_integer_value(json_object_get(owner->placements, text_of(labels, VR_LABEL_TEAM_UID))),
            marked;
    return vr_str_equal(text_of(labels, VR_LABEL_INSTALLATION), owner->installation) &&
           (json_equal(json_object_get(labels, LABEL_CELL), cell) ||
            (vr_text_to_int(text_of(labels, LABEL_PLACEMENT), 1, INT64_MAX, &marked) && marked < present));
}
