#include "decode.h"

#include <string.h>

#include "varroa/base/encoding.h"
#include "varroa/report/report.h"

#define MAX_TEXT_BYTES (VR_REPORT_MAX_FILE_BYTES / 2 * 3)
#define MAX_DECLARATION_BYTES 1024
#define REPLACEMENT 0xFFFD

/* Reads one character, and returns how many of the @left bytes it took. */
static size_t read_utf8(const guchar *at, size_t left, gunichar *character)
{
    *character = *at < 0x80 ? *at : g_utf8_get_char_validated((const char *)at, (gssize)MIN(left, 4));
    if (*character <= 0x10FFFF)
        return (size_t)g_utf8_skip[*at];
    *character = REPLACEMENT;
    return 1;
}

/* A report begins with ASCII, so its NULs show UTF-16 even where it has no byte order mark. */
static const char *wide_encoding(const guchar *at, size_t length)
{
    if (length < 4)
        return NULL;
    if (vr_text_has_utf16_mark(at, length))
        return "UTF-16";
    if (at[0] && !at[1] && !at[3])
        return "UTF-16LE";
    if (!at[0] && at[1] && !at[2])
        return "UTF-16BE";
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

/* NULL if the bytes are to be read as UTF-8, as they are when they do not fit the encoding that is named. */
static GString *convert(const void *bytes, size_t length, const char *given_encoding)
{
    /* Tools that name ISO-8859-1 write Windows' superset of it. */
    static const char *const western[] = {"iso-8859-1",   "iso8859-1", "latin1",
                                          "windows-1252", "cp1252",    NULL};
    const char *wide = wide_encoding(bytes, length);
    if (wide)
        return vr_text_decode(bytes, length, wide, VR_DECODE_REPLACING);
    g_autofree char *named =
        given_encoding ? g_ascii_strdown(given_encoding, -1) : declared_encoding(bytes, length);
    if (!named)
        return NULL;
    if (g_strv_contains(western, named))
        return vr_text_decode(bytes, length, VR_WINDOWS_1252, VR_DECODE_REPLACING);
    return vr_text_decode(bytes, length, named, VR_DECODE_STRICT);
}

char *vr_decode(const void *bytes, size_t length, const char *given_encoding, GError **error)
{
    g_autoptr(GString) converted = convert(bytes, length, given_encoding);
    const guchar *at = converted ? (const void *)converted->str : bytes;
    const guchar *end = at + (converted ? converted->len : length);
    g_autoptr(GString) text = g_string_sized_new(length);
    while (at < end && text->len <= MAX_TEXT_BYTES) {
        gunichar character;
        at += read_utf8(at, (size_t)(end - at), &character);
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
