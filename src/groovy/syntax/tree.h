/* tree.h: a syntax tree, for those that make it and resolve its names. */
#pragma once

#include "varroa/groovy/syntax.h"

struct VrSyntaxTree {
    GStringChunk *strings;
    GPtrArray *nodes;
    const VrSyntax *root;
    void *source; /* what it declares, once that is known */
    GDestroyNotify free_source;
};
