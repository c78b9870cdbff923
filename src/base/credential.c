#include "varroa/base/credential.h"

#include <string.h>

#include "varroa/base/encoding.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"

#define MAX_FILE_BYTES ((size_t)1 << 20)

typedef struct {
    const char *start, *end;
} Line;

/* The last three: a byte-order mark, and the no-break and zero-width spaces that come with a paste. */
static const char *const blanks[] = {" ", "\t", "\f", "\v", "\ufeff", "\u00a0", "\u200b"};

/* The length of the blank that @line begins or ends with, or 0. */
static size_t blank_length(Line line, bool at_end)
{
    for (size_t i = 0; i < G_N_ELEMENTS(blanks); i++) {
        size_t length = strlen(blanks[i]);
        if ((size_t)(line.end - line.start) >= length &&
            memcmp(at_end ? line.end - length : line.start, blanks[i], length) == 0)
            return length;
    }
    return 0;
}

static Line unindented(Line line)
{
    for (size_t length; (length = blank_length(line, false));)
        line.start += length;
    return line;
}

/* From the first line that is not blank to the last, each without the blanks at its end. */
static GArray *split_lines(const char *text)
{
    GArray *lines = g_array_new(FALSE, FALSE, sizeof(Line));
    guint count = 0;
    while (*text) {
        while (g_str_has_prefix(text, "\ufeff"))
            text += strlen("\ufeff");
        Line line = {text, text + strcspn(text, "\r\n")};
        text = line.end + strspn(line.end, "\r");
        text += *text == '\n';
        for (size_t length; (length = blank_length(line, true));)
            line.end -= length;
        if (count > 0 || line.start < line.end)
            g_array_append_val(lines, line);
        if (line.start < line.end)
            count = lines->len;
    }
    return g_array_set_size(lines, count);
}

static bool begins_pem(Line line)
{
    return g_strstr_len(line.start, line.end - line.start, "-----BEGIN ") == line.start;
}

/* A blank line means something only where it ends the headers, which PGP's armour may lack. */
static void append_pem(GString *out, const GArray *lines)
{
    bool is_in_headers = false;
    for (guint i = 0; i < lines->len; i++) {
        Line line = unindented(g_array_index(lines, Line, i));
        gssize length = line.end - line.start;
        if (length > 0 || is_in_headers)
            g_string_append_c(g_string_append_len(out, line.start, length), '\n');
        is_in_headers =
            g_strstr_len(line.start, length, ":") || g_strstr_len(line.start, length, "-----BEGIN PGP");
    }
}

static void append_text(GString *out, const GArray *lines)
{
    for (guint i = 0; i < lines->len; i++) {
        Line line = g_array_index(lines, Line, i);
        if (lines->len == 1)
            line = unindented(line);
        g_string_append_len(g_string_append(out, i > 0 ? "\n" : ""), line.start, line.end - line.start);
    }
}

char *vr_credential_clean(const char *saved, gssize length)
{
    /* PowerShell's redirection writes UTF-16. */
    GString *decoded =
        vr_text_decode(saved, length < 0 ? strlen(saved) : (size_t)length, NULL, VR_DECODE_STRICT);
    if (!decoded)
        return NULL;
    size_t size = decoded->len;
    char *text = g_string_free(decoded, FALSE);
    if (strlen(text) != size) {
        vr_secret_free(text);
        return NULL;
    }
    g_autoptr(GArray) lines = split_lines(text);
    GString *clean = g_string_sized_new(size + 1);
    if (lines->len > 1 && begins_pem(unindented(g_array_index(lines, Line, 0))))
        append_pem(clean, lines);
    else
        append_text(clean, lines);
    vr_secret_free(text);
    return g_string_free(clean, FALSE);
}

char *vr_credential_read(const char *path, GError **error)
{
    g_autoptr(GBytes) saved = vr_file_read(path, MAX_FILE_BYTES, error);
    if (!saved)
        return NULL;
    char *text = vr_credential_clean(g_bytes_get_data(saved, NULL), (gssize)g_bytes_get_size(saved));
    if (!text)
        vr_fail(error, VR_ERROR_INVALID, "%s is not text; save it as UTF-8", path);
    return text;
}
