/* Containers and registries, through the docker command on the node, as in Jenkins. */
#include <string.h>

#include "jenkinsfile/flow.h"

VrValue vr_docker_command(VrFlow *flow, const char *script, bool captures)
{
    VrValue output = vr_try(vr_step_run(flow, flow->branch->context.agent.is_unix ? "sh" : "bat",
                                        json_pack("{ss+ sb}", "script",
                                                  flow->branch->context.agent.is_unix || !captures ? "" : "@",
                                                  script, "returnStdout", captures),
                                        VR_NO_BODY));
    g_autofree char *trimmed = captures ? g_strstrip(g_strdup(vr_value_text(flow->groovy, output))) : NULL;
    return vr_value_string(flow->groovy, trimmed);
}

VrValue vr_docker_check_image(VrFlow *flow, const char *image)
{
    static const char allowed[] = G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "._-/:@[]";
    if (*image && *image != '-' && !image[strspn(image, allowed)])
        return VR_NULL;
    return vr_throw(flow->groovy, "IllegalArgumentException", "\"%s\" is not the name of an image", image);
}

const char *vr_docker_qualify(VrFlow *flow, const char *registry_url, const char *image)
{
    const char *scheme_end = strstr(registry_url ?: "", "://");
    const char *host = scheme_end ? scheme_end + 3 : registry_url ?: "";
    const char *prefix = vr_keep(flow, "%.*s/", (int)strcspn(host, "/"), host);
    bool is_default = vr_str_equal(prefix, "/") || vr_str_equal(prefix, "index.docker.io/");
    return is_default || g_str_has_prefix(image, prefix) ? image : vr_keep(flow, "%s%s", prefix, image);
}

const char *vr_docker_image_name(VrFlow *flow, const char *image)
{
    return vr_docker_qualify(flow, vr_env_get(flow, &flow->branch->context, "DOCKER_REGISTRY_URL"), image);
}

VrValue vr_docker_pull(VrFlow *flow, const char *image)
{
    vr_try(vr_docker_check_image(flow, image));
    return vr_docker_command(
        flow, vr_keep(flow, "docker pull %s", vr_exec_quote(flow, vr_docker_image_name(flow, image))), false);
}

static VrValue describe_container(VrStepCall *step, const char *name, GString *command)
{
    VrFlow *flow = step->flow;
    const VrAgent *agent = &step->context.agent;
    const char *image = vr_json_text(step->arguments, "image"), *key;
    vr_try(vr_docker_check_image(flow, image));
    g_string_printf(command, "docker run -t -d --cidfile %s -u \"$(id -u):$(id -g)\"",
                    vr_exec_quote(flow, name));
    vr_try(vr_exec_append_words(flow, vr_json_text(step->arguments, "args"), command));
    g_string_append_printf(command, " -w %s", vr_exec_quote(flow, step->context.directory));

    bool is_within = g_str_has_prefix(vr_keep(flow, "%s/", step->context.directory),
                                      vr_keep(flow, "%s/", agent->workspace));
    const char *mounts[] = {agent->workspace, agent->temporary, is_within ? NULL : step->context.directory,
                            NULL};
    for (const char **mount = mounts; *mount; mount++)
        g_string_append_printf(command, " -v %s",
                               vr_exec_quote(flow, vr_keep(flow, "%s:%s:rw,z", *mount, *mount)));

    /* By name alone, so that no value is among the arguments. */
    json_auto_t *variables = vr_env_changes(flow, &step->context);
    const json_t *value;
    json_object_foreach (variables, key, value) {
        if (json_is_string(value) && g_ascii_strcasecmp(key, "PATH"))
            g_string_append_printf(command, " -e %s", vr_exec_quote(flow, key));
    }
    g_string_append_printf(command, " %s cat", vr_exec_quote(flow, image));
    return VR_NULL;
}

static VrValue work_inside(VrStepCall *step, const char *id_file, const char *command)
{
    VrFlow *flow = step->flow;
    vr_say(flow, "$ %s", command);
    VrValue said = vr_try(vr_exec_quietly(
        flow, &step->context,
        vr_keep(flow, "start a container of %s", vr_json_text(step->arguments, "image")),
        vr_keep(flow, "mkdir -p %s && %s >/dev/null && echo && cat %s",
                vr_exec_quote(flow, vr_step_scratch(step)), command, vr_exec_quote(flow, id_file))));
    const char *output = vr_value_text(step->groovy, said), *id = strrchr(output, '\n');
    json_t *request = json_pack("{ss so}", "dockerId", id ? id + 1 : output, "environment",
                                vr_env_changes(flow, &step->context));
    step->context.agent.keeps_path = true;
    return vr_step_body_inside(step, request);
}

static VrValue run_with_container(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    if (!step->context.agent.is_unix)
        return vr_lack(flow,
                       "Varroa cannot run steps inside a container on Windows; " VR_ADVICE_JENKINS_CELL);
    /* The id is in a file, so that a container is removed even if its start was interrupted. */
    const char *id_file = vr_keep(flow, "%s/id", vr_step_scratch(step));
    g_autoptr(GString) command = g_string_new(NULL);
    vr_try(describe_container(step, id_file, command));
    VrValue outcome = work_inside(step, id_file, command->str);
    vr_tidy(
        flow, "exec",
        vr_exec_request(
            flow, &flow->branch->context,
            vr_keep(flow, "id=$(cat %s) || exit\ndocker stop -t 1 \"$id\"\ndocker rm -f --volumes \"$id\"",
                    vr_exec_quote(flow, id_file))));
    return outcome;
}

static VrValue has_image(VrFlow *flow, const char *image)
{
    json_auto_t *answer = NULL;
    const char *script = vr_keep(flow, "docker image inspect -f . %s", vr_exec_quote(flow, image));
    vr_try(vr_flow_request(flow, "exec", vr_exec_request(flow, &flow->branch->context, script), &answer));
    return vr_value_boolean(!vr_json_int(answer, "status"));
}

VrValue vr_docker_inside(VrFlow *flow, const char *image, const char *arguments, VrBody body)
{
    vr_try(vr_docker_check_image(flow, image));
    const char *full = vr_docker_image_name(flow, image);
    if (!vr_str_equal(full, image) && vr_try(has_image(flow, image)).boolean)
        full = image;
    else if (!vr_try(has_image(flow, full)).boolean)
        vr_try(vr_docker_pull(flow, image));
    return vr_step_run(flow, "withDockerContainer", json_pack("{ss ss}", "image", full, "args", arguments),
                       body);
}

/* The login goes in a copy of the node's configuration, which is removed with the step. */
static VrValue log_in(VrStepCall *step, const char *url, const char *id)
{
    VrFlow *flow = step->flow;
    json_auto_t *credential = NULL;
    vr_try(vr_credential_get(flow, id, "password", &credential));
    const char *directory = vr_step_scratch(step), *password = vr_json_text(credential, "password");
    const char *file = vr_flow_path(flow, &step->context, vr_keep(flow, "%s/password", directory));
    vr_try(vr_flow_write_file(flow, file, password, strlen(password), true));

    const char *quoted = vr_exec_quote(flow, directory);
    const char *copy =
        step->context.agent.is_unix
            ? vr_keep(flow,
                      "for own in config.json contexts cli-plugins; do\n"
                      "cp -R \"${DOCKER_CONFIG:-$HOME/.docker}/$own\" %s 2>/dev/null || :\ndone\n",
                      quoted)
            : "";
    vr_say(flow, "$ docker login %s", url ?: "");
    vr_try(vr_exec_quietly(flow, &step->context,
                           vr_keep(flow, "log in to %s with \"%s\"", url ?: "Docker Hub", id),
                           vr_keep(flow, "%sdocker --config %s login -u %s --password-stdin %s <%s", copy,
                                   quoted, vr_exec_quote(flow, vr_json_text(credential, "username")),
                                   url ? vr_exec_quote(flow, url) : "", vr_exec_quote(flow, file))));
    vr_flow_discard(flow, file);
    vr_env_set(flow, &step->context, "DOCKER_CONFIG", directory);
    return VR_NULL;
}

static VrValue run_with_registry(VrStepCall *step)
{
    const json_t *registry = json_object_get(step->arguments, "registry") ?: step->arguments;
    const char *tool = vr_argument_text(step->arguments, "toolName"),
               *id = vr_argument_text(registry, "credentialsId");
    if (tool)
        vr_try(vr_tool_use(step->flow, &step->context, "dockerTool", tool));
    if (id)
        vr_try(log_in(step, vr_argument_text(registry, "url"), id));
    return vr_step_body(step);
}

static VrValue run_with_server(VrStepCall *step)
{
    vr_env_set(step->flow, &step->context, "DOCKER_HOST", vr_json_text(step->arguments, "uri"));
    return vr_step_body(step);
}

VrValue vr_docker_with_registry(VrFlow *flow, const char *url, const char *credential, VrBody body)
{
    VrContext outer = flow->branch->context;
    vr_env_set(flow, &flow->branch->context, "DOCKER_REGISTRY_URL", url ?: "");
    VrValue outcome = vr_step_run(flow, "withDockerRegistry",
                                  json_pack("{ss* ss*}", "url", url, "credentialsId", credential), body);
    flow->branch->context = outer;
    return outcome;
}

#define ON_NODE (VR_TAKES_BODY | VR_NEEDS_NODE)

static const VrSymbol steps[] = {
    {"withDockerContainer", "image! args", ON_NODE, run_with_container},
    {"withDockerRegistry", "registry:registry url credentialsId toolName", ON_NODE, run_with_registry},
    {"withDockerServer", "uri!", ON_NODE, run_with_server},
    {0},
};
static const VrSymbol registries[] = {{"DockerRegistryEndpoint", "url credentialsId", VR_IS_PLAIN}, {0}};

const VrFamily vr_docker_symbols[] = {
    {VR_STEPS, "step", steps},
    {"registry", "registry endpoint", registries, .is_directive = true},
    {0},
};
