/* mask.h: replaces secrets in a stream of bytes with "****". The output is the same wherever the
 * stream is split, and bytes that belong to no secret pass unchanged. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* A run's secrets, which only grow. It and the maskers that follow it belong to one thread. */
typedef struct VrMasks VrMasks;

VrMasks *vr_masks_new(void);
void vr_masks_unref(VrMasks *masks); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrMasks, vr_masks_unref)

/* Hides @secret without its surrounding white space, and each of its lines of six bytes or more; also as
 * URLs, JSON, XML, shells and base64 write it, of which a long value has fewer forms. Adding is cheap however
 * much is there already, and adding a secret again does nothing. False, and it is not hidden, if all the
 * forms of all the secrets would take more than @most bytes. */
bool vr_masks_add(VrMasks *masks, const void *secret, size_t length, size_t most);
/* The slow part of adding a large secret, which any thread may do beforehand. */
typedef struct VrPreparedSecret VrPreparedSecret;
VrPreparedSecret *vr_secret_prepare(const void *secret, size_t length);
void vr_prepared_secret_free(VrPreparedSecret *prepared); /* accepts NULL */
/* As vr_masks_add(). */
bool vr_masks_add_prepared(VrMasks *masks, const VrPreparedSecret *prepared, size_t most);
size_t vr_masks_count(const VrMasks *masks);
/* What another run must hide if it is given @text: as GBytes, each secret that shows there in any form, or
 * of a long one only the parts that show. Caller frees. */
GPtrArray *vr_masks_find_in(VrMasks *masks, const char *text);

/* One stream. It is small, and shares the work of matching with the others. */
typedef struct VrMasker VrMasker;

/* Also hides the secrets that @masks gets later, from then on. */
VrMasker *vr_masker_new(VrMasks *masks);
/* Hides only those that @masks has now, and so may go to another thread. */
VrMasker *vr_masker_new_detached(VrMasks *masks);
void vr_masker_free(VrMasker *masker); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrMasker, vr_masker_free)

bool vr_masker_is_empty(VrMasker *masker); /* it has no secrets yet */
/* Appends to @out all that is safe to show, and holds back what could be the start of a secret. */
void vr_masker_feed(VrMasker *masker, const void *bytes, size_t length, GByteArray *out);
size_t vr_masker_held(const VrMasker *masker);
/* The stream has ended: releases what is held. */
void vr_masker_finish(VrMasker *masker, GByteArray *out);
/* Feeds and finishes a whole @text. Caller frees. */
char *vr_masker_scrub(VrMasker *masker, const char *text);
