/* The tokens of emailext that are worked out only when a mail has them, as ${NAME, ARGUMENT=VALUE, ...}. */
#include <string.h>

#include "jenkinsfile/flow.h"

#define DEFAULT_LOG_LINES 250

static VrValue log_tail(VrFlow *flow, const json_t *arguments)
{
    int64_t lines = DEFAULT_LOG_LINES;
    vr_text_to_int(vr_json_str(arguments, "maxLines"), 1, INT32_MAX, &lines);
    json_auto_t *answer = NULL;
    vr_try(vr_flow_request(flow, "console", json_pack("{sI}", "lines", (json_int_t)lines), &answer));
    const char *text = vr_json_text(answer, "text");
    g_autofree char *escaped =
        vr_str_equal(vr_json_str(arguments, "escapeHtml"), "true") ? g_markup_escape_text(text, -1) : NULL;
    return vr_value_string(flow->groovy, escaped ?: text);
}

static VrValue changes(VrFlow *flow, const json_t *arguments)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const json_t *set, *change;
    size_t i, j;
    json_array_foreach (flow->changes, i, set) {
        json_array_foreach (json_object_get(set, "changes"), j, change) {
            const char *message = vr_json_text(change, "message");
            g_string_append_printf(text, "[%s] %.*s\n\n", vr_json_text(change, "author"),
                                   (int)strcspn(message, "\n"), message);
        }
    }
    return vr_value_string(flow->groovy, text->len ? text->str : "No changes\n");
}

static VrValue test_counts(VrFlow *flow, const json_t *arguments)
{
    const char *which = vr_json_str(arguments, "var");
    int64_t total = flow->tests.passed + flow->tests.failed + flow->tests.skipped;
    int64_t count = vr_str_equal(which, "pass")   ? flow->tests.passed
                    : vr_str_equal(which, "fail") ? flow->tests.failed
                    : vr_str_equal(which, "skip") ? flow->tests.skipped
                                                  : total;
    return total ? vr_value_integer(count) : vr_value_string(flow->groovy, "");
}

static const struct {
    const char *name, *arguments[3];
    VrValue (*expand)(VrFlow *flow, const json_t *arguments);
} tokens[] = {
    {"BUILD_LOG", {"maxLines", "escapeHtml"}, log_tail},
    {"CHANGES", {NULL}, changes},
    {"TEST_COUNTS", {"var"}, test_counts},
};

/* The row of the token at @at, which is a "$", or -1. Gives its @arguments, and its @end. */
static int read_token(const char *at, json_t *arguments, const char **end)
{
    bool is_braced = at[1] == '{';
    const char *name = at + 1 + is_braced,
               *rest = name + strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_");
    int row = G_N_ELEMENTS(tokens) - 1;
    while (row >= 0 &&
           !(strlen(tokens[row].name) == (size_t)(rest - name) && g_str_has_prefix(name, tokens[row].name)))
        row--;
    *end = row >= 0 && is_braced ? strchr(rest, '}') : rest;
    if (row < 0 || !*end)
        return -1;
    g_autofree char *written = g_strndup(rest, (size_t)(*end - rest));
    json_auto_t *pairs = vr_split_list(written, ",");
    *end += is_braced;
    for (size_t i = 0; i < json_array_size(pairs); i++) {
        g_auto(GStrv) pair = g_strsplit(json_string_value(json_array_get(pairs, i)), "=", 2);
        if (!pair[1] || !g_strv_contains(tokens[row].arguments, g_strstrip(pair[0])))
            return -1;
        vr_json_put_str(arguments, pair[0], g_strstrip(g_strdelimit(pair[1], "\"", ' ')));
    }
    return row;
}

bool vr_mail_token_is_known(const char *at)
{
    json_auto_t *arguments = json_object();
    return read_token(at, arguments, &(const char *){0}) >= 0;
}

VrValue vr_mail_tokens_expand(VrFlow *flow, const VrContext *context, const char *text)
{
    g_autoptr(GString) out = g_string_new(NULL);
    /* What a token gives is not expanded again: a commit's message is anyone's text. */
    for (const char *at = text, *end; (at = strchr(at, '$')) && out->len <= VR_GROOVY_MAX_STRING; at = end) {
        json_auto_t *arguments = json_object();
        int row = read_token(at, arguments, &end);
        if (row < 0) {
            end = at + 1;
            continue;
        }
        g_string_append(out, vr_env_expand(flow, context, vr_keep(flow, "%.*s", (int)(at - text), text)));
        g_string_append(out, vr_value_text(flow->groovy, vr_try(tokens[row].expand(flow, arguments))));
        text = end;
    }
    return vr_value_string(flow->groovy, g_string_append(out, vr_env_expand(flow, context, text))->str);
}
