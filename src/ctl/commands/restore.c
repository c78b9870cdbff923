/* Reviewing what a restore has suspended. */
#include <stdio.h>
#include <unistd.h>

#include "ctl/commands.h"
#include "ctl/output.h"
#include "ctl/session.h"

#define RESTORE_PATH "/api/v1/restore"

static void print_suspended(const json_t *restore)
{
    g_autoptr(VrTable) table = vr_table_new();
    size_t index;
    json_t *item;
    if (!vr_json_at(restore, "id")) {
        vr_note("No restore is waiting to be confirmed.");
        return;
    }
    vr_table_row(table, (const char *[]){"KIND", "NAME", "TEAM", "DETAIL", NULL});
    json_array_foreach (json_object_get(restore, "items"), index, item)
        vr_table_row(table,
                     (const char *[]){vr_json_text(item, "kind"), vr_json_text(item, "name"),
                                      vr_json_text(item, "tenant"), vr_json_text(item, "detail"), NULL});
    vr_table_print(table);
    fflush(stdout);
}

static bool list(VrArgs *args, GError **error)
{
    VrFormat format;
    g_autoptr(VrSession) session = vr_format_read(args, &format, error) ? vr_session_open(args, error) : NULL;
    json_auto_t *restore = session ? vr_api_call(session->api, "GET", RESTORE_PATH, NULL, error) : NULL;
    if (restore && !vr_print_as_data(format, restore))
        print_suspended(restore);
    return restore != NULL;
}

static bool ask(GError **error)
{
    char answer[16] = "";
    fputs("Revoke or delete first whatever was removed since the backup. Let all of these work again? [y/N] ",
          stderr);
    return (fgets(answer, sizeof answer, stdin) && g_ascii_tolower(*answer) == 'y') ||
           vr_fail(error, VR_ERROR_FAILED, "nothing was confirmed");
}

static bool confirm(VrArgs *args, GError **error)
{
    g_autoptr(VrSession) session = vr_session_open(args, error);
    json_auto_t *restore = session ? vr_api_call(session->api, "GET", RESTORE_PATH, NULL, error) : NULL;
    if (!restore)
        return false;
    print_suspended(restore);
    if (!vr_json_at(restore, "id"))
        return true;
    if (isatty(STDIN_FILENO) && !ask(error))
        return false;
    json_auto_t *body = json_pack("{sO}", "id", json_object_get(restore, "id"));
    json_auto_t *confirmed = vr_api_call(session->api, "POST", RESTORE_PATH "/confirm", body, error);
    if (confirmed)
        vr_note("Confirmed. These work again.");
    return confirmed != NULL;
}

const VrCommand vr_ctl_restore_list = {
    .name = "restore list",
    .summary = "List the users, tokens, sessions, runners and Pipelines that a restore has suspended",
    .flags = (const VrFlag[]){VR_FLAG_OUTPUT, {0}},
    .run = list,
};

const VrCommand vr_ctl_restore_confirm = {
    .name = "restore confirm",
    .summary = "List what a restore has suspended, and let it work again",
    .details =
        "At a terminal it asks first. Revoke or delete beforehand whatever was removed since the backup.",
    .run = confirm,
};
