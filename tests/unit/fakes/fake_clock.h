/* fake_clock.h: time that passes only when a test says so. The unit tests are linked so that
 * vr_monotonic_ms(), vr_wall_ms() and a loop's sleep come here; they are real until a test stops the clock.
 * Each test has a process of its own, so nothing need be undone. */
#pragma once

#include "varroa/base/loop.h"

#define FAKE_CLOCK_WALL_MS INT64_C(1700000000000) /* 2023-11-14T22:13:20Z */

/* Call before any timer is started. The wall time is then FAKE_CLOCK_WALL_MS. */
void fake_clock_start(void);
/* Runs @loop on this thread while @ms pass, each timer firing at its own time, and until it has nothing more
 * to do at the last of them. With 0 that is only what is due. It waits for no other thread or process. */
void fake_clock_advance(VrLoop *loop, int64_t ms);
