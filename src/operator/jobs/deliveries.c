#include <string.h>

#include "jobs_private.h"
#include "listings.h"
#include "triggers.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/forge/delivery.h"
#include "varroa/forge/filter.h"
#include "varroa/model/protection.h"
#include "varroa/model/secret.h"
#include "varroa/store/ledger.h"

#define RECORD_KIND "Delivery"
#define KEPT_PER_TEAM 200
#define MAX_LISTING_MS (8 * VR_SECOND) /* GitHub and GitLab wait ten seconds for an answer */

/* One event, as it is put to the team's Pipelines. */
typedef struct {
    VrOperator *op;
    VrTenant *tenant;
    const json_t *event;
    const json_t *found; /* a listing of its repository, or NULL */
    json_t *record;
} Offer;

/* A call that waits for that listing. */
typedef struct {
    VrCall *call;
    json_t *event;
    VrRefListing *listing;
} Inquiry;

/* Each record is {"teamUid", "serial", "digest", "acted": [pipeline...], "view"}, and see
 * vr_arrival_record(). */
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
            json_array_append(tenant->jobs->deliveries, json_array_get(records, i));
    }
    return records != NULL;
}

void vr_deliveries_drop_team(VrOperator *op, const VrTenant *tenant)
{
    for (size_t i = 0; i < json_array_size(tenant->jobs->deliveries); i++)
        store(op, json_array_get(tenant->jobs->deliveries, i), false);
    vr_feed_source_set(op->jobs->webhook_feed, "hook/", tenant->name, NULL);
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
        secret = vr_stage_write(&(VrCall){.op = op, .principal = VR_PRINCIPAL_OPERATOR}, &vr_kind_secret,
                                manifest, NULL, NULL);
    }
    json_t *text = vr_secret_line(secret, "secret");
    vr_feed_source_set(op->jobs->webhook_feed, "hook/", tenant->name,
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
    json_array_foreach (tenant->jobs->deliveries, index, record) {
        if ((vr_str_equal(vr_json_str(record, "digest"), vr_json_str(event, "digest")) ||
             (*id && vr_str_equal(id, vr_json_str(record, "view.id")))) &&
            vr_json_contains(json_object_get(record, "acted"), vr_object_uid(pipeline)))
            return true;
    }
    json_auto_t *row = vr_ledger_find_keyed_run(op->store, tenant->uid, key, NULL);
    return row || vr_run_with_key(op, tenant->uid, key);
}

/* Those of the pushed branch, or of a pull request's target. Until that has been built, the primary job's. */
static const json_t *gitlab_filter(const VrTenant *tenant, const json_t *pipeline, const json_t *event)
{
    const char *target = vr_json_str(event, "change.target");
    g_autofree char *ref =
        target ? g_strconcat("refs/heads/", target, NULL) : g_strdup(vr_json_text(event, "ref"));
    const VrJob *job = vr_job_find(tenant, pipeline, ref);
    if (!job || !vr_job_follows_branch(job) || !json_object_get(job->record, "properties"))
        job = vr_job_find(tenant, pipeline, NULL);
    return job ? vr_json_at(job->record, "properties.gitlab") : NULL;
}

static bool is_wanted_occasion(const json_t *filter, const json_t *event)
{
    if (vr_str_equal(vr_json_str(event, "occasion"), "merge"))
        return vr_json_bool(filter, "triggerOnAcceptedMergeRequest");
    return filter || vr_event_is_ordinary(event);
}

static bool check_hooks_count(const VrJob *job, GError **error)
{
    const json_t *properties =
        job && vr_job_follows_branch(job) ? json_object_get(job->record, "properties") : NULL;
    return !vr_json_bool(properties, "ignoresHooks") || vr_json_bool(properties, "githubPush") ||
           json_object_get(properties, "gitlab") ||
           vr_fail(error, VR_ERROR_INVALID,
                   "its pollSCM has ignorePostCommitHooks, so it waits for the next poll");
}

/* A pull request's changes count from its target, so with another one its commit is yet to be judged. */
static bool has_commit(const VrJob *job, const json_t *event)
{
    return job && vr_str_equal(vr_json_str(job->record, "commit"), vr_json_str(event, "commit")) &&
           (!vr_json_bool(event, "hasNewTarget") ||
            vr_str_equal(vr_json_str(job->record, "change.target"), vr_json_str(event, "change.target")));
}

static bool check_wanted(const VrTenant *tenant, const json_t *pipeline, const json_t *event, GError **error)
{
    const char *ref = vr_json_text(event, "ref"), *target = vr_json_str(event, "change.target");
    const json_t *filter = gitlab_filter(tenant, pipeline, event);
    if (target && !vr_pipeline_takes_change(pipeline, target))
        return vr_fail(error, VR_ERROR_INVALID, "its triggers take no pull requests for %s", target);
    if (!target && (!vr_json_bool(pipeline, "spec.triggers.push") || !vr_pipeline_takes_ref(pipeline, ref)))
        return vr_fail(error, VR_ERROR_INVALID, "its triggers take no pushes to %s", ref);
    const VrJob *job = vr_job_find(tenant, pipeline, ref);
    if (!check_hooks_count(job, error) || (filter && !vr_filter_passes(filter, event, error)))
        return false;
    return !has_commit(job, event) || vr_filter_repeats(filter, event) ||
           vr_fail(error, VR_ERROR_INVALID, "%s #%" G_GINT64_FORMAT " already has that commit",
                   vr_json_text(job->record, "name"), vr_json_int(job->record, "commitRun"));
}

static VrArrival arrival_at(const VrTenant *tenant, const json_t *event, const VrJob *job)
{
    return (VrArrival){tenant, event, job ? vr_json_str(job->record, "commit") : NULL};
}

static bool check_in_time(const VrArrival *arrival, const json_t *refs, GError **error)
{
    return !vr_arrival_is_late(arrival, refs) ||
           vr_fail(error, VR_ERROR_CONFLICT, "it came late, and %s has moved on since",
                   vr_json_text(arrival->event, "ref"));
}

static VrTrigger trigger_for(const json_t *event)
{
    g_autofree char *user =
        g_strconcat(vr_json_text(event, "forge"), ":", vr_json_str(event, "user") ?: "unknown", NULL);
    return vr_trigger_make(vr_json_at(event, "change") ? VR_CAUSE_PULL_REQUEST : VR_CAUSE_PUSH, user);
}

static void note_started(json_t *outcome, const VrRun *run)
{
    vr_json_put_str(outcome, "run", run->id);
    vr_json_put(outcome, "message",
                json_sprintf("started %s #%" G_GINT64_FORMAT "%s", run->status.job, run->status.number,
                             run->status.awaits_approval ? ", which awaits approval" : ""));
}

static void cancel_outdated(const VrRun *newer, const json_t *filter)
{
    g_autoptr(GList) runs = g_list_copy(newer->job->runs.head);
    for (const GList *entry = runs; entry->data != newer; entry = entry->next) {
        VrRun *run = entry->data;
        if (vr_json_bool(filter, run->node ? "cancelRunningBuildsOnUpdate" : "cancelPendingBuildsOnUpdate"))
            vr_run_supersede(run, newer);
    }
}

/* NULL unless the offer's listing is of this Pipeline's source. An event can name several repositories. */
static const json_t *listing_of(const Offer *offer, const json_t *pipeline)
{
    bool is_own = vr_str_equal(vr_json_str(offer->found, "url"), vr_json_text(pipeline, "spec.source.url"));
    return is_own ? offer->found : NULL;
}

/* Whoever has the team's webhook secret can announce any commit for any ref. So a protected run gets the
 * commit only if the repository agrees, and otherwise NULL, which is whatever the ref has at its fetch. */
static const char *commit_to_build(const Offer *offer, const json_t *pipeline)
{
    const char *ref = vr_json_text(offer->event, "ref"), *commit = vr_json_str(offer->event, "commit");
    const json_t *tip = json_object_get(json_object_get(listing_of(offer, pipeline), "refs"), ref);
    return !vr_pipeline_protects_ref(pipeline, ref) || vr_str_equal(commit, json_string_value(tip)) ? commit
                                                                                                    : NULL;
}

static bool start(const Offer *offer, const json_t *pipeline, const char *key, json_t *outcome,
                  GError **error)
{
    const json_t *event = offer->event;
    g_auto(VrTrigger) trigger = trigger_for(event);
    trigger.idempotency_key = g_strdup(key);
    trigger.ref = g_strdup(vr_json_str(event, "ref"));
    trigger.commit = g_strdup(commit_to_build(offer, pipeline));
    trigger.change = json_incref(json_object_get(event, "change"));
    const VrRun *run = vr_trigger_fire(offer->op, offer->tenant, pipeline, &trigger, error);
    if (!run)
        return false;
    note_started(outcome, run);
    if (vr_str_equal(vr_json_str(event, "occasion"), "update"))
        cancel_outdated(run, gitlab_filter(offer->tenant, pipeline, event));
    return true;
}

static bool retire(VrOperator *op, VrJob *job, const char *ref, json_t *outcome, GError **error)
{
    if (!job || vr_job_is_primary(job))
        return vr_fail(error, VR_ERROR_INVALID, "%s is gone, so there is nothing to build", ref);
    vr_json_put(outcome, "message", json_sprintf("retired the job %s", vr_json_text(job->record, "name")));
    vr_job_forget(op, job,
                  vr_json_at(job->record, "change") ? "its pull request was closed" : "its ref was deleted");
    return true;
}

static bool act(const Offer *offer, const json_t *pipeline, json_t *outcome, GError **error)
{
    const json_t *event = offer->event;
    const char *ref = vr_json_text(event, "ref"), *commit = vr_json_str(event, "commit");
    VrJob *job = vr_job_find(offer->tenant, pipeline, ref);
    const VrArrival arrival = arrival_at(offer->tenant, event, job);
    const json_t *refs =
        vr_poll_is_outdated(offer->found, job) ? NULL : json_object_get(offer->found, "refs");
    g_autofree char *key =
        g_strconcat("hook/", vr_object_uid(pipeline), "/", vr_json_text(event, "digest"), NULL);
    bool is_repeat = was_acted_on(offer->op, offer->tenant, pipeline, event, key);
    /* A push that was undone and is made again can have the very same body. */
    bool is_back = commit && !vr_str_equal(commit, arrival.built) &&
                   vr_str_equal(commit, json_string_value(json_object_get(refs, ref)));
    if (is_repeat && !is_back)
        return vr_fail(error, VR_ERROR_CONFLICT, "this was delivered before");
    if (!commit)
        return check_in_time(&arrival, refs, error) && retire(offer->op, job, ref, outcome, error);
    return check_wanted(offer->tenant, pipeline, event, error) && check_in_time(&arrival, refs, error) &&
           start(offer, pipeline, is_repeat ? NULL : key, outcome, error);
}

static json_t *add_outcome(const Offer *offer, const json_t *pipeline)
{
    json_t *outcome = json_pack("{ss}", "pipeline", vr_object_name(pipeline));
    json_array_append_new(vr_json_at(offer->record, "view.outcomes"), outcome);
    return outcome;
}

static bool concerns(const VrTenant *tenant, const json_t *pipeline, const json_t *event)
{
    return vr_json_at(event, "action") &&
           vr_event_is_about(event, vr_json_text(pipeline, "spec.source.url")) &&
           is_wanted_occasion(gitlab_filter(tenant, pipeline, event), event);
}

static void offer_to_pipeline(const Offer *offer, const json_t *listed)
{
    const json_t *event = offer->event;
    g_autoptr(GError) error = NULL;
    json_t *outcome = add_outcome(offer, listed);
    if (!vr_definition_check_not_suspended(offer->op, listed, &error)) {
        vr_json_put_str(outcome, "message", error->message);
        return;
    }
    vr_definition_set_status(offer->op, listed, "forge", json_string(vr_json_text(event, "forge")));
    const char *default_branch = vr_json_str(listing_of(offer, listed) ?: event, "defaultBranch");
    if (default_branch)
        vr_definition_set_status(offer->op, listed, "defaultBranch", json_string(default_branch));
    const json_t *pipeline = vr_definition_find(offer->op, offer->tenant, vr_object_name(listed), NULL);
    if (act(offer, pipeline, outcome, &error))
        json_array_append_new(json_object_get(offer->record, "acted"), json_string(vr_object_uid(pipeline)));
    else
        vr_json_put_str(outcome, "message", error->message);
}

/* The cause that Jenkins gives a build for a push to a watched repository; NULL if no trigger asks for one.
 */
static const char *watcher_cause(const VrJob *job)
{
    const json_t *properties = json_object_get(job->record, "properties");
    if (json_object_get(properties, "gitlab"))
        return "GitLabWebHookCause";
    if (vr_json_bool(properties, "githubPush"))
        return "GitHubPushCause";
    return json_object_get(properties, "pollSCM") ? "SCMTriggerCause" : NULL;
}

/* Its run checks out whatever the ref has then, so a late delivery cannot take it back. */
static const VrRun *start_watcher(const Offer *offer, VrJob *job, const json_t *pipeline, json_t *entry,
                                  GError **error)
{
    const json_t *event = offer->event, *filter = vr_json_at(job->record, "properties.gitlab");
    const VrArrival arrival = {offer->tenant, event, vr_json_str(entry, "commit")};
    if (!vr_json_bool(pipeline, "spec.triggers.push")) {
        vr_fail(error, VR_ERROR_INVALID, "its triggers take no pushes");
        return NULL;
    }
    if (vr_str_equal(arrival.built, vr_json_str(event, "commit"))) {
        vr_fail(error, VR_ERROR_INVALID, "%s #%" G_GINT64_FORMAT " already has that commit",
                vr_json_text(job->record, "name"), vr_json_int(entry, "run"));
        return NULL;
    }
    if (!check_hooks_count(job, error) || (filter && !vr_filter_passes(filter, event, error)) ||
        !check_in_time(&arrival, json_object_get(offer->found, "refs"), error))
        return NULL;
    g_auto(VrTrigger) trigger = trigger_for(event);
    trigger.cause_class = g_strdup(watcher_cause(job));
    return vr_watched_build(job, pipeline, entry, vr_json_text(event, "commit"), &trigger, error);
}

static json_t *watched_by(const VrJob *job, const json_t *event)
{
    return vr_json_at(event, "commit") && watcher_cause(job) && vr_job_follows_branch(job) &&
                   is_wanted_occasion(vr_json_at(job->record, "properties.gitlab"), event)
               ? vr_watched_find(job, event)
               : NULL;
}

static void offer_to_all(const Offer *offer)
{
    g_autoptr(GPtrArray) pipelines = vr_definitions_of(offer->op, offer->tenant, &vr_kind_pipeline);
    for (guint i = 0; i < pipelines->len; i++) {
        if (concerns(offer->tenant, pipelines->pdata[i], offer->event))
            offer_to_pipeline(offer, pipelines->pdata[i]);
    }
    g_autoptr(GPtrArray) jobs = vr_jobs_of(offer->tenant, NULL);
    for (guint i = 0; i < jobs->len; i++) {
        json_t *entry = watched_by(jobs->pdata[i], offer->event);
        const json_t *pipeline = entry ? vr_job_pipeline(offer->op, jobs->pdata[i]) : NULL;
        if (!pipeline)
            continue;
        g_autoptr(GError) error = NULL;
        json_t *outcome = add_outcome(offer, pipeline);
        const VrRun *run = start_watcher(offer, jobs->pdata[i], pipeline, entry, &error);
        if (run)
            note_started(outcome, run);
        else
            vr_json_put_str(outcome, "message", error->message);
    }
}

static json_t *record_for(const VrTenant *tenant, const json_t *event)
{
    g_autofree char *now = vr_time_format_precise(vr_wall_ms());
    json_t *view = json_pack("{ss sO* s[]}", "receivedAt", now, "repository",
                             json_array_get(json_object_get(event, "urls"), 0), "outcomes");
    for (const char *const *field = (const char *[]){"forge", "id", "event", "ref", "commit", NULL}; *field;
         field++)
        vr_json_put_str(view, *field, vr_json_str(event, *field));
    const json_t *last =
        json_array_get(tenant->jobs->deliveries, json_array_size(tenant->jobs->deliveries) - 1);
    json_t *record = json_pack("{ss sI ss s[] so}", "teamUid", tenant->uid, "serial",
                               (json_int_t)vr_json_int(last, "serial") + 1, "digest",
                               vr_json_text(event, "digest"), "acted", "view", view);
    vr_arrival_record(event, record);
    return record;
}

/* The record and its runs are one transaction, which the reply waits for. */
static void receive(VrCall *call, VrTenant *tenant, const json_t *event, const json_t *found)
{
    VrOperator *op = call->op;
    json_t *record = record_for(tenant, event), *view = json_object_get(record, "view");
    json_auto_t *merge = vr_event_of_merge(event);
    offer_to_all(&(Offer){op, tenant, event, found, record});
    if (merge)
        offer_to_all(&(Offer){op, tenant, merge, found, record});
    if (json_array_size(json_object_get(view, "outcomes")) == 0)
        vr_json_put_str(
            view, "message",
            vr_json_at(event, "action") && vr_event_is_ordinary(event)
                ? "no Pipeline of the team has this repository, or a trigger that watches this ref"
                : "such an event starts nothing");
    json_array_append_new(tenant->jobs->deliveries, record);
    store(op, record, true);
    if (json_array_size(tenant->jobs->deliveries) > KEPT_PER_TEAM) {
        store(op, json_array_get(tenant->jobs->deliveries, 0), false);
        json_array_remove(tenant->jobs->deliveries, 0);
    }
    op->jobs->on_delivery(op, tenant);
    vr_registry_commit(op);
    vr_runs_schedule_changed(op);
    vr_call_reply(call, 200, view);
}

static void inquiry_free(void *data)
{
    g_autofree Inquiry *inquiry = data;
    g_clear_pointer(&inquiry->listing, vr_ref_listing_cancel);
    json_decref(inquiry->event);
}

/* Without a listing, the earlier deliveries decide. */
static void on_listed(void *data, VrTenant *tenant, const json_t *pipeline, json_t *found,
                      const GError *error)
{
    Inquiry *inquiry = data;
    inquiry->listing = NULL;
    if (tenant)
        receive(inquiry->call, tenant, inquiry->event, error ? NULL : found);
    else
        vr_call_fail(inquiry->call, error, NULL);
    inquiry_free(inquiry);
}

/* NULL if no job is in doubt about @event, or the repository cannot be asked. A protected one always is. */
static VrRefListing *list_if_doubtful(Inquiry *inquiry, const VrTenant *tenant, const json_t *event)
{
    VrOperator *op = inquiry->call->op;
    g_autoptr(GPtrArray) pipelines = vr_definitions_of(op, tenant, &vr_kind_pipeline),
                         jobs = vr_jobs_of(tenant, NULL);
    VrRefListing *listing = NULL;
    bool is_push = vr_json_at(event, "commit") && !vr_json_at(event, "change");
    for (guint i = 0; is_push && i < pipelines->len && !listing; i++) {
        if (vr_object_is_protected(pipelines->pdata[i]) && concerns(tenant, pipelines->pdata[i], event))
            listing = vr_ref_listing_start(op, tenant, pipelines->pdata[i], on_listed, inquiry, NULL);
    }
    for (guint i = 0; i < pipelines->len && !listing; i++) {
        const json_t *pipeline = pipelines->pdata[i];
        if (!concerns(tenant, pipeline, event))
            continue;
        const VrArrival arrival =
            arrival_at(tenant, event, vr_job_find(tenant, pipeline, vr_json_text(event, "ref")));
        if (vr_arrival_is_doubtful(&arrival))
            listing = vr_ref_listing_start(op, tenant, pipeline, on_listed, inquiry, NULL);
    }
    for (guint i = 0; i < jobs->len && !listing; i++) {
        const json_t *entry = watched_by(jobs->pdata[i], event);
        const json_t *pipeline = entry ? vr_job_pipeline(op, jobs->pdata[i]) : NULL;
        if (pipeline && vr_arrival_is_doubtful(&(VrArrival){tenant, event, vr_json_str(entry, "commit")}))
            listing = vr_ref_listing_start_for(op, tenant, pipeline, entry, on_listed, inquiry, NULL);
    }
    return listing;
}

bool vr_handle_delivery(VrCall *call, GError **error)
{
    json_auto_t *event = vr_call_json(call, error);
    VrTenant *tenant = event ? vr_fleet_tenant_with_uid(call->op, vr_json_text(event, "teamUid")) : NULL;
    if (!tenant)
        return event && vr_fail(error, VR_ERROR_NOT_FOUND, "the delivery's team has been deleted");
    json_auto_t *merge = vr_event_of_merge(event);
    Inquiry *inquiry = g_new(Inquiry, 1);
    *inquiry = (Inquiry){call, json_incref(event)};
    inquiry->listing = list_if_doubtful(inquiry, tenant, merge ?: event);
    if (inquiry->listing) {
        vr_ref_listing_limit(inquiry->listing, MAX_LISTING_MS);
        vr_call_park(call, inquiry_free, NULL, inquiry);
        return true;
    }
    inquiry_free(inquiry);
    receive(call, tenant, event, NULL);
    return true;
}

bool vr_handle_delivery_list(VrCall *call, GError **error)
{
    const json_t *team = vr_call_team(call, vr_request_query(call->request, "tenant"), error);
    if (!team)
        return false;
    const VrTenant *tenant = vr_fleet_tenant(call->op, vr_object_name(team));
    json_auto_t *hellos = vr_feed_source_hellos(call->op->jobs->webhook_feed);
    const char *root = vr_json_str(json_array_get(hellos, 0), "url") ?: call->op->public_url;
    json_auto_t *reply =
        json_pack("{so* sb s[]}", "url", root ? json_sprintf("%s/hooks/%s", root, tenant->name) : NULL,
                  "running", json_array_size(hellos) > 0, "items");
    for (size_t i = json_array_size(tenant->jobs->deliveries); i-- > 0;)
        json_array_append(json_object_get(reply, "items"),
                          json_object_get(json_array_get(tenant->jobs->deliveries, i), "view"));
    vr_call_reply(call, 200, reply);
    return true;
}

void vr_deliveries_listen(VrOperator *op, VrDeliveryListener listener)
{
    op->jobs->on_delivery = listener;
}
