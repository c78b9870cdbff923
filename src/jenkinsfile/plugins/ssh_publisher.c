/* sshPublisher. Jenkins keeps its servers for the whole controller. Here each is a credential, whose username
 * is USER@HOST[:PORT][/DIRECTORY]. */
#include <string.h>

#include "ssh_client.h"

#define DEFAULT_TIMEOUT_MS 120000
#define MAX_RETRIES 100

typedef struct {
    VrSshServer server;
    const char *root;
} Destination;

static VrValue find_destination(VrFlow *flow, const char *name, Destination *destination)
{
    json_auto_t *login = NULL;
    vr_try(vr_credential_get(flow, name, "username", &login));
    g_autofree char *address = g_strconcat("ssh://", vr_json_text(login, "username"), NULL);
    g_autoptr(GUri) uri = g_uri_parse(address, G_URI_FLAGS_NONE, NULL);
    if (!uri || !g_uri_get_user(uri) || !*g_uri_get_host(uri))
        return vr_abort(flow, "the credential \"%s\" needs USER@HOST[:PORT][/DIRECTORY] as its username",
                        name);
    *destination =
        (Destination){{vr_keep(flow, "%s", g_uri_get_host(uri)), vr_keep(flow, "%s", g_uri_get_user(uri)),
                       MAX(g_uri_get_port(uri), 0), .host_key_checking = "accept-new"},
                      vr_keep(flow, "%s", *g_uri_get_path(uri) ? g_uri_get_path(uri) : ".")};
    const char **slots[] = {&destination->server.key, &destination->server.password,
                            &destination->server.passphrase};
    static const char *const keys[] = {"privateKey", "password", "passphrase"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        *slots[i] =
            vr_argument_text(login, keys[i]) ? vr_keep(flow, "%s", vr_json_text(login, keys[i])) : NULL;
    return VR_NULL;
}

/* Its parts, with one "/" between each. */
static const char *tidy_path(VrFlow *flow, const char *path)
{
    g_autofree char *whole = g_strconcat("/", path ?: "", NULL),
                    *tidy = g_canonicalize_filename(whole + strspn(whole, "/") - 1, "/");
    return vr_keep(flow, "%s", tidy + 1);
}

/* Makes the directories above @path, which is below the root, unless @made has them. */
static VrValue add_directories(VrFlow *flow, GString *batch, const char *path, json_t *made)
{
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        g_autofree char *directory = g_strndup(path, (size_t)(slash - path));
        if (!json_object_get(made, directory))
            vr_try(vr_sftp_add(flow, batch, "-mkdir", directory, NULL));
        json_object_set_new(made, directory, json_true());
    }
    return VR_NULL;
}

static VrValue find_sources(VrStepCall *step, const json_t *transfer, json_t **files)
{
    const char *separators = vr_str_equal(vr_json_str(transfer, "patternSeparator"), ",") ? "," : ", ";
    json_t *request = vr_files_request(step->flow, NULL, NULL, !vr_json_bool(transfer, "noDefaultExcludes"));
    static const char *const lists[][2] = {{"sourceFiles", "includes"}, {"excludes", "excludes"}};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        json_auto_t *words = vr_split_list(vr_argument_expanded(step, transfer, lists[i][0]), separators);
        g_autofree char *joined = vr_json_join(words, ",");
        json_auto_t *patterns = vr_files_request(step->flow, joined, NULL, true);
        json_object_set(request, lists[i][1], json_object_get(patterns, "includes"));
    }
    return vr_flow_request(step->flow, "find", request, files);
}

static VrValue send_files(VrStepCall *step, const Destination *destination, const json_t *transfer)
{
    VrFlow *flow = step->flow;
    const char *directory = tidy_path(flow, vr_argument_expanded(step, transfer, "remoteDirectory"));
    const char *prefix = tidy_path(flow, vr_argument_expanded(step, transfer, "removePrefix"));
    json_auto_t *files = NULL, *made = json_object(), *sent = json_object();
    vr_try(find_sources(step, transfer, &files));
    g_autoptr(GString) batch = g_string_new(NULL);
    vr_try(vr_sftp_add(flow, batch, "cd", destination->root, NULL));
    for (size_t i = 0; i < json_array_size(files); i++) {
        const char *file = json_string_value(json_array_get(files, i)), *name = file + strlen(prefix);
        if (*prefix && (!g_str_has_prefix(file, prefix) || *name++ != '/'))
            return vr_abort(
                flow,
                "Failed to remove prefix from file named [%s]. Prefix [%s] must be present in all file paths",
                file, prefix);
        if (vr_json_bool(transfer, "flatten") && strrchr(name, '/'))
            name = strrchr(name, '/') + 1;
        g_autofree char *path = g_strconcat(directory, *directory ? "/" : "", name, NULL);
        if (json_object_get(sent, path))
            return vr_abort(flow, "with flatten, two files would be named %s", name);
        json_object_set_new(sent, path, json_true());
        vr_try(add_directories(flow, batch, path, made));
        vr_try(vr_sftp_add(flow, batch, vr_json_bool(transfer, "keepFilePermissions") ? "put -p" : "put",
                           file, path));
    }
    if (vr_json_bool(transfer, "cleanRemote")) {
        if (!*directory && vr_str_equal(destination->root, "."))
            return vr_abort(flow, "cleanRemote would empty the user's home; give a remoteDirectory");
        const char *place = vr_exec_quote(flow, vr_keep(flow, "%s/%s", destination->root, directory));
        vr_try(vr_ssh_run(
            step, &destination->server,
            &(VrSshCommand){
                vr_keep(flow, "[ ! -d %s ] || find %s/. ! -name . -prune -exec rm -rf {} +", place, place)}));
    }
    if (json_array_size(files))
        vr_try(vr_sftp_run(step, &destination->server, batch->str));
    vr_say(flow, "SSH: Transferred %zu file(s)", json_array_size(files));
    return VR_NULL;
}

static VrValue run_transfer(VrStepCall *step, const Destination *destination, const json_t *transfer)
{
    const char *command = vr_argument_expanded(step, transfer, "execCommand");
    if (vr_argument_text(transfer, "sourceFiles"))
        vr_try(send_files(step, destination, transfer));
    else if (!command)
        return vr_abort(step->flow, "a transfer needs sourceFiles, an execCommand, or both");
    VrSshServer server = destination->server;
    server.has_terminal = vr_json_bool(transfer, "usePty");
    server.forwards_agent = vr_json_bool(transfer, "useAgentForwarding");
    int64_t timeout =
        json_object_get(transfer, "execTimeout") ? vr_json_int(transfer, "execTimeout") : DEFAULT_TIMEOUT_MS;
    return command ? vr_ssh_run(step, &server, &(VrSshCommand){command, .timeout_ms = timeout}) : VR_NULL;
}

static bool has_failed(VrValue outcome)
{
    return vr_thrown(outcome) && vr_exception_is(outcome, "IOException");
}

static VrValue publish(VrStepCall *step, const json_t *publisher)
{
    VrFlow *flow = step->flow;
    Destination destination;
    vr_try(find_destination(flow, vr_json_text(publisher, "configName"), &destination));
    vr_say(flow, "SSH: Connecting with configuration [%s]", vr_json_text(publisher, "configName"));
    const json_t *transfers = json_object_get(publisher, "transfers");
    int64_t retries = MIN(vr_json_int(publisher, "sshRetry.retries"), MAX_RETRIES);
    for (size_t i = 0; i < json_array_size(transfers);) {
        VrValue outcome = run_transfer(step, &destination, json_array_get(transfers, i));
        i += !vr_thrown(outcome);
        if (!vr_thrown(outcome))
            continue;
        if (!has_failed(outcome) || retries-- <= 0)
            return outcome;
        vr_say(flow, "SSH: %s; trying again", vr_exception_message(outcome));
        vr_try(vr_flow_request(
            flow, "sleep", json_pack("{sI}", "ms", (json_int_t)vr_json_int(publisher, "sshRetry.retryDelay")),
            NULL));
    }
    return VR_NULL;
}

static VrValue run_publisher(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    if (vr_result_is_worse(vr_flow_result_seen(flow), VR_RESULT_UNSTABLE)) {
        vr_say(flow, "SSH: Current build result is [%s], not going to run.",
               vr_result_name(vr_flow_result_seen(flow)));
        return VR_NULL;
    }
    const json_t *publisher;
    size_t i;
    json_array_foreach (json_object_get(step->arguments, "publishers"), i, publisher) {
        VrValue outcome = publish(step, publisher);
        if (!has_failed(outcome)) {
            vr_try(outcome);
            continue;
        }
        const char *reason = vr_keep(flow, "Publishing over SSH failed: %s", vr_exception_message(outcome));
        VrResult result =
            vr_json_bool(step->arguments, "failOnError") ? VR_RESULT_FAILURE : VR_RESULT_UNSTABLE;
        vr_say(flow, "ERROR: %s", reason);
        vr_flow_mark_result(flow, result, result, reason);
        if (!vr_json_bool(step->arguments, "continueOnError"))
            break;
    }
    return VR_NULL;
}

static bool check_transfer(const json_t *transfer, GError **error)
{
    const char *separator = vr_argument_text(transfer, "patternSeparator");
    return !separator || vr_str_equal(separator, ",") || vr_str_equal(separator, "[, ]+") ||
           vr_fail(error, VR_ERROR_INVALID,
                   "\"patternSeparator\" must be ',' or '[, ]+'; change it, or " VR_ADVICE_JENKINS_CELL);
}

static const VrSymbol steps[] = {
    {"sshPublisher", "publishers!:[ssh-publisher] continueOnError:bool failOnError:bool", VR_NEEDS_NODE,
     run_publisher,
     VR_IGNORES({"alwaysPublishFromMaster masterNodeName", "files always go from the current node"})},
    {0},
};
static const VrSymbol publishers[] = {
    {"sshPublisherDesc", "configName! transfers!:[ssh-transfer] sshRetry:ssh-retry", VR_IS_PLAIN,
     .class = "BapSshPublisher",
     VR_IGNORES({"verbose", "a command's output is always logged"},
                {"usePromotionTimestamp useWorkspaceInPromotion sshLabel",
                 "it is for promotions and paramPublish, which Varroa lacks"})},
    {0},
};
static const VrSymbol transfers[] = {
    {"sshTransfer",
     "sourceFiles excludes removePrefix remoteDirectory flatten:bool cleanRemote:bool noDefaultExcludes:bool "
     "patternSeparator keepFilePermissions:bool execCommand execTimeout:int usePty:bool "
     "useAgentForwarding:bool "
     "makeEmptyDirs:bool=false remoteDirectorySDF:bool=false useSftpForExec:bool=false",
     VR_IS_PLAIN, .check = check_transfer, .class = "BapSshTransfer"},
    {0},
};
static const VrSymbol retries[] = {{"BapSshRetry", "retries:int retryDelay:int", VR_IS_PLAIN}, {0}};

const VrFamily vr_ssh_publisher_symbols[] = {{VR_STEPS, "step", steps},
                                             {"ssh-publisher", "SSH publisher", publishers},
                                             {"ssh-transfer", "SSH transfer", transfers},
                                             {"ssh-retry", "SSH retry rule", retries, .is_directive = true},
                                             {0}};
