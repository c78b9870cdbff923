/* assembly.h: some roles, running in this process behind one port. */
#pragma once

#include "settings.h"

typedef struct VrAssembly VrAssembly;

/* Starts threads, so signals must be set up first. Borrows @settings, and fills in a port of 0. */
VrAssembly *vr_assembly_start(VrSettings *settings, GError **error);
void vr_assembly_stop(VrAssembly *assembly);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrAssembly, vr_assembly_stop)

/* The address that it listens on, or NULL. */
const char *vr_assembly_url(const VrAssembly *assembly);
/* Of its generated CA, or NULL. */
const char *vr_assembly_fingerprint(const VrAssembly *assembly);
