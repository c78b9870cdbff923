/* workspace.h: the directories that jobs keep on a runner, below <remoteFS>/jobs/<node>. One's name is "JOB"
 * for an ad-hoc job or "_/JOB" for a Pipeline's, and may go on with "@" and more, as "JOB@2" does.
 * A store lies among them, and is listed and swept as one. */
#pragma once

#include "varroa/base/json.h"

/* How a store's name starts, which no job's can. */
#define VR_STORE_PREFIX "_store."
/* Added to a workspace's name, for the directory of what is known about it. That goes with the workspace. */
#define VR_RECORDS_SUFFIX "@records"

/* The name of the workspace that the absolute @path is or is in, if that is one of @node's. Caller frees. */
char *vr_workspace_at(const char *node, const char *path);
/* Its @name without any "@", which is the "workspace" of its job. Caller frees. */
char *vr_workspace_job(const char *name);

/* What a runner has. Every name in it is safe to make a path of. */
typedef struct {
    GPtrArray *names;   /* its own workspaces, the longest unused first */
    GHashTable *unused; /* those of them that are past the time that it was asked about */
    GHashTable *owners; /* the stamp of each node's directory there that has one */
    bool has_trash;     /* a removal was left unfinished */
} VrWorkspaceList;

/* Reads the output of vr_machine_list_workspaces(), and passes over any line that it does not understand. */
VrWorkspaceList *vr_workspace_list_parse(const char *text);
void vr_workspace_list_free(VrWorkspaceList *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrWorkspaceList, vr_workspace_list_free)
