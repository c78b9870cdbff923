/* signals.h: signals as events on a loop. */
#pragma once

#include "varroa/base/loop.h"

typedef struct VrSignals VrSignals;

/* Blocks SIGINT, SIGTERM, SIGHUP and SIGCHLD, so call it before starting any thread. The first three
 * quit @loop, unless this process was started with them ignored. @child_ended may be NULL. */
VrSignals *vr_signals_new(VrLoop *loop, VrCallback child_ended, void *data);
/* Whether one of the first three is waiting to be read. */
bool vr_signals_ask_to_stop(void);
void vr_signals_free(VrSignals *signals);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrSignals, vr_signals_free)
