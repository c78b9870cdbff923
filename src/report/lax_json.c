#include "lax_json.h"

#include <string.h>

#define MAX_VALUES 1000000
#define MAX_DEPTH 128

/* The code of the \uXXXX at @at, or -1. */
static int escaped_code(const char *at)
{
    if (at[0] != '\\' || at[1] != 'u')
        return -1;
    int code = 0;
    for (int i = 2; i < 6; i++) {
        if (!g_ascii_isxdigit(at[i]))
            return -1;
        code = code * 16 + g_ascii_xdigit_value(at[i]);
    }
    return code;
}

/* Replaces the escapes that jansson refuses, and returns the string's last byte. */
static char *mend_string(char *quote)
{
    static const char replacement[4] = {'f', 'f', 'f', 'd'};
    char *at = quote + 1;
    for (; *at && *at != '"'; at++) {
        if (*at != '\\' || !at[1])
            continue;
        int code = escaped_code(at);
        if (code >> 10 == 0xD800 >> 10 && escaped_code(at + 6) >> 10 == 0xDC00 >> 10)
            at += 6;
        else if (code == 0 || (code >= 0xD800 && code < 0xE000))
            memcpy(at + 2, replacement, sizeof replacement);
        at++;
    }
    return *at ? at : at - 1;
}

static bool mend_and_measure(char *text, GError **error)
{
    int values = 0, depth = 0, line = 1;
    for (char *at = text; *at; at++) {
        if (*at == '"')
            at = mend_string(at);
        bool opens = *at == '{' || *at == '[';
        line += *at == '\n';
        values += opens || *at == ',';
        depth += opens - (*at == '}' || *at == ']');
        if (depth > MAX_DEPTH)
            return vr_fail(error, VR_ERROR_TOO_LARGE,
                           "the JSON at line %d is nested deeper than the limit of %d levels", line,
                           MAX_DEPTH);
        if (values > MAX_VALUES)
            return vr_fail(error, VR_ERROR_TOO_LARGE,
                           "the JSON passes the limit of %d values at line %d; split it into several files",
                           MAX_VALUES, line);
    }
    return true;
}

json_t *vr_lax_json_parse(char *text, GError **error)
{
    if (!mend_and_measure(text, error))
        return NULL;
    json_error_t why;
    json_t *doc = json_loads(text, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, &why);
    if (!doc)
        vr_error_set(error, VR_ERROR_INVALID, "not valid JSON at line %d, column %d%s", why.line, why.column,
                     json_error_code(&why) == json_error_premature_end_of_input ? ": the file ends too soon"
                                                                                : "");
    return doc;
}
