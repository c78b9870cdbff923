#include "ssh_master.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "varroa/base/clock.h"
#include "varroa/base/crypto.h"
#include "varroa/base/file.h"
#include "varroa/base/spawn.h"

#define TICK_MS 100
#define CONNECT_MS (30 * VR_SECOND)
/* ssh prints a line once it can be shared. All ends with the shell's input, so also if this process is
 * killed. OpenSSH's server holds back its answer to a connection's first session until a delayed ACK comes,
 * 40 ms later. An empty session, as "ssh -T" opens to try a key, takes that place, and the listing's packets
 * bring the ACK. */
#define SCRIPT                                                                                               \
    "cd \"$0\" || exit; %s -MN -o PermitLocalCommand=yes -o LocalCommand=echo remote | "                     \
    "{ read -r line && echo && %s -nT remote >/dev/null; } & "                                               \
    "exec >&-; trap '' TERM; read -r line; kill 0; wait"

struct VrSshMaster {
    pid_t shell;
    int lifeline;
};

static bool await_line(const VrCheckoutJob *job, int output)
{
    int64_t deadline = vr_monotonic_ms() + CONNECT_MS;
    while (vr_checkout_job_check(job, NULL) && vr_monotonic_ms() < deadline) {
        char byte;
        if (poll(&(struct pollfd){output, POLLIN}, 1, TICK_MS) > 0)
            return read(output, &byte, 1) == 1;
    }
    return false;
}

VrSshMaster *vr_ssh_master_start(VrCheckoutJob *job, GString *command)
{
    g_autofree char *word = vr_random_word(12);
    g_string_append_printf(command, " -S control-%s", word);
    g_autofree char *script = g_strdup_printf(SCRIPT, command->str, command->str);
    g_autofree char *path = g_strconcat("PATH=", g_getenv("PATH") ?: "/usr/bin:/bin", NULL);
    int input[] = {-1, -1}, output[] = {-1, -1};
    VrSshMaster *master = g_new(VrSshMaster, 1);
    master->shell = pipe2(input, O_CLOEXEC) < 0 || pipe2(output, O_CLOEXEC) < 0
                        ? -1
                        : vr_spawn(&(VrSpawn){.argv = VR_WORDS("/bin/sh", "-c", script, job->scratch),
                                              .environment = VR_WORDS(path),
                                              .input = input[0],
                                              .output = output[1],
                                              .error_output = -1,
                                              .new_session = true},
                                   NULL);
    master->lifeline = input[1];
    vr_fd_close(input[0]);
    vr_fd_close(output[1]);
    g_auto(VrFd) ready = output[0];
    if (master->shell < 0 || !await_line(job, ready))
        g_clear_pointer(&master, vr_ssh_master_stop);
    return master;
}

void vr_ssh_master_hang_up(VrSshMaster *master)
{
    if (master)
        vr_fd_close(g_steal_fd(&master->lifeline));
}

void vr_ssh_master_stop(VrSshMaster *master)
{
    if (!master)
        return;
    vr_ssh_master_hang_up(master);
    if (master->shell > 0)
        TEMP_FAILURE_RETRY(waitpid(master->shell, NULL, 0));
    g_free(master);
}
