/* Messages to Discord, Teams, Mattermost and Google Chat. A webhook's URL is a secret, so the log hides it.
 */
#include <string.h>

#include "jenkinsfile/steps/http_exchange.h"
#include "program.h"

/* Steals @stolen. A URL may be "id:" and the id of a credential that holds it. */
static VrValue deliver(VrFlow *flow, const char *url, json_t *stolen)
{
    json_auto_t *message = stolen, *credential = NULL;
    json_auto_t *headers = json_pack("[s]", "Content-Type: application/json; charset=UTF-8");
    if (g_str_has_prefix(url, "id:"))
        vr_try(vr_credential_get(flow, url + strlen("id:"), "secret", &credential));
    else
        vr_flow_mask(flow, url);
    url = credential ? vr_json_text(credential, "secret") : url;
    /* Google Chat takes a thread only when it is told to. */
    if (vr_json_at(message, "thread"))
        url = vr_keep(flow, "%s%cmessageReplyOption=REPLY_MESSAGE_FALLBACK_TO_NEW_THREAD", url,
                      strchr(url, '?') ? '&' : '?');
    g_autofree char *body = vr_json_dump(message, JSON_COMPACT);
    VrCurlResponse response;
    vr_try(vr_curl_exchange(flow, &(VrCurlRequest){"POST", url, headers, .body = body, .timeout_seconds = 60},
                            &response));
    return response.status / 100 == 2
               ? VR_NULL
               : vr_abort(flow, "status %d: %.200s", response.status, response.content);
}

/* As in Jenkins, a failure is only logged, unless the step has failOnError. */
static VrValue post(VrStepCall *step, const char *url, json_t *message)
{
    VrValue outcome = deliver(step->flow, url, message);
    if (!vr_thrown(outcome) || !vr_exception_is(outcome, "IOException"))
        return outcome;
    if (vr_json_bool(step->arguments, "failOnError"))
        return vr_abort(step->flow, "%s failed: %s", step->name, vr_exception_message(outcome));
    vr_say(step->flow, "ERROR: %s failed: %s", step->name, vr_exception_message(outcome));
    return VR_NULL;
}

static const char *cut_to(VrFlow *flow, const char *text, glong characters)
{
    return text && g_utf8_strlen(text, -1) > characters
               ? vr_keep(flow, "%.*s...", (int)(g_utf8_offset_to_pointer(text, characters - 3) - text), text)
               : text;
}

static int discord_color(const json_t *arguments)
{
    enum {
        GREEN = 0x19A719,
        YELLOW = 0xFFFF0A,
        RED = 0xAC2B37,
        GREY = 0xCDCDCD
    };
    const char *result = vr_json_str(arguments, "result");
    if (!result)
        return vr_json_bool(arguments, "unstable")     ? YELLOW
               : vr_json_bool(arguments, "successful") ? GREEN
                                                       : RED;
    return vr_str_equal(result, "SUCCESS")   ? GREEN
           : vr_str_equal(result, "FAILURE") ? RED
           : vr_str_equal(result, "ABORTED") ? GREY
                                             : YELLOW;
}

static const char *discord_description(VrStepCall *step)
{
    g_autoptr(GString) text = g_string_new(vr_json_text(step->arguments, "description"));
    const json_t *changes = vr_json_bool(step->arguments, "showChangeset")
                                ? vr_json_at(step->flow->start, "changes")
                                : NULL,
                 *change;
    size_t i;
    json_array_foreach (changes, i, change) {
        const char *message = vr_json_text(change, "message");
        g_string_append_printf(text, "%s\n- `%.7s` *%.*s - %s*", i ? "" : "\n**Changes:**",
                               vr_json_text(change, "commit"), (int)strcspn(message, "\n"), message,
                               vr_json_text(change, "author"));
    }
    if (vr_json_bool(step->arguments, "enableArtifactsList") && vr_argument_text(step->flow->start, "url"))
        g_string_append_printf(text, "\n**Artifacts:** %s", vr_json_text(step->flow->start, "url"));
    return text->len ? cut_to(step->flow, vr_keep(step->flow, "%s", text->str), 2048) : NULL;
}

static VrValue run_discord(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    const json_t *arguments = step->arguments;
    json_t *embed =
        json_pack("{ss* ss* ss* si}", "title", cut_to(flow, vr_argument_text(arguments, "title"), 256), "url",
                  vr_argument_text(arguments, "link"), "description", discord_description(step), "color",
                  discord_color(arguments));
    static const char *const parts[][2] = {
        {"footer", "footer.text"}, {"image", "image.url"}, {"thumbnail", "thumbnail.url"}};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (vr_argument_text(arguments, parts[i][0]))
            vr_json_put_str(embed, parts[i][1], cut_to(flow, vr_json_text(arguments, parts[i][0]), 2048));
    }
    return post(step, vr_json_text(arguments, "webhookURL"),
                json_pack("{ss ss* ss* s[o]}", "username",
                          vr_argument_text(arguments, "customUsername") ?: "Varroa", "avatar_url",
                          vr_argument_text(arguments, "customAvatarUrl"), "content",
                          vr_argument_text(arguments, "notes"), "embeds", embed));
}

static VrValue run_teams(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    const json_t *arguments = step->arguments, *fact;
    bool is_adaptive = vr_json_bool(arguments, "adaptiveCards");
    const char *job = vr_json_text(flow->start, "job"), *link = vr_argument_text(flow->start, "url");
    const char *title = vr_keep(flow, "Notification from %s", job),
               *text = vr_json_text(arguments, "message");
    const char *label = is_adaptive ? "title" : "name", *color = vr_json_text(arguments, "color");
    json_t *facts = json_array();
    size_t i;
    if (vr_argument_text(arguments, "status"))
        json_array_append_new(
            facts, json_pack("{ss ss}", label, "Status", "value", vr_json_text(arguments, "status")));
    json_array_foreach (json_object_get(arguments, "factDefinitions"), i, fact)
        json_array_append_new(facts, json_pack("{ss ss}", label, vr_json_text(fact, "name"), "value",
                                               vr_argument_expanded(step, fact, "template") ?: ""));
    json_t *card =
        is_adaptive
            ? json_pack("{ss s[{ss s{ss ss s[{ss ss ss}{ss ss sb}{ss so}] so*}}]}", "type", "message",
                        "attachments", "contentType", "application/vnd.microsoft.card.adaptive", "content",
                        "type", "AdaptiveCard", "version", "1.4", "body", "type", "TextBlock", "text", title,
                        "weight", "bolder", "type", "TextBlock", "text", text, "wrap", true, "type",
                        "FactSet", "facts", facts, "actions",
                        link ? json_pack("[{ss ss ss}]", "type", "Action.OpenUrl", "title", "View Build",
                                         "url", link)
                             : NULL)
            : json_pack("{ss ss s[{sb ss ss so}] so*}", "summary",
                        vr_keep(flow, "%s: Build #%" PRId64, job, vr_json_int(flow->start, "number")),
                        "themeColor", *color ? color : "#3479BF", "sections", "markdown", true,
                        "activityTitle", title, "activitySubtitle", text, "facts", facts, "potentialAction",
                        link ? json_pack("[{ss ss ss s[s]}]", "@context", "http://schema.org", "@type",
                                         "ViewAction", "name", "View Build", "target", link)
                             : NULL);
    return post(step, vr_argument_text(arguments, "webhookUrl") ?: "id:teams", card);
}

static VrValue run_mattermost(VrStepCall *step)
{
    const json_t *arguments = step->arguments;
    const char *text = vr_json_text(arguments, "message");
    json_auto_t *channels = vr_split_list(vr_json_str(arguments, "channel"), ",; ");
    for (size_t i = 0; i == 0 || i < json_array_size(channels); i++)
        vr_try(
            post(step, vr_argument_text(arguments, "endpoint") ?: "id:mattermost",
                 json_pack("{ss sO* ss* s[{ss ss* s[{sb ss}]}]}", "text", vr_json_text(arguments, "text"),
                           "channel", json_array_get(channels, i), "icon_url",
                           vr_argument_text(arguments, "icon"), "attachments", "fallback", text, "color",
                           vr_argument_text(arguments, "color"), "fields", "short", false, "value", text)));
    return VR_NULL;
}

/* With none of its switches, it always sends. */
static bool is_due(VrStepCall *step)
{
    static const char *const switches[][2] = {{"notifySuccess", "SUCCESS"},
                                              {"notifyUnstable", "UNSTABLE"},
                                              {"notifyFailure", "FAILURE"},
                                              {"notifyAborted", "ABORTED"},
                                              {"notifyNotBuilt", "NOT_BUILT"}};
    VrResult result = vr_flow_result_seen(step->flow) ?: VR_RESULT_SUCCESS,
             before = vr_flow_previous_result(step->flow);
    bool has_any = vr_json_bool(step->arguments, "notifyBackToNormal");
    if (has_any && result == VR_RESULT_SUCCESS && before && before != result)
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(switches); i++) {
        if (vr_json_bool(step->arguments, switches[i][0]) &&
            vr_str_equal(vr_result_name(result), switches[i][1]))
            return true;
        has_any |= vr_json_bool(step->arguments, switches[i][0]);
    }
    return !has_any;
}

static VrValue run_google_chat(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    if (!is_due(step))
        return VR_NULL;
    vr_env_set(flow, &step->context, "BUILD_STATUS",
               vr_result_name(vr_flow_result_seen(flow) ?: VR_RESULT_SUCCESS));
    const char *text = vr_argument_expanded(step, step->arguments, "message") ?: "";
    json_auto_t *message = vr_str_equal(vr_json_str(step->arguments, "messageFormat"), "card")
                               ? json_loads(text, 0, NULL)
                               : json_pack("{ss}", "text", text);
    if (!json_is_object(message))
        return vr_abort(flow, "the message of a card must be a JSON object");
    if (vr_json_bool(step->arguments, "sameThreadNotification"))
        vr_json_put_str(message, "thread.threadKey",
                        vr_argument_expanded(step, step->arguments, "threadKey")
                            ?: vr_json_text(flow->start, "job"));
    json_auto_t *urls = vr_split_list(vr_json_text(step->arguments, "url"), ",");
    for (size_t i = 0; i < json_array_size(urls); i++)
        vr_try(post(step, json_string_value(json_array_get(urls, i)), json_incref(message)));
    return VR_NULL;
}

static const VrSymbol steps[] = {
    {"discordSend",
     "webhookURL! title link description footer image thumbnail result successful:bool unstable:bool notes "
     "customUsername customAvatarUrl showChangeset:bool enableArtifactsList:bool customFile=",
     0, run_discord, VR_IGNORES({"scmWebUrl", "Varroa does not link commits to a browser"})},
    {"office365ConnectorSend",
     "webhookUrl message status color factDefinitions:[teams-fact] adaptiveCards:bool", 0, run_teams},
    {"mattermostSend", "message! text channel color icon endpoint failOnError:bool", 0, run_mattermost},
    {"googlechatnotification",
     "url! message! messageFormat=simple|card sameThreadNotification:bool threadKey notifySuccess:bool "
     "notifyUnstable:bool notifyFailure:bool notifyAborted:bool notifyNotBuilt:bool notifyBackToNormal:bool",
     0, run_google_chat, VR_IGNORES({"suppressInfoLoggers", "only a failure is logged"})},
    {0},
};
static const VrSymbol facts[] = {{"FactDefinition", "name! template", VR_IS_PLAIN}, {0}};

const VrFamily vr_chat_symbols[] = {
    {VR_STEPS, "step", steps}, {"teams-fact", "Teams fact", facts, .is_directive = true}, {0}};
