/* agent_jar.h: the agent for machines that have only Java, as the build embedded it. */
#pragma once

#include <glib.h>

/* Where a cell serves it, and a door after /runners/TOKEN. */
#define VR_AGENT_JAR_PATH "/jnlpJars/agent.jar"

/* The caller owns the result. NULL in a build without the agent_jar option. */
GBytes *vr_agent_jar(void);
