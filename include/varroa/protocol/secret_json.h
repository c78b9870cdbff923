/* secret_json.h: letting go of JSON that holds a secret. */
#pragma once

#include <jansson.h>

/* json_decref(), after wiping the strings that nothing else references. Accepts NULL. */
void vr_secret_json_free(json_t *secret);
