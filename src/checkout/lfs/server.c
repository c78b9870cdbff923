/* Finds a repository's LFS server as git-lfs does, and decides whether the login goes there. */
#include <string.h>

#include "checkout/login.h"
#include "checkout/tunnel.h"
#include "lfs_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"

#define SSH_SILENCE_MS VR_MINUTE
#define NO_SUCH_COMMAND 127

static const char check_login[] = "check that the --repo-credential is current and may read its LFS objects";

void vr_lfs_server_clear(VrLfsServer *server)
{
    vr_secret_free(server->url);
    json_decref(server->headers);
    *server = (VrLfsServer){0};
}

/* The one that goes with a repository, when nothing names another. */
static char *usual_url(const VrRepositoryUrl *url)
{
    g_autofree char *escaped =
        url->scp_form ? g_uri_escape_string(url->path, G_URI_RESERVED_CHARS_ALLOWED_IN_PATH, FALSE) : NULL;
    g_autoptr(GString) path = g_string_new(escaped ?: url->path);
    if (*path->str != '/')
        g_string_prepend_c(path, '/');
    while (g_str_has_suffix(path->str, "/"))
        g_string_truncate(path, path->len - 1);
    g_string_append(path, g_str_has_suffix(path->str, ".git") ? "/info/lfs" : ".git/info/lfs");
    bool is_http = g_str_has_prefix(url->scheme, "http");
    return vr_repository_url_format(&(VrRepositoryUrl){.scheme = is_http ? url->scheme : "https",
                                                       .host = url->host,
                                                       .port = is_http ? url->port : 443,
                                                       .path = path->str});
}

/* Why a server on @host that .lfsconfig names gets no login, or NULL if it may. */
static const char *why_withheld(const VrLfsRequest *request, const char *host)
{
    if (!vr_str_equal(host, request->remote->url->host))
        return "the --repo-credential never goes to another host that .lfsconfig names; turn LFS off for "
               "this "
               "checkout, and run git lfs pull in the build";
    if (request->is_untrusted)
        return "a pull request from a fork gets no login for the server that its .lfsconfig names; remove "
               "the "
               "URL from that file";
    return NULL;
}

static bool use_http(const VrCheckoutJob *job, const VrLfsRequest *request, const char *url,
                     VrLfsServer *server, GError **error)
{
    g_autoptr(VrRepositoryUrl) origin = vr_lfs_origin(url, error);
    if (!origin)
        return false;
    g_autofree char *usual = usual_url(request->remote->url);
    const char *why = vr_str_equal(url, usual) ? NULL : why_withheld(request, origin->host);
    server->url = g_strdup(url);
    server->with_login = !why && vr_login_password_goes_to(job, origin);
    server->advice = why ? why
                     : server->with_login
                         ? check_login
                         : "give a --repo-credential that has a password or a token, and that "
                           "server among its hosts";
    return true;
}

static bool keep_answer(void *data, const char *record, GError **error)
{
    json_t **answer = data;
    if (*answer)
        return vr_fail(error, VR_ERROR_INVALID, "git-lfs-authenticate printed more than one answer");
    *answer = vr_json_parse(record, strlen(record), NULL) ?: json_null();
    return true;
}

static bool wait_for_ssh(void *job, int64_t silent_ms, GError **error)
{
    return vr_checkout_job_check(job, error) &&
           (silent_ms < SSH_SILENCE_MS ||
            vr_fail(error, VR_ERROR_UNAVAILABLE,
                    "git-lfs-authenticate sent nothing for %d s; check the server",
                    (int)(SSH_SILENCE_MS / VR_SECOND)));
}

/* The exit code, or -1. */
static int authenticate(VrCheckoutJob *job, const VrRemote *remote, json_t **answer, GString *complaints,
                        GError **error)
{
    const VrRepositoryUrl *url = remote->url;
    g_autofree char *path = url->scp_form ? g_strdup(url->path) : g_uri_unescape_string(url->path, NULL);
    g_autofree char *command = vr_shell_join(VR_WORDS("git-lfs-authenticate", path, "download"));
    g_autofree char *script = g_strdup_printf("cd \"$1\" && %s remote \"$2\"",
                                              g_environ_getenv(remote->environment, "GIT_SSH_COMMAND"));
    g_autofree char *programs = g_strconcat("PATH=", g_getenv("PATH") ?: "/usr/bin:/bin", NULL);
    return vr_capture_run(&(VrCapture){.argv = VR_WORDS("sh", "-c", script, "sh", job->scratch, command),
                                       .environment = VR_WORDS(programs, "LC_ALL=C"),
                                       .input = -1,
                                       .on_record = keep_answer,
                                       .record_data = answer,
                                       .on_tick = wait_for_ssh,
                                       .tick_data = job,
                                       .complaints = complaints},
                          error);
}

/* The server trades the key for a token, which it says where to show. */
static bool use_ssh(VrCheckoutJob *job, const VrLfsRequest *request, const VrRemote *remote,
                    VrLfsServer *server, GError **error)
{
    json_auto_t *answer = NULL;
    g_autoptr(GString) complaints = g_string_new(NULL);
    g_autofree char *usual = usual_url(remote->url);
    int code = authenticate(job, remote, &answer, complaints, error);
    if (code < 0 || (code > 0 && !vr_proxy_tunnel_check(remote->tunnel, error)))
        return false;
    if (code == NO_SUCH_COMMAND || (code > 0 && g_regex_match_simple("git-lfs-authenticate:.* not found",
                                                                     complaints->str, G_REGEX_RAW, 0)))
        return use_http(job, request, usual, server, error);
    if (code > 0) {
        g_autofree char *said = vr_lfs_quote(job, complaints->str);
        return vr_fail(error, VR_ERROR_UNAUTHORIZED,
                       "the server gives no access to LFS over SSH; turn LFS on there, or use its HTTPS URL "
                       "(git-lfs-authenticate: %s)",
                       said);
    }
    if (!json_is_object(answer))
        return vr_fail(error, VR_ERROR_INVALID,
                       "git-lfs-authenticate did not print JSON; check the server, or use its HTTPS URL");
    *server =
        (VrLfsServer){.url = g_strdup(*vr_json_text(answer, "href") ? vr_json_str(answer, "href") : usual),
                      .headers = json_incref(json_object_get(answer, "header")),
                      .advice = check_login};
    return true;
}

static bool use_named(VrCheckoutJob *job, const VrLfsRequest *request, const char *named, VrLfsServer *server,
                      GError **error)
{
    g_autoptr(VrRepositoryUrl) url = vr_repository_url_parse(named, NULL);
    if (!url || !vr_str_equal(url->scheme, "ssh"))
        return use_http(job, request, named, server, error);
    g_autofree char *shown = vr_repository_url_format(url);
    if (vr_str_equal(shown, request->remote->shown))
        return use_ssh(job, request, request->remote, server, error);

    const char *why = why_withheld(request, url->host);
    if (why)
        return vr_fail(error, VR_ERROR_UNAUTHORIZED, "SSH needs a login, but %s", why);
    g_autoptr(VrRemote) remote = vr_remote_open(job, url, error);
    return remote && use_ssh(job, request, remote, server, error);
}

bool vr_lfs_server_find(VrCheckoutJob *job, const VrLfsRequest *request, const VrLfsConfig *config,
                        VrLfsServer *server, GError **error)
{
    vr_lfs_server_clear(server);
    if (config->url) {
        bool found = use_named(job, request, config->url, server, error);
        if (!found)
            g_prefix_error(error, "the URL in .lfsconfig: ");
        return found;
    }
    if (vr_str_equal(request->remote->url->scheme, "ssh"))
        return use_ssh(job, request, request->remote, server, error);
    g_autofree char *usual = usual_url(request->remote->url);
    return use_http(job, request, usual, server, error);
}
