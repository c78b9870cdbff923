#include "methods.h"

#define ITEMS_PER_STEP 16 /* that are only moved */

VrValue vr_list_new(VrGroovy *groovy)
{
    return (VrValue){VR_VALUE_LIST, TYPE_LIST, .pointer = vr_groovy_alloc(groovy, sizeof(List))};
}

static void reserve(VrGroovy *groovy, List *list, size_t more)
{
    if (list->count + more <= list->capacity)
        return;
    const VrValue *old = list->items;
    list->capacity = MAX(list->count * 2, list->count + more + 3);
    list->items = vr_groovy_alloc(groovy, list->capacity * sizeof *old);
    if (list->count)
        memcpy(list->items, old, list->count * sizeof *old);
}

static bool has_own_items(VrValue list)
{
    return list.kind == VR_VALUE_LIST && !vr_view_kind(list) &&
           is_null(((const List *)list.pointer)->members);
}

void vr_list_insert(VrGroovy *groovy, VrValue value, size_t index, VrValue item)
{
    List *list = value.pointer;
    if (list->view) {
        vr_view_insert(list->view, index, item);
        return;
    }
    if (!is_null(list->members)) {
        vr_map_set(groovy, list->members, item, vr_value_boolean(true));
        return;
    }
    if (list->count == VR_GROOVY_MAX_ITEMS)
        vr_groovy_halt(groovy, "a list has more than %d items", VR_GROOVY_MAX_ITEMS);
    if (!vr_groovy_spend(groovy, (list->count - index) / ITEMS_PER_STEP))
        return;
    reserve(groovy, list, 1);
    memmove(list->items + index + 1, list->items + index, (list->count++ - index) * sizeof item);
    list->items[index] = item;
    list->resizes++;
}

void vr_list_add(VrGroovy *groovy, VrValue list, VrValue item)
{
    g_assert(list.kind == VR_VALUE_LIST);
    vr_list_insert(groovy, list, vr_list_size(list), item);
}

void vr_list_add_all(VrGroovy *groovy, VrValue list, VrValue more)
{
    size_t added = vr_list_size(more);
    if (added && has_own_items(list) && has_own_items(more) &&
        vr_list_size(list) + added <= VR_GROOVY_MAX_ITEMS) {
        List *own = list.pointer;
        reserve(groovy, own, added);
        memcpy(own->items + own->count, vr_list_items(more), added * sizeof *own->items);
        own->count += added;
        own->resizes++;
        return;
    }
    /* A part does not survive its list's growth. */
    if (vr_view_kind(more) == VIEW_PART && vr_value_identical(vr_view_base(more), vr_view_base(list)))
        more = vr_list_copy(groovy, TYPE_LIST, more);
    for (size_t i = 0, count = vr_list_size(more); i < count && vr_groovy_spend(groovy, 1); i++)
        vr_list_add(groovy, list, vr_list_at(groovy, more, i));
}

VrValue vr_list_remove(VrGroovy *groovy, VrValue value, size_t index)
{
    List *list = value.pointer;
    if (list->view)
        return vr_view_remove(list->view, index);
    VrValue item = vr_list_at(groovy, value, index);
    if (!is_null(list->members)) {
        vr_map_remove(groovy, list->members, item);
        return item;
    }
    list->resizes++;
    /* So that a queue is linear. */
    if (!index) {
        *list->items++ = VR_NULL;
        list->count--;
        list->capacity--;
        return item;
    }
    vr_groovy_spend(groovy, (list->count - index) / ITEMS_PER_STEP);
    memmove(list->items + index, list->items + index + 1, (--list->count - index) * sizeof item);
    list->items[list->count] = VR_NULL; /* or it would keep the item */
    return item;
}

VrValue vr_list_of(VrGroovy *groovy, Type type, const VrValue *items, size_t count)
{
    VrValue list = as_type(vr_list_new(groovy), type);
    if (type == TYPE_SET)
        ((List *)list.pointer)->members = vr_map_new(groovy);
    for (size_t i = 0; i < count; i++)
        vr_list_add(groovy, list, items[i]);
    return list;
}

VrValue vr_list_copy(VrGroovy *groovy, Type type, VrValue list)
{
    VrValue copy = vr_list_of(groovy, type, NULL, 0);
    vr_list_add_all(groovy, copy, list);
    return copy;
}

static void shorten(VrGroovy *groovy, VrValue list, size_t size)
{
    while (vr_list_size(list) > size && vr_groovy_spend(groovy, 1))
        vr_list_remove(groovy, list, vr_list_size(list) - 1);
}

void vr_list_clear(VrGroovy *groovy, VrValue list)
{
    if (vr_is_view_of_map(list))
        vr_map_clear(vr_view_base(list));
    else if (!is_null(vr_set_members(list)))
        vr_map_clear(vr_set_members(list));
    else
        shorten(groovy, list, 0);
}

void vr_list_replace(VrGroovy *groovy, VrValue list, VrValue items)
{
    if (list.variant == TYPE_SET) {
        vr_list_clear(groovy, list);
        vr_list_add_all(groovy, list, items);
        return;
    }
    shorten(groovy, list, vr_list_size(items));
    VrValue item;
    vr_list_foreach (groovy, items, i, item) {
        if (i < vr_list_size(list))
            vr_list_items(list)[i] = item;
        else
            vr_list_add(groovy, list, item);
    }
}

size_t vr_list_size(VrValue list)
{
    if (list.kind == VR_VALUE_RANGE)
        return ((const Range *)list.pointer)->count;
    if (list.kind != VR_VALUE_LIST)
        return 0;
    const List *own = list.pointer;
    return own->view ? vr_view_size(own->view) : own->count + vr_map_size(own->members);
}

VrValue vr_list_at(VrGroovy *groovy, VrValue list, size_t index)
{
    if (index >= vr_list_size(list))
        return VR_NULL;
    const List *own = list.pointer;
    if (list.kind == VR_VALUE_LIST && !is_null(own->members))
        return vr_map_key_at(own->members, index);
    if (list.kind == VR_VALUE_LIST)
        return own->view ? vr_view_at(own->view, index) : own->items[index];
    const Range *range = list.pointer;
    int64_t item = range->descends ? range->first - (int64_t)index : range->first + (int64_t)index;
    return range->of_characters ? as_type(vr_string_character(groovy, item), TYPE_STRING)
                                : vr_whole_number(range->type, item);
}

int64_t vr_list_find(VrGroovy *groovy, VrValue list, VrValue wanted, bool strictly)
{
    if (list.kind == VR_VALUE_RANGE && wanted.kind == VR_VALUE_INTEGER) {
        const Range *range = list.pointer;
        if (strictly && wanted.variant != (int)range->type)
            return -1;
        __int128 index = ((__int128)wanted.integer - range->first) * (range->descends ? -1 : 1);
        return !range->of_characters && index >= 0 && index < range->count ? (int64_t)index : -1;
    }
    VrValue item;
    vr_list_foreach (groovy, list, i, item)
        if (strictly ? vr_value_equals(groovy, wanted, item) : vr_value_equal(groovy, item, wanted))
            return (int64_t)i;
    return -1;
}

VrValue vr_set_members(VrValue set)
{
    VrValue base = vr_view_base(set);
    if (base.kind == VR_VALUE_LIST)
        return ((const List *)base.pointer)->members;
    return vr_view_kind(set) == VIEW_KEYS ? base : VR_NULL;
}

bool vr_list_has(VrGroovy *groovy, VrValue list, VrValue item)
{
    VrValue members = vr_set_members(list);
    return is_null(members) ? vr_list_find(groovy, list, item, true) >= 0
                            : vr_map_find(members, item) != NULL;
}

bool vr_list_discard(VrGroovy *groovy, VrValue list, VrValue item)
{
    VrValue members = vr_set_members(list);
    size_t before = vr_list_size(list);
    int64_t index = is_null(members) ? vr_list_find(groovy, list, item, true) : -1;
    if (index >= 0)
        vr_list_remove(groovy, list, index);
    else if (!is_null(members))
        vr_map_remove(groovy, members, item);
    return vr_list_size(list) < before;
}

bool vr_is_frozen(VrValue collection)
{
    if (collection.kind == VR_VALUE_MAP)
        return ((const Map *)collection.pointer)->frozen;
    return collection.kind != VR_VALUE_LIST || ((const List *)collection.pointer)->frozen;
}

VrValue vr_shrinkable(VrGroovy *groovy, VrValue list)
{
    return vr_is_view_of_map(list) && !vr_is_frozen(list) ? list : vr_changeable(groovy, list, true);
}

VrValue vr_changeable(VrGroovy *groovy, VrValue collection, bool resizes)
{
    if (vr_is_frozen(collection))
        return vr_throw(groovy, "UnsupportedOperationException", "this %s cannot be changed",
                        vr_value_class(collection));
    if (vr_is_view_of_map(collection))
        return vr_throw(groovy, "UnsupportedOperationException",
                        "keySet(), values() and entrySet() can only lose items; call toList() for a copy");
    if (resizes && vr_view_kind(collection) && vr_view_base(collection).variant == TYPE_ARRAY)
        return vr_throw(groovy, "UnsupportedOperationException",
                        "the list of an array cannot grow or shrink; call toList() on it");
    if (resizes && collection.variant == TYPE_ARRAY)
        return vr_throw(groovy, "MissingMethodException",
                        "an array cannot grow or shrink; call toList() on it");
    return collection;
}

static VrValue characters_of(VrGroovy *groovy, Text text)
{
    VrValue list = vr_list_new(groovy);
    for (const char *at = text.bytes; at < text.bytes + text.length && vr_groovy_spend(groovy, 1);
         at = g_utf8_next_char(at))
        vr_list_add(groovy, list, vr_value_string_sized(groovy, at, g_utf8_skip[(guchar)*at]));
    return list;
}

VrValue vr_items_of(VrGroovy *groovy, VrValue value)
{
    if (vr_is_view_of_map(value) || value.variant == TYPE_SET)
        return vr_list_copy(groovy, TYPE_LIST, value);
    if (value.variant == TYPE_NATIVE && vr_native_class(value)->native->items)
        return vr_native_class(value)->native->items(groovy, value);
    if (is_one_of(value, SEQUENCES))
        return value;
    if (is_one_of(value, STRINGS | ONLY(TYPE_BUILDER)))
        return characters_of(groovy, vr_text_of(groovy, value));
    if (value.kind == VR_VALUE_CLOSURE && !vr_closure_syntax(value))
        vr_groovy_defer(groovy, vr_unsupported(groovy, "looping over a method"));
    if (value.kind == VR_VALUE_MATCHER)
        return vr_matcher_all(value.pointer);
    const Object *object = value.kind == VR_VALUE_OBJECT ? value.pointer : NULL;
    VrValue own = object && object->class->items ? object->class->items(groovy, object->self) : VR_NULL;
    if (!is_null(own))
        return own;
    if (value.kind != VR_VALUE_MAP)
        return vr_list_of(groovy, TYPE_LIST, &value, !is_null(value));
    VrValue entries = vr_list_new(groovy);
    for (size_t i = 0; i < vr_map_size(value) && vr_groovy_spend(groovy, 1); i++)
        vr_list_add(groovy, entries, vr_map_entry_at(groovy, value, i));
    return entries;
}

static bool is_character(VrValue value)
{
    return value.kind == VR_VALUE_STRING && vr_string_units(value) == 1;
}

VrValue vr_range_new(VrGroovy *groovy, VrValue from, VrValue to, bool excludes_end)
{
    bool of_characters = is_character(from) && is_character(to);
    if (!of_characters && (from.kind != VR_VALUE_INTEGER || to.kind != VR_VALUE_INTEGER))
        return vr_unsupported(groovy, "a range from %s to %s", vr_value_class(from), vr_value_class(to));
    int64_t first = of_characters ? vr_string_code(from) : from.integer;
    int64_t end = of_characters ? vr_string_code(to) : to.integer;
    __int128 distance = end < first ? (__int128)first - end : (__int128)end - first;
    if (distance > INT32_MAX)
        return vr_throw(groovy, "IllegalArgumentException", "a range cannot have more than %d items",
                        INT32_MAX);
    Range *range = vr_groovy_alloc(groovy, sizeof *range);
    *range = (Range){first, (size_t)distance + !excludes_end, end < first, of_characters, excludes_end, end};
    range->type = of_characters ? TYPE_STRING : MAX(TYPE_INTEGER, MAX(from.variant, to.variant));
    return (VrValue){VR_VALUE_RANGE, TYPE_RANGE, .pointer = range};
}
