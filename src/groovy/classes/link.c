/* Which class a name means, and what each class extends. */
#include "classes.h"
#include "groovy/syntax/lexer.h"

#define COLLECTIONS "ArrayList LinkedList HashSet LinkedHashSet HashMap LinkedHashMap "
#define MAX_STAR_IMPORTS 100 /* that are searched */

typedef struct {
    Source *source;
    VrClass *class;
} Place;

bool vr_type_is_interface(const char *type)
{
    static const char *const interfaces[][2] = {
        {"java.io", "Serializable"},    {"java.io", "Closeable"},
        {"java.lang", "AutoCloseable"}, {"java.lang", "Cloneable"},
        {"java.lang", "Comparable"},    {"java.lang", "Iterable"},
        {"java.lang", "Runnable"},      {"java.util", "Comparator"},
        {"java.util", "Iterator"},      {"java.util.concurrent", "Callable"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(interfaces); i++)
        if (vr_class_is_named(interfaces[i][0], interfaces[i][1], type))
            return true;
    return g_str_has_prefix(type, "java.util.function.") &&
           word_in(strrchr(type, '.') + 1, FUNCTIONAL_INTERFACES);
}

int vr_class_distance(const VrClass *class, const VrClass *ancestor)
{
    unsigned index;
    return g_ptr_array_find(class->lineage, ancestor, &index) ? (int)index : -1;
}

Member *vr_class_field(const VrClass *class, const char *name)
{
    vr_lineage_foreach (class, each) {
        Member *field = g_hash_table_lookup(each->fields, name);
        if (field)
            return field;
    }
    return NULL;
}

bool vr_class_has_method(const VrClass *class, const char *name)
{
    vr_lineage_foreach (class, each)
        if (g_hash_table_contains(each->methods, name))
            return true;
    return false;
}

bool vr_class_leaves_abstract(const VrClass *class, const char *method)
{
    bool is_abstract = false;
    vr_lineage_foreach (class, each) {
        const GPtrArray *overloads = g_hash_table_lookup(each->methods, method);
        for (unsigned i = 0; overloads && i < overloads->len; i++) {
            if (!(((const Member *)overloads->pdata[i])->syntax->flags & VR_SYNTAX_ABSTRACT))
                return false;
            is_abstract = true;
        }
    }
    return is_abstract;
}

unsigned vr_class_count_abstract(const VrClass *class)
{
    unsigned count = 0;
    vr_lineage_foreach (class, each) {
        for (unsigned i = 0; each->flags & VR_SYNTAX_ABSTRACT && i < each->members->len; i++) {
            const VrSyntax *method = ((const Member *)each->members->pdata[i])->syntax;
            count += method->flags & VR_SYNTAX_ABSTRACT && vr_class_leaves_abstract(class, method->text);
        }
    }
    return count;
}

bool vr_class_has_property(const VrClass *class, const char *name)
{
    char getter[MAX_ACCESSOR];
    return vr_class_field(class, name) || vr_class_has_method(class, vr_accessor_name(getter, "get", name)) ||
           vr_class_has_method(class, vr_accessor_name(getter, "is", name));
}

static const char *last_word(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

bool vr_class_implements(const VrClass *class, const char *builtin_type)
{
    return g_ptr_array_find_with_equal_func(class->builtin_types, last_word(builtin_type), g_str_equal, NULL);
}

static VrClass *nested_in(VrClass *class, const char *name)
{
    VrClass *found = g_hash_table_lookup(class->nested, name);
    if (found || class->is_linking)
        return found;
    vr_class_link(class);
    vr_lineage_foreach (class, each)
        found = found ?: g_hash_table_lookup(each->nested, name);
    return found;
}

/* Follows "Inner.Deeper" from @class. */
static VrClass *descend(VrClass *class, const char *path)
{
    char word[MAX_CLASS_NAME];
    while (class && *path) {
        path += *path == '.';
        size_t length = strcspn(path, ".");
        g_strlcpy(word, path, MIN(length + 1, sizeof word));
        class = nested_in(class, word);
        path += length;
    }
    return class;
}

static VrClass *find_top(Source *source, const char *full_name)
{
    VrClass *own = g_hash_table_lookup(source->top_level, last_word(full_name));
    return own && vr_str_equal(own->name, full_name) ? own : vr_codebase_find(source->codebase, full_name);
}

/* @name may end in nested classes. */
static VrClass *find_full(Source *source, const char *package, const char *name)
{
    char full[MAX_CLASS_NAME];
    if (g_snprintf(full, sizeof full, "%s%s%s", package ?: "", package ? "." : "", name) >= (int)sizeof full)
        return NULL;
    char *end = full + strlen(full);
    for (;;) {
        char after = *end;
        *end = '\0';
        VrClass *class = find_top(source, full);
        char *dot = strrchr(full, '.');
        *end = after;
        if (class || !dot || !g_ascii_isupper(dot[1]))
            return descend(class, end);
        end = dot;
    }
}

static VrClass *find_in_scope(const Place *place, const char *word)
{
    for (VrClass *around = place->class; around; around = around->outer) {
        VrClass *found = nested_in(around, word);
        if (found)
            return found;
    }
    Source *source = place->source;
    VrClass *found = g_hash_table_lookup(source->top_level, word);
    for (unsigned i = 0; !found && i < MIN(source->static_imports->len, MAX_STAR_IMPORTS); i++) {
        const StaticImport *import = &g_array_index(source->static_imports, StaticImport, i);
        if (!import->alias || vr_str_equal(import->alias, word))
            found = descend(find_full(source, NULL, import->class_name), import->member ?: word);
    }
    return found
               ?: source->is_library && vr_str_equal(word, source->script->simple_name) ? source->script
                                                                                        : NULL;
}

/* Gives NULL if @name is no class of a script's, and then sets @other to it, in full if it was imported. */
static VrClass *resolve(const Place *place, const char *name, const char **other)
{
    Source *source = place->source;
    char word[MAX_CLASS_NAME];
    size_t length = strcspn(name, ".");
    g_strlcpy(word, name, MIN(length + 1, sizeof word));
    const char *imported = g_hash_table_lookup(source->imports, word);
    *other = imported ? vr_source_keep(source, "%.200s%s", imported, name + length) : name;

    VrClass *class = find_in_scope(place, word);
    if (class)
        return descend(class, name + length);
    if (imported)
        return find_full(source, NULL, *other);
    class = source->package ? find_full(source, source->package, name) : NULL;
    for (unsigned i = 0; !class && i < MIN(source->packages->len, MAX_STAR_IMPORTS); i++)
        class = find_full(source, source->packages->pdata[i], name);
    for (unsigned i = 0; !class && i < MIN(source->packages->len, MAX_STAR_IMPORTS); i++) {
        g_autofree char *full = g_strconcat(source->packages->pdata[i], ".", name, NULL);
        if (vr_class_row(vr_class_named(full)))
            *other = vr_source_keep(source, "%s", full);
    }
    bool is_builtin_first = source->package && !is_missing(vr_class_named(name));
    return class || is_builtin_first ? class : find_full(source, NULL, name);
}

static void resolve_type(const Place *place, VrSyntax *node, const char *type)
{
    char name[MAX_CLASS_NAME];
    size_t length = strcspn(type, "[");
    if (length >= sizeof name)
        return;
    g_strlcpy(name, type, length + 1);
    const char *other;
    node->class = resolve(place, name, &other);
    if (!node->class && other != name)
        node->type = vr_source_keep(place->source, "%s%s", other, type + length);
}

static void add_ancestor(VrClass *class, VrClass *ancestor)
{
    vr_class_link(ancestor);
    if (ancestor->is_linking) {
        class->fault = "extends itself, or more classes than the limit";
        return;
    }
    vr_lineage_foreach (ancestor, each) {
        if (class->lineage->len == MAX_LINEAGE)
            class->fault = "extends and implements more than " G_STRINGIFY(MAX_LINEAGE) " classes";
        else if (vr_class_distance(class, each) < 0)
            g_ptr_array_add(class->lineage, each);
    }
    for (unsigned i = 0; i < ancestor->builtin_types->len; i++)
        if (!vr_class_implements(class, ancestor->builtin_types->pdata[i]))
            g_ptr_array_add(class->builtin_types, ancestor->builtin_types->pdata[i]);
}

static void add_builtin_type(VrClass *class, const char *type)
{
    if (!vr_class_implements(class, type))
        g_ptr_array_add(class->builtin_types, (void *)last_word(type));
}

static void note_unknown(VrClass *class, const char *verb, const char *type)
{
    class->unknown_type = type;
    class->fault = vr_source_keep(class->source, "%s %s, which is not supported", verb, type);
}

static void link_parent(VrClass *class, const char *type)
{
    const char *other;
    VrClass *parent = resolve(&(Place){class->source, class->outer}, type, &other);
    const ExceptionClass *exception = parent ? NULL : vr_exception_class(other);
    bool is_anonymous = class->flags & VR_SYNTAX_ANONYMOUS;
    if (parent) {
        add_ancestor(class, parent);
        bool is_interface = parent->flags & (VR_SYNTAX_INTERFACE | VR_SYNTAX_TRAIT);
        if (is_interface && !is_anonymous)
            class->fault = vr_source_keep(class->source, "must implement %s, and not extend it", type);
        class->parent = is_interface || class->fault ? NULL : parent;
        exception = parent->exception.name ? vr_exception_class(parent->exception.parent) : NULL;
        class->collection = parent->collection;
    } else if (vr_class_row(vr_class_named(other)) && word_in(last_word(other), COLLECTIONS)) {
        class->collection = other;
    } else if (is_anonymous && vr_type_is_interface(other)) {
        add_builtin_type(class, other);
    } else if (!exception && !word_in(other, "Object java.lang.Object ")) {
        note_unknown(class, "extends", other);
    }
    if (exception)
        class->exception = (ExceptionClass){class->simple_name, "", exception->name};
}

/* As in `class A extends HashMap implements Map`. */
static bool is_from_parent(const VrSyntax *class, const char *interface)
{
    return class->type && word_in(last_word(class->type), COLLECTIONS) &&
           word_in(last_word(interface), "List Set Map Collection ");
}

/* A class has the interfaces of each field that it delegates to. */
static void link_delegates(VrClass *class)
{
    for (unsigned i = 0; class->has_delegate && i < class->members->len; i++) {
        const Member *field = class->members->pdata[i];
        const VrSyntax *annotation = vr_member_annotation(field, "Delegate");
        VrClass *type =
            annotation && field->syntax->type && vr_annotation_flag(annotation, "interfaces", true)
                ? resolve(&(Place){class->source, class}, field->syntax->type, &(const char *){NULL})
                : NULL;
        if (!type || type->is_linking)
            continue;
        vr_class_link(type);
        vr_lineage_foreach (type, each)
            if (each->flags & VR_SYNTAX_INTERFACE)
                add_ancestor(class, each);
    }
}

static void link_class(VrClass *class)
{
    const VrSyntax *node = class->head->syntax;
    /* Of two traits with one method, the later one wins. */
    for (unsigned i = node->count; i-- > 0;) {
        VrSyntax *interface = (VrSyntax *)node->children[i];
        if (interface->kind != VR_SYNTAX_TYPE)
            continue;
        resolve_type(&(Place){class->source, class->outer}, interface, interface->type);
        if (interface->class)
            add_ancestor(class, interface->class);
        else if (vr_type_is_interface(interface->type) || is_from_parent(node, interface->type))
            add_builtin_type(class, interface->type);
        else
            note_unknown(class, "implements", interface->type);
    }
    if (node->type)
        link_parent(class, node->type);
    link_delegates(class);
    if (class->flags & VR_SYNTAX_ENUM) {
        add_builtin_type(class, "Enum");
        add_builtin_type(class, "Comparable");
    }
}

void vr_class_link(VrClass *class)
{
    static __thread unsigned depth;
    if (class->lineage)
        return;
    class->lineage = g_ptr_array_new();
    class->builtin_types = g_ptr_array_new();
    g_ptr_array_add(class->lineage, class);
    if (depth > 2 * MAX_LINEAGE)
        class->fault = "depends on too long a chain of classes";
    if (class->is_script || class->fault)
        return;
    class->is_linking = true;
    depth++;
    link_class(class);
    depth--;
    class->is_linking = false;
}

static bool is_field_here(const Place *place, const char *name)
{
    for (const VrClass *around = place->class; around; around = around->outer)
        if (vr_class_field(around, name))
            return true;
    return false;
}

/* A VARIABLE, or a chain of PROPERTY nodes. A variable of that name may yet hide the class. */
static void resolve_expression(const Place *place, VrSyntax *node)
{
    char name[MAX_CLASS_NAME];
    if (!node->text || node->type || !g_ascii_isupper(*node->text) ||
        !vr_syntax_dotted(node, name, sizeof name))
        return;
    const VrSyntax *root = node;
    while (root->kind == VR_SYNTAX_PROPERTY)
        root = root->children[0];
    if (is_field_here(place, root->text) || vr_codebase_has_global(place->source->codebase, root->text))
        return;
    resolve_type(place, node, name);
}

static void resolve_tree(const Place *place, VrSyntax *node)
{
    Place inside = *place;
    if (node->kind == VR_SYNTAX_CLASS)
        inside.class = node->class;
    else if (node->kind == VR_SYNTAX_VARIABLE || node->kind == VR_SYNTAX_PROPERTY)
        resolve_expression(place, node);
    else if (node->kind == VR_SYNTAX_ANNOTATION)
        resolve_type(place, node, node->text);
    else if (node->type && node->kind != VR_SYNTAX_IMPORT && !node->class)
        resolve_type(place, node, node->type);
    for (unsigned i = 0; i < node->count; i++)
        if (node->kind != VR_SYNTAX_CLASS || node->children[i]->kind != VR_SYNTAX_TYPE)
            resolve_tree(&inside, (VrSyntax *)node->children[i]);
    if (node->kind == VR_SYNTAX_NEW && node->count &&
        node->children[node->count - 1]->kind == VR_SYNTAX_CLASS)
        node->class = node->children[node->count - 1]->class;
    if (node->class)
        vr_class_link(node->class);
}

void vr_source_resolve(Source *source)
{
    if (source->is_resolved)
        return;
    source->is_resolved = true;
    for (unsigned i = 0; i < source->classes->len; i++)
        vr_class_link(source->classes->pdata[i]);
    for (unsigned i = 0; i < source->static_imports->len; i++) {
        StaticImport *import = &g_array_index(source->static_imports, StaticImport, i);
        import->class = resolve(&(Place){source, source->script}, import->class_name, &import->class_name);
        if (import->class)
            vr_class_link(import->class);
    }
    resolve_tree(&(Place){source, source->script}, (VrSyntax *)source->tree->root);
}
