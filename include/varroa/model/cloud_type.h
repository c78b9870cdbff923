/* cloud_type.h: what can be known of a type of cloud without reaching one. No other code asks which type a
 * Cloud is: it reads these, or calls the type's driver in varroa/node/cloud.h. */
#pragma once

#include "varroa/base/json.h"

/* The settings that types share, whatever each calls them. All are borrowed, and NULL if they are not set. */
typedef struct {
    const char *address;           /* which of the places that its credential opens: a host, or a context */
    const char *runner;            /* the Runner whose link the cell goes through */
    const char *credential_secret; /* in varroa-system, as the next is */
    const char *pull_secret;
    const char *pull_policy;
    const char *namespace;                    /* one for all of its teams */
    const char *default_cpu, *default_memory; /* for a run that names none */
} VrCloudSettings;

typedef struct {
    const char *name;  /* the field of a Cloud's spec that holds its settings */
    const char *title; /* in messages: "Docker" */
    const char *place; /* what a cell connects to: "engine" */

    bool runs_pods;         /* Kubernetes' own; any other type makes a pod template's out of containers */
    bool has_namespaces;    /* each team's nodes go in one */
    bool has_swap;          /* of a run's choosing */
    bool has_networks;      /* named ones */
    bool keeps_services;    /* so GitLab runners' managers may be placed on it */
    bool measures_capacity; /* its driver can say how many builds would fit */

    /* Both are required. The first has the rules that the fields cannot state, for a Cloud's whole @spec. */
    bool (*check)(const json_t *spec, GError **error);
    VrCloudSettings (*read_settings)(const json_t *settings);
    /* What its driver signs in with, from the credential_secret; and the key of that in a cell's feed.
     * Only for a type whose settings name one. */
    json_t *(*read_credential)(const json_t *secret, GError **error);
    const char *credential_key;
} VrCloudType;

/* The type whose settings @holder has, or NULL. That is a Cloud's spec, or its entry in a feed. */
const VrCloudType *vr_cloud_type_find(const json_t *holder);
/* Never NULL: a @spec with no type's settings, or a NULL one, counts as the first type's. */
const VrCloudType *vr_cloud_type_of(const json_t *spec);
VrCloudSettings vr_cloud_settings(const json_t *spec);
