/* crd.h: the kinds as Kubernetes' CustomResourceDefinitions. */
#pragma once

#include "varroa/model/kind.h"

/* False for the kinds that Kubernetes has itself. */
bool vr_kind_is_custom(const VrKind *kind);
bool vr_kind_is_gitlab(const VrKind *kind);

/* It accepts whatever vr_kind_admit() does, and prunes nothing from a status. An object that it let in may
 * still be invalid, and is stored as it was written, so a reader admits it again. The caller owns the result.
 */
json_t *vr_crd_new(const VrKind *kind);
