/* destination.h: which addresses a tenant may make Varroa connect to. Apply it to each address after
 * DNS, and connect to exactly the address that passed. */
#pragma once

#include "varroa/base/address.h"
#include "varroa/base/json.h"

/* A policy is JSON, so that it travels from the operator to the cells as it is:
 * {"loopback": bool, "allow": [network...], "deny": [network...]}. An empty "allow" allows all. */
json_t *vr_destination_policy_new(bool allow_loopback, const char *const *allow, const char *const *deny,
                                  GError **error);

/* The error says which rule refused @address. */
bool vr_destination_check(const json_t *policy, const VrAddress *address, GError **error);
