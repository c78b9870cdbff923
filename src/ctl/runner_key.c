#include "runner_key.h"

#include <libssh/libssh.h>
#include <stdio.h>
#include <string.h>

#include "output.h"
#include "varroa/base/text.h"
#include "varroa/model/secret.h"

/* A Secret's data cannot be read back, so the line is also kept here. */
#define PUBLIC_KEY_ANNOTATION "varroa.dev/public-key"

struct VrRunnerKey {
    char *name, *namespace, *user, *line;
};

void vr_runner_key_free(VrRunnerKey *key)
{
    if (!key)
        return;
    g_free(key->name);
    g_free(key->namespace);
    g_free(key->user);
    g_free(key->line);
    g_free(key);
}

static json_t *encoded(const char *text)
{
    char *base64 = g_base64_encode((const guchar *)text, strlen(text));
    json_t *value = json_string(base64);
    vr_secret_free(base64);
    return value;
}

/* Sets @key's line, and returns its Secret. */
static json_t *generate(VrRunnerKey *key, const json_t *runner, GError **error)
{
    ssh_key pair = NULL;
    char *private = NULL, *public = NULL;
    json_t *secret = NULL;
    if (ssh_pki_generate(SSH_KEYTYPE_ED25519, 0, &pair) == SSH_OK &&
        ssh_pki_export_pubkey_base64(pair, &public) == SSH_OK &&
        ssh_pki_export_privkey_base64(pair, NULL, NULL, NULL, &private) == SSH_OK) {
        key->line = g_strdup_printf("ssh-ed25519 %s varroa-%s", public, vr_object_name(runner));
        secret = json_pack("{s{ss s{ss} s{ss}} s{so so}}", "metadata", "name", key->name, "labels",
                           VR_RUNNER_CREDENTIAL, "true", "annotations", PUBLIC_KEY_ANNOTATION, key->line,
                           "data", "username", encoded(key->user), "privateKey", encoded(private));
        explicit_bzero(private, strlen(private));
    } else {
        vr_fail(error, VR_ERROR_FAILED,
                "cannot generate an Ed25519 key; make a key with ssh-keygen, and use \"secret set\"");
    }
    ssh_string_free_char(private);
    ssh_string_free_char(public);
    ssh_key_free(pair);
    return secret;
}

static bool store(const VrRunnerKey *key, VrSession *session, const json_t *secret, GError **error)
{
    g_autoptr(GError) fault = NULL;
    json_auto_t *login = vr_secret_ssh_login(secret, &fault);
    if (!login)
        return vr_fail(error, VR_ERROR_USAGE, "with that --ssh-user, the Secret %s", fault->message);
    g_autofree char *path = vr_kind_path(&vr_kind_secret, key->namespace, NULL);
    json_auto_t *stored = vr_api_call(session->api, "POST", path, secret, &fault);
    if (g_error_matches(fault, VR_ERROR, VR_ERROR_EXISTS))
        return vr_fail(
            error, VR_ERROR_EXISTS,
            "the Secret \"%s\" already exists; use it with --launcher ssh --credential %s in place of "
            "--generate-key, or name a new one with --credential",
            key->name, key->name);
    if (fault)
        g_propagate_error(error, g_steal_pointer(&fault));
    return stored != NULL;
}

VrRunnerKey *vr_runner_key_create(VrSession *session, const json_t *runner, const char *user, GError **error)
{
    g_autoptr(VrRunnerKey) key = g_new0(VrRunnerKey, 1);
    key->name = g_strdup(vr_json_text(runner, "spec.credentialRef"));
    key->user = g_strdup(user);
    if (!vr_session_namespace(session, &vr_kind_secret, &key->namespace, error))
        return NULL;
    if (!key->namespace) {
        vr_fail(error, VR_ERROR_INVALID,
                "the team has no namespace to keep the key in; add its spec.pipelines");
        return NULL;
    }
    json_auto_t *secret = generate(key, runner, error);
    return secret && store(key, session, secret, error) ? g_steal_pointer(&key) : NULL;
}

void vr_runner_key_print(const VrRunnerKey *key)
{
    g_autofree char *user = vr_text_printable(key->user, -1, 256);
    vr_print_outcome("Secret", key->name, "created");
    printf("\nOn the machine, add this line to ~/.ssh/authorized_keys of the user %s. For a Windows "
           "administrator,\n"
           "the file is C:\\ProgramData\\ssh\\administrators_authorized_keys.\n\n%s\n\n",
           user, key->line);
}

void vr_runner_key_withdraw(const VrRunnerKey *key, VrSession *session)
{
    g_autofree char *path = vr_kind_path(&vr_kind_secret, key->namespace, key->name);
    json_auto_t *status = vr_api_call(session->api, "DELETE", path, NULL, NULL);
    if (!status)
        vr_note("The new Secret is left over; remove it with: varroactl delete secret %s -n %s", key->name,
                key->namespace);
}
