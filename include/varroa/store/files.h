/* files.h: the large things in the data directory, each a file named by an id, under the rules of store.h. */
#pragma once

#include "varroa/store/store.h"

typedef enum {
    VR_FILE_LOG,
    VR_FILE_BUNDLE, /* a run's artifacts, end to end */
    VR_FILE_UPLOAD,
} VrFileKind;

/* Writes @bytes at @offset, dropping anything beyond. They are synced before the transaction that
 * records them. */
void vr_store_write_file(VrStore *store, VrFileKind kind, const char *id, int64_t offset, GBytes *bytes);
GBytes *vr_store_read_file(VrStore *store, VrFileKind kind, const char *id, int64_t offset, size_t length,
                           GError **error);
/* It goes after the transaction has landed, and after any backup that is being made. */
void vr_store_remove_file(VrStore *store, VrFileKind kind, const char *id);
