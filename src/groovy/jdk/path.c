/* File and Path, which only work on names. In Jenkins they reach the controller's disk, and URL its network.
 */
#include "groovy/methods/tables.h"
#include "varroa/groovy/diagnostic.h"

const char *vr_member_advice(const char *class, const char *member)
{
    static const char *const advice[][3] = {
        {"File",
         "text getText bytes getBytes readBytes readLines eachLine splitEachLine withReader newReader "
         "withInputStream newInputStream",
         "readFile"},
        {"File",
         "write setText append leftShift withWriter withWriterAppend withPrintWriter newWriter "
         "withOutputStream newOutputStream createNewFile createTempFile",
         "writeFile"},
        {"File", "exists isFile isDirectory file directory canRead", "fileExists"},
        {"File",
         "list listFiles eachFile eachDir eachFileRecurse eachDirRecurse eachFileMatch traverse length size "
         "lastModified",
         "findFiles"},
        {"File", "mkdir mkdirs", "dir"},
        {"File", "deleteDir", "deleteDir"},
        {"File",
         "delete deleteOnExit renameTo setExecutable canonicalPath getCanonicalPath canonicalFile "
         "getCanonicalFile toRealPath",
         "sh"},
        {"URL",
         "text getText bytes getBytes readLines eachLine openConnection openStream content getContent "
         "withReader newReader withInputStream newInputStream",
         "httpRequest"},
    };
    class = strrchr(class, '.') ? strrchr(class, '.') + 1 : class;
    for (size_t i = 0; i < G_N_ELEMENTS(advice); i++)
        if (vr_str_equal(advice[i][0], vr_str_equal(class, "Path") ? "File" : class) &&
            vr_word_in(member, advice[i][1]))
            return advice[i][2];
    return NULL;
}

VrValue vr_outside_get(VrGroovy *groovy, VrValue self, const char *name)
{
    const char *class = vr_value_class(self), *step = vr_member_advice(class, name);
    return step ? vr_throw(groovy, "UnsupportedError", "%s.%s " VR_OUTSIDE_REFUSAL "; use the step %s", class,
                           name, step)
                : VR_MISSING;
}

VrValue vr_outside_call(VrGroovy *groovy, VrValue self, const VrInvocation *call)
{
    return vr_outside_get(groovy, self, call->name);
}

const char *vr_path_normalized(VrGroovy *groovy, const char *path, bool keeps_leading_dots)
{
    bool is_absolute = *path == '/';
    Buffer out = {groovy};
    size_t fixed = is_absolute; /* bytes that no ".." removes */
    vr_buffer_add(&out, "/", is_absolute);
    for (size_t length; *(path += strspn(path, "/")) && vr_groovy_spend(groovy, 1); path += length) {
        length = strcspn(path, "/");
        bool is_up = length == 2 && !strncmp(path, "..", 2);
        if (is_up && out.length > fixed) {
            while (out.length > fixed && out.bytes[--out.length] != '/')
                continue;
        } else if (!(length == 1 && *path == '.') && !(is_up && is_absolute && !keeps_leading_dots)) {
            vr_buffer_add(&out, "/", out.length > is_absolute);
            vr_buffer_add(&out, path, length);
            fixed = is_up ? out.length : fixed;
        }
    }
    return vr_value_text(groovy, vr_buffer_finish(&out));
}

/* Without repeated and final slashes. */
static VrValue make(VrGroovy *groovy, const char *class, const char *first, const char *second)
{
    Buffer out = {groovy};
    g_autofree char *path = g_strconcat(first, *first && *second ? "/" : "", second, NULL);
    for (const char *at = path; *at; at++)
        vr_buffer_add(&out, at, *at != '/' || at == path || (at[-1] != '/' && at[strspn(at, "/")]));
    return vr_native_new(groovy, class, (Named){NULL, out.bytes ?: ""});
}

static const char *path_of(VrValue path)
{
    return ((const Named *)path.pointer)->text;
}

static VrValue new_file(VrGroovy *groovy, const Call *call)
{
    const char *first = vr_value_text(groovy, call->at[0]);
    return make(groovy, "File", call->count > 1 && !*first ? "/" : first,
                call->count > 1 ? vr_value_text(groovy, call->at[1]) : "");
}

static VrValue new_path(VrGroovy *groovy, const Call *call)
{
    VrValue path = make(groovy, "Path", "", "");
    for (size_t i = 0; i < call->count; i++) {
        if (call->at[i].kind != VR_VALUE_STRING)
            return VR_MISSING;
        path = make(groovy, "Path", path_of(path), vr_value_text(groovy, call->at[i]));
    }
    return path;
}

/* What a part of a name is given as. */
enum {
    AS_OWN,
    AS_STRING,
    AS_FILE,
    AS_PATH
};

static VrValue part_as(VrGroovy *groovy, const Call *call, const char *start, size_t length)
{
    VrValue text = vr_value_string_sized(groovy, start, length);
    bool is_file = vr_is_a(call->self, "File");
    if (call->variant == AS_STRING || (call->variant == AS_OWN && is_file))
        return text;
    return make(groovy, call->variant == AS_FILE ? "File" : "Path", vr_value_text(groovy, text), "");
}

static VrValue whole(VrGroovy *groovy, const Call *call)
{
    return part_as(groovy, call, path_of(call->self), strlen(path_of(call->self)));
}

static VrValue last_name(VrGroovy *groovy, const Call *call)
{
    const char *path = path_of(call->self), *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    return call->variant == AS_PATH && vr_str_equal(path, "/") ? VR_NULL
                                                               : part_as(groovy, call, name, strlen(name));
}

static VrValue parent(VrGroovy *groovy, const Call *call)
{
    const char *path = path_of(call->self), *slash = strrchr(path, '/');
    return slash && slash[1] ? part_as(groovy, call, path, MAX(slash - path, 1)) : VR_NULL;
}

static VrValue is_absolute(VrGroovy *groovy, const Call *call)
{
    return vr_value_boolean(*path_of(call->self) == '/');
}

static VrValue absolute(VrGroovy *groovy, const Call *call)
{
    return *path_of(call->self) == '/'
               ? whole(groovy, call)
               : vr_throw(groovy, "UnsupportedError",
                          "making \"%s\" absolute " VR_OUTSIDE_REFUSAL "; begin it with pwd()",
                          path_of(call->self));
}

static VrValue normalize(VrGroovy *groovy, const Call *call)
{
    return make(groovy, "Path", vr_path_normalized(groovy, path_of(call->self), false), "");
}

/* With the variant, it is resolveSibling(). */
static VrValue resolve(VrGroovy *groovy, const Call *call)
{
    VrValue base = call->variant ? parent(groovy, &(Call){call->self, .variant = AS_PATH}) : call->self;
    const char *other = vr_value_text(groovy, call->at[0]);
    return make(groovy, "Path", *other == '/' || is_null(base) ? "" : path_of(base), other);
}

static VrValue names_in(VrGroovy *groovy, VrValue path)
{
    VrValue names = vr_invoke_named(groovy, vr_string_of(groovy, path), "tokenize",
                                    (VrValue[]){vr_value_string(groovy, "/")}, 1);
    return vr_thrown(names) ? vr_list_new(groovy) : names;
}

static VrValue name_count(VrGroovy *groovy, const Call *call)
{
    return vr_value_integer((int64_t)vr_list_size(names_in(groovy, call->self)) + !*path_of(call->self));
}

static VrValue items_of(VrGroovy *groovy, VrValue path)
{
    VrValue name, names = names_in(groovy, path), paths = vr_list_new(groovy);
    vr_list_foreach (groovy, names, i, name)
        vr_list_add(groovy, paths, make(groovy, "Path", vr_value_text(groovy, name), ""));
    return paths;
}

static VrValue name_at(VrGroovy *groovy, const Call *call)
{
    VrValue name = vr_list_at(groovy, items_of(groovy, call->self), call->at[0].integer);
    return is_null(name) ? vr_throw(groovy, "IllegalArgumentException", "the path has no such name") : name;
}

/* With the variant, it is endsWith(). Only whole names count. */
static VrValue has_affix(VrGroovy *groovy, const Call *call)
{
    const char *path = path_of(call->self),
               *affix = path_of(make(groovy, "Path", vr_value_text(groovy, call->at[0]), ""));
    size_t length = strlen(affix);
    if (vr_str_equal(path, affix) || !length)
        return vr_value_boolean(vr_str_equal(path, affix));
    return vr_value_boolean(
        call->variant
            ? *affix != '/' && g_str_has_suffix(path, affix) && path[strlen(path) - length - 1] == '/'
            : g_str_has_prefix(path, affix) && (path[length] == '/' || affix[length - 1] == '/'));
}

static VrValue relativize(VrGroovy *groovy, const Call *call)
{
    VrValue from = normalize(groovy, call), to = normalize(groovy, &(Call){call->at[0]}), name;
    if ((*path_of(from) == '/') != (*path_of(to) == '/'))
        return vr_throw(groovy, "IllegalArgumentException", "'other' is different type of Path");
    VrValue ups = names_in(groovy, from), downs = names_in(groovy, to);
    while (vr_list_size(ups) &&
           vr_value_equals(groovy, vr_list_at(groovy, ups, 0), vr_list_at(groovy, downs, 0))) {
        vr_list_remove(groovy, ups, 0);
        vr_list_remove(groovy, downs, 0);
    }
    Buffer out = {groovy};
    vr_list_foreach (groovy, ups, i, name) {
        if (vr_str_equal(vr_value_text(groovy, name), ".."))
            return vr_throw(groovy, "IllegalArgumentException", "Unable to compute relative path");
        vr_buffer_add_text(&out, "../");
    }
    vr_list_foreach (groovy, downs, i, name)
        vr_buffer_printf(&out, "%s/", vr_value_text(groovy, name));
    return make(groovy, "Path", out.bytes ?: "", "");
}

static VrValue separator(VrGroovy *groovy, const Call *call)
{
    return vr_value_string(groovy, (char[]){(char)call->variant, '\0'});
}

const Method vr_path_methods[] = {
    {"getName", "", last_name, AS_STRING},
    {"getFileName", "", last_name, AS_PATH},
    {"getParent", "", parent, AS_OWN},
    {"getParentFile", "", parent, AS_FILE},
    {"getPath", "", whole, AS_STRING},
    {"toFile", "", whole, AS_FILE},
    {"toPath", "", whole, AS_PATH},
    {"isAbsolute", "", is_absolute},
    {"getAbsolutePath", "", absolute, AS_STRING},
    {"getAbsoluteFile", "", absolute, AS_FILE},
    {"toAbsolutePath", "", absolute, AS_PATH},
    {"normalize", "", normalize},
    {"resolve", "P", resolve},
    {"resolveSibling", "P", resolve, true},
    {"relativize", "N", relativize},
    {"getNameCount", "", name_count},
    {"getName", "i", name_at},
    {"startsWith", "P", has_affix},
    {"endsWith", "P", has_affix, true},
    {NULL},
};

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const Named *)a)->text, ((const Named *)b)->text);
}

static const Method file_statics[] = {{"new", "P|s", new_file},
                                      {"separator", NULL, separator, '/'},
                                      {"pathSeparator", NULL, separator, ':'},
                                      {NULL}};
static const Method paths_statics[] = {{"get", "s*", new_path}, {NULL}};
static const Method path_statics[] = {{"of", "s*", new_path}, {NULL}};
static const Native file = {vr_named_print, compare_paths, true, .get = vr_outside_get,
                            .call = vr_outside_call};
static const Native path = {vr_named_print,    compare_paths,         true,
                            .items = items_of, .get = vr_outside_get, .call = vr_outside_call};

const Class vr_path_classes[] = {
    {"File", "java.io", NATIVE = &file, .statics = file_statics},
    {"Path", "java.nio.file", NATIVE = &path, .statics = path_statics},
    {"Paths", "java.nio.file", .statics = paths_statics},
    {NULL},
};
