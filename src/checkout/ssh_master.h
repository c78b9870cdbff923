/* ssh_master.h: one ssh connection that listing and fetching share, since a handshake costs more than either.
 * It only saves time: whenever it is not there, ssh connects by itself, and says what is wrong. */
#pragma once

#include "checkout_private.h"

typedef struct VrSshMaster VrSshMaster;

/* Connects with the shell's @command, which execs ssh, and adds to that the words for using the connection.
 * NULL if it fails. */
VrSshMaster *vr_ssh_master_start(VrCheckoutJob *job, GString *command);
/* The first lets it begin to end, so that the second need not wait. Both accept NULL. */
void vr_ssh_master_hang_up(VrSshMaster *master);
void vr_ssh_master_stop(VrSshMaster *master);
