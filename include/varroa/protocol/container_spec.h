/* container_spec.h: what a run asks of a container or a pod, as the operator tells it to a cell. It owns its
 * fields, which do not change once it is shared. */
#pragma once

#include "varroa/model/cloud.h"

/* What decides whether a team may have the grant's image. */
typedef struct {
    bool is_known;      /* false with a pod, and if the run was refused before this was settled */
    bool is_guarded;    /* the team must show that it can pull it, even where it has been pulled already */
    bool has_own_login; /* as against the cloud's, or none */
    json_t *login;      /* the registry's {"username", "password"}, or NULL */
} VrImageAccess;

typedef struct {
    VrContainerGrant grant;
    char *namespace; /* if its type of cloud has them */

    /* The rest is left empty in a question about capacity. */
    char *run_id; /* its attempt's */
    char *team, *team_uid;
    int64_t placement;   /* the generation of the team's placement on its cell */
    int64_t processes;   /* the most; 0 leaves it to the cloud */
    char *mirrored_step; /* the one whose output a pod's own log may show, or NULL */
    VrImageAccess access;
    GStrv guarded_images; /* of the grant's pod, or NULL without one */
    /* For each image of its services, or of its pod on an engine: the access, as the spec's own is encoded.
     */
    json_t *image_access;
    json_t *secrets;   /* its services' secret variables: {container: {name: text}}; or NULL */
    char *fork;        /* the assignment's, which the cell adds */
    bool is_protected; /* likewise */
} VrContainerSpec;

/* With the grant that vr_cloud_grant() gives for these, and nothing else. */
VrContainerSpec *vr_container_spec_new(const json_t *cloud_spec, const char *team, const json_t *request,
                                       GError **error);
VrContainerSpec *vr_container_spec_ref(VrContainerSpec *spec);
/* The last one wipes the login. Accepts NULL. */
void vr_container_spec_unref(VrContainerSpec *spec);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrContainerSpec, vr_container_spec_unref)

json_t *vr_image_access_to_json(const VrImageAccess *access);
json_t *vr_container_spec_to_json(const VrContainerSpec *spec);
/* Ignores unknown fields. A missing one that is required sets VR_ERROR_INVALID. */
VrContainerSpec *vr_container_spec_from_json(const json_t *encoded, GError **error);
