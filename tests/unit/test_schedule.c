#include "support.h"
#include "varroa/base/text.h"
#include "varroa/model/names.h"
#include "varroa/queue/schedule.h"

static const char *const teams[] = {"a", "a-b", "b", NULL};

static void node_free(void *data)
{
    VrNode *node = data;
    g_free(node->name);
    g_strfreev(node->labels);
    g_strfreev(node->aliases);
    g_free(node);
}

static void demand_free(void *data)
{
    VrDemand *demand = data;
    vr_label_expr_free(demand->label);
    g_free(demand);
}

static GPtrArray *random_nodes(GRand *random)
{
    GPtrArray *nodes = g_ptr_array_new_with_free_func(node_free);
    for (int left = g_rand_int_range(random, 0, 7); left > 0; left--) {
        const char *team = pick(random, teams);
        json_auto_t *suffixes = json_pack("[s]", pick(random, LIST("x", "y", "b-x")));
        VrNode node = {.name = g_strdup_printf("%s-n%d", team, left),
                       .labels = vr_render_labels(team, suffixes),
                       .aliases = vr_json_to_strv(suffixes),
                       .online = g_rand_int_range(random, 0, 4) > 0,
                       .paused = g_rand_int_range(random, 0, 6) == 0,
                       .executors = (unsigned)g_rand_int_range(random, 1, 4),
                       .busy = (unsigned)g_rand_int_range(random, 0, 3)};
        g_ptr_array_add(nodes, g_memdup2(&node, sizeof node));
    }
    return nodes;
}

static GList *random_demands(GRand *random)
{
    GList *demands = NULL;
    for (int left = g_rand_int_range(random, 1, 9); left > 0; left--) {
        const char *text = pick(random, LIST("", "x", "!x", "a-b-x", "x || y", "varroa-tenant-a",
                                             "!varroa-tenant-b", "a-n1 -> y"));
        VrDemand demand = {pick(random, teams), text, vr_label_expr_parse(text, NULL)};
        demands = g_list_prepend(demands, g_memdup2(&demand, sizeof demand));
    }
    return demands;
}

static bool belongs_to(const VrNode *node, const char *team)
{
    return vr_str_equal(node->labels[0] + strlen(VR_RESERVED_PREFIX), team);
}

static bool could_take(const VrNode *node, const VrDemand *demand)
{
    return node->online && !node->paused && node->busy < node->executors && vr_node_suits(node, demand);
}

Test(schedule, grants_keep_to_the_fence_the_executors_and_the_order)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    unsigned granted = 0;
    for (int round = 0; round < 5000; round++) {
        g_autoptr(GPtrArray) nodes = random_nodes(random);
        GList *demands = random_demands(random);
        unsigned most = (unsigned)g_rand_int_range(random, 1, 9), next = 0;
        g_autoptr(GArray) grants = vr_schedule(&(VrLane){demands, nodes, most}, 1);
        cr_assert_leq(grants->len, most);

        for (const GList *entry = demands; entry && next < most; entry = entry->next) {
            const VrDemand *demand = entry->data;
            const VrGrant *grant = next < grants->len ? &g_array_index(grants, VrGrant, next) : NULL;
            if (grant && grant->demand == demand) {
                cr_assert(belongs_to(grant->node, demand->team) && could_take(grant->node, demand));
                grant->node->busy++;
                next++;
                continue;
            }
            for (guint i = 0; i < nodes->len; i++)
                cr_assert_not(could_take(nodes->pdata[i], demand), "a demand was passed over");
        }
        cr_assert_eq(next, grants->len);
        granted += next;
        g_list_free_full(demands, demand_free);
    }
    cr_assert_gt(granted, 1000);
}

Test(schedule, a_wait_reason_says_nothing_of_other_teams)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(16);
    for (int round = 0; round < 5000; round++) {
        g_autoptr(GPtrArray) nodes = random_nodes(random);
        g_autoptr(GPtrArray) own = g_ptr_array_new();
        GList *demands = random_demands(random);
        const VrDemand *demand = demands->data;
        for (guint i = 0; i < nodes->len; i++) {
            if (belongs_to(nodes->pdata[i], demand->team))
                g_ptr_array_add(own, nodes->pdata[i]);
        }
        g_auto(VrWaitReason) among_all = vr_wait_reason(demand, nodes, 0, true);
        g_auto(VrWaitReason) alone = vr_wait_reason(demand, own, 0, true);
        cr_assert_str_eq(among_all.message, alone.message);
        cr_assert_str_eq(among_all.next_step, alone.next_step);
        g_list_free_full(demands, demand_free);
    }
}

/* One team's side of a cloud, with a queue of like demands. */
typedef struct {
    VrNode seat;
    VrDemand demand;
    GPtrArray *nodes;
    GList *queue;
    unsigned served;
} Sharer;

Test(schedule, teams_that_wait_for_a_cloud_get_even_shares)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(9);
    g_autoptr(VrLabelExpr) any = vr_label_expr_parse("", NULL);
    for (unsigned capacity = 1; capacity <= 7; capacity++) {
        VrPool pool = {.capacity = capacity};
        Sharer sharers[3];
        VrLane lanes[3];
        for (int i = 0; i < 3; i++) {
            sharers[i] =
                (Sharer){.seat = {.labels = vr_render_labels(teams[i], NULL), .online = true, .pool = &pool},
                         .demand = {teams[i], "", any, true, true},
                         .nodes = g_ptr_array_new()};
            g_ptr_array_add(sharers[i].nodes, &sharers[i].seat);
            for (int left = i == 0 ? 500 : 8; left > 0; left--)
                sharers[i].queue = g_list_prepend(sharers[i].queue, &sharers[i].demand);
            lanes[i] = (VrLane){sharers[i].queue, sharers[i].nodes, UINT_MAX};
        }
        for (int turn = 0; turn < 300; turn++) {
            /* The first team has the cloud to itself before the others come. */
            g_autoptr(GArray) grants = vr_schedule(lanes, turn == 0 ? 1 : 3);
            for (guint i = 0; i < grants->len; i++) {
                Sharer *sharer = (Sharer *)g_array_index(grants, VrGrant, i).node;
                for (int other = 0; other < 3 && turn > 0; other++)
                    cr_assert_leq(sharer->seat.busy, sharers[other].seat.busy);
                vr_node_take(&sharer->seat);
                sharer->served++;
            }
            cr_assert_eq(pool.busy, capacity);
            int ending = g_rand_int_range(random, 0, 3);
            while (sharers[ending].seat.busy == 0)
                ending = (ending + 1) % 3;
            vr_node_give_back(&sharers[ending].seat);
        }
        for (int i = 0; i < 3; i++) {
            cr_assert_gt(sharers[i].served, 70, "capacity %u", capacity);
            g_strfreev(sharers[i].seat.labels);
            g_ptr_array_unref(sharers[i].nodes);
            g_list_free(sharers[i].queue);
        }
    }
}

Test(schedule, a_runner_comes_before_a_cloud_but_never_takes_a_container)
{
    g_auto(GStrv) labels = vr_render_labels("a", NULL);
    g_autoptr(VrLabelExpr) any = vr_label_expr_parse("", NULL);
    VrPool pool = {.capacity = 9, .has_default_image = true};
    VrNode seat = {.labels = labels, .online = true, .pool = &pool},
           runner = {.labels = labels, .online = true, .executors = 1};
    VrDemand limited = {"a", "", any, true, false}, plain = {"a", "", any, false, false};
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();
    g_ptr_array_add(nodes, &seat);
    g_ptr_array_add(nodes, &runner);
    g_autoptr(GList) queue = g_list_append(g_list_append(g_list_append(NULL, &limited), &plain), &plain);

    g_autoptr(GArray) grants = vr_schedule(&(VrLane){queue, nodes, 9}, 1);
    const VrGrant *made = (const VrGrant *)grants->data;
    cr_assert(grants->len == 3 && made[0].node == &seat && made[1].node == &runner && made[2].node == &seat);
    pool.has_default_image = false;
    g_autoptr(GArray) without = vr_schedule(&(VrLane){queue, nodes, 9}, 1);
    cr_assert(without->len == 1 && g_array_index(without, VrGrant, 0).demand == &plain);
}

Test(schedule, a_cap_holds_back_commands_and_pipelines_but_not_parts)
{
    g_auto(GStrv) labels = vr_render_labels("a", NULL);
    g_autoptr(VrLabelExpr) any = vr_label_expr_parse("", NULL);
    VrNode runner = {.labels = labels, .online = true, .executors = 9},
           home = {.online = true, .executors = 1};
    VrDemand command = {"a", "", any}, pipeline = {"a", "", any, .kind = VR_DEMAND_PIPELINE},
             part = {"a", "", any, .kind = VR_DEMAND_ALLOCATION};
    VrDemand *order[] = {&pipeline, &pipeline, &part, &command, &command, &part};
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();
    g_autoptr(GList) queue = NULL;
    g_ptr_array_add(nodes, &runner);
    for (size_t i = 0; i < G_N_ELEMENTS(order); i++)
        queue = g_list_append(queue, order[i]);

    static const char *const granted_under_cap[] = {"nn", "Pnn", "Pncn", "Pnccn"};
    for (unsigned cap = 0; cap < G_N_ELEMENTS(granted_under_cap); cap++) {
        g_autoptr(GArray) grants = vr_schedule(&(VrLane){queue, nodes, cap, &home, true}, 1);
        char granted[8] = "";
        for (guint i = 0; i < grants->len; i++) {
            const VrGrant *grant = &g_array_index(grants, VrGrant, i);
            granted[i] = "cPn"[grant->demand->kind];
            cr_assert_eq(grant->node, grant->demand == &pipeline ? &home : &runner);
        }
        cr_assert_str_eq(granted, granted_under_cap[cap]);
    }
}
