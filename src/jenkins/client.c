#include <string.h>

#include "jenkins_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/base/upgrade.h"
#include "varroa/base/yaml.h"

#define READ_MS (20 * VR_SECOND)
#define WRITE_MS (2 * VR_MINUTE)
#define MAX_QUOTED_BYTES 400
#define SHORTEST_SECRET 4
#define CASC "/configuration-as-code/"

struct VrJenkins {
    VrHttpClient *http;
    VrEndpoint *endpoint;
    const int *stopped;
    char *authorization;
    bool needs_crumb; /* with a password, until the issuer has been asked */
    char *crumb_field, *crumb, *cookies;
};

VrJenkins *vr_jenkins_new(const json_t *connection, const int *stopped, GError **error)
{
    VrEndpoint *endpoint =
        vr_endpoint_new(vr_json_text(connection, "url"),
                        &(VrTrust){.ca_pem = vr_json_str(connection, "caCertificate")}, error);
    if (!endpoint)
        return NULL;
    endpoint->is_foreign = true;
    const char *password = vr_json_text(connection, "password");
    char *login = g_strconcat(vr_json_text(connection, "username"), ":", password, NULL);
    char *encoded = g_base64_encode((const guchar *)login, strlen(login));
    VrJenkins *jenkins = g_new(VrJenkins, 1);
    *jenkins = (VrJenkins){vr_http_client_new(NULL), endpoint, stopped, g_strconcat("Basic ", encoded, NULL),
                           !g_regex_match_simple("^11[0-9a-f]{32}$", password, 0, 0)};
    vr_secret_free(login);
    vr_secret_free(encoded);
    return jenkins;
}

void vr_jenkins_free(VrJenkins *jenkins)
{
    vr_http_client_free(jenkins->http);
    vr_endpoint_unref(jenkins->endpoint);
    vr_secret_free(jenkins->authorization);
    vr_secret_free(jenkins->cookies);
    g_free(jenkins->crumb_field);
    g_free(jenkins->crumb);
    g_free(jenkins);
}

/* Jenkins answers most POSTs with a redirect. */
static bool check(const VrJenkins *jenkins, const VrFetchSpec *spec, const VrResponse *response,
                  GError **error)
{
    const char *url = jenkins->endpoint->url;
    int page = (int)strcspn(spec->path, "?");
    unsigned status = response->status;
    if (response->error)
        return vr_fail(error, VR_ERROR_UNAVAILABLE, "%s", response->error->message);
    if (status == 200 || (spec->body && status < 400))
        return true;
    if (status == 401)
        return vr_fail(error, VR_ERROR_UNAUTHORIZED,
                       "%s refused the login; check the Secret's username, and its token or password", url);
    if (status == 403)
        return vr_fail(error, VR_ERROR_UNAUTHORIZED,
                       "%s forbids %.*s to that login; give its user Overall/Administer", url, page,
                       spec->path);
    if (status == 503)
        return vr_fail(error, VR_ERROR_UNAVAILABLE, "%s answered 503; Jenkins does so while it starts", url);
    VrErrorCode code = status == 404                                    ? VR_ERROR_NOT_FOUND
                       : spec->body && (status == 400 || status == 500) ? VR_ERROR_INVALID
                                                                        : VR_ERROR_UNAVAILABLE;
    return vr_fail(error, code, "%s answered %u for %.*s; check spec.url, and the controller's log", url,
                   status, page, spec->path);
}

static bool send_request(VrJenkins *jenkins, VrFetchSpec spec, VrResponse *response, GError **error)
{
    spec.endpoint = jenkins->endpoint;
    spec.authorization = jenkins->authorization;
    spec.timeout_ms = spec.body ? WRITE_MS : READ_MS;
    spec.stopped = jenkins->stopped;
    spec.keeps_head = true;
    vr_response_clear(response);
    vr_fetch_wait(jenkins->http, &spec, response);
    return check(jenkins, &spec, response, error);
}

static json_t *get(VrJenkins *jenkins, const char *path, VrResponse *response, GError **error)
{
    if (!send_request(jenkins, (VrFetchSpec){.path = path}, response, error))
        return NULL;
    json_t *answer = vr_json_parse(response->body->data, response->body->len, NULL);
    if (!answer)
        vr_fail(error, VR_ERROR_UNAVAILABLE, "%s does not answer as Jenkins does; check spec.url",
                jenkins->endpoint->url);
    return answer;
}

json_t *vr_jenkins_get(VrJenkins *jenkins, const char *path, char **session, GError **error)
{
    g_auto(VrResponse) response = {0};
    json_t *answer = get(jenkins, path, &response, error);
    if (answer && session)
        *session = vr_head_value(response.head->str, "X-Jenkins-Session");
    return answer;
}

static char *cookies_in(const char *head)
{
    static const char name[] = "set-cookie:";
    g_auto(GStrv) lines = g_strsplit(head, "\r\n", -1);
    GString *cookies = g_string_new(NULL);
    for (char **line = lines; *line; line++) {
        if (g_ascii_strncasecmp(*line, name, strlen(name)) == 0)
            g_string_append_printf(cookies, "%s%s", cookies->len ? "; " : "",
                                   g_strstrip(g_strdelimit(*line + strlen(name), ";", '\0')));
    }
    return g_string_free(cookies, cookies->len == 0);
}

/* A crumb is good only with the session that it was issued to. A controller may have no issuer. */
static bool get_crumb(VrJenkins *jenkins, GError **error)
{
    g_auto(VrResponse) response = {0};
    g_autoptr(GError) fault = NULL;
    json_auto_t *answer = get(jenkins, "/crumbIssuer/api/json", &response, &fault);
    if (!answer && fault->code != VR_ERROR_NOT_FOUND)
        return vr_fail(error, fault->code, "%s", fault->message);
    jenkins->needs_crumb = false;
    jenkins->crumb_field = g_strdup(vr_json_str(answer, "crumbRequestField") ?: "Jenkins-Crumb");
    jenkins->crumb = g_strdup(vr_json_str(answer, "crumb"));
    jenkins->cookies = cookies_in(response.head->str);
    return true;
}

static bool post(VrJenkins *jenkins, const char *path, const char *type, const char *text,
                 VrResponse *response, GError **error)
{
    g_autoptr(GBytes) body = g_bytes_new_static(text, strlen(text));
    return (!jenkins->needs_crumb || get_crumb(jenkins, error)) &&
           send_request(jenkins,
                        (VrFetchSpec){.method = "POST",
                                      .path = path,
                                      .content_type = type,
                                      .header_name = jenkins->crumb_field,
                                      .header_value = jenkins->crumb,
                                      .cookies = jenkins->cookies,
                                      .body = body},
                        response, error);
}

bool vr_jenkins_post(VrJenkins *jenkins, const char *path, GError **error)
{
    g_auto(VrResponse) response = {0};
    return post(jenkins, path, NULL, "", &response, error);
}

bool vr_jenkins_run(VrJenkins *jenkins, const char *script, const char *marker, GError **error)
{
    g_auto(VrResponse) response = {0};
    g_autofree char *escaped = g_uri_escape_string(script, NULL, FALSE);
    g_autofree char *form = g_strconcat("script=", escaped, NULL);
    if (!post(jenkins, "/scriptText", "application/x-www-form-urlencoded", form, &response, error))
        return false;
    const char *output = (const char *)response.body->data;
    g_auto(GStrv) lines = g_strsplit_set(output, "\r\n", -1);
    if (g_strv_contains((const char *const *)lines, marker))
        return true;
    const char *trace = strstr(output, "\tat ");
    g_autofree char *said = vr_text_printable(output, trace ? trace - output : -1, MAX_QUOTED_BYTES);
    return vr_fail(error, VR_ERROR_INVALID, "%s", *said ? said : "the script printed nothing");
}

/* The plugin's complaints, which may quote the document. NULL if @response has none. */
static char *complaints_in(const VrResponse *response, const json_t *document)
{
    json_auto_t *complaints =
        response->body ? vr_json_parse(response->body->data, response->body->len, NULL) : NULL;
    json_auto_t *secrets = json_array();
    json_decref(vr_jenkins_hide_secrets(document, secrets));
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(complaints); i++)
        g_string_append_printf(text, "%s%s", i ? "; " : "",
                               vr_json_text(json_array_get(complaints, i), "message"));
    for (size_t i = 0; i < json_array_size(secrets) && text->len > 0; i++) {
        g_auto(GStrv) lines = g_strsplit_set(json_string_value(json_array_get(secrets, i)), "\r\n", -1);
        for (char **line = lines; *line; line++) {
            if (strlen(*line) >= SHORTEST_SECRET)
                g_string_replace(text, *line, "****", 0);
        }
    }
    return text->len > 0 ? vr_text_printable(text->str, -1, MAX_QUOTED_BYTES) : NULL;
}

bool vr_jenkins_configure(VrJenkins *jenkins, const json_t *document, GError **error)
{
    static const char type[] = "text/yaml; charset=utf-8";
    g_auto(VrResponse) response = {0};
    g_autoptr(GError) fault = NULL;
    char *text = vr_yaml_dump(document);
    /* An older plugin has only "apply", which does not say why it failed. */
    if (!post(jenkins, CASC "configure", type, text, &response, &fault) &&
        fault->code == VR_ERROR_NOT_FOUND) {
        g_clear_error(&fault);
        if (post(jenkins, CASC "check", type, text, &response, &fault))
            post(jenkins, CASC "apply", type, text, &response, &fault);
    }
    vr_secret_free(text);
    if (!fault && response.status != 200)
        return vr_fail(error, VR_ERROR_UNAVAILABLE,
                       "%s redirected the configuration; set spec.url to where it leads",
                       jenkins->endpoint->url);
    if (!fault)
        return true;
    if (fault->code == VR_ERROR_NOT_FOUND)
        return vr_fail(error, VR_ERROR_INVALID, "it has no configuration-as-code plugin; install that");
    g_autofree char *complaints = complaints_in(&response, document);
    return vr_fail(error, fault->code, "%s", complaints ?: fault->message);
}
