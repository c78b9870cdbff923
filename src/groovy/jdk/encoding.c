/* Bytes, character sets, base64, hexadecimal and URL encoding. */
#include "groovy/methods/tables.h"

enum {
    UTF_8,
    ISO_8859_1,
    US_ASCII
};

static const char *const charset_names[] = {"UTF-8", "ISO-8859-1", "US-ASCII"};

static VrValue charset_number(VrGroovy *groovy, VrValue charset)
{
    static const char *const aliases[] = {"UTF-8 UTF8", "ISO-8859-1 ISO8859_1 ISO_8859_1 LATIN1",
                                          "US-ASCII ASCII"};
    g_autofree char *name = g_ascii_strup(is_null(charset) ? "UTF-8" : vr_value_text(groovy, charset), -1);
    for (int i = 0; i < (int)G_N_ELEMENTS(aliases); i++)
        if (vr_word_in(name, aliases[i]))
            return vr_value_integer(i);
    return vr_unsupported(groovy, "the character set %s", name);
}

VrValue vr_bytes_new(VrGroovy *groovy, const void *bytes, size_t length)
{
    VrValue array = vr_list_of(groovy, TYPE_ARRAY, NULL, 0);
    ((List *)array.pointer)->item_class = vr_class_row(vr_class_named("byte"));
    for (size_t i = 0; i < length && vr_groovy_spend(groovy, 1); i++)
        vr_list_add(groovy, array, vr_whole_number(TYPE_BYTE, ((const guchar *)bytes)[i]));
    return array;
}

VrValue vr_bytes_of(VrGroovy *groovy, VrValue array, Text *bytes)
{
    char *all = vr_groovy_resize_bytes(groovy, NULL, vr_list_size(array) + 1);
    *bytes = (Text){all, vr_list_size(array)};
    VrValue item;
    vr_list_foreach (groovy, array, i, item) {
        if (item.kind != VR_VALUE_INTEGER)
            return VR_MISSING;
        all[i] = (char)item.integer;
    }
    return array.variant == TYPE_ARRAY ? VR_NULL : VR_MISSING;
}

VrValue vr_bytes_decode(VrGroovy *groovy, Text bytes, VrValue charset)
{
    int64_t number = TRY(charset_number(groovy, charset)).integer;
    if (number == UTF_8)
        return vr_value_string_sized(groovy, bytes.bytes, bytes.length);
    Buffer out = {groovy};
    for (size_t i = 0; i < bytes.length; i++) {
        guchar byte = bytes.bytes[i];
        char encoded[6];
        vr_buffer_add(&out, encoded,
                      g_unichar_to_utf8(number == US_ASCII && byte > 127 ? 0xfffd : byte, encoded));
    }
    return vr_buffer_finish(&out);
}

static VrValue encode(VrGroovy *groovy, VrValue string, VrValue charset, Text *bytes)
{
    int64_t number = TRY(charset_number(groovy, charset)).integer;
    Text text = *bytes = vr_text_of(groovy, string);
    if (number == UTF_8 || vr_count_units(text.bytes, text.length) == text.length)
        return VR_NULL;
    Buffer out = {groovy};
    for (const char *at = text.bytes; at < text.bytes + text.length; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        vr_buffer_add(&out, &(char){(char)(c < (number == US_ASCII ? 128U : 256U) ? c : '?')}, 1);
    }
    *bytes = (Text){out.bytes, out.length};
    return VR_NULL;
}

static VrValue get_bytes(VrGroovy *groovy, const Call *call)
{
    Text bytes;
    TRY(encode(groovy, call->self, call->at[0], &bytes));
    return vr_bytes_new(groovy, bytes.bytes, bytes.length);
}

VrValue vr_method_decode_bytes(VrGroovy *groovy, const Call *call)
{
    Text bytes;
    if (vr_list_at(groovy, call->at[0], 0).variant == TYPE_CHARACTER)
        return vr_invoke_named(groovy, call->at[0], "join", NULL, 0);
    return is_missing(vr_bytes_of(groovy, call->at[0], &bytes)) ? VR_MISSING
                                                                : vr_bytes_decode(groovy, bytes, call->at[1]);
}

enum {
    FOR_URLS = 1,
    IN_LINES = 2,
    UNPADDED = 4,
    DECODES = 8
};

static VrValue to_base64(VrGroovy *groovy, Text bytes, int style, const char *line_end)
{
    g_autofree char *text = g_base64_encode((const guchar *)bytes.bytes, bytes.length);
    size_t length = style & UNPADDED ? strcspn(text, "=") : strlen(text),
           width = style & IN_LINES ? 76 : length;
    if (style & FOR_URLS)
        g_strdelimit(g_strdelimit(text, "+", '-'), "/", '_');
    Buffer out = {groovy};
    for (size_t at = 0; at < length; at += width) {
        vr_buffer_add_text(&out, at ? line_end : "");
        vr_buffer_add(&out, text + at, MIN(width, length - at));
    }
    return vr_buffer_finish(&out);
}

/* VR_MISSING if it has a character that is neither in its alphabet nor @ignored, which with NULL all are. */
static VrValue from_base64(VrGroovy *groovy, Text text, int style, const char *ignored)
{
    const char *last_two = style & FOR_URLS ? "-_" : "+/";
    g_autoptr(GString) digits = g_string_new(NULL);
    size_t padding = 0;
    for (size_t i = 0; i < text.length; i++) {
        char c = text.bytes[i];
        bool is_digit = g_ascii_isalnum(c) || c == last_two[0] || c == last_two[1];
        if (is_digit ? padding > 0 : c != '=' && ignored && !(c && strchr(ignored, c)))
            return VR_MISSING;
        padding += c == '=';
        if (is_digit)
            g_string_append_c(digits, g_ascii_isalnum(c) ? c : "+/"[c == last_two[1]]);
    }
    size_t missing = (4 - digits->len % 4) % 4, length;
    if (style & DECODES && (missing == 3 || (padding && padding != missing)))
        return VR_MISSING;
    g_autofree guchar *bytes =
        g_base64_decode(g_string_append_len(digits, "===", missing == 3 ? 0 : (gssize)missing)->str, &length);
    return vr_bytes_new(groovy, bytes, length);
}

static VrValue decode_base64(VrGroovy *groovy, const Call *call)
{
    VrValue bytes = from_base64(groovy, vr_text_of(groovy, call->self), 0, " \t\r\n");
    return is_missing(bytes) ? vr_throw(groovy, "RuntimeException", "bad character in base64 value") : bytes;
}

static VrValue decode_hex(VrGroovy *groovy, const Call *call)
{
    Text text = vr_text_of(groovy, call->self);
    if (text.length % 2)
        return vr_throw(groovy, "NumberFormatException", "odd number of characters in hex string");
    if (strspn(text.bytes, "0123456789abcdefABCDEF") < text.length)
        return vr_throw(groovy, "NumberFormatException", "this is not pairs of hexadecimal digits");
    Buffer out = {groovy};
    for (size_t i = 0; i < text.length; i += 2)
        vr_buffer_add(&out,
                      &(char){(char)(g_ascii_xdigit_value(text.bytes[i]) << 4 |
                                     g_ascii_xdigit_value(text.bytes[i + 1]))},
                      1);
    return vr_bytes_new(groovy, out.bytes, out.length);
}

static VrValue encode_bytes(VrGroovy *groovy, const Call *call)
{
    Text bytes;
    if (is_missing(vr_bytes_of(groovy, call->self, &bytes)))
        return VR_MISSING;
    if (call->variant == 64)
        return to_base64(groovy, bytes, 0, "");
    Buffer buffer = {groovy};
    for (size_t i = 0; i < bytes.length; i++)
        vr_buffer_printf(&buffer, "%02x", (guchar)bytes.bytes[i]);
    return vr_buffer_finish(&buffer);
}

const Method vr_encoding_methods[] = {{"getBytes", "|C", get_bytes},
                                      {"decodeBase64", "", decode_base64},
                                      {"decodeHex", "", decode_hex},
                                      {NULL}};
const Method vr_bytes_methods[] = {
    {"encodeBase64", "", encode_bytes, 64}, {"encodeHex", "", encode_bytes, 16}, {NULL}};

/* A coder's style is kept as its ordinal. */
static VrValue new_coder(VrGroovy *groovy, const Call *call)
{
    int style = call->variant | (call->self.variant == TYPE_NATIVE ? ordinal_of(call->self) : 0);
    return vr_native_new(groovy, style & DECODES ? "Base64.Decoder" : "Base64.Encoder",
                         (Constant){.ordinal = style});
}

/* With the variant, it gives a string. */
static VrValue coder_encode(VrGroovy *groovy, const Call *call)
{
    Text bytes;
    if (ordinal_of(call->self) & DECODES || is_missing(vr_bytes_of(groovy, call->at[0], &bytes)))
        return VR_MISSING;
    VrValue text = to_base64(groovy, bytes, ordinal_of(call->self), "\r\n");
    return call->variant ? text : get_bytes(groovy, &(Call){text, &VR_NULL});
}

static VrValue coder_decode(VrGroovy *groovy, const Call *call)
{
    int style = ordinal_of(call->self);
    Text text = call->at[0].kind == VR_VALUE_STRING ? vr_text_of(groovy, call->at[0]) : (Text){0};
    if (!(style & DECODES) || (!text.bytes && is_missing(vr_bytes_of(groovy, call->at[0], &text))))
        return VR_MISSING;
    VrValue bytes = from_base64(groovy, text, style, style & IN_LINES ? NULL : "");
    return is_missing(bytes)
               ? vr_throw(groovy, "IllegalArgumentException", "Illegal base64 character or ending")
               : bytes;
}

const Method vr_base64_methods[] = {
    {"encode", "a", coder_encode},
    {"encodeToString", "a", coder_encode, true},
    {"decode", "o", coder_decode},
    {"withoutPadding", "", new_coder, UNPADDED},
    {NULL},
};

static const Method base64_statics[] = {
    {"getEncoder", "", new_coder},
    {"getUrlEncoder", "", new_coder, FOR_URLS},
    {"getMimeEncoder", "", new_coder, IN_LINES},
    {"getDecoder", "", new_coder, DECODES},
    {"getUrlDecoder", "", new_coder, DECODES | FOR_URLS},
    {"getMimeDecoder", "", new_coder, DECODES | IN_LINES},
    {NULL},
};

static VrValue url_encode(VrGroovy *groovy, const Call *call)
{
    Text text;
    TRY(encode(groovy, call->at[0], call->at[1], &text));
    Buffer buffer = {groovy};
    for (size_t i = 0; i < text.length; i++) {
        guchar c = text.bytes[i];
        if (g_ascii_isalnum(c) || (c && strchr(".-*_ ", c)))
            vr_buffer_add(&buffer, c == ' ' ? "+" : text.bytes + i, 1);
        else
            vr_buffer_printf(&buffer, "%%%02X", c);
    }
    return vr_buffer_finish(&buffer);
}

static VrValue url_decode(VrGroovy *groovy, const Call *call)
{
    Text encoded;
    TRY(encode(groovy, call->at[0], call->at[1], &encoded));
    g_autofree char *spaced = g_strdelimit(g_strdup(encoded.bytes), "+", ' ');
    g_autoptr(GBytes) bytes = g_uri_unescape_bytes(spaced, -1, NULL, NULL);
    return bytes ? vr_bytes_decode(groovy, (Text){g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)},
                                   call->at[1])
                 : vr_throw(groovy, "IllegalArgumentException",
                            "URLDecoder: a %% is not followed by two hexadecimal digits");
}

static VrValue charset(VrGroovy *groovy, const Call *call)
{
    int64_t number = call->count ? TRY(charset_number(groovy, call->at[0])).integer : call->variant;
    return vr_native_new(groovy, "Charset", (Named){NULL, charset_names[number]});
}

const Method vr_charset_methods[] = {
    {"name", "", vr_method_text}, {"displayName", "", vr_method_text}, {NULL}};

static const Method charset_statics[] = {{"forName", "s", charset}, {"defaultCharset", "", charset}, {NULL}};
static const Method standard_charsets[] = {{"UTF_8", NULL, charset, UTF_8},
                                           {"ISO_8859_1", NULL, charset, ISO_8859_1},
                                           {"US_ASCII", NULL, charset, US_ASCII},
                                           {NULL}};
static const Method encoder_statics[] = {{"encode", "s|C", url_encode}, {NULL}};
static const Method decoder_statics[] = {{"decode", "s|C", url_decode}, {NULL}};

const Class vr_encoding_classes[] = {
    {"Base64", "java.util", .statics = base64_statics},
    {"Base64.Encoder", "java.util", NATIVE = &vr_plain_native},
    {"Base64.Decoder", "java.util", NATIVE = &vr_plain_native},
    {"Charset", "java.nio.charset", NATIVE = &vr_named_native, .statics = charset_statics},
    {"StandardCharsets", "java.nio.charset", .statics = standard_charsets},
    {"URLEncoder", "java.net", .statics = encoder_statics},
    {"URLDecoder", "java.net", .statics = decoder_statics},
    {NULL},
};
