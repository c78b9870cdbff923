/* What a quality gate needs of a finding: whether it counts, how severe it is, and how to know it again. */
#include <string.h>

#include "sink.h"
#include "varroa/base/text.h"

typedef struct {
    GRegex *expression;
    char *property;
    bool includes;
} Filter;

static void filter_free(void *data)
{
    g_autofree Filter *filter = data;
    g_regex_unref(filter->expression);
    g_free(filter->property);
}

static GRegex *compile(const char *pattern, GError **error)
{
    g_autofree char *limited = g_strconcat(VR_MATCH_LIMIT, pattern, NULL);
    GRegex *expression = g_regex_new(limited, G_REGEX_DOTALL, 0, NULL);
    if (!expression)
        vr_error_set(error, VR_ERROR_INVALID, "\"%.200s\" is not a regular expression", pattern);
    return expression;
}

bool vr_report_check_filter(const char *pattern, GError **error)
{
    g_autoptr(GRegex) expression = compile(pattern, error);
    return expression != NULL;
}

GPtrArray *vr_filters_new(const json_t *described)
{
    GPtrArray *filters = g_ptr_array_new_with_free_func(filter_free);
    for (size_t i = 0; i < MIN(json_array_size(described), VR_REPORT_MAX_FILTERS); i++) {
        const json_t *each = json_array_get(described, i);
        Filter filter = {compile(vr_json_text(each, "pattern"), NULL), NULL, vr_json_bool(each, "includes")};
        if (!filter.expression)
            continue;
        filter.property = g_strdup(vr_json_text(each, "property"));
        g_ptr_array_add(filters, g_memdup2(&filter, sizeof filter));
    }
    return filters;
}

static bool finds(const Filter *filter, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text ?: "", (gssize)strnlen(text ?: "", VR_MAX_MESSAGE_BYTES));
    return g_regex_match(filter->expression, valid, 0, NULL);
}

static bool matches(const VrSink *sink, const Filter *filter, const VrReportFinding *finding)
{
    if (vr_str_equal(filter->property, "Message"))
        return finds(filter, finding->message);
    if (vr_str_equal(filter->property, "Category"))
        return finds(filter, finding->category);
    if (vr_str_equal(filter->property, "Type"))
        return finds(filter, finding->rule);
    /* Jenkins has the whole path, so most patterns expect a "/" before the first directory. */
    g_autofree char *whole = sink->workspace && !vr_sink_is_absolute(finding->file)
                                 ? g_strconcat(sink->workspace, "/", finding->file, NULL)
                                 : NULL;
    return finds(filter, finding->file) || (whole && finds(filter, whole));
}

bool vr_finding_passes(const VrSink *sink, const VrReportFinding *finding)
{
    bool has_includes = false, is_included = false;
    for (guint i = 0; sink->filters && i < sink->filters->len; i++) {
        const Filter *filter = sink->filters->pdata[i];
        bool found = matches(sink, filter, finding);
        if (found && !filter->includes)
            return false;
        has_includes |= filter->includes;
        is_included |= found;
    }
    return is_included || !has_includes;
}

/* The first letter of Jenkins' ERROR, HIGH, NORMAL or LOW. */
static char severity_of(const VrReportFinding *finding)
{
    const char *word = finding->priority ?: "";
    int lines = finding->region.end_line - finding->region.start_line + 1;
    if (vr_str_equal(finding->tool, "CPD") && !*word)
        return "LNH"[(lines >= 25) + (lines >= 50)];
    if (vr_str_equal(finding->tool, "PMD") && g_ascii_isdigit(*word))
        return "HNL"[(*word >= '3') + (*word >= '5')];
    if (g_ascii_isdigit(*word))
        return "HNL"[(*word >= '2') + (*word >= '3')];
    if (strcasestr(word, "error") || strcasestr(word, "fatal"))
        return 'E';
    if (strcasestr(word, "high"))
        return 'H';
    return !*word || strcasestr(word, "warn") || strcasestr(word, "normal") ? 'N' : 'L';
}

void vr_finding_mark(VrSink *sink, const VrReportFinding *finding)
{
    if (sink->marks->len >= VR_REPORT_MAX_MARKS * VR_REPORT_MARK_BYTES)
        return;
    /* Numbers are left out, since a message may name a line, and lines move. */
    g_autoptr(GString) identity = g_string_new(NULL);
    g_string_printf(identity, "%s\n%s\n%s\n", finding->file ?: "", finding->rule ?: "",
                    finding->category ?: "");
    g_autofree char *message = vr_sink_text(sink, finding->message, VR_MAX_MESSAGE_BYTES);
    if (sink->workspace)
        g_string_replace(g_string_append(identity, message), sink->workspace, "", 0);
    else
        g_string_append(identity, message);
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    size_t named = strlen(finding->file ?: "") + strlen(finding->rule ?: "");
    for (size_t i = 0; i < identity->len; i++) {
        if (i <= named || !g_ascii_isdigit(identity->str[i]))
            g_checksum_update(checksum, (const guchar *)identity->str + i, 1);
    }
    g_string_append_printf(sink->marks, "%c%.*s", severity_of(finding), VR_REPORT_MARK_BYTES - 1,
                           g_checksum_get_string(checksum));
}
