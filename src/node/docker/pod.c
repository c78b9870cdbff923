/* The lead is the build's own container, or a template's agent. It starts first, and the others join its
 * network: the init containers one after another, and then the rest at once. */
#include "docker_private.h"
#include "varroa/base/text.h"
#include "varroa/model/quantity.h"
#include "varroa/node/probe.h"

#define INIT_MS VR_HOUR
#define PAGE_BYTES 4096
#define PREPARE_SCRIPT "[ $# = 0 ] || chmod 777 \"$@\" || exit; " VR_POD_MAKE_SHARED_ROOT "echo done"

static void stop_work(VrEnginePod *pod)
{
    pod->is_over = true;
    g_clear_pointer(&pod->call, vr_engine_cancel);
    if (pod->look)
        pod->look->cancel(g_steal_pointer(&pod->look));
}

void vr_engine_pod_free(void *data)
{
    g_autofree VrEnginePod *pod = data;
    stop_work(pod);
    g_ptr_array_unref(pod->containers);
    json_decref(pod->settings);
    json_decref(pod->layout);
    json_decref(pod->agent);
    vr_container_spec_unref(pod->spec);
}

void vr_engine_pod_forget(VrEnginePod *pod, VrContainer *container)
{
    g_ptr_array_remove(pod->containers, container);
    if (pod->containers->len > 0)
        return;
    vr_engine_remove_pod(pod->engine, pod->spec->run_id, NULL, NULL);
    g_hash_table_remove(pod->engine->pods, pod);
}

void vr_engine_pod_release(VrEnginePod *pod)
{
    g_autoptr(GPtrArray) containers = g_ptr_array_copy(pod->containers, NULL, NULL);
    stop_work(pod);
    for (guint i = 0; i < containers->len; i++)
        vr_container_drop(containers->pdata[i]);
}

/* Takes @cause. May free the pod. */
static void fail(VrEnginePod *pod, char *cause, bool is_engine_fault)
{
    stop_work(pod);
    pod->handlers->failed(pod->data, cause, is_engine_fault);
    g_free(cause);
}

/* --- Its containers. */

static void on_note(void *data, const char *line)
{
    const VrEnginePod *pod = ((VrContainer *)data)->pod;
    if (!pod->is_over)
        pod->handlers->note(pod->data, line);
}

static void on_progress(void *data, const VrProgress *progress)
{
    const VrEnginePod *pod = ((VrContainer *)data)->pod;
    if (!pod->is_over)
        pod->handlers->progressed(pod->data, progress);
}

static void on_running(void *data, VrLink *files);

/* Once it is up, whoever waits for a service looks at how that has ended. */
static void on_failed(void *data, const char *cause, bool is_engine_fault)
{
    const VrContainer *container = data;
    VrEnginePod *pod = container->pod;
    bool is_service = !pod->agent && container != pod->lead;
    if (!pod->is_over && !(is_service && pod->starting == 0))
        fail(pod, g_strdup(cause), is_engine_fault);
}

/* As that of a run with its image and its amounts. */
static VrContainerSpec *spec_of(const VrEnginePod *pod, const json_t *member, const char *network)
{
    const VrContainerSpec *whole = pod->spec;
    const char *image = vr_json_text(member, "image");
    json_auto_t *encoded =
        json_pack("{ss ss ss sI sI si ss ss*}", "run", whole->run_id, "team", whole->team, "teamUid",
                  whole->team_uid, "placement", (json_int_t)whole->placement, "processes",
                  (json_int_t)whole->processes, "timeoutMs", 0, "image", image, "network", network);
    json_object_update(encoded, json_object_get(whole->image_access, image));
    VrContainerSpec *spec = vr_container_spec_from_json(encoded, NULL);
    spec->fork = g_strdup(whole->fork);
    spec->is_protected = whole->is_protected;
    vr_cpu_parse(vr_json_text(member, "resources.limits.cpu"), &spec->grant.cpu_millis, NULL);
    vr_bytes_parse(vr_json_text(member, "resources.limits.memory"), &spec->grant.memory, NULL);
    spec->grant.memory_swap = spec->grant.memory;
    return spec;
}

/* As on a cluster, a container's own policy counts unless the cloud's is stricter than the usual. */
static json_t *settings_for(const VrEnginePod *pod, const json_t *member)
{
    json_t *settings = json_copy(pod->settings), *own = json_object_get(member, "imagePullPolicy");
    if (own && vr_str_equal(vr_json_str(settings, "pullPolicy"), "IfNotPresent"))
        json_object_set(settings, "pullPolicy", own);
    return settings;
}

static VrContainer *add_container(VrEnginePod *pod, const json_t *member)
{
    static const VrContainerHandlers handlers = {on_note, on_progress, on_running, on_failed};
    g_autofree char *network = pod->lead ? g_strconcat("container:", pod->lead->name, NULL) : NULL;
    g_autoptr(VrContainerSpec) spec =
        member ? spec_of(pod, member, network) : vr_container_spec_ref(pod->spec);
    json_auto_t *settings = settings_for(pod, member);
    VrNodeOrigin origin = pod->origin == VR_NODE_MUST_EXIST ? VR_NODE_MUST_EXIST : VR_NODE_IS_NEW;
    VrContainer *container = vr_container_new(pod->engine, settings, spec, origin, &handlers, NULL);
    container->data = container;
    container->pod = pod;
    container->member = member;
    container->may_have_pulled = pod->origin != VR_NODE_IS_NEW;
    if (pod->lead) {
        g_free(container->name);
        container->name = g_strjoin("-", pod->lead->name, vr_json_text(member, "name"), NULL);
    }
    g_ptr_array_add(pod->containers, container);
    return container;
}

static void start_container(VrEnginePod *pod, const json_t *member)
{
    pod->starting++;
    vr_container_begin(add_container(pod, member));
}

static bool must_end(const VrEnginePod *pod, const json_t *member)
{
    return vr_pod_find(json_object_get(pod->layout, "initContainers"), "name",
                       vr_json_text(member, "name")) &&
           !vr_json_at(member, "restartPolicy");
}

/* --- Starting. */

static void start_next(VrEnginePod *pod)
{
    const json_t *init = json_array_get(json_object_get(pod->layout, "initContainers"), pod->begun_inits++);
    if (init) {
        start_container(pod, init);
        return;
    }
    size_t index;
    json_t *member;
    pod->has_begun_all = true;
    json_array_foreach (json_object_get(pod->layout, "containers"), index, member)
        start_container(pod, member);
    if (pod->starting == 0)
        pod->handlers->ready(pod->data, NULL);
}

static void on_init_examined(void *data, const char *end, const char *log)
{
    const VrContainer *container = data;
    VrEnginePod *pod = container->pod;
    g_autofree char *subject = g_strconcat("the container ", vr_json_text(container->member, "name"), NULL);
    pod->look = NULL;
    vr_container_log_show(subject, log, pod->handlers->note, pod->data);
    fail(pod,
         g_strdup_printf("%s %s; an init container has to succeed", subject, end ?: "did not end within 1h"),
         false);
}

static void on_init_ended(void *data, const VrEngineReply *reply)
{
    VrContainer *container = data;
    VrEnginePod *pod = container->pod;
    pod->call = NULL;
    if (reply->fault && !reply->timed_out)
        fail(pod, g_strconcat("cannot wait for an init container: ", reply->fault, NULL), true);
    else if (reply->fault || vr_json_int(reply->body, "StatusCode") != 0)
        pod->look = vr_container_examine(&container->link, true, on_init_examined, container);
    else
        start_next(pod);
}

static void on_prepared(void *data, const char *word, const char *detail)
{
    VrEnginePod *pod = data;
    pod->look = NULL;
    if (vr_str_equal(word, "done"))
        start_next(pod);
    else
        fail(pod,
             g_strdup_printf("cannot prepare the pod's volumes: %.400s; check the cloud's helperImage",
                             detail),
             false);
}

/* A new volume is root's alone, and a pod's is for every user. */
static void prepare_volumes(VrEnginePod *pod)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    size_t index;
    json_t *volume;
    json_array_foreach (json_object_get(pod->layout, "volumes"), index, volume) {
        if (!vr_json_at(volume, "hostPath"))
            g_ptr_array_add(paths, vr_engine_pod_volume_path(volume));
    }
    g_ptr_array_add(paths, NULL);
    pod->lead->exec_user = "0:" G_STRINGIFY(VR_POD_AGENT_ID);
    pod->look =
        vr_probe_start(&pod->lead->link, PREPARE_SCRIPT, (const char *const *)paths->pdata, on_prepared, pod);
    pod->lead->exec_user = NULL;
}

/* The others are looked at only if a step finds one gone. */
static void take_up(VrEnginePod *pod)
{
    size_t index;
    json_t *member;
    json_auto_t *whole = json_pack("{sO}", "spec", pod->layout), *members = vr_pod_containers(whole);
    json_array_foreach (members, index, member)
        add_container(pod, member);
    pod->handlers->ready(pod->data, NULL);
}

static void on_running(void *data, VrLink *files)
{
    VrContainer *container = data;
    VrEnginePod *pod = container->pod;
    if (pod->is_over || --pod->starting > 0)
        return;
    if (pod->origin == VR_NODE_MUST_EXIST) {
        take_up(pod);
    } else if (pod->has_begun_all) {
        pod->handlers->ready(pod->data, NULL);
    } else if (container == pod->lead && pod->agent) {
        prepare_volumes(pod);
    } else if (must_end(pod, container->member)) {
        g_autofree char *path = vr_engine_path("/containers/", container->name, "/wait");
        pod->call =
            vr_engine_fetch(pod->engine, (VrFetchSpec){.method = "POST", .path = path, .timeout_ms = INIT_MS},
                            on_init_ended, container);
    } else {
        start_next(pod);
    }
}

static void make_next_volume(void *data);

static void on_volume_made(void *data, const VrEngineReply *reply)
{
    VrEnginePod *pod = data;
    pod->call = NULL;
    if (reply->fault)
        fail(pod, g_strconcat("cannot make a volume for the pod: ", reply->fault, NULL), reply->status == 0);
    else
        make_next_volume(pod);
}

static json_t *empty_directory(const VrEnginePod *pod, const json_t *volume, const char *name)
{
    const VrContainerSpec *spec = pod->spec;
    json_t *labels = json_pack("{ss}", VR_LABEL_RUN, spec->run_id);
    vr_owner_mark(pod->engine->owner, spec->team, spec->team_uid, spec->placement, labels);
    json_t *body = json_pack("{ss so}", "Name", name, "Labels", labels);
    int64_t size;
    if (*vr_json_text(volume, "emptyDir.medium"))
        vr_json_put(body, "DriverOpts", json_pack("{ss ss}", "type", "tmpfs", "device", "tmpfs"));
    if (!vr_bytes_parse(vr_json_text(volume, "emptyDir.sizeLimit"), &size, NULL))
        return body;
    /* Podman takes any "size" for a disk quota. */
    vr_json_put(body, "DriverOpts.o",
                pod->engine->is_podman ? json_sprintf("nr_blocks=%" G_GINT64_FORMAT, size / PAGE_BYTES + 1)
                                       : json_sprintf("size=%" G_GINT64_FORMAT, size));
    return body;
}

static void make_next_volume(void *data)
{
    VrEnginePod *pod = data;
    const json_t *volume;
    do
        volume = json_array_get(json_object_get(pod->layout, "volumes"), pod->made_volumes++);
    while (vr_json_at(volume, "hostPath"));
    if (!volume) {
        vr_container_begin(pod->lead);
        return;
    }
    g_autofree char *name = vr_engine_pod_volume(pod, volume);
    if (vr_json_at(volume, "persistentVolumeClaim"))
        pod->call = vr_engine_keep_volume(pod->engine, pod->spec, name, on_volume_made, pod);
    else
        pod->call = vr_engine_call(pod->engine, "POST", g_strdup("/volumes/create"),
                                   empty_directory(pod, volume, name), on_volume_made, pod);
}

static void lay_out(VrEnginePod *pod)
{
    const VrContainerGrant *grant = &pod->spec->grant;
    if (!grant->pod) {
        pod->layout = json_pack("{sO}", "containers", grant->services);
        return;
    }
    json_t *others = json_array(), *volumes = json_array(), *member;
    size_t index;
    pod->layout = json_copy(json_object_get(grant->pod, "spec"));
    json_array_foreach (json_object_get(pod->layout, "containers"), index, member) {
        if (vr_str_equal(vr_json_str(member, "name"), VR_POD_AGENT))
            pod->agent = json_incref(member);
        else
            json_array_append(others, member);
    }
    json_array_extend(volumes, json_object_get(pod->layout, "volumes"));
    if (!vr_pod_find(volumes, "name", VR_POD_WORKSPACE))
        json_array_append_new(volumes, json_pack("{ss}", "name", VR_POD_WORKSPACE));
    json_object_update_new(pod->layout, json_pack("{so so}", "containers", others, "volumes", volumes));
}

VrLink *vr_engine_pod_start(VrEngine *engine, json_t *settings, VrContainerSpec *spec, VrNodeOrigin origin,
                            const VrContainerHandlers *handlers, void *data)
{
    VrEnginePod *pod = g_new(VrEnginePod, 1);
    *pod = (VrEnginePod){.engine = engine,
                         .settings = json_incref(settings),
                         .spec = vr_container_spec_ref(spec),
                         .origin = origin,
                         .containers = g_ptr_array_new(),
                         .starting = 1,
                         .handlers = handlers,
                         .data = data};
    g_hash_table_add(engine->pods, pod);
    lay_out(pod);
    pod->lead = add_container(pod, pod->agent);
    /* Nothing has run in a pod that only may exist, and some of it could be missing, so it is made afresh. */
    if (origin == VR_NODE_MAY_EXIST)
        vr_engine_remove_pod(engine, spec->run_id, make_next_volume, pod);
    else if (origin == VR_NODE_MUST_EXIST)
        vr_container_begin(pod->lead);
    else
        make_next_volume(pod);
    return &pod->lead->link;
}

VrLink *vr_engine_pod_link_into(VrLink *link, const char *name, GError **error)
{
    const VrEnginePod *pod = ((VrContainer *)link)->pod;
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = 0; i < pod->containers->len; i++) {
        VrContainer *container = pod->containers->pdata[i];
        const char *own = vr_json_str(container->member, "name");
        if (!own || must_end(pod, container->member))
            continue;
        if (vr_str_equal(own, name))
            return &container->link;
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", own);
    }
    vr_fail(error, VR_ERROR_NOT_FOUND, "the pod has no container \"%.63s\"; it has %s", name, names->str);
    return NULL;
}
