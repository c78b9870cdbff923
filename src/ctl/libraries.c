#include "libraries.h"

#include <string.h>
#include <sys/stat.h>

#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/model/library.h"
#include "varroa/model/pipeline.h"

#define MAX_DEPTH 64

typedef struct {
    const char *top;
    json_t *sources;
    size_t size;
} Folder;

static bool read_below(Folder *folder, const char *below, unsigned depth, GError **error);

/* A run reads only regular files too, and follows no link. */
static bool read_entry(Folder *folder, const char *below, unsigned depth, GError **error)
{
    g_autofree char *path = g_build_filename(folder->top, below, NULL);
    struct stat status;
    if (lstat(path, &status) != 0)
        return vr_fail_errno(error, "cannot read %s", path);
    if (S_ISDIR(status.st_mode))
        return read_below(folder, below, depth + 1, error);
    if (!S_ISREG(status.st_mode) || !vr_library_is_source(below))
        return true;
    folder->size += status.st_size;
    if (folder->size > VR_LIBRARY_MAX_FOLDER)
        return vr_fail(error, VR_ERROR_TOO_LARGE, "%s is larger than the limit of %zu MiB", folder->top,
                       VR_LIBRARY_MAX_FOLDER >> 20);
    g_autoptr(GBytes) content = vr_file_read(path, VR_LIBRARY_MAX_FOLDER, error);
    if (content)
        vr_library_add_source(folder->sources, below, content);
    return content != NULL;
}

static bool read_below(Folder *folder, const char *below, unsigned depth, GError **error)
{
    g_autofree char *path = g_build_filename(folder->top, below, NULL);
    if (depth > MAX_DEPTH)
        return vr_fail(error, VR_ERROR_INVALID, "%s is more than %d directories deep", path, MAX_DEPTH);
    g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
    if (!directory)
        return vr_fail_errno(error, "cannot read %s", path);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; (name = g_dir_read_name(directory));)
        g_ptr_array_add(names, g_build_filename(below, name, NULL));
    g_ptr_array_sort(names, vr_compare_strings);
    for (unsigned i = 0; i < names->len; i++)
        if (!read_entry(folder, names->pdata[i], depth, error))
            return false;
    return true;
}

json_t *vr_library_read(const char *directory, GError **error)
{
    static const char *const names[] = {"vars", "src"};
    json_auto_t *library = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *top = g_build_filename(directory, names[i], NULL);
        if (!g_file_test(top, G_FILE_TEST_IS_DIR))
            continue;
        Folder folder = {top, json_object()};
        json_object_set_new(library, names[i], folder.sources);
        if (!read_below(&folder, "", 0, error))
            return NULL;
    }
    if (json_object_size(library))
        return json_incref(library);
    vr_fail(error, VR_ERROR_INVALID, "%s has neither vars nor src; name the directory that holds them",
            directory);
    return NULL;
}

static bool fetch(VrSession *session, const char *identifier, json_t *libraries, GError **error)
{
    const char *tenant = vr_session_tenant(session, error), *mark = strchr(identifier, '@');
    if (!tenant || vr_libraries_have(libraries, identifier))
        return tenant != NULL;
    g_autofree char *name = vr_library_object_name(identifier),
                    *version = g_strstrip(g_strdup(mark ? mark + 1 : ""));
    g_autofree char *in_path = g_uri_escape_string(name, NULL, FALSE);
    g_autofree char *team = g_uri_escape_string(tenant, NULL, FALSE),
                    *ref = g_uri_escape_string(version, NULL, FALSE);
    g_autofree char *path = g_strdup_printf("/api/v1/libraries/%s/files?tenant=%s%s%s", in_path, team,
                                            *ref ? "&version=" : "", ref);
    json_t *library = vr_api_call(session->api, "GET", path, NULL, error);
    return library && json_object_set_new(libraries, name, library) == 0;
}

json_t *vr_offered_fetch(VrSession *session, GError **error)
{
    const char *tenant = vr_session_tenant(session, error);
    if (!tenant)
        return NULL;
    g_autofree char *team = g_uri_escape_string(tenant, NULL, FALSE);
    g_autofree char *path = g_strconcat("/api/v1/offered?tenant=", team, NULL);
    return vr_api_call(session->api, "GET", path, NULL, error);
}

json_t *vr_libraries_list(VrSession *session, GError **error)
{
    g_autofree char *namespace = NULL;
    if (!vr_session_namespace(session, &vr_kind_library, &namespace, error))
        return NULL;
    g_autofree char *path = vr_kind_path(&vr_kind_library, namespace, NULL);
    json_auto_t *list = vr_api_call(session->api, "GET", path, NULL, error);
    json_auto_t *offered = list ? vr_offered_fetch(session, error) : NULL;
    if (!offered)
        return NULL;
    json_t *defined = json_object(), *item;
    size_t index;
    json_array_foreach (json_object_get(list, "items"), index, item)
        json_object_set_new(defined, vr_json_text(item, "metadata.name"),
                            json_boolean(vr_json_bool(item, "spec.implicit")));
    json_array_foreach (json_object_get(offered, "items"), index, item) {
        if (vr_str_equal(vr_json_str(item, "kind"), "Library") && !vr_json_bool(item, "shadowed"))
            json_object_set_new(defined, vr_json_text(item, "name"),
                                json_boolean(vr_json_bool(item, "implicit")));
    }
    return defined;
}

bool vr_libraries_fetch(VrSession *session, const json_t *asked, json_t *libraries, GError **error)
{
    json_auto_t *defined = vr_libraries_list(session, error);
    if (!defined)
        return false;
    const char *name;
    const json_t *item;
    /* The step may bring a library of its own, with a retriever. */
    json_object_foreach ((json_t *)asked, name, item)
        if ((!json_is_null(item) || vr_libraries_have(defined, name)) &&
            !fetch(session, name, libraries, error))
            return false;
    json_object_foreach (defined, name, item)
        if (json_is_true(item) && !fetch(session, name, libraries, error))
            return false;
    return true;
}
