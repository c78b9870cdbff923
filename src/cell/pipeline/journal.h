/* journal.h: all that the interpreter is told, kept so that a later process can tell it again. */
#pragma once

#include "pipeline_run.h"

/* @ready fires from the loop whenever the pipeline is to have an interpreter: it has a slot, and the entries
 * so far are fetched. It gets the first of them, or NULL. */
VrJournal *vr_journal_new(VrPipeline *pipeline, void (*ready)(VrPipeline *pipeline, const json_t *first));
void vr_journal_free(VrJournal *journal); /* accepts NULL */
/* Steals @message, which answers @task unless that is NULL, and gives it to the interpreter once it is on
 * disk. */
void vr_journal_tell(VrJournal *journal, json_t *message, const VrTask *task, json_t *kept);
void vr_journal_deliver(VrJournal *journal);
/* Just before the entries that it was told go to the operator. */
void vr_journal_seal(VrJournal *journal);
/* Once the pipeline has a slot. */
void vr_journal_load(VrJournal *journal);
/* Has the interpreter end once it has said all that it has to say. False if there is none, or it was asked
 * already. */
bool vr_journal_rest(VrJournal *journal);
bool vr_journal_is_resting(const VrJournal *journal);
/* Takes the interpreter's answer to that, and what the next one says again. False for any other message. */
bool vr_journal_absorb(VrJournal *journal, const json_t *message);
/* Nothing is being replayed, or is on its way to the interpreter. */
bool vr_journal_is_settled(const VrJournal *journal);
/* Gives a new interpreter the entries so far. Returns the reason of an abort among them, or NULL. */
const char *vr_journal_replay(VrJournal *journal);
/* The same for one that follows a rest. The cell has lost nothing, so it does nothing again. */
void vr_journal_repeat(VrJournal *journal);
/* Counts a message from the interpreter. False if an earlier process had dealt with it. */
bool vr_journal_hear(VrJournal *journal);
int64_t vr_journal_heard(const VrJournal *journal);
/* The entry that answered @task, as {"message", "kept"?}, or NULL. If it answered another, @diverged is
 * set. */
json_t *vr_journal_recall(VrJournal *journal, const VrTask *task, bool *diverged);
/* After each message has been dealt with. True once, when the pipeline has taken back all that it held. */
bool vr_journal_catch_up(VrJournal *journal);
bool vr_journal_is_replaying(const VrJournal *journal);
