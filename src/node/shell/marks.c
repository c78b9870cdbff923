#include "marks.h"

#include <string.h>

#define MAX_MARK_BYTES 4096

static bool deliver_mark(const char *start, const char *end, const VrMarkHandlers *handlers, void *data)
{
    g_autofree char *word = g_strndup(start, (gsize)(end - start));
    char *rest = word + strcspn(word, " ");
    if (*rest)
        *rest++ = '\0';
    return handlers->mark(data, word, rest);
}

void vr_marks_split(const char *tag, GString *carried, const char *bytes, size_t length,
                    const VrMarkHandlers *handlers, void *data)
{
    g_autofree char *opening = g_strconcat("\036", tag, " ", NULL);
    g_autoptr(GString) joined = NULL;
    if (carried->len > 0) {
        joined =
            g_string_append_len(g_string_new_len(carried->str, (gssize)carried->len), bytes, (gssize)length);
        g_string_truncate(carried, 0);
        bytes = joined->str;
        length = joined->len;
    }

    const char *end = bytes + length, *plain = bytes;
    size_t opening_length = strlen(opening);
    for (const char *at = bytes; (at = memchr(at, opening[0], (size_t)(end - at))); at++) {
        size_t left = (size_t)(end - at);
        if (memcmp(at, opening, MIN(left, opening_length)) != 0)
            continue;
        const char *newline = memchr(at, '\n', MIN(left, MAX_MARK_BYTES));
        if (!newline && left >= MAX_MARK_BYTES)
            continue;
        if (!newline) {
            g_string_append_len(carried, at, (gssize)left);
            end = at;
            break;
        }
        if ((at > plain && !handlers->bytes(data, plain, (size_t)(at - plain))) ||
            !deliver_mark(at + opening_length, newline, handlers, data))
            return;
        at = newline;
        plain = newline + 1;
    }
    if (end > plain)
        handlers->bytes(data, plain, (size_t)(end - plain));
}
