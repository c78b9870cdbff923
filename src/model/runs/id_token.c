#include "varroa/model/id_token.h"

#include <string.h>

#include "varroa/base/text.h"
#include "varroa/model/pipeline.h"

#define MAX_AUDIENCE_BYTES 512

bool vr_check_audience(const char *text, GError **error)
{
    size_t length = 0;
    while (g_ascii_isgraph(text[length]))
        length++;
    return (length > 0 && length <= MAX_AUDIENCE_BYTES && !text[length]) ||
           vr_fail(error, VR_ERROR_INVALID,
                   "an audience is 1 to %d ASCII characters with no blank, such as sts.amazonaws.com",
                   MAX_AUDIENCE_BYTES);
}

/* From what the operator asked for and the cell found, never from a variable. NULL for a bare commit. */
static char *full_ref(const VrRunSpec *spec, const VrRunStatus *status)
{
    const char *asked = vr_json_text(json_array_get(spec->repositories, 0), "ref");
    const json_t *found = json_array_get(status->repositories, 0);
    if (g_str_has_prefix(asked, "refs/") && !strchr(asked, '*'))
        return g_strdup(asked);
    if (vr_json_str(found, "tag"))
        return g_strconcat("refs/tags/", vr_json_str(found, "tag"), NULL);
    return vr_json_str(found, "branch") ? g_strconcat("refs/heads/", vr_json_str(found, "branch"), NULL)
                                        : NULL;
}

/* No part can hold a ":", or a character that a policy takes for a wildcard. */
static void add_part(GString *subject, const char *part)
{
    g_string_append_uri_escaped(g_string_append_c(subject, ':'), part, "/", FALSE);
}

static void describe_source(const VrRunSpec *spec, const VrRunStatus *status, json_t *claims,
                            GString *subject)
{
    const char *commit = vr_run_status_commit(status);
    g_autofree char *ref = full_ref(spec, status), *name = NULL;
    VrJobKind kind = ref ? vr_ref_classify(ref, &name) : VR_JOB_NONE;
    const char *type = ref ? "ref" : "commit";
    if (kind == VR_JOB_BRANCH)
        type = "branch";
    else if (kind == VR_JOB_TAG)
        type = "tag";
    else if (kind == VR_JOB_CHANGE)
        type = "pull_request";
    add_part(subject, type);
    add_part(subject, name ?: ref ?: commit ?: "");
    vr_json_put_str(claims, "ref", ref);
    vr_json_put_str(claims, "ref_type", type);
    vr_json_put_str(claims, "commit", commit);
    vr_json_put_str(claims, "repository", vr_json_str(json_array_get(spec->repositories, 0), "url"));
}

json_t *vr_id_token_claims(const VrRunSpec *spec, const VrRunStatus *status, bool is_protected,
                           const char *audience, GError **error)
{
    if (vr_trigger_is_fork(&spec->trigger)) {
        vr_fail(
            error, VR_ERROR_FORBIDDEN,
            "a pull request from a fork gets no ID token; push its commits to a branch of the repository");
        return NULL;
    }
    if (!vr_check_audience(audience, error))
        return NULL;
    const char *kind = spec->command ? "command" : "script";
    is_protected &= status->pipeline != NULL;
    if (status->pipeline)
        kind = is_protected ? "protected" : "pipeline";
    json_t *claims = json_pack("{ss ss ss sb ss* ss sI}", "aud", audience, "team", status->tenant, "kind",
                               kind, "protected", is_protected, "pipeline", status->pipeline, "run_id",
                               status->id, "run_number", (json_int_t)status->number);
    /* The kind is first, so that no name that somebody chooses can stand in its place. */
    g_autoptr(GString) subject = g_string_new(kind);
    add_part(subject, status->tenant);
    if (status->pipeline)
        add_part(subject, status->pipeline);
    if (status->pipeline && json_array_size(spec->repositories) > 0)
        describe_source(spec, status, claims, subject);
    vr_json_put_str(claims, "sub", subject->str);
    return claims;
}
