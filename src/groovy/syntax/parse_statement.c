#include "parser.h"

static void parse_statement(Parser *parser, bool at_top);

static bool at_statement_end(const Parser *parser)
{
    const Token *token = parser->token;
    return token->starts_line || token->kind == TOKEN_END || token_is(token, "}") || token_is(token, ";");
}

static VrSyntax *parse_sequence(Parser *parser, VrPosition at, bool at_top)
{
    unsigned base = parser->stack->len;
    for (;;) {
        while (vr_parser_accept(parser, ";"))
            continue;
        if (parser->token->kind == TOKEN_END || token_in(parser->token, "} case default "))
            return vr_parser_node(parser, VR_SYNTAX_BLOCK, at, NULL, base);
        parse_statement(parser, at_top);
        if (!at_statement_end(parser))
            vr_parser_expected(parser, "the end of the statement");
    }
}

VrSyntax *vr_parse_statements(Parser *parser, VrPosition at)
{
    return parse_sequence(parser, at, false);
}

VrSyntax *vr_parse_file(Parser *parser)
{
    VrSyntax *root = parse_sequence(parser, (VrPosition){1, 1}, true);
    return parser->token->kind == TOKEN_END ? root : vr_parser_expected(parser, "a statement");
}

VrSyntax *vr_parse_block(Parser *parser)
{
    VrPosition at = parser->token->at;
    vr_parser_expect(parser, "{");
    VrSyntax *block = vr_parse_statements(parser, at);
    vr_parser_expect(parser, "}");
    return block;
}

/* A block, or one statement as a block. */
static VrSyntax *parse_body(Parser *parser)
{
    if (token_is(parser->token, "{"))
        return vr_parse_block(parser);
    VrPosition at = parser->token->at;
    unsigned base = parser->stack->len;
    if (!token_is(parser->token, ";"))
        parse_statement(parser, false);
    return vr_parser_node(parser, VR_SYNTAX_BLOCK, at, NULL, base);
}

static VrSyntax *parse_condition(Parser *parser)
{
    vr_parser_expect(parser, "(");
    VrSyntax *condition = vr_parse_expression(parser);
    vr_parser_expect(parser, ")");
    return condition;
}

static void parse_annotated(Parser *parser, bool at_top)
{
    unsigned flags = vr_parse_annotations(parser);
    if (flags)
        vr_parse_declaration(parser, at_top ? IN_FILE : IN_BLOCK, flags);
    else if (parser->token->kind == TOKEN_NAME && strcmp(parser->token->text, "_") == 0)
        vr_parser_take(parser);
    else
        parse_statement(parser, at_top);
}

static VrSyntax *parse_dotted(Parser *parser, VrSyntaxKind kind)
{
    VrPosition at = parser->token->at;
    if (parser->token->kind != TOKEN_NAME && parser->token->kind != TOKEN_KEYWORD)
        return vr_parser_expected(parser, "a name");
    g_autoptr(GString) name = g_string_new(vr_parser_take(parser)->text);
    while (vr_parser_accept(parser, "."))
        g_string_append_printf(name, ".%s", vr_parser_take(parser)->text);
    return vr_parser_leaf(parser, kind, at, g_string_chunk_insert(parser->tree->strings, name->str));
}

static VrSyntax *parse_import(Parser *parser)
{
    bool is_static = vr_parser_accept(parser, "static");
    VrSyntax *import = parse_dotted(parser, VR_SYNTAX_IMPORT);
    import->flags = is_static ? VR_SYNTAX_STATIC : 0;
    import->type = vr_parser_accept(parser, "as") ? vr_parser_name(parser) : NULL;
    return import;
}

/* Each of these pushes the children of a statement whose keyword was just taken, and may set its text. */

static VrSyntaxKind parse_if(Parser *parser, const char **text)
{
    vr_parser_push(parser, parse_condition(parser));
    vr_parser_push(parser, parse_body(parser));
    if (token_is(parser->token, ";") && token_is(parser->token + 1, "else"))
        vr_parser_take(parser);
    if (vr_parser_accept(parser, "else"))
        vr_parser_push(parser, parse_body(parser));
    return VR_SYNTAX_IF;
}

static VrSyntaxKind parse_while(Parser *parser, const char **text)
{
    vr_parser_push(parser, parse_condition(parser));
    vr_parser_push(parser, parse_body(parser));
    return VR_SYNTAX_WHILE;
}

static bool at_for_in(const Parser *parser)
{
    const Token *token = parser->token;
    bool is_class;
    while (token_in(token, "def final "))
        token++;
    const Token *end = vr_parser_skip_type(token, &is_class);
    return end && token_in(end + (end->kind == TOKEN_NAME), "in : ");
}

static void parse_for_part(Parser *parser, const char *closer)
{
    vr_parser_push(parser,
                   token_is(parser->token, closer)
                       ? vr_parser_leaf(parser, VR_SYNTAX_EMPTY, parser->token->at, NULL)
                   : vr_parser_at_declaration(parser)
                       ? vr_parse_variable(parser, vr_parse_declared_type(parser), vr_parse_expression)
                       : vr_parse_expression(parser));
    vr_parser_expect(parser, closer);
}

static VrSyntaxKind parse_for(Parser *parser, const char **text)
{
    vr_parser_expect(parser, "(");
    bool is_for_in = at_for_in(parser);
    if (is_for_in) {
        vr_parser_push(parser, vr_parse_variable(parser, vr_parse_declared_type(parser), NULL));
        vr_parser_take(parser);
        vr_parser_push(parser, vr_parse_expression(parser));
        vr_parser_expect(parser, ")");
    } else {
        parse_for_part(parser, ";");
        parse_for_part(parser, ";");
        parse_for_part(parser, ")");
    }
    vr_parser_push(parser, parse_body(parser));
    return is_for_in ? VR_SYNTAX_FOR_IN : VR_SYNTAX_FOR;
}

static VrSyntaxKind parse_switch(Parser *parser, const char **text)
{
    vr_parser_push(parser, parse_condition(parser));
    vr_parser_expect(parser, "{");
    VrSyntax *fallback = NULL;
    while (token_in(parser->token, "case default ")) {
        const Token *word = vr_parser_take(parser);
        unsigned base = vr_parser_push(parser, token_is(word, "case")
                                                   ? vr_parse_expression(parser)
                                                   : vr_parser_leaf(parser, VR_SYNTAX_EMPTY, word->at, NULL));
        vr_parser_expect(parser, ":");
        bool is_default = token_is(word, "default");
        if (is_default && fallback)
            vr_parser_fail(parser, word->at, "remove one", "this switch has a default already");
        else if (is_default && token_is(parser->token, "case"))
            vr_parser_fail(parser, word->at, "move the default to the end of the switch",
                           "a default cannot share its statements with a case after it");
        vr_parser_push(parser, vr_parse_statements(parser, word->at));
        VrSyntax *branch = vr_parser_node(parser, VR_SYNTAX_CASE, word->at, NULL, base);
        if (is_default)
            fallback = branch;
        else
            vr_parser_push(parser, branch);
    }
    /* Groovy 2.4 takes the default for the last branch, wherever it is written. */
    if (fallback)
        vr_parser_push(parser, fallback);
    vr_parser_expect(parser, "}");
    return VR_SYNTAX_SWITCH;
}

static VrSyntax *parse_catch(Parser *parser)
{
    vr_parser_expect(parser, "(");
    while (token_in(parser->token, "def final "))
        vr_parser_take(parser);
    VrPosition at = parser->token->at;
    unsigned base = parser->stack->len;
    if (parser->token->kind == TOKEN_NAME && !token_is(parser->token + 1, ")")) {
        do
            vr_parser_push(parser, vr_parse_type_node(parser));
        while (vr_parser_accept(parser, "|"));
    }
    const char *name = vr_parser_name(parser);
    vr_parser_expect(parser, ")");
    VrSyntax *block = vr_parse_block(parser);
    g_ptr_array_insert(parser->stack, (int)base, block);
    return vr_parser_node(parser, VR_SYNTAX_CATCH, at, name, base);
}

/* It is for code that calls no step, and only a step makes a branch give way, so there is nothing to lock. */
static VrSyntaxKind parse_synchronized(Parser *parser, const char **text)
{
    vr_parser_push(parser, parse_condition(parser));
    vr_parser_push(parser, vr_parse_block(parser));
    return VR_SYNTAX_BLOCK;
}

static VrSyntaxKind parse_try(Parser *parser, const char **text)
{
    vr_parser_push(parser, vr_parse_block(parser));
    if (!token_in(parser->token, "catch finally "))
        vr_parser_expected(parser, "\"catch\" or \"finally\"");
    while (vr_parser_accept(parser, "catch"))
        vr_parser_push(parser, parse_catch(parser));
    if (vr_parser_accept(parser, "finally"))
        vr_parser_push(parser, vr_parse_block(parser));
    return VR_SYNTAX_TRY;
}

static VrSyntaxKind parse_jump(Parser *parser, const char **text)
{
    bool is_break = token_is(parser->token - 1, "break");
    *text = parser->token->kind == TOKEN_NAME && !at_statement_end(parser) ? vr_parser_name(parser) : NULL;
    return is_break ? VR_SYNTAX_BREAK : VR_SYNTAX_CONTINUE;
}

static VrSyntaxKind parse_return(Parser *parser, const char **text)
{
    if (!at_statement_end(parser) && !token_is(parser->token, "else"))
        vr_parser_push(parser, vr_parse_expression(parser));
    return VR_SYNTAX_RETURN;
}

static VrSyntaxKind parse_throw(Parser *parser, const char **text)
{
    vr_parser_push(parser, vr_parse_expression(parser));
    return VR_SYNTAX_THROW;
}

static VrSyntaxKind parse_assert(Parser *parser, const char **text)
{
    const char *start = parser->token->start;
    vr_parser_push(parser, vr_parse_expression(parser));
    if (!parser->failed)
        *text = g_string_chunk_insert_len(parser->tree->strings, start, parser->token[-1].end - start);
    if (vr_parser_accept(parser, ":") || vr_parser_accept(parser, ","))
        vr_parser_push(parser, vr_parse_expression(parser));
    return VR_SYNTAX_ASSERT;
}

static const struct {
    const char *keyword;
    VrSyntaxKind (*parse)(Parser *parser, const char **text);
    bool takes_label;
} statements[] = {
    {"if", parse_if},
    {"while", parse_while, true},
    {"for", parse_for, true},
    {"switch", parse_switch, true},
    {"try", parse_try},
    {"break", parse_jump},
    {"continue", parse_jump},
    {"return", parse_return},
    {"throw", parse_throw},
    {"assert", parse_assert},
    {"synchronized", parse_synchronized},
};

static VrSyntax *parse_simple_statement(Parser *parser, const char *label)
{
    const Token *token = parser->token;
    for (size_t i = 0; token->kind == TOKEN_KEYWORD && i < G_N_ELEMENTS(statements); i++) {
        if (!vr_parser_accept(parser, statements[i].keyword))
            continue;
        unsigned base = parser->stack->len;
        const char *text = statements[i].takes_label ? label : NULL;
        VrSyntaxKind kind = statements[i].parse(parser, &text);
        return vr_parser_node(parser, kind, token->at, text, base);
    }
    if (token_is(token, "do"))
        return vr_parser_fail(parser, token->at, "use \"while\"", "Groovy 2.4 has no \"do\" loop");
    if (token_is(token, "{") && !token->has_arrow)
        return label ? vr_parse_block(parser)
                     : vr_parser_fail(parser, token->at, "remove the braces, or put a name before them",
                                      "this block belongs to nothing");
    return vr_parse_command(parser);
}

static void parse_statement(Parser *parser, bool at_top)
{
    if (!vr_parser_descend(parser))
        return;
    const char *label = NULL;
    while (parser->token->kind == TOKEN_NAME && token_is(parser->token + 1, ":")) {
        label = parser->token->text;
        parser->token += 2;
    }
    if (token_is(parser->token, "@") && !vr_parser_at_class(parser)) {
        parse_annotated(parser, at_top);
    } else if (at_top && vr_parser_accept(parser, "import")) {
        vr_parser_push(parser, parse_import(parser));
    } else if (at_top && vr_parser_accept(parser, "package")) {
        vr_parser_push(parser, parse_dotted(parser, VR_SYNTAX_PACKAGE));
    } else if (vr_parser_at_declaration(parser) || vr_parser_at_class(parser)) {
        vr_parse_declaration(parser, at_top ? IN_FILE : IN_BLOCK, 0);
    } else {
        VrSyntax *statement = parse_simple_statement(parser, label);
        statement->flags |= label ? VR_SYNTAX_LABELLED : 0;
        vr_parser_push(parser, statement);
    }
    parser->nesting--;
}
