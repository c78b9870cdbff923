/* agent.h: "varroa agent", which dials the door from a runner and starts processes for its cell. */
#pragma once

#include "varroa/base/args.h"

extern const VrCommand vr_command_agent;
