/* Archives, checksums, and who and what a build is. */
#include <string.h>

#include "jenkinsfile/flow.h"

static VrValue need_unix(VrStepCall *step)
{
    return step->context.agent.is_unix
               ? VR_NULL
               : vr_lack(step->flow, "Varroa has no %s on Windows; use tar in a bat step", step->name);
}

static const char *path_of(VrStepCall *step, const char *argument)
{
    return vr_flow_path(step->flow, &step->context, vr_argument_text(step->arguments, argument) ?: ".");
}

/* Writes the names of the files that go in the archive, and gives that file's path. */
static VrValue list_files(VrStepCall *step, const char *archive)
{
    VrFlow *flow = step->flow;
    json_t *request = vr_files_request(flow, vr_argument_text(step->arguments, "glob") ?: "**/*",
                                       vr_json_str(step->arguments, "exclude"),
                                       vr_argument_unless_false(step->arguments, "defaultExcludes"));
    vr_json_put_str(request, "directory", path_of(step, "dir"));
    json_auto_t *files = NULL;
    vr_try(vr_flow_request(flow, "find", request, &files));
    g_autofree char *names = vr_json_join(files, "\n");
    if (!*names)
        return vr_abort(flow, "no file matches, so there is nothing to put in %s", archive);
    const char *list = vr_keep(flow, "%s/names", vr_step_scratch(step));
    vr_try(vr_flow_write_file(flow, list, names, strlen(names), true));
    return vr_value_string(step->groovy, list);
}

/* It keeps its path from the current directory, or if it is elsewhere only its name. */
static VrValue keep_as_artifact(VrStepCall *step, const char *archive)
{
    g_autofree char *here = g_canonicalize_filename(step->context.directory, "/");
    g_autofree char *path = g_canonicalize_filename(archive, "/");
    bool is_below = g_str_has_prefix(path, here) && path[strlen(here)] == '/';
    char *slash = is_below ? path + strlen(here) : strrchr(path, '/');
    json_t *request = vr_files_request(step->flow, NULL, NULL, false);
    vr_json_put(request, "includes", json_pack("[s]", slash + 1));
    if (!is_below)
        vr_json_put(request, "directory", json_stringn(path, (size_t)(slash + 1 - path)));
    json_auto_t *answer = NULL;
    vr_try(vr_flow_request(step->flow, "archive", request, &answer));
    return vr_json_int(answer, "files") ? VR_NULL : vr_abort(step->flow, "cannot archive %s", archive);
}

/* zip and tar. Both fail for a name that they do not find, such as one with a line break. */
static VrValue run_pack(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    bool is_zip = vr_str_equal(step->name, "zip");
    const char *archive = path_of(step, is_zip ? "zipFile" : "file");
    vr_try(need_unix(step));
    if (vr_try(vr_flow_path_exists(flow, archive)).boolean) {
        if (!vr_json_bool(step->arguments, "overwrite"))
            return vr_abort(flow, "%s exists; give overwrite: true", archive);
        vr_flow_discard(flow, archive);
    }
    const char *list = vr_exec_quote(flow, vr_value_text(step->groovy, vr_try(list_files(step, archive))));
    /* zip would add ".zip" to a name with no dot. */
    const char *made = vr_exec_quote(flow, vr_keep(flow, "%s/made.zip", vr_step_scratch(step)));
    /* With --null, tar reads no name as an option or as having escapes. */
    const char *command =
        is_zip ? vr_keep(flow, "zip -q -nw -MM %s -@ <%s", made, list)
               : vr_keep(flow, "tr '\\n' '\\000' <%s | tar -c%sf %s --null -T -", list,
                         vr_argument_unless_false(step->arguments, "compress") ? "z" : "", made);
    g_autofree char *parent = g_path_get_dirname(archive);
    vr_try(vr_exec_quietly(flow, &step->context, vr_keep(flow, "run %s on the node", step->name),
                           vr_keep(flow, "cd %s\n%s\nmkdir -p %s\nmv %s %s",
                                   vr_exec_quote(flow, path_of(step, "dir")), command,
                                   vr_exec_quote(flow, parent), made, vr_exec_quote(flow, archive))));
    return vr_json_bool(step->arguments, "archive") ? keep_as_artifact(step, archive) : VR_NULL;
}

static VrValue run_unpack(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    const char *directory = vr_exec_quote(flow, path_of(step, "dir"));
    vr_try(need_unix(step));
    const char *command =
        vr_str_equal(step->name, "unzip")
            ? vr_keep(flow, "unzip -q -o %s -d", vr_exec_quote(flow, path_of(step, "zipFile")))
            : vr_keep(flow, "tar -xpof %s -C", vr_exec_quote(flow, path_of(step, "file")));
    vr_try(vr_exec_quietly(flow, &step->context, vr_keep(flow, "run %s on the node", step->name),
                           vr_keep(flow, "mkdir -p %s\n%s %s", directory, command, directory)));
    return VR_NULL;
}

static VrValue run_checksum(VrStepCall *step)
{
    g_autoptr(GBytes) bytes = NULL;
    vr_try(vr_flow_read_file(step->flow, vr_json_text(step->arguments, "file"), &bytes));
    g_autofree char *sum = g_compute_checksum_for_bytes(
        vr_str_equal(step->name, "sha1") ? G_CHECKSUM_SHA1 : G_CHECKSUM_SHA256, bytes);
    return vr_value_string(step->groovy, sum);
}

static VrValue run_describe(VrStepCall *step)
{
    bool is_name = vr_str_equal(step->name, "buildName");
    const char *text =
        vr_env_expand(step->flow, &step->context,
                      vr_json_text(step->arguments, is_name ? "nameTemplate" : "descriptionTemplate"));
    VrValue value = vr_value_string(step->groovy, text);
    return vr_groovy_invoke(step->groovy, vr_global_get(step->flow, "currentBuild"),
                            &(VrInvocation){is_name ? "setDisplayName" : "setDescription", &value, 1});
}

/* A run that an event or another job started has no such user. */
static VrValue run_with_user(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    const char *cause = vr_json_str(flow->start, "cause") ?: "UserIdCause";
    const char *user = vr_str_equal(cause, "UserIdCause") ? vr_json_text(flow->start, "user") : "";
    bool is_timer = g_str_has_suffix(cause, "TimerTriggerCause"),
         is_poll = vr_str_equal(cause, "SCMTriggerCause");
    const char *name = is_timer ? "Timer Trigger" : is_poll ? "SCM Change" : vr_json_str(flow->start, "userProfile.fullName") ?: user;
    json_auto_t *words = vr_split_list(name, " ");
    vr_env_set(flow, &step->context, "BUILD_USER", name);
    vr_env_set(flow, &step->context, "BUILD_USER_ID", is_timer ? "timer" : is_poll ? "scmChange" : user);
    vr_env_set(flow, &step->context, "BUILD_USER_FIRST_NAME",
               json_string_value(json_array_get(words, 0)) ?: "");
    vr_env_set(flow, &step->context, "BUILD_USER_LAST_NAME",
               json_string_value(json_array_get(words, 1)) ?: "");
    vr_env_set(flow, &step->context, "BUILD_USER_EMAIL",
               vr_json_str(flow->start, "userProfile.email")
                   ?: strchr(user, '@') ? user
                                        : "");
    g_autofree char *groups = vr_json_join(vr_json_at(flow->start, "userProfile.groups"), ",");
    if (vr_json_at(flow->start, "userProfile"))
        vr_env_set(flow, &step->context, "BUILD_USER_GROUPS", groups);
    return vr_step_body(step);
}

static const VrSymbol wrappers[] = {{"BuildUser", "", 0, run_with_user}, {0}};

static const VrSymbol steps[] = {
    {"withBuildUser", "", VR_TAKES_BODY | VR_IS_OPTION, run_with_user},
    {"zip", "zipFile! dir glob exclude defaultExcludes:bool overwrite:bool archive:bool", VR_NEEDS_NODE,
     run_pack},
    {"tar", "file! dir glob exclude defaultExcludes:bool overwrite:bool archive:bool compress:bool",
     VR_NEEDS_NODE, run_pack},
    {"untar", "file! dir glob= keepPermissions:bool=true", VR_NEEDS_NODE, run_unpack,
     VR_IGNORES({"quiet", "untar never lists the files"})},
    {"unzip", "zipFile! dir glob= charset=UTF-8|", VR_NEEDS_NODE, run_unpack,
     VR_IGNORES({"quiet", "unzip never lists the files"})},
    {"sha1", "file!", VR_NEEDS_NODE, run_checksum},
    {"sha256", "file!", VR_NEEDS_NODE, run_checksum},
    {"buildName", "nameTemplate!", 0, run_describe},
    {"buildDescription", "descriptionTemplate!", 0, run_describe},
    {0},
};

const VrFamily vr_utility_symbols[] = {
    {VR_STEPS, "step", steps}, {"wrapper", "wrapper", wrappers, .is_directive = true}, {0}};
