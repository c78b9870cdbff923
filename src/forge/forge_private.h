/* forge_private.h: what the files here share. */
#pragma once

#include "varroa/forge/delivery.h"
#include "varroa/model/repository.h"

/* Adds what the forge's @payload says to an @event that has its "forge" and "event". */
bool vr_event_read(json_t *event, const json_t *payload, GError **error);
/* OWNER/NAME, or a longer path: without ".git" and the slashes around it. Caller frees. */
char *vr_project_path(const VrRepositoryUrl *url);
