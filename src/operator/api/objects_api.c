#include <string.h>

#include "operator/fleet/fleet.h"
#include "operator/jenkins/jenkins.h"
#include "routes.h"
#include "varroa/base/clock.h"
#include "varroa/base/patch.h"
#include "varroa/base/text.h"
#include "varroa/base/yaml.h"
#include "varroa/model/host_key.h"
#include "varroa/model/names.h"
#include "varroa/model/quantity.h"
#include "varroa/model/runner.h"

#define MAX_APPLIED_OBJECTS 5000

/* What a path names. */
typedef struct {
    const VrKind *kind;
    const char *namespace, *name;
} Target;

static bool parse_target(const VrCall *call, Target *target, GError **error)
{
    char **params = (char **)call->params->pdata;
    bool core = g_str_has_prefix(vr_request_path(call->request), "/api/");
    g_autofree char *api_version = core ? g_strdup("v1") : g_strconcat(params[0], "/", params[1], NULL);
    g_autofree char *prefix = g_strconcat(core ? "/api/" : "/apis/", api_version, "/namespaces/", NULL);
    guint count = call->params->len - (core ? 0 : 2);
    params += core ? 0 : 2;
    bool in_namespace = g_str_has_prefix(vr_request_path(call->request), prefix) && count > 1;
    *target = (Target){.namespace = in_namespace ? params[0] : NULL,
                       .name = count > 1U + in_namespace ? params[1 + in_namespace] : NULL};

    for (const VrKind *const *kind = vr_kinds; *kind; kind++) {
        bool fits = (*kind)->namespaced ? in_namespace || !target->name : !in_namespace;
        if (fits && vr_str_equal((*kind)->plural, params[in_namespace]) &&
            vr_str_equal((*kind)->api_version, api_version))
            target->kind = *kind;
    }
    return target->kind || vr_fail(error, VR_ERROR_NOT_FOUND, "Varroa has no such route");
}

static const json_t *find_object(const VrCall *call, const Target *target, GError **error)
{
    const json_t *object = vr_registry_get(call->op, target->kind, target->namespace, target->name);
    if (object && vr_permit_sees(call, target->kind, object))
        return vr_request_is_read(call->request) || vr_permit_change(call, target->kind, object, error)
                   ? object
                   : NULL;
    vr_fail(error, VR_ERROR_NOT_FOUND, "%s \"%.253s\" not found%s%.63s", vr_kind_title(target->kind),
            target->name, target->namespace ? " in the namespace " : "", target->namespace ?: "");
    return NULL;
}

static bool has_content_type(const VrCall *call, const char *part)
{
    return strstr(vr_request_header(call->request, "content-type") ?: "", part) != NULL;
}

static json_t *read_body(const VrCall *call, GError **error)
{
    if (!has_content_type(call, "yaml"))
        return vr_call_json(call, error);
    const GByteArray *body = vr_request_body(call->request);
    g_autoptr(GBytes) text = g_bytes_new_static(body->data, body->len);
    g_autoptr(GPtrArray) documents = vr_yaml_parse("body", text, error);
    if (documents && documents->len == 1)
        return json_incref(((VrDocument *)documents->pdata[0])->root);
    if (documents)
        vr_fail(error, VR_ERROR_USAGE, "the request's body must be one YAML document");
    return NULL;
}

static bool agree_with_path(json_t *input, const char *field, const char *in_path, GError **error)
{
    if (!in_path)
        return true;
    if (!vr_json_at(input, field))
        vr_json_put_str(input, field, in_path);
    if (!vr_str_equal(vr_json_str(input, field), in_path))
        return vr_fail(error, VR_ERROR_USAGE, "%s differs from the one in the request's path", field);
    return true;
}

static bool check_preconditions(const json_t *expected, const json_t *object, GError **error)
{
    static const char *const fields[] = {"resourceVersion", "uid"};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        const char *wanted = vr_json_text(expected, fields[i]);
        if (*wanted && !vr_str_equal(wanted, vr_json_str(json_object_get(object, "metadata"), fields[i])))
            return vr_fail(error, VR_ERROR_CONFLICT,
                           "\"%s\" has changed since it was read; read it again and redo the change",
                           vr_object_name(object));
    }
    return true;
}

static bool reply_written(VrCall *call, const VrKind *kind, const json_t *written, unsigned status)
{
    vr_finish_write(call, status, kind, written);
    return true;
}

static json_t *apply_patch(const VrCall *call, const json_t *before, json_t *patch, GError **error)
{
    if (has_content_type(call, "json-patch"))
        return vr_json_patch_apply(before, patch, error);
    return vr_merge_patch_apply(before, patch);
}

static bool check_input(json_t *input, const Target *target, const json_t *before, GError **error)
{
    if (!json_is_object(input))
        return vr_fail(error, VR_ERROR_USAGE, "the request's body must be a JSON object");
    if (!agree_with_path(input, "metadata.namespace", target->namespace, error))
        return false;
    if (!agree_with_path(input, "metadata.name", target->name, error))
        return false;
    return !before || check_preconditions(json_object_get(input, "metadata"), before, error);
}

static bool write_object(VrCall *call, const Target *target, GError **error)
{
    bool patches = vr_str_equal(vr_request_method(call->request), "PATCH");
    bool applies = patches && has_content_type(call, "apply-patch");
    json_auto_t *body = read_body(call, error);
    if (!body)
        return false;
    const json_t *before = NULL;
    if (target->name && !applies) {
        before = find_object(call, target, error);
        if (!before)
            return false;
    }
    json_auto_t *input = patches && !applies ? apply_patch(call, before, body, error) : json_incref(body);
    if (!input || !check_input(input, target, before, error))
        return false;

    g_autoptr(GError) refusal = NULL;
    const char *outcome = before ? "configured" : "created";
    const json_t *written = applies ? vr_stage_apply(call, target->kind, input, &outcome, &refusal)
                                    : vr_stage_write(call, target->kind, input, before, &refusal);
    if (written)
        return reply_written(call, target->kind, written, vr_str_equal(outcome, "created") ? 201 : 200);
    vr_refuse_write(call, target->kind, input, -1, refusal);
    return true;
}

static bool delete_object(VrCall *call, const Target *target, GError **error)
{
    const json_t *object = find_object(call, target, error);
    json_auto_t *options = vr_call_json(call, NULL);
    if (!object || !check_preconditions(json_object_get(options, "preconditions"), object, error))
        return false;
    if (!vr_permit_protected_change(call, target->kind, object, NULL, error))
        return false;
    json_auto_t *status = json_pack("{ss ss s{} ss s{ss ss ss}}", "apiVersion", "v1", "kind", "Status",
                                    "metadata", "status", "Success", "details", "name", target->name, "kind",
                                    target->kind->plural, "uid", vr_object_uid(object));
    if (json_array_size(json_object_get(options, "dryRun")) == 0)
        vr_registry_stage(call->op, target->kind, object, NULL, NULL);
    vr_finish_write(call, 200, NULL, status);
    return true;
}

static bool get_object(VrCall *call, const Target *target, GError **error)
{
    const json_t *object = find_object(call, target, error);
    json_auto_t *view = object ? vr_permit_view(call, target->kind, object) : NULL;
    if (view)
        vr_call_reply(call, 200, view);
    return view != NULL;
}

static bool handle_objects(VrCall *call, GError **error)
{
    Target target;
    const char *method = vr_request_method(call->request);
    bool reads = vr_request_is_read(call->request);
    if (!parse_target(call, &target, error) ||
        !vr_permit_kind(call, target.kind, target.namespace, !reads, error))
        return false;
    if (reads && target.name)
        return get_object(call, &target, error);
    if (reads)
        return vr_serve_collection(call, target.kind, target.namespace, error);
    if (target.name && vr_str_equal(method, "DELETE"))
        return delete_object(call, &target, error);
    if (target.name && (vr_str_equal(method, "PUT") || vr_str_equal(method, "PATCH")))
        return write_object(call, &target, error);
    if (!target.name && vr_str_equal(method, "POST"))
        return write_object(call, &target, error);
    return vr_fail(error, VR_ERROR_USAGE,
                   "a collection takes GET and POST, and an object GET, PUT, PATCH and DELETE");
}

/* Allowed, since the team may come later, but more often a slip of the hand. */
static void warn_of_unowned_namespaces(const VrOperator *op, const json_t *results)
{
    size_t index;
    json_t *result;
    json_array_foreach (results, index, result) {
        const char *namespace = vr_json_str(result, "namespace");
        if (namespace && !vr_str_equal(namespace, VR_SYSTEM_NAMESPACE) && !vr_registry_team_of(op, namespace))
            json_object_set_new(result, "warning", json_sprintf("no team owns the namespace %s", namespace));
    }
}

static bool handle_apply(VrCall *call, GError **error)
{
    json_auto_t *body = vr_call_json(call, error);
    const json_t *items = json_object_get(body, "items");
    if (!body)
        return false;
    if (!json_is_array(items) || json_array_size(items) > MAX_APPLIED_OBJECTS)
        return vr_fail(error, VR_ERROR_USAGE, "apply takes {\"items\": [...]} with at most %d objects",
                       MAX_APPLIED_OBJECTS);

    json_auto_t *reply = json_pack("{s[]}", "items");
    size_t index;
    json_t *input;
    json_array_foreach (items, index, input) {
        g_autoptr(GError) refusal = NULL;
        const char *outcome;
        const VrKind *kind = vr_kind_of(input, &refusal);
        const json_t *written = kind ? vr_stage_apply(call, kind, input, &outcome, &refusal) : NULL;
        if (!written) {
            vr_refuse_write(call, kind, input, (int)index, refusal);
            return true;
        }
        json_array_append_new(json_object_get(reply, "items"),
                              json_pack("{ss ss ss ss* ss}", "apiVersion", kind->api_version, "kind",
                                        kind->name, "name", vr_object_name(written), "namespace",
                                        vr_object_namespace(written), "outcome", outcome));
    }
    warn_of_unowned_namespaces(call->op, json_object_get(reply, "items"));
    vr_finish_write(call, 200, NULL, reply);
    return true;
}

static const json_t *find_runner(const VrCall *call, GError **error)
{
    return find_object(call, &(Target){.kind = &vr_kind_runner, .name = call->params->pdata[0]}, error);
}

/* Steals @status. */
static bool reply_with_status(VrCall *call, const json_t *runner, json_t *status)
{
    vr_registry_stage_status(call->op, &vr_kind_runner, runner, status);
    return reply_written(call, &vr_kind_runner, runner, 200);
}

static bool resume(VrCall *call, const VrKind *kind, GError **error)
{
    const json_t *object = find_object(call, &(Target){.kind = kind, .name = call->params->pdata[0]}, error);
    json_auto_t *unpaused = json_deep_copy(object);
    vr_json_put(unpaused, "spec.paused", NULL);
    if (!object || !vr_stage_write(call, kind, unpaused, object, error))
        return false;
    vr_health_forgive(call->op, kind, vr_object_name(unpaused));
    return reply_written(call, kind, unpaused, 200);
}

static bool handle_runner_resume(VrCall *call, GError **error)
{
    return resume(call, &vr_kind_runner, error);
}

static bool handle_cloud_resume(VrCall *call, GError **error)
{
    return resume(call, &vr_kind_cloud, error);
}

static bool handle_rotate_token(VrCall *call, GError **error)
{
    const json_t *runner = find_runner(call, error);
    if (!runner)
        return false;
    if (!vr_runner_is_inbound(runner))
        return vr_fail(error, VR_ERROR_INVALID,
                       "only an inbound runner has a token; for an ssh runner, change its Secret");
    static const VrField fields[] = {
        {"grace", VR_FIELD_STRING, "How long the old token lasts.", .check = vr_check_span}, {0}};
    json_auto_t *options = vr_call_checked_json(call, fields, error);
    int64_t grace_ms = 0;
    if (!options)
        return false;
    vr_duration_parse(vr_json_text(options, "grace"), &grace_ms, NULL);
    json_t *status = vr_status_copy(runner);
    vr_fleet_mint_token(status, grace_ms);
    return reply_with_status(call, runner, status);
}

static bool handle_trust_host_key(VrCall *call, GError **error)
{
    const json_t *runner = find_runner(call, error);
    if (!runner || !vr_check_on_embedded_cell(runner, "a new host key is accepted", error))
        return false;
    const char *offered = vr_json_str(runner, "status.offeredHostKey");
    if (!offered)
        return vr_fail(error, VR_ERROR_CONFLICT,
                       "the host of runner \"%s\" has offered no key other than the pinned one, so there is "
                       "nothing to trust",
                       vr_object_name(runner));
    json_auto_t *body = vr_call_json(call, NULL);
    const char *expected = vr_json_str(body, "fingerprint");
    g_autofree char *fingerprint = vr_host_key_fingerprint(offered);
    if (expected && !vr_str_equal(expected, fingerprint))
        return vr_fail(error, VR_ERROR_CONFLICT,
                       "the host offers %s, not the fingerprint that you gave; nothing was changed",
                       fingerprint);

    json_t *status = vr_status_copy(runner);
    vr_json_put_str(status, "hostKey", offered);
    json_object_del(status, "offeredHostKey");
    return reply_with_status(call, runner, status);
}

const VrRoute vr_object_routes[] = {
    {"POST",
     "/api/v1/apply",
     VR_ROLE_BUILDERS,
     handle_apply,
     {"apply", "Create or replace all of the objects, or none", .answer = "AppliedList",
      .body = "ApplyRequest", .query = "dryRun"}},
    {"POST",
     VR_GROUP_PATH "/runners/{name}/resume",
     VR_ROLE_ADMINS,
     handle_runner_resume,
     {"resumeRunner", "End a runner's pause", .answer = "Runner"}},
    {"POST",
     VR_GROUP_PATH "/clouds/{name}/resume",
     VR_ROLE_SERVER_ADMIN,
     handle_cloud_resume,
     {"resumeCloud", "End a cloud's pause", .answer = "Cloud"}},
    {"GET",
     VR_GROUP_PATH "/namespaces/{namespace}/cells/{name}/render",
     VR_ROLE_SERVER_ADMIN,
     vr_handle_cell_render,
     {"renderCell", "Show what a Jenkins cell is sent, with its secrets hidden", .answer = "Rendering"}},
    {"POST",
     VR_GROUP_PATH "/runners/{name}/rotate-token",
     VR_ROLE_ADMINS,
     handle_rotate_token,
     {"rotateRunnerToken", "Replace an inbound runner's token", .answer = "Runner", .body = "RotateRequest",
      .body_is_optional = true}},
    {"POST",
     VR_GROUP_PATH "/runners/{name}/trust-host-key",
     VR_ROLE_ADMINS,
     handle_trust_host_key,
     {"trustHostKey", "Pin the key that the host now offers", .answer = "Runner", .body = "TrustRequest",
      .body_is_optional = true}},

    /* Last, since they match the paths of other routes too. permit.h narrows them by kind and owner, and
     * the OpenAPI document describes them for each kind. */
    {NULL, "/apis/{group}/{version}/{plural}", VR_ROLE_PEOPLE, handle_objects},
    {NULL, "/apis/{group}/{version}/{plural}/{name}", VR_ROLE_PEOPLE, handle_objects},
    {NULL, "/apis/{group}/{version}/namespaces/{namespace}/{plural}", VR_ROLE_PEOPLE, handle_objects},
    {NULL, "/apis/{group}/{version}/namespaces/{namespace}/{plural}/{name}", VR_ROLE_PEOPLE, handle_objects},
    {NULL, "/api/v1/{plural}", VR_ROLE_PEOPLE, handle_objects},
    {NULL, "/api/v1/namespaces/{namespace}/{plural}", VR_ROLE_PEOPLE, handle_objects},
    {NULL, "/api/v1/namespaces/{namespace}/{plural}/{name}", VR_ROLE_PEOPLE, handle_objects},
    {0},
};
