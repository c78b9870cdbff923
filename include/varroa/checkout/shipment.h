/* shipment.h: what a node lacks of a snapshot, and the orders by which it makes a directory hold that.
 *
 * A node has a store of files that never change: git's packs, LFS objects, and pieces, which are small tars
 * of a tree's files. With git, it writes the working tree from the packs. Without, the cell compares the
 * directory with the node's record of it, and sends the files that differ. The record is in the format of
 * git's index, so either way can follow the other. varroa/node/checkout.h carries the orders out. */
#pragma once

#include "varroa/checkout/checkout.h"
#include "varroa/checkout/parcel.h"

/* Lists are of strings, and NULL-terminated. */
typedef struct {
    char *directory;             /* from the top; "" for that */
    char *key;                   /* names its record, and its .git in the parcel */
    const char *commit;          /* NULL if it has no .git */
    bool rewrites;               /* its record's files cannot be trusted to be right */
    GPtrArray *linked;           /* from the store into .git */
    GPtrArray *removed, *pruned; /* its paths that go, and those that go if they are empty directories */
    GPtrArray *copied;           /* a name below the store, and then the path of its copy, for each */
    GPtrArray *pieces;           /* to unpack, by their names below the store */
    bool keeps_times;            /* otherwise those files are dated now */
} VrPartOrders;

typedef struct {
    /* Given. */
    VrSnapshot *snapshot;
    bool is_kept;     /* the directory may hold an earlier checkout, and a later one may follow */
    bool has_store;   /* that outlives the run */
    bool distrusts;   /* what the store has is sent again */
    char *word;       /* random: it parts the items of the node's reports, and names its incoming directory */
    GPtrArray *parts; /* VrPartOrders, each after those that it is inside */
    bool suits_git;   /* so the node's git, if it has one, is to write the files */
    /* To be set from the node's survey. */
    bool uses_git, is_windows;

    /* Planned. */
    VrParcel *parcel;
    GPtrArray *arriving, *dropped; /* names below the store; those of one directory are together */
    GPtrArray *gone;               /* VrPartOrders of an earlier checkout's parts */
    bool needs_index;              /* so the node is to list the directory afterwards */
    GPtrArray *written;    /* all of it that need be listed, each as "./PATH"; NULL if they are many */
    bool has_coarse_times; /* a build must not begin within the second */
    struct VrShipmentState *state;
} VrShipment;

VrShipment *vr_shipment_new(VrSnapshot *snapshot, bool is_kept, bool has_store, bool distrusts);
/* Blocks. */
void vr_shipment_free(VrShipment *shipment);

/* These block, and read a node's report from the start of the file @report. */

/* Plans it from a survey. Of the @checkout it uses only the directories and "cancelled". */
bool vr_shipment_plan(const VrCheckout *checkout, VrShipment *shipment, int report, GError **error);
/* Replaces its parcel with one of the parts' indexes, from the listing that followed the first. */
bool vr_shipment_index(VrShipment *shipment, int report, GError **error);
