/* An upload's worker. It writes the node's tar anew, so that another node is sent only plain entries. */
#include <archive.h>
#include <archive_entry.h>
#include <zstd.h>

#include "transfer_private.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"

#define PIECE_BYTES ((size_t)4 << 20)
#define COPY_BYTES ((size_t)128 << 10)
#define LEVEL 1 /* the build waits for it */

typedef struct {
    VrCacheTransfer *transfer;
    struct archive *reader, *writer;
    GBytes *input; /* which the reader is at */
    char *buffer;
    ZSTD_CStream *zstd;
    ZSTD_outBuffer piece;
    int64_t entries;
    GError *error;
} Upload;

static bool send_piece(Upload *upload)
{
    VrCacheTransfer *transfer = upload->transfer;
    g_autoptr(GBytes) bytes = g_bytes_new_static(upload->piece.dst, upload->piece.pos);
    const VrFetchSpec spec = {.method = "PUT", .content_type = "application/octet-stream", .body = bytes};
    for (unsigned failures = 0;;) {
        g_auto(VrResponse) response = {0};
        vr_cache_transfer_request(transfer, spec, transfer->bytes, &response);
        if (vr_api_check(&response, NULL))
            break;
        if (!vr_cache_transfer_pause(transfer, &response, &failures))
            return vr_api_check(&response, &upload->error);
    }
    transfer->bytes += (int64_t)upload->piece.pos;
    upload->piece.pos = 0;
    return true;
}

static bool compress(Upload *upload, ZSTD_inBuffer input, ZSTD_EndDirective directive)
{
    for (bool is_done = false; !is_done;) {
        size_t left = ZSTD_compressStream2(upload->zstd, &upload->piece, &input, directive);
        if (ZSTD_isError(left))
            return vr_fail(&upload->error, VR_ERROR_FAILED, "zstd failed: %s", ZSTD_getErrorName(left));
        is_done = directive == ZSTD_e_end ? left == 0 : input.pos == input.size;
        if ((upload->piece.pos == PIECE_BYTES || (is_done && directive == ZSTD_e_end)) && !send_piece(upload))
            return false;
    }
    return true;
}

static la_ssize_t write_tar(struct archive *writer, void *data, const void *bytes, size_t length)
{
    Upload *upload = data;
    upload->transfer->tar_bytes += (int64_t)length;
    if (!upload->error && upload->transfer->tar_bytes > VR_CACHE_MAX_BYTES)
        vr_fail(&upload->error, VR_ERROR_TOO_LARGE, "it is larger than the limit of %d GiB",
                (int)(VR_CACHE_MAX_BYTES >> 30));
    return !upload->error && compress(upload, (ZSTD_inBuffer){bytes, length}, ZSTD_e_continue)
               ? (la_ssize_t)length
               : -1;
}

static la_ssize_t read_tar(struct archive *reader, void *data, const void **bytes)
{
    Upload *upload = data;
    gsize length = 0;
    g_clear_pointer(&upload->input, g_bytes_unref);
    upload->input = vr_cache_transfer_pop(upload->transfer);
    *bytes = upload->input ? g_bytes_get_data(upload->input, &length) : NULL;
    return (la_ssize_t)length;
}

/* A warning is for a name that is not in the locale's encoding, whose bytes are kept. */
static bool check(Upload *upload, struct archive *archive, la_ssize_t status)
{
    if (!upload->error && status < ARCHIVE_OK && status != ARCHIVE_WARN)
        vr_fail(&upload->error, VR_ERROR_INVALID, "the node's tar is unusable: %s",
                archive_error_string(archive) ?: "it is cut short");
    return !upload->error;
}

/* Without "./" or a final "/". NULL if it leads outside, and "" for the directory itself. Caller frees. */
static char *inner_path(const char *name)
{
    if (!name || !g_str_has_prefix(name, "./"))
        return vr_str_equal(name, ".") ? g_strdup("") : NULL;
    g_autofree char *path = g_strndup(name + 2, strlen(name + 2) - (name[2] && g_str_has_suffix(name, "/")));
    return !*path || vr_path_is_contained(path) ? g_steal_pointer(&path) : NULL;
}

static bool copy_content(Upload *upload)
{
    for (la_ssize_t length; (length = archive_read_data(upload->reader, upload->buffer, COPY_BYTES)) != 0;) {
        if (length < 0)
            return check(upload, upload->reader, ARCHIVE_FATAL);
        if (!check(upload, upload->writer,
                   archive_write_data(upload->writer, upload->buffer, (size_t)length)))
            return false;
    }
    return true;
}

static bool write_header(Upload *upload, struct archive_entry *given)
{
    const char *first_name = archive_entry_hardlink(given);
    struct archive_entry *entry = archive_entry_new();
    archive_entry_copy_pathname(entry, archive_entry_pathname(given));
    archive_entry_set_filetype(entry, first_name ? AE_IFREG : archive_entry_filetype(given));
    archive_entry_set_perm(entry, archive_entry_perm(given) & 0777);
    archive_entry_set_mtime(entry, MAX(archive_entry_mtime(given), 0), 0);
    archive_entry_set_size(entry, archive_entry_size(given));
    if (first_name)
        archive_entry_copy_hardlink(entry, first_name);
    else if (archive_entry_filetype(given) == AE_IFLNK)
        archive_entry_copy_symlink(entry, archive_entry_symlink(given));
    int status = archive_write_header(upload->writer, entry);
    archive_entry_free(entry);
    return check(upload, upload->writer, status);
}

static bool copy_entry(Upload *upload, struct archive_entry *entry)
{
    const VrCacheFilter *filter = upload->transfer->filter;
    const char *first_name = archive_entry_hardlink(entry);
    g_autofree char *path = inner_path(archive_entry_pathname(entry));
    g_autofree char *first_path = inner_path(first_name);
    mode_t type = first_name ? AE_IFREG : archive_entry_filetype(entry);
    if (!path || (first_name && !first_path) || (!*path && type != AE_IFDIR))
        return vr_fail(&upload->error, VR_ERROR_INVALID, "the node's tar has a path outside the directory");
    if (++upload->entries > VR_CACHE_MAX_ENTRIES)
        return vr_fail(&upload->error, VR_ERROR_TOO_LARGE,
                       "it has more than the limit of %d files and directories", VR_CACHE_MAX_ENTRIES);
    if (!*path || (type != AE_IFREG && type != AE_IFDIR && type != AE_IFLNK) ||
        !vr_cache_filter_takes(filter, path))
        return true;
    if (first_name && !vr_cache_filter_takes(filter, first_path))
        return vr_fail(&upload->error, VR_ERROR_INVALID,
                       "%.200s is a hard link to %.200s, which is left out; include both, or neither", path,
                       first_path);
    upload->transfer->files += type != AE_IFDIR;
    return write_header(upload, entry) && copy_content(upload);
}

static bool copy_tar(Upload *upload)
{
    if (!check(upload, upload->reader, archive_read_open(upload->reader, upload, NULL, read_tar, NULL)))
        return false;
    struct archive_entry *entry;
    for (int status; (status = archive_read_next_header(upload->reader, &entry)) != ARCHIVE_EOF;) {
        if (!check(upload, upload->reader, status) || !copy_entry(upload, entry))
            return false;
    }
    /* What follows a tar's end is padding. */
    for (const void *padding; read_tar(upload->reader, upload, &padding) > 0;)
        continue;
    return check(upload, upload->writer, archive_write_close(upload->writer)) &&
           compress(upload, (ZSTD_inBuffer){0}, ZSTD_e_end);
}

static bool run(VrCacheTransfer *transfer, GError **error)
{
    Upload upload = {.transfer = transfer,
                     .reader = archive_read_new(),
                     .writer = archive_write_new(),
                     .buffer = g_malloc(COPY_BYTES),
                     .zstd = ZSTD_createCStream(),
                     .piece = {g_malloc(PIECE_BYTES), PIECE_BYTES}};
    ZSTD_CCtx_setParameter(upload.zstd, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(upload.zstd, ZSTD_c_checksumFlag, 1);
    archive_read_support_format_tar(upload.reader);
    /* GNU's format takes names as bytes; pax would convert them by the locale. */
    archive_write_set_format_gnutar(upload.writer);
    archive_write_open(upload.writer, &upload, NULL, write_tar, NULL);
    bool is_done = copy_tar(&upload);

    /* With an error, what the writer still has goes nowhere. */
    archive_write_free(upload.writer);
    archive_read_free(upload.reader);
    ZSTD_freeCStream(upload.zstd);
    g_clear_pointer(&upload.input, g_bytes_unref);
    g_free(upload.piece.dst);
    g_free(upload.buffer);
    if (!is_done)
        g_propagate_error(error, upload.error);
    return is_done;
}

VrCacheTransfer *vr_cache_upload(const VrCacheTransferSpec *spec, VrCacheFilter *filter)
{
    return vr_cache_transfer_start(spec,
                                   &(VrCacheTransfer){.run = run, .filter = vr_cache_filter_ref(filter)});
}

json_t *vr_cache_upload_totals(const VrCacheTransfer *transfer)
{
    return json_pack("{sI sI sI}", "bytes", (json_int_t)transfer->bytes, "unpackedBytes",
                     (json_int_t)transfer->tar_bytes, "files", (json_int_t)transfer->files);
}
