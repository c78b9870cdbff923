#include "groovy/objects/objects.h"

typedef struct {
    const VrValue *values;
    size_t count;
    size_t optional; /* how many parameters with defaults get an argument */
    bool packs;      /* the last parameter takes the rest as an array */
    int distance;
} Binding;

static bool is_variadic(const VrSyntax *parameters)
{
    const char *type = parameters->count ? parameters->children[parameters->count - 1]->type : NULL;
    return type && g_str_has_suffix(type, "[]");
}

static bool match(const VrSyntax *parameters, Binding *binding)
{
    size_t fixed = parameters->count - binding->packs, required = 0, next = 0;
    for (size_t i = 0; i < fixed; i++)
        required += !parameters->children[i]->count;
    if (binding->count < required || (binding->count > fixed && !binding->packs))
        return false;
    size_t optional = binding->optional = MIN(binding->count, fixed) - required;
    for (size_t i = 0; i < fixed; i++) {
        if (parameters->children[i]->count && !optional)
            continue;
        optional -= parameters->children[i]->count;
        int distance = vr_declared_distance(parameters->children[i], binding->values[next++]);
        if (distance < 0)
            return false;
        binding->distance += distance;
    }
    if (!binding->packs)
        return true;
    const VrSyntax *array = parameters->children[fixed];
    g_autofree char *type = g_strndup(array->type, strlen(array->type) - strlen("[]"));
    const VrSyntax item = {.type = type, .class = array->class};
    int farthest = 0;
    for (; next < binding->count; next++) {
        int distance = vr_declared_distance(&item, binding->values[next]);
        if (distance < 0)
            return false;
        farthest = MAX(farthest, distance);
    }
    binding->distance += farthest;
    return true;
}

static bool match_packing(const VrSyntax *parameters, Binding tried, Binding *binding)
{
    *binding = tried;
    if (match(parameters, binding))
        return true;
    *binding = (Binding){tried.values, tried.count, .packs = true, .distance = tried.distance + FIT_PACKED};
    return is_variadic(parameters) && match(parameters, binding);
}

/* A lone parameter may go without an argument, and a lone list is spread over several. */
static bool choose_binding(const VrSyntax *parameters, const VrValue *arguments, size_t count,
                           Binding *binding)
{
    static const VrValue nothing = {0};
    if (match_packing(parameters, (Binding){arguments, count}, binding))
        return true;
    if (!count)
        return parameters->count == 1 &&
               match_packing(parameters, (Binding){&nothing, 1, .distance = FIT_PADDED}, binding);
    if (count != 1 || arguments->variant != TYPE_LIST || vr_is_view_of_map(*arguments))
        return false;
    Binding spread = {vr_list_items(*arguments), vr_list_size(*arguments), .distance = FIT_SPREAD};
    return match_packing(parameters, spread, binding);
}

int vr_function_fit(const VrSyntax *function, const VrValue *arguments, size_t count)
{
    Binding binding;
    return choose_binding(function->children[0], arguments, count, &binding) ? binding.distance : -1;
}

static VrValue bind_parameters(VrGroovy *groovy, VrScope *scope, const VrSyntax *parameters, Binding binding)
{
    /* A default could change the list that is being spread. */
    if (binding.distance >= FIT_SPREAD) {
        const List *copy = vr_list_of(groovy, TYPE_LIST, binding.values, binding.count).pointer;
        if (!vr_groovy_spend(groovy, copy->count))
            return groovy->halted;
        binding.values = copy->items;
    }
    size_t next = 0;
    for (unsigned i = 0; i < parameters->count; i++) {
        const VrSyntax *parameter = parameters->children[i];
        VrValue value;
        if (binding.packs && i + 1 == parameters->count) {
            value = vr_list_of(groovy, TYPE_ARRAY, next < binding.count ? binding.values + next : NULL,
                               binding.count - next);
        } else if (parameter->count && !binding.optional) {
            value = TRY(vr_evaluate(groovy, scope, parameter->children[0]));
        } else {
            binding.optional -= parameter->count;
            value = next < binding.count ? binding.values[next++] : VR_NULL;
        }
        TRY(vr_scope_bind(groovy, scope, parameter->text, parameter, value));
    }
    return VR_NULL;
}

VrValue vr_function_call(VrGroovy *groovy, VrScope scope, const VrSyntax *function, const VrValue *arguments,
                         size_t count)
{
    const VrSyntax *parameters = function->children[0];
    bool has_it = parameters->kind == VR_SYNTAX_EMPTY;
    Binding binding = {0};
    if (has_it ? count > 1 : !choose_binding(parameters, arguments, count, &binding))
        return VR_MISSING;
    if (groovy->thread.call_depth >= VR_GROOVY_MAX_CALL_DEPTH)
        return vr_groovy_halt(groovy, "calls are nested more than %d deep", VR_GROOVY_MAX_CALL_DEPTH);
    vr_groovy_spend(groovy, parameters->count);

    Thread caller = groovy->thread;
    groovy->thread.deferred = VR_NULL; /* it is the caller's to throw */
    const Variable *mark = scope.variables;
    groovy->thread.call_depth++;
    groovy->thread.file = scope.class->source->file;
    VrValue result = has_it ? vr_scope_bind(groovy, &scope, "it", NULL, count ? *arguments : VR_NULL)
                            : bind_parameters(groovy, &scope, parameters, binding);
    if (!vr_thrown(result) && function->flags & VR_SYNTAX_CONSTRUCTOR)
        result = vr_constructor_begin(groovy, &scope, function);
    if (!vr_thrown(result))
        result = vr_evaluate(groovy, &scope, function->children[1]);
    vr_scope_unwind(groovy, &scope, mark);
    groovy->thread = caller;
    return vr_str_equal(function->type, "void") && !vr_thrown(result)
               ? VR_NULL
               : vr_declared_cast(groovy, function, TRY(result));
}
