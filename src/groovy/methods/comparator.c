/* Comparators, which are closures of two parameters. */
#include "groovy/scope.h"
#include "tables.h"

typedef struct {
    VrValue first; /* a comparator that decides unless it finds them equal, or null */
    VrValue key;   /* a closure that gives what to compare, or null */
    VrValue comparator;
    bool is_reversed, ignores_case;
} Chain;

static VrValue compare_by_chain(VrGroovy *groovy, void *data, const VrInvocation *call)
{
    const Chain *chain = data;
    if (call->count != 2)
        return VR_MISSING;
    VrValue a = call->arguments[chain->is_reversed], b = call->arguments[!chain->is_reversed];
    VrValue order = is_null(chain->first) ? VR_NULL : TRY(vr_compare_as_java(groovy, chain->first, a, b));
    if (order.integer)
        return order;
    if (!is_null(chain->key)) {
        a = TRY(vr_closure_call(groovy, chain->key, &a, 1));
        b = TRY(vr_closure_call(groovy, chain->key, &b, 1));
    }
    return chain->ignores_case ? vr_invoke_named(groovy, a, "compareToIgnoreCase", &b, 1)
                               : vr_compare_as_java(groovy, chain->comparator, a, b);
}

static VrValue comparator_of(VrGroovy *groovy, Chain chain)
{
    Chain *copy = vr_groovy_alloc(groovy, sizeof *copy);
    *copy = chain;
    VrValue closure = vr_closure_native(groovy, compare_by_chain, copy);
    ((Closure *)closure.pointer)->arity = 2;
    return closure;
}

VrValue vr_case_insensitive_order(VrGroovy *groovy, const Call *call)
{
    return comparator_of(groovy, (Chain){.ignores_case = true});
}

VrValue vr_reverse_order(VrGroovy *groovy, const Call *call)
{
    return comparator_of(groovy, (Chain){.comparator = call->at[0], .is_reversed = true});
}

static VrValue comparing(VrGroovy *groovy, const Call *call)
{
    return comparator_of(groovy, (Chain){.key = call->at[0], .comparator = call->at[1]});
}

static VrValue reversed(VrGroovy *groovy, const Call *call)
{
    return comparator_of(groovy, (Chain){.comparator = call->self, .is_reversed = true});
}

static VrValue then_comparing(VrGroovy *groovy, const Call *call)
{
    bool is_key = vr_closure_arity(call->at[0]) == 1;
    return comparator_of(groovy, (Chain){call->self, is_key ? call->at[0] : VR_NULL, call->at[is_key]});
}

static VrValue compare(VrGroovy *groovy, const Call *call)
{
    return vr_compare_as_java(groovy, call->self, call->at[0], call->at[1]);
}

static VrValue apply(VrGroovy *groovy, const Call *call)
{
    return vr_closure_call(groovy, call->self, call->at, call->count);
}

const Method vr_comparator_methods[] = {
    {"compare", "oo", compare},
    {"reversed", "", reversed},
    {"thenComparing", "c|k", then_comparing},
    {"apply", "o|o", apply},
    {NULL},
};

static const Method statics[] = {
    {"naturalOrder", "", comparing},  {"reverseOrder", "", vr_reverse_order}, {"comparing", "c|k", comparing},
    {"comparingInt", "c", comparing}, {"comparingLong", "c", comparing},      {NULL},
};

const Class vr_comparator_classes[] = {
    {"Comparator", "java.util", 0, TYPE_CLOSURE, statics},
    {NULL},
};
