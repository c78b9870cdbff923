/* load.h: what passes between bench-load and bench-far-end, once the upgrade is done. The first byte says
 * which. */
#pragma once

#define LOAD_ECHO 'e'   /* everything comes back */
#define LOAD_STREAM 's' /* LOAD_STREAM_BYTES follow, and one byte answers them */

#define LOAD_STREAM_BYTES ((size_t)512 << 20)
#define LOAD_BLOCK_BYTES ((size_t)256 << 10)
