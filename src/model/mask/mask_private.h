#pragma once

#include <stdint.h>

#include "varroa/model/mask.h"

/* A longer secret is hidden line by line, in only a few forms. */
#define VR_MASK_MAX_WHOLE_BYTES 8192

/* forms.c. Both are wiped when they are freed. */
GBytes *vr_mask_copy(const void *bytes, size_t length);
/* The distinct texts that would give @secret away, as GBytes. None is empty. */
GPtrArray *vr_mask_forms(const char *secret, size_t length);

/* matcher.c: finds any of a fixed list of patterns. Any thread may use one. */
typedef struct VrMaskMatcher VrMaskMatcher;

typedef struct {
    uint64_t start, end;
    bool shown; /* its stars are already out */
} VrSpan;

VrMaskMatcher *vr_mask_matcher_new(const GPtrArray *patterns);
VrMaskMatcher *vr_mask_matcher_ref(VrMaskMatcher *matcher);
void vr_mask_matcher_unref(VrMaskMatcher *matcher);
/* Goes on from the state @current, which is 0 at first, over @input, which is at @position in its stream.
 * Adds what it finds to @spans. Returns how many of the latest bytes could still turn into a pattern. */
size_t vr_mask_matcher_scan(const VrMaskMatcher *matcher, uint32_t *current, const uint8_t *input,
                            size_t length, uint64_t position, GArray *spans);
/* @span ends no earlier than the others. Those that overlap become one, so that no part of either shows. */
void vr_spans_add(GArray *spans, VrSpan span);
