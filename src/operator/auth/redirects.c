/* Signing in by way of a provider's own pages. What is under way is sealed in the browser's cookie, so a
 * stranger can make the server remember nothing. */
#include <string.h>

#include "auth_private.h"
#include "cookies.h"
#include "varroa/base/clock.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"

#define PENDING_COOKIE "signin"
#define FAULT_COOKIE "fault"
#define PENDING_MS (10 * VR_MINUTE)
#define MAX_NEXT_BYTES 200
#define MAX_MEMO_BYTES 300
#define MAX_LOCATION_BYTES 1000

typedef struct {
    VrCall *call; /* NULL once abandoned */
    VrProvider *provider;
    json_t *pending; /* {"state", "next", "until", "memo"} */
} Redirect;

static void redirect_free(Redirect *redirect)
{
    json_decref(redirect->pending);
    g_free(redirect);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Redirect, redirect_free)

static void on_abandoned(void *redirect)
{
    ((Redirect *)redirect)->call = NULL;
}

static Redirect *park(VrCall *call, VrProvider *provider, json_t *pending)
{
    Redirect *redirect = g_new(Redirect, 1);
    *redirect = (Redirect){call, provider, json_incref(pending)};
    vr_call_park(call, on_abandoned, NULL, redirect);
    return redirect;
}

static void send_to(VrCall *call, const char *location)
{
    json_auto_t *reply = json_pack("{ss}", "location", location);
    vr_request_add_header(call->request, "Location", location);
    vr_call_reply(call, 303, reply);
}

/* In a cookie, since a message in the address could be anybody's. */
static bool refuse(VrCall *call, const GError *error)
{
    if (!strstr(vr_request_header(call->request, "accept") ?: "", "text/html")) {
        vr_call_fail(call, error, NULL);
        return true;
    }
    g_autofree char *shown = vr_text_printable(error->message, -1, 280);
    g_autofree char *escaped = g_uri_escape_string(shown, NULL, FALSE);
    vr_cookie_set(call, FAULT_COOKIE, escaped, VR_MINUTE, VR_COOKIE_FOR_PAGE);
    send_to(call, "/signin");
    return true;
}

static void refuse_for_provider(const Redirect *redirect, const GError *fault)
{
    bool is_refusal = fault->code == VR_ERROR_UNAUTHORIZED;
    vr_log("operator", "a sign-in with %s failed: %s", redirect->provider->name, fault->message);
    g_autoptr(GError) error =
        g_error_new(VR_ERROR, is_refusal ? VR_ERROR_UNAUTHORIZED : VR_ERROR_UNAVAILABLE,
                    "signing in with %s failed: %s", redirect->provider->title, fault->message);
    refuse(redirect->call, error);
}

static VrProvider *find_provider(const VrCall *call, GError **error)
{
    VrProvider *provider = vr_provider_find(call->op, call->params->pdata[0]);
    if (provider && provider->begin_redirect)
        return provider;
    vr_fail(error, VR_ERROR_NOT_FOUND, "the server has no such provider; GET /api/v1/signin lists them");
    return NULL;
}

static char *return_url_of(const VrCall *call, const VrProvider *provider)
{
    g_autofree char *own = g_strconcat(call->op->fingerprint ? "https://" : "http://",
                                       vr_request_header(call->request, "host") ?: "", NULL);
    return g_strconcat(call->op->public_url ?: own, "/api/v1/signin/providers/", provider->name, "/callback",
                       NULL);
}

static VrKey sealing_key(const VrOperator *op)
{
    g_autofree char *secret = vr_store_derive_credential(op->store, "pending sign-ins");
    return vr_key_derive(secret, "cookie");
}

/* --- The way there. */

/* Browsers read "//host" and "/\host" as another site. */
static bool is_own_page(const char *next)
{
    if (!next || next[0] != '/' || next[1] == '/' || strlen(next) > MAX_NEXT_BYTES)
        return false;
    for (const char *at = next; *at; at++) {
        if (!g_ascii_isgraph(*at) || strchr("\\\"", *at))
            return false;
    }
    return true;
}

static void on_begun(void *data, const char *url, const char *memo, const GError *fault)
{
    g_autoptr(Redirect) redirect = data;
    VrCall *call = redirect->call;
    g_autoptr(GError) too_long = NULL;
    if (!call)
        return;
    if (!fault && (strlen(url) > MAX_LOCATION_BYTES || strlen(memo ?: "") > MAX_MEMO_BYTES))
        vr_fail(&too_long, VR_ERROR_TOO_LARGE, "its address is over the limit of %d bytes",
                MAX_LOCATION_BYTES);
    if (fault || too_long) {
        refuse_for_provider(redirect, fault ?: too_long);
        return;
    }
    vr_json_put_str(redirect->pending, "memo", memo);
    g_autofree char *text = vr_json_dump(redirect->pending, JSON_COMPACT);
    VrKey key = sealing_key(call->op);
    g_autoptr(GBytes) sealed = vr_seal(&key, redirect->provider->name, text, strlen(text));
    g_autofree char *value = g_base64_encode(g_bytes_get_data(sealed, NULL), g_bytes_get_size(sealed));
    vr_cookie_set(call, PENDING_COOKIE, value, PENDING_MS, VR_COOKIE_LAX);
    send_to(call, url);
}

static bool handle_begin(VrCall *call, GError **error)
{
    VrProvider *provider = find_provider(call, error);
    if (!provider)
        return false;
    const char *next = vr_request_query(call->request, "next");
    g_autofree char *state = vr_random_word(26), *return_url = return_url_of(call, provider);
    json_int_t until = vr_wall_ms() + PENDING_MS;
    json_auto_t *pending =
        json_pack("{ss ss sI}", "state", state, "next", is_own_page(next) ? next : "/", "until", until);
    provider->begin_redirect(provider, return_url, state, on_begun, park(call, provider, pending));
    return true;
}

/* --- The way back. */

static bool check_fresh(const VrOperator *op, const json_t *pending, GError **error)
{
    return (vr_json_int(pending, "until") > vr_wall_ms() &&
            !json_object_get(op->auth->spent_states, vr_json_text(pending, "state"))) ||
           vr_fail(
               error, VR_ERROR_UNAUTHORIZED,
               "that sign-in has been used, has expired, or began in another browser or at another address; "
               "start it again");
}

/* What this browser began, or NULL. */
static json_t *find_pending(const VrCall *call, const VrProvider *provider)
{
    VrKey key = sealing_key(call->op);
    g_auto(GStrv) values = vr_cookie_values(call, PENDING_COOKIE);
    for (char **value = values; *value; value++) {
        g_autoptr(GBytes) sealed = vr_base64_decode(*value);
        g_autoptr(GBytes) text =
            sealed ? vr_unseal(&key, provider->name, g_bytes_get_data(sealed, NULL), g_bytes_get_size(sealed))
                   : NULL;
        json_auto_t *pending =
            text ? vr_json_parse(g_bytes_get_data(text, NULL), g_bytes_get_size(text), NULL) : NULL;
        if (vr_secret_equal(vr_json_str(pending, "state"), vr_request_query(call->request, "state")))
            return json_incref(pending);
    }
    return NULL;
}

static void on_identified(void *data, const VrUserIdentity *identity, const GError *fault)
{
    g_autoptr(Redirect) redirect = data;
    VrCall *call = redirect->call;
    g_autoptr(GError) error = NULL;
    if (!call)
        return;
    vr_call_unpark(call);
    if (fault) {
        refuse_for_provider(redirect, fault);
        return;
    }
    VrUser *user = check_fresh(call->op, redirect->pending, &error)
                       ? vr_provider_admit(call->op, redirect->provider, identity, &error)
                       : NULL;
    if (!user) {
        refuse(call, error);
        return;
    }
    json_object_set(call->op->auth->spent_states, vr_json_text(redirect->pending, "state"),
                    json_object_get(redirect->pending, "until"));
    json_decref(vr_session_sign_in(call, user));
    vr_cookie_set(call, PENDING_COOKIE, "", 0, VR_COOKIE_LAX);
    send_to(call, vr_json_text(redirect->pending, "next"));
}

static bool handle_return(VrCall *call, GError **error)
{
    VrProvider *provider = find_provider(call, error);
    if (!provider)
        return false;
    json_auto_t *pending = find_pending(call, provider);
    g_autoptr(GError) refusal = NULL;
    if (!check_fresh(call->op, pending, &refusal))
        return refuse(call, refusal);
    g_autofree char *return_url = return_url_of(call, provider);
    provider->finish_redirect(provider, call->request, return_url, vr_json_text(pending, "memo"),
                              on_identified, park(call, provider, pending));
    return true;
}

void vr_redirects_tick(VrOperator *op)
{
    const char *state;
    json_t *until;
    void *next;
    json_object_foreach_safe (op->auth->spent_states, next, state, until) {
        if (json_integer_value(until) <= vr_wall_ms())
            json_object_del(op->auth->spent_states, state);
    }
}

const VrRoute vr_redirect_routes[] = {
    {"GET",
     "/api/v1/signin/providers/{name}",
     VR_ROUTE_ANYONE,
     handle_begin,
     {"beginProviderSignIn", "Send a browser to a provider's own page", .answer = "object", .query = "next",
      .statuses = "303"}},
    {"GET",
     "/api/v1/signin/providers/{name}/callback",
     VR_ROUTE_ANYONE,
     handle_return,
     {"finishProviderSignIn", "Where the provider sends it back, for a session cookie", .answer = "object",
      .statuses = "303"}},
    {0},
};
