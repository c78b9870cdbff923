/* Tells git and ssh exactly where to connect, whom to trust, and which login, if any, to offer there. */
#include <curl/curl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "login.h"
#include "ssh_master.h"
#include "tunnel.h"
#include "varroa/base/address.h"
#include "varroa/base/clock.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/model/secret.h"
#include "varroa/model/ssh_key.h"

#define CA_FILE "ca.pem"
#define TOKEN_USER "x-access-token" /* GitHub's name; GitLab and Gitea take any */
#define KEY_OPENING_MS (20 * VR_SECOND)
#define MAX_BUNDLE_BYTES ((size_t)16 << 20)

static const char *login_field(const VrCheckoutJob *job, const char *key)
{
    return vr_json_str(job->checkout->login, key);
}

/* The private CA adds to the public ones, which a submodule elsewhere may need. */
static bool write_authorities(const VrCheckoutJob *job, const char *private_ca, GError **error)
{
    if (!strstr(private_ca, "-----BEGIN CERTIFICATE-----"))
        return vr_fail(error, VR_ERROR_INVALID,
                       "the Secret's caCertificate is not a certificate in PEM form");
    CURL *easy = curl_easy_init();
    char *system_file = NULL;
    curl_easy_getinfo(easy, CURLINFO_CAINFO, &system_file);
    g_autoptr(GBytes) system = system_file ? vr_file_read(system_file, MAX_BUNDLE_BYTES, NULL) : NULL;
    curl_easy_cleanup(easy);
    g_autofree char *bundle =
        g_strconcat(private_ca, "\n", system ? g_bytes_get_data(system, NULL) : "", NULL);
    return vr_checkout_write(job->scratch, CA_FILE, bundle, error);
}

bool vr_login_prepare(VrCheckoutJob *job, GError **error)
{
    if (login_field(job, "password")) {
        char *pair =
            g_strconcat(login_field(job, "username") ?: TOKEN_USER, ":", login_field(job, "password"), NULL);
        job->basic_login = g_base64_encode((const guchar *)pair, strlen(pair));
        vr_secret_free(pair);
    }
    const char *private_ca = login_field(job, "caCertificate");
    return !private_ca || write_authorities(job, private_ca, error);
}

void vr_login_forget(VrCheckoutJob *job)
{
    g_autofree char *key = g_build_filename(job->scratch, VR_KEY_FILE, NULL);
    unlink(key);
    g_clear_pointer(&job->basic_login, vr_secret_free);
}

static bool wait_for_key(void *data, int64_t silent_ms, GError **error)
{
    return vr_checkout_job_check(data, error) &&
           (silent_ms < KEY_OPENING_MS || vr_fail(error, VR_ERROR_INVALID,
                                                  "the Secret's privateKey takes too long to open; lower its "
                                                  "rounds of key derivation with ssh-keygen -p -a 100"));
}

/* ssh can only prompt for a passphrase, and libssh cannot write back every key that it reads. */
static int remove_passphrase(VrCheckoutJob *job, GError **error)
{
    g_autofree char *path = g_build_filename(job->scratch, VR_KEY_FILE, NULL);
    const char *passphrase = login_field(job, "passphrase") ?: "";
    g_auto(VrFd) input = memfd_create("passphrase", MFD_CLOEXEC);
    if (input < 0 || pwrite(input, passphrase, strlen(passphrase), 0) < 0) {
        vr_fail_errno(error, "cannot pass the passphrase on");
        return -1;
    }
    g_autoptr(GString) complaints = g_string_new(NULL);
    return vr_capture_run(&(VrCapture){.argv = VR_WORDS("ssh-keygen", "-p", "-N", "", "-f", path),
                                       .environment = VR_WORDS("LC_ALL=C"),
                                       .input = input,
                                       .on_tick = wait_for_key,
                                       .tick_data = job,
                                       .complaints = complaints},
                          error);
}

static bool write_key(VrCheckoutJob *job, GError **error)
{
    if (job->key_written)
        return true;
    const char *pem = login_field(job, "privateKey");
    if (!vr_checkout_write(job->scratch, VR_KEY_FILE, pem, error))
        return false;
    ssh_key plain = login_field(job, "passphrase") ? NULL : vr_ssh_key_read(pem, NULL, NULL);
    int code = plain ? 0 : remove_passphrase(job, error);
    ssh_key_free(plain);
    job->key_written = code == 0;
    if (code <= 0)
        return job->key_written;
    /* Our own reader can say what is wrong. */
    ssh_key key = vr_ssh_key_read(login_field(job, "privateKey"), login_field(job, "passphrase"), error);
    if (key)
        vr_fail(error, VR_ERROR_INVALID,
                "OpenSSH cannot use the Secret's privateKey; make one with ssh-keygen");
    ssh_key_free(key);
    return false;
}

/* Another port may be another party's, and plain HTTP shows a password to all. A key gives nothing away. */
static bool deserves_login(const VrCheckoutJob *job, const VrRepositoryUrl *url)
{
    const char *hosts = login_field(job, "hosts");
    if (job->withholds_login || (hosts && !vr_hosts_allow(hosts, url)))
        return false;
    if (hosts && !vr_str_equal(url->scheme, "http"))
        return true;
    const json_t *repositories = job->checkout->repositories;
    for (size_t i = 0; i < json_array_size(repositories); i++) {
        g_autoptr(VrRepositoryUrl) named =
            vr_repository_url_parse(vr_json_text(json_array_get(repositories, i), "url"), NULL);
        if (!named || !vr_str_equal(named->host, url->host))
            continue;
        if (vr_str_equal(url->scheme, "ssh") || (vr_str_equal(url->scheme, "https") && url->port == 443) ||
            (vr_str_equal(url->scheme, named->scheme) && url->port == named->port))
            return true;
    }
    return false;
}

bool vr_login_password_goes_to(const VrCheckoutJob *job, const VrRepositoryUrl *url)
{
    return job->basic_login && deserves_login(job, url);
}

char *vr_login_authorities(const VrCheckoutJob *job)
{
    return login_field(job, "caCertificate") ? g_build_filename(job->scratch, CA_FILE, NULL) : NULL;
}

void vr_login_mask(const VrCheckoutJob *job, GString *text)
{
    const char *const secrets[] = {job->basic_login, login_field(job, "password")};
    for (size_t i = 0; i < G_N_ELEMENTS(secrets); i++) {
        if (secrets[i] && *secrets[i])
            g_string_replace(text, secrets[i], "****", 0);
    }
}

static unsigned port_to_dial(const VrRemote *remote)
{
    return remote->tunnel ? vr_proxy_tunnel_port(remote->tunnel) : remote->url->port;
}

static void aim_http(const VrCheckoutJob *job, VrRemote *remote, const char *addresses)
{
    /* The wildcard holds however curl spells the host. */
    g_autofree char *pin = g_strdup_printf("*:%u:%s", remote->url->port, addresses);
    if (remote->tunnel)
        vr_git_configure(&remote->environment, "http.proxy", vr_proxy_tunnel_socks_url(remote->tunnel));
    else
        vr_git_configure(&remote->environment, "http.curloptResolve", pin);
    /* This also turns off the dumb protocol's alternates, which are redirects by another name. */
    vr_git_configure(&remote->environment, "http.followRedirects", "false");
    /* Otherwise git would try the server account's Kerberos ticket. */
    vr_git_configure(&remote->environment, "http.emptyAuth", "false");
    g_autofree char *authorities = vr_login_authorities(job);
    if (authorities)
        vr_git_configure(&remote->environment, "http.sslCAInfo", authorities);
    remote->login_offered = vr_login_password_goes_to(job, remote->url);
    if (remote->login_offered) {
        char *header = g_strconcat("Authorization: Basic ", job->basic_login, NULL);
        vr_git_configure(&remote->environment, "http.extraHeader", header);
        vr_secret_free(header);
    }
    remote->git_url = g_strdup(remote->shown);
}

static bool aim_ssh(VrCheckoutJob *job, VrRemote *remote, const char *address, GError **error)
{
    const VrRepositoryUrl *url = remote->url;
    g_autofree char *program = g_find_program_in_path("ssh");
    if (!program)
        return vr_fail(error, VR_ERROR_FAILED,
                       "ssh is not installed where the cell runs; an admin must install the OpenSSH client");
    bool pinned;
    remote->login_offered = login_field(job, "privateKey") && deserves_login(job, url);
    if ((remote->login_offered && !write_key(job, error)) || !vr_host_keys_prepare(job, url, &pinned, error))
        return false;

    g_autofree char *alias = vr_host_keys_alias(url);
    g_autofree char *port = g_strdup_printf("%u", port_to_dial(remote));
    const char *const options[][2] = {
        {"HostName", address},
        {"Port", port},
        {"HostKeyAlias", alias},
        {"UserKnownHostsFile", VR_KNOWN_HOSTS_FILE},
        {"GlobalKnownHostsFile", "/dev/null"},
        {"StrictHostKeyChecking", pinned ? "yes" : "accept-new"},
        {"CheckHostIP", "no"},
        {"UpdateHostKeys", "no"},
        {"IdentityFile", remote->login_offered ? VR_KEY_FILE : "none"},
        {"IdentitiesOnly", "yes"},
        {"IdentityAgent", "none"},
        {"PreferredAuthentications", "publickey"},
        {"BatchMode", "yes"},
        {"ConnectTimeout", "20"},
        {"ServerAliveInterval", "30"},
        {"LogLevel", "ERROR"},
    };
    g_autoptr(GString) command = g_string_new("exec ssh -F /dev/null -l ");
    g_autofree char *url_user =
        url->user && !url->scp_form ? g_uri_unescape_string(url->user, NULL) : g_strdup(url->user);
    vr_shell_append(command, url_user ?: login_field(job, "username") ?: "git");
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        g_string_append_printf(command, " -o %s=", options[i][0]);
        vr_shell_append(command, options[i][1]);
    }
    /* A job without a snapshot only lists, and has nothing to share a connection with. */
    if (job->snapshot)
        remote->ssh_master = vr_ssh_master_start(job, command);
    remote->environment = g_environ_setenv(remote->environment, "GIT_SSH_COMMAND", command->str, TRUE);
    vr_git_configure(&remote->environment, "ssh.variant", "ssh");
    remote->git_url = g_strconcat(url->scp_form ? "remote:" : "ssh://remote", url->path, NULL);
    return true;
}

static void aim_daemon(VrRemote *remote, const char *address)
{
    g_autofree char *named = vr_host_port_format(remote->url->host, remote->url->port);
    g_autofree char *reached = vr_host_port_format(address, port_to_dial(remote));
    remote->environment = g_environ_setenv(remote->environment, "GIT_OVERRIDE_VIRTUAL_HOST", named, TRUE);
    remote->git_url = g_strconcat("git://", reached, remote->url->path, NULL);
}

bool vr_login_aim(VrCheckoutJob *job, VrRemote *remote, const char *address, GError **error)
{
    g_clear_pointer(&remote->environment, g_strfreev);
    g_clear_pointer(&remote->git_url, g_free);
    g_clear_pointer(&remote->ssh_master, vr_ssh_master_stop);
    if (vr_str_equal(remote->url->scheme, "ssh"))
        return aim_ssh(job, remote, address, error);
    if (vr_str_equal(remote->url->scheme, "git"))
        aim_daemon(remote, address);
    else
        aim_http(job, remote, address);
    return true;
}
