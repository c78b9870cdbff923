/* ssh.h: a link over a small pool of kept SSH connections. Nothing is installed on the host. */
#pragma once

#include "varroa/base/json.h"
#include "varroa/node/link.h"

/* @target is {"host", "port", "addresses", "login": {"username", "privateKey", "passphrase"?}, "hostKey"?},
 * and @policy a destination policy; both are copied. Only "addresses" are dialled; if there are none,
 * "unresolved" may say why. A host whose key is not "hostKey" is refused before logging in. A connection that
 * is silent for three heartbeats is given up. Logins share the workers of the target's "team". */
VrLink *vr_ssh_link_new(VrLoop *loop, const json_t *target, const json_t *policy, int64_t heartbeat_ms,
                        const VrLinkHandlers *handlers, void *data);

typedef enum {
    VR_SSH_STEP_PRIVATE_KEY,
    VR_SSH_STEP_DNS,
    VR_SSH_STEP_TCP,
    VR_SSH_STEP_HOST_KEY,
    VR_SSH_STEP_LOGIN,
} VrSshStep;

/* Where the latest login failed. */
VrSshStep vr_ssh_link_failed_step(const VrLink *link);
/* Further connections use this "login", which is copied. Those that are open stay. */
void vr_ssh_link_set_login(VrLink *link, const json_t *login);
/* The same for its "addresses". */
void vr_ssh_link_set_addresses(VrLink *link, const json_t *addresses);
/* The key that the host last offered, as "type base64", or NULL. */
const char *vr_ssh_link_host_key(const VrLink *link);
