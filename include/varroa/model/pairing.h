/* pairing.h: rules about which fields go together. Each is declared once, and is both checked here and
 * translated to CEL for Kubernetes. */
#pragma once

#include "varroa/model/schema.h"

/* Paths start at the object that the rule is declared on. */
typedef struct VrPairing {
    /* What is refused: terms joined by " and ", and those joined by " or ". A term is PATH (it is set), !PATH
     * (it is not) or PATH=VALUE. */
    const char *refused;
    const char *field; /* the one at fault, or NULL for the object itself */
    const char *message;
} VrPairing;

/* @object has passed vr_schema_check(). Errors come from vr_fail_field(). */
bool vr_pairings_check(const VrField *fields, const json_t *object, GError **error);

/* An entry of x-kubernetes-validations, for an object with @fields. The caller owns it. */
json_t *vr_pairing_to_cel(const VrPairing *pairing, const VrField *fields);
