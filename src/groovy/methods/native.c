/* What the JDK's classes share: making an object, and enums. */
#include "tables.h"

const Native vr_plain_native = {0};

VrValue vr_native_copy(VrGroovy *groovy, const char *class, const void *fields, size_t size)
{
    const Class **object = memcpy(vr_groovy_alloc(groovy, size), fields, size);
    *object = vr_class_row(vr_class_named(class));
    g_assert(*object && (*object)->native);
    return builtin(TYPE_NATIVE, object);
}

bool vr_is_a(VrValue value, const char *classes)
{
    const Class *class = vr_native_class(value) ?: vr_collection_class(value);
    return class && vr_class_is_one_of(class, classes);
}

const char *vr_class_called(const Call *call)
{
    return vr_class_row(call->self)->name;
}

VrValue vr_native_property(VrGroovy *groovy, VrValue object, const char *name)
{
    const Class *class = vr_native_class(object);
    if (vr_is_a(object, "NodeList"))
        return vr_xml_get(groovy, object, name);
    return class && class->native->get ? class->native->get(groovy, object, name) : VR_MISSING;
}

VrValue vr_method_new(VrGroovy *groovy, const Call *call)
{
    return vr_native_new(groovy, vr_class_called(call), (Named){0});
}

VrValue vr_method_nothing(VrGroovy *groovy, const Call *call)
{
    return VR_NULL;
}

VrValue vr_method_text(VrGroovy *groovy, const Call *call)
{
    return vr_string_of(groovy, call->self);
}

void vr_named_print(Buffer *buffer, const void *self)
{
    vr_buffer_add_text(buffer, ((const Named *)self)->text);
}

const Native vr_named_native = {vr_named_print, .is_value = true};

static const char *name_of(const Constant *constant)
{
    const Method *row = constant->class->statics;
    while (row->run != vr_enum_constant || row->variant != constant->ordinal)
        row++;
    return row->name;
}

static void print_constant(Buffer *buffer, const void *self)
{
    vr_buffer_add_text(buffer, name_of(self));
}

static int compare_constants(const void *a, const void *b)
{
    return ((const Constant *)a)->ordinal - ((const Constant *)b)->ordinal;
}

const Native vr_enum_native = {print_constant, compare_constants, .is_value = true};

VrValue vr_enum_constant(VrGroovy *groovy, const Call *call)
{
    return vr_native_new(groovy, vr_class_called(call), (Constant){.ordinal = call->variant});
}

VrValue vr_enum_values(VrGroovy *groovy, const Call *call)
{
    VrValue all = vr_list_of(groovy, TYPE_ARRAY, NULL, 0);
    for (const Method *row = vr_class_statics(call->self); row->run == vr_enum_constant; row++)
        vr_list_add(groovy, all, vr_enum_constant(groovy, &(Call){call->self, .variant = row->variant}));
    return all;
}

VrValue vr_enum_named(VrGroovy *groovy, const Call *call)
{
    const char *name = vr_value_text(groovy, call->at[0]);
    VrValue constant = vr_class_constant(groovy, call->self, name);
    return is_missing(constant) ? vr_throw(groovy, "IllegalArgumentException", "No enum constant %s.%s",
                                           vr_class_called(call), name)
                                : constant;
}

static VrValue name(VrGroovy *groovy, const Call *call)
{
    return vr_value_string(groovy, name_of(call->self.pointer));
}

static VrValue ordinal(VrGroovy *groovy, const Call *call)
{
    return vr_value_integer(ordinal_of(call->self));
}

const Method vr_constant_methods[] = {{"name", "", name}, {"ordinal", "", ordinal}, {NULL}};
