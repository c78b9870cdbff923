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

#define TOKEN_KIND "Token"
#define RESET_FILE "admin.reset"

static int64_t expiry_of(const json_t *record)
{
    return vr_json_at(record, "expiresAt") ? vr_time_parse(vr_json_str(record, "expiresAt")) : INT64_MAX;
}

static bool has_expired(const json_t *record)
{
    return expiry_of(record) <= vr_wall_ms();
}

static void describe_service(const VrOperator *op, const json_t *record, VrPrincipal *principal)
{
    const char *name = vr_json_str(record, "name");
    bool is_taken = name && vr_name_is_taken(op, name, vr_json_str(record, "tenant"));
    vr_principal_clear(principal);
    *principal = (VrPrincipal){
        .display_name = g_strconcat(name ?: vr_json_text(record, "id"), is_taken ? " (token)" : "", NULL),
        .name_is_taken = is_taken,
        .role = vr_access_role_named(vr_json_str(record, "role")),
        .team = g_strdup(vr_json_str(record, "tenant")),
        .cell = g_strdup(vr_json_str(record, "cell")),
        .maker = g_strdup(vr_json_str(record, "maker")),
    };
}

bool vr_token_make_principal(const VrOperator *op, const json_t *record, VrPrincipal *principal,
                             GError **error)
{
    if (!record || has_expired(record))
        return vr_fail(error, VR_ERROR_UNAUTHORIZED,
                       "the token is wrong, revoked or expired; ask an admin for a new one");
    VrUser *user = vr_user_find(op, vr_json_str(record, "user"));
    if (user && !vr_user_check_active(op, user, error))
        return false;
    if (user)
        vr_user_make_principal(op, user, principal);
    else
        describe_service(op, record, principal);
    vr_str_set(&principal->subject, vr_json_text(record, "id"));
    principal->expires_at = expiry_of(record);
    principal->token_hash = g_strdup(vr_json_text(record, "hash"));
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

char *vr_tokens_mint(VrOperator *op, json_t *record)
{
    char *token = new_token();
    g_autofree char *hash = vr_sha256_hex(token);
    admit(op, record, hash);
    return token;
}

void vr_tokens_save(VrOperator *op, const json_t *record)
{
    vr_store_put(op->store, TOKEN_KIND, vr_json_text(record, "id"), record, false);
}

char *vr_operator_local_token(VrOperator *op, const char *role, const char *cell)
{
    json_auto_t *record = json_pack("{ss ss* sb}", "role", role, "cell", cell, "local", true);
    return vr_tokens_mint(op, record);
}

json_t *vr_tokens_with(const VrOperator *op, const char *field, const char *value)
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
    json_auto_t *admins = vr_tokens_with(op, "role", "server-admin");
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

void vr_tokens_revoke(VrOperator *op, const json_t *records)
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
        json_auto_t *earlier = vr_tokens_with(op, "file", "admin.token");
        json_auto_t *record =
            json_pack("{ss ss ss}", "role", "server-admin", "name", "admin", "file", "admin.token");
        admit(op, record, hash);
        vr_tokens_save(op, record);
        vr_tokens_revoke(op, earlier);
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
        vr_tokens_revoke(op, stale);
    json_object_foreach (records, hash, record) {
        if (!json_object_get(op->auth->tokens, hash)) {
            admit(op, record, hash);
            vr_tokens_save(op, record);
        }
    }
}

void vr_tokens_revoke_for(VrOperator *op, const char *field, const char *name)
{
    json_auto_t *records = vr_tokens_with(op, field, name);
    vr_tokens_revoke(op, records);
}

void vr_tokens_tick(VrOperator *op)
{
    json_auto_t *spent = json_array();
    const char *hash;
    json_t *record;
    json_object_foreach (op->auth->tokens, hash, record) {
        if ((knows_cell_logins(record) || vr_json_at(record, "user")) && has_expired(record))
            json_array_append(spent, record);
    }
    vr_tokens_revoke(op, spent);
}
