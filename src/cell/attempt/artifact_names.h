/* artifact_names.h: keeping a run's secrets out of the names that its artifacts are listed by. */
#pragma once

#include "varroa/base/json.h"
#include "varroa/model/mask.h"

/* Masks each "path" of an artifact pack's @index. A masked one gets a number if another file has that name,
 * or if it is a key of @earlier, which may be NULL. */
void vr_artifact_names_mask(json_t *index, VrMasks *masks, const json_t *earlier);
