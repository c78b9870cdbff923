/* run.h: a request to run a command, as POST /api/v1/runs takes it. */
#pragma once

#include "varroa/base/clock.h"
#include "varroa/model/schema.h"

#define VR_RUN_DEFAULT_TIMEOUT (24 * VR_HOUR)
#define VR_RUN_MAX_BYTES ((size_t)256 << 10)

/* Returns the checked request, whose fields docs/api.md lists. */
json_t *vr_run_request_check(const json_t *input, GError **error);
const VrField *vr_run_request_fields(void);

/* Whether it names an image, or a setting that only a container has. */
bool vr_run_wants_container(const json_t *request);
/* The request's timeout, or the default. */
int64_t vr_run_timeout_ms(const json_t *request);

char *vr_run_id_new(void);
/* An id is safe as a file name and in a URL. */
bool vr_run_id_is_valid(const char *id);

bool vr_run_result_is_valid(const char *result);
