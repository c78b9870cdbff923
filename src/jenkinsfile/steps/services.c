/* Steps whose settings Jenkins keeps for the whole controller. Here each is one of the team's credentials. */
#include <string.h>

#include "http_exchange.h"
#include "varroa/base/crypto.h"

#define POLL_MS 5000

/* One that waitForQualityGate has to judge. They form a list, with the latest first. */
struct VrAnalysis {
    VrAnalysis *earlier;
    const char *server, *token;
    const char *task; /* NULL for a block whose scanner left none */
    const VrBranch *branch;
    bool is_judged;
};

static bool is_within(const VrBranch *branch, const VrBranch *outer)
{
    while (branch && branch != outer)
        branch = branch->parent;
    return branch != NULL;
}

/* False for that of a parallel branch beside the current one. */
static bool is_own(const VrFlow *flow, const VrAnalysis *analysis)
{
    return is_within(flow->branch, analysis->branch) || is_within(analysis->branch, flow->branch);
}

static bool has_own_analysis(const VrFlow *flow)
{
    const VrAnalysis *analysis = flow->analysis;
    while (analysis && !is_own(flow, analysis))
        analysis = analysis->earlier;
    return analysis != NULL;
}

static void add_analysis(VrFlow *flow, const char *server, const char *token, const char *task)
{
    VrAnalysis *analysis = vr_groovy_alloc(flow->groovy, sizeof *analysis);
    *analysis = (VrAnalysis){flow->analysis, server, token, task, flow->branch};
    flow->analysis = analysis;
}

/* So that an analysis which has passed cannot stand in for the next. */
static void forget_judged_analyses(VrFlow *flow)
{
    for (VrAnalysis **link = &flow->analysis; *link;) {
        if (is_own(flow, *link) && ((*link)->is_judged || !(*link)->task))
            *link = (*link)->earlier;
        else
            link = &(*link)->earlier;
    }
}

/* A scanner leaves its task's id in a file. Adds each to the keys of @tasks. */
static VrValue find_tasks(VrFlow *flow, json_t *tasks)
{
    json_auto_t *files = NULL;
    json_t *request = vr_files_request(flow, "**/report-task.txt", NULL, true);
    vr_json_put(request, "followLinks", json_false());
    vr_try(vr_flow_request(flow, "find", request, &files));
    for (size_t i = 0; i < json_array_size(files); i++) {
        VrValue text = vr_try(vr_flow_read_text(flow, json_string_value(json_array_get(files, i))));
        const char *task = strstr(vr_value_text(flow->groovy, text), "ceTaskId=");
        if (!task)
            continue;
        task += strlen("ceTaskId=");
        json_object_setn_new(tasks, task, strcspn(task, "\r\n"), json_true());
    }
    return VR_NULL;
}

/* A workspace may still have the files of an earlier build, so only those that the body writes count. */
static VrValue run_analyses(VrStepCall *step, const char *server, const char *token)
{
    VrFlow *flow = step->flow;
    json_auto_t *before = json_object(), *after = json_object();
    vr_try(find_tasks(flow, before));
    forget_judged_analyses(flow);
    VrValue outcome = vr_step_body(step);
    if (!vr_thrown(outcome))
        vr_try(find_tasks(flow, after));
    const char *task;
    json_t *value;
    json_object_foreach (after, task, value) {
        if (!json_object_get(before, task))
            add_analysis(flow, server, token, vr_keep(flow, "%s", task));
    }
    if (!has_own_analysis(flow)) {
        vr_say(flow, "WARN: No new 'report-task.txt' is in the workspace. Did the SonarScanner succeed?");
        add_analysis(flow, server, token, NULL);
    }
    return outcome;
}

static VrValue run_with_sonar(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    const char *name = vr_argument_text(step->arguments, "installationName") ?: "SonarQube";
    json_auto_t *installation = NULL, *other = NULL;
    vr_try(vr_credential_get(flow, name, "password", &installation));
    if (vr_argument_text(step->arguments, "credentialsId"))
        vr_try(vr_credential_get(flow, vr_json_text(step->arguments, "credentialsId"), "secret", &other));
    const char *url = vr_json_text(installation, "username");
    const char *server = vr_keep(flow, "%.*s", (int)strlen(url) - g_str_has_suffix(url, "/"), url);
    const char *token =
        vr_keep(flow, "%s", vr_json_str(other, "secret") ?: vr_json_text(installation, "password"));
    if (!g_str_has_prefix(server, "http"))
        return vr_abort(flow, "the credential for \"%s\" needs the SonarQube server's URL as its username",
                        name);

    /* Servers before version 10 read sonar.login. */
    json_auto_t *properties =
        json_pack("{ss ss ss}", "sonar.host.url", server, "sonar.token", token, "sonar.login", token);
    g_autofree char *text = vr_json_dump(properties, 0);
    vr_env_set(flow, &step->context, "SONAR_CONFIG_NAME", name);
    vr_env_set(flow, &step->context, "SONAR_HOST_URL", server);
    vr_env_set(flow, &step->context, "SONAR_MAVEN_GOAL", "sonar:sonar");
    vr_env_set_secret(flow, &step->context, "SONAR_AUTH_TOKEN", token);
    vr_env_set_secret(flow, &step->context, "SONARQUBE_SCANNER_PARAMS", text);
    return vr_json_bool(step->arguments, "envOnly") ? vr_step_body(step) : run_analyses(step, server, token);
}

static VrValue query_sonar(VrFlow *flow, const VrAnalysis *analysis, const char *route, const char *id,
                           json_t **answer)
{
    g_autofree char *escaped = g_uri_escape_string(id, NULL, FALSE);
    VrCurlRequest request = {"GET", vr_keep(flow, "%s/api/%s%s", analysis->server, route, escaped),
                             .login = vr_keep(flow, "%s:", analysis->token), .timeout_seconds = 60};
    VrCurlResponse response;
    vr_try(vr_curl_exchange(flow, &request, &response));
    *answer = response.status == 200 ? json_loads(response.content, 0, NULL) : NULL;
    return *answer ? VR_NULL
                   : vr_abort(flow, "SonarQube answered %s with status %d: %.200s", request.url,
                              response.status, response.content);
}

/* Gives the id of the analysis. Jenkins is told by a webhook; this asks. */
static VrValue await_task(VrFlow *flow, const VrAnalysis *analysis)
{
    for (;;) {
        json_auto_t *answer = NULL;
        vr_try(query_sonar(flow, analysis, "ce/task?id=", analysis->task, &answer));
        const char *status = vr_json_text(answer, "task.status");
        if (vr_str_equal(status, "SUCCESS"))
            return vr_value_string(flow->groovy, vr_json_text(answer, "task.analysisId"));
        if (!vr_str_equal(status, "PENDING") && !vr_str_equal(status, "IN_PROGRESS"))
            return vr_throw(flow->groovy, "IllegalStateException", "SonarQube analysis '%s' failed: %s",
                            analysis->task, status);
        vr_try(vr_flow_request(flow, "sleep", json_pack("{si}", "ms", POLL_MS), NULL));
    }
}

/* Gives the gate's status. */
static VrValue await_gate(VrFlow *flow, const VrAnalysis *given, const char *token)
{
    if (!given->task)
        return vr_throw(
            flow->groovy, "IllegalStateException",
            "there is no SonarQube analysis to wait for: the scanner in withSonarQubeEnv wrote no "
            "new report-task.txt");
    VrAnalysis analysis = *given;
    analysis.token = token ?: analysis.token;
    json_auto_t *answer = NULL;
    const char *id = vr_value_text(flow->groovy, vr_try(await_task(flow, &analysis)));
    vr_try(query_sonar(flow, &analysis, "qualitygates/project_status?analysisId=", id, &answer));
    const char *status = vr_json_str(answer, "projectStatus.status");
    if (!status)
        return vr_abort(flow, "SonarQube gave no quality gate's status for the task '%s'", analysis.task);
    vr_say(flow, "SonarQube task '%s' completed. Quality gate is '%s'", analysis.task, status);
    return vr_value_string(flow->groovy, status);
}

static VrValue run_wait_for_gate(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    if (!flow->analysis)
        return vr_throw(step->groovy, "IllegalStateException",
                        "there is no SonarQube analysis to wait for; run one inside withSonarQubeEnv first");
    json_auto_t *credential = NULL;
    if (vr_argument_text(step->arguments, "credentialsId"))
        vr_try(
            vr_credential_get(flow, vr_json_text(step->arguments, "credentialsId"), "secret", &credential));
    bool only_own = has_own_analysis(flow);
    const char *worst = "OK";
    for (VrAnalysis *analysis = flow->analysis; analysis; analysis = analysis->earlier) {
        if (only_own && !is_own(flow, analysis))
            continue;
        VrValue given = vr_try(await_gate(flow, analysis, vr_json_str(credential, "secret")));
        const char *status = vr_value_text(step->groovy, given);
        analysis->is_judged = true;
        if (vr_str_equal(worst, "OK") || vr_str_equal(status, "ERROR"))
            worst = status;
    }
    if (vr_json_bool(step->arguments, "abortPipeline") && !vr_str_equal(worst, "OK"))
        return vr_abort(flow, "Pipeline aborted due to quality gate failure: %s", worst);
    return vr_record_new(flow, "QGStatus", json_pack("{ss}", "status", worst));
}

VrValue vr_config_file_provide(VrStepCall *step, const char *id, const char *target, bool expands)
{
    VrFlow *flow = step->flow;
    json_auto_t *credential = NULL;
    vr_try(vr_credential_get(flow, id, "file", &credential));
    g_autoptr(GBytes) bytes = vr_base64_decode(vr_json_text(credential, "file")) ?: g_bytes_new(NULL, 0);
    size_t length;
    const char *content = g_bytes_get_data(bytes, &length) ?: "";
    if (expands) {
        content = vr_env_expand(flow, &step->context, vr_keep(flow, "%.*s", (int)length, content));
        length = strlen(content);
    }
    const char *place = target ? vr_env_expand(flow, &step->context, target) : NULL;
    if (place &&
        (g_str_has_suffix(place, "/") || vr_try(vr_flow_is_directory(flow, &step->context, place)).boolean))
        place = vr_keep(flow, "%s/%s", place, id);
    const char *path = vr_flow_path(
        flow, &step->context,
        place ? place : vr_keep(flow, "%s/config-%u", vr_step_scratch(step), ++flow->temporary_count));
    vr_try(vr_flow_write_file(flow, path, content, length, !target));
    return vr_value_string(step->groovy, path);
}

static VrValue run_config_files(VrStepCall *step)
{
    size_t i;
    const json_t *file;
    json_array_foreach (json_object_get(step->arguments, "managedFiles"), i, file) {
        VrValue path = vr_try(vr_config_file_provide(step, vr_json_text(file, "fileId"),
                                                     vr_argument_text(file, "targetLocation"),
                                                     vr_json_bool(file, "replaceTokens")));
        if (vr_argument_text(file, "variable"))
            vr_env_set(step->flow, &step->context, vr_json_text(file, "variable"),
                       vr_value_text(step->groovy, path));
    }
    return vr_step_body(step);
}

static const VrSymbol steps[] = {
    {"withSonarQubeEnv", "installationName credentialsId envOnly:bool", VR_TAKES_BODY | VR_NEEDS_NODE,
     run_with_sonar},
    {"waitForQualityGate", "abortPipeline:bool credentialsId", 0, run_wait_for_gate,
     VR_IGNORES({"webhookSecretId", "Varroa asks the server, and takes no webhook"})},
    {"configFileProvider", "managedFiles!:[config-file]", VR_TAKES_BODY | VR_NEEDS_NODE, run_config_files},
    {0},
};

static const VrSymbol files[] = {{"configFile", "fileId! variable targetLocation replaceTokens:bool"}, {0}};

const VrFamily vr_service_symbols[] = {
    {VR_STEPS, "step", steps}, {"config-file", "configuration file", files}, {0}};
