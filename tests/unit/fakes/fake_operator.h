/* fake_operator.h: a whole operator on a temporary directory, with no listener and no cell: a test says what
 * a cell would. It stops the clock. */
#pragma once

#include "operator/fleet/fleet.h"

VrOperator *fake_operator_new(void);
/* Frees @op, and returns a new one on the same data. */
VrOperator *fake_operator_restart(VrOperator *op);
void fake_operator_free(VrOperator *op);

/* Parses JSON that is written with single quotes. Caller owns. */
json_t *fake_json(const char *text);

/* Creates or replaces an object, whose @spec is text for fake_json(). */
void fake_operator_apply(VrOperator *op, const VrKind *kind, const char *name, const char *spec);
/* @pipelines is more fields for its spec.pipelines, each after a comma. */
VrTenant *fake_operator_add_team(VrOperator *op, const char *name, const char *pipelines);
/* An inbound runner with one executor, which is online. */
VrFleetNode *fake_operator_add_runner(VrOperator *op, const char *name, const char *team);
