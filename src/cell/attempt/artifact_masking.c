/* Taking a run's secrets out of the --results files that it keeps. Tools copy their environment into those.
 */
#include <string.h>
#include <unistd.h>

#include "artifact_pack.h"

#define BLOCK_BYTES ((size_t)65536)

char *vr_pack_scrub(void *masker, const char *text)
{
    return vr_masker_scrub(masker, text);
}

/* A block at a time, for a file of any size. */
static bool has_secret(VrMasker *masker, const char *bytes, size_t length)
{
    g_autoptr(GByteArray) out = g_byte_array_new();
    size_t matched = 0;
    bool differs = false;
    for (size_t at = 0; at < length; at += BLOCK_BYTES) {
        vr_masker_feed(masker, bytes + at, MIN(BLOCK_BYTES, length - at), out);
        if (at + BLOCK_BYTES >= length)
            vr_masker_finish(masker, out);
        differs = differs || out->len > length - matched ||
                  (out->len > 0 && memcmp(out->data, bytes + matched, out->len) != 0);
        matched += out->len;
        g_byte_array_set_size(out, 0);
    }
    return differs || matched != length;
}

/* NULL if there is nothing to hide. */
static GBytes *masked_copy(VrMasker *masker, const char *bytes, size_t length)
{
    g_autoptr(GBytes) copy = NULL;
    if (has_secret(masker, bytes, length)) {
        GByteArray *out = g_byte_array_new();
        vr_masker_feed(masker, bytes, length, out);
        vr_masker_finish(masker, out);
        copy = g_byte_array_free_to_bytes(out);
        bytes = g_bytes_get_data(copy, &length);
    }
    char *decoded = vr_report_scrub_decoded(bytes, length, vr_pack_scrub, masker);
    return decoded ? g_bytes_new_take(decoded, strlen(decoded)) : g_steal_pointer(&copy);
}

static bool write_at(VrArtifactPack *pack, int64_t offset, const void *bytes, size_t length)
{
    return lseek(pack->file, offset, SEEK_SET) == offset && vr_pack_write(pack, bytes, length);
}

static bool erase(VrArtifactPack *pack, int64_t offset, size_t length)
{
    static const char zeroes[BLOCK_BYTES];
    for (size_t at = 0; at < length; at += BLOCK_BYTES) {
        if (!write_at(pack, offset + (int64_t)at, zeroes, MIN(BLOCK_BYTES, length - at)))
            return false;
    }
    return true;
}

/* Gives in @place the new "offset" and "size" of a @file that has a secret, or null if it cannot be kept.
 * False if the artifact pack cannot be written. */
static bool mask_file(VrArtifactPack *pack, const char *content, const json_t *file, json_t **place)
{
    int64_t offset = vr_json_int(file, "offset");
    size_t size = (size_t)vr_json_int(file, "size");
    if (size > VR_REPORT_MAX_FILE_BYTES) {
        *place = has_secret(pack->masker, content + offset, size) ? json_null() : NULL;
        return !*place || erase(pack, offset, size);
    }
    g_autoptr(GBytes) masked = masked_copy(pack->masker, content + offset, size);
    if (!masked)
        return true;
    size_t length = g_bytes_get_size(masked);
    int64_t at = length <= size ? offset : pack->length;
    if (!erase(pack, offset, size))
        return false;
    if (at + (int64_t)length > VR_PACK_MAX_BYTES) {
        *place = json_null();
        return true;
    }
    pack->length = MAX(pack->length, at + (int64_t)length);
    *place = json_pack("{sI sI}", "offset", (json_int_t)at, "size", (json_int_t)length);
    return write_at(pack, at, g_bytes_get_data(masked, NULL), length);
}

/* A file's several names share its bytes. An empty one has the offset of the next. */
static char *key_of(const json_t *file)
{
    return g_strdup_printf("%" G_GINT64_FORMAT "+%" G_GINT64_FORMAT, vr_json_int(file, "offset"),
                           vr_json_int(file, "size"));
}

static void update_index(VrArtifactPack *pack, const json_t *places)
{
    for (size_t i = json_array_size(pack->index); i-- > 0;) {
        json_t *file = json_array_get(pack->index, i);
        g_autofree char *key = key_of(file);
        json_t *place = json_object_get(places, key);
        if (json_is_object(place))
            json_object_update(file, place);
        if (!json_is_null(place))
            continue;
        vr_pack_miss(pack, vr_json_text(file, "path"), "holds a secret, and is too large to be masked");
        json_array_remove(pack->index, i);
    }
}

void vr_pack_mask_reports(VrArtifactPack *pack, const char *content)
{
    if (vr_masker_is_empty(pack->masker))
        return;
    json_auto_t *places = json_object();
    for (size_t i = 0; i < json_array_size(pack->index) && !pack->cancelled; i++) {
        const json_t *file = json_array_get(pack->index, i);
        g_autofree char *key = key_of(file);
        if (!json_is_true(json_object_get(pack->wanted, vr_json_text(file, "path"))) ||
            json_object_get(places, key))
            continue;
        json_t *place = NULL;
        bool is_written = mask_file(pack, content, file, &place);
        json_object_set_new(places, key, place ?: json_false());
        if (!is_written) {
            /* If there is never room, no file is kept, since the secret may still be there. */
            json_array_clear(pack->index);
            pack->length = 0;
        }
    }
    update_index(pack, places);
}
