#include "groovy/objects/objects.h"

static VrValue copy_of(VrGroovy *groovy, Closure closure)
{
    Closure *copy = vr_groovy_alloc(groovy, sizeof *copy);
    *copy = closure;
    return closure_value(copy);
}

VrValue vr_closure_new(VrGroovy *groovy, const VrScope *scope, const VrSyntax *syntax)
{
    return copy_of(
        groovy, (Closure){syntax, {scope->variables, scope->self, scope->class, scope->closure}, VR_MISSING});
}

VrValue vr_closure_native(VrGroovy *groovy, VrNativeFunction function, void *data)
{
    return copy_of(groovy, (Closure){.delegate = VR_MISSING, .function = function, .data = data, .arity = 1});
}

VrValue vr_closure_with_delegate(VrGroovy *groovy, VrValue closure, VrValue delegate, bool first)
{
    Closure copy = *(const Closure *)closure.pointer;
    copy.delegate = delegate;
    copy.strategy = first ? DELEGATE_FIRST : OWNER_FIRST;
    return copy_of(groovy, copy);
}

const VrSyntax *vr_closure_syntax(VrValue closure)
{
    return closure.kind == VR_VALUE_CLOSURE ? ((const Closure *)closure.pointer)->syntax : NULL;
}

VrScope *vr_closure_scope(VrValue closure)
{
    return vr_closure_syntax(closure) ? &((Closure *)closure.pointer)->scope : NULL;
}

size_t vr_closure_arity(VrValue value)
{
    const Closure *closure = value.pointer;
    const VrSyntax *parameters = closure->syntax ? closure->syntax->children[0] : NULL;
    return !parameters ? closure->arity : parameters->kind == VR_SYNTAX_EMPTY ? 1 : parameters->count;
}

static VrScope scope_inside(Closure *closure)
{
    return (VrScope){closure->scope.variables, closure->scope.self, closure->scope.class, closure};
}

VrValue vr_closure_call(VrGroovy *groovy, VrValue value, const VrValue *arguments, size_t count)
{
    VrInvocation call = {"call", arguments, count};
    if (!vr_groovy_may_nest(groovy, 0))
        return groovy->halted;
    if (value.kind != VR_VALUE_CLOSURE)
        return vr_groovy_invoke(groovy, value, &call);
    Closure *closure = value.pointer;
    VrValue result = closure->function
                         ? closure->function(groovy, closure->data, &call)
                         : vr_function_call(groovy, scope_inside(closure), closure->syntax, arguments, count);
    if (is_missing(result))
        return vr_throw(groovy, "MissingMethodException", "the closure's parameters do not fit %s",
                        vr_invocation_text(groovy, &call));
    return vr_groovy_spend(groovy, 0) ? result : groovy->halted;
}

VrValue vr_closure_apply(VrGroovy *groovy, VrValue closure, VrValue item)
{
    const Entry *entry = item.variant == TYPE_ENTRY && vr_closure_arity(closure) == 2 ? item.pointer : NULL;
    return entry ? vr_closure_call(groovy, closure, (VrValue[]){entry->key, entry->value}, 2)
                 : vr_closure_call(groovy, closure, &item, 1);
}

/* A closure that is made of other values. */
typedef struct {
    VrValue target, other;
    const char *name;
} Derived;

static VrValue derive(VrGroovy *groovy, VrNativeFunction function, Derived derived, size_t arity)
{
    Derived *data = vr_groovy_alloc(groovy, sizeof *data);
    *data = derived;
    VrValue closure = vr_closure_native(groovy, function, data);
    ((Closure *)closure.pointer)->arity = arity;
    return closure;
}

static VrValue call_pointer(VrGroovy *groovy, void *data, const VrInvocation *call)
{
    const Derived *pointer = data;
    return vr_invoke_named(groovy, pointer->target, pointer->name, call->arguments, call->count);
}

VrValue vr_closure_pointer(VrGroovy *groovy, VrValue object, const char *name)
{
    const Instance *instance = vr_instance_of(object);
    const GPtrArray *overloads = NULL;
    for (unsigned i = 0; instance && !overloads && i < instance->class->lineage->len; i++)
        overloads = g_hash_table_lookup(((const VrClass *)instance->class->lineage->pdata[i])->methods, name);
    size_t arity = !overloads;
    for (unsigned i = 0; overloads && i < overloads->len; i++)
        arity = MAX(arity, ((const Member *)overloads->pdata[i])->syntax->children[0]->count);
    return derive(groovy, call_pointer, (Derived){object, .name = name}, arity);
}

static VrValue call_composed(VrGroovy *groovy, void *data, const VrInvocation *call)
{
    const Derived *both = data;
    VrValue between = TRY(vr_closure_call(groovy, both->target, call->arguments, call->count));
    return vr_closure_call(groovy, both->other, &between, 1);
}

VrValue vr_closure_compose(VrGroovy *groovy, VrValue first, VrValue second)
{
    return derive(groovy, call_composed, (Derived){first, second}, vr_closure_arity(first));
}

static VrValue call_joined(VrGroovy *groovy, VrValue closure, VrValue left, VrValue right)
{
    const List *all = TRY(vr_operate(groovy, "+", left, right)).pointer;
    return vr_closure_call(groovy, closure, all->items, all->count);
}

static VrValue call_curried(VrGroovy *groovy, void *data, const VrInvocation *call)
{
    const Derived *curried = data;
    return call_joined(groovy, curried->target, curried->other,
                       vr_list_of(groovy, TYPE_LIST, call->arguments, call->count));
}

static VrValue call_right_curried(VrGroovy *groovy, void *data, const VrInvocation *call)
{
    const Derived *curried = data;
    return call_joined(groovy, curried->target, vr_list_of(groovy, TYPE_LIST, call->arguments, call->count),
                       curried->other);
}

static VrValue curry(VrGroovy *groovy, const Call *call)
{
    size_t arity = vr_closure_arity(call->self);
    return derive(groovy, call->variant ? call_right_curried : call_curried,
                  (Derived){copy_of(groovy, *(const Closure *)call->self.pointer),
                            vr_list_of(groovy, TYPE_LIST, call->at, call->count)},
                  arity - MIN(arity, call->count));
}

static VrValue call_closure(VrGroovy *groovy, const Call *call)
{
    return vr_closure_call(groovy, call->self, call->at, call->count);
}

static VrValue test(VrGroovy *groovy, const Call *call)
{
    return vr_value_boolean(vr_value_truth(TRY(call_closure(groovy, call))));
}

static VrValue give_argument(VrGroovy *groovy, void *data, const VrInvocation *call)
{
    return call->count > 1 ? VR_MISSING : call->count ? call->arguments[0] : VR_NULL;
}

static VrValue identity(VrGroovy *groovy, const Call *call)
{
    return vr_closure_native(groovy, give_argument, NULL);
}

static VrValue clone_closure(VrGroovy *groovy, const Call *call)
{
    return copy_of(groovy, *(const Closure *)call->self.pointer);
}

static VrValue get_owner(VrGroovy *groovy, const Call *call)
{
    const Closure *closure = call->self.pointer;
    return closure->has_owner       ? closure->owner
           : closure->scope.closure ? closure_value(closure->scope.closure)
                                    : closure->scope.self;
}

static VrValue get_this(VrGroovy *groovy, const Call *call)
{
    const Closure *closure = call->self.pointer;
    return closure->has_owner ? closure->this_object : closure->scope.self;
}

/* It takes a delegate, an owner and a `this`. With none of them it is dehydrate(). */
static VrValue rehydrate(VrGroovy *groovy, const Call *call)
{
    Closure copy = *(const Closure *)call->self.pointer;
    copy.delegate = call->at[0];
    copy.owner = call->at[1];
    copy.this_object = call->at[2];
    copy.has_owner = true;
    return copy_of(groovy, copy);
}

static VrValue call_memoized(VrGroovy *groovy, void *data, const VrInvocation *call)
{
    const Derived *memoized = data;
    VrValue key = vr_list_of(groovy, TYPE_LIST, call->arguments, call->count);
    const Slot *known = vr_map_find(memoized->other, key);
    if (known)
        return known->value;
    VrValue result = TRY(vr_closure_call(groovy, memoized->target, call->arguments, call->count));
    vr_map_set(groovy, memoized->other, key, result);
    return result;
}

static VrValue memoize(VrGroovy *groovy, const Call *call)
{
    return derive(groovy, call_memoized, (Derived){call->self, vr_map_new(groovy)},
                  vr_closure_arity(call->self));
}

static VrValue get_delegate(VrGroovy *groovy, const Call *call)
{
    const Closure *closure = call->self.pointer;
    return is_missing(closure->delegate) ? get_owner(groovy, call) : closure->delegate;
}

/* A curried closure hands its delegate and its strategy to its own copy of the one that it calls. */
static Closure *inner_of(const Closure *closure)
{
    bool is_curried = closure->function == call_curried || closure->function == call_right_curried;
    return is_curried ? ((const Derived *)closure->data)->target.pointer : NULL;
}

static VrValue set_delegate(VrGroovy *groovy, const Call *call)
{
    for (Closure *each = call->self.pointer; each; each = inner_of(each))
        each->delegate = call->at[0];
    return VR_NULL;
}

static VrValue get_strategy(VrGroovy *groovy, const Call *call)
{
    return vr_value_integer(((const Closure *)call->self.pointer)->strategy);
}

static VrValue set_strategy(VrGroovy *groovy, const Call *call)
{
    if (call->at[0].integer < OWNER_FIRST || call->at[0].integer > DELEGATE_ONLY)
        return vr_unsupported(groovy, "resolveStrategy %" PRId64, call->at[0].integer);
    for (Closure *each = call->self.pointer; each; each = inner_of(each))
        each->strategy = (int)call->at[0].integer;
    return VR_NULL;
}

static VrValue get_arity(VrGroovy *groovy, const Call *call)
{
    return vr_value_integer((int64_t)vr_closure_arity(call->self));
}

const Method vr_closure_methods[] = {
    {"call", "*", call_closure},
    {"doCall", "*", call_closure},
    {"apply", "o|o", call_closure},
    {"accept", "o|o", call_closure},
    {"compare", "oo", call_closure},
    {"get", "", call_closure},
    {"test", "o", test},
    {"run", "", call_closure},
    {"curry", "*", curry},
    {"rcurry", "*", curry, true},
    {"clone", "", clone_closure},
    {"getOwner", "", get_owner},
    {"getThisObject", "", get_this},
    {"rehydrate", "ooo", rehydrate},
    {"dehydrate", "", rehydrate},
    {"memoize", "", memoize},
    {"getDelegate", "", get_delegate},
    {"setDelegate", "o", set_delegate},
    {"getResolveStrategy", "", get_strategy},
    {"setResolveStrategy", "i", set_strategy},
    {"getMaximumNumberOfParameters", "", get_arity},
    {NULL},
};

const Method vr_closure_statics[] = {
    {"IDENTITY", NULL, identity},
    {"OWNER_FIRST", NULL, vr_method_constant, OWNER_FIRST},
    {"DELEGATE_FIRST", NULL, vr_method_constant, DELEGATE_FIRST},
    {"OWNER_ONLY", NULL, vr_method_constant, OWNER_ONLY},
    {"DELEGATE_ONLY", NULL, vr_method_constant, DELEGATE_ONLY},
    {NULL},
};
