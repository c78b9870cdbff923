/* How a team's pipelines keep out of each other's way: locks and milestones. */
#include "pipelines_private.h"
#include "step_requests.h"
#include "varroa/base/text.h"

static const char *resource_of(const VrStepRequest *step_request)
{
    return vr_json_text(step_request->request, "resource");
}

/* The list has a lock's holder before those that want it, in the order of their turns. */
static GList *first_for(GList *lockers, const char *resource)
{
    while (lockers && !vr_str_equal(resource_of(lockers->data), resource))
        lockers = lockers->next;
    return lockers;
}

static bool is_older_build(const VrRun *run, const VrRun *than)
{
    return run->number < than->number && vr_str_equal(vr_run_job_key(run), vr_run_job_key(than));
}

static void supersede_others(const VrStepRequest *step_request)
{
    for (GList *other = step_request->pipeline->tenant->pipelines->lockers;
         (other = first_for(other, resource_of(step_request))); other = other->next) {
        if (is_older_build(((VrStepRequest *)other->data)->pipeline, step_request->pipeline))
            vr_run_supersede(((VrStepRequest *)other->data)->pipeline, step_request->pipeline);
    }
}

static bool lock(VrStepRequest *step_request, GError **error)
{
    VrTenant *tenant = step_request->pipeline->tenant;
    GList *holder = first_for(tenant->pipelines->lockers, resource_of(step_request));
    if (!*resource_of(step_request) || strlen(resource_of(step_request)) > 255)
        return vr_fail(error, VR_ERROR_INVALID, "a lock's name is 1 to 255 bytes");
    if (holder && vr_json_bool(step_request->request, "skipIfLocked")) {
        vr_step_request_answer(step_request, json_pack("{sb}", "held", false));
        return true;
    }
    if (vr_json_bool(step_request->request, "supersede"))
        supersede_others(step_request);
    tenant->pipelines->lockers = g_list_insert_before(
        tenant->pipelines->lockers,
        holder && vr_json_bool(step_request->request, "newestFirst") ? holder->next : NULL, step_request);
    tenant->changed |= tenant->pipelines->returning.length > 0;
    if (holder)
        vr_step_request_note_wait(step_request);
    else
        vr_step_request_answer(step_request, json_pack("{sb}", "held", true));
    return true;
}

static void unlock(VrStepRequest *step_request)
{
    VrTenant *tenant = step_request->pipeline->tenant;
    tenant->pipelines->lockers = g_list_remove(tenant->pipelines->lockers, step_request);
    tenant->changed |= tenant->pipelines->returning.length > 0;
    const GList *next = first_for(tenant->pipelines->lockers, resource_of(step_request));
    if (next && !((VrStepRequest *)next->data)->answered)
        vr_step_request_answer(next->data, json_pack("{sb}", "held", true));
}

static VrWaitReason explain_lock(const VrStepRequest *step_request, bool advise)
{
    if (step_request->answered)
        return (VrWaitReason){0};
    const VrRun *holder = ((VrStepRequest *)first_for(step_request->pipeline->tenant->pipelines->lockers,
                                                      resource_of(step_request))
                               ->data)
                              ->pipeline;
    return (VrWaitReason){
        "Locked",
        g_strdup_printf("the lock \"%s\" is held by %s #%" G_GINT64_FORMAT, resource_of(step_request),
                        vr_json_text(holder->document, "job"), holder->number),
        g_strdup_printf("wait, or see what that run is doing: varroactl why %s", holder->id), "lock"};
}

static void hold(VrStepRequest *step_request)
{
    if (vr_json_bool(step_request->record, "answer.value.held"))
        step_request->pipeline->tenant->pipelines->lockers =
            g_list_append(step_request->pipeline->tenant->pipelines->lockers, step_request);
}

GPtrArray *vr_locks_waiting_for(const VrRun *pipeline)
{
    GPtrArray *waiters = g_ptr_array_new();
    const VrStepRequest *held;
    vr_table_foreach (pipeline->step_requests, held) {
        if (held->kind != &vr_step_request_lock || !vr_json_bool(held->record, "answer.value.held"))
            continue;
        for (GList *other = pipeline->tenant->pipelines->lockers;
             (other = first_for(other, resource_of(held))); other = other->next) {
            if (((VrStepRequest *)other->data)->pipeline != pipeline)
                g_ptr_array_add(waiters, ((VrStepRequest *)other->data)->pipeline);
        }
    }
    return waiters;
}

const VrStepRequestKind vr_step_request_lock = {"lock", lock, unlock, explain_lock, hold};

/* An older build that is between two milestones is aborted now. One that has reached none finds out at its
 * first. */
static void overtake(const VrRun *run, VrRun *older, int64_t ordinal)
{
    const json_t *reached = vr_json_at(older->notes, "milestone");
    if (reached && json_integer_value(reached) < ordinal)
        vr_run_supersede(older, run);
    else if (!reached)
        vr_json_put(older->notes, "overtaken",
                    json_pack("{sI sI}", "at", (json_int_t)ordinal, "by", (json_int_t)run->number));
    vr_step_requests_save_notes(older);
}

static bool pass_milestone(VrStepRequest *step_request, GError **error)
{
    const VrRun *run = step_request->pipeline;
    int64_t ordinal = vr_json_int(step_request->request, "ordinal");
    if (vr_json_at(run->notes, "overtaken") && vr_json_int(run->notes, "overtaken.at") >= ordinal) {
        vr_step_request_answer(step_request,
                               json_pack("{sO}", "passedBy", vr_json_at(run->notes, "overtaken.by")));
        return true;
    }
    vr_json_put(run->notes, "milestone", json_integer(ordinal));
    for (const GList *entry = run->tenant->pipelines->running; entry; entry = entry->next) {
        VrRun *other = entry->data;
        if (is_older_build(other, run))
            overtake(run, other, ordinal);
    }
    vr_step_request_answer(step_request, json_object());
    return true;
}

const VrStepRequestKind vr_step_request_milestone = {"milestone", pass_milestone};
