#include <errno.h>
#include <fts.h>
#include <string.h>
#include <time.h>

#include "checkout_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"

#define MAX_MINUTES 60
#define CLOCK_SKEW_SECONDS 60

bool vr_checkout_job_check(const VrCheckoutJob *job, GError **error)
{
    return vr_check_not_cancelled(job->checkout->cancelled, error) &&
           (vr_monotonic_ms() < job->deadline ||
            vr_fail(error, VR_ERROR_EXPIRED, "the checkout took more than the limit of %d minutes",
                    MAX_MINUTES));
}

void vr_checkout_job_note(const VrCheckoutJob *job, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *text = g_strdup_vprintf(format, values);
    va_end(values);
    g_autofree char *line = vr_text_printable(text, -1, 1000);
    if (job->checkout->note)
        job->checkout->note(job->checkout->data, line);
}

static const char *directory_of(const json_t *repository)
{
    const char *directory = vr_json_text(repository, "directory");
    return vr_str_equal(directory, ".") ? "" : directory;
}

static bool clone_repository(VrCheckoutJob *job, json_t *repository, GError **error)
{
    const char *origin = vr_json_text(repository, "url");
    g_autoptr(VrRepositoryUrl) url = vr_repository_url_parse(origin, error);
    if (!url)
        return false;
    VrClone clone = {.url = url,
                     .origin = origin,
                     .ref = vr_json_str(repository, "ref"),
                     .commit = vr_json_str(repository, "commit"),
                     .since = vr_json_str(repository, "since"),
                     .merge_target = vr_json_str(repository, "mergeTarget"),
                     .is_untrusted = vr_json_bool(repository, "isUntrusted"),
                     .directory = directory_of(repository)};
    json_auto_t *found = vr_clone(job, &clone, error);
    if (!found)
        g_prefix_error(error, "cannot check out %s: ", origin);
    return found && json_object_update(repository, found) == 0;
}

static int outer_first(const void *a, const void *b)
{
    return (int)strlen(directory_of(*(json_t *const *)a)) - (int)strlen(directory_of(*(json_t *const *)b));
}

static bool clone_all(VrCheckoutJob *job, json_t *repositories, GError **error)
{
    g_autoptr(GPtrArray) order = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(repositories); i++)
        g_ptr_array_add(order, json_array_get(repositories, i));
    g_ptr_array_sort(order, outer_first);
    for (guint i = 0; i < order->len; i++) {
        if (!clone_repository(job, order->pdata[i], error))
            return false;
    }
    return true;
}

static bool pack_entry(VrCheckoutJob *job, VrTreeWriter *writer, const FTSENT *entry, time_t mtime,
                       GError **error)
{
    if (entry->fts_level == FTS_ROOTLEVEL || entry->fts_info == FTS_DP)
        return true;
    if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS)
        return vr_fail(error, entry->fts_errno == ENAMETOOLONG ? VR_ERROR_INVALID : VR_ERROR_FAILED,
                       "cannot read a file of the checkout: %s", g_strerror(entry->fts_errno));
    struct stat status = *entry->fts_statp;
    status.st_mtime = mtime;
    return vr_checkout_job_check(job, error) &&
           vr_tree_writer_add_file(writer, entry->fts_path + strlen(job->workspace) + 1, entry->fts_path,
                                   &status, error);
}

static bool pack(VrCheckoutJob *job, GError **error)
{
    if (!vr_share_claim(job, vr_checkout_job_measure(job, job->workspace).content, error))
        return false;
    /* One time for all, so that make does not take the order of checking out for an order of changes. */
    time_t mtime = time(NULL) - CLOCK_SKEW_SECONDS;
    g_autoptr(VrTreeWriter) writer =
        vr_tree_writer_new(job->checkout->archive, false, job->checkout->cancelled);
    FTS *walk = fts_open((char *[]){job->workspace, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return vr_fail_errno(error, "cannot read the checkout");
    bool packed = true;
    for (const FTSENT *entry; packed && (entry = fts_read(walk));)
        packed = pack_entry(job, writer, entry, mtime, error);
    packed = packed && (errno == 0 || vr_fail_errno(error, "cannot read the checkout"));
    fts_close(walk);
    return packed && vr_tree_writer_finish(writer, error);
}

static json_t *check_out(VrCheckoutJob *job, GError **error)
{
    json_auto_t *repositories = json_deep_copy(job->checkout->repositories);
    bool cloned = clone_all(job, repositories, error);
    vr_login_forget(job);
    return cloned && pack(job, error) ? json_incref(repositories) : NULL;
}

static json_t *list(VrCheckoutJob *job, GError **error)
{
    g_autoptr(VrRepositoryUrl) url =
        vr_repository_url_parse(vr_json_text(json_array_get(job->checkout->repositories, 0), "url"), error);
    g_autoptr(VrRemote) remote = url ? vr_remote_open(job, url, error) : NULL;
    return remote ? vr_remote_describe(remote, error) : NULL;
}

static json_t *run_job(const VrCheckout *checkout, json_t *(*work)(VrCheckoutJob *job, GError **error),
                       GError **error)
{
    g_autofree char *team = g_canonicalize_filename(checkout->team_directory, NULL);
    g_autofree char *scratch = g_canonicalize_filename(checkout->scratch_directory, NULL);
    g_autofree char *workspace = g_build_filename(scratch, "workspace", NULL);
    g_autoptr(GString) complaints = g_string_new(NULL);
    VrCheckoutJob job = {.checkout = checkout,
                         .team = team,
                         .scratch = scratch,
                         .workspace = workspace,
                         .deadline = vr_monotonic_ms() + MAX_MINUTES * VR_MINUTE,
                         .complaints = complaints};
    bool ready = vr_directory_make(workspace, error) && vr_git_check_version(&job, error) &&
                 vr_login_prepare(&job, error);
    json_t *found = ready ? work(&job, error) : NULL;
    vr_login_forget(&job);
    vr_share_release(&job);
    return found;
}

json_t *vr_checkout(const VrCheckout *checkout, GError **error)
{
    return run_job(checkout, check_out, error);
}

json_t *vr_checkout_list(const VrCheckout *checkout, GError **error)
{
    return run_job(checkout, list, error);
}
