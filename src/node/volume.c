#include "volume.h"

#include "varroa/base/clock.h"
#include "varroa/base/crypto.h"
#include "varroa/base/text.h"

char *vr_volume_digest(const VrCloudOwner *owner, const VrContainerSpec *spec, const char *purpose)
{
    g_autofree char *identity = g_strjoin("\n", owner->installation, owner->config->name, spec->team_uid,
                                          spec->is_protected ? "protected" : spec->fork ?: "", purpose, NULL);
    char *digest = vr_sha256_hex(identity);
    digest[32] = '\0';
    return digest;
}

static const char *trust_of(const VrContainerSpec *spec)
{
    if (spec->is_protected)
        return "protected";
    return spec->fork ? "fork" : "team";
}

json_t *vr_volume_labels(const VrCloudOwner *owner, const VrContainerSpec *spec)
{
    json_t *labels =
        json_pack("{ss ss}", VR_LABEL_VOLUME_OF, owner->config->name, "varroa.dev/trust", trust_of(spec));
    vr_owner_mark(owner, spec->team, spec->team_uid, spec->placement, labels);
    return labels;
}

bool vr_volume_is_own(const VrCloudOwner *owner, const json_t *labels)
{
    return vr_str_equal(json_string_value(json_object_get(labels, VR_LABEL_VOLUME_OF)),
                        owner->config->name) &&
           vr_owner_claims(owner, labels);
}

bool vr_volume_is_leftover(const VrCloudOwner *owner, const json_t *labels, int64_t used_at)
{
    const char *team_uid = json_string_value(json_object_get(labels, VR_LABEL_TEAM_UID)) ?: "";
    return !owner->handlers->serves_team(owner->data, team_uid) ||
           vr_wall_ms() - used_at > vr_volume_max_idle_ms(owner->config->settings);
}

int64_t vr_volume_max_idle_ms(const json_t *settings)
{
    int64_t ms = 7 * VR_DAY;
    vr_duration_parse(vr_json_text(settings, "store.maxIdle"), &ms, NULL);
    return ms;
}
