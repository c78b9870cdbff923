/* checker.h: what the check's files share. check.c follows a script's own names, builtins.c knows the
 * language's classes and methods, classes.c a script's own, and uses.c notes what each member uses.
 */
#pragma once

#include "groovy/objects/objects.h"
#include "varroa/groovy/check.h"

#define MAX_STATIC_IMPORTS 100

typedef enum {
    NAME_GLOBAL = 1 << 0,   /* a name that is assigned somewhere */
    NAME_CALLABLE = 1 << 1, /* one that is assigned a closure */
    NAME_LOADED = 1 << 2,   /* a variable that gets another script */
    NAME_FOREIGN = 1 << 3,  /* from a static import of a class that is unknown */
    NAME_READ = 1 << 4,     /* "a.b", which is read as a property */
    NAME_FILE = 1 << 5,     /* a variable that gets a File or a Path */
    NAME_URL = 1 << 6,
    NAME_JSON_BUILDER = 1 << 7,
    NAME_OTHER = 1 << 8, /* one that may get anything else */
} NameFlag;

struct VrCheck {
    const VrCheckHost *host;
    void *data;
    GPtrArray *diagnostics;
    GHashTable *names;    /* NameFlags, for the whole script */
    GHashTable *declared; /* how many variables of that name are in scope */
    GPtrArray *variables; /* their names, innermost last */
    GPtrArray *targets;   /* the loops and switches around here; NULL is a closure's edge */
    GSList *captured;     /* more tables like @declared, from around an anonymous class */
    Source *source;
    Member *member;             /* that is being checked */
    unsigned building;          /* how many closures of a JsonBuilder are around here */
    unsigned delegating;        /* how many with() closures are around here */
    unsigned handed_on;         /* how many closures that anything may give a delegate */
    bool has_catch_all;         /* the file names a class with methodMissing() */
    const char *unknown_import; /* a static one of all that an unknown class has */
    bool in_hook;
    bool knows_reads; /* @names has NAME_READ */
    GPtrArray *rejections;
    GHashTable *functions; /* the host's */
    unsigned suggestions;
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

static inline bool is_hosts_function(const VrCheck *check, const char *name)
{
    return g_hash_table_contains(check->functions, name);
}

#define complain(check, node, ...)                                                                           \
    (vr_diagnostics_add((check)->diagnostics, VR_SEVERITY_ERROR, (node)->at, __VA_ARGS__),                   \
     (void)(check)->refusals++)

/* For what Groovy would not compile, which counts even in code that is not reached. */
#define reject(check, node, ...)                                                                             \
    (vr_diagnostics_add((check)->rejections, VR_SEVERITY_ERROR, (node)->at, __VA_ARGS__),                    \
     (void)(check)->refusals++)

/* For what Groovy compiles too, and throws the same for only if it is reached. */
#define foretell(check, node, advice, ...)                                                                   \
    vr_diagnostics_add((check)->diagnostics, VR_SEVERITY_WARNING, (node)->at, advice,                        \
                       "this will throw: " __VA_ARGS__)

/* check.c */
bool vr_check_is_local(const VrCheck *check, const char *name);
/* Finding the nearest name takes time, so only so many errors of a file get one. */
bool vr_check_may_suggest(VrCheck *check);
void vr_check_mark(VrCheck *check, const char *name, NameFlag flag);
/* Suggests the nearest of @choices, which it frees, and else a Jenkins cell. */
void vr_check_refuse(VrCheck *check, const VrSyntax *node, const char *what, const char *name,
                     GPtrArray *choices);

/* builtins.c */
void vr_check_imports(VrCheck *check);
bool vr_check_is_awaited(const VrCheck *check,
                         const char *class); /* a library that is not at hand may have it */
bool vr_check_is_builtin_method(const char *name);
void vr_check_class_name(VrCheck *check, const VrSyntax *variable); /* that was imported */
void vr_check_type(VrCheck *check, const VrSyntax *node);
void vr_check_new(VrCheck *check, const VrSyntax *node);
void vr_check_literals(VrCheck *check, const VrSyntax *node);
/* False if its object is a class, and so needs no more checking. */
bool vr_check_member(VrCheck *check, const VrSyntax *member);
void vr_check_script_method(VrCheck *check, const VrSyntax *member); /* that is no script's own */
bool vr_check_has_function(const VrCheck *check, const VrSyntax *call);

/* classes.c */
void vr_check_annotation(VrCheck *check, const VrSyntax *annotation, const Member *marked); /* may be NULL */
void vr_check_head(VrCheck *check, const VrClass *class);
/* The class that @node names, or that of the library's variable that it names. Else NULL. */
VrClass *vr_check_named_class(const VrCheck *check, const VrSyntax *node);
VrClass *vr_check_named_global(const VrCheck *check, const VrSyntax *node);
void vr_check_own_static(VrCheck *check, const VrSyntax *member, const VrClass *class);
void vr_check_global_member(VrCheck *check, const VrSyntax *member, const VrClass *class);
bool vr_class_answers(const VrClass *class, const char *method); /* or may */
bool vr_class_catches_all(const VrClass *class);
bool vr_check_in_script(const VrCheck *check); /* so that a call may be the host's */
/* Whether some class or script that is at hand may have that method. */
bool vr_check_may_be_own(VrCheck *check, const char *method);

/* uses.c */
void vr_check_note(VrCheck *check, Use use);
void vr_check_note_uses(VrCheck *check, const VrSyntax *node);

/* jdk.c. The first gives NAME_FILE and its like, or 0 if @node may be anything else. */
unsigned vr_check_kind_of(const VrCheck *check, const VrSyntax *node);
bool vr_check_builds_json(const VrCheck *check, const VrSyntax *call);
bool vr_check_refuses_io(VrCheck *check, const VrSyntax *member);
