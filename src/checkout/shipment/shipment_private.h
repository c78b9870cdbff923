/* shipment_private.h: the steps of planning a shipment. */
#pragma once

#include "checkout/checkout_private.h"
#include "checkout/part.h"
#include "inventory.h"
#include "varroa/checkout/shipment.h"

struct VrShipmentState {
    char *directory;  /* that has the file of its pieces; NULL until it is planned */
    GPtrArray *lists; /* for each part whose index is due, the VrFileList for that; else NULL */
};

/* One call of vr_shipment_plan(). */
typedef struct {
    VrCheckoutJob *job;
    VrShipment *shipment;
    VrInventory *inventory;
    GHashTable *used; /* the names of the store's files that it needs */
    int64_t used_bytes;
    GHashTable *pieces; /* the name of each in the store, by its digest */
    char *pieces_path;
    int pieces_file;
    unsigned piece_count;
    VrTreeSize size;
    size_t written_bytes; /* of the shipment's written paths */
} VrPlan;

/* store.c */

/* Whether the store has that file unharmed. Either way the shipment now needs it. */
bool vr_plan_use(VrPlan *plan, const char *name, int64_t size);
/* Sends a file for the store. */
void vr_plan_send(VrPlan *plan, const char *name, const char *path, int64_t offset, int64_t size);
/* Once all is planned: sorts what arrives, and chooses what the store can do without. */
void vr_plan_settle_store(VrPlan *plan);

/* differences.c */

/* Plans one part for a node without git. */
bool vr_plan_files(VrPlan *plan, guint index, GError **error);

/* pieces.c */

/* Has the node unpack the @files, which are VrFile with their sizes. If they are the @whole part, the pieces
 * are kept in the store for the next new workspace. */
bool vr_plan_pieces(VrPlan *plan, const VrPart *part, VrPartOrders *orders, const GPtrArray *files,
                    bool is_whole, GError **error);
