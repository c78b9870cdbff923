/* What every value has. */
#include "tables.h"

VrValue vr_method_self(VrGroovy *groovy, const Call *call)
{
    return call->self;
}

VrValue vr_method_constant(VrGroovy *groovy, const Call *call)
{
    return vr_value_integer(call->variant);
}

VrValue vr_method_operator(VrGroovy *groovy, const Call *call)
{
    char sign[] = {(char)call->variant, call->variant == '<' ? '<' : '\0', '\0'};
    return vr_operate(groovy, sign, call->self, call->at[0]);
}

static VrValue to_string(VrGroovy *groovy, const Call *call)
{
    bool has_its_own = vr_is_a(call->self, "JSON ConcurrentHashMap Properties Vector CopyOnWriteArrayList");
    return (has_its_own ? vr_java_string_of : vr_string_of)(groovy, call->self);
}

static VrValue inspect(VrGroovy *groovy, const Call *call)
{
    Buffer buffer = {groovy};
    vr_buffer_inspect(&buffer, call->self);
    return vr_buffer_finish(&buffer);
}

/* A String's equals() gets a GString as it is, and a list's is Groovy's own. */
static VrValue equals(VrGroovy *groovy, const Call *call)
{
    bool is_loose = is_one_of(call->self, SEQUENCES | ONLY(TYPE_MAP));
    return vr_value_boolean((is_loose ? vr_value_equal : vr_value_equals)(groovy, call->self, call->at[0]));
}

static VrValue hash_code(VrGroovy *groovy, const Call *call)
{
    return is_null(call->self) ? VR_MISSING
                               : vr_whole_number(TYPE_INTEGER, vr_value_hash(groovy, call->self));
}

static VrValue is(VrGroovy *groovy, const Call *call)
{
    return vr_value_boolean(vr_value_identical(call->self, call->at[0]));
}

static VrValue compare_to(VrGroovy *groovy, const Call *call)
{
    return is_null(call->self) || is_null(call->at[0]) ? VR_MISSING
                                                       : vr_value_compare(groovy, call->self, call->at[0]);
}

static VrValue as_boolean(VrGroovy *groovy, const Call *call)
{
    return vr_value_boolean(vr_value_truth(call->self));
}

static VrValue as_class(VrGroovy *groovy, const Call *call)
{
    g_autofree char *name = vr_class_full_name(call->at[0]);
    return vr_type_convert(groovy, name, call->self);
}

static VrValue is_case(VrGroovy *groovy, const Call *call)
{
    return vr_value_is_case(groovy, call->self, call->at[0]);
}

static VrValue with(VrGroovy *groovy, const Call *call)
{
    return vr_closure_call(groovy, vr_closure_with_delegate(groovy, call->at[0], call->self, true),
                           &call->self, 1);
}

static VrValue get_at(VrGroovy *groovy, const Call *call)
{
    return vr_subscript(groovy, call->self, call->at[0]);
}

static VrValue put_at(VrGroovy *groovy, const Call *call)
{
    return vr_subscript_assign(groovy, call->self, call->at[0], call->at[1]);
}

static VrValue step(VrGroovy *groovy, const Call *call)
{
    return is_null(call->self) ? VR_MISSING
                               : vr_operate_unary(groovy, call->variant > 0 ? "++" : "--", call->self);
}

const Method vr_object_methods[] = {
    {"toString", "", to_string},
    {"inspect", "", inspect},
    {"equals", "o", equals},
    {"hashCode", "", hash_code},
    {"is", "o", is},
    {"compareTo", "o", compare_to},
    {"asBoolean", "", as_boolean},
    {"asType", "t", as_class},
    {"isCase", "o", is_case},
    {"with", "c", with},
    {"use", "tc", vr_method_use},
    {"identity", "c", with},
    {"getAt", "o", get_at},
    {"putAt", "oo", put_at},
    {"getProperty", "s", get_at},
    {"setProperty", "so", put_at},
    {"plus", "o", vr_method_operator, '+'},
    {"minus", "o", vr_method_operator, '-'},
    {"multiply", "o", vr_method_operator, '*'},
    {"div", "o", vr_method_operator, '/'},
    {"leftShift", "o", vr_method_operator, '<'},
    {"next", "", step, 1},
    {"previous", "", step, -1},
    {NULL},
};

static VrValue implies(VrGroovy *groovy, const Call *call)
{
    return vr_value_boolean(!call->self.boolean || call->at[0].boolean);
}

const Method vr_boolean_methods[] = {
    {"toBoolean", "", vr_method_self},
    {"booleanValue", "", vr_method_self},
    {"and", "b", vr_method_operator, '&'},
    {"or", "b", vr_method_operator, '|'},
    {"xor", "b", vr_method_operator, '^'},
    {"implies", "b", implies},
    {NULL},
};

static VrValue parse_boolean(VrGroovy *groovy, const Call *call)
{
    return vr_value_boolean(g_ascii_strcasecmp(vr_value_text(groovy, call->at[0]), "true") == 0);
}

static VrValue boolean_constant(VrGroovy *groovy, const Call *call)
{
    return vr_value_boolean(call->variant);
}

static VrValue boolean_text(VrGroovy *groovy, const Call *call)
{
    return vr_string_of(groovy, call->at[0]);
}

const Method vr_boolean_statics[] = {
    {"new", "o", parse_boolean},
    {"valueOf", "o", parse_boolean},
    {"parseBoolean", "o", parse_boolean},
    {"getBoolean", "s", boolean_constant, false}, /* no system property is set */
    {"toString", "b", boolean_text},
    {"TRUE", NULL, boolean_constant, true},
    {"FALSE", NULL, boolean_constant, false},
    {NULL},
};
