#include "xml.h"

#include <expat.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "decode.h"
#include "varroa/base/text.h"

#define CHUNK_BYTES ((size_t)1 << 20)
/* Expat holds a whole tag, and every distinct name. This also bounds how often it rescans a long tag. */
#define MAX_PARSER_BYTES ((size_t)64 << 20)
#define MAX_DECLARATIONS 256

static const VrXmlFormat *const formats[] = {&vr_junit_format, &vr_checkstyle_format, &vr_pmd_format,
                                             &vr_cpd_format,   &vr_spotbugs_format,   &vr_other_tests_format};

typedef struct {
    XML_Parser parser;
    VrSink *sink;
    const VrXmlFormat *format, *wanted;
    void *state;
    bool expected, foreign, stopped, too_deep;
    unsigned declarations;
    int depth;
    int quiet_depth; /* of the content of the element that is being skipped or collected, or 0 */
    bool collecting;
    GString *text;
} Reader;

/* Expat's allocator takes no context. */
static _Thread_local size_t parser_bytes;

static void *bounded_realloc(void *block, size_t size)
{
    size_t others = parser_bytes - malloc_usable_size(block);
    if (size > MAX_PARSER_BYTES || others + size > MAX_PARSER_BYTES)
        return NULL;
    void *moved = realloc(block, MAX(size, 1));
    if (moved)
        parser_bytes = others + malloc_usable_size(moved);
    return moved;
}

static void *bounded_malloc(size_t size)
{
    return bounded_realloc(NULL, size);
}

static void bounded_free(void *block)
{
    parser_bytes -= malloc_usable_size(block);
    free(block);
}

static const char *local_name(const char *name)
{
    const char *colon = strrchr(name, ':');
    return colon ? colon + 1 : name;
}

const char *vr_xml_attribute(const VrXmlElement *element, const char *name)
{
    for (const char **pair = element->attributes; *pair; pair += 2) {
        if (vr_str_equal(local_name(pair[0]), name) && !g_str_has_prefix(pair[0], "xmlns:") &&
            pair[1][strspn(pair[1], " \t\r\n")])
            return pair[1];
    }
    return NULL;
}

int vr_xml_position(const VrXmlElement *element, const char *name)
{
    int64_t position = 0;
    return vr_text_to_int(vr_xml_attribute(element, name), 1, G_MAXINT, &position) ? (int)position : 0;
}

static void stop(Reader *reader)
{
    reader->stopped = true;
    XML_StopParser(reader->parser, XML_FALSE);
}

static void choose_format(Reader *reader, const char *root)
{
    if (reader->wanted && g_strv_contains(reader->wanted->roots, root))
        reader->format = reader->wanted;
    for (size_t i = 0; i < G_N_ELEMENTS(formats) && !reader->format; i++) {
        if (g_strv_contains(formats[i]->roots, root))
            reader->format = formats[i];
    }
    if (!reader->format && reader->wanted == &vr_junit_format)
        reader->format = reader->wanted;
    reader->foreign = !reader->format;
    reader->format = reader->format ?: &vr_foreign_format;
    reader->state = g_malloc0(reader->format->state_size);
    if (reader->declarations > 0 || (reader->foreign && !reader->expected))
        stop(reader);
}

static void on_open(void *data, const char *name, const char **attributes)
{
    Reader *reader = data;
    VrXmlElement element = {local_name(name), reader->depth++, attributes};
    if (element.depth == 0)
        choose_format(reader, element.name);
    if (element.depth == VR_XML_MAX_DEPTH) {
        reader->too_deep = true;
        stop(reader);
    }
    if (reader->stopped || reader->quiet_depth || !reader->format)
        return;
    VrXmlStep step = reader->format->open(reader->state, reader->sink, &element);
    reader->quiet_depth = step == VR_XML_ENTER ? 0 : reader->depth;
    reader->collecting = step == VR_XML_TEXT;
}

static void on_close(void *data, const char *name)
{
    Reader *reader = data;
    int depth = reader->depth--;
    if (reader->stopped || !reader->format || (reader->quiet_depth && depth > reader->quiet_depth))
        return;
    if ((!reader->quiet_depth || reader->collecting) && reader->format->close)
        reader->format->close(reader->state, reader->sink, local_name(name), reader->text->str);
    reader->quiet_depth = 0;
    reader->collecting = false;
    g_string_truncate(reader->text, 0);
}

static void on_text(void *data, const char *text, int length)
{
    Reader *reader = data;
    if (reader->collecting)
        g_string_append_len(reader->text, text, length);
}

/* Entities and default attributes both multiply a file's size. Reading goes on as far as the root, to tell
 * a report that must be refused from some other document. */
static void note_declaration(Reader *reader)
{
    if (++reader->declarations > MAX_DECLARATIONS)
        stop(reader);
}

static void on_entity(void *data, const char *name, int is_parameter, const char *value, int length,
                      const char *base, const char *system_id, const char *public_id, const char *notation)
{
    note_declaration(data);
}

static void on_attribute_list(void *data, const char *element, const char *name, const char *type,
                              const char *fallback, int is_required)
{
    note_declaration(data);
}

/* The length of a reference by number at @at, or 0. */
static size_t read_reference(const char *at, guint64 *code)
{
    if (at[0] != '&' || at[1] != '#')
        return 0;
    bool hex = at[2] == 'x';
    const char *digits = at + 2 + hex;
    const char *end = digits + strspn(digits, hex ? G_CSET_DIGITS "abcdefABCDEF" : G_CSET_DIGITS);
    if (end == digits || *end++ != ';')
        return 0;
    *code = g_ascii_strtoull(digits, NULL, hex ? 16 : 10);
    return (size_t)(end - at);
}

/* The length of a reference at @at to a character that XML forbids, with any colour code that it starts. */
static size_t forbidden_length(const char *at)
{
    guint64 code;
    size_t length = read_reference(at, &code);
    if (!length)
        return 0;
    if (code == '\t' || code == '\n' || code == '\r' || (code >= ' ' && code < 0xD800) ||
        (code >= 0xE000 && code < 0xFFFE) || (code >= 0x10000 && code <= 0x10FFFF))
        return 0;
    return length + (code == '\033' ? vr_escape_length(at + length) : 0);
}

/* The length of the section at @at in which a reference is only text, or else 1. */
static size_t literal_length(const char *at)
{
    const char *closer = strncmp(at, "<![CDATA[", 9) == 0 ? "]]>"
                         : strncmp(at, "<!--", 4) == 0    ? "-->"
                                                          : NULL;
    size_t length = 1;
    while (closer && at[length] && (at[length] != *closer || strncmp(at + length, closer, 3) != 0))
        length++;
    return length;
}

static void drop_forbidden_references(char *text)
{
    char *out = text;
    for (const char *at = text; *at;) {
        size_t forbidden = forbidden_length(at);
        at += forbidden;
        for (size_t left = forbidden ? 0 : *at == '<' ? literal_length(at) : 1; left > 0; left--)
            *out++ = *at++;
    }
    *out = '\0';
}

void vr_xml_resolve_references(char *text)
{
    drop_forbidden_references(text);
    char *out = text;
    for (const char *at = text; *at;) {
        guint64 code = 0;
        size_t length = read_reference(at, &code);
        if (code >= 0x80 && code <= 0x10FFFF && g_unichar_validate((gunichar)code)) {
            out += g_unichar_to_utf8((gunichar)code, out);
            at += length;
        } else {
            *out++ = *at++;
        }
    }
    *out = '\0';
}

static bool parse(Reader *reader, const char *text)
{
    XML_SetUserData(reader->parser, reader);
    XML_SetElementHandler(reader->parser, on_open, on_close);
    XML_SetCharacterDataHandler(reader->parser, on_text);
    XML_SetEntityDeclHandler(reader->parser, on_entity);
    XML_SetAttlistDeclHandler(reader->parser, on_attribute_list);
    /* Expat lets entities expand in proportion to what it has been fed, so they end the feeding. */
    while (reader->declarations == 0) {
        size_t length = strnlen(text, CHUNK_BYTES);
        if (XML_Parse(reader->parser, text, (int)length, length == 0) != XML_STATUS_OK)
            return false;
        if (length == 0)
            return true;
        text += length;
    }
    return false;
}

static void explain(const Reader *reader, unsigned long skipped_lines, GError **error)
{
    unsigned long line = XML_GetCurrentLineNumber(reader->parser) + skipped_lines;
    enum XML_Error code = XML_GetErrorCode(reader->parser);
    bool cut_short = code == XML_ERROR_NO_ELEMENTS || code == XML_ERROR_UNCLOSED_TOKEN ||
                     code == XML_ERROR_UNCLOSED_CDATA_SECTION;
    if (reader->declarations > 0)
        vr_error_set(error, VR_ERROR_INVALID,
                     "the DOCTYPE before line %lu declares entities or attributes, which a report may not",
                     line);
    else if (reader->too_deep)
        vr_error_set(error, VR_ERROR_TOO_LARGE,
                     "the XML at line %lu is nested deeper than the limit of %d levels", line,
                     VR_XML_MAX_DEPTH);
    else if (code == XML_ERROR_NO_MEMORY)
        vr_error_set(error, VR_ERROR_TOO_LARGE,
                     "the XML at line %lu has too long a tag, or too many different names", line);
    else
        vr_error_set(error, VR_ERROR_INVALID, "not valid XML at line %lu: %s", line,
                     cut_short ? "the file ends too soon" : XML_ErrorString(code));
}

const char *vr_xml_read(VrSink *sink, char *text, bool expected, const VrXmlFormat *wanted, GError **error)
{
    static const XML_Memory_Handling_Suite memory = {bounded_malloc, bounded_realloc, bounded_free};
    /* XML allows nothing before its declaration, but templates and shell scripts put white space there. */
    unsigned long skipped_lines = 0;
    for (; g_ascii_isspace(*text); text++)
        skipped_lines += *text == '\n';
    drop_forbidden_references(text);

    g_autoptr(GString) collected = g_string_new(NULL);
    Reader reader = {XML_ParserCreate_MM("UTF-8", &memory, NULL), sink, .wanted = wanted,
                     .expected = expected, .text = collected};
    if (!reader.parser)
        g_error("out of memory");
    bool parsed = parse(&reader, text);
    if (!parsed && (reader.foreign ? !reader.stopped : reader.format || expected))
        explain(&reader, skipped_lines, error);
    bool is_report =
        parsed && reader.format && (!reader.format->finish || reader.format->finish(reader.state, error));
    if (reader.format && reader.format->clear)
        reader.format->clear(reader.state);
    g_free(reader.state);
    XML_ParserFree(reader.parser);
    return is_report ? reader.format->name : NULL;
}
