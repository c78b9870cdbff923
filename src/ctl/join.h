/* join.h: the one command that installs an inbound runner's agent as a service. Its text is in join/. */
#pragma once

#include "varroa/base/endpoint.h"

typedef struct {
    const char *os; /* linux, macos or windows */
    const char *node, *token;
    const VrEndpoint *door;
    const char *jar_digest; /* "sha256:HEX", which stands in when @door pins no CA; may be NULL */
} VrJoin;

/* Several lines, to be pasted or piped into sh or PowerShell. Caller frees. */
char *vr_join_command(const VrJoin *join);

/* Appends @word so that PowerShell reads it as one literal string. */
void vr_join_append_powershell(GString *out, const char *word);
