/* The ways in which programs write a value. They agree on letters and digits, so most tokens have few. */
#include <string.h>

#include "mask_private.h"
#include "varroa/base/text.h"

#define MIN_PART_BYTES 6
#define MAX_SHORT_BYTES 512 /* a password or a token, which gets the rare forms too */
#define BASE64_COLUMNS 76

typedef struct {
    const char *start, *end;
} Text;

typedef struct {
    GPtrArray *list;
    GHashTable *seen;
} Forms;

typedef struct Escaping Escaping;
struct Escaping {
    /* Writes the character at @at, and returns how many bytes it had. */
    size_t (*write)(const Escaping *how, const char *at, const char *end, GString *out);
    const char *characters, *with, *apostrophe; /* as each function says */
    bool upper_case, ascii_only;
};

static bool is_among(char character, const char *characters)
{
    return character && strchr(characters, character);
}

static size_t write_plain(char character, GString *out)
{
    g_string_append_c(out, character);
    return 1;
}

/* Leaves its characters alone, and writes a space as "with". */
static size_t write_url(const Escaping *how, const char *at, const char *end, GString *out)
{
    if (g_ascii_isalnum(*at) || is_among(*at, how->characters))
        return write_plain(*at, out);
    if (*at == ' ')
        g_string_append(out, how->with);
    else
        g_string_append_printf(out, how->upper_case ? "%%%02X" : "%%%02x", (guchar)*at);
    return 1;
}

static bool write_control(char character, GString *out)
{
    static const char controls[] = "\b\f\n\r\t";
    if (!is_among(character, controls))
        return false;
    g_string_append_c(g_string_append_c(out, '\\'), "bfnrt"[strchr(controls, character) - controls]);
    return true;
}

/* Writes its characters as \uXXXX, and puts a backslash before those of "with". */
static size_t write_json(const Escaping *how, const char *at, const char *end, GString *out)
{
    if (write_control(*at, out))
        return 1;
    gunichar code = (guchar)*at < 0x80 ? (guchar)*at : g_utf8_get_char_validated(at, end - at);
    bool is_wide = code >= 0x80 && code <= 0x10ffff;
    if (code >= ' ' && !is_among(*at, how->characters) && !(is_wide && how->ascii_only))
        return write_plain(*at, g_string_append(out, is_among(*at, how->with) ? "\\" : ""));
    gunichar units[] = {code > 0xffff ? 0xd7c0 + (code >> 10) : code, 0xdc00 + (code & 0x3ff)};
    for (size_t i = 0; i < (code > 0xffff ? 2 : 1); i++)
        g_string_append_printf(out, how->upper_case ? "\\u%04X" : "\\u%04x", units[i]);
    return (size_t)(g_utf8_next_char(at) - at);
}

/* Writes a double quote as "with". */
static size_t write_xml(const Escaping *how, const char *at, const char *end, GString *out)
{
    switch (*at) {
    case '&':
        g_string_append(out, "&amp;");
        return 1;
    case '<':
        g_string_append(out, "&lt;");
        return 1;
    case '>':
        g_string_append(out, "&gt;");
        return 1;
    case '"':
        g_string_append(out, how->with);
        return 1;
    case '\'':
        g_string_append(out, how->apostrophe);
        return 1;
    default:
        return write_plain(*at, out);
    }
}

/* Puts "with" before each of its characters. */
static size_t write_quoted(const Escaping *how, const char *at, const char *end, GString *out)
{
    return write_plain(*at, g_string_append(out, is_among(*at, how->characters) ? how->with : ""));
}

/* As between bash's $' and ', or in Python's repr(). */
static size_t write_c_string(const Escaping *how, const char *at, const char *end, GString *out)
{
    if (write_control(*at, out))
        return 1;
    if ((guchar)*at >= ' ' && ((guchar)*at < 0x80 || !how->ascii_only))
        return write_quoted(how, at, end, out);
    g_string_append_printf(out, "\\%03o", (guchar)*at);
    return 1;
}

static size_t write_hex(const Escaping *how, const char *at, const char *end, GString *out)
{
    g_string_append_printf(out, how->upper_case ? "%02X" : "%02x", (guchar)*at);
    return 1;
}

static const Escaping json = {write_json, "", "\"\\"};
static const Escaping ascii_json = {write_json, "", "\"\\", .ascii_only = true}; /* Groovy, Python */
static const Escaping traced = {write_quoted, "'", "'\\'"};                      /* by bash */
static const Escaping url = {write_url, "-._~", "%20", .upper_case = true};

static const Escaping common[] = {
    {write_quoted, "\"$\\`", "\\"},                    /* bash's "export -p" */
    {write_c_string, "'\\", "\\", .ascii_only = true}, /* bash, for what is not printable */
    {write_json, "", "\"\\/", .ascii_only = true},     /* PHP */
    {write_json, "<>&", "\"\\"},                       /* Go */
    {write_url, "-._*", "+", .upper_case = true},      /* Java */
    {write_xml, .with = "&quot;", .apostrophe = "&apos;"},
};

static const Escaping rare[] = {
    {write_quoted, " !\"$&'()*,;<>?[\\]^`{|}", "\\"}, /* printf %q */
    {write_quoted, "'", "'"},                         /* SQL, YAML, PowerShell */
    {write_quoted, "\"", "\""},                       /* CSV, cmd */
    {write_quoted, "\"", "\\"},                       /* Windows' command lines */
    {write_quoted, "\"$`", "`"},                      /* PowerShell */
    {write_quoted, "&|<>^", "^"},                     /* cmd */
    {write_quoted, "%", "%"},                         /* a batch file */
    {write_quoted, "$", "$"},                         /* make, Compose */
    {write_quoted, "\\:=#!", "\\"},                   /* Java's properties */
    {write_c_string, "'\\", "\\"},
    {write_c_string, "\\", "\\"},
    {write_json, "", "\"\\/"},
    {write_json, "", "\"\\", .upper_case = true, .ascii_only = true},       /* Jackson */
    {write_json, "<>&='", "\"\\"},                                          /* Gson */
    {write_json, "<>&'", "\"\\"},                                           /* Windows PowerShell */
    {write_json, "<>&'\"+`", "\\", .upper_case = true, .ascii_only = true}, /* .NET */
};

static void wipe(void *data)
{
    GString *text = data;
    explicit_bzero(text->str, text->len);
    g_string_free(text, TRUE);
}

GBytes *vr_mask_copy(const void *bytes, size_t length)
{
    GString *copy = g_string_new_len(bytes, (gssize)length);
    return g_bytes_new_with_free_func(copy->str, copy->len, wipe, copy);
}

static Text trimmed(Text text)
{
    while (text.start < text.end && g_ascii_isspace(*text.start))
        text.start++;
    while (text.start < text.end && g_ascii_isspace(text.end[-1]))
        text.end--;
    return text;
}

static size_t length_of(Text text)
{
    return (size_t)(text.end - text.start);
}

static Text text_of(const GString *string)
{
    return (Text){string->str, string->str + string->len};
}

static void add(Forms *forms, Text text, size_t least)
{
    if (length_of(text) < least)
        return;
    g_autoptr(GBytes) form = vr_mask_copy(text.start, length_of(text));
    if (!g_hash_table_contains(forms->seen, form)) {
        g_hash_table_add(forms->seen, form);
        g_ptr_array_add(forms->list, g_steal_pointer(&form));
    }
}

static GString *escape(const Escaping *how, Text text)
{
    GString *out = g_string_sized_new(2 * length_of(text));
    for (const char *at = text.start; at < text.end;)
        at += how->write(how, at, text.end, out);
    return out;
}

static void add_escaped(Forms *forms, const Escaping *how, Text text)
{
    GString *escaped = escape(how, text);
    add(forms, text_of(escaped), 1);
    wipe(escaped);
}

static void add_common_escapes(Forms *forms, Text text)
{
    add_escaped(forms, &json, text);
    add_escaped(forms, &ascii_json, text);
    add_escaped(forms, &traced, text);
    add_escaped(forms, &url, text);
    for (size_t i = 0; i < G_N_ELEMENTS(common); i++)
        add_escaped(forms, &common[i], text);
    /* As dash and BusyBox quote. */
    GString *quoted = g_string_new_len(text.start, (gssize)length_of(text));
    g_string_replace(quoted, "'", "'\"'\"'", 0);
    add(forms, text_of(quoted), 1);
    wipe(quoted);
}

/* Each library leaves other characters alone. */
static void add_urls(Forms *forms, Text text)
{
    static const char *const kept[] = {
        "-._",        "-._~",       "-._*",
        "-._~/",      "-._~!*'()",  "-._!*()",
        "-._~$&+,;=", "-._~$&+=:@", "-._~!*'();/?:@&=+$,#",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++) {
        for (unsigned style = 0; style < 4; style++)
            add_escaped(forms,
                        &(Escaping){write_url, kept[i], style & 1 ? "+" : "%20", .upper_case = style & 2},
                        text);
    }
}

static void add_markup(Forms *forms, Text text)
{
    static const char *const quotes[] = {"\"", "&quot;", "&#34;"};
    static const char *const apostrophes[] = {"'", "&apos;", "&#39;", "&#039;", "&#x27;"};
    for (size_t i = 0; i < G_N_ELEMENTS(quotes); i++) {
        for (size_t j = 0; j < G_N_ELEMENTS(apostrophes); j++)
            add_escaped(forms, &(Escaping){write_xml, .with = quotes[i], .apostrophe = apostrophes[j]}, text);
    }
}

static void add_rare_escapes(Forms *forms, Text text)
{
    for (size_t i = 0; i < G_N_ELEMENTS(rare); i++)
        add_escaped(forms, &rare[i], text);
    add_urls(forms, text);
    add_markup(forms, text);
    for (int upper_case = 0; upper_case < 2 && length_of(text) >= MIN_PART_BYTES; upper_case++)
        add_escaped(forms, &(Escaping){write_hex, .upper_case = upper_case}, text);
    /* A document or a URL is often put inside another, or in a command. */
    const Escaping *const nestings[][2] = {
        {&json, &json},   {&url, &url},         {&json, &url},
        {&json, &traced}, {&ascii_json, &json}, {&ascii_json, &traced},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(nestings); i++) {
        GString *inner = escape(nestings[i][0], text);
        add_escaped(forms, nestings[i][1], text_of(inner));
        wipe(inner);
    }
}

/* With no @columns, on one line. */
static void add_base64_lines(Forms *forms, Text text, size_t columns)
{
    char *encoded = g_base64_encode((const guchar *)text.start, length_of(text));
    size_t total = strlen(encoded), width = columns ?: total;
    for (size_t at = 0; at < total; at += width)
        add(forms, (Text){encoded + at, encoded + MIN(at + width, total)}, MIN_PART_BYTES);
    if (!columns && length_of(text) <= MAX_SHORT_BYTES) {
        g_strdelimit(g_strdelimit(encoded, "+", '-'), "/", '_');
        add(forms, (Text){encoded, encoded + strcspn(encoded, "=")}, MIN_PART_BYTES);
    }
    vr_secret_free(encoded);
}

static void add_base64(Forms *forms, Text text)
{
    /* As base64(1) and openssl print it, from printf or from echo. */
    GString *echoed = g_string_append_c(g_string_new_len(text.start, (gssize)length_of(text)), '\n');
    const size_t widths[] = {0, BASE64_COLUMNS, 64};
    for (size_t i = 0; i < G_N_ELEMENTS(widths); i++) {
        add_base64_lines(forms, text, widths[i]);
        add_base64_lines(forms, text_of(echoed), widths[i]);
    }
    wipe(echoed);
    /* Inside longer base64, it may start at any of three alignments. Only whole groups are certain. */
    for (const char *at = text.start; at < text.start + 3 && text.end - at >= MIN_PART_BYTES; at++)
        add_base64_lines(forms, (Text){at, at + (text.end - at) / 3 * 3}, 0);
}

static void add_lines(Forms *forms, Text text)
{
    for (const char *at = text.start, *stop; at < text.end; at = stop + 1) {
        stop = memchr(at, '\n', (size_t)(text.end - at)) ?: text.end;
        Text line = trimmed((Text){at, stop});
        add(forms, line, MIN_PART_BYTES);
        if (length_of(line) >= MIN_PART_BYTES && g_utf8_validate_len(line.start, length_of(line), NULL))
            add_escaped(forms, &json, line);
    }
}

GPtrArray *vr_mask_forms(const char *secret, size_t length)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_bytes_hash, g_bytes_equal);
    Forms forms = {g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref), seen};
    Text whole = {secret, secret + length}, core = trimmed(whole);
    if (length_of(core) == 0)
        return forms.list;
    add(&forms, core, 1);
    add_lines(&forms, core);
    if (length > VR_MASK_MAX_WHOLE_BYTES) {
        add_base64_lines(&forms, whole, BASE64_COLUMNS);
        return forms.list;
    }
    add_common_escapes(&forms, core);
    if (length <= MAX_SHORT_BYTES)
        add_rare_escapes(&forms, core);
    if (length >= MIN_PART_BYTES)
        add_base64(&forms, whole);
    return forms.list;
}
