#include "loopback.h"

#include "cells.h"
#include "egress.h"
#include "fleet_private.h"
#include "varroa/base/log.h"
#include "varroa/model/destination.h"

#define COUNTER "forwarded-request-seen"

void vr_loopback_load(VrOperator *op)
{
    if (vr_store_counter(op->store, COUNTER) > 0)
        vr_destination_policy_drop_presumption(op->destinations);
}

static bool is_forwarded(const VrRequest *request)
{
    static const char *const headers[] = {"forwarded",         "x-forwarded-for", "x-forwarded-host",
                                          "x-forwarded-proto", "x-real-ip",       "via"};
    for (size_t i = 0; i < G_N_ELEMENTS(headers); i++) {
        if (vr_request_header(request, headers[i]))
            return true;
    }
    return false;
}

void vr_loopback_review(const VrCall *call)
{
    VrOperator *op = call->op;
    if (!is_forwarded(call->request) || !vr_destination_policy_drop_presumption(op->destinations))
        return;
    vr_log("operator", "a request came through a proxy, so teams may no longer name loopback hosts; to let "
                       "them, restart with --allow-loopback");
    vr_store_set_counter(op->store, COUNTER, 1);
    vr_cells_publish_config(op);
    vr_egress_reconcile(op);
    vr_registry_commit(op);
}
