/* diagnostic.h: what is wrong with a script, and where. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Both count from 1. A column counts characters, and a tab is one. */
typedef struct {
    unsigned line, column;
} VrPosition;

typedef enum {
    VR_SEVERITY_ERROR,
    VR_SEVERITY_WARNING,
} VrSeverity;

typedef struct {
    VrSeverity severity;
    VrPosition at;
    char *message;
    char *suggestion; /* NULL if there is none */
} VrDiagnostic;

#define VR_DIAGNOSTICS_MAX 100 /* of each severity; later ones are dropped */

/* A list of VrDiagnostic *, which owns them and keeps them in order of position. */
GPtrArray *vr_diagnostics_new(void);
/* Copies @suggestion, which may be NULL. A repeat of the same message at the same place is dropped. */
void vr_diagnostics_add(GPtrArray *diagnostics, VrSeverity severity, VrPosition at, const char *suggestion,
                        const char *format, ...) G_GNUC_PRINTF(5, 6);
void vr_diagnostics_copy(GPtrArray *diagnostics, const GPtrArray *more); /* which may be NULL */
bool vr_diagnostics_have_errors(const GPtrArray *diagnostics);

/* For each one: "FILE:LINE:COLUMN: error: MESSAGE", its line of @source with a caret, and the suggestion.
 * The caller owns the result. */
char *vr_diagnostics_render(const GPtrArray *diagnostics, const char *file, const char *source,
                            size_t length);

/* "did you mean \"x\"?" if one of the NULL-terminated @choices is near @word, else a copy of @otherwise.
 * Advice to use a Jenkins cell is kept either way. */
char *vr_diagnostic_suggest(const char *word, const char *const *choices, const char *otherwise);

#define VR_ADVICE_JENKINS_CELL "run this pipeline on a Jenkins cell"
