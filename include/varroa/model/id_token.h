/* id_token.h: what a build's ID token says of it. docs/id-tokens.md lists the claims. */
#pragma once

#include "varroa/model/run_spec.h"
#include "varroa/model/run_status.h"

#define VR_MAX_ID_TOKENS 8 /* for one command */

bool vr_check_audience(const char *text, GError **error);

/* All the claims but the issuer's own. Only a Pipeline's run has a ref and a commit: any other could name
 * those and run something else. A fork's pull request is refused. The caller owns the result. */
json_t *vr_id_token_claims(const VrRunSpec *spec, const VrRunStatus *status, bool is_protected,
                           const char *audience, GError **error);
