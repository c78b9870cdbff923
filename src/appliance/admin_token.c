#include <stdio.h>
#include <unistd.h>

#include "varroa/appliance.h"
#include "varroa/base/defaults.h"
#include "varroa/operator.h"

static bool reset(VrArgs *args, GError **error)
{
    g_autofree char *directory = g_strdup(vr_args_get(args, "data-dir")) ?: vr_default_data_directory();
    g_autofree char *database = g_build_filename(directory, "varroa.db", NULL);
    if (!vr_args_has(args, "reset"))
        return vr_fail(error, VR_ERROR_USAGE, "a token cannot be shown again; --reset replaces it");
    if (access(database, R_OK | W_OK) < 0)
        return vr_fail_errno(error, "run this as the server's user, with its --data-dir; cannot open %s",
                             database);
    g_autofree char *token = vr_operator_reset_admin_token(directory, error);
    if (!token)
        return false;
    fprintf(stderr, "This token is also in %s/admin.token. The one that was there no longer works.\n",
            directory);
    return puts(token) >= 0;
}

const VrCommand vr_command_admin_token = {
    .name = "admin-token",
    .usage = "--reset [--data-dir DIR]",
    .summary = "Replace admin.token, to get back into a server from its own account",
    .details = "The server may be running. Every other token stays valid.",
    .flags = (const VrFlag[]){{"reset", NULL, "make a new token, and revoke the old one"},
                              {"data-dir", "DIR", "the server's; by default ~/.local/share/varroa"},
                              {0}},
    .run = reset,
};
