/* inventory.h: what a node says of its store and of a checkout's directory. A build may have written any of
 * it, so nothing in it is trusted. Each item starts a line with the shipment's word and a space:
 *
 *   store, files              the entries that follow are the store's, or the directory's
 *   = MODE SIZE MTIME CTIME MORE ./PATH    an entry: its mode in hex, and any text that changes with it
 *   parts                     and on the next lines, "FLAVOR DIRECTORY" and a NUL for each part last written
 *   own KEY, other KEY        and on the next lines, that part's record, or another index of files in it
 *   listed                    likewise, the JSON list of paths that release 1 kept in place of a record
 */
#pragma once

#include "varroa/model/file_list.h"

typedef struct {
    uint32_t mode;
    int64_t size, mtime, ctime;
    uint64_t signature; /* of all that the node said of it; never 0 */
    bool is_coarse;     /* its time has no fraction */
} VrNodeFile;

/* Gives @file what an index records of the node's copy. */
void vr_node_file_sign(const VrNodeFile *there, VrFile *file);

typedef struct {
    GHashTable *store, *files; /* VrNodeFile, by path */
    GHashTable *flavors;       /* by directory */
    GHashTable *own;           /* a sorted VrFileList, by key */
    GHashTable *others;        /* likewise, of all its other indexes */
    VrFileList *listed;
} VrInventory;

/* What is malformed is left out. */
VrInventory *vr_inventory_parse(const char *word, const char *bytes, size_t length);
void vr_inventory_free(VrInventory *inventory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrInventory, vr_inventory_free)
