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

static char *advise_on_labels(const VrDemand *demand, GPtrArray *labels)
{
    g_autofree char *known = list_some(labels);
    g_ptr_array_add(labels, NULL);
    g_autofree char *suggestion =
        strchr(demand->label_text, ',')
            ? g_strdup("; join several with && or ||, not commas")
            : vr_text_suggest(demand->label_text, (const char *const *)labels->pdata);
    return g_strdup_printf(
        "add the label to a runner, or cancel the run and use one of the team's labels (%s)%s", known,
        suggestion);
}

static VrWaitReason nothing_matches(const VrDemand *demand, const GPtrArray *nodes, bool advise)
{
    g_autoptr(GPtrArray) labels = g_ptr_array_new();
    for (guint i = 0; i < nodes->len && (advise || labels->len == 0); i++) {
        const VrNode *node = nodes->pdata[i];
        if (!vr_fence_allows(demand->team, (const char *const *)node->labels))
            continue;
        for (char **label = node->labels; *label; label++) {
            if (!vr_label_is_reserved(*label))
                g_ptr_array_add(labels, *label);
        }
    }
    if (labels->len == 0)
        return (VrWaitReason){
            "NoRunners",
            g_strdup_printf("team %s has no runners, and a build runs only on its own team's runners",
                            demand->team),
            g_strdup_printf("register one: varroactl runner register NAME --tenant %s --remote-fs DIR",
                            demand->team)};

    return (VrWaitReason){
        "NoMatch",
        g_strdup_printf(
            "no runner of team %s matches \"%s\", and a build runs only on its own team's runners",
            demand->team, demand->label_text),
        advise ? advise_on_labels(demand, labels) : NULL};
}

VrWaitReason vr_wait_reason(const VrDemand *demand, const GPtrArray *nodes, unsigned reached_cap, bool advise)
{
    g_autoptr(GPtrArray) working = g_ptr_array_new();
    g_autoptr(GPtrArray) paused = g_ptr_array_new();
    g_autoptr(GPtrArray) offline = g_ptr_array_new();
    const VrNode *first_offline = NULL;
    const char *pause_cause = NULL;
    for (guint i = 0; i < nodes->len; i++) {
        const VrNode *node = nodes->pdata[i];
        if (!vr_node_suits(node, demand))
            continue;
        g_ptr_array_add(node->paused ? paused : node->online ? working : offline, node->name);
        pause_cause = pause_cause ?: node->pause_cause;
        if (!node->paused && !node->online && !first_offline)
            first_offline = node;
    }

    if (working->len > 0 && reached_cap > 0)
        return (VrWaitReason){
            "TeamCap",
            g_strdup_printf("team %s is at its limit of %u running build%s", demand->team, reached_cap,
                            reached_cap == 1 ? "" : "s"),
            g_strdup("wait, or ask an admin to raise the team's spec.pipelines.maxConcurrentBuilds")};
    if (working->len > 0) {
        g_autofree char *names = list_some(working);
        return (VrWaitReason){
            "Busy", g_strdup_printf("every executor is busy on %s", names),
            g_strdup("wait, raise a runner's spec.numExecutors, or register another runner")};
    }
    if (first_offline) {
        g_autofree char *names = list_some(offline);
        return (VrWaitReason){"Offline",
                              g_strdup_printf("%s %s offline%s%s: %s", names,
                                              offline->len == 1 ? "is" : "are", offline->len == 1 ? "" : "; ",
                                              offline->len == 1 ? "" : first_offline->name,
                                              first_offline->offline_cause ?: "it has not connected yet"),
                              g_strdup_printf("bring it back; for its state: varroactl describe runner %s",
                                              first_offline->name + MIN(strlen(demand->team) + 1,
                                                                        strlen(first_offline->name)))};
    }
    if (paused->len > 0) {
        g_autofree char *names = list_some(paused);
        return (VrWaitReason){"Paused",
                              g_strdup_printf("%s %s paused%s%s", names, paused->len == 1 ? "is" : "are",
                                              pause_cause ? ": " : "", pause_cause ?: ""),
                              g_strconcat(pause_cause ? "mend the machine, and " : "",
                                          "resume it: varroactl runner resume NAME", NULL)};
    }
    return nothing_matches(demand, nodes, advise);
}
