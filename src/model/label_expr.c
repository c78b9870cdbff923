#include "varroa/model/label_expr.h"

#include <string.h>

typedef enum {
    ANY,
    ATOM,
    NOT,
    AND,
    OR,
    IMPLIES,
    IFF
} Operator;

struct VrLabelExpr {
    Operator operator;
    char *atom;
    VrLabelExpr *left, *right;
};

typedef struct {
    const char *text, *at;
    unsigned depth;
    GError **error;
} Parser;

/* Loosest first. */
static const struct {
    const char *token;
    Operator operator;
    bool chains;
} binary_levels[] = {{"<->", IFF, true}, {"->", IMPLIES, false}, {"||", OR, true}, {"&&", AND, true}};

static VrLabelExpr *parse_level(Parser *parser, size_t level);

void vr_label_expr_free(VrLabelExpr *expr)
{
    if (!expr)
        return;
    vr_label_expr_free(expr->left);
    vr_label_expr_free(expr->right);
    g_free(expr->atom);
    g_free(expr);
}

static VrLabelExpr *expr_new(VrLabelExpr parts)
{
    return g_memdup2(&parts, sizeof parts);
}

static VrLabelExpr *expected(Parser *parser, const char *what)
{
    vr_fail(parser->error, VR_ERROR_INVALID, "expected %s at column %ld of the label expression", what,
            g_utf8_pointer_to_offset(parser->text, parser->at) + 1);
    return NULL;
}

static bool take(Parser *parser, const char *token)
{
    parser->at += strspn(parser->at, " \t");
    bool found = g_str_has_prefix(parser->at, token);
    parser->at += found ? strlen(token) : 0;
    return found;
}

static VrLabelExpr *parse_quoted(Parser *parser)
{
    static const char escapes[] = "btnfr\"'\\", meanings[] = "\b\t\n\f\r\"'\\";
    g_autoptr(GString) atom = g_string_new(NULL);
    for (; *parser->at != '"'; parser->at++) {
        if (!*parser->at)
            return expected(parser, "a closing quote");
        if (*parser->at != '\\') {
            g_string_append_c(atom, *parser->at);
            continue;
        }
        const char *escape = parser->at[1] ? strchr(escapes, parser->at[1]) : NULL;
        if (!escape)
            return expected(parser, "one of \\b \\t \\n \\f \\r \\\" \\' \\\\");
        g_string_append_c(atom, meanings[escape - escapes]);
        parser->at++;
    }
    parser->at++;
    return expr_new((VrLabelExpr){.operator= ATOM, .atom = g_strdup(atom->str)});
}

static VrLabelExpr *parse_operand(Parser *parser)
{
    if (take(parser, "(")) {
        if (++parser->depth > VR_LABEL_EXPR_MAX_DEPTH)
            return expected(parser, "at most " G_STRINGIFY(VR_LABEL_EXPR_MAX_DEPTH) " nested parentheses");
        g_autoptr(VrLabelExpr) inner = parse_level(parser, 0);
        parser->depth--;
        return !inner || take(parser, ")") ? g_steal_pointer(&inner) : expected(parser, "\")\"");
    }
    if (take(parser, "\""))
        return parse_quoted(parser);

    const char *start = parser->at;
    while (*parser->at && !strchr("&|!<>()\"' \t", *parser->at) && !g_str_has_prefix(parser->at, "->"))
        parser->at++;
    if (parser->at == start)
        return expected(parser, "a label");
    return expr_new((VrLabelExpr){.operator= ATOM, .atom = g_strndup(start, (gsize)(parser->at - start))});
}

static VrLabelExpr *parse_level(Parser *parser, size_t level)
{
    if (level == G_N_ELEMENTS(binary_levels)) {
        bool negated = take(parser, "!");
        VrLabelExpr *operand = parse_operand(parser);
        return operand && negated ? expr_new((VrLabelExpr){.operator= NOT, .left = operand}) : operand;
    }
    g_autoptr(VrLabelExpr) left = parse_level(parser, level + 1);
    for (bool more = true; left && more && take(parser, binary_levels[level].token);
         more = binary_levels[level].chains) {
        VrLabelExpr *right = parse_level(parser, level + 1);
        if (!right)
            return NULL;
        left =
            expr_new((VrLabelExpr){.operator= binary_levels[level].operator, .left = left, .right = right});
    }
    return g_steal_pointer(&left);
}

VrLabelExpr *vr_label_expr_parse(const char *text, GError **error)
{
    if (strlen(text) > VR_LABEL_EXPR_MAX_BYTES) {
        vr_fail(error, VR_ERROR_INVALID, "the label expression is longer than the limit of %d bytes",
                VR_LABEL_EXPR_MAX_BYTES);
        return NULL;
    }
    if (!text[strspn(text, " \t")])
        return expr_new((VrLabelExpr){.operator= ANY});

    Parser parser = {.text = text, .at = text, .error = error};
    g_autoptr(VrLabelExpr) expr = parse_level(&parser, 0);
    parser.at += strspn(parser.at, " \t");
    if (expr && *parser.at)
        return expected(&parser, g_str_has_prefix(parser.at, "->") ? "parentheses around one \"->\""
                                                                   : "&&, || or the end");
    return g_steal_pointer(&expr);
}

bool vr_label_expr_matches(const VrLabelExpr *expr, VrHasLabel has_label, const void *node)
{
    bool left = expr->left && vr_label_expr_matches(expr->left, has_label, node);
    bool right = expr->right && vr_label_expr_matches(expr->right, has_label, node);
    switch (expr->operator) {
    case ANY:
        return true;
    case ATOM:
        return has_label(node, expr->atom);
    case NOT:
        return !left;
    case AND:
        return left && right;
    case OR:
        return left || right;
    case IMPLIES:
        return !left || right;
    case IFF:
        return left == right;
    }
    return false;
}
