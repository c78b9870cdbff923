/* defaults.h: where a server is when nobody says otherwise, which the client must agree with. */
#pragma once

#include <glib.h>

#define VR_DEFAULT_LISTEN "127.0.0.1:7420"

/* Caller frees. */
static inline char *vr_default_data_directory(void)
{
    return g_build_filename(g_get_user_data_dir(), "varroa", NULL);
}
