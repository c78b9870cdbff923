/* appliance.h: the commands that put roles together in a process, and look after its data. */
#pragma once

#include "varroa/base/args.h"

extern const VrCommand vr_command_serve, vr_command_demo, vr_command_health, vr_command_admin_token,
    vr_command_crds, vr_command_backup, vr_command_restore, vr_command_rotate_key, vr_command_doctor;
