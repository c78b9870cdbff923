/* interpreter.h: the child process that runs a Jenkinsfile, and the lines of JSON to and from it. */
#pragma once

#include "pipeline_run.h"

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
