#include "varroa/forge/filter.h"

#include <string.h>

#include "varroa/base/text.h"
#include "varroa/model/glob.h"

#define HEADS "refs/heads/"

typedef bool (*Test)(const char *item, const json_t *subject);

static bool is_occasion(const json_t *event, const char *occasion)
{
    return vr_str_equal(vr_json_str(event, "occasion"), occasion);
}

bool vr_event_is_ordinary(const json_t *event)
{
    return !vr_json_at(event, "occasion") || is_occasion(event, "open") || is_occasion(event, "update");
}

static bool keep_out(GError **error, const char *setting)
{
    return vr_fail(error, VR_ERROR_INVALID, "the gitlab trigger's %s leaves it out", setting);
}

/* Whether @test holds for an item of @list, which has commas between them; or @if_empty. */
static bool any_item(const char *list, Test test, const json_t *subject, bool if_empty)
{
    g_auto(GStrv) items = g_strsplit(list, ",", -1);
    bool is_empty = true;
    for (char **item = items; *item; item++) {
        if (!*g_strstrip(*item))
            continue;
        if (test(*item, subject))
            return true;
        is_empty = false;
    }
    return is_empty && if_empty;
}

static bool is_among(const char *label, const json_t *labels)
{
    return vr_json_contains(labels, label);
}

static bool matches_pattern(const char *pattern, const json_t *branch)
{
    g_autoptr(VrGlob) glob = vr_glob_from_ant(pattern, false);
    return glob && vr_glob_matches(glob, json_string_value(branch));
}

/* The limit keeps a team's expression from holding up the operator. */
static bool matches_regex(const char *regex, const char *branch)
{
    g_autofree char *whole = g_strconcat("(*LIMIT_MATCH=50000)\\A(?:", regex, ")\\z", NULL);
    return !*regex || g_regex_match_simple(whole, branch, G_REGEX_RAW, 0);
}

static bool is_forced_by_label(const json_t *filter, const json_t *event)
{
    return any_item(vr_json_text(filter, "labelsThatForcesBuildIfAdded"), is_among,
                    json_object_get(event, "addedLabels"), false);
}

static bool require(const json_t *filter, const char *setting, bool by_default, GError **error)
{
    const json_t *value = json_object_get(filter, setting);
    return (value ? json_is_true(value) : by_default) || keep_out(error, setting);
}

static bool check_occasion(const json_t *filter, const json_t *event, GError **error)
{
    const char *on_push = vr_json_str(filter, "triggerOpenMergeRequestOnPush");
    if (is_occasion(event, "merge"))
        return require(filter, "triggerOnAcceptedMergeRequest", false, error);
    if (is_occasion(event, "approve"))
        return require(filter, "triggerOnApprovedMergeRequest", false, error);
    if (!vr_json_at(event, "change"))
        return require(filter, "triggerOnPush", true, error);
    if (is_occasion(event, "edit") && vr_json_bool(filter, "triggerOnlyIfNewCommitsPushed") &&
        !vr_json_bool(event, "wasDraft") && !is_forced_by_label(filter, event))
        return keep_out(error, "triggerOnlyIfNewCommitsPushed");
    if (on_push && (is_occasion(event, "update") || is_occasion(event, "edit")))
        return !vr_str_equal(on_push, "never") || keep_out(error, "triggerOpenMergeRequestOnPush");
    return require(filter, "triggerOnMergeRequest", true, error);
}

static bool check_pull_request(const json_t *filter, const json_t *event, GError **error)
{
    const json_t *labels = json_object_get(event, "labels");
    if (vr_json_bool(event, "draft") && vr_json_bool(filter, "skipWorkInProgressMergeRequest"))
        return keep_out(error, "skipWorkInProgressMergeRequest");
    if (any_item(vr_json_text(filter, "mergeRequestLabelFilterConfig.exclude"), is_among, labels, false) ||
        !any_item(vr_json_text(filter, "mergeRequestLabelFilterConfig.include"), is_among, labels, true))
        return keep_out(error, "mergeRequestLabelFilterConfig");
    return true;
}

/* A tag goes by its full name. Without a type, whichever filters are written hold. */
static bool check_branches(const json_t *filter, const json_t *event, GError **error)
{
    const char *type = vr_json_str(filter, "branchFilterType"), *ref = vr_json_text(event, "ref");
    const char *pushed = g_str_has_prefix(ref, HEADS) ? ref + strlen(HEADS) : ref;
    const char *source = vr_json_str(event, "change.branch") ?: vr_json_str(event, "sourceBranch") ?: pushed;
    json_auto_t *target = json_string(vr_json_str(event, "change.target") ?: pushed);
    bool by_name = !type || vr_str_equal(type, "NameBasedFilter");
    bool by_regex = !type || vr_str_equal(type, "RegexBasedFilter");
    if (by_name && any_item(vr_json_text(filter, "excludeBranchesSpec"), matches_pattern, target, false))
        return keep_out(error, "excludeBranchesSpec");
    if (by_name && !any_item(vr_json_text(filter, "includeBranchesSpec"), matches_pattern, target, true))
        return keep_out(error, "includeBranchesSpec");
    if (by_regex && !matches_regex(vr_json_text(filter, "sourceBranchRegex"), source))
        return keep_out(error, "sourceBranchRegex");
    if (by_regex && !matches_regex(vr_json_text(filter, "targetBranchRegex"), json_string_value(target)))
        return keep_out(error, "targetBranchRegex");
    return true;
}

bool vr_filter_passes(const json_t *filter, const json_t *event, GError **error)
{
    bool is_pull_request = vr_json_at(event, "change") || is_occasion(event, "merge");
    if (!check_occasion(filter, event, error) ||
        (is_pull_request && !check_pull_request(filter, event, error)))
        return false;
    if (vr_json_bool(event, "asksToSkip") && !json_is_false(json_object_get(filter, "ciSkip")))
        return keep_out(error, "ciSkip");
    return check_branches(filter, event, error);
}

bool vr_filter_repeats(const json_t *filter, const json_t *event)
{
    return filter && (is_occasion(event, "approve") || is_forced_by_label(filter, event));
}
