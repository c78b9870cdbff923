#include <math.h>
#include <string.h>
#include <yaml.h>

#include "varroa/base/text.h"
#include "varroa/base/yaml.h"

/* What a value costs once expanded, so that an alias is charged for what it stands for. */
typedef struct {
    size_t values, bytes;
} Cost;

typedef struct {
    json_t *value;
    Cost cost;
    unsigned height;
} Anchor;

typedef struct {
    const char *name;
    yaml_parser_t parser;
    yaml_event_t event;
    GHashTable *anchors;
    GHashTable *lines;
    unsigned aliased_collections; /* in this document */
    Cost spent;
    unsigned deepest;
    json_t *(*plain)(const char *text); /* reads a scalar that has no quotes */
    bool syntax_fault;
    GError **error;
} Reader;

static json_t *read_value(Reader *reader, const char *path, unsigned depth);

static void document_free(void *data)
{
    VrDocument *document = data;
    json_decref(document->root);
    g_hash_table_unref(document->lines);
    g_free(document);
}

static VrDocument *add_document(GPtrArray *documents)
{
    VrDocument *document = g_new0(VrDocument, 1);
    document->lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_ptr_array_add(documents, document);
    return document;
}

static void anchor_free(void *data)
{
    Anchor *anchor = data;
    json_decref(anchor->value);
    g_free(anchor);
}

G_GNUC_PRINTF(2, 3) static json_t *refuse(Reader *reader, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *message = g_strdup_vprintf(format, values);
    va_end(values);
    vr_fail(reader->error, VR_ERROR_INVALID, "%s:%zu: %s", reader->name, reader->event.start_mark.line + 1,
            message);
    return NULL;
}

/* libyaml says what it met, which for text pasted from elsewhere is seldom the cause. */
static const char *likely_fix(const char *text, const char *problem)
{
    if (strstr(text, "\xc2\xa0"))
        return "the file has non-breaking spaces, as text copied from a web page does; replace them with "
               "spaces";
    if (g_regex_match_simple("^```", text, G_REGEX_MULTILINE | G_REGEX_RAW, 0))
        return "remove the Markdown fences (```)";
    if (g_regex_match_simple("^ *//", text, G_REGEX_MULTILINE | G_REGEX_RAW, 0))
        return "a comment starts with #, not //";
    if (strstr(problem, "tab character") || strstr(problem, "cannot start any token"))
        return "indent with spaces, not tabs, and quote a value that starts with punctuation";
    return "check the indentation and quoting on this line and the one before";
}

static bool advance(Reader *reader)
{
    yaml_parser_t *parser = &reader->parser;
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(parser, &reader->event))
        return true;

    reader->syntax_fault = true;
    const guchar *text = parser->input.string.start;
    if (parser->error == YAML_READER_ERROR) {
        size_t line = 1;
        for (size_t i = 0; i < parser->problem_offset && text + i < parser->input.string.end; i++)
            line += text[i] == '\n';
        return vr_fail(reader->error, VR_ERROR_INVALID, "%s:%zu: %s; save the file as UTF-8 text",
                       reader->name, line, parser->problem);
    }
    return vr_fail(reader->error, VR_ERROR_INVALID, "%s:%zu:%zu: not valid YAML: %s%s%s; %s", reader->name,
                   parser->problem_mark.line + 1, parser->problem_mark.column + 1, parser->problem,
                   parser->context ? " " : "", parser->context ?: "",
                   likely_fix((const char *)text, parser->problem));
}

static bool charge(Reader *reader, Cost cost, unsigned depth)
{
    reader->spent.values += cost.values;
    reader->spent.bytes += cost.bytes;
    reader->deepest = MAX(reader->deepest, depth);
    if (depth > VR_DOCUMENT_MAX_DEPTH)
        return refuse(reader, "nested deeper than the limit of %d levels", VR_DOCUMENT_MAX_DEPTH);
    if (reader->spent.values > VR_YAML_MAX_VALUES || reader->spent.bytes > VR_YAML_MAX_BYTES)
        return refuse(reader,
                      "expands past the limit of %d values or %zu MiB; split the file, or use fewer aliases",
                      VR_YAML_MAX_VALUES, VR_YAML_MAX_BYTES >> 20);
    return true;
}

static bool is_one_of(const char *text, const char *lower, const char *title, const char *upper)
{
    return vr_str_equal(text, lower) || vr_str_equal(text, title) || vr_str_equal(text, upper);
}

static json_t *plain_scalar(const char *text)
{
    if (!*text || vr_str_equal(text, "~") || is_one_of(text, "null", "Null", "NULL"))
        return json_null();
    if (is_one_of(text, "true", "True", "TRUE"))
        return json_true();
    if (is_one_of(text, "false", "False", "FALSE"))
        return json_false();

    /* Readers disagree on whether 022 is octal, so it stays text rather than being guessed. */
    const char *digits = text + (*text == '-');
    bool numeric = g_ascii_isdigit(digits[0]) && !(digits[0] == '0' && g_ascii_isalnum(digits[1]));
    int64_t whole;
    if (numeric && vr_text_to_int(text, INT64_MIN, INT64_MAX, &whole))
        return json_integer(whole);
    char *end = NULL;
    double real = numeric && strchr(text, '.') ? g_ascii_strtod(text, &end) : 0;
    return end && !*end && isfinite(real) ? json_real(real) : json_string(text);
}

/* Of YAML 1.1's numbers, those in base 60 and those that JSON cannot hold stay text. */
static json_t *number_1_1(const char *text)
{
    g_autoptr(GString) bare = g_string_new(text + (*text == '-' || *text == '+'));
    if (!g_ascii_isdigit(*bare->str) && *bare->str != '.')
        return NULL;
    g_string_replace(bare, "_", "", 0);
    const char *digits = bare->str;
    int sign = *text == '-' ? -1 : 1;
    unsigned base = *digits != '0' ? 10 : digits[1] == 'x' ? 16 : digits[1] == 'b' ? 2 : 8;
    guint64 whole;
    if (g_ascii_string_to_unsigned(digits + (base == 16 || base == 2 ? 2 : 0), base, 0, INT64_MAX, &whole,
                                   NULL))
        return json_integer(sign * (json_int_t)whole);
    char *end = NULL;
    double real =
        base != 16 && strpbrk(digits, ".eE") && !strchr(digits, 'X') ? g_ascii_strtod(digits, &end) : 0;
    return end && !*end ? json_real(sign * real) : NULL;
}

static json_t *plain_scalar_1_1(const char *text)
{
    if (is_one_of(text, "yes", "Yes", "YES") || is_one_of(text, "on", "On", "ON"))
        return json_true();
    if (is_one_of(text, "no", "No", "NO") || is_one_of(text, "off", "Off", "OFF"))
        return json_false();
    return number_1_1(text) ?: plain_scalar(text);
}

static json_t *read_scalar(Reader *reader)
{
    const char *text = (const char *)reader->event.data.scalar.value;
    const char *tag = (const char *)reader->event.data.scalar.tag;
    if (strlen(text) != reader->event.data.scalar.length)
        return refuse(reader, "text cannot hold a NUL character; put binary content in base64");
    if (vr_str_equal(tag, YAML_STR_TAG) || vr_str_equal(tag, "tag:yaml.org,2002:binary"))
        return json_string(text);
    if (tag && !g_str_has_prefix(tag, "tag:yaml.org,2002:"))
        return refuse(reader, "custom tags are not supported; quote a value that starts with \"!\"");
    return tag || reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE ? reader->plain(text)
                                                                             : json_string(text);
}

static void note_line(Reader *reader, const char *path)
{
    /* No field has so long a path, and keeping them would take far more room than the file. */
    if (strlen(path) > 120)
        return;
    g_hash_table_insert(reader->lines, g_strdup(path), GSIZE_TO_POINTER(reader->event.start_mark.line + 1));
}

static json_t *read_sequence(Reader *reader, const char *path, unsigned depth)
{
    json_auto_t *array = json_array();
    while (advance(reader)) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return json_incref(array);
        g_autofree char *item_path = g_strdup_printf("%s[%zu]", path, json_array_size(array));
        note_line(reader, item_path);
        if (json_array_append_new(array, read_value(reader, item_path, depth)) < 0)
            break;
    }
    return NULL;
}

/* Earlier sources win among merged mappings, as the merge key's definition says. */
static bool merge_into(Reader *reader, json_t *merged, json_t *source)
{
    size_t count = json_is_array(source) ? json_array_size(source) : 1;
    for (size_t i = 0; i < count; i++) {
        if (json_object_update_missing(merged, json_is_array(source) ? json_array_get(source, i) : source) <
            0)
            return refuse(reader, "\"<<\" takes a mapping or a list of mappings");
    }
    return true;
}

char *vr_yaml_key(const json_t *scalar)
{
    if (json_is_string(scalar))
        return g_strdup(json_string_value(scalar));
    g_autofree char *json = vr_json_dump(scalar, JSON_REAL_PRECISION(15));
    return g_strdup_printf("%c%s", VR_YAML_TYPED_KEY, json);
}

static json_t *read_mapping(Reader *reader, const char *path, unsigned depth)
{
    json_auto_t *object = json_object();
    json_auto_t *merged = json_object();
    while (advance(reader)) {
        if (reader->event.type == YAML_MAPPING_END_EVENT) {
            json_object_update_missing(object, merged);
            return json_incref(object);
        }
        if (reader->event.type != YAML_SCALAR_EVENT)
            return refuse(reader, "a key must be plain text; quote a value that starts with \"{\" or \"[\"");
        g_autofree char *key = g_strdup((const char *)reader->event.data.scalar.value);
        bool merges = vr_str_equal(key, "<<") && reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
        g_autofree char *key_path = vr_field_path(path, key);
        note_line(reader, key_path);
        json_auto_t *key_value = read_value(reader, key_path, depth);
        if (!key_value)
            break;
        g_autofree char *name = reader->plain == plain_scalar_1_1 ? vr_yaml_key(key_value) : g_strdup(key);
        if (json_object_get(object, name))
            return refuse(reader, "%s is set twice; remove one, or separate documents with \"---\"",
                          key_path);

        json_auto_t *value = advance(reader) ? read_value(reader, key_path, depth) : NULL;
        if (!value || (merges && !merge_into(reader, merged, value)))
            break;
        if (!merges)
            json_object_set_nocheck(object, name, value);
    }
    return NULL;
}

static json_t *read_alias(Reader *reader, unsigned depth)
{
    const Anchor *anchor = g_hash_table_lookup(reader->anchors, reader->event.data.alias.anchor);
    if (!anchor)
        return refuse(reader, "this alias names no earlier anchor; quote a value that starts with \"*\"");
    reader->aliased_collections += json_is_array(anchor->value) || json_is_object(anchor->value);
    return charge(reader, anchor->cost, depth + anchor->height) ? json_deep_copy(anchor->value) : NULL;
}

/* Reads the value that begins at the current event, inside @depth collections. */
static json_t *read_value(Reader *reader, const char *path, unsigned depth)
{
    const yaml_event_t *event = &reader->event;
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader, depth);

    bool scalar = event->type == YAML_SCALAR_EVENT, sequence = event->type == YAML_SEQUENCE_START_EVENT;
    g_autofree char *name = g_strdup((const char *)(scalar     ? event->data.scalar.anchor
                                                    : sequence ? event->data.sequence_start.anchor
                                                               : event->data.mapping_start.anchor));
    Cost before = reader->spent;
    unsigned deepest_before = reader->deepest;
    reader->deepest = 0;
    if (!charge(reader, (Cost){1, scalar ? event->data.scalar.length : 0}, depth + !scalar))
        return NULL;

    json_t *value = scalar     ? read_scalar(reader)
                    : sequence ? read_sequence(reader, path, depth + 1)
                               : read_mapping(reader, path, depth + 1);
    if (value && name) {
        Anchor anchor = {json_incref(value),
                         {reader->spent.values - before.values, reader->spent.bytes - before.bytes},
                         reader->deepest - depth};
        g_hash_table_insert(reader->anchors, g_steal_pointer(&name), g_memdup2(&anchor, sizeof anchor));
    }
    reader->deepest = MAX(reader->deepest, deepest_before);
    return value;
}

static bool read_documents(Reader *reader, GPtrArray *documents)
{
    while (advance(reader)) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return true;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        if (!advance(reader))
            return false;
        VrDocument *document = add_document(documents);
        reader->lines = document->lines;
        note_line(reader, "");
        reader->aliased_collections = 0;
        document->root = read_value(reader, "", 0);
        document->aliased_collections = reader->aliased_collections;
        if (!document->root)
            return false;
        if (json_is_null(document->root))
            g_ptr_array_remove_index(documents, documents->len - 1);
    }
    return false;
}

/* JSON that libyaml cannot read: surrogate pairs, or several values in a row as jq prints them. */
static GPtrArray *read_json_values(const char *text, size_t length)
{
    g_autoptr(GPtrArray) documents = g_ptr_array_new_with_free_func(document_free);
    size_t line = 1;
    for (size_t at = 0, end = 0; at < length; at++) {
        if (at >= end && g_str_has_prefix(text + at, "---"))
            end = at + strlen("---");
        if (at >= end && !g_ascii_isspace(text[at])) {
            json_error_t extent;
            json_auto_t *first = json_loadb(text + at, length - at, JSON_DISABLE_EOF_CHECK, &extent);
            VrDocument *document = add_document(documents);
            document->root = first ? vr_json_parse(text + at, (size_t)extent.position, NULL) : NULL;
            if (!document->root)
                return NULL;
            g_hash_table_insert(document->lines, g_strdup(""), GSIZE_TO_POINTER(line));
            end = at + (size_t)extent.position;
        }
        line += text[at] == '\n';
    }
    return g_steal_pointer(&documents);
}

/* Files joined with cat carry a byte order mark at the start of each part. */
static GString *without_byte_order_marks(GBytes *bytes)
{
    gsize length;
    const char *text = g_bytes_get_data(bytes, &length);
    GString *clean = g_string_sized_new(length);
    for (size_t at = 0; at < length; at++) {
        if ((at == 0 || text[at - 1] == '\n') && length - at >= 3 &&
            memcmp(text + at, "\xef\xbb\xbf", 3) == 0)
            at += 2;
        else
            g_string_append_c(clean, text[at]);
    }
    return clean;
}

static GPtrArray *parse(const char *name, GBytes *text, json_t *(*plain)(const char *text), GError **error)
{
    if (g_bytes_get_size(text) > VR_YAML_MAX_BYTES) {
        vr_fail(error, VR_ERROR_TOO_LARGE, "%s is larger than the limit of %zu MiB", name,
                VR_YAML_MAX_BYTES >> 20);
        return NULL;
    }
    g_autoptr(GString) clean = without_byte_order_marks(text);
    g_autoptr(GPtrArray) documents = g_ptr_array_new_with_free_func(document_free);
    g_autoptr(GHashTable) anchors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, anchor_free);
    g_autoptr(GError) fault = NULL;
    Reader reader = {.name = name, .anchors = anchors, .plain = plain, .error = &fault};

    yaml_parser_initialize(&reader.parser);
    yaml_parser_set_input_string(&reader.parser, (const guchar *)clean->str, clean->len);
    bool read = read_documents(&reader, documents);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    if (read)
        return g_steal_pointer(&documents);

    GPtrArray *values = reader.syntax_fault ? read_json_values(clean->str, clean->len) : NULL;
    if (!values)
        g_propagate_error(error, g_steal_pointer(&fault));
    return values;
}

GPtrArray *vr_yaml_parse(const char *name, GBytes *text, GError **error)
{
    return parse(name, text, plain_scalar, error);
}

GPtrArray *vr_yaml_parse_1_1(const char *name, GBytes *text, GError **error)
{
    return parse(name, text, plain_scalar_1_1, error);
}

unsigned vr_document_line(const VrDocument *document, const char *field)
{
    g_autofree char *path = g_strdup(field);
    for (size_t length = strlen(path);; length--) {
        bool at_boundary = length == 0 || strchr(".[", path[length]);
        path[length] = '\0';
        unsigned line = at_boundary ? GPOINTER_TO_UINT(g_hash_table_lookup(document->lines, path)) : 0;
        if (line || length == 0)
            return line;
    }
}
