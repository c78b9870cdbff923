#include "varroa/base/signals.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

struct VrSignals {
    VrLoop *loop;
    int fd;
    VrWatch *watch;
    VrCallback child_ended;
    void *data;
};

static void on_signal(void *data, uint32_t events)
{
    VrSignals *signals = data;
    for (struct signalfd_siginfo info; read(signals->fd, &info, sizeof info) == sizeof info;) {
        if (info.ssi_signo != SIGCHLD)
            vr_loop_quit(signals->loop);
        else if (signals->child_ended)
            signals->child_ended(signals->data);
    }
}

VrSignals *vr_signals_new(VrLoop *loop, VrCallback child_ended, void *data)
{
    static const int wanted[] = {SIGINT, SIGTERM, SIGHUP, SIGCHLD};
    sigset_t set;
    sigemptyset(&set);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a file size limit becomes a write error, as a full disk is */
    for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++) {
        /* Blocking a signal would undo nohup's ignoring of it. */
        struct sigaction present;
        if (sigaction(wanted[i], NULL, &present) == 0 && present.sa_handler != SIG_IGN)
            sigaddset(&set, wanted[i]);
    }
    sigprocmask(SIG_BLOCK, &set, NULL);

    VrSignals *signals = g_new(VrSignals, 1);
    int fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    *signals = (VrSignals){loop, fd, vr_watch_new(loop, fd, EPOLLIN, on_signal, signals), child_ended, data};
    return signals;
}

void vr_signals_free(VrSignals *signals)
{
    vr_watch_free(signals->watch);
    close(signals->fd);
    g_free(signals);
}

bool vr_signals_ask_to_stop(void)
{
    sigset_t set;
    return sigpending(&set) == 0 &&
           (sigismember(&set, SIGINT) || sigismember(&set, SIGTERM) || sigismember(&set, SIGHUP));
}
