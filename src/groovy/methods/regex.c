#include "tables.h"

static VrValue add_group(Buffer *out, const Matcher *matcher, const char **at)
{
    int group = -1;
    const char *end = **at == '{' ? strchr(*at, '}') : NULL;
    if (end) {
        g_autofree char *name = g_strndup(*at + 1, end - *at - 1);
        group = vr_pattern_group(matcher->pattern, name);
        *at = end + 1;
    } else if (g_ascii_isdigit(**at)) {
        group = *(*at)++ - '0';
        while (g_ascii_isdigit(**at) && group * 10 + (**at - '0') <= (int)matcher->pattern->groups)
            group = group * 10 + (*(*at)++ - '0');
    }
    if (group < 0)
        return vr_throw(out->groovy, "IllegalArgumentException", "Illegal group reference");
    if (group > (int)matcher->pattern->groups)
        return vr_throw(out->groovy, "IndexOutOfBoundsException", "No group %d", group);
    VrValue text = vr_matcher_group(matcher, group);
    if (!is_null(text))
        vr_buffer_add_value(out, text);
    return VR_NULL;
}

static VrValue add_replacement(Buffer *out, const Matcher *matcher, VrValue replacement)
{
    VrGroovy *groovy = out->groovy;
    if (replacement.kind == VR_VALUE_CLOSURE) {
        const VrSyntax *syntax = vr_closure_syntax(replacement),
                       *parameters = syntax ? syntax->children[0] : NULL;
        VrValue groups = vr_matcher_groups(matcher);
        if (parameters && parameters->count == 1 &&
            g_str_has_suffix(parameters->children[0]->type ?: "", "[]") && groups.kind == VR_VALUE_LIST)
            groups = as_type(groups, TYPE_ARRAY);
        vr_buffer_add_value(out, TRY(vr_closure_apply(groovy, replacement, groups)));
        return VR_NULL;
    }
    Text text = vr_text_of(groovy, replacement);
    for (const char *at = text.bytes, *end = at + text.length; at < end && vr_groovy_spend(groovy, 1);) {
        if (*at == '$') {
            at++;
            TRY(add_group(out, matcher, &at));
            continue;
        }
        at += *at == '\\';
        if (at == end)
            return vr_throw(groovy, "IllegalArgumentException", "character to be escaped is missing");
        size_t plain = 1 + strcspn(at + 1, "$\\");
        vr_buffer_add(out, at, plain);
        at += plain;
    }
    return VR_NULL;
}

static VrValue replace_matches(VrGroovy *groovy, Matcher *matcher, VrValue replacement, bool all)
{
    Text text = vr_text_of(groovy, matcher->subject);
    Buffer out = {groovy};
    size_t copied = 0;
    for (matcher->next = 0; vr_matcher_run(matcher, MATCH_NEXT);) {
        vr_buffer_add(&out, text.bytes + copied, matcher->offsets[0] - copied);
        copied = matcher->offsets[1];
        TRY(add_replacement(&out, matcher, replacement));
        if (!all)
            break;
    }
    vr_buffer_add(&out, text.bytes + copied, text.length - copied);
    return vr_buffer_finish(&out);
}

static VrValue string_replace(VrGroovy *groovy, const Call *call)
{
    return replace_matches(groovy, TRY(vr_matcher_new(groovy, call->at[0], call->self)).pointer, call->at[1],
                           call->variant);
}

static VrValue string_matches(VrGroovy *groovy, const Call *call)
{
    return vr_operate(groovy, "==~", call->self, call->at[0]);
}

static VrValue split(VrGroovy *groovy, VrValue pattern, VrValue string, int64_t limit)
{
    Matcher *matcher = TRY(vr_matcher_new(groovy, pattern, string)).pointer;
    Text text = vr_text_of(groovy, string);
    VrValue parts = vr_list_of(groovy, TYPE_ARRAY, NULL, 0);
    size_t from = 0;
    while ((limit <= 0 || (int64_t)vr_list_size(parts) < limit - 1) && vr_matcher_run(matcher, MATCH_NEXT)) {
        if (matcher->offsets[1] > 0)
            vr_list_add(groovy, parts,
                        vr_value_string_sized(groovy, text.bytes + from, matcher->offsets[0] - from));
        from = matcher->offsets[1];
    }
    vr_list_add(groovy, parts, vr_value_string_sized(groovy, text.bytes + from, text.length - from));
    for (List *list = parts.pointer;
         limit == 0 && from && list->count && !vr_string_units(list->items[list->count - 1]);)
        list->count--;
    return parts;
}

static VrValue string_split(VrGroovy *groovy, const Call *call)
{
    return split(groovy, call->at[0], call->self, call->at[1].integer);
}

static VrValue match_or_answer(VrGroovy *groovy, const Matcher *matcher, VrValue closure)
{
    return is_null(closure) ? vr_matcher_group(matcher, 0)
                            : vr_closure_apply(groovy, closure, vr_matcher_groups(matcher));
}

static VrValue string_find(VrGroovy *groovy, const Call *call)
{
    Matcher *matcher = TRY(vr_matcher_new(groovy, call->at[0], call->self)).pointer;
    return vr_matcher_run(matcher, MATCH_NEXT) ? match_or_answer(groovy, matcher, call->at[1]) : VR_NULL;
}

/* With the variant, it is eachMatch(). */
static VrValue string_find_all(VrGroovy *groovy, const Call *call)
{
    Matcher *matcher = TRY(vr_matcher_new(groovy, call->at[0], call->self)).pointer;
    VrValue found = vr_list_new(groovy);
    while (vr_matcher_run(matcher, MATCH_NEXT))
        vr_list_add(groovy, found, TRY(match_or_answer(groovy, matcher, call->at[1])));
    return call->variant ? call->self : found;
}

const Method vr_string_regex_methods[] = {
    {"replaceAll", "ps", string_replace, true},
    {"replaceAll", "pc", string_replace, true},
    {"replaceFirst", "ps", string_replace},
    {"replaceFirst", "pc", string_replace},
    {"matches", "p", string_matches},
    {"split", "p|i", string_split},
    {"find", "p|c", string_find},
    {"findAll", "p|c", string_find_all},
    {"eachMatch", "pc", string_find_all, true},
    {NULL},
};

static VrValue pattern_matcher(VrGroovy *groovy, const Call *call)
{
    return vr_matcher_new(groovy, call->self, call->at[0]);
}

static VrValue pattern_source(VrGroovy *groovy, const Call *call)
{
    return ((const Pattern *)call->self.pointer)->source;
}

static VrValue pattern_split(VrGroovy *groovy, const Call *call)
{
    return split(groovy, call->self, call->at[0], call->at[1].integer);
}

const Method vr_pattern_methods[] = {{"matcher", "s", pattern_matcher},
                                     {"pattern", "", pattern_source},
                                     {"split", "s|i", pattern_split},
                                     {NULL}};

enum {
    CASE_INSENSITIVE = 2,
    COMMENTS = 4,
    MULTILINE = 8,
    DOTALL = 32
};

static VrValue pattern_compile(VrGroovy *groovy, const Call *call)
{
    int64_t flags = call->at[1].integer;
    if (flags & ~(CASE_INSENSITIVE | COMMENTS | MULTILINE | DOTALL))
        return VR_MISSING;
    Buffer source = {groovy};
    if (flags)
        vr_buffer_printf(&source, "(?%s%s%s%s)", flags & CASE_INSENSITIVE ? "i" : "",
                         flags & COMMENTS ? "x" : "", flags & MULTILINE ? "m" : "",
                         flags & DOTALL ? "s" : "");
    vr_buffer_add_value(&source, call->at[0]);
    return vr_pattern_of(groovy, vr_buffer_finish(&source));
}

static VrValue pattern_matches(VrGroovy *groovy, const Call *call)
{
    return vr_operate(groovy, "==~", call->at[1], call->at[0]);
}

static VrValue pattern_quote(VrGroovy *groovy, const Call *call)
{
    VrValue ends[] = {vr_value_string(groovy, "\\E"), vr_value_string(groovy, "\\E\\\\E\\Q")};
    VrValue inner = TRY(vr_invoke_named(groovy, call->at[0], "replace", ends, 2));
    return vr_string_concat(groovy, TRY(vr_string_concat(groovy, vr_value_string(groovy, "\\Q"), inner)),
                            ends[0]);
}

const Method vr_pattern_statics[] = {
    {"compile", "s|i", pattern_compile},
    {"matches", "ss", pattern_matches},
    {"quote", "s", pattern_quote},
    {"CASE_INSENSITIVE", NULL, vr_method_constant, CASE_INSENSITIVE},
    {"COMMENTS", NULL, vr_method_constant, COMMENTS},
    {"MULTILINE", NULL, vr_method_constant, MULTILINE},
    {"DOTALL", NULL, vr_method_constant, DOTALL},
    {NULL},
};

static VrValue quote_replacement(VrGroovy *groovy, const Call *call)
{
    return vr_invoke_named(groovy, call->at[0], "replaceAll",
                           (VrValue[]){vr_value_string(groovy, "[\\\\$]"), vr_value_string(groovy, "\\\\$0")},
                           2);
}

const Method vr_matcher_statics[] = {{"quoteReplacement", "s", quote_replacement}, {NULL}};

static VrValue matcher_run(VrGroovy *groovy, const Call *call)
{
    return vr_value_boolean(vr_matcher_run(call->self.pointer, call->variant));
}

enum {
    GROUP_START,
    GROUP_END,
    GROUP_TEXT
};

static VrValue matcher_group(VrGroovy *groovy, const Call *call)
{
    const Matcher *matcher = call->self.pointer;
    bool is_named = call->at[0].kind == VR_VALUE_STRING;
    int64_t group = is_named ? vr_pattern_group(matcher->pattern, vr_value_text(groovy, call->at[0]))
                             : call->at[0].integer;
    if (!matcher->matched)
        return vr_throw(groovy, "IllegalStateException", "No match found");
    if (group < 0 || group > matcher->pattern->groups)
        return vr_throw(groovy, is_named ? "IllegalArgumentException" : "IndexOutOfBoundsException",
                        "No group %s", vr_value_text(groovy, call->at[0]));
    if (call->variant == GROUP_TEXT)
        return vr_matcher_group(matcher, group);
    size_t offset = matcher->offsets[2 * group + call->variant];
    if (offset == SIZE_MAX)
        return vr_value_integer(-1);
    vr_groovy_spend(groovy, offset / BYTES_PER_STEP);
    return vr_value_integer((int64_t)vr_count_units(vr_value_text(groovy, matcher->subject), offset));
}

static VrValue matcher_group_count(VrGroovy *groovy, const Call *call)
{
    unsigned groups = ((const Matcher *)call->self.pointer)->pattern->groups;
    return call->variant ? vr_value_boolean(groups > 0) : vr_value_integer(groups);
}

static VrValue matcher_count(VrGroovy *groovy, const Call *call)
{
    return vr_value_integer((int64_t)vr_list_size(vr_matcher_all(call->self.pointer)));
}

static VrValue matcher_reset(VrGroovy *groovy, const Call *call)
{
    Matcher *matcher = call->self.pointer;
    matcher->next = 0;
    matcher->matched = false;
    return call->self;
}

static VrValue matcher_replace(VrGroovy *groovy, const Call *call)
{
    return replace_matches(groovy, call->self.pointer, call->at[0], call->variant);
}

const Method vr_matcher_methods[] = {
    {"find", "", matcher_run, MATCH_NEXT},
    {"lookingAt", "", matcher_run, MATCH_START},
    {"matches", "", matcher_run, MATCH_WHOLE},
    {"group", "|i", matcher_group, GROUP_TEXT},
    {"group", "s", matcher_group, GROUP_TEXT},
    {"start", "|i", matcher_group, GROUP_START},
    {"end", "|i", matcher_group, GROUP_END},
    {"groupCount", "", matcher_group_count},
    {"hasGroup", "", matcher_group_count, true},
    {"size", "", matcher_count},
    {"getCount", "", matcher_count},
    {"reset", "", matcher_reset},
    {"replaceAll", "s", matcher_replace, true},
    {"replaceFirst", "s", matcher_replace},
    {NULL},
};
