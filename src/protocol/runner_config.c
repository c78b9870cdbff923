#include "varroa/protocol/runner_config.h"

#include "varroa/base/crypto.h"
#include "varroa/base/text.h"

static void clear_credential(VrSshCredential *credential)
{
    g_free(credential->username);
    vr_secret_free(credential->private_key);
    vr_secret_free(credential->passphrase);
}

void vr_ssh_credential_set(VrSshCredential *credential, const VrSshCredential *from)
{
    clear_credential(credential);
    *credential =
        (VrSshCredential){g_strdup(from->username), g_strdup(from->private_key), g_strdup(from->passphrase)};
}

bool vr_ssh_credential_equal(const VrSshCredential *a, const VrSshCredential *b)
{
    return vr_str_equal(a->username, b->username) && vr_str_equal(a->private_key, b->private_key) &&
           vr_str_equal(a->passphrase, b->passphrase);
}

VrSshTarget *vr_ssh_target_copy(const VrSshTarget *target)
{
    VrSshTarget *copy = g_new(VrSshTarget, 1);
    *copy = (VrSshTarget){.host = g_strdup(target->host),
                          .port = target->port,
                          .addresses = g_strdupv(target->addresses),
                          .unresolved = g_strdup(target->unresolved),
                          .team_uid = g_strdup(target->team_uid)};
    vr_ssh_credential_set(&copy->login, &target->login);
    return copy;
}

void vr_ssh_target_free(VrSshTarget *target)
{
    if (!target)
        return;
    g_free(target->host);
    clear_credential(&target->login);
    g_strfreev(target->addresses);
    g_free(target->unresolved);
    g_free(target->team_uid);
    g_free(target);
}

void vr_runner_config_free(VrRunnerConfig *config)
{
    if (!config)
        return;
    g_free(config->uid);
    g_free(config->remote_fs);
    g_free(config->shell);
    vr_ssh_target_free(config->ssh);
    g_free(config->revision);
    g_free(config->runner);
    g_strfreev(config->labels);
    g_free(config->team_uid);
    g_free(config->old_token_expires);
    g_free(config->host_key);
    g_free(config);
}

VrLauncherKind vr_runner_config_launcher(const VrRunnerConfig *config)
{
    return config->ssh ? VR_LAUNCHER_SSH : VR_LAUNCHER_INBOUND;
}

/* --- Encoding. */

/* Its text is hashed, so a change to these keys or their order would drop every link at an upgrade. */
static json_t *encode_link(const VrRunnerConfig *config)
{
    json_t *entry =
        json_pack("{ss ss ss*}", "uid", config->uid, "remoteFS", config->remote_fs, "shell", config->shell);
    if (config->ssh)
        vr_json_put(entry, "ssh",
                    json_pack("{ss si}", "host", config->ssh->host, "port", (int)config->ssh->port));
    if (config->token_generation)
        vr_json_put(entry, "tokenGeneration", json_integer(config->token_generation));
    return entry;
}

char *vr_runner_config_revision(const VrRunnerConfig *config)
{
    json_auto_t *link = encode_link(config);
    g_autofree char *text = vr_json_dump(link, JSON_COMPACT);
    return vr_sha256_hex(text);
}

static void encode_ssh(json_t *ssh, const VrSshTarget *target)
{
    const VrSshCredential *login = &target->login;
    vr_json_put(ssh, "login",
                json_pack("{ss ss ss*}", "username", login->username, "privateKey", login->private_key,
                          "passphrase", login->passphrase));
    if (target->addresses)
        vr_json_put(ssh, "addresses", vr_json_from_strv((const char *const *)target->addresses));
    vr_json_put_str(ssh, "unresolved", target->unresolved);
    vr_json_put_str(ssh, "team", target->team_uid);
}

json_t *vr_runner_config_to_json(const VrRunnerConfig *config)
{
    json_t *entry = encode_link(config);
    if (config->ssh)
        encode_ssh(json_object_get(entry, "ssh"), config->ssh);
    json_object_update_new(entry, json_pack("{ss ss ss* ss* ss* so}", "revision", config->revision, "runner",
                                            config->runner, "teamUid", config->team_uid, "oldTokenExpires",
                                            config->old_token_expires, "hostKey", config->host_key, "labels",
                                            vr_json_from_strv((const char *const *)config->labels)));
    return entry;
}

/* --- Decoding. */

bool vr_ssh_credential_from_json(VrSshCredential *credential, const json_t *login, GError **error)
{
    const char *username, *private_key, *passphrase = NULL;
    json_error_t why;
    if (json_unpack_ex((json_t *)login, &why, 0, "{ss ss s?s}", "username", &username, "privateKey",
                       &private_key, "passphrase", &passphrase) < 0)
        return vr_fail(error, VR_ERROR_INVALID, "ssh.login: %s", why.text);
    *credential = (VrSshCredential){g_strdup(username), g_strdup(private_key), g_strdup(passphrase)};
    return true;
}

static VrSshTarget *decode_ssh(json_t *ssh, GError **error)
{
    const char *host, *unresolved = NULL, *team_uid = NULL;
    json_int_t port;
    json_t *login, *addresses = NULL;
    json_error_t why;
    if (json_unpack_ex(ssh, &why, 0, "{ss sI so s?o s?s s?s}", "host", &host, "port", &port, "login", &login,
                       "addresses", &addresses, "unresolved", &unresolved, "team", &team_uid) < 0) {
        vr_fail(error, VR_ERROR_INVALID, "ssh: %s", why.text);
        return NULL;
    }
    if (port < 1 || port > UINT16_MAX) {
        vr_fail(error, VR_ERROR_INVALID, "ssh.port is not from 1 to 65535");
        return NULL;
    }
    if (addresses && !json_is_array(addresses)) {
        vr_fail(error, VR_ERROR_INVALID, "ssh.addresses is not a list");
        return NULL;
    }
    VrSshCredential credential;
    if (!vr_ssh_credential_from_json(&credential, login, error))
        return NULL;

    VrSshTarget *target = g_new(VrSshTarget, 1);
    *target = (VrSshTarget){.host = g_strdup(host),
                            .port = (unsigned)port,
                            .login = credential,
                            .addresses = addresses ? vr_json_to_strv(addresses) : NULL,
                            .unresolved = g_strdup(unresolved),
                            .team_uid = g_strdup(team_uid)};
    return target;
}

VrRunnerConfig *vr_runner_config_from_json(const json_t *entry, GError **error)
{
    const char *uid, *remote_fs, *revision, *runner;
    const char *shell = NULL, *team_uid = NULL, *old_token_expires = NULL, *host_key = NULL;
    json_int_t token_generation = 0;
    json_t *labels, *ssh = NULL;
    json_error_t why;
    if (json_unpack_ex((json_t *)entry, &why, 0, "{ss ss ss ss so s?s s?I s?o s?s s?s s?s}", "uid", &uid,
                       "remoteFS", &remote_fs, "revision", &revision, "runner", &runner, "labels", &labels,
                       "shell", &shell, "tokenGeneration", &token_generation, "ssh", &ssh, "teamUid",
                       &team_uid, "oldTokenExpires", &old_token_expires, "hostKey", &host_key) < 0) {
        vr_fail(error, VR_ERROR_INVALID, "%s", why.text);
        return NULL;
    }
    if (!json_is_array(labels)) {
        vr_fail(error, VR_ERROR_INVALID, "labels is not a list");
        return NULL;
    }
    VrSshTarget *target = ssh ? decode_ssh(ssh, error) : NULL;
    if (ssh && !target)
        return NULL;

    VrRunnerConfig *config = g_new(VrRunnerConfig, 1);
    *config = (VrRunnerConfig){.uid = g_strdup(uid),
                               .remote_fs = g_strdup(remote_fs),
                               .shell = g_strdup(shell),
                               .token_generation = token_generation,
                               .ssh = target,
                               .revision = g_strdup(revision),
                               .runner = g_strdup(runner),
                               .labels = vr_json_to_strv(labels),
                               .team_uid = g_strdup(team_uid),
                               .old_token_expires = g_strdup(old_token_expires),
                               .host_key = g_strdup(host_key)};
    return config;
}
