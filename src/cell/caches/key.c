/* A cache's key: the digest of its key files' content, in the order of their names. */
#include <string.h>

#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/base/workers.h"
#include "work.h"

#define READ_BYTES ((size_t)256 << 10)

struct VrCacheKey {
    VrCacheWork *work; /* NULL once that has gone, while a worker still has this */
    VrCollection *collection;

    /* The worker's. */
    int file;
    json_t *index;
    char *digest;
};

void vr_cache_key_free(VrCacheKey *key)
{
    if (!key)
        return;
    g_clear_pointer(&key->collection, vr_collection_free);
    key->work = NULL;
    if (key->index)
        return;
    vr_fd_close(key->file);
    g_free(key->digest);
    g_free(key);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(vr_json_text(*(json_t *const *)a, "path"), vr_json_text(*(json_t *const *)b, "path"));
}

static bool add_file(GChecksum *digest, int pack, const json_t *file)
{
    int64_t at = vr_json_int(file, "offset"), end = at + vr_json_int(file, "size");
    g_autofree char *head = g_strdup_printf("%" G_GINT64_FORMAT "\n", end - at);
    g_checksum_update(digest, (const guchar *)head, -1);
    while (at < end) {
        g_autoptr(GBytes) bytes = vr_file_read_at(pack, at, MIN(READ_BYTES, (size_t)(end - at)));
        if (!bytes)
            return false;
        g_checksum_update(digest, g_bytes_get_data(bytes, NULL), (gssize)g_bytes_get_size(bytes));
        at += (int64_t)g_bytes_get_size(bytes);
    }
    return true;
}

static void hash(void *data)
{
    VrCacheKey *key = data;
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(key->index); i++)
        g_ptr_array_add(files, json_array_get(key->index, i));
    g_ptr_array_sort(files, compare_paths);
    g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_SHA256);
    for (guint i = 0; i < files->len; i++) {
        if (!add_file(digest, key->file, files->pdata[i]))
            return;
    }
    key->digest = g_strdup(g_checksum_get_string(digest));
}

static void finish(VrCacheKey *key)
{
    VrCacheWork *work = key->work;
    vr_str_set(&work->state.key, key->digest);
    g_clear_pointer(&work->hashing, vr_cache_key_free);
    work->next(work);
}

static void on_hashed(void *data)
{
    VrCacheKey *key = data;
    g_clear_pointer(&key->index, json_decref);
    if (key->work)
        finish(key);
    else
        vr_cache_key_free(key);
}

static void on_collected(void *data, const char *lost, VrArtifactPack *pack)
{
    VrCacheKey *key = data;
    VrCacheWork *work = key->work;
    if (lost) {
        g_autofree char *cause = g_strdup(lost);
        work->callback(work->data, cause, NULL);
        return;
    }
    if (pack->shortfall || json_array_size(pack->index) == 0) {
        g_autofree char *patterns = vr_json_join(work->key_files, ",");
        vr_cache_work_note(work, "it has no key, since %s%s", pack->shortfall ?: "no file matches ",
                           pack->shortfall ? "" : patterns);
        finish(key);
        return;
    }
    key->file = g_steal_fd(&pack->file);
    key->index = json_deep_copy(pack->index);
    g_clear_pointer(&key->collection, vr_collection_free);
    vr_work_submit(work->cell->loop, &(VrWorkClaim){"cache key", work->node_handle->assignment->team_uid},
                   hash, on_hashed, key);
}

void vr_cache_work_find_key(VrCacheWork *work, VrCacheStep next)
{
    if (json_array_size(work->key_files) == 0) {
        next(work);
        return;
    }
    json_auto_t *includes = json_array(), *excludes = json_array();
    for (size_t i = 0; i < json_array_size(work->key_files); i++) {
        const char *pattern = json_string_value(json_array_get(work->key_files, i)) ?: "";
        bool is_negated = work->key_directory && *pattern == '!';
        json_array_append_new(is_negated ? excludes : includes, json_string(pattern + is_negated));
    }
    json_auto_t *ant =
        work->key_directory ? json_pack("{sO sb}", "excludes", excludes, "defaultExcludes", true) : NULL;
    const VrCollectionSpec spec = {
        .place = {work->node_handle->root, work->node_handle->id, work->key_directory},
        .others = includes,
        .masks = vr_build_log_masks(work->log),
        .ant = ant};
    VrCacheKey *key = g_new(VrCacheKey, 1);
    *key = (VrCacheKey){.work = work, .file = -1};
    work->hashing = key;
    work->next = next;
    key->collection = vr_collection_start(work->cell, vr_node_handle_files_machine(work->node_handle), &spec,
                                          on_collected, key);
}
