/* Other arrangements of a list's items. */
#include "tables.h"

static VrValue collate(VrGroovy *groovy, const Call *call)
{
    int64_t count = (int64_t)vr_list_size(call->self), width = (int32_t)call->at[0].integer;
    int64_t step = call->at[1].kind == VR_VALUE_INTEGER ? (int32_t)call->at[1].integer : width;
    bool keeps_rest = last_argument(call).kind != VR_VALUE_BOOLEAN || last_argument(call).boolean;
    VrValue items = vr_list_copy(groovy, TYPE_LIST, call->self), parts = vr_list_new(groovy);
    if (width <= 0)
        return vr_list_of(groovy, TYPE_LIST, &items, 1);
    for (int64_t from = 0;
         from >= 0 && from < count && (keeps_rest || from + width <= count) && vr_groovy_spend(groovy, 1);
         from += step)
        vr_list_add(
            groovy, parts,
            vr_list_copy(groovy, TYPE_LIST, vr_view_part(groovy, items, from, MIN(from + width, count))));
    return parts;
}

/* What a method that may take a closure gives. With the variant, it is each() and not collect(). */
static VrValue deliver(VrGroovy *groovy, const Call *call, VrValue all)
{
    if (!call->count)
        return all;
    VrValue results = TRY(vr_invoke_named(groovy, all, call->variant ? "each" : "collect", call->at, 1));
    return call->variant ? VR_NULL : results;
}

static void permute(VrGroovy *groovy, VrValue all, VrValue chosen, VrValue rest)
{
    if (!vr_list_size(rest))
        vr_list_add(groovy, all, vr_list_copy(groovy, TYPE_LIST, chosen));
    for (size_t i = 0; i < vr_list_size(rest) && vr_groovy_may_nest(groovy, vr_list_size(chosen)); i++) {
        VrValue item = vr_list_remove(groovy, rest, i);
        vr_list_add(groovy, chosen, item);
        permute(groovy, all, chosen, rest);
        if (!vr_groovy_spend(groovy, 1))
            return;
        vr_list_insert(groovy, rest, i, vr_list_remove(groovy, chosen, vr_list_size(chosen) - 1));
    }
}

static VrValue permutations(VrGroovy *groovy, const Call *call)
{
    if (!vr_list_size(call->self))
        return vr_throw(groovy, "IllegalArgumentException", "At least one item required");
    VrValue all = call->variant ? vr_list_new(groovy) : vr_collection_named(groovy, "HashSet");
    permute(groovy, all, vr_list_new(groovy), vr_list_copy(groovy, TYPE_LIST, call->self));
    return deliver(groovy, call, all);
}

static VrValue subsequences(VrGroovy *groovy, const Call *call)
{
    VrValue item, start, all = vr_collection_named(groovy, "HashSet");
    vr_list_foreach (groovy, call->self, i, item) {
        VrValue alone = vr_list_of(groovy, TYPE_LIST, &item, 1),
                next = vr_collection_named(groovy, "HashSet");
        vr_list_foreach (groovy, all, k, start)
            vr_list_add(groovy, next, vr_collection_operate(groovy, "+", start, alone));
        vr_list_add_all(groovy, next, all);
        vr_list_add(groovy, next, alone);
        all = next;
    }
    return all;
}

static VrValue transpose(VrGroovy *groovy, const Call *call)
{
    VrValue row, columns = vr_list_new(groovy);
    for (size_t at = 0; vr_list_size(call->self) && vr_groovy_spend(groovy, 1); at++) {
        VrValue column = vr_list_new(groovy);
        vr_list_foreach (groovy, call->self, i, row) {
            if (at >= vr_list_size(row))
                return is_one_of(row, SEQUENCES) ? columns : VR_MISSING;
            vr_list_add(groovy, column, vr_list_at(groovy, row, at));
        }
        vr_list_add(groovy, columns, column);
    }
    return columns;
}

/* The first list varies fastest. */
static VrValue combinations(VrGroovy *groovy, const Call *call)
{
    VrValue axis, choice, start, empty = vr_list_new(groovy);
    VrValue all = vr_list_of(groovy, TYPE_LIST, &empty, vr_list_size(call->self) > 0);
    vr_list_foreach (groovy, call->self, i, axis) {
        VrValue choices = vr_list_copy(groovy, TYPE_LIST,
                                       axis.kind == VR_VALUE_STRING ? vr_list_of(groovy, TYPE_LIST, &axis, 1)
                                                                    : vr_items_of(groovy, axis));
        VrValue longer = vr_list_new(groovy);
        vr_list_foreach (groovy, choices, k, choice)
            vr_list_foreach (groovy, all, n, start) {
                VrValue combination = vr_list_copy(groovy, TYPE_LIST, start);
                vr_list_add(groovy, combination, choice);
                vr_list_add(groovy, longer, combination);
            }
        all = longer;
    }
    return deliver(groovy, call, all);
}

const Method vr_arrangement_methods[] = {
    {"collate", "i|b", collate},
    {"collate", "ii|b", collate},
    {"transpose", "", transpose},
    {"combinations", "|c", combinations},
    {"eachCombination", "c", combinations, true},
    {"permutations", "|c", permutations},
    {"eachPermutation", "c", permutations, true},
    {"subsequences", "", subsequences},
    {NULL},
};
