/* text.h: small string helpers. Every `char *` result belongs to the caller. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Equality that accepts NULL. */
static inline bool vr_str_equal(const char *a, const char *b)
{
    return g_strcmp0(a, b) == 0;
}

/* Replaces the owned string in @slot with a copy of @value, which may be NULL. */
void vr_str_set(char **slot, const char *value);

/* Valid UTF-8 on one line, of at most about @limit bytes: for text that a peer chose. */
char *vr_text_printable(const char *bytes, gssize length, size_t limit);

/* "; did you mean \"x\"?" for the entry of the NULL-terminated @choices nearest to @word, or "". */
char *vr_text_suggest(const char *word, const char *const *choices);

/* The plural of a regular English @noun: "entries of libraries" for "entry of libraries". */
char *vr_text_plural(const char *noun);

/* A whole decimal number within the bounds; NULL and anything else is false. */
bool vr_text_to_int(const char *text, int64_t least, int64_t most, int64_t *value);

/* Appends @word so that a POSIX shell reads it as one literal word, quoting only if needed. */
void vr_shell_append(GString *out, const char *word);
/* The NULL-terminated @words as a command line. */
char *vr_shell_join(const char *const *words);

/* Overwrites a secret before freeing it. Accepts NULL. */
void vr_secret_free(char *secret);

/* Walks a GHashTable's values. The body must not add or remove entries. */
#define vr_table_foreach(table, value)                                                                       \
    for (GHashTableIter value##_iter, *value##_at = vr_table_begin(&value##_iter, table);                    \
         g_hash_table_iter_next(value##_at, NULL, (gpointer *)&(value));)

static inline GHashTableIter *vr_table_begin(GHashTableIter *iter, GHashTable *table)
{
    g_hash_table_iter_init(iter, table);
    return iter;
}

/* qsort order for an array of strings. */
int vr_compare_strings(const void *a, const void *b);
