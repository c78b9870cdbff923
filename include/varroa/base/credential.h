/* credential.h: tokens, passwords, keys and certificates, as people save them. Free each result with
 * vr_secret_free(). */
#pragma once

#include "varroa/base/error.h"

/* The text that @saved means, whatever an editor, a shell or a paste did to it. It has no byte-order mark, no
 * blank lines around it, no blanks at the end of a line, and "\n" between lines. A single line loses its
 * indentation too. So does PEM, which alone ends with a line break. UTF-16 becomes UTF-8. Cleaning it again
 * changes nothing. NULL if it holds a NUL, and so is not text. A negative @length means a C string. */
char *vr_credential_clean(const char *saved, gssize length);

/* The same for the file at @path, of at most 1 MiB; "-" is standard input. */
char *vr_credential_read(const char *path, GError **error);
