/* quantity.h: amounts of CPU and memory, as Kubernetes and Docker users write them. */
#pragma once

#include <stdint.h>

#include "varroa/base/error.h"

/* "2", "0.5" or "500m", in thousandths of a CPU. */
bool vr_cpu_parse(const char *text, int64_t *millis, GError **error);
/* "512Mi" and Docker's "512m" count in 1024s, and "512M" in 1000s. */
bool vr_bytes_parse(const char *text, int64_t *bytes, GError **error);
/* The same for a storage budget, which is at least 1Mi. */
bool vr_storage_parse(const char *text, int64_t *bytes, GError **error);

/* Text that reads back as the same amount, here and in Kubernetes. Caller frees. */
char *vr_cpu_format(int64_t millis);
char *vr_bytes_format(int64_t bytes);
/* Rounded for people, as in "1.5 MiB". */
char *vr_size_text(int64_t bytes);

/* For a schema. */
bool vr_check_cpu(const char *text, GError **error);
bool vr_check_memory(const char *text, GError **error);
/* A duration of more than 0s and at most 30d. */
bool vr_check_span(const char *text, GError **error);
