/* cache.h: a team's layers on the cell's disk. Each is one file: its contents end to end, and then its index.
 * A file is locked while it is in use, by whichever process. */
#pragma once

#include "index.h"

typedef struct {
    char *directory, *path;
    int fd;
    VrUploadIndex *index; /* NULL until it is filled */
    GByteArray *unwritten;
    int64_t size, claimed; /* of the contents so far, and of the disk */
} VrCachedLayer;

/* If the result has no index, the caller is the one to fill it, and others wait. */
VrCachedLayer *vr_cached_layer_open(const char *team_directory, const char *id, const atomic_bool *cancelled,
                                    GError **error);
/* One that was not finished is removed. Accepts NULL. */
void vr_cached_layer_free(void *layer);

/* Makes room for @bytes more, from the team's other layers if need be. */
bool vr_cached_layer_reserve(VrCachedLayer *layer, int64_t bytes, GError **error);
bool vr_cached_layer_append(VrCachedLayer *layer, const void *bytes, size_t length, GError **error);
/* Takes @index. */
bool vr_cached_layer_finish(VrCachedLayer *layer, VrUploadIndex *index, GError **error);
/* Nobody finds it from now on. */
void vr_cached_layer_discard(const VrCachedLayer *layer);

/* Removes the files that are not locked and have been idle for @idle_ms. Returns the size of the rest. */
int64_t vr_upload_prune_files(const char *directory, int64_t idle_ms);

/* unpack.c: appends the contents of the untrusted @upload to @layer, and returns its index. It lies at
 * @depth, over the view @base. */
VrUploadIndex *vr_upload_unpack(int upload, VrCachedLayer *layer, unsigned depth, const GPtrArray *base,
                                const atomic_bool *cancelled, GError **error);
