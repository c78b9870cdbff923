#include "parser.h"

#define MAX_TYPE_TOKENS 64
#define BLOCK_BYTES 1024
#define MAX_BLOCK_DOUBLINGS 6U

VrSyntax *vr_parser_fail(Parser *parser, VrPosition at, const char *suggestion, const char *format, ...)
{
    if (!parser->failed) {
        va_list arguments;
        va_start(arguments, format);
        g_autofree char *message = g_strdup_vprintf(format, arguments);
        va_end(arguments);
        vr_diagnostics_add(parser->diagnostics, VR_SEVERITY_ERROR, at, suggestion, "%s", message);
    }
    parser->failed = true;
    parser->token = parser->end;
    return vr_parser_leaf(parser, VR_SYNTAX_EMPTY, at, NULL);
}

VrSyntax *vr_parser_expected(Parser *parser, const char *what)
{
    const Token *found = parser->token;
    if (found->kind == TOKEN_END)
        return vr_parser_fail(parser, found->at, NULL, "expected %s, but the file ends", what);
    if (found->kind == TOKEN_STRING || token_is(found, "\""))
        return vr_parser_fail(parser, found->at, "a comma or a \"+\" may be missing",
                              "expected %s, but found a string", what);
    const char *advice = found->starts_line && token_in(found, "&& || , == != * ")
                             ? "to go on with the line above, put this at its end"
                             : NULL;
    return vr_parser_fail(parser, found->at, advice, "expected %s, but found \"%s\"", what, found->text);
}

const Token *vr_parser_take(Parser *parser)
{
    return parser->token == parser->end ? parser->end : parser->token++;
}

bool vr_parser_accept(Parser *parser, const char *text)
{
    return token_is(parser->token, text) && vr_parser_take(parser);
}

void vr_parser_expect(Parser *parser, const char *text)
{
    if (vr_parser_accept(parser, text))
        return;
    g_autofree char *quoted = g_strdup_printf("\"%s\"", text);
    vr_parser_expected(parser, quoted);
}

const char *vr_parser_name(Parser *parser)
{
    if (parser->token->kind != TOKEN_NAME)
        vr_parser_expected(parser, "a name");
    return vr_parser_take(parser)->text;
}

bool vr_parser_descend(Parser *parser)
{
    if (parser->nesting < 2 * VR_SYNTAX_MAX_NESTING) {
        parser->nesting++;
        return true;
    }
    vr_parser_fail(parser, parser->token->at, "move the inner part to a function", "this is nested too deep");
    return false;
}

unsigned vr_parser_push(Parser *parser, const VrSyntax *child)
{
    g_ptr_array_add(parser->stack, (void *)child);
    return parser->stack->len - 1;
}

static void *allocate(VrSyntaxTree *tree, size_t size)
{
    if (size > tree->room) {
        tree->room = MAX(size, (size_t)BLOCK_BYTES << MIN(tree->blocks->len, MAX_BLOCK_DOUBLINGS));
        g_ptr_array_add(tree->blocks, tree->free_room = g_malloc(tree->room));
    }
    tree->room -= size;
    tree->free_room += size;
    return tree->free_room - size;
}

VrSyntax *vr_parser_node(Parser *parser, VrSyntaxKind kind, VrPosition at, const char *text, unsigned base)
{
    unsigned count = parser->stack->len - base;
    VrSyntax *node = allocate(parser->tree, sizeof *node + count * sizeof(VrSyntax *));
    *node = (VrSyntax){kind,       .at = at,      .text = text, .length = text ? strlen(text) : 0,
                       .depth = 1, .count = count};
    for (unsigned i = 0; i < count; i++) {
        node->children[i] = parser->stack->pdata[base + i];
        node->depth = MAX(node->depth, node->children[i]->depth + 1);
    }
    g_ptr_array_set_size(parser->stack, (int)base);
    if (node->depth > VR_SYNTAX_MAX_DEPTH)
        vr_parser_fail(parser, at, "split it into several statements", "this is more than %d levels deep",
                       VR_SYNTAX_MAX_DEPTH);
    return node;
}

VrSyntax *vr_parser_leaf(Parser *parser, VrSyntaxKind kind, VrPosition at, const char *text)
{
    return vr_parser_node(parser, kind, at, text, parser->stack->len);
}

static const Token *skip_type_arguments(const Token *token)
{
    int open = 0;
    for (int i = 0; i < MAX_TYPE_TOKENS; i++, token++) {
        if (token_is(token, "<"))
            open++;
        else if (token_in(token, "> >> >>> "))
            open -= (int)token->length;
        else if (token->kind != TOKEN_NAME && !token_in(token, ", . ? [ ] extends super def " PRIMITIVES))
            return NULL;
        if (open <= 0)
            return open == 0 ? token + 1 : NULL;
    }
    return NULL;
}

/* A package may be named by some keywords, as in.example is. */
static bool is_name_part(const Token *token)
{
    return token->kind == TOKEN_NAME || (token_in(token, "as def in trait ") && token_is(token + 1, "."));
}

const Token *vr_parser_skip_type(const Token *token, bool *is_class)
{
    if (token->kind != TOKEN_NAME && !token_in(token, PRIMITIVES))
        return NULL;
    bool is_primitive = token->kind == TOKEN_KEYWORD;
    for (int i = 0;
         !is_primitive && i < MAX_TYPE_TOKENS && token_is(token + 1, ".") && is_name_part(token + 2); i++)
        token += 2;
    *is_class = is_primitive || g_ascii_isupper(*token->text);
    token++;
    const Token *after = *is_class && token_is(token, "<") ? skip_type_arguments(token) : NULL;
    token = after ? after : token;
    for (int i = 0; i < MAX_TYPE_TOKENS && token_is(token, "[") && token_is(token + 1, "]"); i++)
        token += 2;
    return token;
}

const char *vr_parse_type(Parser *parser)
{
    bool is_class;
    const Token *end = vr_parser_skip_type(parser->token, &is_class);
    if (!end) {
        vr_parser_expected(parser, "a class");
        return "";
    }
    g_autoptr(GString) name = g_string_new(NULL);
    for (int open = 0; parser->token < end; parser->token++) {
        if (token_in(parser->token, "< > >> >>> "))
            open += *parser->token->text == '<' ? 1 : -(int)parser->token->length;
        else if (!open)
            g_string_append(name, parser->token->text);
    }
    for (unsigned i = 0; i < parser->type_variables->len; i++) {
        const char *variable = parser->type_variables->pdata[i];
        size_t length = strcspn(name->str, "[");
        if (strlen(variable) == length && g_str_has_prefix(name->str, variable))
            g_string_prepend(g_string_erase(name, 0, (gssize)length), "Object");
    }
    return g_string_chunk_insert(parser->tree->strings, name->str);
}

void vr_syntax_tree_free(VrSyntaxTree *tree)
{
    if (!tree)
        return;
    g_clear_pointer(&tree->source, tree->free_source);
    g_string_chunk_free(tree->strings);
    g_ptr_array_unref(tree->blocks);
    g_free(tree);
}

VrSyntaxTree *vr_syntax_parse(const char *source, size_t length, GPtrArray *diagnostics)
{
    const VrPosition start = {1, 1};
    if (length > VR_SYNTAX_MAX_TEXT) {
        vr_diagnostics_add(diagnostics, VR_SEVERITY_ERROR, start, "move long scripts to files of their own",
                           "the file is larger than %zu MiB", VR_SYNTAX_MAX_TEXT >> 20);
        return NULL;
    }
    if (length && memchr(source, '\0', length)) {
        vr_diagnostics_add(diagnostics, VR_SEVERITY_ERROR, start, "save it as UTF-8",
                           "the file has NUL bytes, as UTF-16 and binary files do");
        return NULL;
    }

    g_autofree char *text = vr_source_normalize(source, length);
    g_autoptr(VrSyntaxTree) tree = g_new0(VrSyntaxTree, 1);
    tree->strings = g_string_chunk_new(4096);
    tree->blocks = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) tokens = vr_lex(text, tree->strings, diagnostics);
    if (!tokens)
        return NULL;

    g_autoptr(GPtrArray) stack = g_ptr_array_new();
    const Token *first = &g_array_index(tokens, Token, 0);
    g_autoptr(GPtrArray) type_variables = g_ptr_array_new();
    Parser parser = {tree,  first,       first + tokens->len - 1,
                     stack, diagnostics, .type_variables = type_variables};
    tree->root = vr_parse_file(&parser);
    return parser.failed ? NULL : g_steal_pointer(&tree);
}

const VrSyntax *vr_syntax_root(const VrSyntaxTree *tree)
{
    return tree->root;
}
