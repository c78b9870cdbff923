#include "methods.h"

#define HELD_BY_VALUE (WHOLE_NUMBERS | REALS | ONLY(TYPE_DATE))

bool vr_value_identical(VrValue a, VrValue b)
{
    if (a.variant != b.variant || is_null(a))
        return a.variant == b.variant;
    if (a.kind == VR_VALUE_BOOLEAN)
        return a.boolean == b.boolean;
    if (a.kind == VR_VALUE_OBJECT)
        return memcmp(a.pointer, b.pointer, sizeof(Object)) == 0;
    return is_one_of(a, HELD_BY_VALUE) ? a.integer == b.integer : a.pointer == b.pointer;
}

/* As Java's compareTo(): the difference of the first characters that differ, or else of the lengths. */
static int64_t compare_strings(VrGroovy *groovy, const String *a, const String *b)
{
    size_t shared = MIN(a->length, b->length), at = 0;
    while (at < shared && a->bytes[at] == b->bytes[at])
        at++;
    vr_groovy_spend(groovy, at / 32);
    if (at == shared)
        return (int64_t)a->units - (int64_t)b->units;
    while ((a->bytes[at] & 0xc0) == 0x80)
        at--;
    return (int64_t)g_utf8_get_char(a->bytes + at) - g_utf8_get_char(b->bytes + at);
}

/* Beside a number, a string of one character is its code. */
static VrValue as_number_beside(VrValue value, VrValue other)
{
    bool is_code = is_one_of(other, NUMBERS) && value.kind == VR_VALUE_STRING && vr_string_units(value) == 1;
    return is_code ? vr_value_integer(vr_string_code(value)) : value;
}

static bool equal(VrGroovy *groovy, VrValue a, VrValue b, bool strictly);

static bool equal_lists(VrGroovy *groovy, VrValue a, VrValue b, bool strictly)
{
    /* A map's values() are neither a list nor a set, and equal only themselves. */
    if (vr_view_kind(a) == VIEW_VALUES || vr_view_kind(b) == VIEW_VALUES)
        return vr_view_kind(a) == vr_view_kind(b) && vr_value_identical(vr_view_base(a), vr_view_base(b));
    if (vr_list_size(a) != vr_list_size(b) || (a.variant == TYPE_SET) != (b.variant == TYPE_SET))
        return false;
    VrValue item, index = a.variant == TYPE_SET ? vr_index_new(groovy, b, strictly) : VR_NULL;
    vr_list_foreach (groovy, a, i, item)
        if (a.variant == TYPE_SET ? !vr_map_find(index, item)
                                  : !equal(groovy, item, vr_list_at(groovy, b, i), strictly))
            return false;
    return true;
}

static bool equal_maps(VrGroovy *groovy, VrValue a, VrValue b, bool strictly)
{
    for (size_t i = 0; i < vr_map_size(a) && vr_map_size(a) == vr_map_size(b); i++) {
        const Slot *other = vr_map_find(b, vr_map_key_at(a, i));
        if (!other || !equal(groovy, vr_map_value_at(a, i), other->value, strictly))
            return false;
    }
    return vr_map_size(a) == vr_map_size(b);
}

/* "==" is compareTo() where there is one. */
static bool equal_objects(VrGroovy *groovy, const Object *a, VrValue b, bool strictly)
{
    const Object *other = b.kind == VR_VALUE_OBJECT && !strictly ? b.pointer : NULL;
    VrValue order = other && other->class->compare && a->class->compare
                        ? a->class->compare(groovy, a->self, b)
                        : VR_MISSING;
    if (vr_thrown(order) && !vr_exception_is(order, "ClassCastException"))
        vr_groovy_defer(groovy, order);
    if (!is_missing(order))
        return !vr_thrown(order) && !order.integer;
    return a->class->equals && a->class->equals(groovy, a->self, b);
}

static bool equal_natives(VrGroovy *groovy, VrValue a, VrValue b, bool strictly)
{
    const Native *native = vr_native_class(a)->native;
    bool is_alike = vr_native_class(a) == vr_native_class(b);
    if (native->equals_its_text && !is_null(b))
        return vr_value_equals(groovy, vr_string_of(groovy, a), vr_string_of(groovy, b));
    if (is_alike && native->compare && !strictly)
        return !native->compare(a.pointer, b.pointer);
    return is_alike && native->is_value &&
           vr_value_equals(groovy, vr_string_of(groovy, a), vr_string_of(groovy, b));
}

static bool equal_containers(VrGroovy *groovy, VrValue a, VrValue b, bool strictly)
{
    if (a.kind == VR_VALUE_OBJECT)
        return (strictly || !is_null(b)) && equal_objects(groovy, a.pointer, b, strictly);
    if (a.variant == TYPE_NATIVE)
        return equal_natives(groovy, a, b, strictly);
    if (is_one_of(a, SEQUENCES) && is_one_of(b, SEQUENCES))
        return equal_lists(groovy, a, b, strictly);
    if (a.variant == TYPE_MAP && b.variant == TYPE_MAP)
        return equal_maps(groovy, a, b, strictly);
    if (a.variant != TYPE_ENTRY || b.variant != TYPE_ENTRY)
        return false;
    const Entry *left = a.pointer, *right = b.pointer;
    return equal(groovy, left->key, right->key, true) && equal(groovy, left->value, right->value, true);
}

static VrValue as_compared(VrGroovy *groovy, VrValue value)
{
    return value.kind == VR_VALUE_OBJECT && ((const Object *)value.pointer)->class->equals_its_text
               ? vr_string_of(groovy, value)
               : value;
}

static bool equal(VrGroovy *groovy, VrValue a, VrValue b, bool strictly)
{
    if (vr_value_identical(a, b))
        return true;
    a = as_compared(groovy, a);
    b = as_compared(groovy, b);
    if (strictly && a.variant != b.variant &&
        !is_one_of(a, SEQUENCES | ONLY(TYPE_OBJECT) | ONLY(TYPE_NATIVE)))
        return false;
    if (a.kind == VR_VALUE_STRING && b.kind == VR_VALUE_STRING)
        return vr_string_units(a) == vr_string_units(b) && compare_strings(groovy, a.pointer, b.pointer) == 0;
    a = as_number_beside(a, b);
    b = as_number_beside(b, a);
    if (is_one_of(a, NUMBERS) && is_one_of(b, NUMBERS))
        return vr_number_compare(a, b) == 0 &&
               !(strictly && a.variant == TYPE_DECIMAL && vr_decimal_of(a).scale != vr_decimal_of(b).scale);
    /* The depth is the fiber's, as a comparison of keys comes back here through the map. */
    bool result = vr_groovy_may_nest(groovy, ++groovy->thread.comparison_depth) &&
                  equal_containers(groovy, a, b, strictly);
    groovy->thread.comparison_depth--;
    return result;
}

bool vr_value_equal(VrGroovy *groovy, VrValue a, VrValue b)
{
    return equal(groovy, a, b, false);
}

bool vr_value_equals(VrGroovy *groovy, VrValue a, VrValue b)
{
    return equal(groovy, a, b, true);
}

VrValue vr_value_compare(VrGroovy *groovy, VrValue a, VrValue b)
{
    if (is_null(a) || is_null(b) || vr_value_identical(a, b))
        return vr_value_integer(is_null(b) - is_null(a));
    if (a.kind == VR_VALUE_STRING && b.kind == VR_VALUE_STRING)
        return vr_value_integer(compare_strings(groovy, a.pointer, b.pointer));
    VrValue left = as_number_beside(a, b), right = as_number_beside(b, a);
    if (is_one_of(left, NUMBERS) && is_one_of(right, NUMBERS))
        return vr_value_integer(vr_number_compare(left, right));
    if (a.variant == b.variant && a.kind == VR_VALUE_BOOLEAN)
        return vr_value_integer(a.boolean - b.boolean);
    if (a.variant == b.variant && a.kind == VR_VALUE_DATE)
        return vr_value_integer(a.integer < b.integer ? -1 : 1);
    const Native *native = a.variant == TYPE_NATIVE ? vr_native_class(a)->native : NULL;
    if (native && native->compare && b.variant == TYPE_NATIVE && vr_native_class(b)->native == native &&
        (vr_native_class(a) == vr_native_class(b) || !native->is_value))
        return vr_value_integer(native->compare(a.pointer, b.pointer));
    const Object *object = a.kind == VR_VALUE_OBJECT ? a.pointer : NULL;
    VrValue order =
        object && object->class->compare ? object->class->compare(groovy, object->self, b) : VR_MISSING;
    if (!is_missing(order))
        return order;
    bool is_mixed = is_one_of(a, NUMBERS | STRINGS) && is_one_of(b, NUMBERS | STRINGS);
    return vr_throw(groovy, is_mixed ? "ClassCastException" : "GroovyRuntimeException",
                    "cannot compare %s with %s", vr_value_class(a), vr_value_class(b));
}

VrValue vr_compare_as_java(VrGroovy *groovy, VrValue comparator, VrValue a, VrValue b)
{
    VrValue both[] = {a, b};
    if (!is_null(comparator))
        return vr_type_cast(groovy, "int",
                            TRY(comparator.kind == VR_VALUE_CLOSURE
                                    ? vr_closure_call(groovy, comparator, both, 2)
                                    : vr_invoke_named(groovy, comparator, "compare", both, 2)));
    if (is_null(a) || is_null(b))
        return vr_throw(groovy, "NullPointerException", "cannot compare with null");
    if (a.variant != b.variant && a.variant != TYPE_GSTRING)
        return vr_throw(groovy, "ClassCastException", "cannot compare %s with %s", vr_value_class(a),
                        vr_value_class(b));
    return vr_value_compare(groovy, a, b);
}

/* A range of Integers has no Long in it, while one of larger numbers compares as "==" does. */
static bool has_item(VrGroovy *groovy, VrValue list, VrValue item)
{
    const Range *range = list.kind == VR_VALUE_RANGE ? list.pointer : NULL;
    bool is_loose = range ? range->type == TYPE_LONG || range->type == TYPE_BIG_INTEGER ||
                                item.variant == TYPE_BIG_INTEGER
                          : list.variant == TYPE_ARRAY;
    return is_loose ? vr_list_find(groovy, list, item, false) >= 0 : vr_list_has(groovy, list, item);
}

VrValue vr_value_is_case(VrGroovy *groovy, VrValue pattern, VrValue candidate)
{
    const Object *object = pattern.kind == VR_VALUE_OBJECT ? pattern.pointer : NULL;
    VrValue verdict = object && object->class->is_case
                          ? object->class->is_case(groovy, object->self, candidate)
                          : VR_MISSING;
    if (!is_missing(verdict))
        return verdict;
    if (is_one_of(pattern, CLASSES))
        return vr_value_boolean(vr_class_has_instance(pattern, candidate));
    if (is_one_of(pattern, SEQUENCES))
        return vr_value_boolean(has_item(groovy, pattern, candidate));
    if (is_one_of(pattern, NUMBERS))
        return vr_value_boolean(is_one_of(candidate, NUMBERS) && vr_number_compare(pattern, candidate) == 0);
    switch (pattern.kind) {
    case VR_VALUE_STRING:
        return vr_value_boolean(!is_null(candidate) &&
                                vr_value_equal(groovy, pattern, vr_string_of(groovy, candidate)));
    case VR_VALUE_PATTERN:
        return vr_operate(groovy, "==~", candidate, pattern);
    case VR_VALUE_MAP:
        return vr_value_boolean(vr_value_truth(TRY(vr_map_read(groovy, pattern, candidate))));
    case VR_VALUE_CLOSURE:
        return vr_value_boolean(vr_value_truth(TRY(vr_closure_call(groovy, pattern, &candidate, 1))));
    default:
        return vr_value_boolean(vr_value_equals(groovy, pattern, candidate));
    }
}
