/* lease.h: holding a Kubernetes Lease, or waiting for it. No clocks are compared: another's hold has lapsed
 * once the Lease has been seen, without a break, not to change for its stated duration. */
#pragma once

#include "varroa/kube/client.h"

typedef struct VrKubeLease VrKubeLease;

/* After each attempt. @holder is NULL if it failed, as @reply then says. */
typedef void (*VrKubeLeaseCallback)(void *data, const char *holder, const VrKubeReply *reply);

VrKubeLease *vr_kube_lease_new(VrKube *kube, const char *namespace, const char *name, const char *identity,
                               int64_t duration_ms, VrKubeLeaseCallback callback, void *data);
void vr_kube_lease_free(VrKubeLease *lease); /* accepts NULL */
/* Whether it was renewed so lately that nobody else can have it. */
bool vr_kube_lease_is_held(const VrKubeLease *lease);
