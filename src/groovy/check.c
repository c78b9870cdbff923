#include "checker.h"
#include "groovy/syntax/lexer.h"

void vr_check_mark(VrCheck *check, const char *name, NameFlag flag)
{
    g_hash_table_insert(check->names, (void *)name,
                        GUINT_TO_POINTER(GPOINTER_TO_UINT(g_hash_table_lookup(check->names, name)) | flag));
}

void vr_check_refuse(VrCheck *check, const VrSyntax *node, const char *what, const char *name,
                     GPtrArray *choices)
{
    g_autoptr(GPtrArray) list = choices ? choices : g_ptr_array_new();
    g_ptr_array_add(list, NULL);
    g_autofree char *suggestion =
        vr_diagnostic_suggest(name, (const char *const *)list->pdata, VR_ADVICE_JENKINS_CELL);
    vr_diagnostics_add(check->diagnostics, VR_SEVERITY_ERROR, node->at, suggestion,
                       "the %s \"%.200s\" is not supported", what, name);
    check->refusals++;
}

#define complain(check, node, ...)                                                                           \
    (vr_diagnostics_add((check)->diagnostics, VR_SEVERITY_ERROR, (node)->at, __VA_ARGS__),                   \
     (void)(check)->refusals++)

static void note_value(VrCheck *check, const char *name, bool is_key, const VrSyntax *value)
{
    if (name && value->kind == VR_SYNTAX_CALL && is_listed(check->host->loaders, value->text))
        vr_check_mark(check, name, NAME_LOADED);
    if (name && is_key && (value->kind == VR_SYNTAX_CLOSURE || value->kind == VR_SYNTAX_POINTER))
        vr_check_mark(check, name, NAME_CALLABLE);
}

static bool gather(const VrSyntax *node, void *data)
{
    VrCheck *check = data;
    if (node->kind == VR_SYNTAX_FUNCTION) {
        vr_check_mark(check, node->text, NAME_FUNCTION);
    } else if (node->kind == VR_SYNTAX_IMPORT) {
        vr_check_import(check, node);
    } else if (node->kind == VR_SYNTAX_ENTRY) {
        note_value(check, node->text, true, node->children[1]);
    } else if (node->kind == VR_SYNTAX_DECLARE) {
        if (node->flags & VR_SYNTAX_FIELD)
            vr_check_mark(check, node->text, NAME_GLOBAL);
        if (node->count)
            note_value(check, node->text, false, node->children[0]);
    } else if (node->kind == VR_SYNTAX_ASSIGN) {
        const VrSyntax *target = node->children[0];
        for (unsigned i = 0; target->kind == VR_SYNTAX_LIST && i < target->count; i++)
            if (target->children[i]->kind == VR_SYNTAX_VARIABLE)
                vr_check_mark(check, target->children[i]->text, NAME_GLOBAL);
        if (target->kind == VR_SYNTAX_VARIABLE)
            vr_check_mark(check, target->text,
                          NAME_GLOBAL | (node->children[1]->kind == VR_SYNTAX_CLOSURE ? NAME_CALLABLE : 0));
        note_value(check, target->text, target->kind == VR_SYNTAX_PROPERTY, node->children[1]);
    }
    return true;
}

static int count_declared(VrCheck *check, const char *name, int change)
{
    int count = GPOINTER_TO_INT(g_hash_table_lookup(check->declared, name)) + change;
    if (count)
        g_hash_table_insert(check->declared, (void *)name, GINT_TO_POINTER(count));
    else
        g_hash_table_remove(check->declared, name);
    return count;
}

static void declare(VrCheck *check, const VrSyntax *node, const char *name)
{
    g_ptr_array_add(check->variables, (void *)name);
    if (count_declared(check, name, 1) > 1 && !vr_str_equal(name, "it"))
        complain(check, node, "give it another name, or assign to it without declaring it",
                 "the variable \"%s\" is already declared", name);
}

static void forget_since(VrCheck *check, unsigned mark)
{
    while (check->variables->len > mark)
        count_declared(check, g_ptr_array_remove_index(check->variables, check->variables->len - 1), -1);
}

bool vr_check_defines(const VrCheck *check, const char *name)
{
    return g_hash_table_contains(check->declared, name) || name_has(check, name, NAME_FUNCTION | NAME_GLOBAL);
}

static void check_children(VrCheck *check, const VrSyntax *node, unsigned first)
{
    for (unsigned i = first; i < node->count; i++)
        vr_check_node(check, node->children[i]);
}

static VrNameVerdict call_hook(VrCheck *check, VrNameVerdict (*hook)(VrCheck *, const VrSyntax *, void *),
                               const VrSyntax *node)
{
    return hook ? hook(check, node, check->data) : VR_NAME_UNKNOWN;
}

static GPtrArray *function_names(const VrCheck *check)
{
    GPtrArray *names = g_ptr_array_new();
    GHashTableIter iter;
    void *name, *flags;
    for (g_hash_table_iter_init(&iter, check->names); g_hash_table_iter_next(&iter, &name, &flags);)
        if (GPOINTER_TO_UINT(flags) & NAME_FUNCTION)
            g_ptr_array_add(names, name);
    for (const char *const *known = check->host->functions; known && *known; known++)
        g_ptr_array_add(names, (void *)*known);
    return names;
}

static void check_call(VrCheck *check, const VrSyntax *call)
{
    bool is_own = g_hash_table_contains(check->declared, call->text) ||
                  name_has(check, call->text, NAME_FUNCTION) || vr_check_has_function(check, call);
    /* A name that is assigned may hold a closure. If it plainly does not, the host's function is meant. */
    bool is_assigned = name_has(check, call->text, NAME_GLOBAL);
    if (is_assigned &&
        (name_has(check, call->text, NAME_CALLABLE) || !is_listed(check->host->functions, call->text)))
        is_own = true;
    VrNameVerdict verdict = is_own ? VR_NAME_KNOWN : call_hook(check, check->host->function, call);
    if (verdict == VR_NAME_UNKNOWN)
        vr_check_refuse(check, call, "function", call->text, function_names(check));
    if (verdict != VR_NAME_CHECKED)
        check_children(check, call, 0);
}

static void check_variable(VrCheck *check, const VrSyntax *variable)
{
    const char *name = variable->text;
    if (vr_check_defines(check, name) || word_in(name, "this binding delegate owner ") || check->delegating)
        return;
    if (name_has(check, name, NAME_FOREIGN)) {
        vr_check_refuse(check, variable, "class", name, NULL);
        return;
    }
    char getter[MAX_ACCESSOR];
    bool is_known = name_has(check, vr_accessor_name(getter, "get", name), NAME_FUNCTION) ||
                    check->static_imports->len || !is_missing(vr_class_written(variable));
    if (!is_known && call_hook(check, check->host->variable, variable) == VR_NAME_UNKNOWN) {
        g_autoptr(GPtrArray) names = g_ptr_array_copy(check->variables, NULL, NULL);
        g_ptr_array_add(names, NULL);
        g_autofree char *suggestion = vr_diagnostic_suggest(name, (const char *const *)names->pdata, NULL);
        complain(check, variable, suggestion, "there is no variable \"%s\" here", name);
    }
}

static void check_member(VrCheck *check, const VrSyntax *member)
{
    VrNameVerdict verdict =
        member->kind == VR_SYNTAX_POINTER ? VR_NAME_UNKNOWN : call_hook(check, check->host->member, member);
    if (verdict == VR_NAME_CHECKED)
        return;
    if (verdict == VR_NAME_KNOWN || vr_check_member(check, member))
        vr_check_node(check, member->children[0]);
    bool delegates = member->kind == VR_SYNTAX_METHOD && vr_str_equal(member->text, "with");
    check->delegating += delegates;
    check_children(check, member, 1);
    check->delegating -= delegates;
}

static void check_jump(VrCheck *check, const VrSyntax *jump)
{
    bool is_break = jump->kind == VR_SYNTAX_BREAK;
    for (unsigned i = check->targets->len; i > 0 && check->targets->pdata[i - 1]; i--) {
        const VrSyntax *target = check->targets->pdata[i - 1];
        if ((is_break || target->kind != VR_SYNTAX_SWITCH) &&
            (!jump->text || vr_str_equal(jump->text, target->text)))
            return;
    }
    complain(check, jump, "a closure ends with \"return\"; to stop early, use a \"for\" loop",
             "this \"%s\" is not inside a loop%s", is_break ? "break" : "continue",
             jump->text ? " with that label" : "");
}

/* A function sees none of the variables around it. */
static void check_function(VrCheck *check, const VrSyntax *function)
{
    GHashTable *outer = check->declared;
    g_autoptr(GHashTable) own = g_hash_table_new(g_str_hash, g_str_equal);
    check->declared = own;
    unsigned mark = check->variables->len;
    if (!vr_str_equal(function->type, "void"))
        vr_check_type(check, function);
    check_children(check, function, 0);
    forget_since(check, mark);
    check->declared = outer;
}

/* Whatever has variables of its own. */
static void check_scope(VrCheck *check, const VrSyntax *node)
{
    unsigned mark = check->variables->len, targets = check->targets->len;
    if (node->kind == VR_SYNTAX_CLOSURE && node->children[0]->kind == VR_SYNTAX_EMPTY)
        declare(check, node, "it");
    if (node->kind == VR_SYNTAX_CATCH) {
        vr_check_type(check, node);
        declare(check, node, node->text);
    } else if (node->kind != VR_SYNTAX_BLOCK) {
        g_ptr_array_add(check->targets, node->kind == VR_SYNTAX_CLOSURE ? NULL : (void *)node);
    }
    for (unsigned i = 0; i < node->count; i++) {
        /* A loop's collection comes before its variable. */
        const VrSyntax *child = node->children[node->kind == VR_SYNTAX_FOR_IN && i < 2 ? 1 - i : i];
        vr_check_node(check, child);
    }
    g_ptr_array_set_size(check->targets, (int)targets);
    forget_since(check, mark);
}

static void check_annotation(VrCheck *check, const VrSyntax *annotation)
{
    if (!is_listed(check->host->annotations, annotation->text) &&
        !word_in(annotation->text, "SuppressWarnings Deprecated "))
        vr_check_refuse(check, annotation, "annotation", annotation->text, NULL);
}

void vr_check_node(VrCheck *check, const VrSyntax *node)
{
    if (check->refusals >= VR_DIAGNOSTICS_MAX)
        return;
    vr_check_literals(check, node);
    switch (node->kind) {
    case VR_SYNTAX_CALL:
        check_call(check, node);
        return;
    case VR_SYNTAX_VARIABLE:
        check_variable(check, node);
        return;
    case VR_SYNTAX_PROPERTY:
    case VR_SYNTAX_METHOD:
    case VR_SYNTAX_POINTER:
        check_member(check, node);
        return;
    case VR_SYNTAX_FUNCTION:
        check_function(check, node);
        return;
    case VR_SYNTAX_BLOCK:
    case VR_SYNTAX_CLOSURE:
    case VR_SYNTAX_CATCH:
    case VR_SYNTAX_WHILE:
    case VR_SYNTAX_FOR:
    case VR_SYNTAX_FOR_IN:
    case VR_SYNTAX_SWITCH:
        check_scope(check, node);
        return;
    case VR_SYNTAX_BREAK:
    case VR_SYNTAX_CONTINUE:
        check_jump(check, node);
        return;
    case VR_SYNTAX_ANNOTATION:
        check_annotation(check, node);
        return;
    case VR_SYNTAX_NEW:
        vr_check_new(check, node);
        break;
    case VR_SYNTAX_CAST:
    case VR_SYNTAX_DECLARE:
        vr_check_type(check, node);
        break;
    default:
        break;
    }
    check_children(check, node, 0);
    if (node->kind == VR_SYNTAX_DECLARE && !(node->flags & VR_SYNTAX_FIELD))
        declare(check, node, node->text);
}

bool vr_groovy_check(const VrSyntaxTree *tree, const VrCheckHost *host, void *data, GPtrArray *diagnostics)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) declared = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) variables = g_ptr_array_new();
    g_autoptr(GPtrArray) targets = g_ptr_array_new();
    g_autoptr(GPtrArray) static_imports = g_ptr_array_new();
    static const VrGroovyHost no_host = {0};
    g_autoptr(VrGroovy) scratch = vr_groovy_new(&no_host, NULL);
    VrCheck check = {host,    data,           diagnostics,       names, declared, variables,
                     targets, static_imports, .scratch = scratch};
    vr_syntax_walk(vr_syntax_root(tree), gather, &check);
    vr_check_node(&check, vr_syntax_root(tree));
    return !vr_diagnostics_have_errors(diagnostics);
}
