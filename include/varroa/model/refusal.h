/* refusal.h: how the API and the admission webhook say that an object was refused. */
#pragma once

#include "varroa/model/kind.h"

/* Returns the details of a Kubernetes Status, which the caller owns, and puts the object's kind and name
 * before
 * @error's message. @kind is NULL if it is not known. */
json_t *vr_refusal_explain(const VrKind *kind, const json_t *input, GError *error);
