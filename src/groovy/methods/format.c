/* String.format(). */
#include <math.h>

#include "tables.h"

typedef struct {
    char flags[8];
    int width, precision; /* -1 if there is none */
    char letter;
} Conversion;

static int read_count(const char **at)
{
    int count = g_ascii_isdigit(**at) ? 0 : -1;
    for (; g_ascii_isdigit(**at); (*at)++)
        count = MIN(count, 9999999) * 10 + (**at - '0');
    return count;
}

static bool has_flag(const Conversion *conversion, char flag)
{
    return strchr(conversion->flags, flag) != NULL;
}

static void add_padded(Buffer *out, const Conversion *conversion, VrValue text)
{
    int64_t missing = conversion->width - (int64_t)vr_string_units(text);
    vr_buffer_repeat(out, " ", 1, has_flag(conversion, '-') ? 0 : missing);
    vr_buffer_add_value(out, text);
    vr_buffer_repeat(out, " ", 1, has_flag(conversion, '-') ? missing : 0);
}

/* Adds the sign, the zeros and the commas that the flags ask for. */
static VrValue decorate(VrGroovy *groovy, const Conversion *conversion, const char *number)
{
    const char *sign = *number == '-'              ? "-"
                       : has_flag(conversion, '+') ? "+"
                       : has_flag(conversion, ' ') ? " "
                                                   : "";
    number += *number == '-';
    size_t whole = strcspn(number, "."), commas = has_flag(conversion, ',') ? (whole - 1) / 3 : 0;
    Buffer out = {groovy};
    vr_buffer_add_text(&out, sign);
    if (has_flag(conversion, '0'))
        vr_buffer_repeat(&out, "0", 1, conversion->width - (int64_t)(strlen(sign) + strlen(number) + commas));
    for (size_t i = 0; number[i]; i++) {
        vr_buffer_add(&out, ",", commas && i && i < whole && (whole - i) % 3 == 0);
        vr_buffer_add(&out, number + i, 1);
    }
    return vr_buffer_finish(&out);
}

static VrValue format_number(VrGroovy *groovy, const Conversion *conversion, VrValue number)
{
    Buffer digits = {groovy};
    if (conversion->letter == 'f' && is_one_of(number, REALS) && !isfinite(number.real))
        return vr_string_of(groovy, number);
    if (conversion->letter == 'f') {
        Decimal exact = vr_decimal_of(TRY(vr_number_convert(groovy, TYPE_DECIMAL, number)));
        VrValue scaled = TRY(vr_decimal_rescale(
            groovy, exact, conversion->precision < 0 ? 6 : conversion->precision, ROUND_HALF_UP));
        vr_buffer_add(&digits, "-", exact.digits < 0 && !vr_decimal_of(scaled).digits);
        vr_decimal_print(&digits, vr_decimal_of(scaled), true);
    } else if (conversion->letter == 'd') {
        vr_buffer_add_value(&digits, number);
    } else {
        uint64_t bits = (uint64_t)number.integer & UINT64_MAX >> (64 - vr_type_bits(number.variant));
        vr_buffer_printf(&digits, conversion->letter == 'o' ? "%" PRIo64 : "%" PRIx64, bits);
    }
    return decorate(groovy, conversion, vr_value_text(groovy, vr_buffer_finish(&digits)));
}

static VrValue format_one(VrGroovy *groovy, const Conversion *conversion, VrValue value)
{
    char letter = conversion->letter;
    if (letter == 'b')
        value = vr_value_boolean(value.kind == VR_VALUE_BOOLEAN ? value.boolean : !is_null(value));
    if (letter == 'c' && value.kind == VR_VALUE_INTEGER)
        value = vr_string_character(groovy, value.integer);
    if (letter == 's' || letter == 'b' || is_null(value) ||
        (letter == 'c' && value.variant == TYPE_CHARACTER)) {
        VrValue text = vr_java_string_of(groovy, value);
        return conversion->precision < 0
                   ? text
                   : vr_string_slice(groovy, text, 0,
                                     MIN(conversion->precision, (int64_t)vr_string_units(text)));
    }
    if (letter == 'x' && (value.variant == TYPE_BIG_INTEGER || vr_is_a(value, "BigInteger")))
        return decorate(groovy, conversion, vr_value_text(groovy, vr_whole_text(groovy, value, 16)));
    if (letter == 'c' || value.kind != (letter == 'f' ? VR_VALUE_DECIMAL : VR_VALUE_INTEGER))
        return vr_throw(groovy, "IllegalFormatException", "%%%c cannot format %s", letter,
                        vr_value_class(value));
    return format_number(groovy, conversion, value);
}

VrValue vr_format(VrGroovy *groovy, const char *format, const VrValue *arguments, size_t count)
{
    Buffer out = {groovy};
    size_t next = 0;
    for (const char *at; (at = strchr(format, '%')) && vr_groovy_spend(groovy, 5); format = at + 1) {
        const char *start = at++;
        vr_buffer_add(&out, format, start - format);
        int position = at[strspn(at, "0123456789")] == '$' ? read_count(&at) : 0;
        at += position > 0;
        Conversion conversion = {0};
        for (size_t i = 0; i + 1 < sizeof conversion.flags && *at && strchr("-+ 0,", *at); i++)
            conversion.flags[i] = *at++;
        conversion.width = read_count(&at);
        conversion.precision = *at == '.' ? (at++, read_count(&at)) : -1;
        conversion.letter = g_ascii_tolower(*at);
        if (*at == '%' || *at == 'n') {
            vr_buffer_add_text(&out, *at == '%' ? "%" : "\n");
            continue;
        }
        if (*at && strchr("aeght#(<", conversion.letter))
            return vr_unsupported(groovy, "the format %.*s", (int)(at + 1 - start), start);
        size_t index = position > 0 ? (size_t)position - 1 : next++;
        if (!*at || !strchr("bBcCdfosSxX", *at) || index >= count)
            return vr_throw(groovy, "IllegalFormatException",
                            "the format '%.*s' is wrong, or has no argument", (int)(at + 1 - start), start);
        VrValue text = TRY(format_one(groovy, &conversion, arguments[index]));
        add_padded(&out, &conversion,
                   g_ascii_isupper(*at) ? TRY(vr_invoke_named(groovy, text, "toUpperCase", NULL, 0)) : text);
    }
    vr_buffer_add_text(&out, format);
    return vr_buffer_finish(&out);
}

/* sprintf() takes a list of arguments as well as an array. */
VrValue vr_method_format(VrGroovy *groovy, const Call *call)
{
    const char *format = vr_value_text(groovy, call->at[0]);
    Types spread = ONLY(TYPE_ARRAY) | (call->self.variant == TYPE_SCRIPT ? ONLY(TYPE_LIST) : 0);
    bool spreads = call->count == 2 && is_one_of(call->at[1], spread) && !vr_is_view_of_map(call->at[1]);
    return spreads ? vr_format(groovy, format, vr_list_items(call->at[1]), vr_list_size(call->at[1]))
                   : vr_format(groovy, format, call->at + 1, call->count - 1);
}
