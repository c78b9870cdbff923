/* deploy, through the text interface of Tomcat's manager. */
#include <string.h>

#include "jenkinsfile/steps/http_exchange.h"
#include "program.h"

static VrValue deploy_one(VrStepCall *step, const json_t *adapter, const char *war)
{
    VrFlow *flow = step->flow;
    json_auto_t *login = NULL, *headers = json_pack("[s]", "Content-Type: application/octet-stream");
    vr_try(vr_credential_get(flow, vr_json_text(adapter, "credentialsId"), "password", &login));
    g_autofree char *name = g_path_get_basename(war);
    *(strrchr(name, '.') ?: strchr(name, '\0')) = '\0';
    const char *context = vr_argument_expanded(step, step->arguments, "contextPath") ?: name;
    context += strspn(context, "/");
    g_autofree char *escaped = g_uri_escape_string(vr_str_equal(context, "ROOT") ? "" : context, "/", FALSE);
    const char *server = vr_argument_expanded(step, adapter, "url") ?: "";
    const char *manager = vr_argument_text(adapter, "path") ?: "/manager/text";
    VrCurlRequest request = {
        "PUT",
        vr_keep(flow, "%.*s/%s/deploy?update=true&path=/%s",
                (int)strlen(server) - g_str_has_suffix(server, "/"), server, manager + strspn(manager, "/"),
                escaped),
        headers,
        vr_keep(flow, "%s:%s", vr_json_text(login, "username"), vr_json_text(login, "password")),
        .upload = vr_flow_path(flow, &step->context, war),
        .timeout_seconds = 600};
    VrCurlResponse response;
    vr_try(vr_curl_exchange(flow, &request, &response));
    if (response.status != 200 || !g_str_has_prefix(response.content, "OK"))
        return vr_abort(flow, "Tomcat did not deploy %s: status %d: %.200s", war, response.status,
                        response.content);
    vr_say(flow, "%.*s", (int)strcspn(response.content, "\r\n"), response.content);
    return VR_NULL;
}

static VrValue run_deploy(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    if (vr_result_is_worse(vr_flow_result_seen(flow), VR_RESULT_SUCCESS) &&
        !vr_argument_unless_false(step->arguments, "onFailure")) {
        vr_say(flow, "Nothing is deployed, because the build is not successful");
        return VR_NULL;
    }
    const char *patterns = vr_argument_expanded(step, step->arguments, "war") ?: "";
    json_auto_t *wars = NULL;
    vr_try(vr_flow_request(flow, "find", vr_files_request(flow, patterns, NULL, true), &wars));
    if (!json_array_size(wars))
        return vr_abort(flow, "no file matches '%s', so there is nothing to deploy", patterns);
    const json_t *war, *adapter;
    size_t i, j;
    json_array_foreach (wars, i, war) {
        json_array_foreach (json_object_get(step->arguments, "adapters"), j, adapter)
            vr_try(deploy_one(step, adapter, json_string_value(war)));
    }
    return VR_NULL;
}

#define TOMCAT "url! credentialsId! path alternativeDeploymentContext="

static const VrSymbol steps[] = {
    {"deploy", "war! adapters!:[tomcat] contextPath onFailure:bool", VR_NEEDS_NODE, run_deploy}, {0}};
static const VrSymbol adapters[] = {
    {"tomcat7", TOMCAT}, {"tomcat8", TOMCAT}, {"tomcat9", TOMCAT}, {"tomcat10", TOMCAT}, {0}};

const VrFamily vr_tomcat_symbols[] = {
    {VR_STEPS, "step", steps}, {"tomcat", "deployment adapter", adapters}, {0}};
