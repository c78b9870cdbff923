#include "varroa/model/protection.h"

#include <string.h>

#include "varroa/base/text.h"
#include "varroa/model/names.h"
#include "varroa/model/pipeline.h"
#include "varroa/model/secret.h"

#define HEADS "refs/heads/"
#define TAGS "refs/tags/"

bool vr_object_is_protected(const json_t *object)
{
    return vr_json_bool(object, "spec.protected");
}

/* --- Refs. */

static bool is_branch_or_tag(const char *ref)
{
    return g_str_has_prefix(ref, HEADS) || g_str_has_prefix(ref, TAGS);
}

static bool is_whole_id(const char *ref)
{
    return vr_git_ref_is_hex(ref) && (strlen(ref) == 40 || strlen(ref) == 64);
}

bool vr_check_protected_ref(const char *pattern, GError **error)
{
    const char *name = pattern + (*pattern == '!');
    g_autofree char *example = g_strdelimit(g_strdup(name), "*", 'x');
    if (g_str_has_prefix(name, "refs/") && !is_branch_or_tag(name))
        return vr_fail(error, VR_ERROR_INVALID,
                       "only branches and tags can be protected; write main, release/* or " TAGS "v*");
    return vr_check_git_ref(example, error);
}

char *vr_ref_exact(const char *written)
{
    if (!written || vr_str_equal(written, "HEAD"))
        return NULL;
    bool is_exact = g_str_has_prefix(written, "refs/") || is_whole_id(written);
    return g_strconcat(is_exact ? "" : HEADS, written, NULL);
}

/* Unlike a trigger's list, one that begins with an exclusion starts from nothing. */
static bool is_listed(const json_t *patterns, const char *ref)
{
    bool listed = false;
    for (size_t i = 0; i < json_array_size(patterns); i++) {
        const char *written = json_string_value(json_array_get(patterns, i));
        g_autofree char *pattern = vr_ref_exact(written + (*written == '!'));
        if (pattern && g_pattern_match_simple(pattern, ref))
            listed = *written != '!';
    }
    return listed;
}

/* Anyone may move a pull request's ref, whichever object names it. */
static bool can_be_protected(const char *exact)
{
    return !exact || is_branch_or_tag(exact) || is_whole_id(exact);
}

bool vr_pipeline_protects_ref(const json_t *pipeline, const char *ref)
{
    const json_t *patterns = vr_json_at(pipeline, "spec.protectedRefs");
    if (!vr_object_is_protected(pipeline))
        return false;
    g_autofree char *own = vr_ref_exact(vr_json_str(pipeline, "spec.source.ref"));
    const char *default_branch = vr_json_str(pipeline, "status.defaultBranch");
    if (!own && default_branch)
        own = g_strconcat(HEADS, default_branch, NULL);
    const char *built = ref ?: own;
    if (!can_be_protected(built))
        return false;
    if (!patterns)
        return vr_str_equal(built, own);
    return built && is_listed(patterns, built);
}

bool vr_library_protected_version(const json_t *library, const char *version, char **exact, GError **error)
{
    const char *name = vr_object_name(library), *own = vr_json_str(library, "spec.ref");
    if (!vr_object_is_protected(library))
        return vr_fail(error, VR_ERROR_FORBIDDEN,
                       "a protected run cannot load the Library \"%s\", since any developer may change it; a "
                       "team admin can set its spec.protected",
                       name);
    const json_t *patterns = vr_json_at(library, "spec.protectedRefs");
    g_autofree char *usual = vr_ref_exact(own), *wanted = vr_ref_exact(version ?: own);
    g_autofree char *tag = version ? g_strconcat(TAGS, version, NULL) : NULL;
    if (can_be_protected(wanted) && (vr_str_equal(wanted, usual) || (wanted && is_listed(patterns, wanted))))
        *exact = g_steal_pointer(&wanted);
    else if (tag && (vr_str_equal(tag, usual) || is_listed(patterns, tag)))
        *exact = g_steal_pointer(&tag);
    else
        return vr_fail(error, VR_ERROR_FORBIDDEN,
                       "a protected run cannot load the version \"%.255s\" of the Library \"%s\"; name no "
                       "version, or have an admin add it to that library's protectedRefs",
                       version ?: own, name);
    return true;
}

/* --- Parameters. */

static bool is_offered(const json_t *parameter, const char *value)
{
    if (vr_str_equal(vr_json_str(parameter, "type"), "boolean"))
        return !g_ascii_strcasecmp(value, "true") || !g_ascii_strcasecmp(value, "false");
    const json_t *choices = json_object_get(parameter, "choices");
    if (vr_json_contains(choices, value) || vr_str_equal(vr_json_str(parameter, "default"), value))
        return true;
    /* An extendedChoice may take several. */
    g_auto(GStrv) picks = g_strsplit(value, ",", -1);
    bool are_choices = choices && vr_str_equal(vr_json_str(parameter, "type"), "string");
    for (char **pick = picks; *pick; pick++)
        are_choices &= vr_json_contains(choices, *pick);
    return are_choices;
}

const json_t *vr_parameter_find(const json_t *declared, const char *name)
{
    for (size_t i = 0; i < json_array_size(declared); i++) {
        if (vr_str_equal(vr_json_str(json_array_get(declared, i), "name"), name))
            return json_array_get(declared, i);
    }
    return NULL;
}

bool vr_pipeline_check_open_values(const json_t *pipeline, const json_t *declared, const json_t *values,
                                   GError **error)
{
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)values, name, value) {
        const json_t *parameter = vr_parameter_find(declared, name);
        const char *text = json_string_value(value);
        if (vr_json_contains(vr_json_at(pipeline, "spec.openParameters"), name) ||
            (text && is_offered(parameter, text)))
            continue;
        return vr_fail(error, VR_ERROR_FORBIDDEN,
                       "the run is protected, and its parameter \"%.100s\" %s; leave it out, ask a team "
                       "admin to give it, or have one add it to the Pipeline's spec.openParameters",
                       name,
                       parameter ? "is free text, which could reach a shell or choose a ref"
                                 : "is not among those that a protected run has declared");
    }
    return true;
}

/* --- Secrets. */

static const char *label_of(const json_t *secret)
{
    return json_string_value(json_object_get(vr_json_at(secret, "metadata.labels"), VR_PROTECTED_SECRET));
}

/* NULL if it names none. */
static GStrv only_pipelines(const json_t *secret)
{
    const char *text =
        json_string_value(json_object_get(vr_json_at(secret, "metadata.annotations"), VR_ONLY_PIPELINES));
    GStrv names = text ? g_strsplit(text, ",", -1) : NULL;
    for (char **name = names; name && *name; name++)
        g_strstrip(*name);
    return names;
}

bool vr_secret_is_protected(const json_t *secret)
{
    return vr_secret_is_for(secret, VR_PROTECTED_SECRET);
}

bool vr_secret_is_companys(const json_t *secret)
{
    return vr_str_equal(vr_object_namespace(secret), VR_SYSTEM_NAMESPACE);
}

static bool is_pipeline_name(const char *text, bool has_team)
{
    g_auto(GStrv) parts = g_strsplit(text, "/", -1);
    return g_strv_length(parts) == (has_team ? 2 : 1) && vr_check_dns_subdomain(parts[0], NULL) &&
           (!has_team || vr_check_dns_subdomain(parts[1], NULL));
}

bool vr_secret_check_protection(const json_t *secret, GError **error)
{
    const char *label = label_of(secret);
    g_auto(GStrv) only = only_pipelines(secret);
    if (label && !vr_str_equal(label, "true") && !vr_str_equal(label, "false"))
        return vr_fail_field(error, "metadata.labels", VR_PROTECTED_SECRET " must be \"true\" or \"false\"");
    if (vr_secret_is_protected(secret) && vr_secret_is_for(secret, VR_RUNNER_CREDENTIAL))
        return vr_fail_field(error, "metadata.labels",
                             "no run gets a runner's login, so it needs no protection; protect the Runner");
    if (!only)
        return true;
    if (!vr_secret_is_protected(secret))
        return vr_fail_field(error, "metadata.annotations",
                             VR_ONLY_PIPELINES
                             " is for a protected Secret; add the label " VR_PROTECTED_SECRET ": \"true\"");
    /* Any team's admin can give a Pipeline any name, so the company must say whose it means. */
    bool needs_team = vr_secret_is_companys(secret), are_names = *only != NULL;
    for (char **name = only; *name; name++)
        are_names &= is_pipeline_name(*name, needs_team);
    return are_names ||
           vr_fail_field(error, "metadata.annotations", VR_ONLY_PIPELINES " must be Pipelines' names, %s",
                         needs_team ? "each with its team, such as payments/deploy"
                                    : "such as deploy,release");
}

bool vr_secret_check_user(const json_t *secret, const char *protected_pipeline, GError **error)
{
    if (!vr_secret_is_protected(secret))
        return true;
    if (!protected_pipeline)
        return vr_fail(error, VR_ERROR_FORBIDDEN,
                       "is protected, so only a protected ref of a protected Pipeline may use it; run that "
                       "Pipeline, or use another Secret");
    g_auto(GStrv) only = only_pipelines(secret);
    return !only || g_strv_contains((const char *const *)only, protected_pipeline) ||
           vr_fail(error, VR_ERROR_FORBIDDEN,
                   "is protected, and not for the Pipeline %s; an admin can add that with: varroactl "
                   "secret set --only",
                   protected_pipeline);
}

/* --- Pods. */

static void add_secret_names(json_t *names, const json_t *value, bool is_reference)
{
    static const char *const references[] = {"secret", "secretRef", "secretKeyRef", "imagePullSecrets", NULL};
    for (size_t i = 0; i < json_array_size(value); i++)
        add_secret_names(names, json_array_get(value, i), is_reference);
    const char *key;
    json_t *member;
    json_object_foreach ((json_t *)value, key, member) {
        if (is_reference && json_is_string(member) &&
            (vr_str_equal(key, "name") || vr_str_equal(key, "secretName")))
            json_array_append(names, member);
        add_secret_names(names, member, g_strv_contains(references, key));
    }
}

json_t *vr_pod_secret_names(const json_t *pod)
{
    json_t *names = json_array();
    add_secret_names(names, json_object_get(pod, "spec"), false);
    return names;
}
