/* appliance.h: the commands that put roles together in a process. */
#pragma once

#include "varroa/base/args.h"

extern const VrCommand vr_command_serve, vr_command_demo;
