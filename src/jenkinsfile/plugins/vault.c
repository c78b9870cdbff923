/* withVault: secrets from HashiCorp Vault's key-value engines, as variables that the log hides. */
#include <string.h>

#include "jenkinsfile/steps/http_exchange.h"
#include "program.h"

typedef struct {
    VrStepCall *step;
    const json_t *configuration;
    const char *url, *token;
} Vault;

/* No answer's text is logged, since one may hold secrets. */
static VrValue call(const Vault *vault, const char *path, const json_t *body, int *status, json_t **answer)
{
    VrFlow *flow = vault->step->flow;
    json_auto_t *headers = json_array();
    if (vault->token)
        json_array_append_new(headers, json_sprintf("X-Vault-Token: %s", vault->token));
    if (vr_argument_text(vault->configuration, "vaultNamespace"))
        json_array_append_new(headers, json_sprintf("X-Vault-Namespace: %s",
                                                    vr_json_text(vault->configuration, "vaultNamespace")));
    g_autofree char *text = body ? vr_json_dump(body, JSON_COMPACT) : NULL;
    g_autofree char *escaped = g_uri_escape_string(path, "/", FALSE);
    VrCurlRequest request = {body ? "POST" : "GET",
                             vr_keep(flow, "%s/v1/%s", vault->url, escaped),
                             headers,
                             .body = text,
                             .timeout_seconds = vr_json_int(vault->configuration, "timeout") ?: 60,
                             .is_insecure = vr_json_bool(vault->configuration, "skipSslVerification"),
                             .stays = true};
    VrCurlResponse response;
    vr_try(vr_curl_exchange(flow, &request, &response));
    *answer = json_loads(response.content, 0, NULL);
    *status = response.status == 404 && !*answer ? 0 : response.status;
    if (*status == 200 || *status == 404)
        return VR_NULL;
    g_autofree char *why = vr_json_join(json_object_get(*answer, "errors"), "; ");
    return vr_abort(flow, "Vault answered %s with status %d%s%.300s", request.url, response.status,
                    *why ? ": " : "", why);
}

static VrValue sign_in(Vault *vault)
{
    VrFlow *flow = vault->step->flow;
    const char *id = vr_argument_text(vault->configuration, "vaultCredentialId"),
               *url = vr_argument_text(vault->configuration, "vaultUrl");
    json_auto_t *server = NULL, *login = NULL, *answer = NULL;
    if (!id || !url)
        vr_try(vr_credential_get(flow, "vault", "password", &server));
    url = url ?: vr_json_text(server, "username");
    vault->url = vr_keep(flow, "%.*s", (int)strlen(url) - g_str_has_suffix(url, "/"), url);
    if (id)
        vr_try(vr_credential_get(flow, id, NULL, &login));
    if (!vr_json_str(login, "password")) {
        vault->token =
            vr_keep(flow, "%s", id ? vr_json_text(login, "secret") : vr_json_text(server, "password"));
        return *vault->token
                   ? VR_NULL
                   : vr_abort(flow, "the credential for Vault must be a token, or an AppRole's two ids");
    }
    json_auto_t *role = json_pack("{ss ss}", "role_id", vr_json_text(login, "username"), "secret_id",
                                  vr_json_text(login, "password"));
    int status;
    vr_try(call(vault, "auth/approle/login", role, &status, &answer));
    vault->token = vr_keep(flow, "%s", vr_json_text(answer, "auth.client_token"));
    vr_flow_mask(flow, vault->token);
    return *vault->token ? VR_NULL : vr_abort(flow, "Vault gave no token for the AppRole of \"%s\"", id);
}

static VrValue bind_values(VrStepCall *step, const json_t *secret, const json_t *data)
{
    const json_t *wanted;
    size_t i;
    json_array_foreach (json_object_get(secret, "secretValues"), i, wanted) {
        const char *key = vr_json_text(wanted, "vaultKey");
        const json_t *value = json_object_get(data, key);
        g_autofree char *text = !value || json_is_null(value) ? g_strdup("")
                                : json_is_string(value)       ? g_strdup(json_string_value(value))
                                                        : vr_json_dump(value, JSON_COMPACT | JSON_ENCODE_ANY);
        if (!*text && vr_argument_unless_false(wanted, "isRequired"))
            return vr_abort(step->flow, "Vault Secret %s at %s is either null or empty", key,
                            vr_json_text(secret, "path"));
        vr_flow_mask(step->flow, text);
        vr_env_set_secret(step->flow, &step->context, vr_argument_text(wanted, "envVar") ?: key, text);
    }
    return VR_NULL;
}

static VrValue read_secret(const Vault *vault, const json_t *secret)
{
    VrStepCall *step = vault->step;
    VrFlow *flow = step->flow;
    g_autofree char *prefix = g_strdup(vr_argument_expanded(step, vault->configuration, "prefixPath") ?: "");
    json_auto_t *parts = vr_split_list(prefix, "/"), *answer = NULL;
    json_auto_t *rest = vr_split_list(vr_argument_expanded(step, secret, "path"), "/");
    size_t mount = MAX(json_array_size(parts), 1);
    json_array_extend(parts, rest);
    g_autofree char *shown = vr_json_join(parts, "/");
    bool is_versioned =
        (vr_json_int(secret, "engineVersion") ?: vr_json_int(vault->configuration, "engineVersion")) != 1;
    if (is_versioned)
        json_array_insert_new(parts, mount, json_string("data"));
    g_autofree char *path = vr_json_join(parts, "/");
    vr_say(flow, "Retrieving secret: %s", shown);
    int status;
    vr_try(call(vault, path, NULL, &status, &answer));
    if (status == 200)
        return bind_values(step, secret, vr_json_at(answer, is_versioned ? "data.data" : "data"));
    if (vr_argument_unless_false(vault->configuration, "failIfNotFound"))
        return vr_abort(flow, "Vault credentials not found for '%s'", shown);
    vr_say(flow, "Vault credentials not found for '%s'", shown);
    return VR_NULL;
}

static VrValue read_secrets(VrFlow *flow, void *step)
{
    Vault vault = {step, json_object_get(((VrStepCall *)step)->arguments, "configuration")};
    const json_t *secret;
    size_t i;
    vr_try(sign_in(&vault));
    json_array_foreach (json_object_get(vault.step->arguments, "vaultSecrets"), i, secret)
        vr_try(read_secret(&vault, secret));
    return VR_NULL;
}

static VrValue run_with_vault(VrStepCall *step)
{
    vr_try(step->context.agent.handle
               ? read_secrets(step->flow, step)
               : vr_node_enclose(step->flow, json_object(), (VrBody){read_secrets, step}));
    return vr_step_body(step);
}

#define VAULT "vaultSecrets!:[vault-secret] configuration:vault-configuration"

static const VrSymbol steps[] = {{"withVault", VAULT, VR_TAKES_BODY | VR_IS_OPTION, run_with_vault}, {0}};
static const VrSymbol wrappers[] = {{"VaultBuildWrapper", VAULT, 0, run_with_vault}, {0}};
static const VrSymbol secrets[] = {
    {"VaultSecret", "path! secretValues!:[vault-value] engineVersion:int=1|2", VR_IS_PLAIN}, {0}};
static const VrSymbol values[] = {{"VaultSecretValue", "vaultKey! envVar isRequired:bool", VR_IS_PLAIN}, {0}};
static const VrSymbol configurations[] = {
    {"VaultConfiguration",
     "vaultUrl vaultCredentialId vaultNamespace prefixPath engineVersion:int=1|2 timeout:int "
     "failIfNotFound:bool "
     "skipSslVerification:bool",
     VR_IS_PLAIN, VR_IGNORES({"disableChildPoliciesOverride", "no token is narrowed by policies"})},
    {0},
};

const VrFamily vr_vault_symbols[] = {
    {VR_STEPS, "step", steps},
    {"wrapper", "wrapper", wrappers, .is_directive = true},
    {"vault-secret", "Vault secret", secrets, .is_directive = true},
    {"vault-value", "Vault value", values, .is_directive = true},
    {"vault-configuration", "Vault configuration", configurations, .is_directive = true},
    {0},
};
