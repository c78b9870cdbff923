#include "varroa/base/encoding.h"

#include <errno.h>
#include <string.h>

#define CHUNK_BYTES 4096

/* Converts what fits in a chunk; with no @in, what the converter has held back. False at a bad sequence. */
static bool convert_chunk(GIConv converter, char **in, gsize *left, GString *text)
{
    char chunk[CHUNK_BYTES], *out = chunk;
    gsize room = sizeof chunk;
    bool is_sound = g_iconv(converter, in, left, &out, &room) != (gsize)-1 || errno == E2BIG;
    g_string_append_len(text, chunk, out - chunk);
    return is_sound;
}

static bool convert(GIConv converter, char *in, gsize left, gsize unit, VrDecodeMode mode, GString *text)
{
    while (left > 0) {
        if (convert_chunk(converter, &in, &left, text))
            continue;
        if (mode == VR_DECODE_STRICT)
            return false;
        g_string_append(text, "\ufffd");
        gsize skipped = MIN(unit, left);
        in += skipped;
        left -= skipped;
    }
    return convert_chunk(converter, NULL, NULL, text);
}

bool vr_text_has_utf16_mark(const void *bytes, size_t length)
{
    return length >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0);
}

GString *vr_text_decode(const void *bytes, size_t length, const char *encoding, VrDecodeMode mode)
{
    if (vr_text_has_utf16_mark(bytes, length))
        encoding = "UTF-16";
    if (!encoding)
        return g_string_new_len(bytes, (gssize)length);

    GIConv converter = g_iconv_open("UTF-8", encoding);
    if ((gintptr)converter == -1)
        return NULL;
    gsize unit = g_ascii_strncasecmp(encoding, "UTF-16", strlen("UTF-16")) == 0 ? 2 : 1;
    /* Room for any UTF-16, so that growing leaves no copy of a secret behind. */
    g_autoptr(GString) text = g_string_sized_new(length / 2 * 3 + 1);
    bool converted = convert(converter, (char *)bytes, length, unit, mode, text);
    g_iconv_close(converter);
    return converted ? g_steal_pointer(&text) : NULL;
}
