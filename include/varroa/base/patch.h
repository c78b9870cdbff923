/* patch.h: the two JSON patch formats. Arguments are borrowed and left unchanged; the caller owns
 * each result. */
#pragma once

#include "varroa/base/json.h"

/* RFC 7386. */
json_t *vr_merge_patch_apply(const json_t *doc, const json_t *patch);
/* The merge patch that turns the object @from into the object @to. */
json_t *vr_merge_patch_between(const json_t *from, const json_t *to);

/* RFC 6902, with at most 100 operations and 1 MiB copied. */
json_t *vr_json_patch_apply(const json_t *doc, const json_t *operations, GError **error);
