#include "docker_private.h"
#include "varroa/model/quantity.h"

static int64_t span_at(const json_t *settings, const char *path)
{
    int64_t ms = VR_HOUR;
    vr_duration_parse(vr_json_text(settings, path), &ms, NULL);
    return ms;
}

static char *locate(const VrCloudConfig *config)
{
    return g_strdup_printf("%s\n%s\n", vr_json_text(config->settings, "host"), config->runner ?: "");
}

static void configure(VrCloud *cloud)
{
    const json_t *settings = ((VrEngine *)cloud)->owner->config->settings;
    cloud->sweep_interval_ms = span_at(settings, "containerCleanup.interval");
    cloud->image_sweep_interval_ms = span_at(settings, "imageCleanup.interval");
}

static VrEndpoint *endpoint_of(const VrCloudConfig *config)
{
    const json_t *tls = config->credential;
    const VrTrust trust = {.ca_pem = vr_json_str(tls, "ca"),
                           .certificate_pem = vr_json_str(tls, "certificate"),
                           .key_pem = vr_json_str(tls, "key")};
    VrEndpoint *endpoint =
        vr_endpoint_new_docker(vr_json_text(config->settings, "host"), tls ? &trust : NULL, NULL);
    if (!endpoint)
        g_error("a cloud's address was not checked");
    return endpoint;
}

/* Calls that have begun end where they began. */
static void connect_engine(VrCloud *cloud, VrEndpoint *tunnel)
{
    VrEngine *engine = (VrEngine *)cloud;
    vr_endpoint_unref(engine->endpoint);
    engine->endpoint = tunnel ? vr_endpoint_ref(tunnel) : endpoint_of(engine->owner->config);
}

static VrLink *start_node(VrCloud *cloud, VrContainerSpec *spec, VrNodeOrigin origin,
                          const VrContainerHandlers *handlers, void *data)
{
    VrEngine *engine = (VrEngine *)cloud;
    if (spec->grant.pod || spec->grant.services)
        return vr_engine_pod_start(engine, engine->owner->config->settings, spec, origin, handlers, data);
    return vr_container_start(engine, engine->owner->config->settings, spec, NULL, origin, handlers, data);
}

static void sweep_images(VrCloud *cloud, bool all)
{
    VrEngine *engine = (VrEngine *)cloud;
    const json_t *settings = engine->owner->config->settings;
    if (vr_json_bool(settings, "imageCleanup.enabled"))
        vr_engine_sweep_images(engine, all ? 0 : span_at(settings, "imageCleanup.maxIdle"));
}

const VrCloudDriver vr_docker_cloud_driver = {
    .type = "docker",
    .locate = locate,
    .open = vr_engine_open,
    .free = vr_engine_free,
    .configure = configure,
    .connect = connect_engine,
    .check = vr_engine_check,
    .start_node = start_node,
    .link_into = vr_engine_pod_link_into,
    .examine = vr_container_examine,
    .store_of = vr_container_store,
    .may_have_pulled = vr_container_may_have_pulled,
    .sweep = vr_engine_sweep,
    .sweep_images = sweep_images,
    .keep_service = vr_engine_keep_service,
    .sweep_services = vr_engine_sweep_services,
};
