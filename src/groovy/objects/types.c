/* The type that a node declares: a script's own class, one of the language's, or the host's. */
#include "groovy/syntax/lexer.h"
#include "objects.h"

#define OBJECT_DISTANCE 200 /* more than any other type's */

/* Types that have no methods of their own, with the language's values that are of them. */
typedef struct {
    const char *package, *name;
    Types instances;
} PlainType;

static const PlainType plain_types[] = {
    {"java.io", "Closeable"},
    {"java.lang", "AutoCloseable"},
    {"java.lang", "Enum"},
    {"java.lang", "Void"},
    {NULL, "void"},
    {"groovy.lang", "GroovyObject", ONLY(TYPE_SCRIPT) | ONLY(TYPE_CLOSURE) | ONLY(TYPE_GSTRING)},
    {"java.util.function", "Function"},
    {"java.util.function", "BiFunction"},
    {"java.util.function", "Predicate"},
    {"java.util.function", "Supplier"},
    {"java.util.function", "Consumer"},
    {"java.util.function", "BiConsumer"},
    {"java.lang", "Class", CLASSES},
    {"org.jenkinsci.plugins.workflow.cps", "CpsScript", ONLY(TYPE_SCRIPT)},
    {NULL, "WorkflowScript", ONLY(TYPE_SCRIPT)},
};

static const PlainType *plain_type(const char *type)
{
    for (size_t i = 0; i < G_N_ELEMENTS(plain_types); i++)
        if (vr_class_is_named(plain_types[i].package, plain_types[i].name, type))
            return &plain_types[i];
    return NULL;
}

const char *vr_plain_type_name(VrGroovy *groovy, const char *type)
{
    const PlainType *plain = plain_type(type);
    if (!plain || !plain->package)
        return type;
    Buffer name = {groovy};
    vr_buffer_printf(&name, "%s.%s", plain->package, plain->name);
    return vr_value_text(groovy, vr_buffer_finish(&name));
}

bool vr_builtin_is_known(const char *type)
{
    g_autofree char *item = g_strndup(type, strcspn(type, "["));
    return vr_type_is_known(type) || plain_type(item);
}

static bool is_hosts_instance(VrValue value, const char *name)
{
    const VrObjectClass *class = value.variant == TYPE_OBJECT ? ((const Object *)value.pointer)->class : NULL;
    name = strrchr(name, '$') ? strrchr(name, '$') + 1 : name;
    return class && (vr_str_equal(name, vr_value_class(value)) || vr_str_equal(name, class->supertype));
}

static const char *last_word(const char *type)
{
    const char *dot = strrchr(type, '.');
    return dot ? dot + 1 : type;
}

bool vr_builtin_has_instance(const char *type, VrValue value)
{
    const Instance *instance = vr_instance_of(value);
    const char *name = last_word(type);
    if (vr_str_equal(name, "Class"))
        return vr_is_class(value);
    if (instance && !instance->is_class && vr_class_implements(instance->class, type))
        return true;
    if (instance && value.variant == TYPE_OBJECT)
        return word_in(name, "Object GroovyObject ");
    if (*type == '[')
        return value.variant == TYPE_ARRAY;
    const PlainType *plain = plain_type(type);
    return vr_type_has_instance(type, value) || (plain && is_one_of(value, plain->instances)) ||
           is_hosts_instance(value, name);
}

static bool is_array(const VrSyntax *node)
{
    return strchr(node->type, '[');
}

/* How far @value's class is from @class, or -1. */
static int own_distance(const VrClass *class, VrValue value)
{
    const Instance *instance = vr_instance_of(value);
    int index = instance && !instance->is_class ? vr_class_distance(instance->class, class) : -1;
    /* Of two ancestors, one that extends the other is the nearer. */
    return index <= 0 ? index : MAX_LINEAGE - (int)class->lineage->len;
}

bool vr_declared_has_instance(const VrSyntax *node, VrValue value)
{
    if (node->class)
        return is_array(node) ? value.variant == TYPE_ARRAY : own_distance(node->class, value) >= 0;
    return vr_builtin_has_instance(node->type, value);
}

/* The narrower of two types that both take a value is the nearer. */
static int builtin_distance(const char *type)
{
    const Class *row = vr_class_row(vr_class_named(type));
    if (row)
        return MAX_LINEAGE + 2 * __builtin_popcountll(row->instances | ONLY(row->made)) + !row->statics;
    int distance = OBJECT_DISTANCE / 2;
    for (const ExceptionClass *each = vr_exception_class(type); each; each = vr_exception_class(each->parent))
        distance--;
    return distance;
}

/* A closure has the one method of each of these. */
static bool stands_for(const char *type, VrValue value)
{
    return value.kind == VR_VALUE_CLOSURE && word_in(last_word(type), FUNCTIONAL_INTERFACES);
}

bool vr_type_is_jenkins(const char *type)
{
    return g_str_has_prefix(type, "hudson.") || g_str_has_prefix(type, "jenkins.") ||
           g_str_has_prefix(type, "org.jenkinsci.");
}

/* Any of the host's objects, or a map that stands for one, may be of one of its classes, whose lineage is not
 * known here. */
static bool may_be_hosts(const char *type, VrValue value)
{
    bool may_be = value.variant == TYPE_OBJECT || (value.variant == TYPE_MAP && vr_type_is_jenkins(type));
    return may_be && !vr_instance_of(value) && !vr_builtin_is_known(type);
}

int vr_declared_distance(const VrSyntax *node, VrValue value)
{
    if (!node->type || (!node->class && word_in(node->type, "Object java.lang.Object ")))
        return is_null(value) ? 0 : OBJECT_DISTANCE;
    if (is_null(value))
        return node->class || vr_type_accepts(node->type, value) ? 1 : -1;
    if (node->class && value.kind == VR_VALUE_CLOSURE && !is_array(node))
        return vr_class_count_abstract(node->class) == 1 ? OBJECT_DISTANCE + 1 : -1;
    if (node->class)
        return !is_array(node) ? own_distance(node->class, value) : value.variant == TYPE_ARRAY ? 0 : -1;
    if (vr_builtin_has_instance(node->type, value))
        return builtin_distance(node->type);
    if (vr_instance_of(value))
        return -1;
    /* A wider number is nearer than Number. */
    if (is_one_of(value, NUMBERS) && vr_type_accepts(node->type, value))
        return builtin_distance("Number") - 1;
    if (value.variant == TYPE_DECIMAL && word_in(node->type, "float Float "))
        return OBJECT_DISTANCE + 1;
    return vr_type_accepts(node->type, value) || stands_for(node->type, value) ||
                   may_be_hosts(node->type, value)
               ? OBJECT_DISTANCE - 1
               : -1;
}

VrValue vr_declared_new(VrGroovy *groovy, const VrSyntax *node, const VrInvocation *call,
                        const VrScope *scope)
{
    if (node->class)
        return vr_construct(groovy, node->class, call, scope);
    VrValue class = vr_class_named(node->type ?: "Object");
    if (!is_missing(class))
        return vr_groovy_invoke(groovy, class, call);
    VrValue made = groovy->host->construct ? groovy->host->construct(groovy, node->type, call) : VR_MISSING;
    return is_missing(made) ? vr_unsupported(groovy, "the class %s", node->type) : made;
}

static VrValue cannot_cast(VrGroovy *groovy, VrValue value, const char *type)
{
    return vr_throw(groovy, "GroovyCastException", "Cannot cast %s to %s", vr_value_class(value), type);
}

static VrValue cast_to_own(VrGroovy *groovy, VrClass *class, VrValue value)
{
    if (is_null(value) || own_distance(class, value) >= 0)
        return value;
    if (class->flags & VR_SYNTAX_ENUM && value.kind == VR_VALUE_STRING)
        return vr_invoke_named(groovy, vr_class_value(groovy, class), "valueOf", &value, 1);
    if (class->flags & VR_SYNTAX_ABSTRACT && is_one_of(value, ONLY(TYPE_MAP) | ONLY(TYPE_CLOSURE))) {
        TRY(vr_class_initialize(groovy, class));
        Instance *instance = vr_instance_new(groovy, class);
        instance->stand_in = value;
        for (unsigned i = class->lineage->len; i-- > 0;)
            TRY(vr_initialize_fields(groovy, instance, class->lineage->pdata[i]));
        return instance->self;
    }
    if (class->flags & (VR_SYNTAX_ABSTRACT | VR_SYNTAX_ENUM) ||
        !is_one_of(value, ONLY(TYPE_MAP) | ONLY(TYPE_LIST)))
        return cannot_cast(groovy, value, class->name);
    for (size_t i = 0; i < vr_map_size(value); i++)
        if (vr_class_has_method(class, vr_value_text(groovy, vr_map_key_at(value, i))) &&
            vr_map_value_at(value, i).kind == VR_VALUE_CLOSURE)
            return vr_unsupported(groovy, "a map of methods as %s, which is not abstract,", class->name);
    const List *arguments = (value.kind == VR_VALUE_MAP ? vr_list_of(groovy, TYPE_LIST, &value, 1)
                                                        : vr_list_copy(groovy, TYPE_LIST, value))
                                .pointer;
    VrValue made =
        vr_construct(groovy, class, &(VrInvocation){"new", arguments->items, arguments->count}, NULL);
    return vr_thrown(made) && vr_str_equal(vr_value_class(made), "GroovyRuntimeException")
               ? cannot_cast(groovy, value, class->name)
               : made;
}

VrValue vr_declared_cast(VrGroovy *groovy, const VrSyntax *node, VrValue value)
{
    if (!node || !node->type)
        return value;
    if (node->class)
        return is_array(node) ? vr_type_cast(groovy, "Object[]", value)
                              : cast_to_own(groovy, node->class, value);
    if (vr_builtin_has_instance(node->type, value) || may_be_hosts(node->type, value) ||
        stands_for(node->type, value))
        return value;
    if (is_null(value) || vr_builtin_is_known(node->type))
        return vr_type_cast(groovy, node->type, value);
    return vr_unsupported(groovy, "using %s as a %s", vr_value_class(value), node->type);
}

/* Groovy would wrap @value in an object of that type, where Varroa cannot. */
static bool needs_proxy(const VrSyntax *node, VrValue value)
{
    if (is_null(value) || vr_declared_has_instance(node, value))
        return false;
    bool is_closure = value.kind == VR_VALUE_CLOSURE, is_map = value.kind == VR_VALUE_MAP;
    if (node->class)
        return !is_closure && (node->class->flags & VR_SYNTAX_TRAIT ||
                               (node->class->flags & VR_SYNTAX_INTERFACE && !is_map));
    const Class *row = vr_class_row(vr_class_named(node->type));
    bool is_interface = vr_type_is_interface(node->type) || (row && !row->made);
    return (is_closure || is_map) && is_interface && !stands_for(node->type, value);
}

VrValue vr_declared_convert(VrGroovy *groovy, const VrSyntax *node, VrValue value)
{
    Instance *instance = vr_instance_of(value);
    if (instance && vr_class_has_method(instance->class, "asType")) {
        VrValue class =
            node->class ? vr_class_value(groovy, node->class) : vr_class_by_name(groovy, node->type);
        VrValue result = vr_declared_call(groovy, instance, 0, &(VrInvocation){"asType", &class, 1});
        if (!is_missing(result))
            return result;
    }
    if (needs_proxy(node, value))
        return vr_unsupported(groovy, "%s as %s", vr_value_class(value), node->type);
    if (!node->class && value.kind == VR_VALUE_STRING && vr_str_equal(last_word(node->type), "Class"))
        return vr_unsupported(groovy, "finding a class by its name");
    if (!node->class && instance && vr_builtin_has_instance(node->type, value))
        return value;
    return node->class || !vr_type_is_known(node->type) || stands_for(node->type, value)
               ? vr_declared_cast(groovy, node, value)
               : vr_type_convert(groovy, node->type, value);
}
