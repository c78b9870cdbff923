#include "file_search.h"

#include <string.h>

#include "artifact_pack.h"
#include "collection.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/node/files.h"

#define MAX_FILES 10000
#define MAX_NAME_BYTES ((size_t)1 << 20) /* of all the files that are kept */
#define TREE_ALLOWANCE 25                /* a tree, or a removal, may have this many times as many of both */
#define MAX_LISTING_BYTES ((size_t)256 << 20) /* of the candidates */
#define MAX_LINKS 100000                      /* that are resolved */
#define MAX_AREAS 10000
#define MAX_ROUNDS 20 /* links in one path; macOS follows only 32 */

typedef struct {
    VrGlob *glob;
    char *text;
    bool is_report, has_matched;
} Pattern;

struct VrFileSearch {
    VrMachine *machine;
    VrPlace place;
    VrArtifactPack *pack;
    VrCollectionGoal goal;
    VrFindFlags flags;
    bool skips_links;
    GPtrArray *patterns, *excludes; /* Pattern, VrGlob */
    VrNodeOperation *operation;
    VrFileSearchCallback callback;
    void *data;

    /* What is to be asked of the node. */
    GArray *areas;
    GPtrArray *unresolved; /* at first, "." and the workspaces come before the links */
    guint root_count, resolved;

    /* A real path is absolute and has no link in it. That of a directory ends in "/". */
    GPtrArray *roots;  /* real paths; the place's is first */
    GHashTable *links; /* each that has been listed, to the real path of its directory if it was followed */
    GHashTable *reported; /* what has been reached through a link for the sake of reports */
    GString *record;      /* the one that is arriving */
    size_t listed_bytes, name_bytes, link_count, area_count;
    unsigned rounds;
    bool is_over; /* it has met a limit */
};

static void pattern_free(void *data)
{
    g_autofree Pattern *pattern = data;
    vr_glob_free(pattern->glob);
    g_free(pattern->text);
}

static void area_clear(void *data)
{
    VrSearchArea *area = data;
    g_free(area->from);
    g_free(area->below);
    g_free(area->name);
}

void vr_file_search_free(VrFileSearch *search)
{
    if (!search)
        return;
    vr_operation_cancel(search->operation);
    g_ptr_array_unref(search->patterns);
    g_ptr_array_unref(search->excludes);
    g_array_unref(search->areas);
    g_ptr_array_unref(search->unresolved);
    g_ptr_array_unref(search->roots);
    g_hash_table_unref(search->links);
    g_hash_table_unref(search->reported);
    g_string_free(search->record, TRUE);
    g_free(search);
}

static void give_up(VrFileSearch *search, const char *cause)
{
    search->is_over = true;
    vr_pack_fall_short(search->pack, cause);
}

/* --- What the patterns want. */

typedef bool (*GlobTest)(const VrGlob *glob, const char *path);

static bool is_included(const VrFileSearch *search, GlobTest test, const char *path)
{
    for (guint i = 0; i < search->patterns->len; i++) {
        if (test(((const Pattern *)search->patterns->pdata[i])->glob, path))
            return true;
    }
    return false;
}

static bool is_excluded(const VrFileSearch *search, GlobTest test, const char *path)
{
    for (guint i = 0; i < search->excludes->len; i++) {
        if (test(search->excludes->pdata[i], path))
            return true;
    }
    return false;
}

static bool reaches_below(const VrGlob *glob, const char *directory)
{
    return vr_glob_progress(glob, directory) != 0;
}

static bool wants_file(const VrFileSearch *search, const char *path)
{
    return is_included(search, vr_glob_matches, path) && !is_excluded(search, vr_glob_matches, path);
}

static bool wants_below(const VrFileSearch *search, const char *directory)
{
    return is_included(search, reaches_below, directory) &&
           !is_excluded(search, vr_glob_matches_all_below, directory);
}

static void want(VrFileSearch *search, const char *path, json_t *value)
{
    bool is_large = search->goal == VR_COLLECT_TREE || search->goal == VR_COLLECT_REMOVAL;
    size_t allowance = is_large ? TREE_ALLOWANCE : 1;
    json_t *wanted = search->pack->wanted;
    if (json_object_get(wanted, path))
        return;
    if (!vr_path_is_contained(path)) {
        vr_pack_miss(search->pack, path, "has a path of more than the limit of 4,096 bytes");
        return;
    }
    search->name_bytes += strlen(path);
    if (json_object_size(wanted) >= MAX_FILES * allowance ||
        search->name_bytes > MAX_NAME_BYTES * allowance) {
        give_up(search, is_large ? "more match than the limit of 250,000 files, or 25 MiB of names"
                                 : "more match than the limit of 10,000 files, or 1 MiB of names");
        return;
    }
    json_object_set_nocheck(wanted, path, value);
}

/* The path from the place to what is at @real, or NULL if that is not below it. */
static char *direct_path(const VrFileSearch *search, const char *real)
{
    const char *base = search->roots->pdata[0];
    if (!g_str_has_prefix(real, base))
        return NULL;
    const char *path = real + strlen(base);
    return g_strndup(path, strlen(path) - g_str_has_suffix(path, "/"));
}

/* Of a @path that has been listed, and is no link to a file. */
static char *real_path(const VrFileSearch *search, const char *path)
{
    g_autofree char *above = g_strdup(path);
    for (char *end = above + strlen(above); end; end = strrchr(above, '/')) {
        *end = '\0';
        const char *followed = g_hash_table_lookup(search->links, above);
        if (followed)
            return g_build_filename(followed, path + strlen(above), NULL);
    }
    return g_strconcat(search->roots->pdata[0], path, NULL);
}

static bool is_report(const VrFileSearch *search, const char *path)
{
    for (guint i = 0; i < search->patterns->len; i++) {
        const Pattern *pattern = search->patterns->pdata[i];
        if (pattern->is_report && vr_glob_matches(pattern->glob, path))
            return !is_excluded(search, vr_glob_matches, path);
    }
    return false;
}

/* A report with several names must have its tests counted once. Its own name is preferred. */
static bool is_read_by_another_name(VrFileSearch *search, const char *path, const char *target)
{
    if (search->roots->len == 0)
        return false;
    g_autofree char *real = target ? g_strdup(target) : real_path(search, path);
    g_autofree char *direct = direct_path(search, real);
    if (direct && is_report(search, direct))
        return !vr_str_equal(direct, path);
    return !g_hash_table_add(search->reported, g_steal_pointer(&real));
}

/* If it is a link, @target is the real path that it leads to. */
static void take_file(VrFileSearch *search, const char *path, const char *target)
{
    bool is_other = false;
    if (!wants_file(search, path))
        return;
    for (guint i = 0; i < search->patterns->len; i++) {
        Pattern *pattern = search->patterns->pdata[i];
        bool matches = vr_glob_matches(pattern->glob, path);
        pattern->has_matched |= matches;
        is_other |= matches && !pattern->is_report;
    }
    bool is_to_be_read = is_report(search, path) && !is_read_by_another_name(search, path, target);
    if (is_to_be_read || is_other)
        want(search, path, json_boolean(is_to_be_read));
}

static void add_area(VrFileSearch *search, const VrGlob *glob, const char *directory)
{
    VrSearchArea area = {.from = g_build_filename(".", directory, NULL), .name = vr_glob_rough_name(glob)};
    area.below = vr_glob_narrow(glob, directory, &area.depth);
    g_array_append_val(search->areas, area);
    if (++search->area_count > MAX_AREAS)
        give_up(search, "the patterns lead through more than the limit of 10,000 links to directories");
}

/* --- Links. */

static bool is_inside(const VrFileSearch *search, const char *real)
{
    for (guint i = 0; i < search->roots->len; i++) {
        if (g_str_has_prefix(real, search->roots->pdata[i]))
            return true;
    }
    return false;
}

/* Spares the search of all the ways to one directory, of which a package manager may make millions. */
static bool repeats_reports_below(VrFileSearch *search, const VrGlob *glob, const char *link,
                                  const char *real)
{
    uint64_t progress = vr_glob_progress(glob, link);
    g_autofree char *direct = direct_path(search, real);
    if (direct && !(progress & ~vr_glob_progress(glob, direct)) && wants_below(search, direct))
        return true;
    return !g_hash_table_add(search->reported,
                             g_strdup_printf("%p %" G_GUINT64_FORMAT " %s", (void *)glob, progress, real));
}

/* Whether @link leads back to a directory above it, from where @glob matches all that it would from there. */
static bool is_loop(const VrFileSearch *search, const VrGlob *glob, const char *link, const char *real)
{
    uint64_t progress = vr_glob_progress(glob, link);
    g_autofree char *above = g_strdup(link);
    while (*above) {
        *(strrchr(above, '/') ?: above) = '\0';
        g_autofree char *there = real_path(search, above);
        g_autofree char *slashed = g_build_filename(there, "/", NULL);
        if (vr_str_equal(slashed, real) && !(progress & ~vr_glob_progress(glob, above)))
            return true;
    }
    return false;
}

static void follow_to_directory(VrFileSearch *search, const char *link, const char *real)
{
    g_hash_table_insert(search->links, g_strdup(link), g_strdup(real));
    for (guint i = 0; i < search->patterns->len; i++) {
        const Pattern *pattern = search->patterns->pdata[i];
        if (!reaches_below(pattern->glob, link) || is_loop(search, pattern->glob, link, real))
            continue;
        if (!pattern->is_report || !repeats_reports_below(search, pattern->glob, link, real))
            add_area(search, pattern->glob, link);
    }
}

static void follow(VrFileSearch *search, const char *link, VrRecordKind kind, const char *real)
{
    bool is_wanted = kind == VR_RECORD_DIRECTORY ? wants_below(search, link) : wants_file(search, link);
    if (kind == VR_RECORD_UNREADABLE)
        vr_pack_miss(search->pack, link, "is a link to something that cannot be read");
    else if (kind == VR_RECORD_MISSING && (is_wanted || is_included(search, vr_glob_starts_with, link)))
        vr_pack_miss(search->pack, link, "is a link that leads nowhere");
    else if (!is_wanted || kind == VR_RECORD_SPECIAL)
        return;
    else if (!is_inside(search, real))
        vr_pack_miss(search->pack, link,
                     "is a link that leads out of the workspace; copy in what you need, or leave it out of "
                     "the pattern");
    else if (kind == VR_RECORD_DIRECTORY)
        follow_to_directory(search, link, real);
    else
        take_file(search, link, real);
}

/* A tree keeps a link that matches as a link, unless a pattern is written as if it were a directory. */
static bool takes_link_itself(const VrFileSearch *search, const char *path)
{
    return search->goal == VR_COLLECT_REMOVAL ||
           (search->goal == VR_COLLECT_TREE && is_included(search, vr_glob_matches, path) &&
            !is_included(search, vr_glob_starts_with, path));
}

static void take_link(VrFileSearch *search, const char *path)
{
    if (search->skips_links || is_excluded(search, vr_glob_matches, path))
        return;
    if (takes_link_itself(search, path)) {
        take_file(search, path, NULL);
        return;
    }
    if (g_hash_table_contains(search->links, path) ||
        !(wants_file(search, path) || wants_below(search, path)))
        return;
    if (++search->link_count > MAX_LINKS) {
        give_up(search, "the patterns meet more than the limit of 100,000 links");
        return;
    }
    g_hash_table_insert(search->links, g_strdup(path), NULL);
    g_ptr_array_add(search->unresolved, g_strconcat("./", path, NULL));
}

/* --- What the node says. */

static void take_listed(VrFileSearch *search, GString *record)
{
    VrRecordKind kind = (VrRecordKind)record->str[0];
    if (kind == VR_RECORD_ERROR) {
        g_autofree char *said = vr_text_printable(record->str + 1, -1, 400);
        g_autofree char *cause = g_strconcat("the node could not list them: ", said, NULL);
        vr_pack_fall_short(search->pack, cause);
        return;
    }
    g_string_replace(g_string_append_c(record, '/'), "/./", "/", 0);
    g_string_truncate(record, record->len - 1);
    const char *slash = strchr(record->str, '/'), *path = slash ? slash + 1 : "";
    if (kind == VR_RECORD_FILE)
        take_file(search, path, NULL);
    else if (kind == VR_RECORD_LINK)
        take_link(search, path);
    else if (kind == VR_RECORD_DIRECTORY && *path && wants_file(search, path))
        want(search, path, json_null());
    else if (kind == VR_RECORD_UNREADABLE && wants_below(search, path))
        vr_pack_miss(search->pack, *path ? path : ".", "is a directory that cannot be read");
}

static void take_resolved(VrFileSearch *search, GString *record)
{
    VrRecordKind kind = (VrRecordKind)record->str[0];
    guint index = search->resolved++;
    if (index >= search->unresolved->len || record->len == 0)
        return;
    if (kind == VR_RECORD_DIRECTORY && !g_str_has_suffix(record->str, "/"))
        g_string_append_c(record, '/');
    if (index == 0 && search->root_count > 0 && kind != VR_RECORD_DIRECTORY)
        give_up(search, "their directory has gone");
    else if (index >= search->root_count)
        follow(search, (char *)search->unresolved->pdata[index] + strlen("./"), kind, record->str + 1);
    else if (kind == VR_RECORD_DIRECTORY)
        g_ptr_array_add(search->roots, g_strdup(record->str + 1));
}

static bool split_records(VrFileSearch *search, const char *bytes, size_t length,
                          void (*take)(VrFileSearch *search, GString *record))
{
    if ((search->listed_bytes += length) > MAX_LISTING_BYTES)
        give_up(search, "the workspace has too many files to search; narrow the patterns");
    for (const char *end = bytes + length, *stop; bytes < end && !search->is_over; bytes = stop + 1) {
        stop = memchr(bytes, '\0', (size_t)(end - bytes));
        if (search->record->len <= (size_t)2 * PATH_MAX)
            g_string_append_len(search->record, bytes, (stop ?: end) - bytes);
        if (!stop)
            break;
        take(search, search->record);
        g_string_truncate(search->record, 0);
    }
    return !search->is_over;
}

static bool on_listing(void *search, const char *bytes, size_t length)
{
    return split_records(search, bytes, length, take_listed);
}

static bool on_targets(void *search, const char *bytes, size_t length)
{
    return split_records(search, bytes, length, take_resolved);
}

/* --- Its rounds. */

/* A pipeline's steps judge that for themselves. */
static void note_idle_patterns(VrFileSearch *search)
{
    VrArtifactPack *pack = search->pack;
    for (guint i = 0; i < search->patterns->len && !pack->request && !search->is_over; i++) {
        const Pattern *pattern = search->patterns->pdata[i];
        if (pattern->has_matched)
            continue;
        char *note = g_strdup_printf("--%s '%s' matched nothing",
                                     pattern->is_report ? "results" : "artifacts", pattern->text);
        if (pattern->is_report && !pack->shortfall)
            vr_pack_fall_short(pack, note);
        g_ptr_array_add(pack->notes, note);
    }
}

static void finish(VrFileSearch *search)
{
    note_idle_patterns(search);
    search->callback(search->data, NULL);
}

/* False if the search has ended, which has then been told. */
static bool take_result(VrFileSearch *search, const VrNodeOperationResult *result)
{
    search->operation = NULL;
    if (result->outcome == VR_OPERATION_LOST) {
        search->callback(search->data, result->fault);
        return false;
    }
    if (!result->fault)
        return true;
    give_up(search, result->fault);
    finish(search);
    return false;
}

static void list(VrFileSearch *search);

static void on_resolved(void *data, const VrNodeOperationResult *result)
{
    VrFileSearch *search = data;
    if (!take_result(search, result))
        return;
    if (search->resolved != search->unresolved->len)
        give_up(search, "the node could not tell where its links lead");
    else if (search->areas->len > 0 && ++search->rounds > MAX_ROUNDS)
        give_up(search, "a path leads through more than the limit of 20 links");
    g_ptr_array_set_size(search->unresolved, 0);
    search->root_count = search->resolved = 0;
    if (search->areas->len == 0 || search->is_over)
        finish(search);
    else
        list(search);
}

static void on_listed(void *data, const VrNodeOperationResult *result)
{
    VrFileSearch *search = data;
    if (!take_result(search, result))
        return;
    if (search->unresolved->len == search->root_count) {
        finish(search);
        return;
    }
    g_ptr_array_add(search->unresolved, NULL);
    search->operation =
        vr_machine_resolve(search->machine, &search->place, (const char *const *)search->unresolved->pdata,
                           on_targets, on_resolved, search);
    g_ptr_array_remove_index(search->unresolved, search->unresolved->len - 1);
}

static void list(VrFileSearch *search)
{
    search->operation = vr_machine_find(search->machine, &search->place, (const void *)search->areas->data,
                                        search->areas->len, search->flags, on_listing, on_listed, search);
    g_array_set_size(search->areas, 0);
}

/* --- Beginning. */

static VrGlob *parse(const json_t *text, const json_t *ant)
{
    bool any_case = json_is_false(json_object_get(ant, "caseSensitive"));
    return ant ? vr_glob_from_ant(json_string_value(text) ?: "", any_case)
               : vr_glob_parse(json_string_value(text) ?: "", NULL);
}

static void add_patterns(VrFileSearch *search, const json_t *texts, const json_t *ant, bool are_reports)
{
    size_t index;
    json_t *text;
    json_array_foreach (texts, index, text) {
        Pattern pattern = {.glob = parse(text, ant), .is_report = are_reports};
        if (!pattern.glob) {
            vr_pack_miss(search->pack, json_string_value(text) ?: "",
                         "is not a pattern for files below the current directory; use dir() to go elsewhere");
            continue;
        }
        pattern.text = g_strdup(json_string_value(text));
        g_ptr_array_add(search->patterns, g_memdup2(&pattern, sizeof pattern));
        add_area(search, pattern.glob, "");
    }
}

static void add_excludes(VrFileSearch *search, const json_t *ant)
{
    json_auto_t *texts = ant ? json_array() : json_pack("[s]", "**/.git/**");
    json_auto_t *defaults = vr_json_from_strv(vr_ant_default_excludes);
    if (vr_json_bool(ant, "defaultExcludes"))
        json_array_extend(texts, defaults);
    json_array_extend(texts, json_object_get(ant, "excludes"));
    for (size_t i = 0; i < json_array_size(texts); i++) {
        VrGlob *glob = parse(json_array_get(texts, i), ant);
        if (glob)
            g_ptr_array_add(search->excludes, glob);
    }
}

VrFileSearch *vr_file_search_start(VrMachine *machine, const VrCollectionSpec *spec, VrArtifactPack *pack,
                                   VrFileSearchCallback callback, void *data)
{
    VrFileSearch *search = g_new(VrFileSearch, 1);
    *search = (VrFileSearch){.machine = machine,
                             .place = spec->place,
                             .pack = pack,
                             .goal = spec->goal,
                             .skips_links = json_is_false(json_object_get(spec->ant, "followLinks")),
                             .patterns = g_ptr_array_new_with_free_func(pattern_free),
                             .excludes = g_ptr_array_new_with_free_func((GDestroyNotify)vr_glob_free),
                             .callback = callback,
                             .data = data,
                             .areas = g_array_new(FALSE, FALSE, sizeof(VrSearchArea)),
                             .unresolved = g_ptr_array_new_with_free_func(g_free),
                             .roots = g_ptr_array_new_with_free_func(g_free),
                             .links = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                             .reported = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                             .record = g_string_new(NULL)};
    g_array_set_clear_func(search->areas, area_clear);
    if (!spec->ant || vr_json_bool(spec->ant, "defaultExcludes"))
        search->flags |= VR_FIND_WITHOUT_GIT;
    if (spec->goal == VR_COLLECT_REMOVAL && vr_json_bool(spec->ant, "directories"))
        search->flags |= VR_FIND_DIRECTORIES;
    g_ptr_array_add(search->unresolved, g_strdup("."));
    for (const char *const *workspace = spec->workspaces; workspace && *workspace; workspace++)
        g_ptr_array_add(search->unresolved, g_strdup(*workspace));
    search->root_count = search->unresolved->len;
    add_patterns(search, spec->reports, spec->ant, true);
    add_patterns(search, spec->others, spec->ant, false);
    add_excludes(search, spec->ant);
    list(search);
    return search;
}
