/* review.h: an AdmissionReview v1, judged by the rules that need only its object. No I/O. */
#pragma once

#include "varroa/model/kind.h"

typedef struct {
    char *uid;
    const VrKind *kind; /* NULL if the object is none of Varroa's business */
    json_t *object;     /* as admitted, unless it was refused */
    bool must_pass;     /* only its metadata or status changes */
    GError *refusal;
} VrReview;

/* NULL if @body is no such review. */
VrReview *vr_review_new(const GByteArray *body, GError **error);
void vr_review_free(VrReview *review);

/* Whether it has passed so far, and there are rules for it that need other objects. */
bool vr_review_needs_operator(const VrReview *review);
/* @warning may be NULL. The caller owns the result. */
json_t *vr_review_answer(const VrReview *review, const char *warning);
