#include "docker_private.h"
#include "varroa/base/text.h"

#define CALL_MS (3 * VR_MINUTE)
#define CHECK_MS (20 * VR_SECOND)
/* The minor versions of the Engine API whose requests and answers are as this code has them. */
#define OLDEST_API 40
#define NEWEST_API 52

struct VrEngineCall {
    VrEngine *engine;
    VrFetch *fetch;
    bool (*on_data)(void *data, const char *bytes, size_t length);
    VrReplyCallback callback;
    void *data;
};

static void call_free(void *data)
{
    VrEngineCall *call = data;
    vr_fetch_cancel(call->fetch);
    g_free(call);
}

VrCloud *vr_engine_open(const VrCloudOwner *owner)
{
    VrEngine *engine = g_new(VrEngine, 1);
    *engine =
        (VrEngine){.cloud = {&vr_docker_cloud_driver},
                   .loop = owner->loop,
                   .http = vr_http_client_new(owner->loop),
                   .prefix = g_strdup(""),
                   .owner = owner,
                   .calls = g_hash_table_new_full(NULL, NULL, call_free, NULL),
                   .containers = g_hash_table_new_full(NULL, NULL, vr_container_free, NULL),
                   .pods = g_hash_table_new_full(NULL, NULL, vr_engine_pod_free, NULL),
                   .removals = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_pod_removal_free),
                   .networks_in_making = g_hash_table_new(g_str_hash, g_str_equal),
                   .stopping = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                   .open_images = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                   .pulled = json_load_file(owner->record_path, 0, NULL)};
    if (!json_is_object(engine->pulled)) {
        json_decref(engine->pulled);
        engine->pulled = json_object();
    }
    engine->volumes = json_object();
    json_object_update(engine->volumes, json_object_get(engine->pulled, VR_RECORD_VOLUMES));
    json_object_del(engine->pulled, VR_RECORD_VOLUMES);
    return &engine->cloud;
}

void vr_engine_free(VrCloud *cloud)
{
    VrEngine *engine = (VrEngine *)cloud;
    g_hash_table_unref(engine->pods);
    g_hash_table_unref(engine->removals);
    g_hash_table_unref(engine->containers);
    g_hash_table_unref(engine->calls);
    g_hash_table_unref(engine->networks_in_making);
    g_hash_table_unref(engine->open_images);
    g_hash_table_unref(engine->stopping);
    vr_http_client_free(engine->http);
    vr_endpoint_unref(engine->endpoint);
    json_decref(engine->about);
    json_decref(engine->pulled);
    json_decref(engine->volumes);
    g_free(engine->prefix);
    g_free(engine->architecture);
    g_free(engine);
}

void vr_engine_cancel(VrEngineCall *call)
{
    if (call)
        g_hash_table_remove(call->engine->calls, call);
}

/* NULL for a 2xx or a 304. */
static char *fault_of(const VrResponse *response, const json_t *body)
{
    if (!response->error && (response->status / 100 == 2 || response->status == 304))
        return NULL;
    const char *said = vr_json_str(body, "message") ?: (const char *)response->body->data;
    if (response->error)
        said = response->error->message;
    if (!*said)
        return g_strdup_printf("the engine answered %u", response->status);
    return vr_text_printable(said, -1, 600);
}

static void on_done(void *data, const VrResponse *response)
{
    VrEngineCall call = *(VrEngineCall *)data;
    ((VrEngineCall *)data)->fetch = NULL;
    vr_engine_cancel(data);

    json_auto_t *body = json_loadb((const char *)response->body->data, response->body->len, 0, NULL);
    g_autofree char *fault = fault_of(response, body);
    if (call.callback)
        call.callback(call.data,
                      &(VrEngineReply){response->error ? 0 : response->status,
                                       g_error_matches(response->error, VR_ERROR, VR_ERROR_EXPIRED), body,
                                       fault});
}

static bool on_data(void *data, const char *bytes, size_t length)
{
    const VrEngineCall *call = data;
    return call->on_data(call->data, bytes, length);
}

static VrEngineCall *fetch_at(VrEngine *engine, const char *prefix, VrFetchSpec spec,
                              VrReplyCallback callback, void *data)
{
    VrEngineCall *call = g_new(VrEngineCall, 1);
    *call = (VrEngineCall){engine, NULL, spec.on_data, callback, data};
    g_autofree char *path = g_strconcat(prefix, spec.path, NULL);
    g_autoptr(GBytes) nothing = vr_str_equal(spec.method, "POST") ? g_bytes_new(NULL, 0) : NULL;
    spec.endpoint = engine->endpoint;
    spec.path = path;
    spec.body = spec.body ?: nothing;
    spec.content_type = spec.content_type ?: "application/json";
    spec.timeout_ms = spec.timeout_ms ?: CALL_MS;
    spec.on_data = spec.on_data ? on_data : NULL;
    spec.on_done = on_done;
    spec.data = call;
    call->fetch = vr_fetch_start(engine->http, &spec);
    g_hash_table_add(engine->calls, call);
    return call;
}

VrEngineCall *vr_engine_fetch(VrEngine *engine, VrFetchSpec spec, VrReplyCallback callback, void *data)
{
    return fetch_at(engine, engine->prefix, spec, callback, data);
}

VrEngineCall *vr_engine_call(VrEngine *engine, const char *method, char *path, json_t *body,
                             VrReplyCallback callback, void *data)
{
    g_autofree char *owned_path = path;
    json_auto_t *owned_body = body;
    g_autoptr(GBytes) bytes = owned_body ? vr_json_line(owned_body) : NULL;
    return vr_engine_fetch(engine, (VrFetchSpec){.method = method, .path = owned_path, .body = bytes},
                           callback, data);
}

char *vr_engine_path(const char *before, const char *name, const char *after)
{
    g_autofree char *escaped = g_uri_escape_string(name, "/:@", FALSE);
    return g_strconcat(before, escaped, after, NULL);
}

static void tell_checked(const VrEngine *engine, const char *fault)
{
    engine->owner->handlers->checked(engine->owner->data, fault ? NULL : engine->about, fault);
}

static void on_info(void *data, const VrEngineReply *reply)
{
    VrEngine *engine = data;
    engine->checking = NULL;
    engine->cpus = vr_json_int(reply->body, "NCPU");
    tell_checked(engine, reply->fault);
}

/* "1.41" gives 41, and anything else 0. */
static int64_t minor_version(const char *text)
{
    int64_t minor = 0;
    if (g_str_has_prefix(text, "1."))
        vr_text_to_int(text + 2, 0, 999, &minor);
    return minor;
}

static json_t *describe(const json_t *version)
{
    bool is_podman = g_str_has_prefix(
        vr_json_text(json_array_get(json_object_get(version, "Components"), 0), "Name"), "Podman");
    return json_pack("{ss ss ss++}", "kind", is_podman ? "Podman" : "Docker", "version",
                     vr_json_text(version, "Version"), "platform", vr_json_text(version, "Os"), "/",
                     vr_json_text(version, "Arch"));
}

/* Why this engine will not do, or NULL. */
static const char *judge_version(const json_t *version, int64_t newest)
{
    if (newest == 0)
        return "what answers there is not a Docker or Podman engine";
    if (newest < OLDEST_API)
        return "the engine is too old; Varroa needs Docker 19.03 or later";
    if (!vr_str_equal(vr_json_str(version, "Os"), "linux"))
        return "the engine does not run Linux containers";
    return NULL;
}

static void on_version(void *data, const VrEngineReply *reply)
{
    VrEngine *engine = data;
    int64_t newest = minor_version(vr_json_text(reply->body, "ApiVersion"));
    int64_t oldest = minor_version(vr_json_text(reply->body, "MinAPIVersion"));
    const char *fault = reply->fault ?: judge_version(reply->body, newest);
    engine->checking = NULL;
    json_auto_t *earlier = g_steal_pointer(&engine->about);
    if (fault) {
        tell_checked(engine, fault);
        return;
    }
    g_free(engine->prefix);
    engine->prefix = g_strdup_printf("/v1.%d", (int)MAX(oldest, MIN(newest, NEWEST_API)));
    vr_str_set(&engine->architecture, vr_json_text(reply->body, "Arch"));
    engine->about = describe(reply->body);
    engine->is_podman = vr_str_equal(vr_json_str(engine->about, "kind"), "Podman");
    /* Podman takes long over this second question, so it is asked only of an engine that is new to us. */
    if (engine->cpus > 0 && vr_json_same(earlier, engine->about))
        tell_checked(engine, NULL);
    else
        engine->checking =
            vr_engine_fetch(engine, (VrFetchSpec){.path = "/info", .timeout_ms = CHECK_MS}, on_info, engine);
}

void vr_engine_check(VrCloud *cloud)
{
    VrEngine *engine = (VrEngine *)cloud;
    vr_engine_cancel(engine->checking);
    engine->checking =
        fetch_at(engine, "", (VrFetchSpec){.path = "/version", .timeout_ms = CHECK_MS}, on_version, engine);
}
