/* Methods that pass each item to a closure. A map's items are its entries, and a string's its characters. */
#include "tables.h"

/* With no closure, an item stands for itself. */
static VrValue answer(VrGroovy *groovy, VrValue closure, VrValue item)
{
    return is_null(closure) ? item : vr_closure_apply(groovy, closure, item);
}

/* Calls @closure with @before, the item and @after, of which VR_MISSING ones are left out. */
static VrValue call_around(VrGroovy *groovy, VrValue closure, VrValue before, VrValue item, VrValue after)
{
    const Entry *entry = item.variant == TYPE_ENTRY && vr_closure_arity(closure) == 3 ? item.pointer : NULL;
    VrValue arguments[] = {before, entry ? entry->key : item, entry ? entry->value : after, after};
    return vr_closure_call(groovy, closure, arguments + is_missing(before), entry ? 3 : 2);
}

static VrValue each(VrGroovy *groovy, const Call *call)
{
    VrValue item, items = vr_items_of(groovy, call->self);
    vr_list_foreach (groovy, items, i, item)
        TRY(vr_closure_apply(groovy, call->at[0],
                             call->variant ? vr_list_at(groovy, items, vr_list_size(items) - 1 - i) : item));
    return call->self;
}

static VrValue for_each(VrGroovy *groovy, const Call *call)
{
    TRY(each(groovy, call));
    return VR_NULL;
}

static VrValue each_with_index(VrGroovy *groovy, const Call *call)
{
    VrValue item, items = vr_items_of(groovy, call->self);
    vr_list_foreach (groovy, items, i, item)
        TRY(call_around(groovy, call->at[0], VR_MISSING, item, vr_value_integer((int64_t)i)));
    return call->self;
}

/* A collection that only a method holds while it runs closures, and that counts toward the memory limit. */
typedef struct {
    VrGroovy *groovy;
    VrValue value;
} Held;

static Held hold(VrGroovy *groovy, VrValue collection)
{
    vr_groovy_hold(groovy, collection.pointer);
    return (Held){groovy, collection};
}

static void release(Held *held)
{
    vr_groovy_release(held->groovy, held->value.pointer);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Held, release)

enum {
    KEEP_ALL,
    KEEP_RESULTS,
    KEEP_FLAT
};

static VrValue collect(VrGroovy *groovy, const Call *call)
{
    bool has_target = call->count == 2;
    VrValue item, items = vr_items_of(groovy, call->self);
    VrValue results = has_target ? TRY(vr_changeable(groovy, call->at[0], true)) : vr_list_new(groovy);
    G_GNUC_UNUSED g_auto(Held) held = hold(groovy, results);
    vr_list_foreach (groovy, items, i, item) {
        VrValue result = TRY(answer(groovy, call->at[has_target], item));
        if (call->variant == KEEP_FLAT && !is_one_of(result, SEQUENCES))
            return vr_throw(groovy, is_null(result) ? "NullPointerException" : "ClassCastException",
                            "collectMany's closure gave %s, and not a list", vr_value_class(result));
        if (call->variant == KEEP_FLAT)
            vr_list_add_all(groovy, results, result);
        else if (call->variant == KEEP_ALL || !is_null(result))
            vr_list_add(groovy, results, result);
    }
    return results;
}

static VrValue collect_entries(VrGroovy *groovy, const Call *call)
{
    bool has_target = call->at[0].kind == VR_VALUE_MAP;
    VrValue item, items = vr_items_of(groovy, call->self);
    VrValue map = has_target ? TRY(vr_changeable(groovy, call->at[0], true)) : vr_map_new(groovy);
    G_GNUC_UNUSED g_auto(Held) held = hold(groovy, map);
    vr_list_foreach (groovy, items, i, item) {
        VrValue result = TRY(answer(groovy, call->at[has_target], item));
        if (is_one_of(result, SEQUENCES))
            vr_map_set(groovy, map, vr_list_at(groovy, result, 0), vr_list_at(groovy, result, 1));
        else if (is_null(result))
            return vr_throw(groovy, "NullPointerException",
                            "collectEntries' closure gave null; give [:] for no entry");
        else
            TRY(vr_operate(groovy, "<<", map, result));
    }
    return map;
}

/* The index of the first item whose answer is @wanted, or -1. */
static VrValue search(VrGroovy *groovy, VrValue items, VrValue closure, bool wanted)
{
    VrValue item;
    vr_list_foreach (groovy, items, i, item)
        if (vr_value_truth(TRY(answer(groovy, closure, item))) == wanted)
            return vr_value_integer((int64_t)i);
    return vr_value_integer(-1);
}

enum {
    FIRST_INDEX,
    LAST_INDEX,
    EVERY_INDEX
};

static VrValue find_index(VrGroovy *groovy, const Call *call)
{
    VrValue item, items = vr_items_of(groovy, call->self), found = vr_list_new(groovy);
    int64_t from = call->count > 1 ? call->at[0].integer : 0, last = -1;
    vr_list_foreach (groovy, items, i, item) {
        if ((int64_t)i < from || !vr_value_truth(TRY(answer(groovy, last_argument(call), item))))
            continue;
        vr_list_add(groovy, found, long_value(last = (int64_t)i));
        if (call->variant == FIRST_INDEX)
            break;
    }
    return call->variant == EVERY_INDEX ? found : vr_value_integer(last);
}

static VrValue collect_nested(VrGroovy *groovy, VrValue list, VrValue closure, unsigned depth)
{
    VrValue item, results = depth ? vr_collection_similar(groovy, list) : vr_list_new(groovy);
    if (!vr_groovy_may_nest(groovy, depth))
        return groovy->halted;
    vr_list_foreach (groovy, list, i, item)
        vr_list_add(groovy, results,
                    TRY(is_one_of(item, SEQUENCES & ~ONLY(TYPE_ARRAY))
                            ? collect_nested(groovy, item, closure, depth + 1)
                            : vr_closure_call(groovy, closure, &item, 1)));
    return results;
}

static VrValue collect_all(VrGroovy *groovy, const Call *call)
{
    return is_one_of(call->self, SEQUENCES) ? collect_nested(groovy, call->self, call->at[0], 0) : VR_MISSING;
}

static VrValue find(VrGroovy *groovy, const Call *call)
{
    VrValue items = vr_items_of(groovy, call->self);
    return vr_list_at(groovy, items, TRY(search(groovy, items, call->at[0], true)).integer);
}

/* The variant is true for any(), and false for every(). */
static VrValue quantify(VrGroovy *groovy, const Call *call)
{
    bool found =
        TRY(search(groovy, vr_items_of(groovy, call->self), call->at[0], call->variant)).integer >= 0;
    return vr_value_boolean(found == (bool)call->variant);
}

static VrValue find_result(VrGroovy *groovy, const Call *call)
{
    VrValue item, items = vr_items_of(groovy, call->self);
    vr_list_foreach (groovy, items, i, item) {
        VrValue result = TRY(answer(groovy, call->at[call->count - 1], item));
        if (!is_null(result))
            return result;
    }
    return call->count > 1 ? call->at[0] : VR_NULL;
}

/* A list of the items that pass, and one of the rest. */
static VrValue partition(VrGroovy *groovy, const Call *call)
{
    VrValue item, items = vr_items_of(groovy, call->self),
                  sides[] = {vr_list_new(groovy), vr_list_new(groovy)};
    vr_list_foreach (groovy, items, i, item) {
        bool is_pattern = call->count && call->at[0].kind != VR_VALUE_CLOSURE;
        VrValue verdict =
            TRY(is_pattern ? vr_value_is_case(groovy, call->at[0], item) : answer(groovy, call->at[0], item));
        vr_list_add(groovy, sides[!vr_value_truth(verdict)], item);
    }
    return vr_list_of(groovy, TYPE_LIST, sides, 2);
}

static VrValue grep(VrGroovy *groovy, const Call *call)
{
    VrValue passed = vr_list_at(groovy, TRY(partition(groovy, call)), 0);
    return call->self.kind == VR_VALUE_MAP ? passed : vr_collection_like(groovy, call->self, passed);
}

static VrValue split(VrGroovy *groovy, const Call *call)
{
    VrValue sides = TRY(partition(groovy, call));
    for (size_t i = 0; i < vr_list_size(sides) && call->self.kind != VR_VALUE_MAP; i++)
        vr_list_items(sides)[i] = vr_collection_like(groovy, call->self, vr_list_at(groovy, sides, i));
    return sides;
}

static VrValue find_all(VrGroovy *groovy, const Call *call)
{
    VrValue passed = TRY(grep(groovy, call));
    return call->count && call->self.kind == VR_VALUE_MAP ? vr_collection_like(groovy, call->self, passed)
                                                          : passed;
}

static VrValue count_passing(VrGroovy *groovy, const Call *call)
{
    return vr_value_integer((int64_t)vr_list_size(vr_list_at(groovy, TRY(partition(groovy, call)), 0)));
}

static VrValue cut_while(VrGroovy *groovy, const Call *call)
{
    VrValue items = vr_items_of(groovy, call->self), stop = TRY(search(groovy, items, call->at[0], false));
    if (call->self.variant == TYPE_NATIVE)
        return VR_MISSING;
    VrValue count = stop.integer < 0 ? vr_value_integer(INT32_MAX) : stop;
    return vr_invoke_named(groovy, call->self, call->variant ? "take" : "drop", &count, 1);
}

static VrValue inject(VrGroovy *groovy, const Call *call)
{
    VrValue item, items = vr_items_of(groovy, call->self), total = call->count > 1 ? call->at[0] : VR_MISSING;
    vr_list_foreach (groovy, items, i, item)
        total = is_missing(total)
                    ? item
                    : TRY(call_around(groovy, call->at[call->count - 1], total, item, VR_MISSING));
    return is_missing(total)
               ? vr_throw(groovy, "NoSuchElementException", "inject() needs an item or an initial value")
               : total;
}

enum {
    GROUP_ITEMS,
    GROUP_ENTRIES,
    GROUP_COUNTS
};

/* Each further closure divides the groups of the one before. */
static VrValue group_by(VrGroovy *groovy, const Call *call)
{
    VrValue item, items = vr_items_of(groovy, call->self), groups = vr_map_new(groovy);
    G_GNUC_UNUSED g_auto(Held) held = hold(groovy, groups);
    vr_list_foreach (groovy, items, i, item) {
        VrValue key = TRY(answer(groovy, call->at[0], item));
        const Slot *slot = vr_map_find(groups, key);
        VrValue group = slot ? slot->value : vr_list_new(groovy);
        vr_list_add(groovy, group, item);
        vr_map_set(groovy, groups, key, group);
    }
    for (size_t i = 0; i < vr_map_size(groups); i++) {
        VrValue group = vr_map_value_at(groups, i);
        if (call->variant == GROUP_COUNTS)
            group = vr_value_integer((int64_t)vr_list_size(group));
        else if (call->variant == GROUP_ITEMS && call->self.kind == VR_VALUE_MAP)
            group = vr_collection_like(groovy, call->self, group);
        if (call->count > 1)
            group = TRY(vr_invoke_named(groovy, group, "groupBy", call->at + 1, call->count - 1));
        ((Map *)groups.pointer)->slots[i].value = group;
    }
    return groups;
}

static VrValue group_by_each(VrGroovy *groovy, const Call *call)
{
    VrValue closures = vr_list_copy(groovy, TYPE_LIST, call->at[0]);
    return vr_invoke_named(groovy, call->self, "groupBy", vr_list_items(closures), vr_list_size(closures));
}

const Method vr_iteration_methods[] = {
    {"each", "c", each},
    {"forEach", "c", for_each},
    {"reverseEach", "c", each, true},
    {"eachWithIndex", "c", each_with_index},
    {"collect", "|c", collect},
    {"collect", "lc", collect},
    {"findResults", "c", collect, KEEP_RESULTS},
    {"collectMany", "c", collect, KEEP_FLAT},
    {"collectEntries", "|c", collect_entries},
    {"collectEntries", "m|c", collect_entries},
    {"find", "|c", find},
    {"findIndexOf", "c", find_index, FIRST_INDEX},
    {"findIndexOf", "ic", find_index, FIRST_INDEX},
    {"findLastIndexOf", "c", find_index, LAST_INDEX},
    {"findLastIndexOf", "ic", find_index, LAST_INDEX},
    {"findIndexValues", "c", find_index, EVERY_INDEX},
    {"findIndexValues", "ic", find_index, EVERY_INDEX},
    {"collectNested", "c", collect_all},
    {"collectMany", "lc", collect, KEEP_FLAT},
    {"groupEntriesBy", "c", group_by, GROUP_ENTRIES},
    {"findResult", "c", find_result},
    {"findResult", "oc", find_result},
    {"any", "|c", quantify, true},
    {"every", "|c", quantify, false},
    {"findAll", "|c", find_all},
    {"grep", "|o", grep},
    {"split", "c", split},
    {"count", "c", count_passing},
    {"takeWhile", "c", cut_while, true},
    {"dropWhile", "c", cut_while, false},
    {"inject", "c", inject},
    {"inject", "oc", inject},
    {"groupBy", "|c*", group_by},
    {"groupBy", "l", group_by_each},
    {"countBy", "c", group_by, GROUP_COUNTS},
    {NULL},
};
