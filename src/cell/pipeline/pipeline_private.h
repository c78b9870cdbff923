/* pipeline_private.h: a pipeline on its cell. Its interpreter decides what happens; the cell does it.
 * varroa/protocol/interpreter.h has their messages. Callbacks fire from the loop.
 *
 *   pipeline.c        from its source to its result
 *   journal.c         all that the interpreter is told, kept so that a later process can tell it again
 *   time_limit.c      how long it may go on
 *   pipeline_source.c what its checkout tells
 *   interpreter.c     the child process
 *   interpreter_slots.c how many of those a team has at once
 *   idleness.c        telling the operator that it only waits
 *   pipeline_log.c    many steps' output in one log, and the secrets that are kept out of it
 *   progress.c        its stages
 *   allocated_node.c  a node that it was granted, and the agents on that node
 *   task.c            one request: waiting for its machine, or for the operator
 *   tasks_*.c         the kinds of request
 *   turns.c           how many tasks of a kind go ahead at once */
#pragma once

#include "cell/attempt/attempt.h"
#include "cell/core/core.h"
#include "cell/source/source.h"
#include "pipeline.h"
#include "varroa/protocol/interpreter.h"
#include "varroa/report/report.h"

struct VrCellPipelines {
    GHashTable *by_id;           /* VrPipeline, by run id */
    GHashTable *slots;           /* VrSlots, by team uid */
    GHashTable *allocated_nodes; /* VrAllocatedNode, by attempt id */
    GHashTable *in_use;          /* the workspaces and executor numbers that allocated nodes hold */
    json_t *disk_shares; /* the bytes that each team's pipelines keep on the cell's disk, by its uid */
};

typedef struct VrInterpreter VrInterpreter;
typedef struct VrLogStream VrLogStream;
typedef struct VrTask VrTask;
typedef struct VrJournal VrJournal;
typedef struct VrSlots VrSlots;
typedef struct VrTurns VrTurns;
typedef struct VrMaskJob VrMaskJob;

#define VR_PIPELINE_MAX_MASK_BYTES ((size_t)8 << 20) /* of all its secrets, in every form */

/* A pipeline's place among those of its team that have an interpreter, or that wait for one. */
typedef struct {
    VrSlots *all;
    GQueue *queue; /* NULL while it rests */
    GList link;
} VrSlot;

/* What counts against the default limit on a pipeline's time. */
typedef struct {
    int64_t spent_ms;
    int64_t counting_since; /* wall time, or 0 */
} VrTimeLimit;

typedef struct {
    VrCell *cell;
    char *id;
    json_t *entry;
    VrUplink *uplink;
    VrBuildLog *log;
    bool over, withdrawn;

    VrSource *source;
    json_t *fetch_notes;
    VrTreeJob *reading;
    int tree;        /* of its own source, or -1 */
    int target_tree; /* of a fork's target branch, once that is read */
    json_t *commits, *changes;

    bool has_begun;             /* this process has started an interpreter for it */
    VrInterpreter *interpreter; /* NULL again while that rests */
    VrSlot slot;
    VrJournal *journal;
    json_t *saved_tasks; /* the last checkpoint's states of those that have not been asked for again yet */
    GHashTable *tasks;   /* VrTask, by id */
    GHashTable *targets; /* VrExecTarget, by handle */
    json_t *locks;       /* the id of each step request that holds one, by its branch and resource */
    json_t *stashes;     /* the descriptor of each one's tree */
    int64_t disk_bytes;  /* of those and its sources, in its team's share */

    /* Each is NULL until it is needed. */
    GHashTable *turns;      /* VrTurns, by name */
    GHashTable *held_files; /* each file credential's GBytes, by the id of the first request for it */

    json_t *spoke_at; /* when each branch's commands last wrote, by the start of their ids */
    json_t *progress;
    json_t *artifacts; /* by path */
    int64_t pack_length, artifact_bytes;
    json_t *report_counts;
    VrReportRoom *report_room;

    json_t *ending;
    char *abort_reason;
    char *interruption;  /* why a node was lost, if one was */
    bool may_not_resume; /* disableResume() */
    bool said_idle;      /* and it has done nothing but wait since */
    VrTimeLimit time_limit;
    VrTimer *timeout, *next_progress, *idleness;
} VrPipeline;

/* It lasts for as long as its entry in the feed, which may be longer than its pipeline. */
typedef struct {
    VrCell *cell;
    char *id, *ask;
    VrUplink *uplink;
    VrPipeline *pipeline;      /* NULL once that is over */
    VrNodeHandle *node_handle; /* NULL once it is given back, or lost */
    bool ready;                /* its machine has been up */
    bool serving;              /* the pipeline has been told of it */
    bool has_phase;
    VrTask *release; /* which is answered once the operator has the node back */
    GPtrArray *held; /* keys of cell->pipelines->in_use */
    VrTimer *timeout;

    char *root; /* absolute, as the machine spells it */
    bool windows;
} VrAllocatedNode;

/* Where commands run: an allocated node's own machine, or a container there. */
typedef struct {
    VrAllocatedNode *allocated; /* NULL once that is gone */
    char *loss;                 /* and then, why */
    char *container;            /* of its pod */
    char *docker_id;            /* of one that the pipeline has started */
    json_t *docker_environment;
    VrLink *nested_link;
    VrMachine *nested_machine;
    bool outside_pod;
    bool is_stranger;  /* in a pod: its user is not the one that writes files */
    int64_t oom_kills; /* that the log has told of */
} VrExecTarget;

typedef enum {
    VR_TASK_ON_CELL,
    VR_TASK_ON_FILES, /* its request's node, through the machine that moves files there */
    VR_TASK_ON_TARGET,
} VrTaskVenue;

/* Any of these functions may be NULL, and may end the task. */
typedef struct {
    const char *op;
    VrTaskVenue venue;
    void (*begin)(VrTask *task);
    /* Starts the work of its stage. It is called again if the machine was lost meanwhile. */
    void (*run)(VrTask *task, VrMachine *machine);
    /* The operator's "value". By default that is the task's own, and the step request is dropped. */
    void (*answered)(VrTask *task, json_t *value);
    /* For a kind with no "run": its "retry" timer has fired. */
    void (*woken)(VrTask *task);
    /* By default it fails at once. */
    void (*cancel)(VrTask *task);
    /* In a replay, in place of all the above: brings back what the @value that answered it has left in the
     * cell. The task's "kept" is as it was then. It must not end the task. */
    void (*recall)(VrTask *task, const json_t *value);
    bool is_wait;     /* for a person, a lock or the clock */
    bool takes_turns; /* its work ends by itself, so only a few run at once on one node */
} VrTaskKind;

struct VrTask {
    VrPipeline *pipeline;
    const VrTaskKind *kind;
    char *id;
    json_t *request;
    char
        *digest; /* of that as the interpreter sent it, which is enough to tell that a replay sends another */
    VrExecTarget *target;
    int stage;

    /* What it is waiting for; with none of them, its kind's "run" is due. */
    bool asking;
    VrNodeOperation *operation;
    VrStep *step;
    VrCollection *collection;
    VrSource *source;
    VrTreeJob *reading;

    /* What its stages hand on. */
    VrMaskJob *masking;
    VrTurns *turns;    /* among which it has one, or waits for one */
    int tree, scratch; /* or -1 */
    GByteArray *bytes;
    size_t bytes_limit;
    json_t *notes;
    json_t *kept;  /* goes in the journal with its answer */
    json_t *saved; /* goes in every checkpoint, and is there again in a later process */
    bool resumed;  /* an earlier process had begun it */

    /* A command's. */
    VrLogStream *stream;
    int64_t offset;
    bool sent, started, stopping;
    bool lost; /* its node has gone */

    unsigned losses;
    char *loss;
    VrTimer *offline_deadline, *retry;
};

/* pipeline.c: these end it at once, with no "post" blocks. */
void vr_pipeline_fail(VrPipeline *pipeline, const char *reason);
void vr_pipeline_interrupt(VrPipeline *pipeline, const char *reason);

/* Keeps the scratch @file of a stash, or with no @name of the source, for a later process on this machine.
 * That opens it again, or gets -1 unless it has the @size that it had. */
void vr_pipeline_keep(const VrPipeline *pipeline, const char *name, int file);
int vr_pipeline_reopen(const VrPipeline *pipeline, const char *name, int64_t size);

/* disk_share.c: a claim counts the @bytes too, or is VR_ERROR_FORBIDDEN. They may be negative. */
bool vr_pipeline_claim_disk(VrPipeline *pipeline, int64_t bytes, const char *what, GError **error);
void vr_pipeline_count_disk(VrPipeline *pipeline, int64_t bytes);
int64_t vr_tree_bytes(int tree); /* 0 for none */

/* journal.c */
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

/* interpreter_slots.c */
/* Counts as a use of its slot, or else waits for one, and then calls vr_journal_load() from the loop. */
void vr_slot_use(VrPipeline *pipeline);
void vr_slot_started(VrPipeline *pipeline); /* its interpreter has spoken, so the team's next may start */
void vr_slot_release(VrPipeline *pipeline);
void vr_slots_free(void *slots);

/* idleness.c: the first is called whenever something has happened, and sets the timer for the second. */
void vr_idleness_watch(VrPipeline *pipeline);
void vr_idleness_report(void *pipeline);

/* time_limit.c */
/* Sets the pipeline's "timeout" timer. */
void vr_time_limit_arm(VrPipeline *pipeline);
/* Before each checkpoint, since every change to what it holds and waits for makes one. */
void vr_time_limit_review(VrPipeline *pipeline);
/* The file's own `timeout` or `sleep` that sets the default limit aside for that node, in ms; or 0. */
int64_t vr_time_limit_allowed(const VrPipeline *pipeline, const char *node_request);
json_t *vr_time_limit_save(const VrTimeLimit *limit);
VrTimeLimit vr_time_limit_load(const json_t *saved);

/* pipeline_source.c: once its own source is fetched, and for the interpreter's @start. */
void vr_pipeline_report_source(VrPipeline *pipeline);
void vr_pipeline_describe_source(const VrPipeline *pipeline, json_t *start);

/* interpreter.c */
typedef struct {
    /* Either may free the interpreter. */
    void (*message)(void *data, json_t *message);
    void (*ended)(void *data, const char *cause);
} VrInterpreterHandlers;
VrInterpreter *vr_interpreter_start(VrLoop *loop, const VrInterpreterHandlers *handlers, void *data,
                                    GError **error);
void vr_interpreter_send(VrInterpreter *interpreter, const json_t *message);
void vr_interpreter_hold(VrInterpreter *interpreter, bool held);
void vr_interpreter_free(VrInterpreter *interpreter); /* kills it; accepts NULL */

/* pipeline_log.c */
/* False, and the pipeline is over, if it has too many. */
bool vr_pipeline_add_secrets(VrPipeline *pipeline, const json_t *bindings);
/* As vr_task_ask(), adding as "masks" the secrets that the request's "params" show. */
void vr_task_ask_with_masks(VrTask *task);
/* As vr_task_ask(), with the secrets masked in what people will read. Fails where one cannot be. */
void vr_task_ask_without_secrets(VrTask *task);
/* With a @branch, each line is written whole and begins with that name. */
VrLogStream *vr_log_stream_new(VrPipeline *pipeline, const char *branch);
void vr_log_stream_write(VrLogStream *stream, const char *bytes, size_t length);
/* Puts in a @state what it holds of @received bytes, and where to go on from. The second returns that place.
 */
void vr_log_stream_save(const VrLogStream *stream, int64_t received, json_t *state);
int64_t vr_log_stream_resume(VrLogStream *stream, const json_t *state);
/* See vr_build_log_end_output() for @whole. Accepts NULL. */
void vr_log_stream_close(VrLogStream *stream, bool whole);
/* Lines of the interpreter's, and one of Varroa's own. */
void vr_pipeline_log(VrPipeline *pipeline, const char *branch, const char *text);
void vr_pipeline_note(VrPipeline *pipeline, const char *branch, const char *line);

/* progress.c */
void vr_progress_take_stage(VrPipeline *pipeline, const json_t *notice);
void vr_progress_take_description(VrPipeline *pipeline, const json_t *notice);
void vr_progress_send(void *pipeline);

/* allocated_node.c */
/* The agent gets the id of the request that made it as its @handle. */
VrExecTarget *vr_exec_target_new(VrPipeline *pipeline, const char *handle, VrAllocatedNode *allocated);
void vr_exec_target_free(void *target);
/* NULL while it is out of reach. */
VrMachine *vr_exec_target_machine(VrExecTarget *target, VrTaskVenue venue);
/* The root for its machine's calls. Caller frees. */
char *vr_exec_target_root(const VrExecTarget *target, VrTaskVenue venue);
/* The allocated node's root, and the NULL-terminated names below it. Caller frees. */
char *vr_allocated_node_path(const VrAllocatedNode *allocated, ...) G_GNUC_NULL_TERMINATED;
char *vr_allocated_node_temporary(const VrAllocatedNode *allocated);
bool vr_allocated_node_is_absolute(const VrAllocatedNode *allocated, const char *path);
/* The lowest number from 0 that no other allocated node on the machine holds for @name. */
unsigned vr_allocated_node_hold(VrAllocatedNode *allocated, const char *name);
/* Gives the node back, and fails its tasks. With a @result it was lost, and if the pipeline was not told of
 * it yet, the operator may find another. */
void vr_allocated_node_leave(VrAllocatedNode *allocated, const char *result, const char *cause);
/* Takes the node that the operator has granted for a @task, if it has. */
VrAllocatedNode *vr_allocated_node_claim(VrTask *task, bool has_served);
/* What it holds and has learnt, for the journal, and bringing that back. */
json_t *vr_allocated_node_keep(const VrAllocatedNode *allocated);
void vr_allocated_node_recall(VrAllocatedNode *allocated, const json_t *kept);
/* For a pipeline that is over. Its runners are @cleaned, unless the cell is stopping. */
void vr_allocated_nodes_abandon(VrPipeline *pipeline, bool cleaned);

/* turns.c */
/* True if it is among the first @capacity of its pipeline's tasks to name this @kind and @subject. If not,
 * its "retry" timer fires once it is. It keeps its turn until it ends. */
bool vr_task_take_turn(VrTask *task, const char *kind, const char *subject, unsigned capacity);
VrTask *vr_task_next_in_turn(const VrTask *task); /* the first that waits behind it, or NULL */
void vr_task_leave_turn(VrTask *task);

/* tasks_credentials.c */
extern const VrTaskKind vr_credential_tasks[];
/* The file that the request names as "heldAs"; or NULL, and the task has failed. Caller frees. */
GBytes *vr_task_held_file(VrTask *task);
void vr_mask_job_cancel(VrMaskJob *job); /* accepts NULL */

/* tasks_node.c: the name of its job's workspace. */
const char *vr_pipeline_workspace(const VrPipeline *pipeline);

/* task.c */
extern const VrTaskKind vr_node_tasks[], vr_exec_tasks[], vr_file_tasks[], vr_result_tasks[],
    vr_checkout_tasks[], vr_library_tasks[], vr_source_tasks[], vr_wait_tasks[];
void vr_task_begin(VrPipeline *pipeline, json_t *request, bool resumed);
/* The start that a request's @id shares with all of its branch, and of the branches inside. Caller frees. */
char *vr_request_branch(const char *id);
/* Starts the work that has waited for the end of a replay. */
void vr_tasks_advance(VrPipeline *pipeline);
/* For a checkpoint. */
json_t *vr_tasks_save(const VrPipeline *pipeline);
void vr_task_cancel(VrPipeline *pipeline, const char *id);
void vr_task_free(void *task);
/* These two end it. The first steals @value. */
void vr_task_answer(VrTask *task, json_t *value);
void vr_task_fail(VrTask *task, const char *format, ...) G_GNUC_PRINTF(2, 3);
void vr_task_answer_bytes(VrTask *task, const guchar *bytes, size_t length); /* ends it too */
void vr_task_note(VrTask *task, const char *line);
/* Passes its request to the operator. It may have been changed first. */
void vr_task_ask(VrTask *task);
/* Clones what the operator's @permit names. */
void vr_task_fetch(VrTask *task, json_t *permit, VrSourceCallback callback);
/* Tells the operator what that @found. Returns a new answer, which has its CHANGES. */
json_t *vr_task_report_fetch(VrTask *task, const json_t *found);
void vr_task_drop_step_request(VrPipeline *pipeline, const char *id);
/* What the feed has for it, or NULL. */
const json_t *vr_task_news(const VrTask *task);

void vr_task_advance(void *task);
void vr_task_enter(VrTask *task, int stage);
/* Drops its work on a machine that is about to go. */
void vr_task_let_go(VrTask *task);
void vr_task_lose_sight(VrTask *task, const char *cause);
/* machine_faults.c: before it fails with the text @fault. If its runner's disk is to blame, that counts
 * against the runner, and the failure is an interruption. */
void vr_task_note_fault(VrTask *task, const char *fault);
/* For a node operation's callback. Unless it was done, the task tries again, or fails as one that cannot
 * @verb @what.
 */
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

/* pipeline.c, allocated_node.c and task.c: these follow the feed. */
void vr_pipeline_update(VrCell *cell, const char *id, const json_t *entry);
void vr_pipeline_free(void *pipeline);
/* The stashes and sources of pipelines that have gone. */
void vr_pipelines_remove_saved_files(VrCell *cell);
void vr_allocated_node_update(VrCell *cell, const char *id, const json_t *entry);
void vr_allocated_node_free(void *allocated);
/* @key is RUN/REQUEST. */
void vr_task_take_answer(VrCell *cell, const char *key, const json_t *answer);
