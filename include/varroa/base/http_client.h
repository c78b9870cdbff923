/* http_client.h: HTTP requests over libcurl, on a loop or blocking. Redirects are not followed, so
 * credentials go only where they were aimed. Proxy variables apply, except to loopback servers
 * and to those that a tenant names. */
#pragma once

#include "varroa/base/endpoint.h"
#include "varroa/base/loop.h"

typedef struct VrHttpClient VrHttpClient;
typedef struct VrFetch VrFetch;

#define VR_FETCH_MAX_BODY ((size_t)256 << 20)
#define VR_FETCH_MAX_TENANT_BODY ((size_t)4 << 20) /* from an endpoint that checks addresses */

typedef struct {
    unsigned status;
    int64_t retry_after_ms; /* 0 if the server named no pause */
    bool was_sent;          /* some of the request left, so the server may have acted on it */
    GByteArray *body;       /* a NUL follows it */
    GString *head;          /* the status line and headers, if they were asked for */
    GError *error;          /* set if no whole response arrived */
    int socket;             /* vr_fetch_connect() only: the callback takes it */
} VrResponse;

void vr_response_clear(VrResponse *response);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(VrResponse, vr_response_clear)

/* Everything here is copied or referenced when the request starts. */
typedef struct {
    VrEndpoint *endpoint;
    const char *method; /* NULL means GET */
    const char *path;
    const char *authorization;
    const char *content_type;
    const char *header_name, *header_value; /* one more, if the value is not NULL */
    const char *cookies;
    GBytes *body;
    bool keeps_head;
    const int *stopped; /* if set, must outlive the request, which fails soon after any thread makes it 1 */
    int64_t timeout_ms; /* for the whole exchange; 0 for none */
    int64_t silence_ms; /* between bytes; 0 for none */
    /* If set, gets a 200's body as it arrives, and returns false to hang up. It must not start or
     * cancel requests. */
    bool (*on_data)(void *data, const char *bytes, size_t length);
    /* Called once, never from inside vr_fetch_start(). The VrFetch is gone by then. */
    void (*on_done)(void *data, const VrResponse *response);
    void *data;
} VrFetchSpec;

/* With a NULL @loop, the client serves only vr_fetch_wait(). */
VrHttpClient *vr_http_client_new(VrLoop *loop);
/* Cancels the requests still in flight. Accepts NULL. */
void vr_http_client_free(VrHttpClient *client);
VrLoop *vr_http_client_loop(const VrHttpClient *client);

VrFetch *vr_fetch_start(VrHttpClient *client, const VrFetchSpec *spec);
/* Only opens a TCP connection to the endpoint, tunnelled if a proxy variable applies. */
VrFetch *vr_fetch_connect(VrHttpClient *client, const VrFetchSpec *spec);
/* No callback fires afterwards. Accepts NULL. */
void vr_fetch_cancel(VrFetch *fetch);
/* Blocks, and fills @response instead of calling on_done. */
void vr_fetch_wait(VrHttpClient *client, const VrFetchSpec *spec, VrResponse *response);
