#include <string.h>
#include <unistd.h>

#include "ssh_master.h"
#include "tunnel.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"

#define MAX_REDIRECTS 5
#define MAX_LISTING_BYTES ((size_t)128 << 20)
#define MAX_TRACE_BYTES ((size_t)1 << 20)
#define MAX_DESCRIBED_REFS 20000
#define DISCOVERY "/info/refs"

void vr_remote_free(VrRemote *remote)
{
    vr_ssh_master_stop(remote->ssh_master);
    vr_repository_url_free(remote->url);
    g_free(remote->shown);
    g_free(remote->git_url);
    g_strfreev(remote->environment);
    g_hash_table_unref(remote->refs);
    g_free(remote->head);
    vr_proxy_tunnel_free(remote->tunnel);
    g_free(remote);
}

/* "ID\tNAME", or "ref: TARGET\tNAME". */
static bool take_ref(void *data, const char *record, GError **error)
{
    VrRemote *remote = data;
    const char *tab = strchr(record, '\t');
    remote->listed_bytes += strlen(record);
    if (remote->listed_bytes > MAX_LISTING_BYTES)
        return vr_fail(error, VR_ERROR_TOO_LARGE, "the list of refs is longer than the limit of %zu MiB",
                       MAX_LISTING_BYTES >> 20);
    if (!tab || !(vr_str_equal(tab + 1, "HEAD") || g_str_has_prefix(tab + 1, "refs/")))
        return true;
    g_autofree char *value = g_strndup(record, (size_t)(tab - record));
    if (!g_str_has_prefix(value, "ref: ")) {
        remote->id_length = strlen(value);
        g_hash_table_insert(remote->refs, g_strdup(tab + 1), g_steal_pointer(&value));
    } else if (vr_str_equal(tab + 1, "HEAD")) {
        vr_str_set(&remote->head, value + strlen("ref: "));
    }
    return true;
}

static bool list_at(VrCheckoutJob *job, VrRemote *remote, const char *address, GError **error)
{
    if (!vr_login_aim(job, remote, address, error))
        return false;
    g_hash_table_remove_all(remote->refs);
    g_autoptr(GError) failure = NULL;
    bool listed = vr_git(job,
                         &(VrGit){VR_WORDS("ls-remote", "--symref", remote->git_url), .remote = remote,
                                  .lines = true, .on_record = take_ref, .data = remote},
                         &failure);
    /* A refused login has still shown the host's key. */
    if (vr_str_equal(remote->url->scheme, "ssh") && !vr_host_keys_pin(job, remote->url, error))
        return false;
    if (!listed && vr_checkout_job_check(job, error) && vr_proxy_tunnel_check(remote->tunnel, error))
        g_propagate_error(error, g_steal_pointer(&failure));
    return listed;
}

static bool is_http(const VrRepositoryUrl *url)
{
    return g_str_has_prefix(url->scheme, "http");
}

static bool list_refs(VrCheckoutJob *job, VrRemote *remote, GError **error)
{
    g_string_truncate(job->complaints, 0);
    if (!vr_proxy_tunnel_open(job, remote->url, &remote->tunnel, error))
        return false;
    if (remote->tunnel)
        return list_at(job, remote, VR_TUNNEL_ADDRESS, error);
    g_auto(GStrv) addresses = vr_lookup(job, remote->url->host, error);
    if (!addresses)
        return false;
    if (is_http(remote->url)) {
        /* curl tries them all by itself. */
        g_autofree char *all = g_strjoinv(",", addresses);
        return list_at(job, remote, all, error);
    }
    for (char **address = addresses;; address++) {
        g_autoptr(GError) failure = NULL;
        if (list_at(job, remote, *address, &failure))
            return true;
        if (failure->code != VR_ERROR_UNAVAILABLE || !address[1]) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
    }
}

/* Git tells where a redirect leads only in its trace. Asking git again, rather than the server directly,
 * keeps to one set of rules for addresses, trust and logins. */
static char *read_location(VrCheckoutJob *job, VrRemote *remote)
{
    g_autofree char *path = g_build_filename(job->scratch, "trace", NULL);
    remote->environment = g_environ_setenv(remote->environment, "GIT_TRACE_CURL", path, TRUE);
    remote->environment = g_environ_setenv(remote->environment, "GIT_TRACE_CURL_NO_DATA", "1", TRUE);
    vr_git(job, &(VrGit){VR_WORDS("ls-remote", remote->git_url), .remote = remote, .growing = path}, NULL);
    g_autoptr(GBytes) trace = vr_file_read(path, MAX_TRACE_BYTES, NULL);
    unlink(path);

    static const char header[] = "<= Recv header: Location:";
    const char *found = trace ? strcasestr(g_bytes_get_data(trace, NULL) ?: "", header) : NULL;
    const char *value = found ? found + strlen(header) : NULL;
    return value ? g_strstrip(g_strndup(value, strcspn(value, "?\n"))) : NULL;
}

static VrRepositoryUrl *follow_redirect(VrCheckoutJob *job, VrRemote *remote, GError **error)
{
    g_autofree char *location = read_location(job, remote);
    if (!vr_checkout_job_check(job, error))
        return NULL;
    g_autofree char *asked = g_build_path("/", remote->shown, DISCOVERY, NULL);
    g_autofree char *target =
        location ? g_uri_resolve_relative(asked, location, G_URI_FLAGS_ENCODED, NULL) : NULL;
    if (!target || !g_str_has_suffix(target, DISCOVERY)) {
        vr_fail(error, VR_ERROR_INVALID,
                "the server redirects to something that is not a repository, such as a login page; check the "
                "URL and the --repo-credential");
        return NULL;
    }
    g_autofree char *base = g_strndup(target, strlen(target) - strlen(DISCOVERY));
    g_autoptr(VrRepositoryUrl) url = vr_repository_url_parse(base, error);
    if (!url)
        g_prefix_error(error, "the server redirects elsewhere, but ");
    else if (!vr_str_equal(url->scheme, "https") && !vr_str_equal(url->scheme, remote->url->scheme))
        vr_fail(error, VR_ERROR_FORBIDDEN,
                "the server redirects from %s:// to %s://, which Varroa does not follow", remote->url->scheme,
                url->scheme);
    else
        return g_steal_pointer(&url);
    return NULL;
}

static VrRemote *open_after(VrCheckoutJob *job, const VrRepositoryUrl *url, unsigned redirects,
                            GError **error)
{
    g_autoptr(VrRemote) remote = g_new0(VrRemote, 1);
    remote->shown = vr_repository_url_format(url);
    remote->refs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    remote->url = vr_repository_url_parse(remote->shown, error);
    if (!remote->url)
        return NULL;
    if (redirects > 0)
        vr_checkout_job_note(job, "Redirected to %s", remote->shown);

    g_autoptr(GError) failure = NULL;
    if (list_refs(job, remote, &failure))
        return g_steal_pointer(&remote);
    if (!is_http(url) || !strstr(job->complaints->str, "returned error: 30")) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return NULL;
    }
    if (redirects == MAX_REDIRECTS) {
        vr_fail(error, VR_ERROR_INVALID, "the server redirects more than %d times; check the URL",
                MAX_REDIRECTS);
        return NULL;
    }
    g_autoptr(VrRepositoryUrl) next = follow_redirect(job, remote, error);
    return next ? open_after(job, next, redirects + 1, error) : NULL;
}

VrRemote *vr_remote_open(VrCheckoutJob *job, const VrRepositoryUrl *url, GError **error)
{
    VrRemote *remote = open_after(job, url, 0, error);
    /* Such a URL is not refused, since a directory may be named by a number. */
    if (!remote && url->scp_form && g_regex_match_simple("^[0-9]{1,5}[/:]", url->path, 0, 0))
        g_prefix_error(
            error,
            "host:path always means port 22, so if %.*s is a port, write ssh://[USER@]HOST:PORT/PATH; ",
            (int)strcspn(url->path, "/:"), url->path);
    return remote;
}

const char *vr_remote_default_branch(const VrRemote *remote)
{
    const char *head = remote->head;
    return head && g_hash_table_contains(remote->refs, head) && g_str_has_prefix(head, VR_HEADS) &&
                   vr_check_git_ref(head + strlen(VR_HEADS), NULL)
               ? head
               : NULL;
}

json_t *vr_remote_describe(const VrRemote *remote, GError **error)
{
    json_auto_t *refs = json_object();
    GHashTableIter all;
    g_hash_table_iter_init(&all, remote->refs);
    for (void *name, *id; g_hash_table_iter_next(&all, &name, &id);) {
        g_autofree char *peeled = g_strconcat(name, "^{}", NULL);
        const char *commit = g_hash_table_lookup(remote->refs, peeled) ?: id;
        if ((g_str_has_prefix(name, VR_HEADS) || g_str_has_prefix(name, VR_TAGS)) &&
            vr_check_git_ref(name, NULL) && vr_git_ref_is_hex(commit))
            json_object_set_new(refs, name, json_string(commit));
    }
    const char *head = vr_remote_default_branch(remote);
    if (json_object_size(refs) <= MAX_DESCRIBED_REFS)
        return json_pack("{sO ss*}", "refs", refs, "defaultBranch", head ? head + strlen(VR_HEADS) : NULL);
    vr_fail(error, VR_ERROR_TOO_LARGE, "it has more than the limit of %d branches and tags",
            MAX_DESCRIBED_REFS);
    return NULL;
}
