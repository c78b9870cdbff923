/* What a codebase's scripts can reach. The check has noted each member's uses. A call whose object is not
 * known reaches the methods of that name in every class that has been made or handed on. Each member is
 * followed once, and only a new library starts that anew. */
#include "classes.h"
#include "groovy/syntax/lexer.h"

/* Groovy calls these with no sign of it in the source. */
#define IMPLICIT                                                                                             \
    "toString equals hashCode compareTo asBoolean iterator methodMissing propertyMissing invokeMethod "      \
    "getProperty setProperty plus minus leftShift getAt putAt compare "

struct Reach {
    unsigned files, scripts;                          /* how many of the codebase's it has seen */
    GQueue members;                                   /* whose uses are still to follow */
    GHashTable *methods, *properties;                 /* names that are used */
    GHashTable *waiting_methods, *waiting_properties; /* a name that is not, and a list of Members */
    GHashTable *reports;                              /* by Source */
    GPtrArray *found;
};

static void report_free(void *data)
{
    g_autofree VrFileReport *report = data;
    g_ptr_array_unref(report->diagnostics);
}

static VrFileReport *add_report(GPtrArray *reports, const Source *source)
{
    VrFileReport *report = g_new(VrFileReport, 1);
    *report = (VrFileReport){source->file, .text = source->text, .tree = source->tree,
                             .diagnostics = vr_diagnostics_new()};
    g_ptr_array_add(reports, report);
    return report;
}

static void report(Reach *reach, Source *source, const GPtrArray *diagnostics)
{
    if (!diagnostics || !vr_diagnostics_have_errors(diagnostics))
        return;
    VrFileReport *known = g_hash_table_lookup(reach->reports, source);
    if (!known)
        g_hash_table_insert(reach->reports, source, known = add_report(reach->found, source));
    vr_diagnostics_copy(known->diagnostics, diagnostics);
}

static void reach_member(Reach *reach, Member *member)
{
    if (!member->is_reached)
        g_queue_push_tail(&reach->members, member);
    member->is_reached = true;
}

static void reach_initializers(Reach *reach, const VrClass *class, bool statics)
{
    for (unsigned i = 0; i < class->members->len; i++) {
        Member *member = class->members->pdata[i];
        const VrSyntax *node = member->syntax;
        bool initializes = node->kind == VR_SYNTAX_FUNCTION ? node->flags & VR_SYNTAX_CONSTRUCTOR
                                                            : node->count || member->annotation_count;
        if (initializes && vr_member_is_static(member) == statics)
            reach_member(reach, member);
    }
}

static void use_class(Reach *reach, VrClass *class)
{
    vr_lineage_foreach (class, each) {
        if (each->is_used)
            continue;
        each->is_used = true;
        vr_source_admit(each->source);
        report(reach, each->source, each->source->diagnostics);
        if (!each->is_script)
            reach_member(reach, each->head);
        reach_initializers(reach, each, true);
    }
}

static void make(Reach *reach, VrClass *class)
{
    use_class(reach, class);
    vr_lineage_foreach (class, each) {
        if (!each->is_made)
            reach_initializers(reach, each, false);
        each->is_made = true;
    }
}

static void use_member(Reach *reach, VrClass *class, const char *name)
{
    use_class(reach, class);
    if (class->is_script && vr_str_equal(name, "run"))
        reach_member(reach, class->head);
    vr_lineage_foreach (class, each) {
        const GPtrArray *overloads = g_hash_table_lookup(each->methods, name);
        for (unsigned i = 0; overloads && i < overloads->len; i++)
            reach_member(reach, overloads->pdata[i]);
    }
}

static void wait_for(GHashTable *waiting, const char *name, Member *member)
{
    GPtrArray *members = g_hash_table_lookup(waiting, name);
    if (!members)
        g_hash_table_insert(waiting, g_strdup(name), members = g_ptr_array_new());
    g_ptr_array_add(members, member);
}

static void expose_method(Reach *reach, Member *method)
{
    char buffer[MAX_ACCESSOR];
    const char *name = method->syntax->text, *property = vr_accessor_property(buffer, name);
    bool is_implicit = word_in(name, IMPLICIT) || (!method->owner->is_script && vr_str_equal(name, "call"));
    if (is_implicit || g_hash_table_contains(reach->methods, name) ||
        (property && g_hash_table_contains(reach->properties, property))) {
        reach_member(reach, method);
        return;
    }
    wait_for(reach->waiting_methods, name, method);
    if (property)
        wait_for(reach->waiting_properties, property, method);
}

static void expose(Reach *reach, VrClass *class)
{
    vr_lineage_foreach (class, each) {
        for (unsigned i = 0; !each->is_exposed && i < each->members->len; i++) {
            Member *member = each->members->pdata[i];
            if (member->syntax->kind == VR_SYNTAX_FUNCTION &&
                !(member->syntax->flags & VR_SYNTAX_CONSTRUCTOR))
                expose_method(reach, member);
        }
        each->is_exposed = true;
    }
}

static void use_name(Reach *reach, GHashTable *used, GHashTable *waiting, const char *name)
{
    const GPtrArray *members =
        g_hash_table_add(used, (void *)name) ? g_hash_table_lookup(waiting, name) : NULL;
    for (unsigned i = 0; members && i < members->len; i++)
        reach_member(reach, members->pdata[i]);
}

static void use_new(Reach *reach, VrClass *class)
{
    if (!class)
        return;
    make(reach, class);
    expose(reach, class);
}

static void use_global(Reach *reach, VrClass *class, const char *name)
{
    if (!class)
        return;
    make(reach, class);
    if (name)
        use_member(reach, class, vr_class_has_method(class, name) ? name : "methodMissing");
    else
        expose(reach, class);
}

static void follow(VrCodebase *codebase, const Use *use)
{
    Reach *reach = codebase->reach;
    switch (use->kind) {
    case USE_CLASS:
        use_class(reach, use->class);
        break;
    case USE_NEW:
        use_new(reach, use->class);
        break;
    case USE_LOADED:
        use_new(reach, vr_codebase_find_simple(codebase, use->name));
        break;
    case USE_THIS:
        expose(reach, use->class);
        break;
    case USE_MEMBER:
        use_member(reach, use->class, use->name);
        break;
    case USE_METHOD:
        use_name(reach, reach->methods, reach->waiting_methods, use->name);
        break;
    case USE_PROPERTY:
        use_name(reach, reach->properties, reach->waiting_properties, use->name);
        break;
    case USE_GLOBAL:
        use_global(reach, vr_codebase_global_class(codebase, use->global), use->name);
        break;
    }
}

static void foreach_member(const Source *source, void (*visit)(Member *member, void *data), void *data)
{
    for (unsigned i = 0; source && i < source->classes->len; i++) {
        VrClass *class = source->classes->pdata[i];
        visit(class->head, data);
        for (unsigned k = 0; k < class->members->len; k++)
            visit(class->members->pdata[k], data);
    }
}

static void forget(Member *member, void *unused)
{
    member->is_reached = member->owner->is_used = member->owner->is_made = member->owner->is_exposed = false;
}

static void start_anew(VrCodebase *codebase)
{
    Reach *reach = codebase->reach;
    for (unsigned i = 0; i < reach->files; i++)
        foreach_member(((File *)codebase->files->pdata[i])->source, forget, NULL);
    for (unsigned i = 0; i < reach->scripts; i++)
        foreach_member(codebase->scripts->pdata[i], forget, NULL);
    g_hash_table_remove_all(reach->methods);
    g_hash_table_remove_all(reach->properties);
    g_hash_table_remove_all(reach->waiting_methods);
    g_hash_table_remove_all(reach->waiting_properties);
    reach->files = codebase->files->len;
    reach->scripts = 0;
}

static Reach *reach_new(void)
{
    Reach *reach = g_new(Reach, 1);
    *reach = (Reach){
        .methods = g_hash_table_new(g_str_hash, g_str_equal),
        .properties = g_hash_table_new(g_str_hash, g_str_equal),
        .waiting_methods =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref),
        .waiting_properties =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref),
        .reports = g_hash_table_new(NULL, NULL),
        .found = g_ptr_array_new_with_free_func(report_free),
    };
    return reach;
}

void vr_reach_free(Reach *reach)
{
    if (!reach)
        return;
    g_queue_clear(&reach->members);
    g_hash_table_unref(reach->methods);
    g_hash_table_unref(reach->properties);
    g_hash_table_unref(reach->waiting_methods);
    g_hash_table_unref(reach->waiting_properties);
    g_hash_table_unref(reach->reports);
    g_ptr_array_unref(reach->found);
    g_free(reach);
}

/* False once there is nothing more to do. A check may add files. */
static bool advance(VrCodebase *codebase)
{
    Reach *reach = codebase->reach;
    Member *member = g_queue_pop_head(&reach->members);
    if (member) {
        report(reach, member->owner->source, member->errors);
        for (unsigned i = 0; member->uses && i < member->uses->len; i++)
            follow(codebase, &g_array_index(member->uses, Use, i));
    } else if (reach->files < codebase->files->len) {
        start_anew(codebase);
    } else if (reach->scripts < codebase->scripts->len) {
        VrClass *script = ((Source *)codebase->scripts->pdata[reach->scripts++])->script;
        make(reach, script);
        reach_member(reach, script->head);
        use_member(reach, script, "methodMissing");
    } else {
        return false;
    }
    return true;
}

GPtrArray *vr_codebase_check_reached(VrCodebase *codebase)
{
    Reach *reach = codebase->reach = codebase->reach ?: reach_new();
    while (advance(codebase))
        continue;
    GPtrArray *found = reach->found;
    reach->found = g_ptr_array_new_with_free_func(report_free);
    g_hash_table_remove_all(reach->reports);
    return found;
}

static void add_errors(Member *member, void *diagnostics)
{
    vr_diagnostics_copy(diagnostics, member->errors);
}

GPtrArray *vr_codebase_check_all(VrCodebase *codebase)
{
    GPtrArray *reports = g_ptr_array_new_with_free_func(report_free);
    codebase->checks_all = true;
    for (unsigned i = 0; i < codebase->files->len; i++)
        vr_codebase_parse(codebase, codebase->files->pdata[i]);
    for (unsigned i = 0; i < codebase->files->len; i++) {
        const File *file = codebase->files->pdata[i];
        vr_source_admit(file->source);
        VrFileReport *each = add_report(reports, file->source);
        each->path = file->path;
        vr_diagnostics_copy(each->diagnostics, file->source->diagnostics);
        foreach_member(file->source, add_errors, each->diagnostics);
    }
    return reports;
}

static void add_warnings(Member *member, void *diagnostics)
{
    for (unsigned i = 0; !member->is_reached && member->errors && i < member->errors->len; i++) {
        const VrDiagnostic *each = member->errors->pdata[i];
        vr_diagnostics_add(diagnostics, VR_SEVERITY_WARNING, each->at, each->suggestion,
                           "%s, but nothing here uses this code", each->message);
    }
}

void vr_codebase_warn_unreached(const VrSyntaxTree *tree, GPtrArray *diagnostics)
{
    foreach_member(tree->source, add_warnings, diagnostics);
}
