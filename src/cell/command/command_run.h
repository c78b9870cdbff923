/* command_run.h: a command's run on its cell, as the files that take it through its stages share it. Whatever
 * may conclude it may free it. */
#pragma once

#include "cell/attempt/node_handle.h"
#include "cell/core/run_private.h"

/* In order. A stage that loses its machine begins again when that is back. */
typedef enum {
    STAGE_ACQUIRING, /* a container */
    STAGE_FETCHING,
    STAGE_UNPACKING,
    STAGE_RECORDING, /* that all is ready, so that no later process makes it ready again */
    STAGE_RUNNING,
    STAGE_DIAGNOSING,
    STAGE_COLLECTING,
    STAGE_OVER,
} Stage;

struct VrExecution {
    VrCell *cell;
    char *id;
    json_t *entry;
    Stage stage;
    VrUplink *uplink;
    VrBuildLog *log;
    bool withdrawn, has_phase;

    VrLease *lease; /* kept until the operator has the result, so that the command cannot be run again */
    bool has_state_there;
    int64_t prepared; /* the checkpoint that says so, or 0 */

    VrSource *source;
    int tree;
    VrChore *chore;
    VrStep *step;
    VrCollection *collection;
    unsigned starts; /* how many were sent */
    bool started;
    unsigned losses;
    char *loss; /* the latest one's cause */

    json_t *ending; /* so far */
    json_t *fetch_notes;
    int exit_code; /* -1 until known */
    bool stalled;  /* a runner that was in reach never answered a start */
    char *abort_reason;
    VrChore *stopping;
    bool stop_sent;

    VrTimer *timeout, *patience, *retry;
};

/* execution.c */
/* Takes @reason, which may be NULL. */
void vr_execution_set_result(VrExecution *execution, const char *result, char *reason);
/* What "why" says of a run that is not at its command. A NULL @phase means that it is. */
void vr_execution_report_phase(void *data, json_t *phase);
void vr_execution_set_phase(VrExecution *execution, const char *code, const char *message);
/* Every run ends here, with the result that was last set. May free @execution. */
void vr_execution_conclude(VrExecution *execution);
void vr_execution_conclude_as(VrExecution *execution, const char *result, const char *reason);
void vr_execution_enter(VrExecution *execution, Stage stage);
/* In a container, all that could go wrong came with the run's own image. */
void vr_execution_note_fault(VrExecution *execution, const char *detail);
/* The command has ended, but its files could not all be had, so it is no plain success. */
void vr_execution_note_shortfall(VrExecution *execution, const char *cause);
/* A step is followed again for as long as it answers. A transfer starts from nothing, so it gets a few tries.
 */
void vr_execution_lose_sight(VrExecution *execution, const char *cause);

/* execution_command.c */
/* The first reason is the one kept. May free @execution. */
void vr_execution_abort(VrExecution *execution, const char *reason);
void vr_execution_apply_back_pressure(void *data);
void vr_execution_follow(VrExecution *execution);
void vr_execution_diagnose(VrExecution *execution);

/* execution_files.c */
void vr_execution_record_readiness(VrExecution *execution);
void vr_execution_collect(VrExecution *execution);
void vr_execution_fetch(VrExecution *execution);
void vr_execution_unpack(VrExecution *execution);
