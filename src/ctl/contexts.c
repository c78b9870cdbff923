#include "contexts.h"

#include <string.h>

#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/base/yaml.h"

static char *config_path(void)
{
    const char *given = g_getenv("VARROACTL_CONFIG");
    return given && *given ? g_strdup(given)
                           : g_build_filename(g_get_user_config_dir(), "varroa", "varroactl.yaml", NULL);
}

json_t *vr_contexts_load(GError **error)
{
    g_autofree char *path = config_path();
    g_autoptr(GBytes) text = g_file_test(path, G_FILE_TEST_EXISTS)
                                 ? vr_file_read(path, VR_YAML_MAX_BYTES, error)
                                 : g_bytes_new("", 0);
    g_autoptr(GPtrArray) documents = text ? vr_yaml_parse(path, text, error) : NULL;
    if (!documents)
        return NULL;
    if (documents->len == 0)
        return json_pack("{s{}}", "contexts");
    json_t *config = ((VrDocument *)documents->pdata[0])->root;
    if (json_is_object(json_object_get(config, "contexts")))
        return json_incref(config);
    vr_fail(error, VR_ERROR_INVALID,
            "%s has no mapping \"contexts\"; remove the file, and run \"varroactl login\" again", path);
    return NULL;
}

bool vr_contexts_save(const json_t *config, GError **error)
{
    g_autofree char *path = config_path();
    g_autofree char *directory = g_path_get_dirname(path);
    char *text = vr_yaml_dump(config);
    bool saved = vr_directory_make(directory, error) && vr_file_write(path, text, strlen(text), 0600, error);
    vr_secret_free(text);
    return saved;
}

json_t *vr_contexts_find(const json_t *config, const char *name, GError **error)
{
    json_t *context = name ? json_object_get(json_object_get(config, "contexts"), name) : NULL;
    if (json_is_object(context))
        return context;
    if (name)
        vr_fail(error, VR_ERROR_NOT_FOUND,
                "there is no context \"%s\"; \"varroactl config get-contexts\" lists them", name);
    else
        vr_fail(error, VR_ERROR_NOT_FOUND, "there is no current context; run \"varroactl login\"");
    return NULL;
}
