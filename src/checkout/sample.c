#include <archive.h>
#include <archive_entry.h>
#include <time.h>

#include "varroa/checkout/tree.h"

static la_ssize_t append(struct archive *tar, void *tree, const void *bytes, size_t length)
{
    g_byte_array_append(tree, bytes, (guint)length);
    return (la_ssize_t)length;
}

GBytes *vr_tree_of_one(const char *name, unsigned mode, GBytes *content)
{
    GByteArray *tree = g_byte_array_new();
    struct archive *tar = archive_write_new();
    struct archive_entry *entry = archive_entry_new();
    gsize size = 0;
    const void *bytes = content ? g_bytes_get_data(content, &size) : NULL;
    archive_write_set_format_gnutar(tar);
    archive_write_set_bytes_per_block(tar, 512);
    archive_write_open(tar, tree, NULL, append, NULL);
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, mode);
    archive_entry_set_size(entry, (la_int64_t)size);
    archive_entry_set_mtime(entry, time(NULL) - 60, 0);
    archive_write_header(tar, entry);
    if (size > 0)
        archive_write_data(tar, bytes, size);
    archive_entry_free(entry);
    archive_write_free(tar);
    return g_byte_array_free_to_bytes(tree);
}
