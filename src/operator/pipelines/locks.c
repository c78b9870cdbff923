/* How a team's pipelines keep out of each other's way: locks, throttles and milestones.
 *
 * A lock's request has "wants", each of which is some of a set of names. It gets them all at once, or waits.
 * A throttle is such a set, with a name for each build that it admits. */
#include "pipelines_private.h"
#include "varroa/base/text.h"
#include "varroa/model/label_expr.h"

#define MAX_WANTS 16
#define MAX_SLOTS 1000

static const char *resource_of(const VrStepRequest *step_request)
{
    return vr_json_text(step_request->request, "resource");
}

static bool has_label(const void *resource, const char *label)
{
    return vr_json_contains(json_object_get(resource, "labels"), label);
}

static const json_t *team_setting(const VrStepRequest *step_request, const char *name)
{
    const VrRun *run = step_request->run;
    return json_object_get(
        vr_json_at(vr_registry_get(run->op, &vr_kind_team, NULL, run->demand.team), "spec.pipelines"), name);
}

static bool list_labelled(const VrStepRequest *step_request, const json_t *want, json_t *set, GError **error)
{
    const char *label = vr_json_text(want, "label");
    g_autoptr(VrLabelExpr) expression = vr_label_expr_parse(label, NULL);
    json_t *names = json_object_get(set, "names"), *resource;
    size_t i;
    json_array_foreach (team_setting(step_request, "resources"), i, resource) {
        if (expression ? vr_label_expr_matches(expression, has_label, resource) : has_label(resource, label))
            json_array_append(names, json_object_get(resource, "name"));
    }
    json_int_t count = (json_int_t)json_array_size(names), quantity = vr_json_int(want, "quantity");
    vr_json_put(set, "count", json_integer(quantity > 0 ? quantity : count));
    return (count > 0 && count >= quantity) ||
           vr_fail(error, VR_ERROR_NOT_FOUND,
                   "the team has %" JSON_INTEGER_FORMAT
                   " resources with the label \"%.200s\", which is too few; "
                   "ask an admin to add them to spec.pipelines.resources of the Team %s",
                   count, label, step_request->run->demand.team);
}

static void list_slots(const char *name, const char *node, int64_t count, json_t *set)
{
    for (int64_t i = 1; i <= MIN(count, MAX_SLOTS); i++)
        json_array_append_new(
            json_object_get(set, "names"),
            json_sprintf("%s%s%.255s, place %" G_GINT64_FORMAT, name, node ? " on " : "", node ?: "", i));
    vr_json_put(set, "count", json_integer(count > 0));
}

static bool list_throttled(const VrStepRequest *step_request, const json_t *want, json_t *set, GError **error)
{
    const char *name = vr_json_text(want, "category"), *node = vr_json_str(want, "node");
    const json_t *category;
    size_t i;
    json_array_foreach (team_setting(step_request, "throttles"), i, category) {
        if (!vr_str_equal(vr_json_str(category, "name"), name))
            continue;
        g_autofree char *shown = g_strconcat("throttle:", name, NULL);
        list_slots(shown, node, vr_json_int(category, node ? "maxPerNode" : "maxTotal"), set);
        return true;
    }
    return vr_fail(error, VR_ERROR_NOT_FOUND,
                   "the team has no throttle category \"%.200s\"; ask an admin to add it to "
                   "spec.pipelines.throttles of the Team %s",
                   name, step_request->run->demand.team);
}

static bool list_names(const VrStepRequest *step_request, const json_t *want, json_t *set, GError **error)
{
    const char *name = vr_json_text(want, "resource");
    if (vr_json_at(want, "label"))
        return list_labelled(step_request, want, set, error);
    if (vr_json_at(want, "category"))
        return list_throttled(step_request, want, set, error);
    if (!*name || strlen(name) > 255)
        return vr_fail(error, VR_ERROR_INVALID, "a lock's name is 1 to 255 bytes");
    if (vr_json_at(want, "capacity"))
        list_slots(name, NULL, vr_json_int(want, "capacity"), set);
    else
        json_array_append_new(json_object_get(set, "names"), json_string(name));
    return true;
}

/* [{"names", "count"}], as the Team is now. The smallest sets come first, so that a name which one of them
 * needs is not taken for a larger one. */
static json_t *sets_of(const VrStepRequest *step_request, GError **error)
{
    json_auto_t *wants = json_incref(json_object_get(step_request->request, "wants"))
                             ?: json_pack("[{ss}]", "resource", resource_of(step_request));
    json_auto_t *sets = json_array();
    if (json_array_size(wants) > MAX_WANTS) {
        vr_fail(error, VR_ERROR_INVALID, "a lock may name at most %d resources and labels", MAX_WANTS);
        return NULL;
    }
    for (size_t i = 0; i < json_array_size(wants); i++) {
        json_auto_t *set = json_pack("{s[] si}", "names", "count", 1);
        if (!list_names(step_request, json_array_get(wants, i), set, error))
            return NULL;
        size_t at = json_array_size(sets);
        while (at > 0 && json_array_size(vr_json_at(json_array_get(sets, at - 1), "names")) >
                             json_array_size(vr_json_at(set, "names")))
            at--;
        json_array_insert(sets, at, set);
    }
    return json_incref(sets);
}

static void note_held(GHashTable *holders, const VrStepRequest *holder)
{
    const json_t *names = vr_json_at(holder->record, "answer.value.names");
    if (!names && vr_json_bool(holder->record, "answer.value.held"))
        g_hash_table_insert(holders, (char *)resource_of(holder), (void *)holder);
    for (size_t i = 0; i < json_array_size(names); i++)
        g_hash_table_insert(holders, (char *)json_string_value(json_array_get(names, i)), (void *)holder);
}

/* From each name that is held to its step request. */
static GHashTable *holders_in(const VrTenant *tenant)
{
    GHashTable *holders = g_hash_table_new(g_str_hash, g_str_equal);
    for (const GList *entry = tenant->pipelines->lockers; entry; entry = entry->next)
        note_held(holders, entry->data);
    return holders;
}

/* The names that it can have now, or NULL. */
static json_t *choose(const VrStepRequest *step_request, const json_t *sets, GHashTable *holders)
{
    json_auto_t *chosen = json_array();
    const json_t *set;
    size_t i;
    json_array_foreach (sets, i, set) {
        const json_t *names = json_object_get(set, "names");
        size_t size = json_array_size(names);
        size_t first = vr_json_bool(step_request->request, "random") ? g_random_int() % MAX(size, 1) : 0;
        int64_t missing = vr_json_int(set, "count");
        for (size_t j = 0; j < size && missing > 0; j++) {
            json_t *name = json_array_get(names, (first + j) % size);
            if (g_hash_table_contains(holders, json_string_value(name)))
                continue;
            /* A resource that it names is also one of those with its label. */
            if (!vr_json_contains(chosen, json_string_value(name)))
                json_array_append(chosen, name);
            missing--;
        }
        if (missing > 0)
            return NULL;
    }
    return json_incref(chosen);
}

static bool try_to_grant(VrStepRequest *step_request, const json_t *sets, GHashTable *holders)
{
    json_auto_t *names = choose(step_request, sets, holders);
    if (!names)
        return false;
    vr_step_request_answer(step_request,
                           json_pack("{sb sO*}", "held", true, "names",
                                     json_object_get(step_request->request, "wants") ? names : NULL));
    note_held(holders, step_request);
    return true;
}

/* The first name that it could use and that @holders has. */
static const char *held_against(const VrStepRequest *waiter, GHashTable *holders)
{
    json_auto_t *sets = waiter->answered ? NULL : sets_of(waiter, NULL);
    for (size_t i = 0; i < json_array_size(sets); i++) {
        const json_t *names = vr_json_at(json_array_get(sets, i), "names");
        for (size_t j = 0; j < json_array_size(names); j++) {
            void *name;
            if (g_hash_table_lookup_extended(holders, json_string_value(json_array_get(names, j)), &name,
                                             NULL))
                return name;
        }
    }
    return NULL;
}

static bool is_older_build(const VrRun *run, const VrRun *than)
{
    return run->status.number < than->status.number &&
           vr_str_equal(vr_run_job_key(run), vr_run_job_key(than));
}

static void supersede_others(const VrStepRequest *step_request)
{
    for (GList *entry = step_request->run->tenant->pipelines->lockers; entry; entry = entry->next) {
        const VrStepRequest *other = entry->data;
        if (vr_str_equal(resource_of(other), resource_of(step_request)) &&
            is_older_build(other->run, step_request->run))
            vr_run_supersede(other->run, step_request->run);
    }
}

/* The list has those that wait in the order of their turns. */
static void enqueue(VrStepRequest *step_request)
{
    VrTenant *tenant = step_request->run->tenant;
    GList *later = tenant->pipelines->lockers;
    int64_t priority = vr_json_int(step_request->request, "priority");
    while (later && !vr_json_bool(step_request->request, "newestFirst") &&
           (((VrStepRequest *)later->data)->answered ||
            vr_json_int(((VrStepRequest *)later->data)->request, "priority") >= priority))
        later = later->next;
    tenant->pipelines->lockers = g_list_insert_before(tenant->pipelines->lockers, later, step_request);
    tenant->changed |= tenant->pipelines->returning.length > 0;
}

static bool lock(VrStepRequest *step_request, GError **error)
{
    json_auto_t *sets = sets_of(step_request, error);
    if (!sets)
        return false;
    if (vr_json_bool(step_request->request, "supersede"))
        supersede_others(step_request);
    g_autoptr(GHashTable) holders = holders_in(step_request->run->tenant);
    json_auto_t *available = choose(step_request, sets, holders);
    if (!available && vr_json_bool(step_request->request, "skipIfLocked")) {
        vr_step_request_answer(step_request, json_pack("{sb}", "held", false));
        return true;
    }
    enqueue(step_request);
    if (!try_to_grant(step_request, sets, holders))
        vr_step_request_note_wait(step_request);
    return true;
}

static void unlock(VrStepRequest *step_request)
{
    VrTenant *tenant = step_request->run->tenant;
    tenant->pipelines->lockers = g_list_remove(tenant->pipelines->lockers, step_request);
    tenant->changed |= tenant->pipelines->returning.length > 0;
    if (!vr_json_bool(step_request->record, "answer.value.held"))
        return;
    g_autoptr(GHashTable) holders = holders_in(tenant);
    for (const GList *entry = tenant->pipelines->lockers; entry; entry = entry->next) {
        VrStepRequest *waiter = entry->data;
        bool is_plain = !json_object_get(waiter->request, "wants");
        if (waiter->answered || (is_plain && g_hash_table_contains(holders, resource_of(waiter))))
            continue;
        g_autoptr(GError) error = NULL;
        json_auto_t *sets = sets_of(waiter, &error);
        if (sets)
            try_to_grant(waiter, sets, holders);
        else
            vr_step_request_fail(waiter, error->message);
    }
}

static VrWaitReason explain_lock(const VrStepRequest *step_request, bool advise)
{
    g_autoptr(GHashTable) holders = step_request->answered ? NULL : holders_in(step_request->run->tenant);
    const char *name = held_against(step_request, holders);
    if (!name)
        return (VrWaitReason){0};
    const VrRun *holder = ((VrStepRequest *)g_hash_table_lookup(holders, name))->run;
    return (VrWaitReason){
        "Locked",
        g_strdup_printf("the lock \"%s\" is held by %s #%" G_GINT64_FORMAT, name, holder->status.job,
                        holder->status.number),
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
    g_autoptr(GHashTable) holders = g_hash_table_new(g_str_hash, g_str_equal);
    const VrStepRequest *held;
    vr_table_foreach (run->pipeline->step_requests, held) {
        if (held->kind == &vr_step_request_lock)
            note_held(holders, held);
    }
    const GList *entry = g_hash_table_size(holders) ? run->tenant->pipelines->lockers : NULL;
    for (; entry; entry = entry->next) {
        const VrStepRequest *other = entry->data;
        if (other->run != run && held_against(other, holders))
            g_ptr_array_add(waiters, other->run);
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
