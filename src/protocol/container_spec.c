#include "varroa/protocol/container_spec.h"

#include "varroa/protocol/secret_json.h"

VrContainerSpec *vr_container_spec_new(const json_t *cloud_spec, const char *team, const json_t *request,
                                       GError **error)
{
    g_autoptr(VrContainerSpec) spec = g_rc_box_new0(VrContainerSpec);
    if (!vr_cloud_grant(cloud_spec, team, request, &spec->grant, error))
        return NULL;
    return g_steal_pointer(&spec);
}

VrContainerSpec *vr_container_spec_ref(VrContainerSpec *spec)
{
    return g_rc_box_acquire(spec);
}

static void clear(void *data)
{
    VrContainerSpec *spec = data;
    vr_container_grant_clear(&spec->grant);
    g_free(spec->namespace);
    g_free(spec->run_id);
    g_free(spec->team);
    g_free(spec->team_uid);
    g_free(spec->mirrored_step);
    vr_secret_json_free(spec->access.login);
    g_strfreev(spec->guarded_images);
    vr_secret_json_free(spec->image_access);
    vr_secret_json_free(spec->secrets);
    g_free(spec->fork);
}

void vr_container_spec_unref(VrContainerSpec *spec)
{
    if (spec)
        g_rc_box_release_full(spec, clear);
}

static json_t *encode_amount(int64_t amount)
{
    return amount ? json_integer(amount) : NULL;
}

static json_t *encode_grant(const VrContainerGrant *grant)
{
    return json_pack("{ss* ss* sI so so* so* so* so* sO* sO* sO*}", "image", grant->image, "network",
                     grant->network, "timeoutMs", (json_int_t)grant->timeout_ms, "notes",
                     vr_json_from_strv((const char *const *)grant->notes), "cpuMillis",
                     encode_amount(grant->cpu_millis), "memory", encode_amount(grant->memory),
                     "memoryIsCapped", grant->memory_is_capped ? json_true() : NULL, "memorySwap",
                     encode_amount(grant->memory_swap), "pod", grant->pod, "services", grant->services,
                     "readiness", grant->readiness);
}

json_t *vr_image_access_to_json(const VrImageAccess *access)
{
    return json_pack("{sb sb sO*}", "guarded", access->is_guarded, "hasOwnLogin", access->has_own_login,
                     "login", access->login);
}

json_t *vr_container_spec_to_json(const VrContainerSpec *spec)
{
    json_t *encoded = encode_grant(&spec->grant);
    if (spec->run_id)
        json_object_update_new(encoded,
                               json_pack("{ss ss ss sI sI}", "run", spec->run_id, "team", spec->team,
                                         "teamUid", spec->team_uid, "placement", (json_int_t)spec->placement,
                                         "processes", (json_int_t)spec->processes));
    vr_json_put_str(encoded, "namespace", spec->namespace);
    vr_json_put_str(encoded, "mirroredStep", spec->mirrored_step);
    if (spec->access.is_known)
        json_object_update_new(encoded, vr_image_access_to_json(&spec->access));
    vr_json_put(encoded, "imageAccess", json_incref(spec->image_access));
    vr_json_put(encoded, "secrets", json_incref(spec->secrets));
    if (spec->guarded_images)
        vr_json_put(encoded, "guardedImages", vr_json_from_strv((const char *const *)spec->guarded_images));
    return encoded;
}

static bool has_required_fields(json_t *encoded, json_error_t *why)
{
    if (json_unpack_ex(encoded, why, JSON_VALIDATE_ONLY, "{sI}", "timeoutMs") < 0)
        return false;
    if (!json_object_get(encoded, "run"))
        return true;
    return json_unpack_ex(encoded, why, JSON_VALIDATE_ONLY, "{ss ss ss}", "run", "team", "teamUid") == 0;
}

static char *text_at(const json_t *encoded, const char *key)
{
    return g_strdup(vr_json_str(encoded, key));
}

VrContainerSpec *vr_container_spec_from_json(const json_t *encoded, GError **error)
{
    json_error_t why;
    if (!has_required_fields((json_t *)encoded, &why)) {
        vr_fail(error, VR_ERROR_INVALID, "its container is malformed: %s", why.text);
        return NULL;
    }
    const json_t *guarded_images = json_object_get(encoded, "guardedImages");
    VrContainerSpec *spec = g_rc_box_new(VrContainerSpec);
    *spec = (VrContainerSpec){
        .grant = {.image = text_at(encoded, "image"),
                  .pod = json_incref(json_object_get(encoded, "pod")),
                  .services = json_incref(json_object_get(encoded, "services")),
                  .readiness = json_incref(json_object_get(encoded, "readiness")),
                  .network = text_at(encoded, "network"),
                  .timeout_ms = vr_json_int(encoded, "timeoutMs"),
                  .cpu_millis = vr_json_int(encoded, "cpuMillis"),
                  .memory = vr_json_int(encoded, "memory"),
                  .memory_swap = vr_json_int(encoded, "memorySwap"),
                  .memory_is_capped = vr_json_bool(encoded, "memoryIsCapped"),
                  .notes = vr_json_to_strv(json_object_get(encoded, "notes"))},
        .namespace = text_at(encoded, "namespace"),
        .run_id = text_at(encoded, "run"),
        .team = text_at(encoded, "team"),
        .team_uid = text_at(encoded, "teamUid"),
        .placement = vr_json_int(encoded, "placement"),
        .processes = vr_json_int(encoded, "processes"),
        .mirrored_step = text_at(encoded, "mirroredStep"),
        .access = {.is_known = json_object_get(encoded, "guarded") != NULL,
                   .is_guarded = vr_json_bool(encoded, "guarded"),
                   .has_own_login = vr_json_bool(encoded, "hasOwnLogin"),
                   .login = json_incref(json_object_get(encoded, "login"))},
        .guarded_images = guarded_images ? vr_json_to_strv(guarded_images) : NULL,
        .image_access = json_incref(json_object_get(encoded, "imageAccess")),
        .secrets = json_incref(json_object_get(encoded, "secrets")),
    };
    return spec;
}
