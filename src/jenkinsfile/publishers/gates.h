/* gates.h: quality gates, and the earlier build that one may compare with. */
#pragma once

#include "jenkinsfile/steps/publishers.h"

#define VR_GATE_SIGNATURE                                                                                    \
    "threshold:any integerThreshold:int unstable:bool criticality=NOTE|UNSTABLE|ERROR|FAILURE"

/* A number, or its text. False for anything else. An absent one is 0. */
bool vr_argument_number(const json_t *arguments, const char *name, double *number);
bool vr_gate_check(const json_t *gate, GError **error);
double vr_gate_threshold(const json_t *gate);
/* Logs the @reason and worsens the results, by the gate's criticality. Gives the stage's. */
VrResult vr_gate_miss(VrFlow *flow, const json_t *gate, const char *reason);

/* The measure of that @name from the reference build, or NULL. With @passed, it has missed no gate. */
VrValue vr_reference_find(VrFlow *flow, const char *name, bool passed, json_t **measure);
/* Leaves it for later builds. Steals @measure. */
VrValue vr_measure_keep(VrFlow *flow, const char *name, json_t *measure);
