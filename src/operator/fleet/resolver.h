/* resolver.h: the addresses of ssh runners' hosts. They go in each Runner's status, from which come both
 * the cell's NetworkPolicy and what an embedded cell dials, so the two cannot disagree.
 *
 * Names are looked up on workers, a few at a time for each team, so a slow one holds up no other team. */
#pragma once

#include "operator/core/core.h"

typedef struct VrHostResolver VrHostResolver;

VrHostResolver *vr_resolver_new(VrOperator *op);
/* Lookups that are under way end unheard. Accepts NULL. */
void vr_resolver_free(VrHostResolver *resolver);

/* Puts the latest answer for the ssh @runner in its @status, and asks again unless that answer is fresh.
 * Until a first answer, @status keeps what it has. When an answer differs, the runner is synced and
 * committed. Returns why there is no address, borrowed, or NULL. */
const char *vr_resolver_describe(VrHostResolver *resolver, const json_t *runner, json_t *status);
void vr_resolver_forget(VrHostResolver *resolver, const char *runner);
