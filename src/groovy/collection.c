/* Making lists, sets and maps of each class, and their operators. */
#include "methods.h"

const Class *vr_collection_class(VrValue collection)
{
    if (collection.kind == VR_VALUE_MAP)
        return ((const Map *)collection.pointer)->store->class;
    return collection.kind == VR_VALUE_LIST ? ((const List *)collection.pointer)->class : NULL;
}

/* The map that holds its keys, or null. */
static VrValue store_of(VrValue collection)
{
    return collection.kind == VR_VALUE_MAP ? collection : vr_set_members(collection);
}

VrValue vr_collection_new(VrGroovy *groovy, const Class *class, VrValue comparator)
{
    VrValue collection =
        class->made == TYPE_MAP ? vr_map_new(groovy) : vr_list_of(groovy, class->made, NULL, 0);
    Map *store = store_of(collection).pointer;
    if (store) {
        store->class = class;
        store->comparator = comparator;
    }
    if (collection.kind == VR_VALUE_LIST)
        ((List *)collection.pointer)->class = class;
    return collection;
}

VrValue vr_collection_named(VrGroovy *groovy, const char *class)
{
    return vr_collection_new(groovy, vr_class_row(vr_class_named(class)), VR_NULL);
}

void vr_collection_add_all(VrGroovy *groovy, VrValue collection, VrValue more)
{
    if (collection.kind == VR_VALUE_MAP)
        vr_map_set_all(groovy, collection, more);
    else
        vr_list_add_all(groovy, collection, more);
}

VrValue vr_comparator_of(VrValue collection)
{
    const Map *map = store_of(collection).pointer;
    return map ? map->store->comparator : VR_NULL;
}

VrValue vr_collection_copy(VrGroovy *groovy, const Class *class, VrValue from)
{
    VrValue copy = vr_collection_new(groovy, class, vr_comparator_of(from));
    if (class->made == TYPE_SET && class->ordering == ORDER_HASHED)
        vr_map_presize(store_of(copy), MAX(16, vr_list_size(from) * 4 / 3 + 1));
    if (class->ordering == ORDER_CONCURRENT)
        vr_map_presize(store_of(copy), 8);
    vr_collection_add_all(groovy, copy, from);
    return copy;
}

VrValue vr_collection_similar(VrGroovy *groovy, VrValue model)
{
    const Class *class = vr_collection_class(model);
    if (class && vr_class_is_one_of(class, "SortedMap SortedSet LinkedList Vector Properties"))
        return vr_collection_new(groovy, class, vr_comparator_of(model));
    return model.kind == VR_VALUE_MAP
               ? vr_map_new(groovy)
               : vr_list_of(groovy, model.variant == TYPE_SET ? TYPE_SET : TYPE_LIST, NULL, 0);
}

VrValue vr_collection_clone(VrGroovy *groovy, VrValue original)
{
    const Class *class = vr_collection_class(original);
    bool keeps_class = class && !vr_is_frozen(original) &&
                       !vr_class_is_one_of(class, "ConcurrentHashMap LazyMap JSON Tuple Tuple2");
    VrValue copy = keeps_class ? vr_collection_new(groovy, class, vr_comparator_of(original))
                   : original.variant == TYPE_ARRAY ? vr_list_of(groovy, TYPE_ARRAY, NULL, 0)
                                                    : vr_collection_similar(groovy, original);
    if (keeps_class && class->made == TYPE_SET)
        vr_map_set_all(groovy, store_of(copy), store_of(original));
    else
        vr_collection_add_all(groovy, copy, original);
    return copy;
}

VrValue vr_collection_like(VrGroovy *groovy, VrValue model, VrValue items)
{
    if (!is_one_of(model, ONLY(TYPE_MAP) | ONLY(TYPE_SET)) && !vr_collection_class(model))
        return items;
    VrValue item, result = vr_collection_similar(groovy, model);
    vr_list_foreach (groovy, items, i, item) {
        if (model.kind == VR_VALUE_MAP)
            vr_map_set(groovy, result, ((const Entry *)item.pointer)->key,
                       ((const Entry *)item.pointer)->value);
        else
            vr_list_add(groovy, result, item);
    }
    return result;
}

static VrValue repeat(VrGroovy *groovy, VrValue list, VrValue times)
{
    VrValue result = vr_collection_similar(groovy, list);
    int64_t count = TRY(vr_number_convert(groovy, TYPE_INTEGER, times)).integer;
    if (count < 0 && vr_list_size(list))
        return vr_throw(groovy, "IllegalArgumentException", "cannot repeat a list %" PRId64 " times", count);
    for (; count > 0 && vr_groovy_spend(groovy, 1); count--)
        vr_list_add_all(groovy, result, list);
    return result;
}

static VrValue operate_list(VrGroovy *groovy, const char *sign, VrValue left, VrValue right)
{
    if (vr_str_equal(sign, "*") && is_one_of(right, NUMBERS))
        return repeat(groovy, left, right);
    if (*sign == '<') {
        vr_list_add(groovy, TRY(vr_changeable(groovy, left, true)), right);
        return left;
    }
    if (*sign != '+' && *sign != '-')
        return VR_MISSING;
    /* Only to another array is an array its items. To a list it is one item. */
    bool is_several =
        is_one_of(right, SEQUENCES) && (right.variant != TYPE_ARRAY || left.variant == TYPE_ARRAY);
    VrValue item, others = is_several ? right : vr_list_of(groovy, TYPE_LIST, &right, 1);
    if (*sign == '+') {
        VrValue sum = vr_collection_clone(groovy, left);
        vr_list_add_all(groovy, sum, others);
        return sum;
    }
    VrValue rest = vr_collection_similar(groovy, left), unwanted = vr_index_new(groovy, others, false);
    vr_list_foreach (groovy, left, i, item)
        if (!vr_map_find(unwanted, item))
            vr_list_add(groovy, rest, item);
    return left.variant == TYPE_ARRAY ? as_type(rest, TYPE_ARRAY) : rest;
}

VrValue vr_map_select(VrGroovy *groovy, VrValue map, VrValue other, bool keeps_shared)
{
    VrValue result = vr_collection_similar(groovy, map);
    for (size_t i = 0; i < vr_map_size(map) && vr_groovy_spend(groovy, 1); i++) {
        VrValue key = vr_map_key_at(map, i), value = vr_map_value_at(map, i);
        const Slot *slot = vr_map_find(other, key);
        if (keeps_shared == (slot && vr_value_equal(groovy, slot->value, value)))
            vr_map_set(groovy, result, key, value);
    }
    return result;
}

static VrValue put_entries(VrGroovy *groovy, VrValue map, VrValue entries)
{
    VrValue item;
    vr_list_foreach (groovy, entries, i, item) {
        if (item.variant != TYPE_ENTRY)
            return vr_throw(groovy, "ClassCastException", "%s is no entry of a map", vr_value_class(item));
        vr_map_set(groovy, map, ((const Entry *)item.pointer)->key, ((const Entry *)item.pointer)->value);
    }
    return map;
}

static VrValue operate_map(VrGroovy *groovy, const char *sign, VrValue left, VrValue right)
{
    if (right.variant == TYPE_ENTRY && *sign == '<')
        return put_entries(groovy, TRY(vr_changeable(groovy, left, true)), vr_items_of(groovy, right));
    if (is_one_of(right, SEQUENCES) && *sign == '+')
        return put_entries(groovy, vr_collection_clone(groovy, left), right);
    if (right.kind != VR_VALUE_MAP || !strchr("+-<", *sign))
        return VR_MISSING;
    if (*sign == '-')
        return vr_map_select(groovy, left, right, false);
    VrValue result =
        *sign == '<' ? TRY(vr_changeable(groovy, left, true)) : vr_collection_clone(groovy, left);
    vr_map_set_all(groovy, result, right);
    return result;
}

VrValue vr_collection_operate(VrGroovy *groovy, const char *sign, VrValue left, VrValue right)
{
    return left.kind == VR_VALUE_MAP    ? operate_map(groovy, sign, left, right)
           : is_one_of(left, SEQUENCES) ? operate_list(groovy, sign, left, right)
                                        : VR_MISSING;
}
