"""Starting a server again as if much time had passed."""
SHIM = """
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>
int clock_gettime(clockid_t clock, struct timespec *now)
{
    int status = syscall(SYS_clock_gettime, clock, now);
    now->tv_sec += clock == CLOCK_REALTIME ? AHEAD : 0;
    return status;
}
int gettimeofday(struct timeval *now, void *zone)
{
    int status = syscall(SYS_gettimeofday, now, zone);
    now->tv_sec += AHEAD;
    return status;
}
"""


def restart_ahead(server, hours):
    """The new process has a wall clock that is so many hours ahead of this machine's."""
    lab = server.lab
    library = lab.new_path("clock.so")
    lab.run("cc", "-shared", "-fPIC", f"-DAHEAD={hours * 3600}", "-o", library, lab.new_file("clock.c", SHIM))
    options = lab.environment["ASAN_OPTIONS"] + ":verify_asan_link_order=0"
    server.process.stop()
    server.process = lab.start(*server.argv, env={"LD_PRELOAD": str(library), "ASAN_OPTIONS": options})
    server.process.wait_for_log("listening on")
    server.wait_until_ready()
