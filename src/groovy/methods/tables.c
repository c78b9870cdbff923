/* Which tables each type has, and which row a call takes. */
#include "tables.h"

#define ITERABLE (~(CLASSES | ONLY(TYPE_SCRIPT) | ONLY(TYPE_OBJECT)))
#define MAP ONLY(TYPE_MAP)
#define JDK ONLY(TYPE_NATIVE)

const MethodTable vr_method_tables[] = {
    {ONLY(TYPE_CHARACTER), vr_character_methods},
    {STRINGS, vr_string_methods},
    {STRINGS, vr_text_methods},
    {STRINGS, vr_string_regex_methods},
    {STRINGS, vr_encoding_methods},
    {STRINGS, vr_uri_string_methods},
    {ONLY(TYPE_DECIMAL) | ONLY(TYPE_BIG_INTEGER), vr_decimal_methods},
    {NUMBERS, vr_number_methods},
    {ONLY(TYPE_INTEGER), vr_category_number_methods},
    {ONLY(TYPE_BOOLEAN), vr_boolean_methods},
    {ONLY(TYPE_RANGE), vr_range_methods},
    {ONLY(TYPE_ARRAY), vr_bytes_methods},
    {ONLY(TYPE_LIST), vr_deque_methods, "Queue"},
    {ONLY(TYPE_LIST), vr_stack_methods, "Stack"},
    {ONLY(TYPE_SET) | MAP, vr_sorted_methods, "SortedSet SortedMap"},
    {ONLY(TYPE_LIST) | MAP, vr_json_lib_methods, "JSON"},
    {MAP, vr_properties_methods, "Properties"},
    {ONLY(TYPE_LIST), vr_node_list_methods, "NodeList"},
    {SEQUENCES, vr_list_methods},
    {SEQUENCES, vr_list_changing_methods},
    {SEQUENCES, vr_arrangement_methods},
    {MAP, vr_map_methods},
    {SEQUENCES | MAP, vr_ordering_methods},
    {ONLY(TYPE_ENTRY), vr_entry_methods},
    {ONLY(TYPE_CLOSURE), vr_closure_methods},
    {ONLY(TYPE_CLOSURE), vr_comparator_methods},
    {ONLY(TYPE_PATTERN), vr_pattern_methods},
    {ONLY(TYPE_MATCHER), vr_matcher_methods},
    {ONLY(TYPE_EXCEPTION), vr_exception_methods},
    {ONLY(TYPE_EXCEPTION), vr_stack_trace_methods},
    {ONLY(TYPE_SCRIPT), vr_script_methods},
    {ONLY(TYPE_BINDING), vr_binding_methods},
    {ONLY(TYPE_BUILDER), vr_builder_methods},
    {ONLY(TYPE_DATE), vr_date_methods},
    {JDK, vr_constant_methods, "Enum"},
    {JDK, vr_iterator_methods, "Iterator"},
    {JDK, vr_random_methods, "Random"},
    {JDK, vr_slurper_methods, "JsonSlurper JsonSlurperClassic"},
    {JDK, vr_json_builder_methods, "JsonBuilder"},
    {JDK, vr_yaml_methods, "Yaml"},
    {JDK, vr_base64_methods, "Base64.Encoder Base64.Decoder"},
    {JDK, vr_digest_methods, "MessageDigest Mac"},
    {JDK, vr_charset_methods, "Charset"},
    {JDK, vr_logger_methods, "Logger"},
    {JDK, vr_locale_methods, "Locale"},
    {JDK, vr_date_format_methods, "DateFormat"},
    {JDK, vr_calendar_methods, "Calendar"},
    {JDK, vr_zone_methods, "TimeZone ZoneId"},
    {JDK, vr_temporal_methods, "Temporal"},
    {JDK, vr_time_format_methods, "DateTimeFormatter"},
    {JDK, vr_duration_methods, "TemporalAmount"},
    {JDK, vr_time_unit_methods, "TimeUnit"},
    {JDK, vr_chrono_unit_methods, "ChronoUnit"},
    {JDK, vr_day_methods, "DayOfWeek Month"},
    {JDK, vr_span_methods, "BaseDuration"},
    {JDK, vr_uri_methods, "URI URL"},
    {JDK, vr_path_methods, "File Path"},
    {JDK, vr_writer_methods, "Writer OutputStream"},
    {JDK, vr_reader_methods, "Reader InputStream"},
    {JDK, vr_engine_methods, "TemplateEngine"},
    {JDK, vr_template_methods, "Template"},
    {JDK, vr_writable_methods, "Writable"},
    {JDK, vr_atomic_methods, "AtomicInteger AtomicLong AtomicBoolean AtomicReference"},
    {JDK, vr_optional_methods, "Optional"},
    {JDK, vr_xml_parser_methods, "XmlSlurper XmlParser"},
    {JDK, vr_xml_methods, "GPathResult Node"},
    {JDK, vr_gpath_methods, "GPathResult"},
    {JDK, vr_large_integer_methods, "LargeInteger"},
    {JDK, vr_number_format_methods, "DecimalFormat"},
    {JDK, vr_stream_methods, "Stream"},
    {ITERABLE, vr_iteration_methods},
    {ITERABLE, vr_iterable_methods},
    {ANYTHING, vr_object_methods},
    {0},
};

static const struct {
    Types types;
    const char *classes;
} letters['z' + 1] = {
    ['a'] = {ONLY(TYPE_ARRAY)},
    ['b'] = {ONLY(TYPE_BOOLEAN)},
    ['c'] = {ONLY(TYPE_CLOSURE)},
    ['d'] = {ONLY(TYPE_DATE)},
    ['e'] = {ONLY(TYPE_EXCEPTION)},
    ['i'] = {WHOLE_NUMBERS},
    ['k'] = {ONLY(TYPE_CLOSURE) | ONLY(TYPE_OBJECT)}, /* a comparator */
    ['l'] = {SEQUENCES},
    ['m'] = {MAP},
    ['n'] = {NUMBERS},
    ['o'] = {ANYTHING},
    ['p'] = {STRINGS | ONLY(TYPE_PATTERN)},
    ['s'] = {STRINGS},
    ['t'] = {CLASSES},
    ['C'] = {STRINGS, "Charset"},
    ['D'] = {0, "TemporalAmount"},
    ['F'] = {0, "DateTimeFormatter"},
    ['I'] = {0, "ZoneId"},
    ['L'] = {0, "Locale"},
    ['M'] = {WHOLE_NUMBERS, "RoundingMode"},
    ['N'] = {0, "Path"},
    ['P'] = {STRINGS, "File Path"},
    ['R'] = {0, "Reader InputStream"},
    ['S'] = {0, "BaseDuration"},
    ['T'] = {0, "Temporal"},
    ['U'] = {0, "ChronoUnit"},
    ['W'] = {0, "Writer OutputStream"},
    ['Z'] = {0, "TimeZone"},
};

bool vr_method_takes(const Method *method, size_t count)
{
    const char *parameters = method->parameters;
    return parameters && count >= strcspn(parameters, "|*") &&
           (strchr(parameters, '*') || count <= strlen(parameters) - (strchr(parameters, '|') != NULL));
}

static bool fits(const Method *method, const VrInvocation *call)
{
    if (!vr_method_takes(method, call->count))
        return false;
    const char *letter = method->parameters;
    for (size_t i = 0; i < call->count && *letter != '*'; i++, letter++) {
        letter += *letter == '|';
        const char *classes = letters[(int)*letter].classes;
        if (!is_one_of(call->arguments[i], letters[(int)*letter].types) &&
            !(classes && vr_is_a(call->arguments[i], classes)))
            return false;
    }
    return true;
}

static VrValue try_row(VrGroovy *groovy, const Method *row, VrValue self, const VrInvocation *call)
{
    if (!fits(row, call))
        return VR_MISSING;
    VrValue padded[MAX_PARAMETERS] = {0};
    for (size_t i = 0; i < MIN(call->count, MAX_PARAMETERS); i++)
        padded[i] = call->arguments[i];
    VrValue result = row->run(groovy, &(Call){self, call->count > MAX_PARAMETERS ? call->arguments : padded,
                                              call->count, row->variant});
    return vr_groovy_spend(groovy, 0) ? result : groovy->halted;
}

VrValue vr_method_try(VrGroovy *groovy, const Method *rows, VrValue self, const VrInvocation *call)
{
    VrValue result = VR_MISSING;
    for (; rows && rows->name && is_missing(result); rows++)
        if (*rows->name == *call->name && strcmp(rows->name, call->name) == 0)
            result = try_row(groovy, rows, self, call);
    return result;
}

typedef struct Candidate {
    const MethodTable *table;
    const Method *row;
    const struct Candidate *next;
} Candidate;

/* From each name to its rows, in the order of search. */
static void *index_rows(void *unused)
{
    GHashTable *index = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = G_N_ELEMENTS(vr_method_tables) - 1; i-- > 0;) {
        const MethodTable *table = &vr_method_tables[i];
        size_t count = 0;
        while (table->rows[count].name)
            count++;
        for (Candidate *all = g_new(Candidate, count); count-- > 0; all++) {
            const Method *row = &table->rows[count];
            *all = (Candidate){table, row, g_hash_table_lookup(index, row->name)};
            g_hash_table_insert(index, (char *)row->name, all);
        }
    }
    return index;
}

bool vr_table_applies(const MethodTable *table, VrValue value)
{
    return is_one_of(value, table->receivers) && (!table->classes || vr_is_a(value, table->classes));
}

static VrValue search(VrGroovy *groovy, VrValue object, const VrInvocation *call, const Method *passed_over)
{
    static GOnce index = G_ONCE_INIT;
    vr_groovy_spend(groovy,
                    4 + (object.kind == VR_VALUE_STRING ? vr_string_units(object) / BYTES_PER_STEP : 0));
    const Class *class = vr_native_class(object);
    VrValue result = class && class->native->call ? class->native->call(groovy, object, call) : VR_MISSING;
    for (const Candidate *each = g_hash_table_lookup(g_once(&index, index_rows, NULL), call->name);
         each && is_missing(result); each = each->next)
        if (each->table->rows != passed_over && vr_table_applies(each->table, object))
            result = try_row(groovy, each->row, object, call);
    return result;
}

VrValue vr_invoke_own(VrGroovy *groovy, VrValue object, const VrInvocation *call)
{
    return search(groovy, object, call, vr_object_methods);
}

VrValue vr_invoke_builtin(VrGroovy *groovy, VrValue object, const VrInvocation *call)
{
    VrValue result = search(groovy, object, call, NULL);
    return is_missing(result) && object.variant == TYPE_BUILDER
               ? vr_invoke_builtin(groovy, vr_string_of(groovy, object), call)
               : result;
}
