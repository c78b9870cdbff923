/* Classes, interfaces, traits, enums and annotations. */
#include "parser.h"

bool vr_parser_at_class(const Parser *parser)
{
    return token_in(parser->token, "class interface enum trait ") ||
           (token_is(parser->token, "@") && token_is(parser->token + 1, "interface"));
}

static bool at_constant(const Parser *parser)
{
    const Token *name = parser->token;
    return name->kind == TOKEN_NAME && strcmp(name->text, parser->class_name) != 0 &&
           (name[1].starts_line || token_in(name + 1, ", ; ( { } "));
}

/* A(1) is `static final A = new E(1)`. */
static VrSyntax *parse_constant(Parser *parser)
{
    const Token *name = vr_parser_take(parser);
    const char *type = parser->class_name;
    unsigned base = parser->stack->len;
    if (!parser->token->starts_line && vr_parser_accept(parser, "("))
        vr_parse_arguments(parser, ")");
    if (token_is(parser->token, "{"))
        vr_parser_push(parser, vr_parse_anonymous_class(parser, type));
    VrSyntax *value = vr_parser_node(parser, VR_SYNTAX_NEW, name->at, type, base);
    value->type = type;
    value->flags = VR_SYNTAX_ENUM;
    VrSyntax *constant =
        vr_parser_node(parser, VR_SYNTAX_DECLARE, name->at, name->text, vr_parser_push(parser, value));
    constant->flags =
        VR_SYNTAX_ENUM | VR_SYNTAX_FIELD | VR_SYNTAX_STATIC | VR_SYNTAX_FINAL | VR_SYNTAX_ACCESS;
    return constant;
}

static void parse_constants(Parser *parser)
{
    do {
        vr_parse_annotations(parser);
        if (!at_constant(parser))
            return;
        vr_parser_push(parser, parse_constant(parser));
    } while (vr_parser_accept(parser, ","));
}

/* The class's children so far are on the stack above @base. */
static VrSyntax *parse_members(Parser *parser, VrPosition at, const char *name, unsigned flags, unsigned base)
{
    const char *outer = parser->class_name;
    if (!vr_parser_descend(parser))
        return vr_parser_node(parser, VR_SYNTAX_CLASS, at, name, base);
    parser->class_name = name;
    vr_parser_expect(parser, "{");
    if (flags & VR_SYNTAX_ENUM)
        parse_constants(parser);
    while (parser->token->kind != TOKEN_END && !token_is(parser->token, "}")) {
        if (vr_parser_accept(parser, ";"))
            continue;
        vr_parse_declaration(parser, IN_CLASS, 0);
        if (!parser->token->starts_line && !token_in(parser->token, "; } "))
            vr_parser_expected(parser, "the end of the declaration");
    }
    vr_parser_expect(parser, "}");
    parser->class_name = outer;
    parser->nesting--;
    VrSyntax *class = vr_parser_node(parser, VR_SYNTAX_CLASS, at, name, base);
    class->flags = flags;
    return class;
}

VrSyntax *vr_parse_class(Parser *parser, unsigned flags)
{
    vr_parser_accept(parser, "@");
    const Token *word = vr_parser_take(parser);
    flags |= token_is(word, "interface") ? VR_SYNTAX_INTERFACE | VR_SYNTAX_ABSTRACT | VR_SYNTAX_STATIC
             : token_is(word, "trait")   ? VR_SYNTAX_TRAIT | VR_SYNTAX_ABSTRACT | VR_SYNTAX_STATIC
             : token_is(word, "enum")    ? VR_SYNTAX_ENUM | VR_SYNTAX_STATIC
                                         : 0;
    VrPosition at = parser->token->at;
    const char *name = vr_parser_name(parser);
    vr_parse_type_variables(parser);
    const char *parent =
        token_is(word, "class") && vr_parser_accept(parser, "extends") ? vr_parse_type(parser) : NULL;
    unsigned base = parser->stack->len;
    bool extends_several = flags & (VR_SYNTAX_INTERFACE | VR_SYNTAX_TRAIT);
    while ((extends_several && vr_parser_accept(parser, "extends")) ||
           vr_parser_accept(parser, "implements")) {
        do
            vr_parser_push(parser, vr_parse_type_node(parser));
        while (vr_parser_accept(parser, ","));
    }
    VrSyntax *class = parse_members(parser, at, name, flags, base);
    class->type = parent;
    return class;
}

VrSyntax *vr_parse_anonymous_class(Parser *parser, const char *type)
{
    VrSyntax *class = parse_members(parser, parser->token->at, "", VR_SYNTAX_ANONYMOUS, parser->stack->len);
    class->type = type;
    return class;
}
