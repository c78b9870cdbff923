/* git_options.h: between the git plugin's extensions and a checkout's options. An @scm is a bound GitSCM. */
#pragma once

#include "jenkinsfile/flow.h"
#include "varroa/model/clone_options.h"

/* Marks the parts of `scm`, which a script may put together again with other extensions. */
#define VR_SCM_OWN "$own"

/* Adds to @list, which is `scm.extensions`, those that stand for @options. */
void vr_git_extensions_add(VrFlow *flow, const VrCloneOptions *options, VrValue list);
/* What @scm asks for. @refspecs are those of its remote. @own are the run's options, if @scm is of the run's
 * own repository. The caller clears the result, which is not checked. */
VrCloneOptions vr_git_options_of(const json_t *scm, GStrv refspecs, const VrCloneOptions *own);
