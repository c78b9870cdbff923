/* clone_options.h: how much of a repository a checkout takes. In JSON these are keys beside a repository's
 * "url", and one that holds its default is left out. */
#pragma once

#include "varroa/model/refspec.h"
#include "varroa/model/schema.h"

#define VR_CLONE_MAX_DEPTH 1000000
#define VR_CLONE_MAX_PATTERNS 256
#define VR_CLONE_MAX_REFSPECS 32
#define VR_CLONE_DEFAULT_MINUTES 60
#define VR_CLONE_MAX_MINUTES 240

typedef enum {
    VR_SUBMODULES_RECURSIVE,
    VR_SUBMODULES_TOP, /* not their own submodules */
    VR_SUBMODULES_NONE,
} VrSubmodules;

/* All zeros is the default: everything, as git clone --recurse-submodules gives it. */
typedef struct {
    unsigned depth; /* commits of history; 0 for all */
    GStrv sparse;   /* the lines of .git/info/sparse-checkout, not in cone mode; NULL for every file */
    GStrv refspecs; /* see vr_refspecs_apply(); NULL for what git clone would fetch */
    bool no_tags;
    bool no_lfs;
    VrSubmodules submodules;
    unsigned submodule_depth;
    bool submodule_tracking;  /* the tip of each one's branch, in place of the commit that is recorded */
    unsigned timeout_minutes; /* 0 for VR_CLONE_DEFAULT_MINUTES */
} VrCloneOptions;

void vr_clone_options_clear(VrCloneOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(VrCloneOptions, vr_clone_options_clear)

/* @repository has passed the fields below, or is NULL. Other keys are ignored. The caller clears the result.
 */
VrCloneOptions vr_clone_options_decode(const json_t *repository);
/* Replaces the options in the object @repository, and leaves its other keys. */
void vr_clone_options_encode(const VrCloneOptions *options, json_t *repository);
/* The same, with the options of the object @from, which may be NULL. */
void vr_clone_options_transfer(const json_t *from, json_t *repository);
VrCloneOptions vr_clone_options_copy(const VrCloneOptions *options);
bool vr_clone_options_equal(const VrCloneOptions *a, const VrCloneOptions *b);

/* Checks an object that holds nothing but options. Errors come from vr_fail_field(). */
bool vr_clone_options_check(const json_t *options, GError **error);
bool vr_check_sparse_pattern(const char *text, GError **error);
bool vr_check_submodules(const char *text, GError **error);

/* Rows for the table of an object that names a repository. */
#define VR_CLONE_OPTION_FIELDS                                                                               \
    {"depth", VR_FIELD_INTEGER, "How many commits of history to fetch. By default, or with 0, all.",         \
     .most = VR_CLONE_MAX_DEPTH},                                                                            \
        {"sparse", VR_FIELD_LIST, "Patterns, as in `.gitignore`, of the only files to check out.",           \
         .most = VR_CLONE_MAX_PATTERNS, .check = vr_check_sparse_pattern},                                   \
        {"refspecs", VR_FIELD_LIST,                                                                          \
         "The refs to fetch. By default every branch, or with a `depth` the one built.",                     \
         .most = VR_CLONE_MAX_REFSPECS, .check = vr_check_refspec},                                          \
        {"noTags", VR_FIELD_BOOLEAN, "Whether to leave out tags."},                                          \
        {"lfs", VR_FIELD_BOOLEAN, "Whether to fetch Git LFS files. By default, true."},                      \
        {"submodules", VR_FIELD_STRING, "`recursive`, which is the default, `top` or `none`.",               \
         .check = vr_check_submodules},                                                                      \
        {"submoduleDepth", VR_FIELD_INTEGER, "The `depth` of each submodule.", .most = VR_CLONE_MAX_DEPTH},  \
        {"submoduleTracking", VR_FIELD_BOOLEAN,                                                              \
         "Whether to take the tip of each submodule's branch, in place of its recorded commit."},            \
    {                                                                                                        \
        "timeoutMinutes", VR_FIELD_INTEGER, "How long the fetch may take. By default, 60.",                  \
            .least = 1, .most = VR_CLONE_MAX_MINUTES                                                         \
    }
