/* mail, emailext and the Mailer build step. */
#include <string.h>

#include "jenkinsfile/change_sets.h"
#include "jenkinsfile/objects/objects.h"

#define MAX_ATTACHMENTS 50
#define MAX_ATTACHED_BYTES ((size_t)1 << 20) /* of them all */

static void add_address(json_t *request, const char *field, const char *address)
{
    bool is_copy = g_str_has_prefix(address, "cc:"), is_blind = g_str_has_prefix(address, "bcc:");
    field = is_copy ? "cc" : is_blind ? "bcc" : field;
    address += is_copy || is_blind ? strlen(field) + 1 : 0;
    if (!json_object_get(request, field))
        json_object_set_new(request, field, json_array());
    if (*address && !vr_json_contains(json_object_get(request, field), address))
        json_array_append_new(json_object_get(request, field), json_string(address));
}

/* Addresses are parted by commas, semicolons or spaces, and "Name <address>" is one. */
static void add_addresses(json_t *request, const char *field, const char *text)
{
    json_auto_t *entries = vr_split_list(text, ",;\r\n");
    size_t i, j;
    const json_t *entry, *word;
    json_array_foreach (entries, i, entry) {
        const char *bracket = strchr(json_string_value(entry), '<');
        g_autofree char *inner = bracket ? g_strndup(bracket + 1, strcspn(bracket + 1, ">")) : NULL;
        json_auto_t *words = vr_split_list(inner ?: json_string_value(entry), " \t");
        json_array_foreach (words, j, word)
            add_address(request, field, json_string_value(word));
    }
}

static bool has_recipient(const json_t *request)
{
    return json_array_size(json_object_get(request, "to")) ||
           json_array_size(json_object_get(request, "cc")) ||
           json_array_size(json_object_get(request, "bcc"));
}

static json_t *compose(const json_t *fields)
{
    json_t *request =
        json_pack("{s[] ss ss ss* ss* sb sb}", "to", "subject", vr_json_text(fields, "subject"), "body",
                  vr_json_text(fields, "body"), "from", vr_argument_text(fields, "from"), "replyTo",
                  vr_argument_text(fields, "replyTo"), "html",
                  g_str_has_prefix(vr_json_text(fields, "mimeType"), "text/html"), "attachLog",
                  vr_json_bool(fields, "attachLog"));
    for (const char *const *field = (const char *[]){"to", "cc", "bcc", NULL}; *field; field++)
        add_addresses(request, *field, vr_json_str(fields, *field));
    return request;
}

static VrValue run_mail(VrStepCall *step)
{
    json_auto_t *request = compose(step->arguments);
    if (!has_recipient(request))
        return vr_abort(step->flow,
                        "Email not sent. No recipients of any kind specified ('to', 'cc', 'bcc').");
    return vr_flow_request(step->flow, "mail", json_incref(request), NULL);
}

static const char *build_status(VrFlow *flow)
{
    VrResult result = vr_flow_result_seen(flow), previous = vr_flow_previous_result(flow);
    if (result == VR_RESULT_FAILURE)
        return previous == result ? "Still Failing" : "Failure";
    if (result == VR_RESULT_UNSTABLE)
        return previous == result ? "Still Unstable" : "Unstable";
    if (vr_result_is_worse(result, VR_RESULT_FAILURE))
        return result == VR_RESULT_ABORTED ? "Aborted" : "Not Built";
    return previous == VR_RESULT_FAILURE || previous == VR_RESULT_UNSTABLE ? "Fixed" : "Successful";
}

/* Jenkins' tokens read like variables. The defaults are those that its mail plugin comes with. */
static VrContext with_tokens(VrStepCall *step)
{
    static const char *const tokens[][2] = {
        {"PROJECT_NAME", "$JOB_NAME"},
        {"PROJECT_DISPLAY_NAME", "$JOB_BASE_NAME"},
        {"PROJECT_URL", "$JOB_URL"},
        {"DEFAULT_SUBJECT", "$PROJECT_NAME - Build # $BUILD_NUMBER - $BUILD_STATUS!"},
        {"DEFAULT_CONTENT", "$PROJECT_NAME - Build # $BUILD_NUMBER - $BUILD_STATUS:\n\n"
                            "Check console output at $BUILD_URL to view the results."},
        {"DEFAULT_RECIPIENTS", " "},
        {"DEFAULT_REPLYTO", " "},
    };
    VrFlow *flow = step->flow;
    /* Only the run's variables, so that a bound secret is not mailed by its name. */
    VrContext context = {0};
    vr_env_set(flow, &context, "BUILD_STATUS", build_status(flow));
    json_auto_t *cause = vr_cause_describe(flow, vr_json_str(flow->start, "cause") ?: "UserIdCause",
                                           vr_json_text(flow->start, "user"));
    vr_env_set(flow, &context, "CAUSE", vr_json_text(cause, "shortDescription"));
    vr_env_set(flow, &context, "BUILD_CAUSE", vr_json_text(cause, "shortDescription"));
    for (size_t i = 0; i < G_N_ELEMENTS(tokens); i++) {
        if (!vr_env_get(flow, &context, tokens[i][0]))
            vr_env_set(flow, &context, tokens[i][0], vr_env_expand(flow, &context, tokens[i][1]));
    }
    return context;
}

static bool check_tokens(const json_t *arguments, GError **error)
{
    static const char *const lacking[] = {"BUILD_LOG", "CHANGES",  "SCRIPT",      "JELLY_SCRIPT",
                                          "FILE",      "ENV",      "TEST_COUNTS", "FAILED_TESTS",
                                          "LOG_REGEX", "TEMPLATE", "PROPFILE",    NULL};
    g_autofree char *text = g_strjoin(
        " ", vr_json_text(arguments, "subject"), vr_json_text(arguments, "body"),
        vr_json_text(arguments, "subject." VR_WRITTEN), vr_json_text(arguments, "body." VR_WRITTEN), NULL);
    for (const char *at = text; (at = strchr(at, '$'));) {
        bool is_known = vr_mail_token_is_known(at);
        at += 1 + (at[1] == '{');
        if (is_known)
            continue;
        g_autofree char *token = g_strndup(at, strspn(at, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_"));
        if (g_strv_contains(lacking, token) || g_str_has_prefix(token, "BUILD_LOG_") ||
            g_str_has_prefix(token, "CHANGES_SINCE"))
            return vr_fail(
                error, VR_ERROR_INVALID,
                "Varroa has no token %s, or not with those arguments; remove it, or " VR_ADVICE_JENKINS_CELL,
                token);
    }
    return true;
}

static void add_authors(VrFlow *flow, json_t *request)
{
    json_auto_t *authors = vr_change_authors(flow);
    for (size_t i = 0; i < json_array_size(authors); i++)
        add_address(request, "to", json_string_value(json_array_get(authors, i)) ?: "");
}

static VrValue send_to(VrFlow *flow, json_t *request, bool to_authors, bool to_requestor)
{
    if (to_authors)
        add_authors(flow, request);
    const char *requestor =
        vr_json_str(flow->start, "userProfile.email") ?: vr_json_text(flow->start, "user");
    if (to_requestor && strchr(requestor, '@'))
        add_address(request, "to", requestor);
    if (has_recipient(request))
        return vr_flow_request(flow, "mail", json_incref(request), NULL);
    vr_say(flow, "An attempt to send an e-mail to empty list of recipients, ignored.");
    return VR_NULL;
}

/* As in Jenkins, the mail goes without what cannot be attached. */
static VrValue attach_files(VrFlow *flow, const char *patterns, json_t *request)
{
    if (!flow->branch->context.agent.handle) {
        vr_say(flow, "ERROR: no file is attached, since the step is not on a node");
        return VR_NULL;
    }
    json_auto_t *paths = NULL, *attachments = json_array();
    vr_try(vr_flow_request(flow, "find", vr_files_request(flow, patterns, NULL, true), &paths));
    size_t room = MAX_ATTACHED_BYTES, i;
    for (i = 0; i < MIN(json_array_size(paths), MAX_ATTACHMENTS); i++) {
        const char *path = json_string_value(json_array_get(paths, i)) ?: "";
        g_autoptr(GBytes) bytes = NULL;
        VrValue outcome = vr_flow_read_file(flow, path, &bytes);
        if (vr_is_interruption(outcome))
            return outcome;
        if (!bytes || g_bytes_get_size(bytes) > room) {
            vr_say(flow, "%s is not attached: %s", path,
                   bytes ? "a mail's files take at most 1 MiB" : vr_error_text(flow, outcome));
            continue;
        }
        room -= g_bytes_get_size(bytes);
        g_autofree char *name = g_path_get_basename(path);
        g_autofree char *encoded = g_base64_encode(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
        json_array_append_new(attachments, json_pack("{ss ss}", "name", name, "bytes", encoded));
    }
    if (i < json_array_size(paths))
        vr_say(flow, "Only the first %d files are attached", MAX_ATTACHMENTS);
    json_object_set(request, "attachments", attachments);
    return VR_NULL;
}

/* Jenkins names the file for the mail's trigger, which for a step is "Always". */
static VrValue save_body(VrFlow *flow, const json_t *request)
{
    if (!flow->branch->context.agent.handle) {
        vr_say(flow, "The mail is not saved, since the step is not on a node");
        return VR_NULL;
    }
    const char *body = vr_json_text(request, "body");
    const char *name = vr_keep(flow, "Always-%" PRId64 ".%s", vr_json_int(flow->start, "number"),
                               vr_json_bool(request, "html") ? "html" : "txt");
    return vr_flow_write_file(flow, name, body, strlen(body), false);
}

/* A notifier that cannot send does not fail the build. */
static VrValue notify(VrStepCall *step, json_t *fields, bool to_authors, bool to_requestor)
{
    VrContext tokens = with_tokens(step);
    for (const char *const *key = (const char *[]){"to", "from", "replyTo", "subject", "body", NULL}; *key;
         key++) {
        g_autofree char *text = g_strdup(vr_value_text(
            step->groovy, vr_try(vr_mail_tokens_expand(step->flow, &tokens, vr_json_text(fields, *key)))));
        vr_json_put_str(fields, *key, vr_str_equal(*key, "body") ? text : g_strstrip(text));
    }
    json_auto_t *request = compose(fields);
    const char *patterns = vr_env_expand(step->flow, &tokens, vr_json_text(fields, "attachmentsPattern"));
    VrValue outcome = *patterns ? attach_files(step->flow, patterns, request) : VR_NULL;
    if (!vr_thrown(outcome) && vr_json_bool(fields, "saveOutput"))
        outcome = save_body(step->flow, request);
    if (!vr_thrown(outcome))
        outcome = send_to(step->flow, request, to_authors, to_requestor);
    if (!vr_can_catch(outcome) || vr_is_interruption(outcome))
        return outcome;
    vr_say(step->flow, "ERROR: the mail was not sent: %s", vr_error_text(step->flow, outcome));
    return VR_NULL;
}

static VrValue run_emailext(VrStepCall *step)
{
    bool to_authors = false, to_requestor = false;
    size_t i;
    const json_t *provider;
    json_array_foreach (json_object_get(step->arguments, "recipientProviders"), i, provider) {
        bool is_requestor = vr_symbol_is(provider, "requestor") || vr_symbol_is(provider, "buildUser");
        to_requestor |= is_requestor;
        to_authors |= !is_requestor;
    }
    return notify(step, step->arguments, to_authors, to_requestor);
}

static VrValue run_mailer(VrStepCall *step)
{
    VrResult result = vr_flow_result_seen(step->flow) ?: VR_RESULT_SUCCESS,
             previous = vr_flow_previous_result(step->flow);
    bool was_bad = previous == VR_RESULT_FAILURE || previous == VR_RESULT_UNSTABLE;
    bool is_repeat = previous == VR_RESULT_UNSTABLE &&
                     !vr_argument_unless_false(step->arguments, "notifyEveryUnstableBuild");
    const char *news = result == VR_RESULT_FAILURE                  ? "Build failed"
                       : result == VR_RESULT_UNSTABLE && !is_repeat ? "Build is unstable"
                       : result == VR_RESULT_SUCCESS && was_bad     ? "Build is back to normal"
                                                                    : NULL;
    if (!news)
        return VR_NULL;
    json_auto_t *fields =
        json_pack("{ss ss+ ss}", "to", vr_json_text(step->arguments, "recipients"), "subject", news,
                  ": $JOB_NAME #$BUILD_NUMBER", "body", "See <$BUILD_URL>");
    return notify(step, fields, vr_json_bool(step->arguments, "sendToIndividuals"), false);
}

static const VrSymbol steps[] = {
    {"mail", "subject! body!:text-or-null to cc bcc from replyTo mimeType charset=UTF-8|", 0, run_mail},
    {"emailext",
     "subject! body! to from replyTo mimeType attachLog:bool recipientProviders:[recipient] "
     "attachmentsPattern saveOutput:bool",
     0, run_emailext, check_tokens, VR_IGNORES({"compressLog", "the log is attached as text"})},
    {0},
};

static const VrSymbol providers[] = {
    {"requestor", "", .class = "RequesterRecipientProvider"},
    {"buildUser", "", .class = "BuildUserRecipientProvider"},
    {"developers", "", .class = "DevelopersRecipientProvider"},
    {"culprits", "", .class = "CulpritsRecipientProvider"},
    {0},
};

static const VrSymbol builders[] = {
    {"Mailer", "recipients! notifyEveryUnstableBuild:bool sendToIndividuals:bool", 0, run_mailer},
    {0},
};

const VrFamily vr_mail_symbols[] = {
    {VR_STEPS, "step", steps},
    {"recipient", "recipient provider", providers},
    {"builder", "build step", builders, .is_directive = true},
    {0},
};
