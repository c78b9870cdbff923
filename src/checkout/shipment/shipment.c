#include <string.h>

#include "shipment_private.h"
#include "varroa/base/crypto.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/model/git_index.h"

#define KEY_LENGTH 16
#define MAX_FILTERED_FILES 16 /* git starts several processes for each LFS file that it writes */
#define NO_FLAVOR "-"
#define UNKNOWN_FLAVOR "?"
#define WINDOWS_CONFIG "[core]\n\tfilemode = false\n\tsymlinks = false\n\tignorecase = true\n"

static GPtrArray *new_list(void)
{
    return g_ptr_array_new_null_terminated(1, g_free, TRUE);
}

static VrPartOrders *orders_new(const char *directory, const char *commit)
{
    g_autofree char *digest = vr_sha256_hex(directory);
    VrPartOrders *orders = g_new(VrPartOrders, 1);
    *orders = (VrPartOrders){.directory = g_strdup(directory),
                             .key = g_strndup(digest, KEY_LENGTH),
                             .commit = commit,
                             .linked = new_list(),
                             .removed = new_list(),
                             .pruned = new_list(),
                             .copied = new_list(),
                             .pieces = new_list()};
    return orders;
}

static void orders_free(void *data)
{
    g_autofree VrPartOrders *orders = data;
    g_free(orders->directory);
    g_free(orders->key);
    g_ptr_array_unref(orders->linked);
    g_ptr_array_unref(orders->removed);
    g_ptr_array_unref(orders->pruned);
    g_ptr_array_unref(orders->copied);
    g_ptr_array_unref(orders->pieces);
}

static void list_free(void *list)
{
    if (list)
        vr_file_list_free(list);
}

VrShipment *vr_shipment_new(VrSnapshot *snapshot, bool is_kept, bool has_store, bool distrusts)
{
    VrShipment *shipment = g_new(VrShipment, 1);
    *shipment = (VrShipment){.snapshot = vr_snapshot_ref(snapshot),
                             .is_kept = is_kept,
                             .has_store = has_store,
                             .distrusts = distrusts,
                             .word = vr_random_word(16),
                             .parts = g_ptr_array_new_with_free_func(orders_free),
                             .parcel = vr_parcel_new(),
                             .arriving = new_list(),
                             .dropped = new_list(),
                             .written = new_list(),
                             .gone = g_ptr_array_new_with_free_func(orders_free),
                             .state = g_new0(struct VrShipmentState, 1)};
    shipment->state->lists = g_ptr_array_new_with_free_func(list_free);
    g_ptr_array_set_size(shipment->state->lists, (int)snapshot->parts->len);
    guint lfs_files = 0;
    for (guint i = 0; i < snapshot->parts->len; i++) {
        const VrPart *part = snapshot->parts->pdata[i];
        lfs_files += part->lfs_files ? g_hash_table_size(part->lfs_files) : 0;
        g_ptr_array_add(shipment->parts, orders_new(part->directory, part->git ? part->git->commit : NULL));
    }
    shipment->suits_git = ((const VrPart *)snapshot->parts->pdata[0])->git && lfs_files <= MAX_FILTERED_FILES;
    return shipment;
}

void vr_shipment_free(VrShipment *shipment)
{
    if (shipment->state->directory)
        vr_directory_remove(shipment->state->directory);
    g_free(shipment->state->directory);
    g_ptr_array_unref(shipment->state->lists);
    g_free(shipment->state);
    g_free(shipment->word);
    g_ptr_array_unref(shipment->parts);
    vr_parcel_free(shipment->parcel);
    g_ptr_array_unref(shipment->arriving);
    g_ptr_array_unref(shipment->dropped);
    g_clear_pointer(&shipment->written, g_ptr_array_unref);
    g_ptr_array_unref(shipment->gone);
    vr_snapshot_unref(shipment->snapshot);
    g_free(shipment);
}

static VrInventory *read_report(const VrShipment *shipment, int report, GError **error)
{
    g_autoptr(GMappedFile) mapped = g_mapped_file_new_from_fd(report, FALSE, NULL);
    if (!mapped) {
        vr_fail(error, VR_ERROR_FAILED, "the cell cannot read the node's list of files");
        return NULL;
    }
    return vr_inventory_parse(shipment->word, g_mapped_file_get_contents(mapped) ?: "",
                              g_mapped_file_get_length(mapped));
}

static gboolean is_in(void *path, void *file, void *directory)
{
    return vr_str_equal(path, directory) || vr_path_below(directory, path);
}

static void note_part(GString *record, const char *flavor, const char *directory)
{
    g_string_append_printf(record, "%s %s%c", flavor, directory, '\0');
}

/* An upload takes a repository's place. The old .git would tell the build of another commit. */
static void remove_git_directory(VrPlan *plan, VrPartOrders *orders)
{
    g_autofree char *path = g_build_filename(orders->directory, ".git", NULL);
    g_hash_table_foreach_remove(plan->inventory->files, is_in, path);
    g_ptr_array_add(orders->removed, g_strdup(".git"));
}

/* The node records its parts twice: before it begins, with all that may then be there, and at the end. */
static void plan_parts(VrPlan *plan)
{
    VrShipment *shipment = plan->shipment;
    GHashTable *flavors = plan->inventory->flavors;
    g_autoptr(GString) before = g_string_new(NULL), after = g_string_new(NULL);
    for (guint i = 0; i < shipment->parts->len; i++) {
        const VrPart *part = shipment->snapshot->parts->pdata[i];
        VrPartOrders *orders = shipment->parts->pdata[i];
        const char *flavor = part->flavor ?: NO_FLAVOR;
        orders->rewrites = !vr_str_equal(g_hash_table_lookup(flavors, part->directory), flavor);
        if (g_hash_table_remove(flavors, part->directory) && orders->rewrites && !part->git)
            remove_git_directory(plan, orders);
        note_part(before, orders->rewrites ? UNKNOWN_FLAVOR : flavor, part->directory);
        note_part(after, flavor, part->directory);
    }
    g_autofree char **others = (char **)g_hash_table_get_keys_as_array(flavors, NULL);
    for (char **directory = others; *directory; directory++) {
        if (!vr_path_is_contained(*directory))
            continue;
        note_part(before, UNKNOWN_FLAVOR, *directory);
        g_ptr_array_add(shipment->gone, orders_new(*directory, NULL));
        g_hash_table_foreach_remove(plan->inventory->files, is_in, *directory);
    }
    if (shipment->is_kept && !g_string_equal(before, after)) {
        vr_parcel_add_bytes(shipment->parcel, "parts.before", before->str, before->len);
        vr_parcel_add_bytes(shipment->parcel, "parts", after->str, after->len);
    }
}

static void plan_git_directory(VrPlan *plan, const VrGitDirectory *git, VrPartOrders *orders)
{
    VrShipment *shipment = plan->shipment;
    for (const char *const *name =
             VR_WORDS("hooks", "info", "objects/info", "objects/pack", "refs/heads", "refs/tags");
         *name; name++) {
        g_autofree char *member = g_build_filename(orders->key, *name, NULL);
        vr_parcel_add_directory(shipment->parcel, member);
    }
    GHashTableIter texts;
    g_hash_table_iter_init(&texts, git->texts);
    for (void *name, *text; g_hash_table_iter_next(&texts, &name, &text);) {
        g_autofree char *member = g_build_filename(orders->key, name, NULL);
        g_autofree char *whole = g_strconcat(
            text, shipment->is_windows && vr_str_equal(name, "config") ? WINDOWS_CONFIG : "", NULL);
        vr_parcel_add_bytes(shipment->parcel, member, whole, strlen(whole));
    }
    for (guint i = 0; i < git->stored->len; i++) {
        const VrStoredFile *file = git->stored->pdata[i];
        g_ptr_array_add(orders->linked, g_strdup(file->name));
        if (!vr_plan_use(plan, file->name, file->size))
            vr_plan_send(plan, file->name, file->path, 0, file->size);
    }
}

typedef struct {
    VrShipment *shipment;
    int report;
} Planning;

static bool plan_all(VrCheckoutJob *job, void *data, GError **error)
{
    const Planning *planning = data;
    VrShipment *shipment = planning->shipment;
    g_autoptr(VrInventory) inventory = read_report(shipment, planning->report, error);
    if (!inventory)
        return false;
    g_autoptr(GHashTable) used = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree char *pieces_path = g_build_filename(job->workspace, "pieces", NULL);
    VrPlan plan = {job, shipment, inventory, used, .pieces_path = pieces_path, .pieces_file = -1};
    shipment->state->directory = vr_checkout_job_take_workspace(job);
    plan_parts(&plan);
    bool planned = true;
    for (guint i = 0; planned && i < shipment->parts->len; i++) {
        const VrPart *part = shipment->snapshot->parts->pdata[i];
        if (part->git)
            plan_git_directory(&plan, part->git, shipment->parts->pdata[i]);
        planned = shipment->uses_git || vr_plan_files(&plan, i, error);
    }
    vr_plan_settle_store(&plan);
    vr_parcel_close(shipment->parcel);
    vr_fd_close(plan.pieces_file);
    g_clear_pointer(&plan.pieces, g_hash_table_unref);
    return planned;
}

bool vr_shipment_plan(const VrCheckout *checkout, VrShipment *shipment, int report, GError **error)
{
    return vr_checkout_job_run(checkout, plan_all, &(Planning){shipment, report}, error);
}

/* Returns whether any of the @files has a time with a fraction. */
static bool sign(VrFileList *files, const char *directory, const VrInventory *inventory)
{
    bool has_fraction = false;
    vr_file_list_foreach (files, file) {
        g_autofree char *path = g_build_filename(directory, file->path, NULL);
        const VrNodeFile *there = g_hash_table_lookup(inventory->files, path);
        if (!there || file->is_skipped)
            continue;
        vr_node_file_sign(there, file);
        has_fraction |= !there->is_coarse;
    }
    return has_fraction;
}

bool vr_shipment_index(VrShipment *shipment, int report, GError **error)
{
    g_autoptr(VrInventory) inventory = read_report(shipment, report, error);
    if (!inventory)
        return false;
    vr_parcel_free(shipment->parcel);
    shipment->parcel = vr_parcel_new();
    shipment->has_coarse_times = shipment->is_kept && g_hash_table_size(inventory->files) > 0;
    for (guint i = 0; i < shipment->parts->len; i++) {
        const VrPart *part = shipment->snapshot->parts->pdata[i];
        VrFileList *files = shipment->state->lists->pdata[i];
        if (!files)
            continue;
        if (sign(files, part->directory, inventory) || files->files->len == 0)
            shipment->has_coarse_times = false;
        g_autofree char *name =
            g_strconcat(((const VrPartOrders *)shipment->parts->pdata[i])->key, ".index", NULL);
        g_autoptr(GBytes) index = vr_git_index_write(files, vr_part_id_bytes(part));
        vr_parcel_add_bytes(shipment->parcel, name, g_bytes_get_data(index, NULL), g_bytes_get_size(index));
    }
    vr_parcel_close(shipment->parcel);
    return true;
}
