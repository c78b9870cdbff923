/* cell_address.h: how a door or the probe reaches a cell, from the cell's entry in its feed. */
#pragma once

#include "varroa/base/endpoint.h"
#include "varroa/base/json.h"

typedef struct {
    VrEndpoint *endpoint; /* NULL if the entry has no usable address */
    char *authorization;
    bool is_jenkins;
} VrCellAddress;

/* A cell that shares the operator's port is reached at @operator_endpoint. */
VrCellAddress vr_cell_address(const json_t *entry, VrEndpoint *operator_endpoint);
void vr_cell_address_clear(VrCellAddress *address);
