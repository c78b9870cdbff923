/* Files on a node. */
#include <string.h>

#include "flow.h"
#include "varroa/base/crypto.h"

#define ENCODING "encoding=UTF-8|UTF8|Base64|ISO-8859-1|US-ASCII"

static json_t *path_request(VrFlow *flow, const char *path)
{
    const VrContext *context = &flow->branch->context;
    return json_pack("{ss ss}", "node", context->agent.handle, "path", vr_agent_path(flow, context, path));
}

static VrValue need_node(VrFlow *flow)
{
    return flow->branch->context.agent.handle
               ? VR_NULL
               : vr_abort(flow, "a file needs a node: give the stage an agent, or put this inside node { }");
}

static VrValue ask_bytes(VrFlow *flow, const char *op, json_t *request, GBytes **bytes)
{
    json_auto_t *answer = NULL;
    vr_try(vr_ask(flow, op, request, &answer));
    *bytes = vr_base64_decode(vr_json_text(answer, "bytes")) ?: g_bytes_new(NULL, 0);
    return VR_NULL;
}

static VrValue text_of(VrFlow *flow, GBytes *bytes)
{
    return vr_value_string_sized(flow->groovy, g_bytes_get_data(bytes, NULL) ?: "", g_bytes_get_size(bytes));
}

VrValue vr_agent_read(VrFlow *flow, const char *path, GBytes **bytes)
{
    vr_try(need_node(flow));
    return ask_bytes(flow, "read", path_request(flow, path), bytes);
}

VrValue vr_agent_read_text(VrFlow *flow, const char *path)
{
    g_autoptr(GBytes) bytes = NULL;
    vr_try(vr_agent_read(flow, path, &bytes));
    return text_of(flow, bytes);
}

VrValue vr_agent_write(VrFlow *flow, const char *path, const void *bytes, size_t length, bool is_private)
{
    vr_try(need_node(flow));
    if (length > VR_PIPELINE_MAX_FILE)
        return vr_abort(flow, "a pipeline may write at most %zu MiB to %s; make it with sh instead",
                        VR_PIPELINE_MAX_FILE >> 20, path);
    g_autofree char *encoded = g_base64_encode(bytes, length);
    json_t *request = path_request(flow, path);
    vr_json_put_str(request, "bytes", encoded);
    vr_json_put(request, "private", is_private ? json_true() : NULL);
    if (is_private) /* for the user that commands run as */
        vr_json_put_str(request, "node", flow->branch->context.agent.commands);
    return vr_ask(flow, "write", request, NULL);
}

VrValue vr_agent_exists(VrFlow *flow, const char *path)
{
    json_auto_t *answer = NULL;
    vr_try(vr_ask(flow, "exists", path_request(flow, path), &answer));
    return vr_value_boolean(json_is_true(answer));
}

VrValue vr_agent_empty(VrFlow *flow, const char *path)
{
    json_t *request = path_request(flow, path);
    vr_json_put(request, "contents", json_true());
    return vr_ask(flow, "remove", request, NULL);
}

void vr_agent_discard(VrFlow *flow, const char *path)
{
    vr_tidy(flow, "remove", path_request(flow, path));
}

json_t *vr_split_list(const char *text, const char *separators)
{
    g_auto(GStrv) parts = g_strsplit_set(text ?: "", separators, -1);
    json_t *list = json_array();
    for (char **part = parts; *part; part++) {
        if (*g_strstrip(*part))
            json_array_append_new(list, json_string(*part));
    }
    return list;
}

static json_t *split_patterns(const char *text)
{
    g_autofree char *slashed = g_strdelimit(g_strdup(text ?: ""), "\\", '/');
    json_t *patterns = vr_split_list(slashed, ","), *pattern;
    size_t i;
    json_array_foreach (patterns, i, pattern) {
        if (g_str_has_suffix(json_string_value(pattern), "/"))
            json_array_set_new(patterns, i, json_sprintf("%s**", json_string_value(pattern)));
    }
    return patterns;
}

json_t *vr_files_request(VrFlow *flow, const char *includes, const char *excludes, bool default_excludes)
{
    const VrContext *context = &flow->branch->context;
    return json_pack("{ss ss so so sb}", "node", context->agent.handle, "directory", context->directory,
                     "includes", split_patterns(includes), "excludes", split_patterns(excludes),
                     "defaultExcludes", default_excludes);
}

static VrValue run_read_file(VrStepCall *step)
{
    const char *encoding = vr_json_text(step->arguments, "encoding");
    g_autoptr(GBytes) bytes = NULL;
    vr_try(vr_agent_read(step->flow, vr_json_text(step->arguments, "file"), &bytes));
    size_t length;
    const guchar *data = g_bytes_get_data(bytes, &length);
    if (vr_str_equal(encoding, "Base64")) {
        g_autofree char *encoded = g_base64_encode(data, length);
        return vr_value_string(step->groovy, encoded);
    }
    if (!vr_str_equal(encoding, "ISO-8859-1"))
        return text_of(step->flow, bytes);
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < length; i++)
        g_string_append_unichar(text, data[i]);
    return vr_value_string_sized(step->groovy, text->str, text->len);
}

static VrValue run_write_file(VrStepCall *step)
{
    const char *file = vr_json_text(step->arguments, "file"),
               *encoding = vr_json_text(step->arguments, "encoding");
    size_t length;
    const char *text = vr_value_text_sized(step->groovy, vr_step_value(step, "text"), &length);
    if (vr_str_equal(encoding, "Base64")) {
        g_autoptr(GBytes) bytes = vr_base64_decode(text);
        return bytes ? vr_agent_write(step->flow, file, g_bytes_get_data(bytes, NULL),
                                      g_bytes_get_size(bytes), false)
                     : vr_abort(step->flow, "the text for %s is not Base64", file);
    }
    if (!*encoding || g_str_has_prefix(encoding, "UTF"))
        return vr_agent_write(step->flow, file, text, length, false);

    gunichar last = vr_str_equal(encoding, "US-ASCII") ? 0x7f : 0xff;
    g_autoptr(GString) narrow = g_string_new(NULL);
    for (const char *at = text; at < text + length; at = g_utf8_next_char(at))
        g_string_append_c(narrow, g_utf8_get_char(at) <= last ? (char)g_utf8_get_char(at) : '?');
    return vr_agent_write(step->flow, file, narrow->str, narrow->len, false);
}

static VrValue run_file_exists(VrStepCall *step)
{
    return vr_agent_exists(step->flow, vr_json_text(step->arguments, "file"));
}

static VrValue run_read_trusted(VrStepCall *step)
{
    g_autoptr(GBytes) bytes = NULL;
    vr_try(ask_bytes(step->flow, "source",
                     json_pack("{sO}", "path", json_object_get(step->arguments, "path")), &bytes));
    return text_of(step->flow, bytes);
}

static VrValue run_delete_dir(VrStepCall *step)
{
    return vr_agent_empty(step->flow, ".");
}

static VrValue run_find_files(VrStepCall *step)
{
    json_auto_t *paths = NULL;
    vr_try(vr_ask(step->flow, "find",
                  vr_files_request(step->flow, vr_json_text(step->arguments, "glob"),
                                   vr_json_text(step->arguments, "excludes"), true),
                  &paths));
    VrValue files = vr_list_new(step->groovy);
    size_t i;
    const json_t *item;
    json_array_foreach (paths, i, item) {
        const char *path = json_string_value(item) ?: "", *slash = strrchr(path, '/');
        json_t *fields =
            json_pack("{ss ss sb}", "name", slash ? slash + 1 : path, "path", path, "directory", false);
        vr_list_add(step->groovy, files, vr_record_new(step->flow, path, fields));
    }
    return files;
}

/* With deleteDirs, a pattern that names a directory takes all that is in it. */
static VrValue delete_matches(VrStepCall *step)
{
    g_autoptr(GString) includes = g_string_new(NULL), excludes = g_string_new(NULL);
    size_t i;
    const json_t *item;
    json_array_foreach (json_object_get(step->arguments, "patterns"), i, item) {
        const char *pattern = vr_json_text(item, "pattern");
        bool include = vr_str_equal(vr_json_str(item, "type"), "INCLUDE");
        g_string_append_printf(include ? includes : excludes, "%s,", pattern);
        if (include && vr_json_bool(step->arguments, "deleteDirs"))
            g_string_append_printf(includes, "%s/**,", pattern);
    }
    json_t *request =
        vr_files_request(step->flow, includes->len ? includes->str : "**", excludes->str, false);
    json_auto_t *paths = NULL;
    vr_try(vr_ask(step->flow, "find", request, &paths));
    json_array_foreach (paths, i, item)
        vr_try(vr_ask(step->flow, "remove", path_request(step->flow, json_string_value(item) ?: "?"), NULL));
    return VR_NULL;
}

static VrValue run_clean_workspace(VrStepCall *step)
{
    static const char *const switches[] = {
        [VR_RESULT_UNSET] = "cleanWhenSuccess",      [VR_RESULT_SUCCESS] = "cleanWhenSuccess",
        [VR_RESULT_UNSTABLE] = "cleanWhenUnstable",  [VR_RESULT_FAILURE] = "cleanWhenFailure",
        [VR_RESULT_NOT_BUILT] = "cleanWhenNotBuilt", [VR_RESULT_ABORTED] = "cleanWhenAborted",
    };
    VrFlow *flow = step->flow;
    if (!vr_argument_unless_false(step->arguments, switches[vr_result_seen(flow)]) ||
        (vr_result_seen(flow) == VR_RESULT_FAILURE && vr_json_bool(step->arguments, "skipWhenFailed"))) {
        vr_say(flow, "[WS-CLEANUP] Skipped because of the build's result");
        return VR_NULL;
    }
    vr_say(flow, "[WS-CLEANUP] Deleting project workspace...");
    VrValue outcome = json_array_size(json_object_get(step->arguments, "patterns"))
                          ? delete_matches(step)
                          : vr_agent_empty(flow, ".");
    if (!vr_thrown(outcome))
        vr_say(flow, "[WS-CLEANUP] done");
    else if (vr_can_catch(outcome) && !vr_is_interruption(outcome) &&
             vr_json_bool(step->arguments, "notFailBuild"))
        vr_error_say(flow, outcome);
    else
        return outcome;
    return VR_NULL;
}

#define CLEANING                                                                                             \
    "patterns:[pattern] deleteDirs:bool notFailBuild:bool skipWhenFailed:bool cleanWhenSuccess:bool "        \
    "cleanWhenUnstable:bool cleanWhenFailure:bool cleanWhenNotBuilt:bool cleanWhenAborted:bool "             \
    "~disableDeferredWipeout ~cleanupMatrixParent"

static const VrSymbol steps[] = {
    {"readFile", "file! " ENCODING, VR_NEEDS_NODE, run_read_file},
    {"writeFile", "file! text!:any " ENCODING, VR_NEEDS_NODE, run_write_file},
    {"fileExists", "file!", VR_NEEDS_NODE, run_file_exists},
    {"readTrusted", "path!", 0, run_read_trusted},
    {"findFiles", "glob! excludes", VR_NEEDS_NODE, run_find_files},
    {"deleteDir", "", VR_NEEDS_NODE, run_delete_dir},
    {"cleanWs", CLEANING, VR_NEEDS_NODE, run_clean_workspace},
    {0},
};
static const VrSymbol patterns[] = {{"Pattern", "pattern! type!=INCLUDE|EXCLUDE", VR_IS_PLAIN}, {0}};
static const VrSymbol builders[] = {{"WsCleanup", CLEANING, 0, run_clean_workspace}, {0}};

const VrFamily vr_file_symbols[] = {
    {VR_STEPS, "step", steps},
    {"pattern", "cleanup pattern", patterns, .is_directive = true},
    {"builder", "build step", builders, .is_directive = true},
    {0},
};
