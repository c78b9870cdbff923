/* step_requests.h: what a running pipeline needs of the operator: a node, a credential, a lock, a person's answer.
 *
 * Its cell posts an ask, which is one of the interpreter's requests, and gets {"value"} or {"error"} in its
 * feed, or for the time being {"note"} or {"part"}. The ask lasts until the cell drops it, which gives up
 * what it holds. It is on disk meanwhile. */
#pragma once

#include "operator/runs/runs.h"

typedef struct VrAskKind VrAskKind;

struct VrAsk {
    VrRun *pipeline;
    const VrAskKind *kind;
    char *id;
    json_t *request;
    json_t *record; /* as stored: {"request", "time", "answer"?, "part"?} */
    bool answered;
    bool put_off; /* see places.h */
    VrRun *part;  /* for a node */
    void *work;   /* for mail that is being sent */
};

struct VrAskKind {
    const char *op;
    bool (*begin)(VrAsk *ask, GError **error); /* an error becomes the answer */
    void (*drop)(VrAsk *ask);                  /* may be NULL */
    /* What it waits for, or with a NULL code nothing. May be NULL. */
    VrWaitReason (*explain)(const VrAsk *ask, bool advise);
    /* In a new operator process, takes again what an answered ask holds. May be NULL. One with no answer
     * begins again. */
    void (*hold)(VrAsk *ask);
};

extern const VrAskKind vr_ask_node, vr_ask_input, vr_ask_lock, vr_ask_milestone, vr_ask_mail;

/* What it waits for, or with a NULL code nothing. */
VrWaitReason vr_ask_explain(const VrAsk *ask, bool advise);
/* For one that was put off. */
void vr_ask_begin(VrAsk *ask);
/* Steals @value. */
void vr_ask_answer(VrAsk *ask, json_t *value);
void vr_ask_fail(VrAsk *ask, const char *message);
/* Tells the build's log what the ask is waiting for. */
void vr_ask_note_wait(VrAsk *ask);

/* Steals @news, which is no answer yet. */
void vr_ask_tell(const VrAsk *ask, json_t *news);
void vr_ask_save(const VrAsk *ask);
/* After a change to a pipeline's notes, unless one of its own asks is beginning. */
void vr_asks_save_notes(const VrRun *pipeline);

/* Adds the asks among a pipeline's @records to @loaded, which then go on in the order in which they came. */
void vr_asks_load(VrRun *pipeline, json_t *records, GPtrArray *loaded);
void vr_asks_resume(GPtrArray *loaded);

void vr_asks_open(VrRun *pipeline);
/* A repeat changes nothing. */
bool vr_asks_add(VrRun *pipeline, json_t *request, GError **error);
void vr_asks_drop(VrRun *pipeline, const char *id);
void vr_asks_close(VrRun *pipeline);

/* locks.c: the other pipelines that wait for a lock that this one holds. Caller frees the array. */
GPtrArray *vr_locks_waiting_for(const VrRun *pipeline);

/* inputs.c: the questions that a pipeline is waiting on, as the API shows them, and answering one. */
json_t *vr_inputs_list(const VrRun *pipeline);
bool vr_input_answer(VrRun *pipeline, const VrCall *call, const json_t *body, GError **error);
