/* cron.h: schedules in Jenkins' syntax: lines of five fields or an @alias, "#" comments, and a first line
 * "TZ=ZONE". Without that line, times are UTC. */
#pragma once

#include <stdint.h>

#include "varroa/base/error.h"

typedef struct VrCron VrCron;

#define VR_CRON_MAX_BYTES 4096

/* Each H is drawn from @seed, a job's full name, as Jenkins draws it. */
VrCron *vr_cron_parse(const char *text, const char *seed, GError **error);
void vr_cron_free(VrCron *cron); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrCron, vr_cron_free)

/* The first of its times that is later than @after_ms, or 0 if it has none. */
int64_t vr_cron_next(const VrCron *cron, int64_t after_ms);

bool vr_check_cron(const char *text, GError **error);
