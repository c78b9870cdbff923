#include "index.h"

#include <string.h>
#include <unistd.h>

#include "varroa/base/file.h"
#include "varroa/base/text.h"

#define MAX_NAME_BYTES ((size_t)128 << 20)
/* An index never leaves the machine that wrote it, so its entries are stored as they lie in memory. */
#define STORED_ENTRY_BYTES offsetof(VrUploadEntry, path)
#define FORMAT "varroa upload index 1"

typedef struct {
    uint64_t length;
    guint8 checksum[VR_UPLOAD_ID_BYTES];
} Trailer;

VrUploadHash *vr_upload_hash_new(void)
{
    VrUploadHash *hash = EVP_MD_CTX_new();
    if (!hash || !EVP_DigestInit_ex2(hash, EVP_sha256(), NULL))
        g_error("OpenSSL has no SHA-256");
    return hash;
}

void vr_upload_hash_finish(VrUploadHash *hash, guint8 *id)
{
    EVP_DigestFinal_ex(hash, id, NULL);
    EVP_DigestInit_ex2(hash, NULL, NULL);
}

uint32_t vr_upload_mode_of(mode_t mode)
{
    if (!S_ISREG(mode))
        return mode & S_IFMT;
    return S_IFREG | (mode & S_IXUSR ? 0755 : 0644);
}

bool vr_upload_refuse(const char *path, const char *why, GError **error)
{
    g_autofree char *shown = vr_text_printable(path, -1, 200);
    return vr_fail(error, VR_ERROR_INVALID, "\"%s\" %s", shown, why);
}

VrUploadIndex *vr_upload_index_new(void)
{
    VrUploadIndex *index = g_new0(VrUploadIndex, 1);
    index->entries = g_array_new(FALSE, FALSE, sizeof(VrUploadEntry));
    index->names = g_string_chunk_new(16 << 10);
    return index;
}

void vr_upload_index_free(void *data)
{
    g_autofree VrUploadIndex *index = data;
    if (!index)
        return;
    g_array_unref(index->entries);
    g_string_chunk_free(index->names);
}

static bool refuse_names(GError **error)
{
    return vr_fail(error, VR_ERROR_TOO_LARGE, "the tree's names add up to more than the limit of %zu MiB",
                   MAX_NAME_BYTES >> 20);
}

bool vr_upload_check_listed(size_t entry_count, size_t name_bytes, GError **error)
{
    return vr_tree_size_add(&(VrTreeSize){.entries = (int64_t)(entry_count + 1) / 2 - 1}, 0, error) &&
           (name_bytes <= 2 * MAX_NAME_BYTES || refuse_names(error));
}

bool vr_upload_index_add(VrUploadIndex *index, const VrUploadEntry *entry, GError **error)
{
    if (!vr_path_is_contained(entry->path))
        return vr_upload_refuse(entry->path, "is not a path inside the tree, of at most 4,096 bytes", error);
    index->name_bytes += strlen(entry->path);
    if (!vr_upload_check_listed(index->entries->len + 1, index->name_bytes, error))
        return false;
    VrUploadEntry copy = *entry;
    copy.path = g_string_chunk_insert(index->names, entry->path);
    g_array_append_val(index->entries, copy);
    return true;
}

static int compare_entries(const void *a, const void *b)
{
    return strcmp(((const VrUploadEntry *)a)->path, ((const VrUploadEntry *)b)->path);
}

static bool refuse_twice(const char *path, GError **error)
{
    return vr_upload_refuse(path, "is in the archive twice, or is both a directory and something else",
                            error);
}

bool vr_upload_index_sort(VrUploadIndex *index, GError **error)
{
    g_array_sort(index->entries, compare_entries);
    guint kept = 0;
    for (guint i = 0; i < index->entries->len; i++) {
        const VrUploadEntry *entry = vr_upload_index_at(index, i);
        const VrUploadEntry *last = kept ? vr_upload_index_at(index, kept - 1) : NULL;
        if (!last || compare_entries(last, entry) != 0)
            *vr_upload_index_at(index, kept++) = *entry;
        else if (!S_ISDIR(last->mode) || !S_ISDIR(entry->mode))
            return refuse_twice(entry->path, error);
    }
    g_array_set_size(index->entries, kept);
    return true;
}

/* --- On disk. */

void vr_upload_index_encode(const VrUploadIndex *index, GByteArray *out)
{
    g_byte_array_append(out, (const guint8 *)&index->entries->len, sizeof(guint));
    for (guint i = 0; i < index->entries->len; i++) {
        const VrUploadEntry *entry = vr_upload_index_at(index, i);
        g_byte_array_append(out, (const guint8 *)entry, STORED_ENTRY_BYTES);
        g_byte_array_append(out, (const guint8 *)entry->path, (guint)strlen(entry->path) + 1);
    }
}

VrUploadIndex *vr_upload_index_decode(const guint8 **bytes, const guint8 *end)
{
    g_autoptr(VrUploadIndex) index = vr_upload_index_new();
    const guint8 *at = *bytes;
    guint count;
    if ((size_t)(end - at) < sizeof count)
        return NULL;
    memcpy(&count, at, sizeof count);
    for (at += sizeof count; count > 0; count--) {
        if ((size_t)(end - at) <= STORED_ENTRY_BYTES)
            return NULL;
        const guint8 *path = at + STORED_ENTRY_BYTES, *nul = memchr(path, '\0', (size_t)(end - path));
        VrUploadEntry entry = {.path = (const char *)path};
        memcpy(&entry, at, STORED_ENTRY_BYTES);
        if (!nul || entry.layer >= VR_UPLOAD_MAX_LAYERS || !vr_upload_index_add(index, &entry, NULL))
            return NULL;
        at = nul + 1;
    }
    *bytes = at;
    return g_steal_pointer(&index);
}

static Trailer trailer_of(const char *purpose, const void *bytes, size_t length)
{
    g_autoptr(VrUploadHash) hash = vr_upload_hash_new();
    Trailer trailer = {length};
    EVP_DigestUpdate(hash, FORMAT, sizeof FORMAT);
    EVP_DigestUpdate(hash, purpose, strlen(purpose) + 1);
    EVP_DigestUpdate(hash, bytes, length);
    vr_upload_hash_finish(hash, trailer.checksum);
    return trailer;
}

bool vr_upload_trailer_write(int fd, const char *purpose, const GByteArray *bytes)
{
    Trailer trailer = trailer_of(purpose, bytes->data, bytes->len);
    return vr_write_all(fd, bytes->data, bytes->len) && vr_write_all(fd, &trailer, sizeof trailer);
}

GBytes *vr_upload_trailer_read(int fd, const char *purpose)
{
    Trailer found;
    off_t end = lseek(fd, 0, SEEK_END) - (off_t)sizeof found;
    if (end <= 0 || pread(fd, &found, sizeof found, end) != sizeof found ||
        found.length > (uint64_t)MIN(end, G_MAXINT32))
        return NULL;
    g_autoptr(GBytes) bytes = vr_file_read_at(fd, end - (off_t)found.length, found.length);
    if (!bytes)
        return NULL;
    Trailer expected = trailer_of(purpose, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    return memcmp(&found, &expected, sizeof found) == 0 ? g_steal_pointer(&bytes) : NULL;
}

/* --- Views. */

guint vr_upload_view_place(const GPtrArray *tree, guint low, const char *path)
{
    for (guint high = tree->len; low < high;) {
        guint middle = low + (high - low) / 2;
        if (strcmp(((const VrUploadEntry *)tree->pdata[middle])->path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_at(const GPtrArray *tree, guint place, const char *path)
{
    return place < tree->len && g_str_equal(((const VrUploadEntry *)tree->pdata[place])->path, path);
}

const VrUploadEntry *vr_upload_view_find(const GPtrArray *tree, const char *path)
{
    guint place = vr_upload_view_place(tree, 0, path);
    return is_at(tree, place, path) ? tree->pdata[place] : NULL;
}

void vr_upload_view_apply(GPtrArray **tree, const VrUploadIndex *layer)
{
    g_autoptr(GPtrArray) below = *tree;
    *tree = g_ptr_array_sized_new(below->len + layer->entries->len);
    guint taken = 0;
    for (guint i = 0; i < layer->entries->len; i++) {
        VrUploadEntry *entry = vr_upload_index_at(layer, i);
        for (guint place = vr_upload_view_place(below, taken, entry->path); taken < place; taken++)
            g_ptr_array_add(*tree, below->pdata[taken]);
        taken += is_at(below, taken, entry->path);
        if (entry->mode != VR_UPLOAD_REMOVED)
            g_ptr_array_add(*tree, entry);
    }
    for (; taken < below->len; taken++)
        g_ptr_array_add(*tree, below->pdata[taken]);
}

GPtrArray *vr_upload_view_new(const VrUploadIndex *index)
{
    GPtrArray *tree = g_ptr_array_new();
    vr_upload_view_apply(&tree, index);
    return tree;
}

/* @known has the paths of the directories so far. A path comes after its parent, so any other parent is
 * either missing or no directory. */
static bool place_entry(const GPtrArray *tree, const VrUploadEntry *entry, GHashTable *known,
                        VrUploadIndex *implied, GError **error)
{
    char parent[PATH_MAX + 1];
    g_strlcpy(parent, entry->path, sizeof parent);
    for (char *slash; (slash = strrchr(parent, '/'));) {
        *slash = '\0';
        if (g_hash_table_contains(known, parent))
            break;
        if (vr_upload_view_find(tree, parent))
            return refuse_twice(parent, error);
        if (!vr_upload_index_add(
                implied, &(VrUploadEntry){.path = parent, .mode = S_IFDIR, .mtime = entry->mtime}, error))
            return false;
        g_hash_table_add(known, (void *)vr_upload_index_at(implied, implied->entries->len - 1)->path);
    }
    if (S_ISDIR(entry->mode))
        g_hash_table_add(known, (void *)entry->path);
    return true;
}

bool vr_upload_view_complete(GPtrArray **tree, VrUploadIndex *implied, GError **error)
{
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < (*tree)->len; i++) {
        if (!place_entry(*tree, (*tree)->pdata[i], known, implied, error))
            return false;
    }
    g_array_sort(implied->entries, compare_entries);
    vr_upload_view_apply(tree, implied);

    VrTreeSize size = {0};
    size_t name_bytes = 0;
    for (guint i = 0; i < (*tree)->len; i++) {
        const VrUploadEntry *entry = (*tree)->pdata[i];
        name_bytes += strlen(entry->path) + (S_ISLNK(entry->mode) ? (size_t)entry->size : 0);
        if (!vr_tree_size_add(&size, entry->size, error))
            return false;
    }
    return name_bytes <= MAX_NAME_BYTES || refuse_names(error);
}

char *vr_upload_view_digest(const GPtrArray *tree)
{
    g_autoptr(VrUploadHash) hash = vr_upload_hash_new();
    for (guint i = 0; i < tree->len; i++) {
        const VrUploadEntry *entry = tree->pdata[i];
        const uint64_t numbers[] = {GUINT64_TO_BE(entry->mode), GUINT64_TO_BE(entry->mtime)};
        EVP_DigestUpdate(hash, entry->path, strlen(entry->path) + 1);
        EVP_DigestUpdate(hash, numbers, sizeof numbers);
        EVP_DigestUpdate(hash, entry->id, sizeof entry->id);
    }
    guint8 digest[VR_UPLOAD_ID_BYTES];
    vr_upload_hash_finish(hash, digest);
    GString *hex = g_string_new(NULL);
    for (size_t i = 0; i < sizeof digest; i++)
        g_string_append_printf(hex, "%02x", digest[i]);
    return g_string_free(hex, FALSE);
}
