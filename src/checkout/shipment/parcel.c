#include "varroa/checkout/parcel.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>

#include "varroa/base/file.h"

#define BLOCK_BYTES 512
#define TRAILER_BYTES ((size_t)2 * BLOCK_BYTES)

/* Bytes in memory, and then a part of a file. */
typedef struct {
    GByteArray *bytes;
    char *path;
    int64_t offset, length;
} Span;

struct VrParcel {
    GQueue spans;
    int64_t size;
};

static Span *add_span(VrParcel *parcel)
{
    Span *span = g_new0(Span, 1);
    span->bytes = g_byte_array_new();
    g_queue_push_tail(&parcel->spans, span);
    return span;
}

static void span_free(void *data)
{
    g_autofree Span *span = data;
    g_byte_array_unref(span->bytes);
    g_free(span->path);
}

VrParcel *vr_parcel_new(void)
{
    VrParcel *parcel = g_new0(VrParcel, 1);
    add_span(parcel);
    return parcel;
}

void vr_parcel_free(VrParcel *parcel)
{
    g_queue_clear_full(&parcel->spans, span_free);
    g_free(parcel);
}

static void append(VrParcel *parcel, const void *bytes, size_t length)
{
    g_byte_array_append(((Span *)parcel->spans.tail->data)->bytes, bytes, (guint)length);
    parcel->size += (int64_t)length;
}

static const char zeros[TRAILER_BYTES];

static void pad(VrParcel *parcel)
{
    append(parcel, zeros, (size_t)(-parcel->size & (BLOCK_BYTES - 1)));
}

/* Once there is no @parcel, it fails, so that libarchive does not pad out the member. */
static la_ssize_t take_header(struct archive *tar, void *data, const void *bytes, size_t length)
{
    VrParcel **parcel = data;
    if (*parcel)
        append(*parcel, bytes, length);
    return *parcel ? (la_ssize_t)length : -1;
}

static void add_header(VrParcel *parcel, const char *name, unsigned mode, int64_t size)
{
    struct archive *tar = archive_write_new();
    struct archive_entry *entry = archive_entry_new();
    archive_write_set_format_gnutar(tar);
    archive_write_set_bytes_per_block(tar, 0);
    archive_write_open(tar, &parcel, NULL, take_header, NULL);
    archive_entry_copy_pathname(entry, name);
    archive_entry_set_mode(entry, mode);
    archive_entry_set_size(entry, size);
    archive_entry_set_mtime(entry, VR_PARCEL_TIME, 0);
    archive_write_header(tar, entry);
    parcel = NULL;
    archive_entry_free(entry);
    archive_write_free(tar);
}

void vr_parcel_add_directory(VrParcel *parcel, const char *name)
{
    add_header(parcel, name, AE_IFDIR | 0755, 0);
}

void vr_parcel_add_bytes(VrParcel *parcel, const char *name, const void *bytes, size_t length)
{
    add_header(parcel, name, AE_IFREG | 0644, (int64_t)length);
    append(parcel, bytes, length);
    pad(parcel);
}

void vr_parcel_add_file(VrParcel *parcel, const char *name, const char *path, int64_t offset, int64_t length)
{
    add_header(parcel, name, AE_IFREG | 0444, length);
    Span *span = parcel->spans.tail->data;
    *span = (Span){span->bytes, g_strdup(path), offset, length};
    parcel->size += length;
    add_span(parcel);
    pad(parcel);
}

void vr_parcel_close(VrParcel *parcel)
{
    vr_parcel_add_bytes(parcel, "end", zeros, TRAILER_BYTES);
    append(parcel, zeros, TRAILER_BYTES);
}

int64_t vr_parcel_size(const VrParcel *parcel)
{
    return parcel->size;
}

GBytes *vr_parcel_read(VrParcel *parcel, size_t length)
{
    Span *span = g_queue_peek_head(&parcel->spans);
    while (span->bytes->len == 0 && span->length == 0) {
        span_free(g_queue_pop_head(&parcel->spans));
        span = g_queue_peek_head(&parcel->spans);
    }
    if (span->bytes->len > 0) {
        size_t count;
        guint8 *bytes = g_byte_array_steal(span->bytes, &count);
        return g_bytes_new_take(bytes, count);
    }
    g_auto(VrFd) file = open(span->path, O_RDONLY | O_CLOEXEC);
    GBytes *bytes = file < 0 ? NULL : vr_file_read_at(file, span->offset, MIN(length, (size_t)span->length));
    int64_t count = bytes ? (int64_t)g_bytes_get_size(bytes) : 0;
    span->offset += count;
    span->length -= count;
    return bytes;
}
