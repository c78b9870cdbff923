#include "varroa/model/library.h"

#include <string.h>
#include <zstd.h>

#include "varroa/base/crypto.h"
#include "varroa/base/text.h"
#include "varroa/model/run.h"

#define SUFFIX ".groovy"
#define MAX_UNPACKED (8 * VR_LIBRARY_MAX_FOLDER)

char *vr_library_object_name(const char *identifier)
{
    char *name = g_ascii_strdown(identifier, (gssize)strcspn(identifier, "@"));
    return g_strdelimit(g_strstrip(name), "_ ", '-');
}

bool vr_libraries_have(const json_t *libraries, const char *identifier)
{
    g_autofree char *wanted = vr_library_object_name(identifier);
    const char *name;
    const json_t *library;
    json_object_foreach ((json_t *)libraries, name, library) {
        g_autofree char *given = vr_library_object_name(name);
        if (vr_str_equal(given, wanted))
            return true;
    }
    return false;
}

bool vr_library_is_source(const char *path)
{
    return g_str_has_suffix(path, SUFFIX) && g_utf8_validate(path, -1, NULL);
}

void vr_library_add_source(json_t *folder, const char *path, GBytes *content)
{
    g_autofree char *text = vr_script_decode(content, NULL);
    json_object_setn_new(folder, path, strlen(path) - strlen(SUFFIX), text ? json_string(text) : json_null());
}

json_t *vr_library_decode(const char *folder_name, json_t *files, GError **error)
{
    json_auto_t *folder = json_object();
    const char *path;
    json_t *encoded;
    json_object_foreach (files, path, encoded) {
        if (!vr_library_is_source(path))
            continue;
        g_autoptr(GBytes) content =
            json_is_string(encoded) ? vr_base64_decode(json_string_value(encoded)) : NULL;
        if (!content) {
            vr_fail(error, VR_ERROR_TOO_LARGE, "its %s folder is larger than the limit of %zu MiB",
                    folder_name, VR_LIBRARY_MAX_FOLDER >> 20);
            return NULL;
        }
        vr_library_add_source(folder, path, content);
    }
    return json_incref(folder);
}

/* Each file is three fields that end in NUL: its folder, its path, and "+" before its text or else nothing.
 */
json_t *vr_library_pack(const json_t *library)
{
    g_autoptr(GString) plain = g_string_new(NULL);
    const char *name, *path;
    json_t *folder, *text;
    json_object_foreach ((json_t *)library, name, folder) {
        json_object_foreach (folder, path, text) {
            g_string_append_len(plain, name, (gssize)strlen(name) + 1);
            g_string_append_len(plain, path, (gssize)strlen(path) + 1);
            g_string_append(plain, json_is_string(text) ? "+" : "");
            g_string_append_len(plain, json_string_value(text) ?: "", (gssize)json_string_length(text) + 1);
        }
    }
    size_t room = ZSTD_compressBound(plain->len);
    g_autofree guchar *compressed = g_malloc(room);
    size_t size = ZSTD_compress(compressed, room, plain->str, plain->len, ZSTD_CLEVEL_DEFAULT);
    g_autofree char *encoded = g_base64_encode(compressed, ZSTD_isError(size) ? 0 : size);
    return json_string_nocheck(encoded);
}

static const char *next_field(const char **at, const char *end)
{
    const char *field = *at, *stop = memchr(field, '\0', end - field);
    *at = stop ? stop + 1 : end;
    return stop ? field : NULL;
}

bool vr_library_unpack(const json_t *packed, json_t *library)
{
    g_autoptr(GBytes) compressed = vr_base64_decode(json_string_value(packed) ?: "");
    if (!compressed)
        return false;
    const void *bytes = g_bytes_get_data(compressed, NULL);
    unsigned long long size = ZSTD_getFrameContentSize(bytes, g_bytes_get_size(compressed));
    g_autofree char *plain = size <= MAX_UNPACKED ? g_malloc(size + 1) : NULL;
    if (!plain || ZSTD_decompress(plain, size, bytes, g_bytes_get_size(compressed)) != size)
        return false;
    for (const char *at = plain, *end = plain + size; at < end;) {
        const char *name = next_field(&at, end), *path = next_field(&at, end), *text = next_field(&at, end);
        if (!name || !path || !text)
            return false;
        if (!json_object_get(library, name))
            json_object_set_new(library, name, json_object());
        json_object_set_new(json_object_get(library, name), path,
                            *text ? json_string_nocheck(text + 1) : json_null());
    }
    return true;
}
