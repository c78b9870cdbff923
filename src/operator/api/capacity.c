/* "capacity": the operator knows its own ceilings, and the call waits while cells ask their clusters for the
 * rest. */
#include "api_private.h"
#include "operator/runs/runs.h"
#include "routes.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/protocol/container_spec.h"

#define DEADLINE_MS (15 * VR_SECOND)
#define MAX_QUESTIONS 100 /* for one call */
#define MAX_INQUIRIES_PER_TEAM 4
#define PIPELINES "pipelines"

typedef struct {
    VrOperator *op;
    VrCall *call;
    char *team;
    json_t *items;
    GHashTable *questions; /* the unanswered, by place */
} Inquiry;

/* To a cluster, about one namespace. */
typedef struct {
    Inquiry *inquiry;
    char *place;
    json_t *items; /* those that its answer goes into */
    VrCellQuery *query;
} Question;

static void on_answer(void *data, json_t *answer);

/* Steals @detail. With @builds below 0, it is no limit or an unknown one. */
static void add_ceiling(json_t *item, const char *name, int64_t builds, json_t *detail)
{
    json_array_append_new(json_object_get(item, "ceilings"),
                          json_pack("{ss so* so}", "name", name, "builds",
                                    builds >= 0 ? json_integer(builds) : NULL, "detail", detail));
}

static json_t *add_item(Inquiry *inquiry, const VrTenant *tenant, const char *cloud, unsigned running)
{
    json_t *item =
        json_pack("{ss ss* si s[]}", "tenant", tenant->name, "cloud", cloud, "running", running, "ceilings");
    unsigned cap = vr_tenant_cap(inquiry->op, tenant);
    add_ceiling(item, "team", cap == UINT_MAX ? -1 : (int64_t)cap,
                cap == UINT_MAX ? json_string("no spec.pipelines.maxConcurrentBuilds is set")
                                : json_sprintf("spec.pipelines.maxConcurrentBuilds; %u in use",
                                               vr_runs_count_capped(tenant)));
    const VrNode *home = &tenant->home.view;
    /* Commands are not held to it, so it is shown only while it holds pipelines back. */
    if (home->busy > 0 && !vr_home_has_room(home, false))
        add_ceiling(item, PIPELINES, home->executors,
                    json_sprintf("running pipelines; %u in use, and %u more only wait and do not count",
                                 home->busy, vr_runs_count_idle(tenant)));
    json_array_append_new(inquiry->items, item);
    return item;
}

static void add_runners(Inquiry *inquiry, const VrTenant *tenant)
{
    unsigned runners = 0, usable = 0, executors = 0, busy = 0;
    for (guint i = 0; i < tenant->nodes->len; i++) {
        const VrNode *node = tenant->nodes->pdata[i];
        bool is_usable = !node->pool && node->online && !node->paused;
        runners += !node->pool;
        usable += is_usable;
        executors += is_usable ? node->executors : 0;
        busy += node->pool ? 0 : node->busy;
    }
    if (runners > 0 || tenant->nodes->len == 0)
        add_ceiling(add_item(inquiry, tenant, NULL, busy), "executors", executors,
                    json_sprintf("%u of %u runners are online and not paused", usable, runners));
}

static int64_t count_running_in(const VrOperator *op, const VrFleetCloud *cloud, const char *namespace)
{
    int64_t running = 0;
    for (guint i = 0; i < cloud->nodes->len; i++) {
        const VrFleetNode *cloud_node = cloud->nodes->pdata[i];
        running += cloud_node->view.busy && vr_str_equal(vr_cloud_node_namespace(op, cloud_node), namespace)
                       ? cloud_node->view.busy
                       : 0;
    }
    return running;
}

/* Teams that share a namespace share the answer. */
static void ask_cluster(Inquiry *inquiry, const VrFleetNode *cloud_node, json_t *item)
{
    const char *namespace = vr_cloud_node_namespace(inquiry->op, cloud_node);
    g_autofree char *place = g_strconcat(cloud_node->owner->name, "/", namespace, NULL);
    Question *question = g_hash_table_lookup(inquiry->questions, place);
    if (question) {
        json_array_append(question->items, item);
        return;
    }
    if (g_hash_table_size(inquiry->questions) >= MAX_QUESTIONS) {
        add_ceiling(item, "cluster", -1,
                    json_sprintf("only %d namespaces are asked at once; name the team", MAX_QUESTIONS));
        return;
    }
    g_autoptr(VrContainerSpec) usual =
        vr_container_spec_new(cloud_node->cloud->pool.spec, cloud_node->tenant->name, NULL, NULL);
    usual->namespace = g_strdup(namespace);
    json_t *entry = json_pack("{ss so sI}", "cloud", cloud_node->owner->uid, "container",
                              vr_container_spec_to_json(usual), "running",
                              (json_int_t)count_running_in(inquiry->op, cloud_node->cloud, namespace));
    question = g_new(Question, 1);
    *question =
        (Question){.inquiry = inquiry, .place = g_steal_pointer(&place), .items = json_pack("[O]", item)};
    question->query = vr_cell_query_start(vr_cell_state(inquiry->op, cloud_node->cell), "survey/", entry,
                                          DEADLINE_MS, on_answer, question);
    g_hash_table_insert(inquiry->questions, question->place, question);
}

static void add_cloud_node(Inquiry *inquiry, const VrFleetNode *cloud_node)
{
    const VrPool *pool = &cloud_node->cloud->pool;
    json_t *item = add_item(inquiry, cloud_node->tenant, cloud_node->owner->name, cloud_node->view.busy);
    add_ceiling(item, "cloud", pool->capacity,
                json_sprintf("spec.maxConcurrent, for all of its teams; %u in use", pool->busy));
    if (cloud_node->view.paused)
        add_ceiling(item, "paused", 0, json_string(cloud_node->view.pause_cause ?: "an admin has paused it"));
    if (!cloud_node->view.online)
        add_ceiling(item, "offline", 0,
                    json_string(cloud_node->view.offline_cause ?: "it has not connected yet"));
    else if (vr_cloud_type_of(pool->spec)->measures_capacity)
        ask_cluster(inquiry, cloud_node, item);
}

static void mark_binding(json_t *item)
{
    int64_t least = INT64_MAX;
    size_t index;
    json_t *ceiling;
    json_array_foreach (json_object_get(item, "ceilings"), index, ceiling)
        least = vr_json_at(ceiling, "builds") ? MIN(least, vr_json_int(ceiling, "builds")) : least;
    json_array_foreach (json_object_get(item, "ceilings"), index, ceiling) {
        bool is_least = vr_json_at(ceiling, "builds") && vr_json_int(ceiling, "builds") == least;
        vr_json_put(ceiling, "binds",
                    json_boolean(is_least || vr_str_equal(vr_json_str(ceiling, "name"), PIPELINES)));
    }
    vr_json_put(item, "builds", json_integer(least));
}

static void question_free(void *data)
{
    Question *question = data;
    vr_cell_query_cancel(question->query);
    json_decref(question->items);
    g_free(question->place);
    g_free(question);
}

static void inquiry_free(void *data)
{
    Inquiry *inquiry = data;
    inquiry->op->api->inquiries = g_list_remove(inquiry->op->api->inquiries, inquiry);
    g_hash_table_unref(inquiry->questions);
    json_decref(inquiry->items);
    g_free(inquiry->team);
    g_free(inquiry);
}

static void reply_if_complete(Inquiry *inquiry)
{
    if (g_hash_table_size(inquiry->questions) > 0)
        return;
    for (size_t i = 0; i < json_array_size(inquiry->items); i++)
        mark_binding(json_array_get(inquiry->items, i));
    json_auto_t *body = json_pack("{sO}", "items", inquiry->items);
    vr_call_reply(inquiry->call, 200, body);
    inquiry_free(inquiry);
}

static void on_answer(void *data, json_t *answer)
{
    Question *question = data;
    Inquiry *inquiry = question->inquiry;
    const json_t *ceilings = json_object_get(answer, "ceilings");
    size_t index, ceiling_index;
    json_t *item, *ceiling;
    json_array_foreach (question->items, index, item) {
        json_array_foreach (ceilings, ceiling_index, ceiling)
            add_ceiling(item, vr_json_text(ceiling, "name"),
                        vr_json_at(ceiling, "builds") ? vr_json_int(ceiling, "builds") : -1,
                        json_string(vr_json_text(ceiling, "detail")));
        if (!ceilings)
            add_ceiling(item, "cluster", -1, json_string("it did not answer within 15 s"));
    }
    question->query = NULL;
    g_hash_table_remove(inquiry->questions, question->place);
    reply_if_complete(inquiry);
}

static bool handle_capacity(VrCall *call, GError **error)
{
    VrOperator *op = call->op;
    unsigned open = 0;
    for (const GList *entry = op->api->inquiries; entry; entry = entry->next)
        open += vr_str_equal(((Inquiry *)entry->data)->team, call->principal.team);
    if (open >= MAX_INQUIRIES_PER_TEAM)
        return vr_fail(error, VR_ERROR_UNAVAILABLE,
                       "%u such questions are waiting for a cluster already; try again", open);
    g_autoptr(GPtrArray) teams = vr_call_listed_teams(call, error);
    if (!teams)
        return false;

    Inquiry *inquiry = g_new(Inquiry, 1);
    *inquiry = (Inquiry){.op = op,
                         .call = call,
                         .team = g_strdup(call->principal.team),
                         .items = json_array(),
                         .questions = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, question_free)};
    for (guint i = 0; i < teams->len; i++) {
        const VrTenant *tenant = vr_fleet_tenant(op, vr_object_name(teams->pdata[i]));
        add_runners(inquiry, tenant);
        for (guint node = 0; node < tenant->nodes->len; node++) {
            if (((VrFleetNode *)tenant->nodes->pdata[node])->cloud)
                add_cloud_node(inquiry, tenant->nodes->pdata[node]);
        }
    }
    op->api->inquiries = g_list_prepend(op->api->inquiries, inquiry);
    vr_call_park(call, inquiry_free, NULL, inquiry);
    reply_if_complete(inquiry);
    return true;
}

static bool handle_cell_capacity(VrCall *call, GError **error)
{
    return vr_cell_query_answer(call, "survey/", error);
}

const VrRoute vr_capacity_routes[] = {
    {"GET",
     "/api/v1/capacity",
     VR_ROLE_PEOPLE,
     handle_capacity,
     {"getCapacity", "List what bounds the builds that can run at once", .answer = "CapacityList",
      .query = "tenant"}},
    {"POST", "/api/v1/roles/cell/surveys/{id}", VR_ROLE_CELL, handle_cell_capacity},
    {0},
};
