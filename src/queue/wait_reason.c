#include <string.h>

#include "varroa/base/text.h"
#include "varroa/model/fence.h"
#include "varroa/queue/schedule.h"

#define MAX_LISTED 8

void vr_wait_reason_clear(VrWaitReason *reason)
{
    g_clear_pointer(&reason->message, g_free);
    g_clear_pointer(&reason->next_step, g_free);
}

/* Sorts @names, drops repeats, and joins the first few. */
static char *list_some(GPtrArray *names)
{
    GString *text = g_string_new(NULL);
    unsigned distinct = 0;
    g_ptr_array_sort(names, vr_compare_strings);
    for (guint i = 0; i < names->len; i++) {
        if ((i == 0 || !vr_str_equal(names->pdata[i], names->pdata[i - 1])) && distinct++ < MAX_LISTED)
            g_string_append_printf(text, "%s%s", text->len ? ", " : "", (char *)names->pdata[i]);
    }
    if (distinct > MAX_LISTED)
        g_string_append_printf(text, " and %u more", distinct - MAX_LISTED);
    return g_string_free(text, FALSE);
}

static char *advise_on_labels(const VrDemand *demand, const char *noun, GPtrArray *labels)
{
    g_autofree char *known = list_some(labels);
    g_ptr_array_add(labels, NULL);
    g_autofree char *suggestion =
        strchr(demand->label_text, ',')
            ? g_strdup("; join several with && or ||, not commas")
            : vr_text_suggest(demand->label_text, (const char *const *)labels->pdata);
    return g_strdup_printf("add the label to a %s, or cancel the run and use one of the team's labels (%s)%s",
                           noun, known, suggestion);
}

static VrWaitReason nothing_serves(const VrDemand *demand, bool has_cloud)
{
    if (demand->needs.pod)
        return (VrWaitReason){
            "NoCloud",
            g_strdup_printf("it needs a pod, and team %s has no %scloud%s%.63s", demand->team,
                            demand->needs.cluster ? "Kubernetes " : "", demand->needs.cloud ? " named " : "",
                            demand->needs.cloud ?: ""),
            g_strdup_printf("ask an admin for one: varroactl cloud create %.63s --teams %s%s",
                            demand->needs.cloud ?: "NAME", demand->team,
                            demand->needs.cluster ? " --kubernetes" : "")};
    if (has_cloud && demand->has_image && demand->needs.swap && !demand->needs.network)
        return (VrWaitReason){
            "NoCloud",
            g_strdup_printf("--memory-swap needs a Docker cloud, and team %s has none", demand->team),
            g_strdup("cancel the run, and start it without that flag")};
    if (has_cloud && demand->has_image && demand->needs.network)
        return (VrWaitReason){"NoCloud",
                              g_strdup_printf("none of team %s's clouds allows the network %s", demand->team,
                                              demand->needs.network),
                              g_strdup("ask an admin to add it to a cloud's spec.limits.networks")};
    const char *need =
        demand->has_services ? "it has services, so it needs a container" : "it needs a container";
    g_autofree char *no_image = g_strconcat(need, " but names no image", NULL);
    if (has_cloud && !demand->has_image)
        return (VrWaitReason){
            demand->wants_container ? "NoCloud" : "NoRunners",
            g_strdup_printf("%s, and none of team %s's clouds has a default image",
                            demand->wants_container ? no_image
                                                    : "the team has no runners, the run names no image",
                            demand->team),
            g_strdup("cancel the run and add --image, or ask an admin to set the cloud's spec.defaultImage")};
    if (demand->wants_container)
        return (VrWaitReason){
            "NoCloud", g_strdup_printf("%s, and team %s has no cloud", need, demand->team),
            g_strdup_printf("ask an admin for one: varroactl cloud create NAME --teams %s", demand->team)};
    return (VrWaitReason){
        "NoRunners",
        g_strdup_printf("team %s has no runners, and a build runs only on its own team's runners",
                        demand->team),
        g_strdup_printf("register one: varroactl runner register NAME --tenant %s --remote-fs DIR",
                        demand->team)};
}

static VrWaitReason nothing_matches(const VrDemand *demand, const GPtrArray *nodes, bool advise)
{
    g_autoptr(GPtrArray) labels = g_ptr_array_new();
    bool has_cloud = false;
    for (guint i = 0; i < nodes->len && (advise || labels->len == 0); i++) {
        const VrNode *node = nodes->pdata[i];
        has_cloud |= node->pool &&
                     vr_fence_allows(demand->team, demand->is_protected, (const char *const *)node->labels);
        if (!vr_node_could_serve(node, demand))
            continue;
        for (char **label = node->labels; *label; label++) {
            if (!vr_label_is_reserved(*label))
                g_ptr_array_add(labels, *label);
        }
    }
    if (labels->len == 0)
        return nothing_serves(demand, has_cloud);
    const char *noun = demand->wants_container ? "cloud" : "runner";
    return (VrWaitReason){
        "NoMatch",
        g_strdup_printf("no %s of team %s matches \"%s\", and a build runs only on its own team's %ss", noun,
                        demand->team, demand->label_text, noun),
        advise ? advise_on_labels(demand, noun, labels) : NULL};
}

/* The nodes that suit a demand and are in one state. */
typedef struct {
    GPtrArray *names;
    const VrNode *example;
} Group;

static void group_clear(Group *group)
{
    g_clear_pointer(&group->names, g_ptr_array_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Group, group_clear)

static void group_add(Group *group, const VrNode *node)
{
    group->names = group->names ?: g_ptr_array_new();
    g_ptr_array_add(group->names, node->name);
    if (!group->example || (node->pause_cause && !group->example->pause_cause))
        group->example = node;
}

/* "runner box" or "cloud shared", with @verb between the two words. */
static char *name_for_command(const VrNode *node, const char *team, const char *verb)
{
    return g_strconcat(node->pool ? "cloud " : "runner ", verb,
                       node->name + (node->pool ? 0 : MIN(strlen(team) + 1, strlen(node->name))), NULL);
}

static VrWaitReason all_offline(const Group *group, const char *team)
{
    g_autofree char *names = list_some(group->names);
    g_autofree char *subject = name_for_command(group->example, team, "");
    bool one = group->names->len == 1;
    return (VrWaitReason){"Offline",
                          g_strdup_printf("%s %s offline%s%s: %s", names, one ? "is" : "are", one ? "" : "; ",
                                          one ? "" : group->example->name,
                                          group->example->offline_cause ?: "it has not connected yet"),
                          g_strdup_printf("bring it back; for its state: varroactl describe %s", subject)};
}

static VrWaitReason all_paused(const Group *group, const char *team)
{
    g_autofree char *names = list_some(group->names);
    g_autofree char *command = name_for_command(group->example, team, "resume ");
    const char *cause = group->example->pause_cause;
    return (VrWaitReason){
        "Paused",
        g_strdup_printf("%s %s paused%s%s", names, group->names->len == 1 ? "is" : "are", cause ? ": " : "",
                        cause ?: ""),
        g_strconcat(cause ? "mend the machine, and " : "", "resume it: varroactl ", command, NULL)};
}

static VrWaitReason all_busy(const Group *runners, const Group *clouds)
{
    g_autofree char *names = list_some(runners->names ?: clouds->names);
    if (runners->names)
        return (VrWaitReason){
            "Busy",
            g_strdup_printf("every executor is busy on %s%s", names,
                            clouds->names ? ", and no cloud has room" : ""),
            g_strdup("wait, raise a runner's spec.numExecutors, or register another runner")};
    unsigned capacity = clouds->example->pool->capacity;
    return (VrWaitReason){"CloudCap",
                          clouds->names->len > 1
                              ? g_strdup_printf("the clouds %s are at their limits of running builds", names)
                              : g_strdup_printf("the cloud %s is at its limit of %u running build%s", names,
                                                capacity, capacity == 1 ? "" : "s"),
                          g_strdup("wait, or ask an admin to raise the cloud's spec.maxConcurrent")};
}

/* No code unless it is only the lack of protection that keeps @demand from some of @nodes. */
static VrWaitReason only_protected(const VrDemand *demand, const GPtrArray *nodes)
{
    VrDemand if_protected = *demand;
    g_auto(Group) group = {0};
    if_protected.is_protected = true;
    for (guint i = 0; i < nodes->len; i++) {
        if (vr_node_suits(nodes->pdata[i], &if_protected))
            group_add(&group, nodes->pdata[i]);
    }
    if (!group.names)
        return (VrWaitReason){0};
    g_autofree char *names = list_some(group.names);
    return (VrWaitReason){
        "Protected",
        g_strdup_printf("%s %s only protected runs, and this is not a run of a protected ref of a protected "
                        "Pipeline",
                        names, group.names->len == 1 ? "takes" : "take"),
        g_strdup("cancel the run and use another label, or add a runner or a cloud that is not protected")};
}

VrWaitReason vr_wait_at_cap(const char *team, unsigned cap)
{
    return (VrWaitReason){
        "TeamCap",
        g_strdup_printf("team %s is at its limit of %u running build%s", team, cap, cap == 1 ? "" : "s"),
        g_strdup("wait, or ask an admin to raise the team's spec.pipelines.maxConcurrentBuilds")};
}

VrWaitReason vr_wait_reason(const VrDemand *demand, const GPtrArray *nodes, unsigned reached_cap, bool advise)
{
    g_auto(Group) runners = {0}, clouds = {0}, paused = {0}, offline = {0};
    bool keeps_apart = vr_demand_keeps_apart(demand, nodes);
    for (guint i = 0; i < nodes->len; i++) {
        const VrNode *node = nodes->pdata[i];
        if (vr_node_is_candidate(node, demand, keeps_apart))
            group_add(node->paused    ? &paused
                      : !node->online ? &offline
                      : node->pool    ? &clouds
                                      : &runners,
                      node);
    }
    if ((runners.names || clouds.names) && reached_cap > 0)
        return vr_wait_at_cap(demand->team, reached_cap);
    if (runners.names || clouds.names)
        return all_busy(&runners, &clouds);
    if (offline.names)
        return all_offline(&offline, demand->team);
    if (paused.names)
        return all_paused(&paused, demand->team);
    VrWaitReason reason = only_protected(demand, nodes);
    return reason.code ? reason : nothing_matches(demand, nodes, advise);
}
