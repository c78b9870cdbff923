/* Sorting, and the least, greatest and distinct items. A closure with two parameters compares, and one with a
 * single parameter gives the key. */
#include "groovy/methods.h"

typedef struct {
    VrValue item, key;
} Keyed;

typedef struct {
    VrGroovy *groovy;
    VrValue comparator; /* or null */
    Keyed *all;
    size_t count;
} Order;

static VrValue prepare(VrGroovy *groovy, const Call *call, Order *order)
{
    VrValue closure = call->count && call->at[call->count - 1].kind == VR_VALUE_CLOSURE
                          ? call->at[call->count - 1]
                          : VR_NULL;
    VrValue item, items = vr_list_copy(groovy, TYPE_LIST, vr_items_of(groovy, call->self));
    bool compares = !is_null(closure) && vr_closure_arity(closure) != 1;
    /* The second half is for merging. */
    *order = (Order){groovy, compares ? closure : VR_NULL,
                     vr_groovy_alloc(groovy, 2 * vr_list_size(items) * sizeof(Keyed))};
    vr_list_foreach (groovy, items, i, item) {
        VrValue key = item;
        if (!compares && !is_null(closure))
            key = TRY(vr_closure_call(groovy, closure, &item, 1));
        else if (!compares && call->self.kind == VR_VALUE_MAP)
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
    if (!is_null(order->comparator))
        return vr_type_cast(groovy, "int",
                            TRY(vr_closure_call(groovy, order->comparator, (VrValue[]){a->key, b->key}, 2)));
    VrValue result = vr_value_compare(groovy, a->key, b->key);
    /* Groovy would fall back on hash codes. */
    return vr_thrown(result)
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
        return vr_collection_like(groovy, call->self, items);
    if (!in_place || !is_one_of(call->self, changed_in_place))
        return call->self.variant == TYPE_ARRAY ? as_type(items, TYPE_ARRAY) : items;
    bool resizes = vr_list_size(items) != vr_list_size(call->self);
    vr_list_replace(groovy, TRY(vr_changeable(groovy, call->self, resizes)), items);
    return call->self;
}

static VrValue sort(VrGroovy *groovy, const Call *call)
{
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
    for (size_t i = 0; i < order.count; i++) {
        bool is_new = true;
        for (size_t k = 0; k < kept && is_new && vr_groovy_spend(groovy, 1); k++)
            is_new = is_null(order.comparator)
                         ? !vr_value_equal(groovy, order.all[k].key, order.all[i].key)
                         : TRY(compare(&order, &order.all[i], &order.all[k])).integer != 0;
        if (is_new)
            order.all[kept++] = order.all[i];
    }
    order.count = kept;
    return deliver(groovy, call, &order, ONLY(TYPE_LIST) | ONLY(TYPE_SET));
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
    {"sort", "|c", sort, true},     {"sort", "b|c", sort},      {"toSorted", "|c", sort},
    {"unique", "|c", unique, true}, {"unique", "b|c", unique},  {"toUnique", "|c", unique},
    {"max", "|c", extreme, 1},      {"min", "|c", extreme, -1}, {NULL},
};
