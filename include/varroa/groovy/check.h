/* check.h: refuses, before anything runs, each class, import, function, method and construct that neither
 * the interpreter nor its host has. */
#pragma once

#include "varroa/groovy/codebase.h"

typedef struct VrCheck VrCheck;

typedef enum {
    VR_NAME_UNKNOWN, /* the checker decides, and refuses it unless the language has it */
    VR_NAME_KNOWN,   /* the checker goes on to the node's children */
    VR_NAME_CHECKED, /* the host has dealt with the children, through vr_check_node() or by itself */
} VrNameVerdict;

/* Every member may be NULL. A hook may add diagnostics of its own. */
typedef struct {
    /* A CALL of something that the script does not define; or a METHOD that nothing defines, whose object may
     * be a script. */
    VrNameVerdict (*function)(VrCheck *check, const VrSyntax *call, void *data);
    /* A VARIABLE that is read, and that the script never declares or assigns. One that looks like a class
     * or a package, as in `Jenkins.instance`, is refused without asking. */
    VrNameVerdict (*variable)(VrCheck *check, const VrSyntax *variable, void *data);
    /* Every METHOD and PROPERTY, before the checker looks at it. */
    VrNameVerdict (*member)(VrCheck *check, const VrSyntax *member, void *data);
    /* NULL-terminated, for "did you mean". Any object may have a method that is in @methods. */
    const char *const *functions;
    const char *const *methods;
    const char *const *loaders;     /* functions that give another script, whose methods cannot be known */
    const char *const *classes;     /* full names; the last word is a type, and a variable */
    const char *const *annotations; /* that the host acts on */
    const char *const *variables;   /* that a library's of the same name does not hide */
    /* With one, names may be its libraries', and the errors of functions and classes are left to it. */
    VrCodebase *codebase;
    bool awaits_classes;             /* of libraries that are not at hand */
    const char *const *constructors; /* the last words of those classes that `new` can make */
} VrCheckHost;

/* Adds to @diagnostics, and gives false if that then holds an error. */
bool vr_groovy_check(VrSyntaxTree *tree, const VrCheckHost *host, void *data, GPtrArray *diagnostics);

/* For hooks. */
void vr_check_node(VrCheck *check, const VrSyntax *node); /* with the variables of the place being checked */
/* Whether @name is a variable here, or a function, field or assigned name of the script or class. */
bool vr_check_defines(const VrCheck *check, const char *name);
