/* assignment.h: what a cell is told about a run: its command, variables, container and credentials. */
#pragma once

#include "runs.h"

#define VR_ONLY_STEP "1" /* a command is a pipeline of one step */

/* Puts a running run in its cell's feed, or brings it up to date there. */
void vr_assignment_publish(VrRun *run);
/* The attempt has ended, and brought no new image to its engine, so it is no reason to guard one. */
void vr_assignment_pulled_nothing(VrRun *run);
void vr_assignment_withdraw(const VrRun *run);
