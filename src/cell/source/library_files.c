#include "library_files.h"

#include "varroa/base/file.h"
#include "varroa/base/http_server.h"
#include "varroa/checkout/tree.h"
#include "varroa/model/library.h"

static char *folder_path(const char *top, const char *name)
{
    return g_strconcat(top ?: "", top ? "/" : "", name, "/", NULL);
}

static json_t *read_folder(int tree, const char *top, const char *name, GError **error)
{
    g_autofree char *path = folder_path(top, name);
    return vr_tree_read_below(tree, path, VR_LIBRARY_MAX_FOLDER, error);
}

static bool add_sources(json_t *library, int tree, const char *top, const char *name, GError **error)
{
    json_auto_t *files = read_folder(tree, top, name, error);
    json_t *folder = files ? vr_library_decode(name, files, error) : NULL;
    return folder && json_object_set_new(library, name, folder) == 0;
}

json_t *vr_library_read_packed(int tree, const char *top, GError **error)
{
    json_auto_t *library = json_pack("{so*}", "resources", read_folder(tree, top, "resources", error));
    if (!json_object_size(library) || !add_sources(library, tree, top, "vars", error) ||
        !add_sources(library, tree, top, "src", error))
        return NULL;
    return vr_library_pack(library);
}

json_t *vr_library_check_out(const VrCheckout *given, const char *top, GError **error)
{
    g_autofree char *vars = folder_path(top, "vars"), *src = folder_path(top, "src");
    VrCheckout checkout = *given;
    checkout.paths = (const char *const[]){vars, src, NULL};
    json_auto_t *found = NULL;
    g_autoptr(VrSnapshot) snapshot = vr_checkout(&checkout, &found, error);
    g_auto(VrFd) tree = snapshot ? vr_file_scratch(checkout.scratch_directory, error) : -1;
    if (tree < 0 || !vr_snapshot_pack(&checkout, snapshot, tree, error))
        return NULL;
    json_auto_t *library = json_pack("{ss}", "commit", vr_json_text(json_array_get(found, 0), "commit"));
    if (!add_sources(library, tree, top, "vars", error) || !add_sources(library, tree, top, "src", error))
        return NULL;
    if (json_dumpb(library, NULL, 0, JSON_COMPACT) < VR_REQUEST_MAX_BODY)
        return json_incref(library);
    vr_fail(error, VR_ERROR_TOO_LARGE, "it is larger than %zu MiB; clone it, and use --library NAME=DIR",
            VR_REQUEST_MAX_BODY >> 20);
    return NULL;
}
