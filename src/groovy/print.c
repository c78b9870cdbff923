#include "methods.h"

typedef enum {
    STYLE_GROOVY,  /* [a:b] */
    STYLE_INSPECT, /* ['a':'b'] */
    STYLE_JAVA,    /* {a=b} */
} Style;

static void print(Buffer *buffer, VrValue value, Style style, unsigned depth);

static void print_list(Buffer *buffer, VrValue list, Style style, unsigned depth)
{
    VrValue item;
    vr_buffer_add_text(buffer, "[");
    vr_list_foreach (buffer->groovy, list, i, item) {
        vr_buffer_add_text(buffer, i ? ", " : "");
        if (vr_value_identical(item, list))
            vr_buffer_add_text(buffer, "(this Collection)");
        else
            print(buffer, item, style, depth + 1);
    }
    vr_buffer_add_text(buffer, "]");
}

static void print_range(Buffer *buffer, VrValue value, Style style)
{
    const Range *range = value.pointer;
    if (range->of_characters && range->count) {
        print(buffer, vr_list_at(buffer->groovy, value, 0), style, 0);
        vr_buffer_add_text(buffer, "..");
        print(buffer, vr_list_at(buffer->groovy, value, range->count - 1), style, 0);
    } else {
        vr_buffer_printf(buffer, "%" PRId64 "%s%" PRId64, range->first, range->excludes_end ? "..<" : "..",
                         range->end);
    }
}

static void print_map(Buffer *buffer, VrValue map, Style style, unsigned depth)
{
    bool is_java = style == STYLE_JAVA;
    vr_buffer_add_text(buffer, is_java ? "{" : vr_map_size(map) ? "[" : "[:");
    for (size_t i = 0; i < vr_map_size(map) && vr_groovy_spend(buffer->groovy, 1); i++) {
        vr_buffer_add_text(buffer, i ? ", " : "");
        print(buffer, vr_map_key_at(map, i), style, depth + 1);
        vr_buffer_add_text(buffer, is_java ? "=" : ":");
        if (vr_value_identical(vr_map_value_at(map, i), map))
            vr_buffer_add_text(buffer, "(this Map)");
        else
            print(buffer, vr_map_value_at(map, i), style, depth + 1);
    }
    vr_buffer_add_text(buffer, is_java ? "}" : "]");
}

static void print_string(Buffer *buffer, const String *string, bool quotes)
{
    static const char special[] = "\n\r\t\f\\'", written[] = "nrtf\\'";
    if (!quotes) {
        vr_buffer_add(buffer, string->bytes, string->length);
        return;
    }
    vr_buffer_add_text(buffer, "'");
    for (size_t i = 0; i < string->length; i++) {
        const char *found = string->bytes[i] ? strchr(special, string->bytes[i]) : NULL;
        vr_buffer_add(buffer, "\\", found != NULL);
        vr_buffer_add(buffer, found ? written + (found - special) : string->bytes + i, 1);
    }
    vr_buffer_add_text(buffer, "'");
}

static void print_exception(Buffer *buffer, const Exception *exception)
{
    if (!is_null(exception->instance)) {
        vr_buffer_add_value(buffer, exception->instance);
        return;
    }
    vr_buffer_printf(buffer, "%s.%s%s", exception->class->package, exception->class->name,
                     exception->message ? ": " : "");
    vr_buffer_add_text(buffer, exception->message ? exception->message : "");
}

static void print_object(Buffer *buffer, const Object *object)
{
    const char *text = object->class->text ? object->class->text(buffer->groovy, object->self) : NULL;
    vr_buffer_add_value(buffer, vr_value_string(buffer->groovy, text ? text : object->class->name));
}

static void print(Buffer *buffer, VrValue value, Style style, unsigned depth)
{
    VrGroovy *groovy = buffer->groovy;
    if (depth && !vr_groovy_may_nest(groovy, depth))
        return;
    VrValue json = style == STYLE_JAVA ? vr_json_lib_text(groovy, value) : VR_MISSING;
    if (!is_missing(json)) {
        vr_buffer_add_value(buffer, json);
    } else if (is_one_of(value, STRINGS)) {
        print_string(buffer, value.pointer, style == STYLE_INSPECT);
    } else if (is_one_of(value, NUMBERS)) {
        vr_number_print(buffer, value);
    } else if (value.kind == VR_VALUE_RANGE && (depth || style != STYLE_GROOVY)) {
        print_range(buffer, value, style);
    } else if (is_one_of(value, SEQUENCES)) {
        print_list(buffer, value, style, depth);
    } else if (is_one_of(value, CLASSES)) {
        g_autofree char *name = vr_class_full_name(value);
        vr_buffer_printf(buffer, "class %s", name);
    } else if (value.variant == TYPE_DATE) {
        print(buffer, vr_date_text(groovy, value, "EEE MMM dd HH:mm:ss z yyyy"), STYLE_GROOVY, depth);
    } else if (value.variant == TYPE_BOOLEAN) {
        vr_buffer_add_text(buffer, value.boolean ? "true" : "false");
    } else if (value.variant == TYPE_MAP) {
        print_map(buffer, value, style, depth);
    } else if (value.variant == TYPE_ENTRY) {
        print(buffer, ((const Entry *)value.pointer)->key, STYLE_JAVA, depth + 1);
        vr_buffer_add_text(buffer, "=");
        print(buffer, ((const Entry *)value.pointer)->value, STYLE_JAVA, depth + 1);
    } else if (value.variant == TYPE_EXCEPTION) {
        print_exception(buffer, value.pointer);
    } else if (value.variant == TYPE_OBJECT) {
        print_object(buffer, value.pointer);
    } else if (value.variant == TYPE_PATTERN) {
        print(buffer, ((const Pattern *)value.pointer)->source, STYLE_GROOVY, depth);
    } else if (value.variant == TYPE_NATIVE && vr_native_class(value)->native->print) {
        vr_native_class(value)->native->print(buffer, value.pointer);
    } else if (value.variant == TYPE_BUILDER) {
        /* A copy, as the builder may be the buffer. */
        const Buffer *builder = value.pointer;
        print(buffer, vr_value_string_sized(groovy, builder->bytes, builder->length), STYLE_GROOVY, depth);
    } else {
        vr_buffer_add_text(buffer, vr_value_class(value));
    }
}

void vr_buffer_add_value(Buffer *buffer, VrValue value)
{
    print(buffer, value, STYLE_GROOVY, 0);
}

void vr_buffer_inspect(Buffer *buffer, VrValue value)
{
    print(buffer, value, STYLE_INSPECT, 0);
}

VrValue vr_java_string_of(VrGroovy *groovy, VrValue value)
{
    if (!is_one_of(value, SEQUENCES | ONLY(TYPE_MAP)))
        return vr_string_of(groovy, value);
    Buffer buffer = {groovy};
    print(&buffer, value, STYLE_JAVA, 0);
    return vr_buffer_finish(&buffer);
}
