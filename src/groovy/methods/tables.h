/* tables.h: every table of methods and classes, and what the files that have them share. */
#pragma once

#include "groovy/methods.h"

extern const Method vr_object_methods[], vr_string_methods[], vr_text_methods[], vr_string_regex_methods[],
    vr_pattern_methods[], vr_matcher_methods[], vr_number_methods[], vr_decimal_methods[], vr_range_methods[],
    vr_list_methods[], vr_list_changing_methods[], vr_ordering_methods[], vr_iteration_methods[],
    vr_arrangement_methods[], vr_map_methods[], vr_entry_methods[], vr_builder_methods[],
    vr_character_methods[], vr_boolean_methods[], vr_comparator_methods[], vr_deque_methods[],
    vr_stack_methods[], vr_sorted_methods[];
extern const Method vr_string_statics[], vr_number_statics[], vr_boolean_statics[], vr_math_statics[],
    vr_pattern_statics[], vr_matcher_statics[], vr_builder_statics[], vr_character_statics[];

/* In jdk/. */
extern const Method vr_constant_methods[], vr_iterator_methods[], vr_iterable_methods[], vr_random_methods[],
    vr_slurper_methods[], vr_json_builder_methods[], vr_json_lib_methods[], vr_encoding_methods[],
    vr_bytes_methods[], vr_base64_methods[], vr_digest_methods[], vr_charset_methods[], vr_locale_methods[],
    vr_date_methods[], vr_date_format_methods[], vr_calendar_methods[], vr_zone_methods[],
    vr_temporal_methods[], vr_time_format_methods[], vr_duration_methods[], vr_time_unit_methods[],
    vr_chrono_unit_methods[], vr_day_methods[], vr_category_number_methods[], vr_span_methods[],
    vr_uri_methods[], vr_uri_string_methods[], vr_path_methods[], vr_writer_methods[], vr_reader_methods[],
    vr_properties_methods[], vr_engine_methods[], vr_template_methods[], vr_atomic_methods[],
    vr_optional_methods[], vr_xml_parser_methods[], vr_xml_methods[], vr_number_format_methods[],
    vr_stream_methods[], vr_writable_methods[], vr_yaml_methods[], vr_gpath_methods[], vr_logger_methods[],
    vr_node_list_methods[], vr_stack_trace_methods[], vr_large_integer_methods[];
/* Each ends with a NULL name. */
extern const Class vr_collection_classes[], vr_decimal_classes[], vr_iterator_classes[], vr_random_classes[],
    vr_json_read_classes[], vr_json_write_classes[], vr_encoding_classes[], vr_digest_classes[],
    vr_system_classes[], vr_date_classes[], vr_zone_classes[], vr_temporal_classes[], vr_duration_classes[],
    vr_category_classes[], vr_uri_classes[], vr_path_classes[], vr_io_classes[], vr_template_classes[],
    vr_holder_classes[], vr_xml_classes[], vr_comparator_classes[], vr_number_format_classes[],
    vr_stream_classes[], vr_text_utility_classes[], vr_yaml_classes[], vr_json_lib_classes[];

/* native.c */
#define NATIVE .made = TYPE_NATIVE, .native
extern const Native vr_plain_native; /* with no behaviour of its own */
/* A copy of the @size bytes at @fields, whose first member is set to the class. */
VrValue vr_native_copy(VrGroovy *groovy, const char *class, const void *fields, size_t size);
#define vr_native_new(groovy, class, ...) vr_native_copy(groovy, class, &(__VA_ARGS__), sizeof(__VA_ARGS__))
bool vr_is_a(VrValue value, const char *classes);          /* as vr_class_is_one_of() */
const char *vr_class_called(const Call *call);             /* the name of a static method's class */
VrValue vr_method_new(VrGroovy *groovy, const Call *call); /* for a class whose objects have no state */
VrValue vr_method_nothing(VrGroovy *groovy, const Call *call);
VrValue vr_method_text(VrGroovy *groovy, const Call *call); /* toString() */

/* An object that is no more than a string. */
typedef struct {
    const Class *class;
    const char *text;
} Named;
extern const Native vr_named_native;
void vr_named_print(Buffer *buffer, const void *self);

/* An enum's constants are the rows of its statics that have vr_enum_constant(), with ordinals as variants. */
typedef struct {
    const Class *class;
    int ordinal;
} Constant;
extern const Native vr_enum_native;
VrValue vr_enum_constant(VrGroovy *groovy, const Call *call);
VrValue vr_enum_values(VrGroovy *groovy, const Call *call);
VrValue vr_enum_named(VrGroovy *groovy, const Call *call);
#define CONSTANT(name, ordinal)                                                                              \
    {                                                                                                        \
        name, NULL, vr_enum_constant, ordinal                                                                \
    }
#define ENUM_STATICS                                                                                         \
    {"values", "", vr_enum_values},                                                                          \
    {                                                                                                        \
        "valueOf", "s", vr_enum_named                                                                        \
    }

static inline int ordinal_of(VrValue constant)
{
    return ((const Constant *)constant.pointer)->ordinal;
}

static inline VrValue long_value(int64_t number)
{
    return vr_whole_number(TYPE_LONG, number);
}

static inline VrValue last_argument(const Call *call)
{
    return call->count ? call->at[call->count - 1] : VR_NULL;
}

VrValue vr_iterator_new(VrGroovy *groovy, VrValue of);
VrValue vr_optional_new(VrGroovy *groovy, VrValue value);
/* A list of @items in the order of @comparator, which is as for vr_compare_as_java(). */
VrValue vr_sorted_as_java(VrGroovy *groovy, VrValue items, VrValue comparator);
VrValue vr_case_insensitive_order(VrGroovy *groovy, const Call *call);
VrValue vr_reverse_order(VrGroovy *groovy, const Call *call);
VrValue vr_xml_get(VrGroovy *groovy, VrValue self, const char *name);
void vr_json_escape(Buffer *out, Text text, bool in_capitals);
VrValue vr_whole_text(VrGroovy *groovy, VrValue number, int64_t radix);
VrValue vr_method_big_integer(VrGroovy *groovy, const Call *call); /* of a sign and bytes */

static inline bool vr_is_java_space(gunichar c)
{
    return (g_unichar_isspace(c) && c != 0xa0 && c != 0x2007 && c != 0x202f) || c == '\v' ||
           (c >= 0x1c && c <= 0x1f);
}

VrValue vr_locale_require_english(VrGroovy *groovy, VrValue locale); /* which may be null */

/* jdk/encoding.c. Bytes are an array of small numbers. A character set is a name, a Charset, or null. */
VrValue vr_bytes_new(VrGroovy *groovy, const void *bytes, size_t length);
VrValue vr_bytes_of(VrGroovy *groovy, VrValue array, Text *bytes); /* VR_MISSING if it has anything else */
VrValue vr_bytes_decode(VrGroovy *groovy, Text bytes, VrValue charset);

/* jdk/path.c. The hooks refuse what would touch the cell. */
VrValue vr_outside_get(VrGroovy *groovy, VrValue self, const char *name);
VrValue vr_outside_call(VrGroovy *groovy, VrValue self, const VrInvocation *call);
const char *vr_path_normalized(VrGroovy *groovy, const char *path, bool keeps_leading_dots);

/* jdk/io.c: all that a Reader or an InputStream has left, as a string. A string is itself. */
VrValue vr_read_rest(VrGroovy *groovy, VrValue source);
