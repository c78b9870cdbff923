#include <archive.h>
#include <archive_entry.h>
#include <string.h>
#include <unistd.h>

#include "tree_writer.h"
#include "varroa/base/text.h"

typedef struct {
    struct archive *archive;
    int fd;
    off_t offset; /* our own, since several runs may share the descriptor */
    const atomic_bool *cancelled;
    GError *error;
    char block[65536];
} Reader;

static la_ssize_t read_block(struct archive *archive, void *data, const void **block)
{
    Reader *reader = data;
    *block = reader->block;
    if (reader->error || !vr_check_not_cancelled(reader->cancelled, &reader->error))
        return -1;
    /* What libarchive skips is never counted by the writer. Headers may take as much as content. */
    if (reader->offset > VR_UPLOAD_MAX_BYTES || archive_filter_bytes(archive, 0) > 2 * VR_TREE_MAX_BYTES) {
        vr_fail(&reader->error, VR_ERROR_TOO_LARGE,
                "the upload is larger than the limit of %d GiB, or %d GiB unpacked",
                (int)(VR_UPLOAD_MAX_BYTES >> 30), (int)(VR_TREE_MAX_BYTES >> 30));
        return -1;
    }
    ssize_t count =
        TEMP_FAILURE_RETRY(pread(reader->fd, reader->block, sizeof reader->block, reader->offset));
    if (count < 0)
        vr_fail_errno(&reader->error, "cannot read the upload");
    else
        reader->offset += count;
    return count;
}

static bool unreadable(const Reader *reader, GError **error)
{
    if (reader->error)
        return vr_fail(error, reader->error->code, "%s", reader->error->message);
    g_autofree char *why = vr_text_printable(archive_error_string(reader->archive) ?: "", -1, 200);
    return vr_fail(error, VR_ERROR_INVALID, "the upload is not a whole gzipped tar%s%s", *why ? ": " : "",
                   why);
}

static ssize_t read_content(void *source, void *buffer, size_t length, GError **error)
{
    Reader *reader = source;
    ssize_t count = archive_read_data(reader->archive, buffer, length);
    if (count < 0)
        unreadable(reader, error);
    return count;
}

static bool copy_entry(Reader *reader, struct archive_entry *header, VrTreeWriter *writer, GError **error)
{
    const char *name = archive_entry_pathname(header) ?: "";
    while (g_str_has_prefix(name, "./"))
        name += 2;
    g_autofree char *path = g_strndup(name, strlen(name) - g_str_has_suffix(name, "/"));
    if (archive_entry_hardlink(header)) {
        g_autofree char *shown = vr_text_printable(path, -1, 200);
        return vr_fail(error, VR_ERROR_INVALID,
                       "\"%s\" is a hard link; pack the upload with tar --hard-dereference", shown);
    }
    if (S_ISDIR(archive_entry_mode(header)) && (!*name || vr_str_equal(name, ".")))
        return true;
    return vr_tree_writer_add(writer,
                              &(VrTreeEntry){.path = path,
                                             .mode = archive_entry_mode(header),
                                             .size = archive_entry_size(header),
                                             .mtime = archive_entry_mtime(header),
                                             .target = archive_entry_symlink(header),
                                             .read = read_content,
                                             .source = reader},
                              error);
}

static bool copy_entries(Reader *reader, VrTreeWriter *writer, GError **error)
{
    /* Exactly one gzip: each further layer could multiply the work by a thousand. */
    if (archive_read_open(reader->archive, reader, NULL, read_block, NULL) != ARCHIVE_OK ||
        archive_filter_count(reader->archive) != 2)
        return unreadable(reader, error);
    for (;;) {
        struct archive_entry *header;
        int status = archive_read_next_header(reader->archive, &header);
        if (status == ARCHIVE_EOF)
            return vr_tree_writer_finish(writer, error);
        /* A pax name outside ASCII gives a warning in the C locale, and keeps its bytes. */
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return unreadable(reader, error);
        if (!copy_entry(reader, header, writer, error))
            return false;
    }
}

bool vr_upload_to_tree(int upload, int tree, const atomic_bool *cancelled, GError **error)
{
    g_autoptr(VrTreeWriter) writer = vr_tree_writer_new(tree, false, cancelled);
    Reader reader = {.archive = archive_read_new(), .fd = upload, .cancelled = cancelled};
    archive_read_support_filter_gzip(reader.archive);
    archive_read_support_format_tar(reader.archive);
    bool copied = copy_entries(&reader, writer, error);
    archive_read_free(reader.archive);
    g_clear_error(&reader.error);
    return copied;
}
