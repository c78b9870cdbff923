/* The rules that need other objects, for the admission webhook. Nothing is staged. */
#include "handlers.h"

static bool fits_among_others(VrOperator *op, const VrKind *kind, const json_t *object, GError **error)
{
    const json_t *before = vr_registry_get(op, kind, vr_object_namespace(object), vr_object_name(object));
    return vr_check_dropped_namespaces(op, before, object, error) &&
           vr_registry_would_take(op, kind, before, object, error);
}

bool vr_handle_review(VrCall *call, GError **error)
{
    json_auto_t *input = vr_call_json(call, error);
    const VrKind *kind = input ? vr_kind_of(input, error) : NULL;
    json_auto_t *object = kind ? vr_kind_admit(kind, input, NULL, error) : NULL;
    if (!object)
        return false;
    g_autoptr(GError) refusal = NULL;
    json_auto_t *verdict = json_object();
    if (!fits_among_others(call->op, kind, object, &refusal))
        vr_json_put_str(verdict, "refusal", refusal->message);
    vr_call_reply(call, 200, verdict);
    return true;
}
