/* interpreter.h: runs a Jenkinsfile, as a function from the messages of protocol/interpreter.h to those
 * messages. */
#pragma once

#include "varroa/base/args.h"
#include "varroa/base/json.h"

typedef struct VrFlow VrFlow;

/* Borrows @message. */
typedef void (*VrFlowOutput)(json_t *message, void *data);

VrFlow *vr_flow_new(VrFlowOutput output, void *data);
/* Before "finish" this leaks what the waiting steps hold, so only a process that is ending should do it. */
void vr_flow_free(VrFlow *flow);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrFlow, vr_flow_free)

/* Borrows @message, and runs until every branch waits. False if the protocol does not allow it now. */
bool vr_flow_feed(VrFlow *flow, json_t *message, GError **error);
bool vr_flow_is_finished(const VrFlow *flow);

/* "varroa interpret": confines its process, and then does the above on its standard input and output. */
extern const VrCommand vr_command_interpret;
