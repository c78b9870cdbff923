#include "image_guard.h"

#include "varroa/base/text.h"
#include "varroa/model/cloud.h"

static void count_guard(VrOperator *op, const char *counter, int change)
{
    vr_store_set_counter(op->store, counter, vr_store_counter(op->store, counter) + change);
}

/* Each private pull is counted on disk before the cell hears of it. */
bool vr_guard_image(VrRun *run, const VrImage *image, bool may_pull_privately)
{
    g_autofree char *counter = g_strconcat("guarded/", image->repository, NULL);
    if (vr_str_equal(image->registry, "localhost"))
        return false; /* how Podman names what was built on it */
    if (may_pull_privately && !run->guard) {
        run->guard = g_strdup(counter);
        count_guard(run->op, counter, 1);
    }
    return vr_store_counter(run->op->store, counter) > 0;
}

void vr_guard_pulled_nothing(VrRun *run)
{
    if (run->guard)
        count_guard(run->op, run->guard, -1);
}

bool vr_guard_image_for_good(VrRun *run, const VrImage *image, bool may_pull_privately)
{
    char *own = g_steal_pointer(&run->guard);
    bool is_guarded = vr_guard_image(run, image, may_pull_privately);
    g_free(run->guard);
    run->guard = own;
    return is_guarded;
}

/* What a pod template pulls with Secrets of its own is guarded for good. */
GStrv vr_guard_pod(VrRun *run, json_t *pod)
{
    json_auto_t *containers = vr_pod_containers(pod);
    g_autoptr(GStrvBuilder) guarded = g_strv_builder_new();
    bool has_logins = json_array_size(vr_json_at(pod, "spec.imagePullSecrets")) > 0;
    for (size_t i = 0; i < json_array_size(containers); i++) {
        const char *name = vr_json_text(json_array_get(containers, i), "image");
        g_auto(VrImage) image = {0};
        if (!vr_image_parse(name, &image, NULL))
            continue;
        if (vr_guard_image_for_good(run, &image, has_logins))
            g_strv_builder_add(guarded, name);
    }
    return g_strv_builder_end(guarded);
}
