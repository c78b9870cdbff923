/* Asks the server where a batch of objects is, and downloads them. An object gets its name only once it has
 * been verified and is on the disk. What fails for a passing cause is asked for again, since links expire. */
#include <fcntl.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <unistd.h>

#include "lfs_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"

#define BATCH_SIZE 100 /* the most that forges take */
#define MAX_FRUITLESS_TRIES 4
#define FIRST_PAUSE_MS 200
#define LONGEST_PAUSE_MS VR_MINUTE
#define TICK_MICROSECONDS 20000
#define PUSH_ADVICE "whoever has the file must upload it with git lfs push --all"

typedef struct {
    VrCheckoutJob *job;
    const VrLfsRequest *request;
    const VrLfsConfig *config;
    const char *directory;
    VrLfsClient *client;
    VrLfsServer server;
    int64_t pause_ms; /* that the server has asked for */
} Session;

typedef struct {
    const VrLfsFile *file;
    char *partial;
    int fd;
    int64_t received;
    EVP_MD_CTX *digest;
} Download;

bool vr_lfs_blame(const VrLfsFile *file, GError **error)
{
    g_autofree char *name = vr_text_printable(file->name, -1, 200);
    g_prefix_error(error, "cannot fetch the Git LFS file %s: ", name);
    return false;
}

static void download_clear(void *data)
{
    Download *download = data;
    vr_fd_close(download->fd);
    EVP_MD_CTX_free(download->digest);
    g_free(download->partial);
}

static bool refuse_content(GError **error)
{
    return vr_fail(
        error, VR_ERROR_INVALID,
        "what the server sent does not have the pointer's size and SHA-256; have the object removed "
        "there, and then " PUSH_ADVICE);
}

static bool take_content(void *data, const char *bytes, size_t length, GError **error)
{
    Download *download = data;
    download->received += (int64_t)length;
    if (download->received > download->file->pointer.size)
        return refuse_content(error);
    if (download->fd < 0)
        download->fd = open(download->partial, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (download->fd < 0 || !vr_write_all(download->fd, bytes, length))
        return vr_fail_errno(error, "the cell cannot write to its data directory");
    EVP_DigestUpdate(download->digest, bytes, length);
    if (download->received == download->file->pointer.size) {
        /* Begun now, so that the batch's syncs find their work done. */
        sync_file_range(download->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
        close(g_steal_fd(&download->fd));
    }
    return true;
}

static bool keep(const Session *session, const Download *download, GError **error)
{
    const VrLfsPointer *pointer = &download->file->pointer;
    unsigned char digest[VR_LFS_OID_LENGTH / 2];
    char oid[VR_LFS_OID_LENGTH + 1];
    EVP_DigestFinal_ex(download->digest, digest, NULL);
    for (size_t i = 0; i < sizeof digest; i++)
        g_snprintf(oid + 2 * i, 3, "%02x", digest[i]);
    if (download->received != pointer->size || !vr_str_equal(oid, pointer->oid))
        return refuse_content(error);
    g_autofree char *path = g_build_filename(session->directory, pointer->oid, NULL);
    g_auto(VrFd) fd = open(download->partial, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return (fd >= 0 && fdatasync(fd) == 0 && rename(download->partial, path) == 0) ||
           vr_fail_errno(error, "the cell cannot write to its data directory");
}

static Download download_new(const Session *session, const VrLfsFile *file)
{
    Download download = {.file = file,
                         .partial =
                             g_build_filename(session->directory, VR_LFS_PARTIAL, file->pointer.oid, NULL),
                         .fd = -1,
                         .digest = EVP_MD_CTX_new()};
    EVP_DigestInit_ex(download.digest, EVP_sha256(), NULL);
    return download;
}

static bool explain_refusal(const Session *session, const VrLfsCall *call, GError **error)
{
    const char *message = call->error->message;
    if (call->status == 401 || call->status == 403)
        return vr_fail(error, VR_ERROR_UNAUTHORIZED, "%s; %s", message, session->server.advice);
    if (call->status == 404 || call->status == 405 || call->status == 501)
        return vr_fail(error, VR_ERROR_NOT_FOUND,
                       "%s, so it has no LFS for this repository, or hides it; turn LFS on there, or %s",
                       message, session->server.advice);
    return vr_fail(error, call->error->code, "%s", message);
}

/* The answer's objects, by id. */
static json_t *ask(Session *session, const GPtrArray *files, GError **error)
{
    json_t *objects = json_array();
    for (guint i = 0; i < files->len; i++) {
        const VrLfsPointer *pointer = &((const VrLfsFile *)files->pdata[i])->pointer;
        json_array_append_new(objects,
                              json_pack("{ss sI}", "oid", pointer->oid, "size", (json_int_t)pointer->size));
    }
    json_auto_t *question =
        json_pack("{ss s[s] so}", "operation", "download", "transfers", "basic", "objects", objects);
    g_autofree char *body = vr_json_dump(question, JSON_COMPACT);
    const VrLfsServer *server = &session->server;
    g_autofree char *url =
        g_strconcat(server->url, g_str_has_suffix(server->url, "/") ? "" : "/", "objects/batch", NULL);
    g_auto(VrLfsCall) call = {
        .url = url, .headers = server->headers, .with_login = server->with_login, .body = body};
    if (!vr_lfs_client_run(session->client, &call, 1, error))
        return NULL;
    session->pause_ms = call.retry_after_ms;
    if (call.error) {
        explain_refusal(session, &call, error);
        return NULL;
    }
    const json_t *listed = json_object_get(call.answer, "objects");
    if (!json_is_array(listed)) {
        vr_fail(error, VR_ERROR_INVALID,
                "the answer is not an LFS server's, and may be a login page; check the URL, or %s",
                server->advice);
        return NULL;
    }
    json_t *by_id = json_object();
    for (size_t i = 0; i < json_array_size(listed); i++)
        json_object_set(by_id, vr_json_text(json_array_get(listed, i), "oid"), json_array_get(listed, i));
    return by_id;
}

static bool aim(const Session *session, const json_t *object, VrLfsCall *call, GError **error)
{
    const json_t *action = vr_json_at(object, "actions.download");
    call->url = vr_json_str(action, "href");
    call->headers = json_object_get(action, "header");
    if (call->url) {
        call->with_login = session->server.with_login && !vr_json_bool(object, "authenticated") &&
                           vr_lfs_same_origin(call->url, session->server.url);
        return true;
    }
    int64_t code = vr_json_int(object, "error.code");
    g_autofree char *said = vr_lfs_quote(session->job, vr_json_text(object, "error.message"));
    if (code == 0 || code == 404 || code == 410)
        return vr_fail(error, VR_ERROR_NOT_FOUND, "the server does not have its content; " PUSH_ADVICE);
    return vr_fail(error, code >= 500 || code == 429 ? VR_ERROR_UNAVAILABLE : VR_ERROR_INVALID,
                   "the server refuses it with %d (%s)", (int)code, said);
}

static bool settle(Session *session, const Download *download, const VrLfsCall *call, GError **error)
{
    session->pause_ms = MAX(session->pause_ms, call->retry_after_ms);
    if (!call->error)
        return keep(session, download, error);
    if (call->status == 404)
        return vr_fail(error, VR_ERROR_NOT_FOUND, "%s; " PUSH_ADVICE, call->error->message);
    bool may_have_expired = call->status == 401 || call->status == 403 || call->status == 410;
    return vr_fail(error, may_have_expired ? VR_ERROR_UNAVAILABLE : call->error->code, "%s",
                   call->error->message);
}

/* Takes from @files each that it gets. Of several failures, it reports one that will not pass. */
static bool try_batch(Session *session, GPtrArray *files, GError **error)
{
    json_auto_t *objects = ask(session, files, error);
    if (!objects)
        return vr_lfs_blame(files->pdata[0], error);
    guint count = files->len;
    g_autoptr(GArray) downloads = g_array_sized_new(FALSE, FALSE, sizeof(Download), count);
    g_array_set_clear_func(downloads, download_clear);
    VrLfsCall calls[BATCH_SIZE] = {0};
    for (guint i = 0; i < count; i++) {
        const VrLfsFile *file = files->pdata[i];
        if (!aim(session, json_object_get(objects, file->pointer.oid), &calls[i], error))
            return vr_lfs_blame(file, error);
        Download download = download_new(session, file);
        g_array_append_val(downloads, download);
        calls[i].on_data = take_content;
        calls[i].data = &g_array_index(downloads, Download, i); /* which was sized not to move */
    }

    GError *worst = NULL;
    bool ended = vr_lfs_client_run(session->client, calls, count, &worst);
    for (guint i = 0; i < count; i++) {
        const Download *download = calls[i].data;
        g_autoptr(GError) failure = NULL;
        if (ended && settle(session, download, &calls[i], &failure))
            g_ptr_array_remove(files, (void *)download->file);
        if (failure && (!worst || worst->code == VR_ERROR_UNAVAILABLE)) {
            vr_lfs_blame(download->file, &failure);
            g_clear_error(&worst);
            worst = g_steal_pointer(&failure);
        }
        vr_lfs_call_clear(&calls[i]);
    }
    if (worst)
        g_propagate_error(error, worst);
    return !worst;
}

static bool pause_for(const VrCheckoutJob *job, int64_t ms, GError **error)
{
    for (int64_t end = vr_monotonic_ms() + ms; vr_monotonic_ms() < end; g_usleep(TICK_MICROSECONDS)) {
        if (!vr_checkout_job_check(job, error))
            return false;
    }
    return true;
}

static bool fetch_batch(Session *session, GPtrArray *files, GError **error)
{
    for (unsigned fruitless = 0; files->len > 0;) {
        bool is_new = !session->server.url;
        if (is_new &&
            !vr_lfs_server_find(session->job, session->request, session->config, &session->server, error))
            return vr_lfs_blame(files->pdata[0], error);
        guint before = files->len;
        g_autoptr(GError) failure = NULL;
        if (try_batch(session, files, &failure))
            break;
        fruitless = files->len < before ? 0 : fruitless + 1;
        if (failure->code == VR_ERROR_UNAUTHORIZED && session->server.headers && !is_new) {
            vr_lfs_server_clear(&session->server); /* its token may have expired */
            continue;
        }
        if (failure->code != VR_ERROR_UNAVAILABLE || fruitless >= MAX_FRUITLESS_TRIES) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
        int64_t pause_ms = MAX(session->pause_ms, vr_backoff_ms(fruitless, FIRST_PAUSE_MS, LONGEST_PAUSE_MS));
        if (!pause_for(session->job, MIN(pause_ms, LONGEST_PAUSE_MS), error))
            return false;
    }
    return true;
}

/* No server is given an empty file. */
static bool keep_empty(const Session *session, const VrLfsFile *file, GError **error)
{
    Download download = download_new(session, file);
    bool kept = keep(session, &download, error) || vr_lfs_blame(file, error);
    download_clear(&download);
    return kept;
}

bool vr_lfs_download(VrCheckoutJob *job, const VrLfsRequest *request, const VrLfsConfig *config,
                     const GPtrArray *missing, const char *directory, GError **error)
{
    g_autoptr(VrLfsClient) client = vr_lfs_client_new(job);
    g_autoptr(GPtrArray) batch = g_ptr_array_new();
    Session session = {job, request, config, directory, client};
    bool fetched = true;
    for (guint i = 0; fetched && i < missing->len; i++) {
        VrLfsFile *file = missing->pdata[i];
        if (file->pointer.size == 0)
            fetched = keep_empty(&session, file, error);
        else
            g_ptr_array_add(batch, file);
        if (fetched && (batch->len == BATCH_SIZE || i + 1 == missing->len))
            fetched = fetch_batch(&session, batch, error);
    }
    vr_lfs_server_clear(&session.server);
    return fetched;
}
