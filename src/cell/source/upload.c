#include "upload.h"

#include <unistd.h>

#include "varroa/base/clock.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/base/workers.h"
#include "varroa/checkout/upload.h"

#define ATTEMPTS 20
#define NAP_MS 20

/* It is the worker's until that is done, but for the two flags. */
struct VrUploadFetch {
    VrUploadCallback callback;
    void *data;
    atomic_bool cancelled;
    int stopped; /* the same, as a request takes it */

    VrApi *api; /* one that blocks */
    char *layers_path, *bytes_path, *failed_path, *team_directory;
    int file;
    GError *write_error;
    VrSnapshot *snapshot;
    GError *error;
};

static bool on_bytes(void *data, const char *bytes, size_t length)
{
    VrUploadFetch *fetch = data;
    return vr_write_all(fetch->file, bytes, length) ||
           vr_fail_errno(&fetch->write_error, "cannot write in %s", fetch->team_directory);
}

static void request(VrUploadFetch *fetch, const char *method, const char *path, bool is_to_file,
                    VrResponse *response)
{
    VrFetchSpec spec = vr_api_spec(fetch->api, method, path);
    spec.timeout_ms = 0;
    spec.silence_ms = VR_MINUTE;
    spec.stopped = &fetch->stopped;
    spec.on_data = is_to_file ? on_bytes : NULL;
    spec.data = fetch;
    vr_fetch_wait(fetch->api->http, &spec, response);
}

/* After the @fault of try number @attempt: waits for the next, or gives up. */
static bool await_retry(const VrUploadFetch *fetch, unsigned attempt, const GError *fault, GError **error)
{
    if (fault->code == VR_ERROR_NOT_FOUND)
        return vr_fail(error, VR_ERROR_NOT_FOUND, "%s", fault->message);
    int64_t until = vr_monotonic_ms() + vr_backoff_ms(attempt, 100, 5 * VR_SECOND);
    while (attempt < ATTEMPTS && !fetch->cancelled && vr_monotonic_ms() < until)
        g_usleep(NAP_MS * 1000UL);
    return (attempt < ATTEMPTS && !fetch->cancelled) || vr_fail(error, VR_ERROR_FAILED, "%s", fault->message);
}

static json_t *ask_for_layers(VrUploadFetch *fetch, GError **error)
{
    for (unsigned attempt = 0;; attempt++) {
        g_auto(VrResponse) response = {0};
        g_autoptr(GError) fault = NULL;
        request(fetch, "GET", fetch->layers_path, false, &response);
        json_t *answer = vr_api_json(&response, &fault);
        if (answer || !await_retry(fetch, attempt, fault, error))
            return answer;
    }
}

static bool download(void *data, unsigned depth, int file, GError **error)
{
    VrUploadFetch *fetch = data;
    fetch->file = file;
    for (unsigned attempt = 0;; attempt++) {
        g_auto(VrResponse) response = {0};
        g_autoptr(GError) fault = NULL;
        g_autofree char *path = g_strdup_printf("%s&layer=%u&at=%" G_GINT64_FORMAT, fetch->bytes_path, depth,
                                                (int64_t)lseek(file, 0, SEEK_END));
        request(fetch, "GET", path, true, &response);
        if (fetch->write_error) {
            g_propagate_error(error, g_steal_pointer(&fetch->write_error));
            return false;
        }
        if (vr_api_check(&response, &fault))
            return true;
        if (!await_retry(fetch, attempt, fault, error))
            return false;
    }
}

static void work(void *data)
{
    VrUploadFetch *fetch = data;
    json_auto_t *answer = fetch->cancelled ? NULL : ask_for_layers(fetch, &fetch->error);
    if (!answer)
        return;
    g_auto(GStrv) layers = vr_json_to_strv(json_object_get(answer, "layers"));
    fetch->snapshot = vr_upload_open(&(VrUploadSpec){.team_directory = fetch->team_directory,
                                                     .layers = (const char *const *)layers,
                                                     .digest = vr_json_str(answer, "treeDigest"),
                                                     .family = vr_json_str(answer, "family"),
                                                     .cancelled = &fetch->cancelled,
                                                     .download = download,
                                                     .data = fetch},
                                     &fetch->error);
    g_auto(VrResponse) response = {0};
    if (!fetch->snapshot && !fetch->cancelled)
        request(fetch, "POST", fetch->failed_path, false, &response);
}

static void on_worked(void *data)
{
    g_autofree VrUploadFetch *fetch = data;
    if (!fetch->cancelled)
        fetch->callback(fetch->data, g_steal_pointer(&fetch->snapshot), fetch->error);
    vr_snapshot_unref(fetch->snapshot);
    g_clear_error(&fetch->error);
    vr_api_free(fetch->api);
    g_free(fetch->layers_path);
    g_free(fetch->bytes_path);
    g_free(fetch->failed_path);
    g_free(fetch->team_directory);
}

VrUploadFetch *vr_upload_fetch(VrCell *cell, const char *team_uid, const VrUplink *uplink,
                               VrUploadCallback callback, void *data)
{
    VrUploadFetch *fetch = g_new(VrUploadFetch, 1);
    *fetch = (VrUploadFetch){.callback = callback,
                             .data = data,
                             .api = vr_api_new(NULL, cell->api->endpoint, ""),
                             .layers_path = vr_uplink_path(uplink, "upload-layers"),
                             .bytes_path = vr_uplink_path(uplink, "upload"),
                             .failed_path = vr_uplink_path(uplink, "upload-failed"),
                             .team_directory = g_build_filename(cell->directory, "teams", team_uid, NULL)};
    vr_str_set(&fetch->api->authorization, cell->api->authorization);
    vr_work_submit(cell->loop, &(VrWorkClaim){"checkout", team_uid}, work, on_worked, fetch);
    return fetch;
}

void vr_upload_fetch_cancel(VrUploadFetch *fetch)
{
    if (!fetch)
        return;
    fetch->cancelled = true;
    g_atomic_int_set(&fetch->stopped, 1);
}
