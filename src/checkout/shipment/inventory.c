#include "inventory.h"

#include <string.h>
#include <sys/stat.h>

#include "varroa/base/json.h"
#include "varroa/base/text.h"
#include "varroa/model/git_index.h"

#define FNV_BASIS UINT64_C(14695981039346656037)
#define FNV_PRIME UINT64_C(1099511628211)

static void take_entry(GHashTable *entries, const char *text)
{
    const char *path = strstr(text, " ./");
    if (!entries || !path)
        return;
    char *at;
    VrNodeFile file = {.mode = (uint32_t)g_ascii_strtoull(text, &at, 16), .signature = FNV_BASIS};
    file.size = g_ascii_strtoll(at, &at, 10);
    file.mtime = g_ascii_strtoll(at, &at, 10);
    file.ctime = g_ascii_strtoll(at, &at, 10);
    file.is_coarse = g_strstr_len(text, path - text, ".000000000") != NULL;
    for (const char *byte = text; byte < path; byte++)
        file.signature = (file.signature ^ (guchar)*byte) * FNV_PRIME;
    file.signature |= 1;
    g_hash_table_insert(entries, g_strdup(path + strlen(" ./")), g_memdup2(&file, sizeof file));
}

void vr_node_file_sign(const VrNodeFile *there, VrFile *file)
{
    file->size = there->size;
    file->mtime = there->mtime;
    file->signature = there->signature;
}

static void take_parts(VrInventory *inventory, const char *bytes, size_t length)
{
    for (const char *end; (end = memchr(bytes, '\0', length));
         length -= (size_t)(end + 1 - bytes), bytes = end + 1) {
        const char *space = strchr(bytes, ' ');
        if (space)
            g_hash_table_insert(inventory->flavors, g_strdup(space + 1),
                                g_strndup(bytes, (size_t)(space - bytes)));
    }
}

static void take_index(GHashTable *lists, const char *key, const char *bytes, size_t length)
{
    g_autoptr(VrFileList) files = vr_git_index_read((const guint8 *)bytes, length, 20)
                                      ?: vr_git_index_read((const guint8 *)bytes, length, 32);
    VrFileList *list = g_hash_table_lookup(lists, key);
    if (!files)
        return;
    if (!list)
        g_hash_table_insert(lists, g_strdup(key), list = vr_file_list_new());
    vr_file_list_foreach (files, file)
        vr_file_list_add(list, file);
    vr_file_list_sort(list);
}

static void take_listed(VrInventory *inventory, const char *bytes, size_t length)
{
    json_auto_t *paths = json_loadb(bytes, length, 0, NULL);
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const char *path = json_string_value(json_array_get(paths, i));
        if (path && !g_str_has_suffix(path, "/"))
            vr_file_list_add(inventory->listed, &(VrFile){path, S_IFREG});
    }
}

static void take_item(VrInventory *inventory, GHashTable **entries, const char *bytes, size_t length)
{
    const char *end = *bytes == '=' ? NULL : memchr(bytes, '\n', length);
    g_autofree char *head = g_strndup(bytes, end ? (size_t)(end - bytes) : length);
    const char *body = end ? end + 1 : "";
    size_t rest = end ? length - (size_t)(body - bytes) : 0;
    if (*head == '=')
        take_entry(*entries, head + 1);
    else if (vr_str_equal(head, "store") || vr_str_equal(head, "files"))
        *entries = *head == 's' ? inventory->store : inventory->files;
    else if (vr_str_equal(head, "parts"))
        take_parts(inventory, body, rest);
    else if (vr_str_equal(head, "listed"))
        take_listed(inventory, body, rest);
    else if (g_str_has_prefix(head, "own ") || g_str_has_prefix(head, "other "))
        take_index(head[1] == 'w' ? inventory->own : inventory->others, strchr(head, ' ') + 1, body, rest);
}

static GHashTable *table_of(GDestroyNotify free_value)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_value);
}

VrInventory *vr_inventory_parse(const char *word, const char *bytes, size_t length)
{
    VrInventory *inventory = g_new(VrInventory, 1);
    *inventory = (VrInventory){table_of(g_free),
                               table_of(g_free),
                               table_of(g_free),
                               table_of((GDestroyNotify)vr_file_list_free),
                               table_of((GDestroyNotify)vr_file_list_free),
                               vr_file_list_new()};
    g_autofree char *start = g_strconcat("\n", word, " ", NULL);
    GHashTable *entries = NULL;
    const char *end = bytes + length - (length > 0 && bytes[length - 1] == '\n');
    for (const char *item = memmem(bytes, (size_t)(end - bytes), start, strlen(start)), *next; item;
         item = next) {
        item += strlen(start);
        next = memmem(item, (size_t)(end - item), start, strlen(start));
        if (item < (next ?: end))
            take_item(inventory, &entries, item, (size_t)((next ?: end) - item));
    }
    return inventory;
}

void vr_inventory_free(VrInventory *inventory)
{
    g_hash_table_unref(inventory->store);
    g_hash_table_unref(inventory->files);
    g_hash_table_unref(inventory->flavors);
    g_hash_table_unref(inventory->own);
    g_hash_table_unref(inventory->others);
    vr_file_list_free(inventory->listed);
    g_free(inventory);
}
