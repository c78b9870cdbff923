/* Restoring: from the directory itself, or the node's spare, or else the operator. The last two are put on a
 * stage, and reach the directory only once they are known to be whole. The steps are in order from the bottom
 * up. */
#include <inttypes.h>
#include <string.h>

#include "varroa/base/text.h"
#include "work.h"

static void end(VrCacheWork *work)
{
    vr_cache_work_end(work,
                      json_pack("{so}", "state", vr_members_encode(vr_cache_state_members, &work->state)));
}

static void miss(VrCacheWork *work)
{
    vr_cache_work_note(work, "a miss, since it could not be restored: %s", work->answer.fault);
    g_clear_pointer(&work->transfer, vr_cache_transfer_free);
    work->state.damaged = g_steal_pointer(&work->state.version);
    vr_cache_work_call(work, (const char *[]){"cache_drop", NULL}, end);
}

/* @listing is of the directory, or NULL if there is none to believe. */
static void hit(VrCacheWork *work, const VrCacheListing *listing)
{
    VrCacheState *state = &work->state;
    const char *job = vr_json_str(work->found, "job");
    g_autofree char *amount = vr_cache_work_describe(work, vr_json_int(work->found, "files"),
                                                     vr_json_int(work->found, "unpackedBytes"));
    vr_cache_work_note(work, "restored %s, as run %s%s%s saved it: %s", work->origin,
                       vr_json_text(work->found, "run"), job ? " of " : "", job ?: "", amount);
    if (!listing) {
        end(work);
        return;
    }
    vr_str_set(&state->cutoff, work->cutoff.text);
    state->strict = (int64_t)listing->strict;
    state->directories = (int64_t)listing->directories;
    state->is_exact = vr_cache_work_knows(work, VR_KNOWN_COPY, listing->original) ||
                      (work->staged && work->staged->shape == listing->shape);
    /* For a later build that may find the directory still there. */
    if (work->node_handle->node && (work->is_workspace_kept || !work->is_inside_workspace))
        vr_cache_work_learn(work, state->is_exact ? VR_KNOWN_COPY : VR_KNOWN_HOLDER, listing->original, end);
    else
        end(work);
}

/* --- From the stage. */

static void on_placed(VrCacheWork *work)
{
    if (work->answer.fault)
        miss(work);
    else
        hit(work, work->answer.was_renamed ? work->staged : vr_cache_work_listing(work));
}

static void place(VrCacheWork *work)
{
    vr_cache_work_call(work, (const char *[]){"cache_place", work->is_inside_workspace ? "inside" : "", NULL},
                       on_placed);
}

static void take_stage_listing(VrCacheWork *work)
{
    vr_cache_listing_free(work->staged);
    work->staged = vr_cache_work_listing(work) ? g_steal_pointer(&work->answer.listing) : NULL;
}

static bool is_volatile(const VrCacheWork *work)
{
    return vr_cache_work_knows(work, VR_KNOWN_VOLATILE, 0);
}

/* --- From the operator. */

static void on_stage_kept(VrCacheWork *work)
{
    work->state.has_spare = work->answer.was_kept;
    vr_cache_work_learn_spare(work, work->staged, place);
}

static void keep_stage(VrCacheWork *work)
{
    if (is_volatile(work))
        vr_cache_work_call(work, (const char *[]){"cache_keep", work->state.version, "stage", NULL},
                           on_stage_kept);
    else
        place(work);
}

static void on_received(VrCacheWork *work)
{
    if (work->answer.fault) {
        miss(work);
        return;
    }
    g_clear_pointer(&work->transfer, vr_cache_transfer_free);
    take_stage_listing(work);
    if (!work->staged) {
        place(work);
        return;
    }
    work->cutoff = work->staged->newest;
    vr_cache_work_learn(work, VR_KNOWN_COPY, work->staged->original, keep_stage);
}

static void download(VrCacheWork *work)
{
    int64_t bytes = vr_json_int(work->found, "bytes"), tar_bytes = vr_json_int(work->found, "unpackedBytes");
    g_autofree char *path = vr_cache_work_path(work, work->state.version);
    g_autofree char *size = g_strdup_printf("%" PRId64, work->has_zstd ? bytes : tar_bytes);
    const VrCacheTransferSpec spec = {work->cell, work->node_handle->assignment->team_uid, path,
                                      vr_cache_work_pump, work};
    work->origin = "from the server";
    work->state.has_spare = false;
    work->cutoff = (VrFileTime){0};
    work->transfer = vr_cache_download(&spec, bytes, work->has_zstd ? 0 : tar_bytes);
    vr_cache_work_call(work, (const char *[]){"cache_receive", size, work->has_zstd ? "zstd" : NULL, NULL},
                       on_received);
}

/* --- From the node. */

static void on_pruned(VrCacheWork *work)
{
    const VrCacheListing *listing = vr_cache_work_listing(work);
    /* It may be a copy, whose fingerprint is not the spare's. */
    if (!listing || listing->strays->len > 0 ||
        listing->files != work->staged->files - work->staged->additions) {
        download(work);
        return;
    }
    take_stage_listing(work);
    place(work);
}

static int compare_backwards(const void *a, const void *b)
{
    return vr_compare_strings(b, a);
}

/* What one build has added, or the filter leaves out, must not reach the next. */
static void prune(VrCacheWork *work)
{
    const VrCacheListing *listing = work->staged;
    guint count;
    g_autofree void **directories = g_hash_table_get_keys_as_array(listing->stray_directories, &count);
    qsort(directories, count, sizeof *directories, compare_backwards);
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    g_ptr_array_add(words, "cache_prune");
    g_ptr_array_extend(words, listing->strays, NULL, NULL);
    g_ptr_array_add(words, "");
    for (guint i = 0; i <= count; i++)
        g_ptr_array_add(words, directories[i]);
    vr_cache_work_call(work, (const char *const *)words->pdata, on_pruned);
}

static void on_taken(VrCacheWork *work)
{
    work->state.has_spare = work->answer.was_copied;
    take_stage_listing(work);
    const VrCacheListing *listing = work->staged;
    if (!listing || listing->has_too_many_strays ||
        !vr_cache_work_knows(work, VR_KNOWN_COPY, listing->original))
        download(work);
    else if (work->state.has_spare)
        vr_cache_work_relearn(work, VR_KNOWN_COPY, listing->original, prune);
    else if (g_hash_table_size(listing->stray_directories) > 0)
        prune(work);
    else
        place(work);
}

static void on_looked(VrCacheWork *work)
{
    const VrCacheListing *listing = vr_cache_work_listing(work);
    work->has_zstd = work->answer.has_zstd;
    work->state.has_spare = work->answer.has_spare;
    work->origin = "from the node";
    if (listing && (vr_cache_work_knows(work, VR_KNOWN_COPY, listing->original) ||
                    vr_cache_work_knows(work, VR_KNOWN_HOLDER, listing->original))) {
        work->origin = "in place";
        hit(work, listing);
    } else if (work->state.has_spare) {
        vr_cache_work_call(work, (const char *[]){"cache_take", is_volatile(work) ? "copy" : NULL, NULL},
                           on_taken);
    } else {
        download(work);
    }
}

static void on_found(VrCacheWork *work)
{
    work->found = g_steal_pointer(&work->reply);
    if (vr_json_str(work->found, "id")) {
        vr_cache_work_take_version(work, work->found);
        vr_cache_work_call(work, (const char *[]){"cache_look", work->state.version, NULL}, on_looked);
        return;
    }
    if (work->found)
        vr_cache_work_note(work, "a miss, since none is saved%s", work->state.key ? " with this key" : "");
    else
        vr_cache_work_note(work, "a miss, since it could not be looked up: %s", work->answer.fault);
    end(work);
}

static void find(VrCacheWork *work)
{
    vr_cache_work_ask(work, "find-cache", NULL, on_found);
}

static void begin(VrCacheWork *work)
{
    vr_cache_work_find_key(work, find);
}

VrCacheWork *vr_cache_restore_start(const VrCacheSpec *spec, VrCacheCallback callback, void *data)
{
    return vr_cache_work_new(spec, begin, callback, data);
}
