/* The conditions of "when". */
#include <string.h>

#include "declarative.h"
#include "varroa/model/glob.h"

static const char *variable(const VrStepCall *step, const char *name)
{
    return vr_env_get(step->flow, &step->context, name) ?: "";
}

static bool matches_ant(const char *pattern, const char *text, bool minds_case)
{
    g_autofree char *folded = minds_case ? g_strdup(pattern) : g_utf8_strdown(pattern, -1);
    g_autofree char *subject = minds_case ? g_strdup(text) : g_utf8_strdown(text, -1);
    if (!strpbrk(folded, "*?"))
        return vr_str_equal(folded, subject);
    g_autoptr(GString) escaped = g_string_new(folded);
    g_string_replace(escaped, "\\", "\\\\", 0);
    g_string_replace(escaped, "[", "\\[", 0);
    g_autoptr(VrGlob) glob = vr_glob_parse(escaped->str, NULL);
    return glob && vr_glob_matches(glob, subject);
}

static VrValue compare(const VrStepCall *step, const char *otherwise, const char *pattern, const char *text)
{
    const char *comparator = vr_argument_text(step->arguments, "comparator") ?: otherwise;
    if (vr_str_equal(comparator, "REGEXP"))
        return vr_regex_matches(step->groovy, pattern, text);
    return vr_value_boolean(vr_str_equal(comparator, "GLOB")
                                ? matches_ant(pattern, text, vr_json_bool(step->arguments, "caseSensitive"))
                                : vr_str_equal(pattern, text));
}

static VrValue test_branch(VrStepCall *step)
{
    const char *pattern = vr_json_text(step->arguments, "pattern"), *branch = variable(step, "BRANCH_NAME");
    branch = *branch ? branch : variable(step, "GIT_LOCAL_BRANCH");
    if (!*branch)
        vr_say(step->flow,
               "This run builds no branch. To have it count as one, start it with --env BRANCH_NAME=NAME");
    return *pattern && *branch ? compare(step, "GLOB", pattern, branch)
                               : vr_value_boolean(!*pattern && !*branch);
}

static VrValue test_tag(VrStepCall *step)
{
    const char *pattern = vr_json_text(step->arguments, "pattern"), *tag = variable(step, "TAG_NAME");
    return *pattern && *tag ? compare(step, "GLOB", pattern, tag) : vr_value_boolean(*tag != '\0');
}

static VrValue test_change_request(VrStepCall *step)
{
    static const char *const fields[][2] = {
        {"id", "CHANGE_ID"},
        {"target", "CHANGE_TARGET"},
        {"branch", "CHANGE_BRANCH"},
        {"fork", "CHANGE_FORK"},
        {"url", "CHANGE_URL"},
        {"title", "CHANGE_TITLE"},
        {"author", "CHANGE_AUTHOR"},
        {"authorDisplayName", "CHANGE_AUTHOR_DISPLAY_NAME"},
        {"authorEmail", "CHANGE_AUTHOR_EMAIL"},
    };
    bool holds = *variable(step, "CHANGE_ID");
    for (size_t i = 0; i < G_N_ELEMENTS(fields) && holds; i++) {
        const char *pattern = vr_argument_text(step->arguments, fields[i][0]);
        holds = !pattern || vr_try(compare(step, "EQUALS", pattern, variable(step, fields[i][1]))).boolean;
    }
    return vr_value_boolean(holds);
}

static VrValue test_environment(VrStepCall *step)
{
    const char *actual = variable(step, vr_json_text(step->arguments, "name"));
    const char *wanted = vr_json_text(step->arguments, "value");
    g_autofree char *folded_actual = g_utf8_strdown(actual, -1), *folded_wanted = g_utf8_strdown(wanted, -1);
    return vr_value_boolean(vr_json_bool(step->arguments, "ignoreCase")
                                ? vr_str_equal(folded_actual, folded_wanted)
                                : vr_str_equal(actual, wanted));
}

static VrValue test_equals(VrStepCall *step)
{
    return vr_value_boolean(
        vr_value_equal(step->groovy, vr_step_value(step, "expected"), vr_step_value(step, "actual")));
}

static VrValue test_triggered_by(VrStepCall *step)
{
    const char *cause = vr_json_str(step->flow->start, "cause") ?: "UserIdCause";
    const char *wanted = vr_json_text(step->arguments, "cause"),
               *detail = vr_argument_text(step->arguments, "detail");
    bool is_other_user = detail && vr_str_equal(cause, "UserIdCause") &&
                         !vr_str_equal(detail, vr_json_str(step->flow->start, "user"));
    return vr_value_boolean(!g_ascii_strncasecmp(cause, wanted, strlen(wanted)) && !is_other_user);
}

/* Varroa does not restart a run from a stage. */
static VrValue test_restarted(VrStepCall *step)
{
    return vr_value_boolean(false);
}

static VrValue any_change(VrStepCall *step, VrValue (*matches)(VrStepCall *step, VrValue change))
{
    VrValue changes = vr_try(step->flow->changes);
    if (!vr_list_size(changes))
        vr_say(step->flow, "Warning, empty changelog. %s",
               vr_history_is_empty(step->flow) ? "Probably because this is the first build."
                                               : "Have you run checkout?");
    for (size_t i = 0; i < vr_list_size(changes); i++) {
        if (vr_try(matches(step, vr_list_at(step->groovy, changes, i))).boolean)
            return vr_value_boolean(true);
    }
    return vr_value_boolean(false);
}

static VrValue touches_path(VrStepCall *step, VrValue change)
{
    VrValue paths = vr_map_get(change, "paths");
    for (size_t i = 0; i < vr_list_size(paths); i++) {
        const char *path =
            vr_value_text(step->groovy, vr_map_get(vr_list_at(step->groovy, paths, i), "path"));
        if (vr_try(compare(step, "GLOB", vr_json_text(step->arguments, "pattern"), path)).boolean)
            return vr_value_boolean(true);
    }
    return vr_value_boolean(false);
}

static VrValue has_message(VrStepCall *step, VrValue change)
{
    const char *pattern = vr_json_text(step->arguments, "pattern");
    g_autofree char *message =
        g_strchomp(g_strdup(vr_value_text(step->groovy, vr_map_get(change, "message"))));
    g_autofree char *title = g_strndup(message, strcspn(message, "\r\n"));
    g_autofree char *anywhere = g_strdup_printf("(?ms)^[^\\r\\n]*?%s[^\\r\\n]*?$", pattern);
    VrValue in_title = vr_try(vr_regex_matches(step->groovy, pattern, title));
    return in_title.boolean ? in_title : vr_regex_matches(step->groovy, anywhere, message);
}

static VrValue test_changeset(VrStepCall *step)
{
    return any_change(step, touches_path);
}

static VrValue test_changelog(VrStepCall *step)
{
    return any_change(step, has_message);
}

static VrValue test(const VrLevel *level, const VrSyntax *call);

/* Whether any condition in @block gives @wanted. */
static VrValue any_gives(const VrLevel *level, const VrSyntax *block, bool wanted)
{
    for (unsigned i = 0; i < block->count; i++) {
        const VrSyntax *call = block->children[i];
        if (vr_symbol_find("when", call->text) && vr_try(test(level, call)).boolean == wanted)
            return vr_value_boolean(true);
    }
    return vr_value_boolean(false);
}

static VrValue test(const VrLevel *level, const VrSyntax *call)
{
    VrFlow *flow = level->flow;
    const VrSyntax *block = vr_statements_of(call);
    if (vr_str_equal(call->text, "expression"))
        return vr_value_boolean(
            vr_value_truth(vr_try(vr_groovy_evaluate(flow->groovy, level->scope, block))));
    if (vr_str_equal(call->text, "allOf"))
        return vr_value_boolean(!vr_try(any_gives(level, block, false)).boolean);
    if (block)
        return any_gives(level, block, vr_str_equal(call->text, "anyOf"));

    const VrSymbol *symbol = vr_symbol_find("when", call->text);
    VrValue given =
        call->count ? vr_try(vr_groovy_evaluate(flow->groovy, level->scope, call->children[0])) : VR_NULL;
    json_auto_t *arguments = NULL;
    vr_try(vr_arguments_convert(flow, call->text, &given, call->count, &arguments));
    vr_try(vr_arguments_bind(flow, symbol, arguments));
    VrInvocation invocation = {call->text, &given, call->count, call};
    return symbol->run(&(VrStepCall){flow, flow->groovy, arguments, call->text, &invocation,
                                     .context = flow->branch->context});
}

VrValue vr_when_holds(const VrLevel *level)
{
    return vr_value_boolean(!vr_try(any_gives(level, vr_section_block(level->block, "when"), false)).boolean);
}

#define COMPARATOR " comparator=GLOB|REGEXP|EQUALS"

static const VrSymbol conditions[] = {
    {"expression", "", VR_TAKES_BODY},
    {"not", "", VR_TAKES_BODY},
    {"allOf", "", VR_TAKES_BODY},
    {"anyOf", "", VR_TAKES_BODY},
    {"branch", "pattern!:text-or-null" COMPARATOR, 0, test_branch},
    {"tag", "pattern" COMPARATOR, 0, test_tag},
    {"buildingTag", "", 0, test_tag},
    {"changeRequest", "id target branch fork url title author authorDisplayName authorEmail" COMPARATOR, 0,
     test_change_request},
    {"environment", "name! value!:text-or-null ignoreCase:bool", 0, test_environment},
    {"equals", "expected!:any actual!:any", 0, test_equals},
    {"triggeredBy", "cause! detail", 0, test_triggered_by},
    {"isRestartedRun", "", 0, test_restarted},
    {"changeset", "pattern! caseSensitive:bool" COMPARATOR, 0, test_changeset},
    {"changelog", "pattern!", 0, test_changelog},
    {0},
};

const VrFamily vr_when_symbols[] = {{"when", "condition", conditions, .is_directive = true}, {0}};
