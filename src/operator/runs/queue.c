#include "queue.h"

#include "runs_private.h"
#include "varroa/base/text.h"

const GQueue *vr_runs_waiting(const VrTenant *tenant)
{
    return &tenant->runs->waiting;
}

const GQueue *vr_runs_running(const VrOperator *op)
{
    return &op->runs->running;
}

unsigned vr_tenant_cap(const VrOperator *op, const VrTenant *tenant)
{
    const json_t *team = vr_registry_get(op, &vr_kind_team, NULL, tenant->name);
    return (unsigned)vr_json_int(team, "spec.pipelines.maxConcurrentBuilds") ?: UINT_MAX;
}

unsigned vr_runs_count_capped(const VrTenant *tenant)
{
    return tenant->runs->running;
}

unsigned vr_runs_count_idle(const VrTenant *tenant)
{
    return tenant->runs->idle;
}

void vr_run_set_idle(const VrRun *run, bool is_idle)
{
    VrTenant *tenant = run->tenant;
    if (is_idle) {
        tenant->runs->running -= vr_demand_is_capped(&run->demand);
        tenant->runs->idle++;
        tenant->changed = true;
        vr_node_give_back(&tenant->home.view);
    } else {
        tenant->runs->running += vr_demand_is_capped(&run->demand);
        tenant->runs->idle--;
        vr_node_take(&tenant->home.view);
    }
}

static bool goes_before(const VrRun *run, const VrRun *other)
{
    if (run->spec.priority != other->spec.priority)
        return run->spec.priority < other->spec.priority;
    if (run->sequence != other->sequence)
        return run->sequence < other->sequence;
    return run->status.allocation_number < other->status.allocation_number;
}

static int compare_places(const void *run, const void *other)
{
    return goes_before(run, other) ? -1 : goes_before(other, run);
}

/* The tree finds the place, and the list is what the scheduler walks. */
void vr_run_enqueue(VrRun *run)
{
    VrTenantRuns *runs = run->tenant->runs;
    runs->order = runs->order ?: g_tree_new(compare_places);
    GTreeNode *ahead = g_tree_node_previous(g_tree_insert_node(runs->order, run, &run->place));
    g_queue_insert_after_link(&runs->waiting, ahead ? g_tree_node_value(ahead) : NULL, &run->place);
    runs->waiting_of_kind[run->demand.kind]++;
    runs->waiting_nested += run->demand.nested;
}

void vr_run_dequeue(VrRun *run)
{
    VrTenantRuns *runs = run->tenant->runs;
    g_tree_remove(runs->order, run);
    g_queue_unlink(&runs->waiting, &run->place);
    runs->waiting_of_kind[run->demand.kind]--;
    runs->waiting_nested -= run->demand.nested;
}

void vr_run_occupy(VrRun *run, VrFleetNode *node, const char *cell_instance, int64_t generation)
{
    vr_run_dequeue(run);
    g_queue_push_tail_link(&run->op->runs->running, &run->place);
    run->node = node;
    g_hash_table_insert(run->op->runs->by_attempt, (void *)vr_run_attempt_id(run), run);
    vr_str_set(&run->cell_instance, cell_instance);
    run->generation = generation;
    run->tenant->runs->running += vr_demand_is_capped(&run->demand);
    vr_node_take(&node->view);
}

void vr_run_vacate(VrRun *run)
{
    g_hash_table_remove(run->op->runs->by_attempt, vr_run_attempt_id(run));
    g_queue_unlink(&run->op->runs->running, &run->place);
    run->tenant->runs->running -= vr_demand_is_capped(&run->demand);
    run->tenant->changed = true;
    for (guint i = 0; run->node->cloud && i < run->node->cloud->nodes->len; i++) {
        const VrFleetNode *cloud_node = run->node->cloud->nodes->pdata[i];
        if (cloud_node->tenant)
            cloud_node->tenant->changed = true;
    }
    vr_node_give_back(&run->node->view);
    run->node = NULL;
}

static void add_lane(VrOperator *op, GArray *lanes, VrTenant *tenant, const GList *demands)
{
    const VrTenantRuns *runs = tenant->runs;
    unsigned cap = demands ? vr_tenant_cap(op, tenant) : 0;
    const VrLane lane = {demands, tenant->nodes, cap - MIN(cap, runs->running),
                         runs->waiting_of_kind[VR_DEMAND_PIPELINE] > 0 ? &tenant->home.view : NULL,
                         runs->waiting_of_kind[VR_DEMAND_ALLOCATION] + runs->waiting_nested > 0};
    if (lane.most > 0 || lane.has_allocations)
        g_array_append_val(lanes, lane);
}

static void schedule(const GArray *lanes)
{
    g_autoptr(GArray) grants = vr_schedule((const VrLane *)lanes->data, lanes->len);
    for (guint i = 0; i < grants->len; i++)
        vr_run_start((VrRun *)g_array_index(grants, VrGrant, i).demand,
                     (VrFleetNode *)g_array_index(grants, VrGrant, i).node);
}

void vr_runs_schedule_changed(VrOperator *op)
{
    g_autoptr(GArray) lanes = g_array_new(FALSE, FALSE, sizeof(VrLane));
    VrTenant *tenant;
    vr_table_foreach (vr_fleet_tenants(op), tenant) {
        if (!tenant->changed)
            continue;
        vr_runs_notify(op, scheduling, tenant);
        add_lane(op, lanes, tenant, tenant->runs->waiting.head);
        tenant->changed = false;
    }
    schedule(lanes);
    vr_runs_notify(op, scheduled, op);
}

/* Whatever waited before still cannot start, so a long queue does not slow a submit. */
void vr_run_try_to_start(VrRun *run)
{
    vr_run_touch(run);
    g_autoptr(GArray) lanes = g_array_new(FALSE, FALSE, sizeof(VrLane));
    const GList only = {.data = run};
    add_lane(run->op, lanes, run->tenant, &only);
    schedule(lanes);
}
