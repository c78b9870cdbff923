/* Loading shared libraries. Each file of "vars" is a global variable, which is made when it is first used,
 * and each of "src" a class. */
#include <string.h>

#include "change_sets.h"
#include "inspect.h"
#include "jenkinsfile/declarative/declarative.h"
#include "varroa/base/crypto.h"
#include "varroa/model/library.h"

#define MAX_LIBRARIES 32

static json_t *section(VrFlow *flow, const char *name)
{
    flow->libraries = flow->libraries ?: json_pack("{s{} s{} s{}}", "names", "vars", "resources");
    return json_object_get(flow->libraries, name);
}

const json_t *vr_library_names(VrFlow *flow)
{
    return section(flow, "vars");
}

static VrValue fetch(VrFlow *flow, const char *name, const char *version, json_t *retriever, json_t **library)
{
    json_auto_t *answer = NULL;
    vr_try(vr_flow_request(
        flow, "library", json_pack("{ss ss* sO*}", "name", name, "version", version, "retriever", retriever),
        &answer));
    const json_t *packed = json_object_get(answer, "packed");
    if (packed && !vr_library_unpack(packed, answer))
        return vr_abort(flow, "the files of the library %s are damaged; run it again", name);
    *library = json_incref(answer);
    return VR_NULL;
}

static bool is_same(const json_t *loaded, const json_t *other, const char *folder)
{
    const json_t *a = json_object_get(loaded, folder), *b = json_object_get(other, folder);
    return json_object_size(a) + json_object_size(b) == 0 || json_equal(a, b);
}

/* Two versions may be names for the same files. */
static VrValue check_same(VrFlow *flow, const char *name, const char *version, json_t *retriever)
{
    json_t *loaded = json_object_get(section(flow, "names"), name);
    if (!version || vr_str_equal(version, vr_json_str(loaded, "asked")))
        return VR_NULL;
    json_auto_t *other = NULL;
    vr_try(fetch(flow, name, version, retriever, &other));
    if (!is_same(loaded, other, "vars") || !is_same(loaded, other, "src") ||
        !is_same(loaded, other, "resources"))
        return vr_lack(flow,
                       "another version of the library %s is loaded already; to have %s, ask for it first, "
                       "with @Library",
                       name, version);
    vr_json_put_str(loaded, "asked", version);
    return VR_NULL;
}

/* NAME or NAME@VERSION. Of two libraries' variables with one name, the first stays. */
static VrValue load(VrFlow *flow, const char *identifier, json_t *retriever, bool with_changes)
{
    g_auto(GStrv) parts = g_strsplit(*identifier ? identifier : "@", "@", 2);
    const char *name = g_strstrip(parts[0]), *version = parts[1] && *g_strstrip(parts[1]) ? parts[1] : NULL;
    if (json_object_get(section(flow, "names"), name))
        return check_same(flow, name, version, retriever);
    if (json_object_size(section(flow, "names")) >= MAX_LIBRARIES)
        return vr_abort(flow, "a pipeline may load at most %d libraries", MAX_LIBRARIES);
    vr_say(flow, "Loading library %s", identifier);
    json_auto_t *library = NULL;
    vr_try(fetch(flow, name, version, retriever, &library));
    /* As in Jenkins, a library's commits count from the second build that loads it. */
    if (with_changes && vr_json_at(library, "comparedWith"))
        vr_changes_add(flow, library);
    json_object_set_new(section(flow, "names"), name,
                        json_pack("{ss* sO* sO* sO*}", "asked", version, "vars",
                                  json_object_get(library, "vars"), "src", json_object_get(library, "src"),
                                  "resources", json_object_get(library, "resources")));
    json_object_update_missing(section(flow, "resources"), json_object_get(library, "resources"));
    vr_library_add_files(flow->codebase, name, library);
    const char *variable;
    json_t *text;
    json_object_foreach (json_object_get(library, "vars"), variable, text) {
        vr_parameters_scan(flow, json_string_value(text) ?: "");
        if (!json_object_get(section(flow, "vars"), variable))
            json_object_set_new(section(flow, "vars"), variable,
                                json_pack("{ss sO}", "library", name, "text", text));
    }
    return VR_NULL;
}

VrValue vr_library_variable(VrFlow *flow, const char *name)
{
    return vr_codebase_global(flow->groovy, flow->codebase, name);
}

VrValue vr_library_call(VrFlow *flow, const VrInvocation *call)
{
    VrValue script = vr_try(vr_library_variable(flow, call->name));
    return script.kind == VR_VALUE_MISSING
               ? script
               : vr_groovy_invoke(flow->groovy, script,
                                  &(VrInvocation){"call", call->arguments, call->count, call->syntax});
}

VrValue vr_libraries_preload(VrFlow *flow, const char *text, size_t length)
{
    g_autoptr(GPtrArray) diagnostics = vr_diagnostics_new();
    g_autoptr(VrSyntaxTree) tree =
        strstr(text, "Library") ? vr_syntax_parse(text, length, diagnostics) : NULL;
    json_auto_t *names = tree ? vr_library_annotations(vr_syntax_root(tree)) : NULL;
    const char *identifier;
    json_t *with_changes;
    json_object_foreach (names, identifier, with_changes)
        vr_try(load(flow, identifier, NULL, json_is_true(with_changes)));
    const json_t *implicit = json_object_get(flow->start, "libraries");
    for (size_t i = 0; i < json_array_size(implicit); i++)
        vr_try(load(flow, json_string_value(json_array_get(implicit, i)) ?: "", NULL, true));
    return VR_NULL;
}

VrValue vr_libraries_section(const VrLevel *root)
{
    const VrSyntax *block = vr_section_block(root->block, "libraries");
    for (unsigned i = 0; block && i < block->count; i++) {
        json_auto_t *arguments = NULL;
        vr_try(vr_directive_bind(root, "library", block->children[i], &arguments));
        vr_try(load(root->flow, vr_json_text(arguments, "identifier"), NULL, true));
    }
    return block ? vr_script_check_reached(root->flow) : VR_NULL;
}

/* What the step gives, from which `.com.example.Tool` leads to a class. Its self is the package so far. */
static VrValue package_get(VrGroovy *groovy, void *package, const char *name);
static const VrObjectClass package_class = {"LoadedClasses", package_get};

static VrValue package_get(VrGroovy *groovy, void *package, const char *name)
{
    VrFlow *flow = vr_groovy_data(groovy);
    const char *full = vr_keep(flow, "%.200s%s%.200s", (char *)package, *(char *)package ? "." : "", name);
    if (!g_ascii_isupper(*name))
        return vr_object_new(groovy, &package_class, (void *)full);
    VrValue class = vr_codebase_class(groovy, flow->codebase, full);
    return class.kind == VR_VALUE_MISSING ? vr_throw(groovy, "ClassNotFoundException",
                                                     "no library that is loaded has the class %s", full)
                                          : class;
}

static VrValue run_library(VrStepCall *step)
{
    const json_t *given = json_object_get(step->arguments, "retriever"), *scm = json_object_get(given, "scm");
    json_auto_t *retriever =
        given ? json_pack("{ss ss* ss*}", "url", vr_json_text(scm, "remote"), "credentialRef",
                          vr_credential_name(step->flow, vr_json_str(scm, "credentialsId")), "path",
                          vr_argument_text(given, "libraryPath"))
              : NULL;
    const char *path = vr_json_str(retriever, "path");
    g_autofree char *bare = path ? g_strndup(path, strlen(path) - g_str_has_suffix(path, "/")) : NULL;
    if (bare)
        vr_json_put_str(retriever, "path", vr_str_equal(bare, ".") ? NULL : bare);
    vr_try(load(step->flow, vr_json_text(step->arguments, "identifier"), retriever,
                vr_argument_unless_false(step->arguments, "changelog")));
    vr_try(vr_script_check_reached(step->flow));
    return vr_object_new(step->groovy, &package_class, "");
}

static VrValue run_resource(VrStepCall *step)
{
    const char *path = vr_json_text(step->arguments, "resource"),
               *encoding = vr_argument_text(step->arguments, "encoding");
    const json_t *encoded = json_object_get(section(step->flow, "resources"), path + strspn(path, "/"));
    if (!encoded)
        return vr_abort(step->flow, "no library that is loaded has the file resources/%s", path);
    if (!json_is_string(encoded))
        return vr_abort(step->flow, "resources/%s is beyond the limit of %zu MiB for a library's resources",
                        path, VR_LIBRARY_MAX_FOLDER >> 20);
    if (encoding && g_ascii_strcasecmp(encoding, "Base64") == 0)
        return vr_value_from_json(step->groovy, encoded);
    g_autoptr(GBytes) bytes = vr_base64_decode(json_string_value(encoded));
    return vr_value_string_sized(step->groovy, g_bytes_get_data(bytes, NULL) ?: "", g_bytes_get_size(bytes));
}

static const VrSymbol steps[] = {
    {"library", "identifier! retriever:retriever changelog:bool", 0, run_library},
    {"libraryResource", "resource! encoding=UTF-8|utf-8|Base64|", 0, run_resource},
    {0},
};
static const VrSymbol entries[] = {{"lib", "identifier!"}, {0}};
static const VrSymbol retrievers[] = {
    {"modernSCM", "scm!:library-source libraryPath", .class = "SCMSourceRetriever",
     VR_IGNORES({"clone", "a library is always read from a fresh clone"})},
    {0},
};
static const VrSymbol sources[] = {
    {"gitSource", "remote! credentialsId traits:[library-trait]", .class = "GitSCMSource",
     VR_IGNORES({"id", "a library is known by its name"})},
    {0},
};
/* Any other may change which commit a version means, or its files. */
static const VrSymbol traits[] = {
    {"gitBranchDiscovery", "", .class = "jenkins.plugins.git.traits.BranchDiscoveryTrait"},
    {"gitTagDiscovery", "", .class = "jenkins.plugins.git.traits.TagDiscoveryTrait"},
    {"BranchDiscoveryTrait", ""},
    {"TagDiscoveryTrait", ""},
    {"CloneOptionTrait", "*", .ignored = "a library is always a whole clone"},
    {"CleanBeforeCheckoutTrait", "*", .ignored = "a library is always read from a fresh clone"},
    {"CleanAfterCheckoutTrait", "*", .ignored = "a library is always read from a fresh clone"},
    {0},
};

const VrFamily vr_library_symbols[] = {
    {VR_STEPS, "step", steps},
    {"library", "library declaration", entries, .is_directive = true},
    {"retriever", "library retriever", retrievers},
    {"library-source", "library source", sources},
    {"library-trait", "library source trait", traits},
    {0},
};
