#include "varroa/queue/schedule.h"

#include "varroa/base/text.h"
#include "varroa/model/fence.h"

static bool has_label(const void *data, const char *atom)
{
    const VrNode *node = data;
    return vr_str_equal(atom, node->name) || g_strv_contains((const char *const *)node->labels, atom) ||
           (node->aliases && g_strv_contains((const char *const *)node->aliases, atom));
}

bool vr_node_suits(const VrNode *node, const VrDemand *demand)
{
    return vr_fence_allows(demand->team, (const char *const *)node->labels) &&
           vr_label_expr_matches(demand->label, has_label, node);
}

static guint hash_demand(const void *data)
{
    const VrDemand *demand = data;
    return g_str_hash(demand->team) * 31 + g_str_hash(demand->label_text);
}

static gboolean same_demand(const void *a, const void *b)
{
    const VrDemand *first = a, *second = b;
    return vr_str_equal(first->team, second->team) && vr_str_equal(first->label_text, second->label_text);
}

GArray *vr_schedule(const GList *demands, const GPtrArray *nodes, unsigned most)
{
    GArray *grants = g_array_new(FALSE, FALSE, sizeof(VrGrant));
    g_autofree unsigned *vacant = g_new0(unsigned, nodes->len + 1);
    unsigned total = 0;
    for (guint i = 0; i < nodes->len; i++) {
        const VrNode *node = nodes->pdata[i];
        if (node->online && !node->paused && node->busy < node->executors)
            total += vacant[i] = node->executors - node->busy;
    }

    /* Executors only get scarcer, so a demand like one that found none need not look. */
    g_autoptr(GHashTable) unserved = g_hash_table_new(hash_demand, same_demand);
    for (; demands && grants->len < MIN(total, most); demands = demands->next) {
        VrDemand *demand = demands->data;
        if (g_hash_table_contains(unserved, demand))
            continue;
        guint best = nodes->len;
        for (guint i = 0; i < nodes->len; i++) {
            if (vacant[i] > vacant[best] && vr_node_suits(nodes->pdata[i], demand))
                best = i;
        }
        if (best == nodes->len) {
            g_hash_table_add(unserved, demand);
            continue;
        }
        vacant[best]--;
        VrGrant grant = {demand, nodes->pdata[best]};
        g_array_append_val(grants, grant);
    }
    return grants;
}
