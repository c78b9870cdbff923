/* toml.h: writing TOML 1.0. */
#pragma once

#include "varroa/base/json.h"

/* The object @table as a document. TOML has no null, so those are left out. Caller frees. */
char *vr_toml_dump(const json_t *table);
