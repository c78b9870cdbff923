/* assignment.h: what a cell is told about a run: its command, variables, container and credentials. */
#pragma once

#include "run.h"

#define VR_ONLY_STEP "1" /* a command is a pipeline of one step */

/* Puts a running run in its cell's feed, or brings it up to date there. */
void vr_assignment_publish(VrRun *run);
void vr_assignment_withdraw(const VrRun *run);
