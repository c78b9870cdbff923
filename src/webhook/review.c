#include "review.h"

#include "varroa/base/text.h"
#include "varroa/model/crd.h"
#include "varroa/model/refusal.h"
#include "varroa/model/secret.h"

#define REVIEW_VERSION "admission.k8s.io/v1"
#define MAX_GENERATED_PREFIX 58

static const VrKind *reviewed_kind(const json_t *request)
{
    const json_t *object = json_object_get(request, "object");
    const VrKind *kind = vr_kind_of(object, NULL); /* a deletion has no object */
    if (!kind || *vr_json_text(request, "subResource"))
        return NULL;
    return vr_kind_is_custom(kind) || (kind == &vr_kind_secret && vr_secret_count_uses(object) > 0) ? kind
                                                                                                    : NULL;
}

/* Kubernetes settles both of these after it has asked. */
static void complete_metadata(json_t *object, const json_t *request)
{
    if (!*vr_object_name(object) && vr_json_str(object, "metadata.generateName"))
        vr_json_put(
            object, "metadata.name",
            json_sprintf("%.*sxxxxx", MAX_GENERATED_PREFIX, vr_json_str(object, "metadata.generateName")));
    if (!vr_object_namespace(object))
        vr_json_put_str(object, "metadata.namespace", vr_json_str(request, "namespace"));
}

/* The review around an object is read loosely, so that the object alone meets the API's limits on JSON. */
static json_t *admit(const VrKind *kind, json_t *input, const json_t *before, GError **error)
{
    vr_json_put(input, "metadata.managedFields", NULL);
    g_autoptr(GBytes) text = vr_json_line(input);
    json_auto_t *parsed = vr_json_parse(g_bytes_get_data(text, NULL), g_bytes_get_size(text), error);
    return parsed ? vr_kind_admit(kind, parsed, before, error) : NULL;
}

static bool same_content(const VrKind *kind, const json_t *a, const json_t *b)
{
    const VrField *field = kind->fields;
    while (field->name && vr_json_same(json_object_get(a, field->name), json_object_get(b, field->name)))
        field++;
    return !field->name;
}

static void judge(VrReview *review, const json_t *request)
{
    json_t *input = json_object_get(request, "object"), *old = json_object_get(request, "oldObject");
    old = json_is_object(old) ? old : NULL;
    complete_metadata(input, request);
    /* One that got in while no webhook answered may be invalid, and must be open to repair. */
    json_auto_t *before = old ? admit(review->kind, old, NULL, NULL) ?: json_incref(old) : NULL;
    review->must_pass = old && same_content(review->kind, old, input);
    review->object = admit(review->kind, input, before, &review->refusal) ?: json_incref(input);
}

VrReview *vr_review_new(const GByteArray *body, GError **error)
{
    json_auto_t *document = json_loadb((const char *)body->data ?: "", body->len, JSON_ALLOW_NUL, NULL);
    const json_t *request = json_object_get(document, "request");
    if (!vr_str_equal(vr_json_str(document, "apiVersion"), REVIEW_VERSION) || !vr_json_str(request, "uid")) {
        vr_fail(error, VR_ERROR_USAGE,
                "This port takes the POST of an AdmissionReview " REVIEW_VERSION
                ", in JSON, with no NUL in a key");
        return NULL;
    }
    VrReview *review = g_new(VrReview, 1);
    *review = (VrReview){.uid = g_strdup(vr_json_str(request, "uid")), .kind = reviewed_kind(request)};
    if (review->kind)
        judge(review, request);
    return review;
}

void vr_review_free(VrReview *review)
{
    g_free(review->uid);
    json_decref(review->object);
    g_clear_error(&review->refusal);
    g_free(review);
}

bool vr_review_needs_operator(const VrReview *review)
{
    return review->kind && review->kind->claim && !review->refusal && !review->must_pass;
}

/* With the reason Invalid, kubectl shows the causes alone. */
static json_t *refusal_status(const VrReview *review)
{
    g_autoptr(GError) refusal = g_error_copy(review->refusal);
    json_t *details = vr_refusal_explain(review->kind, review->object, refusal);
    json_t *status = json_pack("{si ss* so}", "code", 422, "reason",
                               json_object_get(details, "causes") ? "Invalid" : NULL, "details", details);
    vr_json_put_str(status, "message", refusal->message);
    return status;
}

json_t *vr_review_answer(const VrReview *review, const char *warning)
{
    json_auto_t *status = review->refusal ? refusal_status(review) : NULL;
    bool allowed = !status || review->must_pass;
    if (status && allowed)
        warning = vr_json_str(status, "message");
    return json_pack("{ss ss s{ss sb sO* so*}}", "apiVersion", REVIEW_VERSION, "kind", "AdmissionReview",
                     "response", "uid", review->uid, "allowed", allowed, "status", allowed ? NULL : status,
                     "warnings", warning ? json_pack("[s]", warning) : NULL);
}
