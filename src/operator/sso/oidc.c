/* OpenID Connect's authorization code flow, with PKCE. A user is rechecked with their refresh token. */
#include <string.h>

#include "oidc_claims.h"
#include "oidc_server.h"
#include "varroa/base/clock.h"
#include "varroa/base/crypto.h"
#include "varroa/base/jwt.h"
#include "varroa/base/text.h"

#define SECRET_FLAG "oidc-client-secret-file"
#define MAX_CODE_BYTES 8192

typedef struct {
    VrSsoProvider base;
    VrOidcSettings settings;
    VrOidcServer *server;
    GMutex lock;
    /* A provider may replace a refresh token at each use. If a recheck fails after that, this has the new
     * one, by the one that is still stored. */
    GHashTable *successors;
} Oidc;

static void add_parameter(GString *form, const char *name, const char *value)
{
    g_string_append(form, form->len ? "&" : "");
    g_string_append_c(g_string_append_uri_escaped(form, name, NULL, FALSE), '=');
    g_string_append_uri_escaped(form, value, NULL, FALSE);
}

/* Many providers refuse a scope that they lack. */
static char *scopes_for(const Oidc *oidc, const json_t *metadata)
{
    GString *scopes = g_string_new("openid");
    const json_t *supported = json_object_get(metadata, "scopes_supported");
    for (const char *const *scope = oidc->settings.scopes; *scope; scope++) {
        if (!vr_str_equal(*scope, "openid"))
            g_string_append_printf(scopes, " %s", *scope);
    }
    static const char *const usual[] = {"profile", "email", "groups", "offline_access"};
    for (size_t i = 0; !*oidc->settings.scopes && i < G_N_ELEMENTS(usual); i++) {
        if (supported ? vr_json_contains(supported, usual[i]) : i < 2)
            g_string_append_printf(scopes, " %s", usual[i]);
    }
    return g_string_free(scopes, FALSE);
}

/* A redirect's memo is one random secret, from which these two come. */
static char *derive(const char *memo, const char *purpose)
{
    VrKey key = vr_key_derive(memo, purpose);
    return vr_base64url_encode(key.bytes, sizeof key.bytes);
}

static bool make_url(VrSsoProvider *provider, const VrSsoQuestion *question, VrSsoAnswer *answer,
                     GError **error)
{
    Oidc *oidc = (Oidc *)provider;
    json_auto_t *metadata = vr_oidc_server_metadata(oidc->server, error);
    if (!metadata)
        return false;
    answer->memo = vr_random_hex(32);
    g_autofree char *nonce = derive(answer->memo, "nonce"), *verifier = derive(answer->memo, "verifier");
    g_autofree char *challenge = vr_sha256_base64url(verifier), *scopes = scopes_for(oidc, metadata);
    g_autoptr(GString) query = g_string_new("response_type=code&code_challenge_method=S256");
    add_parameter(query, "code_challenge", challenge);
    add_parameter(query, "client_id", oidc->settings.client_id);
    add_parameter(query, "redirect_uri", question->return_url);
    add_parameter(query, "scope", scopes);
    add_parameter(query, "state", question->state);
    add_parameter(query, "nonce", nonce);
    for (const char *const *pair = oidc->settings.parameters; *pair; pair++) {
        g_auto(GStrv) halves = g_strsplit(*pair, "=", 2);
        add_parameter(query, halves[0], halves[1]);
    }
    const char *endpoint = vr_json_text(metadata, "authorization_endpoint");
    answer->url = g_strconcat(endpoint, strchr(endpoint, '?') ? "&" : "?", query->str, NULL);
    return true;
}

static char *basic_authorization(const char *client_id, const char *secret)
{
    GString *login = g_string_append_uri_escaped(g_string_new(NULL), client_id, NULL, FALSE);
    g_string_append_uri_escaped(g_string_append_c(login, ':'), secret, NULL, FALSE);
    char *encoded = g_base64_encode((const guchar *)login->str, login->len);
    char *header = g_strconcat("Basic ", encoded, NULL);
    vr_secret_free(encoded);
    vr_secret_free(g_string_free(login, FALSE));
    return header;
}

/* Takes @form. */
static json_t *request_tokens(Oidc *oidc, const json_t *metadata, GString *form, GError **error)
{
    const char *file = oidc->settings.client_secret_file;
    const json_t *methods = json_object_get(metadata, "token_endpoint_auth_methods_supported");
    bool only_posts =
        vr_json_contains(methods, "client_secret_post") && !vr_json_contains(methods, "client_secret_basic");
    char *secret = file ? vr_sso_read_secret(SECRET_FLAG, file, error) : NULL;
    char *authorization =
        secret && !only_posts ? basic_authorization(oidc->settings.client_id, secret) : NULL;
    if (!authorization)
        add_parameter(form, "client_id", oidc->settings.client_id);
    if (secret && only_posts)
        add_parameter(form, "client_secret", secret);
    json_t *tokens = secret || !file
                         ? vr_oidc_server_call(oidc->server, vr_json_text(metadata, "token_endpoint"),
                                               authorization, form->str, error)
                         : NULL;
    vr_secret_free(secret);
    vr_secret_free(authorization);
    vr_secret_free(g_string_free(form, FALSE));
    return tokens;
}

static json_t *read_id_token(Oidc *oidc, const json_t *metadata, const char *token, const char *nonce,
                             GError **error)
{
    json_auto_t *claims = vr_oidc_server_verify(oidc->server, metadata, token, error);
    const VrOidcExpectation expected = {vr_json_text(metadata, "issuer"), oidc->settings.client_id, nonce,
                                        vr_wall_ms()};
    return claims && vr_oidc_check_claims(claims, &expected, error) ? json_incref(claims) : NULL;
}

/* Many providers keep the profile out of the ID token, and some notice a disabled user only here. */
static bool add_userinfo(Oidc *oidc, const json_t *metadata, const json_t *tokens, json_t *claims,
                         GError **error)
{
    const char *url = vr_json_str(metadata, "userinfo_endpoint"),
               *token = vr_json_text(tokens, "access_token");
    if (!url || oidc->settings.skips_userinfo)
        return true;
    if (!*token || token[strcspn(token, "\r\n")])
        return vr_fail(error, VR_ERROR_INVALID, "the provider gave no access token");
    char *authorization = g_strconcat("Bearer ", token, NULL);
    json_auto_t *userinfo = vr_oidc_server_call(oidc->server, url, authorization, NULL, error);
    vr_secret_free(authorization);
    if (!userinfo)
        return false;
    if (json_object_size(claims) > 0 &&
        !vr_str_equal(vr_json_str(userinfo, "sub"), vr_json_str(claims, "sub")))
        return vr_fail(error, VR_ERROR_INVALID,
                       "the provider's userinfo is about another user than its ID token");
    /* Its "email_verified" says nothing of another address. */
    if (vr_json_at(claims, "email") &&
        !vr_json_same(vr_json_at(claims, "email"), vr_json_at(userinfo, "email")))
        json_object_del(userinfo, "email_verified");
    json_object_update_missing(claims, userinfo);
    return true;
}

/* @nonce is NULL for refreshed @tokens, which need not have an ID token. */
static bool read_tokens(Oidc *oidc, const json_t *metadata, const json_t *tokens, const char *nonce,
                        VrSsoAnswer *answer, GError **error)
{
    const char *id_token = vr_json_str(tokens, "id_token");
    json_auto_t *claims =
        id_token || nonce ? read_id_token(oidc, metadata, id_token ?: "", nonce, error) : json_object();
    return claims && add_userinfo(oidc, metadata, tokens, claims, error) &&
           vr_oidc_read_user(&oidc->settings, claims, !nonce, answer, error);
}

static bool redeem_code(VrSsoProvider *provider, const VrSsoQuestion *question, VrSsoAnswer *answer,
                        GError **error)
{
    Oidc *oidc = (Oidc *)provider;
    json_auto_t *metadata = vr_oidc_server_metadata(oidc->server, error);
    if (!metadata)
        return false;
    if (question->name && !vr_str_equal(question->name, vr_json_str(metadata, "issuer")))
        return vr_fail(error, VR_ERROR_UNAUTHORIZED, "the code is from another issuer than --oidc-issuer");
    g_autofree char *nonce = derive(question->memo, "nonce"), *verifier = derive(question->memo, "verifier");
    GString *form = g_string_new("grant_type=authorization_code");
    add_parameter(form, "code", question->secret);
    add_parameter(form, "redirect_uri", question->return_url);
    add_parameter(form, "code_verifier", verifier);
    g_autoptr(GError) fault = NULL;
    json_auto_t *tokens = request_tokens(oidc, metadata, form, &fault);
    if (!tokens || !read_tokens(oidc, metadata, tokens, nonce, answer, &fault)) {
        /* These refuse a sign-in. In a recheck they say nothing of the user, who keeps their tokens. */
        if (fault->code == VR_ERROR_INVALID || fault->code == VR_ERROR_FORBIDDEN)
            fault->code = VR_ERROR_UNAUTHORIZED;
        g_propagate_error(error, g_steal_pointer(&fault));
        return false;
    }
    answer->memo = g_strdup(vr_json_text(tokens, "refresh_token"));
    answer->trust_ms = *answer->memo ? 0 : oidc->settings.unrefreshed_ms;
    return true;
}

/* Puts a copy of @successor, or nothing, in the place of what it returns. */
static char *swap_successor(Oidc *oidc, const char *stored, const char *successor)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&oidc->lock);
    char *earlier = g_strdup(g_hash_table_lookup(oidc->successors, stored));
    if (successor)
        g_hash_table_replace(oidc->successors, g_strdup(stored), g_strdup(successor));
    else
        g_hash_table_remove(oidc->successors, stored);
    return earlier;
}

static bool use_refresh_token(Oidc *oidc, const char *subject, VrSsoAnswer *answer, GError **error)
{
    json_auto_t *metadata = vr_oidc_server_metadata(oidc->server, error);
    if (!metadata)
        return false;
    GString *form = g_string_new("grant_type=refresh_token");
    add_parameter(form, "refresh_token", answer->memo);
    json_auto_t *tokens = request_tokens(oidc, metadata, form, error);
    if (*vr_json_text(tokens, "refresh_token")) {
        vr_secret_free(answer->memo);
        answer->memo = g_strdup(vr_json_text(tokens, "refresh_token"));
    }
    return tokens && read_tokens(oidc, metadata, tokens, NULL, answer, error) &&
           (vr_str_equal(answer->subject, subject) ||
            vr_fail(error, VR_ERROR_UNAUTHORIZED, "the refresh token is now another user's; sign in again"));
}

static bool recheck(VrSsoProvider *provider, const VrSsoQuestion *question, VrSsoAnswer *answer,
                    GError **error)
{
    Oidc *oidc = (Oidc *)provider;
    answer->memo = swap_successor(oidc, question->secret, NULL) ?: g_strdup(question->secret);
    if (use_refresh_token(oidc, question->subject, answer, error))
        return true;
    if ((*error)->code != VR_ERROR_UNAUTHORIZED && !vr_str_equal(answer->memo, question->secret))
        vr_secret_free(swap_successor(oidc, question->secret, answer->memo));
    return false;
}

static void begin_redirect(VrProvider *provider, const char *return_url, const char *state,
                           VrRedirectCallback done, void *data)
{
    vr_sso_redirect(provider, make_url, &(VrSsoQuestion){.return_url = return_url, .state = state}, done,
                    data);
}

static void finish_redirect(VrProvider *provider, const VrRequest *request, const char *return_url,
                            const char *memo, VrIdentityCallback done, void *data)
{
    const VrSsoQuestion question = {.name = vr_request_query(request, "iss"),
                                    .secret = vr_request_query(request, "code"),
                                    .return_url = return_url,
                                    .memo = memo};
    if (question.secret && *question.secret && strlen(question.secret) <= MAX_CODE_BYTES) {
        vr_sso_identify(provider, redeem_code, &question, done, data);
        return;
    }
    const char *reason = vr_request_query(request, "error") ?: "no_code";
    g_autoptr(GError) refusal = NULL;
    vr_fail(&refusal, VR_ERROR_UNAUTHORIZED, "the provider did not sign you in: %.*s",
            (int)MIN(strspn(reason, G_CSET_a_2_z "_"), 40), reason);
    done(data, NULL, refusal);
}

static void confirm(VrProvider *provider, const VrUserIdentity *last, VrIdentityCallback done, void *data)
{
    if (last->memo && *last->memo) {
        vr_sso_identify(provider, recheck, &(VrSsoQuestion){.secret = last->memo, .subject = last->subject},
                        done, data);
        return;
    }
    g_autoptr(GError) fault = NULL;
    vr_fail(
        &fault, VR_ERROR_UNAVAILABLE,
        "the provider gave no refresh token, so this sign-in lasts for --oidc-unrefreshed; let the client "
        "have offline access");
    done(data, NULL, fault);
}

static void clear(void *data)
{
    Oidc *oidc = data;
    vr_oidc_server_free(oidc->server);
    g_hash_table_unref(oidc->successors);
    g_mutex_clear(&oidc->lock);
}

static bool check_parameters(const char *const *pairs, GError **error)
{
    static const char *const own[] = {"client_id",
                                      "code_challenge",
                                      "code_challenge_method",
                                      "nonce",
                                      "redirect_uri",
                                      "response_mode",
                                      "response_type",
                                      "scope",
                                      "state",
                                      NULL};
    for (; *pairs; pairs++) {
        g_auto(GStrv) halves = g_strsplit(*pairs, "=", 2);
        if (g_strv_length(halves) != 2 || !*halves[0] || g_strv_contains(own, halves[0]))
            return vr_fail(error, VR_ERROR_USAGE,
                           "--oidc-parameter takes NAME=VALUE, for a name that Varroa does not set itself");
    }
    return true;
}

VrSsoProvider *vr_oidc_provider_new(const VrOidcSettings *settings, GError **error)
{
    Oidc *oidc = g_rc_box_new0(Oidc);
    g_autoptr(VrSsoProvider) provider = &oidc->base;
    *provider = (VrSsoProvider){.base = {.name = "oidc",
                                         .title = settings->title,
                                         .begin_redirect = begin_redirect,
                                         .finish_redirect = finish_redirect,
                                         .confirm = confirm},
                                .clear = clear,
                                .group_prefix = settings->group_prefix};
    oidc->settings = *settings;
    oidc->successors = g_hash_table_new_full(g_str_hash, g_str_equal, (GDestroyNotify)vr_secret_free,
                                             (GDestroyNotify)vr_secret_free);
    g_mutex_init(&oidc->lock);

    g_autofree char *ca_pem = NULL;
    if (!check_parameters(settings->parameters, error) ||
        (settings->ca_file && !(ca_pem = vr_sso_read_authority("oidc-ca-file", settings->ca_file, error))) ||
        !vr_sso_check_secret(SECRET_FLAG, settings->client_secret_file, error))
        return NULL;
    oidc->server = vr_oidc_server_new(settings->issuer, ca_pem, &provider->stopped, error);
    if (oidc->server)
        return g_steal_pointer(&provider);
    g_prefix_error(error, "--oidc-issuer: ");
    return NULL;
}
