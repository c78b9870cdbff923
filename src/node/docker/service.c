/* Each revision is a container of its own, so a new one starts while the last finishes its work. */
#include "docker_private.h"
#include "varroa/base/text.h"

#define LABEL_GRACE "varroa.dev/grace-seconds"

typedef struct {
    VrCloudCall base; /* first */
    VrEngine *engine;
    json_t *settings, *spec;
    char *revision_name, *name; /* the second has the cloud's prefix */
    VrEngineCall *call;
    VrLink *making;
    VrServiceCallback callback;
    void *data;
} Reconcile;

static void cancel(VrCloudCall *base)
{
    Reconcile *reconcile = (Reconcile *)base;
    vr_engine_cancel(reconcile->call);
    if (reconcile->making)
        vr_container_release(reconcile->making);
    json_decref(reconcile->settings);
    json_decref(reconcile->spec);
    g_free(reconcile->revision_name);
    g_free(reconcile->name);
    g_free(reconcile);
}

static void finish(Reconcile *reconcile, const char *reason, const char *message)
{
    Reconcile done = *reconcile;
    g_autofree char *kept = g_strdup(message);
    cancel(&reconcile->base);
    done.callback(done.data, reason, kept);
}

void vr_service_shape(const json_t *spec, json_t *body)
{
    json_t *labels = json_object_get(body, "Labels");
    for (const char *const *key = (const char *[]){"Entrypoint", "Cmd", "WorkingDir", NULL}; *key; key++)
        json_object_del(body, *key);
    json_object_del(labels, VR_LABEL_RUN);
    json_object_update_new(labels, json_pack("{ss ss so}", VR_LABEL_SERVICE, vr_json_text(spec, "id"),
                                             VR_LABEL_REVISION, vr_json_text(spec, "revision"), LABEL_GRACE,
                                             json_sprintf("%d", (int)vr_json_int(spec, "graceSeconds"))));
    json_object_update_new(body, json_pack("{sO s{s{}}}", "Env", json_object_get(spec, "environment"),
                                           "Volumes", vr_json_text(spec, "directory")));
    json_object_del(body, "StopTimeout");
    json_object_update_new(json_object_get(body, "HostConfig"),
                           json_pack("{sO s{ss} s{ss s{ss}}}", "Binds", json_object_get(spec, "binds"),
                                     "RestartPolicy", "Name", "unless-stopped", "LogConfig", "Type",
                                     "json-file", "Config", "max-size", "10m"));
}

static void on_note(void *data, const char *line)
{
}

static void on_progress(void *data, const VrProgress *progress)
{
}

static void on_ready(void *data, VrLink *files)
{
    Reconcile *reconcile = data;
    ((VrContainer *)reconcile->making)->created = false; /* so that it stays */
    finish(reconcile, "Starting", "its container has started");
}

static void on_failed(void *reconcile, const char *cause, bool is_engine_fault)
{
    finish(reconcile, "DeploymentFailed", cause);
}

/* As that of a run which is named for the revision, and has no time limit. */
static VrContainerSpec *container_spec_of(const Reconcile *reconcile, GError **error)
{
    json_auto_t *encoded = json_copy(reconcile->spec);
    json_object_update_new(encoded, json_pack("{ss si}", "run", reconcile->revision_name, "timeoutMs", 0));
    return vr_container_spec_from_json(encoded, error);
}

static void make(void *data, const VrEngineReply *cleared)
{
    static const VrContainerHandlers handlers = {on_note, on_progress, on_ready, on_failed};
    Reconcile *reconcile = data;
    reconcile->call = NULL;
    if (cleared->fault && cleared->status != 404) {
        finish(reconcile, "DeploymentFailed", cleared->fault);
        return;
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(VrContainerSpec) container = container_spec_of(reconcile, &error);
    if (!container) {
        finish(reconcile, "DeploymentFailed", error->message);
        return;
    }
    reconcile->making = vr_container_start(reconcile->engine, reconcile->settings, container, reconcile->spec,
                                           VR_NODE_IS_NEW, &handlers, reconcile);
}

static void on_inspected(void *data, const VrEngineReply *reply)
{
    Reconcile *reconcile = data;
    int64_t age_ms = vr_wall_ms() - vr_time_parse(vr_json_str(reply->body, "State.StartedAt"));
    bool has_failed = vr_json_int(reply->body, "RestartCount") > 0 && age_ms < 10 * VR_SECOND;
    reconcile->call = NULL;
    if (reply->fault) {
        make(reconcile, reply);
    } else if (vr_json_bool(reply->body, "State.Restarting") || has_failed) {
        g_autofree char *message = g_strdup_printf(
            "its container keeps stopping; an admin can see why with: docker logs %s", reconcile->name);
        finish(reconcile, "DeploymentFailed", message);
    } else if (vr_json_bool(reply->body, "State.Running")) {
        finish(reconcile, NULL, NULL);
    } else {
        /* It may never have been given its files. */
        reconcile->call = vr_engine_call(
            reconcile->engine, "DELETE",
            vr_engine_path("/containers/", reconcile->name, "?force=true&v=true"), NULL, make, reconcile);
    }
}

VrCloudCall *vr_engine_keep_service(VrCloud *cloud, json_t *spec, VrServiceCallback callback, void *data)
{
    /* One with a pod was planned for a cluster that the cloud has left. A paused one is the sweep's to stop.
     */
    if (json_object_get(spec, "pod") || vr_json_bool(spec, "paused"))
        return NULL;
    VrEngine *engine = (VrEngine *)cloud;
    json_t *settings = engine->owner->config->settings;
    char *revision_name =
        g_strdup_printf("%s-%.8s", vr_json_text(spec, "name"), vr_json_text(spec, "revision"));
    Reconcile *reconcile = g_new(Reconcile, 1);
    *reconcile =
        (Reconcile){.base = {cancel},
                    .engine = engine,
                    .settings = json_incref(settings),
                    .spec = json_incref(spec),
                    .revision_name = revision_name,
                    .name = g_strconcat(vr_json_text(settings, "containerPrefix"), revision_name, NULL),
                    .callback = callback,
                    .data = data};
    reconcile->call = vr_engine_call(engine, "GET", vr_engine_path("/containers/", reconcile->name, "/json"),
                                     NULL, on_inspected, reconcile);
    return &reconcile->base;
}

static void on_stopped(void *data, const VrEngineReply *reply)
{
    *(bool *)data = false;
}

/* A second stop would signal it again, which a program may take as a command to abort. */
static void stop(VrEngine *engine, const char *id, int64_t grace_seconds)
{
    bool *is_stopping = g_hash_table_lookup(engine->stopping, id);
    if (is_stopping && *is_stopping)
        return;
    if (!is_stopping)
        g_hash_table_insert(engine->stopping, g_strdup(id), is_stopping = g_new(bool, 1));
    *is_stopping = true;
    g_autofree char *query = g_strdup_printf("/stop?t=%d", (int)grace_seconds),
                    *path = vr_engine_path("/containers/", id, query);
    vr_engine_fetch(
        engine,
        (VrFetchSpec){.method = "POST", .path = path, .timeout_ms = grace_seconds * VR_SECOND + VR_MINUTE},
        on_stopped, is_stopping);
}

static gboolean has_stopped(void *id, void *is_stopping, void *unused)
{
    return !*(bool *)is_stopping;
}

static bool is_unwanted(const VrCloudOwner *owner, const json_t *labels)
{
    const char *id = json_string_value(json_object_get(labels, VR_LABEL_SERVICE));
    if (!id || !vr_owner_claims(owner, labels))
        return false;
    const json_t *spec = owner->handlers->find_service(owner->data, id);
    if (!spec || vr_json_bool(spec, "paused"))
        return true;
    return !vr_json_same(json_object_get(spec, "revision"), json_object_get(labels, VR_LABEL_REVISION));
}

static void on_listed(void *data, const VrEngineReply *reply)
{
    VrEngine *engine = data;
    bool found = reply->fault != NULL;
    size_t index;
    json_t *container;
    g_hash_table_foreach_remove(engine->stopping, has_stopped, NULL);
    json_array_foreach (reply->body, index, container) {
        const json_t *labels = json_object_get(container, "Labels");
        if (!is_unwanted(engine->owner, labels))
            continue;
        int64_t grace_seconds = 0;
        vr_text_to_int(json_string_value(json_object_get(labels, LABEL_GRACE)), 0, VR_DAY / VR_SECOND,
                       &grace_seconds);
        if (g_strv_contains((const char *[]){"running", "stopping", NULL}, vr_json_text(container, "State")))
            stop(engine, vr_json_text(container, "Id"), grace_seconds);
        else
            vr_engine_remove_container(engine, vr_json_text(container, "Id"));
        found = true;
    }
    if (found)
        engine->owner->handlers->services_remain(engine->owner->data);
}

void vr_engine_sweep_services(VrCloud *cloud)
{
    VrEngine *engine = (VrEngine *)cloud;
    vr_engine_call(
        engine, "GET",
        vr_engine_path("/containers/json?all=true&filters=", "{\"label\":[\"" VR_LABEL_SERVICE "\"]}", ""),
        NULL, on_listed, engine);
}
