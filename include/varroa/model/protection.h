/* protection.h: what spec.protected means for a Pipeline or a Library, and which runs a Secret is for. Every
 * @ref here is a full name. operator/jobs/protection.h decides about each run from these. */
#pragma once

#include "varroa/base/json.h"

#define VR_PROTECTED_SECRET "varroa.dev/protected"    /* a label */
#define VR_ONLY_PIPELINES "varroa.dev/only-pipelines" /* an annotation: names, parted by commas */

/* Of a Pipeline, a Library, a Runner or a Cloud. Accepts NULL. */
bool vr_object_is_protected(const json_t *object);

/* For an entry of protectedRefs. */
bool vr_check_protected_ref(const char *pattern, GError **error);

/* @written as a name that can mean only one thing: a bare name is a branch's, and never a tag's or a short
 * id. A whole commit id stays as it is. NULL, for the default branch, if it is NULL or HEAD. Caller frees. */
char *vr_ref_exact(const char *written);

/* Whether the job of @ref, or with NULL the primary job, is protected. */
bool vr_pipeline_protects_ref(const json_t *pipeline, const char *ref);

/* Sets @exact, which the caller frees, to what a protected run gets for that @version of @library. Either may
 * be NULL, for the default. Fails if a developer could have chosen the code. */
bool vr_library_protected_version(const json_t *library, const char *version, char **exact, GError **error);

/* The parameter @name in the list @declared, which may be NULL; or NULL. */
const json_t *vr_parameter_find(const json_t *declared, const char *name);
/* Whether those who may not change @pipeline may give @values to a protected run of it. They may if each is
 * one of a set that @declared lists, or spec.openParameters names it. @declared may be NULL. */
bool vr_pipeline_check_open_values(const json_t *pipeline, const json_t *declared, const json_t *values,
                                   GError **error);

bool vr_secret_is_protected(const json_t *secret); /* accepts NULL */
/* Whether it is in the namespace from which Offers give Secrets to teams. */
bool vr_secret_is_companys(const json_t *secret);
/* For admission. */
bool vr_secret_check_protection(const json_t *secret, GError **error);
/* Whether a protected run of the Pipeline @protected_pipeline, or with NULL any other run, may use @secret.
 * For the company's Secret, that is "TEAM/NAME". The message goes on from the Secret's name. */
bool vr_secret_check_user(const json_t *secret, const char *protected_pipeline, GError **error);

/* The names of the Secrets that a judged pod template mounts, reads or pulls with. The caller owns the list.
 */
json_t *vr_pod_secret_names(const json_t *pod);
