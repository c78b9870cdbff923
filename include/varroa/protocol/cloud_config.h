/* cloud_config.h: a Cloud as the operator tells it to one cell, in the feed's "cloud/" entries. It owns its
 * fields. */
#pragma once

#include "varroa/model/cloud_type.h"

typedef struct {
    GStrv labels;      /* as rendered for the team, which its nodes there have */
    int64_t placement; /* the generation of the team's placement on this cell */
} VrCloudTeam;

typedef struct {
    const VrCloudType *type;
    char *name;
    json_t *settings;   /* the type's own, from the Cloud's spec */
    char *runner;       /* the node whose link the cell goes through, or NULL */
    json_t *credential; /* as the type read it, or NULL */
    char *revision;     /* changes when a cell must connect afresh */
    char *location;     /* changes when it is another engine or cluster, though not with a new login */

    /* Of this cell's teams only. */
    GHashTable *teams;     /* VrCloudTeam, by uid */
    GPtrArray *namespaces; /* without repeats; empty unless the type has them */
} VrCloudConfig;

/* With the name, the type and the settings of a Cloud, and no teams. */
VrCloudConfig *vr_cloud_config_new(const char *name, const json_t *spec);
/* For another cell: all of it but the teams and their namespaces. */
VrCloudConfig *vr_cloud_config_without_teams(const VrCloudConfig *config);
/* Wipes the credential, unless something else references that. Accepts NULL. */
void vr_cloud_config_free(VrCloudConfig *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrCloudConfig, vr_cloud_config_free)

/* Copies its arguments. @namespace is left out unless the type has them. */
void vr_cloud_config_add_team(VrCloudConfig *config, const char *uid, const char *const *labels,
                              int64_t placement, const char *namespace);
/* NULL if the cloud does not list it. */
const VrCloudTeam *vr_cloud_config_team(const VrCloudConfig *config, const char *uid);

/* What the revision of the Cloud @uid is derived from. It holds the credential, so use vr_secret_free(). */
char *vr_cloud_config_revision_text(const VrCloudConfig *config, const char *uid);

json_t *vr_cloud_config_to_json(const VrCloudConfig *config);
/* Ignores unknown fields. A missing one that is required, or an unknown type, sets VR_ERROR_INVALID. */
VrCloudConfig *vr_cloud_config_from_json(const json_t *entry, GError **error);
