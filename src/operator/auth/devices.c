/* Signing a command line in through a browser, which may be on another machine. The program holds a secret
 * and shows a short code; a user who approves that code lets the secret be exchanged for a token of theirs.
 */
#include <string.h>

#include "auth_private.h"
#include "varroa/base/address.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"

#define LIFETIME_MS (10 * VR_MINUTE)
#define MAX_DEVICES 5000
#define MAX_PER_ORIGIN 100

typedef struct {
    char *code, *secret_hash, *name, *address, *origin;
    int64_t expires_at;
    bool is_denied;
    VrUser *user;        /* who approved it */
    int64_t token_limit; /* their token may last no longer than what they approved with */
} Device;

static void device_free(void *data)
{
    Device *device = data;
    g_free(device->code);
    g_free(device->secret_hash);
    g_free(device->name);
    g_free(device->address);
    g_free(device->origin);
    g_free(device);
}

GHashTable *vr_devices_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, device_free);
}

static gboolean has_expired(void *code, void *device, void *unused)
{
    return ((const Device *)device)->expires_at <= vr_wall_ms();
}

void vr_devices_tick(VrOperator *op)
{
    g_hash_table_foreach_remove(op->auth->devices, has_expired, NULL);
}

void vr_devices_forget_user(VrOperator *op, const VrUser *user)
{
    Device *device;
    vr_table_foreach (op->auth->devices, device)
        device->is_denied |= device->user == user;
}

/* "ABCD-EFGH", however it was typed. */
static char *tidy_code(const char *typed)
{
    GString *code = g_string_new(NULL);
    for (const char *at = typed; *at && code->len < 20; at++) {
        if (!g_ascii_isalnum(*at))
            continue;
        g_string_append(code, code->len == 4 ? "-" : "");
        g_string_append_c(code, g_ascii_toupper(*at));
    }
    return g_string_free(code, FALSE);
}

static bool has_room(const VrOperator *op, const char *origin)
{
    unsigned count = 0;
    const Device *device;
    vr_table_foreach (op->auth->devices, device)
        count += vr_str_equal(device->origin, origin);
    return count < MAX_PER_ORIGIN && g_hash_table_size(op->auth->devices) < MAX_DEVICES;
}

static bool handle_begin(VrCall *call, GError **error)
{
    static const VrField fields[] = {{"name", VR_FIELD_STRING, "What asks, such as the machine's name."},
                                     {0}};
    json_auto_t *body = vr_call_checked_json(call, fields, error);
    if (!body)
        return false;
    g_autofree char *origin = vr_address_origin(vr_request_peer(call->request));
    if (!has_room(call->op, origin)) {
        vr_call_refuse_for_now(
            call, 60, json_string("too many sign-ins are waiting for approval; try again in a few minutes"));
        return true;
    }
    g_autofree char *word = vr_random_word(8);
    char *secret = vr_random_word(40);
    Device *device = g_new(Device, 1);
    *device = (Device){.code = tidy_code(word),
                       .secret_hash = vr_sha256_hex(secret),
                       .name = vr_text_printable(vr_json_str(body, "name") ?: "a program", -1, 80),
                       .address = g_strdup(vr_request_peer(call->request)),
                       .origin = g_steal_pointer(&origin),
                       .expires_at = vr_wall_ms() + LIFETIME_MS};
    g_hash_table_replace(call->op->auth->devices, device->code, device);
    g_autofree char *expiry = vr_time_format(device->expires_at);
    json_auto_t *reply = json_pack("{ss ss ss+ ss}", "code", device->code, "secret", secret, "path",
                                   "/device?code=", device->code, "expiresAt", expiry);
    vr_json_put_str(reply, "url", call->op->public_url);
    vr_secret_free(secret);
    vr_call_reply(call, 201, reply);
    return true;
}

static Device *find_device(const VrOperator *op, const char *typed, GError **error)
{
    g_autofree char *code = tidy_code(typed);
    Device *device = g_hash_table_lookup(op->auth->devices, code);
    if (device && !has_expired(NULL, device, NULL))
        return device;
    vr_fail(error, VR_ERROR_NOT_FOUND, "that code is wrong, used or expired; run \"varroactl login\" again");
    return NULL;
}

static bool handle_exchange(VrCall *call, GError **error)
{
    static const VrField fields[] = {
        {"code", VR_FIELD_STRING, "The code that was shown.", .required = true},
        {"secret", VR_FIELD_STRING, "The secret that came with it.", .required = true},
        {0}};
    json_auto_t *body = vr_call_checked_json(call, fields, error);
    if (!body)
        return false;
    g_autofree char *hash = vr_sha256_hex(vr_json_text(body, "secret"));
    const Device *device = find_device(call->op, vr_json_text(body, "code"), NULL);
    if (!device || !vr_secret_equal(hash, device->secret_hash))
        return vr_fail(error, VR_ERROR_UNAUTHORIZED,
                       "the sign-in has been used, or has expired; start it again");
    if (device->is_denied)
        return vr_fail(error, VR_ERROR_FORBIDDEN, "the sign-in was denied in the browser");
    if (!device->user)
        return vr_call_acknowledge(call);
    if (!vr_user_check_active(call->op, device->user, error))
        return false;
    VrOperator *op = call->op;
    vr_user_make_principal(op, device->user, &call->principal);
    bool issued = vr_tokens_reply_with_login(call, device->user, device->name, device->token_limit, error);
    g_hash_table_remove(op->auth->devices, device->code);
    return issued;
}

static bool handle_device(VrCall *call, GError **error)
{
    Device *device = find_device(call->op, call->params->pdata[0], error);
    if (!device)
        return false;
    if (device->user || device->is_denied)
        return vr_fail(error, VR_ERROR_CONFLICT, "that code has been answered already");
    if (vr_str_equal(vr_request_method(call->request), "POST")) {
        device->user = vr_user_find(call->op, call->principal.user);
        device->token_limit = call->principal.expires_at;
    }
    device->is_denied = vr_str_equal(vr_request_method(call->request), "DELETE");
    json_auto_t *reply =
        json_pack("{ss ss ss}", "code", device->code, "name", device->name, "address", device->address);
    vr_call_reply(call, 200, reply);
    return true;
}

const VrRoute vr_device_routes[] = {
    {"POST",
     "/api/v1/signin/device",
     VR_ROUTE_ANYONE,
     handle_begin,
     {"beginDeviceSignIn", "Get a code for a user to approve in a browser", .answer = "DeviceCode",
      .body = "DeviceRequest", .body_is_optional = true, .statuses = "201"}},
    {"POST",
     "/api/v1/signin/device/token",
     VR_ROUTE_ANYONE,
     handle_exchange,
     {"finishDeviceSignIn", "Ask for its Token; 200 means that nobody has answered yet", .answer = "object",
      .body = "DeviceCode", .statuses = "200 201"}},
    {"GET",
     "/api/v1/devices/{id}",
     VR_ROUTE_USERS,
     handle_device,
     {"getDevice", "Describe what asks with this code", .answer = "Device"}},
    {"POST",
     "/api/v1/devices/{id}",
     VR_ROUTE_USERS,
     handle_device,
     {"approveDevice", "Let it have a token of one's own", .answer = "Device"}},
    {"DELETE",
     "/api/v1/devices/{id}",
     VR_ROUTE_USERS,
     handle_device,
     {"denyDevice", "Refuse it", .answer = "Device"}},
    {0},
};
