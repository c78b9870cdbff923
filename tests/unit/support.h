/* support.h: what the unit tests share. Property tests use fixed seeds, so a failure repeats. */
#pragma once

#include <criterion/criterion.h>
#include <string.h>

#include "varroa/base/json.h"

/* JSON with single quotes in place of double ones. */
static inline json_t *json_of(const char *text)
{
    g_autofree char *proper = g_strdelimit(g_strdup(text), "'", '"');
    json_t *value = json_loads(proper, JSON_DECODE_ANY, NULL);
    cr_assert_not_null(value, "%s", text);
    return value;
}

static inline const char *pick(GRand *random, const char *const *choices)
{
    return choices[g_rand_int_range(random, 0, (gint32)g_strv_length((char **)choices))];
}

/* From @least to @most of the NULL-terminated @pieces, joined. Caller frees. */
static inline char *compose(GRand *random, const char *const *pieces, int least, int most, const char *joint)
{
    GString *text = g_string_new(NULL);
    for (int left = g_rand_int_range(random, least, most + 1); left > 0; left--)
        g_string_append(g_string_append(text, pick(random, pieces)), left > 1 ? joint : "");
    return g_string_free(text, FALSE);
}

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})
