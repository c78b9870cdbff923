#include <string.h>
#include <sys/stat.h>

#include "docker_private.h"
#include "varroa/base/text.h"
#include "varroa/checkout/tree.h"

#define NETWORK_RETRY_MS 50
#define BEGIN_AGAIN_MS 500
/* A new container can go to another cloud. One that a restarted cell takes up holds a build. */
#define MAX_UNANSWERED_NEW 10
#define MAX_UNANSWERED_RESUMED 240
#define MAX_NETWORK_REPAIRS 5
#define TWO_OF_ONE_NAME "is ambiguous"

void vr_container_note(VrContainer *container, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *line = g_strdup_vprintf(format, values);
    va_end(values);
    container->handlers->note(container->data, line);
}

void vr_container_fail(VrContainer *container, bool is_engine_fault, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *cause = g_strdup_vprintf(format, values);
    va_end(values);
    container->over = true;
    container->handlers->failed(container->data, cause, is_engine_fault);
}

bool vr_container_awaits_engine(VrContainer *container, const VrEngineReply *reply)
{
    unsigned most = container->origin == VR_NODE_IS_NEW ? MAX_UNANSWERED_NEW : MAX_UNANSWERED_RESUMED;
    if (reply->status > 0 || reply->timed_out || container->unanswered++ >= most)
        return false;
    vr_timer_start(container->begin_again, BEGIN_AGAIN_MS);
    return true;
}

void vr_container_enter(VrContainer *container, const char *phase)
{
    g_autofree char *pulling = g_strconcat("it is pulling the image ", container->image.reference, NULL);
    bool pulls = vr_str_equal(phase, "pull");
    container->handlers->progressed(
        container->data, &(VrProgress){phase, pulls ? "PullingImage" : NULL, pulls ? pulling : NULL, NULL});
}

static void stop_making_network(VrContainer *container)
{
    if (g_hash_table_lookup(container->engine->networks_in_making, container->network) == container)
        g_hash_table_remove(container->engine->networks_in_making, container->network);
}

void vr_container_free(void *data)
{
    VrContainer *container = data;
    stop_making_network(container);
    vr_engine_cancel(container->call);
    vr_timer_free(container->retry);
    vr_timer_free(container->begin_again);
    vr_pull_free(container->pull);
    vr_image_clear(&container->image);
    json_decref(container->settings);
    vr_container_spec_unref(container->spec);
    json_decref(container->service);
    json_decref(container->found);
    json_decref(container->body);
    g_free(container->store);
    g_free(container->name);
    g_free(container->network);
    g_free(container);
}

void vr_container_drop(VrContainer *container)
{
    container->handlers = NULL;
    /* A removal that overtook the creation would find nothing. */
    if (container->creating)
        return;
    if (container->pod)
        vr_engine_pod_forget(container->pod, container);
    else if (container->created)
        vr_engine_remove_container(container->engine, container->name);
    g_hash_table_remove(container->engine->containers, container);
}

void vr_container_release(VrLink *link)
{
    VrContainer *container = (VrContainer *)link;
    if (container->pod)
        vr_engine_pod_release(container->pod);
    else
        vr_container_drop(container);
}

/* Takes the answer to a call that makes something. False if the container has meanwhile been released. */
static bool is_still_wanted(VrContainer *container)
{
    bool wanted = container->handlers != NULL;
    container->call = NULL;
    container->creating = false;
    if (!wanted)
        vr_container_drop(container);
    return wanted;
}

static void on_checked(void *data, const VrEngineReply *reply)
{
    VrContainer *container = data;
    container->call = NULL;
    if (reply->status == 404) {
        vr_container_fail(container, true, "the container was removed from under the build");
        return;
    }
    if (reply->fault || vr_json_bool(reply->body, "State.Running"))
        return;
    int64_t exit_code = vr_json_int(reply->body, "State.ExitCode");
    bool is_oom = vr_json_bool(reply->body, "State.OOMKilled");
    if (container->member && (is_oom || exit_code < 128)) {
        g_autofree char *end = vr_container_describe_end(reply->body);
        vr_container_fail(container, false, "the container %s %s; %s",
                          vr_json_text(container->member, "name"), end,
                          is_oom ? "raise that in the pod template"
                                 : "give it a command that keeps running, such as sleep 99d");
    } else if (is_oom)
        vr_container_fail(container, false,
                          "the container ran out of memory and was OOM-killed; raise --memory");
    else if (exit_code > 0 && exit_code < 128)
        vr_container_fail(container, false,
                          "the container stopped by itself; the image needs a working sh and sleep");
    else
        vr_container_fail(container, true,
                          "the container was stopped from outside, as it is when the engine restarts");
}

void vr_container_check(VrContainer *container)
{
    if (!container->call && !container->over)
        container->call =
            vr_engine_call(container->engine, "GET", vr_engine_path("/containers/", container->name, "/json"),
                           NULL, on_checked, container);
}

/* Engines give no code for whose fault it is, and an image can fail to start in endless ways. So the engine
 * is blamed only for its known troubles, and not if it may be quoting the image. */
static bool is_engine_trouble(const VrContainer *container, const char *said)
{
    static const char *const troubles[] = {"no space left on device",
                                           "no available IPv",
                                           "IPAM error",
                                           "iptables failed",
                                           "input/output error",
                                           "too many open files",
                                           TWO_OF_ONE_NAME,
                                           "is already in use by container",
                                           NULL};
    g_autofree char *image = vr_json_dump(container->found, JSON_COMPACT);
    for (const char *const *trouble = troubles; *trouble; trouble++) {
        if (strstr(said, *trouble) && !strstr(image, *trouble))
            return true;
    }
    return false;
}

static void fail_to_start(VrContainer *container, const VrEngineReply *reply)
{
    if (vr_container_awaits_engine(container, reply))
        return;
    const char *said = reply->fault;
    bool starts_sh = !container->pod || container == container->pod->lead;
    bool lacks_shell = starts_sh && (strstr(said, "executable file") || strstr(said, "exec: \"sh\""));
    bool blames_run = reply->status > 0 && !is_engine_trouble(container, said);
    vr_container_fail(container, !blames_run, "cannot start a container from %s: %s",
                      container->image.reference,
                      lacks_shell ? "the image has no sh, which every build needs" : said);
}

static void on_started(void *data, const VrEngineReply *reply)
{
    VrContainer *container = data;
    if (!is_still_wanted(container))
        return;
    if (reply->fault)
        fail_to_start(container, reply);
    else
        container->handlers->ready(container->data, NULL);
}

static void start(void *data, const VrEngineReply *reply)
{
    VrContainer *container = data;
    container->call = NULL;
    if (reply->fault) {
        fail_to_start(container, reply);
        return;
    }
    vr_container_enter(container, "start");
    container->creating = true;
    container->call =
        vr_engine_call(container->engine, "POST", vr_engine_path("/containers/", container->name, "/start"),
                       NULL, on_started, container);
}

static bool runs_as_root(const VrContainer *container)
{
    static const char *const roots[] = {"", "0", "0:0", "root", "root:root", NULL};
    return g_strv_contains(roots, vr_json_str(container->body, "User")
                                      ?: vr_json_text(container->found, "Config.User"));
}

/* Takes @archive. */
static void put_files(VrContainer *container, const char *directory, GBytes *archive, VrReplyCallback then)
{
    g_autofree char *query = g_strconcat("/archive?path=", directory, NULL);
    g_autofree char *path = vr_engine_path("/containers/", container->name, query);
    container->call = vr_engine_fetch(
        container->engine,
        (VrFetchSpec){.method = "PUT", .path = path, .content_type = "application/x-tar", .body = archive},
        then, container);
    g_bytes_unref(archive);
}

/* A new volume is root's. */
static void open_store(void *data, const VrEngineReply *reply)
{
    VrContainer *container = data;
    if (reply->fault || !container->store || runs_as_root(container))
        start(container, reply);
    else
        put_files(container, VR_CONTAINER_STORE, vr_tree_of_one("jobs", S_IFDIR | 0777, NULL), start);
}

static void on_created(void *data, const VrEngineReply *reply)
{
    VrContainer *container = data;
    container->created = true; /* even an answer that was lost may have made it */
    if (!is_still_wanted(container))
        return;
    for (size_t i = 0; i < json_array_size(json_object_get(reply->body, "Warnings")); i++)
        vr_container_note(container, "The engine warns: %s",
                          json_string_value(json_array_get(json_object_get(reply->body, "Warnings"), i))
                              ?: "");
    /* A user other than root could not read root's files, or make the work directory. */
    json_t *files = json_object_get(container->service, "files");
    if (!reply->fault && files)
        put_files(container, vr_json_text(container->service, "directory"),
                  vr_tree_of_texts(files, runs_as_root(container) ? 0600 : 0644), start);
    else if (!reply->fault && !container->member && !runs_as_root(container))
        put_files(container, "/", vr_tree_of_one(&VR_CONTAINER_ROOT[1], S_IFDIR | 0777, NULL), open_store);
    else
        open_store(container, reply);
}

static json_t *labels_for(const VrContainer *container, const char *run)
{
    json_t *labels = json_pack("{ss*}", VR_LABEL_RUN, run);
    const VrContainerSpec *spec = container->spec;
    vr_owner_mark(container->engine->owner, spec->team, spec->team_uid, spec->placement, labels);
    return labels;
}

static json_t *limit_of(int64_t amount)
{
    return amount ? json_integer(amount) : NULL;
}

static json_t *nano_cpus(VrContainer *container)
{
    int64_t millis = container->spec->grant.cpu_millis, most = container->engine->cpus * 1000;
    if (most > 0 && millis > most) {
        vr_container_note(container, "The engine has only %d CPUs, so the build gets those",
                          (int)(most / 1000));
        millis = most;
    }
    return limit_of(millis * 1000000);
}

static void send_body(VrContainer *container)
{
    container->creating = true;
    container->call = vr_engine_call(container->engine, "POST",
                                     vr_engine_path("/containers/create?name=", container->name, ""),
                                     json_incref(container->body), on_created, container);
}

static void on_store_made(void *data, const VrEngineReply *reply)
{
    VrContainer *container = data;
    container->call = NULL;
    if (vr_container_awaits_engine(container, reply))
        return;
    if (reply->fault) {
        vr_container_note(container, "The build has no store, so it starts cold: %s", reply->fault);
        g_clear_pointer(&container->store, g_free);
    } else {
        json_t *host = json_object_get(container->body, "HostConfig");
        json_object_update_missing_new(host, json_pack("{s[]}", "Binds"));
        json_array_append_new(json_object_get(host, "Binds"),
                              json_sprintf("%s:" VR_CONTAINER_STORE ":nocopy", container->store));
    }
    send_body(container);
}

/* By id, so that a tag that moves meanwhile cannot bring in an image that was not checked. */
static void create(VrContainer *container)
{
    const VrContainerSpec *spec = container->spec;
    json_t *host = json_pack("{ss so* so* so* so*}", "NetworkMode", container->network, "NanoCpus",
                             nano_cpus(container), "Memory", limit_of(spec->grant.memory), "MemorySwap",
                             limit_of(spec->grant.memory_swap), "PidsLimit", limit_of(spec->processes));
    json_t *body = json_pack("{ss s[ss] s[s] ss si s{s[s]} so so}", "Image",
                             vr_json_text(container->found, "Id"), "Entrypoint", "sh", "-c", "Cmd",
                             VR_IDLE_SCRIPT, "WorkingDir", "/", "StopTimeout", 0, "Healthcheck", "Test",
                             "NONE", "Labels", labels_for(container, spec->run_id), "HostConfig", host);
    if (container->service)
        vr_service_shape(container->service, body);
    json_decref(container->body);
    container->body = body;
    g_autoptr(GError) error = NULL;
    if (container->pod && !vr_engine_pod_shape(container, body, &error)) {
        vr_container_fail(container, false, "%s", error->message);
        return;
    }
    g_free(container->store);
    container->store = vr_container_choose_store(
        container, vr_json_str(body, "User") ?: vr_json_text(container->found, "Config.User"));
    if (container->store)
        container->call =
            vr_engine_keep_volume(container->engine, spec, container->store, on_store_made, container);
    else
        send_body(container);
}

static void on_network_made(void *data, const VrEngineReply *reply)
{
    VrContainer *container = data;
    stop_making_network(container);
    if (!is_still_wanted(container) || vr_container_awaits_engine(container, reply))
        return;
    if (reply->fault && reply->status != 409)
        vr_container_fail(container, true, "cannot make the team's network: %s", reply->fault);
    else
        create(container);
}

static void on_twin_removed(void *data, const VrEngineReply *reply)
{
    VrContainer *container = data;
    container->call = NULL;
    stop_making_network(container);
    vr_timer_start(container->retry, NETWORK_RETRY_MS);
}

/* The newest goes: once it was there, no container could join any of them. */
static void on_twins_listed(void *data, const VrEngineReply *reply)
{
    VrContainer *container = data;
    const json_t *newest = NULL, *network;
    size_t i, twins = 0;
    json_array_foreach (reply->body, i, network) {
        if (!vr_str_equal(vr_json_str(network, "Name"), container->network))
            continue;
        twins++;
        if (strcmp(vr_json_text(network, "Created"), vr_json_text(newest, "Created")) >= 0)
            newest = network;
    }
    if (twins < 2)
        on_twin_removed(container, reply);
    else
        container->call = vr_engine_call(container->engine, "DELETE",
                                         vr_engine_path("/networks/", vr_json_text(newest, "Id"), ""), NULL,
                                         on_twin_removed, container);
}

static void on_network_found(void *data, const VrEngineReply *reply)
{
    VrContainer *container = data;
    /* A cell that died while the engine was making the network asks for it again, and may get a second. */
    if (reply->fault && strstr(reply->fault, TWO_OF_ONE_NAME) &&
        container->network_repairs++ < MAX_NETWORK_REPAIRS) {
        container->call =
            vr_engine_call(container->engine, "GET", g_strdup("/networks"), NULL, on_twins_listed, container);
        return;
    }
    if (reply->status != 404) {
        on_network_made(container, reply);
        return;
    }
    /* Docker keeps its networks apart by itself, and Podman when asked. */
    container->creating = true;
    container->call = vr_engine_call(container->engine, "POST", g_strdup("/networks/create"),
                                     json_pack("{ss ss sb s{ss} so}", "Name", container->network, "Driver",
                                               "bridge", "CheckDuplicate", true, "Options", "isolate", "true",
                                               "Labels", labels_for(container, NULL)),
                                     on_network_made, container);
}

/* One at a time, since an engine that is asked twice at once makes two networks of one name. */
static void find_network(void *data)
{
    VrContainer *container = data;
    if (g_hash_table_contains(container->engine->networks_in_making, container->network)) {
        vr_timer_start(container->retry, NETWORK_RETRY_MS);
        return;
    }
    g_hash_table_insert(container->engine->networks_in_making, container->network, container);
    container->call =
        vr_engine_call(container->engine, "GET", vr_engine_path("/networks/", container->network, ""), NULL,
                       on_network_found, container);
}

void vr_container_has_image(VrContainer *container)
{
    container->has_image = true;
    if (container->spec->grant.network)
        create(container);
    else
        find_network(container);
}

static void on_remains_removed(void *data, const VrEngineReply *reply)
{
    VrContainer *container = data;
    container->call = NULL;
    if (vr_container_awaits_engine(container, reply))
        return;
    /* A second look would take an image that this container pulled for one that was there before. */
    if (container->has_image)
        vr_container_has_image(container);
    else
        vr_container_find_image(container);
}

static void on_sought(void *data, const VrEngineReply *reply)
{
    VrContainer *container = data;
    container->call = NULL;
    container->created = true;
    if (vr_container_awaits_engine(container, reply))
        return;
    const json_t *store =
        vr_pod_find(json_object_get(reply->body, "Mounts"), "Destination", VR_CONTAINER_STORE);
    vr_str_set(&container->store, vr_json_str(store, "Name"));
    if (vr_json_bool(reply->body, "State.Running"))
        container->handlers->ready(container->data, NULL);
    else if (reply->fault && reply->status != 404)
        vr_container_fail(container, true, "cannot find the build's container again: %s", reply->fault);
    else if (container->origin == VR_NODE_MUST_EXIST)
        vr_container_fail(container, true, "the container was stopped or removed while the cell was away");
    else
        container->call =
            vr_engine_call(container->engine, "DELETE",
                           vr_engine_path("/containers/", container->name, "?force=true&v=true"), NULL,
                           on_remains_removed, container);
}

/* An earlier process of the cell, or a call whose answer was lost, may have got some way with it. */
static void seek(void *data)
{
    VrContainer *container = data;
    container->call =
        vr_engine_call(container->engine, "GET", vr_engine_path("/containers/", container->name, "/json"),
                       NULL, on_sought, container);
}

VrContainer *vr_container_new(VrEngine *engine, json_t *settings, VrContainerSpec *spec, VrNodeOrigin origin,
                              const VrContainerHandlers *handlers, void *data)
{
    VrContainer *container = g_new(VrContainer, 1);
    *container = (VrContainer){
        .link = {&vr_docker_link_driver},
        .engine = engine,
        .settings = json_incref(settings),
        .spec = vr_container_spec_ref(spec),
        .origin = origin,
        .name = g_strconcat(vr_json_text(settings, "containerPrefix"), spec->run_id, NULL),
        .network = g_strdup(spec->grant.network) ?: vr_cloud_network(settings, spec->team, spec->team_uid),
        .retry = vr_timer_new(engine->loop, find_network, container),
        .begin_again = vr_timer_new(engine->loop, seek, container),
        .may_have_pulled = origin != VR_NODE_IS_NEW,
        .handlers = handlers,
        .data = data};
    g_hash_table_add(engine->containers, container);
    if (!vr_image_parse(spec->grant.image ?: "", &container->image, NULL))
        g_error("a run's image was not checked");
    return container;
}

void vr_container_begin(VrContainer *container)
{
    if (container->origin == VR_NODE_IS_NEW)
        vr_container_find_image(container);
    else
        seek(container);
}

VrLink *vr_container_start(VrEngine *engine, json_t *settings, VrContainerSpec *spec, json_t *service,
                           VrNodeOrigin origin, const VrContainerHandlers *handlers, void *data)
{
    VrContainer *container = vr_container_new(engine, settings, spec, origin, handlers, data);
    container->service = json_incref(service);
    vr_container_begin(container);
    return &container->link;
}
