/* What a run and lint share of libraries: which ones a file asks for, and their files. */
#include "inspect.h"

void vr_library_add_files(VrCodebase *codebase, const char *name, const json_t *library)
{
    static const char *const folders[] = {"vars", "src"};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        const char *stem;
        const json_t *text;
        json_object_foreach (json_object_get(library, folders[i]), stem, text) {
            g_autofree char *path = g_strconcat(folders[i], "/", stem, ".groovy", NULL);
            vr_codebase_add_file(codebase, name, path, json_string_value(text));
        }
    }
}

bool vr_is_library_annotation(const VrSyntax *node)
{
    return node->kind == VR_SYNTAX_ANNOTATION &&
           (vr_str_equal(node->text, "Library") || g_str_has_suffix(node->text, ".Library"));
}

/* Its arguments are a name, a list of names or `value = ` and either, and perhaps `changelog = false`. */
typedef struct {
    json_t *libraries; /* whether its changes count, by identifier */
    bool with_changes;
} Annotations;

static bool find_changelog(const VrSyntax *node, void *with_changes)
{
    if (node->kind == VR_SYNTAX_BOOLEAN)
        *(bool *)with_changes = vr_str_equal(node->text, "true");
    return true;
}

static bool gather_names(const VrSyntax *node, void *data)
{
    const Annotations *found = data;
    if (node->kind == VR_SYNTAX_STRING)
        json_object_set_new(found->libraries, node->text, json_boolean(found->with_changes));
    return node->kind != VR_SYNTAX_TEMPLATE && node->kind != VR_SYNTAX_BINARY; /* the check refuses those */
}

static bool gather_annotations(const VrSyntax *node, void *libraries)
{
    if (!vr_is_library_annotation(node))
        return true;
    Annotations found = {libraries, true};
    vr_syntax_walk(node, find_changelog, &found.with_changes);
    vr_syntax_walk(node, gather_names, &found);
    return true;
}

json_t *vr_library_annotations(const VrSyntax *root)
{
    json_t *identifiers = json_object();
    vr_syntax_walk(root, gather_annotations, identifiers);
    return identifiers;
}

typedef struct {
    json_t *identifiers;
    bool is_complete;
} Steps;

static bool gather_steps(const VrSyntax *node, void *data)
{
    Steps *steps = data;
    if (!vr_syntax_is_call(node, "library") && !vr_syntax_is_call(node, "lib"))
        return true;
    VrSyntaxArguments arguments = vr_syntax_arguments(node);
    const char *identifier = vr_syntax_string(
        arguments.count ? arguments.positional[0] : vr_syntax_entry(arguments.named, "identifier"));
    if (identifier && !json_object_get(steps->identifiers, identifier))
        json_object_set_new(steps->identifiers, identifier, json_null());
    steps->is_complete &= identifier != NULL;
    return true;
}

bool vr_library_steps(const VrSyntax *root, json_t *identifiers)
{
    Steps steps = {identifiers, true};
    vr_syntax_walk(root, gather_steps, &steps);
    return steps.is_complete;
}
