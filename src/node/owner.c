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

void vr_owner_mark(const VrCloudOwner *owner, const char *team, const char *team_uid, int64_t placement,
                   json_t *labels)
{
    json_object_update_new(labels, json_pack("{ss so so ss so}", VR_LABEL_INSTALLATION, owner->installation,
                                             LABEL_CELL, label_value(owner->cell), VR_LABEL_TEAM,
                                             label_value(team), VR_LABEL_TEAM_UID, team_uid, LABEL_PLACEMENT,
                                             json_sprintf("%" G_GINT64_FORMAT, placement)));
}

static const char *text_of(const json_t *labels, const char *key)
{
    return json_string_value(json_object_get(labels, key)) ?: "";
}

bool vr_owner_claims(const VrCloudOwner *owner, const json_t *labels)
{
    if (!vr_str_equal(text_of(labels, VR_LABEL_INSTALLATION), owner->installation))
        return false;
    json_auto_t *cell = label_value(owner->cell);
    if (json_equal(json_object_get(labels, LABEL_CELL), cell))
        return true;
    const VrCloudTeam *team = vr_cloud_config_team(owner->config, text_of(labels, VR_LABEL_TEAM_UID));
    int64_t marked;
    if (!team || !vr_text_to_int(text_of(labels, LABEL_PLACEMENT), 1, INT64_MAX, &marked))
        return false;
    return marked < team->placement;
}
