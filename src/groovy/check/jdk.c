/* What the check can tell of an object from how it was made. */
#include "checker.h"

static unsigned kind_of_class(const char *name)
{
    const Class *class = name ? vr_class_row(vr_class_named(name)) : NULL;
    return !class                                         ? 0
           : vr_class_is_one_of(class, "File Path Paths") ? NAME_FILE
           : vr_class_is_one_of(class, "URL")             ? NAME_URL
           : vr_class_is_one_of(class, "JsonBuilder")     ? NAME_JSON_BUILDER
                                                          : 0;
}

static unsigned kind_of_variable(const VrCheck *check, const char *name)
{
    static const unsigned kinds[] = {NAME_FILE, NAME_URL, NAME_JSON_BUILDER};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (name_has(check, name, kinds[i]))
            return name_has(check, name, (NAME_FILE | NAME_URL | NAME_JSON_BUILDER | NAME_OTHER) & ~kinds[i])
                       ? 0
                       : kinds[i];
    return 0;
}

unsigned vr_check_kind_of(const VrCheck *check, const VrSyntax *node)
{
    if (node->kind == VR_SYNTAX_VARIABLE)
        return kind_of_variable(check, node->text);
    if (node->kind == VR_SYNTAX_NEW || node->kind == VR_SYNTAX_DECLARE)
        return node->class ? 0 : kind_of_class(node->type);
    if (node->kind != VR_SYNTAX_METHOD || !node->text)
        return 0;
    const VrSyntax *object = node->children[0];
    bool is_path = vr_str_equal(node->text, "get") && !object->class && vr_str_equal(object->text, "Paths");
    return is_path || vr_word_in(node->text, "toFile toPath") ? NAME_FILE
           : vr_str_equal(node->text, "toURL")                ? NAME_URL
                                                              : 0;
}

bool vr_check_builds_json(const VrCheck *check, const VrSyntax *call)
{
    return (call->kind == VR_SYNTAX_CALL ? kind_of_variable(check, call->text)
                                         : vr_check_kind_of(check, call->children[0])) == NAME_JSON_BUILDER;
}

bool vr_check_refuses_io(VrCheck *check, const VrSyntax *member)
{
    unsigned kind = member->text ? vr_check_kind_of(check, member->children[0]) : 0;
    const char *class = kind == NAME_FILE ? "File" : "URL";
    const char *step = kind & (NAME_FILE | NAME_URL) ? vr_member_advice(class, member->text) : NULL;
    if (!step)
        return false;
    g_autofree char *advice = g_strdup_printf("use the step %s", step);
    complain(check, member, advice, "%s.%s " VR_OUTSIDE_REFUSAL, class, member->text);
    return true;
}
