/* The ledger's record of the builds that Jenkins runs on Varroa's runners. */
#include <string.h>

#include "controllers.h"
#include "operator/fleet/fleet.h"
#include "varroa/base/endpoint.h"
#include "varroa/base/text.h"
#include "varroa/store/ledger.h"

static bool takes(const VrRunSpec *spec)
{
    return spec->jenkins_path != NULL;
}

const VrRunKind vr_run_kind_jenkins = {.demand = VR_DEMAND_COMMAND, .takes = takes};

/* By path. */
static GHashTable *runs_on(const VrOperator *op, const char *cell)
{
    GHashTable *runs = g_hash_table_new(g_str_hash, g_str_equal);
    for (const GList *entry = vr_runs_running(op)->head; entry; entry = entry->next) {
        VrRun *run = entry->data;
        if (run->spec.jenkins_path && vr_str_equal(run->node->cell, cell))
            g_hash_table_insert(runs, (void *)run->spec.jenkins_path, run);
    }
    return runs;
}

json_t *vr_controller_runs_watched(const VrOperator *op, const char *cell)
{
    g_autoptr(GHashTable) runs = runs_on(op, cell);
    json_t *watched = json_object();
    const VrRun *run;
    vr_table_foreach (runs, run)
        json_object_set_new(watched, run->spec.jenkins_path, json_boolean(run->status.cancel_reason));
    return watched;
}

/* "/job/payments/job/app/job/main/7/" gives "app/main" for the team payments, and NULL for any other. */
static char *job_in(const char *path, const char *team)
{
    g_autofree char *folder = g_strconcat("/job/", team, "/job/", NULL);
    if (!g_str_has_prefix(path, folder))
        return NULL;
    g_auto(GStrv) steps = g_strsplit(path + strlen(folder), "/", -1);
    g_autoptr(GString) job = g_string_new(steps[0]);
    for (char **step = steps + 1; vr_str_equal(step[0], "job") && step[1]; step += 2)
        g_string_append_printf(job, "/%s", step[1]);
    g_autofree char *plain = g_uri_unescape_string(job->str, NULL);
    return vr_text_printable(plain ?: job->str, -1, 250);
}

static bool was_recorded(VrOperator *op, const VrTenant *tenant, const char *key)
{
    json_auto_t *row = vr_ledger_find_keyed_run(op->store, tenant->uid, key, NULL);
    return row || vr_run_with_key(op, tenant->uid, key);
}

static VrRun *record(VrOperator *op, VrFleetNode *node, const json_t *build, const char *cell_url,
                     const char *session)
{
    const char *path = vr_json_text(build, "path"), *url = vr_json_text(build, "url");
    g_autofree char *job = job_in(path, node->tenant->name);
    g_autofree char *key = g_strconcat("jenkins ", session, " ", path, NULL);
    if (!job || was_recorded(op, node->tenant, key))
        return NULL;
    json_auto_t *request = json_pack("{ss ss si}", "jenkinsPath", path, "idempotencyKey", key, "priority", 0);
    const json_t *team = vr_registry_get(op, &vr_kind_team, NULL, node->tenant->name);
    VrRun *run = vr_run_submit(op, team, request, "Jenkins", NULL, NULL);
    if (!run)
        return NULL;
    g_autoptr(VrEndpoint) own = vr_endpoint_new(url, NULL, NULL),
                          root = vr_endpoint_new(cell_url, NULL, NULL);
    run->status.jenkins_url = own ? g_strdup(url) : g_strconcat(root->url, path, NULL);
    vr_str_set(&run->status.job, job);
    vr_run_start(run, node);
    return run;
}

/* A pipeline is shown on a node that it still uses. */
static void follow(VrRun *run, VrFleetNode *node)
{
    vr_node_give_back(&run->node->view);
    vr_node_take(&node->view);
    run->node = node;
    vr_str_set(&run->status.node, node->view.name);
    vr_run_save(run);
}

static bool is_seen_on_its_node(const VrRun *run, const json_t *builds)
{
    for (size_t i = 0; i < json_array_size(builds); i++) {
        const json_t *build = json_array_get(builds, i);
        if (vr_str_equal(vr_json_str(build, "node"), run->node->view.name) &&
            vr_str_equal(vr_json_str(build, "path"), run->spec.jenkins_path))
            return true;
    }
    return false;
}

void vr_controller_runs_take(VrOperator *op, const char *cell, const char *cell_url, const json_t *report)
{
    g_autoptr(GHashTable) runs = runs_on(op, cell);
    const json_t *builds = json_object_get(report, "builds");
    size_t index;
    json_t *build;
    json_array_foreach (builds, index, build) {
        VrFleetNode *node = vr_fleet_node(op, vr_json_text(build, "node"));
        VrRun *run = g_hash_table_lookup(runs, vr_json_text(build, "path"));
        if (!node || !vr_str_equal(node->cell, cell))
            continue;
        if (!run && (run = record(op, node, build, cell_url, vr_json_text(report, "session"))))
            g_hash_table_insert(runs, (void *)run->spec.jenkins_path, run);
        if (run && node->tenant == run->tenant && !is_seen_on_its_node(run, builds))
            follow(run, node);
        if (run && !run->phase.code)
            run->phase = (VrRunPhase){g_strdup("Running"), g_strdup("Jenkins is running it"),
                                      g_strconcat("follow it at ", run->status.jenkins_url, NULL)};
    }
    const char *path;
    json_object_foreach (json_object_get(report, "ended"), path, build) {
        VrRun *run = g_hash_table_lookup(runs, path);
        if (run && g_hash_table_remove(runs, path))
            vr_run_finish(run, vr_result_parse(vr_json_str(build, "result")), vr_json_str(build, "reason"),
                          -1);
    }
}
