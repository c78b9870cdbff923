/* error.h: the one error convention. Inner code sets a GError whose message names the object, the
 * cause and, where there is one, the fix. Only the outermost caller logs or prints it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define VR_ERROR (vr_error_quark())
GQuark vr_error_quark(void);

typedef enum {
    VR_ERROR_USAGE,   /* a malformed command line or request */
    VR_ERROR_INVALID, /* well formed, but breaks a rule */
    VR_ERROR_UNAUTHORIZED,
    VR_ERROR_FORBIDDEN,
    VR_ERROR_NOT_FOUND,
    VR_ERROR_EXISTS,
    VR_ERROR_CONFLICT,
    VR_ERROR_EXPIRED,
    VR_ERROR_TOO_LARGE,
    VR_ERROR_UNAVAILABLE, /* a peer is away; trying again may work */
    VR_ERROR_FAILED,      /* this machine failed: a file, a socket, the database */
} VrErrorCode;

void vr_error_set(GError **error, VrErrorCode code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Both give false, so that a check reads `return vr_fail(...)`. A macro, so that analyzers see it. */
#define vr_fail(...)                                                                                         \
    __extension__({                                                                                          \
        vr_error_set(__VA_ARGS__);                                                                           \
        false;                                                                                               \
    })
/* Appends ": " and the text of the current errno. */
bool vr_fail_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* An error's HTTP status and Kubernetes Status reason, and the way back from a status. */
unsigned vr_error_http_status(const GError *error);
const char *vr_error_reason(const GError *error);
VrErrorCode vr_error_code_for(unsigned http_status, const char *reason);
