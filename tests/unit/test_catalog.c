/* Every row of the tables of steps, options, triggers and their like. */
#include <criterion/criterion.h>
#include <string.h>

#include "jenkinsfile/symbol.h"
#include "varroa/groovy/diagnostic.h"

static unsigned for_each_symbol(unsigned (*check)(const VrSymbol *symbol))
{
    unsigned checked = 0;
    g_autoptr(GList) families = vr_family_names();
    for (const GList *family = families; family; family = family->next) {
        for (const char *const *name = vr_symbol_names(family->data); *name; name++)
            checked += check(vr_symbol_find(family->data, *name));
    }
    return checked;
}

/* Binds twice, as a file that uses it twice would. */
static void expect_one_note(const VrSymbol *symbol, const char *argument, const char *reason)
{
    const char *name = argument ?: symbol->name;
    cr_expect(strchr(reason, ' '), "%s of %s is ignored without a reason", name, symbol->name);
    g_autoptr(GPtrArray) diagnostics = vr_diagnostics_new();
    for (unsigned line = 1; line <= 2; line++) {
        json_auto_t *arguments = argument ? json_pack("{ss}", argument, "x") : json_object();
        /* Without the first argument, the others could be taken for its map. */
        const VrParameter *first = vr_symbol_parameters(symbol);
        if (first->required)
            json_object_set_new(arguments, first->name, json_null());
        VrBinder binder = {.diagnostics = diagnostics, .at = {line, 1}, .notes_ignored = true};
        vr_symbol_bind(symbol, arguments, &binder);
    }
    unsigned notes = 0;
    for (guint i = 0; i < diagnostics->len; i++) {
        const VrDiagnostic *each = diagnostics->pdata[i];
        notes += each->severity == VR_SEVERITY_WARNING && strstr(each->message, name) &&
                 g_str_has_suffix(each->message, reason);
    }
    cr_expect_eq(notes, 1, "%s of %s has %u notes", name, symbol->name, notes);
}

static unsigned check_ignored(const VrSymbol *symbol)
{
    unsigned entries = 0;
    if (symbol->ignored) {
        expect_one_note(symbol, NULL, symbol->ignored);
        entries++;
    }
    for (const VrParameter *parameter = vr_symbol_parameters(symbol); parameter->name; parameter++) {
        cr_expect(symbol->ignored || !vr_str_equal(parameter->name, "*"),
                  "%s has an effect, so it must name each argument that it takes", symbol->name);
        if (parameter->ignored) {
            expect_one_note(symbol, parameter->name, parameter->ignored);
            entries++;
        }
    }
    return entries;
}

Test(catalog, whatever_is_ignored_has_a_reason_which_is_said_once)
{
    cr_expect_gt(for_each_symbol(check_ignored), 0);
}

static unsigned check_names(const VrSymbol *symbol)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    for (const VrParameter *parameter = vr_symbol_parameters(symbol); parameter->name; parameter++)
        cr_expect(g_hash_table_add(names, (char *)parameter->name), "%s has %s twice", symbol->name,
                  parameter->name);
    return g_hash_table_size(names);
}

Test(catalog, no_argument_is_both_taken_and_ignored)
{
    cr_expect_gt(for_each_symbol(check_names), 0);
}

Test(catalog, the_reference_makes_no_plural_of_a_plural)
{
    g_autoptr(GList) families = vr_family_names();
    for (const GList *family = families; family; family = family->next) {
        const char *noun = vr_family_noun(family->data);
        g_autofree char *head = g_strndup(noun, (size_t)((strstr(noun, " of ") ?: strchr(noun, 0)) - noun));
        cr_expect_not(g_regex_match_simple("[^su]s$", head, 0, 0), "\"%s\" must be singular", noun);
    }
    g_autofree char *reference = vr_symbols_markdown();
    cr_expect_not(g_regex_match_simple("^### .*ss$", reference, G_REGEX_MULTILINE, 0));
}
