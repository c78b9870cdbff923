/* task.h: one request of the interpreter's, from when it is heard until it is answered. Meanwhile it waits
 * for its machine, the operator or the clock. Whatever may end a task frees it. */
#pragma once

#include "allocated_node.h"

typedef struct VrTurns VrTurns;

/* Any of these functions may be NULL, and may end the task. */
typedef struct {
    const char *op;
    VrTaskVenue venue;
    void (*begin)(VrTask *task);
    /* Starts the work of its stage. It is called again if the machine was lost meanwhile. */
    void (*run)(VrTask *task, VrMachine *machine);
    /* The operator's "value". By default that is the task's own, and the step request is dropped. */
    void (*answered)(VrTask *task, json_t *value);
    /* For a kind with no "run": its retry is due. */
    void (*woken)(VrTask *task);
    /* By default it fails at once. */
    void (*cancel)(VrTask *task);
    /* In a replay, in place of all the above: brings back what the @value that answered it has left in the
     * cell. The task's "kept" is as it was then. It must not end the task. */
    void (*recall)(VrTask *task, const json_t *value);
    /* Brings the task's "saved" up to date, for a checkpoint. It must not end the task. */
    void (*save)(const VrTask *task);
    bool is_wait;     /* for a person, a lock or the clock */
    bool takes_turns; /* its work ends by itself, so only a few run at once on one node */
} VrTaskKind;

struct VrTask {
    VrPipeline *pipeline;
    const VrTaskKind *kind;
    char *id;
    json_t *request;
    /* Of the request as the interpreter sent it, which is enough to tell that a replay sends another. */
    char *digest;

    VrExecTarget *target;
    bool lost;        /* its node has gone */
    bool interrupted; /* and that was a fault of the node, not of the pipeline */
    VrRetry *retry;
    VrTurns *turns; /* among which it has one, or waits for one */

    /* Its kind's own. */
    int stage;
    void *state;
    GDestroyNotify free_state;
    json_t *kept;  /* goes in the journal with its answer */
    json_t *saved; /* goes in every checkpoint, and is there again in a later process */

    /* What it is waiting for; with none of them, its kind's "run" is due. Ending the task drops them. */
    bool asking;
    VrNodeOperation *operation;
    VrStepRunner *step; /* which counts only while it is busy */
    VrCollection *collection;
    struct VrCacheWork *cache_work;
    VrSourceDelivery *delivery;
    VrSource *source;
    VrTreeJob *reading;

    /* What its node operation reads or writes. */
    GByteArray *bytes;
    size_t bytes_limit;
    int scratch; /* or -1 */
};

/* Makes a task of a @request. In a replay, one that the journal answers is only recalled. */
void vr_task_begin(VrPipeline *pipeline, json_t *request);
/* The start that a request's @id shares with all of its branch, and of the branches inside. Caller frees. */
char *vr_request_branch(const char *id);
/* Starts the work that has waited for the end of a replay. */
void vr_tasks_advance(VrPipeline *pipeline);
/* For a checkpoint. */
json_t *vr_tasks_save(const VrPipeline *pipeline);
void vr_task_cancel(VrPipeline *pipeline, const char *id);
void vr_task_free(void *task);
/* These three end it. The first steals @value. */
void vr_task_answer(VrTask *task, json_t *value);
void vr_task_fail(VrTask *task, const char *format, ...) G_GNUC_PRINTF(2, 3);
void vr_task_answer_bytes(VrTask *task, const guchar *bytes, size_t length);
/* A line of Varroa's own in the log, in its branch. */
void vr_task_note(VrTask *task, const char *line);
/* Passes its request to the operator. It may have been changed first. */
void vr_task_ask(VrTask *task);
/* Tells the operator that it may forget the step request @id. */
void vr_task_drop_step_request(VrPipeline *pipeline, const char *id);
/* What the feed has for it, or NULL. */
const json_t *vr_task_news(const VrTask *task);
/* The feed's @answer for @key, which is RUN/REQUEST. */
void vr_task_take_answer(VrCell *cell, const char *key, const json_t *answer);

/* Gives it its kind's @state, which @free_state frees after all that the task waits for. */
void vr_task_set_state(VrTask *task, void *state, GDestroyNotify free_state);
/* The first calls its kind's "run", if that is due. The second begins another @stage first. */
void vr_task_advance(void *task);
void vr_task_enter(VrTask *task, int stage);
/* Drops its work on a machine that is about to go. */
void vr_task_let_go(VrTask *task);
/* Its stage is tried again, or after a few such losses it fails. */
void vr_task_lose_transfer(VrTask *task, const char *cause);
/* Before it fails with the text @fault. If its runner's disk is to blame, that counts against the
 * runner, and the failure is an interruption. */
void vr_task_note_fault(VrTask *task, const char *fault);
/* For a node operation's callback. Unless it was done, the task tries again, or fails as one that cannot
 * @verb @what. */
bool vr_task_operation_done(VrTask *task, const VrNodeOperationResult *result, const char *verb,
                            const char *what);
/* Empties its bytes, which the sink then fills up to @limit. */
void vr_task_expect_bytes(VrTask *task, size_t limit);
bool vr_task_sink(void *task, const char *bytes, size_t length);
/* The request's absolute path in @field; or NULL, and the task has failed. */
const char *vr_task_path(VrTask *task, const char *field);
VrPlace vr_task_place(const VrTask *task, const char *directory);
/* Starts a node operation that writes a file. False if the task has failed instead. */
bool vr_task_write(VrTask *task, VrMachine *machine, const char *path, GBytes *content, unsigned mode,
                   VrNodeOperationCallback callback);
