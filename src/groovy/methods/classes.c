#include "tables.h"

#define MAX_NAME 160
#define OBJECTS (ANYTHING & ~ONLY(TYPE_NULL))

static const Class core_classes[] = {
    {"String", "java.lang", ONLY(TYPE_STRING), TYPE_STRING, vr_string_statics},
    {"Boolean", "java.lang", ONLY(TYPE_BOOLEAN), TYPE_BOOLEAN, vr_boolean_statics},
    {"Byte", "java.lang", ONLY(TYPE_BYTE), TYPE_BYTE, vr_number_statics},
    {"Short", "java.lang", ONLY(TYPE_SHORT), TYPE_SHORT, vr_number_statics},
    {"Integer", "java.lang", ONLY(TYPE_INTEGER), TYPE_INTEGER, vr_number_statics},
    {"Long", "java.lang", ONLY(TYPE_LONG), TYPE_LONG, vr_number_statics},
    {"Float", "java.lang", ONLY(TYPE_FLOAT), TYPE_FLOAT, vr_number_statics},
    {"Double", "java.lang", ONLY(TYPE_DOUBLE), TYPE_DOUBLE, vr_number_statics},
    {"BigInteger", "java.math", ONLY(TYPE_BIG_INTEGER), TYPE_BIG_INTEGER, vr_number_statics},
    {"BigDecimal", "java.math", ONLY(TYPE_DECIMAL), TYPE_DECIMAL, vr_number_statics},
    {"Character", "java.lang", ONLY(TYPE_CHARACTER), TYPE_CHARACTER, vr_character_statics},
    {"boolean", NULL, ONLY(TYPE_BOOLEAN), TYPE_BOOLEAN},
    {"byte", NULL, ONLY(TYPE_BYTE), TYPE_BYTE},
    {"short", NULL, ONLY(TYPE_SHORT), TYPE_SHORT},
    {"int", NULL, ONLY(TYPE_INTEGER), TYPE_INTEGER},
    {"long", NULL, ONLY(TYPE_LONG), TYPE_LONG},
    {"float", NULL, ONLY(TYPE_FLOAT), TYPE_FLOAT},
    {"double", NULL, ONLY(TYPE_DOUBLE), TYPE_DOUBLE},
    {"char", NULL, ONLY(TYPE_CHARACTER), TYPE_CHARACTER},
    {"Object", "java.lang", OBJECTS, .statics = (const Method[]){{"new", "", vr_method_new}, {NULL}},
     .native = &vr_plain_native},
    {"Serializable", "java.io", OBJECTS},
    {"Comparable", "java.lang", NUMBERS | STRINGS | ONLY(TYPE_BOOLEAN) | ONLY(TYPE_DATE)},
    {"Cloneable", "java.lang",
     ONLY(TYPE_LIST) | ONLY(TYPE_SET) | ONLY(TYPE_ARRAY) | ONLY(TYPE_MAP) | ONLY(TYPE_CLOSURE) |
         ONLY(TYPE_DATE)},
    {"Runnable", "java.lang", ONLY(TYPE_CLOSURE)},
    {"Callable", "java.util.concurrent", ONLY(TYPE_CLOSURE)},
    {"Binding", "groovy.lang", ONLY(TYPE_BINDING), TYPE_BINDING},
    {"Number", "java.lang", NUMBERS},
    {"CharSequence", "java.lang", ONLY(TYPE_STRING) | ONLY(TYPE_GSTRING) | ONLY(TYPE_BUILDER)},
    {"GString", "groovy.lang", ONLY(TYPE_GSTRING), TYPE_GSTRING},
    {"Closure", "groovy.lang", ONLY(TYPE_CLOSURE), TYPE_CLOSURE, vr_closure_statics},
    {"Script", "groovy.lang", ONLY(TYPE_SCRIPT), TYPE_SCRIPT},
    {"Pattern", "java.util.regex", ONLY(TYPE_PATTERN), TYPE_PATTERN, vr_pattern_statics},
    {"Matcher", "java.util.regex", ONLY(TYPE_MATCHER), TYPE_MATCHER, vr_matcher_statics},
    {"StringBuilder", "java.lang", ONLY(TYPE_BUILDER), TYPE_BUILDER, vr_builder_statics},
    {"StringBuffer", "java.lang", ONLY(TYPE_BUILDER), TYPE_BUILDER, vr_builder_statics},
    {"Math", "java.lang", .statics = vr_math_statics},
    {NULL},
};

/* A simple name that two have is the first one's. */
static const Class *const groups[] = {
    core_classes,
    vr_collection_classes,
    vr_comparator_classes,
    vr_decimal_classes,
    vr_iterator_classes,
    vr_random_classes,
    vr_json_read_classes,
    vr_json_write_classes,
    vr_json_lib_classes,
    vr_yaml_classes,
    vr_encoding_classes,
    vr_digest_classes,
    vr_system_classes,
    vr_date_classes,
    vr_zone_classes,
    vr_temporal_classes,
    vr_duration_classes,
    vr_category_classes,
    vr_uri_classes,
    vr_path_classes,
    vr_io_classes,
    vr_template_classes,
    vr_holder_classes,
    vr_xml_classes,
    vr_number_format_classes,
    vr_stream_classes,
    vr_text_utility_classes,
};

static void *index_classes(void *unused)
{
    GHashTable *index = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = G_N_ELEMENTS(groups); i-- > 0;) {
        for (const Class *class = groups[i]; class->name; class ++) {
            g_hash_table_insert(index, (char *)class->name, (void *)class);
            if (class->package)
                g_hash_table_insert(index, vr_class_full_name(builtin(TYPE_CLASS, class)), (void *)class);
        }
    }
    return index;
}

static bool has_word(const char *words, const char *word, size_t length)
{
    for (size_t size; words && *words; words += size + (words[size] == ' ')) {
        size = strcspn(words, " ");
        if (size == length && memcmp(words, word, length) == 0)
            return true;
    }
    return false;
}

bool vr_word_in(const char *word, const char *words)
{
    return has_word(words, word, strlen(word));
}

bool vr_class_is_one_of(const Class *class, const char *names)
{
    for (size_t size; *names; names += size + (names[size] == ' ')) {
        size = strcspn(names, " ");
        if (has_word(class->name, names, size) || has_word(class->supertypes, names, size))
            return true;
    }
    return false;
}

bool vr_class_needs_import(VrValue class)
{
    const Class *row = vr_class_row(class);
    return row && row->package &&
           !vr_word_in(row->package, "java.lang java.util java.io java.net groovy.lang groovy.util") &&
           !vr_word_in(row->name, "BigInteger BigDecimal");
}

VrValue vr_class_of(VrValue value)
{
    static const char *const names[TYPE_COUNT] = {
        [TYPE_BOOLEAN] = "Boolean",    [TYPE_BYTE] = "Byte",         [TYPE_SHORT] = "Short",
        [TYPE_INTEGER] = "Integer",    [TYPE_LONG] = "Long",         [TYPE_BIG_INTEGER] = "BigInteger",
        [TYPE_DECIMAL] = "BigDecimal", [TYPE_FLOAT] = "Float",       [TYPE_DOUBLE] = "Double",
        [TYPE_STRING] = "String",      [TYPE_GSTRING] = "GString",   [TYPE_CHARACTER] = "Character",
        [TYPE_LIST] = "ArrayList",     [TYPE_SET] = "LinkedHashSet", [TYPE_RANGE] = "IntRange",
        [TYPE_MAP] = "LinkedHashMap",  [TYPE_ENTRY] = "Map.Entry",   [TYPE_CLOSURE] = "Closure",
        [TYPE_PATTERN] = "Pattern",    [TYPE_MATCHER] = "Matcher",   [TYPE_DATE] = "Date",
        [TYPE_SCRIPT] = "Script",      [TYPE_BINDING] = "Binding",   [TYPE_BUILDER] = "StringBuilder",
    };
    const Class *own = vr_native_class(value) ?: vr_collection_class(value);
    if (own && value.variant != TYPE_ARRAY)
        return builtin(TYPE_CLASS, own);
    if (value.variant == TYPE_EXCEPTION)
        return builtin(TYPE_EXCEPTION_CLASS, ((const Exception *)value.pointer)->class);
    if (vr_view_kind(value))
        return vr_class_named(value.variant == TYPE_SET            ? "Set"
                              : vr_view_kind(value) == VIEW_VALUES ? "Collection"
                                                                   : "List");
    return names[value.variant] ? vr_class_named(names[value.variant]) : VR_MISSING;
}

bool vr_class_is_named(const char *package, const char *simple_name, const char *name)
{
    size_t length = package && *package == *name ? strlen(package) : 0;
    if (length && strncmp(name, package, length) == 0 && name[length] == '.')
        name += length + 1;
    return *name == *simple_name && strcmp(name, simple_name) == 0;
}

VrValue vr_class_named(const char *name)
{
    static GOnce index = G_ONCE_INIT;
    const Class *class = g_hash_table_lookup(g_once(&index, index_classes, NULL), name);
    if (class)
        return builtin(TYPE_CLASS, class);
    const ExceptionClass *exception = vr_exception_class(name);
    return exception ? builtin(TYPE_EXCEPTION_CLASS, exception) : VR_MISSING;
}

bool vr_syntax_dotted(const VrSyntax *node, char *name, size_t size)
{
    if (node->kind == VR_SYNTAX_VARIABLE)
        return g_strlcpy(name, node->text, size) < size;
    return node->kind == VR_SYNTAX_PROPERTY && node->text && node->depth < size / 8 &&
           vr_syntax_dotted(node->children[0], name, size) && g_strlcat(name, ".", size) < size &&
           g_strlcat(name, node->text, size) < size;
}

VrValue vr_class_written(const VrSyntax *node)
{
    char name[MAX_NAME];
    bool is_name = node->text && g_ascii_isupper(*node->text) && vr_syntax_dotted(node, name, sizeof name);
    return is_name ? vr_class_named(name) : VR_MISSING;
}

const Class *vr_class_row(VrValue class)
{
    return class.variant == TYPE_CLASS ? class.pointer : NULL;
}

const Method *vr_class_statics(VrValue class)
{
    return class.variant == TYPE_CLASS ? vr_class_row(class)->statics : vr_exception_statics;
}

VrValue vr_class_constant(VrGroovy *groovy, VrValue class, const char *name)
{
    for (const Method *row = vr_class_statics(class); row && row->name; row++)
        if (!row->parameters && vr_str_equal(row->name, name))
            return row->run(groovy, &(Call){class, (VrValue[MAX_PARAMETERS]){{0}}, .variant = row->variant});
    return VR_MISSING;
}

char *vr_class_full_name(VrValue class)
{
    const Class *row = vr_class_row(class);
    const ExceptionClass *exception = class.pointer;
    if (!row)
        return g_strconcat(exception->package, ".", exception->name, NULL);
    return row->package ? g_strconcat(row->package, ".", row->name, NULL) : g_strdup(row->name);
}

bool vr_class_has_instance(VrValue class, VrValue value)
{
    const Class *row = vr_class_row(class);
    if (!row)
        return vr_exception_is(value, ((const ExceptionClass *)class.pointer)->name);
    if (is_one_of(value, row->instances))
        return true;
    if (value.kind == VR_VALUE_OBJECT)
        return vr_word_in(row->name, "JSONNull Expando") && vr_str_equal(vr_value_class(value), row->name);
    const Class *own = vr_class_row(vr_class_of(value));
    return own && (own == row || vr_word_in(row->name, own->supertypes));
}

/* Writes the type of an array's items to @item. */
static bool is_array(const char *type, char item[MAX_NAME])
{
    if (!g_str_has_suffix(type, "[]"))
        return false;
    g_strlcpy(item, type, MIN(strlen(type) - 1, MAX_NAME));
    return true;
}

bool vr_type_is_known(const char *type)
{
    char item[MAX_NAME];
    if (type && is_array(type, item))
        return vr_type_is_known(item);
    return !type || !is_missing(vr_class_named(type));
}

static const Class *row_of(const char *type)
{
    return type ? vr_class_row(vr_class_named(type)) : NULL;
}

/* An array that was never cast is known by its first item. */
static bool has_items_of(const char *type, VrValue array)
{
    const Class *wanted = row_of(type), *own = ((const List *)array.pointer)->item_class;
    VrValue first = vr_list_at(NULL, array, 0);
    if (!wanted || wanted == own)
        return true;
    if (own &&
        (!own->package || !wanted->package || (own->made && wanted->made && own->made != wanted->made)))
        return false;
    return is_null(first) || vr_type_has_instance(type, first) ||
           (wanted->made == TYPE_STRING && first.kind == VR_VALUE_STRING);
}

bool vr_type_has_instance(const char *type, VrValue value)
{
    char item[MAX_NAME];
    if (is_array(type, item))
        return value.variant == TYPE_ARRAY && has_items_of(item, value);
    VrValue class = vr_class_named(type);
    return !is_missing(class) && vr_class_has_instance(class, value);
}

VrValue vr_type_default(VrGroovy *groovy, const char *type)
{
    const Class *row = row_of(type);
    return row && !row->package ? vr_type_cast(groovy, type, vr_value_integer(0)) : VR_NULL;
}

bool vr_type_accepts(const char *type, VrValue argument)
{
    static const Types widened[TYPE_COUNT] = {
        [TYPE_STRING] = ONLY(TYPE_GSTRING),
        [TYPE_SHORT] = ONLY(TYPE_BYTE),
        [TYPE_INTEGER] = ONLY(TYPE_BYTE) | ONLY(TYPE_SHORT),
        [TYPE_LONG] = ONLY(TYPE_BYTE) | ONLY(TYPE_SHORT) | ONLY(TYPE_INTEGER),
        [TYPE_BIG_INTEGER] = WHOLE_NUMBERS,
        [TYPE_FLOAT] = WHOLE_NUMBERS,
        [TYPE_DOUBLE] = NUMBERS,
        [TYPE_DECIMAL] = NUMBERS,
        [TYPE_CLOSURE] = ONLY(TYPE_CLOSURE),
    };
    const Class *row = row_of(type);
    if (is_null(argument))
        return !row || row->package;
    return vr_type_has_instance(type, argument) || (row && is_one_of(argument, widened[row->made]));
}

static VrValue cast_items(VrGroovy *groovy, const char *type, VrValue items, bool converts)
{
    VrValue item, array = vr_list_of(groovy, TYPE_ARRAY, NULL, 0);
    ((List *)array.pointer)->item_class = row_of(type);
    vr_list_foreach (groovy, items, i, item)
        vr_list_add(groovy, array, TRY((converts ? vr_type_convert : vr_type_cast)(groovy, type, item)));
    return array;
}

/* Groovy tries the class's constructors, with a list's items as their arguments and then with the list. */
static VrValue cast_by_constructor(VrGroovy *groovy, const Class *row, VrValue value)
{
    VrValue class = builtin(TYPE_CLASS, row), made = VR_MISSING;
    if (value.kind != VR_VALUE_MAP) {
        value = vr_list_copy(groovy, TYPE_LIST, value);
        made = vr_method_try(groovy, row->statics, class,
                             &(VrInvocation){"new", vr_list_items(value), vr_list_size(value)});
    }
    return is_missing(made) ? vr_method_try(groovy, row->statics, class, &(VrInvocation){"new", &value, 1})
                            : made;
}

static VrValue cast_collection(VrGroovy *groovy, const Class *row, VrValue value)
{
    if (value.kind != VR_VALUE_MAP && vr_word_in(row->name, "Set LinkedHashSet"))
        return vr_list_copy(groovy, TYPE_SET, value);
    if (value.variant != TYPE_ARRAY || (row->made != TYPE_LIST && row->made != TYPE_SET))
        return cast_by_constructor(groovy, row, value);
    VrValue collection = row->statics ? vr_collection_new(groovy, row, VR_NULL) : vr_list_new(groovy);
    vr_list_add_all(groovy, collection, value);
    return collection;
}

static VrValue cast_to(VrGroovy *groovy, const Class *row, VrValue value)
{
    Type made = row->made;
    bool is_letter = value.kind == VR_VALUE_STRING && vr_string_units(value) == 1;
    if (made == TYPE_STRING || made == TYPE_BOOLEAN)
        return made == TYPE_STRING ? vr_java_string_of(groovy, value)
                                   : vr_value_boolean(vr_value_truth(value));
    if (ONLY(made) & NUMBERS && (is_letter || is_one_of(value, NUMBERS)))
        return vr_number_convert(groovy, made, is_letter ? vr_value_integer(vr_string_code(value)) : value);
    if (made == TYPE_CHARACTER && (is_letter || is_one_of(value, NUMBERS)))
        return is_letter
                   ? as_type(value, made)
                   : vr_string_character(groovy, TRY(vr_number_convert(groovy, TYPE_INTEGER, value)).integer);
    if (made == TYPE_CLOSURE && value.kind == VR_VALUE_CLOSURE)
        return value;
    if (is_one_of(value, SEQUENCES | ONLY(TYPE_MAP)) && !(ONLY(made) & NUMBERS))
        return cast_collection(groovy, row, value);
    return VR_MISSING;
}

VrValue vr_type_cast(VrGroovy *groovy, const char *type, VrValue value)
{
    char item[MAX_NAME];
    if (!type)
        return value;
    const Class *row = row_of(type);
    if (is_null(value) && (!row || row->package))
        return value;
    if (is_array(type, item))
        return vr_type_has_instance(type, value)
                   ? value
                   : cast_items(groovy, item, vr_items_of(groovy, value), false);
    if (vr_type_has_instance(type, value))
        return value;
    VrValue result = row ? cast_to(groovy, row, value) : VR_MISSING;
    return is_missing(result)
               ? vr_throw(groovy, "GroovyCastException", "Cannot cast %s to %s", vr_value_class(value), type)
               : result;
}

static VrValue convert_collection(VrGroovy *groovy, const Class *row, VrValue value)
{
    bool is_array = value.variant == TYPE_ARRAY;
    const char *name = vr_word_in(row->name, "List Collection") ? "ArrayList"
                       : vr_str_equal(row->name, "Set")         ? (is_array ? "HashSet" : "LinkedHashSet")
                       : vr_str_equal(row->name, "SortedSet")   ? "TreeSet"
                       : vr_str_equal(row->name, "Queue")       ? "LinkedList"
                                                                : row->name;
    bool is_abstract = name != row->name || !row->statics;
    if (is_abstract ? vr_class_has_instance(builtin(TYPE_CLASS, row), value)
                    : vr_class_of(value).pointer == row)
        return value;
    const Class *made = row_of(name);
    return made->statics ? vr_collection_copy(groovy, made, value) : vr_type_cast(groovy, name, value);
}

VrValue vr_type_convert(VrGroovy *groovy, const char *type, VrValue value)
{
    const Class *row = row_of(type);
    char item[MAX_NAME];
    if (type && is_array(type, item) && is_one_of(value, SEQUENCES & ~ONLY(TYPE_ARRAY)))
        return cast_items(groovy, item, vr_items_of(groovy, value), !vr_str_equal(item, "String"));
    /* Groovy would make a proxy. */
    if (row && row->package && (!row->statics || row->made == TYPE_CLOSURE) &&
        is_one_of(value, ONLY(TYPE_MAP) | ONLY(TYPE_CLOSURE)) && !vr_type_has_instance(type, value))
        return vr_unsupported(groovy, "using a %s as a %s", vr_value_class(value), type);
    if (row && row->package && row->made == TYPE_DOUBLE && value.variant == TYPE_FLOAT)
        return vr_invoke_named(groovy, value, "toDouble", NULL, 0);
    if (row && row->made == TYPE_STRING && !is_null(value))
        return vr_string_of(groovy, value);
    if (row && (row->made == TYPE_LIST || row->made == TYPE_SET) && is_one_of(value, SEQUENCES))
        return convert_collection(groovy, row, value);
    if (row && row->made == TYPE_NATIVE && is_one_of(value, STRINGS) && vr_word_in(row->name, "File URI URL"))
        return vr_invoke_named(groovy, builtin(TYPE_CLASS, row), "new", &value, 1);
    if (!row || !is_one_of(value, ONLY(TYPE_STRING) | ONLY(TYPE_GSTRING)))
        return vr_type_cast(groovy, type, value);
    if (ONLY(row->made) & NUMBERS)
        return vr_number_parse(groovy, row->made,
                               vr_value_text(groovy, TRY(vr_invoke_named(groovy, value, "trim", NULL, 0))),
                               10);
    return vr_type_cast(groovy, type, row->made == TYPE_LIST ? vr_items_of(groovy, value) : value);
}
