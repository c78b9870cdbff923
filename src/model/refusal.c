#include "varroa/model/refusal.h"

#include <string.h>

#include "varroa/base/text.h"

json_t *vr_refusal_explain(const VrKind *kind, const json_t *input, GError *error)
{
    g_autofree char *field = vr_error_field(error);
    g_autofree char *name = vr_text_printable(vr_object_name(input), -1, 253);
    json_t *details = json_pack("{ss ss*}", "name", name, "kind", kind ? kind->name : NULL);
    if (field) {
        json_t *cause = json_pack("{ss}", "reason", "FieldValueInvalid");
        vr_json_put_str(cause, "field", field);
        vr_json_put_str(cause, "message", error->message + strlen(field) + 2);
        json_object_set_new(details, "causes", json_pack("[o]", cause));
    }
    if (kind)
        g_prefix_error(&error, *name ? "%s \"%s\": " : "%s: ", vr_kind_title(kind), name);
    return details;
}
