/* id_tokens.h: the signed tokens that say who a run is. */
#pragma once

#include "run.h"

/* Appends to @bindings a new token for each variable in a command's "idTokens". */
bool vr_id_tokens_bind(const VrRun *run, json_t *bindings, GError **error);
/* For a pipeline's step, in the shape that vr_credentials_reveal() gives a secret text. Caller owns. */
json_t *vr_id_token_reveal(const VrRun *run, const char *audience, GError **error);
