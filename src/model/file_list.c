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
