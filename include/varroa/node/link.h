/* link.h: the one thing that a transport does: start a process on a node, in a process group of its
 * own, with pipes. Steps, cancelling and clean-up are written once on top, in machine.h.
 *
 * A link serves one spell of being connected. After "down", its owner frees it and gets another.
 * Handlers fire from the loop, never from inside a call below, and may make any of those calls. */
#pragma once

#include "varroa/base/loop.h"

typedef struct VrLinkDriver VrLinkDriver;

/* How a container's engine has answered the requests for a process. */
typedef enum {
    VR_LINK_UNTRIED,
    VR_LINK_REFUSED, /* with an error of its own, and it has granted none */
    VR_LINK_SERVED,
} VrLinkAnswers;

/* Each transport's own structures begin with these. */
typedef struct {
    const VrLinkDriver *driver;
    char version[64]; /* of the software that answered, once the link is up */
    bool windows;     /* the other end said so */
    VrLinkAnswers answers;
} VrLink;

/* For a driver: the HTTP @status that answered a request for a process. It is 101 if the process has started.
 */
void vr_link_note_answer(VrLink *link, unsigned status);

typedef struct {
    const VrLinkDriver *driver;
} VrProcess;

typedef struct {
    void (*up)(void *data);
    void (*down)(void *data, const char *cause);
} VrLinkHandlers;

typedef struct {
    void (*output)(void *data, const char *bytes, size_t length);
    /* @exit_code is -1 if it is unknown. @detail is the end of standard error, or what went wrong.
     * The process must still be closed. */
    void (*ended)(void *data, int exit_code, const char *detail);
    /* All input has been passed on, so this is the time to write more. It may also fire at other times. */
    void (*drained)(void *data);
} VrProcessHandlers;

struct VrLinkDriver {
    /* An @urgent process, such as a cancel, may use capacity that is kept back from the others. */
    VrProcess *(*start)(VrLink *link, const char *const *argv, bool urgent, const VrProcessHandlers *handlers,
                        void *data);
    /* Queues standard input without limit. */
    void (*write)(VrProcess *process, const void *bytes, size_t length);
    size_t (*backlog)(const VrProcess *process);
    /* While held, at most about 2 MiB more output is delivered. */
    void (*hold)(VrProcess *process, bool held);
    /* Closes the pipes and frees the handle. Sends no signal, so detached work goes on. */
    void (*close)(VrProcess *process);
    /* Every process must have been closed. */
    void (*free)(VrLink *link);
    /* Like start, but gives @line as it is to the login shell, whichever that is. NULL if there is none. */
    VrProcess *(*start_line)(VrLink *link, const char *line, bool urgent, const VrProcessHandlers *handlers,
                             void *data);
};

/* Keeps the last few hundred bytes of standard error in @tail, for a transport's "ended". */
void vr_process_note_error_output(GString *tail, const void *bytes, size_t length);
