#include "varroa/model/clone_options.h"

#include <string.h>

#include "varroa/base/text.h"

static const VrField fields[] = {VR_CLONE_OPTION_FIELDS, {0}};

static const char *const submodule_names[] = {[VR_SUBMODULES_RECURSIVE] = "recursive",
                                              [VR_SUBMODULES_TOP] = "top",
                                              [VR_SUBMODULES_NONE] = "none",
                                              NULL};

bool vr_check_submodules(const char *text, GError **error)
{
    return g_strv_contains(submodule_names, text) ||
           vr_fail(error, VR_ERROR_INVALID, "must be recursive, top or none");
}

bool vr_check_sparse_pattern(const char *text, GError **error)
{
    if (g_regex_match_simple("^!? *\\z|^#|[\\x00-\\x1f\\x7f]", text, G_REGEX_RAW, 0))
        return vr_fail(error, VR_ERROR_INVALID,
                       "must be one line of a .gitignore file, such as /src/ or *.md, and not a comment");
    /* Git takes these, and then matches nothing. */
    return !g_regex_match_simple("(^!?|/)\\.\\.?(/|\\z)", text, G_REGEX_RAW, 0) ||
           vr_fail(error, VR_ERROR_INVALID,
                   "cannot have \".\" or \"..\" as a part; for the repository's top, start it with \"/\"");
}

bool vr_clone_options_check(const json_t *options, GError **error)
{
    json_auto_t *checked = vr_schema_check(fields, options, error);
    return checked != NULL;
}

void vr_clone_options_clear(VrCloneOptions *options)
{
    g_strfreev(options->sparse);
    g_strfreev(options->refspecs);
    *options = (VrCloneOptions){0};
}

static GStrv decode_list(const json_t *repository, const char *key)
{
    const json_t *list = json_object_get(repository, key);
    return json_array_size(list) > 0 ? vr_json_to_strv(list) : NULL;
}

VrCloneOptions vr_clone_options_decode(const json_t *repository)
{
    VrCloneOptions options = {.depth = (unsigned)vr_json_int(repository, "depth"),
                              .sparse = decode_list(repository, "sparse"),
                              .refspecs = decode_list(repository, "refspecs"),
                              .no_tags = vr_json_bool(repository, "noTags"),
                              .no_lfs = json_is_false(json_object_get(repository, "lfs")),
                              .submodule_depth = (unsigned)vr_json_int(repository, "submoduleDepth"),
                              .submodule_tracking = vr_json_bool(repository, "submoduleTracking"),
                              .timeout_minutes = (unsigned)vr_json_int(repository, "timeoutMinutes")};
    for (unsigned i = 0; submodule_names[i]; i++) {
        if (vr_str_equal(submodule_names[i], vr_json_str(repository, "submodules")))
            options.submodules = i;
    }
    return options;
}

static json_t *encode_list(GStrv list)
{
    return list && *list ? vr_json_from_strv((const char *const *)list) : NULL;
}

static json_t *encode_count(unsigned count)
{
    return count > 0 ? json_integer(count) : NULL;
}

void vr_clone_options_encode(const VrCloneOptions *options, json_t *repository)
{
    vr_json_put(repository, "depth", encode_count(options->depth));
    vr_json_put(repository, "sparse", encode_list(options->sparse));
    vr_json_put(repository, "refspecs", encode_list(options->refspecs));
    vr_json_put(repository, "noTags", options->no_tags ? json_true() : NULL);
    vr_json_put(repository, "lfs", options->no_lfs ? json_false() : NULL);
    vr_json_put_str(repository, "submodules",
                    options->submodules == VR_SUBMODULES_RECURSIVE ? NULL
                                                                   : submodule_names[options->submodules]);
    vr_json_put(repository, "submoduleDepth", encode_count(options->submodule_depth));
    vr_json_put(repository, "submoduleTracking", options->submodule_tracking ? json_true() : NULL);
    vr_json_put(repository, "timeoutMinutes", encode_count(options->timeout_minutes));
}

void vr_clone_options_transfer(const json_t *from, json_t *repository)
{
    g_auto(VrCloneOptions) options = vr_clone_options_decode(from);
    vr_clone_options_encode(&options, repository);
}

VrCloneOptions vr_clone_options_copy(const VrCloneOptions *options)
{
    VrCloneOptions copy = *options;
    copy.sparse = g_strdupv(options->sparse);
    copy.refspecs = g_strdupv(options->refspecs);
    return copy;
}

bool vr_clone_options_equal(const VrCloneOptions *a, const VrCloneOptions *b)
{
    json_auto_t *first = json_object(), *second = json_object();
    vr_clone_options_encode(a, first);
    vr_clone_options_encode(b, second);
    return json_equal(first, second);
}
