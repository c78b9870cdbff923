#include "given_tokens.h"

#include <string.h>

#include "auth_private.h"
#include "tokens.h"
#include "varroa/base/file.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"
#include "varroa/model/names.h"

#define CELL_PREFIX "cell."
#define SHORTEST_TOKEN 32

static json_t *record_for(const char *name, GError **error)
{
    static const char *const roles[] = {"door", "probe", "webhook", NULL};
    if (vr_str_equal(name, "admin"))
        return json_pack("{ss ss ss}", "role", "server-admin", "name", "admin", "file", name);
    if (g_strv_contains(roles, name))
        return json_pack("{ss ss}", "role", name, "file", name);
    if (g_str_has_prefix(name, CELL_PREFIX) && vr_check_dns_subdomain(name + strlen(CELL_PREFIX), NULL))
        return json_pack("{ss ss ss}", "role", "cell", "cell", name + strlen(CELL_PREFIX), "file", name);
    vr_fail(error, VR_ERROR_INVALID, "its name must be admin, door, probe, webhook or " CELL_PREFIX "NAME");
    return NULL;
}

static bool is_fit(const char *token)
{
    size_t length = 0;
    while (g_ascii_isgraph(token[length]))
        length++;
    return !token[length] && length >= SHORTEST_TOKEN;
}

static bool read_one(const VrOperator *op, const char *name, json_t *records, GError **error)
{
    g_autofree char *path = g_build_filename(op->token_directory, name, NULL);
    json_auto_t *record = record_for(name, error);
    char *token = record ? vr_file_read_line(path, error) : NULL;
    if (!token)
        return false;
    g_autofree char *hash = is_fit(token) ? vr_sha256_hex(token) : NULL;
    vr_secret_free(token);
    if (!hash)
        return vr_fail(error, VR_ERROR_INVALID,
                       "a token is one word of at least %d characters, as from: openssl rand -hex 24",
                       SHORTEST_TOKEN);
    const json_t *known = json_object_get(op->auth->tokens, hash);
    if (json_object_get(records, hash) || (known && !vr_token_is_given(known)))
        return vr_fail(error, VR_ERROR_INVALID, "that token has another use; give each role a new one");
    json_object_set(records, hash, record);
    return true;
}

/* The records, by the hash of their token. */
static json_t *read_all(const VrOperator *op, GError **error)
{
    if (!op->token_directory)
        return json_object();
    g_autoptr(GDir) directory = g_dir_open(op->token_directory, 0, NULL);
    if (!directory) {
        vr_fail_errno(error, "--token-dir: cannot read %s", op->token_directory);
        return NULL;
    }
    json_auto_t *records = json_object();
    for (const char *name; (name = g_dir_read_name(directory));) {
        if (*name != '.' && !read_one(op, name, records, error)) {
            g_prefix_error(error, "--token-dir: %s: ", name);
            return NULL;
        }
    }
    return json_incref(records);
}

bool vr_given_tokens_sync(VrOperator *op, GError **error)
{
    json_auto_t *records = read_all(op, error);
    if (!records)
        return false;
    vr_tokens_replace_given(op, records);
    const char *hash;
    json_t *record;
    json_object_foreach (records, hash, record) {
        const char *cell = vr_json_str(record, "cell");
        if (cell && !vr_registry_get(op, &vr_kind_cell, VR_SYSTEM_NAMESPACE, cell))
            vr_stage_cell(op, cell);
    }
    return true;
}

void vr_given_tokens_tick(VrOperator *op)
{
    g_autoptr(GError) error = NULL;
    if (op->token_directory && !vr_given_tokens_sync(op, &error) &&
        !vr_str_equal(error->message, op->auth->token_fault))
        vr_log("operator", "%s; the tokens stay as they were", error->message);
    vr_str_set(&op->auth->token_fault, error ? error->message : NULL);
}
