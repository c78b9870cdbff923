/* ref_pattern.h: a repository's "ref" may be a pattern, which is one or more of the git plugin's branch
 * specifiers with spaces between. In one, "*" is any text without a "/", and "**" is any text; or it is ":"
 * and a regular expression. No ref's name can be taken for a pattern. */
#pragma once

#include "varroa/base/error.h"

#define VR_REF_PATTERN_MAX_BYTES 1024

bool vr_ref_is_pattern(const char *ref); /* accepts NULL */
/* A pattern, or what vr_check_git_ref() accepts. */
bool vr_check_ref_or_pattern(const char *ref, GError **error);

/* The full names, among the keys of a server's @refs, that @pattern matches once @refspecs, which may be
 * NULL, have been fetched. Those of an earlier specifier come first, and a checkout builds the first of those
 * with the newest commit. VR_ERROR_NOT_FOUND if there is none. It may be slow: keep it off a loop. Caller
 * frees. */
GStrv vr_ref_pattern_match(const char *pattern, GStrv refspecs, GHashTable *refs, GError **error);
