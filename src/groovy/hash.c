/* Hash codes. They are Java's, since they decide the order of a HashMap. */
#include <math.h>

#include "groovy/objects/objects.h"

uint32_t vr_string_hash(const String *string)
{
    uint32_t hash = 0;
    for (const char *at = string->bytes; at < string->bytes + string->length; at = g_utf8_next_char(at)) {
        gunichar c = (guchar)*at < 0x80 ? (gunichar)*at : g_utf8_get_char(at);
        hash = c < 0x10000 ? hash * 31 + c : (hash * 31 + 0xd7c0 + (c >> 10)) * 31 + 0xdc00 + (c & 0x3ff);
    }
    return hash;
}

static uint32_t fold(uint64_t bits)
{
    return (uint32_t)(bits ^ bits >> 32);
}

static uint32_t hash_double(double real)
{
    uint64_t bits = 0x7ff8ULL << 48;
    if (!isnan(real))
        memcpy(&bits, &real, sizeof bits);
    return fold(bits);
}

static uint32_t hash_number(VrValue number)
{
    if (number.variant <= TYPE_LONG)
        return number.variant == TYPE_LONG ? fold(number.integer) : (uint32_t)number.integer;
    if (number.variant == TYPE_DOUBLE)
        return hash_double(number.real);
    uint32_t hash = 0;
    if (number.variant == TYPE_FLOAT) {
        memcpy(&hash, &(float){(float)number.real}, sizeof hash);
        return hash;
    }
    Decimal decimal = vr_decimal_of(number);
    __int128 size = decimal.digits < 0 ? -decimal.digits : decimal.digits;
    for (int shift = 96; shift >= 0; shift -= 32)
        hash = hash * 31 + (uint32_t)(size >> shift);
    hash = decimal.digits < 0 ? -hash : hash;
    return number.variant == TYPE_DECIMAL ? hash * 31 + decimal.scale : hash;
}

typedef uint32_t (*Hasher)(VrGroovy *groovy, VrValue value);

static uint32_t hash_contents(VrGroovy *groovy, VrValue value, Hasher hasher)
{
    if (value.variant == TYPE_ENTRY)
        return hasher(groovy, ((const Entry *)value.pointer)->key) ^
               hasher(groovy, ((const Entry *)value.pointer)->value);
    bool is_ordered = value.kind != VR_VALUE_MAP && value.variant != TYPE_SET;
    uint32_t hash = is_ordered;
    VrValue item;
    vr_list_foreach (groovy, value, i, item)
        hash = hash * (is_ordered ? 31 : 1) + hasher(groovy, item);
    for (size_t i = 0; i < vr_map_size(value) && vr_groovy_spend(groovy, 1); i++)
        hash += hasher(groovy, vr_map_key_at(value, i)) ^ hasher(groovy, vr_map_value_at(value, i));
    return hash;
}

static uint32_t hash_other(VrGroovy *groovy, VrValue value, Hasher hasher)
{
    if (is_one_of(value, SEQUENCES | ONLY(TYPE_MAP) | ONLY(TYPE_ENTRY))) {
        bool may_nest = vr_groovy_may_nest(groovy, ++groovy->thread.comparison_depth);
        uint32_t hash = may_nest ? hash_contents(groovy, value, hasher) : 0;
        groovy->thread.comparison_depth--;
        return hash;
    }
    const Object *object = value.kind == VR_VALUE_OBJECT ? value.pointer : NULL;
    if (object && object->class->hash)
        return object->class->hash(groovy, object->self);
    if (value.variant == TYPE_BOOLEAN)
        return value.boolean ? 1231 : 1237;
    if (value.variant == TYPE_DATE)
        return fold(value.integer);
    if (value.variant == TYPE_NATIVE && vr_native_class(value)->native->is_value)
        return vr_string_hash(vr_string_of(groovy, value).pointer);
    return is_null(value) ? 0 : vr_identity_hash(groovy, object ? object->self : value.pointer);
}

uint32_t vr_value_hash(VrGroovy *groovy, VrValue value)
{
    if (is_one_of(value, NUMBERS))
        return hash_number(value);
    if (value.kind != VR_VALUE_STRING)
        return hash_other(groovy, value, vr_value_hash);
    vr_groovy_spend(groovy, vr_string_units(value) / 32);
    return vr_string_hash(value.pointer) + (value.variant == TYPE_GSTRING ? GSTRING_HASH_OFFSET : 0);
}

uint32_t vr_value_coarse_hash(VrGroovy *groovy, VrValue value)
{
    if (value.kind == VR_VALUE_STRING)
        return vr_string_units(value) == 1 ? hash_double(vr_string_code(value))
                                           : vr_value_hash(groovy, as_type(value, TYPE_STRING));
    if (is_one_of(value, NUMBERS))
        return hash_double(vr_value_to_double(value) + 0.0);
    /* A script's class may well have equals() or compareTo(), and no hashCode() to match. */
    const Instance *instance = vr_instance_of(value);
    if (instance && !instance->constant &&
        (vr_class_has_method(instance->class, "equals") ||
         vr_class_implements(instance->class, "Comparable")))
        return 0;
    return value.variant == TYPE_NATIVE && vr_native_class(value)->native->compare
               ? 0
               : hash_other(groovy, value, vr_value_coarse_hash);
}
