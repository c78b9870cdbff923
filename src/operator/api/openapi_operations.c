/* What each public route of routes.c takes and answers. */
#include <string.h>

#include "openapi.h"
#include "varroa/base/text.h"
#include "varroa/model/gitlab.h"

#define RUN "/api/v1/runs/{run}"
#define GROUP "/apis/" VR_API_VERSION
#define BYTES "bytes"
#define EVENTS "text/event-stream"
#define TEXT "text/plain; charset=utf-8"
#define LIST_QUERY                                                                                           \
    "labelSelector fieldSelector limit continue watch resourceVersion timeoutSeconds allowWatchBookmarks"

typedef struct {
    const char *method, *path, *id, *summary;
    const char *answer, *body; /* each a type for vr_openapi_type(), BYTES, EVENTS or TEXT */
    const char *query;         /* names from parameters[] */
    const char *statuses;      /* of success; by default "200" */
    bool body_is_optional;
} Operation;

/* The routes that every kind has are added by add_kind(). */
static const Operation operations[] = {
    {"post", "/api/v1/runs", "submitRun", "Start a run; 200 is the run that the idempotency key already made",
     "Run", "RunRequest", "Idempotency-Key", "200 201"},
    {"get", "/api/v1/runs", "listRuns", "List runs, newest first", "RunList",
     .query = "tenant limit continue state result pipeline job node search"},
    {"get", RUN, "getRun", "Read a run, or wait for its end", "Run", .query = "wait"},
    {"get", RUN "/log", "getRunLog", "Read a run's log", BYTES, .query = "offset follow"},
    {"get", RUN "/why", "explainRun", "Say why a run waits", "Why"},
    {"get", RUN "/report", "getRunReport", "Read a run's tests and findings", "Report"},
    {"get", RUN "/artifacts", "listArtifacts", "List the files that a run kept", "ArtifactList"},
    {"get", RUN "/artifacts/{path}", "getArtifact", "Download one of them", BYTES},
    {"get", "/runs/{run}/artifact/{path}", "getBuildUrlArtifact", "The same, under BUILD_URL", BYTES},
    {"get", "/runs/{run}/consoleText", "getConsoleText", "Read a run's log as text, under BUILD_URL", TEXT},
    {"get", RUN "/preview/{path}", "previewArtifact",
     "Redirect to where a browser can show one, in a sandbox", "Preview", .statuses = "303"},
    {"post", RUN "/cancel", "cancelRun", "Cancel a run, unless it has finished", "Run"},
    {"post", RUN "/retry", "retryRun", "Start a new run like a finished one", "Run", .statuses = "201"},
    {"post", RUN "/input", "answerInput", "Answer a pipeline's input step", "Run", "InputAnswer"},
    {"post", RUN "/approve", "approveRun", "Let a fork's pull request run", "Run"},
    {"post", RUN "/keep", "keepRun", "Spare a run from every retention", "Run"},
    {"post", RUN "/unkeep", "unkeepRun", "Let a kept run go like any other", "Run"},
    {"delete", RUN, "deleteRun", "Remove a finished run, with its log and files", "Run"},
    {"get", "/api/v1/queue", "getQueue", "List running and waiting runs", "Queue", .query = "tenant"},
    {"post", "/api/v1/queue/cancel", "cancelRuns", "Cancel a team's runs", "CancelledList", "CancelRequest"},
    {"get", "/api/v1/deliveries", "listDeliveries", "List a team's last 200 webhook deliveries, newest first",
     "DeliveryList", .query = "tenant"},
    {"post", GROUP "/namespaces/{namespace}/pipelines/{name}/poll", "pollPipeline",
     "Look for new commits, and build them", "Poll"},
    {"get", "/api/v1/capacity", "getCapacity", "List what bounds the builds that can run at once",
     "CapacityList", .query = "tenant"},
    {"post", "/api/v1/uploads", "createUpload", "Begin sending a working tree, as a gzipped tar", "Upload",
     "UploadRequest", .statuses = "201"},
    {"put", "/api/v1/uploads/{id}", "appendToUpload", "Send up to 8 MiB more of it", "Upload", BYTES, "at"},

    {"get", "/api/v1/statistics", "getStatistics", "Count the server's runs", "Statistics"},
    {"get", GROUP "/teams/{name}/statistics", "getTeamStatistics", "Count a team's runs", "Statistics"},
    {"get", GROUP "/runners/{name}/statistics", "getRunnerStatistics", "Count a runner's runs", "Statistics"},
    {"get", GROUP "/clouds/{name}/statistics", "getCloudStatistics", "Count a cloud's runs", "Statistics"},

    {"post", "/api/v1/apply", "apply", "Create or replace all of the objects, or none", "AppliedList",
     "ApplyRequest", "dryRun"},
    {"post", GROUP "/runners/{name}/resume", "resumeRunner", "End a runner's pause", "Runner"},
    {"post", GROUP "/clouds/{name}/resume", "resumeCloud", "End a cloud's pause", "Cloud"},
    {"get", GROUP "/namespaces/{namespace}/cells/{name}/render", "renderCell",
     "Show what a Jenkins cell is sent, with its secrets hidden", "Rendering"},
    {"post", GROUP "/runners/{name}/check", "checkRunner", "Try each step of reaching a runner", "Check"},
    {"post", GROUP "/runners/{name}/rotate-token", "rotateRunnerToken", "Replace an inbound runner's token",
     "Runner", "RotateRequest", .body_is_optional = true},
    {"post", GROUP "/runners/{name}/trust-host-key", "trustHostKey", "Pin the key that the host now offers",
     "Runner", "TrustRequest", .body_is_optional = true},

    {"post", "/api/v1/tokens", "createToken", "Create a token", "Token", "TokenRequest", .statuses = "201"},
    {"get", "/api/v1/tokens", "listTokens", "List tokens", "TokenList"},
    {"delete", "/api/v1/tokens/{id}", "revokeToken", "Revoke a token", "Token"},
    {"get", "/api/v1/restore", "getRestore", "List what a restore has suspended", "Restore"},
    {"post", "/api/v1/restore/confirm", "confirmRestore", "Let all of that work again", "Restore",
     "RestoreConfirmation"},

    {"post", "/api/v1/session", "signIn", "Exchange a token, or a link's code, for a session cookie",
     "Session", .statuses = "201"},
    {"get", "/api/v1/session", "getSession", "Describe the caller, and their session if they have one",
     "Session"},
    {"delete", "/api/v1/session", "signOut", "End the caller's session", "Session"},
    {"post", "/api/v1/session/links", "createSignInLink", "Make a link that signs one browser in",
     "SignInLink", .statuses = "201"},
    {"get", "/api/v1/events", "streamEvents", "Be told which runs, logs, queues and objects change", EVENTS,
     .query = "timeoutSeconds"},
    {"get", "/api/v1/storage", "listStorage", "Read teams' use of the disk", "StorageList",
     .query = "tenant"},
    {"get", "/api/v1/usage", "getUsage", "Read executors in use, queue length and waits over time", "Usage",
     .query = "tenant span"},
    {"get", "/api/v1/audit", "listAudit", "List who changed what, newest first", "AuditList",
     .query = "tenant limit continue actor kind name"},

    {"get", "/api/v1/info", "getInfo", "Describe the server, and the caller's token", "Info"},
    {"get", "/api/v1/openapi.json", "getOpenApi", "Read this document", "object"},
    {"get", "/version", "getVersion", "Kubernetes discovery: the version", "object"},
    {"get", "/api", "listCoreVersions", "Kubernetes discovery: APIVersions", "object"},
    {"get", "/api/v1", "listCoreResources", "Kubernetes discovery: APIResourceList", "object"},
    {"get", "/apis", "listGroups", "Kubernetes discovery: APIGroupList", "object"},
    {"get", GROUP, "listResources", "Kubernetes discovery: APIResourceList", "object"},
    {"get", "/apis/networking.k8s.io/v1", "listNetworkingResources", "Kubernetes discovery: APIResourceList",
     "object"},
    {"get", "/apis/" VR_GITLAB_API_VERSION, "listGitLabResources", "Kubernetes discovery: APIResourceList",
     "object"},
};

static const struct {
    const char *name, *place, *type, *description;
} parameters[] = {
    {"run", "path", "string", "The run's id."},
    {"path", "path", "string", "The file's path in the workspace."},
    {"id", "path", "string", "The id that its creation gave."},
    {"name", "path", "string", "The object's name."},
    {"namespace", "path", "string", "The namespace."},
    {"Idempotency-Key", "header", "string", "In place of `idempotencyKey`."},
    {"tenant", "query", "string", "Only this team's."},
    {"limit", "query", "integer", "The most items in a page."},
    {"continue", "query", "string", "The `continue` of the page before."},
    {"state", "query", "QUEUED|RUNNING|FINISHED", "Only runs in this state."},
    {"result", "query", "string", "Only runs with this result."},
    {"pipeline", "query", "string", "Only this Pipeline's runs."},
    {"job", "query", "string", "Only this job's runs."},
    {"node", "query", "string", "Only runs that used this node, or whose `cloud` this is."},
    {"search", "query", "string",
     "Only runs with this text in their id, job, command, node, submitter or source."},
    {"span", "query", "string", "How far back to go, from `1h`, the default, to `7d`."},
    {"actor", "query", "string", "Only changes by tokens of this name."},
    {"kind", "query", "string", "Only changes to this kind."},
    {"name", "query", "string", "Only changes to what has this name or id."},
    {"wait", "query", "string", "How long to wait for the run's end, such as `30s`; at most 10 minutes."},
    {"offset", "query", "integer", "The byte to start from."},
    {"follow", "query", "boolean", "Go on until the run ends."},
    {"at", "query", "integer", "The offset of these bytes."},
    {"dryRun", "query", "string", "`All` checks everything, and changes nothing."},
    {"labelSelector", "query", "string", "A Kubernetes label selector."},
    {"fieldSelector", "query", "string", "A Kubernetes field selector."},
    {"watch", "query", "boolean", "Answer with a stream of `WatchEvent`s, one a line, in place of the list."},
    {"resourceVersion", "query", "string", "Watch for changes after this one."},
    {"timeoutSeconds", "query", "integer", "End the watch after this long."},
    {"allowWatchBookmarks", "query", "boolean", "Send `BOOKMARK` events too."},
};

static json_t *parameters_of(const Operation *operation)
{
    json_t *list = json_array();
    g_auto(GStrv) query = g_strsplit(operation->query ?: "", " ", -1);
    guint found = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(parameters); i++) {
        g_autofree char *segment = g_strdup_printf("{%s}", parameters[i].name);
        bool in_path = vr_str_equal(parameters[i].place, "path");
        if (in_path ? !strstr(operation->path, segment)
                    : !g_strv_contains((const char *const *)query, parameters[i].name))
            continue;
        found += !in_path;
        json_array_append_new(list, json_pack("{ss ss sb ss so}", "name", parameters[i].name, "in",
                                              parameters[i].place, "required", in_path, "description",
                                              parameters[i].description, "schema",
                                              vr_openapi_type(parameters[i].type)));
    }
    if (found != g_strv_length(query))
        g_critical("%s names a parameter that has no row", operation->id);
    return list;
}

static json_t *content_of(const char *type)
{
    if (g_str_has_prefix(type, "text/"))
        return json_pack("{s{}}", type);
    return vr_str_equal(type, BYTES)
               ? json_pack("{s{}}", "application/octet-stream")
               : json_pack("{s{so}}", "application/json", "schema", vr_openapi_type(type));
}

static json_t *body_of(const Operation *operation)
{
    json_t *content =
        !vr_str_equal(operation->method, "patch")
            ? content_of(operation->body)
            : json_pack("{s{so} s{s{ss so}} s{so}}", "application/merge-patch+json", "schema",
                        vr_openapi_type("object"), "application/json-patch+json", "schema", "type", "array",
                        "items", vr_openapi_type("object"), "application/apply-patch+yaml", "schema",
                        vr_openapi_type(operation->body));
    return json_pack("{sb so}", "required", !operation->body_is_optional, "content", content);
}

static void add_operation(json_t *paths, const Operation *operation)
{
    json_t *responses = json_object();
    g_auto(GStrv) statuses = g_strsplit(operation->statuses ?: "200", " ", -1);
    for (char **status = statuses; *status; status++)
        json_object_set_new(responses, *status,
                            json_pack("{ss so}", "description",
                                      vr_str_equal(*status, "201") ? "Created" : "OK", "content",
                                      content_of(operation->answer)));
    json_object_set_new(
        responses, "default",
        json_pack("{ss so}", "description", "Refused or failed", "content", content_of("Status")));
    if (!json_object_get(paths, operation->path))
        json_object_set_new(paths, operation->path, json_object());
    json_object_set_new(json_object_get(paths, operation->path), operation->method,
                        json_pack("{ss ss so so* so}", "operationId", operation->id, "summary",
                                  operation->summary, "parameters", parameters_of(operation), "requestBody",
                                  operation->body ? body_of(operation) : NULL, "responses", responses));
}

static void add_kind(json_t *paths, const VrKind *kind)
{
    const char *name = vr_kind_title(kind);
    g_autofree char *everywhere = vr_kind_path(kind, NULL, NULL);
    g_autofree char *escaped = vr_kind_path(kind, "{namespace}", NULL);
    g_autofree char *collection = g_uri_unescape_string(escaped, NULL);
    g_autofree char *object = g_strconcat(collection, "/{name}", NULL);
    g_autofree char *list = g_strconcat(name, "List", NULL);
    const Operation verbs[] = {
        {"get", collection, "list", "List or watch them", list, .query = LIST_QUERY},
        {"get", kind->namespaced ? everywhere : NULL, "listEvery", "List or watch them in every namespace",
         list, .query = LIST_QUERY},
        {"post", collection, "create", "Create one", name, name, "dryRun", "201"},
        {"get", object, "get", "Read one", name},
        {"put", object, "replace", "Replace one", name, name, "dryRun"},
        {"patch", object, "patch", "Change one; an apply patch may create it", name, name, "dryRun",
         "200 201"},
        {"delete", object, "delete", "Delete one", "Status", .query = "dryRun"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++) {
        Operation operation = verbs[i];
        g_autofree char *id = g_strconcat(operation.id, name, NULL);
        g_autofree char *summary = g_strconcat(name, "s: ", operation.summary, NULL);
        operation.id = id;
        operation.summary = summary;
        if (operation.path)
            add_operation(paths, &operation);
    }
}

json_t *vr_openapi_paths(void)
{
    json_t *paths = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(operations); i++)
        add_operation(paths, &operations[i]);
    for (const VrKind *const *kind = vr_kinds; *kind; kind++)
        add_kind(paths, *kind);
    return paths;
}
