#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "sender.h"
#include "varroa/base/file.h"

#define ZSTD_LEVEL 1

struct VrUploadPacker {
    const char *directory;
    VrUploadHash *hash;
    struct archive *archive; /* NULL if it writes nothing */
    ZSTD_CCtx *zstd;
    int fd;
    int64_t written;
    GError *write_error;
};

static bool compress(VrUploadPacker *packer, const void *bytes, size_t length, ZSTD_EndDirective directive,
                     GError **error)
{
    char block[VR_UPLOAD_BLOCK_BYTES];
    ZSTD_inBuffer in = {bytes, length};
    for (size_t unflushed = 1; directive == ZSTD_e_end ? unflushed > 0 : in.pos < in.size;) {
        ZSTD_outBuffer out = {block, sizeof block};
        unflushed = ZSTD_compressStream2(packer->zstd, &out, &in, directive);
        if (ZSTD_isError(unflushed))
            return vr_fail(error, VR_ERROR_FAILED, "cannot compress: %s", ZSTD_getErrorName(unflushed));
        packer->written += (int64_t)out.pos;
        if (packer->written > VR_UPLOAD_MAX_BYTES)
            return vr_fail(error, VR_ERROR_TOO_LARGE,
                           "the upload is larger than the limit of %d GiB; list what the build does not need "
                           "in .gitignore",
                           (int)(VR_UPLOAD_MAX_BYTES >> 30));
        if (!vr_write_all(packer->fd, block, out.pos))
            return vr_fail_errno(error, "cannot write the archive");
    }
    return true;
}

static la_ssize_t write_block(struct archive *archive, void *data, const void *bytes, size_t length)
{
    VrUploadPacker *packer = data;
    if (packer->write_error || packer->fd < 0 ||
        !compress(packer, bytes, length, ZSTD_e_continue, &packer->write_error))
        return -1;
    return (la_ssize_t)length;
}

static bool check(const VrUploadPacker *packer, la_ssize_t status, GError **error)
{
    if (packer->write_error)
        return vr_fail(error, packer->write_error->code, "%s", packer->write_error->message);
    return status >= ARCHIVE_OK || vr_fail(error, VR_ERROR_FAILED, "cannot write the archive: %s",
                                           archive_error_string(packer->archive) ?: "libarchive failed");
}

VrUploadPacker *vr_upload_packer_new(const char *directory, int file)
{
    VrUploadPacker *packer = g_new(VrUploadPacker, 1);
    *packer = (VrUploadPacker){.directory = directory, .hash = vr_upload_hash_new(), .fd = file};
    if (file < 0)
        return packer;
    packer->zstd = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_compressionLevel, ZSTD_LEVEL);
    packer->archive = archive_write_new();
    /* GNU's format takes names as bytes; pax would convert them by the locale. */
    archive_write_set_format_gnutar(packer->archive);
    archive_write_set_bytes_per_block(packer->archive, 0);
    archive_write_open(packer->archive, packer, NULL, write_block, NULL);
    return packer;
}

void vr_upload_packer_free(VrUploadPacker *packer)
{
    /* Closing would pad an unfinished file to its full size, so writes must fail from here on. */
    packer->fd = -1;
    archive_write_free(packer->archive);
    ZSTD_freeCCtx(packer->zstd);
    EVP_MD_CTX_free(packer->hash);
    g_clear_error(&packer->write_error);
    g_free(packer);
}

static bool add_header(VrUploadPacker *packer, const VrUploadEntry *entry, const char *target,
                       const char *twin, GError **error)
{
    if (!packer->archive)
        return true;
    struct archive_entry *header = archive_entry_new();
    archive_entry_copy_pathname(header, entry->path);
    archive_entry_set_mode(header, entry->mode);
    archive_entry_set_mtime(header, entry->mtime, 0);
    archive_entry_set_size(header, S_ISREG(entry->mode) && !twin ? entry->size : 0);
    if (target)
        archive_entry_copy_symlink(header, target);
    if (twin)
        archive_entry_copy_hardlink(header, twin);
    int status = archive_write_header(packer->archive, header);
    archive_entry_free(header);
    return check(packer, status, error);
}

static bool add_link(VrUploadPacker *packer, VrUploadEntry *entry, const char *file, GError **error)
{
    g_autofree char *target = g_file_read_link(file, NULL);
    if (!target)
        return vr_fail_errno(error, "cannot read %s", file);
    EVP_DigestUpdate(packer->hash, target, strlen(target));
    return add_header(packer, entry, target, NULL, error);
}

static bool add_file(VrUploadPacker *packer, const VrUploadEntry *entry, const char *file, GError **error)
{
    g_auto(VrFd) fd = open(file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return vr_fail_errno(error, "cannot read %s", file);
    if (!add_header(packer, entry, NULL, NULL, error))
        return false;
    char block[VR_UPLOAD_BLOCK_BYTES];
    for (int64_t left = entry->size; left > 0;) {
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, block, (size_t)MIN((int64_t)sizeof block, left)));
        if (count < 0)
            return vr_fail_errno(error, "cannot read %s", file);
        if (count == 0)
            return vr_upload_refuse(entry->path, "ended early; was it being written?", error);
        EVP_DigestUpdate(packer->hash, block, (size_t)count);
        if (packer->archive &&
            !check(packer, archive_write_data(packer->archive, block, (size_t)count), error))
            return false;
        left -= count;
    }
    return true;
}

bool vr_upload_packer_add(VrUploadPacker *packer, VrUploadEntry *entry, const char *twin, GError **error)
{
    if (twin || !(S_ISREG(entry->mode) || S_ISLNK(entry->mode)))
        return add_header(packer, entry, NULL, twin, error);
    g_autofree char *file = g_build_filename(packer->directory, entry->path, NULL);
    if (S_ISLNK(entry->mode) ? !add_link(packer, entry, file, error) : !add_file(packer, entry, file, error))
        return false;
    vr_upload_hash_finish(packer->hash, entry->id);
    return true;
}

bool vr_upload_packer_finish(VrUploadPacker *packer, GError **error)
{
    return check(packer, archive_write_close(packer->archive), error) &&
           compress(packer, NULL, 0, ZSTD_e_end, error);
}
