/* A volume is laid out as a runner's root is, so the same node operations date, list and remove its stores.
 * The end of the build may cut a sweep short, and the next one goes on from there. */
#include <string.h>

#include "attempt_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/model/workspace.h"
#include "varroa/node/files.h"

#define DATE_EVERY_MS (10 * VR_MINUTE)

struct VrStoreSweep {
    VrNodeHandle *node_handle;
    char *volume;
    GPtrArray *used;    /* the names of the build's stores */
    guint dated;        /* how many of those have been seen to */
    GPtrArray *leaving; /* paths below "jobs" that are on their way to the trash; ends with NULL */
    bool is_short;
    VrTimer *timer;
    VrNodeOperation *operation;
    GString *output;
};

void vr_store_sweep_free(VrStoreSweep *sweep)
{
    if (!sweep)
        return;
    vr_operation_cancel(sweep->operation);
    vr_timer_free(sweep->timer);
    g_ptr_array_unref(sweep->used);
    g_ptr_array_unref(sweep->leaving);
    g_string_free(sweep->output, TRUE);
    g_free(sweep->volume);
    g_free(sweep);
}

static char *below_jobs(const char *name)
{
    return g_strconcat(VR_CONTAINER_NODE "/", name, NULL);
}

/* Whether any build of the cell has the store @name, or if @is_leaving, is removing it. */
static bool is_anyones(const VrCell *cell, const char *name, bool is_leaving)
{
    g_autofree char *path = below_jobs(name);
    const VrNodeHandle *other;
    vr_table_foreach (cell->attempts->node_handles, other) {
        const VrStoreSweep *sweep = other->store_sweep;
        for (guint i = 0; sweep && i < (is_leaving ? sweep->leaving : sweep->used)->len; i++) {
            if (is_leaving ? vr_str_equal(sweep->leaving->pdata[i], path)
                           : vr_str_equal(sweep->used->pdata[i], name))
                return true;
        }
    }
    return false;
}

static void look(VrStoreSweep *sweep);

static void on_removed(void *data, const VrNodeOperationResult *result)
{
    VrStoreSweep *sweep = data;
    sweep->operation = NULL;
    if (sweep->is_short && !result->fault)
        look(sweep);
    else
        vr_timer_start(sweep->timer, 0);
}

static void on_moved(void *data, const VrNodeOperationResult *result)
{
    VrStoreSweep *sweep = data;
    g_ptr_array_set_size(sweep->leaving, 0);
    sweep->is_short &= !result->fault && !json_object_get(result->facts, "stuck");
    sweep->operation = vr_machine_empty_trash(vr_node_handle_files_machine(sweep->node_handle),
                                              VR_CONTAINER_STORE, on_removed, sweep);
}

static void on_looked(void *data, const VrNodeOperationResult *result)
{
    VrStoreSweep *sweep = data;
    g_autoptr(VrWorkspaceList) list = vr_workspace_list_parse(result->fault ? "" : sweep->output->str);
    sweep->operation = NULL;
    sweep->is_short = !result->fault && vr_workspaces_spare_kib(result->facts) < 0;
    for (guint i = 0; i < list->names->len; i++) {
        const char *name = list->names->pdata[i];
        bool makes_room = sweep->is_short && sweep->leaving->len == 0 && !list->has_trash;
        if ((makes_room || g_hash_table_contains(list->unused, name)) &&
            !is_anyones(sweep->node_handle->cell, name, false))
            g_ptr_array_add(sweep->leaving, below_jobs(name));
    }
    if (sweep->leaving->len == 0 && !list->has_trash) {
        vr_timer_start(sweep->timer, 0);
        return;
    }
    g_ptr_array_add(sweep->leaving, NULL);
    sweep->operation = vr_machine_trash(vr_node_handle_files_machine(sweep->node_handle), VR_CONTAINER_STORE,
                                        (const char *const *)sweep->leaving->pdata, "", on_moved, sweep);
}

static bool on_output(void *data, const char *bytes, size_t length)
{
    GString *output = ((VrStoreSweep *)data)->output;
    g_string_append_len(output, bytes, (gssize)MIN(length, VR_WORKSPACES_MAX_LIST_BYTES - output->len));
    return true;
}

static void look(VrStoreSweep *sweep)
{
    g_autoptr(GPtrArray) used = g_ptr_array_new();
    g_ptr_array_extend(used, sweep->used, NULL, NULL);
    g_ptr_array_add(used, NULL);
    const VrWorkspaceQuery query = {(const char *const *)used->pdata, "", VR_WORKSPACES_UNUSED_DAYS};
    g_string_truncate(sweep->output, 0);
    sweep->operation = vr_machine_list_workspaces(vr_node_handle_files_machine(sweep->node_handle),
                                                  VR_CONTAINER_STORE, &query, on_output, on_looked, sweep);
}

static gboolean is_stale(void *key, void *dated_at, void *unused)
{
    return vr_monotonic_ms() - *(int64_t *)dated_at >= DATE_EVERY_MS;
}

/* Most builds find that another has just done it, and pay nothing. */
static void look_if_due(void *data)
{
    VrStoreSweep *sweep = data;
    GHashTable *dated = sweep->node_handle->cell->attempts->dated_stores;
    int64_t now = vr_monotonic_ms();
    bool is_due = false;
    if (sweep->operation)
        return;
    g_hash_table_foreach_remove(dated, is_stale, NULL);
    for (; sweep->dated < sweep->used->len; sweep->dated++) {
        g_autofree char *key = g_strjoin(" ", sweep->volume, sweep->used->pdata[sweep->dated], NULL);
        if (!g_hash_table_contains(dated, key))
            is_due |= g_hash_table_insert(dated, g_steal_pointer(&key), g_memdup2(&now, sizeof now));
    }
    if (is_due)
        look(sweep);
}

char *vr_store_sweep_use(VrNodeHandle *node_handle, const char *name)
{
    const VrCloudDriver *driver = vr_cell_cloud_backend(node_handle->cloud)->driver;
    const char *volume = node_handle->container_machine ? driver->store_of(node_handle->container) : NULL;
    if (!volume || is_anyones(node_handle->cell, name, true))
        return NULL;
    VrStoreSweep *sweep = node_handle->store_sweep;
    if (!sweep) {
        sweep = node_handle->store_sweep = g_new(VrStoreSweep, 1);
        *sweep = (VrStoreSweep){.node_handle = node_handle,
                                .volume = g_strdup(volume),
                                .used = g_ptr_array_new_with_free_func(g_free),
                                .leaving = g_ptr_array_new_with_free_func(g_free),
                                .timer = vr_timer_new(node_handle->cell->loop, look_if_due, sweep),
                                .output = g_string_new(NULL)};
    }
    if (!g_ptr_array_find_with_equal_func(sweep->used, name, g_str_equal, NULL))
        g_ptr_array_add(sweep->used, g_strdup(name));
    vr_timer_start(sweep->timer, 0);
    return g_build_filename(VR_CONTAINER_STORE, "jobs", VR_CONTAINER_NODE, name, NULL);
}
