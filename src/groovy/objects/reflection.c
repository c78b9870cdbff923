/* getClass(), and what a script may ask of a class. Nothing here reaches past the sandbox. */
#include "groovy/syntax/lexer.h"
#include "objects.h"

/* A class that has no row and no source, such as an array's or that of a host's object. Its self is its name.
 */
static const char *named_text(VrGroovy *groovy, void *name)
{
    Buffer buffer = {groovy};
    vr_buffer_printf(&buffer, "class %s", (const char *)name);
    return vr_value_text(groovy, vr_buffer_finish(&buffer));
}

static bool named_equals(VrGroovy *groovy, void *name, VrValue other);

static int32_t named_hash(VrGroovy *groovy, void *name)
{
    return (int32_t)g_str_hash(name);
}

static VrValue named_is_case(VrGroovy *groovy, void *name, VrValue candidate)
{
    return vr_value_boolean(vr_builtin_has_instance(name, candidate));
}

static const VrObjectClass named_class = {"Class", .text = named_text, .equals = named_equals,
                                          .hash = named_hash, .is_case = named_is_case};

static bool named_equals(VrGroovy *groovy, void *name, VrValue other)
{
    return vr_str_equal(name, vr_object_self(other, &named_class));
}

static VrValue array_class(VrGroovy *groovy, VrValue item)
{
    const Class *row = vr_class_row(item);
    g_autofree char *full = vr_class_full_name(item);
    Buffer name = {groovy};
    if (row && !row->package)
        vr_buffer_printf(&name, "[%c",
                         row->made == TYPE_LONG      ? 'J'
                         : row->made == TYPE_BOOLEAN ? 'Z'
                                                     : g_ascii_toupper(*full));
    else
        vr_buffer_printf(&name, "[L%s;", full);
    return vr_object_new(groovy, &named_class, (void *)vr_value_text(groovy, vr_buffer_finish(&name)));
}

VrValue vr_class_by_name(VrGroovy *groovy, const char *type)
{
    VrValue class = vr_class_named(type);
    if (!is_missing(class))
        return class;
    g_autofree char *item = g_strndup(type, strcspn(type, "["));
    class = *item && strchr(type, '[') ? vr_class_named(item) : VR_MISSING;
    if (is_missing(class))
        return vr_object_new(groovy, &named_class, (void *)vr_plain_type_name(groovy, type));
    return array_class(groovy, class);
}

static VrClass *own_class(VrValue class)
{
    const Instance *statics = vr_instance_of(class);
    return statics && statics->is_class ? statics->class : NULL;
}

bool vr_is_class(VrValue value)
{
    return is_one_of(value, CLASSES) || own_class(value) || vr_object_self(value, &named_class);
}

bool vr_is_reflective_method(const char *name)
{
    static const char *const prefixes[] = {
        "getDeclar",    "getMethod",      "getField",     "getConstructor", "getAnnot",     "isAnnotation",
        "getResource",  "getClassLoader", "getMetaClass", "getInterfaces",  "getModifiers", "getProtection",
        "getEnclosing", "getGeneric",     "isPrimitive",  "cast",           "forName",      "mixin"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(name, prefixes[i]))
            return true;
    return false;
}

static VrValue class_of(VrGroovy *groovy, VrValue value)
{
    const Instance *instance = vr_instance_of(value);
    if (vr_is_class(value))
        return vr_class_by_name(groovy, "java.lang.Class");
    if (instance)
        return vr_class_value(groovy, instance->class);
    switch (value.variant) {
    case TYPE_NULL:
        return vr_class_by_name(groovy, "org.codehaus.groovy.runtime.NullObject");
    case TYPE_GSTRING:
        return vr_class_by_name(groovy, "org.codehaus.groovy.runtime.GStringImpl");
    case TYPE_ARRAY:
        if (((const List *)value.pointer)->item_class)
            return array_class(groovy, builtin(TYPE_CLASS, ((const List *)value.pointer)->item_class));
        return vr_class_by_name(groovy, vr_list_at(groovy, value, 0).variant == TYPE_STRING
                                            ? "[Ljava.lang.String;"
                                            : "[Ljava.lang.Object;");
    default: {
        VrValue class = vr_class_of(value);
        return is_missing(class) ? vr_object_new(groovy, &named_class, (void *)vr_value_class(value)) : class;
    }
    }
}

static VrValue get_class(VrGroovy *groovy, const Call *call)
{
    return class_of(groovy, call->self);
}

static bool has_builtin_method(VrValue value, const char *name)
{
    for (const MethodTable *table = vr_method_tables; table->rows; table++)
        if (vr_table_applies(table, value) && vr_rows_have(table->rows, name))
            return true;
    return false;
}

/* Scripts ask these two only whether there is one, so the answer has nothing but its name. */
static VrValue described(VrGroovy *groovy, VrValue name)
{
    VrValue description = vr_map_new(groovy);
    vr_map_put(groovy, description, "name", as_type(name, TYPE_STRING));
    return description;
}

static VrValue has_property(VrGroovy *groovy, const Call *call)
{
    const Instance *instance = vr_instance_of(call->self);
    const char *name = vr_value_text(groovy, call->at[0]);
    bool has = instance ? vr_class_has_property(instance->class, name) || vr_str_equal(name, "class") ||
                              (instance->class->is_script && vr_str_equal(name, "binding"))
                        : !is_one_of(call->self, SEQUENCES | ONLY(TYPE_MAP)) &&
                              !is_missing(TRY(vr_property_if_known(groovy, call->self, name)));
    return has ? described(groovy, call->at[0]) : VR_NULL;
}

static VrValue responds_to(VrGroovy *groovy, const Call *call)
{
    const Instance *instance = vr_instance_of(call->self);
    const char *name = vr_value_text(groovy, call->at[0]);
    char buffer[MAX_ACCESSOR];
    const char *property = vr_accessor_property(buffer, name);
    if (!instance && call->self.variant == TYPE_OBJECT)
        return VR_MISSING;
    bool has = instance ? vr_class_has_method(instance->class, name) ||
                              (property && vr_class_field(instance->class, property)) ||
                              vr_rows_have(vr_instance_methods, name)
                        : has_builtin_method(call->self, name);
    return vr_list_of(groovy, TYPE_LIST, (VrValue[]){described(groovy, call->at[0])}, has);
}

static VrValue invoke_method(VrGroovy *groovy, const Call *call)
{
    VrValue given = call->at[1];
    const List *arguments =
        (is_one_of(given, SEQUENCES) ? vr_list_copy(groovy, TYPE_LIST, given)
                                     : vr_list_of(groovy, TYPE_LIST, &given, !is_null(given)))
            .pointer;
    return vr_invoke_named(groovy, call->self, vr_value_text(groovy, call->at[0]), arguments->items,
                           arguments->count);
}

const Method vr_reflection_methods[] = {
    {"getClass", "", get_class},
    {"hasProperty", "s", has_property},
    {"respondsTo", "s", responds_to},
    {"invokeMethod", "so", invoke_method},
    {NULL},
};

static const char *name_of(VrGroovy *groovy, VrValue class)
{
    if (!is_one_of(class, CLASSES))
        return own_class(class) ? own_class(class)->name : vr_object_self(class, &named_class);
    g_autofree char *name = vr_class_full_name(class);
    return vr_value_text(groovy, vr_value_string(groovy, name));
}

static VrValue get_name(VrGroovy *groovy, const Call *call)
{
    g_autofree char *name = g_strdup(name_of(groovy, call->self));
    return vr_value_string(groovy, call->variant ? g_strdelimit(name, "$", '.') : name);
}

static VrValue get_simple_name(VrGroovy *groovy, const Call *call)
{
    if (own_class(call->self))
        return vr_value_string(groovy, own_class(call->self)->simple_name);
    const char *name = name_of(groovy, call->self);
    if (*name == '[' && name[1] != 'L')
        return VR_MISSING;
    const char *last = strrchr(name, '.') ? strrchr(name, '.') + 1 : name;
    Buffer buffer = {groovy};
    vr_buffer_printf(&buffer, "%.*s%s", (int)strcspn(last, ";"), last, *name == '[' ? "[]" : "");
    return vr_buffer_finish(&buffer);
}

static VrValue get_package(VrGroovy *groovy, const Call *call)
{
    const char *name = name_of(groovy, call->self), *dot = strrchr(name, '.');
    return dot ? described(groovy, vr_value_string_sized(groovy, name, dot - name)) : VR_NULL;
}

static VrValue has_flag(VrGroovy *groovy, const Call *call)
{
    const VrClass *class = own_class(call->self);
    if (!class && call->variant != VR_SYNTAX_ENUM)
        return VR_MISSING;
    return vr_value_boolean(class && class->flags & call->variant);
}

static VrValue is_array(VrGroovy *groovy, const Call *call)
{
    return vr_value_boolean(*name_of(groovy, call->self) == '[');
}

static VrValue is_instance(VrGroovy *groovy, const Call *call)
{
    const VrSyntax type = {.type = name_of(groovy, call->self), .class = own_class(call->self)};
    return vr_value_boolean(vr_declared_has_instance(&type, call->at[0]));
}

static VrValue get_superclass(VrGroovy *groovy, const Call *call)
{
    const VrClass *class = own_class(call->self);
    if (call->self.variant == TYPE_EXCEPTION_CLASS)
        return vr_class_named(((const ExceptionClass *)call->self.pointer)->parent ?: "Object");
    if (!class && vr_object_self(call->self, &named_class))
        return vr_class_named("Object");
    if (!class)
        return vr_value_identical(call->self, vr_class_named("Object")) ? VR_NULL : VR_MISSING;
    if (class->parent)
        return vr_class_value(groovy, class->parent);
    if (class->flags & (VR_SYNTAX_INTERFACE | VR_SYNTAX_TRAIT))
        return VR_NULL;
    return vr_class_by_name(groovy, class->exception.name           ? class->exception.parent
                                    : class->flags & VR_SYNTAX_ENUM ? "java.lang.Enum"
                                    : class->is_script              ? "groovy.lang.Script"
                                                                    : "java.lang.Object");
}

static VrValue is_assignable_from(VrGroovy *groovy, const Call *call)
{
    VrValue other = call->at[0];
    if (!vr_is_class(other))
        return VR_MISSING;
    const VrClass *own = own_class(call->self), *theirs = own_class(other);
    if (own)
        return vr_value_boolean(theirs && vr_class_distance(theirs, own) >= 0);
    if (theirs && vr_class_implements(theirs, name_of(groovy, call->self)))
        return vr_value_boolean(true);
    if (*name_of(groovy, other) == '[')
        return vr_value_boolean(
            vr_value_equal(groovy, call->self, other) ||
            word_in(name_of(groovy, call->self), "java.lang.Object [Ljava.lang.Object; "));
    if (g_str_has_suffix(name_of(groovy, other), ".GStringImpl"))
        other = vr_class_named("GString");
    const Class *row = vr_class_row(call->self), *other_row = vr_class_row(other);
    if (other_row)
        return vr_value_boolean(row && (vr_class_is_one_of(other_row, row->name) ||
                                        (other_row->made && row->instances & ONLY(other_row->made))));
    while (!vr_value_equal(groovy, call->self, other) && vr_is_class(other))
        other = TRY(get_superclass(groovy, &(Call){other}));
    return vr_value_boolean(vr_is_class(other));
}

static VrValue new_instance(VrGroovy *groovy, const Call *call)
{
    const VrInvocation creation = {"new", call->at, call->count};
    return own_class(call->self) ? vr_construct(groovy, own_class(call->self), &creation, NULL)
           : is_one_of(call->self, CLASSES)
               ? vr_method_try(groovy, vr_class_statics(call->self), call->self, &creation)
               : VR_MISSING;
}

/* "new" is for the classes that the `library` step gives. */
const Method vr_class_methods[] = {
    {"getName", "", get_name},
    {"getTypeName", "", get_name},
    {"getCanonicalName", "", get_name, true},
    {"getSimpleName", "", get_simple_name},
    {"getPackage", "", get_package},
    {"getSuperclass", "", get_superclass},
    {"isInterface", "", has_flag, VR_SYNTAX_INTERFACE | VR_SYNTAX_TRAIT},
    {"isEnum", "", has_flag, VR_SYNTAX_ENUM},
    {"isArray", "", is_array},
    {"isInstance", "o", is_instance},
    {"isAssignableFrom", "o", is_assignable_from},
    {"newInstance", "*", new_instance},
    {"new", "*", new_instance},
    {NULL},
};
