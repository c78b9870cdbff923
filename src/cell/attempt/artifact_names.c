#include "artifact_names.h"

#include <string.h>

#include "varroa/base/text.h"

/* The number goes in front of the file's own name, whose extension says how it is shown. */
static char *numbered(const char *path, unsigned number)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    return g_strdup_printf("%.*s%u-%s", (int)(name - path), path, number, name);
}

void vr_artifact_names_mask(json_t *index, VrMasks *masks, const json_t *earlier)
{
    g_autoptr(VrMasker) masker = vr_masker_new(masks);
    if (vr_masker_is_empty(masker))
        return;
    json_auto_t *taken = json_object();
    size_t position;
    json_t *file;
    json_array_foreach (index, position, file)
        json_object_set(taken, vr_json_text(file, "path"), json_true());
    unsigned number = 1;
    json_array_foreach (index, position, file) {
        g_autofree char *masked = vr_masker_scrub(masker, vr_json_text(file, "path"));
        if (vr_str_equal(masked, vr_json_text(file, "path")))
            continue;
        /* A binary secret may be part of a character. */
        g_autofree char *text = g_utf8_make_valid(masked, -1), *path = g_strdup(text);
        while (json_object_get(taken, path) || json_object_get(earlier, path)) {
            g_free(path);
            path = numbered(text, ++number);
        }
        json_object_set(taken, path, json_true());
        vr_json_put_str(file, "path", path);
    }
}
