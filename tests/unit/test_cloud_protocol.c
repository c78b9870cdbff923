#include "support.h"
#include "varroa/base/text.h"
#include "varroa/protocol/cloud_config.h"
#include "varroa/protocol/container_spec.h"

#define WHOSE "'run': 'r1', 'team': 'payments', 'teamUid': 'u1', 'placement': 2, "
#define PLACE "'name': 'shared', 'revision': 'rev', 'location': 'loc', "
#define TEAMS "'teams': {'u1': ['a', 'b'], 'u2': ['c']}, 'placements': {'u1': 1, 'u2': 7}, "
#define TLS "{'ca': 'CA', 'certificate': 'CERT', 'key': 'KEY'}"

static const char *const containers[] = {
    "{" WHOSE
    "'processes': 8192, 'image': 'gcc:14', 'network': 'none', 'timeoutMs': 60000, 'cpuMillis': 500, "
    "'memory': 1024, 'memorySwap': 2048, 'memoryIsCapped': true, 'notes': ['--cpu is capped'], "
    "'mirroredStep': '1', 'guarded': true, 'hasOwnLogin': false, 'login': {'username': 'u', 'password': "
    "'p'}}",
    "{" WHOSE
    "'processes': 0, 'image': 'gcc', 'timeoutMs': 1, 'notes': [], 'guarded': false, 'hasOwnLogin': true}",
    "{" WHOSE "'processes': 8192, 'pod': {'spec': {'containers': [{'name': 'jnlp'}]}}, 'timeoutMs': 1, "
    "'notes': [], 'namespace': 'builds', 'guardedImages': []}",
    /* Refused for its cloud's pull secret. */
    "{" WHOSE "'processes': 8192, 'image': 'gcc', 'timeoutMs': 1, 'notes': []}",
    /* A question about capacity. */
    "{'timeoutMs': 86400000, 'notes': [], 'cpuMillis': 2000, 'memory': 2147483648, 'namespace': 'builds'}",
};

static const char *const clouds[] = {
    "{" PLACE TEAMS "'namespaces': {}, 'docker': {'host': 'tcp://engine:2376'}, 'tls': " TLS "}",
    "{" PLACE TEAMS "'namespaces': {}, 'docker': {'runner': 'box'}, 'node': 'payments-box'}",
    "{" PLACE TEAMS "'namespaces': {'builds': true}, 'kubernetes': {'context': 'ci'}, 'kubeconfig': 'TEXT'}",
};

/* Steals @encoded. */
static void assert_encodes_as(json_t *encoded, const char *text)
{
    json_auto_t *actual = encoded, *expected = json_of(text);
    g_autofree char *shown = vr_json_dump(actual, 0);
    cr_assert(json_equal(actual, expected), "%s", shown);
}

Test(container_spec, an_entry_comes_back_as_it_was_without_what_is_unknown)
{
    for (size_t i = 0; i < G_N_ELEMENTS(containers); i++) {
        json_auto_t *entry = json_of(containers[i]);
        vr_json_put_str(entry, "gpu", "of a later version");
        g_autoptr(VrContainerSpec) spec = vr_container_spec_from_json(entry, NULL);
        cr_assert_not_null(spec, "%s", containers[i]);
        assert_encodes_as(vr_container_spec_to_json(spec), containers[i]);
    }
}

Test(container_spec, a_missing_field_is_refused_by_name)
{
    for (const char *const *key = LIST("timeoutMs", "team", "teamUid"); *key; key++) {
        g_autoptr(GError) error = NULL;
        json_auto_t *entry = json_of(containers[0]);
        json_object_del(entry, *key);
        cr_assert_null(vr_container_spec_from_json(entry, &error));
        cr_assert(g_str_has_suffix(error->message, *key), "%s", error->message);
    }
}

Test(container_spec, a_request_is_granted_the_defaults_of_its_type_of_cloud)
{
    json_auto_t *cloud = json_of("{'defaultImage': 'gcc', 'limits': {'memory': '1Gi', 'timeout': '1m'}, "
                                 "'kubernetes': {'defaultResources': {'cpu': '2', 'memory': '2Gi'}}}");
    json_auto_t *request = json_of("{'timeout': '2m'}");
    g_autoptr(VrContainerSpec) spec = vr_container_spec_new(cloud, "payments", request, NULL);
    assert_encodes_as(vr_container_spec_to_json(spec),
                      "{'image': 'gcc', 'timeoutMs': 60000, 'cpuMillis': 2000, 'memory': 1073741824, "
                      "'memoryIsCapped': true, 'memorySwap': 1073741824, "
                      "'notes': ['--timeout 2m is capped at the cloud\\u0027s limit of 1m']}");
}

Test(cloud_config, an_entry_comes_back_as_it_was_without_what_is_unknown)
{
    for (size_t i = 0; i < G_N_ELEMENTS(clouds); i++) {
        json_auto_t *entry = json_of(clouds[i]);
        vr_json_put_str(entry, "region", "of a later version");
        g_autoptr(VrCloudConfig) config = vr_cloud_config_from_json(entry, NULL);
        cr_assert_not_null(config, "%s", clouds[i]);
        cr_assert_eq(vr_cloud_config_team(config, "u2")->placement, 7);
        cr_assert_null(vr_cloud_config_team(config, "u3"));
        assert_encodes_as(vr_cloud_config_to_json(config), clouds[i]);
    }
}

Test(cloud_config, a_missing_field_or_an_unknown_type_is_refused)
{
    for (const char *const *key = LIST("name", "revision", "location", "teams", "docker"); *key; key++) {
        g_autoptr(GError) error = NULL;
        json_auto_t *entry = json_of(clouds[0]);
        json_object_del(entry, *key);
        cr_assert_null(vr_cloud_config_from_json(entry, &error));
        cr_assert(strstr(error->message, vr_str_equal(*key, "docker") ? "type" : *key), "%s", error->message);
    }
}

/* Steals @credential. */
static VrCloudConfig *config_of(const char *spec_text, json_t *credential)
{
    json_auto_t *spec = json_of(spec_text);
    g_autoptr(VrCloudConfig) shared = vr_cloud_config_new("shared", spec);
    shared->credential = credential;
    shared->revision = g_strdup("rev");
    shared->location = g_strdup("loc");
    vr_cloud_config_add_team(shared, "elsewhere", LIST("d"), 1, "other");
    VrCloudConfig *config = vr_cloud_config_without_teams(shared);
    vr_cloud_config_add_team(config, "u1", LIST("a", "b"), 1, "builds");
    vr_cloud_config_add_team(config, "u2", LIST("c"), 7, "builds");
    return config;
}

Test(cloud_config, a_cell_is_told_of_its_own_teams_and_of_namespaces_only_on_a_cluster)
{
    g_autoptr(VrCloudConfig) engine = config_of("{'docker': {'host': 'tcp://engine:2376'}}", json_of(TLS));
    g_autoptr(VrCloudConfig) cluster = config_of("{'kubernetes': {'context': 'ci'}}", json_string("TEXT"));
    assert_encodes_as(vr_cloud_config_to_json(engine), clouds[0]);
    assert_encodes_as(vr_cloud_config_to_json(cluster), clouds[2]);
    cr_assert_eq(cluster->namespaces->len, 1);
}

Test(cloud_config, the_revision_follows_the_credential_and_the_address)
{
    g_autoptr(VrCloudConfig) config = config_of("{'kubernetes': {'context': 'ci'}}", json_string("TEXT"));
    g_autofree char *text = vr_cloud_config_revision_text(config, "uid-");
    cr_assert_str_eq(text, "revision {\"name\":\"shared\",\"kubeconfig\":\"TEXT\"}uid-ci");
}
