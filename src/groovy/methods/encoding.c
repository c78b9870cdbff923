/* Bytes, base64, hexadecimal and URL encoding. Bytes are an array of small numbers. */
#include "groovy/methods.h"

static VrValue require_utf8(VrGroovy *groovy, VrValue charset)
{
    const char *name = is_null(charset) ? "UTF-8" : vr_value_text(groovy, charset);
    bool is_utf8 = !g_ascii_strcasecmp(name, "UTF-8") || !g_ascii_strcasecmp(name, "UTF8");
    return is_utf8 ? VR_NULL : vr_unsupported(groovy, "the character set %s", name);
}

static VrValue array_of(VrGroovy *groovy, const void *bytes, size_t length)
{
    VrValue array = vr_list_of(groovy, TYPE_ARRAY, NULL, 0);
    for (size_t i = 0; i < length && vr_groovy_spend(groovy, 1); i++)
        vr_list_add(groovy, array, vr_value_integer(((const int8_t *)bytes)[i]));
    return array;
}

static VrValue collect_bytes(VrGroovy *groovy, VrValue array, GByteArray *bytes)
{
    VrValue item;
    vr_list_foreach (groovy, array, i, item) {
        if (item.kind != VR_VALUE_INTEGER)
            return VR_MISSING;
        g_byte_array_append(bytes, &(guint8){(guint8)item.integer}, 1);
    }
    return VR_NULL;
}

static VrValue get_bytes(VrGroovy *groovy, const Call *call)
{
    TRY(require_utf8(groovy, call->at[0]));
    Text text = vr_text_of(groovy, call->self);
    return array_of(groovy, text.bytes, text.length);
}

VrValue vr_method_decode_bytes(VrGroovy *groovy, const Call *call)
{
    TRY(require_utf8(groovy, call->at[1]));
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    if (is_missing(collect_bytes(groovy, call->at[0], bytes)))
        return VR_MISSING;
    return vr_value_string_sized(groovy, (const char *)bytes->data, bytes->len);
}

static VrValue decode_base64(VrGroovy *groovy, const Call *call)
{
    const char *text = vr_value_text(groovy, call->self);
    for (const char *at = text; *at; at++)
        if (!g_ascii_isalnum(*at) && !strchr("+/= \t\r\n", *at))
            return vr_throw(groovy, "RuntimeException", "bad character in base64 value");
    gsize length;
    g_autofree char *padded = g_strconcat(text, strchr(text, '=') ? "" : "==", NULL);
    g_autofree guchar *bytes = g_base64_decode(padded, &length);
    return array_of(groovy, bytes, length);
}

static VrValue encode_bytes(VrGroovy *groovy, const Call *call)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    if (is_missing(collect_bytes(groovy, call->self, bytes)))
        return VR_MISSING;
    if (call->variant == 64) {
        g_autofree char *text = g_base64_encode(bytes->data, bytes->len);
        return vr_value_string(groovy, text);
    }
    Buffer buffer = {groovy};
    for (unsigned i = 0; i < bytes->len; i++)
        vr_buffer_printf(&buffer, "%02x", bytes->data[i]);
    return vr_buffer_finish(&buffer);
}

const Method vr_encoding_methods[] = {
    {"getBytes", "|s", get_bytes}, {"decodeBase64", "", decode_base64}, {NULL}};
const Method vr_bytes_methods[] = {
    {"encodeBase64", "", encode_bytes, 64}, {"encodeHex", "", encode_bytes, 16}, {NULL}};

static VrValue url_encode(VrGroovy *groovy, const Call *call)
{
    static const char hex[] = "0123456789ABCDEF";
    TRY(require_utf8(groovy, call->at[1]));
    Text text = vr_text_of(groovy, call->at[0]);
    Buffer buffer = {groovy};
    for (size_t i = 0; i < text.length; i++) {
        guchar c = text.bytes[i];
        if (g_ascii_isalnum(c) || (c && strchr(".-*_ ", c)))
            vr_buffer_add(&buffer, c == ' ' ? "+" : text.bytes + i, 1);
        else
            vr_buffer_add(&buffer, (char[]){'%', hex[c >> 4], hex[c & 15]}, 3);
    }
    return vr_buffer_finish(&buffer);
}

static VrValue url_decode(VrGroovy *groovy, const Call *call)
{
    TRY(require_utf8(groovy, call->at[1]));
    g_autofree char *spaced = g_strdelimit(g_strdup(vr_value_text(groovy, call->at[0])), "+", ' ');
    g_autofree char *text = g_uri_unescape_string(spaced, NULL);
    return text ? vr_value_string(groovy, text)
                : vr_throw(groovy, "IllegalArgumentException",
                           "URLDecoder: a %% is not followed by two hexadecimal digits");
}

const Method vr_url_encoder_statics[] = {{"encode", "s|s", url_encode}, {NULL}};
const Method vr_url_decoder_statics[] = {{"decode", "s|s", url_decode}, {NULL}};
