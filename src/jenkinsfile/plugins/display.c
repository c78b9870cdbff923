/* xvfb and xvnc: a display for the block. The server picks a free number itself. */
#include <string.h>

#include "program.h"

static VrValue run_display(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    const char *log, *number;
    vr_try(vr_program_need_sh(step));
    vr_try(vr_step_private_file(step, "", &log));
    vr_try(vr_step_private_file(step, "", &number));
    g_autoptr(GString) command =
        g_string_new("\"$(command -v Xvfb || echo Xvnc)\" -displayfd 3 -nolisten tcp");
    if (vr_json_int(step->arguments, "displayName") > 0)
        g_string_append_printf(command, " :%" PRId64, vr_json_int(step->arguments, "displayName"));
    g_string_append_printf(
        command, " $(command -v Xvfb >/dev/null && echo -screen 0 %s || echo -rfbport -1)",
        vr_exec_quote(flow, vr_argument_text(step->arguments, "screen") ?: "1280x1024x24"));
    vr_try(vr_exec_append_words(flow, vr_json_text(step->arguments, "additionalOptions"), command));
    const char *script =
        vr_keep(flow,
                "%s 3>%s >%s 2>&1 </dev/null &\ntries=300\nuntil [ -s %s ]; do\n"
                "kill -0 $! 2>/dev/null && [ $((tries -= 1)) -gt 0 ] || { kill $! 2>/dev/null || :; cat %s; "
                "exit 1; }\n"
                "sleep 0.1 2>/dev/null || sleep 1\ndone\necho $! \"$(cat %s)\"",
                command->str, vr_exec_quote(flow, number), vr_exec_quote(flow, log),
                vr_exec_quote(flow, number), vr_exec_quote(flow, log), vr_exec_quote(flow, number));
    VrValue said = vr_try(
        vr_exec_quietly(flow, &step->context, "start Xvfb or Xvnc, one of which the node must have", script));
    char *rest;
    int64_t process = g_ascii_strtoll(vr_value_text(step->groovy, said), &rest, 10);
    if (process <= 1 || *rest != ' ')
        return vr_abort(flow, "the X server did not say which display it has");
    vr_env_set(flow, &step->context, "DISPLAY", vr_keep(flow, ":%s", rest + 1));
    VrValue outcome = vr_step_body(step);
    vr_tidy(flow, "exec", vr_exec_request(flow, &step->context, vr_keep(flow, "kill %" PRId64, process)));
    return outcome;
}

#define XVFB "screen displayName:int additionalOptions"
#define XVFB_IGNORES                                                                                         \
    VR_IGNORES(                                                                                              \
        {"autoDisplayName displayNameOffset parallelBuild", "the server picks a free display itself"},       \
        {"installationName assignedLabels", "Xvfb is always that of the node's PATH"},                       \
        {"timeout shutdownWithBuild debug", "the display is awaited, and lasts for its block"})
#define XVNC_IGNORES                                                                                         \
    VR_IGNORES({"takeScreenshot", "Varroa takes no pictures of a display"},                                  \
               {"useXauthority", "the display has no network port, and admits the node's own users"})

static const VrSymbol steps[] = {
    {"xvfb", XVFB, VR_TAKES_BODY | VR_NEEDS_NODE, run_display, XVFB_IGNORES},
    {"xvnc", "", VR_TAKES_BODY | VR_NEEDS_NODE, run_display, XVNC_IGNORES},
    {0},
};
static const VrSymbol wrappers[] = {
    {"Xvfb", XVFB, 0, run_display, XVFB_IGNORES}, {"Xvnc", "", 0, run_display, XVNC_IGNORES}, {0}};

const VrFamily vr_display_symbols[] = {
    {VR_STEPS, "step", steps}, {"wrapper", "wrapper", wrappers, .is_directive = true}, {0}};
