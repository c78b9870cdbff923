/* refspec.h: git's refspecs, and which of a server's refs a Jenkinsfile's branch specifier means.
 * A list of refspecs ends with NULL, and each has passed vr_check_refspec(). */
#pragma once

#include "varroa/base/error.h"

#define VR_DEFAULT_REFSPEC "+refs/heads/*:refs/remotes/origin/*"

/* [+]SOURCE[:DESTINATION], or ^SOURCE. */
bool vr_check_refspec(const char *refspec, GError **error);
/* The refspecs in @text, which has white space between them. NULL if one is malformed. Caller frees. */
GStrv vr_refspecs_parse(const char *text, GError **error);

/* What a fetch of @refspecs makes of a server's @refs, whose keys are full names. Returns a table, which owns
 * its strings, from each local ref's full name to the server's. If @refspecs are NULL or all negative,
 * VR_DEFAULT_REFSPEC is added. Of several with one destination, the one that spells out most of it decides.
 * Fails on a tie, and on a source without a "*" that the server lacks. A name that vr_check_git_ref() refuses
 * is left out. */
GHashTable *vr_refspecs_apply(GStrv refspecs, GHashTable *refs, GError **error);

/* The specifier without its remote. It is a part of @specifier, and "" is the default branch. */
const char *vr_specifier_ref(const char *specifier);
/* Whether only a branch can match it, and no tag. */
bool vr_specifier_is_branch(const char *specifier);
/* The ref to ask the server for, once @refspecs have been fetched. NULL if they leave it in doubt, or exclude
 * it. Caller frees. */
char *vr_refspec_resolve(GStrv refspecs, const char *specifier, GError **error);
