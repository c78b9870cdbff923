#include "baseline.h"

#include "operator/jobs/jobs.h"
#include "pipeline.h"
#include "varroa/base/text.h"
#include "varroa/model/repository.h"
#include "varroa/store/ledger.h"

#define MAX_CHECKOUTS 100 /* the changes of any more are unknown */
#define MAX_RETRIES_FOLLOWED 100

/* The run that @document is a retry of, if that is still kept. */
static json_t *find_retried(const VrOperator *op, const json_t *document)
{
    const char *id = vr_json_str(document, "retryOf");
    if (!id)
        return NULL;
    const VrRun *run = vr_run_find(op, id);
    if (run)
        return json_incref(run->document);
    json_auto_t *row = vr_ledger_find_run(op->store, id, NULL);
    return json_incref(json_object_get(row, "run"));
}

/* What started the first of a line of retries: {"retriedCause", "retriedUser"}, or NULL for a person. */
static json_t *first_cause(const VrOperator *op, json_t *retried)
{
    json_auto_t *first = json_incref(retried);
    for (unsigned i = 0; i < MAX_RETRIES_FOLLOWED; i++) {
        json_t *earlier = find_retried(op, first);
        if (!earlier)
            break;
        json_decref(first);
        first = earlier;
    }
    const char *cause = vr_job_cause_class(first);
    return cause ? json_pack("{ss ss}", "retriedCause", cause, "retriedUser",
                             vr_json_text(first, "submittedBy"))
                 : NULL;
}

/* The branch that the run's own is to be merged into. */
static const char *merge_target(const VrRun *run)
{
    const char *ref = vr_json_text(run->request, "order.ref");
    if (run->job && !vr_job_is_primary(run->job) && g_str_has_prefix(ref, "refs/heads/"))
        return "HEAD";
    return vr_json_str(run->request, "order.change.target");
}

void vr_baseline_choose(VrRun *run)
{
    bool is_retry = vr_json_at(run->document, "retryOf") != NULL;
    json_auto_t *earlier = is_retry ? find_retried(run->op, run->document) : vr_pipeline_last_success(run);
    /* Runs that no Pipeline started may share a job's name and nothing else. */
    if (!vr_str_equal(vr_json_str(earlier, "file"), vr_json_str(run->document, "file")))
        g_clear_pointer(&earlier, json_decref);
    const char *field = is_retry ? "comparedWith" : "commit";
    const char *since = vr_json_str(json_array_get(json_object_get(earlier, "repositories"), 0), field);
    if (!is_retry && vr_json_at(run->request, "order.change"))
        since = NULL;

    json_t *checkouts = json_array(), *checkout;
    size_t index;
    json_array_foreach (json_object_get(earlier, "checkouts"), index, checkout)
        json_array_append_new(checkouts, json_pack("{ss ss* ss}", "url", vr_json_text(checkout, "url"), "ref",
                                                   vr_json_str(checkout, "ref"), "since",
                                                   vr_json_text(checkout, field)));
    /* A retry of a run that knew no base knows none either. */
    bool had_none = is_retry && vr_json_at(earlier, "startDelay.checkoutMs") && !since;
    vr_json_put(run->notes, "baseline",
                json_pack("{ss* ss* so}", "since", since, "mergeTarget", had_none ? NULL : merge_target(run),
                          "checkouts", checkouts));
    json_auto_t *cause = is_retry ? first_cause(run->op, earlier) : NULL;
    json_object_update(json_object_get(run->notes, "baseline"), cause);
}

void vr_baseline_describe(const VrRun *run, json_t *entry)
{
    json_t *repositories = json_deep_copy(json_object_get(entry, "repositories"));
    json_t *own = json_array_get(repositories, 0);
    if (own) {
        vr_json_put_str(own, "since", vr_json_text(run->notes, "baseline.since"));
        vr_json_put_str(own, "mergeTarget", vr_json_str(run->notes, "baseline.mergeTarget"));
    }
    vr_json_put(entry, "repositories", repositories);
    vr_json_put(entry, "baselines", json_incref(vr_json_at(run->notes, "baseline.checkouts")));
    vr_json_put_str(entry, "pipeline.retriedCause", vr_json_str(run->notes, "baseline.retriedCause"));
    vr_json_put_str(entry, "pipeline.retriedUser", vr_json_str(run->notes, "baseline.retriedUser"));
}

void vr_baseline_add_checkout(VrRun *run, json_t *checkout)
{
    if (!json_is_object(checkout))
        return;
    json_object_update_missing_new(run->document, json_pack("{s[]}", "checkouts"));
    json_t *all = json_object_get(run->document, "checkouts");
    if (json_array_size(all) < MAX_CHECKOUTS && !vr_repositories_find(all, checkout))
        json_array_append(all, checkout);
}
