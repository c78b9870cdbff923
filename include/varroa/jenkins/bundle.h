/* bundle.h: ConfigMaps of Jenkins configuration. No I/O. Results belong to the caller, and each warning or
 * breach is a sentence that is appended to the array given. */
#pragma once

#include "varroa/base/json.h"

/* A cell's: its *.yaml and *.yml keys, merged in order of name as Configuration as Code would. */
json_t *vr_jenkins_compose_bundle(const json_t *config_map, json_t *warnings, GError **error);

/* A team's: the script of each NAME.Jenkinsfile key, by NAME. Every other key is stripped. */
json_t *vr_jenkins_tenant_jobs(const json_t *config_map, json_t *warnings);

/* Takes out of a composed @bundle each cloud that breaks a rule, with any credential of its that builds could
 * read. @teams is keyed by every Team's name. Returns the clouds that stay: [{"name", "podsOf"?}], where
 * "podsOf" is the one team of a Kubernetes cloud. */
json_t *vr_jenkins_check_clouds(json_t *bundle, const json_t *teams, json_t *breaches);
/* Takes a @bundle or NULL, and gives one that has a list of clouds, if only an empty one. Without the list, a
 * controller would keep the clouds that it has. */
json_t *vr_jenkins_with_cloud_list(json_t *bundle);
