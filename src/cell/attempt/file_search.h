/* file_search.h: finding what a collection's patterns match on a node.
 *
 * The node lists files without following links. The links that matter are then resolved, those that lead to
 * directories in the workspace are searched in turn, and so on until none is left. Whatever a pattern may
 * match and could not be seen makes the artifact pack fall short. */
#pragma once

#include "artifact_pack.h"
#include "collection.h"

typedef struct VrFileSearch VrFileSearch;

/* With a @lost cause, the machine dropped out of sight. It may free the search. */
typedef void (*VrFileSearchCallback)(void *data, const char *lost);

/* Fills what is "wanted" of @pack, which it borrows, as it does the place of @spec. */
VrFileSearch *vr_file_search_start(VrMachine *machine, const VrCollectionSpec *spec, VrArtifactPack *pack,
                                   VrFileSearchCallback callback, void *data);
void vr_file_search_free(VrFileSearch *search); /* accepts NULL */
