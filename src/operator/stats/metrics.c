/* /metrics. Anyone may read the totals, which name nobody. A token adds the teams and nodes that it may see.
 * Names are DNS names, so they need no escaping in a label. */
#include "operator/auth/auth.h"
#include "operator/core/core.h"
#include "operator/fleet/fleet.h"
#include "operator/runs/runs.h"
#include "statistics.h"
#include "stats.h"
#include "varroa/base/text.h"
#include "varroa/role.h"
#include "varroa/store/volume.h"

/* One team, or one team's node. */
typedef struct {
    char *labels;
    const json_t *record;
    const VrTenant *tenant;
    const VrFleetNode *node;
    const VrAccount *account;
} Subject;

static void subject_clear(void *subject)
{
    g_free(((Subject *)subject)->labels);
}

static void add_header(GString *text, const char *scope, const char *name, const char *type, const char *help)
{
    g_string_append_printf(text, "# HELP varroa_%s%s %s\n# TYPE varroa_%s%s %s\n", scope, name, help, scope,
                           name, type);
}

static void add_sample(GString *text, const char *scope, const char *name, const char *labels, double value)
{
    g_string_append_printf(text, "varroa_%s%s%s%s%s %.15g\n", scope, name, *labels ? "{" : "", labels,
                           *labels ? "}" : "", value);
}

static void add_counters(GString *text, const char *scope, const GArray *subjects)
{
    static const struct {
        const char *name, *field, *help;
        double scale;
    } counters[] = {
        {"runs_started_total", "started", "Finished runs that had a node.", 1},
        {"runs_timed_out_total", "timedOut", "Runs that passed their timeout.", 1},
        {"faults_total", "faults", "Times that a machine could not run a build.", 1},
        {"run_seconds_total", "durationMs", "Time that finished runs spent on nodes.", 1e-3},
        {"wait_seconds_total", "waitMs", "Time that those runs spent in the queue.", 1e-3},
    };
    add_header(text, scope, "runs_finished_total", "counter", "Finished runs.");
    for (guint i = 0; i < subjects->len; i++) {
        const Subject *subject = &g_array_index(subjects, Subject, i);
        const char *result;
        json_t *count;
        json_object_foreach (json_object_get(subject->record, "results"), result, count) {
            g_autofree char *labels =
                g_strdup_printf("%s%sresult=\"%s\"", subject->labels, *subject->labels ? "," : "", result);
            add_sample(text, scope, "runs_finished_total", labels, json_number_value(count));
        }
    }
    for (size_t counter = 0; counter < G_N_ELEMENTS(counters); counter++) {
        add_header(text, scope, counters[counter].name, "counter", counters[counter].help);
        for (guint i = 0; i < subjects->len; i++) {
            const Subject *subject = &g_array_index(subjects, Subject, i);
            add_sample(text, scope, counters[counter].name, subject->labels,
                       (double)vr_json_int(subject->record, counters[counter].field) *
                           counters[counter].scale);
        }
    }
}

static void add_gauge(GString *text, const char *name, const char *help, int64_t value)
{
    add_header(text, "", name, "gauge", help);
    add_sample(text, "", name, "", (double)value);
}

static GArray *subjects_new(void)
{
    GArray *subjects = g_array_new(FALSE, FALSE, sizeof(Subject));
    g_array_set_clear_func(subjects, subject_clear);
    return subjects;
}

static void add_totals(GString *text, const VrOperator *op)
{
    unsigned online = 0, executors = 0, queued = 0;
    const VrFleetNode *node;
    vr_table_foreach (vr_fleet_nodes(op), node) {
        online += vr_fleet_node_is_up(node);
        executors += vr_fleet_node_is_up(node) ? node->view.executors : 0;
    }
    const VrTenant *tenant;
    int64_t running = 0;
    vr_table_foreach (vr_fleet_tenants(op), tenant) {
        queued += vr_runs_waiting(tenant)->length;
        running += vr_runs_count_capped(tenant);
    }

    add_gauge(text, "teams", "Teams.", g_hash_table_size(vr_fleet_tenants(op)));
    add_gauge(text, "runners", "Registered runners.", g_hash_table_size(vr_fleet_nodes(op)));
    add_gauge(text, "runners_online", "Runners that their cell can reach.", online);
    add_gauge(text, "executors", "Executors of the runners that are online.", executors);
    add_gauge(text, "clouds", "Clouds.", vr_fleet_cloud_count(op));
    add_gauge(text, "runs_queued", "Runs that wait for a node.", queued);
    add_gauge(text, "runs_running", "Runs that have a node.", running);
    VrVolume volume = vr_store_volume(op->store);
    add_gauge(text, "disk_size_bytes", "The data directory's volume.", volume.size);
    add_gauge(text, "disk_free_bytes", "What is free of that.", volume.free);
    g_autoptr(GArray) whole = subjects_new();
    g_array_append_vals(whole, (&(Subject){.labels = g_strdup(""), .record = vr_statistics_of(op, NULL)}), 1);
    add_counters(text, "", whole);
}

static void add_gauges(GString *text, const char *name, const char *help, const GArray *subjects,
                       int64_t (*read)(const Subject *subject))
{
    add_header(text, "", name, "gauge", help);
    for (guint i = 0; i < subjects->len; i++)
        add_sample(text, "", name, g_array_index(subjects, Subject, i).labels,
                   (double)read(&g_array_index(subjects, Subject, i)));
}

static int64_t count_queued(const Subject *subject)
{
    return vr_runs_waiting(subject->tenant)->length;
}

static int64_t count_running(const Subject *subject)
{
    return subject->node ? subject->node->view.busy : vr_runs_count_capped(subject->tenant);
}

static int64_t is_online(const Subject *subject)
{
    return vr_fleet_node_is_up(subject->node);
}

static int64_t is_paused(const Subject *subject)
{
    return subject->node->view.paused;
}

static int64_t count_used_bytes(const Subject *subject)
{
    return vr_account_used(subject->account);
}

static int64_t count_protected_bytes(const Subject *subject)
{
    return subject->account->protected_bytes;
}

static int64_t count_budget_bytes(const Subject *subject)
{
    return vr_account_budget(subject->account);
}

static void add_details(GString *text, const VrCall *call)
{
    g_autoptr(GArray) teams = subjects_new(), nodes = subjects_new();
    const VrTenant *tenant;
    vr_table_foreach (vr_fleet_tenants(call->op), tenant) {
        if (vr_principal_is_outside(&call->principal, tenant->name))
            continue;
        Subject team = {g_strdup_printf("team=\"%s\"", tenant->name), vr_statistics_of(call->op, tenant->uid),
                        tenant, .account = vr_account_of(call->op, tenant->uid)};
        g_array_append_val(teams, team);
        for (guint i = 0; i < tenant->nodes->len; i++) {
            const VrFleetNode *node = tenant->nodes->pdata[i];
            g_autofree char *cloud_node =
                node->cloud ? vr_statistics_cloud_share_key(node->owner->uid, tenant->uid) : NULL;
            Subject subject = {g_strdup_printf("%s,kind=\"%s\",node=\"%s\"", team.labels,
                                               node->owner->kind->name, node->view.name),
                               vr_statistics_of(call->op, cloud_node ?: node->owner->uid), tenant, node};
            g_array_append_val(nodes, subject);
        }
    }
    add_gauges(text, "team_runs_queued", "Runs that wait for a node.", teams, count_queued);
    add_gauges(text, "team_runs_running", "Runs that have a node.", teams, count_running);
    add_gauges(text, "team_storage_used_bytes", "Its logs, reports, artifacts and working trees.", teams,
               count_used_bytes);
    add_gauges(text, "team_storage_protected_bytes", "Those that its budget does not remove.", teams,
               count_protected_bytes);
    add_gauges(text, "team_storage_budget_bytes", "Its storage budget.", teams, count_budget_bytes);
    add_counters(text, "team_", teams);
    add_gauges(text, "node_online", "Whether its cell can reach it.", nodes, is_online);
    add_gauges(text, "node_paused", "Whether it is paused.", nodes, is_paused);
    add_gauges(text, "node_runs_running", "The team's runs on it.", nodes, count_running);
    add_counters(text, "node_", nodes);
}

static bool serve(VrCall *call, GError **error)
{
    if (vr_request_header(call->request, "authorization") && !vr_call_authenticate(call, error))
        return false;
    GString *text = g_string_new(VR_BUILD_INFO_METRIC);
    add_totals(text, call->op);
    if (vr_principal_has_role(&call->principal, VR_ROLE_PEOPLE))
        add_details(text, call);
    vr_call_reply_bytes(call, VR_METRICS_TYPE, g_string_free_to_bytes(text));
    return true;
}

void vr_operator_serve_metrics(void *op, VrRequest *request)
{
    VrCall *call = vr_call_new(op, request);
    if (vr_request_header(request, "authorization"))
        vr_call_authenticate(call, NULL);
    vr_share_submit(call, serve);
}
