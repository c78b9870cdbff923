/* The probe asks each cell which nodes are online and passes the answer on. The operator decides what
 * is worth writing. */
#include <string.h>

#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/client/cell_address.h"
#include "varroa/client/feed.h"
#include "varroa/role.h"

#define LIVENESS_PATH                                                                                        \
    "/computer/api/json?tree=computer%5BdisplayName,offline,offlineCauseReason,description%5D"
#define POLL_MS (5 * VR_SECOND)

typedef struct {
    VrLoop *loop;
    VrApi *api;
    VrFeed *feed;
    GHashTable *targets; /* Target, by cell name */
} Probe;

typedef struct {
    Probe *probe;
    char *cell;
    VrCellAddress address;
    char *version; /* of the last answer that the operator has, if the cell gives one */
    VrFetch *fetch;
    VrTimer *next;
    int64_t pause_ms, poll_ms;
    unsigned failures;
} Target;

static void on_reported(void *data, const VrResponse *response)
{
    Target *target = data;
    target->fetch = NULL;
    if (!vr_api_check(response, NULL)) {
        g_clear_pointer(&target->version, g_free);
        target->pause_ms = VR_SECOND;
    }
    vr_timer_start(target->next, target->pause_ms);
}

/* An embedded cell describes an online node only to say what is amiss. Jenkins may give no cause. */
static const char *message_about(const Target *target, const json_t *computer, bool online)
{
    const char *text = vr_json_text(computer, online ? "description" : "offlineCauseReason");
    if (!target->address.is_jenkins)
        return text;
    return online ? "" : *text ? text : "Jenkins lists the node as offline, with no cause";
}

static json_t *nodes_in(const Target *target, const json_t *computers)
{
    json_t *nodes = json_array();
    size_t index;
    json_t *computer;
    json_array_foreach (computers, index, computer) {
        bool online = json_is_false(json_object_get(computer, "offline"));
        json_array_append_new(nodes,
                              json_pack("{ss sb ss}", "name", vr_json_text(computer, "displayName"), "online",
                                        online, "message", message_about(target, computer, online)));
    }
    return nodes;
}

static void on_answer(void *data, const VrResponse *response)
{
    Target *target = data;
    g_autoptr(GError) error = NULL;
    json_auto_t *answer = vr_api_json(response, &error);
    const json_t *computers = json_object_get(answer, "computer");
    json_auto_t *report = json_pack("{ss so}", "cell", target->cell, "nodes", nodes_in(target, computers));
    vr_str_set(&target->version, vr_json_str(answer, "version"));
    target->fetch = NULL;

    if (answer) {
        /* A cell that can wait for a change is asked again soon: sooner, the smaller its answer. */
        target->pause_ms = target->version ? 20 + (int64_t)json_array_size(computers) / 4 : target->poll_ms;
        target->failures = 0;
    } else {
        target->pause_ms = vr_backoff_ms(target->failures++, 100, MAX(target->poll_ms, 100));
        /* One miss is not news: a cell may be starting, or its logins changing. */
        if (target->failures == 1) {
            vr_timer_start(target->next, target->pause_ms);
            return;
        }
        g_autofree char *trouble = g_strdup_printf(
            "the probe has no answer from the cell %s: %s", target->cell,
            response->error ? response->error->message : "it is starting, or refused the probe");
        vr_json_put_str(report, "error", trouble);
    }
    target->fetch =
        vr_api_post(target->probe->api, "/api/v1/roles/probe/report", report, on_reported, target);
}

static void ask(void *data)
{
    Target *target = data;
    if (!target->address.endpoint) {
        json_auto_t *report = json_pack("{ss ss}", "cell", target->cell, "error",
                                        "the probe has no way to ask its cell; a server admin can see why");
        target->pause_ms = target->poll_ms;
        target->fetch =
            vr_api_post(target->probe->api, "/api/v1/roles/probe/report", report, on_reported, target);
        return;
    }
    g_autofree char *since = g_uri_escape_string(target->version ?: "", NULL, FALSE);
    g_autofree char *path = g_strconcat(LIVENESS_PATH, *since ? "&since=" : "", since, NULL);
    target->fetch =
        vr_fetch_start(target->probe->api->http,
                       &(VrFetchSpec){.endpoint = target->address.endpoint,
                                      .path = path,
                                      .authorization = target->address.authorization,
                                      .timeout_ms = target->version ? 30 * VR_SECOND : 10 * VR_SECOND,
                                      .on_done = on_answer,
                                      .data = target});
}

static void ask_afresh(Target *target)
{
    g_clear_pointer(&target->fetch, vr_fetch_cancel);
    g_clear_pointer(&target->version, g_free);
    vr_timer_start(target->next, 0);
}

static void target_free(void *data)
{
    Target *target = data;
    vr_fetch_cancel(target->fetch);
    vr_timer_free(target->next);
    vr_cell_address_clear(&target->address);
    g_free(target->version);
    g_free(target->cell);
    g_free(target);
}

static void on_change(void *data, const char *key, const json_t *after)
{
    Probe *probe = data;
    if (!g_str_has_prefix(key, "cell/"))
        return;
    const char *cell = key + strlen("cell/");
    g_hash_table_remove(probe->targets, cell);
    if (!after)
        return;
    Target *target = g_new(Target, 1);
    *target = (Target){.probe = probe,
                       .cell = g_strdup(cell),
                       .address = vr_cell_address(after, probe->api->endpoint),
                       .poll_ms = vr_json_int(after, "pollMs") ?: POLL_MS,
                       .next = vr_timer_new(probe->loop, ask, target)};
    g_hash_table_insert(probe->targets, target->cell, target);
    ask_afresh(target);
}

/* A restarted operator should not wait for a cell to change before it hears from us. */
static void on_synced(void *data)
{
    Probe *probe = data;
    Target *target;
    vr_table_foreach (probe->targets, target)
        ask_afresh(target);
}

static void *probe_create(const VrRoleSetup *setup, GError **error)
{
    static const VrFeedHandlers handlers = {on_change, on_synced};
    json_auto_t *hello = json_object();
    Probe *probe = g_new(Probe, 1);
    *probe = (Probe){.loop = setup->loop,
                     .api = vr_api_new(setup->loop, setup->operator_endpoint, setup->token),
                     .targets = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, target_free)};
    probe->feed = vr_feed_new(probe->api, "probe", hello, NULL, &handlers, probe);
    return probe;
}

static void probe_free(void *data)
{
    Probe *probe = data;
    g_hash_table_unref(probe->targets);
    vr_feed_free(probe->feed);
    vr_api_free(probe->api);
    g_free(probe);
}

static bool probe_is_ready(void *data)
{
    const Probe *probe = data;
    return vr_feed_is_ready(probe->feed);
}

const VrRole vr_role_probe = {"probe", false, probe_create, probe_free, probe_is_ready};
