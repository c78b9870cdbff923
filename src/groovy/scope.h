/* scope.h: variables, closures and scripts, for the files that evaluate trees.
 *
 * Variables form a chain that only grows at its head, so a closure keeps exactly those that were declared
 * before it. Each is held until its block ends, so that it counts toward the limit on memory. */
#pragma once

#include "methods.h"

typedef struct Variable Variable;
struct Variable {
    Variable *outer;
    const char *name; /* NULL for a resolver */
    const char *type;
    VrValue value;
    bool is_field;
    VrResolver resolve;
    void *data;
};

typedef enum {
    FLOW_ON,
    FLOW_BREAK,
    FLOW_CONTINUE,
    FLOW_RETURN,
} Flow;

typedef struct Closure Closure;

struct VrScope {
    Variable *variables;
    VrScript *script;
    Closure *closure; /* whose body this is */
    Flow flow;
    const char *label; /* of that break or continue */
};

/* Groovy's numbers. */
enum {
    OWNER_FIRST = 0,
    DELEGATE_FIRST = 1,
    OWNER_ONLY = 2,
    DELEGATE_ONLY = 3
};

struct Closure {
    const VrSyntax *syntax;
    VrScope scope;
    VrValue delegate; /* VR_MISSING until one is set */
    int strategy;
    VrNativeFunction function;
    void *data;
    size_t arity; /* of a native one */
};

struct VrScript {
    const char *file;
    const VrSyntax *root;
    VrScope scope;          /* with the fields */
    VrValue functions;      /* a name, and a list of FUNCTION nodes */
    VrValue static_imports; /* IMPORT nodes */
};

static inline VrValue closure_value(Closure *closure)
{
    return (VrValue){VR_VALUE_CLOSURE, TYPE_CLOSURE, .pointer = closure};
}

/* scope.c */
Variable *vr_scope_find(VrGroovy *groovy, const VrScope *scope, const char *name);
VrValue vr_scope_bind(VrGroovy *groovy, VrScope *scope, const char *name, const char *type, VrValue value);
void vr_scope_unwind(VrGroovy *groovy, VrScope *scope, const Variable *mark);
VrValue vr_scope_read(VrGroovy *groovy, const VrScope *scope, const char *name);
VrValue vr_scope_write(VrGroovy *groovy, const VrScope *scope, const char *name, VrValue value);
VrValue vr_scope_call(VrGroovy *groovy, const VrScope *scope, const VrInvocation *call);

/* script.c. These may give VR_MISSING. */
VrValue vr_script_get(VrGroovy *groovy, VrScript *script, const char *name);
VrValue vr_script_set(VrGroovy *groovy, VrScript *script, const char *name, VrValue value);
VrValue vr_script_call(VrGroovy *groovy, VrScript *script, const VrInvocation *call);
/* The class of a static import, if it brings in @name or that is NULL. */
VrValue vr_import_class(const VrSyntax *import, const char *name);

/* closure.c */
VrValue vr_closure_new(VrGroovy *groovy, const VrScope *scope, const VrSyntax *syntax);
VrValue vr_closure_pointer(VrGroovy *groovy, VrValue object, const char *name);
VrValue vr_closure_compose(VrGroovy *groovy, VrValue first, VrValue second);

/* function.c: for a FUNCTION or CLOSURE node. */
int vr_function_fit(const VrSyntax *function, const VrValue *arguments,
                    size_t count); /* 0 is best; -1 is none */
/* Gives VR_MISSING if the arguments do not fit. */
VrValue vr_function_call(VrGroovy *groovy, VrScope scope, const VrSyntax *function, const VrValue *arguments,
                         size_t count);

/* evaluate.c and execute.c */
VrValue vr_evaluate(VrGroovy *groovy, VrScope *scope, const VrSyntax *node);
VrValue vr_execute(VrGroovy *groovy, VrScope *scope, const VrSyntax *statement);
