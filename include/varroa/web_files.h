/* web_files.h: the dashboard's files, as src/operator/pack_web.py builds them in. */
#pragma once

#include <stddef.h>

typedef struct {
    const char *path; /* as requested; it holds a digest of all the files */
    const unsigned char *bytes;
    size_t size;
} VrWebFile;

/* The first is the page itself, and the last has no path. */
extern const VrWebFile vr_web_files[];
/* The keys of ROUTES in main.js, in which "*" is one segment. NULL-terminated. */
extern const char *const vr_web_routes[];
