/* clock.h: times and durations, all in milliseconds. */
#pragma once

#include <stdint.h>

#include "varroa/base/error.h"

#define VR_SECOND INT64_C(1000)
#define VR_MINUTE (60 * VR_SECOND)
#define VR_HOUR (60 * VR_MINUTE)
#define VR_DAY (24 * VR_HOUR)

int64_t vr_monotonic_ms(void);
int64_t vr_wall_ms(void);

/* RFC 3339 in UTC: whole seconds as Kubernetes writes them, or with milliseconds. Caller frees. */
char *vr_time_format(int64_t wall_ms);
char *vr_time_format_precise(int64_t wall_ms);
/* 0 for NULL or unreadable text. */
int64_t vr_time_parse(const char *text);

/* Reads "250ms", "90s", "1h30m" or "90d", up to ten years. */
bool vr_duration_parse(const char *text, int64_t *ms, GError **error);
/* The two largest units, as "1h30m". Caller frees. */
char *vr_duration_format(int64_t ms);

/* The wait before retry number @failures (from 0): doubling from @first to @most, with jitter so
 * that a fleet does not return in step. */
int64_t vr_backoff_ms(unsigned failures, int64_t first, int64_t most);
