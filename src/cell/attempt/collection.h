/* collection.h: fetching the files that a run leaves on its node. Callbacks fire from the loop, never from
 * inside a call below, and may free what called them. */
#pragma once

#include "artifact_pack.h"
#include "cell/core/core.h"
#include "varroa/node/machine.h"

typedef struct VrCollection VrCollection;

typedef enum {
    VR_COLLECT_PACK,
    VR_COLLECT_NAMES,   /* stops once the artifact pack has what is "wanted" */
    VR_COLLECT_TREE,    /* makes the artifact pack's file a tree, with links too */
    VR_COLLECT_REMOVAL, /* as for names, but links are never followed, and "directories" may be asked for */
} VrCollectionGoal;

typedef struct {
    VrPlace place;
    VrCollectionGoal goal;
    json_t *reports, *others; /* lists of patterns, or NULL */
    VrMasks *masks;
    int64_t budget;            /* the team's whole storage budget, if the files are to be artifacts; else 0 */
    VrReportRoom *report_room; /* a pipeline's */
    /* For a pipeline's step, whose patterns are Ant's: its "excludes", "defaultExcludes", "caseSensitive" and
     * "followLinks". */
    const json_t *ant;
    const char *const *workspaces; /* NULL, or where links may lead besides the place */
} VrCollectionSpec;

/* With a @lost cause, the machine dropped out of sight, and collecting may begin again. Otherwise the
 * callback may take the file of @pack. */
typedef void (*VrCollectionCallback)(void *data, const char *lost, VrArtifactPack *pack);
VrCollection *vr_collection_start(VrCell *cell, VrMachine *machine, const VrCollectionSpec *spec,
                                  VrCollectionCallback callback, void *data);
/* Whether it would be lost with its machine, and so must be freed before that is. */
bool vr_collection_needs_machine(const VrCollection *collection);
void vr_collection_free(VrCollection *collection); /* accepts NULL */
