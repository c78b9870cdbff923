/* How a team's pipelines keep out of each other's way: locks and milestones. */
#include "pipelines_private.h"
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
    return run->status.number < than->status.number &&
           vr_str_equal(vr_run_job_key(run), vr_run_job_key(than));
}

static void supersede_others(const VrStepRequest *step_request)
{
    for (GList *other = step_request->run->tenant->pipelines->lockers;
         (other = first_for(other, resource_of(step_request))); other = other->next) {
        if (is_older_build(((VrStepRequest *)other->data)->run, step_request->run))
            vr_run_supersede(((VrStepRequest *)other->data)->run, step_request->run);
    }
}

static bool lock(VrStepRequest *step_request, GError **error)
{
    VrTenant *tenant = step_request->run->tenant;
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
    VrTenant *tenant = step_request->run->tenant;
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
    const VrRun *holder =
        ((VrStepRequest *)first_for(step_request->run->tenant->pipelines->lockers, resource_of(step_request))
             ->data)
            ->run;
    return (VrWaitReason){
        "Locked",
        g_strdup_printf("the lock \"%s\" is held by %s #%" G_GINT64_FORMAT, resource_of(step_request),
                        holder->status.job, holder->status.number),
        g_strdup_printf("wait, or see what that run is doing: varroactl why %s", holder->id), "lock"};
}

static void hold(VrStepRequest *step_request)
{
    if (vr_json_bool(step_request->record, "answer.value.held"))
        step_request->run->tenant->pipelines->lockers =
            g_list_append(step_request->run->tenant->pipelines->lockers, step_request);
}

GPtrArray *vr_locks_waiting_for(const VrRun *run)
{
    GPtrArray *waiters = g_ptr_array_new();
    const VrStepRequest *held;
    vr_table_foreach (run->pipeline->step_requests, held) {
        if (held->kind != &vr_step_request_lock || !vr_json_bool(held->record, "answer.value.held"))
            continue;
        for (GList *other = run->tenant->pipelines->lockers; (other = first_for(other, resource_of(held)));
             other = other->next) {
            if (((VrStepRequest *)other->data)->run != run)
                g_ptr_array_add(waiters, ((VrStepRequest *)other->data)->run);
        }
    }
    return waiters;
}

const VrStepRequestKind vr_step_request_lock = {"lock", lock, unlock, explain_lock, hold};

/* An older build that is between two milestones is aborted now. One that has reached none finds out at its
 * first. */
static void overtake(const VrRun *run, VrRun *older, int64_t ordinal)
{
    VrPipelineNotes *notes = &older->pipeline->notes;
    if (notes->milestone == VR_NO_NUMBER) {
        notes->overtaken.at = ordinal;
        notes->overtaken.by = run->status.number;
        vr_notes_save(older);
    } else if (notes->milestone < ordinal) {
        vr_run_supersede(older, run);
    }
}

static bool pass_milestone(VrStepRequest *step_request, GError **error)
{
    const VrRun *run = step_request->run;
    int64_t ordinal = vr_json_int(step_request->request, "ordinal");
    VrPipelineNotes *notes = &run->pipeline->notes;
    if (notes->overtaken.by && notes->overtaken.at >= ordinal) {
        vr_step_request_answer(step_request, json_pack("{sI}", "passedBy", (json_int_t)notes->overtaken.by));
        return true;
    }
    notes->milestone = ordinal;
    for (const GList *entry = run->tenant->pipelines->running; entry; entry = entry->next) {
        VrRun *other = entry->data;
        if (is_older_build(other, run))
            overtake(run, other, ordinal);
    }
    vr_step_request_answer(step_request, json_object());
    return true;
}

const VrStepRequestKind vr_step_request_milestone = {"milestone", pass_milestone};
