#include <errno.h>
#include <string.h>

#include "run_private.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/checkout/tree.h"

#define MAX_FILES 10000
#define MAX_NAME_BYTES ((size_t)1 << 20)      /* of all the files that are kept */
#define TREE_ALLOWANCE 25                     /* a tree may have this many times as many of both */
#define MAX_LISTING_BYTES ((size_t)256 << 20) /* of the candidates */
#define MAX_ARCHIVE_BYTES (VR_BUNDLE_MAX_BYTES + (64 << 20))

struct VrCollection {
    VrLoop *loop;
    VrMachine *machine;
    char *root, *run, *directory;
    VrCollectionGoal goal;
    VrChore *chore;
    bool working;
    VrCollectionCallback callback;
    void *data;

    json_t *patterns; /* those of reports first */
    size_t report_patterns;
    GPtrArray *globs;
    GPtrArray *excludes; /* NULL unless the patterns are Ant's */
    GArray *matched;     /* a bool for each */
    GString *name;       /* the candidate that is arriving */
    size_t listed_bytes, name_bytes;
    int64_t archive_bytes;
    VrBundle bundle;
};

static void release(VrCollection *collection)
{
    VrBundle *bundle = &collection->bundle;
    vr_chore_cancel(collection->chore);
    vr_fd_close(bundle->archive);
    vr_fd_close(bundle->file);
    json_decref(bundle->wanted);
    json_decref(bundle->bindings);
    json_decref(bundle->request);
    json_decref(bundle->index);
    json_decref(bundle->report);
    g_ptr_array_unref(bundle->notes);
    g_free(bundle->workspace);
    g_free(bundle->shortfall);
    json_decref(collection->patterns);
    g_ptr_array_unref(collection->globs);
    g_array_unref(collection->matched);
    g_string_free(collection->name, TRUE);
    g_free(collection->root);
    g_free(collection->run);
    g_free(collection->directory);
    g_clear_pointer(&collection->excludes, g_ptr_array_unref);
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
    return collection->chore != NULL;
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
    else if (!vr_packed_to_tree(bundle->archive, bundle->wanted, bundle->file, &bundle->cancelled, &error))
        fall_short(collection, error->message);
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

/* False if the chore was lost, which has then been told. */
static bool take_result(VrCollection *collection, const VrChoreResult *result)
{
    collection->chore = NULL;
    if (result->outcome == VR_CHORE_LOST) {
        collection->callback(collection->data, result->fault, NULL);
        return false;
    }
    fall_short(collection, result->fault);
    return true;
}

static void on_packed(void *data, const VrChoreResult *result)
{
    VrCollection *collection = data;
    if (!take_result(collection, result))
        return;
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

static void note_misses(VrCollection *collection, const json_t *outside)
{
    GPtrArray *notes = collection->bundle.notes;
    for (size_t i = 0; i < json_array_size(outside); i++)
        g_ptr_array_add(notes,
                        g_strdup_printf("%s is a link that leads out of the workspace, and is not followed",
                                        json_string_value(json_array_get(outside, i))));
    for (guint i = 0; i < collection->globs->len && !collection->bundle.shortfall && !collection->excludes;
         i++) {
        if (!g_array_index(collection->matched, bool, i))
            g_ptr_array_add(
                notes, g_strdup_printf("--%s '%s' matched nothing: no file in the workspace has such a path",
                                       i < collection->report_patterns ? "results" : "artifacts",
                                       json_string_value(json_array_get(collection->patterns, i))));
    }
}

/* Reports first, so that a limit never costs a run its verdict for the sake of a large artifact. */
static int compare_paths(const void *a, const void *b, void *wanted)
{
    int order = json_is_true(json_object_get(wanted, *(char *const *)b)) -
                json_is_true(json_object_get(wanted, *(char *const *)a));
    return order ?: vr_compare_strings(a, b);
}

static void on_found(void *data, const VrChoreResult *result)
{
    VrCollection *collection = data;
    if (!take_result(collection, result))
        return;
    note_misses(collection, json_object_get(result->facts, "outside"));

    json_auto_t *unordered = g_steal_pointer(&collection->bundle.wanted);
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    for (void *entry = json_object_iter(unordered); entry; entry = json_object_iter_next(unordered, entry))
        g_ptr_array_add(paths, (void *)json_object_iter_key(entry));
    g_ptr_array_sort_with_data(paths, compare_paths, unordered);
    collection->bundle.wanted = json_object();
    for (guint i = 0; i < paths->len; i++)
        json_object_set(collection->bundle.wanted, paths->pdata[i],
                        json_object_get(unordered, paths->pdata[i]));
    if (paths->len == 0 || collection->goal == VR_COLLECT_NAMES) {
        collection->callback(collection->data, NULL, &collection->bundle);
        return;
    }
    g_ptr_array_add(paths, NULL);
    collection->chore = vr_machine_pack(collection->machine,
                                        &(VrPlace){collection->root, collection->run, collection->directory},
                                        (const char *const *)paths->pdata, on_archive, on_packed, collection);
}

static bool consider(VrCollection *collection, GString *found)
{
    g_string_replace(found, "/./", "/", 1);
    const char *path = found->str + MIN(found->len, strlen("./"));
    bool wanted = false, is_report = false;
    for (guint i = 0; i < collection->globs->len && vr_path_is_contained(path); i++) {
        bool matches = vr_glob_matches(collection->globs->pdata[i], path);
        g_array_index(collection->matched, bool, i) |= matches;
        wanted |= matches;
        is_report |= matches && i < collection->report_patterns;
    }
    for (guint i = 0; wanted && collection->excludes && i < collection->excludes->len; i++)
        wanted = !vr_glob_matches(collection->excludes->pdata[i], path);
    if (!wanted || json_object_get(collection->bundle.wanted, path))
        return true;
    size_t allowance = collection->goal == VR_COLLECT_TREE ? TREE_ALLOWANCE : 1;
    if (json_object_size(collection->bundle.wanted) >= MAX_FILES * allowance ||
        (collection->name_bytes += found->len) > MAX_NAME_BYTES * allowance)
        return fall_short(collection, allowance == 1
                                          ? "more match than the limit of 10,000 files, or 1 MiB of names"
                                          : "more match than the limit of 250,000 files, or 25 MiB of names");
    if (json_object_set_new(collection->bundle.wanted, path, json_boolean(is_report)) < 0)
        fall_short(collection, "a file's name is not UTF-8");
    return true;
}

static bool on_listing(void *data, const char *bytes, size_t length)
{
    VrCollection *collection = data;
    if ((collection->listed_bytes += length) > MAX_LISTING_BYTES)
        return fall_short(collection, "the workspace has too many files to search; narrow the patterns");
    for (const char *end = bytes + length, *stop; bytes < end; bytes = stop + 1) {
        stop = memchr(bytes, '\0', (size_t)(end - bytes));
        if (collection->name->len <= (size_t)2 * PATH_MAX)
            g_string_append_len(collection->name, bytes, (stop ?: end) - bytes);
        if (!stop)
            break;
        if (!consider(collection, collection->name))
            return false;
        g_string_truncate(collection->name, 0);
    }
    return true;
}

static GPtrArray *parse_patterns(const json_t *patterns, const json_t *ant)
{
    GPtrArray *globs = g_ptr_array_new_with_free_func((GDestroyNotify)vr_glob_free);
    bool any_case = json_is_false(json_object_get(ant, "caseSensitive"));
    for (size_t i = 0; i < json_array_size(patterns); i++) {
        const char *text = json_string_value(json_array_get(patterns, i)) ?: "";
        VrGlob *glob = ant ? vr_glob_from_ant(text, any_case) : vr_glob_parse(text, NULL);
        if (glob)
            g_ptr_array_add(globs, glob);
    }
    return globs;
}

static GPtrArray *parse_excludes(const json_t *ant)
{
    json_auto_t *patterns =
        vr_json_bool(ant, "defaultExcludes") ? vr_json_from_strv(vr_ant_default_excludes) : json_array();
    json_array_extend(patterns, json_object_get(ant, "excludes"));
    return parse_patterns(patterns, ant);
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
                                 .patterns = json_array(),
                                 .report_patterns = json_array_size(spec->reports),
                                 .excludes = spec->ant ? parse_excludes(spec->ant) : NULL,
                                 .matched = g_array_new(FALSE, TRUE, sizeof(bool)),
                                 .name = g_string_new(NULL),
                                 .bundle = {.archive = vr_file_scratch(cell->scratch, NULL),
                                            .file = vr_file_scratch(cell->scratch, &error),
                                            .wanted = json_object(),
                                            .bindings = json_deep_copy(spec->bindings),
                                            .request = json_deep_copy(spec->ant),
                                            .index = json_array(),
                                            .notes = g_ptr_array_new_with_free_func(g_free)}};
    fall_short(collection, error ? error->message : NULL);
    json_array_extend(collection->patterns, spec->reports);
    json_array_extend(collection->patterns, spec->others);
    collection->globs = parse_patterns(collection->patterns, spec->ant);
    g_array_set_size(collection->matched, collection->globs->len);
    collection->chore = vr_machine_find(machine, &spec->place, collection->globs,
                                        spec->goal == VR_COLLECT_TREE, on_listing, on_found, collection);
    return collection;
}
