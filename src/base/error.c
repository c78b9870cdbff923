#include "varroa/base/error.h"

#include <errno.h>

/* Not G_DEFINE_QUARK, whose cache is unsynchronised. */
GQuark vr_error_quark(void)
{
    static gsize quark;
    if (g_once_init_enter(&quark))
        g_once_init_leave(&quark, g_quark_from_static_string("varroa"));
    return (GQuark)quark;
}

static const struct {
    unsigned status;
    const char *reason;
} meanings[] = {
    [VR_ERROR_USAGE] = {400, "BadRequest"},
    [VR_ERROR_INVALID] = {422, "Invalid"},
    [VR_ERROR_UNAUTHORIZED] = {401, "Unauthorized"},
    [VR_ERROR_FORBIDDEN] = {403, "Forbidden"},
    [VR_ERROR_NOT_FOUND] = {404, "NotFound"},
    [VR_ERROR_EXISTS] = {409, "AlreadyExists"},
    [VR_ERROR_CONFLICT] = {409, "Conflict"},
    [VR_ERROR_EXPIRED] = {410, "Expired"},
    [VR_ERROR_TOO_LARGE] = {413, "RequestEntityTooLarge"},
    [VR_ERROR_UNAVAILABLE] = {503, "ServiceUnavailable"},
    [VR_ERROR_FAILED] = {500, "InternalError"},
};

void vr_error_set(GError **error, VrErrorCode code, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_propagate_error(error, g_error_new_valist(VR_ERROR, (int)code, format, values));
    va_end(values);
}

bool vr_fail_errno(GError **error, const char *format, ...)
{
    const char *cause = g_strerror(errno);
    va_list values;
    va_start(values, format);
    g_autofree char *what = g_strdup_vprintf(format, values);
    va_end(values);
    return vr_fail(error, VR_ERROR_FAILED, "%s: %s", what, cause);
}

static VrErrorCode code_of(const GError *error)
{
    return error->domain == VR_ERROR ? (VrErrorCode)error->code : VR_ERROR_FAILED;
}

unsigned vr_error_http_status(const GError *error)
{
    return meanings[code_of(error)].status;
}

const char *vr_error_reason(const GError *error)
{
    return meanings[code_of(error)].reason;
}

VrErrorCode vr_error_code_for(unsigned http_status, const char *reason)
{
    /* A usage error is about our own command line, never about what a server said. */
    if (http_status == 400)
        return VR_ERROR_INVALID;
    if (http_status == 409 && g_strcmp0(reason, "AlreadyExists") != 0)
        return VR_ERROR_CONFLICT;
    if (http_status == 429 || http_status == 502 || http_status == 504)
        return VR_ERROR_UNAVAILABLE;
    for (size_t code = 0; code < G_N_ELEMENTS(meanings); code++) {
        if (meanings[code].status == http_status)
            return (VrErrorCode)code;
    }
    return VR_ERROR_FAILED;
}
