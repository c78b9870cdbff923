/* admission.h: answers Kubernetes' admission reviews. It has a port of its own, since the one for forges is
 * public and a review tells which names are taken. */
#pragma once

#include "varroa/client/api.h"
#include "varroa/role.h"

typedef struct VrAdmission VrAdmission;

/* Both are called while the role's loop is stopped. @api must outlive the result. */
VrAdmission *vr_admission_new(const VrRoleSetup *setup, VrApi *api, GError **error);
void vr_admission_free(VrAdmission *admission); /* accepts NULL */

/* From any thread. It does not depend on the operator. */
bool vr_admission_is_ready(const VrAdmission *admission);
