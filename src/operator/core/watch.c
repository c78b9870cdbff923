#include "watch.h"

#include <string.h>

#include "core_private.h"
#include "permit.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/model/selector.h"

typedef struct {
    VrOperator *op;
    VrCall *call;
    const VrKind *kind;
    char *namespace;
    VrSelector *selector;
    bool wants_bookmarks;
    VrTimer *timeout;
} Query;

static void query_free(void *data)
{
    Query *query = data;
    query->op->core->watchers = g_list_remove(query->op->core->watchers, query);
    vr_timer_free(query->timeout);
    vr_selector_free(query->selector);
    g_free(query->namespace);
    g_free(query);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Query, query_free)

static bool selects(const Query *query, const json_t *object)
{
    return object && (!query->namespace || vr_str_equal(query->namespace, vr_object_namespace(object))) &&
           vr_permit_sees(query->call, query->kind, object) && vr_selector_matches(query->selector, object);
}

static json_t *revision_text(int64_t revision)
{
    return json_sprintf("%" G_GINT64_FORMAT, revision);
}

static bool serve_list(const Query *query, GError **error)
{
    int64_t limit = 0;
    if (!vr_call_query_int(query->call, "limit", 0, INT32_MAX, &limit, error))
        return false;
    const char *after = vr_request_query(query->call->request, "continue") ?: "";
    g_autofree char *list_kind = g_strconcat(query->kind->name, "List", NULL);
    json_auto_t *list =
        json_pack("{ss ss s{so} s[]}", "apiVersion", query->kind->api_version, "kind", list_kind, "metadata",
                  "resourceVersion", revision_text(query->op->core->revision), "items");
    json_t *items = json_object_get(list, "items");

    g_autoptr(GPtrArray) objects = vr_registry_list(query->op, query->kind);
    g_autofree char *last = NULL;
    for (guint i = 0; i < objects->len; i++) {
        g_autofree char *key = vr_registry_key(objects->pdata[i]);
        if (strcmp(key, after) <= 0 || !selects(query, objects->pdata[i]))
            continue;
        if (limit > 0 && json_array_size(items) == (size_t)limit) {
            vr_json_put_str(list, "metadata.continue", last);
            break;
        }
        json_array_append_new(items, vr_permit_view(query->call, query->kind, objects->pdata[i]));
        vr_str_set(&last, key);
    }
    vr_call_reply(query->call, 200, list);
    return true;
}

/* Steals @object. */
static void send_event(const Query *query, const char *type, json_t *object)
{
    json_auto_t *event = json_pack("{ss so}", "type", type, "object", object);
    g_autoptr(GBytes) line = vr_json_line(event);
    vr_call_send(query->call, line);
}

static void send_change(const Query *query, const VrChange *change)
{
    if (change->kind != query->kind || query->call->lagging)
        return;
    bool was = selects(query, change->before), is = selects(query, change->after);
    if (is) {
        send_event(query, was ? "MODIFIED" : "ADDED",
                   vr_permit_view(query->call, query->kind, change->after));
    } else if (was) {
        json_auto_t *view = vr_permit_view(query->call, query->kind, change->before);
        json_t *last_state = json_deep_copy(view);
        vr_json_put(last_state, "metadata.resourceVersion", revision_text(change->revision));
        send_event(query, "DELETED", last_state);
    }
}

static void end_watch(void *data)
{
    g_autoptr(Query) query = data;
    vr_call_end(query->call, true);
}

static int64_t own_history_from(const VrCall *call)
{
    int64_t latest = 0;
    for (size_t i = 0; i < vr_principal_count_teams(&call->principal); i++) {
        const int64_t *from = g_hash_table_lookup(call->op->core->history_from,
                                                  vr_principal_membership(&call->principal, i).team);
        latest = MAX(latest, from ? *from : 0);
    }
    return latest;
}

/* False if the history does not reach back to @since. */
static bool catch_up(const Query *query, int64_t since)
{
    const VrOperator *op = query->op;
    if (since == 0) {
        g_autoptr(GPtrArray) objects = vr_registry_list(op, query->kind);
        for (guint i = 0; i < objects->len; i++)
            send_change(query, &(VrChange){.kind = query->kind, .after = objects->pdata[i]});
        return true;
    }
    if (since < op->core->revision - op->core->history.length || since > op->core->revision ||
        since < own_history_from(query->call))
        return false;
    for (const GList *entry = op->core->history.head; entry; entry = entry->next) {
        if (((const VrChange *)entry->data)->revision > since)
            send_change(query, entry->data);
    }
    return true;
}

static void start_watch(Query *query, int64_t since, int64_t timeout_seconds)
{
    query->wants_bookmarks = vr_request_query_flag(query->call->request, "allowWatchBookmarks");
    query->timeout = vr_timer_new(query->op->loop, end_watch, query);
    query->op->core->watchers = g_list_prepend(query->op->core->watchers, query);
    vr_call_park(query->call, query_free, NULL, query);
    vr_call_begin(query->call, "application/json");
    if (catch_up(query, since)) {
        vr_timer_start(query->timeout, timeout_seconds * VR_SECOND);
        return;
    }
    send_event(query, "ERROR",
               json_pack("{ss ss ss ss si ss}", "apiVersion", "v1", "kind", "Status", "status", "Failure",
                         "reason", "Expired", "code", 410, "message",
                         "too old resource version; list again"));
    end_watch(query);
}

bool vr_serve_collection(VrCall *call, const VrKind *kind, const char *namespace, GError **error)
{
    g_autoptr(Query) query = g_new(Query, 1);
    *query = (Query){.op = call->op, .call = call, .kind = kind, .namespace = g_strdup(namespace)};
    query->selector = vr_selector_parse(vr_request_query(call->request, "labelSelector"),
                                        vr_request_query(call->request, "fieldSelector"), error);
    if (!query->selector)
        return false;
    if (!vr_request_query_flag(call->request, "watch"))
        return serve_list(query, error);

    int64_t since = 0, timeout_seconds = 0;
    if (!vr_call_query_int(call, "resourceVersion", 0, INT64_MAX, &since, error) ||
        !vr_call_query_int(call, "timeoutSeconds", 0, 86400, &timeout_seconds, error))
        return false;
    start_watch(g_steal_pointer(&query), since, timeout_seconds ?: 3600);
    return true;
}

static void note_team(VrOperator *op, const VrChange *change)
{
    if (!change->after)
        g_hash_table_remove(op->core->history_from, vr_object_name(change->before));
    else if (!change->before || vr_change_touches(change, (const char *[]){"spec.namespaces", NULL}))
        g_hash_table_insert(op->core->history_from, g_strdup(vr_object_name(change->after)),
                            g_memdup2(&change->revision, sizeof change->revision));
}

void vr_watchers_notify(VrOperator *op, const VrChange *change)
{
    if (change->kind == &vr_kind_team)
        note_team(op, change);
    for (const GList *entry = op->core->watchers; entry; entry = entry->next)
        send_change(entry->data, change);
}

void vr_watchers_tick(VrOperator *op)
{
    for (const GList *entry = op->core->watchers; entry; entry = entry->next) {
        const Query *query = entry->data;
        if (query->wants_bookmarks)
            send_event(query, "BOOKMARK",
                       json_pack("{ss ss s{so}}", "apiVersion", query->kind->api_version, "kind",
                                 query->kind->name, "metadata", "resourceVersion",
                                 revision_text(op->core->revision)));
    }
}
