/* git_index.h: the files that a working tree's .git/index tracks. */
#pragma once

#include "varroa/base/json.h"

/* The paths of its files and links, but not of its submodules, with each directory before what is in it. A
 * directory's ends in "/", and none need be UTF-8. @id_bytes is the size of an object's id. NULL if @bytes
 * are no index of version 2, 3 or 4, or list more than a tree may hold. Caller owns. */
json_t *vr_git_index_paths(const guint8 *bytes, size_t length, size_t id_bytes);
