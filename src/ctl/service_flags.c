#include "service_flags.h"

#include <string.h>

#include "varroa/base/text.h"
#include "varroa/model/cloud.h"
#include "varroa/model/side_service.h"

static const struct {
    const char *flag, *field;
} settings[] = {
    {"service-env", "env"},
    {"service-credential", "credentials"},
    {"service-arg", "args"},
    {"service-port", "port"},
    {"service-ready", "ready"},
    {"service-timeout", "timeout"},
    {"service-cpu", "cpu"},
    {"service-memory", "memory"},
    {"service-image-credential", "imageCredential"},
};

/* No error quotes @text, which may hold a secret. */
static bool take_setting(json_t *services, const char *flag, const VrField *field, const char *text,
                         GError **error)
{
    bool is_map = field->type == VR_FIELD_MAP;
    size_t length = strcspn(text, ":=");
    const char *equals = strchr(text, '=');
    if (!equals || text[length] != (is_map ? ':' : '=') ||
        (!is_map && !equals[1] && field->type != VR_FIELD_LIST))
        return vr_fail(error, VR_ERROR_USAGE, "--%s takes a service's name, %s and then the rest", flag,
                       is_map ? "\":\", a variable's name, \"=\"" : "\"=\"");
    g_autofree char *name = g_strndup(text, length);
    json_t *service = vr_pod_find(services, "name", name), *value = json_object_get(service, field->name);
    if (!service)
        return vr_fail(error, VR_ERROR_USAGE,
                       "--%s names a service that no --service does; add --service NAME=IMAGE", flag);
    if (is_map || field->type == VR_FIELD_LIST) {
        if (!value)
            json_object_set_new(service, field->name, value = is_map ? json_object() : json_array());
        if (is_map)
            json_object_setn_new(value, text + length + 1, (size_t)(equals - text) - length - 1,
                                 json_string(equals + 1));
        else
            json_array_append_new(value, json_string(equals + 1));
        return true;
    }
    if (value)
        return vr_fail(error, VR_ERROR_USAGE, "--%s is given twice for the service %s; keep one", flag, name);
    int64_t number;
    bool is_number = field->type == VR_FIELD_INTEGER && vr_text_to_int(equals + 1, 0, INT32_MAX, &number);
    json_object_set_new(service, field->name, is_number ? json_integer(number) : json_string(equals + 1));
    return true;
}

bool vr_request_add_services(json_t *request, const VrArgs *args, GError **error)
{
    json_auto_t *services = json_array();
    for (const char *const *text = vr_args_all(args, "service"); *text; text++) {
        const char *equals = strchr(*text, '=');
        if (!equals)
            return vr_fail(error, VR_ERROR_USAGE,
                           "--service takes a name, \"=\" and an image, as in db=postgres:15");
        json_array_append_new(
            services, json_pack("{ss% ss}", "name", *text, (size_t)(equals - *text), "image", equals + 1));
    }
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        const VrField *field = vr_field_find(vr_side_service_fields, settings[i].field);
        for (const char *const *text = vr_args_all(args, settings[i].flag); *text; text++) {
            if (!take_setting(services, settings[i].flag, field, *text, error))
                return false;
        }
    }
    if (json_array_size(services) > 0)
        json_object_set(request, "services", services);
    return true;
}
