#include "varroa/gitlab/client.h"

#include <string.h>

#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/model/destination.h"
#include "varroa/model/gitlab.h"

#define MAX_QUOTED_BYTES 300

struct VrGitLabCall {
    VrGitLabVerb verb;
    char *token;
    VrFetch *fetch;
    VrGitLabCallback callback;
    void *data;
};

static const struct {
    const char *method, *path;
    unsigned success;
    bool uses_access_token, gives_token;
} verbs[] = {
    [VR_GITLAB_CREATE] = {"POST", "user/runners", 201, true, true},
    [VR_GITLAB_VERIFY] = {"POST", "runners/verify", 200},
    [VR_GITLAB_ROTATE] = {"POST", "runners/reset_authentication_token", 201, false, true},
    [VR_GITLAB_DELETE] = {"DELETE", "runners", 204},
    [VR_GITLAB_DELETE_BY_ID] = {"DELETE", "runners/", 204, true},
};

char *vr_gitlab_base_url(const char *url)
{
    g_autoptr(VrEndpoint) endpoint = vr_endpoint_new(url, NULL, NULL);
    return g_strndup(endpoint->url,
                     strlen(endpoint->url) - (g_str_has_suffix(endpoint->prefix, "/ci") ? strlen("/ci") : 0));
}

void vr_gitlab_cancel(VrGitLabCall *call)
{
    if (!call)
        return;
    vr_fetch_cancel(call->fetch);
    vr_secret_free(call->token);
    g_free(call);
}

/* NULL unless the body is an error as GitLab writes them. A proxy's page is not quoted at all. */
static char *complaint_in(const VrGitLabCall *call, const json_t *body)
{
    const json_t *said = json_object_get(body, "message") ?: json_object_get(body, "error");
    if (!said)
        return NULL;
    g_autofree char *text = json_is_string(said) ? g_strdup(json_string_value(said))
                                                 : vr_json_dump(said, JSON_COMPACT | JSON_ENCODE_ANY);
    g_autoptr(GString) shown = g_string_new(text);
    g_string_replace(shown, call->token, "****", 0);
    return vr_text_printable(shown->str, -1, MAX_QUOTED_BYTES);
}

static const char *advice_for(const VrGitLabCall *call, unsigned status, const char *complaint)
{
    if (status / 100 == 3)
        return "; tokens follow no redirect, so set gitlab_instance_url to where GitLab itself answers";
    if (status < 500 && status != 429 && !complaint)
        return ", but not as GitLab would; check gitlab_instance_url, and any proxy in front of GitLab";
    if (status == 401)
        return "; the access token is wrong, expired or revoked";
    if (vr_str_equal(complaint, "insufficient_scope"))
        return call->verb == VR_GITLAB_CREATE ? "; the access token needs the scope create_runner"
                                              : "; the access token needs the scope manage_runner or api";
    return status == 403 && call->verb == VR_GITLAB_CREATE
               ? "; the access token's user must be an admin, the group's Owner or the project's Maintainer"
               : "";
}

static bool is_success(const VrGitLabCall *call, const VrResponse *response, const json_t *body)
{
    if (response->error || response->status != verbs[call->verb].success)
        return false;
    if (call->verb == VR_GITLAB_VERIFY) /* an old GitLab sends the bare number */
        return json_is_object(body) || json_is_integer(body);
    return !verbs[call->verb].gives_token ||
           (vr_check_gitlab_token(vr_json_text(body, "token"), NULL) &&
            (call->verb != VR_GITLAB_CREATE || vr_json_int(body, "id") > 0));
}

static VrGitLabOutcome outcome_of_failure(const VrResponse *response, bool is_gitlabs_word)
{
    unsigned status = response->status;
    if (status == 0)
        return response->was_sent ? VR_GITLAB_UNKNOWN : VR_GITLAB_FAILED;
    if (status == 201 || (status >= 500 && status != 503))
        return VR_GITLAB_UNKNOWN;
    return is_gitlabs_word && status / 100 == 4 && status != 408 && status != 409 && status != 429
               ? VR_GITLAB_REFUSED
               : VR_GITLAB_FAILED;
}

static void on_answer(void *data, const VrResponse *response)
{
    VrGitLabCall *call = data;
    json_auto_t *body =
        json_loadb((const char *)response->body->data, response->body->len, JSON_DECODE_ANY, NULL);
    VrGitLabReply reply = {.status = response->status,
                           .retry_after_ms = response->retry_after_ms,
                           .id = response->status / 100 == 2 ? vr_json_int(body, "id") : 0};
    g_autofree char *fault = NULL;
    if (is_success(call, response, body)) {
        reply.token = verbs[call->verb].gives_token ? vr_json_str(body, "token") : NULL;
        reply.expires_at = json_object_get(body, "token_expires_at")
                               ? vr_time_parse(vr_json_str(body, "token_expires_at"))
                               : -1;
    } else {
        g_autofree char *complaint = response->status >= 400 ? complaint_in(call, body) : NULL;
        reply.outcome = outcome_of_failure(response, complaint != NULL);
        reply.fault = fault =
            response->error
                ? g_strconcat(response->error->message,
                              strstr(response->error->message, "certificate") ? "; check spec.caCertificate"
                                                                              : NULL,
                              NULL)
                : g_strdup_printf("the server answered %u%s%s%s%s", response->status, complaint ? " (" : "",
                                  complaint ?: "", complaint ? ")" : "",
                                  advice_for(call, response->status, complaint));
    }
    VrGitLabCall done = *call;
    call->fetch = NULL;
    vr_gitlab_cancel(call);
    done.callback(done.data, &reply);
}

VrGitLabCall *vr_gitlab_call(VrHttpClient *http, const VrGitLabRequest *request, VrGitLabCallback callback,
                             void *data)
{
    bool uses_access_token = verbs[request->verb].uses_access_token;
    g_autoptr(VrEndpoint) endpoint =
        vr_destination_endpoint(request->policy, request->url, request->ca_pem, NULL);
    if (!endpoint)
        g_error("a GitLab's address or certificates were not checked");
    g_autoptr(GString) path = g_string_append(g_string_new("/api/v4/"), verbs[request->verb].path);
    if (request->verb == VR_GITLAB_DELETE_BY_ID)
        g_string_append_printf(path, "%" G_GINT64_FORMAT, request->id);
    json_auto_t *fields = request->verb == VR_GITLAB_CREATE ? json_deep_copy(request->options)
                          : uses_access_token
                              ? NULL
                              : json_pack("{ss ss*}", "token", request->token, "system_id",
                                          request->verb == VR_GITLAB_VERIFY ? request->system_id : NULL);
    g_autoptr(GBytes) body = fields ? vr_json_line(fields) : NULL;

    VrGitLabCall *call = g_new(VrGitLabCall, 1);
    *call = (VrGitLabCall){request->verb, g_strdup(request->token), NULL, callback, data};
    call->fetch =
        vr_fetch_start(http, &(VrFetchSpec){.endpoint = endpoint,
                                            .method = verbs[request->verb].method,
                                            .path = path->str,
                                            .content_type = body ? "application/json" : NULL,
                                            .header_name = "PRIVATE-TOKEN",
                                            .header_value = uses_access_token ? request->token : NULL,
                                            .body = body,
                                            .timeout_ms = request->timeout_ms,
                                            .on_done = on_answer,
                                            .data = call});
    return call;
}
