/* contexts.h: varroactl's saved sign-ins, in $VARROACTL_CONFIG or ~/.config/varroa/varroactl.yaml:
 * {"current": NAME, "contexts": {NAME: {"server", "token", "tenant"?, "ca"?, "caFingerprint"?}}}. */
#pragma once

#include "varroa/base/json.h"

/* A missing file reads as no contexts. */
json_t *vr_contexts_load(GError **error);
bool vr_contexts_save(const json_t *config, GError **error);
/* Borrowed from @config. */
json_t *vr_contexts_find(const json_t *config, const char *name, GError **error);
