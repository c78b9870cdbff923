/* json_schema.h: a declaration of fields as JSON Schema 2020-12. The caller owns the results. Neither forbids
 * unknown fields, since a later server may answer with more. */
#pragma once

#include "varroa/model/schema.h"

/* With the limits that vr_schema_check() applies, but for those of the fields' check functions. */
json_t *vr_json_schema_of_input(const VrField *fields);
/* Types only, for fields that the server writes and nothing checks. */
json_t *vr_json_schema_of_output(const VrField *fields);
