#include <string.h>

#include "ctl/commands.h"
#include "ctl/objects.h"
#include "varroa/base/credential.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/model/names.h"
#include "varroa/model/protection.h"
#include "varroa/model/secret.h"
#include "varroa/model/ssh_key.h"

static const char *label_for(const char *use, GError **error)
{
    const char *label = vr_str_equal(use, "runner")     ? VR_RUNNER_CREDENTIAL
                        : vr_str_equal(use, "checkout") ? VR_CHECKOUT_CREDENTIAL
                        : vr_str_equal(use, "build")    ? VR_TENANT_CREDENTIAL
                                                        : NULL;
    if (!label)
        vr_fail(error, VR_ERROR_USAGE, "--for must be runner, checkout or build");
    return label;
}

/* As an export that failed leaves its file. */
static bool is_missing(const char *key, GBytes *saved)
{
    char *text = vr_credential_clean(g_bytes_get_data(saved, NULL), (gssize)g_bytes_get_size(saved));
    bool is_empty = text && !*text;
    vr_secret_free(text);
    return is_empty && !vr_str_equal(key, "file") && !vr_str_equal(key, "passphrase");
}

static bool add_values(json_t *data, const VrArgs *args, const char *flag, GError **error)
{
    for (const char *const *pair = vr_args_all(args, flag); *pair; pair++) {
        const char *value = strchr(*pair, '=');
        if (!value || value == *pair)
            return vr_fail(error, VR_ERROR_USAGE, "--%s takes a key, \"=\" and then the rest", flag);
        g_autofree char *key = g_strndup(*pair, (gsize)(value++ - *pair));
        if (json_object_get(data, key))
            return vr_fail(error, VR_ERROR_USAGE, "the key %s is given twice", key);
        /* A shell does not expand the tilde in KEY=~/file when that is a flag's value. */
        g_autofree char *path = vr_path_expand(value);
        g_autoptr(GBytes) bytes = vr_str_equal(flag, "from-file") ? vr_file_read(path, (size_t)1 << 20, error)
                                                                  : g_bytes_new(value, strlen(value));
        if (!bytes)
            return false;
        if (vr_str_equal(flag, "from-file") && is_missing(key, bytes))
            return vr_fail(error, VR_ERROR_INVALID, "%s is empty; save the %s in it", path, key);
        g_autofree char *encoded = g_base64_encode(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
        json_object_set_new(data, key, json_string(encoded));
    }
    return true;
}

static bool add_hosts(json_t *data, const VrArgs *args, const char *label, GError **error)
{
    if (!vr_args_has(args, "host"))
        return true;
    if (!vr_str_equal(label, VR_CHECKOUT_CREDENTIAL))
        return vr_fail(error, VR_ERROR_USAGE, "--host goes only with --for checkout");
    if (json_object_get(data, "hosts"))
        return vr_fail(error, VR_ERROR_USAGE, "--host sets the key hosts; keep one of the two");
    if (g_strv_contains(vr_args_all(args, "host"), ""))
        return vr_fail(error, VR_ERROR_INVALID, "--host is empty; give HOST or HOST:PORT");
    g_autofree char *lines = g_strjoinv("\n", (char **)vr_args_all(args, "host"));
    g_autofree char *encoded = g_base64_encode((const guchar *)lines, strlen(lines));
    return json_object_set_new(data, "hosts", json_string(encoded)) == 0;
}

/* The server would store it, and the mistake would show only later. */
static bool check_usable(const json_t *secret, const char *label, GError **error)
{
    g_autoptr(GError) fault = NULL;
    json_auto_t *bindings = json_array();
    json_auto_t *login =
        vr_str_equal(label, VR_RUNNER_CREDENTIAL) ? vr_secret_ssh_login(secret, &fault) : NULL;
    if (login && !vr_ssh_key_find(vr_json_text(login, "privateKey")))
        return vr_fail(error, VR_ERROR_INVALID,
                       "privateKey is not a private key in OpenSSH or PEM form; use the file without .pub");
    if (vr_str_equal(label, VR_CHECKOUT_CREDENTIAL) && vr_secret_check_checkout_keys(secret, &fault)) {
        login = vr_secret_git_login(secret, &fault);
        if (!login && (login = vr_secret_registry_login(secret, "", true, NULL)))
            g_clear_error(&fault);
    }
    if (vr_ssh_key_is_encrypted(vr_json_text(login, "privateKey")) && !vr_json_at(login, "passphrase"))
        return vr_fail(error, VR_ERROR_INVALID,
                       "privateKey is encrypted; add its passphrase with --from-file passphrase=FILE");
    if (login)
        vr_secret_check_hosts(secret, &fault);
    if (!login && !fault)
        vr_secret_bind(secret, "X", bindings, &fault);
    return !fault || vr_fail(error, VR_ERROR_INVALID, "the Secret %s", fault->message);
}

/* The same name for another use is more likely a clash than a wish to lose the old value. */
static bool check_same_use(const json_t *present, const char *label, GError **error)
{
    return vr_secret_count_uses(present) == 0 || vr_secret_is_for(present, label) ||
           vr_fail(error, VR_ERROR_EXISTS,
                   "the Secret \"%s\" exists for another use; choose another name, or delete it first",
                   vr_object_name(present));
}

/* Giving it a new value takes away none of the protection that the @present Secret has. */
static void protect(json_t *secret, const json_t *present, const VrArgs *args)
{
    bool is_narrowed = vr_args_has(args, "only");
    if (vr_args_has(args, "unprotected") ||
        !(is_narrowed || vr_args_has(args, "protected") || vr_secret_is_protected(present)))
        return;
    json_object_set_new(vr_json_at(secret, "metadata.labels"), VR_PROTECTED_SECRET, json_string("true"));
    g_autofree char *given = g_strjoinv(",", (char **)vr_args_all(args, "only"));
    const char *only = is_narrowed ? given
                                   : json_string_value(json_object_get(
                                         vr_json_at(present, "metadata.annotations"), VR_ONLY_PIPELINES));
    if (only)
        vr_json_put(secret, "metadata.annotations", json_pack("{ss}", VR_ONLY_PIPELINES, only));
}

/* Sets @present to NULL if there is none. Any other failure could hide that it is protected. */
static bool read_present(VrSession *session, const char *name, json_t **present, GError **error)
{
    g_autoptr(GError) fault = NULL;
    *present = vr_session_object(session, "GET", &vr_kind_secret, name, NULL, NULL, &fault);
    /* The write is refused too, in better words. */
    if (*present || fault->code == VR_ERROR_NOT_FOUND || fault->code == VR_ERROR_FORBIDDEN)
        return true;
    g_propagate_error(error, g_steal_pointer(&fault));
    return false;
}

static bool set_secret(VrArgs *args, GError **error)
{
    const char *label = label_for(vr_args_get(args, "for"), error);
    if (!label)
        return false;
    if (vr_args_has(args, "unprotected") && (vr_args_has(args, "protected") || vr_args_has(args, "only")))
        return vr_fail(error, VR_ERROR_USAGE, "--unprotected goes with neither --protected nor --only");
    g_autofree char *meant = vr_secret_name_for(vr_args_word(args, 0));
    if (!vr_str_equal(meant, vr_args_word(args, 0)))
        return vr_fail(error, VR_ERROR_INVALID,
                       "a Secret's name is a DNS-1123 name; call it %s, which is what a Jenkinsfile means by "
                       "the id \"%s\"",
                       meant, vr_args_word(args, 0));
    json_auto_t *secret =
        json_pack("{ss ss s{ss s{ss}} s{}}", "apiVersion", "v1", "kind", "Secret", "metadata", "name",
                  vr_args_word(args, 0), "labels", label, "true", "data");
    json_t *data = json_object_get(secret, "data");
    if (!add_values(data, args, "from-file", error) || !add_values(data, args, "from-literal", error) ||
        !add_hosts(data, args, label, error) || !check_usable(secret, label, error))
        return false;

    g_autoptr(VrSession) session = vr_session_open(args, error);
    g_autofree char *namespace = NULL;
    json_auto_t *present = NULL;
    if (!session || (!vr_args_has(args, "namespace") && !vr_session_tenant(session, error)) ||
        !vr_session_namespace(session, &vr_kind_secret, &namespace, error) ||
        !read_present(session, vr_args_word(args, 0), &present, error) ||
        !check_same_use(present, label, error))
        return false;
    protect(secret, present, args);
    vr_json_put_str(secret, "metadata.namespace", namespace);
    json_auto_t *body = json_pack("{s[O]}", "items", secret);
    json_auto_t *reply = vr_api_call(session->api, "POST", "/api/v1/apply", body, error);
    if (reply)
        vr_print_outcome("Secret", vr_args_word(args, 0),
                         vr_json_text(json_array_get(json_object_get(reply, "items"), 0), "outcome"));
    return reply != NULL;
}

static bool list_secrets(VrArgs *args, GError **error)
{
    return vr_objects_show(args, &vr_kind_secret, vr_args_words(args), error);
}

const VrCommand vr_ctl_secret_list = {
    .name = "secret list",
    .usage = "[--tenant TEAM]",
    .summary = "List Secrets and their keys",
    .flags = (const VrFlag[]){VR_FLAG_TENANT, VR_FLAG_NAMESPACE, VR_FLAG_OUTPUT, {0}},
    .run = list_secrets,
};

const VrCommand vr_ctl_secret_set = {
    .name = "secret set",
    .usage = "NAME --tenant TEAM --for runner|checkout|build --from-file KEY=FILE...",
    .summary = "Create or replace a credential",
    .details = "The keys give its kind: secret; file; username and password; or username, privateKey and\n"
               "an optional passphrase. A runner's login is of the last kind. One for checkouts, which no\n"
               "build can read, may also hold knownHosts, caCertificate, or a registry's .dockerconfigjson.\n"
               "If it holds a password or a token, --host must name each server that may get it.\n"
               "A protected one stays so, for the same Pipelines, until --unprotected is given.\n\n"
               "Example:\n  varroactl secret set mac-key --tenant payments --for runner \\\n"
               "      --from-literal username=ci --from-file privateKey=./id_ed25519",
    .flags =
        (const VrFlag[]){
            {"for", "USE",
             "runner (an SSH login), checkout (clones and pulls), or build (builds may bind it)"},
            {"from-file", "KEY=FILE", "a value from a file, or from standard input with -", .repeats = true},
            {"from-literal", "KEY=TEXT", "a value that is not secret, since arguments are visible",
             .repeats = true},
            {"host", "HOST[:PORT]", "for checkout: a git server or registry that may get the login",
             .repeats = true},
            {"protected", NULL, "only a protected ref of a protected Pipeline may use it"},
            {"only", "PIPELINE,...", "and of those Pipelines, only these", .repeats = true},
            {"unprotected", NULL, "take its protection away"},
            VR_FLAG_TENANT,
            VR_FLAG_NAMESPACE,
            {0}},
    .least_words = 1,
    .most_words = 1,
    .run = set_secret,
};
