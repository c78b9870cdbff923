/* Stands in for the file that pack_jar.py writes. */
#include "varroa/node/agent_jar.h"

GBytes *vr_agent_jar(void)
{
    return NULL;
}
