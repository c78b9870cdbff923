/* log.h: one line on stderr per event, from any thread. Control characters are replaced, so a
 * peer's text cannot forge a line. Never pass a token, a key or a URL that holds one. */
#pragma once

#include <glib.h>

void vr_log(const char *component, const char *format, ...) G_GNUC_PRINTF(2, 3);
