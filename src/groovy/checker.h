/* checker.h: what check.c, which follows a script's own names, shares with check_library.c, which knows the
 * language's classes and methods. */
#pragma once

#include "scope.h"
#include "varroa/groovy/check.h"

typedef enum {
    NAME_FUNCTION = 1 << 0,
    NAME_GLOBAL = 1 << 1,   /* a field, or a name that is assigned somewhere */
    NAME_CALLABLE = 1 << 2, /* a map's key that may hold a closure */
    NAME_LOADED = 1 << 3,   /* a variable that gets another script */
    NAME_FOREIGN = 1 << 4,  /* imported, and unknown */
} NameFlag;

struct VrCheck {
    const VrCheckHost *host;
    void *data;
    GPtrArray *diagnostics;
    GHashTable *names;    /* NameFlags, for the whole script */
    GHashTable *declared; /* how many variables of that name are in scope */
    GPtrArray *variables; /* their names, innermost last */
    GPtrArray *targets;   /* the loops and switches around here; NULL is a closure's edge */
    GPtrArray *static_imports;
    unsigned delegating; /* how many with() closures are around here */
    unsigned refusals;
    VrGroovy *scratch; /* tries literals */
};

static inline bool name_has(const VrCheck *check, const char *name, unsigned flags)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(check->names, name)) & flags;
}

static inline bool is_listed(const char *const *list, const char *name)
{
    return list && g_strv_contains(list, name);
}

void vr_check_mark(VrCheck *check, const char *name, NameFlag flag);
/* Suggests the nearest of @choices, which it frees, and else a Jenkins cell. */
void vr_check_refuse(VrCheck *check, const VrSyntax *node, const char *what, const char *name,
                     GPtrArray *choices);

void vr_check_import(VrCheck *check, const VrSyntax *import);
void vr_check_type(VrCheck *check, const VrSyntax *node);
void vr_check_new(VrCheck *check, const VrSyntax *node);
void vr_check_literals(VrCheck *check, const VrSyntax *node);
/* False if its object is a class, and so needs no more checking. */
bool vr_check_member(VrCheck *check, const VrSyntax *member);
bool vr_check_has_function(const VrCheck *check, const VrSyntax *call);
