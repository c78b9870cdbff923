#include <string.h>

#include "forge_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"

#define MAX_LABELS 100
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Where a forge's payloads keep each thing. */
typedef struct {
    const char *const *urls, *const *user;
    const char *default_branch, *ref_directory;
    const char *action, *number, *commit, *title, *author, *branch, *target, *page, *fork;
    const char *before, *changed_at, *state, *description, *labels, *label_name;
} Layout;

static const Layout github = {WORDS("repository.clone_url", "repository.ssh_url", "repository.html_url"),
                              WORDS("sender.login", "pusher.login", "pusher.name"),
                              "repository.default_branch",
                              "pull",
                              "action",
                              "pull_request.number",
                              "pull_request.head.sha",
                              "pull_request.title",
                              "pull_request.user.login",
                              "pull_request.head.ref",
                              "pull_request.base.ref",
                              "pull_request.html_url",
                              "pull_request.head.repo.full_name",
                              "before",
                              "pull_request.updated_at",
                              "pull_request.state",
                              "pull_request.body",
                              "pull_request.labels",
                              "name"};

static const Layout gitlab = {WORDS("project.git_http_url", "project.git_ssh_url", "project.web_url"),
                              WORDS("user_username", "user.username"),
                              "project.default_branch",
                              "merge-requests",
                              "object_attributes.action",
                              "object_attributes.iid",
                              "object_attributes.last_commit.id",
                              "object_attributes.title",
                              "user.username",
                              "object_attributes.source_branch",
                              "object_attributes.target_branch",
                              "object_attributes.url",
                              "object_attributes.source.path_with_namespace",
                              "object_attributes.oldrev",
                              "object_attributes.updated_at",
                              "object_attributes.state",
                              "object_attributes.description",
                              "labels",
                              "title"};

static bool malformed(GError **error, const char *field)
{
    return vr_fail(error, VR_ERROR_USAGE, "the payload's %s is missing or malformed", field);
}

static void put_text(json_t *object, const char *field, const char *text)
{
    g_autofree char *printable = text ? vr_text_printable(text, -1, 300) : NULL;
    vr_json_put_str(object, field, printable);
}

static bool is_commit(const char *text)
{
    return g_regex_match_simple("^([0-9a-f]{40}|[0-9a-f]{64})\\z", text, G_REGEX_RAW, 0);
}

static bool announce(json_t *event, const char *ref, const char *commit, GError **error)
{
    if (!g_str_has_prefix(ref, "refs/") || !vr_check_git_ref(ref, NULL))
        return malformed(error, "ref");
    if (commit && !is_commit(commit))
        return malformed(error, "commit");
    json_object_update_new(event, json_pack("{ss ss ss*}", "action", commit ? "update" : "remove", "ref", ref,
                                            "commit", commit));
    return true;
}

static void put_commit(json_t *event, const char *field, const char *commit)
{
    vr_json_put_str(event, field, commit && is_commit(commit) ? commit : NULL);
}

static void put_flag(json_t *event, const char *field, bool is_set)
{
    vr_json_put(event, field, is_set ? json_true() : NULL);
}

static bool asks_to_skip(const char *text)
{
    return strstr(text, "[ci-skip]") || strstr(text, "[ci skip]") || strstr(text, "[skip ci]");
}

/* Forges list a push's commits in either order. */
static const char *message_of(const json_t *payload, const char *commit)
{
    size_t i;
    const json_t *listed;
    json_array_foreach (json_object_get(payload, "commits"), i, listed) {
        if (vr_str_equal(vr_json_str(listed, "id"), commit))
            return vr_json_text(listed, "message");
    }
    return vr_json_text(payload, "head_commit.message");
}

/* For an annotated tag, "after" is the tag itself. */
static bool read_push(json_t *event, const json_t *payload, GError **error)
{
    const char *ref = vr_json_text(payload, "ref"), *after = vr_json_text(payload, "after");
    const char *peeled = vr_json_str(payload, "checkout_sha") ?: vr_json_str(payload, "head_commit.id");
    put_commit(event, "before", vr_json_str(payload, "before"));
    put_flag(event, "forced", vr_json_bool(payload, "forced"));
    put_flag(event, "asksToSkip",
             g_str_has_prefix(ref, "refs/heads/") && asks_to_skip(message_of(payload, after)));
    if (vr_json_bool(payload, "deleted") || (*after && !after[strspn(after, "0")]))
        return announce(event, ref, NULL, error);
    return announce(event, ref, peeled && (!*after || g_str_has_prefix(ref, "refs/tags/")) ? peeled : after,
                    error);
}

static bool read_deletion(json_t *event, const json_t *payload, GError **error)
{
    const char *name = vr_json_text(payload, "ref");
    const char *prefix = vr_str_equal(vr_json_str(payload, "ref_type"), "tag") ? "refs/tags/" : "refs/heads/";
    g_autofree char *ref = g_strconcat(g_str_has_prefix(name, prefix) ? "" : prefix, name, NULL);
    return announce(event, ref, NULL, error);
}

/* Whatever is not shown to come from a branch of the repository itself. On Gitea, anyone who may read one can
 * push straight to a pull request's ref. */
static bool is_from_fork(const json_t *payload)
{
    static const char *const pairs[][2] = {
        {"object_attributes.source_project_id", "object_attributes.target_project_id"},
        {"pull_request.head.repo_id", "pull_request.base.repo_id"},
        {"pull_request.head.repo.id", "pull_request.base.repo.id"}};
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
        int64_t source = vr_json_int(payload, pairs[i][0]);
        if (source)
            return source != vr_json_int(payload, pairs[i][1]) ||
                   g_str_has_prefix(vr_json_text(payload, "pull_request.head.ref"), "refs/");
    }
    return true;
}

/* As GitHub, Gitea and GitLab say it. */
static bool has_new_target(const json_t *payload)
{
    return vr_json_at(payload, "changes.base.ref") || vr_json_at(payload, "changes.ref") ||
           vr_json_at(payload, "changes.target_branch");
}

/* NULL for what no trigger wants. */
static const char *occasion_of(const json_t *payload, const Layout *layout)
{
    const char *action = vr_json_text(payload, layout->action);
    if (g_strv_contains(WORDS("opened", "reopened", "open", "reopen"), action))
        return "open";
    if (g_strv_contains(WORDS("synchronize", "synchronized"), action) ||
        (vr_str_equal(action, "update") && vr_json_str(payload, layout->before)))
        return "update";
    if (!g_str_has_prefix(vr_json_text(payload, layout->state), "open"))
        return NULL;
    if (vr_str_equal(action, "approved"))
        return "approve";
    if (has_new_target(payload))
        return "update";
    return g_strv_contains(WORDS("update", "edited", "ready_for_review", "labeled", "unlabeled",
                                 "label_updated", "label_cleared"),
                           action)
               ? "edit"
               : NULL;
}

static json_t *labels_of(const json_t *labels, const Layout *layout)
{
    json_t *names = json_array();
    for (size_t i = 0; i < MIN(json_array_size(labels), MAX_LABELS); i++) {
        g_autofree char *name =
            vr_text_printable(vr_json_text(json_array_get(labels, i), layout->label_name), -1, 300);
        json_array_append_new(names, json_string(name));
    }
    return names;
}

static json_t *added_labels(const json_t *payload, const Layout *layout)
{
    json_auto_t *one = vr_str_equal(vr_json_str(payload, layout->action), "labeled")
                           ? json_pack("[O*]", json_object_get(payload, "label"))
                           : NULL;
    json_auto_t *earlier = labels_of(vr_json_at(payload, "changes.labels.previous"), layout);
    json_t *added = labels_of(one ?: vr_json_at(payload, "changes.labels.current"), layout);
    for (size_t i = json_array_size(added); i-- > 0;) {
        if (vr_json_contains(earlier, json_string_value(json_array_get(added, i))))
            json_array_remove(added, i);
    }
    return added;
}

/* What a trigger's filters ask about. */
static void read_circumstances(json_t *event, const json_t *payload, const Layout *layout)
{
    /* An older GitLab does not write RFC 3339. */
    g_autoptr(GString) time = g_string_new(vr_json_text(payload, layout->changed_at));
    g_string_replace(time, " UTC", "Z", 1);
    int64_t changed_at = vr_time_parse(time->str);
    vr_json_put(event, "changedAt", changed_at ? json_integer(changed_at) : NULL);
    put_commit(event, "before", vr_json_str(payload, layout->before));
    put_flag(event, "draft",
             vr_json_bool(payload, "pull_request.draft") ||
                 vr_json_bool(payload, "object_attributes.draft") ||
                 vr_json_bool(payload, "object_attributes.work_in_progress"));
    put_flag(event, "hasNewTarget", has_new_target(payload));
    put_flag(event, "wasDraft",
             vr_str_equal(vr_json_str(payload, layout->action), "ready_for_review") ||
                 vr_json_bool(payload, "changes.draft.previous"));
    put_flag(event, "asksToSkip",
             asks_to_skip(vr_json_text(payload, layout->description)) ||
                 asks_to_skip(vr_json_text(payload, "object_attributes.last_commit.message")));
    vr_json_put(event, "labels", labels_of(vr_json_at(payload, layout->labels), layout));
    vr_json_put(event, "addedLabels", added_labels(payload, layout));
}

/* A fast-forward makes no commit of its own. */
static void read_merge(json_t *event, const json_t *payload, const Layout *layout)
{
    const char *target = vr_json_text(payload, layout->target);
    const char *commit = vr_json_str(payload, "pull_request.merge_commit_sha")
                             ?: vr_json_str(payload, "object_attributes.merge_commit_sha")
                             ?: vr_json_str(payload, "object_attributes.squash_commit_sha")
                             ?: vr_json_text(payload, layout->commit);
    if (!vr_check_git_ref(target, NULL) || !is_commit(commit))
        return;
    vr_json_put(event, "merge", json_pack("{ss+ ss}", "ref", "refs/heads/", target, "commit", commit));
    put_text(event, "merge.sourceBranch", vr_json_text(payload, layout->branch));
}

static bool read_change(json_t *event, const json_t *payload, const Layout *layout, GError **error)
{
    const char *action = vr_json_text(payload, layout->action), *occasion = occasion_of(payload, layout);
    int64_t number = vr_json_int(payload, layout->number) ?: vr_json_int(payload, "number");
    g_autofree char *ref =
        g_strdup_printf("refs/%s/%" G_GINT64_FORMAT "/head", layout->ref_directory, number);
    if (number < 1 || number > INT32_MAX)
        return malformed(error, layout->number);
    read_circumstances(event, payload, layout);
    if (vr_str_equal(action, "merge") ||
        (vr_str_equal(action, "closed") && vr_json_bool(payload, "pull_request.merged")))
        read_merge(event, payload, layout);
    if (g_strv_contains(WORDS("closed", "close", "merge"), action))
        return announce(event, ref, NULL, error);
    if (!occasion)
        return true;
    vr_json_put_str(event, "occasion", occasion);
    if (!vr_check_git_ref(vr_json_text(payload, layout->target), NULL))
        return malformed(error, layout->target);
    json_t *change = json_object();
    json_object_set_new(event, "change", change);
    put_text(change, "title", vr_json_text(payload, layout->title));
    put_text(change, "author", vr_json_text(payload, layout->author));
    put_text(change, "branch", vr_json_text(payload, layout->branch));
    put_text(change, "target", vr_json_text(payload, layout->target));
    const char *page = vr_json_text(payload, layout->page);
    put_text(change, "url",
             g_str_has_prefix(page, "https://") || g_str_has_prefix(page, "http://") ? page : NULL);
    put_text(change, "fork", is_from_fork(payload) ? vr_json_str(payload, layout->fork) ?: "unknown" : NULL);
    return announce(event, ref, vr_json_text(payload, layout->commit), error);
}

static void read_repository(json_t *event, const json_t *payload, const Layout *layout)
{
    json_t *urls = json_array();
    json_object_set_new(event, "urls", urls);
    for (const char *const *path = layout->urls; *path; path++) {
        g_autoptr(VrRepositoryUrl) url = vr_repository_url_parse(vr_json_text(payload, *path), NULL);
        g_autofree char *plain = url ? vr_repository_url_format(url) : NULL;
        if (plain)
            json_array_append_new(urls, json_string(plain));
    }
    const char *branch = vr_json_text(payload, layout->default_branch);
    vr_json_put_str(event, "defaultBranch", vr_check_git_ref(branch, NULL) ? branch : NULL);
    for (const char *const *path = layout->user; *path && !vr_json_at(event, "user"); path++)
        put_text(event, "user", vr_json_str(payload, *path));
}

bool vr_event_read(json_t *event, const json_t *payload, GError **error)
{
    const Layout *layout = vr_str_equal(vr_json_str(event, "forge"), "gitlab") ? &gitlab : &github;
    const char *name = vr_json_text(event, "event");
    if (!json_is_object(payload))
        return vr_fail(error, VR_ERROR_USAGE, "the payload is not a JSON object");
    read_repository(event, payload, layout);
    bool read = true;
    if (g_strv_contains(WORDS("push", "Push Hook", "Tag Push Hook"), name))
        read = read_push(event, payload, error);
    else if (vr_str_equal(name, "delete"))
        read = read_deletion(event, payload, error);
    else if (g_strv_contains(WORDS("pull_request", "Merge Request Hook"), name))
        read = read_change(event, payload, layout, error);
    return read && (!vr_json_at(event, "action") || json_array_size(json_object_get(event, "urls")) > 0 ||
                    malformed(error, layout->urls[0]));
}

char *vr_project_path(const VrRepositoryUrl *url)
{
    g_autoptr(GRegex) edges = g_regex_new("^/+|(\\.git)?/*\\z", G_REGEX_RAW, 0, NULL);
    return g_regex_replace_literal(edges, url->path, -1, 0, "", 0, NULL);
}

/* Forges ignore case. They are often wrong about their own SSH port, so only two web servers' ports count. */
bool vr_event_is_about(const json_t *event, const char *text)
{
    g_autoptr(VrRepositoryUrl) url = vr_repository_url_parse(text, NULL);
    g_autofree char *path = url ? vr_project_path(url) : NULL;
    const json_t *urls = json_object_get(event, "urls");
    bool found = false;
    for (size_t i = 0; url && i < json_array_size(urls); i++) {
        g_autoptr(VrRepositoryUrl) other =
            vr_repository_url_parse(json_string_value(json_array_get(urls, i)) ?: "", NULL);
        g_autofree char *other_path = other ? vr_project_path(other) : NULL;
        if (!other || !vr_str_equal(url->host, other->host) || g_ascii_strcasecmp(path, other_path) != 0)
            continue;
        if (g_str_has_prefix(url->scheme, "http") && vr_str_equal(url->scheme, other->scheme) &&
            url->port != other->port)
            return false;
        found = true;
    }
    return found;
}

json_t *vr_event_of_merge(const json_t *event)
{
    if (!json_object_get(event, "merge"))
        return NULL;
    json_t *update = json_deep_copy(event);
    json_object_update(update, json_object_get(event, "merge"));
    json_object_update_new(update, json_pack("{ss ss}", "action", "update", "occasion", "merge"));
    json_object_del(update, "before");
    json_object_del(update, "changedAt");
    return update;
}
