/* mask.h: replaces secrets in a stream of bytes with "****". The output is the same wherever the
 * stream is split, and bytes that belong to no secret pass unchanged. */
#pragma once

#include <glib.h>

typedef struct VrMasker VrMasker;

/* Masks each of the GBytes in @secrets: whole, without its surrounding white space, in base64, as a
 * shell trace quotes it, and, for a value of several lines, each line of six bytes or more. */
VrMasker *vr_masker_new(const GPtrArray *secrets);
void vr_masker_free(VrMasker *masker); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrMasker, vr_masker_free)

/* Appends to @out all that is safe to show, and holds back what could be the start of a secret. */
void vr_masker_feed(VrMasker *masker, const void *bytes, size_t length, GByteArray *out);
size_t vr_masker_held(const VrMasker *masker);
/* The stream has ended: releases what is held. */
void vr_masker_finish(VrMasker *masker, GByteArray *out);
/* Feeds and finishes a whole @text. Caller frees. */
char *vr_masker_scrub(VrMasker *masker, const char *text);
