/* scratch.h: for a suite whose tests run shell scripts, each in a directory of its own. */
#pragma once

#include <unistd.h>

#include "support.h"
#include "varroa/base/file.h"

static char *scratch;

static inline void enter_scratch(void)
{
    scratch = g_dir_make_tmp("varroa-test-XXXXXX", NULL);
    cr_assert(scratch && chdir(scratch) == 0);
    g_setenv("HOME", scratch, TRUE);
    g_setenv("XDG_CONFIG_HOME", scratch, TRUE);
    g_setenv("GIT_CEILING_DIRECTORIES", g_get_tmp_dir(), TRUE);
}

static inline void leave_scratch(void)
{
    vr_directory_remove(scratch);
    g_free(scratch);
}

static inline void expect_output(const char *script, const char *expected)
{
    g_autofree char *output = NULL;
    int status;
    cr_assert(g_spawn_sync(NULL, (char **)LIST("/bin/sh", "-ec", script), NULL, 0, NULL, NULL, &output, NULL,
                           &status, NULL));
    cr_assert_eq(status, 0, "%s", script);
    cr_assert_str_eq(output, expected, "%s gave:\n%s", script, output);
}

static inline void shell(const char *script)
{
    expect_output(script, "");
}
