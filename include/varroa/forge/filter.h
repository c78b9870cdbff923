/* filter.h: which events a Jenkinsfile's `gitlab` trigger lets through. A @filter is that trigger's
 * arguments, and an @event is an "update" of delivery.h, from any forge. */
#pragma once

#include "varroa/base/json.h"

/* Whether it is a push, a new pull request or new commits in one. Only a filter can want any other. */
bool vr_event_is_ordinary(const json_t *event);
/* The error says which setting keeps it out. */
bool vr_filter_passes(const json_t *filter, const json_t *event, GError **error);
/* Whether one that passes is built even if its commit has been. A NULL @filter repeats nothing. */
bool vr_filter_repeats(const json_t *filter, const json_t *event);
