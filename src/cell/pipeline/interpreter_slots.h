/* interpreter_slots.h: how many interpreters a team has at once. */
#pragma once

#include "pipeline_run.h"

/* Counts as a use of its slot, or else waits for one, and then calls vr_journal_load() from the loop. */
void vr_slot_use(VrPipeline *pipeline);
void vr_slot_started(VrPipeline *pipeline); /* its interpreter has spoken, so the team's next may start */
void vr_slot_release(VrPipeline *pipeline);
void vr_slots_free(void *slots);
