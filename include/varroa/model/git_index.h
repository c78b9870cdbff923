/* git_index.h: the format of a working tree's .git/index. @id_bytes is the size of an object's id. */
#pragma once

#include "varroa/model/file_list.h"

/* Its entries, in its own order, without their sizes and times. NULL if @bytes are no index of version 2, 3
 * or 4, or list more than a tree may hold. */
VrFileList *vr_git_index_read(const guint8 *bytes, size_t length, size_t id_bytes);
/* An index of the sorted @files. A file's signature takes the place of its time of change, so git finds the
 * index fresh only with core.checkStat=minimal and core.trustctime=false. */
GBytes *vr_git_index_write(const VrFileList *files, size_t id_bytes);
