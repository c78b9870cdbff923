/* http_exchange.h: a step's HTTP request. curl on a node makes it, so that it reaches what the build can, and
 * no more.
 */
#pragma once

#include "jenkinsfile/flow.h"

typedef struct {
    const char *method, *url;
    const json_t *headers;                      /* lines of "Name: value" */
    const char *login;                          /* "user:password" */
    const char *body, *upload, *output, *proxy; /* the middle two are paths */
    int64_t timeout_seconds;
    bool is_insecure;
    bool stays;         /* follows no redirection, which would take its headers to another host */
    bool drops_content; /* so that it may be of any size */
} VrCurlRequest;

typedef struct {
    int status; /* as Jenkins has it, an unknown host is 404, and no connection or a timeout is 408 */
    const char *content;
    VrValue headers; /* a map of lists */
} VrCurlResponse;

/* On the current node, or else on any. The request reaches curl in a private file. */
VrValue vr_curl_exchange(VrFlow *flow, const VrCurlRequest *request, VrCurlResponse *response);
