/* objects.h: the parts of Jenkins' own objects that scripts read, such as `currentBuild.rawBuild`. They reach
 * only the team's jobs. All that they can change is the current build, and whether an older one goes on. */
#pragma once

#include "jenkinsfile/flow.h"

/* NULL-terminated: the properties of a build and of Jenkins.instance, and the methods of all these objects.
 */
extern const char *const vr_run_properties[], *const vr_jenkins_properties[], *const vr_jenkins_methods[];

/* runs.c. A build of the current job. */
VrValue vr_raw_build(VrFlow *flow, int64_t number);
VrValue vr_jenkins_instance(VrFlow *flow);
/* resultIsBetterOrEqualTo() and resultIsWorseOrEqualTo() of a build with the result @own; else VR_MISSING. */
VrValue vr_result_compare(VrFlow *flow, VrResult own, const VrInvocation *call);

/* classes.c. Full names, NULL-terminated. */
extern const char *const vr_jenkins_classes[];
/* What a script gets for the first word of such a name, or for its last; else VR_MISSING. */
VrValue vr_jenkins_name(VrFlow *flow, const char *word);
/* The full name of the class that @written means, with or without its package, or NULL. */
const char *vr_jenkins_class(const char *written);
/* The same for a value that is a class. */
const char *vr_jenkins_class_of(VrValue value);
VrValue vr_jenkins_construct(VrFlow *flow, const char *class, const VrInvocation *call); /* or VR_MISSING */
VrValue vr_result_value(VrFlow *flow, VrResult result);                                  /* null for UNSET */

/* globals.c: a cause as `currentBuild.getBuildCauses()` lists it. The caller owns it. */
json_t *vr_cause_describe(VrFlow *flow, const char *cause, const char *by);
