/* A checkout into a directory that earlier builds have used. As with git, what they made stays, and what the
 * source no longer has goes. To tell the two apart, the node keeps a list of what each directory was given.
 * The old .git's index adds what a build's own git has brought in since.
 */
#include <fcntl.h>
#include <string.h>

#include "task.h"
#include "task_kinds.h"
#include "varroa/base/capture.h"
#include "varroa/base/crypto.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/model/git_index.h"
#include "varroa/model/repository.h"

#define MAX_LIST_BYTES ((size_t)64 << 20)
#define MAX_INDEX_BYTES ((size_t)256 << 20)

enum {
    RECALLING,
    READING_INDEX,
    REMOVING,
    RECORDING,
    UNPACKING
};

typedef struct {
    int tree;
    json_t *now;    /* the paths that it has */
    json_t *before; /* those that the directory was last given, or NULL */
    json_t *answer;
} Checkout;

static void checkout_free(void *data)
{
    g_autofree Checkout *checkout = data;
    vr_fd_close(checkout->tree);
    json_decref(checkout->now);
    json_decref(checkout->before);
    json_decref(checkout->answer);
}

static const char *directory_of(const VrTask *task)
{
    return vr_json_text(task->request, "directory");
}

static char *list_path(const VrTask *task)
{
    g_autofree char *digest = vr_sha256_hex(directory_of(task));
    digest[24] = '\0';
    return vr_allocated_node_path(task->target->allocated, "jobs", ".checkouts", digest, NULL);
}

/* JSON holds only UTF-8, so any other name is written as {"base64"}. */
static GBytes *write_list(const json_t *paths)
{
    json_auto_t *list = json_array();
    size_t index;
    json_t *entry;
    json_array_foreach (paths, index, entry) {
        const char *path = json_string_value(entry);
        g_autofree char *encoded =
            g_utf8_validate(path, -1, NULL) ? NULL : g_base64_encode((const guchar *)path, strlen(path));
        json_array_append_new(list, encoded ? json_pack("{ss}", "base64", encoded) : json_incref(entry));
    }
    return vr_json_line(list);
}

static json_t *read_list(const GByteArray *bytes)
{
    json_t *list = json_loadb((const char *)bytes->data ?: "", bytes->len, 0, NULL), *entry;
    size_t index, length;
    json_array_foreach (list, index, entry) {
        if (!vr_json_str(entry, "base64"))
            continue;
        g_autofree guchar *path = g_base64_decode(vr_json_str(entry, "base64"), &length);
        json_array_set_new(list, index, json_stringn_nocheck((const char *)path, length));
    }
    return list;
}

/* A file that is not there is as good as an empty one. */
static bool has_read(VrTask *task, const VrNodeOperationResult *result, const char *what)
{
    bool is_absent = result->outcome == VR_OPERATION_REFUSED && task->bytes->len == 0;
    return vr_task_operation_done(task, is_absent ? &(VrNodeOperationResult){VR_OPERATION_DONE} : result,
                                  "read", what);
}

static void on_recalled(void *data, const VrNodeOperationResult *result)
{
    VrTask *task = data;
    Checkout *checkout = task->state;
    if (!has_read(task, result, "the list of the last checkout"))
        return;
    /* If a crash cut the list short, .git/index still tells what was there. */
    if (task->bytes->len > 0)
        checkout->before = read_list(task->bytes) ?: json_array();
    bool replaces_git = checkout->before && vr_json_contains(checkout->now, ".git/");
    vr_task_expect_bytes(task, 0);
    vr_task_enter(task, replaces_git ? READING_INDEX : REMOVING);
}

static void on_index_read(void *data, const VrNodeOperationResult *result)
{
    VrTask *task = data;
    const Checkout *checkout = task->state;
    if (!has_read(task, result, "the workspace's .git/index"))
        return;
    size_t id_bytes = strlen(vr_json_text(checkout->answer, "commit")) / 2;
    json_auto_t *tracked = vr_git_index_paths(task->bytes->data, task->bytes->len, id_bytes);
    json_array_extend(checkout->before, tracked);
    vr_task_expect_bytes(task, 0);
    vr_task_enter(task, REMOVING);
}

static void on_stage_done(void *data, const VrNodeOperationResult *result)
{
    VrTask *task = data;
    const Checkout *checkout = task->state;
    if (!vr_task_operation_done(task, result, "check out into", directory_of(task)))
        return;
    if (task->stage == UNPACKING)
        vr_task_answer(task, json_incref(checkout->answer));
    else
        vr_task_enter(task, task->stage + 1);
}

static bool is_git_directory(const char *path)
{
    return vr_str_equal(path, ".git/") || g_str_has_suffix(path, "/.git/");
}

static void add_path(GStrvBuilder *paths, const VrTask *task, const char *relative)
{
    g_autofree char *path = g_strconcat(directory_of(task), "/", relative, NULL);
    g_strv_builder_add(paths, path);
}

static void remove_stale(VrTask *task, VrMachine *machine)
{
    const Checkout *checkout = task->state;
    const json_t *now = checkout->now, *before = checkout->before;
    g_autoptr(GHashTable) wanted = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GStrvBuilder) doomed = g_strv_builder_new(), if_empty = g_strv_builder_new();
    for (size_t i = 0; i < json_array_size(now); i++) {
        const char *path = json_string_value(json_array_get(now, i));
        g_autofree char *bare = is_git_directory(path) ? g_strndup(path, strlen(path) - 1) : NULL;
        g_hash_table_add(wanted, (void *)path);
        if (bare)
            add_path(doomed, task, bare);
    }
    /* Backwards, so that a directory comes after what is in it. */
    for (size_t i = json_array_size(before); i-- > 0;) {
        const char *path = json_string_value(json_array_get(before, i)) ?: "";
        bool is_directory = g_str_has_suffix(path, "/");
        g_autofree char *bare = g_strndup(path, strlen(path) - is_directory);
        if (!vr_path_is_contained(bare) || g_hash_table_contains(wanted, path))
            continue;
        bool may_stay = is_directory && !is_git_directory(path) && !g_hash_table_contains(wanted, bare);
        add_path(may_stay ? if_empty : doomed, task, bare);
    }
    g_auto(GStrv) paths = g_strv_builder_end(doomed), directories = g_strv_builder_end(if_empty);
    task->operation =
        vr_machine_remove(machine, task->target->allocated->node_handle->root, (const char *const *)paths,
                          (const char *const *)directories, on_stage_done, task);
}

static void run(VrTask *task, VrMachine *machine)
{
    const Checkout *checkout = task->state;
    const VrPlace place = vr_task_place(task, directory_of(task));
    g_autofree char *list = list_path(task);
    if (task->stage == RECALLING) {
        vr_task_expect_bytes(task, MAX_LIST_BYTES);
        task->operation = vr_machine_read(machine, place.root, list, vr_task_sink, on_recalled, task);
    } else if (task->stage == READING_INDEX) {
        g_autofree char *index = g_strconcat(directory_of(task), "/.git/index", NULL);
        vr_task_expect_bytes(task, MAX_INDEX_BYTES);
        task->operation = vr_machine_read(machine, place.root, index, vr_task_sink, on_index_read, task);
    } else if (task->stage == REMOVING) {
        remove_stale(task, machine);
    } else if (task->stage == RECORDING) {
        g_autoptr(GBytes) content = write_list(checkout->now);
        vr_task_write(task, machine, list, content, 0600, on_stage_done);
    } else {
        task->operation = vr_machine_unpack(machine, &place, checkout->tree, on_stage_done, task);
    }
}

static bool is_in_git_directory(const char *path)
{
    return g_str_has_prefix(path, ".git/") || strstr(path, "/.git/");
}

/* The source's own files among a tree's @paths, or null if they are too many. */
static json_t *files_among(const json_t *paths)
{
    json_auto_t *files = json_array();
    size_t index, bytes = 0;
    json_t *entry;
    json_array_foreach (paths, index, entry) {
        const char *path = json_string_value(entry);
        if (g_str_has_suffix(path, "/") || is_in_git_directory(path))
            continue;
        bytes += strlen(path);
        if (json_array_size(files) == VR_PIPELINE_MAX_LISTED_FILES || bytes > VR_PIPELINE_MAX_LISTED_BYTES)
            return json_null();
        g_autofree char *valid = g_utf8_make_valid(path, -1);
        json_array_append_new(files, json_string(valid));
    }
    return json_incref(files);
}

/* A .git is replaced whole, so what is in it is not listed. */
static void on_listed(void *data, GBytes *content, json_t *paths, const GError *error)
{
    VrTask *task = data;
    Checkout *checkout = task->state;
    task->reading = NULL;
    if (error) {
        vr_task_fail(task, "%s", error->message);
        return;
    }
    json_t *now = json_array(), *entry;
    size_t index;
    json_array_foreach (paths, index, entry) {
        const char *path = json_string_value(entry);
        if (is_git_directory(path) || !is_in_git_directory(path))
            json_array_append(now, entry);
    }
    checkout->now = now;
    if (vr_json_bool(checkout->answer, "hasNoBase"))
        vr_json_put(checkout->answer, "files", files_among(paths));
    vr_task_enter(task, RECALLING);
}

/* Takes @tree, and steals @answer. */
static void deliver(VrTask *task, int tree, const json_t *found, json_t *answer)
{
    Checkout *checkout = g_new(Checkout, 1);
    *checkout = (Checkout){.tree = tree, .answer = answer};
    vr_task_set_state(task, checkout, checkout_free);
    json_object_update_new(answer,
                           json_pack("{ss* ss* ss*}", "url", vr_json_str(found, "url"), "commit",
                                     vr_json_str(found, "commit"), "branch", vr_json_str(found, "branch")));
    task->reading = vr_tree_job_start(task->pipeline->cell->loop, tree, NULL, on_listed, task);
}

static json_t *pick(const json_t *object, const char *const *keys)
{
    json_t *picked = json_object();
    for (; *keys; keys++)
        vr_json_put(picked, *keys, json_incref(json_object_get(object, *keys)));
    return picked;
}

json_t *vr_task_report_fetch(VrTask *task, const json_t *found)
{
    json_t *fetched = pick(found, VR_WORDS("url", "ref", "commit", "branch", "tag", "comparedWith"));
    json_t *answer = json_copy(fetched);
    vr_uplink_post(task->pipeline->uplink, "source", json_pack("{so}", "fetched", fetched));
    json_object_update(answer, json_object_get(found, "comparison"));
    return answer;
}

static void report_for_polling(VrTask *task, const json_t *found)
{
    json_t *checkout = pick(found, VR_WORDS("url", "ref", "commit", "branch", "tag"));
    vr_json_put_str(checkout, "credentialRef", vr_json_str(task->request, "repository.credential"));
    vr_uplink_post(task->pipeline->uplink, "source", json_pack("{so}", "checkout", checkout));
}

static void on_fetched(void *data, int tree, json_t *commits, const GError *error)
{
    VrTask *task = data;
    const json_t *found = json_array_get(commits, 0);
    task->source = NULL;
    if (error) {
        vr_task_fail(task, "%s", error->message);
        return;
    }
    if (!json_is_false(json_object_get(task->request, "poll")))
        report_for_polling(task, found);
    deliver(task, tree, found, vr_task_report_fetch(task, found));
}

void vr_task_fetch(VrTask *task, json_t *permit, VrSourceCallback callback)
{
    VrPipeline *pipeline = task->pipeline;
    json_auto_t *repositories = json_deep_copy(json_object_get(permit, "repositories"));
    json_t *repository = json_array_get(repositories, 0);
    const json_t *baseline = vr_repositories_find(pipeline->assignment->pipeline.baselines, repository);
    vr_json_put_str(repository, "since", vr_json_text(baseline, "since"));
    /* A fork chooses a Library's version, which may be a pull request of its own. */
    if (pipeline->assignment->pipeline.fork_target && vr_str_equal(task->kind->op, "library") &&
        !vr_json_at(task->request, "retriever"))
        vr_json_put(repository, "isUntrusted", json_true());
    const VrSourceSpec spec = {pipeline->assignment->team_uid, repositories,
                               json_object_get(permit, "repoLogin")};
    task->asking = false;
    vr_task_drop_step_request(pipeline, task->id);
    task->source = vr_source_fetch(pipeline->cell, &spec, pipeline->uplink, pipeline->log, callback, task);
    vr_source_say_once(task->source, task->saved);
}

static void on_permitted(VrTask *task, json_t *permit)
{
    vr_task_fetch(task, permit, on_fetched);
}

static void begin(VrTask *task)
{
    const VrPipeline *pipeline = task->pipeline;
    if (!vr_task_path(task, "directory"))
        return;
    if (vr_json_at(task->request, "repository"))
        vr_task_ask(task);
    else if (pipeline->tree < 0)
        vr_task_fail(task, "the run has no source to check out; start it with --dir or --repo");
    else
        deliver(task, fcntl(pipeline->tree, F_DUPFD_CLOEXEC, 3), json_array_get(pipeline->commits, 0),
                json_object());
}

static void on_source_listed(void *data, GBytes *content, json_t *paths, const GError *error)
{
    VrTask *task = data;
    task->reading = NULL;
    if (error)
        vr_task_fail(task, "%s", error->message);
    else
        vr_task_answer(task, files_among(paths));
}

static void list_source(VrTask *task)
{
    const VrPipeline *pipeline = task->pipeline;
    task->reading = vr_tree_job_start(pipeline->cell->loop, pipeline->tree, NULL, on_source_listed, task);
}

const VrTaskKind vr_checkout_tasks[] = {
    {"checkout", VR_TASK_ON_FILES, begin, run, on_permitted},
    {"files", VR_TASK_ON_CELL, list_source},
    {0},
};
