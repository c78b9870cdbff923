/* DecimalFormat, for patterns such as "#,##0.00" and "0.#%". */
#include <math.h>

#include "groovy/methods/tables.h"

#define MAX_DECIMALS 30

typedef struct {
    const Class *class;
    const char *pattern;
    int start, end; /* of its digits */
    int least_whole, least_decimals, most_decimals, group;
} Format;

static VrValue construct(VrGroovy *groovy, const Call *call)
{
    const char *pattern = vr_value_text(groovy, call->at[0]), *at = pattern + strcspn(pattern, "#0,.");
    Format format = {NULL, pattern, (int)(at - pattern)};
    const char *comma = NULL;
    for (; *at == '0' || *at == ',' || (*at == '#' && !format.least_whole); at++) {
        format.least_whole += *at == '0';
        comma = *at == ',' ? at : comma;
    }
    format.group = comma ? (int)(at - comma - 1) : 0;
    bool has_point = *at == '.';
    format.least_decimals = (int)strspn(at += has_point, "0");
    format.most_decimals = format.least_decimals + (int)strspn(at + format.least_decimals, "#");
    format.end = (int)(at - pattern) + format.most_decimals;
    if (format.end == format.start || strpbrk(pattern + format.end, "#0,.") || strpbrk(pattern, ";'E") ||
        strstr(pattern, "¤") || strstr(pattern, "‰") || format.most_decimals > MAX_DECIMALS ||
        (has_point && !format.most_decimals) || (comma && !format.group))
        return vr_unsupported(groovy, "the number pattern \"%s\"", pattern);
    /* Java reads "#.##" as "0.##". */
    format.least_whole +=
        has_point && !format.least_whole && !format.least_decimals && pattern[format.start] != '.';
    return vr_native_new(groovy, "DecimalFormat", format);
}

/* Rounds half to even, and a Double by its exact value. */
static VrValue digits_of(VrGroovy *groovy, VrValue number, int decimals)
{
    Buffer out = {groovy};
    if (is_one_of(number, REALS) && !(fabs(number.real) < 1e15))
        return vr_unsupported(groovy, "formatting %s by a pattern", vr_value_text(groovy, number));
    if (is_one_of(number, REALS) && decimals < 15 - log10(fabs(number.real) + 1))
        vr_buffer_printf(&out, "%.*f", decimals, fabs(number.real));
    else
        vr_decimal_print(&out,
                         vr_decimal_of(TRY(vr_decimal_rescale(
                             groovy, vr_decimal_of(TRY(vr_number_convert(groovy, TYPE_DECIMAL, number))),
                             decimals, ROUND_HALF_EVEN))),
                         true);
    return vr_buffer_finish(&out);
}

static VrValue format(VrGroovy *groovy, const Call *call)
{
    const Format *self = call->self.pointer;
    VrValue number = strchr(self->pattern, '%')
                         ? TRY(vr_number_operate(groovy, "*", call->at[0], vr_value_integer(100)))
                         : call->at[0];
    const char *digits = vr_value_text(groovy, TRY(digits_of(groovy, number, self->most_decimals)));
    digits += strspn(digits, "-0");
    int whole = (int)strcspn(digits, "."), decimals = self->most_decimals;
    while (decimals > self->least_decimals && digits[whole + decimals] == '0')
        decimals--;
    Buffer out = {groovy};
    vr_buffer_printf(&out, "%s%.*s", signbit(vr_value_to_double(number)) ? "-" : "", self->start,
                     self->pattern);
    for (int left = MAX(MAX(whole, self->least_whole), !decimals); left > 0; left--) {
        vr_buffer_add(&out, left > whole ? "0" : digits + whole - left, 1);
        vr_buffer_add(&out, ",", self->group && left > 1 && (left - 1) % self->group == 0);
    }
    vr_buffer_printf(&out, "%.*s%s", decimals ? decimals + 1 : 0, digits + whole, self->pattern + self->end);
    return vr_buffer_finish(&out);
}

const Method vr_number_format_methods[] = {{"format", "n", format}, {NULL}};

static const Method statics[] = {{"new", "s", construct}, {NULL}};

const Class vr_number_format_classes[] = {
    {"DecimalFormat", "java.text", NATIVE = &vr_plain_native, .statics = statics},
    {NULL},
};
