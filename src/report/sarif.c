#include "sarif.h"

#include <string.h>

#include "lax_json.h"
#include "varroa/base/text.h"

#define FORMAT "SARIF"
#define MAX_BASES 8
#define HEAD_BYTES 4096

/* Any number of results may point at one long text, so each is worked on once. */
typedef struct {
    VrSink *sink;
    const json_t *doc;
    json_t *rules;     /* by id */
    GHashTable *texts; /* from a JSON string to what is kept of it */
    GHashTable *files; /* from an artifactLocation to its path */
} Run;

static const char *kept(Run *run, const json_t *string)
{
    if (json_string_length(string) == 0)
        return NULL;
    char *text = g_hash_table_lookup(run->texts, string);
    if (!text) {
        text = vr_sink_text(run->sink, json_string_value(string), VR_MAX_MESSAGE_BYTES);
        g_hash_table_insert(run->texts, (void *)string, text);
    }
    return text;
}

static const char *kept_at(Run *run, const json_t *doc, const char *path)
{
    return kept(run, vr_json_at(doc, path));
}

/* -1 unless it is a number that fits, which may be in quotes. */
static int number_at(const json_t *doc, const char *path)
{
    const json_t *value = vr_json_at(doc, path);
    int64_t written;
    if (vr_text_to_int(json_string_value(value), 0, G_MAXINT, &written))
        return (int)written;
    double number = json_is_number(value) ? json_number_value(value) : -1;
    return number >= 0 && number <= G_MAXINT ? (int)number : -1;
}

static const json_t *element_at(const json_t *array, int index)
{
    return index < 0 ? NULL : json_array_get(array, (size_t)index);
}

static const json_t *member(const json_t *object, const char *key)
{
    return key && strnlen(key, VR_MAX_NAME_BYTES) < VR_MAX_NAME_BYTES ? json_object_get(object, key) : NULL;
}

static void index_rules(Run *run, const json_t *component)
{
    size_t index;
    json_t *rule, *rules = vr_json_at(component, "rules");
    json_array_foreach (rules, index, rule) {
        const char *id = vr_json_str(rule, "id");
        if (id && !json_object_get(run->rules, id))
            json_object_set(run->rules, id, rule);
    }
}

static char *resolved_uri(const Run *run, const json_t *location)
{
    char *uri = g_strdup(vr_json_text(location, "uri"));
    for (int i = 0; i < MAX_BASES && *uri && *uri != '/' && !g_uri_peek_scheme(uri); i++) {
        location = member(vr_json_at(run->doc, "originalUriBaseIds"), vr_json_str(location, "uriBaseId"));
        size_t length = json_string_length(vr_json_at(location, "uri"));
        if (length == 0 || length > VR_MAX_DIRECTORY_BYTES)
            break;
        const char *base = vr_json_text(location, "uri");
        g_autofree char *relative = uri;
        uri = g_strconcat(base, base[length - 1] == '/' ? "" : "/", relative, NULL);
    }
    return uri;
}

static const char *file_of(Run *run, const json_t *location)
{
    if (!vr_json_str(location, "uri"))
        location = vr_json_at(element_at(vr_json_at(run->doc, "artifacts"), number_at(location, "index")),
                              "location");
    char *file = g_hash_table_lookup(run->files, location);
    if (file)
        return file;
    g_autofree char *uri = resolved_uri(run, location);
    const char *path = uri;
    if (g_ascii_strncasecmp(path, "file:", strlen("file:")) == 0) {
        path += strlen("file:");
        if (g_str_has_prefix(path, "//localhost/"))
            path += strlen("//localhost");
        else if (g_str_has_prefix(path, "//")) /* some tools put "file://" before a relative path */
            path += strlen("//");
    }
    g_autofree char *unescaped = g_uri_unescape_string(path, NULL);
    path = unescaped ?: path;
    /* A URI has a slash before a drive's letter. */
    if (path[0] == '/' && path[1] != '/' && vr_sink_is_absolute(path + 1))
        path++;
    file = vr_sink_path(run->sink, path);
    g_hash_table_insert(run->files, (void *)location, file);
    return file;
}

/* Puts the @arguments in place of {0}, {1} and so on. */
static char *filled(Run *run, const char *pattern, const json_t *arguments)
{
    GString *out = g_string_new(NULL);
    for (const char *at = pattern; *at && out->len <= (size_t)2 * VR_MAX_MESSAGE_BYTES; at++) {
        size_t digits = *at == '{' ? strspn(at + 1, G_CSET_DIGITS) : 0;
        const json_t *argument = digits > 0 && at[digits + 1] == '}'
                                     ? json_array_get(arguments, g_ascii_strtoull(at + 1, NULL, 10))
                                     : NULL;
        if (argument) {
            g_string_append(out, kept(run, argument) ?: "");
            at += digits + 1;
        } else {
            g_string_append_c(out, *at);
            at += (*at == '{' || *at == '}') && at[1] == *at;
        }
    }
    return g_string_free(out, FALSE);
}

static char *message_of(Run *run, const json_t *message, const json_t *rule, const json_t *component)
{
    const json_t *arguments = vr_json_at(message, "arguments");
    const char *id = vr_json_str(message, "id"), *text = kept_at(run, message, "text");
    /* Tools that have no arguments do not double their braces. */
    if (text && json_array_size(arguments) == 0)
        return g_strdup(text);
    const json_t *shared = member(vr_json_at(rule, "messageStrings"), id)
                               ?: member(vr_json_at(component, "globalMessageStrings"), id);
    text = text ?: kept_at(run, shared, "text");
    if (text)
        return filled(run, text, arguments);
    return g_strdup(kept_at(run, message, "markdown") ?: kept_at(run, rule, "shortDescription.text"));
}

static bool is_finding(const json_t *result)
{
    const char *kind = vr_json_str(result, "kind");
    if (!json_is_object(result) || vr_str_equal(kind, "pass") || vr_str_equal(kind, "notApplicable") ||
        vr_str_equal(vr_json_str(result, "baselineState"), "absent"))
        return false;
    size_t index;
    json_t *suppression, *suppressions = vr_json_at(result, "suppressions");
    json_array_foreach (suppressions, index, suppression) {
        if (!vr_str_equal(vr_json_str(suppression, "status") ?: "accepted", "accepted"))
            return true;
    }
    return json_array_size(suppressions) == 0;
}

static void list_result(Run *run, const json_t *result)
{
    const json_t *component =
        element_at(vr_json_at(run->doc, "tool.extensions"), number_at(result, "rule.toolComponent.index"))
            ?: vr_json_at(run->doc, "tool.driver");
    const json_t *id = vr_json_at(result, "ruleId") ?: vr_json_at(result, "rule.id");
    int index = MAX(number_at(result, "ruleIndex"), number_at(result, "rule.index"));
    const json_t *rule =
        element_at(vr_json_at(component, "rules"), index) ?: member(run->rules, json_string_value(id));
    const json_t *place = vr_json_at(json_array_get(vr_json_at(result, "locations"), 0), "physicalLocation");
    bool is_fault = vr_str_equal(vr_json_str(result, "kind") ?: "fail", "fail");
    const char *usual_level =
        is_fault ? kept_at(run, rule, "defaultConfiguration.level") ?: "warning" : "none";
    g_autofree char *message = message_of(run, vr_json_at(result, "message"), rule, component);
    VrReportFinding finding = {
        .tool = kept_at(run, run->doc, "tool.driver.name") ?: FORMAT,
        .file = file_of(run, vr_json_at(place, "artifactLocation") ?: vr_json_at(result, "analysisTarget")),
        .rule = kept(run, id) ?: kept_at(run, rule, "id"),
        .category = kept_at(run, rule, "properties.category") ?: kept_at(run, rule, "properties.kind"),
        .priority = kept_at(run, result, "level") ?: usual_level,
        .region = {number_at(place, "region.startLine"), number_at(place, "region.endLine"),
                   number_at(place, "region.startColumn"), number_at(place, "region.endColumn")},
    };
    finding.message = message ?: finding.rule;
    /* A finding with no line, such as one in a dependency, may have its identity only here. */
    json_auto_t *marks =
        json_pack("[O? O? O? O?]", vr_json_at(result, "locations"), vr_json_at(result, "message"),
                  vr_json_at(result, "fingerprints"), vr_json_at(result, "partialFingerprints"));
    g_autofree char *particulars = vr_json_dump(marks, JSON_COMPACT);
    finding.particulars = particulars;
    vr_sink_finding(run->sink, &finding);
}

static void read_run(VrSink *sink, const json_t *doc)
{
    json_auto_t *rules = json_object();
    g_autoptr(GHashTable) texts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) files = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    Run run = {sink, doc, rules, texts, files};
    size_t index;
    json_t *each, *extensions = vr_json_at(doc, "tool.extensions"), *results = vr_json_at(doc, "results");
    index_rules(&run, vr_json_at(doc, "tool.driver"));
    json_array_foreach (extensions, index, each)
        index_rules(&run, each);
    json_array_foreach (results, index, each) {
        if (is_finding(each))
            list_result(&run, each);
    }
}

static bool has_error(const json_t *notifications)
{
    for (size_t i = 0; i < json_array_size(notifications); i++) {
        if (vr_str_equal(vr_json_str(json_array_get(notifications, i), "level"), "error"))
            return true;
    }
    return false;
}

/* Some tools call a run unsuccessful because it has results, and some leave out an empty list of them. */
static bool has_finished(const json_t *run)
{
    const json_t *results = vr_json_at(run, "results"), *invocations = vr_json_at(run, "invocations");
    bool succeeded = false;
    for (size_t i = 0; i < json_array_size(invocations); i++) {
        const json_t *invocation = json_array_get(invocations, i);
        const json_t *success = vr_json_at(invocation, "executionSuccessful");
        if (json_is_false(success) && (json_array_size(results) == 0 ||
                                       has_error(vr_json_at(invocation, "toolExecutionNotifications"))))
            return false;
        succeeded |= json_is_true(success);
    }
    return json_is_array(results) || succeeded;
}

/* For a file that cannot be parsed. */
static bool starts_as_sarif(const char *text)
{
    g_autofree char *head = g_strndup(text, HEAD_BYTES);
    return strstr(head, "\"runs\"") && (strcasestr(head, "sarif") || strstr(head, "\"2.1.0\""));
}

const char *vr_sarif_read(VrSink *sink, char *text, bool expected, GError **error)
{
    json_auto_t *doc = vr_lax_json_parse(text, expected || starts_as_sarif(text) ? error : NULL);
    const json_t *runs = vr_json_at(doc, "runs");
    bool has_schema = strcasestr(vr_json_text(doc, "$schema"), "sarif");
    bool current = g_str_has_prefix(vr_json_text(doc, "version"), "2.1.");
    const json_t *first = element_at(runs, 0);
    bool has_run = vr_json_at(first, "tool.driver") ||
                   vr_json_at(element_at(vr_json_at(first, "results"), 0), "message.text");
    if (!runs || !(has_schema || (current && json_is_array(runs)) || has_run))
        return NULL;
    if (!current && vr_json_at(doc, "version")) {
        vr_error_set(error, VR_ERROR_INVALID, "version: only SARIF 2.1.0 is read; have the tool write that");
        return NULL;
    }
    if (!json_is_array(runs)) {
        vr_error_set(error, VR_ERROR_INVALID, "runs: must be a list; the tool may have failed to start");
        return NULL;
    }
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *run = json_array_get(runs, i), *results = vr_json_at(run, "results");
        if (!json_is_object(run) || (results && !json_is_array(results) && !json_is_null(results))) {
            vr_error_set(error, VR_ERROR_INVALID, "runs[%zu]: must be a mapping with a list of results", i);
            return NULL;
        }
        if (vr_json_at(run, "externalPropertyFileReferences.results")) {
            vr_error_set(error, VR_ERROR_INVALID,
                         "runs[%zu]: its results are in other files; have the tool write one", i);
            return NULL;
        }
        if (!has_finished(run)) {
            vr_error_set(error, VR_ERROR_INVALID,
                         "runs[%zu]: the tool did not finish its analysis; see its output", i);
            return NULL;
        }
        read_run(sink, run);
    }
    return FORMAT;
}
