#include "clone_flags.h"

#include "varroa/base/clock.h"
#include "varroa/model/clone_options.h"

static bool check_has_repository(const VrArgs *args, GError **error)
{
    static const VrFlag flags[] = {VR_CLONE_FLAGS};
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++) {
        if (vr_args_has(args, flags[i].name) && !vr_args_has(args, "repo"))
            return vr_fail(error, VR_ERROR_USAGE, "--%s says how to clone, so it goes with --repo",
                           flags[i].name);
    }
    return true;
}

static bool check_values(const VrArgs *args, const char *flag, VrTextCheck check, GError **error)
{
    for (const char *const *value = vr_args_all(args, flag); *value; value++) {
        g_autoptr(GError) fault = NULL;
        if (!check(*value, &fault))
            return vr_fail(error, VR_ERROR_USAGE, "--%s: %s", flag, fault->message);
    }
    return true;
}

json_t *vr_clone_options_from_flags(const VrArgs *args, GError **error)
{
    int64_t depth = 0, submodule_depth = 0, timeout_ms = 0;
    if (!check_has_repository(args, error) ||
        !vr_args_int(args, "depth", 0, VR_CLONE_MAX_DEPTH, &depth, error) ||
        !vr_args_int(args, "submodule-depth", 0, VR_CLONE_MAX_DEPTH, &submodule_depth, error) ||
        !vr_args_duration(args, "clone-timeout", &timeout_ms, error) ||
        !check_values(args, "sparse", vr_check_sparse_pattern, error) ||
        !check_values(args, "refspec", vr_check_refspec, error) ||
        !check_values(args, "submodules", vr_check_submodules, error))
        return NULL;
    if (vr_args_has(args, "clone-timeout") &&
        (timeout_ms == 0 || timeout_ms % VR_MINUTE != 0 || timeout_ms > VR_CLONE_MAX_MINUTES * VR_MINUTE)) {
        vr_fail(error, VR_ERROR_USAGE, "--clone-timeout takes whole minutes, from 1m to %dm",
                VR_CLONE_MAX_MINUTES);
        return NULL;
    }
    json_t *options = json_object();
    vr_clone_options_encode(&(VrCloneOptions){.depth = (unsigned)depth,
                                              .sparse = (GStrv)vr_args_all(args, "sparse"),
                                              .refspecs = (GStrv)vr_args_all(args, "refspec"),
                                              .no_tags = vr_args_has(args, "no-tags"),
                                              .no_lfs = vr_args_has(args, "no-lfs"),
                                              .submodule_depth = (unsigned)submodule_depth,
                                              .submodule_tracking = vr_args_has(args, "submodule-tracking"),
                                              .timeout_minutes = (unsigned)(timeout_ms / VR_MINUTE)},
                            options);
    vr_json_put_str(options, "submodules", vr_args_get(args, "submodules"));
    return options;
}
