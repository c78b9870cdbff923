#include "parser.h"

#define ASSIGNMENTS "= += -= *= /= %= **= <<= >>= >>>= &= |= ^= "

/* Loosest first. */
static const char *const binary_levels[] = {
    "|| ",
    "&& ",
    "| ",
    "^ ",
    "& ",
    "=~ ==~ ",
    "== != <=> === !== ",
    "< > <= >= in as instanceof ",
    "<< >> >>> .. ..< ",
    "+ - ",
    "* / % ",
};

static bool is_word(const Token *token)
{
    return token->kind == TOKEN_NAME || token->kind == TOKEN_KEYWORD;
}

/* A template's closing quote has no length. */
static bool opens_template(const Token *token)
{
    return token_is(token, "\"") && token->length;
}

static bool starts_operand(const Token *token)
{
    return token->kind == TOKEN_NAME || token->kind == TOKEN_NUMBER || token->kind == TOKEN_STRING ||
           opens_template(token) || token_in(token, "( [ { ! ~ true false null this super new ");
}

static bool continues_with(const Parser *parser, const char *text)
{
    return !parser->token->starts_line && token_is(parser->token, text);
}

static VrSyntax *parse_string(Parser *parser)
{
    const Token *token = vr_parser_take(parser);
    VrSyntax *string = vr_parser_leaf(parser, VR_SYNTAX_STRING, token->at, token->text);
    string->length = token->length;
    return string;
}

static VrSyntax *parse_closure(Parser *parser);

static VrSyntax *parse_template(Parser *parser)
{
    VrPosition at = vr_parser_take(parser)->at;
    unsigned base = parser->stack->len;
    while (parser->token->kind == TOKEN_STRING || token_is(parser->token, "${")) {
        if (parser->token->kind == TOKEN_STRING) {
            vr_parser_push(parser, parse_string(parser));
            continue;
        }
        if (parser->token->has_arrow) {
            vr_parser_push(parser, parse_closure(parser));
            continue;
        }
        const Token *open = vr_parser_take(parser);
        const VrSyntax *block = vr_parse_statements(parser, open->at);
        vr_parser_expect(parser, "}");
        bool is_expression = block->count == 1 && block->children[0]->kind < VR_SYNTAX_EMPTY;
        vr_parser_push(parser, is_expression ? block->children[0] : block);
    }
    vr_parser_expect(parser, "\"");
    return vr_parser_node(parser, VR_SYNTAX_TEMPLATE, at, NULL, base);
}

static VrSyntax *parse_closure(Parser *parser)
{
    const Token *open = vr_parser_take(parser);
    unsigned base =
        vr_parser_push(parser, open->has_arrow ? vr_parse_parameters(parser, "->")
                                               : vr_parser_leaf(parser, VR_SYNTAX_EMPTY, open->at, NULL));
    vr_parser_push(parser, vr_parse_statements(parser, open->at));
    vr_parser_expect(parser, "}");
    return vr_parser_node(parser, VR_SYNTAX_CLOSURE, open->at, NULL, base);
}

/* An item of a list, a map or a call's arguments. */
static VrSyntax *parse_item(Parser *parser, bool *is_entry)
{
    const Token *first = parser->token;
    if (vr_parser_accept(parser, "*")) {
        *is_entry = vr_parser_accept(parser, ":");
        return vr_parser_node(parser, VR_SYNTAX_SPREAD, first->at, NULL,
                              vr_parser_push(parser, vr_parse_expression(parser)));
    }
    bool is_label = is_word(first) && token_is(first + 1, ":");
    VrSyntax *key = is_label ? parse_string(parser) : vr_parse_expression(parser);
    *is_entry = continues_with(parser, ":");
    if (!*is_entry)
        return key;
    vr_parser_take(parser);
    unsigned base = vr_parser_push(parser, key);
    vr_parser_push(parser, vr_parse_expression(parser));
    return vr_parser_node(parser, VR_SYNTAX_ENTRY, first->at, vr_syntax_string(key), base);
}

/* Pushes the plain items, and gives a MAP of the entries, or NULL if there are none. */
static VrSyntax *parse_items(Parser *parser, const char *closer)
{
    g_autoptr(GPtrArray) entries = NULL;
    while (!closer || !token_is(parser->token, closer)) {
        bool is_entry;
        VrSyntax *item = parse_item(parser, &is_entry);
        if (is_entry && !entries)
            entries = g_ptr_array_new();
        g_ptr_array_add(is_entry ? entries : parser->stack, item);
        if (!continues_with(parser, ","))
            break;
        vr_parser_take(parser);
        /* Groovy 2.4 takes one comma too many between brackets. */
        if (closer && token_is(parser->token, ",") && !token_is(parser->token + 1, closer))
            vr_parser_take(parser);
    }
    if (closer && !vr_parser_accept(parser, closer))
        vr_parser_expected(parser, *closer == ')' ? "\",\" or \")\"" : "\",\" or \"]\"");
    if (!entries)
        return NULL;
    unsigned base = parser->stack->len;
    g_ptr_array_extend(parser->stack, entries, NULL, NULL);
    return vr_parser_node(parser, VR_SYNTAX_MAP, ((VrSyntax *)entries->pdata[0])->at, NULL, base);
}

static void refuse_repeats(Parser *parser, const VrSyntax *named)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < named->count; i++) {
        const VrSyntax *entry = named->children[i];
        if (entry->text && !g_hash_table_add(seen, (void *)entry->text))
            vr_parser_fail(parser, entry->at, "remove one of the two", "the argument \"%s\" is given twice",
                           entry->text);
    }
}

void vr_parse_arguments(Parser *parser, const char *closer)
{
    unsigned base = parser->stack->len;
    VrSyntax *named = parse_items(parser, closer);
    if (named) {
        refuse_repeats(parser, named);
        named->flags |= VR_SYNTAX_NAMED;
        g_ptr_array_insert(parser->stack, (int)base, named);
    }
}

static VrSyntax *parse_collection(Parser *parser)
{
    VrPosition at = vr_parser_take(parser)->at;
    if (vr_parser_accept(parser, ":")) {
        vr_parser_expect(parser, "]");
        return vr_parser_leaf(parser, VR_SYNTAX_MAP, at, NULL);
    }
    unsigned base = parser->stack->len;
    VrSyntax *map = parse_items(parser, "]");
    VrSyntax *list = vr_parser_node(parser, VR_SYNTAX_LIST, at, NULL, base);
    if (!map)
        return list;
    if (list->count)
        return vr_parser_fail(parser, list->children[0]->at, "give it a key",
                              "this map has an item with no key");
    map->at = at;
    return map;
}

static VrSyntax *parse_new(Parser *parser)
{
    vr_parser_take(parser);
    VrPosition at = parser->token->at;
    const char *class = vr_parse_type(parser);
    unsigned base = parser->stack->len;
    bool is_array = token_is(parser->token, "[");
    if (strchr(class, '['))
        return vr_parser_fail(parser, at, "write [a, b] as String[]",
                              "Groovy 2.4 needs the size of a new array");
    while (is_array && continues_with(parser, "[")) {
        vr_parser_take(parser);
        vr_parser_push(parser, vr_parse_expression(parser));
        vr_parser_expect(parser, "]");
    }
    if (!is_array) {
        vr_parser_expect(parser, "(");
        vr_parse_arguments(parser, ")");
    }
    if (!is_array && continues_with(parser, "{"))
        vr_parser_push(parser, vr_parse_anonymous_class(parser, class));
    VrSyntax *node = vr_parser_node(parser, VR_SYNTAX_NEW, at, class, base);
    node->type = class;
    node->flags = is_array ? VR_SYNTAX_ARRAY : 0;
    return node;
}

static VrSyntax *parse_group(Parser *parser)
{
    VrPosition at = vr_parser_take(parser)->at;
    VrSyntax *inner = vr_parse_expression(parser);
    bool is_assigned = token_is(parser->token, ")") && token_is(parser->token + 1, "=");
    if ((token_is(parser->token, ",") || is_assigned) && inner->kind == VR_SYNTAX_VARIABLE) {
        unsigned base = vr_parser_push(parser, inner);
        while (vr_parser_accept(parser, ",")) {
            VrPosition name_at = parser->token->at;
            vr_parser_push(parser,
                           vr_parser_leaf(parser, VR_SYNTAX_VARIABLE, name_at, vr_parser_name(parser)));
        }
        inner = vr_parser_node(parser, VR_SYNTAX_LIST, at, NULL, base);
        if (token_is(parser->token, ")") && !token_is(parser->token + 1, "="))
            vr_parser_fail(parser, at, "a list goes in [ ]", "names in parentheses can only be assigned to");
    }
    vr_parser_expect(parser, ")");
    inner->flags |= VR_SYNTAX_GROUPED;
    return inner;
}

/* `int` or `String[]`, as a value. */
static bool at_class_literal(const Token *token)
{
    return token_in(token, PRIMITIVES) || (token->kind == TOKEN_NAME && g_ascii_isupper(*token->text) &&
                                           token_is(token + 1, "[") && token_is(token + 2, "]"));
}

static VrSyntax *parse_primary(Parser *parser)
{
    const Token *token = parser->token;
    if (at_class_literal(token)) {
        VrSyntax *class = vr_parser_leaf(parser, VR_SYNTAX_VARIABLE, token->at, vr_parse_type(parser));
        class->type = class->text;
        return class;
    }
    if (token->kind == TOKEN_NAME || token_in(token, "this super "))
        return vr_parser_leaf(parser, VR_SYNTAX_VARIABLE, token->at, vr_parser_take(parser)->text);
    if (token->kind == TOKEN_STRING)
        return parse_string(parser);
    if (token->kind == TOKEN_NUMBER)
        return vr_parser_leaf(parser, VR_SYNTAX_NUMBER, token->at, vr_parser_take(parser)->text);
    if (token_is(token, "true") || token_is(token, "false"))
        return vr_parser_leaf(parser, VR_SYNTAX_BOOLEAN, token->at, vr_parser_take(parser)->text);
    if (vr_parser_accept(parser, "null"))
        return vr_parser_leaf(parser, VR_SYNTAX_NULL, token->at, NULL);
    if (opens_template(token))
        return parse_template(parser);
    if (token_is(token, "("))
        return parse_group(parser);
    if (token_is(token, "["))
        return parse_collection(parser);
    if (token_is(token, "{"))
        return parse_closure(parser);
    if (token_is(token, "@") && parser->in_annotation)
        return vr_parse_annotation(parser);
    if (token_is(token, "new"))
        return parse_new(parser);
    return vr_parser_expected(parser, "a value");
}

static VrSyntax *parse_member(Parser *parser, VrSyntax *object, const char *dot)
{
    const Token *name = parser->token;
    unsigned base = vr_parser_push(parser, object);
    const char *text = NULL;
    if (is_word(name) || name->kind == TOKEN_STRING)
        text = vr_parser_take(parser)->text;
    else if (dot[1] != '&' && (opens_template(name) || (token_is(name, "(") && name[1].kind != TOKEN_NAME)))
        vr_parser_push(parser, parse_primary(parser));
    else
        vr_parser_expected(parser, "the name of a property or method");
    VrSyntax *member =
        vr_parser_node(parser, dot[1] == '&' ? VR_SYNTAX_POINTER : VR_SYNTAX_PROPERTY, name->at, text, base);
    member->flags = *dot == '?' ? VR_SYNTAX_SAFE : *dot == '*' ? VR_SYNTAX_EACH : 0;
    member->flags |= dot[1] == '@' ? VR_SYNTAX_DIRECT : 0;
    return member;
}

static bool is_bare(const VrSyntax *node, VrSyntaxKind kind)
{
    return node->kind == kind && !(node->flags & VR_SYNTAX_GROUPED);
}

/* Makes a call of @callee with the arguments that follow. */
static VrSyntax *parse_call(Parser *parser, VrSyntax *callee, bool is_command)
{
    bool is_template = is_bare(callee, VR_SYNTAX_TEMPLATE);
    bool is_function =
        is_bare(callee, VR_SYNTAX_VARIABLE) || is_bare(callee, VR_SYNTAX_STRING) || is_template;
    bool is_method = is_bare(callee, VR_SYNTAX_PROPERTY) && !(callee->flags & VR_SYNTAX_DIRECT);
    bool is_computed = is_template || (is_method && !callee->text);

    unsigned base = parser->stack->len;
    if (!is_function)
        vr_parser_push(parser, is_method ? callee->children[0] : callee);
    if (is_computed)
        vr_parser_push(parser, is_method ? callee->children[1] : callee);
    if (is_command)
        vr_parse_arguments(parser, NULL);
    else if (vr_parser_accept(parser, "("))
        vr_parse_arguments(parser, ")");
    while (!is_command && token_is(parser->token, "{"))
        vr_parser_push(parser, parse_closure(parser));
    VrSyntax *call = vr_parser_node(parser, is_function ? VR_SYNTAX_CALL : VR_SYNTAX_METHOD, callee->at,
                                    is_computed                ? ""
                                    : is_function || is_method ? callee->text
                                                               : "call",
                                    base);
    call->flags = (is_method ? callee->flags : 0) | (is_computed ? VR_SYNTAX_COMPUTED : 0);
    return call;
}

static VrSyntax *parse_index(Parser *parser, VrSyntax *object)
{
    VrPosition at = parser->token->at;
    unsigned base = vr_parser_push(parser, object);
    const VrSyntax *items = parse_collection(parser);
    if (items->kind != VR_SYNTAX_LIST || (!items->count && !token_is(parser->token, "=")))
        vr_parser_fail(parser, at, "to pass a list or a map, put it in parentheses",
                       "this is read as an index");
    bool is_single = items->count == 1 && items->children[0]->kind != VR_SYNTAX_SPREAD;
    vr_parser_push(parser, is_single ? items->children[0] : items);
    return vr_parser_node(parser, VR_SYNTAX_INDEX, at, NULL, base);
}

static VrSyntax *parse_path(Parser *parser, VrSyntax *left)
{
    for (;;) {
        const Token *token = parser->token;
        bool is_name = is_bare(left, VR_SYNTAX_VARIABLE) || is_bare(left, VR_SYNTAX_PROPERTY);
        if (token->kind != TOKEN_SYMBOL)
            return left;
        if (token_in(token, ". ?. *. .& .@ "))
            left = parse_member(parser, left, vr_parser_take(parser)->text);
        else if (continues_with(parser, "(") || (token_is(token, "{") && (is_name || !token->starts_line)))
            left = parse_call(parser, left, false);
        else if (continues_with(parser, "["))
            left = parse_index(parser, left);
        else
            return left;
    }
}

static void require_target(Parser *parser, const VrSyntax *target)
{
    bool is_variable = target->kind == VR_SYNTAX_VARIABLE && !word_in(target->text, "this super ");
    if (!is_variable && target->kind != VR_SYNTAX_PROPERTY && target->kind != VR_SYNTAX_INDEX)
        vr_parser_fail(parser, target->at, "use == to compare, and \"name: value\" for a named argument",
                       "only a variable, a property or an index can be assigned to");
}

static VrSyntax *make_increment(Parser *parser, const Token *sign, const VrSyntax *target)
{
    require_target(parser, target);
    return vr_parser_node(parser, VR_SYNTAX_INCREMENT, sign->at, sign->text, vr_parser_push(parser, target));
}

static bool at_cast(const Parser *parser)
{
    bool is_class = false;
    const Token *end =
        token_is(parser->token, "(") ? vr_parser_skip_type(parser->token + 1, &is_class) : NULL;
    if (!end || !is_class || !token_is(end, ")") || end[1].starts_line)
        return false;
    return starts_operand(end + 1) || (parser->token[1].kind == TOKEN_KEYWORD && token_in(end + 1, "+ - "));
}

static VrSyntax *parse_signed(Parser *parser);

/* What binds tighter than "**". */
static VrSyntax *parse_operand(Parser *parser)
{
    const Token *token = parser->token;
    if (!vr_parser_descend(parser))
        return vr_parser_expected(parser, "a value");
    VrSyntax *node;
    if (token_in(token, "! ~ - + ")) {
        vr_parser_take(parser);
        const VrSyntax *operand = strchr("!~", *token->text) ? parse_operand(parser) : parse_signed(parser);
        if (*token->text == '-' && is_bare(operand, VR_SYNTAX_NUMBER) && *operand->text != '-') {
            g_autofree char *negative = g_strconcat("-", operand->text, NULL);
            node = vr_parser_leaf(parser, VR_SYNTAX_NUMBER, token->at,
                                  g_string_chunk_insert(parser->tree->strings, negative));
        } else {
            node = vr_parser_node(parser, VR_SYNTAX_UNARY, token->at, token->text,
                                  vr_parser_push(parser, operand));
        }
    } else if (token_in(token, "++ -- ")) {
        vr_parser_take(parser);
        node = make_increment(parser, token, parse_operand(parser));
    } else if (at_cast(parser)) {
        vr_parser_take(parser);
        const char *type = vr_parse_type(parser);
        vr_parser_take(parser);
        node = vr_parser_node(parser, VR_SYNTAX_CAST, token->at, "(",
                              vr_parser_push(parser, parse_operand(parser)));
        node->type = type;
    } else {
        node = parse_path(parser, parse_primary(parser));
        if (continues_with(parser, "++") || continues_with(parser, "--")) {
            node = make_increment(parser, vr_parser_take(parser), node);
            node->flags |= VR_SYNTAX_POSTFIX;
        }
    }
    parser->nesting--;
    return node;
}

static VrSyntax *make_binary(Parser *parser, VrSyntaxKind kind, const Token *sign, const VrSyntax *left,
                             const VrSyntax *right)
{
    unsigned base = vr_parser_push(parser, left);
    vr_parser_push(parser, right);
    return vr_parser_node(parser, kind, sign->at, sign->text, base);
}

static VrSyntax *parse_signed(Parser *parser)
{
    VrSyntax *left = parse_operand(parser);
    while (continues_with(parser, "**")) {
        const Token *power = vr_parser_take(parser);
        left = make_binary(parser, VR_SYNTAX_BINARY, power, left, parse_operand(parser));
    }
    return left;
}

static int level_of(const Token *token)
{
    if (token->starts_line || strchr(",)]}:;", *token->text))
        return -1;
    for (int level = 0; level < (int)G_N_ELEMENTS(binary_levels); level++)
        if (token_in(token, binary_levels[level]))
            return level;
    return -1;
}

static VrSyntax *parse_binary(Parser *parser, int least)
{
    VrSyntax *left = parse_signed(parser);
    for (int level; (level = level_of(parser->token)) >= least;) {
        const Token *token = vr_parser_take(parser);
        if (token_in(token, "=== !== "))
            return vr_parser_fail(parser, token->at, "use == or !=", "Groovy 2.4 has no \"%s\"", token->text);
        if (token_in(token, "as instanceof ")) {
            left =
                vr_parser_node(parser, VR_SYNTAX_CAST, token->at, token->text, vr_parser_push(parser, left));
            left->type = vr_parse_type(parser);
        } else {
            left = make_binary(parser, VR_SYNTAX_BINARY, token, left, parse_binary(parser, level + 1));
        }
    }
    return left;
}

static VrSyntax *parse_conditional(Parser *parser)
{
    VrSyntax *left = parse_binary(parser, 0);
    const Token *token = parser->token;
    if (!token_in(token, "? ?: ") || !vr_parser_descend(parser))
        return left;
    vr_parser_take(parser);
    unsigned base = vr_parser_push(parser, left);
    bool is_ternary = token_is(token, "?");
    if (is_ternary) {
        vr_parser_push(parser, vr_parse_expression(parser));
        vr_parser_expect(parser, ":");
    }
    vr_parser_push(parser, parse_conditional(parser));
    parser->nesting--;
    return vr_parser_node(parser, is_ternary ? VR_SYNTAX_TERNARY : VR_SYNTAX_BINARY, token->at,
                          is_ternary ? NULL : token->text, base);
}

VrSyntax *vr_parse_expression(Parser *parser)
{
    VrSyntax *target = parse_conditional(parser);
    const Token *token = parser->token;
    if (token->starts_line || !token_in(token, ASSIGNMENTS) || !vr_parser_descend(parser))
        return target;
    vr_parser_take(parser);
    if (target->kind == VR_SYNTAX_LIST && target->flags & VR_SYNTAX_GROUPED && token_is(token, "=")) {
        for (unsigned i = 0; i < target->count; i++)
            require_target(parser, target->children[i]);
    } else {
        require_target(parser, target);
    }
    const VrSyntax *value = vr_parse_command(parser);
    parser->nesting--;
    return make_binary(parser, VR_SYNTAX_ASSIGN, token, target, value);
}

static bool at_argument(const Parser *parser)
{
    const Token *token = parser->token;
    return !token->starts_line && (starts_operand(token) || (is_word(token) && token_is(token + 1, ":")));
}

VrSyntax *vr_parse_command(Parser *parser)
{
    VrSyntax *head = vr_parse_expression(parser);
    if (!at_argument(parser))
        return head;
    if (is_bare(head, VR_SYNTAX_VARIABLE) || is_bare(head, VR_SYNTAX_PROPERTY))
        head = parse_call(parser, head, true);
    else if (!is_bare(head, VR_SYNTAX_CALL) && !is_bare(head, VR_SYNTAX_METHOD))
        return head;

    /* In a chain, `a b c d` is a(b).c(d). */
    while (!parser->token->starts_line && parser->token->kind == TOKEN_NAME) {
        head = parse_path(parser, parse_member(parser, head, "."));
        if (is_bare(head, VR_SYNTAX_PROPERTY) && at_argument(parser))
            head = parse_call(parser, head, true);
    }
    return head;
}
