#include "varroa/forge/status.h"

#include <string.h>

#include "forge_private.h"
#include "varroa/base/text.h"

#define MAX_DESCRIPTION 140 /* GitHub's limit, in characters */

static const struct {
    const char *state, *github, *gitlab;
} states[] = {
    {"QUEUED", "pending", "pending"},  {"RUNNING", "pending", "running"}, {"SUCCESS", "success", "success"},
    {"UNSTABLE", "failure", "failed"}, {"FAILURE", "failure", "failed"},  {"ABORTED", "error", "canceled"},
    {NULL, "error", "failed"},
};

const char *vr_forge_guess(const char *repository_url)
{
    static const char *const known[][2] = {
        {"github.com", "github"}, {"gitlab.com", "gitlab"}, {"codeberg.org", "gitea"}};
    g_autoptr(VrRepositoryUrl) url = vr_repository_url_parse(repository_url, NULL);
    for (size_t i = 0; url && i < G_N_ELEMENTS(known); i++) {
        if (vr_str_equal(url->host, known[i][0]))
            return known[i][1];
    }
    return NULL;
}

/* With a @prefix that is a path, or "". */
static char *site_of(const VrRepositoryUrl *url, const char *prefix)
{
    bool is_web = g_str_has_prefix(url->scheme, "http");
    g_autofree char *path = g_strconcat("/", prefix, NULL);
    char *site = vr_repository_url_format(&(VrRepositoryUrl){.scheme = is_web ? url->scheme : "https",
                                                             .host = url->host,
                                                             .port = is_web ? url->port : 443,
                                                             .path = path});
    if (g_str_has_suffix(site, "/"))
        site[strlen(site) - 1] = '\0';
    return site;
}

/* Where the project begins in @path. Only GitLab has groups within groups, so only there must a forge that
 * lives under a path be named. */
static size_t project_offset(const char *forge, const char *forge_url, const VrRepositoryUrl *url,
                             const char *path)
{
    if (!vr_str_equal(forge, "gitlab")) {
        const char *last = strrchr(path, '/'), *before = last ? g_strrstr_len(path, last - path, "/") : NULL;
        return before ? (size_t)(before - path) + 1 : 0;
    }
    g_autofree char *own = g_strconcat(forge_url ?: "", "/", NULL);
    g_autoptr(VrRepositoryUrl) site = vr_repository_url_parse(own, NULL);
    g_autofree char *prefix = site && g_str_has_prefix(url->scheme, "http") ? vr_project_path(site) : NULL;
    return prefix && *prefix && g_str_has_prefix(path, prefix) && path[strlen(prefix)] == '/'
               ? strlen(prefix) + 1
               : 0;
}

static json_t *body_for(bool is_gitlab, const json_t *status)
{
    size_t row = 0;
    while (states[row].state && !vr_str_equal(states[row].state, vr_json_str(status, "state")))
        row++;
    const char *whole = vr_json_text(status, "description");
    g_autofree char *description = g_utf8_substring(whole, 0, MIN(g_utf8_strlen(whole, -1), MAX_DESCRIPTION));
    return json_pack("{ss ss ss ss* ss*}", "state", is_gitlab ? states[row].gitlab : states[row].github,
                     is_gitlab ? "name" : "context", vr_json_text(status, "context"), "description",
                     description, "target_url", vr_json_str(status, "url"), "ref",
                     is_gitlab ? vr_json_str(status, "branch") : NULL);
}

json_t *vr_forge_status_request(const char *forge, const char *forge_url, const char *repository_url,
                                const json_t *status, GError **error)
{
    g_autoptr(VrRepositoryUrl) url = vr_repository_url_parse(repository_url, error);
    if (!url)
        return NULL;
    bool is_gitlab = vr_str_equal(forge, "gitlab"), is_github = vr_str_equal(forge, "github");
    g_autofree char *path = vr_project_path(url);
    size_t offset = project_offset(forge, forge_url, url, path);
    g_autofree char *prefix = g_strndup(path, g_str_has_prefix(url->scheme, "http") ? offset : 0);
    g_autofree char *site = forge_url ? g_strdup(forge_url) : site_of(url, prefix);
    g_autofree char *plain = url->scp_form ? NULL : g_uri_unescape_string(path + offset, NULL);
    g_autofree char *project = g_uri_escape_string(plain ?: path + offset, is_gitlab ? NULL : "/", FALSE);
    if (strstr(project, "..")) {
        vr_fail(error, VR_ERROR_INVALID, "the repository's path names no project of a forge");
        return NULL;
    }
    bool is_public =
        is_github && g_regex_match_simple("^https://github\\.com/?\\z", site, G_REGEX_CASELESS, 0);
    const char *route = is_gitlab   ? "/api/v4/projects"
                        : is_public ? "/repos"
                        : is_github ? "/api/v3/repos"
                                    : "/api/v1/repos";
    return json_pack("{ss ss so so}", "site", site, "api", is_public ? "https://api.github.com" : site,
                     "path",
                     json_sprintf("%s/%s/statuses/%s", route, project, vr_json_text(status, "commit")),
                     "body", body_for(is_gitlab, status));
}

/* With a user's name, Gitea takes either a token or a password. */
char *vr_forge_authorization(const char *forge, const json_t *login)
{
    const char *user = vr_json_str(login, "username"), *password = vr_json_text(login, "password");
    bool is_gitea = vr_str_equal(forge, "gitea");
    if (!is_gitea || !user)
        return g_strconcat(is_gitea ? "token " : "Bearer ", password, NULL);
    char *pair = g_strconcat(user, ":", password, NULL);
    char *encoded = g_base64_encode((const guchar *)pair, strlen(pair));
    char *header = g_strconcat("Basic ", encoded, NULL);
    vr_secret_free(pair);
    vr_secret_free(encoded);
    return header;
}

/* The body is never quoted: the server may be one that the team could not otherwise read. */
bool vr_forge_check_answer(const char *forge, unsigned http_status, const char *body, GError **error)
{
    bool is_repeat =
        http_status == 400 && vr_str_equal(forge, "gitlab") && strstr(body, "Cannot transition status");
    if (http_status / 100 == 2 || is_repeat)
        return true;
    if (http_status == 400 || http_status == 422)
        return vr_fail(error, VR_ERROR_INVALID,
                       "the forge refused it with HTTP %u; it may not have that commit", http_status);
    const char *advice = http_status == 401 || http_status == 403
                             ? "; give it a token that may write commit statuses"
                         : http_status == 404 || http_status / 100 == 3
                             ? "; check spec.forge, and that the token may see the repository"
                             : "";
    return vr_fail(error, VR_ERROR_UNAVAILABLE, "the forge answered HTTP %u%s", http_status, advice);
}
