#include "varroa/model/secret.h"

#include <string.h>

#include "varroa/base/crypto.h"
#include "varroa/base/text.h"

#define MAX_VARIABLE_BYTES 65536 /* half of what Linux allows one environment string */

bool vr_secret_is_for(const json_t *secret, const char *use)
{
    return vr_str_equal(json_string_value(json_object_get(vr_json_at(secret, "metadata.labels"), use)),
                        "true");
}

int vr_secret_count_uses(const json_t *secret)
{
    return vr_secret_is_for(secret, VR_RUNNER_CREDENTIAL) + vr_secret_is_for(secret, VR_CHECKOUT_CREDENTIAL) +
           vr_secret_is_for(secret, VR_TENANT_CREDENTIAL);
}

/* NULL if absent. */
static GString *value_of(const json_t *secret, const char *key)
{
    const char *encoded = json_string_value(json_object_get(json_object_get(secret, "data"), key));
    g_autoptr(GBytes) bytes = encoded ? vr_base64_decode(encoded) : NULL;
    return bytes ? g_string_new_len(g_bytes_get_data(bytes, NULL), (gssize)g_bytes_get_size(bytes)) : NULL;
}

/* A one-line value that came from a file or a YAML block ends in a line break that nobody meant. */
static GString *line_of(const json_t *secret, const char *key)
{
    GString *value = value_of(secret, key);
    size_t first_line = value ? strcspn(value->str, "\r\n") : 0;
    if (value &&
        (vr_str_equal(value->str + first_line, "\n") || vr_str_equal(value->str + first_line, "\r\n")))
        g_string_truncate(value, first_line);
    return value;
}

json_t *vr_secret_ssh_login(const json_t *secret, GError **error)
{
    static const char *const keys[] = {"username", "privateKey", "passphrase"};
    static const size_t limits[] = {256, 16384, 1024};
    json_auto_t *login = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        g_autoptr(GString) value = line_of(secret, keys[i]);
        bool blank = !value || !value->str[strspn(value->str, " \t\r\n")];
        if (blank && vr_str_equal(keys[i], "passphrase"))
            continue;
        const char *fault =
            blank                                                ? "is missing or empty"
            : !g_utf8_validate_len(value->str, value->len, NULL) ? "is not UTF-8 text"
            : value->len > limits[i]
                ? "is too long; the limits are 256 bytes, 16 KiB for the key, and 1 KiB for a passphrase"
            : strstr(value->str, "${") ? "contains \"${\", which looks like an unresolved substitution"
                                       : NULL;
        if (fault) {
            vr_fail(error, VR_ERROR_INVALID, "is malformed: its %s %s", keys[i], fault);
            return NULL;
        }
        json_object_set_new(login, keys[i], json_string(value->str));
    }
    return json_incref(login);
}

typedef enum {
    OPEN_TEXT,
    MASKED_TEXT,
    MASKED_FILE
} Form;

static bool bind(json_t *bindings, const char *variable, const char *suffix, const GString *value, Form form,
                 GError **error)
{
    if (form != MASKED_FILE && (strlen(value->str) != value->len || value->len > MAX_VARIABLE_BYTES))
        return vr_fail(
            error, VR_ERROR_INVALID,
            "has a NUL byte or over 64 KiB, which a variable cannot hold; store it under the key \"file\"");
    g_autofree char *encoded = g_base64_encode((const guchar *)value->str, value->len);
    json_array_append_new(bindings, json_pack("{ss+ ss sb sb}", "name", variable, suffix, "value", encoded,
                                              "file", form == MASKED_FILE, "masked", form != OPEN_TEXT));
    return true;
}

bool vr_secret_bind(const json_t *secret, const char *variable, json_t *bindings, GError **error)
{
    g_autoptr(GString) text = line_of(secret, "secret");
    g_autoptr(GString) file = value_of(secret, "file");
    g_autoptr(GString) user = line_of(secret, "username");
    g_autoptr(GString) password = line_of(secret, "password");
    g_autoptr(GString) key = value_of(secret, "privateKey");
    g_autoptr(GString) passphrase = line_of(secret, "passphrase");

    if (text)
        return bind(bindings, variable, "", text, MASKED_TEXT, error);
    if (file)
        return bind(bindings, variable, "", file, MASKED_FILE, error);
    if (user && password) {
        g_autoptr(GString) pair = g_string_new(user->str);
        g_string_append_len(g_string_append_c(pair, ':'), password->str, (gssize)password->len);
        return bind(bindings, variable, "", pair, MASKED_TEXT, error) &&
               bind(bindings, variable, "_USR", user, OPEN_TEXT, error) &&
               bind(bindings, variable, "_PSW", password, MASKED_TEXT, error);
    }
    if (user && key) {
        /* OpenSSH refuses a key file whose last line is not ended. */
        if (!g_str_has_suffix(key->str, "\n"))
            g_string_append_c(key, '\n');
        return bind(bindings, variable, "", key, MASKED_FILE, error) &&
               bind(bindings, variable, "_USR", user, OPEN_TEXT, error) &&
               (!passphrase || bind(bindings, variable, "_PSW", passphrase, MASKED_TEXT, error));
    }
    return vr_fail(error, VR_ERROR_INVALID,
                   "has no keys that a build can use; give it secret, file, username and password, or "
                   "username and privateKey");
}
