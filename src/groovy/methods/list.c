/* What reads a list, set, array or range. */
#include "tables.h"

static VrValue size(VrGroovy *groovy, const Call *call)
{
    return vr_value_integer((int64_t)vr_list_size(call->self));
}

static VrValue is_empty(VrGroovy *groovy, const Call *call)
{
    return vr_value_boolean(!vr_list_size(call->self));
}

VrValue vr_list_index(VrGroovy *groovy, VrValue index, size_t size)
{
    if (index.integer >= 0 && (uint64_t)index.integer < size)
        return index;
    return vr_throw(groovy, "IndexOutOfBoundsException", "Index %" PRId64 " out of bounds for length %zu",
                    index.integer, size);
}

static VrValue get(VrGroovy *groovy, const Call *call)
{
    return vr_list_at(groovy, call->self,
                      TRY(vr_list_index(groovy, call->at[0], vr_list_size(call->self))).integer);
}

static VrValue end_item(VrGroovy *groovy, const Call *call)
{
    size_t count = vr_list_size(call->self);
    return count ? vr_list_at(groovy, call->self, call->variant & CUT_RIGHT ? count - 1 : 0)
                 : vr_throw(groovy, "NoSuchElementException", "the list is empty");
}

static VrValue part_of(VrGroovy *groovy, VrValue list, int64_t from, int64_t to)
{
    VrValue part = vr_list_new(groovy);
    for (; from < to && vr_groovy_spend(groovy, 1); from++)
        vr_list_add(groovy, part, vr_list_at(groovy, list, from));
    return part;
}

void vr_cut_bounds(const Call *call, int64_t size, int64_t *from, int64_t *to)
{
    int64_t count = CLAMP(call->count ? call->at[0].integer : 1, 0, size);
    int64_t edge = call->variant & CUT_RIGHT ? size - count : count;
    bool keeps_start = !(call->variant & CUT_TAKES) != !(call->variant & CUT_RIGHT);
    *from = keeps_start ? 0 : edge;
    *to = keeps_start ? edge : size;
}

VrValue vr_method_cut(VrGroovy *groovy, const Call *call)
{
    int64_t from, to;
    if (!call->count)
        TRY(end_item(groovy, call));
    VrValue items = vr_items_of(groovy, call->self);
    vr_cut_bounds(call, (int64_t)vr_list_size(items), &from, &to);
    VrValue part = part_of(groovy, items, from, to);
    return call->self.variant == TYPE_ARRAY ? as_type(part, TYPE_ARRAY)
                                            : vr_collection_like(groovy, call->self, part);
}

static VrValue sub_list(VrGroovy *groovy, const Call *call)
{
    if (call->self.variant == TYPE_SET || vr_is_view_of_map(call->self))
        return VR_MISSING;
    int64_t to = TRY(vr_list_index(groovy, call->at[1], vr_list_size(call->self) + 1)).integer;
    int64_t from = TRY(vr_list_index(groovy, call->at[0], to + 1)).integer;
    return call->self.kind == VR_VALUE_RANGE
               ? vr_view_immutable(groovy, part_of(groovy, call->self, from, to))
               : vr_view_part(groovy, call->self, from, to);
}

static VrValue contains(VrGroovy *groovy, const Call *call)
{
    return vr_value_is_case(groovy, call->self, call->at[0]);
}

static VrValue contains_all(VrGroovy *groovy, const Call *call)
{
    VrValue item, index = call->self.variant == TYPE_LIST ? vr_index_new(groovy, call->self, true) : VR_NULL;
    vr_list_foreach (groovy, call->at[0], i, item)
        if (is_null(index) ? !vr_value_is_case(groovy, call->self, item).boolean : !vr_map_find(index, item))
            return vr_value_boolean(false);
    return vr_value_boolean(true);
}

static VrValue index_of(VrGroovy *groovy, const Call *call)
{
    return vr_value_integer(vr_list_find(groovy, call->self, call->at[0], true));
}

static VrValue reversed(VrGroovy *groovy, VrValue list)
{
    VrValue result = vr_list_new(groovy);
    for (size_t left = vr_list_size(list); left > 0 && vr_groovy_spend(groovy, 1); left--)
        vr_list_add(groovy, result, vr_list_at(groovy, list, left - 1));
    return result;
}

static VrValue last_index_of(VrGroovy *groovy, const Call *call)
{
    int64_t index = vr_list_find(groovy, reversed(groovy, call->self), call->at[0], true);
    return vr_value_integer(index < 0 ? -1 : (int64_t)vr_list_size(call->self) - 1 - index);
}

static VrValue reverse(VrGroovy *groovy, const Call *call)
{
    VrValue result = reversed(groovy, call->self);
    if (!call->at[0].boolean)
        return call->self.variant == TYPE_ARRAY ? as_type(result, TYPE_ARRAY) : result;
    vr_list_replace(groovy, TRY(vr_changeable(groovy, call->self, false)), result);
    return call->self;
}

static VrValue count_equal(VrGroovy *groovy, const Call *call)
{
    VrValue item;
    int64_t found = 0;
    if (call->at[0].kind == VR_VALUE_CLOSURE)
        return VR_MISSING;
    vr_list_foreach (groovy, call->self, i, item)
        found += vr_value_equal(groovy, item, call->at[0]);
    return vr_value_integer(found);
}

static VrValue join(VrGroovy *groovy, const Call *call)
{
    VrValue item;
    Buffer buffer = {groovy};
    vr_list_foreach (groovy, call->self, i, item) {
        if (i && call->count)
            vr_buffer_add_value(&buffer, call->at[0]);
        vr_buffer_add_value(&buffer, item);
    }
    return vr_buffer_finish(&buffer);
}

static VrValue sum(VrGroovy *groovy, const Call *call)
{
    bool maps = call->count && call->at[call->count - 1].kind == VR_VALUE_CLOSURE;
    VrValue item, total = call->count > maps ? call->at[0] : VR_MISSING;
    vr_list_foreach (groovy, call->self, i, item) {
        VrValue term = maps ? TRY(vr_closure_apply(groovy, call->at[call->count - 1], item)) : item;
        total = is_missing(total) ? term : TRY(vr_operate(groovy, "+", total, term));
    }
    return is_missing(total) ? VR_NULL : total;
}

static void flatten_into(VrGroovy *groovy, VrValue flat, VrValue list, unsigned depth)
{
    VrValue item;
    vr_list_foreach (groovy, list, i, item) {
        if (!is_one_of(item, SEQUENCES))
            vr_list_add(groovy, flat, item);
        else if (vr_groovy_may_nest(groovy, depth))
            flatten_into(groovy, flat, item, depth + 1);
    }
}

/* An item that the closure turns into another list is flattened in turn. */
static VrValue flatten_by(VrGroovy *groovy, VrValue flat, VrValue list, VrValue closure, unsigned depth)
{
    VrValue item;
    if (!vr_groovy_may_nest(groovy, depth))
        return groovy->halted;
    vr_list_foreach (groovy, list, i, item) {
        VrValue result = is_one_of(item, SEQUENCES) ? item : TRY(vr_closure_call(groovy, closure, &item, 1));
        bool is_itself =
            vr_list_size(result) == 1 && vr_value_equals(groovy, vr_list_at(groovy, result, 0), item);
        if (is_one_of(result, SEQUENCES) && !is_itself)
            TRY(flatten_by(groovy, flat, result, closure, depth + 1));
        else
            vr_list_add(groovy, flat, is_itself ? item : result);
    }
    return flat;
}

static VrValue flatten(VrGroovy *groovy, const Call *call)
{
    VrValue flat = vr_collection_like(groovy, call->self, vr_list_new(groovy));
    if (call->count)
        return flatten_by(groovy, flat, call->self, call->at[0], 1);
    flatten_into(groovy, flat, call->self, 1);
    return flat;
}

static VrValue convert(VrGroovy *groovy, const Call *call)
{
    if (call->variant != TYPE_SET)
        return call->variant ? vr_list_copy(groovy, call->variant, call->self)
                             : vr_collection_clone(groovy, call->self);
    VrValue set = vr_collection_named(groovy, "HashSet");
    vr_map_presize(vr_set_members(set), vr_list_size(call->self));
    vr_list_add_all(groovy, set, call->self);
    return set;
}

static VrValue plus_at(VrGroovy *groovy, const Call *call)
{
    VrValue sum = vr_list_copy(groovy, TYPE_LIST, call->self);
    TRY(vr_invoke_named(groovy, sum, "addAll", call->at, 2));
    return sum;
}

static VrValue pair_item(VrGroovy *groovy, const Call *call)
{
    return vr_is_a(call->self, "Tuple2") ? vr_list_at(groovy, call->self, call->variant) : VR_MISSING;
}

static VrValue as_list(VrGroovy *groovy, const Call *call)
{
    return vr_type_convert(groovy, "List", call->self);
}

static VrValue as_immutable(VrGroovy *groovy, const Call *call)
{
    return vr_view_immutable(groovy, call->self);
}

/* Groovy walks the smaller of the two. With the variant, it is disjoint(). */
static VrValue intersect(VrGroovy *groovy, const Call *call)
{
    bool swaps = vr_list_size(call->self) < vr_list_size(call->at[0]);
    VrValue walked = swaps ? call->self : call->at[0], searched = swaps ? call->at[0] : call->self;
    VrValue item, shared = vr_collection_like(groovy, searched, vr_list_new(groovy));
    VrValue index = vr_index_new(groovy, searched, false);
    vr_list_foreach (groovy, walked, i, item)
        if (vr_map_find(index, item))
            vr_list_add(groovy, shared, item);
    return call->variant ? vr_value_boolean(!vr_list_size(shared)) : shared;
}

/* With the variant, it is a map from each index. */
static VrValue with_index(VrGroovy *groovy, const Call *call)
{
    VrValue item, result = call->variant ? vr_map_new(groovy) : vr_list_new(groovy);
    vr_list_foreach (groovy, call->self, i, item) {
        VrValue index = vr_value_integer((int32_t)call->at[0].integer + (int64_t)i);
        if (call->variant)
            vr_map_set(groovy, result, index, item);
        else
            vr_list_add(groovy, result, vr_list_of(groovy, TYPE_LIST, (VrValue[]){item, index}, 2));
    }
    return result;
}

static VrValue indices(VrGroovy *groovy, const Call *call)
{
    return vr_range_new(groovy, vr_value_integer(0), size(groovy, call), true);
}

const Method vr_list_methods[] = {
    {"size", "", size},
    {"isEmpty", "", is_empty},
    {"get", "i", get},
    {"first", "", end_item},
    {"head", "", end_item},
    {"last", "", end_item, CUT_RIGHT},
    {"tail", "", vr_method_cut},
    {"init", "", vr_method_cut, CUT_RIGHT},
    {"take", "i", vr_method_cut, CUT_TAKES},
    {"drop", "i", vr_method_cut},
    {"takeRight", "i", vr_method_cut, CUT_TAKES | CUT_RIGHT},
    {"dropRight", "i", vr_method_cut, CUT_RIGHT},
    {"subList", "ii", sub_list},
    {"contains", "o", contains},
    {"containsAll", "l", contains_all},
    {"indexOf", "o", index_of},
    {"lastIndexOf", "o", last_index_of},
    {"reverse", "|b", reverse},
    {"count", "o", count_equal},
    {"join", "|s", join},
    {"sum", "|oc", sum},
    {"flatten", "|c", flatten},
    {"toList", "", convert, TYPE_LIST},
    {"asList", "", as_list},
    {"toSet", "", convert, TYPE_SET},
    {"toArray", "|a", convert, TYPE_ARRAY},
    {"clone", "", convert},
    {"asImmutable", "", as_immutable},
    {"asSynchronized", "", vr_method_self},
    {"intersect", "l", intersect},
    {"disjoint", "l", intersect, true},
    {"plus", "il", plus_at},
    {"toListString", "", vr_method_text},
    {"toArrayString", "", vr_method_text},
    {"getFirst", "", pair_item},
    {"getSecond", "", pair_item, 1},
    {"withIndex", "|i", with_index},
    {"indexed", "|i", with_index, true},
    {"getIndices", "", indices},
    {NULL},
};

/* The variant is true for the greater end. */
static VrValue range_end(VrGroovy *groovy, const Call *call)
{
    const Range *range = call->self.pointer;
    if (!range->count)
        return vr_value_integer(range->first);
    return vr_list_at(groovy, call->self, range->descends == (bool)call->variant ? 0 : range->count - 1);
}

static VrValue range_text(VrGroovy *groovy, const Call *call)
{
    return vr_java_string_of(groovy, call->self);
}

static VrValue range_step(VrGroovy *groovy, const Call *call)
{
    int64_t step = (int32_t)call->at[0].integer, count = (int64_t)vr_list_size(call->self);
    if (!step)
        return vr_throw(groovy, "GroovyRuntimeException", "Infinite loop detected due to step size of 0");
    VrValue items = vr_list_new(groovy);
    for (int64_t at = step > 0 ? 0 : count - 1; at >= 0 && at < count && vr_groovy_spend(groovy, 1);
         at += step)
        vr_list_add(groovy, items, vr_list_at(groovy, call->self, at));
    return call->count > 1 ? vr_invoke_named(groovy, items, "each", call->at + 1, 1) : items;
}

static VrValue range_is_reverse(VrGroovy *groovy, const Call *call)
{
    return vr_value_boolean(((const Range *)call->self.pointer)->descends && vr_list_size(call->self) > 1);
}

const Method vr_range_methods[] = {{"isReverse", "", range_is_reverse},
                                   {"containsWithinBounds", "o", contains},
                                   {"getFromInt", "", range_end, false},
                                   {"getToInt", "", range_end, true},
                                   {"toString", "", range_text},
                                   {"getFrom", "", range_end, false},
                                   {"getTo", "", range_end, true},
                                   {"step", "i|c", range_step},
                                   {NULL}};
