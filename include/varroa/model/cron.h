/* cron.h: schedules in Jenkins' syntax: lines of five fields or an @alias, "#" comments, and a first line
 * "TZ=ZONE". Without that line, times are UTC. */
#pragma once

#include <stdint.h>

#include "varroa/base/json.h"

typedef struct VrCron VrCron;

#define VR_CRON_MAX_BYTES 4096

/* Each H is drawn from @seed, a job's full name, as Jenkins draws it. */
VrCron *vr_cron_parse(const char *text, const char *seed, GError **error);
/* The same, where a line may end in "%NAME=VALUE;NAME=VALUE". */
VrCron *vr_cron_parse_parameterized(const char *text, const char *seed, GError **error);
void vr_cron_free(VrCron *cron); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrCron, vr_cron_free)

/* The first of its times that is later than @after_ms, or 0 if it has none. */
int64_t vr_cron_next(const VrCron *cron, int64_t after_ms);

/* [{NAME: VALUE}...], one for each line. Borrowed. */
const json_t *vr_cron_parameters(const VrCron *cron);
/* Whether that line has a time later than @after_ms and no later than @until_ms. */
bool vr_cron_line_is_due(const VrCron *cron, size_t line, int64_t after_ms, int64_t until_ms);

bool vr_check_cron(const char *text, GError **error);
