#include <string.h>

#include "docker_private.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"

/* Losing the record only leaves images in place, so it is not worth a sync. */
void vr_engine_save_record(const VrEngine *engine)
{
    json_auto_t *record = json_copy(engine->pulled);
    json_object_set(record, VR_RECORD_VOLUMES, engine->volumes);
    g_autofree char *text = vr_json_dump(record, JSON_INDENT(1));
    g_file_set_contents_full(engine->owner->record_path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL);
}

void vr_engine_note_image(VrEngine *engine, const char *reference, const char *id, bool pulled_now)
{
    const json_t *earlier = json_object_get(engine->pulled, reference);
    if (!earlier && !pulled_now)
        return;
    /* The tag has moved, and has left behind an image that only its id names. */
    if (earlier && !vr_str_equal(vr_json_str(earlier, "id"), id))
        json_object_set(engine->pulled, vr_json_text(earlier, "id"), (json_t *)earlier);
    json_object_set_new(engine->pulled, reference,
                        json_pack("{ss sI}", "id", id, "usedAt", (json_int_t)vr_wall_ms()));
    vr_engine_save_record(engine);
}

bool vr_engine_has_pulled(const VrEngine *engine, const char *id)
{
    const char *recorded;
    json_t *entry;
    json_object_foreach (engine->pulled, recorded, entry) {
        if (vr_str_equal(vr_json_str(entry, "id"), id))
            return true;
    }
    return false;
}

static void on_removed(void *data, const VrEngineReply *reply)
{
    if (reply->fault && reply->status != 404 && reply->status != 409)
        vr_log("cell", "cannot remove a container, and the next clean-up will try again: %s", reply->fault);
}

void vr_engine_remove_container(VrEngine *engine, const char *name)
{
    vr_engine_call(engine, "DELETE", vr_engine_path("/containers/", name, "?force=true&v=true"), NULL,
                   on_removed, NULL);
}

static bool is_leftover(const VrEngine *engine, const json_t *item, const char *label,
                        bool (*is_wanted)(void *data, const char *id))
{
    const json_t *labels = json_object_get(item, "Labels");
    const char *id = json_string_value(json_object_get(labels, label));
    return id && vr_owner_claims(engine->owner, labels) && !is_wanted(engine->owner->data, id);
}

static void on_containers(void *data, const VrEngineReply *reply)
{
    VrEngine *engine = data;
    for (size_t i = 0; i < json_array_size(reply->body); i++) {
        const json_t *container = json_array_get(reply->body, i),
                     *labels = json_object_get(container, "Labels");
        if (!is_leftover(engine, container, VR_LABEL_RUN, engine->owner->handlers->wants_run))
            continue;
        if (json_object_get(labels, VR_LABEL_POD))
            vr_engine_remove_pod(engine, json_string_value(json_object_get(labels, VR_LABEL_RUN)), NULL,
                                 NULL);
        else
            vr_engine_remove_container(engine, vr_json_text(container, "Id"));
    }
}

static void on_networks(void *data, const VrEngineReply *reply)
{
    VrEngine *engine = data;
    for (size_t i = 0; i < json_array_size(reply->body); i++) {
        const json_t *network = json_array_get(reply->body, i);
        if (is_leftover(engine, network, VR_LABEL_TEAM_UID, engine->owner->handlers->wants_team))
            vr_engine_call(engine, "DELETE", vr_engine_path("/networks/", vr_json_text(network, "Id"), ""),
                           NULL, NULL, NULL);
    }
}

static void on_volumes(void *data, const VrEngineReply *reply)
{
    VrEngine *engine = data;
    size_t index;
    json_t *volume;
    json_array_foreach (json_object_get(reply->body, "Volumes"), index, volume) {
        if (is_leftover(engine, volume, VR_LABEL_RUN, engine->owner->handlers->wants_run) ||
            vr_engine_volume_has_lapsed(engine, volume))
            vr_engine_call(engine, "DELETE", vr_engine_path("/volumes/", vr_json_text(volume, "Name"), ""),
                           NULL, NULL, NULL);
    }
    if (!reply->fault)
        vr_engine_forget_volumes(engine, json_object_get(reply->body, "Volumes"));
}

void vr_engine_sweep(VrCloud *cloud)
{
    VrEngine *engine = (VrEngine *)cloud;
    json_auto_t *filters =
        json_pack("{s[s+]}", "label", VR_LABEL_INSTALLATION "=", engine->owner->installation);
    g_autofree char *text = vr_json_dump(filters, JSON_COMPACT);
    vr_engine_call(engine, "GET", vr_engine_path("/containers/json?all=true&filters=", text, ""), NULL,
                   on_containers, engine);
    vr_engine_call(engine, "GET", vr_engine_path("/networks?filters=", text, ""), NULL, on_networks, engine);
    vr_engine_call(engine, "GET", vr_engine_path("/volumes?filters=", text, ""), NULL, on_volumes, engine);
}

static const json_t *image_with_id(const json_t *images, const char *id)
{
    for (size_t i = 0; i < json_array_size(images); i++) {
        if (vr_str_equal(vr_json_str(json_array_get(images, i), "Id"), id))
            return json_array_get(images, i);
    }
    return NULL;
}

/* The name under which @image is still ours to remove, as the engine spells it, or NULL. */
static const char *our_name(const json_t *image, const char *recorded)
{
    const json_t *tags = json_object_get(image, "RepoTags");
    if (vr_str_equal(recorded, vr_json_str(image, "Id")))
        return json_array_size(tags) == 0 || vr_json_contains(tags, "<none>:<none>") ? recorded : NULL;
    const json_t *names = strchr(recorded, '@') ? json_object_get(image, "RepoDigests") : tags;
    g_auto(VrImage) ours = {0};
    if (!vr_image_parse(recorded, &ours, NULL))
        return NULL;
    for (size_t i = 0; i < json_array_size(names); i++) {
        g_auto(VrImage) listed = {0};
        const char *name = json_string_value(json_array_get(names, i)) ?: "";
        if (vr_image_parse(name, &listed, NULL) && vr_str_equal(listed.repository, ours.repository) &&
            vr_str_equal(listed.version, ours.version))
            return name;
    }
    return NULL;
}

static bool is_in_use(const VrEngine *engine, const char *id)
{
    const VrContainer *container;
    vr_table_foreach (engine->containers, container) {
        if (vr_str_equal(vr_json_str(container->found, "Id"), id))
            return true;
    }
    return false;
}

/* An entry is forgotten only once its image is seen to be gone, so a removal that fails is tried again. */
static void on_images(void *data, const VrEngineReply *reply)
{
    VrEngine *engine = data;
    const char *recorded;
    json_t *entry;
    void *next;
    if (!json_is_array(reply->body))
        return;
    json_object_foreach_safe (engine->pulled, next, recorded, entry) {
        const char *id = vr_json_text(entry, "id");
        if (vr_json_int(entry, "usedAt") > engine->idle_before || is_in_use(engine, id))
            continue;
        const char *name = our_name(image_with_id(reply->body, id), recorded);
        if (name)
            vr_engine_call(engine, "DELETE", vr_engine_path("/images/", name, ""), NULL, NULL, NULL);
        else
            json_object_del(engine->pulled, recorded);
    }
    vr_engine_save_record(engine);
}

void vr_engine_sweep_images(VrEngine *engine, int64_t idle_ms)
{
    engine->idle_before = vr_wall_ms() - idle_ms;
    if (json_object_size(engine->pulled) > 0)
        vr_engine_call(engine, "GET", g_strdup("/images/json"), NULL, on_images, engine);
}
