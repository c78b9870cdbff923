/* A team's mirrors, and all the checkouts that are being made for it, have one share of the disk. */
#include <fts.h>

#include "checkout_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/disk.h"
#include "varroa/model/quantity.h"

#define BYTES_PER_BLOCK 512

static GMutex mutex;
static GSList *jobs; /* those that have claimed room, on any thread */

VrDirectorySize vr_checkout_job_measure(const VrCheckoutJob *job, const char *directory)
{
    VrDirectorySize size = {0};
    FTS *walk = fts_open((char *[]){(char *)directory, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return size;
    /* In this order, since glibc leaks a walk that is closed before its first read. */
    for (const FTSENT *entry; (entry = fts_read(walk)) && (!job || vr_checkout_job_check(job, NULL));) {
        if (entry->fts_info == FTS_F)
            size.content += entry->fts_statp->st_size;
        if (entry->fts_info != FTS_F && entry->fts_info != FTS_D && entry->fts_info != FTS_SL)
            continue;
        int64_t bytes = entry->fts_statp->st_blocks * BYTES_PER_BLOCK;
        size.stored += bytes;
        size.own += entry->fts_info == FTS_D || entry->fts_statp->st_nlink == 1 ? bytes : 0;
    }
    fts_close(walk);
    return size;
}

int64_t vr_checkout_kept_bytes(const char *directory)
{
    return vr_checkout_job_measure(NULL, directory).own;
}

/* Returns what all the checkouts of its team have claimed. */
static int64_t record_claim(VrCheckoutJob *job, int64_t bytes)
{
    g_mutex_lock(&mutex);
    if (!g_slist_find(jobs, job))
        jobs = g_slist_prepend(jobs, job);
    job->claimed_bytes = bytes;
    int64_t total = 0;
    for (const GSList *entry = jobs; entry; entry = entry->next) {
        const VrCheckoutJob *other = entry->data;
        total += g_str_equal(other->team, job->team) ? other->claimed_bytes : 0;
    }
    g_mutex_unlock(&mutex);
    return total;
}

void vr_share_release(VrCheckoutJob *job)
{
    g_mutex_lock(&mutex);
    jobs = g_slist_remove(jobs, job);
    g_mutex_unlock(&mutex);
}

static bool refuse(int64_t needed, VrDisk disk, GError **error)
{
    bool is_too_large = needed > vr_disk_largest_share(disk);
    g_autofree char *wanted = vr_size_text(needed);
    g_autofree char *most = vr_size_text(is_too_large ? vr_disk_largest_share(disk) : vr_disk_share(disk));
    if (!is_too_large)
        return vr_fail(
            error, VR_ERROR_FAILED,
            "the cell's disk is short of room, so one team's git mirrors and checkouts may now take "
            "%s of it, and this team's need at least %s; have the disk freed or enlarged",
            most, wanted);
    return vr_fail(
        error, VR_ERROR_TOO_LARGE,
        "one team's git mirrors and checkouts may take %s of the cell's disk, and this team's need at "
        "least %s; make the repository smaller, start fewer builds at once, or have the disk enlarged",
        most, wanted);
}

bool vr_share_claim(VrCheckoutJob *job, int64_t coming_bytes, GError **error)
{
    static const int64_t idle_ms[] = {VR_DAY, VR_HOUR, VR_MINUTE, 0};
    g_autofree char *mirrors = g_build_filename(job->team, VR_MIRRORS, NULL);
    int64_t checkouts = record_claim(job, vr_checkout_job_measure(job, job->workspace).own + coming_bytes);
    for (size_t i = 0;; i++) {
        int64_t needed = checkouts + vr_checkout_job_measure(job, mirrors).stored;
        VrDisk disk = vr_disk_of(job->scratch);
        if (needed <= vr_disk_share(disk))
            return true;
        if (i == G_N_ELEMENTS(idle_ms)) {
            /* So that the team's other checkouts do not fail for what will never be written. */
            vr_share_release(job);
            return refuse(needed, disk, error);
        }
        vr_checkout_prune(job->team, idle_ms[i]);
    }
}
