/* library_files.h: a library's Groovy, outside any run. */
#pragma once

#include "varroa/checkout/checkout.h"

/* Blocks. {"commit", "vars", "src"} of the library in the directory @top, or with NULL the top one. */
json_t *vr_library_check_out(const VrCheckout *checkout, const char *top, GError **error);
