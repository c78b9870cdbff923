/* lexer.h: source as tokens. Brackets are balanced, and a line break is a mark on the token after it. */
#pragma once

#include <string.h>

#include "varroa/groovy/syntax.h"

#define VR_SYNTAX_MAX_NESTING 150 /* of brackets, and of anything else that the parser recurses into */

typedef enum {
    TOKEN_END,
    TOKEN_NAME,
    TOKEN_KEYWORD,
    TOKEN_NUMBER,
    TOKEN_STRING,
    /* "a${b}$c" is the symbol `"`, a STRING, `${` b `}`, `${` c `}`, and the symbol `"` again. */
    TOKEN_SYMBOL,
} TokenKind;

typedef struct {
    TokenKind kind;
    bool starts_line; /* never set within ( ) or [ ] */
    bool has_arrow;   /* a "{" with "->" directly inside it */
    VrPosition at;
    const char *text;
    size_t length;
    const char *start, *end; /* in the source */
} Token;

/* Valid UTF-8 with no byte order mark, in which every line ends in LF. The caller owns it. */
char *vr_source_normalize(const char *source, size_t length);

/* An array of Token that ends with TOKEN_END, whose texts are in @strings. NULL adds an error. */
GArray *vr_lex(const char *normalized, GStringChunk *strings, GPtrArray *diagnostics);

/* The character of a \uXXXX, or of a surrogate pair of them, at @at, which then moves past it; or -1. */
int vr_read_unicode_escape(const char **at);

static inline bool token_is(const Token *token, const char *text)
{
    return token->text[0] == text[0] && (token->kind == TOKEN_SYMBOL || token->kind == TOKEN_KEYWORD) &&
           strcmp(token->text, text) == 0;
}

/* Whether @word is in @words, in which a space ends each one. */
static inline bool word_in(const char *word, const char *words)
{
    size_t length = strlen(word);
    for (const char *end; (end = strchr(words, ' ')); words = end + 1)
        if ((size_t)(end - words) == length && memcmp(words, word, length) == 0)
            return true;
    return false;
}

static inline bool token_in(const Token *token, const char *words)
{
    return (token->kind == TOKEN_SYMBOL || token->kind == TOKEN_KEYWORD) && word_in(token->text, words);
}
