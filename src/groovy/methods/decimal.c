/* What BigDecimal and BigInteger have besides. */
#include "tables.h"

static VrValue rounding_of(VrGroovy *groovy, VrValue mode)
{
    int64_t number = is_null(mode)                 ? ROUND_UNNECESSARY
                     : mode.variant == TYPE_NATIVE ? ordinal_of(mode)
                                                   : mode.integer;
    return number < 0 || number > ROUND_UNNECESSARY
               ? vr_throw(groovy, "IllegalArgumentException", "Invalid rounding mode")
               : vr_value_integer(number);
}

static VrValue set_scale(VrGroovy *groovy, const Call *call)
{
    return call->self.variant != TYPE_DECIMAL
               ? VR_MISSING
               : vr_decimal_rescale(groovy, vr_decimal_of(call->self), (int)call->at[0].integer,
                                    TRY(rounding_of(groovy, call->at[1])).integer);
}

static VrValue divide(VrGroovy *groovy, const Call *call)
{
    if (is_one_of(call->at[0], REALS))
        return VR_MISSING;
    if (call->self.variant == TYPE_BIG_INTEGER)
        return call->count > 1 ? VR_MISSING : vr_number_operate(groovy, "\\", call->self, call->at[0]);
    Decimal a = vr_decimal_of(call->self), b = vr_decimal_of(call->at[0]);
    if (call->count > 1)
        return vr_decimal_divide(groovy, a, b, call->count > 2 ? (int)call->at[1].integer : a.scale,
                                 TRY(rounding_of(groovy, last_argument(call))).integer);
    VrValue quotient = TRY(vr_decimal_operate(groovy, '/', a, b));
    return vr_decimal_compare(vr_decimal_of(TRY(vr_decimal_operate(groovy, '*', vr_decimal_of(quotient), b))),
                              a)
               ? vr_throw(groovy, "ArithmeticException",
                          "Non-terminating decimal expansion; no exact representable decimal result.")
               : quotient;
}

static VrValue scale(VrGroovy *groovy, const Call *call)
{
    return vr_value_integer(vr_decimal_of(call->self).scale);
}

static VrValue signum(VrGroovy *groovy, const Call *call)
{
    return vr_value_integer(vr_number_compare(call->self, vr_value_integer(0)));
}

static VrValue negate(VrGroovy *groovy, const Call *call)
{
    return vr_operate_unary(groovy, "-", call->self);
}

static VrValue extreme(VrGroovy *groovy, const Call *call)
{
    return vr_number_convert(groovy, call->self.variant,
                             vr_number_compare(call->at[0], call->self) == call->variant ? call->at[0]
                                                                                         : call->self);
}

static VrValue strip_zeros(VrGroovy *groovy, const Call *call)
{
    Decimal decimal = vr_decimal_of(call->self);
    for (; decimal.digits && decimal.digits % 10 == 0; decimal.scale--)
        decimal.digits /= 10;
    return vr_decimal_value(groovy, decimal.digits ? decimal : (Decimal){0});
}

static VrValue plain_text(VrGroovy *groovy, const Call *call)
{
    Buffer out = {groovy};
    vr_decimal_print(&out, vr_decimal_of(call->self), true);
    return vr_buffer_finish(&out);
}

static VrValue power(VrGroovy *groovy, const Call *call)
{
    return call->at[0].integer < 0
               ? vr_throw(groovy, "ArithmeticException", "Invalid operation")
               : vr_number_convert(groovy, call->self.variant,
                                   TRY(vr_number_operate(groovy, "**", call->self, call->at[0])));
}

/* A whole number that is too long for arithmetic, such as a digest. It can only be printed. */
typedef struct {
    const Class *class;
    Text magnitude;
} Large;

static VrValue digits_of(VrGroovy *groovy, Text magnitude, int radix, bool is_negative)
{
    guchar *rest =
        memcpy(vr_groovy_resize_bytes(groovy, NULL, magnitude.length), magnitude.bytes, magnitude.length);
    Buffer out = {groovy};
    for (bool has_more = true; has_more && vr_groovy_spend(groovy, 1 + magnitude.length / 8);) {
        int carry = 0;
        has_more = false;
        for (size_t i = 0; i < magnitude.length; carry %= radix, i++) {
            carry = carry * 256 + rest[i];
            rest[i] = carry / radix;
            has_more |= rest[i];
        }
        vr_buffer_add(&out, &"0123456789abcdefghijklmnopqrstuvwxyz"[carry], 1);
    }
    vr_buffer_add(&out, "-", is_negative);
    if (out.bytes)
        g_strreverse(out.bytes);
    return vr_buffer_finish(&out);
}

VrValue vr_whole_text(VrGroovy *groovy, VrValue number, int64_t radix)
{
    radix = radix < 2 || radix > 36 ? 10 : radix;
    if (number.variant == TYPE_NATIVE)
        return digits_of(groovy, ((const Large *)number.pointer)->magnitude, (int)radix, false);
    uint64_t size = GUINT64_TO_BE(number.integer < 0 ? -(uint64_t)number.integer : (uint64_t)number.integer);
    return digits_of(groovy, (Text){(const char *)&size, sizeof size}, (int)radix, number.integer < 0);
}

static VrValue text_in_radix(VrGroovy *groovy, const Call *call)
{
    return call->self.variant == TYPE_DECIMAL ? VR_MISSING
                                              : vr_whole_text(groovy, call->self, call->at[0].integer);
}

VrValue vr_method_big_integer(VrGroovy *groovy, const Call *call)
{
    Large large = {0};
    if (vr_class_row(call->self)->made != TYPE_BIG_INTEGER || call->at[0].integer != 1 ||
        is_missing(vr_bytes_of(groovy, call->at[1], &large.magnitude)))
        return VR_MISSING;
    VrValue number = vr_native_new(groovy, "LargeInteger", large);
    return large.magnitude.length < sizeof(int64_t)
               ? vr_number_parse(groovy, TYPE_BIG_INTEGER, vr_value_text(groovy, number), 10)
               : number;
}

static void print_large(Buffer *out, const void *self)
{
    vr_buffer_add_value(out, vr_whole_text(out->groovy, builtin(TYPE_NATIVE, self), 10));
}

const Method vr_decimal_methods[] = {
    {"setScale", "i|M", set_scale},
    {"add", "n", vr_method_operator, '+'},
    {"subtract", "n", vr_method_operator, '-'},
    {"divide", "n|M", divide},
    {"divide", "niM", divide},
    {"scale", "", scale},
    {"signum", "", signum},
    {"negate", "", negate},
    {"max", "n", extreme, 1},
    {"min", "n", extreme, -1},
    {"pow", "i", power},
    {"stripTrailingZeros", "", strip_zeros},
    {"toPlainString", "", plain_text},
    {"toString", "i", text_in_radix},
    {NULL},
};

const Method vr_large_integer_methods[] = {{"toString", "i", text_in_radix}, {NULL}};

static const Method modes[] = {
    CONSTANT("UP", ROUND_UP),
    CONSTANT("DOWN", ROUND_DOWN),
    CONSTANT("CEILING", ROUND_CEILING),
    CONSTANT("FLOOR", ROUND_FLOOR),
    CONSTANT("HALF_UP", ROUND_HALF_UP),
    CONSTANT("HALF_DOWN", ROUND_HALF_DOWN),
    CONSTANT("HALF_EVEN", ROUND_HALF_EVEN),
    CONSTANT("UNNECESSARY", ROUND_UNNECESSARY),
    ENUM_STATICS,
    {NULL},
};
static const Native large = {print_large, .is_value = true};

const Class vr_decimal_classes[] = {
    {"RoundingMode", "java.math", NATIVE = &vr_enum_native, .statics = modes, .supertypes = "Enum"},
    {"LargeInteger", "java.math", NATIVE = &large, .supertypes = "BigInteger Number"},
    {NULL},
};
