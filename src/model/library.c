#include "varroa/model/library.h"

#include <string.h>

#include "varroa/base/crypto.h"
#include "varroa/base/text.h"
#include "varroa/model/run.h"

#define SUFFIX ".groovy"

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
