/* The commands that work on a whole data directory. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "varroa/appliance.h"
#include "varroa/base/defaults.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/operator.h"
#include "varroa/store/upkeep.h"

static const VrFlag flags[] = {{"data-dir", "DIR", "the server's; by default ~/.local/share/varroa"}, {0}};

static char *data_directory(const VrArgs *args)
{
    return g_strdup(vr_args_get(args, "data-dir")) ?: vr_default_data_directory();
}

static bool back_up(VrArgs *args, GError **error)
{
    g_autofree char *directory = data_directory(args);
    g_autofree char *archive = vr_path_expand(vr_args_word(args, 0));
    if (vr_str_equal(archive, "-") && isatty(STDOUT_FILENO))
        return vr_fail(error, VR_ERROR_USAGE, "standard output is a terminal; redirect it, or name a file");
    signal(SIGPIPE, SIG_IGN); /* so that the database's copy is removed */
    if (!vr_data_back_up(directory, archive, error))
        return false;
    fprintf(stderr, "Backed up %s. The archive has every Secret and their key, so guard it.\n", directory);
    /* What is left is still worth having, so this is no failure. */
    g_autoptr(GError) lack = NULL;
    if (!vr_data_verify_files(directory, &lack))
        fprintf(stderr, "It is not complete: %s.\n", lack->message);
    return true;
}

static bool restore(VrArgs *args, GError **error)
{
    g_autofree char *directory = data_directory(args);
    g_autofree char *archive = vr_path_expand(vr_args_word(args, 0));
    if (vr_str_equal(archive, "-") && isatty(STDIN_FILENO))
        return vr_fail(error, VR_ERROR_USAGE, "standard input is a terminal; redirect it, or name a file");
    if (!vr_data_restore(directory, archive, error))
        return false;
    g_autofree char *token = vr_operator_reset_admin_token(directory, error);
    if (!token) {
        g_prefix_error(error, "%s is restored, and the server will write a new admin.token as it starts; ",
                       directory);
        return false;
    }
    fprintf(
        stderr,
        "Restored %s, with a new token in %s/admin.token.\n"
        "Its other tokens, its sessions, runners and triggers are suspended, because some may have been\n"
        "revoked or deleted since the backup. Start the server. Then, with the new token, this lists them\n"
        "and lets them work again:\n"
        "  varroactl restore confirm\n",
        directory, directory);
    return true;
}

static bool rotate_key(VrArgs *args, GError **error)
{
    g_autofree char *directory = data_directory(args);
    bool is_done = false;
    if (!vr_data_rotate_key(directory, &is_done, error))
        return false;
    fputs(is_done ? "Earlier backups still have the old key, and what it opens. Make a new one.\n"
                  : "The server is running. Restart it, and it rotates the key as it starts.\n",
          stderr);
    return true;
}

const VrCommand vr_command_backup = {
    .name = "backup",
    .usage = "FILE [--data-dir DIR]",
    .summary = "Write the database, keys, logs, artifacts and uploads to one archive",
    .details = "The server may be running. FILE is a gzipped tar that only you can read, or - for standard\n"
               "output.",
    .flags = flags,
    .least_words = 1,
    .most_words = 1,
    .run = back_up,
};

const VrCommand vr_command_restore = {
    .name = "restore",
    .usage = "FILE [--data-dir DIR]",
    .summary = "Fill an empty data directory from a backup",
    .details =
        "Run it as the server's user. FILE may be - for standard input. It writes a new admin.token. Runs\n"
        "that were unfinished at the backup end INTERRUPTED, and build numbers jump ahead. Other tokens,\n"
        "sessions, runners and triggers stay suspended until \"varroactl restore confirm\".",
    .flags = flags,
    .least_words = 1,
    .most_words = 1,
    .run = restore,
};

const VrCommand vr_command_rotate_key = {
    .name = "rotate-key",
    .usage = "[--data-dir DIR]",
    .summary = "Replace storage.key, and encrypt the database's secrets again",
    .details =
        "Run it as the server's user. If the server is running, its next start does the work. Snapshots\n"
        "from upgrades are removed, since the old key opens them.",
    .flags = flags,
    .run = rotate_key,
};
