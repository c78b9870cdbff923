#include "varroa/client/api.h"

#include <string.h>

#include "varroa/base/clock.h"
#include "varroa/base/text.h"

#define MAX_LINE_BYTES ((size_t)16 << 20)

VrApi *vr_api_new(VrLoop *loop, VrEndpoint *endpoint, const char *token)
{
    VrApi *api = g_new(VrApi, 1);
    *api = (VrApi){vr_http_client_new(loop), vr_endpoint_ref(endpoint), g_strconcat("Bearer ", token, NULL),
                   NULL};
    return api;
}

void vr_api_free(VrApi *api)
{
    if (!api)
        return;
    vr_http_client_free(api->http);
    vr_endpoint_unref(api->endpoint);
    vr_secret_free(api->authorization);
    g_free(api);
}

VrFetchSpec vr_api_spec(const VrApi *api, const char *method, const char *path)
{
    return (VrFetchSpec){.endpoint = api->endpoint,
                         .method = method,
                         .path = path,
                         .authorization = api->authorization,
                         .content_type = vr_str_equal(method, "PATCH") ? "application/merge-patch+json"
                                                                       : "application/json",
                         .timeout_ms = 90 * VR_SECOND};
}

VrFetch *vr_api_post(VrApi *api, const char *path, const json_t *body,
                     void (*on_done)(void *data, const VrResponse *response), void *data)
{
    g_autoptr(GBytes) bytes = vr_json_line(body);
    VrFetchSpec spec = vr_api_spec(api, "POST", path);
    spec.body = bytes;
    spec.on_done = on_done;
    spec.data = data;
    return vr_fetch_start(api->http, &spec);
}

json_t *vr_api_call(VrApi *api, const char *method, const char *path, const json_t *body, GError **error)
{
    g_autoptr(GBytes) bytes = body ? vr_json_line(body) : NULL;
    g_auto(VrResponse) response = {0};
    VrFetchSpec spec = vr_api_spec(api, method, path);
    spec.body = bytes;
    vr_fetch_wait(api->http, &spec, &response);
    g_autoptr(GError) fault = NULL;
    json_t *answer = vr_api_json(&response, &fault);
    if (response.status == 401 && api->token_source && strstr(fault->message, "the token is wrong")) {
        vr_fail(error, VR_ERROR_UNAUTHORIZED,
                "the token from %s is wrong, revoked or expired for %s; sign in again with "
                "\"varroactl login\", or ask an admin for a new one",
                api->token_source, api->endpoint->url);
        return NULL;
    }
    if (fault)
        g_propagate_error(error, g_steal_pointer(&fault));
    return answer;
}

bool vr_api_check(const VrResponse *response, GError **error)
{
    if (response->error) {
        g_propagate_error(error, g_error_copy(response->error));
        return false;
    }
    if (response->status / 100 == 2)
        return true;

    json_auto_t *status = vr_json_parse(response->body->data, response->body->len, NULL);
    const char *message = vr_json_str(status, "message");
    g_autofree char *shown =
        vr_text_printable(message ?: (const char *)response->body->data, -1, message ? 2000 : 200);
    VrErrorCode code = vr_error_code_for(response->status, vr_json_str(status, "reason"));
    if (!message && strstr(shown, "speaks TLS"))
        return vr_fail(error, code,
                       "that port speaks TLS; use https://, with the server's ca.crt as --ca-file");
    return message ? vr_fail(error, code, "%s", shown)
                   : vr_fail(error, code,
                             "the server answered %u (%s); check that its URL is a Varroa operator's",
                             response->status, shown);
}

json_t *vr_api_json(const VrResponse *response, GError **error)
{
    if (!vr_api_check(response, error))
        return NULL;
    json_t *reply = vr_json_parse(response->body->data, response->body->len, NULL);
    if (!reply)
        vr_fail(error, VR_ERROR_FAILED,
                "the server's answer is not JSON; check that its URL is a Varroa operator's");
    return reply;
}

bool vr_api_split_lines(GString *partial, const char *bytes, size_t length, json_t *values)
{
    for (const char *end = bytes + length, *newline; bytes < end; bytes = newline + 1) {
        newline = memchr(bytes, '\n', (size_t)(end - bytes));
        g_string_append_len(partial, bytes, (newline ?: end) - bytes);
        if (!newline)
            break;
        if (partial->len > 0 &&
            json_array_append_new(values, vr_json_parse(partial->str, partial->len, NULL)) < 0)
            return false;
        g_string_truncate(partial, 0);
    }
    return partial->len <= MAX_LINE_BYTES;
}
