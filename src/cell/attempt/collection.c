#include <string.h>

#include "artifact_pack.h"
#include "collection.h"
#include "file_search.h"
#include "varroa/base/clock.h"
#include "varroa/base/disk.h"
#include "varroa/base/file.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"
#include "varroa/checkout/tree.h"
#include "varroa/model/quantity.h"
#include "varroa/node/files.h"

#define MAX_ARCHIVE_BYTES (VR_PACK_MAX_BYTES + (64 << 20))
#define SMALL_ARCHIVE_BYTES (256 << 10) /* which is let onto a disk that is short */
#define FULL_DISK_HEARTBEATS 40         /* how long it waits for room on the cell */
#define TAR_BYTES_PER_FILE 4096         /* more than its headers and padding take */
#define TAR_PADDING_BYTES 10240

struct VrCollection {
    VrCell *cell;
    VrMachine *machine; /* NULL once the node has sent all */
    char *root, *run, *directory;
    VrCollectionGoal goal;
    VrFileSearch *search;
    VrNodeOperation *operation;
    bool working;
    VrCollectionCallback callback;
    void *data;

    char *complaint; /* of the node's tar */
    int64_t archive_bytes, budget;
    VrArtifactPack pack;

    /* For beginning again, as the search left the artifact pack. */
    json_t *found;
    char *search_shortfall;
    guint search_notes, search_misses;
    VrTimer *retry;
    unsigned retries;
    int64_t waits_until;
};

static void release(VrCollection *collection)
{
    VrArtifactPack *pack = &collection->pack;
    vr_file_search_free(collection->search);
    vr_operation_cancel(collection->operation);
    vr_fd_close(pack->archive);
    vr_fd_close(pack->file);
    json_decref(pack->wanted);
    vr_masker_free(pack->masker);
    json_decref(pack->request);
    json_decref(pack->index);
    json_decref(pack->report);
    g_clear_pointer(&pack->report_part, g_bytes_unref);
    vr_report_room_unref(pack->report_room);
    g_ptr_array_unref(pack->notes);
    g_free(pack->workspace);
    g_free(pack->shortfall);
    g_clear_error(&pack->disk_fault);
    json_decref(collection->found);
    g_free(collection->search_shortfall);
    g_free(collection->complaint);
    g_free(collection->root);
    g_free(collection->run);
    g_free(collection->directory);
    g_free(collection);
}

void vr_collection_free(VrCollection *collection)
{
    if (!collection)
        return;
    /* Its worker may outlive the loop's timers. */
    g_clear_pointer(&collection->retry, vr_timer_free);
    if (collection->working)
        collection->pack.cancelled = true;
    else
        release(collection);
}

bool vr_collection_needs_machine(const VrCollection *collection)
{
    return collection->machine != NULL;
}

static bool fall_short(VrCollection *collection, const char *cause)
{
    if (cause && !collection->pack.shortfall)
        collection->pack.shortfall = g_strdup(cause);
    return false;
}

/* --- The cell's own disk, which may be full for a while. */

static bool open_scratch(VrCollection *collection, int *file)
{
    *file = vr_file_scratch(collection->cell->scratch, &collection->pack.disk_fault);
    return *file >= 0;
}

static void forget_attempt(VrCollection *collection)
{
    VrArtifactPack *pack = &collection->pack;
    vr_fd_close(g_steal_fd(&pack->file));
    if (collection->machine)
        vr_fd_close(g_steal_fd(&pack->archive));
    json_decref(pack->wanted);
    pack->wanted = json_copy(collection->found);
    json_array_clear(pack->index);
    vr_pack_forget_report(pack);
    g_ptr_array_set_size(pack->notes, (gint)collection->search_notes);
    vr_str_set(&pack->shortfall, collection->search_shortfall);
    pack->misses = collection->search_misses;
    pack->length = 0;
    g_clear_error(&pack->disk_fault);
}

/* False if it has waited long enough, and must do with what it has. */
static bool wait_for_room(VrCollection *collection)
{
    VrArtifactPack *pack = &collection->pack;
    int64_t heartbeat = vr_cell_heartbeat_ms(collection->cell);
    g_autofree char *cause = g_strconcat("the cell's disk failed: ", pack->disk_fault->message, NULL);
    if (!collection->waits_until) {
        vr_log("cell", "the files of %s wait, since %s", collection->run, cause);
        collection->waits_until = vr_monotonic_ms() + FULL_DISK_HEARTBEATS * heartbeat;
    }
    if (vr_monotonic_ms() >= collection->waits_until) {
        vr_str_set(&pack->shortfall, cause);
        return false;
    }
    forget_attempt(collection);
    vr_timer_start(collection->retry, vr_backoff_ms(collection->retries++, 200, heartbeat));
    return true;
}

/* --- Making the artifact pack. */

static void make_tree(VrArtifactPack *pack)
{
    g_autoptr(GError) error = NULL;
    if (vr_packed_to_tree(pack->archive, pack->wanted, pack->denied_modes, pack->file, &pack->cancelled,
                          &error))
        return;
    vr_pack_fall_short(pack, error->message);
    if (error->code == VR_ERROR_FAILED)
        pack->disk_fault = g_steal_pointer(&error);
}

static void make_pack(void *data)
{
    VrCollection *collection = data;
    VrArtifactPack *pack = &collection->pack;
    if (collection->goal == VR_COLLECT_PACK)
        vr_pack_make(pack);
    else
        make_tree(pack);
    if (!collection->complaint)
        return;
    fall_short(collection, collection->complaint);
    g_ptr_array_add(pack->notes, g_strdup(collection->complaint));
}

static void hand_over(VrCollection *collection)
{
    collection->machine = NULL;
    collection->callback(collection->data, NULL, &collection->pack);
}

static void on_bundled(void *data)
{
    VrCollection *collection = data;
    collection->working = false;
    if (collection->pack.cancelled)
        release(collection);
    else if (!collection->pack.disk_fault || !wait_for_room(collection))
        hand_over(collection);
}

static void begin_pack(VrCollection *collection)
{
    collection->machine = NULL;
    if (!open_scratch(collection, &collection->pack.file)) {
        on_bundled(collection);
        return;
    }
    collection->working = true;
    vr_loop_offload(collection->cell->loop, make_pack, on_bundled, collection);
}

/* --- Fetching. */

static void on_packed(void *data, const VrNodeOperationResult *result)
{
    VrCollection *collection = data;
    const json_t *complaints = json_object_get(result->facts, "complaint");
    collection->operation = NULL;
    if (result->outcome == VR_OPERATION_LOST) {
        collection->callback(collection->data, result->fault, NULL);
        return;
    }
    if (collection->pack.disk_fault) {
        on_bundled(collection);
        return;
    }
    fall_short(collection, result->fault);
    if (json_object_get(result->facts, "windows"))
        collection->pack.denied_modes = 022;
    if (complaints) {
        g_autofree char *said =
            vr_text_printable(json_string_value(json_array_get(complaints, 0)) ?: "", -1, 600);
        collection->complaint =
            g_strconcat("the node's tar failed: ", *said ? said : "it did not say why", NULL);
    }
    collection->pack.workspace =
        g_strdup(json_string_value(json_array_get(json_object_get(result->facts, "workspace"), 0)));
    vr_str_set(&collection->search_shortfall, collection->pack.shortfall);
    /* Part of a tree is of no use. */
    if (collection->goal == VR_COLLECT_TREE && collection->pack.shortfall)
        hand_over(collection);
    else
        begin_pack(collection);
}

/* Stops the archive short of filling the disk, with room for the copy that is made of it. */
static bool check_room(VrCollection *collection)
{
    if (collection->archive_bytes <= SMALL_ARCHIVE_BYTES)
        return true;
    VrDisk disk = vr_disk_of(collection->cell->scratch);
    return disk.free - collection->archive_bytes >= vr_disk_margin(disk) / 2 ||
           vr_fail(&collection->pack.disk_fault, VR_ERROR_FAILED, "it has too little room for them");
}

/* Falls short if no room that comes free could be enough. */
static bool check_size(VrCollection *collection)
{
    int64_t bytes = collection->archive_bytes;
    if (bytes > MAX_ARCHIVE_BYTES)
        return fall_short(collection, "they are larger than the limit of 2 GiB");
    if (bytes <= SMALL_ARCHIVE_BYTES)
        return true;
    VrDisk disk = vr_disk_of(collection->cell->scratch);
    if (collection->goal == VR_COLLECT_TREE && bytes > vr_disk_largest_share(disk))
        return fall_short(collection, "they are larger than a quarter of the cell's disk, which is all that "
                                      "one team's unfinished runs may keep there");
    if (2 * bytes > disk.size - vr_disk_margin(disk) / 2)
        return fall_short(collection,
                          "they are larger than about half of the cell's disk, which must hold them "
                          "twice; collect less, or have the disk enlarged");
    /* With room on the cell, the operator judges the budget, by their exact size. */
    int64_t overhead = (int64_t)json_object_size(collection->found) * TAR_BYTES_PER_FILE + TAR_PADDING_BYTES;
    if (!collection->pack.disk_fault || !collection->budget || bytes - overhead <= collection->budget)
        return true;
    g_autofree char *budget = vr_size_text(collection->budget);
    g_autofree char *cause =
        g_strdup_printf("they are larger than the team's whole storage budget of %s; collect "
                        "less, or have the Team's spec.pipelines.retention.maxStorage raised",
                        budget);
    return fall_short(collection, cause);
}

static bool on_archive(void *data, const char *bytes, size_t length)
{
    VrCollection *collection = data;
    VrArtifactPack *pack = &collection->pack;
    collection->archive_bytes += (int64_t)length;
    if (!check_size(collection)) {
        g_clear_error(&pack->disk_fault);
        return false;
    }
    if (!pack->disk_fault && check_room(collection) && !vr_write_all(pack->archive, bytes, length))
        vr_fail_errno(&pack->disk_fault, "cannot write a scratch file");
    /* The first attempt that lacks room counts the rest, to learn whether waiting can help. */
    return !pack->disk_fault || !collection->waits_until;
}

static GPtrArray *keys_of(json_t *object)
{
    GPtrArray *keys = g_ptr_array_new();
    for (void *entry = json_object_iter(object); entry; entry = json_object_iter_next(object, entry))
        g_ptr_array_add(keys, (void *)json_object_iter_key(entry));
    return keys;
}

static void pack(VrCollection *collection)
{
    g_autoptr(GPtrArray) paths = keys_of(collection->found);
    g_ptr_array_add(paths, NULL);
    collection->archive_bytes = 0;
    if (!open_scratch(collection, &collection->pack.archive)) {
        on_bundled(collection);
        return;
    }
    collection->operation = vr_machine_pack(
        collection->machine, &(VrPlace){collection->root, collection->run, collection->directory},
        (const char *const *)paths->pdata, collection->goal == VR_COLLECT_PACK, on_archive, on_packed,
        collection);
}

static void try_again(void *data)
{
    VrCollection *collection = data;
    if (collection->machine)
        pack(collection);
    else
        begin_pack(collection);
}

/* Reports first, so that a limit never costs a run its verdict for the sake of a large artifact. */
static int compare_paths(const void *a, const void *b, void *wanted)
{
    int order = json_is_true(json_object_get(wanted, *(char *const *)b)) -
                json_is_true(json_object_get(wanted, *(char *const *)a));
    return order ?: vr_compare_strings(a, b);
}

static void on_found(void *data, const char *lost)
{
    VrCollection *collection = data;
    g_clear_pointer(&collection->search, vr_file_search_free);
    if (lost) {
        collection->callback(collection->data, lost, NULL);
        return;
    }
    json_auto_t *unordered = g_steal_pointer(&collection->pack.wanted);
    g_autoptr(GPtrArray) paths = keys_of(unordered);
    g_ptr_array_sort_with_data(paths, compare_paths, unordered);
    collection->pack.wanted = json_object();
    for (guint i = 0; i < paths->len; i++)
        json_object_set_nocheck(collection->pack.wanted, paths->pdata[i],
                                json_object_get(unordered, paths->pdata[i]));
    if (paths->len == 0 || collection->goal == VR_COLLECT_NAMES || collection->goal == VR_COLLECT_REMOVAL) {
        hand_over(collection);
        return;
    }
    collection->found = json_copy(collection->pack.wanted);
    collection->search_shortfall = g_strdup(collection->pack.shortfall);
    collection->search_notes = collection->pack.notes->len;
    collection->search_misses = collection->pack.misses;
    pack(collection);
}

VrCollection *vr_collection_start(VrCell *cell, VrMachine *machine, const VrCollectionSpec *spec,
                                  VrCollectionCallback callback, void *data)
{
    VrCollection *collection = g_new(VrCollection, 1);
    *collection = (VrCollection){.cell = cell,
                                 .retry = vr_timer_new(cell->loop, try_again, collection),
                                 .machine = machine,
                                 .root = g_strdup(spec->place.root),
                                 .run = g_strdup(spec->place.run),
                                 .directory = g_strdup(spec->place.directory),
                                 .goal = spec->goal,
                                 .budget = spec->budget,
                                 .callback = callback,
                                 .data = data,
                                 .pack = {.archive = -1,
                                          .file = -1,
                                          .wanted = json_object(),
                                          .masker = vr_masker_new_detached(spec->masks),
                                          .report_room = vr_report_room_ref(spec->report_room),
                                          .request = json_deep_copy(spec->ant),
                                          .index = json_array(),
                                          .notes = g_ptr_array_new_with_free_func(g_free)}};
    VrCollectionSpec lasting = *spec;
    lasting.place = (VrPlace){collection->root, collection->run, collection->directory};
    collection->search = vr_file_search_start(machine, &lasting, &collection->pack, on_found, collection);
    return collection;
}
