#include <archive.h>
#include <archive_entry.h>
#include <time.h>

#include "varroa/checkout/tree.h"

static la_ssize_t append(struct archive *tar, void *tree, const void *bytes, size_t length)
{
    g_byte_array_append(tree, bytes, (guint)length);
    return (la_ssize_t)length;
}

static struct archive *begin(GByteArray *tree)
{
    struct archive *tar = archive_write_new();
    archive_write_set_format_gnutar(tar);
    archive_write_set_bytes_per_block(tar, 512);
    archive_write_open(tar, tree, NULL, append, NULL);
    return tar;
}

static void add(struct archive *tar, const char *name, unsigned mode, const void *bytes, size_t size)
{
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, mode);
    archive_entry_set_size(entry, (la_int64_t)size);
    archive_entry_set_mtime(entry, time(NULL) - 60, 0);
    archive_write_header(tar, entry);
    if (size > 0)
        archive_write_data(tar, bytes, size);
    archive_entry_free(entry);
}

GBytes *vr_tree_of_one(const char *name, unsigned mode, GBytes *content)
{
    GByteArray *tree = g_byte_array_new();
    struct archive *tar = begin(tree);
    add(tar, name, mode, content ? g_bytes_get_data(content, NULL) : NULL,
        content ? g_bytes_get_size(content) : 0);
    archive_write_free(tar);
    return g_byte_array_free_to_bytes(tree);
}

GBytes *vr_tree_of_texts(json_t *texts, unsigned permissions)
{
    GByteArray *tree = g_byte_array_new();
    struct archive *tar = begin(tree);
    const char *name;
    json_t *text;
    json_object_foreach (texts, name, text)
        add(tar, name, AE_IFREG | permissions, json_string_value(text), json_string_length(text));
    archive_write_free(tar);
    return g_byte_array_free_to_bytes(tree);
}
