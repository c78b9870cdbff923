/* service_flags.h: the flags of "varroactl run" that describe side services. */
#pragma once

#include "session.h"

/* clang-format off */
#define VR_SERVICE_FLAGS \
    {"service", "NAME=IMAGE", "run this beside the command, which reaches it as the host NAME", .repeats = true}, \
    {"service-env", "NAME:VAR=VALUE", "set a service's variable; it is not masked", .repeats = true}, \
    {"service-credential", "NAME:VAR=SECRET", "bind a Secret to a service's variable", .repeats = true}, \
    {"service-arg", "NAME=ARG", "one argument for its image's entry point", .repeats = true}, \
    {"service-port", "NAME=PORT", "it is ready once this TCP port is open", .repeats = true}, \
    {"service-ready", "NAME=COMMAND", "it is ready once this succeeds in its sh", .repeats = true}, \
    {"service-timeout", "NAME=DURATION", "how long that may take; by default 2m", .repeats = true}, \
    {"service-cpu", "NAME=N", "its CPUs", .repeats = true}, \
    {"service-memory", "NAME=SIZE", "its memory", .repeats = true}, \
    {"service-image-credential", "NAME=SECRET", "the login to pull its image with", .repeats = true}
/* clang-format on */

/* Adds "services" to @request, if there are any. */
bool vr_request_add_services(json_t *request, const VrArgs *args, GError **error);
