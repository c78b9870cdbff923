#include "varroa/model/workspace.h"

#include <string.h>

#include "varroa/base/text.h"

static bool is_plain(const char *name)
{
    return g_ascii_isalnum(*name) && !name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-@")];
}

static bool is_workspace(const char *name)
{
    if (g_str_has_prefix(name, VR_STORE_PREFIX))
        return is_plain(name + strlen(VR_STORE_PREFIX));
    return is_plain(g_str_has_prefix(name, "_/") ? name + strlen("_/") : name);
}

char *vr_workspace_at(const char *node, const char *path)
{
    g_autofree char *slashed = g_strdelimit(g_strdup(path), "\\", '/');
    g_autofree char *above = g_strconcat("/jobs/", node, "/", NULL);
    char *name = strstr(slashed, above);
    if (!name)
        return NULL;
    name += strlen(above);
    *strchrnul(g_str_has_prefix(name, "_/") ? name + strlen("_/") : name, '/') = '\0';
    return is_workspace(name) ? g_strdup(name) : NULL;
}

char *vr_workspace_job(const char *name)
{
    return g_strndup(name, strcspn(name, "@"));
}

static void take_line(VrWorkspaceList *list, const char *line)
{
    g_auto(GStrv) words = g_strsplit(line, " ", 3);
    guint count = g_strv_length(words);
    if (count == 1 && g_str_has_prefix(line, "./") && is_workspace(line + strlen("./")))
        g_ptr_array_add(list->names, g_strdup(line + strlen("./")));
    else if (count == 2 && vr_str_equal(words[0], "unused") && g_str_has_prefix(words[1], "./"))
        g_hash_table_add(list->unused, g_strdup(words[1] + strlen("./")));
    else if (count == 3 && vr_str_equal(words[0], "owner") && is_plain(words[1]) && is_plain(words[2]))
        g_hash_table_insert(list->owners, g_strdup(words[1]), g_strdup(words[2]));
    else if (vr_str_equal(line, "trash"))
        list->has_trash = true;
}

VrWorkspaceList *vr_workspace_list_parse(const char *text)
{
    VrWorkspaceList *list = g_new(VrWorkspaceList, 1);
    *list = (VrWorkspaceList){.names = g_ptr_array_new_with_free_func(g_free),
                              .unused = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                              .owners = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    /* The last is empty, or was cut short. */
    for (char **line = lines; *line && line[1]; line++)
        take_line(list, *line);
    return list;
}

void vr_workspace_list_free(VrWorkspaceList *list)
{
    g_ptr_array_unref(list->names);
    g_hash_table_unref(list->unused);
    g_hash_table_unref(list->owners);
    g_free(list);
}
