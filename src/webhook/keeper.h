/* keeper.h: keeps the certificate for admission reviews in a Secret that every replica shares, and its
 * authority in the webhook configuration. Writes name the version that was read, so replicas need no leader.
 */
#pragma once

#include "varroa/base/loop.h"
#include "varroa/base/tls.h"

typedef struct VrKeeper VrKeeper;

VrKeeper *vr_keeper_new(VrLoop *loop, const char *kubeconfig);
/* After the last handshake with its context. */
void vr_keeper_free(VrKeeper *keeper);

/* Borrowed. Each handshake gets the latest certificate, and fails until there is one. */
SSL_CTX *vr_keeper_tls(const VrKeeper *keeper);
/* From any thread: whether all has been in place once. */
bool vr_keeper_is_ready(const VrKeeper *keeper);
