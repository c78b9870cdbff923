#include "checker.h"
#include "groovy/syntax/lexer.h"

void vr_check_mark(VrCheck *check, const char *name, NameFlag flag)
{
    g_hash_table_insert(check->names, (void *)name,
                        GUINT_TO_POINTER(GPOINTER_TO_UINT(g_hash_table_lookup(check->names, name)) | flag));
}

bool vr_check_may_suggest(VrCheck *check)
{
    return check->suggestions++ < VR_DIAGNOSTICS_MAX;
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

static void note_value(VrCheck *check, const char *name, const VrSyntax *value)
{
    if (name && value->kind != VR_SYNTAX_NULL)
        vr_check_mark(check, name, vr_check_kind_of(check, value) ?: NAME_OTHER);
    if (name && (value->kind == VR_SYNTAX_CALL || value->kind == VR_SYNTAX_METHOD) &&
        is_listed(check->host->loaders, value->text))
        vr_check_mark(check, name, NAME_LOADED);
}

static bool gather(const VrSyntax *node, void *data)
{
    VrCheck *check = data;
    const VrClass *named = node->class;
    if (!named && (node->kind == VR_SYNTAX_VARIABLE || node->kind == VR_SYNTAX_CALL))
        named = vr_codebase_global_class(check->source->codebase, node->text);
    check->has_catch_all = check->has_catch_all || (named && vr_class_catches_all(named));
    if (node->kind == VR_SYNTAX_ENTRY) {
        note_value(check, node->text, node->children[1]);
    } else if (node->kind == VR_SYNTAX_DECLARE && node->count) {
        note_value(check, node->text, node->children[0]);
    } else if (node->kind == VR_SYNTAX_DECLARE) {
        note_value(check, node->text, node);
    } else if (node->kind == VR_SYNTAX_ASSIGN) {
        const VrSyntax *target = node->children[0];
        for (unsigned i = 0; target->kind == VR_SYNTAX_LIST && i < target->count; i++)
            if (target->children[i]->kind == VR_SYNTAX_VARIABLE)
                vr_check_mark(check, target->children[i]->text, NAME_GLOBAL);
        if (target->kind == VR_SYNTAX_VARIABLE)
            vr_check_mark(check, target->text,
                          NAME_GLOBAL | (node->children[1]->kind == VR_SYNTAX_CLOSURE ? NAME_CALLABLE : 0));
        note_value(check, target->text, node->children[1]);
    }
    return node->kind != VR_SYNTAX_ANNOTATION;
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
        reject(check, node, "give it another name, or assign to it without declaring it",
               "the variable \"%s\" is already declared", name);
}

static void forget_since(VrCheck *check, unsigned mark)
{
    while (check->variables->len > mark)
        count_declared(check, g_ptr_array_remove_index(check->variables, check->variables->len - 1), -1);
}

bool vr_check_is_local(const VrCheck *check, const char *name)
{
    for (const GSList *outer = check->captured; outer; outer = outer->next)
        if (g_hash_table_contains(outer->data, name))
            return true;
    return g_hash_table_contains(check->declared, name);
}

static bool has_field(const VrCheck *check, const char *name)
{
    for (const VrClass *class = check->member->owner; class; class = class->outer)
        if (class->is_script ? vr_class_field(class, name) != NULL
                             : vr_class_has_property(class, name) ||
                                   (vr_str_equal(name, "log") && vr_member_annotation(class->head, "Log")))
            return true;
    return false;
}

bool vr_check_defines(const VrCheck *check, const char *name)
{
    return vr_str_equal(name, "super") || vr_check_is_local(check, name) ||
           name_has(check, name, NAME_GLOBAL) || has_field(check, name) ||
           vr_class_has_method(check->member->owner, name);
}

static void check_scope(VrCheck *check, const VrSyntax *node);

static void check_children(VrCheck *check, const VrSyntax *node, unsigned first)
{
    for (unsigned i = first; i < node->count; i++)
        vr_check_node(check, node->children[i]);
}

static VrNameVerdict call_hook(VrCheck *check, VrNameVerdict (*hook)(VrCheck *, const VrSyntax *, void *),
                               const VrSyntax *node)
{
    bool outer = check->in_hook;
    check->in_hook = true;
    VrNameVerdict verdict = hook ? hook(check, node, check->data) : VR_NAME_UNKNOWN;
    check->in_hook = outer;
    return verdict;
}

static GPtrArray *function_names(const VrCheck *check)
{
    GPtrArray *names = g_ptr_array_new();
    GHashTableIter iter;
    void *name;
    for (g_hash_table_iter_init(&iter, check->member->owner->methods);
         g_hash_table_iter_next(&iter, &name, NULL);)
        g_ptr_array_add(names, name);
    for (const char *const *known = check->host->functions; known && *known; known++)
        g_ptr_array_add(names, (void *)*known);
    return names;
}

/* A closure that goes to the language or the host gets no delegate of a script's own. */
static void check_arguments(VrCheck *check, const VrSyntax *call, bool hands_on)
{
    for (unsigned i = call->kind != VR_SYNTAX_CALL; i < call->count; i++) {
        if (call->children[i]->kind == VR_SYNTAX_CLOSURE && !hands_on)
            check_scope(check, call->children[i]);
        else
            vr_check_node(check, call->children[i]);
    }
}

static bool is_own_function(VrCheck *check, const VrSyntax *call)
{
    const char *name = call->text;
    if (call->flags & VR_SYNTAX_COMPUTED || vr_check_is_local(check, name) ||
        vr_check_has_function(check, call))
        return true;
    for (const VrClass *class = check->member->owner; class; class = class->outer)
        if (vr_class_answers(class, name))
            return true;
    /* A name that is assigned may hold a closure. If it plainly does not, the host's function is meant. */
    bool is_assigned = name_has(check, name, NAME_GLOBAL) || has_field(check, name);
    if (is_assigned && (name_has(check, name, NAME_CALLABLE) || !is_hosts_function(check, name)))
        return true;
    /* A subclass may have it. */
    return !vr_check_in_script(check) && vr_source_knows(check->source, name, DEFINED_METHOD);
}

/* Whether Groovy may have it for any object, or from an import. */
static bool may_be_groovys(const VrCheck *check, const char *name)
{
    const VrClass *class = check->member->owner;
    return word_in(name, LACKING_METHODS) || name_has(check, name, NAME_FOREIGN) || class->exception.name ||
           class->collection || vr_class_implements(class, "Iterable") ||
           (check->source->static_imports->len && !is_hosts_function(check, name));
}

static void refuse_function(VrCheck *check, const VrSyntax *call)
{
    if (vr_check_in_script(check) || check->handed_on || check->delegating ||
        may_be_groovys(check, call->text)) {
        vr_check_refuse(check, call, "function", call->text,
                        vr_check_may_suggest(check) ? function_names(check) : NULL);
        return;
    }
    g_autofree char *advice = g_strdup_printf(
        "a class calls a step on a script that it was given, as in script.%.60s(...)", call->text);
    foretell(check, call, is_hosts_function(check, call->text) ? advice : NULL,
             "the class %s has no method \"%.200s\"", check->member->owner->name, call->text);
}

/* A JsonBuilder takes any name. */
static void check_built(VrCheck *check, const VrSyntax *call)
{
    check->building++;
    check_children(check, call, 0);
    check->building--;
}

static void check_call(VrCheck *check, const VrSyntax *call)
{
    const VrSyntax *around = check->member->syntax;
    if (word_in(call->text, "this super ")) {
        if (!(around->flags & VR_SYNTAX_CONSTRUCTOR) || around->children[around->count - 1] != call)
            reject(check, call, NULL, "%s() must be the first statement of a constructor", call->text);
        check_children(check, call, 0);
        return;
    }
    if (check->building || vr_check_builds_json(check, call)) {
        check_built(check, call);
        return;
    }
    bool is_delegated = check->handed_on || check->delegating;
    bool is_own = is_own_function(check, call) ||
                  (is_delegated && vr_source_knows(check->source, call->text, DEFINED_METHOD));
    VrNameVerdict verdict = is_own ? VR_NAME_KNOWN
                            : vr_check_in_script(check) || is_delegated
                                ? call_hook(check, check->host->function, call)
                                : VR_NAME_UNKNOWN;
    if (verdict == VR_NAME_UNKNOWN && !(is_delegated && vr_check_may_be_own(check, call->text)))
        refuse_function(check, call);
    if (verdict != VR_NAME_CHECKED)
        check_arguments(check, call,
                        is_own || !is_hosts_function(check, call->text) ||
                            vr_codebase_has_global(check->source->codebase, call->text));
}

static void check_variable(VrCheck *check, const VrSyntax *variable)
{
    const char *name = variable->text;
    if (vr_check_defines(check, name) || word_in(name, "this super binding delegate owner thisObject ") ||
        variable->class)
        return;
    if (name_has(check, name, NAME_FOREIGN)) {
        vr_check_refuse(check, variable, "import", name, NULL);
        return;
    }
    if (check->unknown_import && !variable->type && g_ascii_isupper(*name) && !vr_builtin_is_known(name)) {
        complain(check, variable, "remove that import, or " VR_ADVICE_JENKINS_CELL,
                 "\"%s\" may come from the import \"%.200s\", which is not supported", name,
                 check->unknown_import);
        return;
    }
    if (variable->type) {
        vr_check_class_name(check, variable);
        return;
    }
    bool is_known = check->delegating || vr_class_has_property(check->member->owner, name) ||
                    check->source->static_imports->len ||
                    (g_ascii_isupper(*name) && vr_builtin_is_known(name));
    if (!is_known && call_hook(check, check->host->variable, variable) == VR_NAME_UNKNOWN) {
        g_autoptr(GPtrArray) names = g_ptr_array_copy(check->variables, NULL, NULL);
        g_ptr_array_add(names, NULL);
        g_autofree char *suggestion = vr_diagnostic_suggest(name, (const char *const *)names->pdata, NULL);
        complain(check, variable, suggestion, "there is no variable \"%s\" here", name);
    }
}

/* False if the object needs no more checking. */
static bool check_member_name(VrCheck *check, const VrSyntax *member, VrNameVerdict *verdict)
{
    const VrSyntax *object = member->children[0];
    const VrClass *class = vr_check_named_class(check, object),
                  *global = vr_check_named_global(check, object);
    if (class)
        vr_check_own_static(check, member, class);
    else if (global)
        vr_check_global_member(check, member, global);
    if (class || global)
        return false;
    if (member->kind != VR_SYNTAX_POINTER && !(member->flags & VR_SYNTAX_COMPUTED))
        *verdict = call_hook(check, check->host->member, member);
    bool goes_on =
        *verdict == VR_NAME_KNOWN || (*verdict == VR_NAME_UNKNOWN && vr_check_member(check, member));
    return goes_on && !(object->kind == VR_SYNTAX_VARIABLE && vr_str_equal(object->text, "this"));
}

static void check_member(VrCheck *check, const VrSyntax *member)
{
    VrNameVerdict verdict = VR_NAME_UNKNOWN;
    if (vr_check_named_class(check, member) || vr_check_refuses_io(check, member))
        return;
    if (member->kind == VR_SYNTAX_METHOD && vr_check_builds_json(check, member)) {
        check_built(check, member);
        return;
    }
    if (check_member_name(check, member, &verdict))
        vr_check_node(check, member->children[0]);
    if (verdict == VR_NAME_CHECKED)
        return;
    bool is_method = member->kind == VR_SYNTAX_METHOD && member->count > 1;
    bool delegates = is_method && vr_str_equal(member->text, "with");
    bool takes_closure = is_method && member->children[member->count - 1]->kind == VR_SYNTAX_CLOSURE;
    check->delegating += delegates;
    check_arguments(check, member, !takes_closure || !vr_check_is_builtin_method(member->text));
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
    reject(check, jump, "a closure ends with \"return\"; to stop early, use a \"for\" loop",
           "this \"%s\" is not inside a loop%s", is_break ? "break" : "continue",
           jump->text ? " with that label" : "");
}

/* Whatever has variables of its own. */
static void check_scope(VrCheck *check, const VrSyntax *node)
{
    unsigned mark = check->variables->len, targets = check->targets->len;
    if (node->kind == VR_SYNTAX_CLOSURE && node->children[0]->kind == VR_SYNTAX_EMPTY)
        declare(check, node, "it");
    if (node->kind == VR_SYNTAX_CATCH) {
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

/* One that is kept, or passed on, may be given any delegate. Not so a section that the host passes here. */
static void check_closure(VrCheck *check, const VrSyntax *closure)
{
    bool is_handed_on = !check->in_hook;
    check->in_hook = false;
    check->handed_on += is_handed_on;
    check_scope(check, closure);
    check->handed_on -= is_handed_on;
    check->in_hook = !is_handed_on;
}

static void check_parts(VrCheck *check, const VrSyntax *node)
{
    for (unsigned i = node->kind == VR_SYNTAX_INDEX; i < node->count; i++) {
        const VrSyntax *part = node->children[i];
        if (node->kind == VR_SYNTAX_TEMPLATE && part->kind == VR_SYNTAX_CLOSURE)
            complain(check, part, "remove the \"->\", or " VR_ADVICE_JENKINS_CELL,
                     "a closure inside a string is not supported");
        else if (node->kind == VR_SYNTAX_INDEX && part->kind == VR_SYNTAX_LIST && !part->count)
            complain(check, node, "to add an item to a list, use <<", "an empty index is not supported");
    }
}

static void check_declared(VrCheck *check, const Member *member)
{
    const VrSyntax *node = member->syntax;
    for (unsigned i = 0; i < member->annotation_count; i++)
        vr_check_annotation(check, member->annotations[i], member);
    if (node->kind == VR_SYNTAX_CLASS) {
        vr_check_head(check, member->owner);
    } else if (node->kind == VR_SYNTAX_BLOCK) {
        check_scope(check, node);
    } else {
        if (!vr_str_equal(node->type, "void"))
            vr_check_type(check, node);
        check_children(check, node, 0);
    }
}

/* Moves the errors to @member, and puts back what @diagnostics had @before. */
static void set_aside(GPtrArray *diagnostics, GPtrArray *before, Member *member)
{
    g_autoptr(GPtrArray) found = vr_diagnostics_new();
    g_ptr_array_extend_and_steal(found, g_ptr_array_ref(diagnostics));
    g_ptr_array_extend_and_steal(diagnostics, before);
    for (unsigned i = 0; i < found->len; i++) {
        const VrDiagnostic *each = found->pdata[i];
        bool is_error = each->severity == VR_SEVERITY_ERROR;
        if (is_error && !member->errors)
            member->errors = vr_diagnostics_new();
        vr_diagnostics_add(is_error ? member->errors : diagnostics, each->severity, each->at,
                           each->suggestion, "%s", each->message);
    }
}

/* It sees none of the variables around it, unless its class is anonymous. */
static void check_apart(VrCheck *check, Member *member)
{
    g_autoptr(GHashTable) declared = g_hash_table_new(g_str_hash, g_str_equal);
    const VrCheck outer = *check;
    GSList captured = {check->declared, check->captured};
    unsigned mark = check->variables->len;
    bool is_deferred =
        check->source->codebase && (check->source->is_library || member != check->source->script->head);
    GPtrArray *before = is_deferred ? vr_diagnostics_new() : NULL;
    if (is_deferred) {
        g_ptr_array_extend_and_steal(before, g_ptr_array_ref(check->diagnostics));
        check->refusals = 0;
    }
    check->captured = member->owner->flags & VR_SYNTAX_ANONYMOUS ? &captured : NULL;
    check->declared = declared;
    check->member = member;
    check->delegating = check->handed_on = 0;
    g_ptr_array_add(check->targets, NULL);
    check_declared(check, member);
    g_ptr_array_set_size(check->targets, (int)check->targets->len - 1);
    forget_since(check, mark);

    check->captured = outer.captured;
    check->declared = outer.declared;
    check->member = outer.member;
    check->delegating = outer.delegating;
    check->handed_on = outer.handed_on;
    if (is_deferred) {
        set_aside(check->diagnostics, before, member);
        check->refusals = outer.refusals;
    }
}

static void check_class(VrCheck *check, VrClass *class)
{
    check_apart(check, class->head);
    for (unsigned i = 0; i < class->members->len; i++)
        check_apart(check, class->members->pdata[i]);
}

void vr_check_node(VrCheck *check, const VrSyntax *node)
{
    /* Members are checked apart. */
    if (check->refusals >= VR_DIAGNOSTICS_MAX || node->flags & VR_SYNTAX_FIELD ||
        node->kind == VR_SYNTAX_FUNCTION)
        return;
    vr_check_note_uses(check, node);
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
    case VR_SYNTAX_CLASS:
        if (node->flags & VR_SYNTAX_ANONYMOUS)
            check_class(check, node->class);
        return;
    case VR_SYNTAX_CLOSURE:
        check_closure(check, node);
        return;
    case VR_SYNTAX_BLOCK:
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
        vr_check_annotation(check, node, NULL);
        return;
    case VR_SYNTAX_TEMPLATE:
    case VR_SYNTAX_INDEX:
        check_parts(check, node);
        break;
    case VR_SYNTAX_NEW:
        vr_check_new(check, node);
        break;
    case VR_SYNTAX_CAST:
    case VR_SYNTAX_TYPE:
    case VR_SYNTAX_DECLARE:
        vr_check_type(check, node);
        break;
    default:
        break;
    }
    check_children(check, node, 0);
    if (node->kind == VR_SYNTAX_DECLARE)
        declare(check, node, node->text);
}

bool vr_groovy_check(VrSyntaxTree *tree, const VrCheckHost *host, void *data, GPtrArray *diagnostics)
{
    Source *source = vr_source_of(tree, host->codebase, UNNAMED_SCRIPT);
    if (source->is_checked)
        return !vr_diagnostics_have_errors(diagnostics);
    source->is_checked = true;
    vr_source_resolve(source);

    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) variables = g_ptr_array_new();
    g_autoptr(GPtrArray) targets = g_ptr_array_new();
    g_autoptr(GPtrArray) rejections = vr_diagnostics_new();
    g_autoptr(GHashTable) functions = g_hash_table_new(g_str_hash, g_str_equal);
    for (const char *const *name = host->functions; name && *name; name++)
        g_hash_table_add(functions, (void *)*name);
    static const VrGroovyHost no_host = {0};
    g_autoptr(VrGroovy) scratch = vr_groovy_new(&no_host, NULL);
    VrCheck check = {host,
                     data,
                     diagnostics,
                     names,
                     .variables = variables,
                     .targets = targets,
                     .source = source,
                     .functions = functions,
                     .rejections = rejections,
                     .scratch = scratch};
    vr_check_imports(&check);
    vr_syntax_walk(tree->root, gather, &check);
    for (unsigned i = 0; i < source->classes->len; i++) {
        VrClass *class = source->classes->pdata[i];
        if (!(class->flags & VR_SYNTAX_ANONYMOUS))
            check_class(&check, class);
    }
    vr_diagnostics_copy(diagnostics, rejections);
    return !vr_diagnostics_have_errors(diagnostics);
}
