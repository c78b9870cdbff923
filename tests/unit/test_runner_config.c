#include "support.h"
#include "varroa/protocol/runner_config.h"

/* As an operator sends them, key for key. Each revision is the SHA-256 of the fields that decide the link. */
static const char inbound_entry[] =
    "{'uid':'u-1','remoteFS':'/home/"
    "ci','revision':'39d04ac05dc7404bab86c9936cedee6e729514fa9cd9e7756c745a80c819ca82',"
    "'runner':'box','teamUid':'t-1','labels':['varroa-tenant-payments','payments-runner']}";
static const char rotated_entry[] =
    "{'uid':'u-1','remoteFS':'C:\\\\ci','shell':'powershell','tokenGeneration':2,"
    "'revision':'59e5e354b64f562ec6cb491535bf6769fdadb28816b7deb91770621193700bb3',"
    "'runner':'box','teamUid':'t-1','oldTokenExpires':'2027-01-01T12:00:00.250Z','labels':[]}";
static const char ssh_entry[] =
    "{'uid':'u-2','remoteFS':'/srv/ci','ssh':{'host':'box.example','port':2222,"
    "'login':{'username':'ci','privateKey':'KEY','passphrase':'open'},'addresses':['192.0.2.1','2001:db8::1']"
    ","
    "'team':'t-1'},'revision':'26af8d2fe98bb92f31c98121776bcabf490d34e3e24388293d39143dfec86ab3',"
    "'runner':'box','teamUid':'t-1','hostKey':'ssh-ed25519 AAAA','labels':['payments-linux']}";
static const char unresolved_entry[] =
    "{'uid':'u-2','remoteFS':'/srv/ci','ssh':{'host':'box.example','port':2222,"
    "'login':{'username':'ci','privateKey':'KEY'},'addresses':[],'unresolved':'cannot resolve box.example',"
    "'team':'t-1'},'revision':'26af8d2fe98bb92f31c98121776bcabf490d34e3e24388293d39143dfec86ab3',"
    "'runner':'box','teamUid':'t-1','labels':['payments-linux']}";
/* Its host has yet to be looked up, and its operator does not say whose it is. */
static const char early_entry[] =
    "{'uid':'u-2','remoteFS':'/srv/ci','ssh':{'host':'box.example','port':2222,"
    "'login':{'username':'ci','privateKey':'KEY'}},"
    "'revision':'26af8d2fe98bb92f31c98121776bcabf490d34e3e24388293d39143dfec86ab3','runner':'box','labels':[]"
    "}";

Test(runner_config, an_entry_is_encoded_as_it_came_and_with_its_revision)
{
    for (const char *const *text =
             LIST(inbound_entry, rotated_entry, ssh_entry, unresolved_entry, early_entry);
         *text; text++) {
        json_auto_t *entry = json_of(*text);
        g_autoptr(VrRunnerConfig) config = vr_runner_config_from_json(entry, NULL);
        cr_assert_not_null(config, "%s", *text);
        json_auto_t *encoded = vr_runner_config_to_json(config);
        g_autofree char *got = vr_json_dump(encoded, JSON_COMPACT), *want = vr_json_dump(entry, JSON_COMPACT);
        cr_assert_str_eq(got, want);
        g_autofree char *revision = vr_runner_config_revision(config);
        cr_assert_str_eq(revision, config->revision);
    }
}

Test(runner_config, each_key_goes_to_its_field)
{
    json_auto_t *entry = json_of(ssh_entry), *other = json_of(rotated_entry);
    g_autoptr(VrRunnerConfig) ssh = vr_runner_config_from_json(entry, NULL);
    cr_assert_eq(vr_runner_config_launcher(ssh), VR_LAUNCHER_SSH);
    cr_assert_str_eq(ssh->remote_fs, "/srv/ci");
    cr_assert_str_eq(ssh->host_key, "ssh-ed25519 AAAA");
    cr_assert_str_eq(ssh->labels[0], "payments-linux");
    cr_assert_eq(ssh->ssh->port, 2222);
    cr_assert_str_eq(ssh->ssh->addresses[1], "2001:db8::1");
    cr_assert(vr_ssh_credential_equal(&ssh->ssh->login, &(VrSshCredential){"ci", "KEY", "open"}));
    cr_assert_not(vr_ssh_credential_equal(&ssh->ssh->login, &(VrSshCredential){"ci", "KEY", NULL}));

    g_autoptr(VrRunnerConfig) inbound = vr_runner_config_from_json(other, NULL);
    cr_assert_eq(vr_runner_config_launcher(inbound), VR_LAUNCHER_INBOUND);
    cr_assert_str_eq(inbound->shell, "powershell");
    cr_assert_eq(inbound->token_generation, 2);
    cr_assert_str_eq(inbound->old_token_expires, "2027-01-01T12:00:00.250Z");
}

Test(runner_config, unknown_fields_are_ignored)
{
    json_auto_t *entry = json_of(ssh_entry);
    for (const char *const *path = LIST("later", "ssh.later", "ssh.login.later"); *path; path++)
        vr_json_put(entry, *path, json_true());
    g_autoptr(VrRunnerConfig) config = vr_runner_config_from_json(entry, NULL);
    cr_assert_not_null(config);
}

/* Steals @value. */
static char *refusal_with(const char *path, json_t *value)
{
    json_auto_t *entry = json_of(ssh_entry);
    vr_json_put(entry, path, value);
    g_autoptr(GError) error = NULL;
    cr_assert_null(vr_runner_config_from_json(entry, &error), "%s", path);
    cr_assert_eq(error->code, VR_ERROR_INVALID);
    return g_strdup(error->message);
}

Test(runner_config, a_missing_field_is_refused_by_name)
{
    for (const char *const *path =
             LIST("uid", "remoteFS", "revision", "runner", "labels", "ssh.host", "ssh.port", "ssh.login",
                  "ssh.login.username", "ssh.login.privateKey");
         *path; path++) {
        g_autofree char *message = refusal_with(*path, NULL);
        const char *dot = strrchr(*path, '.');
        cr_assert_not_null(strstr(message, dot ? dot + 1 : *path), "%s", message);
    }
}

Test(runner_config, a_value_of_another_type_is_refused_without_being_quoted)
{
    for (const char *const *path =
             LIST("labels", "tokenGeneration", "ssh", "ssh.port", "ssh.addresses", "ssh.login");
         *path; path++) {
        g_autofree char *message = refusal_with(*path, json_string("s3cret"));
        cr_assert_null(strstr(message, "s3cret"), "%s", message);
    }
    g_free(refusal_with("ssh.port", json_integer(65536)));
}
