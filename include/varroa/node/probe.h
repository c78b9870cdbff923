/* probe.h: a short script of Varroa's own in a container, for the word that it prints. */
#pragma once

#include "varroa/node/cloud.h"

/* @word is the script's output, trimmed, and @detail the end of its standard error or what went wrong. */
typedef void (*VrProbeCallback)(void *data, const char *word, const char *detail);

/* Runs the sh @script with the NULL-terminated @arguments. */
VrCloudCall *vr_probe_start(VrLink *link, const char *script, const char *const *arguments,
                            VrProbeCallback callback, void *data);

/* Gives @note the last lines of the @log of @subject, such as "the service db". */
void vr_container_log_show(const char *subject, const char *log, void (*note)(void *data, const char *line),
                           void *data);
