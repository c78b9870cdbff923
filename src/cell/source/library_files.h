/* library_files.h: reading a library, which is in the directory @top of its repository, or with NULL at the
 * top. These block, and the caller owns each result. */
#pragma once

#include "varroa/checkout/checkout.h"

/* For a run: what vr_library_pack() makes of it. */
json_t *vr_library_read_packed(int tree, const char *top, GError **error);
/* For lint: {"commit", "vars", "src"}. */
json_t *vr_library_check_out(const VrCheckout *checkout, const char *top, GError **error);
