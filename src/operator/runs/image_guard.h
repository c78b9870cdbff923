/* image_guard.h: an image that was pulled with one team's own login may be that team's secret. From then on
 * its repository is guarded: a run has to show that it can pull it too, even where it is cached. */
#pragma once

#include "run.h"
#include "varroa/model/image.h"

/* Whether @image is guarded. If @run @may_pull_privately, it is from now on. */
bool vr_guard_image(VrRun *run, const VrImage *image, bool may_pull_privately);
/* The same for an image beside its own, which stays guarded whatever the attempt has pulled. */
bool vr_guard_image_for_good(VrRun *run, const VrImage *image, bool may_pull_privately);
/* The same for each image of @pod. Returns those that are guarded, which the caller frees. */
GStrv vr_guard_pod(VrRun *run, json_t *pod);
/* The attempt has ended, and brought no new image to its engine, so it is no reason to guard one. */
void vr_guard_pulled_nothing(VrRun *run);
