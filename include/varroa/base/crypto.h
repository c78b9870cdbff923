/* crypto.h: randomness, digests and sealing, over OpenSSL. Strings belong to the caller. */
#pragma once

#include "varroa/base/error.h"

typedef struct {
    unsigned char bytes[32];
} VrKey;

void vr_random_bytes(void *out, size_t length);
char *vr_random_hex(size_t byte_count);
/* Lower-case letters and digits without look-alikes: five bits a character. */
char *vr_random_word(size_t length);

char *vr_sha256_hex(const char *text);
char *vr_hmac_hex(const VrKey *key, const char *text);
/* For secrets that are already random, such as tokens. Not for passwords. */
VrKey vr_key_derive(const char *secret, const char *purpose);
/* Takes the same time wherever the strings differ. NULL equals nothing. */
bool vr_secret_equal(const char *a, const char *b);

/* AES-256-GCM. @context is authenticated, so a sealed value cannot be moved to another row. */
GBytes *vr_seal(const VrKey *key, const char *context, const void *plain, size_t length);
/* NULL if the key, the context or the bytes are wrong. */
GBytes *vr_unseal(const VrKey *key, const char *context, const void *sealed, size_t length);

/* Strict about the alphabet and padding; skips white space. NULL if @text is not base64. */
GBytes *vr_base64_decode(const char *text);
