/* interpreter.h: runs syntax trees. It is the sandbox: a script reaches nothing but its host's hooks, and
 * does the same thing whenever they give the same answers. value.h has the rules of ownership and exceptions.
 * One thread uses an interpreter. */
#pragma once

#include "varroa/groovy/value.h"

/* Passing one of these halts the current fiber. */
#ifndef VR_GROOVY_MAX_STEPS
#define VR_GROOVY_MAX_STEPS 20000000 /* between one vr_fiber_suspend() and the next */
#endif
#define VR_GROOVY_MAX_CALL_DEPTH 200
#define VR_GROOVY_MAX_MEMORY ((size_t)256 << 20)
#define VR_GROOVY_MAX_STRING ((size_t)16 << 20)
#define VR_GROOVY_MAX_ITEMS 1000000   /* of a list or map */
#define VR_GROOVY_MAX_VALUE_DEPTH 100 /* of lists and maps that are printed or compared */
#define VR_GROOVY_MAX_HALTS 16        /* after which every fiber is halted, and there is no reprieve */

/* Every hook may be NULL. Those that return a value may throw, suspend, or give VR_MISSING. */
typedef struct {
    /* A function that no script defines. `println` and `print` come here too. */
    VrValue (*call)(VrGroovy *groovy, const VrInvocation *call);
    /* A name that is neither declared nor in the scripts' binding. */
    VrValue (*variable)(VrGroovy *groovy, const char *name);
    int64_t (*now)(VrGroovy *groovy); /* milliseconds since 1970 */
    uint64_t (*random)(VrGroovy *groovy);
    size_t data_size;                                    /* of the host's data, in which it may keep values */
    VrValue (*zone)(VrGroovy *groovy, const char *name); /* vr_time_zone_rules(), as a value */
    /* `new` of a class that is neither the language's nor a script's. */
    VrValue (*construct)(VrGroovy *groovy, const char *class, const VrInvocation *call);
} VrGroovyHost;

/* Borrows @host and @data. */
VrGroovy *vr_groovy_new(const VrGroovyHost *host, void *data);
void vr_groovy_free(VrGroovy *groovy); /* with every value, script, scope and fiber */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrGroovy, vr_groovy_free)
void *vr_groovy_data(const VrGroovy *groovy);

/* The map of variables that were assigned but never declared. All scripts share it. */
VrValue vr_groovy_binding(VrGroovy *groovy);
/* The thrown exception that halted the current fiber, or null. */
VrValue vr_groovy_halted(const VrGroovy *groovy);
/* Between these a halted fiber runs again, to clean up. The second takes what the first gave. */
VrValue vr_groovy_reprieve(VrGroovy *groovy);
void vr_groovy_end_reprieve(VrGroovy *groovy, VrValue halt);

typedef struct VrScript VrScript;
typedef struct VrScope VrScope;

/* Takes over @tree, which should have passed vr_groovy_check(). Runs nothing. */
VrScript *vr_script_new(VrGroovy *groovy, const char *file, VrSyntaxTree *tree);
/* Gives its @Field variables their values, and runs nothing else. */
VrValue vr_script_initialize(VrGroovy *groovy, VrScript *script);
/* Does that, runs it from the top, and gives what it returns, or its last statement's value. */
VrValue vr_script_run(VrGroovy *groovy, VrScript *script);
VrValue vr_script_value(VrScript *script); /* its `this`, whose methods are its functions */

VrScope *vr_scope_new(VrGroovy *groovy, VrScope *parent);
/* A scope in which @resolve is asked for a name before @parent is. It may throw, suspend or give VR_MISSING.
 */
typedef VrValue (*VrResolver)(VrGroovy *groovy, void *data, const char *name);
VrScope *vr_scope_resolving(VrGroovy *groovy, VrScope *parent, VrResolver resolve, void *data);
void vr_scope_declare(VrGroovy *groovy, VrScope *scope, const char *name, VrValue value);

/* Evaluates an expression or statement of the script that @scope is in. A BLOCK has its own variables, and
 * gives what it returns, or its last statement's value. A CLOSURE gives a closure. */
VrValue vr_groovy_evaluate(VrGroovy *groovy, VrScope *scope, const VrSyntax *node);

/* What `object.name(arguments)` and `object.name` do in a script. */
VrValue vr_groovy_invoke(VrGroovy *groovy, VrValue object, const VrInvocation *call);
VrValue vr_groovy_property(VrGroovy *groovy, VrValue object, const char *name);

VrValue vr_closure_call(VrGroovy *groovy, VrValue closure, const VrValue *arguments, size_t count);
/* A script's closure has a CLOSURE node and the scope that it was made in. Any other gives NULL. */
const VrSyntax *vr_closure_syntax(VrValue closure);
VrScope *vr_closure_scope(VrValue closure);
/* A copy that asks @delegate for undeclared names: before the script and the host if @first, else after. */
VrValue vr_closure_with_delegate(VrGroovy *groovy, VrValue closure, VrValue delegate, bool first);

typedef VrValue (*VrNativeFunction)(VrGroovy *groovy, void *data, const VrInvocation *call);
VrValue vr_closure_native(VrGroovy *groovy, VrNativeFunction function, void *data); /* borrows @data */
