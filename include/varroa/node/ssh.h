/* ssh.h: a link over a small pool of kept SSH connections. Nothing is installed on the host. */
#pragma once

#include "varroa/base/json.h"
#include "varroa/node/link.h"
#include "varroa/protocol/runner_config.h"

/* Copies @target, @host_key and the destination @policy. Only the target's addresses are dialled. A host
 * whose key is not @host_key, unless that is NULL, is refused before logging in. A connection that is silent
 * for three heartbeats is given up. */
VrLink *vr_ssh_link_new(VrLoop *loop, const VrSshTarget *target, const char *host_key, const json_t *policy,
                        int64_t heartbeat_ms, const VrLinkHandlers *handlers, void *data);

typedef enum {
    VR_SSH_STEP_PRIVATE_KEY,
    VR_SSH_STEP_DNS,
    VR_SSH_STEP_TCP,
    VR_SSH_STEP_HOST_KEY,
    VR_SSH_STEP_LOGIN,
} VrSshStep;

/* Where the latest login failed. */
VrSshStep vr_ssh_link_failed_step(const VrLink *link);
/* Further connections use this @login, which is copied. Those that are open stay. */
void vr_ssh_link_set_login(VrLink *link, const VrSshCredential *login);
/* The same for its @addresses. */
void vr_ssh_link_set_addresses(VrLink *link, GStrv addresses);
/* The key that the host last offered, as "type base64", or NULL. */
const char *vr_ssh_link_host_key(const VrLink *link);
