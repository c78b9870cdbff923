#include <string.h>

#include "jenkins_private.h"
#include "varroa/base/text.h"
#include "varroa/base/yaml.h"

#define DESCRIPTION_PREFIX "Varroa runner "
#define HIDDEN "(hidden)"

static char *describe_machine(const json_t *node)
{
    return g_strdup_printf(DESCRIPTION_PREFIX "%s (machine %.12s, ", vr_json_text(node, "runner"),
                           vr_json_text(node, "machine"));
}

char *vr_node_description(const json_t *node)
{
    g_autofree char *machine = describe_machine(node);
    return g_strdup_printf("%slaunch %.12s)", machine, vr_json_text(node, "launch"));
}

bool vr_description_is_ours(const char *description)
{
    return g_str_has_prefix(description, DESCRIPTION_PREFIX);
}

bool vr_description_has_machine(const char *description, const json_t *node)
{
    g_autofree char *machine = describe_machine(node);
    return g_str_has_prefix(description, machine);
}

/* The SSH plugin puts a path in the machine's command line as it is. Double quotes suit sh and cmd alike. */
static bool needs_quotes(const char *path)
{
    return path[0] != '"' && strpbrk(path, " ()&;'");
}

static json_t *render_java_path(const char *path)
{
    if (!path)
        return NULL;
    /* The plugin would fill in $NAME from the controller's variables, and reads "$$" as "$". */
    g_autoptr(GString) literal = g_string_new(path);
    g_string_replace(literal, "$", "$$", 0);
    return json_sprintf(needs_quotes(path) ? "\"%s\"" : "%s", literal->str);
}

static json_t *credential_id(const json_t *node)
{
    return json_sprintf("runner-%s", vr_json_text(node, "name"));
}

static json_t *render_launcher(const json_t *node)
{
    const json_t *ssh = json_object_get(node, "ssh");
    const char *root = vr_json_text(node, "remoteFS");
    if (!ssh)
        return json_pack("{s{sb}}", "inbound", "webSocket", true);
    return json_pack("{s{ss sI so so* so* s{s{sb}}}}", "ssh", "host", vr_json_text(ssh, "host"), "port",
                     (json_int_t)vr_json_int(ssh, "port"), "credentialsId", credential_id(node), "javaPath",
                     render_java_path(vr_json_str(ssh, "javaPath")), "workDir",
                     needs_quotes(root) ? json_sprintf("\"%s\"", root) : NULL,
                     "sshHostKeyVerificationStrategy", "manuallyTrustedKeyVerificationStrategy",
                     "requireInitialManualTrust", false);
}

static json_t *render_node(const json_t *node)
{
    g_autofree char *description = vr_node_description(node);
    g_autofree char *labels = vr_json_join(json_object_get(node, "labels"), " ");
    return json_pack("{s{ss ss ss sI ss ss+ ss so}}", "permanent", "name", vr_json_text(node, "name"),
                     "nodeDescription", description, "remoteFS", vr_json_text(node, "remoteFS"),
                     "numExecutors", (json_int_t)vr_json_int(node, "executors"), "mode", "EXCLUSIVE",
                     "labelString", labels, vr_json_bool(node, "paused") ? " " VR_PAUSED_LABEL : "",
                     "retentionStrategy", "always", "launcher", render_launcher(node));
}

static json_t *render_credential(const json_t *node)
{
    const json_t *login = vr_json_at(node, "ssh.login");
    return json_pack("{s{ss so ss ss* s{s{ss}}}}", "basicSSHUserPrivateKey", "scope", "SYSTEM", "id",
                     credential_id(node), "username", vr_json_text(login, "username"), "passphrase",
                     vr_json_str(login, "passphrase"), "privateKeySource", "directEntry", "privateKey",
                     vr_json_text(login, "privateKey"));
}

json_t *vr_jenkins_render(const json_t *bundle, const json_t *nodes)
{
    /* An empty list is sent too: it is what removes the last entry. */
    json_t *document =
        json_pack("{s{s[]} s{s{s[]}}}", "jenkins", "nodes", "credentials", "system", "domainCredentials");
    vr_casc_merge(document, bundle, NULL);
    json_t *credentials = json_array(), *node;
    json_array_append_new(vr_json_at(document, "credentials.system.domainCredentials"),
                          json_pack("{so}", "credentials", credentials));
    const char *name;
    json_object_foreach ((json_t *)nodes, name, node) {
        json_array_append_new(vr_json_at(document, "jenkins.nodes"), render_node(node));
        if (json_object_get(node, "ssh"))
            json_array_append_new(credentials, render_credential(node));
    }
    return document;
}

size_t vr_jenkins_node_bytes(const json_t *node)
{
    json_auto_t *nodes = json_pack("{sO}", "node", node);
    json_auto_t *document = vr_jenkins_render(NULL, nodes);
    char *text = vr_yaml_dump(document);
    size_t bytes = strlen(text);
    vr_secret_free(text);
    return bytes;
}

static bool is_secret(const char *key, bool in_credential)
{
    g_autofree char *name = g_ascii_strdown(key, -1);
    if (in_credential)
        return !g_strv_contains((const char *[]){"id", "scope", "description", "username", "name", NULL},
                                name);
    return !g_str_has_suffix(name, "id") &&
           (strstr(name, "password") || strstr(name, "passphrase") || strstr(name, "secret") ||
            strstr(name, "token") || g_str_has_suffix(name, "key"));
}

static json_t *hide(const json_t *value, const char *key, bool in_credential, json_t *found)
{
    if ((json_is_string(value) || json_is_integer(value)) && is_secret(key, in_credential)) {
        if (json_is_string(value))
            json_array_append(found, (json_t *)value);
        return json_string(HIDDEN);
    }
    json_t *copy = json_copy((json_t *)value), *child;
    const char *name;
    json_object_foreach ((json_t *)value, name, child)
        json_object_set_new(
            copy, name,
            hide(child, name, in_credential || g_ascii_strcasecmp(name, "credentials") == 0, found));
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_set_new(copy, i, hide(json_array_get(value, i), key, in_credential, found));
    return copy;
}

json_t *vr_jenkins_hide_secrets(const json_t *document, json_t *found)
{
    return hide(document, "", false, found);
}
