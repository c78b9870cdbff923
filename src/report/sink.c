#include "sink.h"

#include <string.h>

#include "decode.h"

#define ELLIPSIS "..."

static char *without_controls(const char *text)
{
    char *plain = g_utf8_make_valid(text, -1), *out = plain;
    for (const char *at = plain; *at; at++) {
        if (*at == '\033')
            at += vr_escape_length(at + 1);
        else if (!g_ascii_iscntrl(*at) || *at == '\n' || *at == '\t')
            *out++ = *at;
    }
    *out = '\0';
    return plain;
}

char *vr_sink_text(const VrSink *sink, const char *text, size_t limit)
{
    if (!text || !*text)
        return g_strdup("");
    /* Colours go first, since one may be in the middle of a secret. */
    g_autofree char *whole = without_controls(text);
    if (sink->scrub) {
        g_autofree char *scrubbed = sink->scrub(sink->data, whole);
        g_free(whole);
        whole = g_utf8_make_valid(scrubbed, -1);
    }
    if (strlen(g_strstrip(whole)) > limit)
        memcpy(g_utf8_find_prev_char(whole, whole + limit - strlen(ELLIPSIS) + 1), ELLIPSIS, sizeof ELLIPSIS);
    return g_strdup(whole);
}

char *vr_sink_path(const VrSink *sink, const char *path)
{
    g_autofree char *canonical = NULL;
    if (path && *path == '/' && sink->workspace && strlen(path) <= VR_MAX_DIRECTORY_BYTES) {
        canonical = g_canonicalize_filename(path, "/");
        size_t length = sink->workspace[1] ? strlen(sink->workspace) : 0;
        if (strncmp(canonical, sink->workspace, length) == 0 && canonical[length] == '/')
            path = canonical + length + 1;
    }
    while (path && strncmp(path, "./", 2) == 0)
        path += 1 + strspn(path + 1, "/");
    return vr_sink_text(sink, path, VR_MAX_NAME_BYTES);
}

static void put_text(const VrSink *sink, json_t *item, const char *key, const char *text, size_t limit)
{
    g_autofree char *kept = vr_sink_text(sink, text, limit);
    if (*kept)
        json_object_set_new(item, key, json_string(kept));
}

static void put_position(json_t *item, const char *key, int position)
{
    if (position > 0)
        json_object_set_new(item, key, json_integer(position));
}

void vr_sink_test(VrSink *sink, const VrTestResult *test)
{
    const char *status = test->rank == VR_RANK_FAILED    ? "FAILED"
                         : test->rank == VR_RANK_SKIPPED ? "SKIPPED"
                                                         : "PASSED";
    json_t *item =
        json_pack("{s:s, s:s, s:s}", "name", "(unnamed)", "status", status, "report", sink->report);
    put_text(sink, item, "name", test->name, VR_MAX_NAME_BYTES);
    if (test->duration_ms >= 0)
        json_object_set_new(item, "durationMs", json_integer(test->duration_ms));
    put_text(sink, item, "message", test->message, VR_MAX_MESSAGE_BYTES);
    put_text(sink, item, "details", test->details, VR_MAX_DETAILS_BYTES);
    if (json_equal(json_object_get(item, "message"), json_object_get(item, "details")))
        json_object_del(item, "details");
    vr_listing_add(sink->listing, test->rank, item);
}

void vr_sink_finding(VrSink *sink, const VrFinding *finding)
{
    json_t *item =
        json_pack("{s:s, s:s, s:s, s:s}", "tool", "", "report", sink->report, "file", "", "message", "");
    put_text(sink, item, "tool", finding->tool, VR_MAX_LABEL_BYTES);
    put_text(sink, item, "file", finding->file, VR_MAX_NAME_BYTES);
    put_text(sink, item, "message", finding->message, VR_MAX_MESSAGE_BYTES);
    put_position(item, "startLine", finding->region.start_line);
    put_position(item, "endLine", finding->region.end_line);
    put_position(item, "startColumn", finding->region.start_column);
    put_position(item, "endColumn", finding->region.end_column);
    put_text(sink, item, "rule", finding->rule, VR_MAX_LABEL_BYTES);
    put_text(sink, item, "category", finding->category, VR_MAX_LABEL_BYTES);
    put_text(sink, item, "priority", finding->priority, VR_MAX_LABEL_BYTES);
    vr_listing_add(sink->listing, VR_RANK_FINDING, item);
}
