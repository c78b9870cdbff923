#include "varroa/kube/access.h"

#include <string.h>

#include "varroa/base/address.h"
#include "varroa/base/capture.h"
#include "varroa/base/clock.h"
#include "varroa/base/credential.h"
#include "varroa/base/crypto.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/base/yaml.h"

#define ACCOUNT_DIRECTORY "/var/run/secrets/kubernetes.io/serviceaccount"
#define FILE_LIFETIME_MS VR_MINUTE /* a mounted token rotates */
#define PLUGIN_MS VR_MINUTE
#define MAX_FILE_BYTES ((size_t)1 << 20)

/* A path in a kubeconfig starts from that file's directory. */
static void anchor(json_t *entry, const char *directory)
{
    static const char *const paths[] = {"certificate-authority", "client-certificate", "client-key",
                                        "tokenFile", "exec.command"};
    for (size_t i = 0; i < G_N_ELEMENTS(paths) && directory; i++) {
        const char *path = vr_json_text(entry, paths[i]);
        bool is_program = g_str_has_prefix(paths[i], "exec") && !strchr(path, '/');
        g_autofree char *whole = g_canonicalize_filename(path, directory);
        if (*path && !is_program)
            vr_json_put_str(entry, paths[i], whole);
    }
}

/* Adds a file to @merged, whose keys are "current", "cluster/NAME" and the like. The first to define a thing
 * wins. */
static bool merge(json_t *merged, const char *name, GBytes *text, const char *directory, GError **error)
{
    g_autoptr(GPtrArray) documents = vr_yaml_parse(name, text, error);
    const json_t *config = documents && documents->len > 0 ? ((VrDocument *)documents->pdata[0])->root : NULL;
    if (!*vr_json_text(merged, "current"))
        vr_json_put_str(merged, "current", vr_json_str(config, "current-context"));
    for (const char *const *kind = VR_WORDS("cluster", "user", "context"); *kind; kind++) {
        g_autofree char *plural = g_strconcat(*kind, "s", NULL);
        size_t index;
        json_t *item;
        json_array_foreach (json_object_get(config, plural), index, item) {
            g_autofree char *key = g_strconcat(*kind, "/", vr_json_text(item, "name"), NULL);
            anchor(json_object_get(item, *kind), directory);
            if (!json_object_get(merged, key))
                json_object_set(merged, key, json_object_get(item, *kind));
        }
    }
    return documents != NULL;
}

static bool merge_files(json_t *merged, const char *listed, GError **error)
{
    g_autofree char *usual = g_build_filename(g_get_home_dir(), ".kube", "config", NULL);
    g_auto(GStrv) paths = g_strsplit(listed && *listed ? listed : usual, ":", 32);
    bool found = false;
    for (char **path = paths; *path; path++) {
        if (!g_file_test(*path, G_FILE_TEST_EXISTS))
            continue;
        g_autofree char *whole = g_canonicalize_filename(*path, NULL), *directory = g_path_get_dirname(whole);
        g_autoptr(GBytes) text = vr_file_read(whole, VR_YAML_MAX_BYTES, error);
        if (!text || !merge(merged, whole, text, directory, error))
            return false;
        found = true;
    }
    return found || vr_fail(error, VR_ERROR_NOT_FOUND,
                            "the cell has no kubeconfig at %s; give the cloud a kubeconfigSecretRef, or "
                            "start the cell with --kubeconfig",
                            listed && *listed ? listed : usual);
}

bool vr_kube_is_in_pod(void)
{
    const char *host = g_getenv("KUBERNETES_SERVICE_HOST");
    return host && *host && g_file_test(ACCOUNT_DIRECTORY "/token", G_FILE_TEST_EXISTS);
}

static bool describe_pod(json_t *merged)
{
    const char *host = g_getenv("KUBERNETES_SERVICE_HOST");
    int64_t port = 443;
    if (!vr_kube_is_in_pod())
        return false;
    vr_text_to_int(g_getenv("KUBERNETES_SERVICE_PORT"), 1, 65535, &port);
    g_autofree char *authority = vr_host_port_format(host, (unsigned)port);
    json_object_update_new(merged,
                           json_pack("{ss s{ss ss} s{ss+ ss} s{ss}}", "current", "pod", "context/pod",
                                     "cluster", "pod", "user", "pod", "cluster/pod", "server", "https://",
                                     authority, "certificate-authority", ACCOUNT_DIRECTORY "/ca.crt",
                                     "user/pod", "tokenFile", ACCOUNT_DIRECTORY "/token"));
    return true;
}

static json_t *entry_named(const json_t *merged, const char *kind, const char *name)
{
    g_autofree char *key = g_strconcat(kind, "/", name, NULL);
    return json_object_get(merged, key);
}

/* Puts in @found, as text, the @key's "-data" in base64, or else the file that it names. */
static bool read_pem(const json_t *entry, const char *key, json_t *found, GError **error)
{
    g_autofree char *data_key = g_strconcat(key, "-data", NULL);
    const char *encoded = vr_json_text(entry, data_key), *path = vr_json_text(entry, key);
    if (!*encoded && !*path)
        return true;
    g_autoptr(GBytes) bytes =
        *encoded ? vr_base64_decode(encoded) : vr_file_read(path, MAX_FILE_BYTES, error);
    if (!bytes)
        return *encoded && vr_fail(error, VR_ERROR_INVALID, "the kubeconfig's %s is not base64", data_key);
    char *text = vr_credential_clean(g_bytes_get_data(bytes, NULL), (gssize)g_bytes_get_size(bytes));
    if (!text)
        return vr_fail(error, VR_ERROR_INVALID, "the kubeconfig's %s is not text in PEM form", key);
    vr_json_put_str(found, key, text);
    vr_secret_free(text);
    return true;
}

typedef struct {
    GString *output;
    int64_t deadline;
    const atomic_bool *cancelled;
} Plugin;

static bool on_plugin_line(void *data, const char *line, GError **error)
{
    Plugin *plugin = data;
    return g_string_append(plugin->output, line)->len <= MAX_FILE_BYTES ||
           vr_fail(error, VR_ERROR_TOO_LARGE, "the kubeconfig's exec plugin printed more than 1 MiB");
}

static bool on_plugin_tick(void *data, int64_t silent_ms, GError **error)
{
    const Plugin *plugin = data;
    return (!*plugin->cancelled && vr_monotonic_ms() < plugin->deadline) ||
           vr_fail(error, VR_ERROR_UNAVAILABLE, "the kubeconfig's exec plugin did not end within a minute");
}

static GStrv plugin_environment(const json_t *exec, const json_t *cluster, const json_t *found)
{
    const char *authority = vr_json_str(found, "certificate-authority");
    g_autofree char *encoded =
        authority ? g_base64_encode((const guchar *)authority, strlen(authority)) : NULL;
    json_auto_t *info = json_pack("{ss ss s{sb so*}}", "apiVersion", vr_json_text(exec, "apiVersion"), "kind",
                                  "ExecCredential", "spec", "interactive", false, "cluster",
                                  vr_json_bool(exec, "provideClusterInfo")
                                      ? json_pack("{ss ss*}", "server", vr_json_text(cluster, "server"),
                                                  "certificate-authority-data", encoded)
                                      : NULL);
    g_autofree char *text = vr_json_dump(info, JSON_COMPACT);
    GStrv environment = g_environ_setenv(g_get_environ(), "KUBERNETES_EXEC_INFO", text, TRUE);
    size_t index;
    json_t *variable;
    json_array_foreach (json_object_get(exec, "env"), index, variable) {
        const char *name = vr_json_text(variable, "name");
        if (*name && !strchr(name, '='))
            environment = g_environ_setenv(environment, name, vr_json_text(variable, "value"), TRUE);
    }
    return environment;
}

static bool run_plugin(const json_t *exec, const json_t *cluster, const atomic_bool *cancelled, json_t *found,
                       GError **error)
{
    json_auto_t *words = json_pack("[s]", vr_json_text(exec, "command"));
    json_array_extend(words, json_object_get(exec, "args"));
    g_auto(GStrv) argv = vr_json_to_strv(words), environment = plugin_environment(exec, cluster, found);
    g_autoptr(GString) output = g_string_new(NULL), complaints = g_string_new(NULL);
    Plugin plugin = {output, vr_monotonic_ms() + PLUGIN_MS, cancelled};
    int code =
        vr_capture_run(&(VrCapture){(const char *const *)argv, (const char *const *)environment, -1, '\n',
                                    on_plugin_line, &plugin, on_plugin_tick, &plugin, complaints},
                       error);
    g_autofree char *said = vr_text_printable(complaints->str, -1, 300);
    if (code != 0)
        return code > 0 && vr_fail(error, VR_ERROR_UNAVAILABLE,
                                   "the kubeconfig's exec plugin %s exited with %d: %s", argv[0], code, said);

    json_auto_t *credential = vr_json_parse(output->str, output->len, NULL);
    const json_t *status = json_object_get(credential, "status");
    if (!vr_str_equal(vr_json_str(credential, "apiVersion"), vr_json_text(exec, "apiVersion")) ||
        (!vr_json_str(status, "token") &&
         !(vr_json_str(status, "clientCertificateData") && vr_json_str(status, "clientKeyData"))))
        return vr_fail(error, VR_ERROR_INVALID,
                       "the kubeconfig's exec plugin %s printed no ExecCredential of its apiVersion, with a "
                       "token or a certificate",
                       argv[0]);
    int64_t expiry = vr_time_parse(vr_json_str(status, "expirationTimestamp"));
    json_object_update_new(
        found, json_pack("{ss* ss* ss* sI}", "token", vr_json_str(status, "token"), "client-certificate",
                         vr_json_str(status, "clientCertificateData"), "client-key",
                         vr_json_str(status, "clientKeyData"), "lifetimeMs",
                         (json_int_t)(expiry ? MAX((expiry - vr_wall_ms()) * 9 / 10, VR_SECOND) : VR_DAY)));
    return true;
}

static bool find_credentials(const json_t *cluster, const json_t *user, const atomic_bool *cancelled,
                             json_t *found, GError **error)
{
    for (const char *const *key = VR_WORDS("proxy-url", "auth-provider", "as", "username"); *key; key++) {
        if (json_object_get(cluster, *key) || json_object_get(user, *key))
            return vr_fail(error, VR_ERROR_INVALID,
                           "the kubeconfig uses \"%s\", which Varroa does not; use a token, a client "
                           "certificate or an exec plugin, "
                           "and https_proxy for a proxy",
                           *key);
    }
    const char *token_path = vr_json_text(user, "tokenFile");
    char *token = *token_path ? vr_file_read_line(token_path, error)
                              : vr_credential_clean(vr_json_text(user, "token"), -1);
    bool has_token = token != NULL;
    vr_json_put_str(found, "token", token && *token ? token : NULL);
    vr_secret_free(token);
    return has_token && read_pem(cluster, "certificate-authority", found, error) &&
           read_pem(user, "client-certificate", found, error) && read_pem(user, "client-key", found, error) &&
           (!json_is_object(json_object_get(user, "exec")) || vr_json_at(found, "token") ||
            run_plugin(json_object_get(user, "exec"), cluster, cancelled, found, error));
}

static bool load(const VrKubeconfig *config, json_t *merged, GError **error)
{
    if (config->text) {
        g_autoptr(GBytes) text = g_bytes_new_static(config->text, strlen(config->text));
        return merge(merged, "the Secret's kubeconfig", text, NULL, error);
    }
    return (!config->path && !config->context && describe_pod(merged)) ||
           merge_files(merged, config->path ?: g_getenv("KUBECONFIG"), error);
}

char *vr_kubeconfig_server(const VrKubeconfig *config)
{
    json_auto_t *merged = json_object();
    if (!config->text || !load(config, merged, NULL))
        return NULL;
    const json_t *context =
        entry_named(merged, "context", config->context ?: vr_json_text(merged, "current"));
    return g_strdup(vr_json_str(entry_named(merged, "cluster", vr_json_text(context, "cluster")), "server"));
}

bool vr_kube_access_find(const VrKubeconfig *config, const atomic_bool *cancelled, VrKubeAccess *access,
                         GError **error)
{
    json_auto_t *merged = json_object(), *found = json_object();
    if (!load(config, merged, error))
        return false;
    const char *name = config->context ?: vr_json_text(merged, "current");
    const json_t *context = entry_named(merged, "context", name);
    const json_t *cluster = entry_named(merged, "cluster", vr_json_text(context, "cluster"));
    if (!cluster)
        return vr_fail(error, VR_ERROR_NOT_FOUND,
                       "the kubeconfig has no context \"%.100s\" with a cluster; set its current-context, or "
                       "the cloud's context",
                       name);
    if (!find_credentials(cluster, entry_named(merged, "user", vr_json_text(context, "user")), cancelled,
                          found, error))
        return false;

    const char *certificate = vr_json_str(found, "client-certificate"),
               *server_name = vr_json_text(cluster, "tls-server-name");
    const VrTrust trust = {.ca_pem = vr_json_str(found, "certificate-authority"),
                           .certificate_pem = certificate,
                           .key_pem = certificate ? vr_json_text(found, "client-key") : NULL,
                           .server_name = *server_name ? server_name : NULL,
                           .believes_anyone = vr_json_bool(cluster, "insecure-skip-tls-verify")};
    if (!(access->endpoint = vr_endpoint_new(vr_json_text(cluster, "server"), &trust, error))) {
        g_prefix_error(error, "the kubeconfig's cluster: ");
        return false;
    }
    access->endpoint->is_foreign = true;
    access->authorization =
        vr_json_at(found, "token") ? g_strconcat("Bearer ", vr_json_text(found, "token"), NULL) : NULL;
    access->lifetime_ms = vr_json_int(found, "lifetimeMs") ?: FILE_LIFETIME_MS;
    return true;
}

void vr_kube_access_clear(VrKubeAccess *access)
{
    vr_endpoint_unref(access->endpoint);
    vr_secret_free(access->authorization);
    *access = (VrKubeAccess){0};
}
