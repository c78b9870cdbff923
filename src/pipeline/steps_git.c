/* Checkouts. The cell clones, so a node needs git only for a changelog or a renamed branch. */
#include <string.h>

#include "flow.h"
#include "varroa/model/repository.h"

/* Marks the parts of `scm`, which a script may put together again with other extensions. */
#define OWN "$own"

VrValue vr_scm_value(VrFlow *flow)
{
    if (!vr_json_bool(flow->start, "hasSource"))
        return vr_abort(flow, "this run has no scm: start it with --dir or --repo");
    const json_t *source =
        json_object_get(flow->start, "uploadHead") ?: json_object_get(flow->start, "source");
    const char *url = vr_json_text(source, "url"), *branch = vr_json_text(source, "branch");
    VrValue scm = vr_setting_new(flow, "GitSCM",
                                 json_pack("{ss s[] s[] s[] s[] sb}", "$class", "GitSCM", "branches",
                                           "userRemoteConfigs", "extensions", "submoduleCfg",
                                           "doGenerateSubmoduleConfigurations", false));
    vr_list_add(flow->groovy, vr_groovy_property(flow->groovy, scm, "branches"),
                vr_setting_new(flow, branch, json_pack("{ss sb}", "name", branch, OWN, true)));
    vr_list_add(flow->groovy, vr_groovy_property(flow->groovy, scm, "userRemoteConfigs"),
                vr_setting_new(flow, url,
                               json_pack("{ss ss ss ss? sb}", "url", url, "name", "origin", "refspec",
                                         "+refs/heads/*:refs/remotes/origin/*", "credentialsId",
                                         vr_json_str(flow->start, "sourceCredential"), OWN, true)));
    return scm;
}

/* A branch specifier as a ref. "" is the default branch. */
static const char *ref_of(const char *specifier)
{
    static const char *const prefixes[] = {"*/", "**/", "origin/", "remotes/origin/", "refs/remotes/origin/"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(specifier, prefixes[i]))
            return specifier + strlen(prefixes[i]);
    }
    return specifier;
}

static bool check_specifier(const char *specifier, GError **error)
{
    if (specifier && (strchr(ref_of(specifier), '*') || *specifier == ':'))
        return vr_fail(error, VR_ERROR_INVALID,
                       "Varroa checks out one branch, and \"%s\" is a pattern; name the branch, "
                       "or " VR_ADVICE_JENKINS_CELL,
                       specifier);
    return true;
}

static bool check_branch(const json_t *arguments, GError **error)
{
    return check_specifier(vr_json_str(arguments, "name") ?: vr_json_str(arguments, "branch"), error);
}

static bool check_scm(const json_t *arguments, GError **error)
{
    const json_t *remotes = json_object_get(arguments, "userRemoteConfigs");
    if (json_array_size(json_object_get(arguments, "branches")) > 1 ||
        (json_is_array(remotes) && json_array_size(remotes) != 1))
        return vr_fail(
            error, VR_ERROR_INVALID,
            "Varroa checks out one branch of one remote; name one of each, or " VR_ADVICE_JENKINS_CELL);
    return true;
}

static VrValue parse_changes(VrFlow *flow, const char *log)
{
    json_auto_t *changes = json_array();
    g_auto(GStrv) commits = g_strsplit(log, "\x1e", -1);
    for (char **commit = commits; *commit; commit++) {
        g_auto(GStrv) fields = g_strsplit(*commit, "\x1f", 3);
        if (g_strv_length(fields) != 3)
            continue;
        json_t *paths = vr_split_list(fields[2], "\r\n"), *path;
        size_t i;
        json_array_foreach (paths, i, path)
            json_array_set_new(paths, i, json_pack("{sO}", "path", path));
        json_array_append_new(
            changes, json_pack("{ss ss so}", "email", fields[0], "message", fields[1], "paths", paths));
    }
    return vr_value_from_json(flow->groovy, changes);
}

static VrValue read_changes(VrFlow *flow, const VrContext *context)
{
    const char *previous = vr_json_text(vr_history_last(flow, NULL), "commit");
    if (!vr_git_ref_is_hex(previous))
        return vr_list_new(flow->groovy);
    VrValue log = vr_try(vr_exec_quietly(
        flow, context, "list the changes since the previous build, for which the node needs git",
        vr_keep(flow,
                "git -c core.quotepath=off log --ignore-missing --max-count=1024 --no-renames --name-only %s "
                "%s..HEAD --",
                vr_exec_quote(flow, "--format=%x1e%ae%x1f%B%x1f"), previous)));
    return parse_changes(flow, vr_value_text(flow->groovy, log));
}

static const json_t *find_extension(const json_t *scm, const char *name)
{
    size_t i;
    const json_t *extension;
    json_array_foreach (json_object_get(scm, "extensions"), i, extension) {
        if (vr_symbol_is(extension, name))
            return extension;
    }
    return NULL;
}

/* Null for the run's own source. */
static json_t *describe_repository(VrStepCall *step, const json_t *scm)
{
    VrFlow *flow = step->flow;
    const json_t *remote = json_array_get(json_object_get(scm, "userRemoteConfigs"), 0);
    const json_t *branch = json_array_get(json_object_get(scm, "branches"), 0);
    if (vr_json_bool(remote, OWN) && vr_json_bool(branch, OWN))
        return NULL;
    g_autofree char *url =
        g_strstrip(g_strdup(vr_env_expand(flow, &step->context, vr_json_text(remote, "url"))));
    g_autofree char *specifier = g_strstrip(
        g_strdup(vr_env_expand(flow, &step->context, branch ? vr_json_text(branch, "name") : "master")));
    /* Some forges put a user in the HTTPS address that they offer. The credential has its own. */
    g_autoptr(VrRepositoryUrl) parsed =
        vr_check_repository_url(url, NULL) ? NULL : vr_repository_url_parse(url, NULL);
    g_autofree char *plain = parsed ? vr_repository_url_format(parsed) : NULL;
    return json_pack("{ss ss* ss*}", "url", plain ?: url, "ref",
                     *ref_of(specifier) ? ref_of(specifier) : NULL, "credential",
                     vr_credential_name(flow, vr_json_str(remote, "credentialsId")));
}

static VrValue name_branch(VrFlow *flow, const VrContext *context, const json_t *extension,
                           const char *branch)
{
    const char *name = vr_env_expand(flow, context, vr_json_text(extension, "localBranch"));
    if (!*name || vr_str_equal(name, "**") || vr_str_equal(name, branch))
        return vr_value_string(flow->groovy, branch);
    vr_try(vr_exec_quietly(flow, context, "name the local branch, for which the node needs git",
                           vr_keep(flow, "git checkout -q -B %s", vr_exec_quote(flow, name))));
    return vr_value_string(flow->groovy, name);
}

static VrValue variables_of(VrFlow *flow, const json_t *head, bool is_own)
{
    /* A multibranch job names its branch without the remote, and a tag or a pull request by the job. */
    const char *job_branch = is_own ? vr_json_str(flow->start, "environment.BRANCH_NAME") : NULL;
    const char *branch = vr_argument_text(head, "branch") ?: job_branch,
               *remote = job_branch ? "" : "origin/";
    json_auto_t *variables = json_pack("{ss* ss* ss*}", "GIT_COMMIT", vr_json_str(head, "commit"), "GIT_URL",
                                       vr_json_str(head, "url"), "GIT_BRANCH",
                                       branch ? vr_keep(flow, "%s%s", remote, branch) : NULL);
    if (is_own) {
        vr_json_put_str(variables, "GIT_PREVIOUS_COMMIT", vr_json_str(vr_history_last(flow, NULL), "commit"));
        vr_json_put_str(variables, "GIT_PREVIOUS_SUCCESSFUL_COMMIT",
                        vr_json_str(vr_history_last(flow, "SUCCESS"), "commit"));
    }
    return vr_value_from_json(flow->groovy, variables);
}

static VrValue check_out(VrStepCall *step, const json_t *scm)
{
    VrFlow *flow = step->flow;
    VrContext context = step->context;
    const char *below = vr_json_text(find_extension(scm, "RelativeTargetDirectory"), "relativeTargetDir");
    context.directory = vr_agent_path(flow, &context, vr_env_expand(flow, &context, below));
    if (find_extension(scm, "cleanBeforeCheckout") || find_extension(scm, "cleanAfterCheckout") ||
        find_extension(scm, "WipeWorkspace"))
        vr_try(vr_agent_empty(flow, context.directory));

    json_t *repository = describe_repository(step, scm);
    bool is_own = !repository;
    json_auto_t *answer = NULL;
    vr_try(vr_ask(flow, "checkout",
                  json_pack("{ss ss so*}", "node", context.agent.handle, "directory", context.directory,
                            "repository", repository),
                  &answer));
    if (is_own && flow->wants_changes && flow->changes.kind == VR_VALUE_NULL &&
        vr_json_str(answer, "commit")) {
        VrValue changes = read_changes(flow, &context);
        if (vr_is_interruption(changes))
            return changes;
        flow->changes = changes;
    }

    /* A working tree has no .git, so its sender has said where it came from. */
    const json_t *head = is_own ? json_object_get(flow->start, "uploadHead") : NULL;
    VrValue result = variables_of(flow, head ?: answer, is_own);
    const json_t *local = find_extension(scm, "localBranch");
    VrValue name = local || is_own
                       ? vr_try(name_branch(flow, &context, local, vr_argument_text(answer, "branch")))
                       : VR_NULL;
    if (name.kind != VR_VALUE_NULL)
        vr_map_put(step->groovy, result, "GIT_LOCAL_BRANCH", name);
    return result;
}

static VrValue run_checkout(VrStepCall *step)
{
    return check_out(step, json_object_get(step->arguments, "scm"));
}

static VrValue run_git(VrStepCall *step)
{
    json_auto_t *scm = json_pack("{s[O] s[{ss}] s[{ss}]}", "userRemoteConfigs", step->arguments, "branches",
                                 "name", vr_argument_text(step->arguments, "branch") ?: "master",
                                 "extensions", VR_SYMBOL, "localBranch");
    return check_out(step, scm);
}

static const VrSymbol steps[] = {
    {"checkout", "scm!:scm ~changelog ~poll", VR_NEEDS_NODE, run_checkout},
    {"git", "url! branch credentialsId ~changelog ~poll", VR_NEEDS_NODE, run_git, check_branch},
    {0},
};

static const VrSymbol systems[] = {
    {"scmGit",
     "userRemoteConfigs!:[remote] branches:[branch] extensions:[extension] ~browser ~gitTool ~submoduleCfg "
     "~doGenerateSubmoduleConfigurations",
     .check = check_scm, .class = "GitSCM"},
    {0},
};
static const VrSymbol remotes[] = {
    {"UserRemoteConfig", "url! credentialsId name=origin| ~refspec " OWN ":bool", VR_IS_PLAIN},
    {0},
};
static const VrSymbol branches[] = {{"BranchSpec", "name! " OWN ":bool", VR_IS_PLAIN, .check = check_branch},
                                    {0}};

static const VrSymbol extensions[] = {
    {"RelativeTargetDirectory", "relativeTargetDir!"},
    {"localBranch", "localBranch", .class = "LocalBranch"},
    {"cleanBeforeCheckout", "~deleteUntrackedNestedRepositories", .class = "CleanBeforeCheckout"},
    {"cleanAfterCheckout", "~deleteUntrackedNestedRepositories", .class = "CleanCheckout"},
    {"WipeWorkspace", ""},
    {"submodule", "disableSubmodules:bool=false trackingSubmodules:bool=false *", .class = "SubmoduleOption"},
    {"cloneOption", "*", VR_IS_IGNORED, .class = "CloneOption"},
    {"checkoutOption", "*", VR_IS_IGNORED, .class = "CheckoutOption"},
    {"pruneStaleBranch", "", VR_IS_IGNORED, .class = "PruneStaleBranch"},
    {"pruneTags", "pruneTags:bool", VR_IS_IGNORED, .class = "PruneStaleTag"},
    {0},
};

const VrFamily vr_git_symbols[] = {
    {VR_STEPS, "step", steps},
    {"scm", "source system", systems},
    {"remote", "Git remote", remotes, .is_directive = true},
    {"branch", "Git branch specifier", branches, .is_directive = true},
    {"extension", "Git extension", extensions},
    {0},
};
