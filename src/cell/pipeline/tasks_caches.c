/* Requests about one cache. Either can be done again from its start, so a restart needs nothing of them. */
#include <string.h>

#include "cell/caches/caches.h"
#include "task.h"
#include "task_kinds.h"
#include "varroa/base/text.h"

static void begin(VrTask *task)
{
    bool is_in_home = g_str_has_prefix(vr_json_text(task->request, "cached"), "~/");
    if (vr_task_path(task, "directory") && (is_in_home || vr_task_path(task, "cached")))
        vr_task_advance(task);
}

static void on_ended(void *data, const char *lost, json_t *outcome)
{
    VrTask *task = data;
    g_autofree char *cause = g_strdup(lost);
    g_clear_pointer(&task->cache_work, vr_cache_work_free);
    if (cause && vr_retry_lose_transfer(task->retry, cause))
        return;
    vr_task_answer(task, cause ? vr_cache_outcome_of_loss(vr_json_text(task->request, "path"), cause)
                               : json_incref(outcome));
}

static bool is_below(const char *path, const char *directory)
{
    size_t length = strlen(directory);
    return g_str_has_prefix(path, directory) && path[length] && strchr("/\\", path[length]);
}

static VrCacheSpec spec_of(const VrTask *task)
{
    const json_t *request = task->request;
    const char *cached = vr_json_text(request, "cached");
    VrExecTarget *target = task->target;
    return (VrCacheSpec){.node_handle = target->allocated->node_handle,
                         .uplink = task->pipeline->uplink,
                         .log = task->pipeline->log,
                         .container = target->container && !target->docker_id
                                          ? vr_exec_target_machine(target, VR_TASK_ON_TARGET)
                                          : NULL,
                         .word = task->id,
                         .path = vr_json_text(request, "path"),
                         .name = vr_json_str(request, "name"),
                         .default_branch = vr_json_str(request, "defaultBranch"),
                         .directory = cached,
                         .is_inside_workspace = is_below(cached, vr_json_text(request, "workspace")),
                         .is_workspace_kept = true,
                         .includes = json_object_get(request, "includes"),
                         .excludes = json_object_get(request, "excludes"),
                         .default_excludes = vr_json_bool(request, "defaultExcludes"),
                         .key_files = json_object_get(request, "keyFiles"),
                         .key_directory = vr_json_text(request, "directory")};
}

static void restore(VrTask *task, VrMachine *machine)
{
    const VrCacheSpec spec = spec_of(task);
    task->cache_work = vr_cache_restore_start(&spec, on_ended, task);
}

static void save(VrTask *task, VrMachine *machine)
{
    const VrCacheSpec spec = spec_of(task);
    const char *skipped_for = vr_json_str(task->request, "skippedFor");
    VrCacheSaving saving = {.restored = json_object_get(task->request, "state"), .most_bytes = VR_NO_NUMBER};
    if (skipped_for)
        saving.intent = vr_str_equal(skipped_for, "failure") ? VR_CACHE_HAS_FAILED : VR_CACHE_SKIP;
    if (vr_json_at(task->request, "mostBytes"))
        saving.most_bytes = vr_json_int(task->request, "mostBytes");
    task->cache_work = vr_cache_save_start(&spec, &saving, on_ended, task);
}

const VrTaskKind vr_cache_tasks[] = {
    {"restoreCache", VR_TASK_ON_FILES, begin, restore, .takes_turns = true},
    {"saveCache", VR_TASK_ON_FILES, begin, save, .takes_turns = true},
    {0},
};
