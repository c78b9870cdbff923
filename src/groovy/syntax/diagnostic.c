#include "varroa/groovy/diagnostic.h"

#include <string.h>

#include "lexer.h"
#include "varroa/base/text.h"

#define SHOWN_AROUND 100 /* characters of a long line, on each side of the caret */

static void diagnostic_free(void *data)
{
    VrDiagnostic *diagnostic = data;
    g_free(diagnostic->message);
    g_free(diagnostic->suggestion);
    g_free(diagnostic);
}

GPtrArray *vr_diagnostics_new(void)
{
    return g_ptr_array_new_with_free_func(diagnostic_free);
}

static int compare_positions(VrPosition a, VrPosition b)
{
    return a.line != b.line ? (a.line > b.line) - (a.line < b.line)
                            : (a.column > b.column) - (a.column < b.column);
}

void vr_diagnostics_add(GPtrArray *diagnostics, VrSeverity severity, VrPosition at, const char *suggestion,
                        const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    int place = 0, alike = 0;
    for (unsigned i = 0; i < diagnostics->len; i++) {
        const VrDiagnostic *other = diagnostics->pdata[i];
        int order = compare_positions(other->at, at);
        if (order == 0 && vr_str_equal(other->message, message))
            return;
        place += order <= 0;
        alike += other->severity == severity;
    }
    if (alike >= VR_DIAGNOSTICS_MAX)
        return;
    VrDiagnostic *diagnostic = g_new(VrDiagnostic, 1);
    *diagnostic = (VrDiagnostic){severity, at, g_steal_pointer(&message), g_strdup(suggestion)};
    g_ptr_array_insert(diagnostics, place, diagnostic);
}

void vr_diagnostics_copy(GPtrArray *diagnostics, const GPtrArray *more)
{
    for (unsigned i = 0; more && i < more->len; i++) {
        const VrDiagnostic *each = more->pdata[i];
        vr_diagnostics_add(diagnostics, each->severity, each->at, each->suggestion, "%s", each->message);
    }
}

bool vr_diagnostics_have_errors(const GPtrArray *diagnostics)
{
    for (unsigned i = 0; i < diagnostics->len; i++)
        if (((const VrDiagnostic *)diagnostics->pdata[i])->severity == VR_SEVERITY_ERROR)
            return true;
    return false;
}

/* A script's text must not drive the terminal. */
static gunichar shown(gunichar c)
{
    return c != '\t' && g_unichar_iscntrl(c) ? ' ' : c;
}

static void append_shown(GString *out, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    for (const char *at = valid; *at; at = g_utf8_next_char(at))
        g_string_append_unichar(out, shown(g_utf8_get_char(at)));
}

static void append_excerpt(GString *out, const char *line, unsigned column)
{
    g_autoptr(GString) caret = g_string_new("    ");
    g_string_append(out, "    ");
    for (unsigned n = 1; *line && *line != '\n' && n < column + SHOWN_AROUND;
         n++, line = g_utf8_next_char(line)) {
        gunichar c = shown(g_utf8_get_char(line));
        if (n + SHOWN_AROUND < column)
            continue;
        g_string_append_unichar(out, c);
        if (n < column)
            g_string_append(caret, c == '\t' ? "\t" : g_unichar_iswide(c) ? "  " : " ");
    }
    g_string_append_printf(out, "\n%s^\n", caret->str);
}

char *vr_diagnostics_render(const GPtrArray *diagnostics, const char *file, const char *source, size_t length)
{
    g_autofree char *text = vr_source_normalize(source, length);
    GString *out = g_string_new(NULL);
    const char *line = text;
    unsigned number = 1;

    for (unsigned i = 0; i < diagnostics->len; i++) {
        const VrDiagnostic *diagnostic = diagnostics->pdata[i];
        g_string_append_printf(out, "%s:%u:%u: %s: ", file, diagnostic->at.line, diagnostic->at.column,
                               diagnostic->severity == VR_SEVERITY_ERROR ? "error" : "warning");
        append_shown(out, diagnostic->message);
        g_string_append_c(out, '\n');
        for (const char *end; number < diagnostic->at.line && (end = strchr(line, '\n')); number++)
            line = end + 1;
        if (number == diagnostic->at.line && *line)
            append_excerpt(out, line, diagnostic->at.column);
        if (diagnostic->suggestion) {
            g_string_append(out, "    ");
            append_shown(out, diagnostic->suggestion);
            g_string_append_c(out, '\n');
        }
    }
    return g_string_free(out, FALSE);
}

char *vr_diagnostic_suggest(const char *word, const char *const *choices, const char *otherwise)
{
    g_autofree char *clause = vr_text_suggest(word, choices);
    /* A near name may be chance, and the word one that Jenkins has. */
    if (*clause && otherwise && g_str_has_suffix(otherwise, VR_ADVICE_JENKINS_CELL))
        return g_strconcat(clause + strlen("; "), " If not, ", otherwise, NULL);
    return g_strdup(*clause ? clause + strlen("; ") : otherwise);
}
