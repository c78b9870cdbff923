#include "sessions.h"

#include <string.h>

#include "auth_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"

#define SESSION_KIND "Session"
#define SESSION_PATH "/api/v1/session"
#define SESSION_MS (30 * VR_DAY)
#define LINK_MS VR_HOUR
#define MAX_PER_TOKEN 50 /* sessions, and as many links */

bool vr_sessions_load(VrOperator *op, GError **error)
{
    json_auto_t *stored = vr_store_load(op->store, SESSION_KIND, error);
    size_t index;
    json_t *session;
    json_array_foreach (stored, index, session)
        json_object_set(op->auth->sessions, vr_json_text(session, "hash"), session);
    return stored != NULL;
}

static void forget(VrOperator *op, const char *hash)
{
    vr_store_put(op->store, SESSION_KIND, hash, NULL, false);
    json_object_del(op->auth->sessions, hash);
}

/* Its token's record, or NULL if either has ended. */
static json_t *token_of(const VrOperator *op, const json_t *session)
{
    if (vr_json_int(session, "expiresMs") <= vr_wall_ms())
        return NULL;
    return json_object_get(op->auth->tokens, vr_json_text(session, "token"));
}

void vr_sessions_tick(VrOperator *op)
{
    const char *hash;
    json_t *session;
    void *next;
    json_object_foreach_safe (op->auth->sessions, next, hash, session) {
        if (!token_of(op, session))
            forget(op, hash);
    }
}

const json_t *vr_session_token(const VrOperator *op, const char *hash)
{
    return token_of(op, json_object_get(op->auth->sessions, hash));
}

/* A browser gives a host's cookies to all of its ports, so each installation has a name of its own. */
static char *cookie_name(const VrOperator *op)
{
    g_autofree char *mark = vr_store_derive(op->store, "cookie name");
    return g_strdup_printf("varroa-session-%.8s", mark);
}

static const json_t *session_in_cookies(const VrCall *call)
{
    g_autofree char *name = cookie_name(call->op), *start = g_strconcat(name, "=", NULL);
    g_auto(GStrv) cookies = g_strsplit(vr_request_header(call->request, "cookie") ?: "", ";", -1);
    for (char **cookie = cookies; *cookie; cookie++) {
        if (!g_str_has_prefix(g_strstrip(*cookie), start))
            continue;
        g_autofree char *hash = vr_sha256_hex(*cookie + strlen(start));
        const json_t *session = json_object_get(call->op->auth->sessions, hash);
        if (token_of(call->op, session) && !vr_json_bool(session, "link"))
            return session;
    }
    return NULL;
}

static char *csrf_token_of(const VrOperator *op, const char *hash)
{
    g_autofree char *purpose = g_strconcat("csrf ", hash, NULL);
    return vr_store_derive_credential(op->store, purpose);
}

/* SameSite alone would let in the host's other ports and sibling domains, where builds may be serving. */
static bool check_sender(const VrCall *call, const char *hash, GError **error)
{
    const char *site = vr_request_header(call->request, "sec-fetch-site");
    if (site && !vr_str_equal(site, "same-origin") && !vr_str_equal(site, "none"))
        return vr_fail(
            error, VR_ERROR_FORBIDDEN,
            "a session works only from the dashboard's own pages; open the dashboard, or send a token");
    if (vr_request_is_read(call->request))
        return true;
    g_autofree char *expected = csrf_token_of(call->op, hash);
    if (!vr_secret_equal(vr_request_header(call->request, "x-csrf-token"), expected))
        return vr_fail(
            error, VR_ERROR_FORBIDDEN,
            "a change by a session needs its csrfToken in the header X-CSRF-Token; reload the page");
    return true;
}

const char *vr_session_of_call(const VrCall *call, GError **error)
{
    const char *hash = vr_json_str(session_in_cookies(call), "hash");
    if (!hash) {
        vr_fail(error, VR_ERROR_UNAUTHORIZED, "a token is required, as \"Authorization: Bearer TOKEN\"");
        return NULL;
    }
    return check_sender(call, hash, error) ? hash : NULL;
}

const json_t *vr_session_link_token(const VrCall *call, const char *hash)
{
    if (!vr_str_equal(vr_request_method(call->request), "POST") ||
        !vr_str_equal(vr_request_path(call->request), SESSION_PATH))
        return NULL;
    const json_t *link = json_object_get(call->op->auth->sessions, hash);
    return vr_json_bool(link, "link") ? token_of(call->op, link) : NULL;
}

static void make_room(VrOperator *op, const char *token_hash, bool is_link)
{
    const json_t *oldest = NULL;
    size_t count = 0;
    const char *hash;
    json_t *session;
    json_object_foreach (op->auth->sessions, hash, session) {
        if (!vr_str_equal(vr_json_str(session, "token"), token_hash) ||
            vr_json_bool(session, "link") != is_link)
            continue;
        count++;
        if (!oldest || vr_json_int(session, "expiresMs") < vr_json_int(oldest, "expiresMs"))
            oldest = session;
    }
    if (count < MAX_PER_TOKEN)
        return;
    forget(op, vr_json_text(oldest, "hash"));
    vr_calls_review(op, false);
}

/* Borrowed. Sets @secret, which the caller frees. */
static const json_t *mint(const VrCall *call, bool is_link, char **secret, GError **error)
{
    if (call->principal.session_hash) {
        vr_fail(error, VR_ERROR_FORBIDDEN, "a session cannot make another; send a token");
        return NULL;
    }
    make_room(call->op, call->principal.token_hash, is_link);
    *secret = vr_random_word(40);
    g_autofree char *hash = vr_sha256_hex(*secret);
    int64_t expiry = MIN(vr_wall_ms() + (is_link ? LINK_MS : SESSION_MS), call->principal.expires_at);
    json_t *session = json_pack("{ss ss sb sI}", "hash", hash, "token", call->principal.token_hash, "link",
                                is_link, "expiresMs", (json_int_t)expiry);
    json_object_set_new(call->op->auth->sessions, hash, session);
    vr_store_put(call->op->store, SESSION_KIND, hash, session, false);
    return session;
}

static void set_cookie(const VrCall *call, const char *value, int64_t lifetime_ms)
{
    /* The browser's own word holds behind a proxy too. */
    const char *origin = vr_request_header(call->request, "origin") ?: call->op->public_url;
    bool secure = origin ? g_str_has_prefix(origin, "https:") : call->op->fingerprint != NULL;
    g_autofree char *name = cookie_name(call->op);
    char *cookie = g_strdup_printf("%s=%s; Path=/; Max-Age=%" G_GINT64_FORMAT "; HttpOnly; SameSite=Strict%s",
                                   name, value, lifetime_ms / VR_SECOND, secure ? "; Secure" : "");
    vr_request_add_header(call->request, "Set-Cookie", cookie);
    vr_secret_free(cookie);
}

/* @session may be NULL. */
static bool reply_with_session(VrCall *call, unsigned status, const json_t *session)
{
    g_autofree char *csrf = session ? csrf_token_of(call->op, vr_json_text(session, "hash")) : NULL;
    g_autofree char *expiry = session ? vr_time_format(vr_json_int(session, "expiresMs")) : NULL;
    json_auto_t *reply = json_pack("{ss ss ss ss* ss* ss*}", "name", vr_call_caller(call), "tokenId",
                                   call->principal.subject, "role", vr_principal_role_name(&call->principal),
                                   "tenant", call->principal.team, "csrfToken", csrf, "expiresAt", expiry);
    vr_call_reply(call, status, reply);
    return true;
}

static bool handle_session_create(VrCall *call, GError **error)
{
    char *secret = NULL;
    const json_t *session = mint(call, false, &secret, error);
    if (!session)
        return false;
    g_autofree char *offered =
        vr_sha256_hex(vr_request_header(call->request, "authorization") + strlen("Bearer "));
    if (vr_session_link_token(call, offered))
        forget(call->op, offered);
    set_cookie(call, secret, vr_json_int(session, "expiresMs") - vr_wall_ms());
    vr_secret_free(secret);
    vr_audit(call, "sign-in", SESSION_KIND, vr_call_caller(call), call->principal.team);
    return reply_with_session(call, 201, session);
}

static bool handle_session_get(VrCall *call, GError **error)
{
    return reply_with_session(call, 200,
                              json_object_get(call->op->auth->sessions, call->principal.session_hash ?: ""));
}

static bool handle_session_delete(VrCall *call, GError **error)
{
    const char *hash = call->principal.session_hash;
    if (!hash)
        return vr_fail(
            error, VR_ERROR_USAGE,
            "this request has a token, not a session; to end all of a token's sessions, revoke it");
    forget(call->op, hash);
    vr_calls_review(call->op, false);
    set_cookie(call, "", 0);
    vr_audit(call, "sign-out", SESSION_KIND, vr_call_caller(call), call->principal.team);
    return reply_with_session(call, 200, NULL);
}

static bool handle_session_link(VrCall *call, GError **error)
{
    char *secret = NULL;
    const json_t *link = mint(call, true, &secret, error);
    if (!link)
        return false;
    /* A fragment is sent to no server, so it reaches no access log. */
    g_autofree char *expiry = vr_time_format(vr_json_int(link, "expiresMs"));
    json_auto_t *reply = json_pack("{ss+ ss}", "path", "/signin#code=", secret, "expiresAt", expiry);
    vr_secret_free(secret);
    vr_call_reply(call, 201, reply);
    return true;
}

const VrRoute vr_session_routes[] = {
    {"POST",
     "/api/v1/session",
     VR_ROLE_PEOPLE,
     handle_session_create,
     {"signIn", "Exchange a token, or a link's code, for a session cookie", .answer = "Session",
      .statuses = "201"}},
    {"GET",
     "/api/v1/session",
     VR_ROLE_PEOPLE,
     handle_session_get,
     {"getSession", "Describe the caller, and their session if they have one", .answer = "Session"}},
    {"DELETE",
     "/api/v1/session",
     VR_ROLE_PEOPLE,
     handle_session_delete,
     {"signOut", "End the caller's session", .answer = "Session"}},
    {"POST",
     "/api/v1/session/links",
     VR_ROLE_PEOPLE,
     handle_session_link,
     {"createSignInLink", "Make a link that signs one browser in", .answer = "SignInLink",
      .statuses = "201"}},
    {0},
};
