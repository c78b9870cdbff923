#include "varroa/base/text.h"

#include <string.h>

#define SUGGEST_MAX_LENGTH 64

void vr_str_set(char **slot, const char *value)
{
    char *copy = g_strdup(value);
    g_free(*slot);
    *slot = copy;
}

char *vr_text_printable(const char *bytes, gssize length, size_t limit)
{
    size_t whole = length < 0 ? strlen(bytes) : (size_t)length;
    g_autofree char *valid = g_utf8_make_valid(whole ? bytes : "", (gssize)MIN(whole, limit));
    GString *out = g_string_new(NULL);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        g_string_append_unichar(out, g_unichar_iscntrl(character) ? ' ' : character);
    }
    if (whole > limit)
        g_string_append(out, "...");
    return g_strstrip(g_string_free(out, FALSE));
}

/* Edits between two words, ignoring case; swapping neighbours counts as one. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t cost[SUGGEST_MAX_LENGTH + 1][SUGGEST_MAX_LENGTH + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t best = cost[i - 1][j - 1] + (g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]));
            best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[a_length][b_length];
}

char *vr_text_suggest(const char *word, const char *const *choices)
{
    size_t length = strlen(word);
    const char *nearest = NULL;
    size_t least = length / 3 + 2;
    g_autofree char *lower_word = g_ascii_strdown(word, -1);

    for (; *choices && length <= SUGGEST_MAX_LENGTH; choices++) {
        size_t choice_length = strlen(*choices);
        if (choice_length > SUGGEST_MAX_LENGTH)
            continue;
        g_autofree char *lower_choice = g_ascii_strdown(*choices, -1);
        size_t distance = edit_distance(word, length, *choices, choice_length);
        if (MIN(length, choice_length) >= 4 &&
            (strstr(lower_choice, lower_word) || strstr(lower_word, lower_choice)))
            distance = MIN(distance, 2);
        if (distance < least && distance < length) {
            least = distance;
            nearest = *choices;
        }
    }
    return nearest ? g_strdup_printf("; did you mean \"%s\"?", nearest) : g_strdup("");
}

char *vr_text_plural(const char *noun)
{
    const char *rest = strstr(noun, " of ") ?: noun + strlen(noun);
    g_autofree char *head = g_strndup(noun, (size_t)(rest - noun));
    if (g_regex_match_simple("[^aeiou]y$", head, 0, 0))
        return g_strdup_printf("%.*sies%s", (int)strlen(head) - 1, head, rest);
    return g_strconcat(head, g_regex_match_simple("([sxz]|[cs]h)$", head, 0, 0) ? "es" : "s", rest, NULL);
}

bool vr_text_to_int(const char *text, int64_t least, int64_t most, int64_t *value)
{
    gint64 parsed;
    if (!text || !g_ascii_string_to_signed(text, 10, least, most, &parsed, NULL))
        return false;
    *value = parsed;
    return true;
}

void vr_shell_append(GString *out, const char *word)
{
    static const char plain[] = G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-+./:,@%";
    if (*word && word[strspn(word, plain)] == '\0') {
        g_string_append(out, word);
        return;
    }
    g_autofree char *quoted = g_shell_quote(word);
    g_string_append(out, quoted);
}

char *vr_shell_join(const char *const *words)
{
    GString *line = g_string_new(NULL);
    for (; *words; words++) {
        if (line->len)
            g_string_append_c(line, ' ');
        vr_shell_append(line, *words);
    }
    return g_string_free(line, FALSE);
}

void vr_secret_free(char *secret)
{
    if (secret)
        explicit_bzero(secret, strlen(secret));
    g_free(secret);
}

int vr_compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}
