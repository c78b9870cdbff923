/* For a node without git: how a part's directory differs from what it should be. As with git, what builds
 * have made there stays, unless it is in the way. */
#include <string.h>

#include "shipment_private.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/model/git_index.h"

#define MAX_WRITTEN_BYTES 16384 /* of the paths that one command lists */

typedef struct {
    VrPlan *plan;
    const VrPart *part;
    VrFileList *files;  /* the part's, with what is known of the node's copies */
    GHashTable *needed; /* every directory that has one of those */
    GHashTable *removed, *pruned;
    VrFileList *touched; /* what is written or removed */
} Comparison;

static const VrNodeFile *look(const Comparison *comparison, const char *path)
{
    g_autofree char *whole = g_build_filename(comparison->part->directory, path, NULL);
    return g_hash_table_lookup(comparison->plan->inventory->files, whole);
}

/* The first directory of @path that is something else on the node, or NULL. Caller frees. */
static char *find_obstacle(const Comparison *comparison, const char *path)
{
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        g_autofree char *above = g_strndup(path, (size_t)(slash - path));
        const VrNodeFile *there = look(comparison, above);
        if (there && !S_ISDIR(there->mode))
            return g_steal_pointer(&above);
    }
    return NULL;
}

static void add_parents(GHashTable *set, const char *path)
{
    g_autofree char *above = g_strdup(path);
    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        if (g_hash_table_contains(set, above))
            return;
        g_hash_table_add(set, g_strdup(above));
    }
}

/* If so, @file takes what the node said of it. */
static bool is_unchanged(const Comparison *comparison, const VrFileList *record, VrFile *file)
{
    const VrNodeFile *there = look(comparison, file->path);
    if (S_ISDIR(file->mode))
        return there && S_ISDIR(there->mode);
    const VrFile *written = record ? vr_file_list_find(record, file->path) : NULL;
    size_t id_bytes = vr_part_id_bytes(comparison->part);
    if (!there || !written || written->signature != there->signature || written->mode != file->mode ||
        memcmp(written->id, file->id, id_bytes) != 0)
        return false;
    vr_node_file_sign(there, file);
    return true;
}

static void note_written(const Comparison *comparison, const VrFile *file)
{
    VrPlan *plan = comparison->plan;
    if (!plan->shipment->written || S_ISDIR(file->mode))
        return;
    char *path = g_build_filename(".", comparison->part->directory, file->path, NULL);
    g_ptr_array_add(plan->shipment->written, path);
    plan->written_bytes += strlen(path) + 1;
    if (plan->written_bytes > MAX_WRITTEN_BYTES)
        g_clear_pointer(&plan->shipment->written, g_ptr_array_unref);
}

static void clear_way(Comparison *comparison, const VrFile *file)
{
    char *obstacle = find_obstacle(comparison, file->path);
    if (obstacle || look(comparison, file->path))
        g_hash_table_add(comparison->removed, obstacle ?: g_strdup(file->path));
}

/* Removes what an index has and the part has not. Nothing is removed through a link. */
static void remove_stale(Comparison *comparison, const VrFileList *index)
{
    if (!index)
        return;
    vr_file_list_foreach (index, file) {
        const VrFile *now = vr_file_list_find(comparison->files, file->path);
        if ((now && !now->is_skipped) || !vr_path_is_contained(file->path) ||
            (comparison->part->git && vr_path_is_in_git(file->path)))
            continue;
        const VrNodeFile *there = look(comparison, file->path);
        g_autofree char *obstacle = find_obstacle(comparison, file->path);
        if (obstacle || (file->is_skipped && !there))
            continue;
        bool is_directory = there ? S_ISDIR(there->mode) : S_ISDIR(file->mode);
        if (g_hash_table_add(is_directory ? comparison->pruned : comparison->removed, g_strdup(file->path)))
            vr_file_list_add(comparison->touched, &(VrFile){file->path, file->mode});
        add_parents(comparison->pruned, file->path);
    }
}

/* Backwards, so that a directory comes after what is in it. */
static void list_paths(GPtrArray *list, GHashTable *paths, GHashTable *except)
{
    guint count;
    g_autofree char **sorted = (char **)g_hash_table_get_keys_as_array(paths, &count);
    qsort(sorted, count, sizeof *sorted, vr_compare_strings);
    while (count-- > 0) {
        if (!except || !g_hash_table_contains(except, sorted[count]))
            g_ptr_array_add(list, g_strdup(sorted[count]));
    }
}

/* If the node stops half way, this tells the next checkout which files may be there. */
static void send_touched(const Comparison *comparison, const VrPartOrders *orders)
{
    g_autofree char *name = g_strconcat(orders->key, ".other", NULL);
    vr_file_list_sort(comparison->touched);
    g_autoptr(GBytes) index = vr_git_index_write(comparison->touched, vr_part_id_bytes(comparison->part));
    vr_parcel_add_bytes(comparison->plan->shipment->parcel, name, g_bytes_get_data(index, NULL),
                        g_bytes_get_size(index));
}

static bool compare(Comparison *comparison, VrPartOrders *orders, GError **error)
{
    VrPlan *plan = comparison->plan;
    const VrPart *part = comparison->part;
    const VrFileList *record = g_hash_table_lookup(plan->inventory->own, orders->key);
    g_autoptr(GPtrArray) changed = g_ptr_array_new();
    bool is_whole = true;
    vr_file_list_foreach (comparison->files, file) {
        if (file->is_skipped)
            continue;
        add_parents(comparison->needed, file->path);
        if (S_ISDIR(file->mode))
            g_hash_table_add(comparison->needed, g_strdup(file->path));
        if (is_unchanged(comparison, orders->rewrites ? NULL : record, file)) {
            is_whole = is_whole && S_ISDIR(file->mode);
            continue;
        }
        clear_way(comparison, file);
        note_written(comparison, file);
        g_ptr_array_add(changed, file);
        vr_file_list_add(comparison->touched, file);
    }
    remove_stale(comparison, record);
    remove_stale(comparison, g_hash_table_lookup(plan->inventory->others, orders->key));
    remove_stale(comparison, *part->directory ? NULL : plan->inventory->listed);
    list_paths(orders->removed, comparison->removed, NULL);
    list_paths(orders->pruned, comparison->pruned, comparison->needed);
    if (plan->shipment->is_kept && comparison->touched->files->len > 0)
        send_touched(comparison, orders);
    return (!part->kind->measure || part->kind->measure(plan->job, part, changed, error)) &&
           vr_plan_pieces(plan, part, orders, changed, is_whole, error);
}

/* A submodule's commit is in the index, though no file changes with it. */
static bool is_recorded(const VrFileList *files, const VrFileList *record, size_t id_bytes)
{
    if (!record || record->files->len != files->files->len)
        return false;
    const VrFile *written = (const VrFile *)record->files->data;
    vr_file_list_foreach (files, file) {
        if (written->is_skipped != file->is_skipped || memcmp(written++->id, file->id, id_bytes) != 0)
            return false;
    }
    return true;
}

static GHashTable *new_set(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

bool vr_plan_files(VrPlan *plan, guint index, GError **error)
{
    VrShipment *shipment = plan->shipment;
    const VrPart *part = shipment->snapshot->parts->pdata[index];
    VrPartOrders *orders = shipment->parts->pdata[index];
    g_autoptr(VrFileList) files = vr_file_list_new(), touched = vr_file_list_new();
    g_autoptr(GHashTable) needed = new_set(), removed = new_set(), pruned = new_set();
    /* The snapshot keeps the paths. */
    g_array_append_vals(files->files, part->files->files->data, part->files->files->len);
    /* Beside what a build has made, an old time on a changed file would hide the change from make. */
    orders->keeps_times = !part->git && g_hash_table_size(plan->inventory->files) == 0;
    if (!compare(&(Comparison){plan, part, files, needed, removed, pruned, touched}, orders, error))
        return false;
    const VrFileList *record = g_hash_table_lookup(plan->inventory->own, orders->key);
    if ((shipment->is_kept || part->git) &&
        (touched->files->len > 0 || !is_recorded(files, record, vr_part_id_bytes(part)))) {
        shipment->state->lists->pdata[index] = g_steal_pointer(&files);
        shipment->needs_index = true;
    }
    return true;
}
