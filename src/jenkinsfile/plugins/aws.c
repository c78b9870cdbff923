/* withAWS, and the steps that run the node's aws program. */
#include <string.h>

#include "program.h"

#define FILES_PER_COMMAND 100

static void set_keys(VrStepCall *step, const char *id, const char *secret, const char *token)
{
    vr_env_set(step->flow, &step->context, "AWS_ACCESS_KEY_ID", id);
    vr_env_set_secret(step->flow, &step->context, "AWS_SECRET_ACCESS_KEY", secret);
    vr_env_set_secret(step->flow, &step->context, "AWS_SESSION_TOKEN", token);
}

/* Sets @answer to what @command prints. */
static VrValue query(VrStepCall *step, const char *command, json_t **answer)
{
    VrValue output =
        vr_try(vr_program_run(step, "aws", vr_keep(step->flow, "%s --output=json", command), true));
    *answer = json_loads(vr_value_text(step->groovy, output), 0, NULL);
    return *answer ? VR_NULL : vr_abort(step->flow, "aws did not answer with JSON");
}

static VrValue role_arn(VrStepCall *step)
{
    const char *role = vr_json_text(step->arguments, "role"),
               *account = vr_argument_text(step->arguments, "roleAccount");
    const char *region = vr_env_get(step->flow, &step->context, "AWS_REGION") ?: "";
    json_auto_t *identity = NULL;
    if (g_str_has_prefix(role, "arn:"))
        return vr_value_string(step->groovy, role);
    if (!account)
        vr_try(query(step, "aws sts get-caller-identity", &identity));
    const char *partition = g_str_has_prefix(region, "cn-")      ? "-cn"
                            : g_str_has_prefix(region, "us-gov") ? "-us-gov"
                                                                 : "";
    return vr_value_string(step->groovy, vr_keep(step->flow, "arn:aws%s:iam::%s:role/%s", partition,
                                                 account ?: vr_json_text(identity, "Account"), role));
}

/* On the current node, with the variables of the step that it is for. Gives the keys as JSON text. */
static VrValue assume_here(VrFlow *flow, void *outer)
{
    VrStepCall step = *(VrStepCall *)outer;
    step.context.agent = flow->branch->context.agent;
    step.context.directory = flow->branch->context.directory;
    const char *arn = vr_value_text(flow->groovy, vr_try(role_arn(&step)));
    g_autofree char *session =
        g_strcanon(g_strdup_printf("Jenkins-%.44s-%" PRId64, vr_json_text(flow->start, "job"),
                                   vr_json_int(flow->start, "number")),
                   G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+=,.@-", '_');
    g_autoptr(GString) command = g_string_new("aws sts assume-role --output=json");
    vr_command_option(flow, command, "--role-arn", arn);
    vr_command_option(flow, command, "--role-session-name",
                      vr_argument_text(step.arguments, "roleSessionName") ?: session);
    vr_command_option(flow, command, "--external-id", vr_json_str(step.arguments, "externalId"));
    vr_command_option(flow, command, "--policy", vr_json_str(step.arguments, "policy"));
    g_string_append_printf(command, " --duration-seconds=%" PRId64,
                           vr_json_int(step.arguments, "duration") ?: 3600);
    vr_say(flow, "Assuming the role %s", arn);
    return vr_program_run(&step, "aws", command->str, true);
}

static VrValue assume_role(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    VrValue text = vr_try(step->context.agent.handle
                              ? assume_here(flow, step)
                              : vr_node_enclose(flow, json_object(), (VrBody){assume_here, step}));
    json_auto_t *answer = json_loads(vr_value_text(step->groovy, text), 0, NULL);
    const char *secret = vr_json_text(answer, "Credentials.SecretAccessKey"),
               *token = vr_json_text(answer, "Credentials.SessionToken");
    if (!*secret)
        return vr_abort(flow, "aws gave no keys for the role");
    vr_flow_mask(flow, secret);
    vr_flow_mask(flow, token);
    set_keys(step, vr_json_text(answer, "Credentials.AccessKeyId"), secret, token);
    return VR_NULL;
}

static VrValue run_with_aws(VrStepCall *step)
{
    static const char *const variables[][2] = {
        {"region", "AWS_DEFAULT_REGION"},    {"region", "AWS_REGION"},
        {"profile", "AWS_DEFAULT_PROFILE"},  {"profile", "AWS_PROFILE"},
        {"endpointUrl", "AWS_ENDPOINT_URL"},
    };
    VrFlow *flow = step->flow;
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
        if (vr_argument_text(step->arguments, variables[i][0]))
            vr_env_set(flow, &step->context, variables[i][1], vr_json_text(step->arguments, variables[i][0]));
    if (vr_argument_text(step->arguments, "credentials")) {
        json_auto_t *credential = NULL;
        vr_try(
            vr_credential_get(flow, vr_json_text(step->arguments, "credentials"), "password", &credential));
        vr_env_set(flow, &step->context, "AWS_ACCESS_KEY_ID", vr_json_text(credential, "username"));
        vr_env_set_secret(flow, &step->context, "AWS_SECRET_ACCESS_KEY",
                          vr_json_text(credential, "password"));
        /* That of an outer block's role does not go with these keys. */
        if (vr_env_get(flow, &step->context, "AWS_SESSION_TOKEN"))
            vr_env_set(flow, &step->context, "AWS_SESSION_TOKEN", "");
    }
    if (vr_argument_text(step->arguments, "role"))
        vr_try(assume_role(step));
    return vr_step_body(step);
}

static const char *url_of(VrStepCall *step, const char *bucket, const char *path)
{
    return vr_keep(step->flow, "s3://%s/%s", vr_json_text(step->arguments, bucket),
                   vr_json_text(step->arguments, path));
}

static GString *copy_command(VrStepCall *step, const char *from, const char *to)
{
    static const char *const options[][2] = {
        {"cacheControl", "--cache-control"},        {"contentType", "--content-type"},
        {"contentEncoding", "--content-encoding"},  {"contentDisposition", "--content-disposition"},
        {"redirectLocation", "--website-redirect"}, {"kmsId", "--sse-kms-key-id"}};
    VrFlow *flow = step->flow;
    GString *command = g_string_new("aws s3 cp --no-progress");
    vr_command_add(flow, command, from);
    vr_command_add(flow, command, to);
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
        vr_command_option(flow, command, options[i][1], vr_json_str(step->arguments, options[i][0]));
    vr_command_option(flow, command, "--sse",
                      vr_argument_text(step->arguments, "kmsId")
                          ? "aws:kms"
                          : vr_json_str(step->arguments, "sseAlgorithm"));
    /* PublicRead is public-read. */
    g_autoptr(GString) acl = g_string_new(NULL);
    for (const char *at = vr_json_text(step->arguments, "acl"); *at; at++)
        g_string_append_printf(acl, "%s%c", acl->len && g_ascii_isupper(*at) ? "-" : "",
                               g_ascii_tolower(*at));
    vr_command_option(flow, command, "--acl", acl->str);
    json_auto_t *metadata = json_object();
    const json_t *pair;
    size_t i;
    json_array_foreach (json_object_get(step->arguments, "metadatas"), i, pair) {
        const char *text = json_string_value(pair), *colon = strchrnul(text, ':');
        json_object_setn_new(metadata, text, (size_t)(colon - text), json_string(colon + (*colon != '\0')));
    }
    g_autofree char *text = json_object_size(metadata) ? vr_json_dump(metadata, JSON_COMPACT) : NULL;
    vr_command_option(flow, command, "--metadata", text);
    g_string_append(command,
                    vr_argument_unless_false(step->arguments, "verbose") ? "" : " --only-show-errors");
    return command;
}

static VrValue copy(VrStepCall *step, const char *from, const char *to, const char *more)
{
    g_autoptr(GString) command = copy_command(step, from, to);
    return vr_program_run(step, "aws", g_string_append(command, more)->str, false);
}

static const char *working_directory(VrStepCall *step)
{
    return vr_flow_path(step->flow, &step->context, vr_json_text(step->arguments, "workingDir"));
}

/* aws has patterns of its own, so it is given the names that Ant's match. */
static VrValue upload_matches(VrStepCall *step, const char *url)
{
    VrFlow *flow = step->flow;
    const char *directory = working_directory(step);
    json_t *request = vr_files_request(flow, vr_json_text(step->arguments, "includePathPattern"),
                                       vr_json_str(step->arguments, "excludePathPattern"), true);
    vr_json_put_str(request, "directory", directory);
    json_auto_t *files = NULL;
    vr_try(vr_flow_request(flow, "find", request, &files));
    if (!json_array_size(files))
        vr_say(flow, "Nothing to upload");
    for (size_t first = 0; first < json_array_size(files); first += FILES_PER_COMMAND) {
        g_autoptr(GString) filters = g_string_new(" --recursive");
        vr_command_option(flow, filters, "--exclude", "*");
        for (size_t i = first; i < MIN(first + FILES_PER_COMMAND, json_array_size(files)); i++) {
            g_autoptr(GString) literal = g_string_new(NULL);
            for (const char *at = json_string_value(json_array_get(files, i)); *at; at++)
                g_string_append_printf(literal, strchr("*?[", *at) ? "[%c]" : "%c", *at);
            vr_command_option(flow, filters, "--include", literal->str);
        }
        vr_try(copy(step, directory, url, filters->str));
    }
    return VR_NULL;
}

static VrValue run_upload(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    const char *url = url_of(step, "bucket", "path"), *file = vr_argument_text(step->arguments, "file"),
               *path;
    if (vr_json_str(step->arguments, "text")) {
        vr_try(vr_step_private_file(step, vr_json_text(step->arguments, "text"), &path));
        vr_try(copy(step, path, file && g_str_has_suffix(url, "/") ? vr_keep(flow, "%s%s", url, file) : url,
                    ""));
    } else if (file) {
        VrContext working = step->context;
        working.directory = working_directory(step);
        path = vr_flow_path(flow, &working, file);
        bool is_directory = vr_try(vr_flow_is_directory(flow, &step->context, path)).boolean;
        vr_try(copy(step, path, url, is_directory ? " --recursive" : ""));
    } else {
        vr_try(upload_matches(step, url));
    }
    return vr_value_string(step->groovy, url);
}

static bool check_upload(const json_t *arguments, GError **error)
{
    return json_object_get(arguments, "text") ||
           vr_arguments_one_of(arguments, "file", "includePathPattern", error);
}

static VrValue run_download(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    const char *url = url_of(step, "bucket", "path"), *key = vr_json_text(step->arguments, "path");
    const char *target = vr_flow_path(flow, &step->context, vr_json_text(step->arguments, "file"));
    if (vr_try(vr_flow_path_exists(flow, target)).boolean) {
        if (!vr_json_bool(step->arguments, "force"))
            return vr_abort(flow, "%s exists; give force: true to replace it", target);
        if (vr_try(vr_flow_is_directory(flow, &step->context, target)).boolean)
            vr_try(vr_flow_empty_directory(flow, target));
    }
    /* As in Jenkins, a directory's files keep their whole keys. */
    return g_str_has_suffix(url, "/")
               ? copy(step, url, vr_flow_path(flow, &step->context, vr_keep(flow, "%s/%s", target, key)),
                      " --recursive")
               : copy(step, url, target, "");
}

static VrValue run_copy(VrStepCall *step)
{
    const char *to = url_of(step, "toBucket", "toPath");
    vr_try(copy(step, url_of(step, "fromBucket", "fromPath"), to, ""));
    return vr_value_string(step->groovy, to);
}

static VrValue run_delete(VrStepCall *step)
{
    const char *url = url_of(step, "bucket", "path");
    return vr_program_run(step, "aws",
                          vr_keep(step->flow, "aws s3 rm %s%s", vr_exec_quote(step->flow, url),
                                  g_str_has_suffix(url, "/") ? " --recursive" : ""),
                          false);
}

static VrValue run_invalidate(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    g_autoptr(GString) target = g_string_new(NULL), paths = g_string_new("--paths");
    vr_command_option(flow, target, "--distribution-id", vr_json_text(step->arguments, "distribution"));
    const json_t *path;
    size_t i;
    json_array_foreach (json_object_get(step->arguments, "paths"), i, path)
        vr_command_add(flow, paths, json_string_value(path));
    json_auto_t *answer = NULL;
    vr_try(query(step, vr_keep(flow, "aws cloudfront create-invalidation %s %s", target->str, paths->str),
                 &answer));
    if (!vr_json_bool(step->arguments, "waitForCompletion"))
        return VR_NULL;
    vr_command_option(flow, target, "--id", vr_json_text(answer, "Invalidation.Id"));
    return vr_program_run(step, "aws",
                          vr_keep(flow, "aws cloudfront wait invalidation-completed %s", target->str), false);
}

static VrValue run_identity(VrStepCall *step)
{
    json_auto_t *answer = NULL;
    vr_try(query(step, "aws sts get-caller-identity", &answer));
    json_auto_t *identity = json_pack("{ss ss ss}", "account", vr_json_text(answer, "Account"), "user",
                                      vr_json_text(answer, "UserId"), "arn", vr_json_text(answer, "Arn"));
    return vr_value_from_json(step->groovy, identity);
}

#define OBJECT                                                                                               \
    " acl=Private|PublicRead|PublicReadWrite|AuthenticatedRead|BucketOwnerRead|BucketOwnerFullControl|"      \
    "AwsExecRead|"                                                                                           \
    "LogDeliveryWrite cacheControl contentType contentDisposition kmsId sseAlgorithm metadatas:texts"
#define S3_IGNORES                                                                                           \
    VR_IGNORES({"pathStyleAccessEnabled payloadSigningEnabled", "the node's aws program chooses that"})

static const VrSymbol steps[] = {
    {"withAWS",
     "credentials region profile endpointUrl role roleAccount externalId roleSessionName duration:int policy",
     VR_TAKES_BODY | VR_IS_OPTION, run_with_aws,
     VR_IGNORES({"useNode", "AWS is always reached from a node"})},
    {"s3Upload",
     "bucket! path file text includePathPattern excludePathPattern workingDir contentEncoding "
     "redirectLocation "
     "verbose:bool" OBJECT,
     VR_NEEDS_NODE, run_upload, check_upload, S3_IGNORES},
    {"s3Download", "file! bucket! path force:bool", VR_NEEDS_NODE, run_download, S3_IGNORES},
    {"s3Copy", "fromBucket! fromPath! toBucket! toPath!" OBJECT, VR_NEEDS_NODE, run_copy, S3_IGNORES},
    {"s3Delete", "bucket! path!", VR_NEEDS_NODE, run_delete, S3_IGNORES},
    {"cfInvalidate", "distribution! paths!:texts waitForCompletion:bool", VR_NEEDS_NODE, run_invalidate},
    {"awsIdentity", "", VR_NEEDS_NODE, run_identity},
    {0},
};

const VrFamily vr_aws_symbols[] = {{VR_STEPS, "step", steps}, {0}};
