/* runner.h: why a Runner is or is not Ready. */
#pragma once

#include "varroa/base/json.h"

bool vr_runner_is_ssh(const json_t *runner);
bool vr_runner_is_inbound(const json_t *runner);
/* Caller frees. */
char *vr_runner_node_name(const json_t *runner);

/* What keeps @runner from being handed to a cell, given its @team and its credential @secret, each
 * NULL if absent. Returns the Ready reason and sets @message, or returns NULL if nothing does. */
const char *vr_runner_obstacle(const json_t *runner, const json_t *team, const json_t *secret,
                               char **message);
