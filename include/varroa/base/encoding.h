/* encoding.h: the one place where bytes in another encoding become UTF-8.
 *
 * It calls iconv, which loads the C library's gconv modules. A pipeline's interpreter cannot open those. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define VR_WINDOWS_1252 "WINDOWS-1252"

typedef enum {
    VR_DECODE_STRICT,    /* a sequence that the encoding lacks fails the whole text */
    VR_DECODE_REPLACING, /* it becomes U+FFFD */
} VrDecodeMode;

bool vr_text_has_utf16_mark(const void *bytes, size_t length);

/* Converts @bytes from @encoding, or from UTF-16 if they begin with its byte order mark. With neither, they
 * are copied as they are. The result may hold NULs, and the caller owns it. NULL if iconv does not know the
 * encoding, or if @mode refuses the bytes. */
GString *vr_text_decode(const void *bytes, size_t length, const char *encoding, VrDecodeMode mode);
