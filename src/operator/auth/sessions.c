#include "sessions.h"

#include <string.h>

#include "auth_private.h"
#include "cookies.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"

#define SESSION_KIND "Session"
#define SESSION_PATH "/api/v1/session"
#define SESSION_COOKIE "session"
#define SESSION_MS (30 * VR_DAY)
#define LINK_MS VR_HOUR
#define MAX_PER_OWNER 50 /* sessions, and as many links */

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

static bool is_live(const VrOperator *op, const json_t *session)
{
    return vr_json_int(session, "expiresMs") > vr_wall_ms() &&
           (vr_json_at(session, "user") || json_object_get(op->auth->tokens, vr_json_text(session, "token")));
}

void vr_sessions_tick(VrOperator *op)
{
    const char *hash;
    json_t *session;
    void *next;
    json_object_foreach_safe (op->auth->sessions, next, hash, session) {
        if (!is_live(op, session))
            forget(op, hash);
    }
}

void vr_sessions_end_for(VrOperator *op, const VrUser *user, const char *spared)
{
    const char *hash;
    json_t *session;
    void *next;
    json_object_foreach_safe (op->auth->sessions, next, hash, session) {
        if (vr_str_equal(vr_json_str(session, "user"), user->name) && !vr_str_equal(hash, spared))
            forget(op, hash);
    }
    vr_calls_review(op, false);
}

const json_t *vr_session_find(const VrOperator *op, const char *hash)
{
    const json_t *session = json_object_get(op->auth->sessions, hash);
    return is_live(op, session) ? session : NULL;
}

static const json_t *session_in_cookies(const VrCall *call)
{
    g_auto(GStrv) secrets = vr_cookie_values(call, SESSION_COOKIE);
    for (char **secret = secrets; *secret; secret++) {
        g_autofree char *hash = vr_sha256_hex(*secret);
        const json_t *session = vr_session_find(call->op, hash);
        if (session && !vr_json_bool(session, "link"))
            return session;
    }
    return NULL;
}

static char *csrf_token_of(const VrOperator *op, const char *hash)
{
    g_autofree char *purpose = g_strconcat("csrf ", hash, NULL);
    return vr_store_derive_credential(op->store, purpose);
}

static bool check_sender(const VrCall *call, const char *hash, GError **error)
{
    if (!vr_cookie_check_site(call, error))
        return false;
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

const json_t *vr_session_find_link(const VrCall *call, const char *hash)
{
    if (!vr_str_equal(vr_request_method(call->request), "POST") ||
        !vr_str_equal(vr_request_path(call->request), SESSION_PATH))
        return NULL;
    const json_t *link = vr_session_find(call->op, hash);
    return vr_json_bool(link, "link") ? link : NULL;
}

static void make_room(VrOperator *op, const char *field, const char *owner, bool is_link)
{
    const json_t *oldest = NULL;
    size_t count = 0;
    const char *hash;
    json_t *session;
    json_object_foreach (op->auth->sessions, hash, session) {
        if (!vr_str_equal(vr_json_str(session, field), owner) || vr_json_bool(session, "link") != is_link)
            continue;
        count++;
        if (!oldest || vr_json_int(session, "expiresMs") < vr_json_int(oldest, "expiresMs"))
            oldest = session;
    }
    if (count < MAX_PER_OWNER)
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
    const char *field = call->principal.token_hash ? "token" : "user";
    const char *owner = call->principal.token_hash ?: call->principal.user;
    make_room(call->op, field, owner, is_link);
    *secret = vr_random_word(40);
    g_autofree char *hash = vr_sha256_hex(*secret);
    int64_t expiry = MIN(vr_wall_ms() + (is_link ? LINK_MS : SESSION_MS), call->principal.expires_at);
    json_t *session = json_pack("{ss ss sb sI}", "hash", hash, field, owner, "link", is_link, "expiresMs",
                                (json_int_t)expiry);
    json_object_set_new(call->op->auth->sessions, hash, session);
    vr_store_put(call->op->store, SESSION_KIND, hash, session, false);
    return session;
}

static void add_user(const VrCall *call, json_t *view)
{
    const VrUser *user = vr_user_find(call->op, call->principal.user);
    json_object_update_new(view, vr_users_profile(call->op, user->name));
    json_object_update_new(view, json_pack("{ss ss* so}", "user", user->name, "provider", user->provider,
                                           "teams", vr_memberships_to_json(call->principal.memberships)));
}

/* @session may be NULL. */
static json_t *describe(const VrCall *call, const json_t *session)
{
    g_autofree char *csrf = session ? csrf_token_of(call->op, vr_json_text(session, "hash")) : NULL;
    g_autofree char *expiry = session ? vr_time_format(vr_json_int(session, "expiresMs")) : NULL;
    json_t *view =
        json_pack("{ss ss ss ss* ss* ss*}", "name", vr_call_caller(call), "tokenId", call->principal.subject,
                  "role", vr_principal_role_name(&call->principal), "tenant",
                  vr_principal_only_team(&call->principal), "csrfToken", csrf, "expiresAt", expiry);
    if (call->principal.user)
        add_user(call, view);
    return view;
}

static bool reply_with_session(VrCall *call, unsigned status, const json_t *session)
{
    json_auto_t *reply = describe(call, session);
    vr_call_reply(call, status, reply);
    return true;
}

static void audit(const VrCall *call, const char *action)
{
    vr_audit(call, action, SESSION_KIND, vr_call_caller(call), vr_principal_only_team(&call->principal));
}

/* Borrowed. */
static const json_t *begin_session(const VrCall *call, GError **error)
{
    char *secret = NULL;
    const json_t *session = mint(call, false, &secret, error);
    if (!session)
        return NULL;
    vr_cookie_set(call, SESSION_COOKIE, secret, vr_json_int(session, "expiresMs") - vr_wall_ms(),
                  VR_COOKIE_STRICT);
    vr_secret_free(secret);
    audit(call, "sign-in");
    return session;
}

json_t *vr_session_sign_in(VrCall *call, VrUser *user)
{
    vr_user_make_principal(call->op, user, &call->principal);
    user->signed_in_at = vr_wall_ms();
    vr_user_save(call->op, user);
    return describe(call, begin_session(call, NULL));
}

static bool handle_session_create(VrCall *call, GError **error)
{
    const json_t *session = begin_session(call, error);
    if (!session)
        return false;
    g_autofree char *offered =
        vr_sha256_hex(vr_request_header(call->request, "authorization") + strlen("Bearer "));
    if (vr_session_find_link(call, offered))
        forget(call->op, offered);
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
    vr_cookie_set(call, SESSION_COOKIE, "", 0, VR_COOKIE_STRICT);
    audit(call, "sign-out");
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
     VR_ROLE_PEOPLE | VR_ROUTE_USERS,
     handle_session_create,
     {"signIn", "Exchange a token, or a link's code, for a session cookie", .answer = "Session",
      .statuses = "201"}},
    {"GET",
     "/api/v1/session",
     VR_ROLE_PEOPLE | VR_ROUTE_USERS,
     handle_session_get,
     {"getSession", "Describe the caller, and their session if they have one", .answer = "Session"}},
    {"DELETE",
     "/api/v1/session",
     VR_ROLE_PEOPLE | VR_ROUTE_USERS,
     handle_session_delete,
     {"signOut", "End the caller's session", .answer = "Session"}},
    {"POST",
     "/api/v1/session/links",
     VR_ROLE_PEOPLE | VR_ROUTE_USERS,
     handle_session_link,
     {"createSignInLink", "Make a link that signs one browser in", .answer = "SignInLink",
      .statuses = "201"}},
    {0},
};
