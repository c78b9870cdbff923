/* tree.h: a tree is the files that a build starts with, as an uncompressed tar that GNU tar, bsdtar and
 * busybox all read. It holds only directories, regular files and symbolic links, names no owner, and
 * writes nothing outside the directory that it is unpacked in.
 * These calls block, and borrow their descriptors. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "varroa/base/json.h"

#define VR_TREE_MAX_BYTES (INT64_C(8) << 30)
#define VR_TREE_MAX_ENTRIES 1000000

/* Turns the untrusted tars that a node has @packed, end to end, into a tree. They must hold each path that is
 * a key of @wanted, and all else is passed over. Files keep their permissions, except for the bits of
 * @denied_modes, and directories are left for tar to make. The error is VR_ERROR_FAILED only if this machine
 * is at fault. */
bool vr_packed_to_tree(int packed, const json_t *wanted, unsigned denied_modes, int tree,
                       const atomic_bool *cancelled, GError **error);

/* The content of a @tree's regular file at @path, which is at most @limit bytes. */
GBytes *vr_tree_read(int tree, const char *path, size_t limit, GError **error);

/* The regular files below @directory, which ends in "/": {PATH: base64}, with null for those that would take
 * the total past @limit. */
json_t *vr_tree_read_below(int tree, const char *directory, size_t limit, GError **error);

/* A tree of one file or directory, whose @mode says which. @content may be NULL. It is made in memory. */
GBytes *vr_tree_of_one(const char *name, unsigned mode, GBytes *content);
/* The same for the regular files whose @texts are given by name. */
GBytes *vr_tree_of_texts(json_t *texts, unsigned permissions);
