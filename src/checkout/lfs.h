/* lfs.h: Git LFS. The cell fetches objects with the run's login, and keeps them beside the team's mirrors. */
#pragma once

#include "checkout_private.h"
#include "part.h"

#define VR_LFS_POINTER_MAX_BYTES 1023
#define VR_LFS_OID_LENGTH 64

typedef struct {
    char oid[VR_LFS_OID_LENGTH + 1]; /* the SHA-256 of the content, in lower case */
    int64_t size;
    bool has_extension; /* the object is the output of some program, and not the file's content */
} VrLfsPointer;

/* False if @bytes, which need no NUL, are an ordinary file's. */
bool vr_lfs_pointer_parse(const char *bytes, size_t length, VrLfsPointer *pointer);
/* Where a repository keeps the object, from its .git. Caller frees. */
char *vr_lfs_object_name(const VrLfsPointer *pointer);

typedef struct {
    const char *name; /* from the top of its repository */
    VrLfsPointer pointer;
    bool is_left_out; /* set by vr_lfs_fetch() if .lfsconfig says that it stays a pointer */
} VrLfsFile;

typedef struct {
    const VrRemote *remote;
    const char *git_dir, *commit; /* whose .lfsconfig applies */
    bool is_untrusted;            /* a stranger may have written that file */
    VrLfsFile *files;             /* several may have one object */
    size_t count;
} VrLfsRequest;

/* Objects whose size and SHA-256 have been verified. They stay on the disk while this lives. */
typedef struct VrLfsCache VrLfsCache;

/* Blocks, and fetches only what the cache lacks. It replaces the job's claim on its team's share. */
VrLfsCache *vr_lfs_fetch(VrCheckoutJob *job, const VrLfsRequest *request, GError **error);
/* The file of a pointer that was asked for. Caller frees. */
char *vr_lfs_cache_path(const VrLfsCache *cache, const VrLfsPointer *pointer);
void vr_lfs_cache_free(VrLfsCache *cache); /* on any thread, even after the job; accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrLfsCache, vr_lfs_cache_free)

/* Adds a filter to @git, so that git works on the files whether or not the node has git-lfs. */
void vr_lfs_add_filter(VrGitDirectory *git);
