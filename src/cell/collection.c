#include <errno.h>
#include <string.h>

#include "file_search.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/checkout/tree.h"
#include "varroa/node/files.h"

#define MAX_ARCHIVE_BYTES (VR_BUNDLE_MAX_BYTES + (64 << 20))

struct VrCollection {
    VrLoop *loop;
    VrMachine *machine;
    char *root, *run, *directory;
    VrCollectionGoal goal;
    VrFileSearch *search;
    VrChore *chore;
    bool working;
    VrCollectionCallback callback;
    void *data;

    char *complaint; /* of the node's tar */
    int64_t archive_bytes;
    VrBundle bundle;
};

static void release(VrCollection *collection)
{
    VrBundle *bundle = &collection->bundle;
    vr_file_search_free(collection->search);
    vr_chore_cancel(collection->chore);
    vr_fd_close(bundle->archive);
    vr_fd_close(bundle->file);
    json_decref(bundle->wanted);
    vr_masker_free(bundle->masker);
    json_decref(bundle->request);
    json_decref(bundle->index);
    json_decref(bundle->report);
    g_ptr_array_unref(bundle->notes);
    g_free(bundle->workspace);
    g_free(bundle->shortfall);
    g_free(collection->complaint);
    g_free(collection->root);
    g_free(collection->run);
    g_free(collection->directory);
    g_free(collection);
}

void vr_collection_free(VrCollection *collection)
{
    if (collection && collection->working)
        collection->bundle.cancelled = true;
    else if (collection)
        release(collection);
}

bool vr_collection_needs_machine(const VrCollection *collection)
{
    return collection->search || collection->chore;
}

static bool fall_short(VrCollection *collection, const char *cause)
{
    if (cause && !collection->bundle.shortfall)
        collection->bundle.shortfall = g_strdup(cause);
    return false;
}

static void make_bundle(void *data)
{
    VrCollection *collection = data;
    VrBundle *bundle = &collection->bundle;
    g_autoptr(GError) error = NULL;
    if (collection->goal == VR_COLLECT_BUNDLE)
        vr_bundle_make(bundle);
    else if (!vr_packed_to_tree(bundle->archive, bundle->wanted, bundle->denied_modes, bundle->file,
                                &bundle->cancelled, &error))
        fall_short(collection, error->message);
    if (!collection->complaint)
        return;
    fall_short(collection, collection->complaint);
    g_ptr_array_add(bundle->notes, g_steal_pointer(&collection->complaint));
}

static void on_bundled(void *data)
{
    VrCollection *collection = data;
    collection->working = false;
    if (collection->bundle.cancelled)
        release(collection);
    else
        collection->callback(collection->data, NULL, &collection->bundle);
}

static void on_packed(void *data, const VrChoreResult *result)
{
    VrCollection *collection = data;
    const json_t *complaints = json_object_get(result->facts, "complaint");
    collection->chore = NULL;
    if (result->outcome == VR_CHORE_LOST) {
        collection->callback(collection->data, result->fault, NULL);
        return;
    }
    fall_short(collection, result->fault);
    if (json_object_get(result->facts, "windows"))
        collection->bundle.denied_modes = 022;
    if (complaints) {
        g_autofree char *said =
            vr_text_printable(json_string_value(json_array_get(complaints, 0)) ?: "", -1, 600);
        collection->complaint =
            g_strconcat("the node's tar failed: ", *said ? said : "it did not say why", NULL);
    }
    collection->bundle.workspace =
        g_strdup(json_string_value(json_array_get(json_object_get(result->facts, "workspace"), 0)));
    collection->working = true;
    vr_loop_offload(collection->loop, make_bundle, on_bundled, collection);
}

static bool on_archive(void *data, const char *bytes, size_t length)
{
    VrCollection *collection = data;
    if ((collection->archive_bytes += (int64_t)length) > MAX_ARCHIVE_BYTES)
        return fall_short(collection, "they are larger than the limit of 2 GiB");
    return vr_write_all(collection->bundle.archive, bytes, length) ||
           fall_short(collection, g_strerror(errno));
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
    json_auto_t *unordered = g_steal_pointer(&collection->bundle.wanted);
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    for (void *entry = json_object_iter(unordered); entry; entry = json_object_iter_next(unordered, entry))
        g_ptr_array_add(paths, (void *)json_object_iter_key(entry));
    g_ptr_array_sort_with_data(paths, compare_paths, unordered);
    collection->bundle.wanted = json_object();
    for (guint i = 0; i < paths->len; i++)
        json_object_set_nocheck(collection->bundle.wanted, paths->pdata[i],
                                json_object_get(unordered, paths->pdata[i]));
    if (paths->len == 0 || collection->goal == VR_COLLECT_NAMES || collection->goal == VR_COLLECT_REMOVAL) {
        collection->callback(collection->data, NULL, &collection->bundle);
        return;
    }
    g_ptr_array_add(paths, NULL);
    collection->chore = vr_machine_pack(
        collection->machine, &(VrPlace){collection->root, collection->run, collection->directory},
        (const char *const *)paths->pdata, collection->goal == VR_COLLECT_BUNDLE, on_archive, on_packed,
        collection);
}

VrCollection *vr_collection_start(VrCell *cell, VrMachine *machine, const VrCollectionSpec *spec,
                                  VrCollectionCallback callback, void *data)
{
    g_autoptr(GError) error = NULL;
    VrCollection *collection = g_new(VrCollection, 1);
    *collection = (VrCollection){.loop = cell->loop,
                                 .machine = machine,
                                 .root = g_strdup(spec->place.root),
                                 .run = g_strdup(spec->place.run),
                                 .directory = g_strdup(spec->place.directory),
                                 .goal = spec->goal,
                                 .callback = callback,
                                 .data = data,
                                 .bundle = {.archive = vr_file_scratch(cell->scratch, NULL),
                                            .file = vr_file_scratch(cell->scratch, &error),
                                            .wanted = json_object(),
                                            .masker = vr_masker_new_detached(spec->masks),
                                            .request = json_deep_copy(spec->ant),
                                            .index = json_array(),
                                            .notes = g_ptr_array_new_with_free_func(g_free)}};
    fall_short(collection, error ? error->message : NULL);
    VrCollectionSpec lasting = *spec;
    lasting.place = (VrPlace){collection->root, collection->run, collection->directory};
    collection->search = vr_file_search_start(machine, &lasting, &collection->bundle, on_found, collection);
    return collection;
}
