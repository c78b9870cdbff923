#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "runtime.h"

#define MAX_PATTERN 65536
#define MAX_MATCH_KIB 65536 /* for backtracking */
#define MAX_CACHED 512

static void *allocate(size_t size, void *groovy)
{
    return vr_groovy_resize_bytes(groovy, NULL, size);
}

static void leave_to_collector(void *block, void *groovy)
{
}

static VrValue compile(VrGroovy *groovy, Text java, Pattern *pattern, bool unrolls)
{
    if (java.length > MAX_PATTERN)
        return vr_groovy_halt(groovy, "a regular expression is longer than %d bytes", MAX_PATTERN);
    Text text = vr_text_of(groovy, TRY(vr_regex_translate(groovy, java, unrolls)));
    int code;
    size_t offset;
    pcre2_compile_context *context =
        pcre2_compile_context_create(pcre2_general_context_create(allocate, leave_to_collector, groovy));
    pcre2_set_newline(context, PCRE2_NEWLINE_ANYCRLF);
    /* PCRE2's own match limit starts again at each place in the subject. Callouts count the whole search. */
    pattern->code = pcre2_compile((PCRE2_SPTR)text.bytes, text.length,
                                  PCRE2_UTF | PCRE2_AUTO_CALLOUT | PCRE2_NEVER_BACKSLASH_C |
                                      (unrolls ? PCRE2_NO_AUTO_POSSESS : 0),
                                  &code, &offset, context);
    if (!pattern->code && code == PCRE2_ERROR_LOOKBEHIND_NOT_FIXED_LENGTH && !unrolls)
        return compile(groovy, java, pattern, true);
    if (!pattern->code) {
        PCRE2_UCHAR why[200];
        pcre2_get_error_message(code, why, sizeof why);
        if (code == PCRE2_ERROR_LOOKBEHIND_NOT_FIXED_LENGTH || code == PCRE2_ERROR_PATTERN_TOO_LARGE)
            return vr_unsupported(groovy, "the regular expression /%.200s/ (%s)", java.bytes, why);
        return vr_throw(groovy, "PatternSyntaxException", "%s, in /%.200s/", why, java.bytes);
    }
    pcre2_pattern_info(pattern->code, PCRE2_INFO_CAPTURECOUNT, &pattern->groups);
    return VR_NULL;
}

VrValue vr_pattern_of(VrGroovy *groovy, VrValue source)
{
    if (source.kind == VR_VALUE_PATTERN)
        return source;
    source = vr_string_of(groovy, source);
    Text java = vr_text_of(groovy, source);
    if (strlen(java.bytes) < java.length)
        return vr_unsupported(groovy, "a NUL character in a regular expression, other than as \\x00,");
    if (is_null(groovy->patterns) || vr_map_size(groovy->patterns) == MAX_CACHED)
        groovy->patterns = vr_map_new(groovy);
    const Slot *known = vr_map_find(groovy->patterns, source);
    if (known)
        return known->value;
    Pattern *pattern = vr_groovy_alloc(groovy, sizeof *pattern);
    VrValue value = {VR_VALUE_PATTERN, TYPE_PATTERN, .pointer = pattern};
    pattern->source = source;
    TRY(compile(groovy, java, pattern, false));
    vr_map_set(groovy, groovy->patterns, source, value);
    return value;
}

int vr_pattern_group(const Pattern *pattern, const char *name)
{
    return pcre2_substring_number_from_name(pattern->code, (PCRE2_SPTR)name);
}

VrValue vr_matcher_new(VrGroovy *groovy, VrValue source, VrValue subject)
{
    const Pattern *pattern = TRY(vr_pattern_of(groovy, source)).pointer;
    Matcher *matcher = vr_groovy_alloc(groovy, sizeof *matcher + 2 * sizeof(size_t) * (pattern->groups + 1));
    *matcher = (Matcher){groovy, pattern, vr_string_of(groovy, subject), .offsets = (size_t *)(matcher + 1)};
    return (VrValue){VR_VALUE_MATCHER, TYPE_MATCHER, .pointer = matcher};
}

typedef struct {
    VrGroovy *groovy;
    size_t position, mark;
} Progress;

static int count_work(pcre2_callout_block *block, void *data)
{
    Progress *progress = data;
    if (block->callout_number == CALLOUT_MARK)
        progress->mark = block->current_position;
    if (block->callout_number == CALLOUT_AT_MARK && block->current_position != progress->mark)
        return 1;
    size_t moved = block->current_position - MIN(progress->position, block->current_position);
    progress->position = block->current_position;
    return vr_groovy_spend(progress->groovy, 1 + moved / 32 + block->capture_top / 16) ? 0
                                                                                       : PCRE2_ERROR_CALLOUT;
}

bool vr_matcher_run(Matcher *matcher, MatchMode mode)
{
    static const uint32_t options[] = {
        [MATCH_START] = PCRE2_ANCHORED, [MATCH_WHOLE] = PCRE2_ANCHORED | PCRE2_ENDANCHORED};
    VrGroovy *groovy = matcher->groovy;
    Text text = vr_text_of(groovy, matcher->subject);
    size_t from = mode == MATCH_NEXT ? matcher->next : 0;
    matcher->matched = false;
    if (from > text.length || !vr_groovy_spend(groovy, 5))
        return false;

    Progress progress = {groovy, from};
    pcre2_match_context *context = pcre2_match_context_create(NULL);
    pcre2_match_data *data = pcre2_match_data_create(matcher->pattern->groups + 1, NULL);
    pcre2_set_callout(context, count_work, &progress);
    pcre2_set_heap_limit(context, MAX_MATCH_KIB);
    int result = pcre2_match(matcher->pattern->code, (PCRE2_SPTR)text.bytes, text.length, from,
                             options[mode] | PCRE2_NO_UTF_CHECK, data, context);
    if (result > 0) {
        size_t *offsets = memcpy(matcher->offsets, pcre2_get_ovector_pointer(data),
                                 2 * sizeof(size_t) * (matcher->pattern->groups + 1));
        matcher->next =
            offsets[1] + (offsets[0] == offsets[1] ? g_utf8_skip[(guchar)text.bytes[offsets[1]]] : 0);
        matcher->matched = true;
    } else if (result == PCRE2_ERROR_NOMATCH) {
        vr_groovy_spend(groovy, (text.length - from) / 32);
    } else {
        vr_groovy_halt(groovy, "the regular expression /%.200s/ backtracks too much",
                       vr_value_text(groovy, matcher->pattern->source));
    }
    pcre2_match_data_free(data);
    pcre2_match_context_free(context);
    return matcher->matched;
}

VrValue vr_matcher_group(const Matcher *matcher, size_t group)
{
    size_t start = matcher->offsets[2 * group], end = matcher->offsets[2 * group + 1];
    return start == PCRE2_UNSET
               ? VR_NULL
               : vr_value_string_sized(matcher->groovy,
                                       vr_value_text(matcher->groovy, matcher->subject) + start, end - start);
}

VrValue vr_matcher_groups(const Matcher *matcher)
{
    if (!matcher->pattern->groups)
        return vr_matcher_group(matcher, 0);
    VrValue groups = vr_list_new(matcher->groovy);
    for (size_t i = 0; i <= matcher->pattern->groups; i++)
        vr_list_add(matcher->groovy, groups, vr_matcher_group(matcher, i));
    return groups;
}

VrValue vr_matcher_all(Matcher *matcher)
{
    VrValue all = vr_list_new(matcher->groovy);
    for (matcher->next = 0; vr_matcher_run(matcher, MATCH_NEXT);)
        vr_list_add(matcher->groovy, all, vr_matcher_groups(matcher));
    return all;
}

VrValue vr_regex_matches(VrGroovy *groovy, const char *pattern, const char *text)
{
    return vr_operate(groovy, "==~", vr_value_string(groovy, text), vr_value_string(groovy, pattern));
}
