/* glob.h: patterns for files in a workspace. "*", "?" and "[...]" match within one name, a hidden one too,
 * and a part that is "**" matches any number of directories. A pattern that ends in "/", or has no wildcard,
 * takes all that is below the directory that it names. */
#pragma once

#include <stdint.h>

#include "varroa/base/error.h"

typedef struct {
    GStrv parts;
    guint fixed; /* how many of the first parts are plain names */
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

/* For a search. A @directory is such a path, or "" for the workspace. */
/* A bit for each part that a name in @directory may meet next. With none, nothing below it matches; and the
 * same bits in two directories match the same paths below them. */
uint64_t vr_glob_progress(const VrGlob *glob, const char *directory);
bool vr_glob_matches_all_below(const VrGlob *glob, const char *directory);
/* Whether the plain names that it starts with lead to or through @directory. */
bool vr_glob_starts_with(const VrGlob *glob, const char *directory);
/* The names, each with a "/", that every match below @directory goes on with. Matches are at most @depth
 * levels below those, or with -1 any number. Caller frees. */
char *vr_glob_narrow(const VrGlob *glob, const char *directory, int *depth);
/* A pattern with no wildcard but "*", which the last name of every match fits. Caller frees. */
char *vr_glob_rough_name(const VrGlob *glob);

bool vr_check_glob(const char *text, GError **error);
