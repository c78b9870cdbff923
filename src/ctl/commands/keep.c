/* Keeping runs, and deleting them. */
#include "ctl/commands.h"
#include "ctl/objects.h"
#include "varroa/model/run.h"

static bool keep(VrArgs *args, GError **error)
{
    g_autoptr(VrSession) session = vr_session_open(args, error);
    if (!session)
        return false;
    bool is_off = vr_args_has(args, "off");
    json_auto_t *run =
        vr_run_request(session, "POST", vr_args_word(args, 0), is_off ? "/unkeep" : "/keep", error);
    if (!run)
        return false;
    vr_print_outcome("Run", vr_json_text(run, "id"), is_off ? "no longer kept" : "kept");
    return true;
}

static bool check_all_can_go(VrSession *session, const char *const *ids, GError **error)
{
    for (; *ids; ids++) {
        json_auto_t *run = vr_run_request(session, "GET", *ids, "", error);
        if (!run || !vr_run_check_deletable(run, error))
            return false;
    }
    return true;
}

bool vr_runs_delete(VrArgs *args, const char *const *ids, GError **error)
{
    g_autoptr(VrSession) session = vr_session_open(args, error);
    if (!session || (ids[1] && !check_all_can_go(session, ids, error)))
        return false;
    for (; *ids; ids++) {
        json_auto_t *run = vr_run_request(session, "DELETE", *ids, "", error);
        if (!run)
            return false;
        vr_print_outcome("Run", *ids, "deleted");
    }
    return true;
}

const VrCommand vr_ctl_keep = {
    .name = "keep",
    .usage = "RUN [--off]",
    .summary = "Keep a run, with its log and artifacts, for ever",
    .details = "No retention or storage budget removes a kept run, and it cannot be deleted.",
    .flags = (const VrFlag[]){{"off", NULL, "let it go like any other again"}, {0}},
    .least_words = 1,
    .most_words = 1,
    .run = keep,
};
