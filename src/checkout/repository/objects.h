/* objects.h: a repository's objects, as packs that never change. So the mirror, each checkout and each node
 * can share the very same files, and a node needs only the packs that it lacks.
 *
 * Git works only in a job's own directory, on hard links. A shelf, such as a mirror, is a directory of packs
 * with one file that lists them, so a git that is killed cannot damage it. */
#pragma once

#include "checkout/checkout_private.h"

#define VR_WHOLE_DEPTH INT32_MAX /* what git's --unshallow asks for */

/* One pack. With the layers before it, it has all that its tips reach. */
typedef struct {
    char *pack; /* "pack-ID" */
    int64_t bytes;
    GPtrArray *tips;
} VrLayer;

typedef struct {
    char *git_dir;
    size_t id_length;
    GPtrArray *layers; /* VrLayer, oldest first */
    bool is_partial;   /* it has only the blobs that were asked for by name */
} VrObjects;

/* Empty. Its directory is in the job's workspace, and goes with that. */
VrObjects *vr_objects_new(VrCheckoutJob *job, size_t id_length, GError **error);
void vr_objects_free(VrObjects *objects);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrObjects, vr_objects_free)

/* What a @shelf holds, and in @notes what was saved with it. NULL if it is absent or damaged. */
VrObjects *vr_objects_load(VrCheckoutJob *job, const char *shelf, GKeyFile *notes);
/* Makes the @shelf hold just these. The @notes may use the group VR_NOTES. */
bool vr_objects_save(const VrObjects *objects, const char *shelf, GKeyFile *notes, GError **error);
#define VR_NOTES "notes"
bool vr_shelf_exists(const char *shelf);
/* Needs no lock. */
void vr_shelf_discard(const char *shelf);

/* Adds what the @ids reach, to a @depth or with 0 wholly, as one layer at most. */
bool vr_objects_fetch(VrCheckoutJob *job, VrObjects *objects, const VrRemote *remote, const GPtrArray *ids,
                      unsigned depth, GError **error);
/* The same for a partial repository's blobs. */
bool vr_objects_fetch_blobs(VrCheckoutJob *job, VrObjects *objects, const VrRemote *remote,
                            const GString *ids, GError **error);
/* Replaces the layers from the index @first on with one for each of the NULL-terminated @groups of ids. What
 * those do not reach is dropped. */
bool vr_objects_repack(VrCheckoutJob *job, VrObjects *objects, guint first, const GPtrArray *const *groups,
                       GError **error);

bool vr_objects_has_tip(const VrObjects *objects, const char *id);
/* The text of its file "shallow", or NULL if no history is cut. Caller frees. */
char *vr_objects_boundary(const VrObjects *objects);
/* The file of a @layer with the @extension "pack" or "idx". Caller frees. */
char *vr_layer_path(const VrObjects *objects, const VrLayer *layer, const char *extension);
