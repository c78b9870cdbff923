/* cache.h: what a build's cache is made of, and how a copy of one is recognised without reading its files. */
#pragma once

#include "varroa/base/json.h"

#define VR_CACHE_MAX_ENTRIES 2000000
#define VR_CACHE_MAX_BYTES (INT64_C(64) << 30) /* before compression */
#define VR_CACHE_MAX_NAME 1024

/* For a command: a directory in the workspace, or an absolute one, or one below "~/". */
bool vr_check_cache_path(const char *text, GError **error);
/* For the "caches" of a run's request: none may be, or be in, another. */
bool vr_check_caches_apart(const json_t *caches, GError **error);
bool vr_cache_path_is_relative(const char *path);

/* Which files of its directory a cache holds. Immutable, so any thread may read one. */
typedef struct VrCacheFilter VrCacheFilter;

/* The lists have Ant's patterns, and may be NULL. With no @includes, it takes every file. */
VrCacheFilter *vr_cache_filter_new(const json_t *includes, const json_t *excludes, bool default_excludes);
VrCacheFilter *vr_cache_filter_ref(VrCacheFilter *filter);
void vr_cache_filter_unref(VrCacheFilter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrCacheFilter, vr_cache_filter_unref)
bool vr_cache_filter_takes(const VrCacheFilter *filter, const char *path);

/* A time as a node writes it. Only those of one node can be compared. */
typedef struct {
    char text[48];
} VrFileTime;

void vr_file_time_keep_later(VrFileTime *latest, const char *text);

/* A summary of a node's listing of a directory, which has one record for each entry, in any order:
 *
 *   MODE|SIZE|INODE|MODIFIED|CHANGED|./PATH//LINK_TARGET, and a NUL.  MODE starts as in "ls -l".
 *
 * A fingerprint is a sum over the entries that the filter takes. It guards against accidents, not forgery.
 * Inodes are in it because two versions of a file may have one size and one time. A regular file that was
 * modified after the cutoff is an addition. */
typedef struct {
    uint64_t whole;       /* of all but directories: names, modes, sizes, inodes and times of modification */
    uint64_t original;    /* the same without the additions */
    uint64_t shape;       /* that without inodes, which a copy has too */
    uint64_t strict;      /* the original, with times of change, which no write can put back */
    uint64_t directories; /* their names and modes */
    int64_t files, bytes, additions;
    VrFileTime newest;
    bool is_unreliable; /* a record was malformed, or the directory is past the limits */

    /* To remove, so that only the original is left: each "./PATH" of an addition or of what the filter leaves
     * out, and the directories that may then be empty. */
    GPtrArray *strays;
    GHashTable *stray_directories;
    bool has_too_many_strays; /* so the two are not complete */
    bool leaves_out_too_much; /* the same, even without the additions */

    /* The rest is its own. */
    VrCacheFilter *filter;
    VrFileTime cutoff;
    size_t stray_bytes, left_out_bytes;
    GString *partial;
} VrCacheListing;

/* With a NULL @cutoff, nothing is an addition. */
VrCacheListing *vr_cache_listing_new(VrCacheFilter *filter, const char *cutoff);
void vr_cache_listing_free(VrCacheListing *listing); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrCacheListing, vr_cache_listing_free)
/* @bytes are not trusted, and may end anywhere. */
void vr_cache_listing_add(VrCacheListing *listing, const char *bytes, size_t length);
void vr_cache_listing_end(VrCacheListing *listing);
