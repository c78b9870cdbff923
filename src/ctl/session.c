#include "session.h"

#include <stdio.h>

#include "contexts.h"
#include "varroa/base/credential.h"
#include "varroa/base/defaults.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/model/names.h"

#define DEFAULT_SERVER "http://" VR_DEFAULT_LISTEN

const char *vr_session_variable(const char *name)
{
    const char *value = g_getenv(name);
    return value && *value ? value : NULL;
}

VrEndpoint *vr_session_endpoint(VrArgs *args, const char *url, const json_t *context, GError **error)
{
    bool flagged =
        vr_args_has(args, "ca-file") || vr_args_has(args, "ca-fingerprint") || vr_args_has(args, "context");
    const char *file = flagged ? vr_args_get(args, "ca-file") : vr_session_variable("VARROACTL_CA_FILE");
    const char *fingerprint =
        flagged ? vr_args_get(args, "ca-fingerprint") : vr_session_variable("VARROACTL_CA_FINGERPRINT");
    VrEndpoint *endpoint =
        file || fingerprint
            ? vr_endpoint_new_trusting(url ?: DEFAULT_SERVER, file, fingerprint, error)
            : vr_endpoint_new(url ?: DEFAULT_SERVER,
                              &(VrTrust){vr_json_str(context, "ca"), vr_json_str(context, "caFingerprint")},
                              error);
    if (!endpoint)
        g_prefix_error(error, "the server's address: ");
    return endpoint;
}

static bool same_server(const char *url, const json_t *context)
{
    g_autoptr(VrEndpoint) named = vr_endpoint_new(url, NULL, NULL);
    return named && vr_str_equal(named->url, vr_json_str(context, "server"));
}

/* With nothing configured at all, the default server's own first token is the obvious choice. */
static char *local_admin_token(const VrEndpoint *endpoint, GError **error)
{
    g_autofree char *directory = vr_default_data_directory();
    g_autofree char *path = g_build_filename(directory, "admin.token", NULL);
    if (vr_str_equal(endpoint->url, DEFAULT_SERVER) && g_file_test(path, G_FILE_TEST_EXISTS))
        return vr_file_read_line(path, error);
    vr_fail(error, VR_ERROR_UNAUTHORIZED,
            "no token for %s; set VARROACTL_API_KEY, or run: varroactl login %s --token-file FILE\n"
            "\"varroa serve\" writes the first admin's token to admin.token in its data directory.",
            endpoint->url, endpoint->url);
    return NULL;
}

VrSession *vr_session_open(VrArgs *args, GError **error)
{
    const char *chosen = vr_args_get(args, "context");
    const char *url = vr_args_get(args, "server") ?: chosen ? NULL : vr_session_variable("VARROACTL_SERVER");
    const char *key = chosen ? NULL : vr_session_variable("VARROACTL_API_KEY");
    json_auto_t *config = vr_contexts_load(url && key ? NULL : error);
    if (!config && !(url && key))
        return NULL;
    const json_t *context =
        vr_contexts_find(config, chosen ?: vr_json_str(config, "current"), chosen ? error : NULL);
    if (chosen && !context)
        return NULL;
    /* A saved token goes only to the server that it was saved for. */
    if (url && !same_server(url, context))
        context = NULL;

    g_autoptr(VrEndpoint) endpoint =
        vr_session_endpoint(args, url ?: vr_json_str(context, "server"), context, error);
    if (!endpoint)
        return NULL;
    const char *given = key ?: vr_json_str(context, "token");
    char *token = given ? vr_credential_clean(given, -1) : local_admin_token(endpoint, error);
    if (!token)
        return NULL;
    VrSession *session = g_new(VrSession, 1);
    *session = (VrSession){.args = args,
                           .api = vr_api_new(NULL, endpoint, token),
                           .tenant = key ? NULL : g_strdup(vr_json_str(context, "tenant"))};
    session->api->token_source = key                            ? "VARROACTL_API_KEY"
                                 : vr_json_at(context, "token") ? "the saved context"
                                                                : "admin.token";
    vr_secret_free(token);
    return session;
}

void vr_session_free(VrSession *session)
{
    vr_api_free(session->api);
    json_decref(session->info);
    g_free(session->tenant);
    g_free(session);
}

const json_t *vr_session_info(VrSession *session, GError **error)
{
    if (!session->info)
        session->info = vr_api_call(session->api, "GET", "/api/v1/info", NULL, error);
    return session->info;
}

bool vr_session_print_link(VrSession *session, const char *path, GError **error)
{
    const json_t *info = vr_session_info(session, error);
    g_autofree char *url = g_strconcat(vr_json_str(info, "url") ?: session->api->endpoint->url, path, NULL);
    g_autofree char *shown = vr_text_printable(url, -1, 4000);
    return info && puts(shown) >= 0;
}

const char *vr_session_named_tenant(const VrSession *session)
{
    return vr_args_get(session->args, "tenant") ?: session->tenant;
}

const char *vr_session_tenant(VrSession *session, GError **error)
{
    if (vr_session_named_tenant(session))
        return vr_session_named_tenant(session);
    const json_t *info = vr_session_info(session, error);
    if (info && !vr_json_at(info, "tenant"))
        vr_fail(error, VR_ERROR_USAGE,
                vr_json_at(info, "user") ? "--tenant TEAM is required, since you are not in exactly one "
                                           "team; for a default, run: varroactl config set-tenant TEAM"
                                         : "--tenant TEAM is required, since this token is not one team's");
    return vr_json_str(info, "tenant");
}

bool vr_session_namespace(VrSession *session, const VrKind *kind, char **namespace, GError **error)
{
    const char *given = vr_args_get(session->args, "namespace"), *tenant = vr_session_named_tenant(session);
    if (!kind->namespaced || given || kind == &vr_kind_cell || kind == &vr_kind_network_policy) {
        *namespace = kind->namespaced ? g_strdup(given ?: VR_SYSTEM_NAMESPACE) : NULL;
        return true;
    }
    if (!tenant) {
        *namespace = g_strdup(vr_json_str(vr_session_info(session, error), "namespace"));
        return session->info != NULL;
    }
    g_autofree char *path = vr_kind_path(&vr_kind_team, NULL, tenant);
    json_auto_t *team = vr_api_call(session->api, "GET", path, NULL, error);
    *namespace = g_strdup(vr_json_str(team, "spec.pipelines.agentNamespace")
                              ?: json_string_value(json_array_get(vr_json_at(team, "spec.namespaces"), 0)));
    return team != NULL;
}

json_t *vr_session_object(VrSession *session, const char *method, const VrKind *kind, const char *name,
                          const char *action, const json_t *body, GError **error)
{
    g_autofree char *namespace = NULL;
    if (!*name) {
        vr_fail(error, VR_ERROR_USAGE, "the %s's name is empty", vr_kind_title(kind));
        return NULL;
    }
    if (!vr_session_namespace(session, kind, &namespace, error))
        return NULL;
    if (kind->namespaced && !namespace) {
        vr_fail(error, VR_ERROR_USAGE, "a %s lives in a namespace; pass -n NS or --tenant TEAM",
                vr_kind_title(kind));
        return NULL;
    }
    g_autofree char *object_path = vr_kind_path(kind, namespace, name);
    g_autofree char *path = g_strjoin("/", object_path, action, NULL);
    return vr_api_call(session->api, method, path, body, error);
}
