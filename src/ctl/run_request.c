#include "run_request.h"

#include <string.h>
#include <unistd.h>

#include "clone_flags.h"
#include "output.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/checkout/tree.h"
#include "varroa/model/run.h"

#define CHUNK_BYTES ((size_t)4 << 20)

static const struct {
    const char *flag, *field;
} plain_flags[] = {
    {"label", "label"},
    {"timeout", "timeout"},
    {"idempotency-key", "idempotencyKey"},
    {"image", "image"},
    {"cpu", "cpu"},
    {"image-credential", "imageCredential"},
    {"memory", "memory"},
    {"network", "network"},
    {"memory-swap", "memorySwap"},
    {"repo-credential", "repoCredential"},
    {"file", "file"},
    {"job", "job"},
    {"ref", "ref"},
};

/* Neither half of a malformed pair is quoted: it may be a secret. */
bool vr_request_add_pairs(json_t *request, const char *field, const VrArgs *args, const char *flag,
                          GError **error)
{
    json_t *pairs = json_object();
    json_object_set_new(request, field, pairs);
    for (const char *const *pair = vr_args_all(args, flag); *pair; pair++) {
        const char *equals = strchr(*pair, '=');
        if (!equals)
            return vr_fail(error, VR_ERROR_USAGE, "--%s takes a name, \"=\" and then the rest", flag);
        json_object_setn_new(pairs, *pair, (size_t)(equals - *pair), json_string(equals + 1));
    }
    return true;
}

/* [DIR=]URL[#REF]. An "=" after the first ":" is the URL's own. */
static json_t *repository_from(const char *text)
{
    size_t before = strcspn(text, "=:");
    const char *url = text[before] == '=' ? text + before + 1 : text, *hash = strchr(url, '#');
    g_autofree char *directory = url > text ? g_strndup(text, before) : NULL;
    while (directory && g_str_has_suffix(directory, "/"))
        *strrchr(directory, '/') = '\0';
    const char *place = directory && g_str_has_prefix(directory, "./") ? directory + 2 : directory;
    return json_pack("{ss% ss* ss*}", "url", url, strcspn(url, "#"), "ref", hash ? hash + 1 : NULL,
                     "directory", vr_str_equal(place, ".") ? NULL : place);
}

/* PATH[=KEYFILE], where the path may be as a shell completes it. */
static json_t *cache_from(const char *text)
{
    const char *equals = strchr(text, '='), *path = g_str_has_prefix(text, "./") ? text + 2 : text;
    size_t length = strcspn(path, "=");
    while (length > 1 && path[length - 1] == '/')
        length--;
    return json_pack("{ss% ss*}", "path", path, length, "keyFile", equals ? equals + 1 : NULL);
}

json_t *vr_run_request_from_flags(const VrArgs *args, GError **error)
{
    int64_t timeout_ms = 0, priority = -1;
    const char *pipeline = vr_args_word(args, 0);
    if (!!vr_args_command(args)[0] + vr_args_has(args, "file") + !!pipeline != 1) {
        vr_fail(
            error, VR_ERROR_USAGE,
            "give the command to run after \"--\", or else a Jenkinsfile with --file, or else TEAM/PIPELINE");
        return NULL;
    }
    if (vr_args_has(args, "dir") && vr_args_has(args, "repo")) {
        vr_fail(error, VR_ERROR_USAGE, "a run takes --dir or --repo; keep one of the two");
        return NULL;
    }
    json_auto_t *request = json_pack("{so so so s[]}", "command", vr_json_from_strv(vr_args_command(args)),
                                     "results", vr_json_from_strv(vr_args_all(args, "results")), "artifacts",
                                     vr_json_from_strv(vr_args_all(args, "artifacts")), "repositories");
    if (!vr_args_duration(args, "timeout", &timeout_ms, error) ||
        !vr_args_int(args, "priority", 0, 1000, &priority, error) ||
        !vr_request_add_pairs(request, "env", args, "env", error) ||
        !vr_request_add_pairs(request, "params", args, "param", error) ||
        !vr_request_add_pairs(request, "credentials", args, "credential", error))
        return NULL;
    vr_json_put(request, "priority", priority >= 0 ? json_integer(priority) : NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(plain_flags); i++) {
        /* An unset variable in a script must not quietly mean another machine, or an open network. */
        if (i > 0 && vr_args_has(args, plain_flags[i].flag) &&
            !vr_args_require(args, plain_flags[i].flag, error))
            return NULL;
        vr_json_put_str(request, plain_flags[i].field, vr_args_get(args, plain_flags[i].flag));
    }
    json_auto_t *clone_options = vr_clone_options_from_flags(args, error);
    if (!clone_options)
        return NULL;
    for (const char *const *text = vr_args_all(args, "repo"); *text; text++) {
        json_t *repository = repository_from(*text);
        json_object_update(repository, clone_options);
        json_array_append_new(json_object_get(request, "repositories"), repository);
    }
    vr_json_put(request, "caches", vr_args_has(args, "cache") ? json_array() : NULL);
    for (const char *const *text = vr_args_all(args, "cache"); *text; text++)
        json_array_append_new(json_object_get(request, "caches"), cache_from(*text));
    return !vr_args_has(args, "file") || vr_run_request_add_script(args, request, error)
               ? json_incref(request)
               : NULL;
}

static bool send_chunks(VrSession *session, const char *id, int upload, int64_t size, GChecksum *digest,
                        GError **error)
{
    for (int64_t at = 0; at < size;) {
        g_autoptr(GBytes) chunk = vr_file_read_at(upload, at, CHUNK_BYTES);
        g_autofree char *path = g_strdup_printf("/api/v1/uploads/%s?at=%" G_GINT64_FORMAT, id, at);
        g_auto(VrResponse) response = {0};
        if (!chunk)
            return vr_fail_errno(error, "cannot read the packed working tree");
        if (digest)
            g_checksum_update(digest, g_bytes_get_data(chunk, NULL), (gssize)g_bytes_get_size(chunk));
        VrFetchSpec spec = vr_api_spec(session->api, "PUT", path);
        spec.content_type = "application/octet-stream";
        spec.timeout_ms = 10 * VR_MINUTE;
        spec.body = chunk;
        vr_fetch_wait(session->api->http, &spec, &response);
        if (!vr_api_check(&response, error))
            return false;
        at += (int64_t)g_bytes_get_size(chunk);
    }
    return true;
}

bool vr_run_request_add_tree(VrSession *session, json_t *request, GError **error)
{
    if (!vr_args_has(session->args, "dir"))
        return true;
    /* A mistake in another flag should not cost an upload. */
    json_auto_t *checked = vr_run_request_check(request, error);
    const char *directory = checked ? vr_args_require(session->args, "dir", error) : NULL;
    size_t file_count = 0;
    g_auto(VrFd) upload = directory ? vr_file_scratch(g_get_tmp_dir(), error) : -1;
    if (upload < 0 || !vr_upload_pack(directory, upload, &file_count, error))
        return false;

    int64_t size = lseek(upload, 0, SEEK_END);
    g_autofree char *shown = g_format_size((guint64)size);
    json_auto_t *spec =
        json_pack("{sO sI}", "tenant", json_object_get(request, "tenant"), "size", (json_int_t)size);
    json_auto_t *made = vr_api_call(session->api, "POST", "/api/v1/uploads", spec, error);
    g_autoptr(GChecksum) digest =
        vr_json_at(request, "idempotencyKey") ? g_checksum_new(G_CHECKSUM_SHA256) : NULL;
    if (!made || !send_chunks(session, vr_json_text(made, "id"), upload, size, digest, error))
        return false;
    vr_json_put_str(request, "uploadDigest", digest ? g_checksum_get_string(digest) : NULL);
    vr_json_put_str(request, "upload", vr_json_text(made, "id"));
    vr_json_put(request, "uploadHead", vr_run_is_pipeline(request) ? vr_upload_head(directory) : NULL);
    if (size > (int64_t)CHUNK_BYTES)
        vr_note("Sent %zu files, %s", file_count, shown);
    return true;
}
