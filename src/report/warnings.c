/* Compilers' and linters' warnings, in the text that they print. */
#include "warnings.h"

#include <string.h>

#include "decode.h"
#include "varroa/base/text.h"

#define MAX_LINE_BYTES 4096
#define MAX_FOLLOWING_LINES 20

typedef enum {
    MESSAGE_IN_LINE,
    MESSAGE_INDENTED,    /* on the lines below it */
    MESSAGE_AFTER_CARET, /* below a quotation of the source */
} MessagePlace;

/* An expression's groups are file, line, column, level, category, rule and message. */
typedef struct {
    const char *tools; /* with spaces around each */
    const char *hint;  /* every such line has it, which saves running the expression */
    const char *expression;
    const char *level; /* if the line has none */
    MessagePlace place;
} LineForm;

/* A parallel branch's name, Ant's task, a time or MSBuild's node. */
#define START "^(?:\\s*+\\[(?!WARNING\\]|ERROR\\])[^\\]]*+\\])*\\s*+(?:\\d+(?::\\d+)?>\\s*)?"
#define FILE_NAME "(?<file>(?:[A-Za-z]:)?[^:\\s][^:]*+)"
#define PLACE FILE_NAME ":(?<line>\\d+):(?:(?<column>\\d+):)? ?"
#define MAVEN "\\[(?<level>WARNING|ERROR)\\]\\s+"
#define MAVEN_PLACE "(?<file>/?(?:[A-Za-z]:)?[^:]++):\\[(?<line>\\d+)(?:,(?<column>\\d+))?\\]\\s*"

static const LineForm forms[] = {
    {" gcc gcc4 ", ": ",
     PLACE
     "(?<level>[Ww]arning|[a-z ]*[Ee]rror): (?<message>.*?(?:\\[-W(?:error=)?(?<category>[^\\]=]+)=?\\])?)$"},
    {" gcc gcc4 ", "undefined reference",
     "(?:\\S*ld(?:\\.\\w+)?: )?" FILE_NAME ":(?:(?<line>\\d+)|\\S+): (?<message>undefined reference to .*)",
     "high"},
    {" clang ", ": ",
     PLACE "(?<level>warning|[a-z ]*error): (?<message>.*?)(?: \\[(?<category>[^\\[]*)\\])?$"},
    {" clangTidy ", "]", "(?:" PLACE ")?(?<level>warning|error): (?<message>.*?) \\[(?<category>\\S+)\\]$"},
    {" doxygen ", ": ", "(?:" PLACE ")?(?<level>[Ww]arning|[Ee]rror): (?<message>.*)"},
    {" msBuild ", ":",
     "(?<file>\\S.*?)(?:\\((?<line>\\d+)(?:-\\d+)?(?:,(?<column>\\d+)[-,\\d]*)?\\))? ?: (?:[A-Za-z ]+ )??"
     "(?<level>[Ww]arning|(?:fatal )?[Ee]rror) ?(?<category>[\\w-]+)? ?: (?<message>.*?)(?: "
     "\\[[^\\]]*proj[^\\]]*\\])?$"},
    {" java ", ".java:[", MAVEN MAVEN_PLACE "(?:\\[(?<category>\\w+)\\] )?(?<message>.*)"},
    {" java ", ".java:", PLACE "(?<level>warning|error): (?:\\[(?<category>[\\w-]+)\\] )?(?<message>.*)"},
    {" errorProne ", ".java:[", MAVEN MAVEN_PLACE "(?:\\w+: )?\\[(?<rule>[A-Z]\\w+)\\] (?<message>.*)"},
    {" errorProne ", ".java:", PLACE "(?<level>warning|error): \\[(?<rule>[A-Z]\\w+)\\] (?<message>.*)"},
    {" javaDoc ", ": ",
     "(?:\\[(?:WARNING|ERROR)\\] (?:Exit code: \\d+ - "
     ")?)?(?:(?<file>(?:[A-Za-z]:)?[^:]+\\.(?:java|html)):(?<line>\\d+)|javadoc)"
     ": (?<level>warning|error) ?[-:] (?!\\[)(?<message>.*)"},
    {" kotlin ", ".kt",
     "(?:(?<level>[we]): |\\[WARNING\\] )(?:file://)?(?<file>.+?\\.kts?):(?: \\()?(?<line>\\d+)(?:, "
     "|:)(?<column>\\d+)\\)?:? "
     "(?<message>.*)"},
    {" mavenConsole ", "] ", MAVEN "(?<message>\\S.*)"},
    {" eclipse ", ":[", MAVEN MAVEN_PLACE "(?<message>.*)", .place = MESSAGE_AFTER_CARET},
    {" eclipse ", "(at line",
     "\\d+\\. (?<level>WARNING|ERROR|INFO) in (?<file>.+) \\(at line (?<line>\\d+)\\)",
     .place = MESSAGE_AFTER_CARET},
    {" cmake ", "CMake ",
     "CMake (?<level>(?:Deprecation )?Warning|Error)(?: \\(dev\\))?(?: (?:at|in) (?<file>.+?))?"
     "(?::(?<line>\\d+)(?: (?<category>\\(\\w+\\)))?)?:(?: (?<message>.*))?$",
     .place = MESSAGE_INDENTED},
    {" cppLint ", "] [",
     "(?<file>.+?)[(:](?<line>\\d+)\\)?:\\s+(?<message>.*?)\\s+\\[(?<category>\\S+)\\] \\[(?<level>\\d)\\]$"},
    {" flake8 pep8 ", ": ", PLACE "\\[?(?<rule>(?<category>[A-Z]+)\\d+)\\]? (?<message>.*)"},
    {" pyLint ", ": [",
     PLACE "\\[(?<category>[A-Z])\\d*(?:\\((?<rule>[\\w-]+)\\))?[^\\]]*\\] (?<message>.*)"},
    {" pyLint ", ": ", PLACE "(?<category>[A-Z])\\d{4}: (?<message>.*?)(?: \\((?<rule>[\\w-]+)\\))?$"},
    {" myPy ", ".py", PLACE "(?<level>error|warning): (?<message>.*?)(?:  \\[(?<rule>[\\w-]+)\\])?$"},
    {" sphinxBuild ", ": ",
     FILE_NAME ":(?:docstring of [^:]+:)?(?:(?<line>\\d+|None)?:)? (?<level>WARNING|ERROR): (?<message>.*)"},
    {" yamlLint ", ": [", PLACE "\\[(?<level>warning|error)\\] (?<message>.*?)(?: \\((?<rule>[\\w-]+)\\))?$"},
    {" goVet goLint ", ".go:", "(?:vet: )?" PLACE "(?<message>.*)"},
};

typedef struct {
    const char *tool;
    GPtrArray *forms, *expressions;
    VrSink *sink; /* or else the lines go to the excerpt */
    GString *excerpt;
} Scan;

static bool is_for(const LineForm *form, const char *tool)
{
    g_autofree char *word = g_strconcat(" ", tool, " ", NULL);
    return strstr(form->tools, word) != NULL;
}

bool vr_report_reads_text(const char *tool)
{
    for (size_t i = 0; tool && i < G_N_ELEMENTS(forms); i++) {
        if (is_for(&forms[i], tool))
            return true;
    }
    return false;
}

/* A word that vr_finding_severity() knows. */
static const char *level_of(const char *tool, const char *level, const char *category)
{
    if (g_ascii_isdigit(*level))
        return *level >= '5' ? "high" : *level >= '3' ? "warning" : "low";
    if (!*level &&
        (vr_str_equal(tool, "pyLint") || vr_str_equal(tool, "flake8") || vr_str_equal(tool, "pep8")))
        return !strchr("EFW", *category)                          ? "low"
               : *category == 'W'                                 ? "warning"
               : *category == 'F' && vr_str_equal(tool, "pyLint") ? "error"
                                                                  : "high";
    if (vr_str_equal(level, "INFO"))
        return "low";
    return strcasestr(level, "error") || vr_str_equal(level, "e") ? "error" : "warning";
}

static const char *next_line(const char *line)
{
    const char *end = strchrnul(line, '\n');
    return *end ? end + 1 : end;
}

/* Adds the lines from @at that belong to the message, and gives the first that does not. */
static const char *read_following(const char *at, MessagePlace place, GString *message)
{
    bool is_below_caret = false;
    const char *first = at;
    for (int count = 0; place != MESSAGE_IN_LINE && *at && count < MAX_FOLLOWING_LINES; count++) {
        g_autofree char *whole = g_strndup(at, MIN(strcspn(at, "\n"), MAX_LINE_BYTES));
        char *line = whole;
        while (*line == '[' && strstr(line, "] ") && !g_str_has_prefix(line, "[WARNING]") &&
               !g_str_has_prefix(line, "[ERROR]"))
            line = strstr(line, "] ") + 2;
        if (place == MESSAGE_INDENTED && (*line != ' ' || !*g_strstrip(line)))
            return at;
        at = next_line(at);
        if (place == MESSAGE_INDENTED || is_below_caret)
            g_string_append_printf(message, " %s", g_strstrip(line));
        if (is_below_caret)
            return at;
        is_below_caret = place == MESSAGE_AFTER_CARET && g_str_has_suffix(g_strchomp(line), "^");
        if (place == MESSAGE_AFTER_CARET && !is_below_caret && count > 0)
            return first;
    }
    return at;
}

static char *group_of(const GMatchInfo *match, const char *name)
{
    return g_match_info_fetch_named(match, name) ?: g_strdup("");
}

static int number_of(const GMatchInfo *match, const char *name)
{
    g_autofree char *text = group_of(match, name);
    int64_t number = 0;
    return vr_text_to_int(text, 1, G_MAXINT, &number) ? (int)number : 0;
}

static void list_finding(const Scan *scan, const LineForm *form, const GMatchInfo *match, const char *more)
{
    g_autofree char *written = group_of(match, "file"), *level = group_of(match, "level");
    g_autofree char *category = group_of(match, "category"), *rule = group_of(match, "rule");
    g_autofree char *start = group_of(match, "message"), *message = g_strconcat(start, more, NULL);
    g_autofree char *file = vr_sink_path(scan->sink, written);
    /* A header's warning is printed for every file that includes it, in one log or in several. */
    vr_sink_finding(scan->sink,
                    &(VrReportFinding){scan->tool,
                                       file,
                                       rule,
                                       category,
                                       form->level ?: level_of(scan->tool, level, category),
                                       message,
                                       {number_of(match, "line"), .start_column = number_of(match, "column")},
                                       .had_absolute_path = vr_sink_is_absolute(written)});
}

/* Gives the start of the next line to read. */
static const char *read_line(const Scan *scan, const char *at, GString *line)
{
    const char *next = next_line(at);
    g_string_truncate(line, 0);
    g_string_append_len(line, at, (gssize)MIN((size_t)(next - at), MAX_LINE_BYTES));
    const char *valid_end;
    g_utf8_validate_len(g_strchomp(line->str), line->len, &valid_end);
    g_string_truncate(line, (size_t)(valid_end - line->str));
    for (guint i = 0; i < scan->forms->len; i++) {
        const LineForm *form = scan->forms->pdata[i];
        g_autoptr(GMatchInfo) match = NULL;
        if (!strstr(line->str, form->hint) ||
            !g_regex_match(scan->expressions->pdata[i], line->str, 0, &match))
            continue;
        g_autoptr(GString) more = g_string_new(NULL);
        const char *end = read_following(next, form->place, more);
        if (scan->sink) {
            list_finding(scan, form, match, more->str);
        } else {
            g_string_append_printf(scan->excerpt, "%s\n", line->str);
            g_string_append_len(scan->excerpt, next, end - next);
            g_string_append(scan->excerpt, form->place == MESSAGE_IN_LINE ? "" : "\n\n");
        }
        return end;
    }
    return next;
}

static void scan_text(Scan *scan, const char *text)
{
    g_autoptr(GPtrArray) own = scan->forms = g_ptr_array_new();
    g_autoptr(GPtrArray) expressions = scan->expressions =
        g_ptr_array_new_with_free_func((GDestroyNotify)g_regex_unref);
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        if (!is_for(&forms[i], scan->tool))
            continue;
        g_autofree char *whole = g_strconcat(VR_MATCH_LIMIT START, forms[i].expression, NULL);
        g_ptr_array_add(own, (void *)&forms[i]);
        g_ptr_array_add(expressions, g_regex_new(whole, 0, 0, NULL));
    }
    g_autoptr(GString) line = g_string_new(NULL);
    while (*text)
        text = read_line(scan, text, line);
}

void vr_warnings_read(VrSink *sink, const char *tool, const char *text)
{
    scan_text(&(Scan){tool, .sink = sink}, text);
}

void vr_report_excerpt(const char *tool, const void *bytes, size_t length, GString *excerpt)
{
    g_autofree char *text = vr_decode(bytes, length, NULL, NULL);
    scan_text(&(Scan){tool, .excerpt = excerpt}, text ?: "");
}
