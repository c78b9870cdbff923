/* session.h: an agent's connection to its cell, made again whenever it is lost. */
#pragma once

#include "varroa/base/endpoint.h"

/* Runs until SIGINT or SIGTERM. @door's path holds the token. Children get @environment. */
void vr_agent_run(VrEndpoint *door, const char *node, const char *const *environment);
