/* ssh_client.h: OpenSSH's ssh and sftp on the node. All that they are told is in private files. */
#pragma once

#include "program.h"

typedef struct {
    const char *host, *user;
    int64_t port, connect_seconds, alive_seconds; /* 0 for the default */
    const char *key, *key_file;
    const char *password, *passphrase;
    const char *known_hosts;
    const char *host_key_checking; /* yes, accept-new or no */
    bool forwards_agent, has_terminal;
} VrSshServer;

typedef struct {
    const char *command;
    const char *input;       /* a file on the node, or NULL */
    int64_t timeout_ms;      /* or 0 */
    bool captures, may_fail; /* with the latter, only a failure of ssh itself throws */
} VrSshCommand;

VrValue vr_ssh_run(VrStepCall *step, const VrSshServer *server, const VrSshCommand *command);

/* Appends a line of sftp's. @second may be NULL. */
VrValue vr_sftp_add(VrFlow *flow, GString *batch, const char *verb, const char *first, const char *second);
VrValue vr_sftp_run(VrStepCall *step, const VrSshServer *server, const char *batch);
