/* The builds that a controller runs on Varroa's nodes. Each is known by the path of its page. */
#include <string.h>

#include "jenkins_private.h"
#include "varroa/base/text.h"

#define MAX_URL_BYTES 1000

/* What comes before the path is the controller's idea of its own address, if it has one. */
static const char *path_in(const char *url)
{
    const char *path = strlen(url) <= MAX_URL_BYTES ? strstr(url, "/job/") : NULL;
    return path && !strstr(path, "/../") &&
                   g_regex_match_simple("^/job/[^/]+/job/[!-\"$->@-~]+/[0-9]+/$", path,
                                        G_REGEX_DOLLAR_ENDONLY, 0)
               ? path
               : NULL;
}

void vr_builds_on(const json_t *computer, json_t *builds)
{
    size_t index;
    json_t *executor;
    json_array_foreach (json_object_get(computer, "executors"), index, executor) {
        const char *url = vr_json_text(executor, "currentExecutable.url"), *path = path_in(url);
        if (path)
            json_array_append_new(builds,
                                  json_pack("{ss ss ss}", "node", vr_json_text(computer, "displayName"),
                                            "path", path, "url", url));
    }
}

bool vr_build_stop(VrJenkins *jenkins, const char *path, GError **error)
{
    g_autoptr(GError) fault = NULL;
    g_autofree char *stop = g_strconcat(path, "stop", NULL);
    return vr_jenkins_post(jenkins, stop, &fault) || fault->code != VR_ERROR_UNAVAILABLE ||
           vr_fail(error, VR_ERROR_UNAVAILABLE, "%s", fault->message);
}

static bool is_among(const json_t *builds, const char *path)
{
    for (size_t i = 0; i < json_array_size(builds); i++) {
        if (vr_str_equal(vr_json_str(json_array_get(builds, i), "path"), path))
            return true;
    }
    return false;
}

/* A pipeline can have a result while it still runs. */
static void look_for_end(VrJenkins *jenkins, const char *path, json_t *ended)
{
    static const char *const results[] = {"SUCCESS", "UNSTABLE", "FAILURE", "NOT_BUILT", "ABORTED", NULL};
    g_autoptr(GError) fault = NULL;
    g_autofree char *page = g_strconcat(path, "api/json?tree=building,result", NULL);
    json_auto_t *build = vr_jenkins_get(jenkins, page, NULL, &fault);
    const char *result = vr_json_text(build, "result");
    if (fault && fault->code == VR_ERROR_NOT_FOUND)
        json_object_set_new(ended, path,
                            json_pack("{ss ss}", "result", "INTERRUPTED", "reason",
                                      "its Jenkins controller no longer knows the build"));
    else if (json_is_false(json_object_get(build, "building")))
        json_object_set_new(
            ended, path, json_pack("{ss}", "result", g_strv_contains(results, result) ? result : "FAILURE"));
}

bool vr_builds_follow(VrJenkins *jenkins, const json_t *watched, const json_t *seen, json_t *ended,
                      GError **error)
{
    const char *path;
    json_t *should_stop;
    json_object_foreach ((json_t *)watched, path, should_stop) {
        if (json_is_true(should_stop) && !vr_build_stop(jenkins, path, error))
            return false;
        if (!json_object_get(ended, path) && (json_is_true(should_stop) || !is_among(seen, path)))
            look_for_end(jenkins, path, ended);
    }
    return true;
}
