/* Saving: to the operator if the cache has changed, and then as the node's spare. The steps are in order from
 * the bottom up. */
#include "varroa/base/text.h"
#include "varroa/model/run.h"
#include "work.h"

static bool is_too_large(const VrCacheWork *work)
{
    const VrCacheSaving *saving = &work->saving;
    return saving->intent == VR_CACHE_SAVE && saving->most_bytes != VR_NO_NUMBER && work->measured &&
           work->measured->bytes > saving->most_bytes;
}

static void end(VrCacheWork *work)
{
    vr_cache_work_end(work,
                      json_pack("{sI sb}", "bytes", (json_int_t)(work->measured ? work->measured->bytes : 0),
                                "tooLarge", is_too_large(work)));
}

/* --- On the node. */

static void on_kept(VrCacheWork *work)
{
    vr_cache_work_learn_spare(work, work->measured, end);
}

static void keep(VrCacheWork *work)
{
    bool may_move = !work->is_workspace_kept && work->is_inside_workspace;
    if (!work->store || work->measured->leaves_out_too_much)
        end(work);
    else
        vr_cache_work_call(
            work, (const char *[]){"cache_keep", work->state.version, may_move ? "move" : "link", NULL},
            on_kept);
}

/* Every file that was restored is as it was. */
static bool is_intact(const VrCacheWork *work)
{
    return work->state.version && work->state.is_exact && !work->measured->is_unreliable &&
           (int64_t)work->measured->strict == work->state.strict;
}

/* The operator has no new version, so the directory is of use only as the one that was restored. */
static void keep_restored(VrCacheWork *work)
{
    if (is_intact(work) && !work->state.has_spare)
        keep(work);
    else if (!is_intact(work) && work->state.version && work->saving.intent != VR_CACHE_HAS_FAILED)
        vr_cache_work_learn(work, VR_KNOWN_VOLATILE, 0, end);
    else
        end(work);
}

/* --- At the operator. */

static void give_up(VrCacheWork *work)
{
    vr_cache_work_note(work, "not saved: %s", work->answer.fault);
    g_clear_pointer(&work->transfer, vr_cache_transfer_free);
    keep_restored(work);
}

static void on_committed(VrCacheWork *work)
{
    if (!work->reply) {
        give_up(work);
        return;
    }
    VrCacheListing *measured = work->measured;
    g_autofree char *amount = vr_cache_work_describe(work, vr_json_int(work->arriving, "files"),
                                                     vr_json_int(work->arriving, "unpackedBytes"));
    vr_cache_work_note(work, "saved: %s", amount);
    if (measured->is_unreliable) {
        end(work);
        return;
    }
    vr_cache_work_take_version(work, work->arriving);
    work->cutoff = measured->newest;
    measured->additions = 0;
    vr_cache_work_learn(work, VR_KNOWN_COPY, measured->whole, keep);
}

static void on_packed(VrCacheWork *work)
{
    if (work->answer.fault) {
        give_up(work);
        return;
    }
    json_t *totals = vr_cache_upload_totals(work->transfer);
    json_object_update(work->arriving, totals);
    g_clear_pointer(&work->transfer, vr_cache_transfer_free);
    g_autofree char *action = g_strconcat("caches/", vr_json_text(work->arriving, "id"), NULL);
    vr_cache_work_ask(work, action, totals, on_committed);
}

static void on_begun(VrCacheWork *work)
{
    work->arriving = g_steal_pointer(&work->reply);
    if (!work->arriving) {
        give_up(work);
        return;
    }
    g_autofree char *path = vr_cache_work_path(work, vr_json_text(work->arriving, "id"));
    const VrCacheTransferSpec spec = {work->cell, work->node_handle->assignment->team_uid, path,
                                      vr_cache_work_pump, work};
    work->transfer = vr_cache_upload(&spec, work->filter);
    vr_cache_work_call(work, (const char *[]){"cache_pack", NULL}, on_packed);
}

static void upload(VrCacheWork *work)
{
    vr_cache_work_ask(work, "caches", NULL, on_begun);
}

static void on_found(VrCacheWork *work)
{
    const char *valid = vr_json_str(work->reply, "id");
    if (!valid || vr_str_equal(valid, work->state.damaged)) {
        upload(work);
        return;
    }
    vr_cache_work_note(work, "not saved, since there is one with this key");
    keep_restored(work);
}

static bool is_unchanged(const VrCacheWork *work)
{
    return is_intact(work) && work->measured->additions == 0 &&
           (int64_t)work->measured->directories == work->state.directories &&
           vr_str_equal(work->state.key, work->restored_key);
}

static void decide(VrCacheWork *work)
{
    if (is_unchanged(work)) {
        vr_cache_work_note(work, "not saved, since it has not changed");
        keep_restored(work);
    } else if (work->state.key) {
        vr_cache_work_ask(work, "find-cache", NULL, on_found);
    } else {
        upload(work);
    }
}

static void on_measured(VrCacheWork *work)
{
    bool wants_saving = work->saving.intent == VR_CACHE_SAVE;
    work->measured = work->answer.fault ? NULL : g_steal_pointer(&work->answer.listing);
    if (!work->measured) {
        if (wants_saving)
            vr_cache_work_note(work, "not saved: %s", work->answer.fault ?: "there is no such directory");
        end(work);
    } else if (!wants_saving) {
        keep_restored(work);
    } else if (is_too_large(work)) {
        vr_cache_work_ask(work, "forget-caches", NULL, end);
    } else if (work->state.key && !work->key_directory) {
        /* The next command will have the key files as they were, and not as this one has left them. */
        decide(work);
    } else {
        vr_cache_work_find_key(work, decide);
    }
}

static void begin(VrCacheWork *work)
{
    if (work->saving.intent != VR_CACHE_SAVE && (!work->store || work->state.has_spare))
        end(work);
    else
        vr_cache_work_call(work, (const char *[]){"cache_list", NULL}, on_measured);
}

VrCacheWork *vr_cache_save_start(const VrCacheSpec *spec, const VrCacheSaving *saving,
                                 VrCacheCallback callback, void *data)
{
    VrCacheWork *work = vr_cache_work_new(spec, begin, callback, data);
    VrCacheState *state = &work->state;
    work->saving = *saving;
    work->saving.restored = NULL;
    vr_members_decode(vr_cache_state_members, saving->restored, state);
    if (!state->identity || !vr_run_id_is_valid(state->version ?: ""))
        g_clear_pointer(&state->version, g_free);
    work->restored_key = g_strdup(state->key);
    vr_file_time_keep_later(&work->cutoff, state->cutoff ?: "");
    if (state->version)
        vr_cache_work_open_store(work);
    return work;
}
