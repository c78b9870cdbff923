/* pitfalls.h: warnings of what a Jenkinsfile may do, but rarely means to. Only literal text is judged. */
#pragma once

#include "varroa/groovy/syntax.h"

void vr_inspect_pitfalls(const VrSyntax *root, GPtrArray *diagnostics);
