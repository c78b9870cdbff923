/* Notes what each member uses, from which classes/reach.c finds what a pipeline can reach. */
#include "checker.h"
#include "groovy/syntax/lexer.h"

void vr_check_note(VrCheck *check, Use use)
{
    Member *member = check->member;
    if (!check->source->codebase)
        return;
    member->uses = member->uses ?: g_array_new(FALSE, FALSE, sizeof use);
    g_array_append_val(member->uses, use);
}

static void note_global(VrCheck *check, const char *global, const char *method)
{
    const VrCodebase *codebase = check->source->codebase;
    if (global && (codebase->expects_more || vr_codebase_has_global(codebase, global)))
        vr_check_note(check, (Use){USE_GLOBAL, .name = method, .global = global});
}

static void note_getter(VrCheck *check, VrClass *class, const char *property)
{
    char getter[MAX_ACCESSOR];
    if (vr_class_has_method(class, vr_accessor_name(getter, "get", property)))
        vr_check_note(check, (Use){USE_MEMBER, class, vr_source_keep(check->source, "%s", getter)});
}

static void note_imported(VrCheck *check, const char *name, bool is_call)
{
    const GArray *imports = check->source->static_imports;
    for (unsigned i = 0; i < MIN(imports->len, MAX_STATIC_IMPORTS); i++) {
        const StaticImport *import = &g_array_index(imports, StaticImport, i);
        const char *member = import->member ?: name;
        if (import->class && (import->alias ? vr_str_equal(import->alias, name)
                              : is_call     ? vr_class_has_method(import->class, name)
                                            : vr_class_has_property(import->class, name)))
            vr_check_note(check, (Use){USE_MEMBER, import->class, member});
    }
}

static void note_own_call(VrCheck *check, const char *name)
{
    bool is_found = false, in_script = check->member->owner->is_script;
    for (VrClass *class = check->member->owner; class && !is_found; class = class->outer) {
        is_found = vr_class_has_method(class, name);
        if (is_found)
            vr_check_note(check, (Use){USE_MEMBER, class, name});
    }
    /* A subclass or a delegate may have its own. */
    if (!in_script || check->handed_on || check->delegating)
        vr_check_note(check, (Use){USE_METHOD, .name = name});
    if (!is_found && (vr_check_in_script(check) || check->handed_on || check->delegating))
        note_global(check, name, "call");
}

static bool is_undeclared(const VrCheck *check, const VrSyntax *node)
{
    return node->kind == VR_SYNTAX_VARIABLE && !vr_check_defines(check, node->text);
}

static void note_method(VrCheck *check, const VrSyntax *member)
{
    const VrSyntax *object = member->children[0];
    const char *name = member->text;
    VrClass *class = vr_check_named_class(check, object);
    if (class) {
        vr_check_note(check, (Use){vr_str_equal(name, "newInstance") ? USE_NEW : USE_MEMBER, class, name});
        return;
    }
    if (object->kind == VR_SYNTAX_VARIABLE && vr_str_equal(object->text, "this")) {
        note_own_call(check, name);
        return;
    }
    if (vr_check_named_global(check, object)) {
        note_global(check, object->text, name);
        return;
    }
    if (vr_str_equal(name, "new") && object->kind == VR_SYNTAX_PROPERTY && object->text)
        vr_check_note(check, (Use){USE_LOADED, .name = object->text});
    vr_check_note(check, (Use){USE_METHOD, .name = name});
    /* The object may be a script, as in script.deploy() and script.utils.deploy(). */
    if (object->kind == VR_SYNTAX_PROPERTY || is_undeclared(check, object))
        note_global(check, object->text, name);
    const VrCodebase *codebase = check->source->codebase;
    bool is_global = codebase->expects_more || vr_codebase_has_global(codebase, name);
    if (is_global && (word_in(object->text ?: "", "script steps ") ||
                      (!vr_check_is_builtin_method(name) && !is_listed(check->host->methods, name) &&
                       !vr_source_knows(check->source, name, DEFINED_FUNCTION | DEFINED_METHOD))))
        note_global(check, name, "call");
}

static void note_property(VrCheck *check, const VrSyntax *member)
{
    const VrSyntax *object = member->children[0];
    VrClass *class = vr_check_named_class(check, object), *global = vr_check_named_global(check, object);
    if (class || global) {
        vr_check_note(check, class ? (Use){USE_CLASS, class}
                                   : (Use){USE_GLOBAL, .name = "", .global = object->text});
        note_getter(check, class ?: global, member->text);
    } else {
        vr_check_note(check, (Use){USE_PROPERTY, .name = member->text});
    }
}

static void note_variable(VrCheck *check, const VrSyntax *variable)
{
    const char *name = variable->text;
    VrClass *class = check->member->owner;
    if (vr_str_equal(name, "this")) {
        vr_check_note(check, (Use){USE_THIS, class});
    } else if (vr_check_named_global(check, variable)) {
        note_global(check, name, NULL);
    } else if (!vr_check_is_local(check, name)) {
        note_imported(check, name, false);
        note_getter(check, class, name);
        if (!class->is_script || check->handed_on)
            vr_check_note(check, (Use){USE_PROPERTY, .name = name});
    }
}

void vr_check_note_uses(VrCheck *check, const VrSyntax *node)
{
    if (!check->source->codebase || node->flags & VR_SYNTAX_COMPUTED)
        return;
    VrClass *named = vr_check_named_class(check, node);
    if (named) {
        vr_check_note(check, (Use){USE_CLASS, named});
        vr_check_note(check, (Use){USE_THIS, named});
    } else if (node->kind == VR_SYNTAX_NEW && node->class && !(node->flags & VR_SYNTAX_ARRAY)) {
        vr_check_note(check, (Use){USE_NEW, node->class});
    } else if (node->kind == VR_SYNTAX_CALL && !vr_check_is_local(check, node->text)) {
        note_imported(check, node->text, true);
        note_own_call(check, node->text);
    } else if (node->kind == VR_SYNTAX_METHOD || node->kind == VR_SYNTAX_POINTER) {
        note_method(check, node);
    } else if (node->kind == VR_SYNTAX_PROPERTY && node->text) {
        note_property(check, node);
    } else if (node->kind == VR_SYNTAX_VARIABLE) {
        note_variable(check, node);
    }
}
