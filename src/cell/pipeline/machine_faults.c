/* Telling a machine's own faults, which count towards its pause, from a build's. */
#include "pipeline_private.h"
#include "varroa/base/text.h"

bool vr_lease_is_refused(const VrLease *lease)
{
    if (!lease->container_machine)
        return false;
    VrLinkTrial commands = lease->container->trial,
                files = vr_machine_link(vr_lease_files_machine(lease))->trial;
    if (commands == VR_LINK_SERVED || files == VR_LINK_SERVED)
        return false;
    return commands == VR_LINK_REFUSED || files == VR_LINK_REFUSED;
}

/* A pipeline names its own directories, so one that is missing or read-only is no fault of the machine's. */
static bool tells_of_the_disk(const char *fault)
{
    return g_regex_match_simple(
        "no space left|not enough space|disk full|quota exceeded|input/output error|wrote only|write failed",
        fault, G_REGEX_CASELESS, 0);
}

void vr_task_note_fault(VrTask *task, const char *fault)
{
    VrLease *lease = task->agent->station->lease;
    if (!lease->node || !tells_of_the_disk(fault))
        return;
    lease->faulted = true;
    vr_str_set(&lease->fault, fault);
    vr_str_set(&task->pipeline->interruption, fault);
    task->lost = true;
}
