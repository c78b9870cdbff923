#include "runtime.h"

#define GROWS_FROM 256 /* bytes; shorter results of "+" get no spare room */

size_t vr_count_units(const char *bytes, size_t length)
{
    size_t units = 0;
    for (size_t i = 0; i < length; i++)
        units += ((bytes[i] & 0xc0) != 0x80) + ((guchar)bytes[i] >= 0xf0);
    return units;
}

static VrValue string_value(VrGroovy *groovy, String string)
{
    String *copy = vr_groovy_resize(groovy, NULL, sizeof *copy);
    *copy = string;
    return (VrValue){VR_VALUE_STRING, TYPE_STRING, .pointer = copy};
}

static bool may_grow_to(VrGroovy *groovy, size_t length)
{
    if (length > VR_GROOVY_MAX_STRING)
        vr_groovy_halt(groovy, "a string is longer than %zu MiB", VR_GROOVY_MAX_STRING >> 20);
    return is_null(groovy->halted);
}

/* A halted interpreter still prints the little that its host needs to say why. */
static bool may_hold(VrGroovy *groovy, size_t length)
{
    return may_grow_to(groovy, length) || length <= 4096;
}

void vr_buffer_add(Buffer *buffer, const char *bytes, size_t length)
{
    size_t needed = buffer->length + length;
    if (!length || !may_hold(buffer->groovy, needed))
        return;
    if (needed >= buffer->capacity) {
        buffer->capacity = MAX(MAX(needed + 1, 24), buffer->capacity * 2);
        buffer->bytes = vr_groovy_resize_bytes(buffer->groovy, buffer->bytes, buffer->capacity);
    }
    memcpy(buffer->bytes + buffer->length, bytes, length);
    buffer->bytes[buffer->length = needed] = '\0';
}

void vr_buffer_add_text(Buffer *buffer, const char *text)
{
    vr_buffer_add(buffer, text, strlen(text));
}

void vr_buffer_repeat(Buffer *buffer, const char *bytes, size_t length, int64_t times)
{
    for (; times > 0 && length && is_null(buffer->groovy->halted); times--)
        vr_buffer_add(buffer, bytes, length);
}

void vr_buffer_printf(Buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    vr_buffer_add_text(buffer, text);
}

VrValue vr_buffer_finish(Buffer *buffer)
{
    bool fits = buffer->bytes && buffer->capacity - buffer->length <= 16 + buffer->length / 8;
    char *bytes =
        fits ? buffer->bytes : vr_groovy_resize_bytes(buffer->groovy, buffer->bytes, buffer->length + 1);
    bytes[buffer->length] = '\0';
    return string_value(buffer->groovy,
                        (String){bytes, buffer->length, vr_count_units(bytes, buffer->length)});
}

VrValue vr_value_string_sized(VrGroovy *groovy, const char *text, size_t length)
{
    Buffer buffer = {groovy};
    if (!length || !may_hold(groovy, length))
        return vr_buffer_finish(&buffer);
    const char *end = text + length, *bad;
    for (; !g_utf8_validate_len(text, end - text, &bad); text = bad + 1) {
        vr_buffer_add(&buffer, text, bad - text + !*bad);
        vr_buffer_add_text(&buffer, *bad ? "\xef\xbf\xbd" : "");
    }
    vr_buffer_add(&buffer, text, end - text);
    return vr_buffer_finish(&buffer);
}

VrValue vr_value_string(VrGroovy *groovy, const char *text)
{
    return text ? vr_value_string_sized(groovy, text, strlen(text)) : VR_NULL;
}

VrValue vr_string_of(VrGroovy *groovy, VrValue value)
{
    if (value.kind == VR_VALUE_STRING)
        return as_type(value, TYPE_STRING);
    Buffer buffer = {groovy};
    vr_buffer_add_value(&buffer, value);
    return vr_buffer_finish(&buffer);
}

Text vr_text_of(VrGroovy *groovy, VrValue value)
{
    String *string = vr_string_of(groovy, value).pointer;
    if (string->extended)
        string->bytes =
            memcpy(vr_groovy_resize_bytes(groovy, NULL, string->length + 1), string->bytes, string->length);
    /* The caller now relies on the NUL. */
    string->extended = false;
    string->spare = 0;
    return (Text){string->bytes, string->length};
}

const char *vr_value_text(VrGroovy *groovy, VrValue value)
{
    return vr_text_of(groovy, value).bytes;
}

const char *vr_value_text_sized(VrGroovy *groovy, VrValue value, size_t *length)
{
    Text text = vr_text_of(groovy, value);
    if (length)
        *length = text.length;
    return text.bytes;
}

/* Appending in place keeps `text += line` in a loop from taking quadratic memory. */
VrValue vr_string_concat(VrGroovy *groovy, VrValue left, VrValue right)
{
    String *head = vr_string_of(groovy, left).pointer;
    const String *tail = vr_string_of(groovy, right).pointer;
    String sum = {head->bytes, head->length + tail->length, head->units + tail->units};
    if (!may_grow_to(groovy, sum.length))
        return groovy->halted;
    if (head->spare && head->spare >= tail->length) {
        sum.spare = head->spare - tail->length;
        head->spare = 0;
        head->extended = true;
    } else {
        sum.spare = sum.length < GROWS_FROM ? 0 : sum.length / 4;
        sum.bytes = memcpy(vr_groovy_resize_bytes(groovy, NULL, sum.length + sum.spare + 1), head->bytes,
                           head->length);
    }
    memcpy(sum.bytes + head->length, tail->bytes, tail->length);
    sum.bytes[sum.length] = '\0';
    return string_value(groovy, sum);
}

size_t vr_string_units(VrValue string)
{
    return ((const String *)string.pointer)->units;
}

/* The middle of a surrogate pair counts as its end. */
size_t vr_string_offset(VrGroovy *groovy, VrValue value, size_t units)
{
    const String *string = value.pointer;
    if (string->units == string->length)
        return MIN(units, string->length);
    bool goes_on = groovy->cursor.string == string && groovy->cursor.units <= units;
    size_t seen = goes_on ? groovy->cursor.units : 0, start = goes_on ? groovy->cursor.offset : 0,
           offset = start;
    for (; seen < units && offset < string->length; offset += g_utf8_skip[(guchar)string->bytes[offset]])
        seen += 1 + ((guchar)string->bytes[offset] >= 0xf0);
    vr_groovy_spend(groovy, (offset - start) / 32);
    groovy->cursor.string = string;
    groovy->cursor.units = seen;
    groovy->cursor.offset = offset;
    return offset;
}

VrValue vr_string_slice(VrGroovy *groovy, VrValue value, int64_t from, int64_t to)
{
    const String *string = value.pointer;
    if (from < 0 || from > to || to > (int64_t)string->units)
        return vr_throw(groovy, "StringIndexOutOfBoundsException",
                        "begin %" PRId64 ", end %" PRId64 ", length %zu", from, to, string->units);
    size_t start = vr_string_offset(groovy, value, from);
    return vr_value_string_sized(groovy, string->bytes + start, vr_string_offset(groovy, value, to) - start);
}

VrValue vr_string_character(VrGroovy *groovy, int64_t code)
{
    char bytes[6];
    int length = g_unichar_to_utf8(g_unichar_validate(code & 0xffff) ? code & 0xffff : '?', bytes);
    return as_type(vr_value_string_sized(groovy, bytes, length), TYPE_CHARACTER);
}

gunichar vr_string_code(VrValue value)
{
    const String *string = value.pointer;
    return string->length ? g_utf8_get_char(string->bytes) : 0;
}
