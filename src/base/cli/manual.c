/* A program's command tables as a man page, or as Markdown. */
#include <stdio.h>
#include <string.h>

#include "args_private.h"

/* How a format writes each part. Texts are given unescaped. */
typedef struct {
    void (*opening)(const VrProgram *program);
    void (*section)(const char *title);
    void (*command)(const char *title, const char *usage);
    void (*prose)(const char *line);
    void (*literal)(const char *line);
    void (*flag)(const char *spelling, const char *help);
    const char *prose_begins, *literal_begins, *literal_ends, *flags_begin, *closing;
} Format;

static char *replaced(const char *text, const char *const *pairs)
{
    GString *result = g_string_new(text);
    for (; *pairs; pairs += 2)
        g_string_replace(result, pairs[0], pairs[1], 0);
    return g_string_free(result, FALSE);
}

/* Left alone, these characters become typographic ones, which a shell does not take. */
static void roff_line(const char *text)
{
    g_autofree char *escaped =
        replaced(text, (const char *[]){"\\", "\\e", "-", "\\-", "'", "\\(aq", "\"", "\\(dq", "`", "\\(ga",
                                        "~", "\\(ti", "^", "\\(ha", NULL});
    printf("%s%s\n", *escaped == '.' ? "\\&" : "", escaped);
}

static void roff_opening(const VrProgram *program)
{
    g_autofree char *title = g_ascii_strup(program->name, -1);
    printf(".TH %s 1 \"\" \"Varroa " VR_VERSION
           "\" \"Varroa Manual\"\n.nr HY 0\n.nh\n.ad l\n.SH NAME\n%s \\- ",
           title, program->name);
    roff_line(program->summary);
    printf(".SH SYNOPSIS\n.B %s\n.I COMMAND\n.RI [ FLAGS ]\n.SH DESCRIPTION\n", program->name);
    roff_line(program->summary);
}

static void roff_section(const char *title)
{
    g_autofree char *upper = g_ascii_strup(title, -1);
    printf(".SH %s\n", upper);
}

static void roff_bold(const char *request, const char *text)
{
    printf("%s\n.B ", request);
    roff_line(text);
}

static void roff_command(const char *title, const char *usage)
{
    fputs(".SS ", stdout);
    roff_line(title);
    fputs(".B ", stdout);
    roff_line(usage);
}

static void roff_flag(const char *spelling, const char *help)
{
    roff_bold(".TP", spelling);
    roff_line(help);
}

static const Format roff = {
    roff_opening,
    roff_section,
    roff_command,
    roff_line,
    roff_line,
    roff_flag,
    .prose_begins = ".PP\n",
    .literal_begins = ".PP\n.EX\n",
    .literal_ends = ".EE\n",
    .flags_begin = "",
    .closing = ".SH SEE ALSO\n.BR varroa (1),\n.BR varroactl (1)\n",
};

static char *markdown_escaped(const char *text)
{
    return replaced(text, (const char *[]){"\\", "\\\\", "*", "\\*", "<", "\\<", "|", "\\|", "~", "\\~", "`",
                                           "\\`", "$", "\\$", NULL});
}

static void markdown_line(const char *text)
{
    g_autofree char *escaped = markdown_escaped(text);
    puts(escaped);
}

static void markdown_literal(const char *text)
{
    puts(text);
}

static void markdown_opening(const VrProgram *program)
{
    printf("# %s\n\n%s This is the output of `%s manual --markdown`.\n", program->name, program->summary,
           program->name);
}

static void markdown_section(const char *title)
{
    printf("\n## %s\n", title);
}

static void markdown_command(const char *title, const char *usage)
{
    printf("\n### %s\n\n```\n%s\n```\n", title, usage);
}

static void markdown_flag(const char *spelling, const char *help)
{
    g_autofree char *code = replaced(spelling, (const char *[]){"|", "\\|", NULL});
    g_autofree char *meaning = markdown_escaped(help);
    printf("| `%s` | %s |\n", code, meaning);
}

static const Format markdown = {
    markdown_opening,        markdown_section,
    markdown_command,        markdown_line,
    markdown_literal,        markdown_flag,
    .prose_begins = "\n",    .literal_begins = "\n```\n",
    .literal_ends = "```\n", .flags_begin = "\n| Flag | Meaning |\n|---|---|\n",
    .closing = "\n",
};

/* Indented lines are examples or tables, and keep their layout. */
static void print_details(const Format *format, const char *details)
{
    g_auto(GStrv) lines = g_strsplit(details ?: "", "\n", -1);
    for (char **line = lines; *line;) {
        if (g_str_has_prefix(*line, "  ")) {
            fputs(format->literal_begins, stdout);
            for (; *line && g_str_has_prefix(*line, "  "); line++)
                format->literal(*line + 2);
            fputs(format->literal_ends, stdout);
        } else if (**line) {
            fputs(format->prose_begins, stdout);
            for (; *line && **line && !g_str_has_prefix(*line, "  "); line++)
                format->prose(*line);
        } else {
            line++;
        }
    }
}

static void print_flags(const Format *format, const VrFlag *flags)
{
    fputs(flags ? format->flags_begin : "", stdout);
    for (; flags && flags->name; flags++) {
        char letter[] = {'-', flags->letter, ',', ' ', '\0'};
        g_autofree char *spelling =
            g_strconcat(flags->letter ? letter : "", "--", flags->name, " ", flags->value, NULL);
        g_autofree char *help = g_strconcat(flags->help, flags->repeats ? " (repeatable)" : "", NULL);
        format->flag(g_strchomp(spelling), help);
    }
}

static bool print_manual(VrArgs *args, GError **error)
{
    const VrProgram *program = vr_args_program(args);
    const Format *format = vr_args_has(args, "markdown") ? &markdown : &roff;
    format->opening(program);
    print_details(format, program->details);
    if (program->shared_flags)
        format->section("Flags of every command");
    print_flags(format, program->shared_flags);

    format->section("Commands");
    for (const VrCommand *const *command = program->commands; *command; command++) {
        g_autofree char *title = g_strjoin(" ", program->name, (*command)->name, NULL);
        g_autofree char *usage = g_strjoin(" ", title, (*command)->usage, NULL);
        g_autofree char *summary = g_strconcat((*command)->summary, ".", NULL);
        format->command(title, usage);
        print_details(format, summary);
        print_details(format, (*command)->details);
        print_flags(format, (*command)->flags);
    }
    fputs(format->closing, stdout);
    return true;
}

const VrCommand vr_command_manual = {
    .name = "manual",
    .usage = "[--markdown]",
    .summary = "Print the man page, which \"man -l -\" shows",
    .flags = (const VrFlag[]){{"markdown", NULL, "print it as Markdown"}, {0}},
    .run = print_manual,
};
