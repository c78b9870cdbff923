/* run.h: a request to run a command or a pipeline, as POST /api/v1/runs takes it. */
#pragma once

#include "varroa/base/clock.h"
#include "varroa/model/result.h"
#include "varroa/model/schema.h"

#define VR_RUN_DEFAULT_TIMEOUT (24 * VR_HOUR)
#define VR_RUN_MAX_BYTES ((size_t)256 << 10)
#define VR_SCRIPT_MAX_BYTES ((size_t)1 << 20)

/* Returns the checked request, whose fields docs/api.md lists. */
json_t *vr_run_request_check(const json_t *input, GError **error);
const VrField *vr_run_request_fields(void);
/* The same checks for some of those fields, which a pipeline's step has given. */
json_t *vr_run_request_pick(const json_t *input, GError **error);
bool vr_check_job_name(const char *text, GError **error);

bool vr_run_is_pipeline(const json_t *request);
/* A Jenkinsfile's text: UTF-8, UTF-16 with a byte order mark, or else Windows-1252. Caller frees. */
char *vr_script_decode(GBytes *content, GError **error);

/* Whether it names an image, or a setting that only a container has. */
bool vr_run_wants_container(const json_t *request);
/* The request's timeout, or the default. */
int64_t vr_run_timeout_ms(const json_t *request);

char *vr_run_id_new(void);
/* An id is safe as a file name and in a URL. */
bool vr_run_id_is_valid(const char *id);

/* Takes a run as the API shows it, which must have finished and not be kept. */
bool vr_run_check_deletable(const json_t *run, GError **error);
