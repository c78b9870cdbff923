/* methods.h: the language's methods and classes, which are rows in tables. */
#pragma once

#include "runtime.h"

#define MAX_PARAMETERS 4

typedef struct {
    VrValue self;
    const VrValue *at; /* arguments that were left out are null */
    size_t count;
    int variant; /* the row's */
} Call;

/* @parameters has a letter for each: b boolean, c closure, d date, e exception, i whole number, l list or
 * range, m map, n number, o anything, p pattern or string, s string, t class, z time zone, f time format.
 * Those after "|" may be left out, and a final "*" takes any more. NULL marks a constant.
 * The first row that fits is taken. A table ends with a NULL name. */
typedef struct {
    const char *name;
    const char *parameters;
    VrValue (*run)(VrGroovy *groovy, const Call *call);
    int variant;
} Method;

typedef struct {
    Types receivers;
    const Method *rows;
} MethodTable;

extern const MethodTable vr_method_tables[]; /* in the order of search; ends with NULL rows */
extern const Method vr_object_methods[], vr_closure_methods[], vr_exception_methods[], vr_binding_methods[],
    vr_script_methods[], vr_string_methods[], vr_text_methods[], vr_string_regex_methods[],
    vr_pattern_methods[], vr_matcher_methods[], vr_number_methods[], vr_range_methods[], vr_list_methods[],
    vr_list_changing_methods[], vr_ordering_methods[], vr_iteration_methods[], vr_map_methods[],
    vr_entry_methods[], vr_builder_methods[], vr_random_methods[], vr_slurper_methods[],
    vr_json_builder_methods[], vr_date_methods[], vr_date_format_methods[], vr_local_time_methods[],
    vr_time_format_methods[], vr_encoding_methods[], vr_bytes_methods[];

/* Static methods, constants, and constructors, which are named "new". */
extern const Method vr_string_statics[], vr_number_statics[], vr_boolean_statics[], vr_math_statics[],
    vr_list_statics[], vr_arrays_statics[], vr_collections_statics[], vr_map_statics[], vr_closure_statics[],
    vr_exception_statics[], vr_pattern_statics[], vr_matcher_statics[], vr_builder_statics[],
    vr_random_statics[], vr_uuid_statics[], vr_url_encoder_statics[], vr_url_decoder_statics[],
    vr_json_output_statics[], vr_slurper_statics[], vr_json_builder_statics[], vr_date_statics[],
    vr_date_format_statics[], vr_zone_statics[], vr_system_statics[], vr_local_time_statics[],
    vr_time_format_statics[];

typedef struct {
    const char *name, *package; /* a primitive has no package */
    Types instances;
    Type made; /* by a constructor or a cast */
    const Method *statics;
} Class;

extern const Class vr_classes[]; /* ends with a NULL name */

bool vr_class_is_named(const char *package, const char *simple_name, const char *name);
/* A class or an exception class as a value, or VR_MISSING. */
VrValue vr_class_named(const char *name);
/* The class that a VARIABLE, or a chain of PROPERTY nodes, names. Or VR_MISSING. */
VrValue vr_class_written(const VrSyntax *node);
/* The dotted name of such a chain, or false. */
bool vr_syntax_dotted(const VrSyntax *node, char *name, size_t size);
const Class *vr_class_row(VrValue class); /* NULL for an exception class */
const Method *vr_class_statics(VrValue class);
VrValue vr_class_constant(VrGroovy *groovy, VrValue class, const char *name); /* or VR_MISSING */
char *vr_class_full_name(VrValue class);
bool vr_class_has_instance(VrValue class, VrValue value);

/* These take a type as the syntax tree has it. */
bool vr_type_is_known(const char *type);
bool vr_type_has_instance(const char *type, VrValue value);
VrValue vr_type_default(VrGroovy *groovy, const char *type);
bool vr_type_accepts(const char *type, VrValue argument);
VrValue vr_type_cast(VrGroovy *groovy, const char *type, VrValue value);    /* as an assignment does */
VrValue vr_type_convert(VrGroovy *groovy, const char *type, VrValue value); /* "as" */

bool vr_method_takes(const Method *method, size_t count);
/* Calls the row of @rows that fits, or gives VR_MISSING. */
VrValue vr_method_try(VrGroovy *groovy, const Method *rows, VrValue self, const VrInvocation *call);
VrValue vr_invoke_builtin(VrGroovy *groovy, VrValue object, const VrInvocation *call); /* or VR_MISSING */
VrValue vr_invoke_if_known(VrGroovy *groovy, VrValue object, const VrInvocation *call);
VrValue vr_invoke_named(VrGroovy *groovy, VrValue object, const char *name, const VrValue *arguments,
                        size_t count);
VrValue vr_property_if_known(VrGroovy *groovy, VrValue object, const char *name);
VrValue vr_property_assign_if_known(VrGroovy *groovy, VrValue object, const char *name, VrValue value);
VrValue vr_property_assign(VrGroovy *groovy, VrValue object, const char *name, VrValue value);
#define MAX_ACCESSOR 128
/* "getName" for "name". */
const char *vr_accessor_name(char name[MAX_ACCESSOR], const char *prefix, const char *property);
/* "name(String, Integer)" */
const char *vr_invocation_text(VrGroovy *groovy, const VrInvocation *call);

/* Calls @closure with an item. An entry is spread over two parameters. */
VrValue vr_closure_apply(VrGroovy *groovy, VrValue closure, VrValue item);
size_t vr_closure_arity(VrValue closure);

/* Rows that several tables have. */
VrValue vr_method_self(VrGroovy *groovy, const Call *call);
VrValue vr_method_constant(VrGroovy *groovy, const Call *call); /* the variant */
VrValue vr_method_operator(VrGroovy *groovy, const Call *call); /* the variant is the sign's character */
VrValue vr_method_format(VrGroovy *groovy, const Call *call);
VrValue vr_method_decode_bytes(VrGroovy *groovy, const Call *call);

/* The part of @size items that take(), drop() and their like keep. The variant is made of these. */
enum {
    CUT_TAKES = 1,
    CUT_RIGHT = 2
};
void vr_cut_bounds(const Call *call, int64_t size, int64_t *from, int64_t *to);
/* @items, which came from @model, as a set or a map if that is one. */
VrValue vr_collection_like(VrGroovy *groovy, VrValue model, VrValue items);
VrValue vr_method_cut(VrGroovy *groovy, const Call *call);           /* of a list or a map */
VrValue vr_list_index(VrGroovy *groovy, VrValue index, size_t size); /* throws if it is outside */
