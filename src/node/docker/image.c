#include <string.h>

#include "docker_private.h"
#include "varroa/base/text.h"
#include "varroa/client/api.h"

#define SILENCE_MS (10 * VR_MINUTE)
#define PROGRESS_MS (5 * VR_SECOND)
#define MAX_LAYERS 512
#define MAX_OPEN_IMAGES 10000

struct VrPull {
    GString *partial;
    json_t *layers; /* {"current", "total", "done"}, by id */
    int64_t began_at, reported_at;
    char *fault;
};

void vr_pull_free(VrPull *pull)
{
    if (!pull)
        return;
    g_string_free(pull->partial, TRUE);
    json_decref(pull->layers);
    g_free(pull->fault);
    g_free(pull);
}

static const char *wanted_architecture(const VrContainer *container)
{
    return vr_json_str(container->settings, "architecture") ?: container->engine->architecture;
}

static bool fits_architecture(const VrContainer *container)
{
    return vr_str_equal(vr_json_str(container->found, "Architecture"), wanted_architecture(container));
}

static void fail_on_architecture(VrContainer *container)
{
    vr_container_fail(
        container, false,
        "architecture mismatch: the image %s is built for %.20s, and this cloud runs %s; use an "
        "image for %s",
        container->image.reference, vr_json_text(container->found, "Architecture"),
        wanted_architecture(container), wanted_architecture(container));
}

static bool lists_repository(const json_t *references, const char *repository)
{
    for (size_t i = 0; i < json_array_size(references); i++) {
        g_auto(VrImage) listed = {0};
        if (vr_image_parse(json_string_value(json_array_get(references, i)) ?: "", &listed, NULL) &&
            vr_str_equal(listed.repository, repository))
            return true;
    }
    return false;
}

/* Podman answers to a short name with any image that ends in it, which could be another team's. */
static bool is_what_was_named(const VrContainer *container, const json_t *image)
{
    g_autofree char *built_here = g_strconcat("localhost/", container->image.name, NULL);
    return lists_repository(json_object_get(image, "RepoTags"), container->image.repository) ||
           lists_repository(json_object_get(image, "RepoDigests"), container->image.repository) ||
           lists_repository(json_object_get(image, "RepoTags"), built_here);
}

static void report_progress(VrContainer *container)
{
    int64_t current = 0, total = 0, done = 0;
    const char *id;
    json_t *layer;
    json_object_foreach (container->pull->layers, id, layer) {
        current += vr_json_int(layer, vr_json_bool(layer, "done") ? "total" : "current");
        total += vr_json_int(layer, "total");
        done += vr_json_bool(layer, "done");
    }
    g_autofree char *so_far = g_format_size((guint64)current), *size = g_format_size((guint64)total);
    vr_container_note(container, "Pulling: %d of %zu layers, %s of %s", (int)done,
                      json_object_size(container->pull->layers), so_far, size);
}

static void take_event(VrPull *pull, const json_t *event)
{
    static const char *const done[] = {"Pull complete", "Download complete", "Already exists", NULL};
    const char *fault = vr_json_str(event, "errorDetail.message") ?: vr_json_str(event, "error");
    const char *id = vr_json_str(event, "id"), *status = vr_json_text(event, "status");
    if (fault && !pull->fault)
        pull->fault = vr_text_printable(fault, -1, 600);
    if (!id || !vr_json_at(event, "progressDetail") || json_object_size(pull->layers) >= MAX_LAYERS)
        return;
    if (!json_object_get(pull->layers, id))
        json_object_set_new(pull->layers, id, json_object());
    json_t *layer = json_object_get(pull->layers, id);
    if (vr_str_equal(status, "Downloading")) {
        vr_json_put(layer, "current",
                    json_integer(CLAMP(vr_json_int(event, "progressDetail.current"), 0, 1LL << 48)));
        vr_json_put(layer, "total",
                    json_integer(CLAMP(vr_json_int(event, "progressDetail.total"), 0, 1LL << 48)));
    } else if (g_strv_contains(done, status)) {
        vr_json_put(layer, "done", json_true());
    }
}

static bool on_events(void *data, const char *bytes, size_t length)
{
    VrContainer *container = data;
    VrPull *pull = container->pull;
    json_auto_t *events = json_array();
    bool readable = vr_api_split_lines(pull->partial, bytes, length, events);
    for (size_t i = 0; i < json_array_size(events); i++)
        take_event(pull, json_array_get(events, i));
    if (vr_monotonic_ms() - pull->reported_at >= PROGRESS_MS && json_object_size(pull->layers) > 0) {
        pull->reported_at = vr_monotonic_ms();
        report_progress(container);
    }
    return readable;
}

static const char *advise_on_pull(const VrContainer *container, const char *said)
{
    if (!strstr(said, "denied") && !strstr(said, "auth") && !strstr(said, "nauthorized"))
        return "";
    if (container->spec->access.login)
        return "; check the name, and the registry's login";
    return "; check the name, or give a login with --image-credential";
}

static void fail_to_pull(VrContainer *container, const VrEngineReply *reply)
{
    if (container->found && !fits_architecture(container) && !container->spec->access.is_guarded) {
        fail_on_architecture(container);
        return;
    }
    if (reply->timed_out) {
        vr_container_fail(container, false, "the pull of %s stalled, or passed the cloud's pullTimeout of %s",
                          container->image.reference, vr_json_text(container->settings, "pullTimeout"));
        return;
    }
    const char *said = container->pull->fault ?: reply->fault;
    /* Not by the words, which a team's own registry may have chosen. */
    bool is_engine_fault = reply->status == 0;
    bool lacks_platform = strstr(said, "no matching manifest for") || strstr(said, "for architecture") ||
                          strstr(said, "does not match the specified platform");
    vr_container_fail(container, is_engine_fault, "%scannot pull the image %s: %s%s",
                      lacks_platform ? "architecture mismatch: " : "", container->image.reference, said,
                      advise_on_pull(container, said));
}

static void on_pulled(void *data, const VrEngineReply *reply)
{
    VrContainer *container = data;
    container->call = NULL;
    vr_container_enter(container, "create");
    if (reply->fault || container->pull->fault) {
        container->may_have_pulled = reply->status == 0;
        fail_to_pull(container, reply);
        return;
    }
    g_autofree char *span = vr_duration_format(vr_monotonic_ms() - container->pull->began_at);
    vr_container_note(container, "Pulled %s in %s", container->image.reference, span);
    vr_container_find_image(container);
}

static char *encode_login(const VrContainer *container)
{
    json_auto_t *login = json_copy(container->spec->access.login) ?: json_object();
    if (json_object_size(login) > 0)
        vr_json_put_str(login, "serveraddress", container->image.registry);
    char *text = vr_json_dump(login, JSON_COMPACT);
    char *encoded = g_base64_encode((const guchar *)text, strlen(text));
    vr_secret_free(text);
    return g_strdelimit(g_strdelimit(encoded, "+", '-'), "/", '_');
}

/* Takes @path. */
static void ask_registry(VrContainer *container, char *path, VrFetchSpec spec, VrReplyCallback callback)
{
    char *login = encode_login(container);
    vr_duration_parse(vr_json_text(container->settings, "pullTimeout"), &spec.timeout_ms, NULL);
    spec.path = path;
    spec.header_name = "X-Registry-Auth";
    spec.header_value = login;
    spec.silence_ms = SILENCE_MS;
    container->call = vr_engine_fetch(container->engine, spec, callback, container);
    vr_secret_free(login);
    g_free(path);
}

static void download(void *data, const VrEngineReply *permission)
{
    VrContainer *container = data;
    if (permission && permission->fault) {
        on_pulled(container, permission);
        return;
    }
    /* Without a tag, the engine would pull every one. Without a platform, it takes its own, and then an image
     * for another fails here with a clearer word than the engine has. */
    const char *architecture = vr_json_str(container->settings, "architecture");
    g_autofree char *query = g_strconcat("&tag=", container->image.version,
                                         architecture ? "&platform=linux/" : NULL, architecture, NULL);
    ask_registry(container, vr_engine_path("/images/create?fromImage=", container->image.repository, query),
                 (VrFetchSpec){.method = "POST", .on_data = on_events}, on_pulled);
}

static void pull(VrContainer *container)
{
    const VrImage *image = &container->image;
    int64_t now = vr_monotonic_ms();
    container->pull = g_new(VrPull, 1);
    *container->pull = (VrPull){g_string_new(NULL), json_object(), now, now, NULL};
    container->may_have_pulled = true;
    vr_container_enter(container, "pull");
    vr_container_note(container, "Pulling %s", image->reference);

    /* dockerd answers a pull by digest from its own cache, without asking the registry who may have it. */
    g_autofree char *by_digest = g_strconcat(image->repository, "@", image->version, NULL);
    if (strchr(image->reference, '@') && !container->engine->is_podman)
        ask_registry(container, vr_engine_path("/distribution/", by_digest, "/json"), (VrFetchSpec){0},
                     download);
    else
        download(container, NULL);
}

static bool needs_proof(const VrContainer *container)
{
    const char *id = vr_json_text(container->found, "Id");
    if (!container->spec->access.is_guarded || g_hash_table_contains(container->engine->open_images, id))
        return false;
    return vr_engine_has_pulled(container->engine, id) ||
           lists_repository(json_object_get(container->found, "RepoDigests"), container->image.repository);
}

static bool must_pull(const VrContainer *container)
{
    return !container->found || !fits_architecture(container) || needs_proof(container) ||
           vr_str_equal(vr_json_str(container->settings, "pullPolicy"), "Always");
}

/* @earlier is what had the name before the pull. */
static void take_pulled(VrContainer *container, const json_t *earlier)
{
    GHashTable *open_images = container->engine->open_images;
    const char *id = vr_json_text(container->found, "Id");
    container->may_have_pulled = !vr_str_equal(id, vr_json_str(earlier, "Id"));
    if (g_hash_table_size(open_images) >= MAX_OPEN_IMAGES)
        g_hash_table_remove_all(open_images);
    if (!container->spec->access.has_own_login)
        g_hash_table_add(open_images, g_strdup(id));
}

static void on_inspected(void *data, const VrEngineReply *reply)
{
    VrContainer *container = data;
    container->call = NULL;
    if (vr_container_awaits_engine(container, reply))
        return;
    if (reply->status == 0 || reply->status >= 500) {
        vr_container_fail(container, reply->status == 0, "cannot look up the image %s: %s",
                          container->image.reference, reply->fault);
        return;
    }
    json_auto_t *earlier = container->found;
    container->found = !reply->fault && is_what_was_named(container, reply->body)
                           ? json_incref((json_t *)reply->body)
                           : NULL;
    bool wants_pull = !container->pull && must_pull(container);
    if (wants_pull && !vr_str_equal(vr_json_str(container->settings, "pullPolicy"), "Never")) {
        pull(container);
        return;
    }
    if (container->found && container->pull)
        take_pulled(container, earlier);
    if (container->found)
        vr_engine_note_image(container->engine, container->image.reference,
                             vr_json_text(container->found, "Id"), container->pull && !earlier);
    if (container->found && !fits_architecture(container))
        fail_on_architecture(container);
    else if (!container->found || wants_pull)
        vr_container_fail(
            container, false, "the engine has no image %s for this team%s", container->image.reference,
            container->pull ? ", though it pulled one" : ", and the cloud's pullPolicy is Never");
    else
        vr_container_has_image(container);
}

void vr_container_find_image(VrContainer *container)
{
    const VrImage *image = &container->image;
    /* What we pulled has its full name. A short one may be of an image that was built on the engine. */
    g_autofree char *name = g_strconcat(container->pull ? image->repository : image->name,
                                        image->reference + strlen(image->name), NULL);
    container->call = vr_engine_call(container->engine, "GET", vr_engine_path("/images/", name, "/json"),
                                     NULL, on_inspected, container);
}

bool vr_container_may_have_pulled(const VrLink *link)
{
    return ((const VrContainer *)link)->may_have_pulled;
}
