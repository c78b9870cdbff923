/* The shape of `pipeline { }`: which sections may stand where, and what is in each. */
#include "declarative.h"
#include "jenkinsfile/inspect.h"

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define DIRECTIVES "agent", "environment", "options", "tools", "post", "stages"

/* Where a block of sections is. */
typedef struct {
    VrInspection *inspection;
    bool in_stage, in_parallel;
} Place;

const VrSyntax *vr_inspect_block(VrInspection *inspection, const VrSyntax *section)
{
    const VrSyntax *block = section->count == 1 ? vr_statements_of(section) : NULL;
    if (!block)
        vr_inspect_refuse(inspection, section, NULL, "\"%s\" needs a block, and nothing else: %s { ... }",
                          section->text, section->text);
    else if (!block->count)
        vr_inspect_refuse(inspection, section, "fill it in, or remove it", "\"%s\" is empty", section->text);
    return block && block->count ? block : NULL;
}

void vr_inspect_flag(VrInspection *inspection, const VrSyntax *call)
{
    if (call->count != 1 || call->children[0]->kind != VR_SYNTAX_BOOLEAN)
        vr_inspect_refuse(inspection, call, NULL, "\"%s\" must be followed by true or false", call->text);
}

bool vr_inspect_identifier(VrInspection *inspection, const VrSyntax *node, const char *name)
{
    bool good = name && *name && !g_ascii_isdigit(*name);
    for (const char *at = name; good && *at; at = g_utf8_next_char(at))
        good = *at == '_' || g_unichar_isalnum(g_utf8_get_char(at));
    if (!good)
        vr_inspect_refuse(inspection, node, "use letters, digits and _, and do not start with a digit",
                          "this is not a valid name for a variable");
    return good;
}

/* False for a name that is in @seen already. */
static bool is_first(VrInspection *inspection, GHashTable *seen, const VrSyntax *node, const char *noun,
                     const char *name)
{
    if (g_hash_table_add(seen, (char *)name))
        return true;
    vr_inspect_refuse(inspection, node, NULL, "the %s \"%s\" is given twice", noun, name);
    return false;
}

/* Refuses each statement of @block that is not a call of one of @names, and repeats unless @may_repeat. */
static bool check_names(VrInspection *inspection, const VrSyntax *block, const char *owner,
                        const char *const *names, bool may_repeat)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    bool good = true;
    for (unsigned i = 0; i < block->count; i++) {
        const VrSyntax *line = block->children[i];
        if (line->kind == VR_SYNTAX_CALL && g_strv_contains(names, line->text)) {
            good &= may_repeat || is_first(inspection, seen, line, "section", line->text);
            continue;
        }
        g_autofree char *all = g_strjoinv(", ", (char **)names),
                        *listing = g_strconcat("it may have: ", all, NULL);
        bool is_step = line->kind == VR_SYNTAX_CALL && vr_symbol_find(VR_STEPS, line->text) &&
                       g_strv_contains(names, "steps");
        g_autofree char *advice =
            is_step ? g_strdup("put steps inside steps { }")
                    : vr_diagnostic_suggest(line->kind == VR_SYNTAX_CALL ? line->text : "", names, listing);
        if (line->kind == VR_SYNTAX_CALL)
            vr_inspect_refuse(inspection, line, advice, "\"%s\" cannot stand directly in \"%s\"", line->text,
                              owner);
        else
            vr_inspect_refuse(inspection, line,
                              line->kind == VR_SYNTAX_METHOD && g_strv_contains(names, line->text)
                                  ? "put it on a line of its own"
                                  : advice,
                              "this is not a complete section of \"%s\"", owner);
        good = false;
    }
    return good;
}

static bool need_section(VrInspection *inspection, const VrSyntax *owner, const char *name)
{
    const VrSyntax *section = vr_section(vr_statements_of(owner), name);
    if (!section)
        vr_inspect_refuse(inspection, owner, vr_str_equal(name, "agent") ? "add: agent any" : NULL,
                          "\"%s\" lacks \"%s\"", owner->text, name);
    return section != NULL;
}

static void check_agent(VrInspection *inspection, const VrSyntax *section)
{
    const VrSyntax *block = section->count == 1 ? vr_statements_of(section) : NULL;
    const char *word = section->count == 1 ? vr_literal_name(section->children[0]) : NULL;
    if (vr_str_equal(word, "any") || vr_str_equal(word, "none"))
        return;
    const VrSyntax *type = block && block->count == 1 ? block->children[0] : NULL;
    if (!type || type->kind != VR_SYNTAX_CALL || !type->count) {
        vr_inspect_refuse(inspection, section, "write: agent any, agent none, or agent { label 'linux' }",
                          "\"agent\" must name one type of agent");
        return;
    }
    const VrSymbol *symbol = vr_symbol_find("agent", type->text);
    if (vr_syntax_is_call(type, "any"))
        vr_diagnostics_add(inspection->diagnostics, VR_SEVERITY_WARNING, type->at, "write: agent any",
                           "what follows \"any\" has no effect");
    else if (!symbol)
        vr_inspect_refuse_name(inspection, type, "agent type", vr_symbol_names("agent"));
    else if (type->count == 1 && vr_statements_of(type))
        json_decref(vr_inspect_settings(inspection, symbol, type->children[0]));
    else if (!vr_declarative_agent_is_bare(type))
        json_decref(vr_inspect_option(inspection, symbol, type));
}

static void refuse_option(VrInspection *inspection, const VrSyntax *line)
{
    if (vr_option_find(line->text, false)) {
        vr_inspect_refuse(inspection, line, "move it to the pipeline's options",
                          "a stage cannot have the option \"%s\"", line->text);
        return;
    }
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const char *const *family = NAMES(VR_STEPS, "option", "property"); *family; family++) {
        for (const char *const *name = vr_symbol_names(*family); *name; name++) {
            if (vr_option_find(*name, false))
                g_ptr_array_add(names, (char *)*name);
        }
    }
    g_ptr_array_add(names, NULL);
    vr_inspect_refuse_name(inspection, line, "option", (const char *const *)names->pdata);
}

/* A section whose lines are symbols of @family. Gives those that are right, bound. Caller owns. */
static json_t *check_list(const Place *place, const VrSyntax *section, const char *family)
{
    VrInspection *inspection = place->inspection;
    const VrSyntax *block = vr_inspect_block(inspection, section);
    bool is_options = vr_str_equal(family, "option"), may_repeat = vr_str_equal(family, "parameter") ||
                                                                   vr_str_equal(family, "tool") ||
                                                                   vr_str_equal(family, "library");
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    json_t *list = json_array();
    for (unsigned i = 0; block && i < block->count; i++) {
        const VrSyntax *line = block->children[i];
        if (line->kind != VR_SYNTAX_CALL) {
            vr_inspect_refuse(inspection, line, "write a name and its arguments, as in: name(key: value)",
                              "this cannot stand in \"%s\"", section->text);
            continue;
        }
        const VrSymbol *symbol =
            is_options ? vr_option_find(line->text, place->in_stage) : vr_symbol_find(family, line->text);
        if (!symbol && is_options && !vr_option_find(line->text, false) &&
            !vr_symbol_find(VR_STEPS, line->text) && vr_inspect_may_be_library(inspection, line->text))
            vr_check_node(inspection->check, line);
        else if (!symbol && is_options)
            refuse_option(inspection, line);
        else if (!symbol)
            vr_inspect_refuse_name(inspection, line, vr_family_noun(family), vr_symbol_names(family));
        if (!symbol || (!may_repeat && !is_first(inspection, seen, line, family, line->text)))
            continue;
        json_t *bound = vr_inspect_option(inspection, symbol, line);
        if (bound)
            vr_json_put_str(bound, VR_SYMBOL, symbol->name);
        json_array_append_new(list, bound);
    }
    return list;
}

static void check_input(const Place *place, const VrSyntax *section)
{
    VrInspection *inspection = place->inspection;
    const VrSyntax *block = vr_inspect_block(inspection, section);
    if (!block || !check_names(inspection, block, "input",
                               NAMES("message", "id", "ok", "submitter", "submitterParameter",
                                     "excludeStarter", "parameters"),
                               false))
        return;
    need_section(inspection, section, "message");
    for (unsigned i = 0; i < block->count; i++) {
        const VrSyntax *line = block->children[i];
        if (vr_syntax_is_call(line, "parameters"))
            json_decref(check_list(place, line, "parameter"));
        else if (line->count != 1 || vr_statements_of(line))
            vr_inspect_refuse(inspection, line, NULL, "\"%s\" takes one value", line->text);
        else
            vr_check_node(inspection->check, line->children[0]);
    }
}

static bool check_values(VrInspection *inspection, const VrSyntax *values)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    bool good = values->count > 0;
    if (!good)
        vr_inspect_refuse(inspection, values, NULL, "\"%s\" needs at least one value", values->text);
    for (unsigned i = 0; i < values->count; i++) {
        const VrSyntax *value = values->children[i];
        bool is_plain = value->kind == VR_SYNTAX_STRING || value->kind == VR_SYNTAX_NUMBER ||
                        value->kind == VR_SYNTAX_BOOLEAN;
        if (!is_plain)
            vr_inspect_refuse(inspection, value, NULL, "an axis's values must be written out, not computed");
        good &= is_plain && is_first(inspection, seen, value, "value", value->text);
    }
    return good;
}

static bool check_axis(VrInspection *inspection, const VrSyntax *axis, bool excludes, GHashTable *seen)
{
    const VrSyntax *block = vr_inspect_block(inspection, axis);
    if (!block ||
        !check_names(inspection, block, "axis",
                     excludes ? NAMES("name", "values", "notValues") : NAMES("name", "values"), false) ||
        !need_section(inspection, axis, "name"))
        return false;
    const VrSyntax *name = vr_section(block, "name"), *negated = vr_section(block, "notValues");
    const char *text = name->count == 1 ? vr_literal_name(name->children[0]) : NULL;
    if (negated && vr_section(block, "values")) {
        vr_inspect_refuse(inspection, negated, NULL, "an axis has \"values\" or \"notValues\", not both");
        return false;
    }
    return vr_inspect_identifier(inspection, name, text) && is_first(inspection, seen, name, "axis", text) &&
           (negated || need_section(inspection, axis, "values")) &&
           check_values(inspection, negated ?: vr_section(block, "values"));
}

/* "axes", or one "exclude". */
static bool check_axes(VrInspection *inspection, const VrSyntax *section)
{
    const VrSyntax *block = vr_inspect_block(inspection, section);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    if (!block || !check_names(inspection, block, section->text, NAMES("axis"), true))
        return false;
    bool good = true;
    for (unsigned i = 0; i < block->count; i++)
        good &= check_axis(inspection, block->children[i], vr_syntax_is_call(section, "exclude"), seen);
    return good;
}

static bool check_excludes(VrInspection *inspection, const VrSyntax *section)
{
    const VrSyntax *block = vr_inspect_block(inspection, section);
    bool good = block && check_names(inspection, block, "excludes", NAMES("exclude"), true);
    for (unsigned i = 0; good && i < block->count; i++)
        good = check_axes(inspection, block->children[i]);
    return good;
}

/* A slip in its name or in all of its values would exclude the whole of an axis. */
static bool check_not_values(VrInspection *inspection, const VrSyntax *axis, const VrSyntax *axes)
{
    const VrSyntax *kept = vr_section(axis, "notValues");
    const char *name = vr_literal_name(vr_section(axis, "name")->children[0]);
    for (unsigned i = 0; kept && i < axes->count; i++) {
        const VrSyntax *declared = vr_statements_of(axes->children[i]),
                       *values = vr_section(declared, "values");
        if (!vr_str_equal(name, vr_literal_name(vr_section(declared, "name")->children[0])))
            continue;
        for (unsigned j = 0; j < values->count; j++) {
            if (vr_matrix_lists(kept, values->children[j]->text))
                return true;
        }
    }
    if (kept)
        vr_inspect_refuse(inspection, kept, "correct the name or the values",
                          "the matrix has no axis %s with any of these values, so this spares no cell", name);
    return !kept;
}

static bool check_all_not_values(VrInspection *inspection, const VrSyntax *matrix)
{
    const VrSyntax *excludes = vr_section_block(matrix, "excludes");
    bool good = true;
    for (unsigned i = 0; excludes && i < excludes->count; i++) {
        const VrSyntax *axes = vr_statements_of(excludes->children[i]);
        for (unsigned j = 0; good && j < axes->count; j++)
            good = check_not_values(inspection, vr_statements_of(axes->children[j]),
                                    vr_section_block(matrix, "axes"));
    }
    return good;
}

static bool check_sections(const Place *place, const VrSyntax *owner, const VrSyntax *block,
                           const char *const *names);

static void check_matrix(const Place *place, const VrSyntax *section)
{
    VrInspection *inspection = place->inspection;
    const VrSyntax *block = vr_inspect_block(inspection, section), *excludes = vr_section(block, "excludes");
    if (!block)
        return;
    if (!check_sections(&(Place){inspection, true, true}, section, block,
                        NAMES(DIRECTIVES, "when", "input", "axes", "excludes")))
        return;
    need_section(inspection, section, "stages");
    bool has_axes =
        need_section(inspection, section, "axes") && check_axes(inspection, vr_section(block, "axes"));
    if ((excludes && !check_excludes(inspection, excludes)) || !has_axes)
        return;
    json_auto_t *cells = vr_matrix_cells(block);
    if (!cells)
        vr_inspect_refuse(inspection, section, NULL, "a matrix may have at most %d axes and %d cells",
                          VR_MATRIX_MAX_AXES, VR_MATRIX_MAX_CELLS);
    else if (check_all_not_values(inspection, block) && !json_array_size(cells))
        vr_inspect_refuse(inspection, excludes ?: section, "remove an exclude, or the stage",
                          "every cell of the matrix is excluded");
}

static void check_stage(const Place *place, const VrSyntax *stage, const char *name)
{
    VrInspection *inspection = place->inspection;
    const VrSyntax *block = vr_statements_of(stage);
    const VrSyntax *together = vr_section(block, "parallel") ?: vr_section(block, "matrix");
    bool is_clear = check_sections(
        place, stage, block, NAMES(DIRECTIVES, "when", "input", "steps", "parallel", "matrix", "failFast"));

    unsigned contents = 0;
    for (const char *const *kind = NAMES("steps", "stages", "parallel", "matrix"); *kind; kind++)
        contents += vr_section(block, *kind) != NULL;
    if (contents > 1 || (!contents && is_clear))
        vr_inspect_refuse(inspection, stage, NULL,
                          "the stage \"%s\" must have exactly one of steps, stages, parallel and matrix",
                          name);
    if (together && place->in_parallel)
        vr_inspect_refuse(inspection, together, "use the parallel step in a script block",
                          "\"%s\" cannot be inside another parallel or matrix", together->text);
    for (const char *const *kind = NAMES("agent", "tools"); together && *kind; kind++) {
        if (vr_section(block, *kind))
            vr_inspect_refuse(inspection, vr_section(block, *kind),
                              "move it inside, or to a stage around this one",
                              "a stage with \"%s\" cannot have \"%s\"", together->text, *kind);
    }
}

static void check_stages(const Place *place, const VrSyntax *section)
{
    VrInspection *inspection = place->inspection;
    const VrSyntax *block = vr_inspect_block(inspection, section);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    Place inside = {inspection, true, place->in_parallel || vr_syntax_is_call(section, "parallel")};
    if (block)
        check_names(inspection, block, section->text, NAMES("stage"), true);
    for (unsigned i = 0; block && i < block->count; i++) {
        const VrSyntax *stage = block->children[i];
        if (!vr_syntax_is_call(stage, "stage"))
            continue;
        const char *name =
            stage->count == 2 && vr_statements_of(stage) ? vr_literal_name(stage->children[0]) : NULL;
        if (!name) {
            vr_inspect_refuse(inspection, stage, "write: stage('Name') { ... }",
                              "a stage needs a name that is written out, and a block");
            continue;
        }
        is_first(inspection, seen, stage, "stage name", name);
        check_stage(&inside, stage, name);
    }
}

static void check_section(const Place *place, const VrSyntax *section)
{
    VrInspection *inspection = place->inspection;
    const char *name = section->text;
    if (vr_str_equal(name, "agent"))
        check_agent(inspection, section);
    else if (vr_str_equal(name, "environment"))
        vr_inspect_environment(inspection, section);
    else if (vr_str_equal(name, "options"))
        json_decref(check_list(place, section, "option"));
    else if (vr_str_equal(name, "tools"))
        json_decref(check_list(place, section, "tool"));
    else if (vr_str_equal(name, "triggers"))
        json_decref(check_list(place, section, "trigger"));
    else if (vr_str_equal(name, "post"))
        vr_inspect_post(inspection, section);
    else if (vr_str_equal(name, "when"))
        vr_inspect_when(inspection, section);
    else if (vr_str_equal(name, "input"))
        check_input(place, section);
    else if (vr_str_equal(name, "steps"))
        vr_inspect_steps(inspection, section, !place->in_parallel);
    else if (vr_str_equal(name, "stages") || vr_str_equal(name, "parallel"))
        check_stages(place, section);
    else if (vr_str_equal(name, "matrix"))
        check_matrix(place, section);
    else if (vr_str_equal(name, "failFast"))
        vr_inspect_flag(inspection, section);
    else if (vr_str_equal(name, "libraries"))
        json_decref(check_list(place, section, "library"));
}

/* False if a line is no section, so that one may only seem to be missing. */
static bool check_sections(const Place *place, const VrSyntax *owner, const VrSyntax *block,
                           const char *const *names)
{
    bool is_clear = check_names(place->inspection, block, owner->text, names, false);
    for (unsigned i = 0; i < block->count; i++) {
        if (block->children[i]->kind == VR_SYNTAX_CALL && g_strv_contains(names, block->children[i]->text))
            check_section(place, block->children[i]);
    }
    return is_clear;
}

void vr_inspect_pipeline(VrInspection *inspection, const VrSyntax *call)
{
    const VrSyntax *block = vr_inspect_block(inspection, call);
    const Place place = {inspection};
    if (!block)
        return;
    if (check_sections(&place, call, block, NAMES(DIRECTIVES, "parameters", "triggers", "libraries"))) {
        need_section(inspection, call, "agent");
        need_section(inspection, call, "stages");
    }
    if (vr_section(block, "parameters")) {
        json_auto_t *parameters = check_list(&place, vr_section(block, "parameters"), "parameter");
        vr_inspect_parameters(inspection, parameters);
    }
}
