/* Where a node keeps what outlives a workspace. */
#include "attempt_private.h"
#include "varroa/base/crypto.h"
#include "varroa/model/fence.h"
#include "varroa/model/workspace.h"

/* Returns @path, which may be NULL. */
static char *hold(VrNodeHandle *node_handle, char *path)
{
    if (path)
        g_hash_table_add(node_handle->stores, g_strdup(path));
    return path;
}

bool vr_node_handle_is_exposed(const VrNodeHandle *node_handle)
{
    return node_handle->assignment->is_protected && node_handle->node &&
           !vr_labels_are_protected((const char *const *)node_handle->node->config->labels);
}

char *vr_node_handle_store(VrNodeHandle *node_handle, const char *kind, const char *key)
{
    const VrAssignment *assignment = node_handle->assignment;
    if (vr_node_handle_is_exposed(node_handle))
        return NULL;
    const char *trust = assignment->is_protected ? "protected" : assignment->fork ?: "";
    g_autofree char *identity = g_strjoin("\n", assignment->team_uid, trust, key, NULL);
    g_autofree char *digest = vr_sha256_hex(identity);
    g_autofree char *name = g_strdup_printf(VR_STORE_PREFIX "%s.%.32s", kind, digest);
    return hold(node_handle, node_handle->node ? vr_workspaces_use(node_handle->node, name, NULL)
                                               : vr_store_sweep_use(node_handle, name));
}

char *vr_node_handle_records(VrNodeHandle *node_handle, const char *directory)
{
    g_autofree char *digest = vr_sha256_hex(directory);
    digest[24] = '\0';
    if (!node_handle->node)
        return g_build_filename(node_handle->root, "jobs", ".records", digest, NULL);
    g_autofree char *workspace = vr_workspaces_name_at(node_handle->node, directory);
    if (!workspace)
        return vr_node_handle_store(node_handle, "records", directory);
    g_autofree char *name = g_strconcat(workspace, VR_RECORDS_SUFFIX, NULL);
    return hold(node_handle, vr_workspaces_use(node_handle->node, name, digest));
}
