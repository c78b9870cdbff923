/* The layout is in gitformat-index(5). A build has written the file, so nothing in it is trusted. */
#include "varroa/model/git_index.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#define HEADER_BYTES 12
#define STAT_BYTES 40
#define MODE_AT 24
#define HAS_MORE_FLAGS 0x4000
#define NAME_LENGTH_MASK 0xFFF
#define MAX_PATHS 1000000
#define MAX_NAME_BYTES ((size_t)128 << 20)

typedef struct {
    const guint8 *at, *end;
    guint32 version;
    size_t id_bytes, name_bytes;
    GString *path, *listed; /* of the latest entry, and of the latest that was listed */
    json_t *paths;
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

static bool add(Index *index, size_t length)
{
    index->name_bytes += length;
    json_array_append_new(index->paths, json_stringn_nocheck(index->path->str, length));
    return json_array_size(index->paths) <= MAX_PATHS && index->name_bytes <= MAX_NAME_BYTES;
}

/* Entries are sorted, so a directory is new unless the last one listed was in it. */
static bool list_path(Index *index)
{
    const char *path = index->path->str;
    for (const char *slash = path; (slash = strchr(slash, '/'));) {
        size_t length = (size_t)(++slash - path);
        if (strncmp(path, index->listed->str, length) != 0 && !add(index, length))
            return false;
    }
    g_string_assign(index->listed, path);
    return add(index, index->path->len);
}

static bool read_entry(Index *index)
{
    const guint8 *entry = index->at;
    if (!skip(index, STAT_BYTES + index->id_bytes + 2))
        return false;
    guint32 mode = number_at(entry + MODE_AT, 4), flags = number_at(index->at - 2, 2);
    if (!skip(index, flags & HAS_MORE_FLAGS ? 2 : 0) || !read_path(index, entry) ||
        (flags & NAME_LENGTH_MASK) != MIN(index->path->len, NAME_LENGTH_MASK))
        return false;
    return !(S_ISREG(mode) || S_ISLNK(mode)) || list_path(index);
}

json_t *vr_git_index_paths(const guint8 *bytes, size_t length, size_t id_bytes)
{
    guint32 version = length >= HEADER_BYTES && memcmp(bytes, "DIRC", 4) == 0 ? number_at(bytes + 4, 4) : 0;
    if (version < 2 || version > 4)
        return NULL;
    g_autoptr(GString) path = g_string_new(NULL), listed = g_string_new(NULL);
    json_auto_t *paths = json_array();
    Index index = {bytes + HEADER_BYTES, bytes + length, version, id_bytes, 0, path, listed, paths};
    for (guint32 left = number_at(bytes + 8, 4); left > 0; left--) {
        if (!read_entry(&index))
            return NULL;
    }
    return json_incref(paths);
}
