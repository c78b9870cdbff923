/* spawn.h: starting a child with a clean slate: no blocked or ignored signal, and no descriptor but
 * its three standard ones. */
#pragma once

#include <sys/types.h>

#include "varroa/base/error.h"

typedef struct {
    const char *program; /* NULL means argv[0], found on the PATH */
    const char *const *argv;
    const char *const *environment;  /* NULL means ours */
    int input, output, error_output; /* -1 means /dev/null */
    bool new_session;
    bool new_group; /* in our session, so that its priority counts against ours, but beyond a terminal's ^C */
} VrSpawn;

/* Returns the child's pid, or -1. */
pid_t vr_spawn(const VrSpawn *spawn, GError **error);
/* A wait status as a shell gives it: the exit code, or 128 plus the signal. */
int vr_exit_code(int wait_status);
