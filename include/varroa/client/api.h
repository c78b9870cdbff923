/* api.h: a client of Varroa's HTTP API: an address and a token. */
#pragma once

#include "varroa/base/http_client.h"
#include "varroa/base/json.h"

typedef struct {
    VrHttpClient *http;
    VrEndpoint *endpoint;
    char *authorization;
    const char *token_source; /* optional: named when vr_api_call() has the token refused */
} VrApi;

/* References @endpoint. With a NULL @loop, only the blocking calls work. */
VrApi *vr_api_new(VrLoop *loop, VrEndpoint *endpoint, const char *token);
void vr_api_free(VrApi *api); /* cancels what is in flight; accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrApi, vr_api_free)

/* A request to fill in further, with a timeout of 90 seconds. */
VrFetchSpec vr_api_spec(const VrApi *api, const char *method, const char *path);

/* Starts a POST of @body. */
VrFetch *vr_api_post(VrApi *api, const char *path, const json_t *body,
                     void (*on_done)(void *data, const VrResponse *response), void *data);
/* Blocks, and returns the reply's JSON. @body may be NULL; a PATCH is a merge patch. */
json_t *vr_api_call(VrApi *api, const char *method, const char *path, const json_t *body, GError **error);

/* False, with the server's own message where it gave one, unless the response is a 2xx. */
bool vr_api_check(const VrResponse *response, GError **error);
json_t *vr_api_json(const VrResponse *response, GError **error);

/* Appends @bytes to @partial and moves each complete line, as JSON, to the array @values. */
bool vr_api_split_lines(GString *partial, const char *bytes, size_t length, json_t *values);
