#include "runtime.h"

#define MAX_DIGITS 37
#define MAX_SCALE 1000
#define DIVISION_DIGITS 10 /* that Groovy gives a quotient with no end */

static __int128 magnitude(__int128 number)
{
    return number < 0 ? -number : number;
}

static int precision_of(__int128 digits)
{
    int precision = 1;
    for (digits = magnitude(digits); digits >= 10; digits /= 10)
        precision++;
    return precision;
}

static VrValue too_long(VrGroovy *groovy)
{
    return vr_unsupported(groovy, "a decimal of more than %d digits", MAX_DIGITS);
}

Decimal vr_decimal_of(VrValue number)
{
    return number.kind == VR_VALUE_INTEGER ? (Decimal){number.integer} : *(const Decimal *)number.pointer;
}

VrValue vr_decimal_value(VrGroovy *groovy, Decimal decimal)
{
    if (precision_of(decimal.digits) > MAX_DIGITS || ABS(decimal.scale) > MAX_SCALE)
        return too_long(groovy);
    Decimal *copy = vr_groovy_alloc(groovy, sizeof *copy);
    *copy = decimal;
    return (VrValue){VR_VALUE_DECIMAL, TYPE_DECIMAL, .pointer = copy};
}

VrValue vr_decimal_parse(VrGroovy *groovy, const char *text)
{
    Decimal decimal = {0};
    bool is_negative = *text == '-', in_fraction = false, has_digits = false;
    for (text += is_negative || *text == '+'; g_ascii_isdigit(*text) || (*text == '.' && !in_fraction);
         text++) {
        if (*text == '.') {
            in_fraction = true;
            continue;
        }
        if (precision_of(decimal.digits) == MAX_DIGITS)
            return too_long(groovy);
        decimal.digits = decimal.digits * 10 + (*text - '0');
        decimal.scale += in_fraction;
        has_digits = true;
    }
    int64_t exponent = 0;
    if (!has_digits ||
        (*text && (g_ascii_tolower(*text) != 'e' || !vr_text_to_int(text + 1, -99999, 99999, &exponent))))
        return VR_MISSING;
    return vr_decimal_value(
        groovy, (Decimal){is_negative ? -decimal.digits : decimal.digits, decimal.scale - (int)exponent});
}

/* False if it would have too many digits. */
static bool widen(Decimal *decimal, int scale)
{
    if (decimal->scale < scale && decimal->digits &&
        precision_of(decimal->digits) + scale - decimal->scale > MAX_DIGITS)
        return false;
    for (; decimal->scale < scale; decimal->scale++)
        decimal->digits *= 10;
    return true;
}

/* @half compares what is dropped with half a unit. */
static VrValue rounded(VrGroovy *groovy, Decimal kept, bool is_negative, bool is_exact, int half,
                       Rounding rounding)
{
    const bool goes_up[] = {
        [ROUND_UP] = true,
        [ROUND_CEILING] = !is_negative,
        [ROUND_FLOOR] = is_negative,
        [ROUND_HALF_UP] = half >= 0,
        [ROUND_HALF_DOWN] = half > 0,
        [ROUND_HALF_EVEN] = half > 0 || (!half && kept.digits % 2),
        [ROUND_UNNECESSARY] = false,
    };
    if (!is_exact && rounding == ROUND_UNNECESSARY)
        return vr_throw(groovy, "ArithmeticException", "Rounding necessary");
    if (!is_exact && goes_up[rounding])
        kept.digits += is_negative ? -1 : 1;
    return vr_decimal_value(groovy, kept);
}

VrValue vr_decimal_divide(VrGroovy *groovy, Decimal a, Decimal b, int scale, Rounding rounding)
{
    if (!b.digits)
        return vr_throw(groovy, "ArithmeticException", "/ by zero");
    if (scale > MAX_SCALE || scale < -MAX_SCALE)
        return too_long(groovy);
    if (!widen(&a, b.scale + scale))
        return too_long(groovy);
    /* A divisor that cannot be widened is over twice the dividend, or nearly so. */
    if (!widen(&b, a.scale - scale))
        return precision_of(a.digits) == MAX_DIGITS
                   ? too_long(groovy)
                   : rounded(groovy, (Decimal){0, scale}, (a.digits < 0) != (b.digits < 0), !a.digits, -1,
                             rounding);
    __int128 twice_rest = 2 * magnitude(a.digits % b.digits), divisor = magnitude(b.digits);
    return rounded(groovy, (Decimal){a.digits / b.digits, scale}, (a.digits < 0) != (b.digits < 0),
                   !twice_rest, (twice_rest > divisor) - (twice_rest < divisor), rounding);
}

VrValue vr_decimal_rescale(VrGroovy *groovy, Decimal decimal, int scale, Rounding rounding)
{
    return vr_decimal_divide(groovy, decimal, (Decimal){1}, scale, rounding);
}

static bool division_ends(__int128 dividend, __int128 divisor)
{
    while (divisor % 2 == 0)
        divisor /= 2;
    while (divisor % 5 == 0)
        divisor /= 5;
    return dividend % divisor == 0;
}

static VrValue divide(VrGroovy *groovy, Decimal a, Decimal b)
{
    __int128 dividend = magnitude(a.digits), divisor = magnitude(b.digits), rest = dividend % divisor;
    Decimal quotient = {dividend / divisor, a.scale - b.scale};
    bool ends = division_ends(dividend, divisor);
    int precision = MAX(precision_of(dividend), precision_of(divisor)) + DIVISION_DIGITS;

    for (; rest && (ends || precision_of(quotient.digits) < precision); quotient.scale++) {
        if (precision_of(quotient.digits) == MAX_DIGITS)
            return too_long(groovy);
        quotient.digits = quotient.digits * 10 + rest * 10 / divisor;
        rest = rest * 10 % divisor;
    }
    quotient.digits += rest * 2 >= divisor;
    quotient.digits *= (a.digits < 0) != (b.digits < 0) ? -1 : 1;
    int scale = MAX(DIVISION_DIGITS, a.scale > b.scale ? a.scale : b.scale);
    return vr_decimal_rescale(groovy, quotient, ends || quotient.scale < scale ? quotient.scale : scale,
                              ROUND_HALF_UP);
}

VrValue vr_decimal_operate(VrGroovy *groovy, char sign, Decimal a, Decimal b)
{
    if (sign == '*')
        return precision_of(a.digits) + precision_of(b.digits) > MAX_DIGITS + 1
                   ? too_long(groovy)
                   : vr_decimal_value(groovy, (Decimal){a.digits * b.digits, a.scale + b.scale});
    if (sign == '/')
        return b.digits ? divide(groovy, a, b)
                        : vr_throw(groovy, "ArithmeticException",
                                   a.digits ? "Division by zero" : "Division undefined");
    if (!widen(&a, b.scale) || !widen(&b, a.scale))
        return too_long(groovy);
    return vr_decimal_value(groovy,
                            (Decimal){sign == '+' ? a.digits + b.digits : a.digits - b.digits, a.scale});
}

int vr_decimal_compare(Decimal a, Decimal b)
{
    /* One that cannot be widened is the further from zero. */
    if (!widen(&a, b.scale))
        return a.digits < 0 ? -1 : 1;
    if (!widen(&b, a.scale))
        return b.digits < 0 ? 1 : -1;
    return (a.digits > b.digits) - (a.digits < b.digits);
}

void vr_decimal_print(Buffer *buffer, Decimal decimal, bool plainly)
{
    char digits[MAX_DIGITS + 3] = {0};
    int count = precision_of(decimal.digits), whole = count - decimal.scale;
    __int128 rest = magnitude(decimal.digits);
    for (int i = count - 1; i >= 0; i--, rest /= 10)
        digits[i] = (char)('0' + rest % 10);

    vr_buffer_add_text(buffer, decimal.digits < 0 ? "-" : "");
    if (!plainly && (decimal.scale < 0 || whole - 1 < -6)) {
        vr_buffer_printf(buffer, "%c%s%sE%+d", *digits, count > 1 ? "." : "", digits + 1, whole - 1);
    } else if (decimal.scale <= 0) {
        vr_buffer_add_text(buffer, digits);
        vr_buffer_repeat(buffer, "0", 1, decimal.digits ? -decimal.scale : 0);
    } else if (whole > 0) {
        vr_buffer_printf(buffer, "%.*s.%s", whole, digits, digits + whole);
    } else {
        vr_buffer_add_text(buffer, "0.");
        vr_buffer_repeat(buffer, "0", 1, -whole);
        vr_buffer_add_text(buffer, digits);
    }
}
