/* Variables and functions, with their modifiers and annotations. */
#include "parser.h"
#include "varroa/base/text.h"

#define MAX_TYPE_VARIABLES 32

static const struct {
    const char *word;
    unsigned flags;
} modifiers[] = {
    {"def"},
    {"final", VR_SYNTAX_FINAL},
    {"static", VR_SYNTAX_STATIC},
    {"public", VR_SYNTAX_ACCESS},
    {"protected", VR_SYNTAX_ACCESS},
    {"private", VR_SYNTAX_ACCESS | VR_SYNTAX_PRIVATE},
    {"abstract", VR_SYNTAX_ABSTRACT},
    {"transient"},
    {"volatile"},
    {"synchronized"},
};

static const unsigned *modifier_of(const Token *token)
{
    for (size_t i = 0; token->kind == TOKEN_KEYWORD && i < G_N_ELEMENTS(modifiers); i++)
        if (token_is(token, modifiers[i].word))
            return &modifiers[i].flags;
    return NULL;
}

bool vr_parser_at_declaration(const Parser *parser)
{
    if (modifier_of(parser->token))
        return !token_is(parser->token, "synchronized") || !token_is(parser->token + 1, "(");
    bool is_class;
    const Token *end = vr_parser_skip_type(parser->token, &is_class);
    return end && end->kind == TOKEN_NAME && !end->starts_line &&
           (is_class ? !token_is(end + 1, ":") : token_is(end + 1, "="));
}

VrSyntax *vr_parse_annotation(Parser *parser)
{
    vr_parser_take(parser);
    VrPosition at = parser->token->at;
    const char *name = vr_parse_type(parser);
    unsigned base = parser->stack->len;
    bool outer = parser->in_annotation;
    parser->in_annotation = true;
    if (!parser->token->starts_line && vr_parser_accept(parser, "("))
        vr_parse_arguments(parser, ")");
    parser->in_annotation = outer;
    return vr_parser_node(parser, VR_SYNTAX_ANNOTATION, at, name, base);
}

unsigned vr_parse_annotations(Parser *parser)
{
    unsigned flags = 0;
    while (token_is(parser->token, "@") && !vr_parser_at_class(parser)) {
        VrSyntax *annotation = vr_parse_annotation(parser);
        const char *name = annotation->text;
        if (word_in(name, "Field groovy.transform.Field "))
            flags |= VR_SYNTAX_FIELD;
        else if (word_in(name, "NonCPS com.cloudbees.groovy.cps.NonCPS "))
            flags |= VR_SYNTAX_NON_CPS;
        else
            vr_parser_push(parser, annotation);
    }
    return flags;
}

static unsigned parse_modifiers(Parser *parser)
{
    unsigned flags = vr_parse_annotations(parser);
    for (const unsigned *more; (more = modifier_of(parser->token));) {
        vr_parser_take(parser);
        flags |= *more | vr_parse_annotations(parser);
    }
    return flags;
}

void vr_parse_type_variables(Parser *parser)
{
    if (!token_is(parser->token, "<"))
        return;
    int open = 0;
    do {
        const Token *token = vr_parser_take(parser);
        if (token_in(token, "< > >> >>> "))
            open += *token->text == '<' ? 1 : -(int)token->length;
        if (open == 1 && token_in(token, "< , "))
            g_ptr_array_add(parser->type_variables, (void *)vr_parser_name(parser));
        if (token->kind == TOKEN_END || token_in(token, "{ ( "))
            vr_parser_fail(parser, token->at, NULL, "a list of type parameters has no closing \">\"");
        if (parser->type_variables->len > MAX_TYPE_VARIABLES)
            vr_parser_fail(parser, token->at, NULL, "there are more than %d type parameters",
                           MAX_TYPE_VARIABLES);
    } while (open > 0 && !parser->failed);
}

VrSyntax *vr_parse_type_node(Parser *parser)
{
    VrSyntax *node = vr_parser_leaf(parser, VR_SYNTAX_TYPE, parser->token->at, NULL);
    node->type = vr_parse_type(parser);
    return node;
}

static bool at_function(const Token *name)
{
    return (name->kind == TOKEN_NAME || name->kind == TOKEN_STRING) && token_is(name + 1, "(") &&
           !name[1].starts_line;
}

static const char *parse_optional_type(Parser *parser)
{
    bool is_class;
    const Token *end = vr_parser_skip_type(parser->token, &is_class);
    bool is_typed =
        end && !end->starts_line && (end->kind == TOKEN_NAME || at_function(end) || token_is(end, "..."));
    const char *type = is_typed ? vr_parse_type(parser) : NULL;
    if (!vr_parser_accept(parser, "..."))
        return type;
    g_autofree char *array = g_strconcat(type ? type : "Object", "[]", NULL);
    return g_string_chunk_insert(parser->tree->strings, array);
}

/* No annotation of a parameter or a loop's variable changes what runs. */
const char *vr_parse_declared_type(Parser *parser)
{
    unsigned base = parser->stack->len;
    if (vr_parser_descend(parser)) {
        parse_modifiers(parser);
        parser->nesting--;
    }
    g_ptr_array_set_size(parser->stack, (int)base);
    return parse_optional_type(parser);
}

VrSyntax *vr_parse_variable(Parser *parser, const char *type, VrSyntax *(*parse_value)(Parser *parser))
{
    VrPosition at = parser->token->at;
    const char *name = vr_parser_name(parser);
    unsigned base = parser->stack->len;
    if (parse_value && vr_parser_accept(parser, "="))
        vr_parser_push(parser, parse_value(parser));
    VrSyntax *variable = vr_parser_node(parser, VR_SYNTAX_DECLARE, at, name, base);
    variable->type = type;
    return variable;
}

VrSyntax *vr_parse_parameters(Parser *parser, const char *closer)
{
    VrPosition at = parser->token->at;
    unsigned base = parser->stack->len;
    for (bool more = !token_is(parser->token, closer); more; more = vr_parser_accept(parser, ","))
        vr_parser_push(parser,
                       vr_parse_variable(parser, vr_parse_declared_type(parser), vr_parse_expression));
    vr_parser_expect(parser, closer);
    return vr_parser_node(parser, VR_SYNTAX_PARAMETERS, at, NULL, base);
}

/* A first statement of this() or super() runs before the fields have their values, so it leaves the body. */
static void push_constructor_body(Parser *parser, VrSyntax *body)
{
    const VrSyntax *first = body->count ? body->children[0] : NULL;
    vr_parser_push(parser, body);
    if (!first || (!vr_syntax_is_call(first, "this") && !vr_syntax_is_call(first, "super")))
        return;
    body->children[0] = vr_parser_leaf(parser, VR_SYNTAX_EMPTY, first->at, NULL);
    vr_parser_push(parser, first);
}

static VrSyntax *parse_function(Parser *parser, Level level, const char *type, unsigned flags)
{
    const Token *name = vr_parser_take(parser);
    if (level == IN_BLOCK)
        return vr_parser_fail(parser, name->at, "move it to the top level of the file, or use a closure",
                              "the function \"%s\" is defined inside a block", name->text);
    vr_parser_take(parser);
    unsigned base = vr_parser_push(parser, vr_parse_parameters(parser, ")"));
    for (bool more = vr_parser_accept(parser, "throws"); more; more = vr_parser_accept(parser, ","))
        vr_parse_type(parser);
    if (level == IN_CLASS && vr_parser_accept(parser, "default"))
        vr_parse_expression(parser); /* of an annotation's member, which only reflection could read */
    if (flags & VR_SYNTAX_CONSTRUCTOR) {
        push_constructor_body(parser, vr_parse_block(parser));
    } else if (level == IN_CLASS && !token_is(parser->token, "{")) {
        flags |= VR_SYNTAX_ABSTRACT;
        vr_parser_push(parser, vr_parser_leaf(parser, VR_SYNTAX_BLOCK, name->at, NULL));
    } else {
        vr_parser_push(parser, vr_parse_block(parser));
    }
    VrSyntax *function = vr_parser_node(parser, VR_SYNTAX_FUNCTION, name->at, name->text, base);
    function->type = type;
    function->flags = flags & ~VR_SYNTAX_FIELD;
    return function;
}

static VrSyntax *parse_destructuring(Parser *parser)
{
    VrPosition at = vr_parser_take(parser)->at;
    unsigned base = parser->stack->len;
    do
        vr_parser_push(parser, vr_parse_variable(parser, vr_parse_declared_type(parser), NULL));
    while (vr_parser_accept(parser, ","));
    vr_parser_expect(parser, ")");
    vr_parser_expect(parser, "=");
    VrSyntax *value = vr_parse_command(parser);
    g_ptr_array_insert(parser->stack, (int)base, value);
    return vr_parser_node(parser, VR_SYNTAX_DESTRUCTURE, at, NULL, base);
}

static void parse_typed(Parser *parser, Level level, unsigned flags)
{
    const char *type = parse_optional_type(parser);
    const Token *name = parser->token;
    if (at_function(name)) {
        bool constructs = level == IN_CLASS && !type && vr_str_equal(name->text, parser->class_name);
        vr_parser_push(parser,
                       parse_function(parser, level, type, flags | (constructs ? VR_SYNTAX_CONSTRUCTOR : 0)));
    } else if (token_is(name, "(") && level != IN_CLASS) {
        vr_parser_push(parser, parse_destructuring(parser));
    } else {
        do {
            VrSyntax *variable = vr_parse_variable(parser, type, vr_parse_command);
            variable->flags = flags | (level == IN_CLASS ? VR_SYNTAX_FIELD : 0);
            vr_parser_push(parser, variable);
        } while (vr_parser_accept(parser, ","));
    }
}

void vr_parse_declaration(Parser *parser, Level level, unsigned flags)
{
    unsigned type_variables = parser->type_variables->len;
    flags |= parse_modifiers(parser);
    vr_parse_type_variables(parser);
    if (vr_parser_at_class(parser) && level == IN_BLOCK) {
        vr_parser_fail(parser, parser->token->at, "move it to the top level of the file",
                       "a class cannot be defined inside a block");
    } else if (vr_parser_at_class(parser)) {
        vr_parser_push(parser, vr_parse_class(parser, flags));
    } else if (level == IN_CLASS && token_is(parser->token, "{")) {
        VrSyntax *initializer = vr_parse_block(parser);
        initializer->flags = flags & VR_SYNTAX_STATIC;
        vr_parser_push(parser, initializer);
    } else {
        parse_typed(parser, level, flags);
    }
    g_ptr_array_set_size(parser->type_variables, (int)type_variables);
}
