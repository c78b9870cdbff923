#include <math.h>

#include "runtime.h"

int vr_type_bits(Type type)
{
    return type == TYPE_INTEGER ? 32 : type == TYPE_BYTE ? 8 : type == TYPE_SHORT ? 16 : 64;
}

VrValue vr_whole_number(Type type, int64_t number)
{
    int unused = 64 - vr_type_bits(type);
    return (VrValue){VR_VALUE_INTEGER, type, .integer = (int64_t)((uint64_t)number << unused) >> unused};
}

double vr_value_to_double(VrValue number)
{
    if (number.variant != TYPE_DECIMAL)
        return number.kind == VR_VALUE_INTEGER ? (double)number.integer
               : is_one_of(number, REALS)      ? number.real
                                               : 0;
    /* Through text, so that it is rounded only once. */
    const __int128 half = 1000000000000000000;
    Decimal decimal = vr_decimal_of(number);
    __int128 digits = decimal.digits < 0 ? -decimal.digits : decimal.digits;
    char text[80];
    g_snprintf(text, sizeof text, "%s%" PRIu64 "%018" PRIu64 "e%d", decimal.digits < 0 ? "-" : "",
               (uint64_t)(digits / half), (uint64_t)(digits % half), -decimal.scale);
    return g_ascii_strtod(text, NULL);
}

static VrValue real_number(Type type, double number)
{
    return as_type(vr_value_double(type == TYPE_FLOAT ? (float)number : number), type);
}

static VrValue big_integer(VrGroovy *groovy, __int128 number)
{
    return number == (int64_t)number ? vr_whole_number(TYPE_BIG_INTEGER, (int64_t)number)
                                     : vr_unsupported(groovy, "a whole number of more than 64 bits");
}

static VrValue parse_real(Type type, const char *text)
{
    g_autofree char *bare = g_strstrip(g_strdup(text));
    const char *digits = bare + (*bare == '-' || *bare == '+');
    bool is_word = vr_str_equal(digits, "NaN") || vr_str_equal(digits, "Infinity");
    char *end;
    double number = g_ascii_strtod(bare, &end);
    if (end == bare || (*end && (end[1] || !strchr("dDfF", *end))) ||
        (!is_word && strspn(bare, "0123456789+-.eE") < (size_t)(end - bare)))
        return VR_MISSING;
    return real_number(type, number);
}

static VrValue parse_whole(VrGroovy *groovy, Type type, const char *text, int radix)
{
    gint64 number;
    g_autoptr(GError) error = NULL;
    if (radix < 2 || radix > 36)
        return VR_MISSING;
    int64_t most = INT64_MAX >> (64 - vr_type_bits(type));
    if (g_ascii_string_to_signed(text, radix, -most - 1, most, &number, &error))
        return vr_whole_number(type, number);
    bool is_long = type == TYPE_BIG_INTEGER && error->code == G_NUMBER_PARSER_ERROR_OUT_OF_BOUNDS;
    return is_long ? big_integer(groovy, (__int128)INT64_MAX + 1) : VR_MISSING;
}

VrValue vr_number_parse(VrGroovy *groovy, Type type, const char *text, int radix)
{
    vr_groovy_spend(groovy, strlen(text) / 16);
    VrValue number = type == TYPE_DECIMAL ? vr_decimal_parse(groovy, text)
                     : ONLY(type) & REALS ? parse_real(type, text)
                                          : parse_whole(groovy, type, text, radix);
    return is_missing(number) ? vr_throw(groovy, "NumberFormatException", "For input string: \"%s\"", text)
                              : number;
}

VrValue vr_number_literal(VrGroovy *groovy, const char *written)
{
    g_autoptr(GString) text = g_string_ascii_down(g_string_new(written));
    g_string_replace(text, "_", "", 0);
    size_t sign = *text->str == '-';
    const char *digits = text->str + sign;
    int radix = g_str_has_prefix(digits, "0x") ? 16 : g_str_has_prefix(digits, "0b") ? 2 : 10;
    char suffix = text->str[text->len - 1];
    if (strchr(radix == 10 ? "ligdf" : "lig", suffix))
        g_string_truncate(text, text->len - 1);
    if (radix != 10)
        g_string_erase(text, (gssize)sign, 2);
    else if (suffix == 'd' || suffix == 'f')
        return vr_number_parse(groovy, suffix == 'd' ? TYPE_DOUBLE : TYPE_FLOAT, text->str, radix);
    else if (strpbrk(digits, ".e"))
        return vr_number_parse(groovy, TYPE_DECIMAL, text->str, radix);
    else if (*digits == '0')
        radix = 8;
    VrValue number = TRY(vr_number_parse(groovy, TYPE_BIG_INTEGER, text->str, radix));
    return suffix == 'g'   ? number
           : suffix == 'l' ? as_type(number, TYPE_LONG)
                           : vr_value_integer(number.integer);
}

VrValue vr_number_convert(VrGroovy *groovy, Type type, VrValue number)
{
    if (number.variant == (int)type)
        return number;
    if (ONLY(type) & REALS)
        return real_number(type, vr_value_to_double(number));
    if (is_one_of(number, REALS) && ONLY(type) & WHOLE_NUMBERS && type != TYPE_BIG_INTEGER) {
        int64_t most = type == TYPE_LONG ? INT64_MAX : INT32_MAX;
        double real = isnan(number.real) ? 0 : number.real;
        return vr_whole_number(type, real >= (double)most          ? most
                                     : real <= (double)(-most - 1) ? -most - 1
                                                                   : (int64_t)real);
    }
    if (is_one_of(number, REALS))
        number = TRY(vr_number_parse(groovy, TYPE_DECIMAL, vr_value_text(groovy, number), 10));
    if (type == TYPE_DECIMAL)
        return vr_decimal_value(groovy, vr_decimal_of(number));
    if (number.variant == TYPE_DECIMAL)
        number = TRY(vr_decimal_rescale(groovy, vr_decimal_of(number), 0, ROUND_DOWN));
    __int128 whole = vr_decimal_of(number).digits;
    return type == TYPE_BIG_INTEGER ? big_integer(groovy, whole) : vr_whole_number(type, (int64_t)whole);
}

static VrValue shift(const char *sign, Type type, int64_t number, int64_t places)
{
    places &= type == TYPE_INTEGER ? 31 : 63;
    if (*sign == '<')
        return vr_whole_number(type, (int64_t)((uint64_t)number << places));
    uint64_t bits = type == TYPE_INTEGER ? (uint32_t)number : (uint64_t)number;
    return vr_whole_number(type, sign[2] ? (int64_t)(bits >> places) : number >> places);
}

/* "\\" is intdiv(). */
static VrValue operate_whole(VrGroovy *groovy, const char *sign, VrValue left, VrValue right)
{
    Types both = ONLY(left.variant) | ONLY(right.variant);
    Type type = both & ONLY(TYPE_BIG_INTEGER) ? TYPE_BIG_INTEGER
                : both & ONLY(TYPE_LONG)      ? TYPE_LONG
                                              : TYPE_INTEGER;
    __int128 a = left.integer, b = right.integer, result;
    switch (*sign) {
    case '+':
        result = a + b;
        break;
    case '-':
        result = a - b;
        break;
    case '*':
        result = a * b;
        break;
    case '&':
        result = a & b;
        break;
    case '|':
        result = a | b;
        break;
    case '^':
        result = a ^ b;
        break;
    case '%':
    case '\\':
        if (!b)
            return vr_throw(groovy, "ArithmeticException", "/ by zero");
        result = *sign == '%' ? a % b : a / b;
        break;
    default:
        return type == TYPE_BIG_INTEGER ? VR_MISSING : shift(sign, left.variant, left.integer, right.integer);
    }
    return type == TYPE_BIG_INTEGER ? big_integer(groovy, result) : vr_whole_number(type, (int64_t)result);
}

static VrValue operate_real(char sign, double a, double b)
{
    switch (sign) {
    case '+':
        return vr_value_double(a + b);
    case '-':
        return vr_value_double(a - b);
    case '*':
        return vr_value_double(a * b);
    case '/':
        return vr_value_double(a / b);
    case '%':
        return vr_value_double(fmod(a, b));
    default:
        return VR_MISSING;
    }
}

static VrValue power(VrGroovy *groovy, VrValue base, VrValue exponent)
{
    if (exponent.variant != TYPE_INTEGER || exponent.integer < 0 || is_one_of(base, REALS)) {
        double real = pow(vr_value_to_double(base), vr_value_to_double(exponent));
        return real == trunc(real) && fabs(real) < 0x1p63 ? vr_value_integer((int64_t)real)
                                                          : vr_value_double(real);
    }
    VrValue result = vr_whole_number(TYPE_BIG_INTEGER, 1);
    for (int64_t i = 0; i < exponent.integer && vr_groovy_spend(groovy, 1); i++)
        result = TRY(vr_number_operate(groovy, "*", result, base));
    bool fits = base.variant == TYPE_LONG ||
                (base.variant == TYPE_INTEGER && result.integer == (int32_t)result.integer);
    return fits ? as_type(result, base.variant) : result;
}

VrValue vr_number_operate(VrGroovy *groovy, const char *sign, VrValue a, VrValue b)
{
    a.variant = MAX(a.variant, TYPE_INTEGER);
    b.variant = MAX(b.variant, TYPE_INTEGER);
    if (sign[0] == '*' && sign[1])
        return power(groovy, a, b);
    if (is_one_of(a, REALS) || is_one_of(b, REALS))
        return operate_real(*sign, vr_value_to_double(a), vr_value_to_double(b));
    if (a.kind == VR_VALUE_INTEGER && b.kind == VR_VALUE_INTEGER && *sign != '/')
        return operate_whole(groovy, sign, a, b);
    if (!strchr("+-*/", *sign))
        return vr_throw(groovy, "UnsupportedOperationException",
                        "\"%s\" takes whole numbers, and not a BigDecimal", *sign == '\\' ? "intdiv" : sign);
    return vr_decimal_operate(groovy, *sign, vr_decimal_of(a), vr_decimal_of(b));
}

int vr_number_compare(VrValue a, VrValue b)
{
    if (!is_one_of(a, REALS) && !is_one_of(b, REALS))
        return vr_decimal_compare(vr_decimal_of(a), vr_decimal_of(b));
    double left = vr_value_to_double(a), right = vr_value_to_double(b);
    if (isnan(left) || isnan(right))
        return !isnan(right) - !isnan(left);
    return (left > right) - (left < right);
}

/* The fewest digits that read back as the same number, laid out as Java does. */
static void print_real(Buffer *buffer, VrValue number)
{
    char text[40], format[8];
    double size = fabs(number.real);
    for (int decimals = 0; decimals < 17; decimals++) {
        g_snprintf(format, sizeof format, "%%.%de", decimals);
        if (real_number(number.variant,
                        g_ascii_strtod(g_ascii_formatd(text, sizeof text, format, size), NULL))
                .real == size)
            break;
    }
    vr_groovy_spend(buffer->groovy, 50);
    char *mark = strchr(text, 'e');
    int exponent = (int)g_ascii_strtoll(mark + 1, NULL, 10);
    vr_buffer_add_text(buffer, signbit(number.real) ? "-" : "");
    if (exponent < -3 || exponent >= 7) {
        vr_buffer_printf(buffer, "%.*s%sE%d", (int)(mark - text), text, text[1] == '.' ? "" : ".0", exponent);
        return;
    }
    Decimal decimal = {*text - '0', -exponent};
    for (const char *digit = text + 2; digit < mark; digit++)
        decimal = (Decimal){decimal.digits * 10 + (*digit - '0'), decimal.scale + 1};
    vr_decimal_print(buffer, decimal, true);
    vr_buffer_add_text(buffer, decimal.scale > 0 ? "" : ".0");
}

void vr_number_print(Buffer *buffer, VrValue number)
{
    if (!is_one_of(number, REALS))
        vr_decimal_print(buffer, vr_decimal_of(number), false);
    else if (isfinite(number.real))
        print_real(buffer, number);
    else
        vr_buffer_add_text(buffer, isnan(number.real) ? "NaN" : number.real < 0 ? "-Infinity" : "Infinity");
}
