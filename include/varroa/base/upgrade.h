/* upgrade.h: the client's half of an HTTP upgrade: connect (through a proxy if one applies), TLS,
 * one request, and the head of its response, all within 30 seconds. */
#pragma once

#include "varroa/base/http_client.h"
#include "varroa/base/stream.h"

typedef struct VrUpgrade VrUpgrade;

typedef struct {
    GError *error; /* set if no response arrived; nothing else is then */
    unsigned status;
    const char *head; /* the status line and headers, with the blank line */
    VrStream *stream; /* after a 101; the callback may steal it */
} VrUpgradeResult;

/* Called once, never from inside vr_upgrade_start(). The VrUpgrade is gone by then. */
typedef void (*VrUpgradeCallback)(void *data, VrUpgradeResult *result);

/* Asks for a WebSocket at @path. @headers are further lines, each ending in CRLF. */
VrUpgrade *vr_upgrade_start(VrHttpClient *client, VrEndpoint *endpoint, const char *path, const char *headers,
                            VrUpgradeCallback callback, void *data);
/* The same with a POST of @json, for a bare stream of bytes, as Docker gives one. */
VrUpgrade *vr_upgrade_start_raw(VrHttpClient *client, VrEndpoint *endpoint, const char *path,
                                const char *json, VrUpgradeCallback callback, void *data);
void vr_upgrade_cancel(VrUpgrade *upgrade); /* accepts NULL */

/* The value of a header in a response @head, or NULL. Caller frees. */
char *vr_head_value(const char *head, const char *name);
/* Appends a header line, unless @value is NULL or holds a control character. */
void vr_head_append(GString *head, const char *name, const char *value);
