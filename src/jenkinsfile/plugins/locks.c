/* lock, throttle and throttleJobProperty. The operator knows the team's resources and categories. */
#include "locks.h"

#include <string.h>

static json_t *want_of(const json_t *arguments)
{
    const char *label = vr_argument_text(arguments, "label"),
               *resource = vr_argument_text(arguments, "resource");
    if (label)
        return json_pack("{ss sI}", "label", label, "quantity",
                         (json_int_t)vr_json_int(arguments, "quantity"));
    return resource ? json_pack("{ss}", "resource", resource) : NULL;
}

static const char *describe_wants(VrFlow *flow, const json_t *wants)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const json_t *want;
    size_t i;
    json_array_foreach (wants, i, want) {
        g_string_append_printf(text, "%s%s%s", i ? ", " : "", vr_json_str(want, "label") ? "Label: " : "",
                               vr_json_str(want, "label") ?: vr_json_text(want, "resource"));
        if (vr_json_int(want, "quantity") > 0)
            g_string_append_printf(text, ", Quantity: %" PRId64, vr_json_int(want, "quantity"));
    }
    return vr_keep(flow, "%s", text->str);
}

/* The cell knows what a branch holds by this name, so nested blocks need different ones. */
static const char *next_name(VrFlow *flow)
{
    return vr_keep(flow, "wants:%s-%u", flow->branch->path, flow->branch->counter);
}

static void bind_names(VrStepCall *step, const json_t *names)
{
    const char *variable = vr_argument_text(step->arguments, "variable");
    g_autofree char *all = vr_json_join(names, ",");
    if (variable)
        vr_env_set(step->flow, &step->context, variable, all);
    for (size_t i = 0; variable && i < json_array_size(names); i++)
        vr_env_set(step->flow, &step->context, vr_keep(step->flow, "%s%zu", variable, i),
                   json_string_value(json_array_get(names, i)));
}

static VrValue run_lock(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    json_auto_t *wants = json_array(), *answer = NULL;
    const json_t *extra;
    size_t i;
    json_array_append_new(wants, want_of(step->arguments));
    json_array_foreach (json_object_get(step->arguments, "extra"), i, extra)
        json_array_append_new(wants, want_of(extra));
    bool is_plain = json_array_size(wants) <= 1 && !vr_json_str(json_array_get(wants, 0), "label");
    const char *shown = describe_wants(flow, wants), *name = is_plain ? shown : next_name(flow);
    json_t *request = json_pack(
        "{ss sb sb sO* sO*}", "resource", name, "skipIfLocked", vr_json_bool(step->arguments, "skipIfLocked"),
        "newestFirst", vr_json_bool(step->arguments, "inversePrecedence"), "wants", is_plain ? NULL : wants,
        "priority", json_object_get(step->arguments, "priority"));
    if (!is_plain && vr_str_equal(vr_json_str(step->arguments, "resourceSelectStrategy"), "RANDOM"))
        vr_json_put(request, "random", json_true());
    vr_say(flow, "Trying to acquire lock on [%s]", shown);
    vr_try(vr_acquire(flow, "lock", request, &answer));
    if (!vr_json_bool(answer, "held")) {
        vr_try(vr_branch_poll(flow));
        vr_say(flow, "[%s] is locked, skipping execution...", shown);
        return VR_NULL;
    }
    vr_say(flow, "Lock acquired on [%s]", shown);
    json_auto_t *names = is_plain ? json_pack("[s]", name) : json_incref(json_object_get(answer, "names"));
    bind_names(step, names);
    VrValue outcome = vr_step_body(step);
    vr_tidy(flow, "unlock", json_pack("{ss}", "resource", name));
    vr_say(flow, "Lock released on resource [%s]", shown);
    return outcome;
}

static bool check_want(const json_t *arguments, GError **error)
{
    if (vr_argument_text(arguments, "label") && vr_argument_text(arguments, "resource"))
        return vr_fail(error, VR_ERROR_INVALID, "give either \"resource\" or \"label\"");
    if (!json_object_get(arguments, "label") && !json_object_get(arguments, "resource") &&
        !json_object_get(arguments, "extra"))
        return vr_fail(error, VR_ERROR_INVALID, "give a \"resource\" or a \"label\"");
    return !vr_json_int(arguments, "priority") || !vr_json_bool(arguments, "inversePrecedence") ||
           vr_fail(error, VR_ERROR_INVALID, "give \"priority\" or \"inversePrecedence\", not both");
}

static void want_categories(json_t *wants, const json_t *categories, const char *node)
{
    for (size_t i = 0; i < json_array_size(categories); i++)
        json_array_append_new(wants,
                              json_pack("{sO ss*}", "category", json_array_get(categories, i), "node", node));
}

/* Steals @wants, and gives the name that releases them. */
static VrValue take(VrFlow *flow, json_t *wants)
{
    const char *name = next_name(flow);
    vr_try(vr_acquire(flow, "lock", json_pack("{ss so}", "resource", name, "wants", wants), NULL));
    return vr_value_string(flow->groovy, name);
}

VrValue vr_throttles_take(VrFlow *flow, const VrContext *context, const char *node)
{
    if (!vr_list_size(context->throttles))
        return VR_NULL;
    json_auto_t *categories = vr_value_to_json(flow->groovy, context->throttles);
    json_t *wants = json_array();
    want_categories(wants, categories, node);
    return take(flow, wants);
}

void vr_throttles_release(VrFlow *flow, VrValue taken)
{
    if (taken.kind == VR_VALUE_STRING)
        vr_tidy(flow, "unlock", json_pack("{ss}", "resource", vr_value_text(flow->groovy, taken)));
}

static VrValue run_throttle(VrStepCall *step)
{
    json_auto_t *categories = vr_list_size(step->context.throttles)
                                  ? vr_value_to_json(step->groovy, step->context.throttles)
                                  : json_array();
    json_array_extend(categories, json_object_get(step->arguments, "categories"));
    step->context.throttles = vr_value_from_json(step->groovy, categories);
    return vr_step_body(step);
}

/* A name that builds share if they have the same values for the parameters that count. */
static char *digest_of_parameters(VrFlow *flow, const json_t *property)
{
    json_auto_t *names = vr_split_list(vr_json_str(property, "paramsToUseForLimit"), ", \t\n");
    json_auto_t *values = vr_value_to_json(flow->groovy, flow->params);
    json_t *value;
    const char *name;
    void *next;
    json_object_foreach_safe (values, next, name, value) {
        if (json_array_size(names) && !vr_json_contains(names, name))
            json_object_del(values, name);
    }
    g_autofree char *text = vr_json_dump(values ?: json_null(), JSON_SORT_KEYS | JSON_ENCODE_ANY);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
}

VrValue vr_throttle_job(VrFlow *flow, const json_t *property)
{
    if (!vr_json_bool(property, "throttleEnabled") || flow->is_throttled)
        return VR_NULL;
    const char *job = vr_json_str(flow->start, "jobKey") ?: vr_json_text(flow->start, "job");
    json_t *wants = json_array();
    int64_t total = vr_json_int(property, "maxConcurrentTotal"),
            each = vr_json_int(property, "maxConcurrentPerNode");
    /* In Jenkins all pipelines run on one node, the controller, so a limit for each node is a total too. */
    if (vr_str_equal(vr_json_str(property, "throttleOption"), "category")) {
        want_categories(wants, json_object_get(property, "categories"), NULL);
        want_categories(wants, json_object_get(property, "categories"), "the controller");
    } else if (total > 0 || each > 0) {
        json_array_append_new(
            wants, json_pack("{ss+ sI}", "resource", "throttle of ", job, "capacity",
                             (json_int_t)(total > 0 && each > 0 ? MIN(total, each) : MAX(total, each))));
    }
    if (vr_json_bool(property, "limitOneJobWithMatchingParams")) {
        g_autofree char *digest = digest_of_parameters(flow, property);
        json_array_append_new(
            wants, json_pack("{ss}", "resource", vr_keep(flow, "%.200s with parameters %.16s", job, digest)));
    }
    vr_try(take(flow, wants));
    flow->is_throttled = true;
    return VR_NULL;
}

static const VrSymbol steps[] = {
    {"lock",
     "resource label quantity:int variable extra:[lock-resource] skipIfLocked:bool inversePrecedence:bool "
     "priority:int "
     "resourceSelectStrategy=SEQUENTIAL|RANDOM",
     VR_TAKES_BODY | VR_IS_OPTION, run_lock, check_want,
     VR_IGNORES({"reason", "a lock is shown by the run that holds it"})},
    {"throttle", "categories!:texts", VR_TAKES_BODY | VR_IS_OPTION, run_throttle},
    {0},
};
static const VrSymbol resources[] = {
    {"LockStepResource", "resource label quantity:int", VR_IS_PLAIN, .check = check_want}, {0}};
static const VrSymbol properties[] = {
    {"throttleJobProperty",
     "categories:texts throttleEnabled:bool throttleOption=project|category maxConcurrentTotal:int "
     "maxConcurrentPerNode:int limitOneJobWithMatchingParams:bool paramsToUseForLimit",
     .class = "ThrottleJobProperty", VR_IGNORES({"matrixOptions", "it is for freestyle matrix jobs"})},
    {0},
};

const VrFamily vr_lock_symbols[] = {{VR_STEPS, "step", steps},
                                    {"lock-resource", "lockable resource", resources, .is_directive = true},
                                    {"property", "job option", properties},
                                    {0}};
