#include "groovy/objects/objects.h"

typedef struct {
    const char *sign, *method;
} Operator;

static const Operator binary_operators[] = {
    {"+", "plus"}, {"-", "minus"},      {"*", "multiply"},    {"/", "div"},
    {"%", "mod"},  {"**", "power"},     {"&", "and"},         {"|", "or"},
    {"^", "xor"},  {"<<", "leftShift"}, {">>", "rightShift"}, {">>>", "rightShiftUnsigned"},
    {NULL},
};
static const Operator unary_operators[] = {
    {"+", "positive"}, {"-", "negative"}, {"~", "bitwiseNegate"}, {"++", "next"}, {"--", "previous"}, {NULL},
};

static const char *method_of(const Operator *operators, const char *sign)
{
    while (operators->sign && !vr_str_equal(operators->sign, sign))
        operators++;
    return operators->method;
}

/* A range of an enum's constants is the list of them. */
static VrValue constants_between(VrGroovy *groovy, VrValue from, VrValue to, bool excludes_end)
{
    int64_t order = TRY(vr_value_compare(groovy, from, to)).integer;
    VrValue list = vr_list_new(groovy);
    while (!vr_value_identical(from, to) && vr_groovy_spend(groovy, 1)) {
        vr_list_add(groovy, list, from);
        from = TRY(vr_operate_unary(groovy, order < 0 ? "++" : "--", from));
    }
    if (!excludes_end)
        vr_list_add(groovy, list, to);
    return list;
}

static VrValue repeat(VrGroovy *groovy, VrValue what, VrValue times)
{
    int64_t count = TRY(vr_number_convert(groovy, TYPE_INTEGER, times)).integer;
    if (count < 0)
        return vr_throw(groovy, "IllegalArgumentException", "cannot repeat something %" PRId64 " times",
                        count);
    Text text = vr_text_of(groovy, what);
    Buffer buffer = {groovy};
    vr_buffer_repeat(&buffer, text.bytes, text.length, count);
    return vr_buffer_finish(&buffer);
}

static VrValue remove_first(VrGroovy *groovy, VrValue string, VrValue part)
{
    if (part.kind == VR_VALUE_PATTERN)
        return vr_invoke_named(groovy, string, "replaceFirst", (VrValue[]){part, vr_value_string(groovy, "")},
                               2);
    Text text = vr_text_of(groovy, string), unwanted = vr_text_of(groovy, part);
    vr_groovy_spend(groovy, text.length / BYTES_PER_STEP);
    const char *found = memmem(text.bytes, text.length, unwanted.bytes, unwanted.length);
    if (!found)
        return as_type(string, TYPE_STRING);
    Buffer buffer = {groovy};
    vr_buffer_add(&buffer, text.bytes, found - text.bytes);
    vr_buffer_add(&buffer, found + unwanted.length, text.bytes + text.length - found - unwanted.length);
    return vr_buffer_finish(&buffer);
}

static VrValue append(VrGroovy *groovy, VrValue builder, VrValue more)
{
    vr_buffer_add_value(builder.pointer, vr_java_string_of(groovy, more));
    return builder;
}

static VrValue operate_string(VrGroovy *groovy, const char *sign, VrValue left, VrValue right)
{
    if (*sign == '+') {
        bool stays_interpolated = left.variant == TYPE_GSTRING && right.kind == VR_VALUE_STRING;
        return as_type(TRY(vr_string_concat(groovy, left, right)),
                       stays_interpolated ? TYPE_GSTRING : TYPE_STRING);
    }
    if (*sign == '-')
        return remove_first(groovy, left, right);
    if (vr_str_equal(sign, "*") && is_one_of(right, NUMBERS))
        return repeat(groovy, left, right);
    if (*sign == '<')
        return append(groovy, TRY(vr_invoke_named(groovy, vr_class_named("StringBuilder"), "new", &left, 1)),
                      right);
    return VR_MISSING;
}

static VrValue operate_date(const char *sign, VrValue left, VrValue right)
{
    if (*sign == '-' && right.kind == VR_VALUE_DATE)
        return vr_value_integer(left.integer / DAY_MS - right.integer / DAY_MS);
    if (right.variant != TYPE_INTEGER || !strchr("+-", *sign))
        return VR_MISSING;
    return vr_value_date(
        (int64_t)((__int128)left.integer + (__int128)right.integer * (*sign == '+' ? DAY_MS : -DAY_MS)));
}

static VrValue operate_boolean(const char *sign, bool left, bool right)
{
    return strchr("&|^", *sign) ? vr_value_boolean(*sign == '&'   ? left && right
                                                   : *sign == '|' ? left || right
                                                                  : left != right)
                                : VR_MISSING;
}

static VrValue code_if_character(VrValue value)
{
    return value.variant == TYPE_CHARACTER ? vr_value_integer(vr_string_code(value)) : value;
}

static VrValue operate_arithmetic(VrGroovy *groovy, const char *sign, VrValue left, VrValue right)
{
    Instance *instance = vr_instance_of(left);
    const VrInvocation method = {instance ? method_of(binary_operators, sign) : NULL, &right, 1};
    if (instance && left.variant != TYPE_SCRIPT && !instance->class->collection)
        return vr_groovy_invoke(groovy, left, &method);
    VrValue declared = instance ? vr_declared_call(groovy, instance, 0, &method) : VR_MISSING;
    if (!is_missing(declared))
        return declared;
    const Types countable = NUMBERS | ONLY(TYPE_CHARACTER);
    if (is_one_of(left, countable) && is_one_of(right, countable))
        return vr_number_operate(groovy, sign, code_if_character(left), code_if_character(right));
    if (*sign == '+' && right.kind == VR_VALUE_STRING &&
        is_one_of(left, NUMBERS | ONLY(TYPE_NULL) | ONLY(TYPE_BUILDER)))
        return vr_string_concat(groovy, left, right);
    if (is_one_of(left, SEQUENCES | ONLY(TYPE_MAP)))
        return vr_collection_operate(groovy, sign, left, right);
    VrValue own =
        is_one_of(left, ONLY(TYPE_NATIVE) | ONLY(TYPE_DATE))
            ? vr_invoke_own(groovy, left, &(VrInvocation){method_of(binary_operators, sign), &right, 1})
            : VR_MISSING;
    if (!is_missing(own))
        return own;
    switch (left.kind) {
    case VR_VALUE_NULL:
        return vr_throw(groovy, "NullPointerException", "Cannot execute null%s%s", sign,
                        vr_value_text(groovy, right));
    case VR_VALUE_STRING:
        return operate_string(groovy, sign, left, right);
    case VR_VALUE_DATE:
        return operate_date(sign, left, right);
    case VR_VALUE_BOOLEAN:
        return is_one_of(right, ONLY(TYPE_BOOLEAN) | ONLY(TYPE_NULL))
                   ? operate_boolean(sign, left.boolean, vr_value_truth(right))
                   : VR_MISSING;
    case VR_VALUE_CLOSURE:
        if (right.kind != VR_VALUE_CLOSURE || !strchr("<>", *sign))
            return VR_MISSING;
        return *sign == '>' ? vr_closure_compose(groovy, left, right)
                            : vr_closure_compose(groovy, right, left);
    default:
        return left.variant == TYPE_BUILDER && *sign == '<' ? append(groovy, left, right) : VR_MISSING;
    }
}

static VrValue operate_regex(VrGroovy *groovy, bool whole, VrValue text, VrValue pattern)
{
    if (whole && (is_null(text) || is_null(pattern)))
        return vr_value_boolean(false);
    VrValue matcher = TRY(vr_matcher_new(groovy, pattern, text));
    return whole ? vr_value_boolean(vr_matcher_run(matcher.pointer, MATCH_WHOLE)) : matcher;
}

static VrValue operate(VrGroovy *groovy, const char *sign, VrValue left, VrValue right)
{
    if (strchr(sign, '~'))
        return operate_regex(groovy, sign[1] == '=', left, right);
    if (*sign == '=' || *sign == '!')
        return vr_value_boolean(vr_value_equal(groovy, left, right) == (*sign == '='));
    if (*sign == 'i')
        return vr_value_is_case(groovy, right, left);
    if (*sign == '.' && vr_instance_of(left) && vr_instance_of(left)->constant)
        return constants_between(groovy, left, right, sign[2] == '<');
    if (*sign == '.')
        return vr_range_new(groovy, left, right, sign[2] == '<');
    if (!strchr("<>", *sign) || sign[1] == *sign)
        return operate_arithmetic(groovy, sign, left, right);
    int64_t order = TRY(vr_value_compare(groovy, left, right)).integer;
    if (sign[1] && sign[2])
        return vr_value_integer((order > 0) - (order < 0));
    return vr_value_boolean(order == 0 ? sign[1] == '=' : (order < 0) == (*sign == '<'));
}

VrValue vr_operate(VrGroovy *groovy, const char *sign, VrValue left, VrValue right)
{
    VrValue result = operate(groovy, sign, left, right);
    if (is_missing(result) && is_null(right))
        return vr_throw(groovy, "GroovyRuntimeException", "Cannot execute %s %s null", vr_value_class(left),
                        sign);
    if (is_missing(result))
        return vr_unsupported(groovy, "%s %s %s", vr_value_class(left), sign, vr_value_class(right));
    return vr_groovy_spend(groovy, 0) ? result : groovy->halted;
}

/* "a".next() is "b". */
static VrValue step_string(VrGroovy *groovy, VrValue string, int step)
{
    int64_t last = (int64_t)vr_string_units(string) - 1;
    VrValue character = TRY(vr_string_slice(groovy, string, last, last + 1));
    return vr_string_concat(groovy, TRY(vr_string_slice(groovy, string, 0, last)),
                            vr_string_character(groovy, (int64_t)vr_string_code(character) + step));
}

VrValue vr_operate_unary(VrGroovy *groovy, const char *sign, VrValue operand)
{
    if (*sign == '!')
        return vr_value_boolean(!vr_value_truth(operand));
    if (vr_instance_of(operand) && operand.variant == TYPE_OBJECT)
        return vr_invoke_named(groovy, operand, method_of(unary_operators, sign), NULL, 0);
    if (operand.kind == VR_VALUE_STRING && (sign[1] || *sign == '~'))
        return sign[1] ? step_string(groovy, operand, *sign == '+' ? 1 : -1) : vr_pattern_of(groovy, operand);
    if (sign[1] && is_one_of(operand, NUMBERS | ONLY(TYPE_DATE) | ONLY(TYPE_NULL)))
        return vr_operate(groovy, sign + 1, operand, vr_value_integer(1));
    if (*sign == '~' && operand.kind == VR_VALUE_INTEGER)
        return vr_whole_number(operand.variant, ~operand.integer);
    if (*sign != '~' && is_one_of(operand, NUMBERS))
        return *sign == '+' ? operand : vr_number_operate(groovy, "*", operand, vr_value_integer(-1));
    return vr_unsupported(groovy, "%s on %s", sign, vr_value_class(operand));
}
