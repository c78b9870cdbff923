#include <archive.h>
#include <archive_entry.h>
#include <time.h>

#include "varroa/checkout/tree.h"

GBytes *vr_tree_of_one(const char *name, unsigned mode)
{
    char bytes[4096];
    size_t length = 0;
    struct archive *tar = archive_write_new();
    struct archive_entry *entry = archive_entry_new();
    archive_write_set_format_ustar(tar);
    archive_write_set_bytes_per_block(tar, 512);
    archive_write_open_memory(tar, bytes, sizeof bytes, &length);
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, mode);
    archive_entry_set_mtime(entry, time(NULL) - 60, 0);
    archive_write_header(tar, entry);
    archive_entry_free(entry);
    archive_write_free(tar);
    return g_bytes_new(bytes, length);
}
