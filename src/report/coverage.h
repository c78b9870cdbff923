/* coverage.h: what tests covered. Reports may overlap, so each line, method and so on is known by its place,
 * and counts once, with the most that any report gives it. */
#pragma once

#include "sink.h"

VrCoverage *vr_coverage_new(void);
void vr_coverage_free(VrCoverage *coverage); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrCoverage, vr_coverage_free)

/* False, with nothing added, if together they have too many places. */
bool vr_coverage_merge(VrCoverage *coverage, const VrCoverage *other, GError **error);
/* A new {METRIC: [covered, total]}, or NULL if it is empty. */
json_t *vr_coverage_totals(const VrCoverage *coverage);

/* False if @text is not a whole LCOV file; without @error, if it does not even start as one. Spoils @text. */
bool vr_lcov_read(VrSink *sink, char *text, GError **error);
