/* launch.h: what to run on an inbound runner's machine. Each function reads --os and --door, where a command
 * has them. */
#pragma once

#include "session.h"

#define VR_FLAG_OS                                                                                           \
    {                                                                                                        \
        "os", "linux|macos|windows", "print a command that installs the agent there as a service"            \
    }

#define VR_FLAG_DOOR                                                                                         \
    {                                                                                                        \
        "door", "URL", "the door that the machine dials, where there are several"                            \
    }

bool vr_launch_check_flags(const VrArgs *args, GError **error);
/* One command and nothing else on standard output: "varroa agent", or the installer for --os. */
bool vr_launch_print_command(VrSession *session, const json_t *runner, GError **error);
/* Every way to start the agent, explained. */
bool vr_launch_print_choices(VrSession *session, const json_t *runner, GError **error);
