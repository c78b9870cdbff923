#include "runners_private.h"

void vr_runners_listen(VrCell *cell, const VrRunnerListener *listener)
{
    cell->runners->listeners = g_slist_append(cell->runners->listeners, (void *)listener);
}

void vr_listeners_tell(VrCellNode *node, VrRunnerEvent event)
{
    for (const GSList *each = node->cell->runners->listeners; each; each = each->next) {
        const VrRunnerListener *listener = each->data;
        void (*const handlers[])(VrCellNode *) = {
            [VR_RUNNER_CHANGED] = listener->changed, [VR_RUNNER_STATE_CHANGED] = listener->state_changed,
            [VR_RUNNER_ONLINE] = listener->online,   [VR_RUNNER_OFFLINE] = listener->offline,
            [VR_RUNNER_REMOVED] = listener->removed,
        };
        if (handlers[event])
            handlers[event](node);
    }
}

bool vr_listeners_need_attempt(const VrCell *cell, const char *id)
{
    for (const GSList *each = cell->runners->listeners; each; each = each->next) {
        const VrRunnerListener *listener = each->data;
        if (listener->needs_attempt && listener->needs_attempt(cell, id))
            return true;
    }
    return false;
}

bool vr_listeners_await_replay(const VrCellNode *node)
{
    for (const GSList *each = node->cell->runners->listeners; each; each = each->next) {
        const VrRunnerListener *listener = each->data;
        if (listener->awaits_replay && listener->awaits_replay(node))
            return true;
    }
    return false;
}

GPtrArray *vr_listeners_held_paths(const VrCellNode *node)
{
    GPtrArray *paths = g_ptr_array_new();
    for (const GSList *each = node->cell->runners->listeners; each; each = each->next) {
        const VrRunnerListener *listener = each->data;
        if (listener->list_held_paths)
            listener->list_held_paths(node, paths);
    }
    return paths;
}

GPtrArray *vr_listeners_wanted_workspaces(const VrCell *cell, const char *team_uid)
{
    GPtrArray *names = g_ptr_array_new();
    for (const GSList *each = cell->runners->listeners; each; each = each->next) {
        const VrRunnerListener *listener = each->data;
        if (listener->list_wanted_workspaces)
            listener->list_wanted_workspaces(cell, team_uid, names);
    }
    return names;
}
