/* marks.h: splits a shell's output into plain bytes and the marks of posix.sh, wherever reads fall. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Each returns false to stop the splitting. */
typedef struct {
    bool (*bytes)(void *data, const char *bytes, size_t length);
    bool (*mark)(void *data, const char *word, const char *rest);
} VrMarkHandlers;

/* @carried holds what could be the start of a mark, from one call to the next. */
void vr_marks_split(const char *tag, GString *carried, const char *bytes, size_t length,
                    const VrMarkHandlers *handlers, void *data);
