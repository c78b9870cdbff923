#include "tables.h"

static VrValue size(VrGroovy *groovy, const Call *call)
{
    return vr_value_integer((int64_t)vr_map_size(call->self));
}

static VrValue is_empty(VrGroovy *groovy, const Call *call)
{
    return vr_value_boolean(!vr_map_size(call->self));
}

static VrValue get(VrGroovy *groovy, const Call *call)
{
    return vr_map_read(groovy, call->self, call->at[0]);
}

/* With the variant, as for get(key, default), the default is also stored. */
static VrValue get_or_default(VrGroovy *groovy, const Call *call)
{
    const Slot *slot = vr_map_find(call->self, call->at[0]);
    if (slot)
        return slot->value;
    if (call->variant)
        vr_map_set(groovy, TRY(vr_changeable(groovy, call->self, true)), call->at[0], call->at[1]);
    return call->at[1];
}

/* With the variant, it is putIfAbsent(). */
static VrValue put(VrGroovy *groovy, const Call *call)
{
    const Slot *slot = vr_map_find(TRY(vr_changeable(groovy, call->self, true)), call->at[0]);
    VrValue old = slot ? slot->value : VR_NULL;
    if (!call->variant || is_null(old))
        vr_map_set(groovy, call->self, call->at[0], call->at[1]);
    return old;
}

static VrValue put_all(VrGroovy *groovy, const Call *call)
{
    vr_map_set_all(groovy, TRY(vr_changeable(groovy, call->self, true)), call->at[0]);
    return VR_NULL;
}

static VrValue remove_key(VrGroovy *groovy, const Call *call)
{
    return vr_map_remove(groovy, TRY(vr_changeable(groovy, call->self, true)), call->at[0]);
}

static VrValue clear(VrGroovy *groovy, const Call *call)
{
    vr_map_clear(TRY(vr_changeable(groovy, call->self, true)));
    return VR_NULL;
}

static VrValue contains_key(VrGroovy *groovy, const Call *call)
{
    return vr_value_boolean(vr_map_find(call->self, call->at[0]) != NULL);
}

/* The variant is its kind. */
static VrValue view(VrGroovy *groovy, const Call *call)
{
    return vr_view_new(groovy, call->variant, call->variant == VIEW_VALUES ? TYPE_LIST : TYPE_SET,
                       call->self);
}

static VrValue contains_value(VrGroovy *groovy, const Call *call)
{
    VrValue values = vr_view_new(groovy, VIEW_VALUES, TYPE_LIST, call->self);
    return vr_value_boolean(vr_list_find(groovy, values, call->at[0], true) >= 0);
}

static VrValue sub_map(VrGroovy *groovy, const Call *call)
{
    bool is_list = call->count == 1 && is_one_of(call->at[0], SEQUENCES);
    VrValue key, keys = is_list ? call->at[0] : vr_list_of(groovy, TYPE_LIST, call->at, call->count),
                 part = vr_map_new(groovy);
    vr_list_foreach (groovy, keys, i, key) {
        const Slot *slot = vr_map_find(call->self, key);
        if (slot)
            vr_map_set(groovy, part, key, slot->value);
    }
    return part;
}

static VrValue clone_map(VrGroovy *groovy, const Call *call)
{
    return vr_collection_clone(groovy, call->self);
}

static VrValue intersect(VrGroovy *groovy, const Call *call)
{
    return vr_map_select(groovy, call->self, call->at[0], true);
}

static VrValue put_entries(VrGroovy *groovy, const Call *call)
{
    VrValue entries = TRY(vr_collection_operate(groovy, "+", vr_map_new(groovy), call->at[0]));
    return vr_collection_operate(groovy, "<<", call->self, entries);
}

static VrValue remove_entry(VrGroovy *groovy, const Call *call)
{
    const Slot *slot = vr_map_find(call->self, call->at[0]);
    bool matches = slot && vr_value_equals(groovy, slot->value, call->at[1]);
    if (matches)
        TRY(remove_key(groovy, call));
    return vr_value_boolean(matches);
}

static VrValue replace(VrGroovy *groovy, const Call *call)
{
    return vr_map_find(call->self, call->at[0]) ? put(groovy, call) : VR_NULL;
}

enum {
    ALWAYS,
    IF_ABSENT,
    IF_PRESENT,
    MERGING
};

/* A result of null removes the entry. */
static VrValue compute(VrGroovy *groovy, const Call *call)
{
    const Slot *slot = vr_map_find(TRY(vr_changeable(groovy, call->self, true)), call->at[0]);
    VrValue old = slot ? slot->value : VR_NULL, value;
    if (call->variant == (is_null(old) ? IF_PRESENT : IF_ABSENT))
        return old;
    if (call->variant != MERGING)
        value = TRY(vr_closure_call(groovy, call->at[1], (VrValue[]){call->at[0], old},
                                    call->variant == IF_ABSENT ? 1 : 2));
    else
        value = is_null(old) ? call->at[1]
                             : TRY(vr_closure_call(groovy, call->at[2], (VrValue[]){old, call->at[1]}, 2));
    if (!is_null(value))
        vr_map_set(groovy, call->self, call->at[0], value);
    else if (call->variant != IF_ABSENT)
        vr_map_remove(groovy, call->self, call->at[0]);
    return value;
}

/* Another map with the same entries, now and later. */
static VrValue wrap(VrGroovy *groovy, VrValue map)
{
    const Map *inner = map.pointer;
    VrValue outer = vr_map_new(groovy);
    *(Map *)outer.pointer = (Map){groovy, inner->store, .frozen = inner->frozen, .fallback = inner->fallback,
                                  .fallback_is_stuck = inner->fallback_is_stuck};
    return outer;
}

static VrValue as_immutable(VrGroovy *groovy, const Call *call)
{
    VrValue outer = wrap(groovy, call->self);
    vr_map_freeze(outer);
    return outer;
}

static VrValue with_default(VrGroovy *groovy, const Call *call)
{
    VrValue outer = wrap(groovy, call->self);
    Map *map = outer.pointer;
    map->fallback = call->at[0];
    map->fallback_is_stuck = map->frozen;
    return outer;
}

const Method vr_map_methods[] = {
    {"size", "", size},
    {"isEmpty", "", is_empty},
    {"get", "o", get},
    {"get", "oo", get_or_default, true},
    {"getOrDefault", "oo", get_or_default},
    {"put", "oo", put},
    {"putIfAbsent", "oo", put, true},
    {"putAll", "m", put_all},
    {"remove", "o", remove_key},
    {"remove", "oo", remove_entry},
    {"putAll", "l", put_entries},
    {"replace", "oo", replace},
    {"compute", "oc", compute, ALWAYS},
    {"computeIfAbsent", "oc", compute, IF_ABSENT},
    {"computeIfPresent", "oc", compute, IF_PRESENT},
    {"merge", "ooc", compute, MERGING},
    {"intersect", "m", intersect},
    {"toMapString", "", vr_method_text},
    {"clear", "", clear},
    {"containsKey", "o", contains_key},
    {"containsValue", "o", contains_value},
    {"keySet", "", view, VIEW_KEYS},
    {"values", "", view, VIEW_VALUES},
    {"entrySet", "", view, VIEW_ENTRIES},
    {"subMap", "*", sub_map},
    {"take", "i", vr_method_cut, CUT_TAKES},
    {"drop", "i", vr_method_cut},
    {"clone", "", clone_map},
    {"asImmutable", "", as_immutable},
    {"asSynchronized", "", vr_method_self},
    {"withDefault", "c", with_default},
    {NULL},
};

static VrValue entry_part(VrGroovy *groovy, const Call *call)
{
    const Entry *entry = call->self.pointer;
    return call->variant ? entry->key : entry->value;
}

static VrValue entry_set_value(VrGroovy *groovy, const Call *call)
{
    Entry *entry = call->self.pointer;
    VrValue old = entry->value;
    const Slot *slot = vr_map_find(TRY(vr_changeable(groovy, entry->map, false)), entry->key);
    /* One that was removed has left the map for good. */
    if (slot && slot->entries[0] == entry)
        vr_map_set(groovy, entry->map, entry->key, call->at[0]);
    entry->value = call->at[0];
    return old;
}

const Method vr_entry_methods[] = {{"getKey", "", entry_part, true},
                                   {"getValue", "", entry_part, false},
                                   {"setValue", "o", entry_set_value},
                                   {NULL}};
