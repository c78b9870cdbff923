/* From a tree to its classes, members and imports. It looks at no other file. */
#include "classes.h"
#include "groovy/syntax/lexer.h"

typedef struct {
    Source *source;
    VrClass *class;
} Walk;

const char *vr_source_keep(Source *source, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_string_chunk_insert_const(source->tree->strings, text);
}

void vr_defined_add(GHashTable *defined, const char *name, unsigned flags)
{
    flags |= GPOINTER_TO_UINT(g_hash_table_lookup(defined, name));
    g_hash_table_insert(defined, (void *)name, GUINT_TO_POINTER(flags));
}

const VrSyntax *vr_member_annotation(const Member *member, const char *name)
{
    for (unsigned i = 0; i < member->annotation_count; i++) {
        const VrSyntax *annotation = member->annotations[i];
        const char *full = annotation->type ?: annotation->text, *dot = strrchr(full, '.');
        if (!annotation->class && vr_str_equal(dot ? dot + 1 : full, name))
            return annotation;
    }
    return NULL;
}

const VrSyntax *vr_annotation_value(const VrSyntax *annotation, const char *name)
{
    for (unsigned i = 0; annotation && i < annotation->count; i++) {
        const VrSyntax *option = annotation->children[i];
        if (option->kind == VR_SYNTAX_ASSIGN && vr_str_equal(option->children[0]->text, name))
            return option->children[1];
    }
    return NULL;
}

bool vr_annotation_flag(const VrSyntax *annotation, const char *name, bool otherwise)
{
    const VrSyntax *value = vr_annotation_value(annotation, name);
    return value ? vr_str_equal(value->text, "true") : otherwise;
}

bool vr_member_is_static(const Member *member)
{
    return member->syntax->flags & VR_SYNTAX_STATIC ||
           (member->syntax->kind == VR_SYNTAX_DECLARE && member->owner->flags & VR_SYNTAX_INTERFACE);
}

bool vr_member_is_property(const Member *field)
{
    return field->syntax->kind == VR_SYNTAX_DECLARE && !(field->syntax->flags & VR_SYNTAX_ACCESS);
}

const char *vr_accessor_property(char property[MAX_ACCESSOR], const char *method)
{
    size_t prefix = g_str_has_prefix(method, "get") || g_str_has_prefix(method, "set") ? 3
                    : g_str_has_prefix(method, "is")                                   ? 2
                                                                                       : 0;
    if (!prefix || !method[prefix] || g_ascii_islower(method[prefix]) ||
        g_strlcpy(property, method + prefix, MAX_ACCESSOR) >= MAX_ACCESSOR)
        return NULL;
    if (!g_ascii_isupper(property[1])) /* getURL is for URL */
        *property = g_ascii_tolower(*property);
    return property;
}

static void member_free(void *data)
{
    g_autofree Member *member = data;
    g_clear_pointer(&member->uses, g_array_unref);
    g_clear_pointer(&member->errors, g_ptr_array_unref);
}

static void class_free(void *data)
{
    g_autofree VrClass *class = data;
    member_free(class->head);
    g_ptr_array_unref(class->members);
    g_ptr_array_unref(class->constructors);
    g_hash_table_unref(class->methods);
    g_hash_table_unref(class->fields);
    g_hash_table_unref(class->nested);
    g_clear_pointer(&class->lineage, g_ptr_array_unref);
    g_clear_pointer(&class->builtin_types, g_ptr_array_unref);
}

static void source_free(void *data)
{
    g_autofree Source *source = data;
    g_ptr_array_unref(source->classes);
    g_hash_table_unref(source->top_level);
    g_hash_table_unref(source->imports);
    g_ptr_array_unref(source->packages);
    g_array_unref(source->static_imports);
    g_hash_table_unref(source->defined);
    g_ptr_array_unref(source->diagnostics);
}

/* The child of @parent at @index, with the annotations before it. */
static Member *member_at(VrClass *owner, const VrSyntax *parent, unsigned index)
{
    unsigned first = index;
    while (first > 0 && parent->children[first - 1]->kind == VR_SYNTAX_ANNOTATION)
        first--;
    Member *member = g_new(Member, 1);
    *member = (Member){parent->children[index], owner, parent->children + first, index - first};
    return member;
}

static VrClass *add_class(Source *source, VrClass *outer, const char *simple_name, Member *head)
{
    VrClass *class = g_new(VrClass, 1);
    bool is_anonymous = head->syntax->flags & VR_SYNTAX_ANONYMOUS;
    *class = (VrClass){
        .name = is_anonymous      ? vr_source_keep(source, "%.200s$%u", outer->name, ++outer->anonymous_count)
                : outer           ? vr_source_keep(source, "%.200s$%s", outer->name, simple_name)
                : source->package ? vr_source_keep(source, "%.200s.%s", source->package, simple_name)
                                  : simple_name,
        .simple_name = simple_name,
        .source = source,
        .flags = head->syntax->flags,
        .outer = outer,
        .head = head,
        .members = g_ptr_array_new_with_free_func(member_free),
        .constructors = g_ptr_array_new(),
        .methods = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref),
        .fields = g_hash_table_new(g_str_hash, g_str_equal),
        .nested = g_hash_table_new(g_str_hash, g_str_equal),
    };
    head->owner = class;
    g_ptr_array_add(source->classes, class);
    return class;
}

static void add_field(VrClass *class, Member *field)
{
    const VrSyntax *node = field->syntax;
    field->slot = vr_member_is_static(field) ? class->static_count++ : class->field_count++;
    class->has_delegate |= vr_member_annotation(field, "Delegate") != NULL;
    g_hash_table_insert(class->fields, (void *)node->text, field);
    bool may_be_closure = !node->type || word_in(node->type, "Object Closure groovy.lang.Closure ");
    vr_defined_add(class->source->defined, node->text,
                   DEFINED_PROPERTY | (may_be_closure ? DEFINED_CALLABLE : 0));
}

static void add_method(VrClass *class, Member *method)
{
    const char *name = method->syntax->text;
    GPtrArray *overloads = g_hash_table_lookup(class->methods, name);
    if (!overloads)
        g_hash_table_insert(class->methods, (void *)name, overloads = g_ptr_array_new());
    g_ptr_array_add(overloads, method);
    vr_defined_add(class->source->defined, name, class->is_script ? DEFINED_FUNCTION : DEFINED_METHOD);
}

static void add_member(VrClass *class, Member *member)
{
    g_ptr_array_add(class->members, member);
    if (member->syntax->kind == VR_SYNTAX_DECLARE)
        add_field(class, member);
    else if (member->syntax->flags & VR_SYNTAX_CONSTRUCTOR)
        g_ptr_array_add(class->constructors, member);
    else if (member->syntax->kind == VR_SYNTAX_FUNCTION)
        add_method(class, member);
}

static void add_import(Source *source, const VrSyntax *node)
{
    const char *dot = strrchr(node->text, '.'), *last = dot ? dot + 1 : node->text;
    const char *before = vr_source_keep(source, "%.*s", dot ? (int)(dot - node->text) : 0, node->text);
    bool is_star = vr_str_equal(last, "*");
    if (node->flags & VR_SYNTAX_STATIC) {
        StaticImport import = {node, before, is_star ? NULL : last, is_star ? NULL : node->type ?: last};
        g_array_append_val(source->static_imports, import);
    } else if (is_star) {
        g_ptr_array_add(source->packages, (void *)before);
    } else {
        g_hash_table_insert(source->imports, (void *)(node->type ?: last), (void *)node->text);
    }
}

static void note_callable(Source *source, const char *name, const VrSyntax *value)
{
    if (name && (value->kind == VR_SYNTAX_CLOSURE || value->kind == VR_SYNTAX_POINTER))
        vr_defined_add(source->defined, name, DEFINED_CALLABLE);
}

static void declare_children(const Walk *walk, const VrSyntax *parent);

static void declare_class(const Walk *walk, const VrSyntax *parent, unsigned index)
{
    VrSyntax *node = (VrSyntax *)parent->children[index];
    bool is_top = walk->class->is_script && !(node->flags & VR_SYNTAX_ANONYMOUS);
    VrClass *class =
        add_class(walk->source, is_top ? NULL : walk->class, node->text, member_at(NULL, parent, index));
    if (!(node->flags & VR_SYNTAX_ANONYMOUS) &&
        !g_hash_table_insert(is_top ? walk->source->top_level : walk->class->nested, (void *)node->text,
                             class))
        class->fault = "is defined twice";
    node->class = class;
    declare_children(&(Walk){walk->source, class}, node);
}

static void declare_children(const Walk *walk, const VrSyntax *parent)
{
    if (parent->kind == VR_SYNTAX_ENTRY)
        note_callable(walk->source, parent->text, parent->children[1]);
    else if (parent->kind == VR_SYNTAX_DECLARE && vr_str_equal(parent->type, "Closure"))
        vr_defined_add(walk->source->defined, parent->text, DEFINED_CALLABLE); /* as in [body: body] */
    else if (parent->kind == VR_SYNTAX_ASSIGN)
        note_callable(walk->source, parent->children[0]->text, parent->children[1]);
    for (unsigned i = 0; i < parent->count; i++) {
        const VrSyntax *node = parent->children[i];
        if (node->kind == VR_SYNTAX_CLASS) {
            declare_class(walk, parent, i);
            continue;
        }
        if (node->kind == VR_SYNTAX_IMPORT)
            add_import(walk->source, node);
        else if (node->kind == VR_SYNTAX_FUNCTION || node->flags & VR_SYNTAX_FIELD ||
                 (node->kind == VR_SYNTAX_BLOCK && parent->kind == VR_SYNTAX_CLASS))
            add_member(walk->class, member_at(walk->class, parent, i));
        declare_children(walk, node);
    }
}

Source *vr_source_of(VrSyntaxTree *tree, VrCodebase *codebase, const char *script_name)
{
    if (tree->source)
        return tree->source;
    Source *source = g_new(Source, 1);
    *source = (Source){
        .tree = tree,
        .codebase = codebase,
        .classes = g_ptr_array_new_with_free_func(class_free),
        .top_level = g_hash_table_new(g_str_hash, g_str_equal),
        .imports = g_hash_table_new(g_str_hash, g_str_equal),
        .packages = g_ptr_array_new(),
        .static_imports = g_array_new(FALSE, FALSE, sizeof(StaticImport)),
        .defined = g_hash_table_new(g_str_hash, g_str_equal),
        .diagnostics = vr_diagnostics_new(),
    };
    tree->source = source;
    tree->free_source = source_free;
    for (unsigned i = 0; i < tree->root->count && !source->package; i++)
        if (tree->root->children[i]->kind == VR_SYNTAX_PACKAGE)
            source->package = tree->root->children[i]->text;

    Member *statements = g_new0(Member, 1);
    statements->syntax = tree->root;
    source->script = add_class(source, NULL, vr_source_keep(source, "%s", script_name), statements);
    source->script->is_script = true;
    declare_children(&(Walk){source, source->script}, tree->root);
    return source;
}
