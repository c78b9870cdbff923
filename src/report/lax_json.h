/* lax_json.h: JSON as other people's tools write it. Unlike vr_json_parse(), it takes repeated keys, deep
 * nesting, huge numbers, NULs and lone surrogates, and it bounds the memory that the tree takes. */
#pragma once

#include "varroa/base/json.h"

/* Spoils @text. Every number is a real. Errors never quote the input. */
json_t *vr_lax_json_parse(char *text, GError **error);
