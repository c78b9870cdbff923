/* refspec.h: which of a server's refs a Git branch specifier means. */
#pragma once

#include "varroa/base/error.h"

/* The specifier without its remote. It is a part of @specifier, and "" is the default branch. */
const char *vr_specifier_ref(const char *specifier);
/* Whether only a branch can match it, and no tag. */
bool vr_specifier_is_branch(const char *specifier);
/* The ref to ask the server for, once @refspecs, with spaces between, have been fetched. NULL if one is
 * malformed, or if they leave the ref in doubt. Caller frees. */
char *vr_refspec_resolve(const char *refspecs, const char *specifier, GError **error);
