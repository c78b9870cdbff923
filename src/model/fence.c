#include "varroa/model/fence.h"

#include <glib.h>
#include <string.h>

#include "varroa/model/names.h"

#define WHITE_SPACE " \t\r\n\f\v"

bool vr_label_is_reserved(const char *label)
{
    return g_ascii_strncasecmp(label, VR_RESERVED_PREFIX, strlen(VR_RESERVED_PREFIX)) == 0;
}

bool vr_labels_are_protected(const char *const *node_labels)
{
    return g_strv_contains(node_labels, VR_PROTECTED_LABEL);
}

bool vr_fence_allows(const char *team, bool is_protected, const char *const *node_labels)
{
    if (!is_protected && vr_labels_are_protected(node_labels))
        return false;
    unsigned reserved = 0;
    bool own = false;
    for (; *node_labels; node_labels++) {
        const char *label = *node_labels;
        /* Jenkins would read this as several labels, one of which could be reserved. */
        if (strpbrk(label, WHITE_SPACE))
            return false;
        if (vr_label_is_reserved(label)) {
            reserved++;
            own = g_str_has_prefix(label, VR_RESERVED_PREFIX) &&
                  strcmp(label + strlen(VR_RESERVED_PREFIX), team) == 0;
        }
    }
    return *team && reserved == 1 && own;
}
