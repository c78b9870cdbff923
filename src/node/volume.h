/* volume.h: the volumes that a cloud keeps for a team between its builds, such as its store. Its trusted
 * builds share one of each purpose, its protected runs another, and each fork's pull request has its own. */
#pragma once

#include "owner.h"

#define VR_LABEL_VOLUME_OF "varroa.dev/volume-of" /* the cloud's name */

/* Hexadecimal digits that stand for the installation, the cloud, the team, its trust and the @purpose. Caller
 * frees. */
char *vr_volume_digest(const VrCloudOwner *owner, const VrContainerSpec *spec, const char *purpose);
json_t *vr_volume_labels(const VrCloudOwner *owner, const VrContainerSpec *spec);

/* Whether @labels are of such a volume that this cloud looks after. */
bool vr_volume_is_own(const VrCloudOwner *owner, const json_t *labels);
/* Whether that has lost its team, or was last @used_at, in wall time, too long ago. */
bool vr_volume_is_leftover(const VrCloudOwner *owner, const json_t *labels, int64_t used_at);
int64_t vr_volume_max_idle_ms(const json_t *settings);
