/* capture.h: runs a program to its end in a process group of its own, which does not outlive the call. */
#pragma once

#include "varroa/base/error.h"

#define VR_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Returning false, with an error, kills the process. */
typedef bool (*VrRecordCallback)(void *data, const char *record, GError **error);

typedef struct {
    const char *const *argv;
    const char *const *environment;
    int input;                  /* -1 means /dev/null */
    char separator;             /* what ends each record of standard output */
    VrRecordCallback on_record; /* NULL drops them */
    void *record_data;
    /* If set, called at least ten times a second, with the time since the last output. */
    bool (*on_tick)(void *data, int64_t silent_ms, GError **error);
    void *tick_data;
    GString *complaints; /* gets the last lines of standard error, without progress reports */
    int output;          /* a file that gets standard output in place of on_record; 0 for none */
} VrCapture;

/* The exit code, or -1 with an error. */
int vr_capture_run(const VrCapture *process, GError **error);
