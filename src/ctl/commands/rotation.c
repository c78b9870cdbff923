/* Taking a runner or a cloud out of rotation, and putting it back. */
#include "ctl/commands.h"
#include "ctl/objects.h"
#include "varroa/base/clock.h"

static bool pause_node(VrArgs *args, const VrKind *kind, GError **error)
{
    return vr_objects_patch(args, kind, vr_args_word(args, 0), json_pack("{s{sb}}", "spec", "paused", true),
                            "paused", error);
}

static bool resume_node(VrArgs *args, const VrKind *kind, GError **error)
{
    json_auto_t *body = json_object();
    g_autoptr(VrSession) session = vr_session_open(args, error);
    json_auto_t *object =
        session ? vr_session_object(session, "POST", kind, vr_args_word(args, 0), "resume", body, error)
                : NULL;
    if (object)
        vr_print_outcome(kind->name, vr_object_name(object), "resumed");
    return object != NULL;
}

static bool drain_node(VrArgs *args, const VrKind *kind, GError **error)
{
    const char *name = vr_args_word(args, 0);
    int64_t timeout_ms = VR_DAY;
    json_auto_t *pause = json_pack("{s{sb}}", "spec", "paused", true);
    g_autoptr(VrSession) session =
        vr_args_duration(args, "timeout", &timeout_ms, error) ? vr_session_open(args, error) : NULL;
    json_auto_t *object =
        session ? vr_session_object(session, "PATCH", kind, name, NULL, pause, error) : NULL;
    if (!object)
        return false;

    for (int64_t deadline = vr_monotonic_ms() + timeout_ms, said = 0;; g_usleep(G_USEC_PER_SEC / 2)) {
        json_auto_t *statistics = vr_session_object(session, "GET", kind, name, "statistics", NULL, error);
        int64_t count = vr_json_int(statistics, "running");
        if (statistics && count == 0)
            vr_print_outcome(kind->name, name, "drained");
        if (count == 0)
            return statistics != NULL;
        if (vr_monotonic_ms() >= deadline)
            return vr_fail(
                error, VR_ERROR_UNAVAILABLE,
                "it is paused, but still busy; wait longer, or run: varroactl cancel --tenant %s --%s %s",
                vr_json_str(object, "spec.team") ?: "TEAM", kind == &vr_kind_cloud ? "cloud" : "runner",
                name);
        if (count != said)
            vr_note("Paused, and waiting for %d running build%s.", (int)count, count == 1 ? "" : "s");
        said = count;
    }
}

static const VrFlag drain_flags[] = {{"timeout", "DURATION", "how long to wait; by default 24h"}, {0}};

#define NODE_COMMAND(noun, verb, what_it_does, its_flags)                                                    \
    static bool verb##_##noun(VrArgs *args, GError **error)                                                  \
    {                                                                                                        \
        return verb##_node(args, &vr_kind_##noun, error);                                                    \
    }                                                                                                        \
    const VrCommand vr_ctl_##noun##_##verb = {.name = #noun " " #verb,                                       \
                                              .usage = "NAME",                                               \
                                              .summary = (what_it_does),                                     \
                                              .flags = (its_flags),                                          \
                                              .least_words = 1,                                              \
                                              .most_words = 1,                                               \
                                              .run = verb##_##noun}

NODE_COMMAND(runner, pause, "Start no more builds on a runner; running ones finish", NULL);
NODE_COMMAND(runner, drain, "Pause a runner, and wait for its builds to finish", drain_flags);
NODE_COMMAND(runner, resume, "Let a paused runner take builds again", NULL);
NODE_COMMAND(cloud, pause, "Start no more builds on a cloud; running ones finish", NULL);
NODE_COMMAND(cloud, drain, "Pause a cloud, and wait for its builds to finish", drain_flags);
NODE_COMMAND(cloud, resume, "Let a paused cloud take builds again", NULL);
