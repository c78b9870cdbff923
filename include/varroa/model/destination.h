/* destination.h: which addresses a tenant may make Varroa connect to. Apply it to each address after
 * DNS, and connect to exactly the address that passed. */
#pragma once

#include "varroa/base/endpoint.h"

/* A policy is JSON, so that it travels from the operator to the cells as it is:
 * {"loopback": bool, "allow": [network...], "deny": [network...]}. An empty "allow" allows all. */
json_t *vr_destination_policy_new(bool allow_loopback, const char *const *allow, const char *const *deny,
                                  GError **error);

/* Allows loopback, if it is not, until the second is called. That gives whether it has changed anything. */
void vr_destination_policy_presume_loopback(json_t *policy);
bool vr_destination_policy_drop_presumption(json_t *policy);

/* The error says which rule refused @address. */
bool vr_destination_check(const json_t *policy, const VrAddress *address, GError **error);

/* A tenant's HTTP server, trusted by @ca_pem if that is not NULL. Each request to it opens a connection
 * of its own, through no proxy, to an address that @policy allows, or fails with VR_ERROR_FORBIDDEN.
 * Copies its arguments. */
VrEndpoint *vr_destination_endpoint(const json_t *policy, const char *url, const char *ca_pem,
                                    GError **error);
