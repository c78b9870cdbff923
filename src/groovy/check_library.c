#include "checker.h"
#include "groovy/syntax/lexer.h"

#define MAX_STATIC_IMPORTS 50
#define PACKAGE_ROOTS "java javax groovy hudson jenkins org com net io "
#define REFLECTION "class metaClass classLoader "

static bool has_row(const Method *rows, const char *name, const VrSyntax *call)
{
    size_t first = call && call->kind == VR_SYNTAX_METHOD;
    for (unsigned i = first; call && i < call->count; i++)
        if (call->children[i]->kind == VR_SYNTAX_SPREAD)
            call = NULL;
    for (; rows && rows->name; rows++)
        if (*rows->name == *name && vr_str_equal(rows->name, name) &&
            (!call || vr_method_takes(rows, call->count - first)))
            return true;
    return false;
}

/* With no @call, any number of arguments will do. */
static bool has_method(Types receivers, const char *name, const VrSyntax *call)
{
    for (const MethodTable *table = vr_method_tables; table->rows; table++)
        if (table->receivers & receivers && has_row(table->rows, name, call))
            return true;
    return false;
}

static GPtrArray *add_names(GPtrArray *names, const Method *rows)
{
    for (; rows && rows->name; rows++)
        g_ptr_array_add(names, (void *)rows->name);
    return names;
}

static void refuse_class(VrCheck *check, const VrSyntax *node, const char *name)
{
    vr_check_refuse(check, node, "class", name, NULL);
}

void vr_check_import(VrCheck *check, const VrSyntax *import)
{
    const char *dot = strrchr(import->text, '.'), *last = dot ? dot + 1 : import->text;
    bool is_static = import->flags & VR_SYNTAX_STATIC;
    bool is_known = !is_missing(is_static ? vr_import_class(import, NULL) : vr_class_named(import->text)) ||
                    is_listed(check->host->classes, import->text);
    /* An import does nothing by itself, so what is refused is a use of the name. */
    if (is_static && is_known && !import->type && check->static_imports->len < MAX_STATIC_IMPORTS)
        g_ptr_array_add(check->static_imports, (void *)import);
    else if (is_static && *last == '*')
        vr_check_refuse(check, import, "import", import->text, NULL);
    else if (import->type || is_static || !is_known)
        vr_check_mark(check, import->type ? import->type : last, NAME_FOREIGN);
}

bool vr_check_has_function(const VrCheck *check, const VrSyntax *call)
{
    for (unsigned i = 0; i < check->static_imports->len; i++) {
        VrValue class = vr_import_class(check->static_imports->pdata[i], call->text);
        if (!is_missing(class) && has_row(vr_class_statics(class), call->text, call))
            return true;
    }
    if (is_listed(check->host->functions, call->text))
        return false;
    return has_row(vr_script_methods, call->text, call) ||
           (check->delegating &&
            (has_method(ANYTHING, call->text, call) || is_listed(check->host->methods, call->text)));
}

void vr_check_type(VrCheck *check, const VrSyntax *node)
{
    g_auto(GStrv) types = node->type ? g_strsplit(node->type, "|", -1) : NULL;
    for (GStrv type = types; type && *type; type++)
        if (name_has(check, *type, NAME_FOREIGN) ||
            !(node->kind == VR_SYNTAX_CATCH ? vr_exception_class(*type) != NULL : vr_type_is_known(*type)))
            refuse_class(check, node, *type);
}

static void refuse_arguments(VrCheck *check, const VrSyntax *call, const char *what, const char *name)
{
    unsigned count = call->count - (call->kind == VR_SYNTAX_METHOD);
    vr_diagnostics_add(
        check->diagnostics, VR_SEVERITY_ERROR, call->at, "if Groovy has it, " VR_ADVICE_JENKINS_CELL,
        "the %s \"%s\" with %u argument%s is not supported", what, name, count, count == 1 ? "" : "s");
    check->refusals++;
}

void vr_check_new(VrCheck *check, const VrSyntax *node)
{
    VrValue class = name_has(check, node->text, NAME_FOREIGN) ? VR_MISSING : vr_class_named(node->text);
    if (is_missing(class))
        refuse_class(check, node, node->text);
    else if (!has_row(vr_class_statics(class), "new", node))
        refuse_arguments(check, node, "constructor of", node->text);
}

static void check_static(VrCheck *check, const VrSyntax *member, VrValue class, const char *class_name)
{
    const Method *rows = vr_class_statics(class);
    const char *name = member->text ? member->text : "";
    char getter[MAX_ACCESSOR];
    bool is_call = member->kind == VR_SYNTAX_METHOD;
    if (has_row(rows, name, is_call ? member : NULL) ||
        (!is_call && has_row(rows, vr_accessor_name(getter, "get", name), NULL)))
        return;
    g_autofree char *full = g_strconcat(class_name, ".", name, NULL);
    if (has_row(rows, name, NULL)) {
        refuse_arguments(check, member, "method", full);
        return;
    }
    g_autoptr(GPtrArray) names = add_names(g_ptr_array_new(), rows);
    g_ptr_array_add(names, NULL);
    g_autofree char *suggestion =
        vr_diagnostic_suggest(name, (const char *const *)names->pdata, VR_ADVICE_JENKINS_CELL);
    vr_diagnostics_add(check->diagnostics, VR_SEVERITY_ERROR, member->at, suggestion,
                       "\"%.200s\" is not supported", full);
    check->refusals++;
}

static const VrSyntax *root_of(const VrSyntax *node)
{
    while (node->kind == VR_SYNTAX_PROPERTY)
        node = node->children[0];
    return node;
}

/* An environment variable may be named like a class, but it only has a string's methods. */
static bool looks_like_class(const VrCheck *check, const VrSyntax *object, const VrSyntax *member)
{
    const char *name = object->text;
    if (!g_ascii_isupper(*name))
        return false;
    if (object->kind == VR_SYNTAX_PROPERTY)
        return word_in(root_of(object)->text, PACKAGE_ROOTS);
    for (const char *const *known = check->host->classes; known && *known; known++)
        if (strrchr(*known, '.') && vr_str_equal(strrchr(*known, '.') + 1, name))
            return false;
    bool is_for_strings =
        member->text && (has_method(STRINGS, member->text, NULL) || vr_str_equal(member->text, "bytes"));
    return strpbrk(name, "abcdefghijklmnopqrstuvwxyz") && !is_for_strings;
}

static bool may_be_script(const VrCheck *check, const VrSyntax *object)
{
    if (object->kind == VR_SYNTAX_CALL)
        return is_listed(check->host->loaders, object->text);
    return (object->kind == VR_SYNTAX_VARIABLE || object->kind == VR_SYNTAX_PROPERTY) && object->text &&
           name_has(check, object->text, NAME_LOADED);
}

static void check_method(VrCheck *check, const VrSyntax *member)
{
    const char *name = member->text;
    if (has_method(ANYTHING, name, member->kind == VR_SYNTAX_METHOD ? member : NULL) ||
        name_has(check, name, NAME_FUNCTION | NAME_CALLABLE) || is_listed(check->host->methods, name) ||
        may_be_script(check, member->children[0]))
        return;
    const VrSyntax *object = member->children[0];
    if (object->kind == VR_SYNTAX_VARIABLE && vr_str_equal(object->text, "this") &&
        is_listed(check->host->functions, name))
        return;
    if (has_method(ANYTHING, name, NULL)) {
        refuse_arguments(check, member, "method", name);
        return;
    }
    GPtrArray *names = g_ptr_array_new();
    for (const MethodTable *table = vr_method_tables; table->rows; table++)
        add_names(names, table->rows);
    for (const char *const *known = check->host->methods; known && *known; known++)
        g_ptr_array_add(names, (void *)*known);
    vr_check_refuse(check, member, "method", name, names);
}

bool vr_check_member(VrCheck *check, const VrSyntax *member)
{
    const VrSyntax *object = member->children[0];
    char name[160];
    if (member->kind == VR_SYNTAX_PROPERTY && !is_missing(vr_class_written(member)))
        return false;
    if (vr_syntax_dotted(object, name, sizeof name) && !vr_check_defines(check, root_of(object)->text)) {
        VrValue class = vr_class_written(object);
        if (name_has(check, name, NAME_FOREIGN) ||
            (is_missing(class) && looks_like_class(check, object, member))) {
            refuse_class(check, root_of(object), name);
            return false;
        }
        if (!is_missing(class)) {
            check_static(check, member, class, name);
            return false;
        }
    }
    if (member->kind != VR_SYNTAX_PROPERTY)
        check_method(check, member);
    else if (member->text && word_in(member->text, REFLECTION))
        vr_check_refuse(check, member, "property", member->text, NULL);
    return true;
}

/* Numbers, regular expressions and time zones that are written out can be tried now. */
void vr_check_literals(VrCheck *check, const VrSyntax *node)
{
    VrGroovy *groovy = check->scratch;
    bool is_method = node->kind == VR_SYNTAX_METHOD;
    bool has_operand = (is_method || node->kind == VR_SYNTAX_BINARY) && node->count > 1;
    const char *literal = has_operand                     ? vr_syntax_string(node->children[1])
                          : node->kind == VR_SYNTAX_UNARY ? vr_syntax_string(node->children[0])
                                                          : NULL;
    VrValue result = VR_NULL;
    if (node->kind == VR_SYNTAX_NUMBER && node->length > 9)
        result = vr_number_literal(groovy, node->text);
    else if (literal &&
             word_in(node->text,
                     is_method ? "replaceAll replaceFirst matches split find findAll compile " : "~ =~ ==~ "))
        result = vr_pattern_of(groovy, vr_value_string(groovy, literal));
    else if (literal && is_method && vr_str_equal(node->text, "getTimeZone"))
        result = vr_zone_named(groovy, literal);
    if (!vr_thrown(result))
        return;
    bool is_refused = !vr_exception_is_catchable(result);
    vr_diagnostics_add(check->diagnostics, is_refused ? VR_SEVERITY_ERROR : VR_SEVERITY_WARNING, node->at,
                       NULL, "%s%s", is_refused ? "" : "this will throw: ", vr_exception_message(result));
    check->refusals += is_refused;
}
