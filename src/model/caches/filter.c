#include <string.h>

#include "filter.h"
#include "varroa/model/glob.h"

typedef struct {
    VrGlob *glob;
    char *literal; /* text that every match has, which rules most paths out cheaply */
} Pattern;

struct VrCacheFilter {
    GArray *includes, *excludes; /* Pattern */
    bool includes_all;
    uint64_t fingerprint;
};

/* FNV-1a, and then a mix, so that sums of these collide no sooner than random numbers do. */
uint64_t vr_cache_hash(uint64_t seed, const char *text)
{
    uint64_t hash = seed ^ UINT64_C(0xcbf29ce484222325);
    for (; *text; text++)
        hash = (hash ^ (guchar)*text) * UINT64_C(0x100000001b3);
    hash = (hash ^ (hash >> 32)) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ (hash >> 29);
}

static char *longest_literal(const char *text)
{
    const char *longest = text;
    size_t most = 0;
    for (size_t length; *text; text += MAX(length, 1)) {
        length = strcspn(text, "*?/\\");
        /* A part that is "." is dropped from a pattern. */
        if (length > most && (length > 1 || *text != '.')) {
            longest = text;
            most = length;
        }
    }
    return g_strndup(longest, most);
}

static void clear_pattern(void *data)
{
    Pattern *pattern = data;
    vr_glob_free(pattern->glob);
    g_free(pattern->literal);
}

static void add(VrCacheFilter *filter, GArray *patterns, const char *text)
{
    filter->fingerprint = vr_cache_hash(filter->fingerprint + (patterns == filter->includes), text);
    VrGlob *glob = vr_glob_from_ant(text, false);
    if (glob)
        g_array_append_vals(patterns, &(Pattern){glob, longest_literal(text)}, 1);
}

static GArray *patterns_new(void)
{
    GArray *patterns = g_array_new(FALSE, FALSE, sizeof(Pattern));
    g_array_set_clear_func(patterns, clear_pattern);
    return patterns;
}

VrCacheFilter *vr_cache_filter_new(const json_t *includes, const json_t *excludes, bool default_excludes)
{
    VrCacheFilter *filter = g_atomic_rc_box_new(VrCacheFilter);
    *filter =
        (VrCacheFilter){.includes = patterns_new(),
                        .excludes = patterns_new(),
                        .includes_all = json_array_size(includes) == 0 || vr_json_contains(includes, "**") ||
                                        vr_json_contains(includes, "**/*")};
    for (size_t i = 0; !filter->includes_all && i < json_array_size(includes); i++)
        add(filter, filter->includes, json_string_value(json_array_get(includes, i)) ?: "");
    for (size_t i = 0; i < json_array_size(excludes); i++)
        add(filter, filter->excludes, json_string_value(json_array_get(excludes, i)) ?: "");
    for (size_t i = 0; default_excludes && vr_ant_default_excludes[i]; i++)
        add(filter, filter->excludes, vr_ant_default_excludes[i]);
    return filter;
}

VrCacheFilter *vr_cache_filter_ref(VrCacheFilter *filter)
{
    return g_atomic_rc_box_acquire(filter);
}

static void clear_filter(void *data)
{
    VrCacheFilter *filter = data;
    g_array_unref(filter->includes);
    g_array_unref(filter->excludes);
}

void vr_cache_filter_unref(VrCacheFilter *filter)
{
    g_atomic_rc_box_release_full(filter, clear_filter);
}

static bool any_matches(const GArray *patterns, const char *path)
{
    for (guint i = 0; i < patterns->len; i++) {
        const Pattern *pattern = &g_array_index(patterns, Pattern, i);
        if (strstr(path, pattern->literal) && vr_glob_matches(pattern->glob, path))
            return true;
    }
    return false;
}

bool vr_cache_filter_excludes(const VrCacheFilter *filter, const char *path)
{
    return any_matches(filter->excludes, path);
}

bool vr_cache_filter_takes(const VrCacheFilter *filter, const char *path)
{
    return (filter->includes_all || any_matches(filter->includes, path)) &&
           !vr_cache_filter_excludes(filter, path);
}

uint64_t vr_cache_filter_fingerprint(const VrCacheFilter *filter)
{
    return filter->fingerprint;
}
