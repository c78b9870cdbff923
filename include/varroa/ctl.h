/* ctl.h: varroactl, the command-line client. It uses only the public HTTP API. */
#pragma once

#include "varroa/base/args.h"

extern const VrProgram vr_varroactl;
