/* A mirror has a shelf for each way of fetching: whole or shallow, and with all blobs or with few. */
#include "mirror.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "varroa/base/clock.h"
#include "varroa/base/crypto.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"

#define LOCK_SUFFIX ".lock" /* its time of change is the mirror's last use */
#define RETRY_MICROSECONDS 5000
#define MAX_LAYERS 12
#define MERGED_LAYERS 6 /* at most so many are left alone when there are too many */

struct VrMirror {
    VrCheckoutJob *job;
    int lock;
    char *complete, *partial; /* the two shelves of its kind */
    const char *shelf;        /* the one in use */
    char *tags;               /* a digest of those that are wanted */
    bool has_same_tags;
    char *wanted; /* a digest of the wants */
};

/* A descriptor, or -1 with errno EWOULDBLOCK if it is worth trying again. */
static int try_lock(const char *mirror)
{
    g_autofree char *path = g_strconcat(mirror, LOCK_SUFFIX, NULL);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    struct stat status = {0};
    int fault = fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &status) < 0 ? errno : 0;
    if (fault == 0 && status.st_nlink > 0)
        return fd;
    vr_fd_close(fd);
    errno = fault ?: EWOULDBLOCK; /* it was pruned between the open and the lock */
    return -1;
}

static int wait_for_lock(const VrCheckoutJob *job, const char *mirror, GError **error)
{
    for (; vr_checkout_job_check(job, error); g_usleep(RETRY_MICROSECONDS)) {
        int lock = try_lock(mirror);
        if (lock >= 0)
            return lock;
        if (errno != EWOULDBLOCK) {
            vr_fail_errno(error, "cannot lock the mirror");
            break;
        }
    }
    return -1;
}

void vr_mirror_close(VrMirror *mirror)
{
    vr_fd_close(mirror->lock);
    vr_checkout_job_release_mirror(mirror->job);
    g_free(mirror->complete);
    g_free(mirror->partial);
    g_free(mirror->tags);
    g_free(mirror->wanted);
    g_free(mirror);
}

const char *vr_mirror_shelf(const VrMirror *mirror)
{
    return mirror->shelf;
}

bool vr_mirror_save(VrMirror *mirror, const VrObjects *objects, GError **error)
{
    g_autoptr(GKeyFile) notes = g_key_file_new();
    g_key_file_set_string(notes, VR_NOTES, "wanted", mirror->wanted);
    g_key_file_set_string(notes, VR_NOTES, "tags", mirror->tags);
    /* A server that cannot filter sends everything. */
    mirror->shelf = objects->is_partial ? mirror->partial : mirror->complete;
    if (!objects->is_partial)
        vr_directory_remove(mirror->partial);
    return vr_objects_save(objects, mirror->shelf, notes, error);
}

static GPtrArray *all_of(const VrWants *wants)
{
    GPtrArray *ids = g_ptr_array_copy(wants->trunk, NULL, NULL);
    g_ptr_array_extend(ids, wants->tags, NULL, NULL);
    g_ptr_array_extend(ids, wants->others, NULL, NULL);
    return ids;
}

static char *digest_of(const GPtrArray *unsorted, unsigned how_deep)
{
    g_autoptr(GPtrArray) ids = g_ptr_array_copy((GPtrArray *)unsorted, NULL, NULL);
    g_autofree char *depth = g_strdup_printf("%u", how_deep);
    g_ptr_array_sort(ids, vr_compare_strings);
    g_ptr_array_add(ids, depth);
    g_ptr_array_add(ids, NULL);
    g_autofree char *text = g_strjoinv(" ", (char **)ids->pdata);
    return vr_sha256_hex(text);
}

typedef struct {
    GHashTable *layers; /* each former tip's index */
    guint first;
} Withdrawal;

/* "ID", or "ID NAME". */
static bool note_withdrawn(void *data, const char *record, GError **error)
{
    Withdrawal *withdrawal = data;
    g_autofree char *id = g_strndup(record, strcspn(record, " "));
    void *layer;
    if (g_hash_table_lookup_extended(withdrawal->layers, id, NULL, &layer))
        withdrawal->first = MIN(withdrawal->first, GPOINTER_TO_UINT(layer));
    return true;
}

/* Lowers @first to the first layer that has a tip which the @ids no longer reach. */
static bool find_withdrawn(const VrMirror *mirror, const VrObjects *objects, const GPtrArray *ids,
                           guint *first, GError **error)
{
    g_autoptr(GHashTable) layers = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) revisions = g_string_new(NULL);
    for (guint i = objects->layers->len; i-- > 0;) {
        const GPtrArray *tips = ((const VrLayer *)objects->layers->pdata[i])->tips;
        for (guint j = 0; j < tips->len; j++)
            g_hash_table_insert(layers, tips->pdata[j], GUINT_TO_POINTER(i));
    }
    for (guint i = 0; i < ids->len; i++) {
        g_hash_table_remove(layers, ids->pdata[i]);
        g_string_append_printf(revisions, "^%s\n", (const char *)ids->pdata[i]);
    }
    g_autofree const char **former = (const char **)g_hash_table_get_keys_as_array(layers, NULL);
    for (const char **id = former; *id; id++)
        g_string_append_printf(revisions, "%s\n", *id);
    Withdrawal withdrawal = {layers, *first};
    /* A tag is listed only among objects, and for those git reads whole trees. */
    const VrGit git = {mirror->has_same_tags
                           ? VR_WORDS("rev-list", "--stdin")
                           : VR_WORDS("rev-list", "--objects", "--filter=tree:0", "--stdin"),
                       .git_dir = objects->git_dir,
                       .input = revisions,
                       .lines = true,
                       .on_record = note_withdrawn,
                       .data = &withdrawal};
    bool listed = !*former || vr_git(mirror->job, &git, error);
    *first = withdrawal.first;
    return listed;
}

/* A layer is merged only with later ones of at least half its size, so a byte is seldom sent twice. */
static guint first_to_merge(const VrObjects *objects)
{
    const VrLayer *const *layers = (const VrLayer *const *)objects->layers->pdata;
    guint first = objects->layers->len;
    if (first <= MAX_LAYERS)
        return first;
    for (int64_t later = 0; first > MERGED_LAYERS || (first > 0 && layers[first - 1]->bytes <= 2 * later);)
        later += layers[--first]->bytes;
    return first;
}

static bool update(const VrMirror *mirror, VrObjects *objects, const VrRemote *remote, const VrWants *wants,
                   GError **error)
{
    VrCheckoutJob *job = mirror->job;
    g_autoptr(GPtrArray) ids = all_of(wants);
    /* A server that was shallow itself may have more history by now. */
    g_autofree char *was_cut = wants->depth ? NULL : vr_objects_boundary(objects);
    if ((objects->layers->len == 0 && !vr_objects_fetch(job, objects, remote, wants->trunk, 0, error)) ||
        !vr_objects_fetch(job, objects, remote, ids, was_cut ? VR_WHOLE_DEPTH : wants->depth, error))
        return false;
    g_autofree char *is_cut = vr_objects_boundary(objects);
    guint first = was_cut && !vr_str_equal(was_cut, is_cut) ? 0 : first_to_merge(objects);
    bool is_exact = !wants->depth && !objects->is_partial;
    if (is_exact && !find_withdrawn(mirror, objects, ids, &first, error))
        return false;
    if (first == objects->layers->len)
        return true;
    /* What an earlier tip reaches may be in a layer that goes. */
    for (guint i = 0; i < first && !is_exact; i++)
        g_ptr_array_set_size(((VrLayer *)objects->layers->pdata[i])->tips, 0);
    return vr_objects_repack(job, objects, first,
                             (const GPtrArray *[]){wants->trunk, wants->tags, wants->others, NULL}, error);
}

static VrObjects *fetch_into(VrMirror *mirror, const char *shelf, const VrRemote *remote,
                             const VrWants *wants, GError **error)
{
    VrCheckoutJob *job = mirror->job;
    g_autoptr(GKeyFile) notes = g_key_file_new();
    g_autoptr(VrObjects) objects = vr_objects_load(job, shelf, notes);
    g_autofree char *had = objects ? g_key_file_get_string(notes, VR_NOTES, "wanted", NULL) : NULL;
    g_autofree char *tags = objects ? g_key_file_get_string(notes, VR_NOTES, "tags", NULL) : NULL;
    mirror->has_same_tags = vr_str_equal(tags, mirror->tags);
    mirror->shelf = shelf;
    if (vr_str_equal(had, mirror->wanted))
        return g_steal_pointer(&objects);
    if (!objects && !(objects = vr_objects_new(job, remote->id_length, error)))
        return NULL;
    objects->is_partial = shelf == mirror->partial;
    if (update(mirror, objects, remote, wants, error) &&
        (wants->leaves_no_trace || vr_mirror_save(mirror, objects, error)))
        return g_steal_pointer(&objects);
    vr_directory_remove(objects->git_dir);
    return NULL;
}

char *vr_mirror_directory(const VrCheckoutJob *job, const char *url)
{
    g_autofree char *name = vr_sha256_hex(url);
    return g_strdup_printf("%s/" VR_MIRRORS "/%s.git", job->team, name);
}

static VrMirror *open_mirror(VrCheckoutJob *job, const VrRemote *remote, const VrWants *wants, GError **error)
{
    /* By the URL after redirects, so that no server can claim objects that came from another. */
    g_autofree char *directory = vr_mirror_directory(job, remote->shown);
    g_autofree char *mirrors = g_path_get_dirname(directory);
    int lock = vr_directory_make(mirrors, error) ? wait_for_lock(job, directory, error) : -1;
    if (lock < 0)
        return NULL;
    futimens(lock, NULL);
    g_autoptr(GPtrArray) ids = all_of(wants);
    VrMirror *mirror = g_new(VrMirror, 1);
    *mirror = (VrMirror){
        .job = job,
        .lock = lock,
        .complete = g_build_filename(directory, wants->depth ? "shallow" : wants->variety ?: "whole", NULL),
        .tags = digest_of(wants->tags, 0),
.wanted = digest_of(ids, wants->depth)};
    mirror->partial = g_strconcat(mirror->complete, "-partial", NULL);
    return mirror;
}

VrObjects *vr_mirror_fetch(VrCheckoutJob *job, const VrRemote *remote, const VrWants *wants,
                           VrMirror **opened, GError **error)
{
    VrMirror *mirror = *opened = open_mirror(job, remote, wants, error);
    if (!mirror)
        return NULL;
    g_autofree char *too_large = g_strconcat(mirror->complete, "-too-large", NULL);
    bool is_partial = !vr_shelf_exists(mirror->complete) &&
                      (wants->prefers_partial || (wants->needs_few_blobs && access(too_large, F_OK) == 0));
    g_autoptr(GError) failure = NULL;
    VrObjects *objects =
        fetch_into(mirror, is_partial ? mirror->partial : mirror->complete, remote, wants, &failure);
    if (objects)
        return objects;
    if (failure->code == VR_ERROR_TOO_LARGE) {
        vr_directory_remove(mirror->shelf);
        if (wants->needs_few_blobs && !is_partial && vr_directory_make(too_large, NULL)) {
            vr_checkout_job_note(job, "%s is too large to fetch whole, so only the files in use are fetched",
                                 remote->shown);
            return fetch_into(mirror, mirror->partial, remote, wants, error);
        }
        if (!wants->depth && !wants->needs_few_blobs)
            g_prefix_error(&failure, "try a shallow or a sparse checkout, since ");
    }
    g_propagate_error(error, g_steal_pointer(&failure));
    return NULL;
}

void vr_checkout_prune(const char *team_directory, int64_t idle_ms)
{
    g_autofree char *mirrors = g_build_filename(team_directory, VR_MIRRORS, NULL);
    g_autoptr(GDir) listing = g_dir_open(mirrors, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        if (!g_str_has_suffix(name, LOCK_SUFFIX))
            continue;
        g_autofree char *path = g_build_filename(mirrors, name, NULL);
        g_autofree char *mirror = g_strndup(path, strlen(path) - strlen(LOCK_SUFFIX));
        g_auto(VrFd) lock = try_lock(mirror);
        struct stat status;
        if (lock >= 0 && fstat(lock, &status) == 0 && vr_wall_ms() - status.st_mtime * VR_SECOND >= idle_ms) {
            vr_directory_remove(mirror);
            unlink(path);
        }
    }
}
