#include "fake_clock.h"

#include <stdatomic.h>

#define MONOTONIC_START_MS 1000000 /* not 0, which often stands for "never" */

/* The linker's names for the functions that meson.build has it wrap. */
int64_t real_monotonic_ms(void) __asm__("__real_vr_monotonic_ms");
int64_t fake_monotonic_ms(void) __asm__("__wrap_vr_monotonic_ms");
int64_t real_wall_ms(void) __asm__("__real_vr_wall_ms");
int64_t fake_wall_ms(void) __asm__("__wrap_vr_wall_ms");
int real_epoll_wait(int fd, struct epoll_event *events, int most, int timeout) __asm__("__real_epoll_wait");
int fake_epoll_wait(int fd, struct epoll_event *events, int most, int timeout) __asm__("__wrap_epoll_wait");

static atomic_bool is_fake;
static _Atomic int64_t elapsed_ms;
static _Thread_local VrLoop *advancing;
static int64_t until_ms;

int64_t fake_monotonic_ms(void)
{
    return is_fake ? MONOTONIC_START_MS + elapsed_ms : real_monotonic_ms();
}

int64_t fake_wall_ms(void)
{
    return is_fake ? FAKE_CLOCK_WALL_MS + elapsed_ms : real_wall_ms();
}

/* Where the loop would sleep, the clock jumps. */
int fake_epoll_wait(int fd, struct epoll_event *events, int most, int timeout)
{
    if (!advancing)
        return real_epoll_wait(fd, events, most, timeout);
    int count = real_epoll_wait(fd, events, most, 0);
    if (count != 0 || timeout == 0)
        return count;
    if (elapsed_ms == until_ms)
        vr_loop_quit(advancing);
    elapsed_ms = MIN(elapsed_ms + timeout, until_ms);
    return 0;
}

void fake_clock_start(void)
{
    elapsed_ms = 0;
    is_fake = true;
}

void fake_clock_advance(VrLoop *loop, int64_t ms)
{
    g_assert(is_fake && ms >= 0);
    until_ms = elapsed_ms + ms;
    advancing = loop;
    vr_loop_run(loop);
    advancing = NULL;
}
