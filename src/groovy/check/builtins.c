#include "checker.h"
#include "groovy/syntax/lexer.h"

#define MAX_OWN_CHOICES 2000 /* for "did you mean" */
/* Java's and Jenkins', which scripts often use. */
#define NEEDING_NO_IMPORT                                                                                    \
    "Thread Process ProcessBuilder Runtime Socket InetAddress HttpURLConnection FileInputStream "            \
    "FileOutputStream FileReader FileWriter GroovyShell Eval Jenkins Hudson Job Run User Cause Computer "
#define PACKAGE_ROOTS "java javax groovy hudson jenkins org com net io "
#define PLATFORM_PACKAGES                                                                                    \
    "java. javax. groovy. hudson. jenkins. org.jenkinsci. org.codehaus. org.apache. com.cloudbees. net.sf. "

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

static void *index_tables(void *unused)
{
    GHashTable *index = g_hash_table_new(g_str_hash, g_str_equal);
    for (const MethodTable *table = vr_method_tables; table->rows; table++) {
        for (const Method *row = table->rows; row->name; row++) {
            GSList *tables = g_hash_table_lookup(index, row->name);
            if (!tables || tables->data != table)
                g_hash_table_insert(index, (void *)row->name, g_slist_prepend(tables, (void *)table));
        }
    }
    return index;
}

/* With no @call, any number of arguments will do. */
static bool has_method(Types receivers, const char *name, const VrSyntax *call)
{
    static GOnce index = G_ONCE_INIT;
    for (const GSList *each = g_hash_table_lookup(g_once(&index, index_tables, NULL), name); each;
         each = each->next) {
        const MethodTable *table = each->data;
        if (table->receivers & receivers && (!call || has_row(table->rows, name, call)))
            return true;
    }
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

bool vr_check_is_builtin_method(const char *name)
{
    return has_method(ANYTHING, name, NULL);
}

static bool is_hosts_class(const VrCheck *check, const char *written)
{
    g_autofree char *name = g_strdelimit(g_strdup(written), "$", '.');
    for (const char *const *known = check->host->classes; known && *known; known++) {
        size_t rest = strlen(*known) - MIN(strlen(name), strlen(*known));
        if (vr_str_equal(*known + rest, name) && (!rest || (*known)[rest - 1] == '.'))
            return true;
    }
    return false;
}

static bool is_in_platform(const char *name)
{
    for (const char *prefix = PLATFORM_PACKAGES; *prefix; prefix = strchr(prefix, ' ') + 1)
        if (strncmp(name, prefix, strcspn(prefix, " ")) == 0)
            return true;
    return false;
}

bool vr_check_is_awaited(const VrCheck *check, const char *class)
{
    if (!check->host->awaits_classes)
        return false;
    if (!g_ascii_isupper(*class))
        return strchr(class, '.') && !is_in_platform(class);
    g_autofree char *outermost = g_strndup(class, strcspn(class, ".["));
    return !word_in(outermost, NEEDING_NO_IMPORT) && !vr_builtin_is_known(outermost);
}

static const StaticImport *static_import(const VrCheck *check, unsigned index)
{
    const GArray *imports = check->source->static_imports;
    return index < MIN(imports->len, MAX_STATIC_IMPORTS) ? &g_array_index(imports, StaticImport, index)
                                                         : NULL;
}

/* An import does nothing by itself, so what is refused is a use of the name. */
void vr_check_imports(VrCheck *check)
{
    const GArray *imports = check->source->static_imports;
    if (imports->len > MAX_STATIC_IMPORTS)
        complain(check, g_array_index(imports, StaticImport, MAX_STATIC_IMPORTS).syntax,
                 "import a class's members with \".*\"", "a file may have at most %d static imports",
                 MAX_STATIC_IMPORTS);
    const StaticImport *import;
    for (unsigned i = 0; (import = static_import(check, i)); i++) {
        if (import->class || !is_missing(vr_class_named(import->class_name)) ||
            vr_check_is_awaited(check, import->class_name))
            continue;
        if (import->alias)
            vr_check_mark(check, import->alias, NAME_FOREIGN);
        else
            check->unknown_import = import->syntax->text;
    }
}

bool vr_check_has_function(const VrCheck *check, const VrSyntax *call)
{
    const StaticImport *import;
    for (unsigned i = 0; (import = static_import(check, i)); i++) {
        if (import->alias && !vr_str_equal(import->alias, call->text))
            continue;
        const char *name = import->member ?: call->text;
        VrValue class = import->class ? VR_MISSING : vr_class_named(import->class_name);
        if (import->class ? vr_class_has_method(import->class, name) || import->class->source->is_broken
                          : !is_missing(class) && has_row(vr_class_statics(class), name, call))
            return true;
    }
    if (vr_check_in_script(check) && is_hosts_function(check, call->text))
        return false;
    if (vr_str_equal(call->text, "use") && call->count == 2)
        return vr_str_equal(call->children[0]->text, "TimeCategory");
    return (vr_check_in_script(check) && (has_row(vr_script_methods, call->text, call) ||
                                          has_row(vr_reflection_methods, call->text, call) ||
                                          word_in(call->text, "getProperty setProperty "))) ||
           (check->delegating &&
            (has_method(ANYTHING, call->text, call) || is_listed(check->host->methods, call->text)));
}

static bool is_known_type(const VrCheck *check, const char *type)
{
    return vr_builtin_is_known(type) || is_hosts_class(check, type) || vr_check_is_awaited(check, type);
}

void vr_check_class_name(VrCheck *check, const VrSyntax *variable)
{
    if (!is_known_type(check, variable->type))
        refuse_class(check, variable, variable->type);
}

void vr_check_type(VrCheck *check, const VrSyntax *node)
{
    /* A variable of one of Jenkins' types can only get what Varroa has in its place, or null. */
    bool only_holds =
        node->kind == VR_SYNTAX_DECLARE || node->kind == VR_SYNTAX_FUNCTION || vr_str_equal(node->text, "(");
    if (node->type && !node->class && !is_known_type(check, node->type) &&
        !(only_holds && vr_type_is_jenkins(node->type)))
        refuse_class(check, node, node->type);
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
    if (node->flags & VR_SYNTAX_ARRAY) {
        vr_check_type(check, node);
        return;
    }
    if (node->class) {
        if (node->class->flags & (VR_SYNTAX_ABSTRACT | VR_SYNTAX_ENUM) && !(node->flags & VR_SYNTAX_ENUM))
            complain(check, node, NULL, "%s cannot be made with \"new\"", node->class->name);
        return;
    }
    if (is_hosts_class(check, node->type) &&
        is_listed(check->host->constructors,
                  strrchr(node->type, '.') ? strrchr(node->type, '.') + 1 : node->type))
        return;
    VrValue class = vr_class_named(node->type);
    if (is_missing(class) && !vr_check_is_awaited(check, node->type))
        refuse_class(check, node, node->type);
    else if (!is_missing(class) && !has_row(vr_class_statics(class), "new", node))
        refuse_arguments(check, node, "constructor of", node->text);
}

static bool is_of_every_class(const VrSyntax *member)
{
    char getter[MAX_ACCESSOR];
    const char *name = member->text ?: "";
    const char *method = member->kind == VR_SYNTAX_METHOD ? name : vr_accessor_name(getter, "get", name);
    return has_row(vr_class_methods, method, NULL) || has_row(vr_reflection_methods, method, NULL);
}

static void check_static(VrCheck *check, const VrSyntax *member, VrValue class, const char *class_name)
{
    const Method *rows = vr_class_statics(class);
    const char *name = member->text ? member->text : "";
    char getter[MAX_ACCESSOR];
    bool is_call = member->kind == VR_SYNTAX_METHOD;
    const char *method = is_call ? name : vr_accessor_name(getter, "get", name);
    if (has_row(rows, name, is_call ? member : NULL) || (!is_call && has_row(rows, method, NULL)) ||
        is_of_every_class(member))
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
    if (is_hosts_class(check, name))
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

static bool note_read(const VrSyntax *node, void *data)
{
    VrCheck *check = data;
    if (node->kind == VR_SYNTAX_PROPERTY && node->text && node->children[0]->kind == VR_SYNTAX_VARIABLE)
        vr_check_mark(check, vr_source_keep(check->source, "%s.%s", node->children[0]->text, node->text),
                      NAME_READ);
    return true;
}

/* As in `if (config.onDone) config.onDone()`, where a map holds a closure. */
static bool is_also_read(VrCheck *check, const VrSyntax *member)
{
    if (member->children[0]->kind != VR_SYNTAX_VARIABLE)
        return false;
    if (!check->knows_reads)
        vr_syntax_walk(check->source->tree->root, note_read, check);
    check->knows_reads = true;
    g_autofree char *name = g_strconcat(member->children[0]->text, ".", member->text, NULL);
    return name_has(check, name, NAME_READ);
}

static bool is_literal(const VrSyntax *node)
{
    return node->kind < VR_SYNTAX_VARIABLE && node->kind != VR_SYNTAX_MAP;
}

static GPtrArray *method_names(const VrCheck *check)
{
    GPtrArray *names = g_ptr_array_new();
    GHashTableIter iter;
    void *name, *how;
    const Source *source = check->source;
    g_hash_table_iter_init(&iter, source->codebase ? source->codebase->defined : source->defined);
    while (g_hash_table_iter_next(&iter, &name, &how) && names->len < MAX_OWN_CHOICES)
        if (GPOINTER_TO_UINT(how) & (DEFINED_FUNCTION | DEFINED_METHOD))
            g_ptr_array_add(names, name);
    for (const MethodTable *table = vr_method_tables; table->rows; table++)
        add_names(names, table->rows);
    for (const char *const *known = check->host->methods; known && *known; known++)
        g_ptr_array_add(names, (void *)*known);
    return names;
}

static void check_method(VrCheck *check, const VrSyntax *member)
{
    const char *name = member->text;
    const VrSyntax *object = member->children[0], *call = member->kind == VR_SYNTAX_METHOD ? member : NULL;
    if (member->flags & VR_SYNTAX_COMPUTED || has_method(ANYTHING, name, call) ||
        is_listed(check->host->methods, name) || may_be_script(check, object) ||
        has_row(vr_class_methods, name, call) || has_row(vr_instance_methods, name, call) ||
        has_row(vr_enum_methods, name, call))
        return;
    /* A step's arguments are checked, unless something else may have a method of its name. */
    bool is_step = is_hosts_function(check, name);
    if (is_literal(object) ||
        !(is_step ? vr_source_knows(check->source, name, DEFINED_FUNCTION | DEFINED_METHOD | DEFINED_CALLABLE)
                  : vr_check_may_be_own(check, name) || is_also_read(check, member)))
        vr_check_script_method(check, member);
}

void vr_check_script_method(VrCheck *check, const VrSyntax *member)
{
    const char *name = member->text;
    if (has_row(vr_reflection_methods, name, NULL))
        return;
    if (member->kind == VR_SYNTAX_POINTER
            ? is_hosts_function(check, name) || vr_codebase_has_global(check->source->codebase, name)
            : !is_literal(member->children[0]) && check->host->function &&
                  check->host->function(check, member, check->data) != VR_NAME_UNKNOWN)
        return;
    if (has_method(ANYTHING, name, NULL)) {
        refuse_arguments(check, member, "method", name);
        return;
    }
    vr_check_refuse(check, member, "method", name, vr_check_may_suggest(check) ? method_names(check) : NULL);
}

static VrValue written_class(const VrSyntax *node)
{
    return node->type ? vr_class_named(node->type) : vr_class_written(node);
}

static bool check_own_member(VrCheck *check, const VrSyntax *member)
{
    if (member->kind != VR_SYNTAX_PROPERTY)
        check_method(check, member);
    else if (member->text && word_in(member->text, REFLECTION_PROPERTIES))
        vr_check_refuse(check, member, "property", member->text, NULL);
    return true;
}

bool vr_check_member(VrCheck *check, const VrSyntax *member)
{
    const VrSyntax *object = member->children[0];
    char name[160];
    if (member->kind == VR_SYNTAX_PROPERTY && !is_missing(written_class(member)))
        return false;
    if (vr_syntax_dotted(object, name, sizeof name) && !vr_check_defines(check, root_of(object)->text)) {
        VrValue class = written_class(object);
        if (object->kind == VR_SYNTAX_PROPERTY && !is_missing(written_class(object->children[0])) &&
            is_missing(class))
            return check_own_member(check, member);
        /* A parameter may well be named JSON or Path. */
        if (object->kind == VR_SYNTAX_VARIABLE && !object->type && vr_class_needs_import(class) &&
            member->text && !has_row(vr_class_statics(class), member->text, NULL) &&
            has_method(STRINGS, member->text, NULL))
            return check_own_member(check, member);
        bool is_imported = object->kind == VR_SYNTAX_VARIABLE && object->type;
        if (is_missing(class) && (is_imported || looks_like_class(check, object, member))) {
            const char *full = object->type ?: name;
            if (vr_check_is_awaited(check, full) || (vr_builtin_is_known(full) && is_of_every_class(member)))
                return false;
            if (!is_hosts_class(check, full)) {
                refuse_class(check, root_of(object), full);
                return false;
            }
        }
        if (!is_missing(class)) {
            check_static(check, member, class, name);
            return false;
        }
    }
    return check_own_member(check, member);
}

/* Numbers and regular expressions that are written out can be tried now. */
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
    if (!vr_thrown(result))
        return;
    bool is_refused = !vr_exception_is_catchable(result);
    vr_diagnostics_add(check->diagnostics, is_refused ? VR_SEVERITY_ERROR : VR_SEVERITY_WARNING, node->at,
                       NULL, "%s%s", is_refused ? "" : "this will throw: ", vr_exception_message(result));
    check->refusals += is_refused;
}
