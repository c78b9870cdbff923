#include "groovy/methods/tables.h"

static VrValue outside(VrGroovy *groovy, VrValue sequence, int64_t index, size_t size)
{
    const char *class = sequence.kind == VR_VALUE_STRING              ? "StringIndexOutOfBoundsException"
                        : sequence.variant == TYPE_ARRAY || index < 0 ? "ArrayIndexOutOfBoundsException"
                                                                      : "IndexOutOfBoundsException";
    return vr_throw(groovy, class, "Index %" PRId64 " out of bounds for length %zu", index, size);
}

static size_t size_of(VrValue sequence)
{
    return sequence.kind == VR_VALUE_STRING ? vr_string_units(sequence) : vr_list_size(sequence);
}

/* A negative index counts from the end. */
static VrValue from_start(VrGroovy *groovy, VrValue sequence, int64_t index)
{
    int64_t size = (int64_t)size_of(sequence);
    index = (int32_t)index;
    return index < -size ? outside(groovy, sequence, index, size)
                         : vr_value_integer(index < 0 ? index + size : index);
}

static VrValue slice(VrGroovy *groovy, VrValue sequence, const Range *range)
{
    int64_t from = 0, to = 0;
    bool descends = false;
    int64_t least = MIN(range->first, range->end);
    if (range->count && sequence.variant == TYPE_LIST && least < -(int64_t)size_of(sequence))
        return vr_list_index(groovy, vr_value_integer(least), size_of(sequence));
    if (range->count) {
        int64_t a = TRY(from_start(groovy, sequence, range->first)).integer;
        int64_t b = TRY(from_start(groovy, sequence, range->end)).integer;
        descends = a > b;
        from = descends ? b + range->excludes_end : a;
        to = descends ? a + 1 : b + !range->excludes_end;
    }
    if (to > (int64_t)size_of(sequence))
        return outside(groovy, sequence, to - 1, size_of(sequence));
    if (sequence.kind == VR_VALUE_STRING) {
        VrValue part = TRY(vr_string_slice(groovy, sequence, from, to));
        return descends ? vr_invoke_named(groovy, part, "reverse", NULL, 0) : part;
    }
    VrValue part =
        vr_is_a(sequence, "LinkedList") ? vr_collection_similar(groovy, sequence) : vr_list_new(groovy);
    for (int64_t i = 0; i < to - from && vr_groovy_spend(groovy, 1); i++)
        vr_list_add(groovy, part, vr_list_at(groovy, sequence, descends ? to - 1 - i : from + i));
    return part;
}

static VrValue item_at(VrGroovy *groovy, VrValue sequence, int64_t written, bool is_strict)
{
    int64_t index = TRY(from_start(groovy, sequence, written)).integer;
    if (is_strict && index >= (int64_t)size_of(sequence))
        return outside(groovy, sequence, index, size_of(sequence));
    return sequence.kind == VR_VALUE_STRING ? vr_string_slice(groovy, sequence, index, index + 1)
                                            : vr_list_at(groovy, sequence, index);
}

static VrValue pick_items(VrGroovy *groovy, VrValue sequence, VrValue indexes)
{
    VrValue index, picked = vr_list_new(groovy);
    vr_list_foreach (groovy, indexes, i, index) {
        if (!is_one_of(index, WHOLE_NUMBERS | ONLY(TYPE_RANGE)))
            return VR_MISSING;
        VrValue item = TRY(vr_subscript(groovy, sequence, index));
        if (index.kind == VR_VALUE_RANGE && item.kind == VR_VALUE_LIST)
            vr_list_add_all(groovy, picked, item);
        else
            vr_list_add(groovy, picked, item);
    }
    return sequence.kind == VR_VALUE_STRING ? vr_invoke_named(groovy, picked, "join", NULL, 0) : picked;
}

/* It leaves the matcher at that match. */
static VrValue match_at(VrGroovy *groovy, Matcher *matcher, int64_t index)
{
    int64_t left = index < 0 ? index + (int64_t)vr_list_size(vr_matcher_all(matcher)) : index;
    for (matcher->next = 0; left >= 0 && vr_matcher_run(matcher, MATCH_NEXT); left--)
        if (!left)
            return vr_matcher_groups(matcher);
    return vr_throw(groovy, "IndexOutOfBoundsException",
                    "the regular expression has no match at index %" PRId64, index);
}

static VrValue subscript(VrGroovy *groovy, VrValue object, VrValue key)
{
    if (object.kind == VR_VALUE_MAP)
        return vr_map_read(groovy, object, key.variant == TYPE_GSTRING ? as_type(key, TYPE_STRING) : key);
    const Object *host = object.kind == VR_VALUE_OBJECT ? object.pointer : NULL;
    if (host && host->class->get_at)
        return host->class->get_at(groovy, host->self, key);
    if (is_null(object))
        return vr_throw(groovy, "NullPointerException", "Cannot invoke method getAt() on null object");
    if (key.kind == VR_VALUE_STRING)
        return vr_groovy_property(groovy, object, vr_value_text(groovy, key));
    if (key.kind == VR_VALUE_INTEGER &&
        (object.kind == VR_VALUE_DATE || vr_is_a(object, "Calendar GPathResult")))
        return vr_invoke_named(groovy, object, "getAt", &key, 1);
    if (object.variant == TYPE_BUILDER)
        object = vr_string_of(groovy, object);
    if (object.variant == TYPE_NATIVE && vr_native_class(object)->native->items)
        object = vr_items_of(groovy, object);

    if (object.kind == VR_VALUE_MATCHER && key.kind == VR_VALUE_INTEGER)
        return match_at(groovy, object.pointer, key.integer);
    bool is_strict = !is_one_of(object, ONLY(TYPE_LIST) | ONLY(TYPE_SET) | ONLY(TYPE_RANGE));
    if (object.kind == VR_VALUE_MATCHER)
        object = vr_matcher_all(object.pointer);
    if (!is_one_of(object, SEQUENCES | STRINGS))
        return VR_MISSING;
    if (key.kind == VR_VALUE_INTEGER)
        return item_at(groovy, object, key.integer, is_strict);
    if (key.kind == VR_VALUE_RANGE)
        return slice(groovy, object, key.pointer);
    return key.kind == VR_VALUE_LIST ? pick_items(groovy, object, key) : VR_MISSING;
}

VrValue vr_subscript(VrGroovy *groovy, VrValue object, VrValue key)
{
    VrValue item = subscript(groovy, object, key);
    return is_missing(item) ? vr_unsupported(groovy, "%s[%s]", vr_value_class(object), vr_value_class(key))
                            : item;
}

static VrValue assign_item(VrGroovy *groovy, VrValue list, int64_t written, VrValue value)
{
    size_t index = TRY(from_start(groovy, TRY(vr_changeable(groovy, list, false)), written)).integer;
    if (list.variant == TYPE_ARRAY && index >= vr_list_size(list))
        return outside(groovy, list, written, vr_list_size(list));
    const Class *item_class = ((const List *)list.pointer)->item_class;
    if (item_class) {
        g_autofree char *type = vr_class_full_name(builtin(TYPE_CLASS, item_class));
        value = TRY(vr_type_cast(groovy, type, value));
    }
    while (vr_list_size(list) <= index) {
        TRY(vr_changeable(groovy, list, true));
        if (!vr_groovy_spend(groovy, 1))
            return groovy->halted;
        vr_list_add(groovy, list, VR_NULL);
    }
    return vr_list_items(list)[index] = value;
}

static VrValue assign_slice(VrGroovy *groovy, VrValue list, const Range *range, VrValue value)
{
    int64_t from = TRY(from_start(groovy, TRY(vr_changeable(groovy, list, true)), range->first)).integer;
    int64_t to = TRY(from_start(groovy, list, range->end)).integer + !range->excludes_end;
    if (from > to - !range->excludes_end || to > (int64_t)vr_list_size(list))
        return vr_unsupported(groovy, "assigning to a range that runs backward or past the end of its list");
    VrValue item, items = is_one_of(value, SEQUENCES & ~ONLY(TYPE_ARRAY))
                              ? vr_list_copy(groovy, TYPE_LIST, value)
                              : vr_list_of(groovy, TYPE_LIST, &value, 1);
    vr_list_clear(groovy, vr_view_part(groovy, list, from, to));
    vr_list_foreach (groovy, items, i, item)
        vr_list_insert(groovy, list, from + i, item);
    return value;
}

VrValue vr_subscript_assign(VrGroovy *groovy, VrValue object, VrValue key, VrValue value)
{
    const Object *host = object.kind == VR_VALUE_OBJECT ? object.pointer : NULL;
    if (object.kind == VR_VALUE_MAP) {
        TRY(vr_changeable(groovy, object, true));
        vr_map_set(groovy, object, key.variant == TYPE_GSTRING ? as_type(key, TYPE_STRING) : key, value);
        return value;
    }
    if (host && host->class->put_at) {
        if (!is_missing(TRY(host->class->put_at(groovy, host->self, key, value))))
            return value;
    } else if (key.kind == VR_VALUE_STRING || is_null(object)) {
        return vr_property_assign(groovy, object, vr_value_text(groovy, key), value);
    } else if (is_one_of(object, SEQUENCES & ~ONLY(TYPE_SET)) && key.kind == VR_VALUE_INTEGER) {
        return assign_item(groovy, object, key.integer, value);
    } else if (object.variant == TYPE_LIST && key.kind == VR_VALUE_RANGE && !vr_is_view_of_map(object)) {
        return assign_slice(groovy, object, key.pointer, value);
    } else if (key.kind == VR_VALUE_INTEGER && vr_is_a(object, "Calendar")) {
        TRY(vr_invoke_named(groovy, object, "set", (VrValue[]){key, value}, 2));
        return value;
    }
    return vr_unsupported(groovy, "assigning to %s[%s]", vr_value_class(object), vr_value_class(key));
}
