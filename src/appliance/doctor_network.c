/* What the doctor finds by dialling the addresses in the server's own settings. */
#include "doctor.h"
#include "health.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/client/api.h"
#include "varroa/model/kind.h"

#define MAX_NAMED 10

static void check_own_port(VrDoctor *doctor)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(VrEndpoint) endpoint = vr_health_own_endpoint(doctor->settings, &error);
    if (endpoint && vr_health_ask(endpoint, "/readyz", &error))
        vr_doctor_say(doctor, VR_FINDING_OK, "%s is ready", endpoint->url);
    else
        vr_doctor_say(doctor, VR_FINDING_PROBLEM, "%s", error->message);
}

/* As a client would: by the system's authorities, or else by this server's own certificate. A warning, since
 * many networks do not let a machine reach itself from outside. */
static void check_outward(VrDoctor *doctor, const char *flag, VrEndpoint *given)
{
    if (!given)
        return;
    g_autoptr(GError) error = NULL;
    g_autoptr(VrEndpoint) own =
        given->secure && doctor->settings->tls ? vr_health_own_endpoint(doctor->settings, NULL) : NULL;
    g_autoptr(VrEndpoint) pinned = own ? vr_endpoint_new(given->url, &own->trust, NULL) : NULL;
    if ((pinned && vr_health_ask(pinned, "/healthz", NULL)) || vr_health_ask(given, "/healthz", &error))
        vr_doctor_say(doctor, VR_FINDING_OK, "%s %s answers", flag, given->origin);
    else
        vr_doctor_say(doctor, VR_FINDING_WARNING,
                      "%s fails from this machine (%s); check its name, and any firewall or proxy on the way",
                      flag, error->message);
}

static void check_operator(VrDoctor *doctor, const VrRole *role, const char *token)
{
    VrEndpoint *endpoint = doctor->settings->operator_endpoint;
    g_autoptr(GError) error = NULL;
    g_autoptr(VrApi) api = vr_api_new(NULL, endpoint, token);
    json_auto_t *info = vr_health_ask(endpoint, "/healthz", &error)
                            ? vr_api_call(api, "GET", "/api/v1/info", NULL, &error)
                            : NULL;
    if (info)
        vr_doctor_say(doctor, VR_FINDING_OK, "the operator at %s takes the %s's token", endpoint->origin,
                      role->name);
    else if (error->code == VR_ERROR_UNAUTHORIZED)
        vr_doctor_say(doctor, VR_FINDING_PROBLEM,
                      "the operator refuses the %s's token; make one with: varroactl token create --role %s",
                      role->name, role->name);
    else
        vr_doctor_say(doctor, VR_FINDING_PROBLEM, "--server: %s", error->message);
}

void vr_doctor_check_addresses(VrDoctor *doctor)
{
    const VrSettings *settings = doctor->settings;
    if (settings->host)
        check_own_port(doctor);
    check_outward(doctor, "--public-url", settings->public_url);
    check_outward(doctor, "--door-url", settings->door_url);
    check_outward(doctor, "--advertise-url", settings->advertise_url);
    for (guint i = 0; i < settings->tokens->len; i++)
        check_operator(doctor, settings->roles->pdata[i], settings->tokens->pdata[i]);
}

static bool check_kind(VrDoctor *doctor, VrApi *api, const char *plural, VrFinding if_unready)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *path = g_strconcat("/apis/varroa.dev/v1alpha1/", plural, NULL);
    json_auto_t *list = vr_api_call(api, "GET", path, NULL, &error);
    if (!list) {
        vr_doctor_say(doctor, VR_FINDING_WARNING, "cannot list the %s with the admin's token: %s", plural,
                      error->message);
        return false;
    }
    const json_t *items = json_object_get(list, "items");
    size_t index, unready = 0;
    json_t *object;
    json_array_foreach (items, index, object) {
        const json_t *ready = vr_object_ready(object);
        if (!vr_str_equal(vr_json_str(ready, "status"), "True") && ++unready <= MAX_NAMED)
            vr_doctor_say(doctor, if_unready, "%s %s is %s: %s", vr_json_text(object, "kind"),
                          vr_object_name(object), vr_json_text(ready, "reason"),
                          vr_json_text(ready, "message"));
    }
    if (unready > MAX_NAMED)
        vr_doctor_say(doctor, VR_FINDING_WARNING, "%zu more are not ready; see: varroactl get %s",
                      unready - MAX_NAMED, plural);
    if (unready < json_array_size(items))
        vr_doctor_say(doctor, VR_FINDING_OK, "%s that are ready: %zu", plural,
                      json_array_size(items) - unready);
    return true;
}

void vr_doctor_check_fleet(VrDoctor *doctor)
{
    const VrSettings *settings = doctor->settings;
    g_autofree char *git = g_find_program_in_path("git");
    if (!git && vr_settings_has_role(settings, &vr_role_cell))
        vr_doctor_say(doctor, VR_FINDING_WARNING,
                      "git is not on the PATH, so the cell cannot clone; install it");

    g_autoptr(VrEndpoint) endpoint = settings->has_operator ? vr_health_own_endpoint(settings, NULL) : NULL;
    if (!endpoint || !vr_health_ask(endpoint, "/healthz", NULL))
        return;
    g_autofree char *path = settings->token_directory
                                ? g_build_filename(settings->token_directory, "admin", NULL)
                                : g_build_filename(settings->data_directory, "admin.token", NULL);
    char *token = vr_file_read_line(path, NULL);
    if (!token) {
        vr_doctor_say(doctor, VR_FINDING_WARNING, "not checked, without %s; see: varroactl get runners",
                      path);
        return;
    }
    g_autoptr(VrApi) api = vr_api_new(NULL, endpoint, token);
    vr_secret_free(token);
    /* A runner or a cloud that is away is usual, and no fault of the server's. */
    if (check_kind(doctor, api, "cells", VR_FINDING_PROBLEM) &&
        check_kind(doctor, api, "runners", VR_FINDING_WARNING))
        check_kind(doctor, api, "clouds", VR_FINDING_WARNING);
}
