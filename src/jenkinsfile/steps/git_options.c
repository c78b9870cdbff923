#include "git_options.h"

#include <string.h>

static json_t *positive(unsigned number)
{
    return number > 0 ? json_integer(number) : json_null();
}

/* Steals @fields. */
static void add_extension(VrFlow *flow, VrValue list, const char *class, json_t *fields)
{
    vr_json_put_str(fields, "$class", class);
    vr_list_add(flow->groovy, list, vr_setting_new(flow, class, fields));
}

void vr_git_extensions_add(VrFlow *flow, const VrCloneOptions *options, VrValue list)
{
    if (options->depth || options->no_tags || options->refspecs || options->timeout_minutes)
        add_extension(flow, list, "CloneOption",
                      json_pack("{sb so sb sb so}", "shallow", options->depth > 0, "depth",
                                positive(options->depth), "noTags", options->no_tags, "honorRefspec",
                                options->refspecs != NULL, "timeout", positive(options->timeout_minutes)));
    if (options->sparse) {
        json_t *paths = json_array();
        for (char **path = options->sparse; *path; path++)
            json_array_append_new(paths, json_pack("{ss}", "path", *path));
        add_extension(flow, list, "SparseCheckoutPaths", json_pack("{so}", "sparseCheckoutPaths", paths));
    }
    if (options->submodules != VR_SUBMODULES_RECURSIVE || options->submodule_depth ||
        options->submodule_tracking)
        add_extension(flow, list, "SubmoduleOption",
                      json_pack("{sb sb sb sb so}", "disableSubmodules",
                                options->submodules == VR_SUBMODULES_NONE, "recursiveSubmodules",
                                options->submodules == VR_SUBMODULES_RECURSIVE, "trackingSubmodules",
                                options->submodule_tracking, "shallow", options->submodule_depth > 0, "depth",
                                positive(options->submodule_depth)));
}

/* As in Jenkins, "depth" counts only with "shallow", and is then at least 1. */
static unsigned depth_of(const json_t *extension)
{
    int64_t depth = vr_json_int(extension, "depth");
    return vr_json_bool(extension, "shallow") ? (unsigned)CLAMP(depth, 1, VR_CLONE_MAX_DEPTH) : 0;
}

/* Jenkins limits each git command. Here one limit covers them all, so they add up. */
static void add_timeout(VrCloneOptions *options, const json_t *extension)
{
    int64_t minutes = vr_json_int(extension, "timeout");
    if (minutes > 0)
        options->timeout_minutes = (unsigned)MIN(options->timeout_minutes + minutes, VR_CLONE_MAX_MINUTES);
}

static void take_submodule_option(VrCloneOptions *options, const json_t *extension)
{
    options->submodules = vr_argument_unless_false(extension, "recursiveSubmodules") ? VR_SUBMODULES_RECURSIVE
                                                                                     : VR_SUBMODULES_TOP;
    if (vr_json_bool(extension, "disableSubmodules"))
        options->submodules = VR_SUBMODULES_NONE;
    options->submodule_depth = depth_of(extension);
    options->submodule_tracking = vr_json_bool(extension, "trackingSubmodules");
}

/* NULL for no path, which means every file. Git skips a blank line or a comment. */
static GStrv sparse_of(const json_t *extension)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    size_t index;
    const json_t *entry;
    json_array_foreach (json_object_get(extension, "sparseCheckoutPaths"), index, entry) {
        const char *path = vr_json_text(entry, "path");
        if (path[strspn(path, " ")] && *path != '#')
            g_strv_builder_add(builder, path);
    }
    g_auto(GStrv) paths = g_strv_builder_end(builder);
    return *paths ? g_steal_pointer(&paths) : NULL;
}

/* Unless it is told to honor them, Jenkins clones every branch before it fetches @given. It does so for a
 * shallow clone too, where Varroa by itself would fetch only the one that it builds. */
static GStrv refspecs_of(GStrv given, bool honors, bool is_shallow)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    if (!*given || (!honors && !g_strv_contains((const char *const *)given, VR_DEFAULT_REFSPEC)))
        g_strv_builder_add(builder, VR_DEFAULT_REFSPEC);
    g_strv_builder_addv(builder, (const char **)given);
    g_auto(GStrv) refspecs = g_strv_builder_end(builder);
    bool is_default = !is_shallow && !refspecs[1] && vr_str_equal(refspecs[0], VR_DEFAULT_REFSPEC);
    return is_default ? NULL : g_steal_pointer(&refspecs);
}

VrCloneOptions vr_git_options_of(const json_t *scm, GStrv refspecs, const VrCloneOptions *own)
{
    const json_t *clone = NULL, *submodule = NULL, *sparse = NULL, *extension;
    /* No extension turns LFS off, so `scm.extensions` cannot carry that. */
    VrCloneOptions options = {.no_lfs = own && own->no_lfs};
    size_t index;
    /* The last of a kind decides, so that a script can add to `scm.extensions`. */
    json_array_foreach (json_object_get(scm, "extensions"), index, extension) {
        if (vr_symbol_is(extension, "cloneOption"))
            clone = extension;
        else if (vr_symbol_is(extension, "submodule"))
            submodule = extension;
        else if (vr_symbol_is(extension, "sparseCheckout"))
            sparse = extension;
        else if (vr_symbol_is(extension, "lfs"))
            options.no_lfs = false;
    }
    options.depth = depth_of(clone);
    options.no_tags = vr_json_bool(clone, "noTags");
    options.sparse = sparse_of(sparse);
    take_submodule_option(&options, submodule);
    /* A limit on the submodules alone must not cut the clone short. */
    if (vr_json_int(clone, "timeout") <= 0 && vr_json_int(submodule, "timeout") > 0)
        options.timeout_minutes = VR_CLONE_DEFAULT_MINUTES;
    add_timeout(&options, clone);
    add_timeout(&options, submodule);
    if (own && vr_json_bool(json_array_get(json_object_get(scm, "userRemoteConfigs"), 0), VR_SCM_OWN))
        options.refspecs = g_strdupv(own->refspecs);
    else
        options.refspecs = refspecs_of(refspecs, vr_json_bool(clone, "honorRefspec"), options.depth > 0);
    return options;
}
