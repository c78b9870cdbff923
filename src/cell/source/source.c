#include <unistd.h>

#include "cell/core/core.h"
#include "source.h"
#include "varroa/base/clock.h"
#include "varroa/base/file.h"
#include "varroa/base/workers.h"
#include "varroa/checkout/checkout.h"
#include "varroa/checkout/tree.h"

#define DOWNLOAD_ATTEMPTS 20

/* The worker's thread touches only the fields below the blank line, until it is done. */
struct VrSource {
    VrCell *cell;
    VrBuildLog *log;
    json_t *said; /* may be NULL */
    VrSourceCallback callback;
    void *data;
    VrWork *work; /* once it is submitted */
    char *team;
    char *upload_path;
    VrFetch *download;
    VrTimer *retry;
    unsigned attempts;

    VrLoop *loop;
    const struct VrCloneProxy *proxy;
    atomic_bool cancelled;
    json_t *repositories, *login, *policy, *commits;
    char *team_directory, *scratch;
    int upload, tree;
    GError *error;
};

typedef struct {
    VrSource *source;
    char *line;
} Note;

static void source_free(VrSource *source)
{
    vr_fetch_cancel(source->download);
    vr_timer_free(source->retry);
    vr_fd_close(source->upload);
    vr_fd_close(source->tree);
    json_decref(source->said);
    json_decref(source->repositories);
    json_decref(source->login);
    json_decref(source->policy);
    json_decref(source->commits);
    g_clear_error(&source->error);
    g_free(source->team);
    g_free(source->upload_path);
    g_free(source->team_directory);
    g_free(source->scratch);
    g_free(source);
}

void vr_source_cancel(VrSource *source)
{
    if (source && source->work)
        source->cancelled = true;
    else if (source)
        source_free(source);
}

VrResult vr_source_error_result(const GError *error)
{
    return error->code == VR_ERROR_FAILED ? VR_RESULT_INTERRUPTED : VR_RESULT_FAILURE;
}

static void on_worked(void *data)
{
    VrSource *source = data;
    if (!source->cancelled)
        source->callback(source->data, source->error ? -1 : g_steal_fd(&source->tree), source->commits,
                         source->error);
    source_free(source);
}

void vr_source_say_once(VrSource *source, json_t *said)
{
    source->said = json_incref(said);
}

static void show_note(void *data)
{
    g_autofree Note *note = data;
    if (!note->source->cancelled && !json_object_get(note->source->said, note->line)) {
        json_object_set_new(note->source->said, note->line, json_true());
        vr_build_log_note(note->source->log, "%s", note->line);
    }
    g_free(note->line);
}

static void post_note(void *data, const char *line)
{
    VrSource *source = data;
    vr_loop_post(source->loop, show_note, g_memdup2(&(Note){source, g_strdup(line)}, sizeof(Note)));
}

static void release_mirror(void *data)
{
    const VrSource *source = data;
    vr_work_release(source->work);
}

static void post_mirror_release(void *data)
{
    VrSource *source = data;
    vr_loop_post(source->loop, release_mirror, source);
}

static void check_out(VrSource *source)
{
    g_autofree char *directory = g_build_filename(source->scratch, "checkout-XXXXXX", NULL);
    if (!g_mkdtemp(directory)) {
        vr_fail_errno(&source->error, "cannot make a directory in %s", source->scratch);
        return;
    }
    source->commits = vr_checkout(&(VrCheckout){.repositories = source->repositories,
                                                .login = source->login,
                                                .policy = source->policy,
                                                .proxy = source->proxy,
                                                .team_directory = source->team_directory,
                                                .scratch_directory = directory,
                                                .archive = source->tree,
                                                .cancelled = &source->cancelled,
                                                .note = post_note,
                                                .mirror_released = post_mirror_release,
                                                .data = source},
                                  &source->error);
    vr_directory_remove(directory);
}

static void work(void *data)
{
    VrSource *source = data;
    if (source->cancelled || source->error ||
        (source->tree = vr_file_scratch(source->scratch, &source->error)) < 0)
        return;
    if (source->repositories)
        check_out(source);
    else if (lseek(source->upload, 0, SEEK_SET) == 0)
        vr_upload_to_tree(source->upload, source->tree, &source->cancelled, &source->error);
}

static void start_work(VrSource *source)
{
    const VrWorkClaim claim = {"checkout", source->team,
                               vr_json_str(json_array_get(source->repositories, 0), "url"), 1};
    g_clear_pointer(&source->retry, vr_timer_free);
    source->work = vr_work_submit(source->loop, &claim, work, on_worked, source);
}

static bool on_upload_bytes(void *data, const char *bytes, size_t length)
{
    VrSource *source = data;
    return vr_write_all(source->upload, bytes, length) ||
           vr_fail_errno(&source->error, "cannot write in %s", source->scratch);
}

static void on_downloaded(void *data, const VrResponse *response)
{
    VrSource *source = data;
    g_autoptr(GError) error = NULL;
    source->download = NULL;
    if (!source->error && !vr_api_check(response, &error)) {
        if (error->code != VR_ERROR_NOT_FOUND && source->attempts < DOWNLOAD_ATTEMPTS) {
            vr_timer_start(source->retry, vr_backoff_ms(source->attempts++, 100, 5 * VR_SECOND));
            return;
        }
        vr_fail(&source->error, error->code == VR_ERROR_NOT_FOUND ? VR_ERROR_NOT_FOUND : VR_ERROR_FAILED,
                "%s", error->message);
    }
    start_work(source);
}

static void download(void *data)
{
    VrSource *source = data;
    g_autofree char *path = g_strdup_printf("%s&at=%" G_GINT64_FORMAT, source->upload_path,
                                            (int64_t)lseek(source->upload, 0, SEEK_END));
    VrFetchSpec spec = vr_api_spec(source->cell->api, "GET", path);
    spec.timeout_ms = 0;
    spec.silence_ms = VR_MINUTE;
    spec.on_data = on_upload_bytes;
    spec.on_done = on_downloaded;
    spec.data = source;
    source->download = vr_fetch_start(source->cell->api->http, &spec);
}

VrSource *vr_source_fetch(VrCell *cell, const VrSourceSpec *spec, const VrUplink *uplink, VrBuildLog *log,
                          VrSourceCallback callback, void *data)
{
    VrSource *source = g_new(VrSource, 1);
    *source = (VrSource){.cell = cell,
                         .log = log,
                         .callback = callback,
                         .data = data,
                         .team = g_strdup(spec->team_uid),
                         .upload_path = vr_uplink_path(uplink, "upload"),
                         .retry = vr_timer_new(cell->loop, download, source),
                         .loop = cell->loop,
                         .proxy = cell->clone_proxy,
                         .repositories = json_deep_copy(spec->repositories),
                         .login = json_deep_copy(spec->login),
                         .policy = json_deep_copy(json_object_get(vr_cell_config(cell), "destinations")),
                         .team_directory = g_build_filename(cell->directory, "teams", spec->team_uid, NULL),
                         .scratch = g_strdup(cell->scratch),
                         .upload = -1,
                         .tree = -1};
    if (!source->repositories && (source->upload = vr_file_scratch(cell->scratch, &source->error)) >= 0)
        download(source);
    else
        start_work(source);
    return source;
}
