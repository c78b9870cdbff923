/* The `docker` variable, and its images and containers. */
#include <string.h>

#include "jenkinsfile/flow.h"

/* A method of `docker`, an image or a container. */
typedef struct {
    const char *id;
    const char *texts[2]; /* NULL where an argument is absent or null */
    VrValue closure;
} Method;

static const VrObjectClass image_class, container_class;

static VrValue make_image(VrFlow *flow, const char *id)
{
    vr_try(vr_docker_check_image(flow, id ?: ""));
    return vr_object_new(flow->groovy, &image_class, (char *)id);
}

static VrValue docker_image(VrFlow *flow, void *data)
{
    return make_image(flow, ((Method *)data)->texts[0]);
}

static VrValue docker_build(VrFlow *flow, void *data)
{
    const Method *method = data;
    VrValue image = vr_try(make_image(flow, method->texts[0]));
    vr_try(vr_docker_command(flow,
                             vr_keep(flow, "docker build -t %s %s", vr_exec_quote(flow, method->texts[0]),
                                     method->texts[1] ?: "."),
                             false));
    return image;
}

static VrValue docker_with_registry(VrFlow *flow, void *data)
{
    Method *method = data;
    return vr_docker_with_registry(flow, method->texts[0], method->texts[1], vr_body_of(&method->closure));
}

static VrValue docker_with_server(VrFlow *flow, void *data)
{
    Method *method = data;
    if (method->texts[1] && *method->texts[1])
        return vr_lack(flow, "Varroa has no certificates for docker.withServer; " VR_ADVICE_JENKINS_CELL);
    return vr_step_run(flow, "withDockerServer", json_pack("{ss*}", "uri", method->texts[0]),
                       vr_body_of(&method->closure));
}

static VrValue docker_with_tool(VrFlow *flow, void *data)
{
    Method *method = data;
    VrContext context = flow->branch->context;
    vr_try(vr_tool_use(flow, &context, "dockerTool", method->texts[0] ?: ""));
    return vr_body_within(flow, &context, vr_body_of(&method->closure));
}

static VrValue image_name(VrFlow *flow, void *data)
{
    return vr_value_string(flow->groovy, vr_docker_image_name(flow, ((Method *)data)->id));
}

static VrValue image_pull(VrFlow *flow, void *data)
{
    return vr_docker_pull(flow, ((Method *)data)->id);
}

static VrValue image_inside(VrFlow *flow, void *data)
{
    Method *method = data;
    return vr_docker_inside(flow, method->id, method->texts[0] ?: "", vr_body_of(&method->closure));
}

static VrValue image_run(VrFlow *flow, void *data)
{
    const Method *method = data;
    VrValue id = vr_try(vr_docker_command(flow,
                                          vr_keep(flow, "docker run -d %s %s %s", method->texts[0] ?: "",
                                                  vr_exec_quote(flow, method->id), method->texts[1] ?: ""),
                                          true));
    return vr_object_new(flow->groovy, &container_class, (char *)vr_value_text(flow->groovy, id));
}

static VrValue container_stop(VrFlow *flow, void *data)
{
    const char *id = vr_exec_quote(flow, ((Method *)data)->id);
    return vr_docker_command(flow, vr_keep(flow, "docker stop %s && docker rm -f --volumes %s", id, id),
                             false);
}

static VrValue image_with_run(VrFlow *flow, void *data)
{
    VrValue container = vr_try(image_run(flow, data));
    VrValue outcome = vr_closure_call(flow->groovy, ((Method *)data)->closure, &container, 1);
    flow->branch->tidying++;
    VrValue stopped = container_stop(flow, &(Method){.id = vr_object_self(container, &container_class)});
    flow->branch->tidying--;
    return vr_thrown(stopped) && !vr_thrown(outcome) ? stopped : outcome;
}

static VrValue image_tag(VrFlow *flow, void *data)
{
    const Method *method = data;
    g_autofree char *repository = g_strndup(method->id, strcspn(method->id, "@"));
    char *colon = strchr(strrchr(repository, '/') ?: repository, ':');
    if (colon)
        *colon = '\0';
    const char *tagged = vr_docker_image_name(flow, vr_keep(flow, "%s:%s", repository,
                                                            method->texts[0]
                                                                ?: colon ? colon + 1
                                                                         : "latest"));
    vr_try(vr_docker_command(
        flow, vr_keep(flow, "docker tag %s %s", vr_exec_quote(flow, method->id), vr_exec_quote(flow, tagged)),
        false));
    return vr_value_string(flow->groovy, tagged);
}

static VrValue image_push(VrFlow *flow, void *data)
{
    const char *tagged = vr_value_text(flow->groovy, vr_try(image_tag(flow, data)));
    return vr_docker_command(flow, vr_keep(flow, "docker push %s", vr_exec_quote(flow, tagged)), false);
}

static VrValue container_port(VrFlow *flow, void *data)
{
    const Method *method = data;
    return vr_docker_command(flow,
                             vr_keep(flow, "docker port %s %s", vr_exec_quote(flow, method->id),
                                     vr_exec_quote(flow, method->texts[0] ?: "")),
                             true);
}

static VrValue dispatch(VrGroovy *groovy, const VrObjectClass *class, const char *id,
                        const VrInvocation *call)
{
    static const struct {
        const VrObjectClass *class;
        const char *name;
        VrValue (*run)(VrFlow *flow, void *method);
        size_t least, most;
        bool takes_body, is_pure;
    } methods[] = {
        {&vr_docker_class, "image", docker_image, 1, 1, .is_pure = true},
        {&vr_docker_class, "build", docker_build, 1, 2},
        {&vr_docker_class, "withRegistry", docker_with_registry, 1, 2, true},
        {&vr_docker_class, "withServer", docker_with_server, 1, 2, true},
        {&vr_docker_class, "withTool", docker_with_tool, 1, 1, true},
        {&image_class, "imageName", image_name, 0, 0, .is_pure = true},
        {&image_class, "pull", image_pull, 0, 0},
        {&image_class, "inside", image_inside, 0, 1, true},
        {&image_class, "run", image_run, 0, 2},
        {&image_class, "withRun", image_with_run, 0, 2, true},
        {&image_class, "tag", image_tag, 0, 2},
        {&image_class, "push", image_push, 0, 2},
        {&container_class, "stop", container_stop, 0, 0},
        {&container_class, "port", container_port, 1, 1},
    };
    VrFlow *flow = vr_groovy_data(groovy);
    Method method = {id, .closure = call->count ? call->arguments[call->count - 1] : VR_NULL};
    bool has_body = method.closure.kind == VR_VALUE_CLOSURE;
    size_t count = call->count - has_body;
    for (size_t i = 0; i < MIN(count, G_N_ELEMENTS(method.texts)); i++)
        method.texts[i] =
            call->arguments[i].kind == VR_VALUE_NULL ? NULL : vr_value_text(groovy, call->arguments[i]);

    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++) {
        if (methods[i].class != class || !vr_str_equal(methods[i].name, call->name) ||
            has_body != methods[i].takes_body || count < methods[i].least || count > methods[i].most)
            continue;
        if (methods[i].is_pure || flow->branch->context.agent.handle)
            return methods[i].run(flow, &method);
        return vr_node_enclose(flow, json_object(), (VrBody){methods[i].run, &method});
    }
    return VR_MISSING;
}

static VrValue call_docker(VrGroovy *groovy, void *self, const VrInvocation *call)
{
    return dispatch(groovy, &vr_docker_class, NULL, call);
}

static VrValue call_image(VrGroovy *groovy, void *id, const VrInvocation *call)
{
    return dispatch(groovy, &image_class, id, call);
}

static VrValue call_container(VrGroovy *groovy, void *id, const VrInvocation *call)
{
    return dispatch(groovy, &container_class, id, call);
}

static VrValue get_id(VrGroovy *groovy, void *id, const char *property)
{
    return vr_str_equal(property, "id") ? vr_value_string(groovy, id) : VR_MISSING;
}

const VrObjectClass vr_docker_class = {"Docker", .call = call_docker};
static const VrObjectClass image_class = {"Docker$Image", get_id, .call = call_image};
static const VrObjectClass container_class = {"Docker$Container", get_id, .call = call_container};
