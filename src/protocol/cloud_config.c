#include "varroa/protocol/cloud_config.h"

#include "varroa/base/text.h"
#include "varroa/protocol/secret_json.h"

static void team_free(void *data)
{
    VrCloudTeam *team = data;
    g_strfreev(team->labels);
    g_free(team);
}

static VrCloudConfig *config_new(const VrCloudType *type, const char *name, json_t *settings)
{
    VrCloudConfig *config = g_new(VrCloudConfig, 1);
    *config = (VrCloudConfig){.type = type,
                              .name = g_strdup(name),
                              .settings = json_incref(settings),
                              .teams = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, team_free),
                              .namespaces = g_ptr_array_new_with_free_func(g_free)};
    return config;
}

VrCloudConfig *vr_cloud_config_new(const char *name, const json_t *spec)
{
    const VrCloudType *type = vr_cloud_type_of(spec);
    return config_new(type, name, json_object_get(spec, type->name));
}

VrCloudConfig *vr_cloud_config_without_teams(const VrCloudConfig *config)
{
    VrCloudConfig *copy = config_new(config->type, config->name, config->settings);
    copy->runner = g_strdup(config->runner);
    copy->credential = json_incref(config->credential);
    copy->revision = g_strdup(config->revision);
    copy->location = g_strdup(config->location);
    return copy;
}

void vr_cloud_config_free(VrCloudConfig *config)
{
    if (!config)
        return;
    g_free(config->name);
    json_decref(config->settings);
    g_free(config->runner);
    vr_secret_json_free(config->credential);
    g_free(config->revision);
    g_free(config->location);
    g_hash_table_unref(config->teams);
    g_ptr_array_unref(config->namespaces);
    g_free(config);
}

/* Takes @labels. */
static void put_team(VrCloudConfig *config, const char *uid, GStrv labels, int64_t placement)
{
    VrCloudTeam *team = g_new(VrCloudTeam, 1);
    team->labels = labels;
    team->placement = placement;
    g_hash_table_insert(config->teams, g_strdup(uid), team);
}

void vr_cloud_config_add_team(VrCloudConfig *config, const char *uid, const char *const *labels,
                              int64_t placement, const char *namespace)
{
    put_team(config, uid, g_strdupv((char **)labels), placement);
    if (!config->type->has_namespaces)
        return;
    if (!g_ptr_array_find_with_equal_func(config->namespaces, namespace, g_str_equal, NULL))
        g_ptr_array_add(config->namespaces, g_strdup(namespace));
}

const VrCloudTeam *vr_cloud_config_team(const VrCloudConfig *config, const char *uid)
{
    return g_hash_table_lookup(config->teams, uid);
}

/* The order of these keys goes into the revision. */
static json_t *encode_connection(const VrCloudConfig *config)
{
    json_t *entry = json_pack("{ss ss*}", "name", config->name, "node", config->runner);
    if (config->credential)
        json_object_set(entry, config->type->credential_key, config->credential);
    return entry;
}

char *vr_cloud_config_revision_text(const VrCloudConfig *config, const char *uid)
{
    json_auto_t *connection = encode_connection(config);
    char *dump = vr_json_dump(connection, JSON_COMPACT);
    char *text =
        g_strconcat("revision ", dump, uid, config->type->read_settings(config->settings).address, NULL);
    vr_secret_free(dump);
    return text;
}

json_t *vr_cloud_config_to_json(const VrCloudConfig *config)
{
    json_t *labels = json_object(), *placements = json_object(), *namespaces = json_object();
    GHashTableIter teams;
    g_hash_table_iter_init(&teams, config->teams);
    for (void *uid, *value; g_hash_table_iter_next(&teams, &uid, &value);) {
        const VrCloudTeam *team = value;
        json_object_set_new(labels, uid, vr_json_from_strv((const char *const *)team->labels));
        json_object_set_new(placements, uid, json_integer(team->placement));
    }
    for (guint i = 0; i < config->namespaces->len; i++)
        json_object_set_new(namespaces, config->namespaces->pdata[i], json_true());

    json_t *entry = encode_connection(config);
    json_object_update_new(entry, json_pack("{ss ss sO so so so}", "location", config->location, "revision",
                                            config->revision, config->type->name, config->settings, "teams",
                                            labels, "namespaces", namespaces, "placements", placements));
    return entry;
}

VrCloudConfig *vr_cloud_config_from_json(const json_t *entry, GError **error)
{
    const VrCloudType *type = vr_cloud_type_find(entry);
    if (!type) {
        vr_fail(error, VR_ERROR_INVALID, "it is of a type that this version does not know; upgrade the cell");
        return NULL;
    }
    json_error_t why;
    if (json_unpack_ex((json_t *)entry, &why, JSON_VALIDATE_ONLY, "{ss ss ss s{} s{}}", "name", "revision",
                       "location", "teams", type->name) < 0) {
        vr_fail(error, VR_ERROR_INVALID, "its entry is malformed: %s", why.text);
        return NULL;
    }
    VrCloudConfig *config = config_new(type, vr_json_str(entry, "name"), json_object_get(entry, type->name));
    config->runner = g_strdup(vr_json_str(entry, "node"));
    config->credential = json_incref(json_object_get(entry, type->credential_key));
    config->revision = g_strdup(vr_json_str(entry, "revision"));
    config->location = g_strdup(vr_json_str(entry, "location"));
    const json_t *placements = json_object_get(entry, "placements");
    const char *key;
    json_t *value;
    json_object_foreach (json_object_get(entry, "teams"), key, value)
        put_team(config, key, vr_json_to_strv(value), json_integer_value(json_object_get(placements, key)));
    json_object_foreach (json_object_get(entry, "namespaces"), key, value)
        g_ptr_array_add(config->namespaces, g_strdup(key));
    return config;
}
