/* The Job Cacher plugin's step. */
#include <string.h>

#include "jenkinsfile/flow.h"

/* The same in every workspace, so that a branch finds what the primary job has saved. */
static const char *portable_path(const VrContext *context, const char *written)
{
    const char *workspace = context->agent.workspace;
    size_t length = strlen(workspace);
    if (g_str_has_prefix(written, workspace) && strchr("/\\", written[length]))
        written += length + (written[length] != '\0');
    return *written ? written : ".";
}

static json_t *patterns_of(const json_t *cache, const char *argument)
{
    return vr_split_list(vr_json_str(cache, argument), ",");
}

static json_t *request_for(VrStepCall *step, const json_t *cache)
{
    VrFlow *flow = step->flow;
    const VrContext *context = &step->context;
    const char *written = vr_json_text(cache, "path"), *expanded = vr_env_expand(flow, context, written);
    json_t *request =
        json_pack("{ss ss ss ss ss* ss* so so so sb}", "node", context->agent.commands, "directory",
                  context->directory, "workspace", context->agent.workspace, "path",
                  portable_path(context, written), "name", vr_argument_text(cache, "cacheName"),
                  "defaultBranch", vr_argument_text(step->arguments, "defaultBranch"), "keyFiles",
                  patterns_of(cache, "cacheValidityDecidingFile"), "includes", patterns_of(cache, "includes"),
                  "excludes", patterns_of(cache, "excludes"), "defaultExcludes",
                  vr_argument_unless_false(cache, "useDefaultExcludes"));
    vr_json_put_str(request, "cached",
                    g_str_has_prefix(expanded, "~/") ? expanded : vr_flow_path(flow, context, expanded));
    return request;
}

/* The log gets the cell's notes from here, so that work which a restart repeats is told of once. */
static VrValue ask(VrFlow *flow, const char *op, json_t *request, json_t **answer)
{
    vr_try(vr_flow_request(flow, op, request, answer));
    const json_t *notes = json_object_get(*answer, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++)
        vr_say(flow, "[varroa] %s", json_string_value(json_array_get(notes, i)));
    return VR_NULL;
}

static VrValue restore(VrStepCall *step, json_t *requests)
{
    const json_t *caches = json_object_get(step->arguments, "caches");
    bool is_skipped = vr_json_bool(step->arguments, "skipRestore");
    if (is_skipped)
        vr_say(step->flow, "Skip restoring cache due skipRestore parameter");
    for (size_t i = 0; i < json_array_size(caches); i++) {
        json_t *request = request_for(step, json_array_get(caches, i));
        json_array_append_new(requests, request);
        json_auto_t *answer = NULL;
        if (!is_skipped)
            vr_try(ask(step->flow, "restoreCache", json_copy(request), &answer));
        vr_json_put(request, "state", json_incref(json_object_get(answer, "state")));
    }
    return VR_NULL;
}

/* Even what is not to be saved is left for the node's next build. */
static VrValue save(VrStepCall *step, const json_t *requests, const char *skipped_for)
{
    int64_t most_mib = MIN(vr_json_int(step->arguments, "maxCacheSize"), INT32_MAX), bytes = 0;
    for (size_t i = 0; i < json_array_size(requests); i++) {
        json_t *request = json_copy(json_array_get(requests, i));
        vr_json_put_str(request, "skippedFor", skipped_for);
        vr_json_put(request, "mostBytes", most_mib > 0 ? json_integer((most_mib << 20) - bytes) : NULL);
        json_auto_t *answer = NULL;
        vr_try(ask(step->flow, "saveCache", request, &answer));
        bytes += vr_json_int(answer, "bytes");
        if (vr_json_bool(answer, "tooLarge")) {
            vr_say(step->flow,
                   "Removing job cache as it has grown beyond configured maximum size of %" PRId64
                   "M. Next build will start with no cache.",
                   most_mib);
            break;
        }
    }
    return VR_NULL;
}

static VrValue run_cache(VrStepCall *step)
{
    json_auto_t *requests = json_array();
    vr_try(restore(step, requests));
    VrValue outcome = vr_step_body(step);
    if (vr_thrown(outcome)) {
        if (!vr_can_catch(outcome) || vr_is_interruption(outcome) || vr_error_lost_in(step->flow, outcome))
            return outcome;
        VrValue leaving = save(step, requests, "failure");
        return vr_is_interruption(leaving) ? leaving : outcome;
    }
    bool is_skipped = vr_json_bool(step->arguments, "skipSave");
    if (is_skipped)
        vr_say(step->flow, "Skipping save due to skipSave being set to true.");
    vr_try(save(step, requests, is_skipped ? "skipSave" : NULL));
    return outcome;
}

static bool check_cache(const json_t *arguments, GError **error)
{
    return vr_json_int(arguments, "maxCacheSize") >= 0 ||
           vr_fail(error, VR_ERROR_INVALID, "maxCacheSize counts megabytes; give 0 or more, or leave it out");
}

static const VrSymbol steps[] = {
    {"cache", "caches!:[cache] maxCacheSize:int defaultBranch skipSave:bool skipRestore:bool",
     VR_TAKES_BODY | VR_NEEDS_NODE | VR_IS_OPTION, run_cache, check_cache},
    {0},
};

static const VrSymbol caches[] = {
    {"arbitraryFileCache",
     "path! includes excludes cacheName cacheValidityDecidingFile useDefaultExcludes:bool", 0,
     .class = "ArbitraryFileCache", VR_IGNORES({"compressionMethod", "every cache is compressed with zstd"})},
    {0},
};

const VrFamily vr_cache_symbols[] = {{VR_STEPS, "step", steps}, {"cache", "cache", caches}, {0}};
