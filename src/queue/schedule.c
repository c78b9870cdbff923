#include "varroa/queue/schedule.h"

#include "varroa/base/text.h"
#include "varroa/model/fence.h"
#include "varroa/model/run.h"

static bool has_label(const void *data, const char *atom)
{
    const VrNode *node = data;
    return vr_str_equal(atom, node->name) || g_strv_contains((const char *const *)node->labels, atom) ||
           (node->aliases && g_strv_contains((const char *const *)node->aliases, atom));
}

void vr_demand_describe(VrDemand *demand, const json_t *request, const GPtrArray *nodes)
{
    VrCloudNeeds needs = vr_cloud_needs(request);
    bool is_sought = needs.pod;
    for (guint i = 0; i < nodes->len && !is_sought && (needs.network || needs.swap); i++) {
        const VrNode *node = nodes->pdata[i];
        is_sought = node->pool && vr_cloud_meets(node->pool->spec, &needs, NULL);
    }
    /* A cluster runs all of a pod template and an engine only some, so a team that has both gets the first.
     */
    for (guint i = 0; i < nodes->len && needs.pod && !needs.cloud; i++) {
        const VrNode *node = nodes->pdata[i];
        needs.cluster |= node->pool && vr_cloud_type_of(node->pool->spec)->runs_pods;
    }
    demand->has_services = vr_json_at(request, "services") != NULL;
    demand->wants_container = vr_run_wants_container(request);
    demand->has_image = needs.pod || vr_json_at(request, "image");
    demand->needs = is_sought ? needs : (VrCloudNeeds){0};
}

static bool cloud_could_serve(const VrNode *node, const VrDemand *demand)
{
    return (demand->has_image || node->pool->has_default_image) &&
           vr_str_equal(demand->needs.cloud ?: node->name, node->name) &&
           vr_cloud_meets(node->pool->spec, &demand->needs, NULL);
}

bool vr_node_could_serve(const VrNode *node, const VrDemand *demand)
{
    return (node->pool ? cloud_could_serve(node, demand) : !demand->wants_container) &&
           vr_fence_allows(demand->team, demand->is_protected, (const char *const *)node->labels);
}

bool vr_node_suits(const VrNode *node, const VrDemand *demand)
{
    return vr_node_could_serve(node, demand) && vr_label_expr_matches(demand->label, has_label, node);
}

bool vr_node_is_candidate(const VrNode *node, const VrDemand *demand, bool keeps_apart)
{
    return (!keeps_apart || vr_labels_are_protected((const char *const *)node->labels)) &&
           vr_node_suits(node, demand);
}

bool vr_demand_keeps_apart(const VrDemand *demand, const GPtrArray *nodes)
{
    for (guint i = 0; demand->is_protected && i < nodes->len; i++) {
        if (vr_node_is_candidate(nodes->pdata[i], demand, true))
            return true;
    }
    return false;
}

void vr_node_take(VrNode *node)
{
    node->busy++;
    if (node->pool) {
        node->pool->busy++;
        node->last_turn = ++node->pool->turns;
    }
}

void vr_node_give_back(VrNode *node)
{
    node->busy--;
    if (node->pool)
        node->pool->busy--;
}

bool vr_demand_is_capped(const VrDemand *demand)
{
    return demand->kind != VR_DEMAND_ALLOCATION && !demand->nested;
}

static unsigned vacancies(const VrNode *node)
{
    unsigned capacity = node->pool ? node->pool->capacity : node->executors;
    unsigned busy = node->pool ? node->pool->busy : node->busy;
    return node->online && !node->paused && busy < capacity ? capacity - busy : 0;
}

/* One that is full of pipelines which wait for others must still let those in. */
bool vr_home_has_room(const VrNode *home, bool nested)
{
    return home->busy < (nested ? 2 : 1) * home->executors;
}

static guint hash_demand(const void *data)
{
    const VrDemand *demand = data;
    return g_str_hash(demand->team) * 31 + g_str_hash(demand->label_text);
}

static gboolean same_demand(const void *a, const void *b)
{
    const VrDemand *first = a, *second = b;
    return vr_str_equal(first->team, second->team) && vr_str_equal(first->label_text, second->label_text) &&
           first->is_protected == second->is_protected && first->wants_container == second->wants_container &&
           first->has_image == second->has_image &&
           vr_str_equal(first->needs.network, second->needs.network) &&
           !first->needs.swap == !second->needs.swap && first->needs.cluster == second->needs.cluster &&
           vr_str_equal(first->needs.cloud, second->needs.cloud);
}

static bool is_better(const VrNode *node, const VrNode *best)
{
    if (!best || !node->pool != !best->pool)
        return !best || !node->pool;
    return vacancies(node) > vacancies(best);
}

/* Moves @lane on to its first demand that a node can take, and returns that node. Executors only get
 * scarcer, so a demand like one of the @unserved need not look. */
static VrNode *find_next(VrLane *lane, GHashTable *unserved)
{
    bool home_has_room = lane->most > 0 && lane->home && vacancies(lane->home) > 0;
    bool nested_fit =
        lane->has_allocations && lane->home && lane->home->online && vr_home_has_room(lane->home, true);
    bool has_room = home_has_room || nested_fit;
    for (guint i = 0; i < lane->nodes->len && !has_room && (lane->most > 0 || lane->has_allocations); i++)
        has_room = vacancies(lane->nodes->pdata[i]) > 0;
    for (; has_room && lane->demands; lane->demands = lane->demands->next) {
        VrNode *best = NULL;
        const VrDemand *demand = lane->demands->data;
        VrDemandKind kind = demand->kind;
        if (kind == VR_DEMAND_PIPELINE && (demand->nested ? nested_fit : home_has_room) && !demand->held)
            return lane->home;
        if ((kind != VR_DEMAND_ALLOCATION && (kind == VR_DEMAND_PIPELINE || lane->most == 0)) ||
            g_hash_table_contains(unserved, lane->demands->data))
            continue;
        bool keeps_apart = vr_demand_keeps_apart(demand, lane->nodes);
        for (guint i = 0; i < lane->nodes->len; i++) {
            VrNode *node = lane->nodes->pdata[i];
            if (vacancies(node) > 0 && is_better(node, best) &&
                vr_node_is_candidate(node, demand, keeps_apart))
                best = node;
        }
        if (best)
            return best;
        g_hash_table_add(unserved, lane->demands->data);
    }
    *lane = (VrLane){.nodes = lane->nodes};
    return NULL;
}

static bool has_stronger_claim(const VrNode *node, const VrNode *other)
{
    return node->busy != other->busy ? node->busy < other->busy : node->last_turn < other->last_turn;
}

GArray *vr_schedule(const VrLane *lanes, size_t count)
{
    GArray *grants = g_array_new(FALSE, FALSE, sizeof(VrGrant));
    g_autoptr(GArray) earlier_turns = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(GHashTable) unserved = g_hash_table_new(hash_demand, same_demand);
    g_autofree VrLane *open = g_memdup2(lanes, count * sizeof *lanes);
    for (;;) {
        VrLane *chosen = NULL;
        VrNode *node = NULL;
        /* No other team can want a runner, so that needs no comparing. */
        for (size_t i = 0; i < count && (!node || node->pool); i++) {
            VrNode *wanted = find_next(&open[i], unserved);
            if (wanted && (!node || !wanted->pool || has_stronger_claim(wanted, node))) {
                chosen = &open[i];
                node = wanted;
            }
        }
        if (!node)
            break;
        g_array_append_vals(grants, &(VrGrant){chosen->demands->data, node}, 1);
        g_array_append_val(earlier_turns, node->last_turn);
        vr_node_take(node);
        chosen->most -= vr_demand_is_capped(chosen->demands->data);
        chosen->demands = chosen->demands->next;
    }
    for (guint i = grants->len; i-- > 0;) {
        VrNode *node = g_array_index(grants, VrGrant, i).node;
        vr_node_give_back(node);
        node->last_turn = g_array_index(earlier_turns, uint64_t, i);
    }
    return grants;
}
