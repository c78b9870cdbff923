/* fake_link.h: a transport that starts nothing. The test plays each process: it reads what that was sent, and
 * says what it writes. Handlers fire from inside the calls below, which stand for the loop. */
#pragma once

#include "varroa/node/link.h"

typedef struct {
    VrProcess base;
    GStrv argv;
    GString *input;
    bool urgent, held, closed;

    const VrProcessHandlers *handlers;
    void *data;
    size_t taken; /* of its input: a shell's script, and the calls that the test has seen */
    bool is_ready;
} FakeProcess;

typedef struct {
    VrLink base;
    GPtrArray *processes; /* FakeProcess, in the order of their start; closed ones stay */
} FakeLink;

/* Its driver's "free" frees it, and aborts if a process is still open. */
FakeLink *fake_link_new(void);

void fake_process_write(FakeProcess *process, const char *text);
void fake_process_end(FakeProcess *process, int exit_code, const char *detail);

/* For a VrMachine's POSIX shells. The open one that has been sent a call that starts with @words, such as
 * "stop run-1", since the last that was taken from it; or NULL. */
FakeProcess *fake_link_take_call(FakeLink *link, const char *words);
/* Writes a mark as posix.sh does, such as "started" or "end 0", after the one that says the shell is up. */
void fake_shell_mark(FakeProcess *shell, const char *mark);
