#include "lexer.h"

#include "varroa/base/text.h"

typedef struct {
    const char *at;
    const char *counted; /* where @position is */
    VrPosition position;
    GArray *tokens;
    GStringChunk *strings;
    GPtrArray *diagnostics;
    unsigned open[VR_SYNTAX_MAX_NESTING]; /* the tokens of unclosed brackets */
    unsigned depth;
    bool new_line;
} Lexer;

typedef struct {
    const char *open, *close;
    bool interpolates, spans_lines, slashy;
} Quote;

static const Quote quotes[] = {
    {"'''", "'''", .spans_lines = true},
    {"'", "'"},
    {"\"\"\"", "\"\"\"", .interpolates = true, .spans_lines = true},
    {"\"", "\"", .interpolates = true},
    {"$/", "/$", .interpolates = true, .spans_lines = true, .slashy = true},
    {"/", "/", .interpolates = true, .spans_lines = true, .slashy = true},
};

/* Longest first. */
static const char *const symbols[] = {
    ">>>=", "...", "..<", "<=>", "===", "!==", "==~", ">>>", "<<=", ">>=", "**=", "..", "?.",
    "*.",   ".&",  ".@",  "?:",  "->",  "==",  "!=",  "<=",  ">=",  "=~",  "&&",  "||", "++",
    "--",   "**",  "<<",  ">>",  "+=",  "-=",  "*=",  "/=",  "%=",  "&=",  "|=",  "^=", "(",
    ")",    "[",   "]",   "{",   "}",   ",",   ";",   ":",   ".",   "?",   "=",   "<",  ">",
    "+",    "-",   "*",   "/",   "%",   "!",   "~",   "&",   "|",   "^",   "@"};

static const char *const keywords[] = {
    "abstract", "as",     "assert",     "boolean",  "break",   "byte",         "case",      "catch",
    "char",     "class",  "const",      "continue", "def",     "default",      "do",        "double",
    "else",     "enum",   "extends",    "false",    "final",   "finally",      "float",     "for",
    "goto",     "if",     "implements", "import",   "in",      "instanceof",   "int",       "interface",
    "long",     "native", "new",        "null",     "package", "private",      "protected", "public",
    "return",   "short",  "static",     "super",    "switch",  "synchronized", "this",      "throw",
    "throws",   "trait",  "transient",  "true",     "try",     "void",         "volatile",  "while"};

char *vr_source_normalize(const char *source, size_t length)
{
    size_t mark = length >= 3 && memcmp(source, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    char *text = g_utf8_make_valid(length ? source + mark : "", (gssize)(length - mark)), *out = text;
    for (const char *at = text; *at; at++) {
        if (*at != '\r')
            *out++ = *at;
        else if (at[1] != '\n')
            *out++ = '\n';
    }
    *out = '\0';
    return text;
}

/* Places are asked for in order, so the source is counted once. */
static VrPosition position_of(Lexer *lexer, const char *place)
{
    for (; lexer->counted < place; lexer->counted++) {
        if (*lexer->counted == '\n')
            lexer->position = (VrPosition){lexer->position.line + 1, 1};
        else if ((*lexer->counted & 0xc0) != 0x80)
            lexer->position.column++;
    }
    return lexer->position;
}

#define refuse(lexer, at, ...)                                                                               \
    (vr_diagnostics_add((lexer)->diagnostics, VR_SEVERITY_ERROR, at, __VA_ARGS__), false)

static Token *token_at(const Lexer *lexer, unsigned index)
{
    return &g_array_index(lexer->tokens, Token, index);
}

static bool looking_at(const Lexer *lexer, const char *text)
{
    return *lexer->at == *text && strncmp(lexer->at, text, strlen(text)) == 0;
}

/* The token runs from @start to where the lexer is. */
static void emit(Lexer *lexer, TokenKind kind, const char *start, const char *text, size_t length)
{
    bool in_parentheses = lexer->depth && strchr("([", *token_at(lexer, lexer->open[lexer->depth - 1])->text);
    Token token = {
        kind,     lexer->new_line && !in_parentheses, false, position_of(lexer, start), text, length, start,
        lexer->at};
    g_array_append_val(lexer->tokens, token);
    lexer->new_line = false;
}

static void emit_copy(Lexer *lexer, TokenKind kind, const char *start, const char *text, size_t length)
{
    emit(lexer, kind, start, g_string_chunk_insert_len(lexer->strings, text, (gssize)length), length);
}

static void emit_symbol(Lexer *lexer, const char *start, const char *symbol)
{
    emit(lexer, TOKEN_SYMBOL, start, symbol, strlen(symbol));
}

static bool open_bracket(Lexer *lexer)
{
    unsigned last = lexer->tokens->len - 1;
    if (lexer->depth == VR_SYNTAX_MAX_NESTING)
        return refuse(lexer, token_at(lexer, last)->at, "move the inner part to a function",
                      "brackets are nested more than %d deep", VR_SYNTAX_MAX_NESTING);
    lexer->open[lexer->depth++] = last;
    return true;
}

static char closer_of(const Token *opener)
{
    return (char)(*opener->text == '(' ? ')' : *opener->text == '[' ? ']' : '}');
}

static bool close_bracket(Lexer *lexer, const Token *closer)
{
    if (!lexer->depth)
        return refuse(lexer, closer->at, "remove it, or add the bracket that it should close",
                      "this \"%s\" closes nothing", closer->text);
    const Token *opener = token_at(lexer, lexer->open[--lexer->depth]);
    if (closer_of(opener) != *closer->text)
        return refuse(lexer, closer->at, NULL,
                      "expected \"%c\" to close the \"%s\" of line %u, but found \"%s\"", closer_of(opener),
                      opener->text, opener->at.line, closer->text);
    return true;
}

static bool is_letter(const char *at)
{
    return g_ascii_isalpha(*at) || *at == '_' || (*at & 0x80 && g_unichar_isalpha(g_utf8_get_char(at)));
}

static void lex_word(Lexer *lexer, bool with_dollars)
{
    const char *start = lexer->at;
    while (is_letter(lexer->at) || g_ascii_isdigit(*lexer->at) || (with_dollars && *lexer->at == '$'))
        lexer->at = g_utf8_next_char(lexer->at);
    emit_copy(lexer, TOKEN_NAME, start, start, lexer->at - start);
    Token *word = token_at(lexer, lexer->tokens->len - 1);
    if (bsearch(&word->text, keywords, G_N_ELEMENTS(keywords), sizeof *keywords, vr_compare_strings))
        word->kind = TOKEN_KEYWORD;
}

static bool lex_number(Lexer *lexer)
{
    static const char decimal[] = "0123456789_";
    const char *start = lexer->at, *at = start, *suffixes = "lLiIgG";
    bool valid = true;

    if (at[0] == '0' && at[1] && strchr("xXbB", at[1])) {
        at += 2 + strspn(at + 2, g_ascii_tolower(at[1]) == 'x' ? "0123456789abcdefABCDEF_" : "01_");
        valid = at > start + 2;
    } else {
        const char *whole = at += strspn(at, decimal);
        if (*at == '.' && g_ascii_isdigit(at[1]))
            at += 1 + strspn(at + 1, decimal);
        if (g_ascii_tolower(*at) == 'e' && g_ascii_isdigit(at[1 + (at[1] == '+' || at[1] == '-')]))
            at += 2 + strspn(at + 2, decimal);
        suffixes = at == whole ? "lLiIgGdDfF" : "gGdDfF";
        valid = at != whole || *start != '0' || start + strspn(start, "01234567_") == whole;
    }
    valid = valid && at[-1] != '_';
    lexer->at = at + (*at && strchr(suffixes, *at));
    if (!valid)
        return refuse(lexer, position_of(lexer, start), "put it in quotes if it is text",
                      "this is not a number");
    emit_copy(lexer, TOKEN_NUMBER, start, start, lexer->at - start);
    return true;
}

/* The code unit of a \uXXXX at @at, which then moves past it; or -1. */
static int read_code_unit(const char **at)
{
    if ((*at)[0] != '\\' || (*at)[1] != 'u')
        return -1;
    const char *digits = *at + 1 + strspn(*at + 1, "u");
    int unit = 0;
    for (int i = 0; i < 4; i++) {
        if (!g_ascii_isxdigit(digits[i]))
            return -1;
        unit = unit * 16 + g_ascii_xdigit_value(digits[i]);
    }
    *at = digits + 4;
    return unit;
}

int vr_read_unicode_escape(const char **at)
{
    int c = read_code_unit(at);
    const char *after = *at;
    int low = c >= 0xd800 && c < 0xdc00 ? read_code_unit(&after) : -1;
    if (low < 0xdc00 || low >= 0xe000)
        return c < 0 || g_unichar_validate(c) ? c : '?';
    *at = after;
    return 0x10000 + ((c - 0xd800) << 10) + (low - 0xdc00);
}

static bool lex_unicode_escape(Lexer *lexer, GString *text)
{
    int c = vr_read_unicode_escape(&lexer->at);
    if (c < 0)
        return refuse(lexer, position_of(lexer, lexer->at), "write \\\\ for a backslash",
                      "\\u must be followed by four hexadecimal digits");
    g_string_append_unichar(text, c);
    return true;
}

static bool lex_escape(Lexer *lexer, const Quote *quote, GString *text)
{
    static const char written[] = "ntrbf\\'\"$", meant[] = "\n\t\r\b\f\\'\"$";
    char c = lexer->at[1];

    if (c == 'u')
        return lex_unicode_escape(lexer, text);
    if (c == '\n') {
        lexer->at += 2;
    } else if (quote->slashy) {
        bool is_slash = c == '/' && *quote->open == '/';
        /* In \\u the second backslash starts no escape. */
        int length = c == '\\' && lexer->at[2] == 'u' ? 2 : 1;
        g_string_append_len(text, lexer->at + is_slash, length);
        lexer->at += length + is_slash;
    } else if (c >= '0' && c <= '7') {
        gunichar code = 0;
        lexer->at++;
        for (int left = c <= '3' ? 3 : 2; left && *lexer->at >= '0' && *lexer->at <= '7'; left--)
            code = code * 8 + (*lexer->at++ - '0');
        g_string_append_unichar(text, code);
    } else if (c && strchr(written, c)) {
        g_string_append_c(text, meant[strchr(written, c) - written]);
        lexer->at += 2;
    } else {
        int length = c ? g_utf8_skip[(guchar)c] : 0;
        return refuse(lexer, position_of(lexer, lexer->at), "write \\\\ for a backslash",
                      "\"\\%.*s\" is not an escape that Groovy has", length, lexer->at + 1);
    }
    return true;
}

static bool lex_until_depth(Lexer *lexer, unsigned depth);

static bool lex_interpolation(Lexer *lexer)
{
    const char *start = lexer->at++;
    bool braced = *lexer->at == '{';
    lexer->at += braced;
    emit_symbol(lexer, start, "${");
    if (braced)
        return open_bracket(lexer) && lex_until_depth(lexer, lexer->depth);
    lex_word(lexer, false);
    while (*lexer->at == '.' && is_letter(lexer->at + 1)) {
        emit_symbol(lexer, lexer->at++, ".");
        lex_word(lexer, false);
    }
    emit_symbol(lexer, lexer->at, "}");
    return true;
}

static bool lex_string(Lexer *lexer, const Quote *quote)
{
    const char *start = lexer->at, *part = start;
    VrPosition opened = position_of(lexer, start);
    g_autoptr(GString) text = g_string_new(NULL);
    bool is_template = false;

    for (lexer->at += strlen(quote->open); !looking_at(lexer, quote->close);) {
        const char *at = lexer->at;
        if (!*at || (*at == '\n' && !quote->spans_lines))
            return refuse(lexer, opened,
                          *at ? "close it, or use three quotes for text of several lines" : NULL,
                          "this string has no closing %s", quote->close);
        if (*at == '\\') {
            if (!lex_escape(lexer, quote, text))
                return false;
        } else if (*at == '$' && *quote->open == '$' && (at[1] == '$' || at[1] == '/')) {
            g_string_append_c(text, at[1]);
            lexer->at += 2;
        } else if (*at == '$' && quote->interpolates && (at[1] == '{' || is_letter(at + 1))) {
            if (!is_template)
                emit_symbol(lexer, start, "\"");
            is_template = true;
            if (text->len)
                emit_copy(lexer, TOKEN_STRING, part, text->str, text->len);
            g_string_truncate(text, 0);
            if (!lex_interpolation(lexer))
                return false;
            part = lexer->at;
        } else if (*at == '$' && quote->interpolates && !quote->slashy) {
            return refuse(lexer, position_of(lexer, at), "write \\$ for a dollar sign, or use single quotes",
                          "in double quotes, \"$\" must be followed by a name or \"{\"");
        } else {
            g_string_append_c(text, *lexer->at++);
        }
    }
    lexer->at += strlen(quote->close);
    if (!is_template || text->len)
        emit_copy(lexer, TOKEN_STRING, part, text->str, text->len);
    if (is_template)
        emit(lexer, TOKEN_SYMBOL, lexer->at - 1, "\"", 0);
    return true;
}

/* After an operand, a slash divides. */
static bool follows_operand(const Lexer *lexer)
{
    if (!lexer->tokens->len || lexer->new_line)
        return false;
    const Token *last = token_at(lexer, lexer->tokens->len - 1);
    if (last->kind == TOKEN_KEYWORD)
        return !token_in(last, "return case in assert else ");
    return last->kind != TOKEN_SYMBOL || token_in(last, ") ] } ++ -- \" ");
}

static bool lex_symbol(Lexer *lexer)
{
    const char *start = lexer->at;
    for (size_t i = 0; i < G_N_ELEMENTS(symbols); i++) {
        if (!looking_at(lexer, symbols[i]))
            continue;
        lexer->at += strlen(symbols[i]);
        emit_symbol(lexer, start, symbols[i]);
        const Token *token = token_at(lexer, lexer->tokens->len - 1);
        if (lexer->depth && token_is(token, "->"))
            token_at(lexer, lexer->open[lexer->depth - 1])->has_arrow = true;
        return strchr("([{", *start) ? open_bracket(lexer)
                                     : !strchr(")]}", *start) || close_bracket(lexer, token);
    }
    gunichar c = g_utf8_get_char(start);
    const char *advice = c == '#'                     ? "a comment begins with //"
                         : c >= 0x2018 && c <= 0x201f ? "use straight quotes"
                         : g_unichar_isspace(c)       ? "use an ordinary space"
                                                      : NULL;
    if (!g_unichar_isgraph(c))
        return refuse(lexer, position_of(lexer, start), advice, "unexpected character U+%04X", c);
    return refuse(lexer, position_of(lexer, start), advice, "unexpected character \"%.*s\"",
                  g_utf8_skip[(guchar)*start], start);
}

static bool lex_token(Lexer *lexer)
{
    for (size_t i = 0; i < G_N_ELEMENTS(quotes); i++)
        if (looking_at(lexer, quotes[i].open) && !(quotes[i].slashy && follows_operand(lexer)))
            return lex_string(lexer, &quotes[i]);
    if (g_ascii_isdigit(*lexer->at))
        return lex_number(lexer);
    if (!is_letter(lexer->at) && *lexer->at != '$')
        return lex_symbol(lexer);
    lex_word(lexer, true);
    return true;
}

/* Stops at the end, or once fewer than @depth brackets are open. */
static bool lex_until_depth(Lexer *lexer, unsigned depth)
{
    while (*lexer->at && lexer->depth >= depth) {
        if (strchr(" \t\f\n", *lexer->at)) {
            lexer->new_line |= *lexer->at++ == '\n';
        } else if (looking_at(lexer, "\\\n")) {
            lexer->at += 2;
        } else if (looking_at(lexer, "//")) {
            lexer->at += strcspn(lexer->at, "\n");
        } else if (looking_at(lexer, "/*")) {
            const char *end = lexer->at + 2;
            while (*end && (end[0] != '*' || end[1] != '/'))
                end++;
            if (!*end)
                return refuse(lexer, position_of(lexer, lexer->at), NULL, "this comment has no closing */");
            lexer->at = end + 2;
        } else if (!lex_token(lexer)) {
            return false;
        }
    }
    if (lexer->depth < MAX(depth, 1))
        return true;
    const Token *opener = token_at(lexer, lexer->open[lexer->depth - 1]);
    return refuse(lexer, opener->at, "one is missing here, or in a block inside this one",
                  "this \"%s\" has no closing \"%c\"", opener->text, closer_of(opener));
}

GArray *vr_lex(const char *normalized, GStringChunk *strings, GPtrArray *diagnostics)
{
    g_autoptr(GArray) tokens = g_array_new(FALSE, FALSE, sizeof(Token));
    Lexer lexer = {normalized, normalized, {1, 1}, tokens, strings, diagnostics};

    if (looking_at(&lexer, "#!"))
        lexer.at += strcspn(lexer.at, "\n");
    if (!lex_until_depth(&lexer, 0))
        return NULL;
    emit(&lexer, TOKEN_END, lexer.at, "", 0);
    return g_steal_pointer(&tokens);
}
