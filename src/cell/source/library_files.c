/* Reading a library's Groovy for the operator, which gives it to lint. */
#include "library_files.h"

#include "varroa/base/file.h"
#include "varroa/base/http_server.h"
#include "varroa/checkout/tree.h"
#include "varroa/model/library.h"

static bool add_folder(json_t *library, int tree, const char *name, const char *path, GError **error)
{
    json_auto_t *files = vr_tree_read_below(tree, path, VR_LIBRARY_MAX_FOLDER, error);
    json_t *folder = files ? vr_library_decode(name, files, error) : NULL;
    return folder && json_object_set_new(library, name, folder) == 0;
}

json_t *vr_library_check_out(const VrCheckout *given, const char *top, GError **error)
{
    g_autofree char *vars = g_strconcat(top ?: "", top ? "/" : "", "vars/", NULL);
    g_autofree char *src = g_strconcat(top ?: "", top ? "/" : "", "src/", NULL);
    VrCheckout checkout = *given;
    checkout.paths = (const char *const[]){vars, src, NULL};
    json_auto_t *found = NULL;
    g_autoptr(VrSnapshot) snapshot = vr_checkout(&checkout, &found, error);
    g_auto(VrFd) tree = snapshot ? vr_file_scratch(checkout.scratch_directory, error) : -1;
    if (tree < 0 || !vr_snapshot_pack(&checkout, snapshot, tree, error))
        return NULL;
    json_auto_t *library = json_pack("{ss}", "commit", vr_json_text(json_array_get(found, 0), "commit"));
    if (!add_folder(library, tree, "vars", vars, error) || !add_folder(library, tree, "src", src, error))
        return NULL;
    if (json_dumpb(library, NULL, 0, JSON_COMPACT) < VR_REQUEST_MAX_BODY)
        return json_incref(library);
    vr_fail(error, VR_ERROR_TOO_LARGE, "it is larger than %zu MiB; clone it, and use --library NAME=DIR",
            VR_REQUEST_MAX_BODY >> 20);
    return NULL;
}
