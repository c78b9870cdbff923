#include "groovy/methods.h"

#define MAX_NAME 160
#define LISTS (ONLY(TYPE_LIST) | ONLY(TYPE_RANGE))
#define OBJECTS (ANYTHING & ~ONLY(TYPE_NULL))

/* The first row that makes a type gives its name. */
const Class vr_classes[] = {
    {"String", "java.lang", ONLY(TYPE_STRING), TYPE_STRING, vr_string_statics},
    {"Boolean", "java.lang", ONLY(TYPE_BOOLEAN), TYPE_BOOLEAN, vr_boolean_statics},
    {"Integer", "java.lang", ONLY(TYPE_INTEGER), TYPE_INTEGER, vr_number_statics},
    {"Long", "java.lang", ONLY(TYPE_LONG), TYPE_LONG, vr_number_statics},
    {"Float", "java.lang", ONLY(TYPE_FLOAT), TYPE_FLOAT, vr_number_statics},
    {"Double", "java.lang", ONLY(TYPE_DOUBLE), TYPE_DOUBLE, vr_number_statics},
    {"BigInteger", "java.math", ONLY(TYPE_BIG_INTEGER), TYPE_BIG_INTEGER, vr_number_statics},
    {"BigDecimal", "java.math", ONLY(TYPE_DECIMAL), TYPE_DECIMAL, vr_number_statics},
    {"Character", "java.lang", ONLY(TYPE_CHARACTER), TYPE_CHARACTER},
    {"boolean", NULL, ONLY(TYPE_BOOLEAN), TYPE_BOOLEAN},
    {"int", NULL, ONLY(TYPE_INTEGER), TYPE_INTEGER},
    {"long", NULL, ONLY(TYPE_LONG), TYPE_LONG},
    {"float", NULL, ONLY(TYPE_FLOAT), TYPE_FLOAT},
    {"double", NULL, ONLY(TYPE_DOUBLE), TYPE_DOUBLE},
    {"char", NULL, ONLY(TYPE_CHARACTER), TYPE_CHARACTER},
    {"Object", "java.lang", OBJECTS},
    {"Serializable", "java.io", OBJECTS},
    {"Number", "java.lang", NUMBERS},
    {"CharSequence", "java.lang", ONLY(TYPE_STRING) | ONLY(TYPE_GSTRING) | ONLY(TYPE_BUILDER)},
    {"GString", "groovy.lang", ONLY(TYPE_GSTRING), TYPE_GSTRING},
    {"ArrayList", "java.util", ONLY(TYPE_LIST), TYPE_LIST, vr_list_statics},
    {"LinkedList", "java.util", ONLY(TYPE_LIST), TYPE_LIST, vr_list_statics},
    {"List", "java.util", LISTS, TYPE_LIST},
    {"Collection", "java.util", LISTS | ONLY(TYPE_SET), TYPE_LIST},
    {"Iterable", "java.lang", LISTS | ONLY(TYPE_SET)},
    {"LinkedHashSet", "java.util", ONLY(TYPE_SET), TYPE_SET, vr_list_statics},
    {"HashSet", "java.util", ONLY(TYPE_SET), TYPE_SET, vr_list_statics},
    {"Set", "java.util", ONLY(TYPE_SET), TYPE_SET},
    {"Range", "groovy.lang", ONLY(TYPE_RANGE), TYPE_RANGE},
    {"IntRange", "groovy.lang", ONLY(TYPE_RANGE), TYPE_RANGE},
    {"LinkedHashMap", "java.util", ONLY(TYPE_MAP), TYPE_MAP, vr_map_statics},
    {"HashMap", "java.util", ONLY(TYPE_MAP), TYPE_MAP, vr_map_statics},
    {"Map", "java.util", ONLY(TYPE_MAP), TYPE_MAP},
    {"Map.Entry", "java.util", ONLY(TYPE_ENTRY), TYPE_ENTRY},
    {"Closure", "groovy.lang", ONLY(TYPE_CLOSURE), TYPE_CLOSURE, vr_closure_statics},
    {"Script", "groovy.lang", ONLY(TYPE_SCRIPT), TYPE_SCRIPT},
    {"Pattern", "java.util.regex", ONLY(TYPE_PATTERN), TYPE_PATTERN, vr_pattern_statics},
    {"Matcher", "java.util.regex", ONLY(TYPE_MATCHER), TYPE_MATCHER, vr_matcher_statics},
    {"StringBuilder", "java.lang", ONLY(TYPE_BUILDER), TYPE_BUILDER, vr_builder_statics},
    {"StringBuffer", "java.lang", ONLY(TYPE_BUILDER), TYPE_BUILDER, vr_builder_statics},
    {"Random", "java.util", ONLY(TYPE_RANDOM), TYPE_RANDOM, vr_random_statics},
    {"UUID", "java.util", ONLY(TYPE_UUID), TYPE_UUID, vr_uuid_statics},
    {"Date", "java.util", ONLY(TYPE_DATE), TYPE_DATE, vr_date_statics},
    {"SimpleDateFormat", "java.text", ONLY(TYPE_DATE_FORMAT), TYPE_DATE_FORMAT, vr_date_format_statics},
    {"DateFormat", "java.text", ONLY(TYPE_DATE_FORMAT), TYPE_DATE_FORMAT},
    {"TimeZone", "java.util", ONLY(TYPE_ZONE), TYPE_ZONE, vr_zone_statics},
    {"LocalDateTime", "java.time", ONLY(TYPE_LOCAL_TIME), TYPE_LOCAL_TIME, vr_local_time_statics},
    {"LocalDate", "java.time", ONLY(TYPE_LOCAL_DATE), TYPE_LOCAL_DATE, vr_local_time_statics},
    {"DateTimeFormatter", "java.time.format", ONLY(TYPE_TIME_FORMAT), TYPE_TIME_FORMAT,
     vr_time_format_statics},
    {"JsonSlurper", "groovy.json", ONLY(TYPE_SLURPER), TYPE_SLURPER, vr_slurper_statics},
    {"JsonSlurperClassic", "groovy.json", ONLY(TYPE_SLURPER), TYPE_SLURPER, vr_slurper_statics},
    {"JsonBuilder", "groovy.json", ONLY(TYPE_JSON_BUILDER), TYPE_JSON_BUILDER, vr_json_builder_statics},
    {"JsonOutput", "groovy.json", .statics = vr_json_output_statics},
    {"Math", "java.lang", .statics = vr_math_statics},
    {"System", "java.lang", .statics = vr_system_statics},
    {"Arrays", "java.util", .statics = vr_arrays_statics},
    {"Collections", "java.util", .statics = vr_collections_statics},
    {"URLEncoder", "java.net", .statics = vr_url_encoder_statics},
    {"URLDecoder", "java.net", .statics = vr_url_decoder_statics},
    {NULL},
};

bool vr_class_is_named(const char *package, const char *simple_name, const char *name)
{
    size_t length = package && *package == *name ? strlen(package) : 0;
    if (length && strncmp(name, package, length) == 0 && name[length] == '.')
        name += length + 1;
    return *name == *simple_name && strcmp(name, simple_name) == 0;
}

VrValue vr_class_named(const char *name)
{
    for (const Class *class = vr_classes; class->name; class ++)
        if (vr_class_is_named(class->package, class->name, name))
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
            return row->run(groovy, &(Call){class, .variant = row->variant});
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
    /* A map's values() are a Collection, and no List. */
    if (row && vr_view_kind(value) == VIEW_VALUES && !(row->instances & ONLY(TYPE_SET)))
        return false;
    return row ? is_one_of(value, row->instances)
               : vr_exception_is(value, ((const ExceptionClass *)class.pointer)->name);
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
        return vr_str_equal(item, "byte") || vr_type_is_known(item);
    return !type || !is_missing(vr_class_named(type));
}

bool vr_type_has_instance(const char *type, VrValue value)
{
    if (g_str_has_suffix(type, "[]"))
        return value.variant == TYPE_ARRAY;
    VrValue class = vr_class_named(type);
    return !is_missing(class) && vr_class_has_instance(class, value);
}

static const Class *row_of(const char *type)
{
    return type ? vr_class_row(vr_class_named(type)) : NULL;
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
        [TYPE_LONG] = ONLY(TYPE_INTEGER),
        [TYPE_BIG_INTEGER] = WHOLE_NUMBERS,
        [TYPE_FLOAT] = WHOLE_NUMBERS,
        [TYPE_DOUBLE] = NUMBERS,
        [TYPE_DECIMAL] = NUMBERS,
    };
    const Class *row = row_of(type);
    if (is_null(argument))
        return !row || row->package;
    return vr_type_has_instance(type, argument) || (row && is_one_of(argument, widened[row->made]));
}

static VrValue cast_items(VrGroovy *groovy, const char *type, VrValue items)
{
    VrValue item, array = vr_list_of(groovy, TYPE_ARRAY, NULL, 0);
    vr_list_foreach (groovy, items, i, item)
        vr_list_add(groovy, array,
                    TRY(vr_type_cast(groovy, vr_str_equal(type, "byte") ? "int" : type, item)));
    return array;
}

static VrValue cast_to(VrGroovy *groovy, Type made, VrValue value)
{
    bool is_letter = value.kind == VR_VALUE_STRING && vr_string_units(value) == 1;
    if (made == TYPE_STRING || made == TYPE_BOOLEAN)
        return made == TYPE_STRING ? vr_java_string_of(groovy, value)
                                   : vr_value_boolean(vr_value_truth(value));
    if (ONLY(made) & NUMBERS && (is_letter || is_one_of(value, NUMBERS)))
        return vr_number_convert(groovy, made, is_letter ? vr_value_integer(vr_string_code(value)) : value);
    if (made == TYPE_CHARACTER && (is_letter || value.kind == VR_VALUE_INTEGER))
        return is_letter ? as_type(value, made) : vr_string_character(groovy, value.integer);
    if ((made == TYPE_LIST || made == TYPE_SET) && is_one_of(value, SEQUENCES))
        return vr_list_copy(groovy, made, value);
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
        return value.variant == TYPE_ARRAY ? value : cast_items(groovy, item, vr_items_of(groovy, value));
    if (vr_type_has_instance(type, value))
        return value;
    VrValue result = row ? cast_to(groovy, row->made, value) : VR_MISSING;
    return is_missing(result)
               ? vr_throw(groovy, "GroovyCastException", "Cannot cast %s to %s", vr_value_class(value), type)
               : result;
}

VrValue vr_type_convert(VrGroovy *groovy, const char *type, VrValue value)
{
    const Class *row = row_of(type);
    if (row && row->made == TYPE_STRING && !is_null(value))
        return vr_string_of(groovy, value);
    if (!row || !is_one_of(value, ONLY(TYPE_STRING) | ONLY(TYPE_GSTRING)))
        return vr_type_cast(groovy, type, value);
    if (ONLY(row->made) & NUMBERS)
        return vr_number_parse(groovy, row->made,
                               vr_value_text(groovy, TRY(vr_invoke_named(groovy, value, "trim", NULL, 0))),
                               10);
    return vr_type_cast(groovy, type, row->made == TYPE_LIST ? vr_items_of(groovy, value) : value);
}
