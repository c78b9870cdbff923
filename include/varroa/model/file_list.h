/* file_list.h: the files of a source, as git's index has them: no directory but an empty one is listed. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define VR_FILE_ID_BYTES 32

typedef struct {
    const char *path; /* need not be UTF-8 */
    /* S_IFREG with 0644 or 0755, S_IFLNK, or S_IFDIR for an empty directory or a submodule's place. */
    uint32_t mode;
    bool is_skipped;              /* outside a sparse checkout */
    int64_t size;                 /* of its content */
    int64_t mtime;                /* in seconds */
    uint8_t id[VR_FILE_ID_BYTES]; /* names its content; a shorter one is padded with zeros */
    uint64_t signature;           /* of how a node's copy was when it was written; 0 if that is unknown */
} VrFile;

typedef struct {
    GArray *files; /* VrFile */
    GStringChunk *names;
} VrFileList;

VrFileList *vr_file_list_new(void);
void vr_file_list_free(VrFileList *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrFileList, vr_file_list_free)
/* Copies @file, and its path. */
void vr_file_list_add(VrFileList *list, const VrFile *file);
/* By the bytes of their paths, which is git's order. */
void vr_file_list_sort(VrFileList *list);
/* In a sorted @list. NULL if there is none. */
VrFile *vr_file_list_find(const VrFileList *list, const char *path);

/* The rest of the relative @path if it is below @directory, which may be ""; or NULL. */
const char *vr_path_below(const char *directory, const char *path);
/* Whether @path is one of the NULL-terminated @paths, or is below one that ends in "/". */
bool vr_paths_cover(const char *const *paths, const char *path);
/* Whether one of its names is ".git", in any case. */
bool vr_path_is_in_git(const char *path);

#define vr_file_list_foreach(list, file)                                                                     \
    for (VrFile * (file) = (VrFile *)(list)->files->data, *file##_end = (file) + (list)->files->len;         \
         (file) < file##_end; (file)++)
