/* mirror.h: what a cell keeps of one URL for one team. It is only a cache of objects: every checkout lists
 * the server's refs with its own login, and names what it wants by their ids. */
#pragma once

#include "objects.h"

/* The ids that a checkout wants. Each group is less stable than the one before, and is packed apart, so that
 * a force push to a branch does not make the nodes fetch the default branch's history again. */
typedef struct {
    GPtrArray *trunk, *tags, *others;
    unsigned depth;
    const char *variety;  /* tells apart mirrors that hold other refs than branches and tags; or NULL */
    bool needs_few_blobs; /* so a partial repository will do if a whole one is too large */
    bool prefers_partial; /* or even if that has not been fetched yet */
    bool leaves_no_trace; /* nothing that is fetched may be kept for others */
} VrWants;

typedef struct VrMirror VrMirror;

/* Waits for its turn, and brings the mirror up to date. Unless the result is shallow or partial, it has
 * exactly what the @wants reach. The mirror stays locked until it is closed. */
VrObjects *vr_mirror_fetch(VrCheckoutJob *job, const VrRemote *remote, const VrWants *wants,
                           VrMirror **mirror, GError **error);
/* Keeps the blobs that have since been added to partial @objects. */
bool vr_mirror_save(VrMirror *mirror, const VrObjects *objects, GError **error);
/* Where the mirror of @url is, if there is one. Caller frees. */
char *vr_mirror_directory(const VrCheckoutJob *job, const char *url);
/* For vr_shelf_discard(), if its packs turn out to be damaged. */
const char *vr_mirror_shelf(const VrMirror *mirror);
void vr_mirror_close(VrMirror *mirror);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrMirror, vr_mirror_close)
