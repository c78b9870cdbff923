#include "varroa/base/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "varroa/base/clock.h"
#include "varroa/base/file.h"
#include "varroa/base/spawn.h"

#define TICK_MS 100
#define MAX_RECORD_BYTES 65536
#define MAX_COMPLAINT_BYTES 8192

static bool take_output(const VrCapture *process, GString *record, const char *bytes, size_t length,
                        GError **error)
{
    for (const char *end = bytes + length; bytes < end && process->on_record;) {
        const char *stop = memchr(bytes, process->separator, (size_t)(end - bytes));
        g_string_append_len(record, bytes, (stop ?: end) - bytes);
        if (record->len > MAX_RECORD_BYTES)
            return vr_fail(error, VR_ERROR_TOO_LARGE, "%s printed a name or a line of over 64 KiB",
                           process->argv[0]);
        if (!stop)
            break;
        if (!process->on_record(process->record_data, record->str, error))
            return false;
        g_string_truncate(record, 0);
        bytes = stop + 1;
    }
    return true;
}

static bool is_progress(const char *line)
{
    return !*line || *line == ' ' || g_str_has_prefix(line, "From ") || strstr(line, "% (") ||
           strstr(line, " objects: ") || g_str_has_prefix(line, "remote: Total ");
}

static void take_complaints(GString *complaints, GString *line, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (bytes[i] != '\n' && bytes[i] != '\r') {
            if (line->len < MAX_COMPLAINT_BYTES)
                g_string_append_c(line, bytes[i]);
            continue;
        }
        /* Lines are dropped whole, since half of a secret could not be masked. */
        if (line->len < MAX_COMPLAINT_BYTES && !is_progress(line->str))
            g_string_append_printf(complaints, "%s\n", line->str);
        g_string_truncate(line, 0);
        while (complaints->len > MAX_COMPLAINT_BYTES)
            g_string_erase(complaints, 0, (gssize)strcspn(complaints->str, "\n") + 1);
    }
}

/* Leaves it unreaped, so that its group's id stays ours to signal. */
static bool has_exited(pid_t pid, int flags)
{
    siginfo_t info = {0};
    return TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)pid, &info, WEXITED | WNOWAIT | flags)) < 0 || info.si_pid;
}

static bool follow(const VrCapture *process, pid_t pid, int output, int error_output, GError **error)
{
    g_autoptr(GString) record = g_string_new(NULL);
    g_autoptr(GString) line = g_string_new(NULL);
    struct pollfd pipes[] = {{.fd = output, .events = POLLIN}, {.fd = error_output, .events = POLLIN}};
    int64_t heard = vr_monotonic_ms();

    while (pipes[0].fd >= 0 || pipes[1].fd >= 0) {
        if (process->on_tick && !process->on_tick(process->tick_data, vr_monotonic_ms() - heard, error))
            return false;
        bool exited = has_exited(pid, WNOHANG);
        if (TEMP_FAILURE_RETRY(poll(pipes, 2, TICK_MS)) <= 0 && exited)
            break; /* a helper that it left holds the pipes */
        for (size_t i = 0; i < G_N_ELEMENTS(pipes); i++) {
            if (!pipes[i].revents)
                continue;
            char buffer[16384];
            ssize_t count = TEMP_FAILURE_RETRY(read(pipes[i].fd, buffer, sizeof buffer));
            heard = vr_monotonic_ms();
            if (count <= 0)
                pipes[i].fd = -1;
            else if (i == 1)
                take_complaints(process->complaints, line, buffer, (size_t)count);
            else if (!take_output(process, record, buffer, (size_t)count, error))
                return false;
        }
    }
    take_complaints(process->complaints, line, "\n", 1);
    has_exited(pid, 0);
    return record->len == 0 || take_output(process, record, &process->separator, 1, error);
}

int vr_capture_run(const VrCapture *process, GError **error)
{
    int output[] = {-1, -1}, error_output[] = {-1, -1};
    pid_t pid = -1;
    if (pipe2(output, O_CLOEXEC) < 0 || pipe2(error_output, O_CLOEXEC) < 0)
        vr_fail_errno(error, "cannot make a pipe");
    else
        pid = vr_spawn(&(VrSpawn){.argv = process->argv,
                                  .environment = process->environment,
                                  .input = process->input,
                                  .output = process->output ?: output[1],
                                  .error_output = error_output[1],
                                  .new_session = true},
                       error);
    vr_fd_close(output[1]);
    vr_fd_close(error_output[1]);
    g_auto(VrFd) from_output = output[0];
    g_auto(VrFd) from_error_output = error_output[0];
    if (pid < 0)
        return -1;

    bool ended = follow(process, pid, from_output, from_error_output, error);
    int status = 0;
    kill(-pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    return ended ? vr_exit_code(status) : -1;
}
