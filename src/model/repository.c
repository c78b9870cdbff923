#include "varroa/model/repository.h"

#include <string.h>

#include "varroa/base/address.h"
#include "varroa/base/text.h"

#define MAX_URL_BYTES 2048
#define MAX_NAME_BYTES 255
#define ALPHANUMERIC G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS
#define HEX G_CSET_DIGITS "abcdefABCDEF"

static const struct {
    const char *name;
    unsigned port;
} schemes[] = {{"https", 443}, {"http", 80}, {"ssh", 22}, {"git", 9418}};

static bool made_of(const char *text, const char *characters)
{
    return *text && !text[strspn(text, characters)];
}

static bool has_any(const char *text, const char *characters)
{
    for (; *text; text++) {
        if (g_ascii_iscntrl(*text) || strchr(characters, *text))
            return true;
    }
    return false;
}

/* A leading dash would make an option of it. */
static bool is_name(const char *text, const char *characters)
{
    return made_of(text, characters) && *text != '-' && strlen(text) <= MAX_NAME_BYTES;
}

/* Cuts @authority up. */
static bool parse_authority(VrRepositoryUrl *url, char *authority, GError **error)
{
    char *at = strrchr(authority, '@'), *host = at ? at + 1 : authority;
    url->user = at ? g_strndup(authority, (size_t)(at - authority)) : NULL;
    if (url->user && strchr(url->user, ':'))
        return vr_fail(error, VR_ERROR_INVALID,
                       "a repository URL may not hold a password; put it in a Secret, and name that with "
                       "--repo-credential");
    if (url->user && !is_name(url->user, ALPHANUMERIC "._-+@%"))
        return vr_fail(error, VR_ERROR_INVALID, "the repository URL's user name is malformed");

    char *bracket = *host == '[' ? strchr(host, ']') : NULL;
    char *rest = bracket ? bracket + 1 : strchrnul(host, ':');
    url->host = bracket ? g_ascii_strdown(host + 1, bracket - host - 1) : g_ascii_strdown(host, rest - host);
    if (bracket ? !strchr(url->host, ':') || !vr_address_parse(url->host, &(VrAddress){0})
                : !is_name(url->host, ALPHANUMERIC "._-"))
        return vr_fail(error, VR_ERROR_INVALID, "the repository URL's host is not a name or an IP address");

    int64_t port = url->port;
    if (*rest &&
        (*rest != ':' || !made_of(rest + 1, G_CSET_DIGITS) || !vr_text_to_int(rest + 1, 1, 65535, &port)))
        return vr_fail(error, VR_ERROR_INVALID, "the repository URL's port is not a number from 1 to 65535");
    url->port = (unsigned)port;
    return true;
}

static bool check_path(const VrRepositoryUrl *url, GError **error)
{
    if (!*url->path)
        return vr_fail(error, VR_ERROR_INVALID, "the repository URL has no path after its host");
    /* git decodes a URL before it looks for the host, and takes brackets anywhere for an address. After
     * "host:", a colon or two slashes would name a helper program. */
    g_autofree char *decoded = url->scp_form ? g_strdup(url->path) : g_uri_unescape_string(url->path, NULL);
    if (!decoded || has_any(url->path, " ?#") || has_any(decoded, "[]\\") ||
        strchr("-:", decoded[*decoded == '/' && decoded[1]]) || g_str_has_prefix(decoded, "//"))
        return vr_fail(error, VR_ERROR_INVALID,
                       "the repository URL's path is malformed; it may not start with - or :, or hold a "
                       "space, a control character or any of ? # [ ] \\");
    return true;
}

/* The colon of host:path, unless @text is more likely a drive's path, a helper's address, a mistyped or
 * unknown scheme, or user:password@host. */
static const char *colon_after_bare_host(const char *text)
{
    const char *colon = strpbrk(*text == '[' ? strchrnul(text, ']') : text, ":/");
    bool misleads =
        g_regex_match_simple("^([a-z]|file|https?|ssh|git):|@", text, G_REGEX_CASELESS | G_REGEX_RAW, 0);
    return colon && *colon == ':' && colon[1] != ':' && !g_str_has_prefix(colon, "://") && !misleads ? colon
                                                                                                     : NULL;
}

/* Sets the scheme and the path, and returns what lies between them. NULL if @text has neither form. */
static char *split(VrRepositoryUrl *url, const char *text)
{
    for (size_t i = 0; i < G_N_ELEMENTS(schemes); i++) {
        size_t length = strlen(schemes[i].name);
        if (g_ascii_strncasecmp(text, schemes[i].name, length) != 0 ||
            !g_str_has_prefix(text + length, "://"))
            continue;
        const char *authority = text + length + strlen("://"), *path = strchrnul(authority, '/');
        *url = (VrRepositoryUrl){.scheme = schemes[i].name, .port = schemes[i].port, .path = g_strdup(path)};
        return g_strndup(authority, (size_t)(path - authority));
    }
    const char *at = text + strcspn(text, "@:/");
    const char *colon =
        *at == '@' ? strchr(at[1] == '[' ? strchrnul(at, ']') : at, ':') : colon_after_bare_host(text);
    if (!colon)
        return NULL;
    *url = (VrRepositoryUrl){.scheme = "ssh", .port = 22, .path = g_strdup(colon + 1), .scp_form = true};
    return g_strndup(text, (size_t)(colon - text));
}

VrRepositoryUrl *vr_repository_url_parse(const char *text, GError **error)
{
    g_autoptr(VrRepositoryUrl) url = g_new0(VrRepositoryUrl, 1);
    g_autofree char *authority = split(url, text);
    if (strlen(text) > MAX_URL_BYTES || !g_utf8_validate(text, -1, NULL))
        vr_fail(error, VR_ERROR_INVALID, "a repository URL is UTF-8 text of at most %d bytes", MAX_URL_BYTES);
    else if (!authority)
        vr_fail(error, VR_ERROR_INVALID,
                "a repository URL starts with https://, http://, ssh:// or git://, or is [user@]host:path");
    else if (parse_authority(url, authority, error) && check_path(url, error))
        return g_steal_pointer(&url);
    return NULL;
}

void vr_repository_url_free(VrRepositoryUrl *url)
{
    if (!url)
        return;
    g_free(url->user);
    g_free(url->host);
    g_free(url->path);
    g_free(url);
}

char *vr_repository_url_format(const VrRepositoryUrl *url)
{
    GString *text = g_string_new(NULL);
    if (!url->scp_form)
        g_string_append_printf(text, "%s://", url->scheme);
    if (url->user && vr_str_equal(url->scheme, "ssh"))
        g_string_append_printf(text, "%s@", url->user);
    g_string_append_printf(text, strchr(url->host, ':') ? "[%s]" : "%s", url->host);
    for (size_t i = 0; i < G_N_ELEMENTS(schemes); i++) {
        if (vr_str_equal(url->scheme, schemes[i].name) && url->port != schemes[i].port)
            g_string_append_printf(text, ":%u", url->port);
    }
    g_string_append_printf(text, "%s%s", url->scp_form ? ":" : "", url->path);
    return g_string_free(text, FALSE);
}

VrRepositoryUrl *vr_repository_url_resolve(const VrRepositoryUrl *parent, const char *url, GError **error)
{
    if (!g_str_has_prefix(url, "./") && !g_str_has_prefix(url, "../"))
        return vr_repository_url_parse(url, error);

    g_autoptr(GString) path = g_string_new(parent->path);
    while (g_str_has_suffix(path->str, "/"))
        g_string_truncate(path, path->len - 1);
    for (bool up; (up = g_str_has_prefix(url, "../")) || g_str_has_prefix(url, "./"); url += up ? 3 : 2) {
        if (up && path->len == 0) {
            vr_fail(error, VR_ERROR_INVALID, "the relative URL climbs above its host");
            return NULL;
        }
        if (up)
            g_string_truncate(path, (size_t)((strrchr(path->str, '/') ?: path->str) - path->str));
    }
    g_string_append_printf(path, "%s%s", path->len > 0 || *parent->path == '/' ? "/" : "", url);

    VrRepositoryUrl joined = *parent;
    joined.path = path->str;
    g_autofree char *text = vr_repository_url_format(&joined);
    return vr_repository_url_parse(text, error);
}

bool vr_check_repository_url(const char *text, GError **error)
{
    if (*text == '/' || *text == '.' || g_str_has_prefix(text, "file:"))
        return vr_fail(error, VR_ERROR_INVALID,
                       "a repository URL cannot be a path; to send a local directory, use --dir");
    g_autoptr(VrRepositoryUrl) url = vr_repository_url_parse(text, error);
    if (url && url->user && !vr_str_equal(url->scheme, "ssh"))
        return vr_fail(error, VR_ERROR_INVALID,
                       "only an SSH URL may name a user, since elsewhere that is often a token; remove it "
                       "and the @, and give the login with --repo-credential");
    return url != NULL;
}

bool vr_check_git_ref(const char *ref, GError **error)
{
    /* The rules of git check-ref-format, and no first character that an option or a refspec has. */
    static const char *const forbidden[] = {"//", "/.",   "..",   "./\n",   ".lock/",
                                            "@{", "\n/-", "\n/+", "\n/@/\n"};
    g_autofree char *framed = g_strconcat("\n/", ref, "/\n", NULL);
    bool valid =
        strlen(ref) <= MAX_NAME_BYTES && g_utf8_validate(ref, -1, NULL) && !has_any(ref, " ~^:?*[\\");
    for (size_t i = 0; i < G_N_ELEMENTS(forbidden); i++)
        valid = valid && !strstr(framed, forbidden[i]);
    return valid || vr_fail(error, VR_ERROR_INVALID,
                            "a ref is a branch, a tag, a full name such as refs/pull/1/head, or a commit's "
                            "id, of at most %d bytes",
                            MAX_NAME_BYTES);
}

bool vr_git_ref_is_hex(const char *ref)
{
    return made_of(ref, HEX) && strlen(ref) >= 4 && strlen(ref) <= 64;
}

json_t *vr_repositories_find(const json_t *repositories, const json_t *wanted)
{
    size_t index;
    json_t *repository;
    json_array_foreach (repositories, index, repository) {
        if (vr_str_equal(vr_json_str(repository, "url"), vr_json_str(wanted, "url")) &&
            vr_str_equal(vr_json_str(repository, "ref"), vr_json_str(wanted, "ref")))
            return repository;
    }
    return NULL;
}
