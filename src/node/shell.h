/* shell.h: shells on a node that have read posix.sh. Whatever the login printed first is dropped.
 * A shell that finishes its work cleanly is kept for a minute, which saves the next build a login. */
#pragma once

#include "varroa/node/machine.h"

typedef struct VrShell VrShell;

struct VrMachine {
    VrLoop *loop;
    VrLink *link;
    char *node;
    GQueue idle_shells;
    unsigned overdue_shells;
    GHashTable *chores, *tunnels;
};

typedef struct {
    void (*output)(void *data, const char *bytes, size_t length); /* may be NULL */
    void (*mark)(void *data, const char *word, const char *rest);
    /* The shell must still be closed. */
    void (*ended)(void *data, const char *cause);
    void (*drained)(void *data); /* may be NULL; see link.h */
} VrShellHandlers;

VrShell *vr_shell_take(VrMachine *machine, bool urgent);
void vr_shell_listen(VrShell *shell, const VrShellHandlers *handlers, void *data);
/* Runs @script with the node's state under @root. A script that arrives cut short runs nothing. */
void vr_shell_run(VrShell *shell, const char *root, const char *script);
/* Sends the line that a step's follower waits for. */
void vr_shell_nudge(VrShell *shell);
/* Input for a program that the script has started, and has said so with a mark. */
void vr_shell_write(VrShell *shell, const void *bytes, size_t length);
size_t vr_shell_backlog(const VrShell *shell);
void vr_shell_hold(VrShell *shell, bool held);
void vr_shell_give_back(VrShell *shell);
void vr_shells_close_idle(VrMachine *machine);
void vr_shell_close(VrShell *shell); /* accepts NULL */

/* vr_machine_clean() in a shell of the caller's choosing, which it takes. */
void vr_machine_clean_in(VrMachine *machine, VrShell *shell, const char *root, const char *run, bool recent);
/* For machine->tunnels. */
void vr_tunnel_free(void *tunnel);
