/* jenkins_private.h: what the files of this layer share. */
#pragma once

#include "varroa/base/http_client.h"
#include "varroa/jenkins/render.h"

/* bundle.c. Configuration as Code reads a key in any letter case, so these do too. */
const char *vr_casc_key(const json_t *map, const char *name);
json_t *vr_casc_at(const json_t *map, const char *path);
const char *vr_casc_text(const json_t *map, const char *path); /* NULL if absent or empty */
/* Maps are merged and lists joined. Two different values for one scalar are an error. Copies from @from. */
bool vr_casc_merge(json_t *into, const json_t *from, GError **error);

/* render.c. A node's description says that it is Varroa's, and carries its two digests, so that what a
 * controller lists is enough to tell what must change there. */
#define VR_PAUSED_LABEL "varroa-paused"
char *vr_node_description(const json_t *node);
bool vr_description_is_ours(const char *description);
bool vr_description_has_machine(const char *description, const json_t *node);

/* scripts.c. Each prints its marker last, and only if all went well. */
#define VR_FENCE_MARKER "varroa-fence 1 installed"
#define VR_FOLDER_MARKER "varroa-folder ready"
const char *vr_fence_script(void);
char *vr_folder_script(const char *team, const json_t *folder);

/* client.c. It blocks. An error is VR_ERROR_UNAUTHORIZED for a login or a permission, VR_ERROR_NOT_FOUND for
 * a 404, VR_ERROR_INVALID if the controller refused what it was sent, and otherwise VR_ERROR_UNAVAILABLE. */
typedef struct VrJenkins VrJenkins;

/* @stopped is as in VrFetchSpec. */
VrJenkins *vr_jenkins_new(const json_t *connection, const int *stopped, GError **error);
void vr_jenkins_free(VrJenkins *jenkins);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrJenkins, vr_jenkins_free)

/* Of an api/json @path. @session, unless NULL, gets the id that lasts until the controller rolls. */
json_t *vr_jenkins_get(VrJenkins *jenkins, const char *path, char **session, GError **error);
bool vr_jenkins_post(VrJenkins *jenkins, const char *path, GError **error);
/* Jenkins answers 200 for a script that throws, so success is a line that reads @marker. */
bool vr_jenkins_run(VrJenkins *jenkins, const char *script, const char *marker, GError **error);
bool vr_jenkins_configure(VrJenkins *jenkins, const json_t *document, GError **error);

/* builds.c */
/* Appends {"node", "path", "url"} for each build on @computer. */
void vr_builds_on(const json_t *computer, json_t *builds);
/* Stops the builds of @watched that should be, and puts in @ended those that have. @seen are known to run. */
bool vr_builds_follow(VrJenkins *jenkins, const json_t *watched, const json_t *seen, json_t *ended,
                      GError **error);
/* One that is gone, or will not stop, is no error. */
bool vr_build_stop(VrJenkins *jenkins, const char *path, GError **error);
