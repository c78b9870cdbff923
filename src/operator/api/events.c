#include "events.h"

#include "api_private.h"
#include "routes.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"

/* All that happens to one thing within this time is one event. */
#define GATHER_MS 100
#define MAX_LISTENERS_PER_TOKEN 100

struct VrEvents {
    GList *listeners;
    json_t *pending; /* {"event", "teamUid", "data"}, by what it is about */
    VrTimer *flush;
};

typedef struct {
    VrEvents *events;
    VrCall *call;
    GHashTable *roles; /* by team's uid; NULL for every team */
    VrTimer *timeout;
} Listener;

static void listener_free(void *data)
{
    Listener *listener = data;
    listener->events->listeners = g_list_remove(listener->events->listeners, listener);
    vr_timer_free(listener->timeout);
    g_clear_pointer(&listener->roles, g_hash_table_unref);
    g_free(listener);
}

static void append_event(GString *text, const char *event, const json_t *data)
{
    g_autofree char *line = vr_json_dump(data, JSON_COMPACT);
    g_string_append_printf(text, "event: %s\ndata: %s\n\n", event, line);
}

static void send_text(const Listener *listener, GString *text)
{
    g_autoptr(GBytes) bytes = g_string_free_to_bytes(text);
    if (g_bytes_get_size(bytes) > 0)
        vr_call_send(listener->call, bytes);
}

static void send_event(const Listener *listener, const char *event, const json_t *data)
{
    GString *text = g_string_new(NULL);
    append_event(text, event, data);
    send_text(listener, text);
}

static void send_time(const Listener *listener, const char *event)
{
    g_autofree char *now = vr_time_format_precise(vr_wall_ms());
    json_auto_t *data = json_pack("{ss}", "time", now);
    send_event(listener, event, data);
}

static bool hears(const Listener *listener, const json_t *news)
{
    unsigned needed = vr_str_equal(vr_json_str(news, "event"), "audit") ? VR_ROLE_ADMINS : VR_ROLE_PEOPLE;
    return !listener->roles ||
           GPOINTER_TO_UINT(g_hash_table_lookup(listener->roles, vr_json_text(news, "teamUid"))) & needed;
}

static void flush(void *data)
{
    VrEvents *events = data;
    for (const GList *entry = events->listeners; entry; entry = entry->next) {
        GString *text = g_string_new(NULL);
        const char *subject;
        json_t *news;
        json_object_foreach (events->pending, subject, news) {
            if (hears(entry->data, news))
                append_event(text, vr_json_text(news, "event"), json_object_get(news, "data"));
        }
        send_text(entry->data, text);
    }
    json_object_clear(events->pending);
}

VrEvents *vr_events_new(VrOperator *op)
{
    VrEvents *events = g_new(VrEvents, 1);
    *events = (VrEvents){.pending = json_object(), .flush = vr_timer_new(op->loop, flush, events)};
    return events;
}

void vr_events_free(VrEvents *events)
{
    json_decref(events->pending);
    vr_timer_free(events->flush);
    g_free(events);
}

/* Steals @data. */
static void gather(VrEvents *events, const char *event, const char *subject, const char *team_uid,
                   json_t *data)
{
    g_autofree char *key = g_strconcat(event, " ", subject, NULL);
    json_object_set_new(events->pending, key,
                        json_pack("{ss ss so}", "event", event, "teamUid", team_uid, "data", data));
    if (!vr_timer_pending(events->flush))
        vr_timer_start(events->flush, GATHER_MS);
}

void vr_events_touch_stored_run(VrOperator *op, const char *team_uid, const VrRunStatus *run)
{
    if (!op->api->events->listeners)
        return;
    gather(op->api->events, "run", run->id, team_uid,
           json_pack("{ss ss ss ss? ss*}", "id", run->id, "tenant", run->tenant, "state",
                     vr_run_state_name(run->state), "result", vr_result_name(run->result), "pipeline",
                     run->pipeline));
}

void vr_events_touch_run(const VrRun *run)
{
    VrEvents *events = run->op->api->events;
    vr_events_touch_stored_run(run->op, run->team_uid, &vr_run_whole(run)->status);
    if (events->listeners)
        gather(events, "queue", run->team_uid, run->team_uid, json_pack("{ss}", "tenant", run->demand.team));
}

void vr_events_touch_log(const VrRun *run)
{
    if (run->op->api->events->listeners)
        gather(run->op->api->events, "log", run->id, run->team_uid,
               json_pack("{ss sI}", "id", run->id, "bytes", (json_int_t)run->log_durable));
}

void vr_events_touch_audit(VrOperator *op, const char *team_uid)
{
    if (op->api->events->listeners)
        gather(op->api->events, "audit", team_uid, team_uid, json_object());
}

void vr_events_touch_deliveries(VrOperator *op, const VrTenant *tenant)
{
    if (op->api->events->listeners)
        gather(op->api->events, "delivery", tenant->uid, tenant->uid,
               json_pack("{ss}", "tenant", tenant->name));
}

/* Sent at once, since who may see an object can change with the next one. */
void vr_events_touch_object(VrOperator *op, const VrChange *change)
{
    const json_t *object = change->after ?: change->before;
    for (const GList *entry = op->api->events->listeners; entry; entry = entry->next) {
        const Listener *listener = entry->data;
        bool was = change->before && vr_permit_sees(listener->call, change->kind, change->before);
        bool is = change->after && vr_permit_sees(listener->call, change->kind, change->after);
        if (!was && !is)
            continue;
        const char *type = !is ? "DELETED" : was ? "MODIFIED" : "ADDED";
        json_auto_t *data =
            json_pack("{ss ss ss ss*}", "type", type, "kind", vr_kind_title(change->kind), "name",
                      vr_object_name(object), "namespace", vr_object_namespace(object));
        send_event(listener, "object", data);
    }
}

void vr_events_tick(VrOperator *op)
{
    for (const GList *entry = op->api->events->listeners; entry; entry = entry->next)
        send_time(entry->data, "ping");
}

static void end_stream(void *data)
{
    Listener *listener = data;
    vr_call_end(listener->call, true);
    listener_free(listener);
}

static bool check_room(const VrCall *call, GError **error)
{
    unsigned count = 0;
    for (const GList *entry = call->op->api->events->listeners; entry; entry = entry->next)
        count +=
            vr_str_equal(((const Listener *)entry->data)->call->principal.subject, call->principal.subject);
    return count < MAX_LISTENERS_PER_TOKEN ||
           vr_fail(error, VR_ERROR_FORBIDDEN, "this token is at its limit of %d event streams; close some",
                   MAX_LISTENERS_PER_TOKEN);
}

static GHashTable *roles_by_uid(const VrCall *call)
{
    GHashTable *roles = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < vr_principal_count_teams(&call->principal); i++) {
        VrMembership membership = vr_principal_membership(&call->principal, i);
        const json_t *team = vr_registry_get(call->op, &vr_kind_team, NULL, membership.team);
        if (team)
            g_hash_table_insert(roles, g_strdup(vr_object_uid(team)), GUINT_TO_POINTER(membership.role));
    }
    return roles;
}

static bool handle_events(VrCall *call, GError **error)
{
    int64_t seconds = 0;
    if (!vr_call_query_int(call, "timeoutSeconds", 0, 86400, &seconds, error) || !check_room(call, error))
        return false;
    VrEvents *events = call->op->api->events;
    Listener *listener = g_new(Listener, 1);
    *listener = (Listener){events, call, call->principal.team ? roles_by_uid(call) : NULL,
                           vr_timer_new(call->op->loop, end_stream, listener)};
    events->listeners = g_list_prepend(events->listeners, listener);
    if (seconds > 0)
        vr_timer_start(listener->timeout, seconds * VR_SECOND);
    vr_call_park(call, listener_free, NULL, listener);
    vr_call_begin(call, "text/event-stream");
    send_time(listener, "ready");
    return true;
}

const VrRoute vr_event_routes[] = {
    {"GET",
     "/api/v1/events",
     VR_ROLE_PEOPLE,
     handle_events,
     {"streamEvents", "Be told which runs, logs, queues and objects change", .answer = VR_OPENAPI_EVENTS,
      .query = "timeoutSeconds"}},
    {"GET",
     "/api/v1/audit",
     VR_ROLE_ADMINS,
     vr_handle_audit,
     {"listAudit", "List who changed what, newest first", .answer = "AuditList",
      .query = "tenant limit continue actor kind name"}},
    {0},
};
