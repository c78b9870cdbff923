/* Numbers and Math. */
#include <float.h>
#include <math.h>

#include "tables.h"

static VrValue convert(VrGroovy *groovy, const Call *call)
{
    return vr_number_convert(groovy, call->variant, call->self);
}

/* Unlike doubleValue(), it keeps a Float's digits and not its bits. */
static VrValue to_double(VrGroovy *groovy, const Call *call)
{
    return call->self.variant == TYPE_FLOAT
               ? vr_number_parse(groovy, TYPE_DOUBLE, vr_value_text(groovy, call->self), 10)
               : vr_number_convert(groovy, TYPE_DOUBLE, call->self);
}

static VrValue absolute(VrGroovy *groovy, const Call *call)
{
    VrValue number = call->count ? call->at[0] : call->self;
    if (call->count && number.variant == TYPE_DECIMAL)
        number = vr_value_double(vr_value_to_double(number));
    return vr_value_to_double(number) < 0
               ? as_type(TRY(vr_operate_unary(groovy, "-", number)), number.variant)
               : number;
}

static VrValue rounded(VrGroovy *groovy, VrValue number)
{
    return vr_number_convert(
        groovy, is_one_of(number, ONLY(TYPE_FLOAT) | ONLY(TYPE_INTEGER)) ? TYPE_INTEGER : TYPE_LONG,
        vr_value_double(floor(vr_value_to_double(number) + 0.5)));
}

/* With the variant, it is trunc(). */
static VrValue round_real(VrGroovy *groovy, const Call *call)
{
    if (!is_one_of(call->self, REALS))
        return VR_MISSING;
    if (!call->count && !call->variant)
        return rounded(groovy, call->self);
    double scale = pow(10, (double)call->at[0].integer);
    double result = floor(call->self.real * scale + (call->variant ? 0 : 0.5)) / scale;
    return vr_number_convert(groovy, call->self.variant, vr_value_double(result));
}

static VrValue whole_division(VrGroovy *groovy, const Call *call)
{
    return vr_number_operate(groovy, "\\", call->self, call->at[0]);
}

static VrValue power(VrGroovy *groovy, const Call *call)
{
    return vr_number_operate(groovy, "**", call->self, call->at[0]);
}

static VrValue is_special(VrGroovy *groovy, const Call *call)
{
    VrValue number = call->count ? call->at[0] : call->self;
    return is_one_of(number, REALS) ? vr_value_boolean(fpclassify(number.real) == call->variant) : VR_MISSING;
}

static VrValue times(VrGroovy *groovy, const Call *call)
{
    int64_t count = TRY(vr_number_convert(groovy, TYPE_INTEGER, call->self)).integer;
    for (int64_t i = 0; i < count; i++)
        TRY(vr_closure_call(groovy, call->at[0], (VrValue[]){vr_value_integer(i)}, 1));
    return VR_NULL;
}

/* upto() and downto() have their step as the variant, and take in the end. step() leaves it out. */
static VrValue count_to(VrGroovy *groovy, const Call *call)
{
    VrValue step = call->variant ? vr_value_integer(call->variant) : call->at[1], end = call->at[0];
    int direction = vr_number_compare(step, vr_value_integer(0));
    if (!direction || vr_number_compare(call->self, end) == direction)
        return vr_throw(groovy, "GroovyRuntimeException", "counting from %s never reaches %s",
                        vr_value_text(groovy, call->self), vr_value_text(groovy, end));
    for (VrValue at = call->self; vr_number_compare(at, end) * direction < (call->variant ? 1 : 0);
         at = TRY(vr_operate(groovy, "+", at, step)))
        TRY(vr_closure_call(groovy, call->at[call->count - 1], &at, 1));
    return VR_NULL;
}

const Method vr_number_methods[] = {
    {"byteValue", "", convert, TYPE_BYTE},
    {"shortValue", "", convert, TYPE_SHORT},
    {"intValue", "", convert, TYPE_INTEGER},
    {"toInteger", "", convert, TYPE_INTEGER},
    {"longValue", "", convert, TYPE_LONG},
    {"toLong", "", convert, TYPE_LONG},
    {"floatValue", "", convert, TYPE_FLOAT},
    {"toFloat", "", convert, TYPE_FLOAT},
    {"doubleValue", "", convert, TYPE_DOUBLE},
    {"toDouble", "", to_double},
    {"toBigInteger", "", convert, TYPE_BIG_INTEGER},
    {"toBigDecimal", "", convert, TYPE_DECIMAL},
    {"abs", "", absolute},
    {"round", "|i", round_real},
    {"trunc", "|i", round_real, true},
    {"intdiv", "n", whole_division},
    {"mod", "n", vr_method_operator, '%'},
    {"power", "n", power},
    {"and", "n", vr_method_operator, '&'},
    {"or", "n", vr_method_operator, '|'},
    {"xor", "n", vr_method_operator, '^'},
    {"isNaN", "", is_special, FP_NAN},
    {"isInfinite", "", is_special, FP_INFINITE},
    {"times", "c", times},
    {"upto", "nc", count_to, 1},
    {"downto", "nc", count_to, -1},
    {"step", "nnc", count_to},
    {NULL},
};

static VrValue number_from(VrGroovy *groovy, const Call *call)
{
    Type type = vr_class_row(call->self)->made;
    if (is_null(call->at[0]))
        return vr_throw(groovy, "NumberFormatException", "Cannot parse null string");
    /* new BigDecimal(0.1d) has every digit of the Double. */
    if (type == TYPE_DECIMAL && call->variant && is_one_of(call->at[0], REALS) &&
        call->at[0].real != trunc(call->at[0].real))
        return VR_MISSING;
    if (is_one_of(call->at[0], NUMBERS))
        return vr_number_convert(groovy, type, call->at[0]);
    if (call->at[0].kind != VR_VALUE_STRING)
        return VR_MISSING;
    return vr_number_parse(groovy, type, vr_value_text(groovy, call->at[0]),
                           call->count > 1 ? (int)call->at[1].integer : 10);
}

static VrValue number_text(VrGroovy *groovy, const Call *call)
{
    return call->count > 1 ? vr_whole_text(groovy, call->at[0], call->at[1].integer)
                           : vr_string_of(groovy, call->at[0]);
}

/* The variant is the bits in a digit. */
static VrValue unsigned_text(VrGroovy *groovy, const Call *call)
{
    uint64_t bits = vr_class_row(call->self)->made == TYPE_INTEGER ? (uint32_t)call->at[0].integer
                                                                   : (uint64_t)call->at[0].integer;
    char digits[65], *at = digits + sizeof digits;
    do
        *--at = "0123456789abcdef"[bits % (1U << call->variant)];
    while (bits >>= call->variant);
    return vr_value_string_sized(groovy, at, digits + sizeof digits - at);
}

static VrValue number_constant(VrGroovy *groovy, const Call *call)
{
    return vr_number_convert(groovy, vr_class_row(call->self)->made, vr_value_integer(call->variant));
}

static VrValue real_constant(VrGroovy *groovy, const Call *call)
{
    return vr_number_convert(groovy, vr_class_row(call->self)->made,
                             vr_value_double(call->variant * (double)INFINITY));
}

static VrValue compare(VrGroovy *groovy, const Call *call)
{
    return vr_value_integer(
        vr_number_compare(call->at[0], call->count > 1 ? call->at[1] : vr_value_integer(0)));
}

/* The variant is true for the greatest. */
static VrValue number_limit(VrGroovy *groovy, const Call *call)
{
    Type type = vr_class_row(call->self)->made;
    switch (type) {
    case TYPE_BYTE:
    case TYPE_SHORT:
    case TYPE_INTEGER:
    case TYPE_LONG:
        return vr_whole_number(type, (call->variant ? INT64_MAX : INT64_MIN) >> (64 - vr_type_bits(type)));
    case TYPE_FLOAT:
        return as_type(vr_value_double(call->variant ? FLT_MAX : FLT_TRUE_MIN), type);
    case TYPE_DOUBLE:
        return vr_value_double(call->variant ? DBL_MAX : DBL_TRUE_MIN);
    default:
        return VR_MISSING;
    }
}

/* The variant is the sign of a comparison that the second wins. */
static VrValue extreme(VrGroovy *groovy, const Call *call)
{
    VrValue a = call->at[0], b = call->at[1], chosen = vr_number_compare(b, a) == call->variant ? b : a;
    bool is_whole = a.kind == VR_VALUE_INTEGER && b.kind == VR_VALUE_INTEGER;
    return vr_number_convert(groovy,
                             a.variant == b.variant && a.variant != TYPE_DECIMAL ? (Type)a.variant
                             : is_whole                                          ? TYPE_LONG
                                                                                 : TYPE_DOUBLE,
                             chosen);
}

const Method vr_number_statics[] = {
    {"new", "o", number_from, true},
    {"valueOf", "o|i", number_from},
    {"parseInt", "o|i", number_from},
    {"parseLong", "o|i", number_from},
    {"parseFloat", "o", number_from},
    {"parseDouble", "o", number_from},
    {"toString", "n", number_text},
    {"toString", "ii", number_text},
    {"toHexString", "i", unsigned_text, 4},
    {"toOctalString", "i", unsigned_text, 3},
    {"toBinaryString", "i", unsigned_text, 1},
    {"new", "ia", vr_method_big_integer},
    {"new", "si", number_from},
    {"compare", "nn", compare},
    {"signum", "i", compare},
    {"isNaN", "n", is_special, FP_NAN},
    {"ZERO", NULL, number_constant, 0},
    {"ONE", NULL, number_constant, 1},
    {"TEN", NULL, number_constant, 10},
    {"NaN", NULL, real_constant, 0},
    {"POSITIVE_INFINITY", NULL, real_constant, 1},
    {"NEGATIVE_INFINITY", NULL, real_constant, -1},
    {"max", "nn", extreme, 1},
    {"min", "nn", extreme, -1},
    {"MAX_VALUE", NULL, number_limit, true},
    {"MIN_VALUE", NULL, number_limit, false},
    {"ROUND_UP", NULL, vr_method_constant, ROUND_UP},
    {"ROUND_DOWN", NULL, vr_method_constant, ROUND_DOWN},
    {"ROUND_CEILING", NULL, vr_method_constant, ROUND_CEILING},
    {"ROUND_FLOOR", NULL, vr_method_constant, ROUND_FLOOR},
    {"ROUND_HALF_UP", NULL, vr_method_constant, ROUND_HALF_UP},
    {"ROUND_HALF_DOWN", NULL, vr_method_constant, ROUND_HALF_DOWN},
    {"ROUND_HALF_EVEN", NULL, vr_method_constant, ROUND_HALF_EVEN},
    {NULL},
};

enum {
    FLOOR,
    CEILING,
    ROOT,
    EXPONENTIAL,
    LOGARITHM,
    DECIMAL_LOGARITHM,
    NEAREST,
    SINE,
    COSINE
};

static VrValue math_function(VrGroovy *groovy, const Call *call)
{
    static double (*const functions[])(double) = {
        [FLOOR] = floor,     [CEILING] = ceil,  [ROOT] = sqrt,
        [EXPONENTIAL] = exp, [LOGARITHM] = log, [DECIMAL_LOGARITHM] = log10,
        [NEAREST] = rint,    [SINE] = sin,      [COSINE] = cos};
    return vr_value_double(functions[call->variant](vr_value_to_double(call->at[0])));
}

static VrValue math_power(VrGroovy *groovy, const Call *call)
{
    return vr_value_double(pow(vr_value_to_double(call->at[0]), vr_value_to_double(call->at[1])));
}

/* With the variant, it gives the remainder. */
static VrValue floor_division(VrGroovy *groovy, const Call *call)
{
    VrValue rest = TRY(vr_number_operate(groovy, "%", call->at[0], call->at[1]));
    bool is_past = rest.integer && (rest.integer < 0) != (call->at[1].integer < 0);
    return call->variant
               ? vr_whole_number(rest.variant, rest.integer + is_past * call->at[1].integer)
               : vr_whole_number(rest.variant,
                                 TRY(vr_number_operate(groovy, "\\", call->at[0], call->at[1])).integer -
                                     is_past);
}

static VrValue math_round(VrGroovy *groovy, const Call *call)
{
    return rounded(groovy, call->at[0]);
}

static VrValue math_random(VrGroovy *groovy, const Call *call)
{
    return vr_value_double((double)(vr_groovy_random(groovy) >> 11) * 0x1p-53);
}

static VrValue math_pi(VrGroovy *groovy, const Call *call)
{
    return vr_value_double(G_PI);
}

const Method vr_math_statics[] = {
    {"abs", "n", absolute},
    {"max", "nn", extreme, 1},
    {"min", "nn", extreme, -1},
    {"floor", "n", math_function, FLOOR},
    {"ceil", "n", math_function, CEILING},
    {"sqrt", "n", math_function, ROOT},
    {"exp", "n", math_function, EXPONENTIAL},
    {"log", "n", math_function, LOGARITHM},
    {"log10", "n", math_function, DECIMAL_LOGARITHM},
    {"rint", "n", math_function, NEAREST},
    {"sin", "n", math_function, SINE},
    {"cos", "n", math_function, COSINE},
    {"floorDiv", "ii", floor_division},
    {"floorMod", "ii", floor_division, true},
    {"pow", "nn", math_power},
    {"round", "n", math_round},
    {"random", "", math_random},
    {"PI", NULL, math_pi},
    {NULL},
};
