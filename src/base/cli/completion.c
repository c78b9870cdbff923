/* Shell completion. The scripts know no commands: they ask the program, which answers with the line "files",
 * "directories" or "words", and then a "WORD:DESCRIPTION" line for each word. */
#include <stdio.h>
#include <string.h>

#include "args_private.h"
#include "varroa/base/text.h"

static const char bash_script[] =
    "# bash completion for PROGRAM\n"
    "_PROGRAM() {\n"
    "    local rest=${COMP_LINE:0:COMP_POINT} word typed=() answer\n"
    "    # bash also splits words at = and :, so join what no blank divides.\n"
    "    for word in \"${COMP_WORDS[@]:0:COMP_CWORD+1}\"; do\n"
    "        [[ ${#typed[@]} -gt 0 && $rest != [[:blank:]]* ]] || typed+=('')\n"
    "        rest=${rest#\"${rest%%[![:blank:]]*}\"}\n"
    "        typed[-1]+=${rest:0:${#word}}\n"
    "        rest=${rest:${#word}}\n"
    "    done\n"
    "    mapfile -t answer < <(\"${1/#\\~/$HOME}\" " VR_COMPLETE_WORD " \"${typed[@]:1}\" 2>/dev/null)\n"
    "    COMPREPLY=()\n"
    "    case ${answer[0]-} in\n"
    "    files) compopt -o default ;;\n"
    "    directories) compopt -o dirnames ;;\n"
    "    words) for word in \"${answer[@]:1}\"; do COMPREPLY+=(\"${word%%:*}\"); done ;;\n"
    "    esac\n"
    "}\n"
    "complete -F _PROGRAM PROGRAM\n";

static const char zsh_script[] =
    "#compdef PROGRAM\n"
    "_PROGRAM() {\n"
    "    local program=${(Q)words[1]/#\\~/$HOME}\n"
    "    local -a answer choices\n"
    "    answer=(${(f)\"$($program " VR_COMPLETE_WORD
    " \"${(@)words[2,CURRENT-1]}\" \"$PREFIX\" 2>/dev/null)\"})\n"
    "    choices=(${answer[2,-1]%:})\n"
    "    compset -P '*='\n"
    "    case $answer[1] in\n"
    "    files) _files ;;\n"
    "    directories) _files -/ ;;\n"
    "    *) _describe PROGRAM choices ;;\n"
    "    esac\n"
    "}\n"
    "# From $fpath this file is the function's first call; otherwise it is being sourced.\n"
    "if [[ $funcstack[1] == _PROGRAM ]]; then _PROGRAM \"$@\"; else compdef _PROGRAM PROGRAM; fi\n";

static void offer(const char *word, const char *description, const char *begun)
{
    if (g_str_has_prefix(word, begun))
        printf("%s:%s\n", word, description);
}

static void offer_commands(const VrProgram *program, const char *group, const char *begun)
{
    g_autofree char *prefix = g_strconcat(group, *group ? " " : "", NULL);
    g_autoptr(GHashTable) offered = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    puts("words");
    for (const VrCommand *const *command = program->commands; *command; command++) {
        if (!g_str_has_prefix((*command)->name, prefix))
            continue;
        const char *rest = (*command)->name + strlen(prefix);
        char *word = g_strndup(rest, strcspn(rest, " "));
        if (g_hash_table_add(offered, word))
            offer(word, strchr(rest, ' ') ? "" : (*command)->summary, begun);
    }
}

static void offer_flags(const VrFlag *flags, const char *begun)
{
    /* As in the agent's "-url": one dash will do, if that is how the word began. */
    const char *dashes = begun[1] && begun[1] != '-' ? "-" : "--";
    for (; flags && flags->name; flags++) {
        g_autofree char *word = g_strconcat(dashes, flags->name, NULL);
        offer(word, flags->help, begun);
    }
}

/* "wide, yaml (as stored) or json; by default wide" gives its three words, and other prose gives none. */
static GStrv words_listed_by(const char *help)
{
    g_autoptr(GRegex) asides = g_regex_new(" \\(.*?\\)|;.*", 0, 0, NULL);
    g_autofree char *list = g_regex_replace_literal(asides, help, -1, 0, "", 0, NULL);
    return g_regex_match_simple("^[\\w-]+(, [\\w-]+)*,? or [\\w-]+$", list, 0, 0)
               ? g_regex_split_simple(",? or |, ", list, 0, 0)
               : NULL;
}

static void offer_values(const VrProgram *program, const VrCommand *command, const char *placeholder,
                         const char *help, const char *begun)
{
    if (vr_str_equal(placeholder, "FILE") || (g_str_has_suffix(placeholder, "=FILE") && strchr(begun, '='))) {
        puts("files");
        return;
    }
    if (vr_str_equal(placeholder, "DIR")) {
        puts("directories");
        return;
    }
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_auto(GStrv) listed =
        strchr(placeholder, '|') ? g_strsplit(placeholder, "|", -1) : words_listed_by(help);
    for (char **word = listed; word && *word; word++) {
        if (g_ascii_islower(**word))
            g_strv_builder_add(builder, *word);
    }
    if (program->list_choices)
        program->list_choices(command, placeholder, builder);
    g_auto(GStrv) choices = g_strv_builder_end(builder);
    puts("words");
    for (char **choice = choices; *choice; choice++)
        offer(*choice, "", begun);
}

/* The flag that @word names, if it takes a value. @command may be NULL. */
static const VrFlag *flag_with_value(const VrProgram *program, const VrCommand *command, const char *word)
{
    const char *body = word + strspn(word, "-");
    g_autofree char *name = g_strndup(body, strcspn(body, "="));
    const VrFlag *tables[] = {command ? command->flags : NULL, program->shared_flags};
    for (size_t i = 0; i < G_N_ELEMENTS(tables) && body > word && *name; i++) {
        for (const VrFlag *flag = tables[i]; flag && flag->name; flag++) {
            if (vr_str_equal(flag->name, name) || (!name[1] && name[0] == flag->letter))
                return flag->value ? flag : NULL;
        }
    }
    return NULL;
}

void vr_program_complete(const VrProgram *program, char **typed)
{
    guint count = g_strv_length(typed);
    const char *begun = typed[count - 1];
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    for (guint i = vr_str_equal(typed[0], "help"); i + 1 < count; i++)
        g_ptr_array_add(words, typed[i]);
    g_autofree char *name = NULL;
    bool is_group, has_argument = false;
    const VrCommand *command = vr_program_take_command(program, words, &name, &is_group);

    const VrFlag *flag = NULL;
    for (guint i = 0; i < words->len; i++) {
        const char *word = words->pdata[i];
        if (vr_str_equal(word, "--")) {
            puts("files");
            return;
        }
        has_argument |= !flag && word[0] != '-';
        flag = flag || strchr(word, '=') ? NULL : flag_with_value(program, command, word);
    }
    if (!flag && strchr(begun, '=') && (flag = flag_with_value(program, command, begun)))
        begun = strchr(begun, '=') + 1;

    if (flag) {
        offer_values(program, command, flag->value, flag->help, begun);
    } else if (begun[0] == '-') {
        puts("words");
        offer_flags(command ? command->flags : NULL, begun);
        offer_flags(program->shared_flags, begun);
        offer("--help", "show the usage and flags", begun);
    } else if (!command) {
        offer_commands(program, name, begun);
    } else if (!has_argument && command->most_words > 0 && command->usage) {
        g_autofree char *placeholder = g_strndup(command->usage, strcspn(command->usage, " "));
        offer_values(program, command, placeholder, "", begun);
    }
}

static bool print_script(VrArgs *args, GError **error)
{
    const char *shell = vr_args_word(args, 0);
    if (!vr_str_equal(shell, "bash") && !vr_str_equal(shell, "zsh"))
        return vr_fail(error, VR_ERROR_USAGE, "the shell must be bash or zsh");
    g_autoptr(GString) script = g_string_new(vr_str_equal(shell, "bash") ? bash_script : zsh_script);
    g_string_replace(script, "PROGRAM", vr_args_program(args)->name, 0);
    fputs(script->str, stdout);
    return true;
}

const VrCommand vr_command_completion = {
    .name = "completion",
    .usage = "bash|zsh",
    .summary = "Print a shell's completion script",
    .details =
        "An installed Varroa has these in place already. Otherwise, have ~/.bashrc, or ~/.zshrc after\n"
        "compinit, read the output with: source <(...)",
    .least_words = 1,
    .most_words = 1,
    .run = print_script,
};
