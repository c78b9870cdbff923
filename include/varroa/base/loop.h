/* loop.h: an epoll event loop. Its cost follows the ready descriptors, not the watched ones.
 *
 * Everything attached to a loop belongs to the thread that runs it, or to the creating thread while
 * none does. Only vr_loop_post() may be called from elsewhere. Callbacks must not block, and may
 * free any watch or timer, their own included. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>

typedef struct VrLoop VrLoop;
typedef void (*VrCallback)(void *data);

VrLoop *vr_loop_new(const char *name);
/* Runs the loop on this thread until vr_loop_quit(). */
void vr_loop_run(VrLoop *loop);
void vr_loop_quit(VrLoop *loop);
/* Runs the loop on a thread of its own; stopping waits for that thread. */
void vr_loop_start(VrLoop *loop);
void vr_loop_stop(VrLoop *loop);
/* Runs a stopped loop's posted calls on this thread. */
void vr_loop_drain(VrLoop *loop);
/* Waits for outstanding vr_loop_offload() work and runs what is posted. Accepts NULL. */
void vr_loop_free(VrLoop *loop);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrLoop, vr_loop_free)

/* Calls @callback on the loop after the current round of events, in posting order. It is also how
 * an object that may be freed from inside its own callback puts off releasing its memory. */
void vr_loop_post(VrLoop *loop, VrCallback callback, void *data);
/* Runs the blocking @work on one of up to 256 threads, then @done on the loop. Work that a tenant can make
 * slow goes through workers.h instead. */
void vr_loop_offload(VrLoop *loop, VrCallback work, VrCallback done, void *data);

typedef struct VrWatch VrWatch;
typedef void (*VrWatchCallback)(void *data, uint32_t events);
/* Edge-triggered readiness in both directions: the callback tries whatever it has pending. */
#define VR_WATCH_EDGES (EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET)

VrWatch *vr_watch_new(VrLoop *loop, int fd, uint32_t events, VrWatchCallback callback, void *data);
void vr_watch_set(VrWatch *watch, uint32_t events);
/* Call before closing the descriptor. Accepts NULL. */
void vr_watch_free(VrWatch *watch);

typedef struct VrTimer VrTimer;
VrTimer *vr_timer_new(VrLoop *loop, VrCallback callback, void *data);
/* Fires once, replacing any earlier deadline. A delay of 0 means after the current round. */
void vr_timer_start(VrTimer *timer, int64_t delay_ms);
void vr_timer_stop(VrTimer *timer);
bool vr_timer_pending(const VrTimer *timer);
void vr_timer_free(VrTimer *timer); /* accepts NULL */
