/* The layout is in gitformat-index(5). A build may have written the file, so nothing in it is trusted. */
#include "varroa/model/git_index.h"

#include <limits.h>
#include <openssl/evp.h>
#include <string.h>
#include <sys/stat.h>

#define HEADER_BYTES 12
#define STAT_BYTES 40
#define MODE_AT 24
#define HAS_MORE_FLAGS 0x4000
#define SKIPS_WORKTREE 0x4000
#define SUBMODULE_MODE 0160000
#define NAME_LENGTH_MASK 0xFFF
#define MAX_PATHS 1000000
#define MAX_NAME_BYTES ((size_t)128 << 20)

typedef struct {
    const guint8 *at, *end;
    guint32 version;
    size_t id_bytes, name_bytes;
    GString *path; /* of the latest entry */
    VrFileList *files;
} Index;

static guint32 number_at(const guint8 *bytes, size_t size)
{
    guint32 number = 0;
    for (size_t i = 0; i < size; i++)
        number = number << 8 | bytes[i];
    return number;
}

static bool skip(Index *index, size_t size)
{
    if (size > (size_t)(index->end - index->at))
        return false;
    index->at += size;
    return true;
}

/* Version 4 says how much to drop from the end of the path before. */
static bool shorten_path(Index *index)
{
    size_t dropped = 0;
    while (dropped <= index->path->len && skip(index, 1)) {
        dropped += index->at[-1] & 0x7F;
        if (index->at[-1] & 0x80) {
            dropped = (dropped + 1) << 7;
        } else if (dropped <= index->path->len) {
            g_string_truncate(index->path, index->path->len - dropped);
            return true;
        }
    }
    return false;
}

static bool read_path(Index *index, const guint8 *entry)
{
    if (index->version < 4)
        g_string_truncate(index->path, 0);
    else if (!shorten_path(index))
        return false;
    const guint8 *nul = memchr(index->at, '\0', (size_t)(index->end - index->at));
    if (!nul || index->path->len + (size_t)(nul - index->at) >= PATH_MAX)
        return false;
    g_string_append(index->path, (const char *)index->at);
    index->at = nul;
    return skip(index, index->version < 4 ? 8 - (size_t)(nul - entry) % 8 : 1);
}

static bool read_entry(Index *index)
{
    const guint8 *entry = index->at;
    if (!skip(index, STAT_BYTES + index->id_bytes + 2))
        return false;
    guint32 mode = number_at(entry + MODE_AT, 4), flags = number_at(index->at - 2, 2);
    if (!skip(index, flags & HAS_MORE_FLAGS ? 2 : 0))
        return false;
    bool is_skipped = flags & HAS_MORE_FLAGS && number_at(index->at - 2, 2) & SKIPS_WORKTREE;
    if (!read_path(index, entry) || (flags & NAME_LENGTH_MASK) != MIN(index->path->len, NAME_LENGTH_MASK))
        return false;
    VrFile file = {.path = index->path->str,
                   .mode = S_ISREG(mode) || S_ISLNK(mode) ? mode : S_IFDIR,
                   .is_skipped = is_skipped,
                   .signature = (guint64)number_at(entry, 4) << 32 | number_at(entry + 4, 4)};
    memcpy(file.id, entry + STAT_BYTES, index->id_bytes);
    vr_file_list_add(index->files, &file);
    index->name_bytes += index->path->len;
    return index->files->files->len <= MAX_PATHS && index->name_bytes <= MAX_NAME_BYTES;
}

VrFileList *vr_git_index_read(const guint8 *bytes, size_t length, size_t id_bytes)
{
    guint32 version = length >= HEADER_BYTES && memcmp(bytes, "DIRC", 4) == 0 ? number_at(bytes + 4, 4) : 0;
    if (version < 2 || version > 4)
        return NULL;
    g_autoptr(GString) path = g_string_new(NULL);
    g_autoptr(VrFileList) files = vr_file_list_new();
    Index index = {bytes + HEADER_BYTES, bytes + length, version, id_bytes, 0, path, files};
    for (guint32 left = number_at(bytes + 8, 4); left > 0; left--) {
        if (!read_entry(&index))
            return NULL;
    }
    return g_steal_pointer(&files);
}

static void append_number(GByteArray *out, guint64 number, size_t size)
{
    guint64 big = GUINT64_TO_BE(number);
    g_byte_array_append(out, (const guint8 *)&big + sizeof big - size, (guint)size);
}

static void append_entry(GByteArray *out, const VrFile *file, size_t id_bytes)
{
    guint start = out->len;
    size_t length = strlen(file->path);
    append_number(out, file->signature, 8);
    append_number(out, (guint64)file->mtime << 32, 8);
    append_number(out, 0, 8); /* its device and inode */
    append_number(out, S_ISDIR(file->mode) ? SUBMODULE_MODE : file->mode, 4);
    append_number(out, 0, 8); /* its owner and group */
    append_number(out, (guint64)file->size, 4);
    g_byte_array_append(out, file->id, (guint)id_bytes);
    append_number(out, MIN(length, NAME_LENGTH_MASK) | (file->is_skipped ? HAS_MORE_FLAGS : 0), 2);
    if (file->is_skipped)
        append_number(out, SKIPS_WORKTREE, 2);
    g_byte_array_append(out, (const guint8 *)file->path, (guint)length);
    append_number(out, 0, 8 - (out->len - start) % 8);
}

GBytes *vr_git_index_write(const VrFileList *files, size_t id_bytes)
{
    GByteArray *out = g_byte_array_append(g_byte_array_new(), (const guint8 *)"DIRC", 4);
    /* More readers know the older version, which cannot skip a file. */
    bool skips = false;
    vr_file_list_foreach (files, file)
        skips |= file->is_skipped;
    append_number(out, skips ? 3 : 2, 4);
    append_number(out, files->files->len, 4);
    vr_file_list_foreach (files, file)
        append_entry(out, file, id_bytes);
    guint8 digest[EVP_MAX_MD_SIZE];
    EVP_Digest(out->data, out->len, digest, NULL, id_bytes == 32 ? EVP_sha256() : EVP_sha1(), NULL);
    return g_byte_array_free_to_bytes(g_byte_array_append(out, digest, (guint)id_bytes));
}
