/* Writers, readers and streams that are in memory. One that wraps another shares its contents. */
#include "groovy/methods/tables.h"

typedef struct {
    const Class *class;
    Buffer *contents;
} Sink;

static VrValue new_sink(VrGroovy *groovy, const Call *call)
{
    bool wraps = call->at[0].variant == TYPE_NATIVE;
    Buffer *contents =
        wraps ? ((const Sink *)call->at[0].pointer)->contents : vr_groovy_alloc(groovy, sizeof *contents);
    contents->groovy = groovy;
    return vr_native_new(groovy, vr_class_called(call), (Sink){NULL, contents});
}

static Buffer *contents_of(VrValue sink)
{
    return ((const Sink *)sink.pointer)->contents;
}

enum {
    ENDS_LINE = 1,
    GIVES_SELF = 2,
    TAKES_CODES = 4
};

static VrValue put(VrGroovy *groovy, const Call *call)
{
    VrValue value = call->at[0];
    Buffer *out = contents_of(call->self);
    Text bytes;
    bool is_code = call->variant & TAKES_CODES && value.kind == VR_VALUE_INTEGER;
    if (vr_is_a(call->self, "OutputStream") && !(call->variant & ENDS_LINE) &&
        !is_missing(vr_bytes_of(groovy, is_code ? vr_list_of(groovy, TYPE_ARRAY, &value, 1) : value, &bytes)))
        vr_buffer_add(out, bytes.bytes, bytes.length);
    else if (call->count)
        vr_buffer_add_value(out, is_code ? vr_string_character(groovy, value.integer)
                                         : vr_string_of(groovy, value));
    vr_buffer_add(out, "\n", call->variant & ENDS_LINE);
    return call->variant & GIVES_SELF ? call->self : VR_NULL;
}

static VrValue put_formatted(VrGroovy *groovy, const Call *call)
{
    vr_buffer_add_value(contents_of(call->self), TRY(vr_method_format(groovy, call)));
    return call->self;
}

static VrValue sink_text(VrGroovy *groovy, const Call *call)
{
    return vr_bytes_decode(groovy, (Text){contents_of(call->self)->bytes, contents_of(call->self)->length},
                           call->at[0]);
}

static VrValue sink_bytes(VrGroovy *groovy, const Call *call)
{
    const Buffer *contents = contents_of(call->self);
    return call->variant ? vr_value_integer((int64_t)contents->length)
                         : vr_bytes_new(groovy, contents->bytes, contents->length);
}

static VrValue sink_buffer(VrGroovy *groovy, const Call *call)
{
    return vr_is_a(call->self, "StringWriter") ? builtin(TYPE_BUILDER, contents_of(call->self)) : VR_MISSING;
}

static VrValue sink_reset(VrGroovy *groovy, const Call *call)
{
    *contents_of(call->self) = (Buffer){groovy};
    return VR_NULL;
}

static VrValue with_self(VrGroovy *groovy, const Call *call)
{
    return vr_closure_call(groovy, call->at[0], &call->self, 1);
}

const Method vr_writer_methods[] = {
    {"write", "o", put, TAKES_CODES},
    {"print", "o", put},
    {"println", "|o", put, ENDS_LINE},
    {"writeLine", "s", put, ENDS_LINE},
    {"newLine", "", put, ENDS_LINE},
    {"append", "o", put, GIVES_SELF},
    {"leftShift", "o", put, GIVES_SELF},
    {"printf", "s*", put_formatted},
    {"format", "s*", put_formatted},
    {"toString", "C", sink_text},
    {"toByteArray", "", sink_bytes},
    {"size", "", sink_bytes, true},
    {"getBuffer", "", sink_buffer},
    {"reset", "", sink_reset},
    {"flush", "", vr_method_nothing},
    {"close", "", vr_method_nothing},
    {"withCloseable", "c", with_self},
    {"withWriter", "c", with_self},
    {NULL},
};

static VrValue print_stack_trace(VrGroovy *groovy, const Call *call)
{
    const char *title = "";
    for (VrValue each = call->self; !is_null(each) && vr_groovy_spend(groovy, 100);
         each = ((const Exception *)each.pointer)->cause) {
        vr_buffer_printf(contents_of(call->at[0]), "%s%s\n\tat %s:%u\n", title, vr_value_text(groovy, each),
                         vr_exception_file(each) ?: "", vr_exception_position(each).line);
        title = "Caused by: ";
    }
    return VR_NULL;
}

const Method vr_stack_trace_methods[] = {{"printStackTrace", "W", print_stack_trace}, {NULL}};

static void print_sink(Buffer *out, const void *self)
{
    const Buffer *contents = ((const Sink *)self)->contents;
    vr_buffer_add_value(out, vr_value_string_sized(out->groovy, contents->bytes, contents->length));
}

typedef struct {
    const Class *class;
    Text *rest;
    VrValue charset;
} Source;

static VrValue new_source(VrGroovy *groovy, const Call *call)
{
    Source source = {NULL, vr_groovy_alloc(groovy, sizeof(Text))};
    if (call->at[0].variant == TYPE_NATIVE)
        source = *(const Source *)call->at[0].pointer;
    else if (call->at[0].kind == VR_VALUE_STRING)
        *source.rest = vr_text_of(groovy, call->at[0]);
    else if (is_missing(vr_bytes_of(groovy, call->at[0], source.rest)))
        return VR_MISSING;
    source.charset = call->count > 1 ? call->at[1] : source.charset;
    return vr_native_new(groovy, vr_class_called(call), source);
}

static Text take(VrValue source, size_t length, size_t skipped)
{
    Text *rest = ((const Source *)source.pointer)->rest, taken = {rest->bytes, MIN(length, rest->length)};
    *rest = (Text){rest->bytes + taken.length + skipped, rest->length - taken.length - skipped};
    return taken;
}

VrValue vr_read_rest(VrGroovy *groovy, VrValue source)
{
    if (source.kind == VR_VALUE_STRING)
        return source;
    return vr_bytes_decode(groovy, take(source, SIZE_MAX, 0), ((const Source *)source.pointer)->charset);
}

static VrValue get_text(VrGroovy *groovy, const Call *call)
{
    return call->count ? vr_bytes_decode(groovy, take(call->self, SIZE_MAX, 0), call->at[0])
                       : vr_read_rest(groovy, call->self);
}

static VrValue get_bytes(VrGroovy *groovy, const Call *call)
{
    Text rest = take(call->self, SIZE_MAX, 0);
    return vr_bytes_new(groovy, rest.bytes, rest.length);
}

static VrValue read_line(VrGroovy *groovy, const Call *call)
{
    const Source *self = call->self.pointer;
    Text rest = *self->rest;
    size_t length = 0;
    while (length < rest.length && rest.bytes[length] != '\n' && rest.bytes[length] != '\r')
        length++;
    size_t ending = length == rest.length ? 0 : 1 + g_str_has_prefix(rest.bytes + length, "\r\n");
    return rest.length ? vr_bytes_decode(groovy, take(call->self, length, ending), self->charset) : VR_NULL;
}

static VrValue read_lines(VrGroovy *groovy, const Call *call)
{
    VrValue text = TRY(vr_read_rest(groovy, call->self));
    return call->count
               ? vr_invoke_named(groovy, text, "eachLine", (VrValue[]){vr_value_integer(1), call->at[0]}, 2)
               : vr_invoke_named(groovy, text, "readLines", NULL, 0);
}

static VrValue lines_of(VrGroovy *groovy, VrValue source)
{
    VrValue lines =
        vr_is_a(source, "Reader") ? read_lines(groovy, &(Call){source}) : get_bytes(groovy, &(Call){source});
    if (vr_thrown(lines))
        vr_groovy_defer(groovy, lines);
    return vr_thrown(lines) ? vr_list_new(groovy) : lines;
}

const Method vr_reader_methods[] = {
    {"getText", "|C", get_text},       {"getBytes", "", get_bytes},    {"readLine", "", read_line},
    {"readLines", "", read_lines},     {"eachLine", "c", read_lines},  {"close", "", vr_method_nothing},
    {"withCloseable", "c", with_self}, {"withReader", "c", with_self}, {NULL},
};

static const Method sink_statics[] = {{"new", "|i", new_sink}, {NULL}};
static const Method wrapping_sink_statics[] = {{"new", "W|b", new_sink}, {NULL}};
static const Method text_source_statics[] = {{"new", "s", new_source}, {NULL}};
static const Method byte_source_statics[] = {{"new", "a", new_source}, {NULL}};
static const Method wrapping_source_statics[] = {{"new", "R|C", new_source}, {NULL}};
static const Native sink = {print_sink}, source = {.items = lines_of};

const Class vr_io_classes[] = {
    {"Writer", "java.io"},
    {"OutputStream", "java.io"},
    {"Reader", "java.io"},
    {"InputStream", "java.io"},
    {"StringWriter", "java.io", NATIVE = &sink, .statics = sink_statics, .supertypes = "Writer"},
    {"PrintWriter", "java.io", NATIVE = &vr_plain_native, .statics = wrapping_sink_statics,
     .supertypes = "Writer"},
    {"ByteArrayOutputStream", "java.io", NATIVE = &sink, .statics = sink_statics,
     .supertypes = "OutputStream"},
    {"PrintStream", "java.io", NATIVE = &vr_plain_native, .statics = wrapping_sink_statics,
     .supertypes = "OutputStream"},
    {"StringReader", "java.io", NATIVE = &source, .statics = text_source_statics, .supertypes = "Reader"},
    {"BufferedReader", "java.io", NATIVE = &source, .statics = wrapping_source_statics,
     .supertypes = "Reader"},
    {"InputStreamReader", "java.io", NATIVE = &source, .statics = wrapping_source_statics,
     .supertypes = "Reader"},
    {"ByteArrayInputStream", "java.io", NATIVE = &source, .statics = byte_source_statics,
     .supertypes = "InputStream"},
    {NULL},
};
