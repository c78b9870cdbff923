/* System, Thread, Logger, Locale and Objects. None tells anything of the cell. */
#include "groovy/methods/tables.h"

/* The variant is the units in a millisecond. */
static VrValue now(VrGroovy *groovy, const Call *call)
{
    return long_value((int64_t)((__int128)vr_groovy_now(groovy) * call->variant));
}

static VrValue get_property(VrGroovy *groovy, const Call *call)
{
    static const char *const known[][2] = {{"line.separator", "\n"},
                                           {"file.separator", "/"},
                                           {"path.separator", ":"},
                                           {"file.encoding", "UTF-8"}};
    const char *name = call->count ? vr_value_text(groovy, call->at[0]) : known[0][0];
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        if (vr_str_equal(known[i][0], name))
            return vr_value_string(groovy, known[i][1]);
    return vr_unsupported(groovy, "reading the server's system property %s", name);
}

/* In Jenkins these go to the controller's own log, which a build never sees. */
static VrValue standard_stream(VrGroovy *groovy, const Call *call)
{
    VrValue nowhere = TRY(vr_invoke_named(groovy, vr_class_named("ByteArrayOutputStream"), "new", NULL, 0));
    return vr_invoke_named(groovy, vr_class_named("PrintStream"), "new", &nowhere, 1);
}

static const Method system_statics[] = {
    {"currentTimeMillis", "", now, 1},
    {"nanoTime", "", now, 1000000},
    {"lineSeparator", "", get_property},
    {"getProperty", "s|o", get_property},
    {"out", NULL, standard_stream},
    {"err", NULL, standard_stream},
    {NULL},
};

static VrValue sleep_for(VrGroovy *groovy, const Call *call)
{
    if (call->at[0].integer < 0)
        return vr_throw(groovy, "IllegalArgumentException", "timeout value is negative");
    VrValue named = vr_map_new(groovy);
    vr_map_put(groovy, named, "time", call->at[0]);
    vr_map_put(groovy, named, "unit", vr_value_string(groovy, "MILLISECONDS"));
    return groovy->host->call ? groovy->host->call(groovy, &(VrInvocation){"sleep", &named, 1}) : VR_MISSING;
}

static const Method thread_statics[] = {{"sleep", "i", sleep_for}, {NULL}};

static VrValue get_logger(VrGroovy *groovy, const Call *call)
{
    return vr_native_new(groovy, "Logger", (Named){NULL, vr_value_text(groovy, call->at[0])});
}

/* What is logged goes where System.out does. */
const Method vr_logger_methods[] = {
    {"severe", "o", vr_method_nothing}, {"warning", "o", vr_method_nothing},
    {"info", "o", vr_method_nothing},   {"config", "o", vr_method_nothing},
    {"fine", "o", vr_method_nothing},   {"finer", "o", vr_method_nothing},
    {"finest", "o", vr_method_nothing}, {"log", "oo|o", vr_method_nothing},
    {"getName", "", vr_method_text},    {NULL},
};

static const Method logger_statics[] = {{"getLogger", "s", get_logger}, {NULL}};
static const Method levels[] = {
    CONSTANT("ALL", 0),
    CONSTANT("FINEST", 1),
    CONSTANT("FINER", 2),
    CONSTANT("FINE", 3),
    CONSTANT("CONFIG", 4),
    CONSTANT("INFO", 5),
    CONSTANT("WARNING", 6),
    CONSTANT("SEVERE", 7),
    CONSTANT("OFF", 8),
    {"parse", "s", vr_enum_named},
    {NULL},
};

static const char *const locales[] = {"", "en", "en_US", "en_GB", "de", "de_DE", "fr", "fr_FR"};

static VrValue locale_constant(VrGroovy *groovy, const Call *call)
{
    return vr_native_new(groovy, "Locale", (Named){NULL, locales[call->variant]});
}

static VrValue new_locale(VrGroovy *groovy, const Call *call)
{
    g_autofree char *language = g_ascii_strdown(vr_value_text(groovy, call->at[0]), -1);
    g_autofree char *country = g_ascii_strup(call->count > 1 ? vr_value_text(groovy, call->at[1]) : "", -1);
    /* These have their own rules for case. */
    if (vr_word_in(language, "tr az lt") || strchr(language, '_'))
        return vr_unsupported(groovy, "the locale %s", language);
    Buffer name = {groovy};
    vr_buffer_printf(&name, "%s%s%s", language, *country ? "_" : "", country);
    return vr_native_new(groovy, "Locale", (Named){NULL, name.bytes ?: ""});
}

VrValue vr_locale_require_english(VrGroovy *groovy, VrValue locale)
{
    const char *name = is_null(locale) ? "en" : vr_value_text(groovy, locale);
    return !*name || vr_word_in(name, "en en_US")
               ? VR_NULL
               : vr_unsupported(groovy, "formatting for the locale %s", name);
}

/* The variant is true for the country. */
static VrValue locale_part(VrGroovy *groovy, const Call *call)
{
    const char *name = vr_value_text(groovy, call->self), *end = strchrnul(name, '_');
    return call->variant ? vr_value_string(groovy, end + (*end != '\0'))
                         : vr_value_string_sized(groovy, name, end - name);
}

const Method vr_locale_methods[] = {
    {"getLanguage", "", locale_part}, {"getCountry", "", locale_part, true}, {NULL}};

static const Method locale_statics[] = {
    {"ROOT", NULL, locale_constant, 0},
    {"ENGLISH", NULL, locale_constant, 1},
    {"US", NULL, locale_constant, 2},
    {"UK", NULL, locale_constant, 3},
    {"GERMAN", NULL, locale_constant, 4},
    {"GERMANY", NULL, locale_constant, 5},
    {"FRENCH", NULL, locale_constant, 6},
    {"FRANCE", NULL, locale_constant, 7},
    {"getDefault", "", locale_constant, 2},
    {"new", "s|s", new_locale},
    {NULL},
};

static VrValue require(VrGroovy *groovy, const Call *call)
{
    VrValue value = is_null(call->at[0]) && call->variant ? call->at[1] : call->at[0];
    const char *message = call->count > 1 && !call->variant ? vr_value_text(groovy, call->at[1]) : NULL;
    return is_null(value)
               ? vr_rethrow(vr_exception_new(groovy, vr_exception_class("NullPointerException"), message))
               : value;
}

static VrValue test_null(VrGroovy *groovy, const Call *call)
{
    return vr_value_boolean(is_null(call->at[0]) == (bool)call->variant);
}

static VrValue are_equal(VrGroovy *groovy, const Call *call)
{
    return vr_value_boolean(vr_value_equals(groovy, call->at[0], call->at[1]));
}

/* With the variant, of all its arguments. */
static VrValue hash(VrGroovy *groovy, const Call *call)
{
    return vr_whole_number(TYPE_INTEGER,
                           vr_value_hash(groovy, call->variant
                                                     ? vr_list_of(groovy, TYPE_LIST, call->at, call->count)
                                                     : call->at[0]));
}

static VrValue text_of(VrGroovy *groovy, const Call *call)
{
    return is_null(call->at[0]) && call->count > 1 ? call->at[1] : vr_java_string_of(groovy, call->at[0]);
}

static const Method objects_statics[] = {
    {"requireNonNull", "o|s", require},
    {"requireNonNullElse", "oo", require, true},
    {"isNull", "o", test_null, true},
    {"nonNull", "o", test_null, false},
    {"equals", "oo", are_equal},
    {"hashCode", "o", hash},
    {"hash", "*", hash, true},
    {"toString", "o|o", text_of},
    {NULL},
};

/* A name that the object lacks is passed over. */
static VrValue set_properties(VrGroovy *groovy, const Call *call)
{
    for (size_t i = 0; i < vr_map_size(call->at[1]); i++) {
        const char *name = vr_value_text(groovy, vr_map_key_at(call->at[1], i));
        VrValue outcome = vr_property_assign(groovy, call->at[0], name, vr_map_value_at(call->at[1], i));
        if (vr_thrown(outcome) && !vr_exception_is(outcome, "MissingPropertyException"))
            return outcome;
    }
    return VR_NULL;
}

static const Method invoker_statics[] = {{"setProperties", "om", set_properties}, {NULL}};

const Class vr_system_classes[] = {
    {"InvokerHelper", "org.codehaus.groovy.runtime", .statics = invoker_statics},
    {"System", "java.lang", .statics = system_statics},
    {"Thread", "java.lang", .statics = thread_statics},
    {"Logger", "java.util.logging", NATIVE = &vr_named_native, .statics = logger_statics},
    {"Level", "java.util.logging", NATIVE = &vr_enum_native, .statics = levels},
    {"Locale", "java.util", NATIVE = &vr_named_native, .statics = locale_statics},
    {"Objects", "java.util", .statics = objects_statics},
    {NULL},
};
