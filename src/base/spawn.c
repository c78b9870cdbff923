#include "varroa/base/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

pid_t vr_spawn(const VrSpawn *spawn, GError **error)
{
    posix_spawn_file_actions_t actions;
    const int sources[] = {spawn->input, spawn->output, spawn->error_output};
    posix_spawn_file_actions_init(&actions);
    for (int target = 0; target < 3; target++) {
        if (sources[target] < 0)
            posix_spawn_file_actions_addopen(&actions, target, "/dev/null", O_RDWR, 0);
        else
            posix_spawn_file_actions_adddup2(&actions, sources[target], target);
    }
    posix_spawn_file_actions_addclosefrom_np(&actions, 3);

    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, (short)(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                                  (spawn->new_session ? POSIX_SPAWN_SETSID : 0) |
                                                  (spawn->new_group ? POSIX_SPAWN_SETPGROUP : 0)));

    pid_t pid;
    int fault = posix_spawnp(&pid, spawn->program ?: spawn->argv[0], &actions, &attributes,
                             (char *const *)spawn->argv,
                             spawn->environment ? (char *const *)spawn->environment : environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (fault == 0)
        return pid;
    errno = fault;
    vr_fail_errno(error, "cannot run %s", spawn->argv[0]);
    return -1;
}

int vr_exit_code(int wait_status)
{
    return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
}
