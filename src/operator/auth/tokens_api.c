/* Making, listing and revoking tokens. A user's has the role "user", and their name in "user". */
#include "auth_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/model/names.h"

#define MAX_TOKENS_PER_TEAM 1000
#define MAX_TOKENS_PER_USER 100
#define LOGIN_MS (90 * VR_DAY)

static json_t *shown(const json_t *record)
{
    json_t *copy = json_deep_copy(record);
    json_object_del(copy, "hash");
    return copy;
}

static bool check_role(const char *text, GError **error)
{
    return vr_access_role_named(text) ||
           vr_fail(error, VR_ERROR_INVALID,
                   "must be viewer, developer or admin for a team, or server-admin, "
                   "door, probe, webhook or cell");
}

bool vr_check_short_line(const char *text, GError **error)
{
    g_autofree char *printable = vr_text_printable(text, -1, 100);
    return vr_str_equal(printable, text) ||
           vr_fail(error, VR_ERROR_INVALID, "must be one short line of text");
}

static bool check_room_of(const VrOperator *op, const VrUser *user, GError **error)
{
    json_auto_t *existing = vr_tokens_with(op, "user", user->name);
    return json_array_size(existing) < MAX_TOKENS_PER_USER ||
           vr_fail(error, VR_ERROR_FORBIDDEN, "%s is at their limit of %d tokens; revoke some", user->name,
                   MAX_TOKENS_PER_USER);
}

static bool check_user(const VrCall *call, json_t *record, GError **error)
{
    VrUser *user = vr_user_find(call->op, vr_json_str(record, "user"));
    bool is_own = user && vr_str_equal(user->name, call->principal.user);
    if (!is_own && !vr_principal_has_role(&call->principal, VR_ROLE_SERVER_ADMIN))
        return vr_fail(error, VR_ERROR_FORBIDDEN,
                       "only a user, or a server admin, may create that user's token");
    if (vr_json_at(record, "role") || vr_json_at(record, "tenant") || vr_json_at(record, "cell"))
        return vr_fail_field(error, "user",
                             "has their own roles; leave out the role, the tenant and the cell");
    if (!user)
        return vr_fail(error, VR_ERROR_NOT_FOUND,
                       "there is no such user; \"varroactl user list\" shows them");
    if (user->disabled)
        return vr_fail(error, VR_ERROR_CONFLICT, "the user %s is disabled", user->name);
    /* Their provider is not asked about somebody who has had no session or token. */
    if (!is_own)
        user->confirm_at = 0;
    vr_json_put_str(record, "user", user->name);
    vr_json_put_str(record, "role", "user");
    return check_room_of(call->op, user, error);
}

static bool check_scope(const VrCall *call, json_t *record, GError **error)
{
    if (vr_json_at(record, "user"))
        return check_user(call, record, error);
    if (!vr_json_at(record, "role"))
        return vr_fail_field(error, "role",
                             "is required, unless the token is a user's. It says what the token may do");
    VrAccessRole wanted = vr_access_role_named(vr_json_str(record, "role"));
    bool for_team = wanted & VR_ROLE_PEOPLE && wanted != VR_ROLE_SERVER_ADMIN;
    if (!for_team && !vr_principal_has_role(&call->principal, VR_ROLE_SERVER_ADMIN))
        return vr_fail(error, VR_ERROR_FORBIDDEN, "only a server admin may create a %s token",
                       vr_json_text(record, "role"));
    if (wanted == VR_ROLE_CELL && !vr_json_at(record, "cell"))
        return vr_fail(error, VR_ERROR_INVALID,
                       "a token with the role cell is for one cell; name it with --cell NAME");
    if (wanted != VR_ROLE_CELL && vr_json_at(record, "cell"))
        return vr_fail(error, VR_ERROR_INVALID,
                       "only a token with the role cell names a cell; leave out --cell");
    if (!for_team && vr_json_at(record, "tenant"))
        return vr_fail_field(error, "tenant", "goes only with the roles viewer, developer and admin");
    if (!for_team)
        return true;

    const json_t *team = vr_call_team(call, vr_json_str(record, "tenant"), error);
    if (!team)
        return false;
    vr_json_put_str(record, "tenant", vr_object_name(team));
    json_auto_t *existing = vr_tokens_with(call->op, "tenant", vr_object_name(team));
    if (json_array_size(existing) >= MAX_TOKENS_PER_TEAM)
        return vr_fail(error, VR_ERROR_FORBIDDEN, "the team is at its limit of %d tokens; revoke some",
                       MAX_TOKENS_PER_TEAM);
    return true;
}

static bool set_expiry(const VrCall *call, json_t *record, GError **error)
{
    int64_t lifetime = 0;
    if (vr_json_at(record, "expires") &&
        !vr_duration_parse(vr_json_text(record, "expires"), &lifetime, error)) {
        g_prefix_error(error, "expires: ");
        return false;
    }
    /* A token cannot outlive the one that made it. */
    int64_t expiry = vr_json_at(record, "expires") ? vr_wall_ms() + lifetime : INT64_MAX;
    expiry = MIN(expiry, call->principal.expires_at);
    g_autofree char *when = expiry < INT64_MAX ? vr_time_format_precise(expiry) : NULL;
    json_object_del(record, "expires");
    vr_json_put_str(record, "expiresAt", when);
    return true;
}

static bool issue(VrCall *call, json_t *record)
{
    vr_json_put_str(record, "createdBy", vr_call_caller(call));
    vr_json_put_str(record, "maker", call->principal.user ?: call->principal.maker);
    char *token = vr_tokens_mint(call->op, record);
    vr_tokens_save(call->op, record);
    json_auto_t *reply = shown(record);
    vr_audit_token(call, "create", reply);
    vr_json_put_str(reply, "token", token);
    vr_secret_free(token);
    vr_call_reply(call, 201, reply);
    return true;
}

bool vr_tokens_reply_with_login(VrCall *call, VrUser *user, const char *name, int64_t limit, GError **error)
{
    if (!check_room_of(call->op, user, error))
        return false;
    user->signed_in_at = vr_wall_ms();
    vr_user_save(call->op, user);
    g_autofree char *expiry = vr_time_format_precise(MIN(vr_wall_ms() + LOGIN_MS, limit));
    json_auto_t *record =
        json_pack("{ss ss ss ss}", "role", "user", "user", user->name, "name", name, "expiresAt", expiry);
    return issue(call, record);
}

static bool handle_token_create(VrCall *call, GError **error)
{
    static const VrField fields[] = {
        {"role", VR_FIELD_STRING, "It says what the token may do.", .check = check_role},
        {"user", VR_FIELD_STRING, "In place of that, the user whose rights it has."},
        {"tenant", VR_FIELD_STRING, "The team.", .check = vr_check_dns_subdomain},
        {"cell", VR_FIELD_STRING, "The cell.", .check = vr_check_dns_subdomain},
        {"name", VR_FIELD_STRING, "Whose it is.", .check = vr_check_short_line},
        {"expires", VR_FIELD_STRING, "Its lifetime.", .max_bytes = 40},
        {0},
    };
    json_auto_t *record = vr_call_checked_json(call, fields, error);
    return record && check_scope(call, record, error) && set_expiry(call, record, error) &&
           issue(call, record);
}

static bool manages(const VrPrincipal *caller, const json_t *record)
{
    return vr_principal_role_in(caller, vr_json_str(record, "tenant")) & VR_ROLE_ADMINS ||
           (caller->user && vr_str_equal(caller->user, vr_json_str(record, "user")));
}

static bool handle_token_list(VrCall *call, GError **error)
{
    json_auto_t *records = vr_tokens_with(call->op, NULL, NULL);
    json_t *items = json_array();
    for (size_t i = 0; i < json_array_size(records); i++) {
        if (manages(&call->principal, json_array_get(records, i)))
            json_array_append_new(items, shown(json_array_get(records, i)));
    }
    json_auto_t *reply = json_pack("{so}", "items", items);
    vr_call_reply(call, 200, reply);
    return true;
}

static bool is_last_lasting_admin(const VrOperator *op, const json_t *record)
{
    json_auto_t *admins = vr_tokens_with(op, "role", "server-admin");
    for (size_t i = 0; i < json_array_size(admins); i++) {
        const json_t *other = json_array_get(admins, i);
        if (other != record && !vr_json_at(other, "expiresAt") &&
            !vr_is_suspended(op, vr_json_str(other, "hash")))
            return false;
    }
    return true;
}

static bool handle_token_revoke(VrCall *call, GError **error)
{
    json_auto_t *records = vr_tokens_with(call->op, "id", call->params->pdata[0]);
    const json_t *record = json_array_get(records, 0);
    if (!record || !manages(&call->principal, record))
        return vr_fail(error, VR_ERROR_NOT_FOUND,
                       "there is no token with that id; \"varroactl token list\" shows the ids");
    if (vr_token_is_given(record))
        return vr_fail(error, VR_ERROR_CONFLICT,
                       "this token is the file %s of the server's --token-dir; change or remove that",
                       vr_json_text(record, "file"));
    if (is_last_lasting_admin(call->op, record))
        return vr_fail(
            error, VR_ERROR_CONFLICT,
            "this is the last server admin's token; create another first, with --role server-admin");

    vr_tokens_revoke(call->op, records);
    json_auto_t *reply = shown(record);
    vr_audit_token(call, "revoke", reply);
    vr_call_reply(call, 200, reply);
    return true;
}

/* The server's own processes, or its last admin, may depend on a token that is no team's. */
json_t *vr_tokens_retire_maker(const VrCall *call, const VrUser *maker, bool keep)
{
    json_auto_t *made = vr_tokens_with(call->op, "maker", maker->name), *doomed = json_array();
    json_t *listed = json_array(), *record;
    size_t index;
    json_array_foreach (made, index, record) {
        bool goes = vr_json_at(record, "user") || (vr_json_at(record, "tenant") && !keep);
        json_auto_t *view = shown(record);
        json_object_set_new(view, "revoked", json_boolean(goes));
        if (!vr_json_at(record, "user"))
            json_array_append(listed, view);
        if (goes) {
            json_array_append(doomed, record);
            vr_audit_token(call, "revoke", view);
        }
    }
    vr_tokens_revoke(call->op, doomed);
    return listed;
}

const VrRoute vr_token_routes[] = {
    {"POST",
     "/api/v1/tokens",
     VR_ROLE_ADMINS | VR_ROUTE_USERS,
     handle_token_create,
     {"createToken", "Create a token", .answer = "Token", .body = "TokenRequest", .statuses = "201"}},
    {"GET",
     "/api/v1/tokens",
     VR_ROLE_ADMINS | VR_ROUTE_USERS,
     handle_token_list,
     {"listTokens", "List tokens", .answer = "TokenList"}},
    {"DELETE",
     "/api/v1/tokens/{id}",
     VR_ROLE_ADMINS | VR_ROUTE_USERS,
     handle_token_revoke,
     {"revokeToken", "Revoke a token", .answer = "Token"}},
    {0},
};
