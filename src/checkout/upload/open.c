/* Stacks a run's layers into its tree, and reads contents out of them. */
#include <string.h>
#include <unistd.h>

#include "cache.h"
#include "checkout/part.h"
#include "varroa/base/clock.h"
#include "varroa/base/file.h"

typedef struct {
    GPtrArray *layers; /* VrCachedLayer */
    VrUploadIndex *implied;
    GPtrArray *tree;
} Upload;

static void upload_free(void *data)
{
    g_autofree Upload *upload = data;
    g_ptr_array_unref(upload->layers);
    vr_upload_index_free(upload->implied);
    g_ptr_array_unref(upload->tree);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Upload, upload_free)

/* It has an index afterwards, unless there is an @error. */
static void fill_top_layer(Upload *upload, const VrUploadSpec *spec, GError **error)
{
    unsigned depth = upload->layers->len - 1;
    VrCachedLayer *layer = upload->layers->pdata[depth];
    g_auto(VrFd) file = vr_file_scratch(layer->directory, error);
    if (file < 0 || !spec->download(spec->data, depth, file, error))
        return;
    VrUploadIndex *index = vr_upload_unpack(file, layer, depth, upload->tree, spec->cancelled, error);
    if (index)
        vr_cached_layer_finish(layer, index, error);
}

static bool stack_layers(Upload *upload, const VrUploadSpec *spec, GError **error)
{
    size_t entry_count = 0, name_bytes = 0;
    if (g_strv_length((char **)spec->layers) > VR_UPLOAD_MAX_LAYERS)
        return vr_fail(error, VR_ERROR_TOO_LARGE, "the upload has more than the limit of %d layers",
                       VR_UPLOAD_MAX_LAYERS);
    for (const char *const *id = spec->layers; *id; id++) {
        VrCachedLayer *layer = vr_cached_layer_open(spec->team_directory, *id, spec->cancelled, error);
        if (!layer)
            return false;
        g_ptr_array_add(upload->layers, layer);
        if (!layer->index)
            fill_top_layer(upload, spec, error);
        if (!layer->index)
            return false;
        entry_count += layer->index->entries->len;
        name_bytes += layer->index->name_bytes;
        if (!vr_upload_check_listed(entry_count, name_bytes, error))
            return false;
        vr_upload_view_apply(&upload->tree, layer->index);
    }
    return vr_upload_view_complete(&upload->tree, upload->implied, error);
}

static bool check_digest(const Upload *upload, const char *expected, GError **error)
{
    g_autofree char *digest = vr_upload_view_digest(upload->tree);
    return g_str_equal(digest, expected) ||
           vr_fail(error, VR_ERROR_INVALID,
                   "the working tree that arrived is not the one that was sent; send it again with: "
                   "varroactl run --dir");
}

typedef struct {
    const VrCachedLayer *layer;
    const VrUploadEntry *entry;
    VrUploadHash *hash;
    int64_t at;
} Content;

static bool has_right_id(const Content *content)
{
    guint8 id[VR_UPLOAD_ID_BYTES];
    vr_upload_hash_finish(content->hash, id);
    return memcmp(id, content->entry->id, sizeof id) == 0;
}

static ssize_t read_content(void *source, void *buffer, size_t length, GError **error)
{
    Content *content = source;
    size_t wanted = MIN(length, (size_t)(content->entry->size - content->at));
    if (wanted == 0)
        return 0;
    if (content->at == 0)
        EVP_DigestInit_ex2(content->hash, NULL, NULL); /* the one before may not have been read to its end */
    ssize_t count =
        TEMP_FAILURE_RETRY(pread(content->layer->fd, buffer, wanted, content->entry->offset + content->at));
    if (count > 0) {
        EVP_DigestUpdate(content->hash, buffer, (size_t)count);
        content->at += count;
        if (content->at < content->entry->size || has_right_id(content))
            return count;
    }
    vr_cached_layer_discard(content->layer);
    vr_fail(error, VR_ERROR_FAILED,
            "the cell's copy of the working tree, %s, was damaged and has been removed; retry the run",
            content->layer->path);
    return -1;
}

static bool read_target(Content *content, char target[PATH_MAX], GError **error)
{
    for (ssize_t count = 1; count != 0;) {
        count = read_content(content, target + content->at, PATH_MAX - 1 - (size_t)content->at, error);
        if (count < 0)
            return false;
    }
    target[content->at] = '\0';
    return true;
}

static bool read_files(VrCheckoutJob *job, const VrPart *part, const GPtrArray *files, VrEntrySink sink,
                       void *data, GError **error)
{
    const Upload *upload = part->source;
    g_autoptr(VrUploadHash) hash = vr_upload_hash_new();
    for (guint i = 0; i < files->len; i++) {
        const VrFile *file = files->pdata[i];
        const VrUploadEntry *entry = vr_upload_view_find(upload->tree, file->path);
        if (!entry)
            return vr_upload_refuse(file->path, "is not in the working tree", error);
        Content content = {upload->layers->pdata[entry->layer], entry, hash};
        char target[PATH_MAX];
        if (S_ISLNK(entry->mode) && !read_target(&content, target, error))
            return false;
        if (!sink(data,
                  &(VrTreeEntry){.path = file->path,
                                 .mode = file->mode,
                                 .size = entry->size,
                                 .mtime = file->mtime,
                                 .target = S_ISLNK(entry->mode) ? target : NULL,
                                 .read = read_content,
                                 .source = &content},
                  error))
            return false;
    }
    return true;
}

static bool has_children(const GPtrArray *tree, guint directory)
{
    g_autofree char *prefix = g_strconcat(((const VrUploadEntry *)tree->pdata[directory])->path, "/", NULL);
    guint first = vr_upload_view_place(tree, directory, prefix);
    return first < tree->len && g_str_has_prefix(((const VrUploadEntry *)tree->pdata[first])->path, prefix);
}

static VrFileList *list_files(const GPtrArray *tree)
{
    G_STATIC_ASSERT(VR_FILE_ID_BYTES == VR_UPLOAD_ID_BYTES);
    VrFileList *files = vr_file_list_new();
    int64_t now = vr_wall_ms() / VR_SECOND;
    for (guint i = 0; i < tree->len; i++) {
        const VrUploadEntry *entry = tree->pdata[i];
        /* A time in the future upsets tar and make. */
        VrFile file = {entry->path, entry->mode, .size = entry->size, .mtime = MIN(entry->mtime, now)};
        memcpy(file.id, entry->id, sizeof file.id);
        if (!S_ISDIR(entry->mode) || !has_children(tree, i))
            vr_file_list_add(files, &file);
    }
    return files;
}

VrSnapshot *vr_upload_open(const VrUploadSpec *spec, GError **error)
{
    static const VrPartKind kind = {.read = read_files, .free = upload_free};
    g_autoptr(Upload) upload = g_new(Upload, 1);
    *upload = (Upload){g_ptr_array_new_with_free_func(vr_cached_layer_free), vr_upload_index_new(),
                       g_ptr_array_new()};
    if (!stack_layers(upload, spec, error) || (spec->digest && !check_digest(upload, spec->digest, error)))
        return NULL;
    g_autofree char *family = g_strconcat("upload:", spec->family, NULL);
    VrSnapshot *snapshot = vr_snapshot_new(family);
    VrFileList *files = list_files(upload->tree);
    vr_snapshot_add(snapshot, "", files, &kind, g_steal_pointer(&upload));
    return snapshot;
}
