/* parser.h: what the parser's files share. It descends with bounded lookahead and never backs up.
 *
 * The first error moves it to the end of the tokens, where every rule gives up at once with a placeholder,
 * so no rule checks for failure. A node's children are pushed on a stack, and taken off as it is made. */
#pragma once

#include "lexer.h"
#include "tree.h"

#define PRIMITIVES "boolean byte char double float int long short void "

typedef struct {
    VrSyntaxTree *tree;
    const Token *token, *end;
    GPtrArray *stack;
    GPtrArray *diagnostics;
    unsigned nesting;
    bool failed, in_annotation;
    GPtrArray *type_variables; /* the T of each <T> around here, which stands for Object */
    const char *class_name;    /* of the class around here */
} Parser;

/* These give the placeholder. */
VrSyntax *vr_parser_fail(Parser *parser, VrPosition at, const char *suggestion, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
VrSyntax *vr_parser_expected(Parser *parser, const char *what);

const Token *vr_parser_take(Parser *parser);
bool vr_parser_accept(Parser *parser, const char *text);
void vr_parser_expect(Parser *parser, const char *text);
const char *vr_parser_name(Parser *parser);
/* False if it is nested too deep. If true, the caller decrements @nesting later. */
bool vr_parser_descend(Parser *parser);

/* Gives the height of the stack before the push. */
unsigned vr_parser_push(Parser *parser, const VrSyntax *child);
/* Its children are what is on the stack above @base. */
VrSyntax *vr_parser_node(Parser *parser, VrSyntaxKind kind, VrPosition at, const char *text, unsigned base);
VrSyntax *vr_parser_leaf(Parser *parser, VrSyntaxKind kind, VrPosition at, const char *text);

/* The token after the type that starts at @token, or NULL. @is_class says if its name is written like one. */
const Token *vr_parser_skip_type(const Token *token, bool *is_class);
const char *vr_parse_type(Parser *parser);

VrSyntax *vr_parse_expression(Parser *parser);
VrSyntax *vr_parse_command(Parser *parser); /* an expression, or a call without parentheses */
/* Pushes those up to @closer, and takes that. NULL is for a call without parentheses. */
void vr_parse_arguments(Parser *parser, const char *closer);
VrSyntax *vr_parse_block(Parser *parser);
/* Statements up to a "}", which it does not take. */
VrSyntax *vr_parse_statements(Parser *parser, VrPosition at);
VrSyntax *vr_parse_file(Parser *parser);

/* parse_declaration.c */
typedef enum {
    IN_BLOCK,
    IN_FILE,
    IN_CLASS,
} Level;

bool vr_parser_at_declaration(const Parser *parser);
/* Takes the modifiers and the type before a variable's name. NULL if there is no type. */
const char *vr_parse_declared_type(Parser *parser);
VrSyntax *vr_parse_variable(Parser *parser, const char *type, VrSyntax *(*parse_value)(Parser *parser));
VrSyntax *vr_parse_parameters(Parser *parser, const char *closer);
VrSyntax *vr_parse_annotation(Parser *parser);
unsigned vr_parse_annotations(Parser *parser); /* pushes them, but for those that it gives as flags */
void vr_parse_type_variables(Parser *parser);
VrSyntax *vr_parse_type_node(Parser *parser);
/* Pushes variables, a function or a class, with their annotations. */
void vr_parse_declaration(Parser *parser, Level level, unsigned flags);

/* parse_class.c */
bool vr_parser_at_class(const Parser *parser);
VrSyntax *vr_parse_class(Parser *parser, unsigned flags);
VrSyntax *vr_parse_anonymous_class(Parser *parser, const char *type);
