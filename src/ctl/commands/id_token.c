/* The keys that sign builds' ID tokens. */
#include "ctl/commands.h"
#include "ctl/output.h"
#include "ctl/session.h"

#define KEYS_PATH "/api/v1/id-token-keys"

static void print_keys(const json_t *keys)
{
    g_autoptr(VrTable) table = vr_table_new();
    size_t index;
    json_t *key;
    vr_table_row(table, (const char *[]){"ID", "STATE", "SIGNS FROM", NULL});
    json_array_foreach (json_object_get(keys, "items"), index, key)
        vr_table_row(table, (const char *[]){vr_json_text(key, "id"), vr_json_text(key, "state"),
                                             vr_json_text(key, "signsFrom"), NULL});
    vr_note("The issuer is %s", vr_json_text(keys, "issuer"));
    vr_table_print(table);
}

static bool show(VrArgs *args, const char *method, const char *path, const json_t *body, GError **error)
{
    VrFormat format;
    g_autoptr(VrSession) session = vr_format_read(args, &format, error) ? vr_session_open(args, error) : NULL;
    json_auto_t *keys = session ? vr_api_call(session->api, method, path, body, error) : NULL;
    if (keys && !vr_print_as_data(format, keys))
        print_keys(keys);
    return keys != NULL;
}

static bool list(VrArgs *args, GError **error)
{
    return show(args, "GET", KEYS_PATH, NULL, error);
}

static bool rotate(VrArgs *args, GError **error)
{
    json_auto_t *body = json_pack("{sb}", "revoke", vr_args_has(args, "revoke"));
    return show(args, "POST", KEYS_PATH "/rotate", body, error);
}

const VrCommand vr_ctl_id_token_keys = {
    .name = "id-token keys",
    .summary = "List the keys that sign builds' ID tokens",
    .flags = (const VrFlag[]){VR_FLAG_OUTPUT, {0}},
    .run = list,
};

const VrCommand vr_ctl_id_token_rotate = {
    .name = "id-token rotate",
    .summary = "Sign builds' ID tokens with a new key from now on",
    .flags =
        (const VrFlag[]){{"revoke", NULL, "also withdraw every older key, and so every token that is out"},
                         VR_FLAG_OUTPUT,
                         {0}},
    .run = rotate,
};
