/* clone_flags.h: the flags that say how much of a --repo to check out. */
#pragma once

#include "varroa/base/args.h"
#include "varroa/base/json.h"

/* Rows for a command's table. */
#define VR_CLONE_FLAGS                                                                                       \
    {"depth", "N", "fetch only the last N commits"},                                                         \
        {"sparse", "PATTERN", "check out only these files, written as in .gitignore, such as /src/",         \
         .repeats = true},                                                                                   \
        {"refspec", "REFSPEC", "fetch these refs; by default every branch, or with --depth the one built",   \
         .repeats = true},                                                                                   \
        {"no-tags", NULL, "fetch no tags"}, {"no-lfs", NULL, "leave Git LFS files as pointers"},             \
        {"submodules", "recursive|top|none", "which submodules to check out; by default recursive"},         \
        {"submodule-depth", "N", "fetch only the last N commits of each submodule"},                         \
        {"submodule-tracking", NULL, "take the tip of each submodule's branch, not its recorded commit"},    \
    {                                                                                                        \
        "clone-timeout", "DURATION", "how long the fetch may take, up to 4h; by default 1h"                  \
    }

/* The options of model/clone_options.h that the flags give, as an object. Any error is one of usage. */
json_t *vr_clone_options_from_flags(const VrArgs *args, GError **error);
