#include "output.h"
#include "run_request.h"
#include "varroa/base/clock.h"
#include "varroa/base/file.h"
#include "varroa/checkout/upload.h"
#include "varroa/model/run.h"

#define CHUNK_BYTES ((size_t)4 << 20)

typedef struct {
    VrApi *api;
    json_t *request;
} Sending;

static bool send_chunks(VrApi *api, const char *id, const VrUploadLayer *layer, GError **error)
{
    for (int64_t at = 0; at < layer->size;) {
        g_autoptr(GBytes) chunk = vr_file_read_at(layer->file, at, CHUNK_BYTES);
        g_autofree char *path = g_strdup_printf("/api/v1/uploads/%s?at=%" G_GINT64_FORMAT, id, at);
        g_auto(VrResponse) response = {0};
        if (!chunk)
            return vr_fail_errno(error, "cannot read the packed working tree");
        VrFetchSpec spec = vr_api_spec(api, "PUT", path);
        spec.content_type = "application/octet-stream";
        spec.timeout_ms = 10 * VR_MINUTE;
        spec.body = chunk;
        vr_fetch_wait(api->http, &spec, &response);
        if (!vr_api_check(&response, error))
            return false;
        at += (int64_t)g_bytes_get_size(chunk);
    }
    return true;
}

static char *send_layer(void *data, const VrUploadLayer *layer, GError **error)
{
    const Sending *sending = data;
    json_t *request = sending->request;
    json_auto_t *spec = json_pack("{sO sI ss* ss ss}", "tenant", json_object_get(request, "tenant"), "size",
                                  (json_int_t)layer->size, "base", layer->base, "treeDigest", layer->digest,
                                  "family", layer->family);
    json_auto_t *made = vr_api_call(sending->api, "POST", "/api/v1/uploads", spec, error);
    if (!made || !send_chunks(sending->api, vr_json_text(made, "id"), layer, error))
        return NULL;
    vr_json_put_str(request, "upload", vr_json_text(made, "id"));
    vr_json_put_str(request, "uploadDigest", vr_json_at(request, "idempotencyKey") ? layer->digest : NULL);
    g_autofree char *shown = g_format_size((guint64)layer->size);
    if (layer->size > (int64_t)CHUNK_BYTES)
        vr_note("Sent %zu %sfile%s, %s", layer->file_count, layer->base ? "changed " : "",
                layer->file_count == 1 ? "" : "s", shown);
    return g_strdup(vr_json_text(made, "id"));
}

bool vr_run_request_add_tree(VrSession *session, json_t *request, GError **error)
{
    if (!vr_args_has(session->args, "dir"))
        return true;
    /* A mistake in another flag should not cost an upload. */
    json_auto_t *checked = vr_run_request_check(request, error);
    const char *directory = checked ? vr_args_require(session->args, "dir", error) : NULL;
    g_autofree char *records = g_build_filename(g_get_user_cache_dir(), "varroa", "uploads", NULL);
    g_autofree char *destination =
        g_strjoin("\n", session->api->endpoint->url, vr_json_text(request, "tenant"), NULL);
    const VrUploadSender sender = {directory, records, destination, send_layer,
                                   &(Sending){session->api, request}};
    if (!directory || !vr_upload_directory(&sender, error))
        return false;
    vr_json_put(request, "uploadHead", vr_run_is_pipeline(request) ? vr_upload_head(directory) : NULL);
    return true;
}
