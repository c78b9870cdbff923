#include "methods.h"

VrValue vr_value_boolean(bool truth)
{
    return (VrValue){VR_VALUE_BOOLEAN, TYPE_BOOLEAN, .boolean = truth};
}

VrValue vr_value_integer(int64_t number)
{
    return vr_whole_number(number == (int32_t)number ? TYPE_INTEGER : TYPE_LONG, number);
}

VrValue vr_value_double(double number)
{
    return (VrValue){VR_VALUE_DECIMAL, TYPE_DOUBLE, .real = number};
}

VrValue vr_value_date(int64_t milliseconds)
{
    return (VrValue){VR_VALUE_DATE, TYPE_DATE, .integer = milliseconds};
}

bool vr_value_truth(VrValue value)
{
    if (is_one_of(value, NUMBERS))
        return vr_value_to_double(value) != 0;
    if (is_one_of(value, SEQUENCES))
        return vr_list_size(value) > 0;
    switch (value.variant) {
    case TYPE_NULL:
        return false;
    case TYPE_BOOLEAN:
        return value.boolean;
    case TYPE_STRING:
    case TYPE_GSTRING:
        return vr_string_units(value) > 0;
    case TYPE_CHARACTER:
        return vr_string_code(value) != 0;
    case TYPE_BUILDER:
        return ((const Buffer *)value.pointer)->length > 0;
    case TYPE_MAP:
        return vr_map_size(value) > 0;
    case TYPE_MATCHER:
        return vr_matcher_run(value.pointer, MATCH_NEXT);
    case TYPE_NATIVE:
        return !vr_native_class(value)->native->truth || vr_native_class(value)->native->truth(value.pointer);
    case TYPE_OBJECT: {
        const Object *object = value.pointer;
        return !object->class->truth || object->class->truth(object->self);
    }
    default:
        return true;
    }
}

bool vr_value_is_interpolated(VrValue value)
{
    return value.variant == TYPE_GSTRING;
}

const char *vr_value_class(VrValue value)
{
    static const char *const unlisted[TYPE_COUNT] = {
        [TYPE_NULL] = "null",   [TYPE_ARRAY] = "array",           [TYPE_SCRIPT] = "Script",
        [TYPE_CLASS] = "Class", [TYPE_EXCEPTION_CLASS] = "Class", [TYPE_BINDING] = "Binding",
    };
    if (value.variant == TYPE_OBJECT)
        return ((const Object *)value.pointer)->class->name;
    if (value.variant == TYPE_EXCEPTION)
        return ((const Exception *)value.pointer)->class->name;
    return unlisted[value.variant] ?: vr_class_row(vr_class_of(value))->name;
}

VrValue vr_object_new(VrGroovy *groovy, const VrObjectClass *class, void *self)
{
    Object *object = vr_groovy_alloc(groovy, sizeof *object);
    *object = (Object){class, self};
    return (VrValue){VR_VALUE_OBJECT, TYPE_OBJECT, .pointer = object};
}

void *vr_object_self(VrValue value, const VrObjectClass *class)
{
    const Object *object = value.kind == VR_VALUE_OBJECT ? value.pointer : NULL;
    return object && object->class == class ? object->self : NULL;
}
