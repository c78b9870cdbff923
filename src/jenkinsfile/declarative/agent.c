/* "agent": a node, its checkout, and perhaps a container on it. */
#include <string.h>

#include "declarative.h"

static bool is_docker(const json_t *agent)
{
    return vr_symbol_is(agent, "docker") || vr_symbol_is(agent, "dockerfile");
}

/* A stage's own option, or else the pipeline's. */
static const json_t *nearest_option(const VrLevel *level, const char *name)
{
    return vr_level_option(level, name) ?: vr_level_option(level->root, name);
}

/* With newContainerPerStage, the pipeline holds only the node, and each stage has a container on it. */
static bool has_container_per_stage(const VrLevel *level)
{
    return vr_level_option(level->root, "newContainerPerStage") && is_docker(level->root->agent);
}

static bool wants_cloud(const VrLevel *level)
{
    const json_t *agent = level->agent;
    return vr_symbol_is(agent, "docker") && vr_json_bool(level->flow->start, "hasClouds") &&
           !vr_argument_text(agent, "label") && !vr_argument_text(agent, "args") &&
           !vr_argument_text(agent, "customWorkspace") && !vr_json_bool(agent, "alwaysPull") &&
           (level->parent || !has_container_per_stage(level));
}

static VrValue with_retries(VrLevel *level, VrBody rest)
{
    json_int_t count = vr_json_int(level->agent, "retries");
    if (count <= 1)
        return vr_layers_continue(level, rest);
    return vr_step_run(level->flow, "retry",
                       json_pack("{sI s[{ss}]}", "count", count, "conditions", VR_SYMBOL, "agent"), rest);
}

static VrValue with_pod(VrLevel *level, VrBody rest)
{
    static const char *const own[] = {
        VR_SYMBOL, "yamlFile",          "defaultContainer",   "customWorkspace",
        "retries", "containerTemplate", "containerTemplates",
    };
    VrFlow *flow = level->flow;
    if (!vr_symbol_is(level->agent, "kubernetes"))
        return vr_layers_continue(level, rest);
    json_auto_t *template = json_deep_copy(level->agent), *containers = json_array();
    json_array_extend(containers, json_object_get(template, "containerTemplates"));
    json_array_append(containers, json_object_get(template, "containerTemplate"));
    for (size_t i = 0; i < G_N_ELEMENTS(own); i++)
        json_object_del(template, own[i]);
    json_object_set(template, "containers", containers);
    vr_json_put_str(template, "inheritFrom", vr_json_text(level->agent, "inheritFrom"));

    const char *file = vr_argument_text(level->agent, "yamlFile");
    if (file) {
        VrValue yaml = vr_try(vr_step_run(flow, "readTrusted", json_pack("{ss}", "path", file), VR_NO_BODY));
        vr_json_put_str(template, "yaml", vr_value_text(flow->groovy, yaml));
    }
    return vr_step_run(flow, "podTemplate", json_incref(template), rest);
}

static VrValue with_node(VrLevel *level, VrBody rest)
{
    VrFlow *flow = level->flow;
    const VrContext *context = &flow->branch->context;
    const json_t *agent = level->agent;
    json_auto_t *request = json_pack("{ss*}", "workspace", vr_argument_text(agent, "customWorkspace"));
    const char *label = vr_symbol_is(agent, "kubernetes") ? vr_env_get(flow, context, "POD_LABEL")
                                                          : vr_argument_text(agent, "label");
    json_t *pod = label ? vr_pod_request(context, label) : NULL;
    if (pod) {
        vr_json_put(request, "pod", pod);
        vr_try(vr_pod_take_slot(flow, label));
        VrValue outcome = vr_node_enclose(flow, json_incref(request), rest);
        vr_pod_release_slot(flow, label);
        return outcome;
    }
    if (wants_cloud(level)) {
        vr_json_put_str(
            request, "image",
            vr_docker_qualify(flow, vr_json_str(agent, "registryUrl"), vr_json_text(agent, "image")));
        vr_json_put_str(request, "registryCredential",
                        vr_credential_name(flow, vr_json_str(agent, "registryCredentialsId")));
    } else {
        vr_json_put_str(request, "label", label);
    }
    return vr_node_enclose(flow, json_incref(request), rest);
}

static VrValue check_out(VrFlow *flow, void *subdirectory)
{
    VrContext *context = &flow->branch->context;
    const char *directory = context->directory;
    VrValue scm = vr_try(vr_scm_value(flow));
    context->directory = vr_flow_path(flow, context, subdirectory);
    VrValue variables = vr_step_from_script(flow, &(VrInvocation){"checkout", &scm, 1});
    context->directory = directory;
    return variables;
}

static VrValue with_checkout(VrLevel *level, VrBody rest)
{
    VrFlow *flow = level->flow;
    const json_t *skipping = nearest_option(level, "skipDefaultCheckout");
    if (!vr_json_bool(flow->start, "hasSource") ||
        (skipping && vr_argument_unless_false(skipping, "skipDefaultCheckout")))
        return vr_layers_continue(level, rest);
    VrBody body = {check_out,
                   (char *)vr_json_text(nearest_option(level, "checkoutToSubdirectory"), "subdirectory")};
    VrValue variables = vr_try(level->parent ? check_out(flow, body.data)
                                             : vr_stage_synthetic(flow, "Declarative: Checkout SCM", body));
    return vr_body_with_variables(flow, variables, rest);
}

static VrValue with_default_container(VrLevel *level, VrBody rest)
{
    const char *name = vr_argument_text(level->agent, "containerTemplate.name")
                           ?: vr_argument_text(level->agent, "defaultContainer");
    if (!name || vr_str_equal(name, "jnlp"))
        return vr_layers_continue(level, rest);
    return vr_step_run(level->flow, "container", json_pack("{ss}", "name", name), rest);
}

static VrValue with_registry(VrLevel *level, VrBody rest)
{
    const char *url = vr_argument_text(level->agent, "registryUrl");
    const char *credential = vr_argument_text(level->agent, "registryCredentialsId");
    return url || credential ? vr_docker_with_registry(level->flow, url, credential, rest)
                             : vr_layers_continue(level, rest);
}

/* Gives the name of the image, which is the same for the same job, file and arguments. */
static VrValue build_image(VrFlow *flow, const json_t *agent)
{
    const char *directory = vr_argument_text(agent, "dir") ?: ".",
               *arguments = vr_json_text(agent, "additionalBuildArgs");
    const char *file = vr_keep(flow, "%s/%s", directory, vr_argument_text(agent, "filename") ?: "Dockerfile");
    if (!vr_try(vr_flow_path_exists(flow, file)).boolean)
        return vr_abort(flow, "No Dockerfile found at %s in repository - failing.", file);
    const char *text = vr_value_text(flow->groovy, vr_try(vr_flow_read_text(flow, file)));
    g_autofree char *name = g_compute_checksum_for_string(
        G_CHECKSUM_SHA1, vr_keep(flow, "%s\n%s\n%s", vr_json_text(flow->start, "job"), text, arguments), -1);
    vr_try(vr_docker_command(flow,
                             vr_keep(flow, "docker build -t %s %s -f %s %s", name, arguments,
                                     vr_exec_quote(flow, file), vr_exec_quote(flow, directory)),
                             false));
    return vr_value_string(flow->groovy, name);
}

static VrValue prepare_image(VrFlow *flow, void *agent)
{
    if (vr_symbol_is(agent, "dockerfile"))
        return build_image(flow, agent);
    if (vr_json_bool(agent, "alwaysPull"))
        vr_try(vr_docker_pull(flow, vr_json_text(agent, "image")));
    return vr_value_string(flow->groovy, vr_json_text(agent, "image"));
}

static VrValue with_container(VrLevel *level, VrBody rest)
{
    VrFlow *flow = level->flow;
    bool has_work = vr_symbol_is(level->agent, "dockerfile") || vr_json_bool(level->agent, "alwaysPull");
    VrValue image =
        vr_try(has_work && !level->parent ? vr_stage_synthetic(flow, "Declarative: Agent Setup",
                                                               (VrBody){prepare_image, level->agent})
                                          : prepare_image(flow, level->agent));
    return vr_docker_inside(flow, vr_value_text(flow->groovy, image), vr_json_text(level->agent, "args"),
                            rest);
}

static VrValue enter(VrLevel *level, bool reuses_node, VrBody rest)
{
    static const VrLayer plain[] = {with_retries,           with_pod, with_node, with_checkout,
                                    with_default_container, NULL};
    static const VrLayer on_node[] = {with_retries,  with_node,      with_checkout,
                                      with_registry, with_container, NULL};
    static const VrLayer on_same_node[] = {with_registry, with_container, NULL};
    if (is_docker(level->agent) && reuses_node && level->flow->branch->context.agent.handle)
        return vr_layers_run(level, on_same_node, rest);
    bool needs_container =
        is_docker(level->agent) && !wants_cloud(level) && (level->parent || !has_container_per_stage(level));
    return vr_layers_run(level, needs_container ? on_node : plain, rest);
}

static VrValue read_agent(const VrLevel *level, const VrSyntax *section, json_t **agent)
{
    const VrSyntax *block = vr_statements_of(section), *type = block ? block->children[0] : NULL;
    if (type && !vr_declarative_agent_is_bare(type))
        return vr_directive_bind(level, "agent", type, agent);
    if (type || !vr_str_equal(vr_literal_name(section->children[0]), "none"))
        *agent = json_pack("{ss}", VR_SYMBOL, type ? type->text : "any");
    return VR_NULL;
}

bool vr_declarative_agent_is_bare(const VrSyntax *type)
{
    return vr_syntax_is_call(type, "any") || (vr_syntax_is_call(type, "dockerfile") && type->count == 1 &&
                                              type->children[0]->kind == VR_SYNTAX_BOOLEAN);
}

VrValue vr_layer_agent(VrLevel *level, VrBody rest)
{
    const VrSyntax *section = vr_section(level->block, "agent");
    bool inherits = !section && has_container_per_stage(level);
    json_auto_t *agent = inherits ? json_incref(level->root->agent) : NULL;
    if (section)
        vr_try(read_agent(level, section, &agent));
    if (!agent)
        return vr_layers_continue(level, rest);
    level->agent = agent;
    VrValue outcome = enter(level, inherits || vr_json_bool(agent, "reuseNode"), rest);
    level->agent = NULL;
    return outcome;
}

#define NODE "label customWorkspace retries:int"
#define DOCKER " args registryUrl registryCredentialsId reuseNode:bool " NODE

static const VrSymbol agents[] = {
    {"label", NODE, .check = vr_node_check_label},
    {"node", NODE, .check = vr_node_check_label},
    {"docker", "image! alwaysPull:bool" DOCKER, .check = vr_node_check_label},
    {"dockerfile", "filename dir additionalBuildArgs" DOCKER, .check = vr_node_check_label},
    {"kubernetes",
     VR_POD_SIGNATURE " yamlFile defaultContainer containerTemplate:container containerTemplates:[container] "
                      "customWorkspace retries:int",
     .check = vr_pod_check, VR_POD_IGNORES},
    {0},
};

const VrFamily vr_declarative_agent_symbols[] = {{"agent", "agent type", agents, .is_directive = true}, {0}};
