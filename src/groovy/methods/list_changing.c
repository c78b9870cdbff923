/* What changes a list or a set. */
#include "tables.h"

static VrValue insertion_point(VrGroovy *groovy, const Call *call)
{
    size_t size = vr_list_size(TRY(vr_changeable(groovy, call->self, true)));
    return call->self.variant == TYPE_SET ? vr_unsupported(groovy, "an index into a set")
                                          : vr_list_index(groovy, call->at[0], size + 1);
}

static VrValue add(VrGroovy *groovy, const Call *call)
{
    size_t before = vr_list_size(TRY(vr_changeable(groovy, call->self, true)));
    vr_list_add(groovy, call->self, call->at[0]);
    return vr_value_boolean(vr_list_size(call->self) > before);
}

static VrValue insert(VrGroovy *groovy, const Call *call)
{
    vr_list_insert(groovy, call->self, TRY(insertion_point(groovy, call)).integer, call->at[1]);
    return VR_NULL;
}

static VrValue add_all(VrGroovy *groovy, const Call *call)
{
    size_t before = vr_list_size(TRY(vr_changeable(groovy, call->self, true)));
    bool is_list = call->count == 1 &&
                   (is_one_of(call->at[0], SEQUENCES) || vr_is_a(call->at[0], "Iterator GPathResult"));
    if (is_null(call->at[0]) ||
        (call->at[0].kind == VR_VALUE_INTEGER && call->count == 2 && is_null(call->at[1])))
        return VR_MISSING;
    vr_list_add_all(groovy, call->self,
                    is_list ? vr_items_of(groovy, call->at[0])
                            : vr_list_of(groovy, TYPE_LIST, call->at, call->count));
    return vr_value_boolean(vr_list_size(call->self) > before);
}

static VrValue insert_all(VrGroovy *groovy, const Call *call)
{
    size_t at = TRY(insertion_point(groovy, call)).integer;
    VrValue item, items = vr_list_copy(groovy, TYPE_LIST, call->at[1]);
    vr_list_foreach (groovy, items, i, item)
        vr_list_insert(groovy, call->self, at + i, item);
    return vr_value_boolean(vr_list_size(items) > 0);
}

static VrValue set(VrGroovy *groovy, const Call *call)
{
    VrValue old = vr_list_at(groovy, call->self,
                             TRY(vr_list_index(groovy, call->at[0], vr_list_size(call->self))).integer);
    TRY(vr_subscript_assign(groovy, call->self, call->at[0], call->at[1]));
    return old;
}

static VrValue remove_element(VrGroovy *groovy, const Call *call)
{
    return vr_value_boolean(vr_list_discard(groovy, TRY(vr_shrinkable(groovy, call->self)), call->at[0]));
}

static VrValue remove_at(VrGroovy *groovy, const Call *call)
{
    if (!vr_type_has_instance("List", call->self) && call->self.variant != TYPE_ARRAY)
        return remove_element(groovy, call);
    size_t size = vr_list_size(TRY(vr_changeable(groovy, call->self, true)));
    return vr_list_remove(groovy, call->self, TRY(vr_list_index(groovy, call->at[0], size)).integer);
}

/* In Groovy 2.4 a stack's top is the list's end. */
static VrValue pop(VrGroovy *groovy, const Call *call)
{
    size_t size = vr_list_size(TRY(vr_changeable(groovy, call->self, true)));
    return size ? vr_list_remove(groovy, call->self, size - 1)
                : vr_throw(groovy, "NoSuchElementException", "Cannot pop() an empty List");
}

/* What an item is tested against: a closure, a set, or an index of a list. */
static VrValue test_of(VrGroovy *groovy, VrValue given)
{
    return is_one_of(given, ONLY(TYPE_LIST) | ONLY(TYPE_ARRAY))
               ? vr_index_new(groovy, given, given.variant == TYPE_LIST)
               : given;
}

static VrValue passes(VrGroovy *groovy, VrValue test, VrValue item)
{
    return test.kind == VR_VALUE_MAP ? vr_value_boolean(vr_map_find(test, item) != NULL)
                                     : vr_value_is_case(groovy, test, item);
}

/* It removes by key, as a map's values may repeat. */
static VrValue filter_map(VrGroovy *groovy, const Call *call, VrValue test)
{
    VrValue item, map = vr_view_base(call->self), items = vr_items_of(groovy, call->self);
    VrValue keys = vr_items_of(groovy, vr_view_new(groovy, VIEW_KEYS, TYPE_SET, map));
    vr_list_foreach (groovy, items, i, item)
        if (TRY(passes(groovy, test, item)).boolean != (bool)call->variant)
            vr_map_remove(groovy, map, vr_list_at(groovy, keys, i));
    return vr_value_boolean(vr_map_size(map) != vr_list_size(items));
}

/* The variant says whether the items that match are the ones to keep. */
static VrValue filter(VrGroovy *groovy, const Call *call)
{
    VrValue test = test_of(groovy, call->at[0]);
    if (vr_is_view_of_map(TRY(vr_shrinkable(groovy, call->self))))
        return filter_map(groovy, call, test);
    VrValue item, kept = vr_list_new(groovy);
    vr_list_foreach (groovy, call->self, i, item)
        if (TRY(passes(groovy, test, item)).boolean == (bool)call->variant)
            vr_list_add(groovy, kept, item);
    bool has_changed = vr_list_size(kept) != vr_list_size(call->self);
    vr_list_replace(groovy, call->self, kept);
    return vr_value_boolean(has_changed);
}

static VrValue clear(VrGroovy *groovy, const Call *call)
{
    vr_list_clear(groovy, TRY(vr_shrinkable(groovy, call->self)));
    return VR_NULL;
}

static VrValue swap(VrGroovy *groovy, const Call *call)
{
    if (call->self.variant == TYPE_SET)
        return VR_MISSING;
    size_t size = vr_list_size(TRY(vr_changeable(groovy, call->self, false)));
    if (call->self.variant == TYPE_ARRAY &&
        MAX((uint64_t)call->at[0].integer, (uint64_t)call->at[1].integer) >= size)
        return vr_throw(groovy, "ArrayIndexOutOfBoundsException", "an index is outside the array");
    int64_t a = TRY(vr_list_index(groovy, call->at[0], size)).integer,
            b = TRY(vr_list_index(groovy, call->at[1], size)).integer;
    VrValue *items = vr_list_items(call->self), first = items[a];
    items[a] = items[b];
    items[b] = first;
    return call->self;
}

static VrValue replace_all(VrGroovy *groovy, const Call *call)
{
    if (call->self.variant != TYPE_LIST)
        return VR_MISSING;
    VrValue results =
        TRY(vr_invoke_named(groovy, TRY(vr_changeable(groovy, call->self, false)), "collect", call->at, 1));
    vr_list_replace(groovy, call->self, results);
    return VR_NULL;
}

const Method vr_list_changing_methods[] = {
    {"add", "o", add},
    {"push", "o", add},
    {"add", "io", insert},
    {"addAll", "il", insert_all},
    {"addAll", "*", add_all},
    {"set", "io", set},
    {"remove", "i", remove_at},
    {"removeAt", "i", remove_at},
    {"remove", "o", remove_element},
    {"removeElement", "o", remove_element},
    {"pop", "", pop},
    {"removeAll", "l", filter, false},
    {"removeAll", "c", filter, false},
    {"removeIf", "c", filter, false},
    {"retainAll", "l", filter, true},
    {"retainAll", "c", filter, true},
    {"swap", "ii", swap},
    {"replaceAll", "c", replace_all},
    {"clear", "", clear},
    {NULL},
};
