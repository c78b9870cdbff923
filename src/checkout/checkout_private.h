/* checkout_private.h: the parts of a checkout. Each repository goes from its remote to the team's mirror,
 * and from there, with only what the remote's present refs reach, to a clone in the scratch directory. */
#pragma once

#include "tree_writer.h"
#include "varroa/base/capture.h"
#include "varroa/checkout/checkout.h"
#include "varroa/model/repository.h"

#define VR_HEADS "refs/heads/"
#define VR_TAGS "refs/tags/"
#define VR_TRACKING "refs/remotes/origin/"
/* Where a ref that is neither a branch nor a tag is kept while it is needed. */
#define VR_EXTRA_REF "refs/varroa/extra"
/* Files in the scratch directory. Git runs there, so ssh needs no path that it would expand. */
#define VR_KEY_FILE "key"
#define VR_KNOWN_HOSTS_FILE "known_hosts"
#define VR_MIRRORS "mirrors" /* in the team's directory */

/* One call of vr_checkout(). */
typedef struct VrCheckoutJob {
    const VrCheckout *checkout;
    char *team, *scratch, *workspace; /* absolute */
    int64_t deadline;
    char *basic_login; /* "user:password" in base64, or NULL */
    bool key_written;
    bool withholds_login; /* from the repository that is being cloned */
    VrTreeSize size;
    int64_t claimed_bytes; /* of its team's share; under the mutex of share.c */
    unsigned submodule_count;
    GString *complaints; /* the last git's, unmasked */
} VrCheckoutJob;

/* A repository's server, at an address that the policy allows. */
typedef struct {
    VrRepositoryUrl *url; /* after redirects */
    char *shown;
    char *git_url;     /* as git is given it */
    GStrv environment; /* what holds git to that address, and the login */
    bool login_offered;
    struct VrProxyTunnel *tunnel; /* through the admin's proxy, or NULL */
    GHashTable *refs;             /* name to id, as advertised just now */
    char *head;                   /* the ref that HEAD points to, or NULL */
    size_t id_length, listed_bytes;
} VrRemote;

/* checkout.c */

/* Fails once the job is cancelled or out of time. */
bool vr_checkout_job_check(const VrCheckoutJob *job, GError **error);
void vr_checkout_job_note(const VrCheckoutJob *job, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* git.c */

typedef struct {
    const char *const *words;
    const char *git_dir, *work_tree;
    const VrRemote *remote; /* without one, git can reach no network */
    const char *growing;    /* a directory whose size is to be bounded */
    int lock;               /* a descriptor for git to hold, in case it outlives us; 0 for none */
    bool lines;             /* records end in a newline rather than a NUL */
    VrRecordCallback on_record;
    void *data;
} VrGit;

/* A failure with no known cause is VR_ERROR_INVALID. */
bool vr_git(VrCheckoutJob *job, const VrGit *git, GError **error);
/* The first line of output. Caller frees. */
char *vr_git_line(VrCheckoutJob *job, const char *git_dir, const char *const *words, GError **error);
char *vr_git_commit_of(VrCheckoutJob *job, const char *git_dir, const char *revision, GError **error);
bool vr_git_init(VrCheckoutJob *job, const char *path, bool bare, const VrRemote *remote, GError **error);
bool vr_git_check_version(VrCheckoutJob *job, GError **error);
/* Adds a setting to an environment, where other users cannot read it as they can arguments. */
void vr_git_configure(GStrv *environment, const char *key, const char *value);

/* lookup.c */

/* The addresses of @host that the policy allows, as text; at least one. Caller frees. */
GStrv vr_lookup(const VrCheckoutJob *job, const char *host, GError **error);

/* login.c */

bool vr_login_prepare(VrCheckoutJob *job, GError **error);
/* Sets the git_url, environment and login_offered of @remote, for a connection to @address. */
bool vr_login_aim(VrCheckoutJob *job, VrRemote *remote, const char *address, GError **error);
void vr_login_forget(VrCheckoutJob *job);

/* host_keys.c */

/* The host's name in a known_hosts file. Caller frees. */
char *vr_host_keys_alias(const VrRepositoryUrl *url);
/* Writes VR_KNOWN_HOSTS_FILE. @pinned is false if the host is new to the team. */
bool vr_host_keys_prepare(const VrCheckoutJob *job, const VrRepositoryUrl *url, bool *pinned, GError **error);
/* Keeps the key that ssh saw, if it is the team's first for that host. */
bool vr_host_keys_pin(const VrCheckoutJob *job, const VrRepositoryUrl *url, GError **error);

/* remote.c */

/* Follows redirects, and lists the refs. */
VrRemote *vr_remote_open(VrCheckoutJob *job, const VrRepositoryUrl *url, GError **error);
/* What vr_checkout_list() returns. */
json_t *vr_remote_describe(const VrRemote *remote, GError **error);
/* NULL unless HEAD is a branch that exists, with a name that is safe to pass on. */
const char *vr_remote_default_branch(const VrRemote *remote);
void vr_remote_free(VrRemote *remote);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrRemote, vr_remote_free)

/* mirror.c */

/* Makes a repository in the empty @work_tree with the remote's branches and tags, and with @extra_ref, if
 * there is one, as VR_EXTRA_REF. */
bool vr_mirror_clone(VrCheckoutJob *job, const VrRemote *remote, const char *extra_ref, const char *work_tree,
                     GError **error);

/* share.c */

typedef struct {
    int64_t content; /* the lengths of its files */
    int64_t stored;  /* what it takes of the disk */
} VrDirectorySize;

VrDirectorySize vr_checkout_job_measure(const VrCheckoutJob *job, const char *directory);
/* Counts the job's workspace, and @coming_bytes more, in place of its last claim. If its team is then past
 * its share, the team's idle mirrors go. Fails if that is not enough. */
bool vr_share_claim(VrCheckoutJob *job, int64_t coming_bytes, GError **error);
void vr_share_release(VrCheckoutJob *job);

/* clone.c */

typedef struct {
    const VrRepositoryUrl *url;
    const char *origin;                        /* the URL as the build is to see it */
    const char *ref;                           /* or NULL */
    const char *directory;                     /* from the workspace; "" for itself */
    unsigned depth;                            /* 0 unless it is a submodule */
    const char *commit, *since, *merge_target; /* or NULL; see checkout.h */
    bool is_untrusted; /* a stranger may have chosen its submodules, or it is one of those */
} VrClone;

/* Checks a repository out, with its submodules. Returns what vr_checkout() adds to it. */
json_t *vr_clone(VrCheckoutJob *job, const VrClone *clone, GError **error);

/* changes.c */

/* The "comparison" and "comparedWith" of vr_checkout(), for a @clone that has a "since". */
json_t *vr_changes_find(VrCheckoutJob *job, const VrClone *clone, const char *git_dir, const char *commit);

/* submodules.c */

/* @gitlinks holds a path and then a commit for each submodule. */
bool vr_submodules_clone(VrCheckoutJob *job, const VrClone *parent, const char *git_dir,
                         const GPtrArray *gitlinks, GError **error);
#define VR_MAX_SUBMODULES 200
