/* How a team's pipelines keep out of each other's way: locks and milestones. */
#include "step_requests.h"
#include "varroa/base/text.h"

static const char *resource_of(const VrAsk *ask)
{
    return vr_json_text(ask->request, "resource");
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

static void supersede_others(const VrAsk *ask)
{
    for (GList *other = ask->pipeline->tenant->lockers; (other = first_for(other, resource_of(ask)));
         other = other->next) {
        if (is_older_build(((VrAsk *)other->data)->pipeline, ask->pipeline))
            vr_run_supersede(((VrAsk *)other->data)->pipeline, ask->pipeline);
    }
}

static bool lock(VrAsk *ask, GError **error)
{
    VrTenant *tenant = ask->pipeline->tenant;
    GList *holder = first_for(tenant->lockers, resource_of(ask));
    if (!*resource_of(ask) || strlen(resource_of(ask)) > 255)
        return vr_fail(error, VR_ERROR_INVALID, "a lock's name is 1 to 255 bytes");
    if (holder && vr_json_bool(ask->request, "skipIfLocked")) {
        vr_ask_answer(ask, json_pack("{sb}", "held", false));
        return true;
    }
    if (vr_json_bool(ask->request, "supersede"))
        supersede_others(ask);
    tenant->lockers = g_list_insert_before(
        tenant->lockers, holder && vr_json_bool(ask->request, "newestFirst") ? holder->next : NULL, ask);
    tenant->changed |= tenant->returning.length > 0;
    if (holder)
        vr_ask_note_wait(ask);
    else
        vr_ask_answer(ask, json_pack("{sb}", "held", true));
    return true;
}

static void unlock(VrAsk *ask)
{
    VrTenant *tenant = ask->pipeline->tenant;
    tenant->lockers = g_list_remove(tenant->lockers, ask);
    tenant->changed |= tenant->returning.length > 0;
    const GList *next = first_for(tenant->lockers, resource_of(ask));
    if (next && !((VrAsk *)next->data)->answered)
        vr_ask_answer(next->data, json_pack("{sb}", "held", true));
}

static VrWaitReason explain_lock(const VrAsk *ask, bool advise)
{
    if (ask->answered)
        return (VrWaitReason){0};
    const VrRun *holder =
        ((VrAsk *)first_for(ask->pipeline->tenant->lockers, resource_of(ask))->data)->pipeline;
    return (VrWaitReason){
        "Locked",
        g_strdup_printf("the lock \"%s\" is held by %s #%" G_GINT64_FORMAT, resource_of(ask),
                        vr_json_text(holder->document, "job"), holder->number),
        g_strdup_printf("wait, or see what that run is doing: varroactl why %s", holder->id), "lock"};
}

static void hold(VrAsk *ask)
{
    if (vr_json_bool(ask->record, "answer.value.held"))
        ask->pipeline->tenant->lockers = g_list_append(ask->pipeline->tenant->lockers, ask);
}

GPtrArray *vr_locks_waiting_for(const VrRun *pipeline)
{
    GPtrArray *waiters = g_ptr_array_new();
    const VrAsk *held;
    vr_table_foreach (pipeline->asks, held) {
        if (held->kind != &vr_ask_lock || !vr_json_bool(held->record, "answer.value.held"))
            continue;
        for (GList *other = pipeline->tenant->lockers; (other = first_for(other, resource_of(held)));
             other = other->next) {
            if (((VrAsk *)other->data)->pipeline != pipeline)
                g_ptr_array_add(waiters, ((VrAsk *)other->data)->pipeline);
        }
    }
    return waiters;
}

const VrAskKind vr_ask_lock = {"lock", lock, unlock, explain_lock, hold};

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
    vr_asks_save_notes(older);
}

static bool pass_milestone(VrAsk *ask, GError **error)
{
    const VrRun *run = ask->pipeline;
    int64_t ordinal = vr_json_int(ask->request, "ordinal");
    if (vr_json_at(run->notes, "overtaken") && vr_json_int(run->notes, "overtaken.at") >= ordinal) {
        vr_ask_answer(ask, json_pack("{sO}", "passedBy", vr_json_at(run->notes, "overtaken.by")));
        return true;
    }
    vr_json_put(run->notes, "milestone", json_integer(ordinal));
    for (const GList *entry = run->tenant->pipelines; entry; entry = entry->next) {
        VrRun *other = entry->data;
        if (is_older_build(other, run))
            overtake(run, other, ordinal);
    }
    vr_ask_answer(ask, json_object());
    return true;
}

const VrAskKind vr_ask_milestone = {"milestone", pass_milestone};
