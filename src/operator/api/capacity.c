/* "capacity": the operator knows its own ceilings, and the call waits while cells ask their clusters for the
 * rest. */
#include "handlers.h"
#include "operator/core/registry.h"
#include "operator/fleet/cells.h"
#include "operator/fleet/clouds.h"
#include "operator/runs/runs.h"
#include "varroa/base/text.h"
#include "varroa/model/run.h"

#define DEADLINE_MS (15 * VR_SECOND)
#define MAX_SURVEYS 100 /* for one call */
#define MAX_INQUIRIES_PER_TEAM 4
#define PIPELINES "pipelines"

typedef struct {
    VrOperator *op;
    VrCall *call;
    char *team;
    json_t *items;
    json_t *surveys; /* the unanswered, by id: {"cell", "place", "items"} */
    VrTimer *deadline;
} Inquiry;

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
                cap == UINT_MAX
                    ? json_string("no spec.pipelines.maxConcurrentBuilds is set")
                    : json_sprintf("spec.pipelines.maxConcurrentBuilds; %u in use", tenant->running));
    const VrNode *home = &tenant->home.view;
    /* Commands are not held to it, so it is shown only while it holds pipelines back. */
    if (home->busy > 0 && !vr_home_has_room(home, false))
        add_ceiling(item, PIPELINES, home->executors,
                    json_sprintf("running pipelines; %u in use, and %u more only wait and do not count",
                                 home->busy, tenant->idle));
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
    for (guint i = 0; i < cloud->seats->len; i++) {
        const VrFleetNode *seat = cloud->seats->pdata[i];
        running +=
            seat->view.busy && vr_str_equal(vr_seat_namespace(op, seat), namespace) ? seat->view.busy : 0;
    }
    return running;
}

/* Teams that share a namespace share the answer. */
static void ask_cluster(Inquiry *inquiry, const VrFleetNode *seat, json_t *item)
{
    const char *namespace = vr_seat_namespace(inquiry->op, seat), *id;
    g_autofree char *place = g_strconcat(seat->owner->name, "/", namespace, NULL);
    json_t *survey;
    json_object_foreach (inquiry->surveys, id, survey) {
        if (vr_str_equal(vr_json_str(survey, "place"), place)) {
            json_array_append(json_object_get(survey, "items"), item);
            return;
        }
    }
    if (json_object_size(inquiry->surveys) >= MAX_SURVEYS) {
        add_ceiling(item, "cluster", -1,
                    json_sprintf("only %d namespaces are asked at once; name the team", MAX_SURVEYS));
        return;
    }
    g_autofree char *new_id = vr_run_id_new();
    json_t *usual = vr_cloud_container(seat->cloud->pool.spec, seat->tenant->name, NULL, NULL);
    vr_json_put_str(usual, "namespace", namespace);
    json_object_set_new(inquiry->surveys, new_id,
                        json_pack("{ss ss s[O]}", "cell", seat->cell, "place", place, "items", item));
    vr_feed_source_set(vr_cell_state(inquiry->op, seat->cell)->feed, "survey/", new_id,
                       json_pack("{ss so sI}", "cloud", seat->owner->uid, "container", usual, "running",
                                 (json_int_t)count_running_in(inquiry->op, seat->cloud, namespace)));
}

static void add_seat(Inquiry *inquiry, const VrFleetNode *seat)
{
    const VrPool *pool = &seat->cloud->pool;
    json_t *item = add_item(inquiry, seat->tenant, seat->owner->name, seat->view.busy);
    add_ceiling(item, "cloud", pool->capacity,
                json_sprintf("spec.maxConcurrent, for all of its teams; %u in use", pool->busy));
    if (seat->view.paused)
        add_ceiling(item, "paused", 0, json_string(seat->view.pause_cause ?: "an admin has paused it"));
    if (!seat->view.online)
        add_ceiling(item, "offline", 0, json_string(seat->view.offline_cause ?: "it has not connected yet"));
    else if (vr_json_at(pool->spec, "kubernetes"))
        ask_cluster(inquiry, seat, item);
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

static void close_survey(Inquiry *inquiry, const char *id, const json_t *ceilings)
{
    const json_t *survey = json_object_get(inquiry->surveys, id);
    size_t index, ceiling_index;
    json_t *item, *ceiling;
    json_array_foreach (json_object_get(survey, "items"), index, item) {
        json_array_foreach (ceilings, ceiling_index, ceiling)
            add_ceiling(item, vr_json_text(ceiling, "name"),
                        vr_json_at(ceiling, "builds") ? vr_json_int(ceiling, "builds") : -1,
                        json_string(vr_json_text(ceiling, "detail")));
        if (!ceilings)
            add_ceiling(item, "cluster", -1, json_string("it did not answer within 15 s"));
    }
    vr_feed_source_set(vr_cell_state(inquiry->op, vr_json_text(survey, "cell"))->feed, "survey/", id, NULL);
    json_object_del(inquiry->surveys, id);
}

static void close_surveys(Inquiry *inquiry)
{
    while (json_object_size(inquiry->surveys) > 0)
        close_survey(inquiry, json_object_iter_key(json_object_iter(inquiry->surveys)), NULL);
}

static void inquiry_free(void *data)
{
    Inquiry *inquiry = data;
    inquiry->op->inquiries = g_list_remove(inquiry->op->inquiries, inquiry);
    close_surveys(inquiry);
    vr_timer_free(inquiry->deadline);
    json_decref(inquiry->items);
    json_decref(inquiry->surveys);
    g_free(inquiry->team);
    g_free(inquiry);
}

static void answer(void *data)
{
    Inquiry *inquiry = data;
    close_surveys(inquiry);
    for (size_t i = 0; i < json_array_size(inquiry->items); i++)
        mark_binding(json_array_get(inquiry->items, i));
    json_auto_t *body = json_pack("{sO}", "items", inquiry->items);
    vr_call_reply(inquiry->call, 200, body);
    inquiry_free(inquiry);
}

bool vr_handle_capacity(VrCall *call, GError **error)
{
    VrOperator *op = call->op;
    const json_t *team;
    unsigned open = 0;
    for (const GList *entry = op->inquiries; entry; entry = entry->next)
        open += vr_str_equal(((Inquiry *)entry->data)->team, call->team);
    if (open >= MAX_INQUIRIES_PER_TEAM)
        return vr_fail(error, VR_ERROR_UNAVAILABLE,
                       "%u such questions are waiting for a cluster already; try again", open);
    if (!vr_call_listed_team(call, &team, error))
        return false;

    Inquiry *inquiry = g_new(Inquiry, 1);
    *inquiry = (Inquiry){op,           call,          g_strdup(call->team),
                         json_array(), json_object(), vr_timer_new(op->loop, answer, inquiry)};
    g_autoptr(GPtrArray) teams = vr_registry_list(op, &vr_kind_team);
    for (guint i = 0; i < teams->len; i++) {
        const VrTenant *tenant = g_hash_table_lookup(op->tenants, vr_object_name(teams->pdata[i]));
        if (team && team != teams->pdata[i])
            continue;
        add_runners(inquiry, tenant);
        for (guint node = 0; node < tenant->nodes->len; node++) {
            if (((VrFleetNode *)tenant->nodes->pdata[node])->cloud)
                add_seat(inquiry, tenant->nodes->pdata[node]);
        }
    }
    op->inquiries = g_list_prepend(op->inquiries, inquiry);
    vr_timer_start(inquiry->deadline, json_object_size(inquiry->surveys) > 0 ? DEADLINE_MS : 0);
    vr_call_park(call, inquiry_free, NULL, inquiry);
    return true;
}

bool vr_handle_cell_capacity(VrCall *call, GError **error)
{
    json_auto_t *body = vr_call_json(call, error);
    const char *id = call->params->pdata[0];
    for (const GList *entry = call->op->inquiries; body && entry; entry = entry->next) {
        Inquiry *inquiry = entry->data;
        if (!vr_str_equal(vr_json_text(json_object_get(inquiry->surveys, id), "cell"),
                          vr_json_str(call->token, "cell")))
            continue;
        close_survey(inquiry, id, json_object_get(body, "ceilings"));
        if (json_object_size(inquiry->surveys) == 0)
            vr_timer_start(inquiry->deadline, 0);
    }
    return body && vr_call_acknowledge(call);
}
