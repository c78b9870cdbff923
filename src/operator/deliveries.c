#include <string.h>

#include "events.h"
#include "feed_source.h"
#include "triggers.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/forge/delivery.h"
#include "varroa/model/secret.h"
#include "varroa/store/ledger.h"
#include "writes.h"

#define RECORD_KIND "Delivery"
#define KEPT_PER_TEAM 200

/* Each record is {"teamUid", "serial", "digest", "acted": [pipeline...], "view"}. */
static void store(VrOperator *op, const json_t *record, bool kept)
{
    g_autofree char *key = g_strdup_printf("%s %020" G_GINT64_FORMAT, vr_json_text(record, "teamUid"),
                                           vr_json_int(record, "serial"));
    vr_store_put(op->store, RECORD_KIND, key, kept ? record : NULL, false);
}

bool vr_deliveries_load(VrOperator *op, GError **error)
{
    json_auto_t *records = vr_store_load(op->store, RECORD_KIND, error);
    for (size_t i = 0; i < json_array_size(records); i++) {
        const VrTenant *tenant =
            vr_fleet_tenant_with_uid(op, vr_json_text(json_array_get(records, i), "teamUid"));
        if (tenant)
            json_array_append(tenant->deliveries, json_array_get(records, i));
    }
    return records != NULL;
}

void vr_deliveries_drop_team(VrOperator *op, const VrTenant *tenant)
{
    for (size_t i = 0; i < json_array_size(tenant->deliveries); i++)
        store(op, json_array_get(tenant->deliveries, i), false);
    vr_feed_source_set(op->webhook_feed, "hook/", tenant->name, NULL);
}

void vr_deliveries_sync(VrOperator *op, const VrTenant *tenant)
{
    const char *namespace =
        vr_json_str(vr_registry_get(op, &vr_kind_team, NULL, tenant->name), "spec.pipelines.agentNamespace");
    const json_t *secret =
        namespace ? vr_registry_get(op, &vr_kind_secret, namespace, VR_WEBHOOK_SECRET) : NULL;
    if (namespace && !secret) {
        /* In this form, GitLab takes it as a signing token too. */
        g_autofree char *word = vr_random_word(44);
        json_auto_t *manifest = json_pack("{s{ss ss} s{ss+}}", "metadata", "name", VR_WEBHOOK_SECRET,
                                          "namespace", namespace, "stringData", "secret", "whsec_", word);
        secret = vr_stage_write(&(VrCall){.op = op, .standing = VR_AS_SERVER_ADMIN}, &vr_kind_secret,
                                manifest, NULL, NULL);
    }
    json_t *text = vr_secret_line(secret, "secret");
    vr_feed_source_set(op->webhook_feed, "hook/", tenant->name,
                       text ? json_pack("{ss so}", "teamUid", tenant->uid, "secret", text) : NULL);
}

/* Gitea gives a redelivery a new id, and no forge signs the id, so the body's digest counts too. The ledger
 * remembers longer than the list does. A delivery that started nothing may be sent again to better effect. */
static bool was_acted_on(const VrOperator *op, const VrTenant *tenant, const json_t *pipeline,
                         const json_t *event, const char *key)
{
    const char *id = vr_json_text(event, "id");
    size_t index;
    json_t *record;
    json_array_foreach (tenant->deliveries, index, record) {
        if ((vr_str_equal(vr_json_str(record, "digest"), vr_json_str(event, "digest")) ||
             (*id && vr_str_equal(id, vr_json_str(record, "view.id")))) &&
            vr_json_contains(json_object_get(record, "acted"), vr_object_uid(pipeline)))
            return true;
    }
    json_auto_t *row = vr_ledger_find_keyed_run(op->store, tenant->uid, key, NULL);
    return row || vr_run_with_key(op, tenant->uid, key);
}

static bool check_wanted(const VrTenant *tenant, const json_t *pipeline, const json_t *event, GError **error)
{
    const char *ref = vr_json_text(event, "ref"), *target = vr_json_str(event, "change.target");
    if (target && !vr_pipeline_takes_change(pipeline, target))
        return vr_fail(error, VR_ERROR_INVALID, "its triggers take no pull requests for %s", target);
    if (!target && (!vr_json_bool(pipeline, "spec.triggers.push") || !vr_pipeline_takes_ref(pipeline, ref)))
        return vr_fail(error, VR_ERROR_INVALID, "its triggers take no pushes to %s", ref);
    const VrJob *job = vr_job_find(tenant, pipeline, ref);
    return !job || !vr_str_equal(vr_json_str(job->record, "commit"), vr_json_str(event, "commit")) ||
           vr_fail(error, VR_ERROR_INVALID, "%s #%" G_GINT64_FORMAT " already has that commit",
                   vr_json_text(job->record, "name"), vr_json_int(job->record, "commitRun"));
}

static bool start(VrOperator *op, VrTenant *tenant, const json_t *pipeline, const json_t *event,
                  const char *key, json_t *outcome, GError **error)
{
    json_auto_t *order =
        json_pack("{ss ss++ ss ss ss sO*}", "cause", vr_json_at(event, "change") ? "PullRequest" : "Push",
                  "user", vr_json_text(event, "forge"), ":", vr_json_str(event, "user") ?: "unknown",
                  "idempotencyKey", key, "ref", vr_json_text(event, "ref"), "commit",
                  vr_json_text(event, "commit"), "change", json_object_get(event, "change"));
    const VrRun *run = check_wanted(tenant, pipeline, event, error)
                           ? vr_order_place(op, tenant, pipeline, order, error)
                           : NULL;
    if (!run)
        return false;
    vr_json_put_str(outcome, "run", run->id);
    vr_json_put(outcome, "message",
                json_sprintf("started %s #%" G_GINT64_FORMAT "%s", vr_json_text(run->document, "job"),
                             run->number,
                             vr_json_bool(run->document, "awaitsApproval") ? ", which awaits approval" : ""));
    return true;
}

static bool retire(VrOperator *op, VrTenant *tenant, const json_t *pipeline, const char *ref, json_t *outcome,
                   GError **error)
{
    VrJob *job = vr_job_find(tenant, pipeline, ref);
    if (!job || vr_job_is_primary(job))
        return vr_fail(error, VR_ERROR_INVALID, "%s is gone, so there is nothing to build", ref);
    vr_json_put(outcome, "message", json_sprintf("retired the job %s", vr_json_text(job->record, "name")));
    vr_job_forget(op, job,
                  vr_json_at(job->record, "change") ? "its pull request was closed" : "its ref was deleted");
    return true;
}

static void offer(VrOperator *op, VrTenant *tenant, const json_t *listed, const json_t *event, json_t *record)
{
    vr_pipeline_set_status(op, listed, "forge", json_string(vr_json_text(event, "forge")));
    if (vr_json_str(event, "defaultBranch"))
        vr_pipeline_set_status(op, listed, "defaultBranch", json_string(vr_json_str(event, "defaultBranch")));
    const json_t *pipeline = vr_pipeline_find(op, tenant, vr_object_name(listed), NULL);
    g_autofree char *key =
        g_strconcat("hook/", vr_object_uid(pipeline), "/", vr_json_text(event, "digest"), NULL);
    g_autoptr(GError) error = NULL;
    json_t *outcome = json_pack("{ss}", "pipeline", vr_object_name(pipeline));
    json_array_append_new(vr_json_at(record, "view.outcomes"), outcome);
    if (was_acted_on(op, tenant, pipeline, event, key))
        vr_json_put_str(outcome, "message", "this was delivered before");
    else if (vr_json_at(event, "commit")
                 ? start(op, tenant, pipeline, event, key, outcome, &error)
                 : retire(op, tenant, pipeline, vr_json_text(event, "ref"), outcome, &error))
        json_array_append_new(json_object_get(record, "acted"), json_string(vr_object_uid(pipeline)));
    else
        vr_json_put_str(outcome, "message", error->message);
}

static json_t *record_for(const VrTenant *tenant, const json_t *event)
{
    g_autofree char *now = vr_time_format_precise(vr_wall_ms());
    json_t *view = json_pack("{ss sO* s[]}", "receivedAt", now, "repository",
                             json_array_get(json_object_get(event, "urls"), 0), "outcomes");
    for (const char *const *field = (const char *[]){"forge", "id", "event", "ref", "commit", NULL}; *field;
         field++)
        vr_json_put_str(view, *field, vr_json_str(event, *field));
    const json_t *last = json_array_get(tenant->deliveries, json_array_size(tenant->deliveries) - 1);
    return json_pack("{ss sI ss s[] so}", "teamUid", tenant->uid, "serial",
                     (json_int_t)vr_json_int(last, "serial") + 1, "digest", vr_json_text(event, "digest"),
                     "acted", "view", view);
}

/* The record and its runs are one transaction, which the reply waits for. */
bool vr_handle_delivery(VrCall *call, GError **error)
{
    VrOperator *op = call->op;
    json_auto_t *event = vr_call_json(call, error);
    VrTenant *tenant = event ? vr_fleet_tenant_with_uid(op, vr_json_text(event, "teamUid")) : NULL;
    if (!tenant)
        return event && vr_fail(error, VR_ERROR_NOT_FOUND, "the delivery's team has been deleted");
    json_t *record = record_for(tenant, event), *view = json_object_get(record, "view");
    g_autoptr(GPtrArray) pipelines = vr_definitions_of(op, tenant, &vr_kind_pipeline);
    for (guint i = 0; i < pipelines->len && vr_json_at(event, "action"); i++) {
        if (vr_event_is_about(event, vr_json_text(pipelines->pdata[i], "spec.source.url")))
            offer(op, tenant, pipelines->pdata[i], event, record);
    }
    if (json_array_size(json_object_get(view, "outcomes")) == 0)
        vr_json_put_str(view, "message",
                        vr_json_at(event, "action") ? "no Pipeline of the team has this repository"
                                                    : "such an event starts nothing");
    json_array_append_new(tenant->deliveries, record);
    store(op, record, true);
    if (json_array_size(tenant->deliveries) > KEPT_PER_TEAM) {
        store(op, json_array_get(tenant->deliveries, 0), false);
        json_array_remove(tenant->deliveries, 0);
    }
    vr_events_touch_deliveries(op, tenant);
    vr_registry_commit(op);
    vr_runs_schedule_changed(op);
    vr_call_reply(call, 200, view);
    return true;
}

bool vr_handle_delivery_list(VrCall *call, GError **error)
{
    const json_t *team = vr_call_team(call, vr_request_query(call->request, "tenant"), error);
    if (!team)
        return false;
    const VrTenant *tenant = g_hash_table_lookup(call->op->tenants, vr_object_name(team));
    json_auto_t *hellos = vr_feed_source_hellos(call->op->webhook_feed);
    const char *root = vr_json_str(json_array_get(hellos, 0), "url") ?: call->op->public_url;
    json_auto_t *reply =
        json_pack("{so* sb s[]}", "url", root ? json_sprintf("%s/hooks/%s", root, tenant->name) : NULL,
                  "running", json_array_size(hellos) > 0, "items");
    for (size_t i = json_array_size(tenant->deliveries); i-- > 0;)
        json_array_append(json_object_get(reply, "items"),
                          json_object_get(json_array_get(tenant->deliveries, i), "view"));
    vr_call_reply(call, 200, reply);
    return true;
}
