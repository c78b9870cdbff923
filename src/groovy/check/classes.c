/* The check of a script's own classes: their heads and annotations, and what may be asked of them. */
#include "checker.h"
#include "groovy/syntax/lexer.h"

/* These are for a compiler, a linter or Jenkins' sandbox, and change nothing in a program that they accept.
 */
#define INERT_ANNOTATIONS                                                                                    \
    "Override Deprecated SuppressWarnings SuppressFBWarnings FunctionalInterface SafeVarargs Retention "     \
    "Target Documented Inherited TypeChecked CompileStatic CompileDynamic PackageScope Synchronized "        \
    "Whitelisted Nonnull NonNull NotNull Nullable CheckForNull VisibleForTesting SelfType "
#define CHOICE_OF_FIELDS "includes excludes includeFields "

static const struct {
    const char *name;
    VrSyntaxKind marks;
    const char *options;
} transforms[] = {
    {"ToString", VR_SYNTAX_CLASS,
     CHOICE_OF_FIELDS "includeNames includePackage includeSuper includeSuperProperties ignoreNulls "},
    {"EqualsAndHashCode", VR_SYNTAX_CLASS, CHOICE_OF_FIELDS "callSuper "},
    {"TupleConstructor", VR_SYNTAX_CLASS, CHOICE_OF_FIELDS "includeSuperProperties force "},
    {"Canonical", VR_SYNTAX_CLASS, "includes excludes "},
    {"Immutable", VR_SYNTAX_CLASS, "knownImmutableClasses knownImmutables "},
    {"InheritConstructors", VR_SYNTAX_CLASS, ""},
    {"Singleton", VR_SYNTAX_CLASS, "lazy strict "},
    {"Log", VR_SYNTAX_CLASS, ""},
    {"Lazy", VR_SYNTAX_DECLARE, ""},
    {"Delegate", VR_SYNTAX_DECLARE, "interfaces "},
    {"Memoized", VR_SYNTAX_FUNCTION, ""},
};

static bool is_written_out(const VrSyntax *value)
{
    for (unsigned i = 0; value->kind == VR_SYNTAX_LIST && i < value->count; i++)
        if (!is_written_out(value->children[i]))
            return false;
    return value->kind == VR_SYNTAX_LIST || value->kind == VR_SYNTAX_STRING ||
           value->kind == VR_SYNTAX_BOOLEAN;
}

static void check_options(VrCheck *check, const VrSyntax *annotation, const char *options)
{
    for (unsigned i = 0; i < annotation->count; i++) {
        const VrSyntax *option = annotation->children[i];
        const char *name = option->kind == VR_SYNTAX_ASSIGN ? option->children[0]->text : NULL;
        if (!name || !word_in(name, options))
            complain(check, option, VR_ADVICE_JENKINS_CELL, "the option \"%s\" of @%s is not supported",
                     name ?: "value", annotation->text);
        else if (!g_str_has_prefix(name, "knownImmutable") && !is_written_out(option->children[1]))
            complain(check, option, NULL, "the option \"%s\" of @%s must be written out, not computed", name,
                     annotation->text);
    }
}

void vr_check_annotation(VrCheck *check, const VrSyntax *annotation, const Member *marked)
{
    const char *full = annotation->type ?: annotation->text, *dot = strrchr(full, '.'),
               *name = dot ? dot + 1 : full;
    if (annotation->class || is_listed(check->host->annotations, annotation->text) ||
        word_in(name, INERT_ANNOTATIONS) || g_str_has_prefix(full, "com.fasterxml.jackson.annotation."))
        return;
    if (check->source->is_library && word_in(name, "Grab Grapes GrabResolver GrabExclude GrabConfig ")) {
        vr_diagnostics_add(check->diagnostics, VR_SEVERITY_WARNING, annotation->at, NULL,
                           "@%s fetches nothing, so each use of a class from it is refused", name);
        return;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(transforms); i++) {
        if (!vr_str_equal(name, transforms[i].name) || (dot && !g_str_has_prefix(full, "groovy.")))
            continue;
        if (marked && marked->syntax->kind != transforms[i].marks)
            complain(check, annotation, NULL, "@%s cannot mark this", name);
        else if (marked)
            check_options(check, annotation, transforms[i].options);
        return;
    }
    vr_check_refuse(check, annotation, "annotation", annotation->text, NULL);
}

/* Not all that it has is known. */
static bool is_open(const VrClass *class)
{
    vr_lineage_foreach (class, each)
        if (each->fault || each->source->is_broken || each->has_delegate)
            return true;
    return false;
}

bool vr_class_catches_all(const VrClass *class)
{
    vr_lineage_foreach (class, each)
        if (each->has_delegate)
            return true;
    return vr_class_has_method(class, "methodMissing") || vr_class_has_method(class, "invokeMethod");
}

static bool has_accessor(const VrClass *class, const char *method)
{
    char buffer[MAX_ACCESSOR];
    const char *property = vr_accessor_property(buffer, method);
    return property && vr_class_field(class, property);
}

static bool is_collections(const VrClass *class, const char *method)
{
    return class->collection && vr_check_is_builtin_method(method);
}

static bool is_implemented(const VrClass *class, const char *name)
{
    return !vr_class_leaves_abstract(class, name) || is_collections(class, name) ||
           has_accessor(class, name) || vr_rows_have(vr_instance_methods, name) ||
           vr_rows_have(vr_enum_methods, name) || vr_rows_have(vr_exception_methods, name);
}

void vr_check_head(VrCheck *check, const VrClass *class)
{
    const VrSyntax *node = class->head->syntax;
    if (class->fault && !(class->unknown_type && vr_check_is_awaited(check, class->unknown_type)))
        complain(check, node, class->unknown_type ? VR_ADVICE_JENKINS_CELL : NULL, "the class %s %s",
                 class->name, class->fault);
    for (unsigned i = 0; class->flags & VR_SYNTAX_ANONYMOUS && i < class->members->len; i++) {
        const VrSyntax *field = ((const Member *)class->members->pdata[i])->syntax;
        if (field->kind == VR_SYNTAX_DECLARE && vr_check_is_local(check, field->text))
            complain(check, field, "give it another name", "the variable \"%s\" is already declared",
                     field->text);
    }
    if (vr_member_annotation(class->head, "Singleton"))
        vr_check_note(check, (Use){USE_NEW, (VrClass *)class});
    if (class->flags & (VR_SYNTAX_ABSTRACT | VR_SYNTAX_ENUM) || is_open(class))
        return;
    vr_lineage_foreach (class, each) {
        for (unsigned i = 0; each->flags & VR_SYNTAX_ABSTRACT && i < each->members->len; i++) {
            const VrSyntax *method = ((const Member *)each->members->pdata[i])->syntax;
            if (method->flags & VR_SYNTAX_ABSTRACT && !is_implemented(class, method->text))
                complain(check, node, "add it, or make the class abstract",
                         "the class %s lacks the method \"%s\" of %s", class->name, method->text, each->name);
        }
    }
}

bool vr_class_answers(const VrClass *class, const char *method)
{
    if (vr_class_has_method(class, method) || vr_class_catches_all(class) || is_open(class))
        return true;
    if (class->is_script)
        return false;
    return is_collections(class, method) || has_accessor(class, method) || vr_class_field(class, method) ||
           word_in(method, COMMON_METHODS WALKING_METHODS) || vr_rows_have(vr_instance_methods, method) ||
           vr_rows_have(vr_reflection_methods, method) || vr_rows_have(vr_class_methods, method) ||
           (class->exception.name && vr_rows_have(vr_exception_methods, method)) ||
           (vr_class_implements(class, "Enum") &&
            (vr_rows_have(vr_enum_methods, method) || vr_rows_have(vr_enum_statics, method))) ||
           (vr_str_equal(method, "getInstance") && vr_member_annotation(class->head, "Singleton"));
}

bool vr_check_in_script(const VrCheck *check)
{
    const VrClass *class = check->member->owner;
    while (class->outer)
        class = class->outer;
    return class->is_script;
}

bool vr_check_may_be_own(VrCheck *check, const char *method)
{
    Source *source = check->source;
    char buffer[MAX_ACCESSOR];
    const char *property = vr_accessor_property(buffer, method);
    return check->has_catch_all ||
           vr_source_knows(source, method, DEFINED_FUNCTION | DEFINED_METHOD | DEFINED_CALLABLE) ||
           (property && vr_source_knows(source, property, DEFINED_PROPERTY)) ||
           (source->codebase && !source->codebase->checks_all &&
            vr_source_knows(source, "methodMissing", DEFINED_METHOD));
}

VrClass *vr_check_named_class(const VrCheck *check, const VrSyntax *node)
{
    if (!node->class || (node->kind != VR_SYNTAX_VARIABLE && node->kind != VR_SYNTAX_PROPERTY))
        return NULL;
    const VrSyntax *root = node;
    while (root->kind == VR_SYNTAX_PROPERTY)
        root = root->children[0];
    return vr_check_is_local(check, root->text) ? NULL : node->class;
}

VrClass *vr_check_named_global(const VrCheck *check, const VrSyntax *node)
{
    VrCodebase *codebase = check->source->codebase;
    if (node->kind != VR_SYNTAX_VARIABLE || !vr_codebase_has_global(codebase, node->text) ||
        vr_check_is_local(check, node->text) || name_has(check, node->text, NAME_GLOBAL) ||
        is_listed(check->host->variables, node->text))
        return NULL;
    for (const VrClass *class = check->member->owner; class; class = class->outer)
        if (vr_class_has_property(class, node->text))
            return NULL;
    return vr_codebase_global_class(codebase, node->text);
}

/* Unless it @is_certain that Jenkins lacks it too, it may be a step that Varroa lacks. */
static void refuse_member(VrCheck *check, const VrSyntax *member, const char *owner, const VrClass *class,
                          bool is_certain)
{
    bool is_property = member->kind == VR_SYNTAX_PROPERTY;
    g_autofree void **names =
        vr_check_may_suggest(check)
            ? g_hash_table_get_keys_as_array(is_property ? class->fields : class->methods, NULL)
            : g_new0(void *, 1);
    g_autofree char *advice = vr_diagnostic_suggest(member->text, (const char *const *)names, NULL);
    const char *noun = is_property ? "property" : "method";
    if (is_certain)
        foretell(check, member, advice, "%s has no %s \"%.200s\"", owner, noun, member->text);
    else
        complain(check, member, advice, "%s has no %s \"%.200s\"", owner, noun, member->text);
}

void vr_check_own_static(VrCheck *check, const VrSyntax *member, const VrClass *class)
{
    char getter[MAX_ACCESSOR];
    const char *name = member->text;
    if (!name || member->flags & VR_SYNTAX_COMPUTED || is_open(class) ||
        vr_class_has_method(class, "$static_methodMissing") ||
        vr_class_has_method(class, "$static_propertyMissing"))
        return;
    bool is_property = member->kind == VR_SYNTAX_PROPERTY;
    const char *method = is_property ? vr_accessor_name(getter, "get", name) : name;
    if (vr_class_answers(class, method) || vr_class_has_property(class, name) ||
        has_accessor(class, method) || vr_rows_have(vr_class_methods, method) ||
        vr_rows_have(vr_reflection_methods, method) ||
        (is_property && (vr_rows_have(vr_enum_statics, name) || word_in(name, "this enum interface "))))
        return;
    if (is_property ? word_in(name, CLASS_REFLECTION_PROPERTIES "super ") : vr_is_reflective_method(name))
        vr_check_refuse(check, member, is_property ? "property" : "method", name, NULL);
    else
        refuse_member(check, member, class->name, class, true);
}

void vr_check_global_member(VrCheck *check, const VrSyntax *member, const VrClass *class)
{
    const char *name = member->text;
    if (member->kind == VR_SYNTAX_PROPERTY || member->flags & VR_SYNTAX_COMPUTED ||
        vr_class_answers(class, name) ||
        GPOINTER_TO_UINT(g_hash_table_lookup(class->source->defined, name)) & DEFINED_CALLABLE ||
        has_accessor(class, name) || vr_rows_have(vr_script_methods, name) ||
        word_in(name, COMMON_METHODS "toString getProperty setProperty "))
        return;
    if (is_hosts_function(check, name) || vr_codebase_has_global(check->source->codebase, name) ||
        vr_rows_have(vr_reflection_methods, name) || vr_codebase_expects_more(check->source->codebase))
        vr_check_script_method(check, member);
    else
        refuse_member(check, member, class->source->file, class, false);
}
