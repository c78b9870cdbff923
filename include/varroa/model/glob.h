/* glob.h: patterns for files in a workspace. "*", "?" and "[...]" match within one name, a hidden one too,
 * and a part that is "**" matches any number of directories. A pattern that ends in "/", or has no wildcard,
 * takes all that is below the directory that it names. */
#pragma once

#include "varroa/base/error.h"

typedef struct {
    GStrv parts;
    /* What a search for candidates needs: every match is @start or is below it, at most @depth levels
     * down (-1 for any number), and has a last name that the shell pattern @name matches. */
    char *start;
    const char *name;
    int depth;
    bool any_case;
} VrGlob;

VrGlob *vr_glob_parse(const char *text, GError **error);
/* Ant's dialect has no "[...]", takes either slash, and never means a directory by its name alone. NULL for a
 * pattern that can match nothing in the workspace. */
VrGlob *vr_glob_from_ant(const char *text, bool any_case);
extern const char *const vr_ant_default_excludes[];
void vr_glob_free(VrGlob *glob);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrGlob, vr_glob_free)

/* @path is relative to the workspace, with no "./". */
bool vr_glob_matches(const VrGlob *glob, const char *path);

bool vr_check_glob(const char *text, GError **error);
