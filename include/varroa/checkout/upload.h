/* upload.h: a user's working tree, on its way from `run --dir` to a cell.
 *
 * An upload is a tar, compressed with gzip or zstd. One that names an earlier upload as its base is a layer
 * over it, and holds only what differs. There, a character device says that a path has gone, and a hard link
 * gives a file the content that another path has in the base. The operator stores layers without reading
 * them. The cell works out every content's id itself, so no sender's word for one is ever taken.
 *
 * These calls block, and borrow their descriptors. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "varroa/checkout/snapshot.h"

#define VR_UPLOAD_MAX_BYTES (INT64_C(1) << 30) /* of one layer */
#define VR_UPLOAD_MAX_LAYERS 16

/* --- The user's side. */

typedef struct {
    int file;
    int64_t size;
    const char *base;   /* NULL if it holds the whole tree */
    const char *digest; /* of the whole tree */
    const char *family; /* the same for each upload of the directory */
    size_t file_count;  /* those whose content it holds */
} VrUploadLayer;

typedef struct {
    const char *directory;
    /* Where to note what was sent, so that the next upload can be a layer over it. If that cannot be read or
     * written, all is sent each time. */
    const char *record_directory;
    const char *destination; /* any text that tells servers and teams apart */
    /* Returns the new upload's id. After VR_ERROR_NOT_FOUND or VR_ERROR_FORBIDDEN it is called again, for a
     * layer that needs less of what was sent before. */
    char *(*send)(void *data, const VrUploadLayer *layer, GError **error);
    void *data;
} VrUploadSender;

/* Sends what git would not ignore, without .git, whether or not the directory is in a repository. */
bool vr_upload_directory(const VrUploadSender *sender, GError **error);

/* {"commit", "branch"?, "url"?} for the repository that @directory is in, or NULL if it has no commit. The
 * URL is origin's, without any login. */
json_t *vr_upload_head(const char *directory);

/* --- The cell's side. */

typedef struct {
    const char *team_directory;   /* the cache is below this, and within the team's share of the disk */
    const char *const *layers;    /* uploads' ids, the lowest first, ending with NULL */
    const char *digest;           /* what the tree must add up to, or NULL */
    const char *family;           /* as its sender gave it, or NULL */
    const atomic_bool *cancelled; /* may be NULL */
    /* Writes the layer at @depth, which the cache lacks, to the empty @file. */
    bool (*download)(void *data, unsigned depth, int file, GError **error);
    void *data;
} VrUploadSpec;

/* The layers are untrusted. The error is VR_ERROR_FAILED only if this machine is at fault. They stay in the
 * cache for as long as the result lasts. A content that is damaged there is never read to its end: the read
 * fails, and the next call downloads that layer again. */
VrSnapshot *vr_upload_open(const VrUploadSpec *spec, GError **error);

/* Removes the layers that nothing has used for @idle_ms. */
void vr_upload_prune(const char *team_directory, int64_t idle_ms);
