/* An engine does not say when a volume was last used, so the cloud's record does. */
#include <string.h>

#include "docker_private.h"
#include "node/volume.h"
#include "varroa/base/text.h"

#define RECORD_EVERY_MS (10 * VR_MINUTE)

char *vr_engine_volume_name(const VrEngine *engine, const json_t *settings, const VrContainerSpec *spec,
                            const char *kind, const char *key)
{
    g_autofree char *purpose = g_strjoin(" ", kind, key, NULL);
    g_autofree char *digest = vr_volume_digest(engine->owner, spec, purpose);
    return g_strdup_printf("%s%s-%.40s-%s", vr_json_text(settings, "containerPrefix"), kind, spec->team,
                           digest);
}

/* Each user has a store of its own, so that all in it is that user's to change. A name may mean another user
 * in each repository's images. */
char *vr_container_choose_store(const VrContainer *container, const char *user)
{
    bool is_builds = container->pod ? container == container->pod->lead : !container->service;
    if (!is_builds || json_is_false(vr_json_at(container->settings, "store.enabled")))
        return NULL;
    g_autofree char *name = g_strndup(user, strcspn(user, ":"));
    bool is_root = !*name || vr_str_equal(name, "root");
    g_autofree char *key = is_root || g_ascii_isdigit(*name)
                               ? g_strdup(is_root ? "0" : name)
                               : g_strjoin(" ", name, container->image.repository, NULL);
    return vr_engine_volume_name(container->engine, container->settings, container->spec, "store", key);
}

const char *vr_container_store(const VrLink *link)
{
    return ((const VrContainer *)link)->store;
}

static int64_t used_at(const VrEngine *engine, const char *name)
{
    return json_integer_value(json_object_get(engine->volumes, name));
}

static void note_use(VrEngine *engine, const char *name)
{
    bool is_news = vr_wall_ms() / RECORD_EVERY_MS != used_at(engine, name) / RECORD_EVERY_MS;
    json_object_set_new(engine->volumes, name, json_integer(vr_wall_ms()));
    if (is_news)
        vr_engine_save_record(engine);
}

VrEngineCall *vr_engine_keep_volume(VrEngine *engine, const VrContainerSpec *spec, const char *name,
                                    VrReplyCallback callback, void *data)
{
    note_use(engine, name);
    return vr_engine_call(engine, "POST", g_strdup("/volumes/create"),
                          json_pack("{ss so}", "Name", name, "Labels", vr_volume_labels(engine->owner, spec)),
                          callback, data);
}

/* The engine refuses to remove one that a container has. */
bool vr_engine_volume_has_lapsed(VrEngine *engine, const json_t *volume)
{
    const json_t *labels = json_object_get(volume, "Labels");
    const char *name = vr_json_text(volume, "Name");
    if (!vr_volume_is_own(engine->owner, labels))
        return false;
    if (!used_at(engine, name))
        note_use(engine, name);
    return vr_volume_is_leftover(engine->owner, labels, used_at(engine, name));
}

void vr_engine_forget_volumes(VrEngine *engine, const json_t *listed)
{
    const char *name;
    json_t *time;
    void *next;
    json_object_foreach_safe (engine->volumes, next, name, time) {
        if (vr_wall_ms() - json_integer_value(time) > RECORD_EVERY_MS && !vr_pod_find(listed, "Name", name))
            json_object_del(engine->volumes, name);
    }
}
