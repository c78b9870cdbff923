#include "decode.h"

#include <string.h>

#include "varroa/report/report.h"

#define MAX_TEXT_BYTES (VR_REPORT_MAX_FILE_BYTES / 2 * 3)
#define MAX_DECLARATION_BYTES 1024
#define REPLACEMENT 0xFFFD

/* Reads one character, and returns how many of the @left bytes it took. UTF-16 and windows-1252 do not go
 * through iconv, whose modules small images lack. */
typedef size_t (*Decoder)(const guchar *at, size_t left, gunichar *character);

static size_t from_utf8(const guchar *at, size_t left, gunichar *character)
{
    *character = *at < 0x80 ? *at : g_utf8_get_char_validated((const char *)at, (gssize)MIN(left, 4));
    if (*character <= 0x10FFFF)
        return (size_t)g_utf8_skip[*at];
    *character = REPLACEMENT;
    return 1;
}

static size_t from_windows_1252(const guchar *at, size_t left, gunichar *character)
{
    static const guint16 upper[32] = {
        0x20AC, 0xFFFD, 0x201A, 0x0192, 0x201E, 0x2026, 0x2020, 0x2021, 0x02C6, 0x2030, 0x0160,
        0x2039, 0x0152, 0xFFFD, 0x017D, 0xFFFD, 0xFFFD, 0x2018, 0x2019, 0x201C, 0x201D, 0x2022,
        0x2013, 0x2014, 0x02DC, 0x2122, 0x0161, 0x203A, 0x0153, 0xFFFD, 0x017E, 0x0178,
    };
    *character = *at >= 0x80 && *at < 0xA0 ? upper[*at - 0x80] : *at;
    return 1;
}

static size_t from_utf16(const guchar *at, size_t left, int high, gunichar *character)
{
    *character = REPLACEMENT;
    if (left < 2)
        return left;
    gunichar first = at[high] << 8 | at[1 - high], second = left < 4 ? 0 : at[2 + high] << 8 | at[3 - high];
    if ((first & 0xFC00) == 0xD800 && (second & 0xFC00) == 0xDC00) {
        *character = 0x10000 + ((first & 0x3FF) << 10) + (second & 0x3FF);
        return 4;
    }
    if ((first & 0xF800) != 0xD800)
        *character = first;
    return 2;
}

static size_t from_utf16le(const guchar *at, size_t left, gunichar *character)
{
    return from_utf16(at, left, 1, character);
}

static size_t from_utf16be(const guchar *at, size_t left, gunichar *character)
{
    return from_utf16(at, left, 0, character);
}

static Decoder utf16_decoder(const guchar *at, size_t length)
{
    if (length < 4)
        return NULL;
    if ((at[0] == 0xFF && at[1] == 0xFE) || (at[0] && !at[1] && !at[3]))
        return from_utf16le;
    if ((at[0] == 0xFE && at[1] == 0xFF) || (!at[0] && at[1] && !at[2]))
        return from_utf16be;
    return NULL;
}

/* NULL for Unicode: a declaration that can be read as ASCII is not in UTF-16, whatever it says. */
static char *declared_encoding(const char *bytes, size_t length)
{
    g_autofree char *head = g_strndup(bytes, MIN(length, MAX_DECLARATION_BYTES));
    const char *end = strstr(g_strchug(head), "?>"), *name = strstr(head, "encoding");
    if (!g_str_has_prefix(head, "<?xml") || !end || !name || name > end)
        return NULL;
    name += strlen("encoding");
    name += strspn(name, " \t\r\n=\"'");
    size_t size = strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "-_");
    return size == 0 || g_ascii_strncasecmp(name, "utf", 3) == 0 ? NULL : g_ascii_strdown(name, (gssize)size);
}

char vr_decode_first(const void *bytes, size_t length)
{
    static const char skipped[] = " \t\r\n\xEF\xBB\xBF\xFE\xFF"; /* and the NUL that ends it */
    for (const char *at = bytes; length > 0; at++, length--) {
        if (!memchr(skipped, *at, sizeof skipped))
            return *at;
    }
    return 0;
}

size_t vr_escape_length(const char *after)
{
    if (*after != '[')
        return 0;
    size_t length = 1 + strspn(after + 1, G_CSET_DIGITS ";:?");
    return g_ascii_isalpha(after[length]) ? length + 1 : 0;
}

static void drop_escapes(char *text)
{
    char *out = strchrnul(text, '\033');
    for (const char *at = out; *at; at++) {
        if (*at == '\033')
            at += vr_escape_length(at + 1);
        else
            *out++ = *at;
    }
    *out = '\0';
}

static bool is_kept(gunichar character)
{
    if (character < ' ')
        return character == '\t' || character == '\n' || character == '\r' || character == '\033';
    return character != 0xFEFF && character != 0xFFFE && character != 0xFFFF;
}

char *vr_decode(const void *bytes, size_t length, const char *given_encoding, GError **error)
{
    static const char *const western[] = {"iso-8859-1",   "iso8859-1", "latin1",
                                          "windows-1252", "cp1252",    NULL};
    Decoder decoder = utf16_decoder(bytes, length);
    g_autofree char *encoding = NULL, *converted = NULL;
    if (!decoder)
        encoding = given_encoding ? g_ascii_strdown(given_encoding, -1) : declared_encoding(bytes, length);
    gsize converted_length = 0;
    if (encoding && g_strv_contains(western, encoding))
        decoder = from_windows_1252;
    else if (encoding)
        converted = g_convert(bytes, (gssize)length, "UTF-8", encoding, NULL, &converted_length, NULL);
    decoder = decoder ?: from_utf8;

    const guchar *at = converted ?: bytes, *end = at + (converted ? converted_length : length);
    g_autoptr(GString) text = g_string_sized_new(length);
    while (at < end && text->len <= MAX_TEXT_BYTES) {
        gunichar character;
        at += decoder(at, (size_t)(end - at), &character);
        if (!is_kept(character))
            continue;
        if (character < 0x80)
            g_string_append_c(text, (char)character);
        else
            g_string_append_unichar(text, character);
    }
    if (at < end) {
        vr_error_set(error, VR_ERROR_TOO_LARGE, "as UTF-8 it is larger than the limit of %zu MiB",
                     MAX_TEXT_BYTES >> 20);
        return NULL;
    }
    drop_escapes(text->str);
    return g_string_free(g_steal_pointer(&text), FALSE);
}
