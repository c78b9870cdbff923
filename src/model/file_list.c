#include "varroa/model/file_list.h"

#include <stdlib.h>
#include <string.h>

VrFileList *vr_file_list_new(void)
{
    VrFileList *list = g_new(VrFileList, 1);
    *list = (VrFileList){g_array_sized_new(FALSE, FALSE, sizeof(VrFile), 1), g_string_chunk_new(16384)};
    return list;
}

void vr_file_list_free(VrFileList *list)
{
    g_array_unref(list->files);
    g_string_chunk_free(list->names);
    g_free(list);
}

void vr_file_list_add(VrFileList *list, const VrFile *file)
{
    VrFile copy = *file;
    copy.path = g_string_chunk_insert(list->names, file->path);
    g_array_append_val(list->files, copy);
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const VrFile *)a)->path, ((const VrFile *)b)->path);
}

void vr_file_list_sort(VrFileList *list)
{
    g_array_sort(list->files, by_path);
}

VrFile *vr_file_list_find(const VrFileList *list, const char *path)
{
    return bsearch(&(VrFile){.path = path}, list->files->data, list->files->len, sizeof(VrFile), by_path);
}

const char *vr_path_below(const char *directory, const char *path)
{
    size_t length = strlen(directory);
    if (length == 0)
        return *path ? path : NULL;
    return strncmp(path, directory, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}

bool vr_paths_cover(const char *const *paths, const char *path)
{
    for (; *paths; paths++) {
        if (g_str_has_suffix(*paths, "/") ? g_str_has_prefix(path, *paths) : strcmp(path, *paths) == 0)
            return true;
    }
    return false;
}

bool vr_path_is_in_git(const char *path)
{
    for (const char *at = path; (at = strchr(at, '.')); at++) {
        if ((at == path || at[-1] == '/') && g_ascii_strncasecmp(at, ".git", 4) == 0 &&
            (at[4] == '/' || !at[4]))
            return true;
    }
    return false;
}
