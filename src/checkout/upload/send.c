/* Decides which of the earlier layers to build on, and sends what differs from them. */
#include <string.h>
#include <unistd.h>

#include "sender.h"
#include "varroa/base/file.h"

#define ENTRY_WEIGHT 64 /* about what an entry costs beside its content, in bytes */
/* Layers are replaced once they weigh this many times what is still of use in them. */
#define WASTE_FACTOR 3

static guint hash_content(const void *entry)
{
    guint hash;
    memcpy(&hash, ((const VrUploadEntry *)entry)->id, sizeof hash);
    return hash;
}

static gboolean same_content(const void *a, const void *b)
{
    return memcmp(((const VrUploadEntry *)a)->id, ((const VrUploadEntry *)b)->id, VR_UPLOAD_ID_BYTES) == 0;
}

static bool same_entry(const VrUploadEntry *a, const VrUploadEntry *b)
{
    return a && b && a->mode == b->mode && a->mtime == b->mtime && same_content(a, b);
}

/* A set of the files in @tree, in which any entry finds one that has its content. */
static GHashTable *files_by_content(const GPtrArray *tree)
{
    GHashTable *files = g_hash_table_new(hash_content, same_content);
    for (guint i = 0; i < tree->len; i++) {
        if (S_ISREG(((const VrUploadEntry *)tree->pdata[i])->mode))
            g_hash_table_add(files, tree->pdata[i]);
    }
    return files;
}

/* Reads only the files that do not look as they did at the @last scan. */
static bool find_ids(const char *directory, const GPtrArray *tree, const VrUploadIndex *last, GError **error)
{
    g_autoptr(GPtrArray) before = vr_upload_view_new(last);
    g_autoptr(VrUploadPacker) packer = vr_upload_packer_new(directory, -1);
    for (guint i = 0; i < tree->len; i++) {
        VrUploadEntry *entry = tree->pdata[i];
        const VrUploadEntry *old = entry->stamp ? vr_upload_view_find(before, entry->path) : NULL;
        if (old && old->stamp == entry->stamp)
            memcpy(entry->id, old->id, sizeof entry->id);
        else if (!vr_upload_packer_add(packer, entry, NULL, error))
            return false;
    }
    return true;
}

typedef struct {
    int64_t stored;
    int64_t live; /* what would have to be sent again without it */
} Weight;

static Weight weigh(const VrUploadIndex *layer, guint depth, const GPtrArray *tree, GHashTable *contents)
{
    Weight weight = {0};
    for (guint i = 0; i < layer->entries->len; i++) {
        const VrUploadEntry *entry = vr_upload_index_at(layer, i);
        const VrUploadEntry *now = vr_upload_view_find(tree, entry->path);
        int64_t content = entry->layer == depth ? entry->size : 0;
        weight.stored += ENTRY_WEIGHT + content;
        if (entry->mode == VR_UPLOAD_REMOVED ? !now : same_entry(entry, now))
            weight.live += ENTRY_WEIGHT;
        if (content && g_hash_table_contains(contents, entry))
            weight.live += content;
    }
    return weight;
}

/* Editing the same files again thus replaces the top layer, at no cost. */
static guint count_worth_keeping(const GPtrArray *layers, const GPtrArray *tree)
{
    g_autoptr(GHashTable) contents = files_by_content(tree);
    Weight weights[VR_UPLOAD_MAX_LAYERS] = {0}, above = {0};
    guint kept = layers->len;
    for (guint depth = layers->len; depth-- > 0;) {
        weights[depth] = weigh(layers->pdata[depth], depth, tree, contents);
        above.stored += weights[depth].stored;
        above.live += weights[depth].live;
        if (above.live * WASTE_FACTOR <= above.stored) {
            kept = depth;
            above = (Weight){0};
        }
    }
    if (kept < VR_UPLOAD_MAX_LAYERS)
        return kept;
    /* Layers are merged with those of their own size, so that no file is sent again often. */
    int64_t merged = weights[--kept].live;
    do
        merged += weights[--kept].live;
    while (kept > 1 && weights[kept - 1].live <= 2 * merged);
    return kept;
}

static bool pack_removals(VrUploadPacker *packer, const GPtrArray *base, const GPtrArray *tree,
                          VrUploadIndex *layer, GError **error)
{
    for (guint i = 0; i < base->len; i++) {
        VrUploadEntry gone = {.path = ((const VrUploadEntry *)base->pdata[i])->path,
                              .mode = VR_UPLOAD_REMOVED};
        if (!vr_upload_view_find(tree, gone.path) &&
            (!vr_upload_packer_add(packer, &gone, NULL, error) || !vr_upload_index_add(layer, &gone, error)))
            return false;
    }
    return true;
}

/* Writes to @packed->file how @tree differs from the @record's layers, and lists that in @layer. */
static bool pack_layer(const char *directory, const VrUploadRecord *record, const GPtrArray *tree,
                       VrUploadLayer *packed, VrUploadIndex *layer, GError **error)
{
    g_autoptr(GPtrArray) base = g_ptr_array_new();
    for (guint i = 0; i < record->layers->len; i++)
        vr_upload_view_apply(&base, record->layers->pdata[i]);
    g_autoptr(GHashTable) twins = files_by_content(base);
    g_autoptr(VrUploadPacker) packer = vr_upload_packer_new(directory, packed->file);
    for (guint i = 0; i < tree->len; i++) {
        VrUploadEntry *entry = tree->pdata[i];
        if (same_entry(entry, vr_upload_view_find(base, entry->path)))
            continue;
        const VrUploadEntry *twin = S_ISREG(entry->mode) ? g_hash_table_lookup(twins, entry) : NULL;
        entry->layer = twin ? twin->layer : record->layers->len;
        packed->file_count += !twin && !S_ISDIR(entry->mode);
        if (!vr_upload_packer_add(packer, entry, twin ? twin->path : NULL, error) ||
            !vr_upload_index_add(layer, entry, error))
            return false;
    }
    return pack_removals(packer, base, tree, layer, error) && vr_upload_packer_finish(packer, error) &&
           vr_upload_index_sort(layer, error);
}

/* Adds the layer to the @record once it is sent. */
static bool send_layer(const VrUploadSender *sender, VrUploadRecord *record, const GPtrArray *tree,
                       GError **error)
{
    g_autoptr(VrUploadIndex) layer = vr_upload_index_new();
    g_auto(VrFd) file = vr_file_scratch(g_get_tmp_dir(), error);
    VrUploadLayer packed = {file, .base = record->ids->len ? record->ids->pdata[record->ids->len - 1] : NULL};
    if (file < 0 || !pack_layer(sender->directory, record, tree, &packed, layer, error))
        return false;
    g_autofree char *digest = vr_upload_view_digest(tree);
    packed.digest = digest;
    packed.family = record->name;
    packed.size = lseek(file, 0, SEEK_END);
    char *id = sender->send(sender->data, &packed, error);
    if (!id)
        return false;
    g_ptr_array_add(record->ids, id);
    g_ptr_array_add(record->layers, g_steal_pointer(&layer));
    return true;
}

/* The server may have dropped the upper layers or all of them, or have room only without them. */
static bool send_over_what_is_left(const VrUploadSender *sender, VrUploadRecord *record,
                                   const GPtrArray *tree, GError **error)
{
    while (record->layers->len > 0) {
        g_autoptr(GError) fault = NULL;
        if (send_layer(sender, record, tree, &fault))
            return true;
        if (fault->code != VR_ERROR_NOT_FOUND && fault->code != VR_ERROR_FORBIDDEN) {
            g_propagate_error(error, g_steal_pointer(&fault));
            return false;
        }
        vr_upload_record_keep(record, record->layers->len > 1);
    }
    return send_layer(sender, record, tree, error);
}

bool vr_upload_directory(const VrUploadSender *sender, GError **error)
{
    g_autoptr(VrUploadIndex) files = vr_upload_scan(sender->directory, error);
    if (!files)
        return false;
    g_autoptr(GPtrArray) tree = vr_upload_view_new(files);
    g_autoptr(VrUploadRecord) record = vr_upload_record_load(sender);
    /* A first upload reads each file once, as it packs it. */
    if (record->layers->len > 0) {
        if (!find_ids(sender->directory, tree, record->files, error))
            return false;
        vr_upload_record_keep(record, count_worth_keeping(record->layers, tree));
    }
    if (!send_over_what_is_left(sender, record, tree, error))
        return false;
    vr_upload_index_free(record->files);
    record->files = g_steal_pointer(&files);
    vr_upload_record_save(record);
    return true;
}
