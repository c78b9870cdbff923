/* openapi.h: the public API as an OpenAPI 3.1 document. The caller owns each result. */
#pragma once

#include "operator/core/core.h"

json_t *vr_openapi_document(void);

/* openapi_paths.c: the document's "paths". */
json_t *vr_openapi_paths(void);

/* openapi_schemas.c: its named schemas. */
json_t *vr_openapi_schemas(void);
/* @type is a JSON type, "time", choices such as "QUEUED|RUNNING", or the name of a schema. */
json_t *vr_openapi_type(const char *type);
