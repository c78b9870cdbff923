/* guessing.h: slows the guessing of passwords, and locks nobody out.
 *
 * Tries are counted for each name and source together, so a stranger slows only their own. After a few, each
 * waits for its turn, and is then checked as any other is. Times are monotonic. No I/O. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define VR_FREE_GUESSES 5
#define VR_LONGEST_GUESS_GAP_MS 4000
#define VR_LONGEST_GUESS_WAIT_MS 20000
#define VR_CHECKS_PER_SOURCE 8

typedef struct VrGuessing VrGuessing;

/* It is counted, so that a check that outlasts the operator can still end. */
VrGuessing *vr_guessing_new(void);
VrGuessing *vr_guessing_ref(VrGuessing *guessing);
void vr_guessing_unref(VrGuessing *guessing);

/* Counts a try, and gives how long it must wait. Over VR_LONGEST_GUESS_WAIT_MS, it has got no turn. */
int64_t vr_guessing_take_turn(VrGuessing *guessing, const char *source, const char *name, int64_t now);
/* After the right password. */
void vr_guessing_forgive(VrGuessing *guessing, const char *source, const char *name);
/* False if @source has too many passwords being checked, under whatever names. Otherwise, end it later. */
bool vr_guessing_begin_check(VrGuessing *guessing, const char *source);
void vr_guessing_end_check(VrGuessing *guessing, const char *source);
