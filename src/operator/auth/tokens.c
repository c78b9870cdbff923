#include "tokens.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "auth_private.h"
#include "sessions.h"
#include "suspension.h"
#include "varroa/base/clock.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/model/names.h"

#define TOKEN_KIND "Token"
#define RESET_FILE "admin.reset"
#define MAX_TOKENS_PER_TEAM 1000

static int64_t expiry_of(const json_t *record)
{
    return vr_json_at(record, "expiresAt") ? vr_time_parse(vr_json_str(record, "expiresAt")) : INT64_MAX;
}

static bool has_expired(const json_t *record)
{
    return expiry_of(record) <= vr_wall_ms();
}

bool vr_token_make_principal(const json_t *record, VrPrincipal *principal)
{
    if (!record || has_expired(record))
        return false;
    vr_principal_clear(principal);
    *principal = (VrPrincipal){
        .subject = g_strdup(vr_json_text(record, "id")),
        .display_name = g_strdup(vr_json_str(record, "name") ?: vr_json_text(record, "id")),
        .role = vr_access_role_named(vr_json_str(record, "role")),
        .team = g_strdup(vr_json_str(record, "tenant")),
        .cell = g_strdup(vr_json_str(record, "cell")),
        .expires_at = expiry_of(record),
        .token_hash = g_strdup(vr_json_text(record, "hash")),
    };
    return true;
}

const json_t *vr_token_with_id(const VrOperator *op, const char *id)
{
    const char *hash;
    json_t *record;
    json_object_foreach (op->auth->tokens, hash, record) {
        if (vr_str_equal(vr_json_str(record, "id"), id))
            return record;
    }
    return NULL;
}

static char *new_token(void)
{
    g_autofree char *secret = vr_random_word(40);
    return g_strconcat("vra_", secret, NULL);
}

/* Completes @record, and makes the token with that @hash valid. */
static void admit(VrOperator *op, json_t *record, const char *hash)
{
    g_autofree char *random_id = vr_random_word(9);
    g_autofree char *id = g_strconcat("t", random_id, NULL);
    g_autofree char *now = vr_time_format(vr_wall_ms());
    vr_json_put_str(record, "id", id);
    vr_json_put_str(record, "createdAt", now);
    vr_json_put_str(record, "hash", hash);
    json_object_set(op->auth->tokens, hash, record);
}

/* The same with a new token, which it returns. */
static char *mint(VrOperator *op, json_t *record)
{
    char *token = new_token();
    g_autofree char *hash = vr_sha256_hex(token);
    admit(op, record, hash);
    return token;
}

static void save(VrOperator *op, const json_t *record)
{
    vr_store_put(op->store, TOKEN_KIND, vr_json_text(record, "id"), record, false);
}

char *vr_operator_local_token(VrOperator *op, const char *role, const char *cell)
{
    json_auto_t *record = json_pack("{ss ss* sb}", "role", role, "cell", cell, "local", true);
    return mint(op, record);
}

/* The stored records whose @field is @value, or all of them for a NULL @value. */
static json_t *records_with(const VrOperator *op, const char *field, const char *value)
{
    json_t *found = json_array();
    const char *hash;
    json_t *record;
    json_object_foreach (op->auth->tokens, hash, record) {
        if (!vr_json_bool(record, "local") && (!value || vr_str_equal(vr_json_str(record, field), value)))
            json_array_append(found, record);
    }
    return found;
}

/* As root too, the files must end up the server's. */
static bool write_owned(const char *directory, const char *name, const char *text, GError **error)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    g_autofree char *line = g_strconcat(text, "\n", NULL);
    if (!vr_file_write(path, line, strlen(line), 0600, error))
        return false;
    if (geteuid() != 0)
        return true;
    struct stat owner;
    if (stat(directory, &owner) != 0 || lchown(path, owner.st_uid, owner.st_gid) != 0)
        return vr_fail_errno(error, "cannot give %s to the directory's owner", path);
    return true;
}

char *vr_operator_reset_admin_token(const char *directory, GError **error)
{
    g_autofree char *token = new_token(), *hash = vr_sha256_hex(token);
    if (!write_owned(directory, "admin.token", token, error) ||
        !write_owned(directory, RESET_FILE, hash, error))
        return NULL;
    return g_steal_pointer(&token);
}

bool vr_tokens_load(VrOperator *op, const char *directory, GError **error)
{
    json_auto_t *records = vr_store_load(op->store, TOKEN_KIND, error);
    size_t index;
    json_t *stored;
    json_array_foreach (records, index, stored)
        json_object_set(op->auth->tokens, vr_json_text(stored, "hash"), stored);
    op->auth->reset_path = g_build_filename(directory, RESET_FILE, NULL);
    return records != NULL;
}

bool vr_tokens_ensure_admin(VrOperator *op, const char *directory, GError **error)
{
    json_auto_t *admins = records_with(op, "role", "server-admin");
    if (json_array_size(admins) == 0) {
        g_autofree char *first = vr_operator_reset_admin_token(directory, error);
        if (!first)
            return false;
    }
    vr_tokens_take_reset(op);
    return true;
}

bool vr_tokens_replace_admin(const VrOperator *op, const char *directory, GError **error)
{
    g_autofree char *waiting = vr_file_read_line(op->auth->reset_path, NULL);
    if (waiting && !json_object_get(op->auth->tokens, waiting))
        return true;
    g_autofree char *token = vr_operator_reset_admin_token(directory, error);
    return token != NULL;
}

static bool knows_cell_logins(const json_t *record)
{
    return vr_access_role_named(vr_json_str(record, "role")) & (VR_ROLE_DOOR | VR_ROLE_PROBE);
}

static void revoke_all(VrOperator *op, const json_t *records)
{
    bool logins_are_known = false;
    size_t index;
    json_t *record;
    json_array_foreach (records, index, record) {
        vr_store_put(op->store, TOKEN_KIND, vr_json_text(record, "id"), NULL, false);
        json_object_del(op->auth->tokens, vr_json_text(record, "hash"));
        logins_are_known |= knows_cell_logins(record);
    }
    vr_calls_review(op, false);
    if (logins_are_known)
        op->auth->on_logins_exposed(op);
}

void vr_tokens_on_logins_exposed(VrOperator *op, void (*callback)(VrOperator *op))
{
    op->auth->on_logins_exposed = callback;
}

/* Unless another reset has come meanwhile. */
static void on_reset_stored(void *data, const GError *stall)
{
    const VrOperator *op = data;
    g_autofree char *hash = stall ? NULL : vr_file_read_line(op->auth->reset_path, NULL);
    if (hash && json_object_get(op->auth->tokens, hash))
        unlink(op->auth->reset_path);
}

/* The file holds the hash of a new admin.token. */
void vr_tokens_take_reset(VrOperator *op)
{
    g_autofree char *hash =
        access(op->auth->reset_path, R_OK) == 0 ? vr_file_read_line(op->auth->reset_path, NULL) : NULL;
    if (!hash || !g_str_is_ascii(hash))
        return;
    if (!json_object_get(op->auth->tokens, hash)) {
        json_auto_t *earlier = records_with(op, "file", "admin.token");
        json_auto_t *record =
            json_pack("{ss ss ss}", "role", "server-admin", "name", "admin", "file", "admin.token");
        admit(op, record, hash);
        save(op, record);
        revoke_all(op, earlier);
    }
    vr_store_after_commit(op->store, true, on_reset_stored, op);
}

bool vr_token_is_given(const json_t *record)
{
    return vr_json_at(record, "file") && !vr_str_equal(vr_json_str(record, "file"), "admin.token");
}

void vr_tokens_replace_given(VrOperator *op, json_t *records)
{
    json_auto_t *stale = json_array();
    const char *hash;
    json_t *record;
    json_object_foreach (op->auth->tokens, hash, record) {
        if (vr_token_is_given(record) &&
            !vr_str_equal(vr_json_str(record, "file"), vr_json_str(json_object_get(records, hash), "file")))
            json_array_append(stale, record);
    }
    if (json_array_size(stale) > 0)
        revoke_all(op, stale);
    json_object_foreach (records, hash, record) {
        if (!json_object_get(op->auth->tokens, hash)) {
            admit(op, record, hash);
            save(op, record);
        }
    }
}

void vr_tokens_revoke_for(VrOperator *op, const char *field, const char *name)
{
    json_auto_t *records = records_with(op, field, name);
    revoke_all(op, records);
}

void vr_tokens_tick(VrOperator *op)
{
    json_auto_t *spent = json_array();
    const char *hash;
    json_t *record;
    json_object_foreach (op->auth->tokens, hash, record) {
        if (knows_cell_logins(record) && has_expired(record))
            json_array_append(spent, record);
    }
    revoke_all(op, spent);
}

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

static bool check_owner(const char *text, GError **error)
{
    g_autofree char *printable = vr_text_printable(text, -1, 100);
    return vr_str_equal(printable, text) ||
           vr_fail(error, VR_ERROR_INVALID, "must be one short line of text");
}

static bool check_scope(const VrCall *call, json_t *record, GError **error)
{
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
    json_auto_t *existing = records_with(call->op, "tenant", vr_object_name(team));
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

static bool handle_token_create(VrCall *call, GError **error)
{
    static const VrField fields[] = {
        {"role", VR_FIELD_STRING, "It says what the token may do.", .required = true, .check = check_role},
        {"tenant", VR_FIELD_STRING, "The team.", .check = vr_check_dns_subdomain},
        {"cell", VR_FIELD_STRING, "The cell.", .check = vr_check_dns_subdomain},
        {"name", VR_FIELD_STRING, "Whose it is.", .check = check_owner},
        {"expires", VR_FIELD_STRING, "Its lifetime.", .max_bytes = 40},
        {0},
    };
    json_auto_t *body = vr_call_json(call, error);
    json_auto_t *record = body ? vr_schema_check(fields, body, error) : NULL;
    if (!record || !check_scope(call, record, error) || !set_expiry(call, record, error))
        return false;

    vr_json_put_str(record, "createdBy", vr_call_caller(call));
    char *token = mint(call->op, record);
    save(call->op, record);
    json_auto_t *reply = shown(record);
    vr_json_put_str(reply, "token", token);
    vr_secret_free(token);
    vr_call_reply(call, 201, reply);
    return true;
}

static bool handle_token_list(VrCall *call, GError **error)
{
    json_auto_t *records = records_with(call->op, "tenant", call->principal.team);
    json_t *items = json_array();
    for (size_t i = 0; i < json_array_size(records); i++)
        json_array_append_new(items, shown(json_array_get(records, i)));
    json_auto_t *reply = json_pack("{so}", "items", items);
    vr_call_reply(call, 200, reply);
    return true;
}

static bool is_last_lasting_admin(const VrOperator *op, const json_t *record)
{
    json_auto_t *admins = records_with(op, "role", "server-admin");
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
    json_auto_t *records = records_with(call->op, "id", call->params->pdata[0]);
    const json_t *record = json_array_get(records, 0);
    if (!record || vr_principal_is_outside(&call->principal, vr_json_str(record, "tenant")))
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

    revoke_all(call->op, records);
    json_auto_t *reply = shown(record);
    vr_call_reply(call, 200, reply);
    return true;
}

const VrRoute vr_token_routes[] = {
    {"POST",
     "/api/v1/tokens",
     VR_ROLE_ADMINS,
     handle_token_create,
     {"createToken", "Create a token", .answer = "Token", .body = "TokenRequest", .statuses = "201"}},
    {"GET",
     "/api/v1/tokens",
     VR_ROLE_ADMINS,
     handle_token_list,
     {"listTokens", "List tokens", .answer = "TokenList"}},
    {"DELETE",
     "/api/v1/tokens/{id}",
     VR_ROLE_ADMINS,
     handle_token_revoke,
     {"revokeToken", "Revoke a token", .answer = "Token"}},
    {0},
};
