/* httpRequest and slackSend. */
#include <string.h>

#include "http_exchange.h"
#include "varroa/base/credential.h"

static void add_media_type(json_t *headers, const char *header, const char *name)
{
    static const char *const types[][2] = {
        {"TEXT_HTML", "text/html"},
        {"TEXT_PLAIN", "text/plain"},
        {"APPLICATION_FORM", "application/x-www-form-urlencoded"},
        {"APPLICATION_JSON", "application/json"},
        {"APPLICATION_JSON_UTF8", "application/json; charset=UTF-8"},
        {"APPLICATION_TAR", "application/x-tar"},
        {"APPLICATION_ZIP", "application/zip"},
        {"APPLICATION_OCTETSTREAM", "application/octet-stream"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        if (vr_str_equal(types[i][0], name))
            json_array_append_new(headers, json_sprintf("%s: %s", header, types[i][1]));
}

static void add_header(VrFlow *flow, json_t *headers, const json_t *header)
{
    const char *name = vr_json_text(header, "name"), *value = vr_json_text(header, "value");
    if (vr_json_bool(header, "maskValue"))
        vr_notify(flow, "mask", json_pack("{ss}", "text", value));
    /* curl would leave out one that ends with its colon. */
    json_array_append_new(headers, *value ? json_sprintf("%s: %s", name, value) : json_sprintf("%s;", name));
}

/* Whether @status is in ranges such as "100:399,404". False with @error if they are malformed. */
static bool is_among(const char *ranges, int status, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(ranges, ",", -1);
    bool found = false;
    for (GStrv part = parts; *part; part++) {
        g_auto(GStrv) ends = g_strsplit(g_strstrip(*part), ":", 2);
        int64_t from, to;
        if (!vr_text_to_int(ends[0], 0, 999, &from) || !vr_text_to_int(ends[1] ?: ends[0], from, 999, &to))
            return vr_fail(error, VR_ERROR_INVALID, "validResponseCodes must have the form 100:399,404");
        found |= status >= from && status <= to;
    }
    return found;
}

static bool check_request(const json_t *arguments, GError **error)
{
    is_among(vr_json_text(arguments, "validResponseCodes"), 0, error);
    if (*error)
        return false;
    if (vr_json_str(arguments, "uploadFile") && vr_argument_unless_false(arguments, "wrapAsMultipart"))
        return vr_fail(error, VR_ERROR_INVALID,
                       "Varroa sends uploadFile only with wrapAsMultipart: false; use curl for a form, "
                       "or " VR_ADVICE_JENKINS_CELL);
    return true;
}

static const char *path_argument(VrStepCall *step, const char *name)
{
    const char *path = vr_argument_text(step->arguments, name);
    return path ? vr_flow_path(step->flow, &step->context, path) : NULL;
}

static VrValue judge_response(VrStepCall *step, const VrCurlRequest *request, VrCurlResponse *response)
{
    VrFlow *flow = step->flow;
    const char *ranges = vr_argument_text(step->arguments, "validResponseCodes") ?: "100:399";
    const char *expected = vr_json_text(step->arguments, "validResponseContent");
    bool shows = vr_json_bool(step->arguments, "consoleLogResponseBody"),
         is_quiet = vr_json_bool(step->arguments, "quiet");
    if (request->output && (*expected || shows) && !*response->content)
        response->content = vr_value_text(step->groovy, vr_try(vr_flow_read_text(flow, request->output)));
    if (shows && !is_quiet)
        vr_say(flow, "Response: \n%s", response->content);
    if (!is_among(ranges, response->status, NULL))
        return vr_abort(flow, "Fail: Status code %d is not in the accepted range: %s while calling %s",
                        response->status, ranges, request->url);
    if (!strstr(response->content, expected))
        return vr_abort(flow, "Fail: Response doesn't contain expected content '%s' while calling %s",
                        expected, request->url);
    if (!is_quiet)
        vr_say(flow, "Success: Status code %d is in the accepted range: %s", response->status, ranges);
    /* A download may be too large to read, so asking for its content is an error, and never an empty text. */
    return vr_record_new(flow, vr_keep(flow, "Status: %d", response->status),
                         json_pack("{si ss* so*}", "status", response->status, "content",
                                   (request->output || request->drops_content) && !*response->content
                                       ? NULL
                                       : response->content,
                                   "headers", vr_value_to_json(step->groovy, response->headers)));
}

static VrValue run_request(VrStepCall *step)
{
    const json_t *arguments = step->arguments, *header;
    if (!step->context.agent.handle &&
        (vr_argument_text(arguments, "outputFile") || vr_argument_text(arguments, "uploadFile")))
        return vr_abort(step->flow, "httpRequest needs a node for its outputFile or uploadFile");
    json_auto_t *headers = json_array(), *credential = NULL;
    size_t i;
    add_media_type(headers, "Accept", vr_json_str(arguments, "acceptType"));
    add_media_type(headers, "Content-Type", vr_json_str(arguments, "contentType"));
    json_array_foreach (json_object_get(arguments, "customHeaders"), i, header)
        add_header(step->flow, headers, header);
    if (vr_argument_text(arguments, "authentication"))
        vr_try(vr_credential_get(step->flow, vr_json_text(arguments, "authentication"), "password",
                                 &credential));

    VrCurlRequest request = {
        .method = vr_json_str(arguments, "httpMode") ?: "GET",
        .url = vr_json_text(arguments, "url"),
        .headers = headers,
        .login = credential ? vr_keep(step->flow, "%s:%s", vr_json_text(credential, "username"),
                                      vr_json_text(credential, "password"))
                            : NULL,
        .body = vr_argument_text(arguments, "requestBody"),
        .upload = path_argument(step, "uploadFile"),
        .output = path_argument(step, "outputFile"),
        .proxy = vr_argument_text(arguments, "httpProxy"),
        .timeout_seconds = vr_json_int(arguments, "timeout"),
        .is_insecure = vr_json_bool(arguments, "ignoreSslErrors"),
        .drops_content = vr_str_equal(vr_json_str(arguments, "responseHandle"), "NONE") &&
                         !vr_argument_text(arguments, "validResponseContent") &&
                         !vr_json_bool(arguments, "consoleLogResponseBody"),
    };
    if (!vr_json_bool(arguments, "quiet"))
        vr_say(step->flow, "HttpMethod: %s\nURL: %s", request.method, request.url);
    VrCurlResponse response;
    vr_try(vr_curl_exchange(step->flow, &request, &response));
    VrValue outcome = judge_response(step, &request, &response);
    /* A script that catches the failure must not take an error page for its download. */
    if (vr_thrown(outcome) && request.output)
        vr_flow_discard(step->flow, request.output);
    return outcome;
}

/* Jenkins takes them as a list, or as JSON text. */
static json_t *json_argument(const json_t *arguments, const char *name)
{
    json_t *value = json_object_get(arguments, name);
    return json_is_string(value) ? json_loads(json_string_value(value), 0, NULL) : json_incref(value);
}

static char *slack_message(const json_t *arguments, const char *channel)
{
    const char *text = vr_json_text(arguments, "message"), *thread = channel ? strchr(channel, ':') : NULL;
    json_auto_t *message = json_pack(
        "{ss* ss* ss* so* so*}", "username", vr_argument_text(arguments, "username"), "icon_emoji",
        vr_argument_text(arguments, "iconEmoji"), "thread_ts", thread ? thread + 1 : NULL, "attachments",
        json_argument(arguments, "attachments"), "blocks", json_argument(arguments, "blocks"));
    if (channel)
        json_object_set_new(message, "channel", json_stringn(channel, strcspn(channel, ":")));
    if (thread && vr_json_bool(arguments, "replyBroadcast"))
        json_object_set_new(message, "reply_broadcast", json_true());
    if (vr_argument_text(arguments, "color") && !vr_json_bool(arguments, "sendAsText") &&
        !json_object_get(message, "attachments"))
        json_object_set_new(message, "attachments",
                            json_pack("[{ss ss ss}]", "color", vr_json_text(arguments, "color"), "text", text,
                                      "fallback", text));
    else
        json_object_set_new(message, "text", json_string(text));
    return vr_json_dump(message, JSON_COMPACT);
}

/* The secret is a webhook's URL, a bot's token, or the token of Slack's Jenkins app. */
static VrValue post_to_slack(VrStepCall *step, const char *secret, const char *channel)
{
    VrFlow *flow = step->flow;
    const char *base = vr_argument_text(step->arguments, "baseUrl"),
               *team = vr_argument_text(step->arguments, "teamDomain");
    bool is_url = g_str_has_prefix(secret, "http"),
         is_bot = !is_url && (g_str_has_prefix(secret, "xox") || vr_json_bool(step->arguments, "botUser"));
    if (!is_url && !is_bot && !base && !team)
        return vr_abort(flow, "the credential must hold a webhook's URL or a bot's token, unless teamDomain "
                              "or baseUrl is given");
    json_auto_t *headers = json_pack("[s]", "Content-Type: application/json; charset=UTF-8");
    if (is_bot)
        json_array_append_new(headers, json_sprintf("Authorization: Bearer %s", secret));
    g_autofree char *body = slack_message(step->arguments, channel);
    const char *url =
        is_url   ? secret
        : is_bot ? "https://slack.com/api/chat.postMessage"
        : base   ? vr_keep(flow, "%s%s%s", base, g_str_has_suffix(base, "/") ? "" : "/", secret)
                 : vr_keep(flow, "https://%s.slack.com/services/hooks/jenkins-ci?token=%s", team, secret);
    VrCurlResponse response;
    vr_try(vr_curl_exchange(flow, &(VrCurlRequest){"POST", url, headers, .body = body, .timeout_seconds = 60},
                            &response));
    json_auto_t *answer = json_loads(response.content, 0, NULL);
    if (response.status != 200 || json_is_false(json_object_get(answer, "ok")))
        return vr_abort(flow, "status %d: %.200s", response.status, response.content);
    const char *id = vr_json_str(answer, "channel"), *stamp = vr_json_str(answer, "ts");
    return vr_record_new(flow, "SlackResponse",
                         json_pack("{ss? ss? ss?}", "channelId", id, "ts", stamp, "threadId",
                                   id && stamp ? vr_keep(flow, "%s:%s", id, stamp) : NULL));
}

static VrValue send_to_channels(VrStepCall *step)
{
    for (const char *const *name = (const char *[]){"attachments", "blocks", NULL}; *name; name++) {
        json_auto_t *list = json_argument(step->arguments, *name);
        if (!list && vr_argument_text(step->arguments, *name))
            return vr_abort(step->flow, "its %s are not valid JSON", *name);
    }
    json_auto_t *credential = NULL, *channels = vr_split_list(vr_json_str(step->arguments, "channel"), ",; ");
    const char *token = vr_argument_text(step->arguments, "token");
    if (!token)
        vr_try(vr_credential_get(step->flow,
                                 vr_argument_text(step->arguments, "tokenCredentialId") ?: "slack", "secret",
                                 &credential));
    g_autofree char *given = token ? vr_credential_clean(token, -1) : NULL;
    const char *secret = given ?: vr_json_text(credential, "secret");
    VrValue last = VR_NULL;
    for (size_t i = 0; i == 0 || i < json_array_size(channels); i++)
        last = vr_try(post_to_slack(step, secret, json_string_value(json_array_get(channels, i))));
    return last;
}

static VrValue run_slack_send(VrStepCall *step)
{
    VrValue outcome = send_to_channels(step);
    if (!vr_thrown(outcome) || !vr_exception_is(outcome, "IOException"))
        return outcome;
    if (vr_json_bool(step->arguments, "failOnError"))
        return vr_abort(step->flow, "Slack notification failed: %s", vr_exception_message(outcome));
    vr_say(step->flow, "ERROR: Slack notification failed: %s", vr_exception_message(outcome));
    return VR_NULL;
}

#define MEDIA_TYPES                                                                                          \
    "NOT_SET|TEXT_HTML|TEXT_PLAIN|APPLICATION_FORM|APPLICATION_JSON|APPLICATION_JSON_UTF8|"                  \
    "APPLICATION_TAR|APPLICATION_ZIP|APPLICATION_OCTETSTREAM"

static const VrSymbol steps[] = {
    {"httpRequest",
     "url! httpMode=GET|HEAD|POST|PUT|DELETE|OPTIONS|PATCH|MKCOL requestBody customHeaders:[header] "
     "acceptType=" MEDIA_TYPES " contentType=" MEDIA_TYPES
     " authentication validResponseCodes validResponseContent timeout:int ignoreSslErrors:bool "
     "httpProxy outputFile uploadFile wrapAsMultipart:bool consoleLogResponseBody:bool quiet:bool "
     "responseHandle=STRING|NONE|LEAVE_OPEN",
     0, run_request, check_request},
    {"slackSend",
     "message channel color attachments:any blocks:any tokenCredentialId token teamDomain baseUrl "
     "botUser:bool "
     "sendAsText:bool replyBroadcast:bool username iconEmoji failOnError:bool",
     0, run_slack_send, VR_IGNORES({"notifyCommitters", "Varroa does not know committers' Slack accounts"})},
    {0},
};

static const VrSymbol headers[] = {{"HttpRequestNameValuePair", "name! value! maskValue:bool", VR_IS_PLAIN},
                                   {0}};

const VrFamily vr_http_symbols[] = {
    {VR_STEPS, "step", steps}, {"header", "HTTP header", headers, .is_directive = true}, {0}};
