/* codebase.h: the files that one pipeline may use: its scripts, and its libraries' "vars" and "src".
 *
 * A library's file is parsed when a name first leads to it, and checked when it is first reached. An error in
 * a function, a constructor or a field counts only if that is reached too. What is reached is judged by
 * names, before anything runs. If a run gets further, as by a computed name, the error is thrown then. */
#pragma once

#include "varroa/groovy/value.h"

#define VR_CODEBASE_MAX_PARSED ((size_t)8 << 20) /* of libraries' text */

typedef struct VrCodebase VrCodebase;

/* Passes a library's file to vr_groovy_check(). It may add files first. */
typedef void (*VrCodebaseCheck)(VrSyntaxTree *tree, const char *text, GPtrArray *diagnostics, void *data);

/* A codebase serves one interpreter, and must outlast it. */
VrCodebase *vr_codebase_new(VrCodebaseCheck check, void *data);
void vr_codebase_free(VrCodebase *codebase);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrCodebase, vr_codebase_free)

/* @path is "vars/NAME.groovy" or "src/PACKAGE/NAME.groovy". Borrows @text for good; NULL is for a file that
 * is not text. Of two files for one name, the first stays. */
void vr_codebase_add_file(VrCodebase *codebase, const char *library, const char *path, const char *text);
/* Takes over @tree, which vr_groovy_check() has seen with this codebase. vr_script_new() then only borrows
 * it. */
void vr_codebase_add_script(VrCodebase *codebase, VrSyntaxTree *tree, const char *file, const char *text,
                            size_t length);
bool vr_codebase_has_global(const VrCodebase *codebase, const char *name);
bool vr_codebase_has_files(const VrCodebase *codebase);
/* Says that libraries may yet be added, so that names which nothing defines so far may be theirs. */
void vr_codebase_expect_more(VrCodebase *codebase);
bool vr_codebase_expects_more(const VrCodebase *codebase);

typedef struct {
    const char *file; /* with its library's name before it */
    const char *path; /* in its library; only vr_codebase_check_all() sets it */
    const char *text;
    const VrSyntaxTree *tree;
    GPtrArray *diagnostics;
} VrFileReport;

/* Both give an array that owns its VrFileReports. The first has the files with errors that the scripts reach.
 * The second has every library's file, with all of its errors and warnings. */
GPtrArray *vr_codebase_check_reached(VrCodebase *codebase);
GPtrArray *vr_codebase_check_all(VrCodebase *codebase);
/* Adds, as warnings, the errors of a script's functions that are not reached. */
void vr_codebase_warn_unreached(const VrSyntaxTree *tree, GPtrArray *diagnostics);

/* These may throw, or give VR_MISSING. */
VrValue vr_codebase_class(VrGroovy *groovy, VrCodebase *codebase, const char *full_name);
VrValue vr_codebase_global(VrGroovy *groovy, VrCodebase *codebase,
                           const char *name); /* always the same object */
