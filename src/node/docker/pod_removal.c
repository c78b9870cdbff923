/* Podman removes no container whose network another has joined, and no engine a volume that is in use. So the
 * lead goes after the others, and the volumes last. What fails is left to the next sweep. */
#include "docker_private.h"
#include "varroa/base/text.h"

typedef enum {
    MEMBERS,
    LEAD,
    VOLUMES,
    DONE,
} Stage;

typedef struct {
    VrEngine *engine;
    char *run, *filters;
    Stage stage;
    json_t *containers;
    unsigned open_calls;
    void (*removed)(void *data);
    void *data;
} Removal;

/* Its calls have ended, or are about to be freed with the engine. */
void vr_pod_removal_free(void *data)
{
    g_autofree Removal *removal = data;
    json_decref(removal->containers);
    g_free(removal->filters);
    g_free(removal->run);
}

static void advance(Removal *removal);

static void on_deleted(void *data, const VrEngineReply *reply)
{
    Removal *removal = data;
    removal->open_calls--;
    advance(removal);
}

/* Takes @path. */
static void call(Removal *removal, const char *method, char *path, VrReplyCallback callback)
{
    removal->open_calls++;
    vr_engine_call(removal->engine, method, path, NULL, callback, removal);
}

static void on_volumes(void *data, const VrEngineReply *reply)
{
    size_t index;
    json_t *volume;
    json_array_foreach (json_object_get(reply->body, "Volumes"), index, volume) {
        /* A team's store must not go because an engine reads a filter loosely. */
        const char *run = json_string_value(json_object_get(json_object_get(volume, "Labels"), VR_LABEL_RUN));
        if (vr_str_equal(run, ((Removal *)data)->run))
            call(data, "DELETE", vr_engine_path("/volumes/", vr_json_text(volume, "Name"), ""), on_deleted);
    }
    on_deleted(data, reply);
}

static void remove_containers(Removal *removal, bool are_leads)
{
    size_t index;
    json_t *container;
    json_array_foreach (removal->containers, index, container) {
        const char *role =
            json_string_value(json_object_get(json_object_get(container, "Labels"), VR_LABEL_POD));
        if (vr_str_equal(role, VR_POD_LEAD) == are_leads)
            call(removal, "DELETE",
                 vr_engine_path("/containers/", vr_json_text(container, "Id"), "?force=true&v=true"),
                 on_deleted);
    }
}

static void advance(Removal *removal)
{
    while (removal->open_calls == 0 && removal->stage != DONE) {
        Stage stage = removal->stage++;
        if (stage == VOLUMES)
            call(removal, "GET", vr_engine_path("/volumes?filters=", removal->filters, ""), on_volumes);
        else
            remove_containers(removal, stage == LEAD);
    }
    if (removal->open_calls > 0)
        return;
    Removal done = *removal;
    g_hash_table_remove(removal->engine->removals, removal->run);
    if (done.removed)
        done.removed(done.data);
}

static void on_containers(void *data, const VrEngineReply *reply)
{
    ((Removal *)data)->containers = json_incref((json_t *)reply->body);
    on_deleted(data, reply);
}

void vr_engine_remove_pod(VrEngine *engine, const char *run, void (*removed)(void *data), void *data)
{
    Removal *removal = g_hash_table_lookup(engine->removals, run);
    if (!removal) {
        json_auto_t *filters = json_pack("{s[s+ s+]}", "label", VR_LABEL_RUN "=", run,
                                         VR_LABEL_INSTALLATION "=", engine->owner->installation);
        removal = g_new(Removal, 1);
        *removal =
            (Removal){.engine = engine, .run = g_strdup(run), .filters = vr_json_dump(filters, JSON_COMPACT)};
        g_hash_table_insert(engine->removals, removal->run, removal);
        call(removal, "GET", vr_engine_path("/containers/json?all=true&filters=", removal->filters, ""),
             on_containers);
    }
    removal->removed = removed;
    removal->data = data;
}
