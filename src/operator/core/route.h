/* route.h: one route of the HTTP API. The router and the OpenAPI document both read its declaration.
 *
 * A file lists its routes after their handlers, in an array that ends with {0}. api/routes.c lists the
 * arrays. */
#pragma once

#include "call.h"

#define VR_GROUP_PATH "/apis/" VR_API_VERSION

/* Beside the roles of a route. */
#define VR_ROUTE_USERS (1U << 16)  /* any user, even one in no team */
#define VR_ROUTE_ANYONE (1U << 17) /* nobody is asked who they are, and the call has no principal */

/* Bodies that are not JSON. */
#define VR_OPENAPI_BYTES "application/octet-stream"
#define VR_OPENAPI_EVENTS "text/event-stream"
#define VR_OPENAPI_TEXT "text/plain; charset=utf-8"

/* What the OpenAPI document says of a route. */
typedef struct {
    const char *id, *summary;
    const char *answer,
        *body;            /* each a VR_OPENAPI_ type, a JSON type, or a schema of api/openapi_schemas.c */
    const char *query;    /* names of parameters in api/openapi_paths.c, with spaces between */
    const char *statuses; /* of success; by default "200" */
    bool body_is_optional;
    const char *path; /* only for a variant */
} VrOperation;

typedef struct {
    const char *method; /* NULL is any; GET takes HEAD too */
    /* Each {name} matches one segment, and becomes one of the call's params. {path} matches all the rest. */
    const char *path;
    unsigned roles; /* who may call it: a set of VrAccessRole */
    VrHandler handler;
    VrOperation operation; /* left out if only Varroa's own processes call it */
    /* In place of that, for a route that is described as several narrower paths. Ends with {0}. */
    const VrOperation *variants;
    bool checks_disk_itself; /* otherwise a large body is refused when the disk is nearly full */
} VrRoute;
