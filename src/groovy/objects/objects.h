/* objects.h: the instances of a script's own classes, as a run has them.
 *
 * A script holds one as a host's object, or as an exception, a collection or a script if it is one of those.
 * A class is an Instance too, whose fields are the static ones. */
#pragma once

#include "groovy/scope.h"

struct Instance {
    VrGroovy *groovy;
    VrClass *class;
    VrValue self;
    VrValue *values; /* of the fields, in the order of the lineage */
    bool is_class;
    uint32_t identity;
    VrValue memos;

    VrScope outer;        /* where an inner or anonymous one was made; else it has no class */
    VrValue binding;      /* a script's */
    VrValue stand_in;     /* the map or closure that was cast to an interface */
    const char *constant; /* an enum's */
    unsigned ordinal;
    const char *text; /* an exception's, when it was last thrown */

    /* A class's. */
    bool is_initialized, makes_singleton;
    unsigned made;
    VrValue failure, constants, singleton;
};

struct VrScript {
    Instance instance;
};

/* instance.c */
Instance *vr_instance_of(VrValue value); /* or NULL */
Instance *vr_instance_new(VrGroovy *groovy, VrClass *class);
VrValue vr_class_value(VrGroovy *groovy, VrClass *class);
/* Checks it and gives its static fields their values, once. Then it gives the class. */
VrValue vr_class_initialize(VrGroovy *groovy, VrClass *class);
VrScope vr_instance_scope(const Instance *instance, VrClass *class); /* for code of that class */
VrValue vr_member_usable(VrGroovy *groovy, const Member *member);    /* throws if the check refused it */
VrValue vr_initialize_fields(VrGroovy *groovy, Instance *instance, VrClass *class);
VrValue vr_field_read(VrGroovy *groovy, Instance *instance, const Member *field);
VrValue vr_field_write(VrGroovy *groovy, Instance *instance, const Member *field, VrValue value);
VrValue vr_class_singleton(VrGroovy *groovy, VrClass *class);

/* construct.c. @scope is that of the `new`, and may be NULL. */
VrValue vr_construct(VrGroovy *groovy, VrClass *class, const VrInvocation *call, const VrScope *scope);
VrValue vr_construct_constant(VrGroovy *groovy, VrScope *scope, const VrSyntax *declaration);
/* Between a constructor's parameters and its body. */
VrValue vr_constructor_begin(VrGroovy *groovy, VrScope *scope, const VrSyntax *constructor);

/* Groovy's methods of every object that the language's own tables serve. */
#define COMMON_METHODS "with use is inspect asType getAt putAt "
#define WALKING_METHODS "each eachWithIndex collect find findAll findResult any every grep inject iterator "
/* Groovy's methods of every object that Varroa lacks, which must not pass for a mistake of the script's. */
#define LACKING_METHODS                                                                                      \
    "dump use identity getMetaClass setMetaClass metaClass getMetaPropertyValues withTraits wait notify "    \
    "notifyAll findIndexOf findLastIndexOf findIndexValues split "

/* members.c. These may give VR_MISSING. The first three find only what the source declares, from the class at
 * index @from of the lineage on. */
VrValue vr_declared_call(VrGroovy *groovy, Instance *instance, unsigned from, const VrInvocation *call);
VrValue vr_declared_get(VrGroovy *groovy, Instance *instance, unsigned from, const char *name);
VrValue vr_declared_set(VrGroovy *groovy, Instance *instance, unsigned from, const char *name, VrValue value);
VrValue vr_bound_call(VrGroovy *groovy, const VrScope *scope, const VrInvocation *call);
VrValue vr_instance_call(VrGroovy *groovy, Instance *instance, unsigned from, const VrInvocation *call);
VrValue vr_instance_get(VrGroovy *groovy, Instance *instance, unsigned from, const char *name);
VrValue vr_instance_set(VrGroovy *groovy, Instance *instance, unsigned from, const char *name, VrValue value);
VrValue vr_instance_use(VrGroovy *groovy, Instance *instance, const NameUse *use); /* from outside */
/* Reads or writes by the class's own methods, if it extends a collection and has any. */
VrValue vr_collection_subscript(VrGroovy *groovy, Instance *instance, VrValue key, const VrValue *value);
VrValue vr_method_missing(VrGroovy *groovy, Instance *instance, const VrInvocation *call);
VrValue vr_property_missing(VrGroovy *groovy, Instance *instance, const char *name, const VrValue *value);
/* For what nothing has answered. */
VrValue vr_instance_lacks_method(VrGroovy *groovy, const Instance *instance, const VrInvocation *call);
VrValue vr_instance_lacks_property(VrGroovy *groovy, const Instance *instance, const char *name);

/* identity.c: how the rest of the interpreter prints, compares and walks an instance. */
VrObjectClass vr_instance_hooks(const char *name);
bool vr_are_instance_hooks(const VrObjectClass *hooks);
VrValue vr_instance_items(VrGroovy *groovy, Instance *instance); /* null if it has no iterator */
VrValue vr_instance_properties(VrGroovy *groovy, Instance *instance);
extern const Method vr_instance_methods[], vr_enum_methods[], vr_enum_statics[];

/* transforms.c */
typedef enum {
    TRANSFORM_TO_STRING,
    TRANSFORM_EQUALS,
    TRANSFORM_TUPLE,
} Transform;

const VrSyntax *vr_class_transform(const VrClass *class, Transform transform); /* the annotation, or NULL */
/* The Members that it takes. The caller frees the array. */
GPtrArray *vr_transform_fields(const VrClass *class, Transform transform);
/* Gives VR_MISSING unless a transform of @class makes that method. */
VrValue vr_transform_call(VrGroovy *groovy, Instance *instance, const VrClass *class,
                          const VrInvocation *call);

/* reflection.c */
/* What Varroa lacks of it. */
#define REFLECTION_PROPERTIES                                                                                \
    "metaClass classLoader declaredFields declaredMethods declaredConstructors protectionDomain "
#define CLASS_REFLECTION_PROPERTIES                                                                          \
    REFLECTION_PROPERTIES "methods fields constructors annotations interfaces modifiers "
bool vr_is_reflective_method(const char *name);
extern const Method vr_reflection_methods[], vr_class_methods[];
bool vr_is_class(VrValue value);
VrValue vr_class_by_name(VrGroovy *groovy, const char *type); /* for a type that only types.c knows */

/* types.c: the full name of a type that only it knows, else @type. */
const char *vr_plain_type_name(VrGroovy *groovy, const char *type);
