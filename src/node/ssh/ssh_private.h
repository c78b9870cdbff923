/* ssh_private.h: the parts of the SSH transport. login.c makes a logged-in session on a worker
 * thread, and link.c drives sessions on the loop. */
#pragma once

#include <libssh/libssh.h>

#include "varroa/node/ssh.h"

typedef struct VrSshLogin VrSshLogin;

/* libssh may close its copy at any time, or never. So the original is the one to watch. Each may be -1. */
typedef struct {
    int original, copy;
} VrSshSocket;

/* Frees @session, which may be NULL, and closes all that is left of its @socket. */
void vr_ssh_session_free(ssh_session session, VrSshSocket socket);

/* Gets either a @session and its @socket, which it then owns, or an @error. @host_key is what the host
 * offered, if it got that far. The error's code is a VrSshStep. The VrSshLogin is gone by then. */
typedef void (*VrSshLoginCallback)(void *data, ssh_session session, VrSshSocket socket, const char *host_key,
                                   const GError *error);

/* Copies its arguments, which are as for vr_ssh_link_new(). */
VrSshLogin *vr_ssh_login_start(VrLoop *loop, const VrSshTarget *target, const char *pinned_key,
                               const json_t *policy, VrSshLoginCallback callback, void *data);
/* No callback fires afterwards. Accepts NULL. */
void vr_ssh_login_cancel(VrSshLogin *login);
