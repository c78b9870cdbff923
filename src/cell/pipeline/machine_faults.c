/* Telling a machine's own faults, which count towards its pause, from a build's. */
#include "pipeline_private.h"
#include "varroa/base/text.h"

bool vr_node_handle_is_refused(const VrNodeHandle *node_handle)
{
    if (!node_handle->container_machine)
        return false;
    VrLinkTest commands = node_handle->container->login_test,
               files = vr_machine_link(vr_node_handle_files_machine(node_handle))->login_test;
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
    VrNodeHandle *node_handle = task->target->allocated->node_handle;
    if (!node_handle->node || !tells_of_the_disk(fault))
        return;
    node_handle->faulted = true;
    vr_str_set(&node_handle->fault, fault);
    vr_str_set(&task->pipeline->interruption, fault);
    task->lost = true;
}
