/* export.h: carrying objects to another installation. No manifest can set a status, so the part of one that
 * must not be made anew, such as a runner's token, travels in an annotation that is read once and removed. */
#pragma once

#include "varroa/model/kind.h"

#define VR_EXPORTED_STATUS VR_GROUP "/exported-status"
/* A label that keeps a Secret, such as a role's token, out of the cache, the API and so any export. */
#define VR_INTERNAL VR_GROUP "/internal"

/* A manifest of @object, without what its server added. */
json_t *vr_export_manifest(const VrKind *kind, const json_t *object);
/* Removes the annotation from @object. Returns the sound parts of the status in it, or NULL. */
json_t *vr_export_take_status(const VrKind *kind, json_t *object);
/* Removes the annotation from a cluster's @object, and from the copy that "kubectl apply" keeps. */
void vr_export_erase_status(json_t *object);
/* The labels of a Namespace that is made for @team. */
json_t *vr_team_namespace_labels(const char *team);
