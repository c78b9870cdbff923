/* A record is only a cache. It is replaced whole and carries a checksum, so it needs no lock and no sync. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cache.h"
#include "sender.h"
#include "varroa/base/clock.h"
#include "varroa/base/crypto.h"
#include "varroa/base/file.h"

#define PURPOSE "record"
#define KEEP_MS (7 * VR_DAY)

void vr_upload_record_keep(VrUploadRecord *record, guint count)
{
    g_ptr_array_set_size(record->ids, (gint)count);
    g_ptr_array_set_size(record->layers, (gint)count);
}

static bool decode(VrUploadRecord *record, GBytes *stored)
{
    gsize length;
    const guint8 *at = g_bytes_get_data(stored, &length), *end = at + length;
    record->files = vr_upload_index_decode(&at, end);
    while (record->files && at < end) {
        const guint8 *nul = memchr(at, '\0', (size_t)(end - at));
        if (!nul || record->layers->len == VR_UPLOAD_MAX_LAYERS)
            return false;
        g_ptr_array_add(record->ids, g_strdup((const char *)at));
        at = nul + 1;
        VrUploadIndex *layer = vr_upload_index_decode(&at, end);
        if (!layer)
            return false;
        g_ptr_array_add(record->layers, layer);
    }
    return true;
}

VrUploadRecord *vr_upload_record_load(const VrUploadSender *sender)
{
    g_autofree char *directory = g_canonicalize_filename(sender->directory, NULL);
    g_autofree char *key = g_strconcat(sender->destination, "\n", directory, NULL);
    g_autofree char *name = vr_sha256_hex(key);
    VrUploadRecord *record = g_new(VrUploadRecord, 1);
    *record = (VrUploadRecord){.directory = g_strdup(sender->record_directory),
                               .name = g_strdup(name),
                               .path = g_build_filename(sender->record_directory, name, NULL),
                               .ids = g_ptr_array_new_with_free_func(g_free),
                               .layers = g_ptr_array_new_with_free_func(vr_upload_index_free)};
    g_auto(VrFd) fd = open(record->path, O_RDONLY | O_CLOEXEC);
    g_autoptr(GBytes) stored = fd >= 0 ? vr_upload_trailer_read(fd, PURPOSE) : NULL;
    if (stored && !decode(record, stored))
        vr_upload_record_keep(record, 0);
    record->files = record->files ?: vr_upload_index_new();
    return record;
}

void vr_upload_record_save(const VrUploadRecord *record)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    vr_upload_index_encode(record->files, bytes);
    for (guint i = 0; i < record->layers->len; i++) {
        g_byte_array_append(bytes, record->ids->pdata[i], (guint)strlen(record->ids->pdata[i]) + 1);
        vr_upload_index_encode(record->layers->pdata[i], bytes);
    }
    g_autofree char *draft = g_strconcat(record->path, ".XXXXXX", NULL);
    g_auto(VrFd) fd =
        vr_directory_make(record->directory, NULL) ? g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, 0600) : -1;
    if (fd >= 0 && (!vr_upload_trailer_write(fd, PURPOSE, bytes) || rename(draft, record->path) < 0))
        unlink(draft);
    vr_upload_prune_files(record->directory, KEEP_MS);
}

void vr_upload_record_free(VrUploadRecord *record)
{
    vr_upload_index_free(record->files);
    g_ptr_array_unref(record->ids);
    g_ptr_array_unref(record->layers);
    g_free(record->directory);
    g_free(record->name);
    g_free(record->path);
    g_free(record);
}
