/* Signing in with a password or an invitation, and changing one's own password. */
#include <string.h>

#include "auth_private.h"
#include "cookies.h"
#include "passwords.h"
#include "varroa/base/address.h"
#include "varroa/base/clock.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"
#include "varroa/model/membership.h"

#define BROWSER_COOKIE "browser"
#define BROWSER_MS (365 * VR_DAY)

/* One try of a password. */
typedef struct Attempt Attempt;
typedef bool (*AttemptHandler)(VrCall *call, VrUser *user, json_t *body, GError **error);
struct Attempt {
    VrCall *call; /* NULL once abandoned */
    VrGuessing *guessing;
    VrProvider *provider; /* NULL for a local account */
    char *name, *source;
    json_t *body;  /* with "name" and "password" */
    VrTimer *turn; /* NULL once the check has begun */
    AttemptHandler on_right;
};

static void attempt_free(Attempt *attempt)
{
    if (!attempt->turn)
        vr_guessing_end_check(attempt->guessing, attempt->source);
    vr_timer_free(attempt->turn);
    vr_guessing_unref(attempt->guessing);
    json_decref(attempt->body);
    g_free(attempt->name);
    g_free(attempt->source);
    g_free(attempt);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Attempt, attempt_free)

static void on_abandoned(void *data)
{
    Attempt *attempt = data;
    attempt->call = NULL;
    if (attempt->turn)
        attempt_free(attempt);
}

/* --- A browser that has signed in under a name is a source of its own. So it is not slowed with a stranger
 * who shares its address, as everybody does behind a proxy. */

static char *browser_mark(const VrOperator *op, const char *name)
{
    g_autofree char *purpose = g_strconcat("browser of ", name, NULL);
    return vr_store_derive_credential(op->store, purpose);
}

static char *source_of(const VrCall *call, const char *name)
{
    g_autofree char *mark = browser_mark(call->op, name);
    g_auto(GStrv) offered = vr_cookie_values(call, BROWSER_COOKIE);
    for (char **value = offered; *value; value++) {
        if (vr_secret_equal(*value, mark))
            return g_strconcat("browsers-of-", name, NULL);
    }
    return vr_address_origin(vr_request_peer(call->request));
}

static void mark_browser(const VrCall *call, const char *typed_name)
{
    g_autofree char *name = vr_user_name_fold(typed_name), *mark = browser_mark(call->op, name);
    vr_cookie_set(call, BROWSER_COOKIE, mark, BROWSER_MS, VR_COOKIE_STRICT);
}

/* --- Checking. */

static void conclude(const Attempt *attempt, VrUser *user, const GError *refusal)
{
    VrCall *call = attempt->call;
    g_autoptr(GError) error = NULL;
    vr_call_unpark(call);
    if (user)
        vr_guessing_forgive(attempt->guessing, attempt->source, attempt->name);
    else if (!refusal && call->principal.user)
        vr_fail_field(&error, "oldPassword", "is not your present password");
    else if (!refusal)
        vr_fail(&error, VR_ERROR_UNAUTHORIZED, "the name or the password is wrong");
    if (!user || !attempt->on_right(call, user, attempt->body, &error))
        vr_call_fail(call, error ?: refusal, NULL);
}

/* It is compared only now, since the password may have been changed meanwhile. */
static void on_hashed(void *data, const char *hash)
{
    g_autoptr(Attempt) attempt = data;
    if (!attempt->call)
        return;
    VrUser *user = vr_user_find(attempt->call->op, attempt->name);
    g_autoptr(GError) refusal = NULL;
    bool is_let_in = user && vr_secret_equal(hash, user->password_hash) &&
                     vr_user_check_active(attempt->call->op, user, &refusal);
    conclude(attempt, is_let_in ? user : NULL, refusal);
}

static void on_identified(void *data, const VrUserIdentity *identity, const GError *error)
{
    g_autoptr(Attempt) attempt = data;
    if (!attempt->call)
        return;
    g_autoptr(GError) refusal = NULL;
    VrUser *user =
        identity ? vr_provider_admit(attempt->call->op, attempt->provider, identity, &refusal) : NULL;
    if (error && error->code != VR_ERROR_UNAUTHORIZED) {
        vr_log("operator", "%s could not check a password: %s", attempt->provider->name, error->message);
        vr_fail(&refusal, VR_ERROR_UNAVAILABLE,
                "%s could not check the password; try again, or ask a server admin, whose log says why",
                attempt->provider->title);
    }
    conclude(attempt, user, refusal);
}

static void refuse_for_now(Attempt *attempt, int64_t wait_ms)
{
    int64_t seconds = wait_ms / VR_SECOND + 1;
    vr_call_refuse_for_now(
        attempt->call, seconds,
        json_sprintf("too many passwords are being tried from your address; try again in %" G_GINT64_FORMAT
                     " s",
                     seconds));
    attempt_free(attempt);
}

static void check(void *data)
{
    Attempt *attempt = data;
    const VrOperator *op = attempt->call->op;
    if (!vr_guessing_begin_check(attempt->guessing, attempt->source)) {
        refuse_for_now(attempt, 0);
        return;
    }
    g_clear_pointer(&attempt->turn, vr_timer_free);
    json_auto_t *body = json_incref(attempt->body);
    const char *password = vr_json_text(body, "password");
    /* A name that nobody has takes as long. */
    const VrUser *user = vr_user_find(op, attempt->name);
    if (attempt->provider)
        attempt->provider->check_password(attempt->provider, vr_json_text(body, "name"), password,
                                          on_identified, attempt);
    else
        vr_password_hash_later(op->loop, password, user ? user->password_hash : NULL, on_hashed, attempt);
}

static bool try_password(VrCall *call, VrProvider *provider, json_t *body, AttemptHandler on_right)
{
    VrOperator *op = call->op;
    Attempt *attempt = g_new(Attempt, 1);
    *attempt = (Attempt){.call = call,
                         .guessing = vr_guessing_ref(op->auth->guessing),
                         .provider = provider,
                         .name = vr_user_name_fold(vr_json_text(body, "name")),
                         .body = json_incref(body),
                         .turn = vr_timer_new(op->loop, check, attempt),
                         .on_right = on_right};
    attempt->source = source_of(call, attempt->name);
    int64_t wait_ms =
        vr_guessing_take_turn(attempt->guessing, attempt->source, attempt->name, vr_monotonic_ms());
    if (wait_ms > VR_LONGEST_GUESS_WAIT_MS) {
        refuse_for_now(attempt, wait_ms - VR_LONGEST_GUESS_WAIT_MS);
        return true;
    }
    vr_call_park(call, on_abandoned, NULL, attempt);
    vr_timer_start(attempt->turn, wait_ms);
    return true;
}

/* --- The routes. */

static bool has_local_users(const VrOperator *op)
{
    const VrUser *user;
    vr_table_foreach (op->auth->users, user) {
        if (!user->provider)
            return true;
    }
    return false;
}

static VrProvider *first_directory(const VrOperator *op)
{
    for (const GList *entry = op->auth->providers; entry; entry = entry->next) {
        if (((const VrProvider *)entry->data)->check_password)
            return entry->data;
    }
    return NULL;
}

static bool handle_ways(VrCall *call, GError **error)
{
    json_t *providers = json_array();
    for (const GList *entry = call->op->auth->providers; entry; entry = entry->next) {
        const VrProvider *provider = entry->data;
        json_array_append_new(providers, json_pack("{ss ss sb}", "name", provider->name, "title",
                                                   provider->title, "redirects", !provider->check_password));
    }
    json_auto_t *reply =
        json_pack("{sb so}", "passwords", first_directory(call->op) || has_local_users(call->op), "providers",
                  providers);
    vr_call_reply(call, 200, reply);
    return true;
}

static bool sign_in(VrCall *call, VrUser *user, json_t *body, GError **error)
{
    if (vr_json_bool(body, "token")) {
        vr_user_make_principal(call->op, user, &call->principal);
        return vr_tokens_reply_with_login(call, user, "varroactl login", INT64_MAX, error);
    }
    json_auto_t *session = vr_session_sign_in(call, user);
    mark_browser(call, vr_json_str(body, "name") ?: user->name);
    vr_call_reply(call, 201, session);
    return true;
}

/* Sets @provider, which stays NULL for a local account. */
static bool choose_provider(const VrOperator *op, const json_t *body, VrProvider **provider, GError **error)
{
    const VrUser *user = vr_user_find(op, vr_json_text(body, "name"));
    const char *named = vr_json_str(body, "provider");
    VrProvider *found = vr_provider_find(op, named ?: user ? user->provider : NULL);
    if (found && found->check_password)
        *provider = found;
    else if (named)
        return vr_fail_field(error, "provider", "is not one of the server's that take a password");
    else if (!user || user->provider)
        *provider = first_directory(op);
    return true;
}

static bool handle_password(VrCall *call, GError **error)
{
    static const VrField fields[] = {
        {"name", VR_FIELD_STRING, "The user's name.", .required = true, .max_bytes = 256},
        {"password", VR_FIELD_STRING, "Their password.", .required = true,
         .max_bytes = VR_MAX_PASSWORD_BYTES},
        {"provider", VR_FIELD_STRING, "The directory to ask."},
        {"token", VR_FIELD_BOOLEAN, "Whether to answer with a token, in place of a session."},
        {0},
    };
    json_auto_t *body = vr_cookie_check_site(call, error) ? vr_call_checked_json(call, fields, error) : NULL;
    VrProvider *provider = NULL;
    return body && choose_provider(call->op, body, &provider, error) &&
           try_password(call, provider, body, sign_in);
}

static VrUser *find_invited(const VrOperator *op, const json_t *body, GError **error)
{
    g_autofree char *hash = vr_sha256_hex(vr_json_text(body, "code"));
    VrUser *user;
    vr_table_foreach (op->auth->users, user) {
        if (vr_str_equal(user->invitation_hash, hash) && user->invitation_expires_at > vr_wall_ms())
            return vr_user_check_active(op, user, error) ? user : NULL;
    }
    vr_fail(
        error, VR_ERROR_UNAUTHORIZED,
        "that invitation has been used, or has expired; ask a server admin for: varroactl user invite NAME");
    return NULL;
}

static bool accept_invitation(VrCall *call, const char *hash, json_t *body, GError **error)
{
    VrUser *user = find_invited(call->op, body, error);
    if (!user)
        return false;
    vr_user_set_password(call->op, user, hash);
    vr_user_cut_off(call->op, user);
    vr_user_make_principal(call->op, user, &call->principal);
    vr_audit_in_detail(call, "set-password", VR_USER_KIND, user->name, "by invitation");
    return sign_in(call, user, body, error);
}

static bool handle_invitation(VrCall *call, GError **error)
{
    static const VrField fields[] = {
        {"code", VR_FIELD_STRING, "From the invitation's link.", .required = true},
        {"password", VR_FIELD_STRING, "The new password.", .required = true, .check = vr_check_password},
        {0},
    };
    json_auto_t *body = vr_cookie_check_site(call, error) ? vr_call_checked_json(call, fields, error) : NULL;
    return body && find_invited(call->op, body, error) &&
           vr_call_hash_password(call, vr_json_text(body, "password"), body, accept_invitation);
}

static bool take_new_password(VrCall *call, const char *hash, json_t *body, GError **error)
{
    VrUser *user = vr_user_find(call->op, call->principal.user);
    vr_user_set_password(call->op, user, hash);
    vr_sessions_end_for(call->op, user, call->principal.session_hash);
    vr_audit_in_detail(call, "set-password", VR_USER_KIND, user->name, NULL);
    return vr_call_acknowledge(call);
}

static bool hash_new_password(VrCall *call, VrUser *user, json_t *body, GError **error)
{
    return vr_call_hash_password(call, vr_json_text(body, "newPassword"), NULL, take_new_password);
}

static bool handle_password_change(VrCall *call, GError **error)
{
    static const VrField fields[] = {
        {"oldPassword", VR_FIELD_STRING, "The present password.", .required = true},
        {"password", VR_FIELD_STRING, "The new one.", .required = true, .check = vr_check_password},
        {0},
    };
    json_auto_t *body = vr_call_checked_json(call, fields, error);
    if (!body || !vr_user_check_local(vr_user_find(call->op, call->principal.user), error))
        return false;
    json_auto_t *trial =
        json_pack("{ss ss ss}", "name", call->principal.user, "password", vr_json_text(body, "oldPassword"),
                  "newPassword", vr_json_text(body, "password"));
    return try_password(call, NULL, trial, hash_new_password);
}

const VrRoute vr_sign_in_routes[] = {
    {"GET",
     "/api/v1/signin",
     VR_ROUTE_ANYONE,
     handle_ways,
     {"listWaysToSignIn", "Say how users can sign in", .answer = "SignInWays"}},
    {"POST",
     "/api/v1/signin/password",
     VR_ROUTE_ANYONE,
     handle_password,
     {"signInWithPassword", "Exchange a name and a password for a session cookie, or a Token",
      .answer = "object", .body = "PasswordSignIn", .statuses = "201"}},
    {"POST",
     "/api/v1/signin/invitation",
     VR_ROUTE_ANYONE,
     handle_invitation,
     {"acceptInvitation", "Choose a password, and get a session cookie", .answer = "Session",
      .body = "InvitationAnswer", .statuses = "201"}},
    {"POST",
     "/api/v1/session/password",
     VR_ROUTE_USERS,
     handle_password_change,
     {"changePassword", "Change one's own password, and end one's other sessions", .answer = "object",
      .body = "PasswordChange"}},
    {0},
};
