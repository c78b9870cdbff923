/* tree.h: a syntax tree, for those that make it and resolve its names. */
#pragma once

#include "varroa/groovy/syntax.h"

struct VrSyntaxTree {
    GStringChunk *strings;
    GPtrArray *blocks; /* that hold the nodes side by side, so that a large tree is as quick to walk as a
                          small one */
    char *free_room;
    size_t room;
    const VrSyntax *root;
    void *source; /* what it declares, once that is known */
    GDestroyNotify free_source;
};
