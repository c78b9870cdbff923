/* decode.h: from a file as it was saved to text that a strict parser accepts. */
#pragma once

#include "varroa/base/error.h"

/* The first byte that is not white space or a byte order mark, in any encoding; 0 if there is none. */
char vr_decode_first(const void *bytes, size_t length);

/* Valid UTF-8 with the same lines, and with no character that XML forbids. The caller frees it.
 * @given_encoding may be NULL. */
char *vr_decode(const void *bytes, size_t length, const char *given_encoding, GError **error);

/* How much of the text @after an ESC belongs to a terminal's colour or cursor code. */
size_t vr_escape_length(const char *after);
