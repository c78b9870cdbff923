/* Strings as lines and words, and StringBuilder. */
#include "tables.h"

static VrValue lines_of(VrGroovy *groovy, VrValue string)
{
    Text text = vr_text_of(groovy, string);
    VrValue lines = vr_list_new(groovy);
    for (const char *at = text.bytes, *end = at + text.length; at < end && vr_groovy_spend(groovy, 1);) {
        const char *stop = at;
        while (stop < end && *stop != '\n' && *stop != '\r')
            stop++;
        vr_list_add(groovy, lines, vr_value_string_sized(groovy, at, stop - at));
        at = stop + 1 + (stop[0] == '\r' && stop[1] == '\n');
    }
    return lines;
}

static VrValue read_lines(VrGroovy *groovy, const Call *call)
{
    return lines_of(groovy, call->self);
}

static VrValue each_line(VrGroovy *groovy, const Call *call)
{
    VrValue line, lines = lines_of(groovy, call->self), closure = call->at[call->count - 1], last = VR_NULL;
    int64_t first = call->count > 1 ? (int32_t)call->at[0].integer : 0;
    vr_list_foreach (groovy, lines, i, line)
        last = TRY(vr_closure_call(groovy, closure, (VrValue[]){line, vr_value_integer(first + (int64_t)i)},
                                   vr_closure_arity(closure) == 2 ? 2 : 1));
    return last;
}

static VrValue split_each_line(VrGroovy *groovy, const Call *call)
{
    VrValue line, lines = lines_of(groovy, call->self), last = VR_NULL;
    vr_list_foreach (groovy, lines, i, line) {
        VrValue fields = as_type(TRY(vr_invoke_named(groovy, line, "split", call->at, 1)), TYPE_LIST);
        last = TRY(vr_closure_call(groovy, call->at[1], &fields, 1));
    }
    return last;
}

static size_t indent_of(Text line)
{
    return strspn(line.bytes, " \t\f\v");
}

/* Joins the lines again, each without the start that @margin_of measures. */
static VrValue without_margins(VrGroovy *groovy, VrValue string, size_t (*margin_of)(Text line, size_t given),
                               size_t given)
{
    Text text = vr_text_of(groovy, string);
    VrValue item, lines = lines_of(groovy, string);
    Buffer buffer = {groovy};
    vr_list_foreach (groovy, lines, i, item) {
        Text line = vr_text_of(groovy, item);
        size_t margin = margin_of(line, given);
        vr_buffer_add(&buffer, line.bytes + margin, line.length - margin);
        if (i + 1 < vr_list_size(lines) || text.bytes[text.length - 1] == '\n')
            vr_buffer_add_text(&buffer, "\n");
    }
    return vr_buffer_finish(&buffer);
}

static size_t fixed_margin(Text line, size_t width)
{
    const char *at = line.bytes;
    for (; width && at < line.bytes + line.length; width--)
        at = g_utf8_next_char(at);
    return indent_of(line) == line.length ? line.length : (size_t)(at - line.bytes);
}

static size_t marked_margin(Text line, size_t mark)
{
    const char *at = line.bytes + indent_of(line);
    return *at && g_utf8_get_char(at) == mark ? (size_t)(g_utf8_next_char(at) - line.bytes) : 0;
}

/* SIZE_MAX if every line is blank. */
static size_t least_indent(VrGroovy *groovy, VrValue lines, bool last_always_counts)
{
    size_t width = SIZE_MAX;
    VrValue item;
    vr_list_foreach (groovy, lines, i, item) {
        Text line = vr_text_of(groovy, item);
        if (indent_of(line) < line.length || (last_always_counts && i + 1 == vr_list_size(lines)))
            width = MIN(width, indent_of(line));
    }
    return width;
}

/* From Java 15 on, a String has a stripIndent() of its own, which hides Groovy's. The last line counts even
 * if it is blank, and spaces at the ends of lines go too. */
static VrValue strip_indent_as_java(VrGroovy *groovy, VrValue string)
{
    Text text = vr_text_of(groovy, string);
    bool ends_line = text.length && strchr("\r\n", text.bytes[text.length - 1]);
    VrValue item, lines = lines_of(groovy, string);
    size_t width = ends_line ? 0 : least_indent(groovy, lines, true);
    Buffer buffer = {groovy};
    vr_list_foreach (groovy, lines, i, item) {
        Text line = vr_text_of(groovy, item);
        while (line.length && g_ascii_isspace(line.bytes[line.length - 1]))
            line.length--;
        size_t margin = MIN(width, line.length);
        vr_buffer_add(&buffer, line.bytes + margin, line.length - margin);
        vr_buffer_add(&buffer, "\n", ends_line || i + 1 < vr_list_size(lines));
    }
    return vr_buffer_finish(&buffer);
}

static VrValue strip_indent(VrGroovy *groovy, const Call *call)
{
    if (!call->count && call->self.variant == TYPE_STRING)
        return strip_indent_as_java(groovy, call->self);
    size_t width = call->count ? (size_t)MAX(call->at[0].integer, 0)
                               : least_indent(groovy, lines_of(groovy, call->self), false);
    if (width == SIZE_MAX || width == 0)
        return as_type(call->self, TYPE_STRING);
    return without_margins(groovy, call->self, fixed_margin, width);
}

static VrValue strip_margin(VrGroovy *groovy, const Call *call)
{
    return without_margins(groovy, call->self, marked_margin,
                           call->count ? vr_string_code(call->at[0]) : '|');
}

static VrValue normalize(VrGroovy *groovy, const Call *call)
{
    return vr_invoke_named(groovy, call->self, "replaceAll",
                           (VrValue[]){vr_value_string(groovy, "\r\n?"), vr_value_string(groovy, "\n")}, 2);
}

static bool is_delimiter(Text delimiters, const char *at)
{
    return memmem(delimiters.bytes, delimiters.length, at, g_utf8_skip[(guchar)*at]) != NULL;
}

static VrValue tokenize(VrGroovy *groovy, const Call *call)
{
    Text text = vr_text_of(groovy, call->self);
    Text delimiters = call->count ? vr_text_of(groovy, call->at[0]) : (Text){" \t\n\r\f", 5};
    VrValue words = vr_list_of(groovy, call->variant, NULL, 0);
    const char *word = text.bytes, *end = word + text.length;
    if (!vr_groovy_spend(groovy, text.length * (1 + delimiters.length / 32) / 8))
        return groovy->halted;
    for (const char *at = word; at <= end; at = g_utf8_next_char(at)) {
        if (at < end && !is_delimiter(delimiters, at))
            continue;
        if (at > word && vr_groovy_spend(groovy, 1))
            vr_list_add(groovy, words, vr_value_string_sized(groovy, word, at - word));
        word = g_utf8_next_char(at);
    }
    return words;
}

static void add_padding(Buffer *buffer, VrValue filler, int64_t width)
{
    Text text = vr_text_of(buffer->groovy, filler);
    int64_t units = (int64_t)vr_string_units(filler);
    vr_buffer_repeat(buffer, text.bytes, text.length, width / units);
    vr_buffer_add(buffer, text.bytes, vr_string_offset(buffer->groovy, filler, width % units));
}

/* The variant is the halves of the padding that go on the left. */
static VrValue pad(VrGroovy *groovy, const Call *call)
{
    int64_t width = TRY(vr_number_convert(groovy, TYPE_INTEGER, call->at[0])).integer;
    int64_t missing = MAX(width - (int64_t)vr_string_units(call->self), 0),
            left = missing * call->variant / 2;
    VrValue filler = call->count > 1 ? call->at[1] : vr_value_string(groovy, " ");
    if (!vr_string_units(filler))
        return vr_throw(groovy, "ArithmeticException", "cannot pad with an empty string");
    Buffer buffer = {groovy};
    add_padding(&buffer, filler, left);
    vr_buffer_add_value(&buffer, call->self);
    add_padding(&buffer, filler, missing - left);
    return vr_buffer_finish(&buffer);
}

/* The characters of a set such as "a-z_". */
static VrValue expand_set(VrGroovy *groovy, VrValue set)
{
    VrValue written = vr_items_of(groovy, set), all = vr_list_new(groovy);
    for (size_t i = 0; i < vr_list_size(written); i++) {
        VrValue first = vr_list_at(groovy, written, i);
        if (i + 2 < vr_list_size(written) && vr_string_code(vr_list_at(groovy, written, i + 1)) == '-')
            vr_list_add_all(groovy, all,
                            TRY(vr_range_new(groovy, first, vr_list_at(groovy, written, i += 2), false)));
        else
            vr_list_add(groovy, all, first);
    }
    return all;
}

static VrValue translate(VrGroovy *groovy, const Call *call)
{
    VrValue from = TRY(expand_set(groovy, call->at[0])), to = TRY(expand_set(groovy, call->at[1]));
    VrValue item, meanings = vr_map_new(groovy), characters = vr_items_of(groovy, call->self);
    if (!vr_list_size(to))
        return vr_unsupported(groovy, "tr() with no replacements");
    vr_list_foreach (groovy, from, i, item)
        vr_map_set(groovy, meanings, item, vr_list_at(groovy, to, MIN(i, vr_list_size(to) - 1)));
    Buffer buffer = {groovy};
    vr_list_foreach (groovy, characters, i, item) {
        const Slot *slot = vr_map_find(meanings, item);
        vr_buffer_add_value(&buffer, slot ? slot->value : item);
    }
    return vr_buffer_finish(&buffer);
}

static VrValue stream_lines(VrGroovy *groovy, const Call *call)
{
    return vr_invoke_named(groovy, lines_of(groovy, call->self), "stream", NULL, 0);
}

static VrValue collect_replacements(VrGroovy *groovy, const Call *call)
{
    VrValue item, characters = vr_items_of(groovy, call->self);
    Buffer out = {groovy};
    vr_list_foreach (groovy, characters, i, item) {
        VrValue other =
            TRY(vr_closure_call(groovy, call->at[0], (VrValue[]){as_type(item, TYPE_CHARACTER)}, 1));
        vr_buffer_add_value(&out, is_null(other) ? item : other);
    }
    return vr_buffer_finish(&out);
}

const Method vr_text_methods[] = {
    {"readLines", "", read_lines},
    {"eachLine", "c", each_line},
    {"eachLine", "ic", each_line},
    {"splitEachLine", "pc", split_each_line},
    {"stripIndent", "|i", strip_indent},
    {"stripMargin", "|s", strip_margin},
    {"normalize", "", normalize},
    {"tokenize", "|s", tokenize, TYPE_LIST},
    {"split", "", tokenize, TYPE_ARRAY},
    {"padRight", "n|s", pad, 0},
    {"center", "n|s", pad, 1},
    {"padLeft", "n|s", pad, 2},
    {"repeat", "i", vr_method_operator, '*'},
    {"lines", "", stream_lines},
    {"denormalize", "", normalize},
    {"collectReplacements", "c", collect_replacements},
    {"tr", "ss", translate},
    {NULL},
};

static VrValue new_builder(VrGroovy *groovy, const Call *call)
{
    Buffer *buffer = vr_groovy_alloc(groovy, sizeof *buffer);
    buffer->groovy = groovy;
    if (call->at[0].kind == VR_VALUE_STRING)
        vr_buffer_add_value(buffer, call->at[0]);
    return builtin(TYPE_BUILDER, buffer);
}

const Method vr_builder_statics[] = {{"new", "|s", new_builder}, {"new", "i", new_builder}, {NULL}};

static VrValue splice(VrGroovy *groovy, VrValue builder, int64_t from, int64_t to, VrValue inserted)
{
    VrValue whole = vr_string_of(groovy, builder);
    int64_t units = (int64_t)vr_string_units(whole);
    TRY(vr_string_slice(groovy, whole, from, MIN(to, units)));
    VrValue tail = TRY(vr_string_slice(groovy, whole, MIN(to, units), units));
    Buffer *buffer = builder.pointer;
    buffer->length = vr_string_offset(groovy, whole, from);
    buffer->counted = buffer->units = 0;
    vr_buffer_add_value(buffer, inserted);
    vr_buffer_add_value(buffer, tail);
    return builder;
}

static VrValue builder_insert(VrGroovy *groovy, const Call *call)
{
    return splice(groovy, call->self, call->at[0].integer, call->at[0].integer,
                  vr_java_string_of(groovy, call->at[1]));
}

/* The variant is how many characters go if no end is given. */
static VrValue builder_replace(VrGroovy *groovy, const Call *call)
{
    int64_t from = (int32_t)call->at[0].integer;
    return splice(groovy, call->self, from, call->count > 1 ? call->at[1].integer : from + call->variant,
                  call->count > 2 ? call->at[2] : vr_value_string(groovy, ""));
}

static VrValue builder_set_character(VrGroovy *groovy, const Call *call)
{
    int64_t at = (int32_t)call->at[0].integer;
    TRY(vr_string_slice(groovy, vr_string_of(groovy, call->self), at, at + 1));
    TRY(splice(groovy, call->self, at, at + 1, call->at[1]));
    return VR_NULL;
}

static VrValue builder_reverse(VrGroovy *groovy, const Call *call)
{
    return splice(groovy, call->self, 0, INT32_MAX,
                  TRY(vr_invoke_named(groovy, vr_string_of(groovy, call->self), "reverse", NULL, 0)));
}

static VrValue builder_length(VrGroovy *groovy, const Call *call)
{
    Buffer *buffer = call->self.pointer;
    if (buffer->counted < buffer->length)
        buffer->units += vr_count_units(buffer->bytes + buffer->counted, buffer->length - buffer->counted);
    buffer->counted = buffer->length;
    return vr_value_integer((int64_t)buffer->units);
}

/* It also has the methods of the string that it holds. */
const Method vr_builder_methods[] = {
    {"append", "o", vr_method_operator, '<'},
    {"insert", "io", builder_insert},
    {"replace", "iis", builder_replace},
    {"delete", "ii", builder_replace},
    {"deleteCharAt", "i", builder_replace, 1},
    {"setCharAt", "is", builder_set_character},
    {"setLength", "i", builder_replace, INT32_MAX},
    {"reverse", "", builder_reverse},
    {"length", "", builder_length},
    {"size", "", builder_length},
    {NULL},
};
