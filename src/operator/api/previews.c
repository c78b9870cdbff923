#include "previews.h"

#include <string.h>

#include "dashboard.h"
#include "operator/auth/auth.h"
#include "operator/core/core.h"
#include "operator/runs/runs.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/model/kind.h"
#include "varroa/store/ledger.h"

#define GRANT_MS VR_HOUR
#define MAX_LOCATION_BYTES 1000
/* Never allow-same-origin. It has no frame-ancestors, which would refuse a report's own frames. */
#define PREVIEW_POLICY                                                                                       \
    "sandbox allow-scripts allow-downloads; default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; "  \
    "form-action 'none'"

/* "SUBJECT-EXPIRY-SIGNATURE". */
static char *grant_for(const VrOperator *op, const char *run, const char *subject, int64_t expiry)
{
    g_autofree char *terms = g_strdup_printf("%s-%" G_GINT64_FORMAT, subject, expiry);
    g_autofree char *purpose = g_strconcat("preview ", terms, " ", run, NULL);
    g_autofree char *signature = vr_store_derive_credential(op->store, purpose);
    return g_strdup_printf("%s-%.32s", terms, signature);
}

/* {"offset", "size"}. */
static json_t *find_file(const VrCall *call, const char *run, const char *path, GError **error)
{
    json_auto_t *row = vr_ledger_find_run(call->op->store, run, NULL);
    bool sees = row && vr_call_role_by_uid(call, vr_json_text(row, "teamUid"));
    json_auto_t *files = sees ? vr_ledger_artifacts(call->op->store, run, path, error) : json_array();
    if (files && json_array_size(files) == 0)
        vr_fail(error, VR_ERROR_NOT_FOUND, "there is no such run, or it has no such artifact");
    return json_incref(json_array_get(files, 0));
}

bool vr_handle_preview(VrCall *call, GError **error)
{
    const char *run = call->params->pdata[0], *path = call->params->pdata[1];
    json_auto_t *file = find_file(call, run, path, error);
    if (!file)
        return false;
    g_autofree char *grant = grant_for(call->op, run, call->principal.subject, vr_wall_ms() + GRANT_MS);
    g_autofree char *escaped = g_uri_escape_string(path, "/", FALSE);
    g_autofree char *location = g_strconcat(VR_PREVIEWS_PATH, run, "/", grant, "/", escaped, NULL);
    if (strlen(location) > MAX_LOCATION_BYTES)
        return vr_fail(error, VR_ERROR_USAGE, "that path is too long to show; download the file instead");
    json_auto_t *reply = json_pack("{ss}", "path", location);
    vr_request_add_header(call->request, "Location", location);
    vr_call_reply(call, 303, reply);
    return true;
}

static bool is_grant_for(const VrOperator *op, const char *run, const char *grant, GStrv terms)
{
    int64_t expiry;
    if (g_strv_length(terms) != 3 || !vr_text_to_int(terms[1], 0, INT64_MAX, &expiry))
        return false;
    g_autofree char *expected = grant_for(op, run, terms[0], expiry);
    return vr_secret_equal(grant, expected) && expiry > vr_wall_ms();
}

static bool take_grant(VrCall *call, const char *run, const char *grant, GError **error)
{
    g_auto(GStrv) terms = g_strsplit(grant, "-", 3);
    if (!is_grant_for(call->op, run, grant, terms) || !vr_call_authenticate_as(call, terms[0]))
        return vr_fail(error, VR_ERROR_FORBIDDEN,
                       "this address has expired; open the file from its run's page");
    return true;
}

/* The dashboard's policy allows scripts from this origin, so none of its pages may load these. */
static bool check_destination(const VrCall *call, GError **error)
{
    if (vr_str_equal(vr_request_header(call->request, "sec-fetch-site"), "same-origin") &&
        !vr_str_equal(vr_request_header(call->request, "sec-fetch-mode"), "navigate"))
        return vr_fail(error, VR_ERROR_FORBIDDEN, "an artifact cannot be part of the dashboard's pages");
    return true;
}

/* The run, the grant and the file's path. */
static GStrv split_path(const VrRequest *request)
{
    return g_strsplit(vr_request_path(request) + strlen(VR_PREVIEWS_PATH), "/", 3);
}

static bool serve(VrCall *call, GError **error)
{
    g_auto(GStrv) parts = split_path(call->request);
    if (!vr_request_is_read(call->request) || g_strv_length(parts) < 3)
        return vr_fail(error, VR_ERROR_NOT_FOUND, "Varroa has no such route");
    bool is_directory = !*parts[2] || g_str_has_suffix(parts[2], "/");
    g_autofree char *path = g_strconcat(parts[2], is_directory ? "index.html" : "", NULL);
    if (!check_destination(call, error) || !take_grant(call, parts[0], parts[1], error))
        return false;
    json_auto_t *file = find_file(call, parts[0], path, error);
    if (!file)
        return false;
    vr_request_add_header(call->request, "Content-Security-Policy", PREVIEW_POLICY);
    vr_request_add_header(call->request, "Referrer-Policy", "no-referrer");
    /* To a report that fetches its own data, that data is in another origin. */
    vr_request_add_header(call->request, "Access-Control-Allow-Origin", "*");
    call->shown_as = vr_media_type_of(path);
    vr_call_send_file(call, VR_FILE_ARTIFACT_PACK, parts[0], vr_json_int(file, "offset"),
                      vr_json_int(file, "offset") + vr_json_int(file, "size"), NULL);
    return true;
}

void vr_operator_serve_preview(void *op, VrRequest *request)
{
    g_auto(GStrv) parts = split_path(request);
    VrCall *call = vr_call_new(op, request);
    if (g_strv_length(parts) == 3)
        take_grant(call, parts[0], parts[1], NULL);
    vr_share_submit(call, serve);
}
