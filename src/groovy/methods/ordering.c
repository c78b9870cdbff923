/* Sorting, and the least, greatest and distinct items. A closure with two parameters compares, and one with a
 * single parameter gives the key. */
#include "tables.h"

typedef struct {
    VrValue item, key;
} Keyed;

typedef struct {
    VrGroovy *groovy;
    VrValue comparator; /* or null */
    Keyed *all;
    size_t count;
    bool is_java; /* with no comparator, it takes neither null nor a mixture */
} Order;

static VrValue prepare(VrGroovy *groovy, const Call *call, Order *order)
{
    VrValue closure = last_argument(call).kind == VR_VALUE_BOOLEAN ? VR_NULL : last_argument(call);
    VrValue item, items = vr_list_copy(groovy, TYPE_LIST, vr_items_of(groovy, call->self));
    bool compares = closure.kind == VR_VALUE_OBJECT || (!is_null(closure) && vr_closure_arity(closure) != 1);
    /* A map is sorted by its keys if it is given a Comparator, and by its entries for a closure. */
    bool by_key = compares ? !vr_closure_syntax(closure) : is_null(closure);
    /* The second half is for merging. */
    *order = (Order){groovy, compares ? closure : VR_NULL,
                     vr_groovy_alloc(groovy, 2 * vr_list_size(items) * sizeof(Keyed))};
    vr_list_foreach (groovy, items, i, item) {
        VrValue key = item;
        if (!compares && !is_null(closure))
            key = TRY(vr_closure_call(groovy, closure, &item, 1));
        else if (by_key && call->self.kind == VR_VALUE_MAP)
            key = ((const Entry *)item.pointer)->key;
        order->all[order->count++] = (Keyed){item, key};
    }
    return VR_NULL;
}

static VrValue compare(const Order *order, const Keyed *a, const Keyed *b)
{
    VrGroovy *groovy = order->groovy;
    if (!vr_groovy_spend(groovy, 1))
        return groovy->halted;
    if (!is_null(order->comparator) || order->is_java)
        return vr_compare_as_java(groovy, order->comparator, a->key, b->key);
    VrValue result = vr_value_compare(groovy, a->key, b->key);
    /* Groovy would fall back on hash codes. */
    return vr_thrown(result) &&
                   (a->key.kind != VR_VALUE_OBJECT || vr_exception_is(result, "GroovyRuntimeException"))
               ? vr_unsupported(groovy, "ordering %s and %s", vr_value_class(a->key), vr_value_class(b->key))
               : result;
}

static VrValue merge_sort(const Order *order, Keyed *part, size_t count)
{
    if (count < 2)
        return VR_NULL;
    size_t half = count / 2, left = 0, right = half;
    Keyed *merged = order->all + order->count;
    TRY(merge_sort(order, part, half));
    TRY(merge_sort(order, part + half, count - half));
    for (size_t i = 0; i < count; i++) {
        bool takes_right =
            left == half || (right < count && TRY(compare(order, &part[right], &part[left])).integer < 0);
        merged[i] = part[takes_right ? right++ : left++];
    }
    memcpy(part, merged, count * sizeof *part);
    return VR_NULL;
}

/* The variant says whether it changes the list itself, unless a first argument says so. */
static VrValue deliver(VrGroovy *groovy, const Call *call, const Order *order, Types changed_in_place)
{
    bool in_place = call->at[0].kind == VR_VALUE_BOOLEAN ? call->at[0].boolean : call->variant;
    VrValue items = vr_list_new(groovy);
    for (size_t i = 0; i < order->count; i++)
        vr_list_add(groovy, items, order->all[i].item);
    if (call->self.kind == VR_VALUE_MAP)
        return vr_collection_operate(groovy, "+", vr_map_new(groovy), items);
    if (!in_place || !is_one_of(call->self, changed_in_place))
        return call->self.variant == TYPE_ARRAY ? as_type(items, TYPE_ARRAY) : items;
    bool resizes = vr_list_size(items) != vr_list_size(call->self);
    vr_list_replace(groovy, TRY(vr_changeable(groovy, call->self, resizes)), items);
    return call->self;
}

VrValue vr_sorted_as_java(VrGroovy *groovy, VrValue items, VrValue comparator)
{
    Order order;
    Call call = {vr_list_copy(groovy, TYPE_LIST, items), &VR_NULL};
    TRY(prepare(groovy, &call, &order));
    order.comparator = comparator;
    order.is_java = true;
    TRY(merge_sort(&order, order.all, order.count));
    return deliver(groovy, &call, &order, 0);
}

static VrValue sort(VrGroovy *groovy, const Call *call)
{
    VrValue by = last_argument(call);
    bool is_comparator = by.kind == VR_VALUE_OBJECT ||
                         (by.kind == VR_VALUE_CLOSURE && !vr_closure_syntax(by) && vr_closure_arity(by) == 2);
    if (call->self.kind == VR_VALUE_MAP && call->variant && (!call->count || is_comparator)) {
        VrValue sorted = vr_collection_new(groovy, vr_class_row(vr_class_named("TreeMap")), by);
        vr_map_set_all(groovy, sorted, call->self);
        return sorted;
    }
    Order order;
    TRY(prepare(groovy, call, &order));
    TRY(merge_sort(&order, order.all, order.count));
    if (vr_is_view_of_map(call->self))
        return deliver(groovy, call, &order, 0);
    /* An array that is sorted with a closure is copied first. */
    return deliver(groovy, call, &order,
                   ONLY(TYPE_LIST) | (call->at[0].kind == VR_VALUE_CLOSURE ? 0 : ONLY(TYPE_ARRAY)));
}

static VrValue unique(VrGroovy *groovy, const Call *call)
{
    Order order;
    size_t kept = 0;
    TRY(prepare(groovy, call, &order));
    VrValue seen = vr_index_new(groovy, VR_NULL, false);
    for (size_t i = 0; i < order.count; i++) {
        if (is_null(order.comparator))
            vr_map_set(groovy, seen, order.all[i].key, VR_NULL);
        bool is_new = !is_null(order.comparator) || vr_map_size(seen) > kept;
        for (size_t k = 0; !is_null(order.comparator) && k < kept && is_new; k++)
            is_new = TRY(compare(&order, &order.all[i], &order.all[k])).integer != 0;
        if (is_new)
            order.all[kept++] = order.all[i];
    }
    order.count = kept;
    VrValue result = TRY(deliver(groovy, call, &order, ONLY(TYPE_LIST) | ONLY(TYPE_SET)));
    return result.variant == TYPE_LIST && !call->variant && !call->count
               ? vr_collection_like(groovy, call->self, result)
               : result;
}

/* The variant is the sign of a comparison that a better item wins. Without a closure, nulls are passed over.
 */
static VrValue extreme(VrGroovy *groovy, const Call *call)
{
    Order order;
    const Keyed *best = NULL;
    TRY(prepare(groovy, call, &order));
    for (const Keyed *next = order.all; next < order.all + order.count; next++)
        if ((call->count || !is_null(next->item)) &&
            (!best || TRY(compare(&order, next, best)).integer * call->variant > 0))
            best = next;
    return best ? best->item : VR_NULL;
}

const Method vr_ordering_methods[] = {
    {"sort", "|k", sort, true},     {"sort", "b|k", sort},      {"toSorted", "|k", sort},
    {"unique", "|k", unique, true}, {"unique", "b|k", unique},  {"toUnique", "|k", unique},
    {"max", "|k", extreme, 1},      {"min", "|k", extreme, -1}, {NULL},
};
