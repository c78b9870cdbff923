/* checkout.h: the node operations of machine.h that carry out a shipment: see varroa/checkout/shipment.h.
 * Each borrows the shipment until it ends. One that is refused may work if it is tried again from the survey.
 */
#pragma once

#include "varroa/checkout/shipment.h"
#include "varroa/node/machine.h"

typedef struct {
    VrPlace place;
    const char *store, *records; /* absolute; NULL for a directory that goes with the run */
    bool is_store_shared;        /* by users other than the machine's own */
} VrCheckoutSite;

/* Outputs a report for vr_shipment_plan(). If it @mends, it first unlocks the directories that a build has
 * locked. Facts: "git", only if the node @may_use_git and will; and "windows". */
VrNodeOperation *vr_machine_survey_site(VrMachine *machine, const VrCheckoutSite *site,
                                        const VrShipment *shipment, bool may_use_git, bool mends,
                                        VrNodeOperationSink sink, VrNodeOperationCallback callback,
                                        void *data);
/* If the shipment needs an index, this outputs a report for vr_shipment_index(), */
VrNodeOperation *vr_machine_deliver(VrMachine *machine, const VrCheckoutSite *site,
                                    const VrShipment *shipment, VrNodeOperationSink sink,
                                    VrNodeOperationCallback callback, void *data);
/* and this must follow. */
VrNodeOperation *vr_machine_deliver_index(VrMachine *machine, const VrCheckoutSite *site,
                                          const VrShipment *shipment, VrNodeOperationCallback callback,
                                          void *data);
