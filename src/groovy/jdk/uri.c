/* URI and URL, which only parse. */
#include "groovy/methods/tables.h"

enum {
    SCHEME,
    AUTHORITY,
    USER,
    HOST,
    PATH,
    QUERY,
    FRAGMENT,
    SPECIFIC, /* all between the scheme and the fragment */
    PART_COUNT,
    DECODED = 16
};

typedef struct {
    const Class *class;
    const char *text;
    const char *parts[PART_COUNT]; /* NULL if absent */
    int port;
} Uri;

static const char *keep(VrGroovy *groovy, const char *start, const char *end)
{
    return vr_value_text(groovy, vr_value_string_sized(groovy, start, end - start));
}

static bool is_host(const char *host)
{
    return g_regex_match_simple(
        "^(\\[[0-9A-Fa-f:.]++\\]|((25[0-5]|2[0-4]\\d|[01]?\\d?\\d)\\.){3}(25[0-5]|2[0-4]\\d|[01]?\\d?\\d)|"
        "[[:alnum:]]([[:alnum:]-]*[[:alnum:]])?\\.?|"
        "([[:alnum:]]([[:alnum:]-]*[[:alnum:]])?\\.)+[[:alpha:]]([[:alnum:]-]*[[:alnum:]])?\\.?)\\z",
        host, G_REGEX_RAW, 0);
}

/* False if its port is no number. */
static bool split_authority(VrGroovy *groovy, Uri *uri)
{
    const char *authority = uri->parts[AUTHORITY], *sign = strchr(authority, '@'),
               *host = sign ? sign + 1 : authority;
    const char *colon = strchrnul(*host == '[' ? strchrnul(host, ']') : host, ':');
    int64_t port = -1;
    uri->parts[USER] = sign ? keep(groovy, authority, sign) : NULL;
    uri->parts[HOST] = keep(groovy, host, colon);
    bool is_number =
        !*colon || !colon[1] || (g_ascii_isdigit(colon[1]) && vr_text_to_int(colon + 1, 0, INT32_MAX, &port));
    uri->port = (int)port;
    return is_number;
}

/* As RFC 3986 splits any text. */
static Uri split(VrGroovy *groovy, const char *text)
{
    Uri uri = {.text = text, .port = -1};
    const char *at = text + strcspn(text, ":/?#"), *fragment = strchrnul(text, '#');
    uri.parts[SCHEME] = *at == ':' ? keep(groovy, text, at) : NULL;
    at = *at == ':' ? at + 1 : text;
    uri.parts[SPECIFIC] = keep(groovy, at, fragment);
    if (g_str_has_prefix(at, "//")) {
        const char *start = at + 2;
        at = start + strcspn(start, "/?#");
        uri.parts[AUTHORITY] = keep(groovy, start, at);
    }
    const char *query = at + strcspn(at, "?#");
    uri.parts[PATH] = keep(groovy, at, query);
    uri.parts[QUERY] = *query == '?' ? keep(groovy, query + 1, fragment) : NULL;
    uri.parts[FRAGMENT] = *fragment ? fragment + 1 : NULL;
    return uri;
}

static const char *joined(VrGroovy *groovy, const char *const *parts)
{
    static const char *const formats[][2] = {[SCHEME] = {"", ":"},
                                             [AUTHORITY] = {"//", ""},
                                             [PATH] = {"", ""},
                                             [QUERY] = {"?", ""},
                                             [FRAGMENT] = {"#", ""}};
    Buffer out = {groovy};
    for (int part = SCHEME; part <= FRAGMENT; part++)
        if (parts[part] && formats[part][0])
            vr_buffer_printf(&out, "%s%s%s", formats[part][0], parts[part], formats[part][1]);
    return out.bytes ?: "";
}

static bool is_legal(const char *part, const char *more)
{
    for (const char *at = part; at && *at; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        if (c == '%'  ? !g_ascii_isxdigit(at[1]) || !g_ascii_isxdigit(at[2])
            : c > 127 ? g_unichar_iscntrl(c) || g_unichar_isspace(c)
                      : !g_ascii_isalnum(*at) && !strchr("-_.!~*'():@&=+$,;/", *at) && !strchr(more, *at))
            return false;
    }
    return true;
}

static VrValue parse_uri(VrGroovy *groovy, const char *text, const char *failure)
{
    Uri uri = split(groovy, text);
    const char **parts = uri.parts, *scheme = parts[SCHEME];
    bool is_opaque = scheme && *parts[SPECIFIC] != '/';
    bool is_right =
        is_legal(parts[SPECIFIC], "?[]") && is_legal(parts[FRAGMENT], "?[]") &&
        (is_opaque ? *parts[SPECIFIC] : is_legal(parts[PATH], "") && strcmp(parts[SPECIFIC], "//") != 0) &&
        (!scheme || (g_ascii_isalpha(*scheme) &&
                     !scheme[strspn(scheme, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+-.")]));
    if (is_opaque)
        parts[PATH] = parts[QUERY] = NULL;
    if (parts[AUTHORITY] && !*parts[AUTHORITY])
        parts[AUTHORITY] = NULL;
    /* An authority that is not a server's is still one. */
    if (parts[AUTHORITY] &&
        !(split_authority(groovy, &uri) && strlen(parts[HOST]) < 1024 && is_host(parts[HOST]))) {
        is_right &= is_legal(parts[AUTHORITY], "");
        parts[USER] = parts[HOST] = NULL;
        uri.port = -1;
    }
    return is_right ? vr_native_new(groovy, "URI", uri)
                    : vr_throw(groovy, failure, "Illegal character in URI: %s", text);
}

static VrValue parse_url(VrGroovy *groovy, const char *written)
{
    g_autofree char *text = g_strstrip(g_strdup(written));
    Uri url = split(groovy, keep(groovy, text, text + strlen(text)));
    const char **parts = url.parts;
    g_autofree char *scheme = g_ascii_strdown(parts[SCHEME] ?: "", -1);
    if (vr_word_in(scheme, "jar mailto jrt jmod"))
        return vr_unsupported(groovy, "a URL of the protocol %s", scheme);
    if (!vr_word_in(scheme, "http https ftp file"))
        return vr_throw(groovy, "MalformedURLException", "%s protocol: %s", *scheme ? "unknown" : "no",
                        *scheme ? scheme : text);
    parts[SCHEME] = keep(groovy, scheme, scheme + strlen(scheme));
    if (parts[AUTHORITY] && strchr(parts[AUTHORITY], '@') == strrchr(parts[AUTHORITY], '@') &&
        !split_authority(groovy, &url))
        return vr_throw(groovy, "MalformedURLException", "Invalid port number in %s", text);
    parts[HOST] = parts[HOST] ?: "";
    const char *authority = parts[AUTHORITY];
    parts[AUTHORITY] = authority && *authority ? authority : NULL;
    url.text = joined(groovy, parts);
    parts[AUTHORITY] = authority;
    return vr_native_new(groovy, "URL", url);
}

enum {
    AS_URL,
    AS_URI,
    AS_CREATED_URI
};

/* Of its argument, or else of itself. */
static VrValue parse(VrGroovy *groovy, const Call *call)
{
    const char *text = vr_value_text(groovy, call->count ? call->at[0] : call->self);
    vr_groovy_spend(groovy, 200 + strlen(text) / 8);
    if (call->variant != AS_URL)
        return parse_uri(groovy, text,
                         call->variant == AS_URI ? "URISyntaxException" : "IllegalArgumentException");
    return vr_is_a(call->self, "URI") && !((const Uri *)call->self.pointer)->parts[SCHEME]
               ? vr_throw(groovy, "IllegalArgumentException", "URI is not absolute")
               : parse_url(groovy, text);
}

static VrValue get_part(VrGroovy *groovy, const Call *call)
{
    const char *part = ((const Uri *)call->self.pointer)->parts[call->variant & ~DECODED];
    g_autoptr(GBytes) bytes = part && call->variant & DECODED && vr_is_a(call->self, "URI")
                                  ? g_uri_unescape_bytes(part, -1, NULL, NULL)
                                  : NULL;
    return bytes ? vr_value_string_sized(groovy, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes))
                 : vr_value_string(groovy, part);
}

static VrValue get_port(VrGroovy *groovy, const Call *call)
{
    const Uri *self = call->self.pointer;
    const char *scheme = self->parts[SCHEME];
    return vr_value_integer(!call->variant                  ? self->port
                            : vr_str_equal(scheme, "https") ? 443
                            : vr_str_equal(scheme, "http")  ? 80
                            : vr_str_equal(scheme, "ftp")   ? 21
                                                            : -1);
}

static VrValue get_file(VrGroovy *groovy, const Call *call)
{
    const Uri *self = call->self.pointer;
    return vr_value_string(
        groovy, joined(groovy, (const char *[PART_COUNT]){[PATH] = self->parts[PATH], self->parts[QUERY]}));
}

static VrValue has_part(VrGroovy *groovy, const Call *call)
{
    return vr_value_boolean(!((const Uri *)call->self.pointer)->parts[call->variant] ==
                            (call->variant == PATH));
}

static VrValue rebuilt(VrGroovy *groovy, Uri uri, bool normalizes)
{
    const char *path = uri.parts[PATH];
    if (normalizes) {
        Buffer out = {groovy};
        vr_buffer_add_text(&out, vr_path_normalized(groovy, path, true));
        bool is_directory =
            g_str_has_suffix(path, "/") || g_str_has_suffix(path, "/.") || g_str_has_suffix(path, "/..");
        vr_buffer_add(&out, "/",
                      is_directory && out.length && out.bytes[out.length - 1] != '/' &&
                          !(g_str_has_suffix(out.bytes, "..") && g_str_has_suffix(path, "..")));
        uri.parts[PATH] = out.bytes ?: "";
    }
    return parse_uri(groovy, joined(groovy, uri.parts), "IllegalArgumentException");
}

static VrValue normalize(VrGroovy *groovy, const Call *call)
{
    const Uri *self = call->self.pointer;
    bool is_normal = !self->parts[PATH] ||
                     vr_str_equal(self->parts[PATH], vr_path_normalized(groovy, self->parts[PATH], true));
    return is_normal ? call->self : rebuilt(groovy, *self, true);
}

static VrValue resolve(VrGroovy *groovy, const Call *call)
{
    const Uri *base = call->self.pointer;
    VrValue given = TRY(parse(groovy, &(Call){call->self, call->at, 1, AS_CREATED_URI}));
    Uri uri = *(const Uri *)given.pointer;
    if (uri.parts[SCHEME] || !base->parts[PATH])
        return given;
    uri.parts[SCHEME] = base->parts[SCHEME];
    if (uri.parts[AUTHORITY])
        return rebuilt(groovy, uri, false);
    uri.parts[AUTHORITY] = base->parts[AUTHORITY];
    if (*uri.text == '#') {
        uri.parts[PATH] = base->parts[PATH];
        uri.parts[QUERY] = base->parts[QUERY];
    }
    if (*uri.text == '#' || *uri.parts[PATH] == '/')
        return rebuilt(groovy, uri, false);
    const char *slash = strrchr(base->parts[PATH], '/');
    Buffer path = {groovy};
    vr_buffer_printf(&path, "%.*s%s", slash ? (int)(slash + 1 - base->parts[PATH]) : 0, base->parts[PATH],
                     uri.parts[PATH]);
    uri.parts[PATH] = path.bytes ?: "";
    return rebuilt(groovy, uri, true);
}

const Method vr_uri_methods[] = {
    {"getScheme", "", get_part, SCHEME},
    {"getProtocol", "", get_part, SCHEME},
    {"getHost", "", get_part, HOST},
    {"getAuthority", "", get_part, AUTHORITY | DECODED},
    {"getRawAuthority", "", get_part, AUTHORITY},
    {"getUserInfo", "", get_part, USER | DECODED},
    {"getRawUserInfo", "", get_part, USER},
    {"getPath", "", get_part, PATH | DECODED},
    {"getRawPath", "", get_part, PATH},
    {"getQuery", "", get_part, QUERY | DECODED},
    {"getRawQuery", "", get_part, QUERY},
    {"getFragment", "", get_part, FRAGMENT | DECODED},
    {"getRawFragment", "", get_part, FRAGMENT},
    {"getRef", "", get_part, FRAGMENT},
    {"getSchemeSpecificPart", "", get_part, SPECIFIC | DECODED},
    {"getPort", "", get_port},
    {"getDefaultPort", "", get_port, true},
    {"getFile", "", get_file},
    {"isAbsolute", "", has_part, SCHEME},
    {"isOpaque", "", has_part, PATH},
    {"normalize", "", normalize},
    {"resolve", "o", resolve},
    {"toURL", "", parse, AS_URL},
    {"toURI", "", parse, AS_URI},
    {"toExternalForm", "", vr_method_text},
    {NULL},
};

const Method vr_uri_string_methods[] = {{"toURL", "", parse, AS_URL}, {"toURI", "", parse, AS_URI}, {NULL}};

static const Method uri_statics[] = {
    {"new", "s", parse, AS_URI}, {"create", "s", parse, AS_CREATED_URI}, {NULL}};
static const Method url_statics[] = {{"new", "s", parse, AS_URL}, {NULL}};
static const Native url = {vr_named_print, .is_value = true, .get = vr_outside_get, .call = vr_outside_call};

const Class vr_uri_classes[] = {
    {"URI", "java.net", NATIVE = &vr_named_native, .statics = uri_statics},
    {"URL", "java.net", NATIVE = &url, .statics = url_statics},
    {NULL},
};
