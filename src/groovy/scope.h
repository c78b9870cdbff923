/* scope.h: variables, closures and scripts, for the files that evaluate trees.
 *
 * Variables form a chain that only grows at its head, so a closure keeps exactly those that were declared
 * before it. Each is held until its block ends, so that it counts toward the limit on memory. */
#pragma once

#include "groovy/classes/classes.h"

typedef struct Variable Variable;
struct Variable {
    Variable *outer;
    const char *name;            /* NULL for a resolver */
    const VrSyntax *declaration; /* which may have a type; may be NULL */
    VrValue value;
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
    VrValue self;     /* `this`: a script, an instance or a class */
    VrClass *class;   /* in whose source this is */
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
    bool has_owner; /* from rehydrate(), in place of those of its scope */
    VrValue owner, this_object;
    VrNativeFunction function;
    void *data;
    size_t arity; /* of a native one */
};

static inline VrValue closure_value(Closure *closure)
{
    return (VrValue){VR_VALUE_CLOSURE, TYPE_CLOSURE, .pointer = closure};
}

/* A use of a name: a read, unless it has a call or a value. */
typedef struct {
    const char *name;
    const VrInvocation *call;
    const VrValue *value;
} NameUse;

/* scope.c */
Variable *vr_scope_find(VrGroovy *groovy, const VrScope *scope, const char *name);
VrValue vr_scope_bind(VrGroovy *groovy, VrScope *scope, const char *name, const VrSyntax *declaration,
                      VrValue value);
void vr_scope_unwind(VrGroovy *groovy, VrScope *scope, const Variable *mark);
VrValue vr_scope_read(VrGroovy *groovy, const VrScope *scope, const char *name);
VrValue vr_scope_write(VrGroovy *groovy, const VrScope *scope, const char *name, VrValue value);
VrValue vr_scope_call(VrGroovy *groovy, const VrScope *scope, const VrInvocation *call);
/* These may give VR_MISSING. A class's own code reaches its fields without their accessors. */
VrValue vr_scope_use_field(VrGroovy *groovy, const VrScope *scope, const NameUse *use);
VrValue vr_use_name_through(VrGroovy *groovy, VrValue closure,
                            const NameUse *use); /* its owner and delegate */
VrValue vr_use_name_of(VrGroovy *groovy, VrValue object, const NameUse *use);

/* script.c */
VrValue vr_script_use(VrGroovy *groovy, Instance *script, const NameUse *use); /* or VR_MISSING */
VrValue vr_binding_variables(VrValue binding);

/* exception.c: the name that `new MissingMethodException(name, ...)` or its like was given, or NULL. */
const char *vr_exception_missing_name(VrValue exception);

/* dispatch.c */
bool vr_rows_have(const Method *rows, const char *name);

/* objects/types.c: for a node with a @type. */
bool vr_builtin_is_known(const char *type); /* more than vr_type_is_known() */
bool vr_type_is_jenkins(const char *type);  /* by its full name */
bool vr_builtin_has_instance(const char *type, VrValue value);
bool vr_declared_has_instance(const VrSyntax *node, VrValue value);
int vr_declared_distance(const VrSyntax *parameter, VrValue argument);           /* 0 is best; -1 is none */
VrValue vr_declared_cast(VrGroovy *groovy, const VrSyntax *node, VrValue value); /* which may be NULL */
VrValue vr_declared_convert(VrGroovy *groovy, const VrSyntax *node, VrValue value); /* "as" */
VrValue vr_declared_new(VrGroovy *groovy, const VrSyntax *node, const VrInvocation *call,
                        const VrScope *scope);

/* closure.c */
VrValue vr_closure_new(VrGroovy *groovy, const VrScope *scope, const VrSyntax *syntax);
VrValue vr_closure_pointer(VrGroovy *groovy, VrValue object, const char *name);
VrValue vr_closure_compose(VrGroovy *groovy, VrValue first, VrValue second);

/* function.c: for a FUNCTION or CLOSURE node. */
enum { /* how far a way of passing arguments is from the plain one */
    FIT_PACKED = 1 << 28,
    FIT_PADDED = 2 * FIT_PACKED,
    FIT_SPREAD = 4 * FIT_PACKED,
};
int vr_function_fit(const VrSyntax *function, const VrValue *arguments,
                    size_t count); /* 0 is best; -1 is none */
/* Gives VR_MISSING if the arguments do not fit. */
VrValue vr_function_call(VrGroovy *groovy, VrScope scope, const VrSyntax *function, const VrValue *arguments,
                         size_t count);

/* evaluate.c and execute.c */
VrValue vr_evaluate(VrGroovy *groovy, VrScope *scope, const VrSyntax *node);
VrValue vr_evaluate_arguments(VrGroovy *groovy, VrScope *scope, const VrSyntax *call); /* as a list */
VrValue vr_execute(VrGroovy *groovy, VrScope *scope, const VrSyntax *statement);
