/* lfs_private.h: a client of Git LFS's batch API. The git-lfs program cannot be held to the destination
 * policy: it follows a server's links wherever they lead, and goes round any proxy for loopback addresses. */
#pragma once

#include "checkout/lfs.h"

/* config.c */

/* A commit's .lfsconfig. Each is NULL unless it is set. */
typedef struct {
    char *url, *include, *exclude;
} VrLfsConfig;

bool vr_lfs_config_read(VrCheckoutJob *job, const VrLfsRequest *request, VrLfsConfig *config, GError **error);
/* Sets is_left_out in each of the request's files, and returns in how many it is true. */
size_t vr_lfs_config_select(const VrLfsConfig *config, const VrLfsRequest *request);
void vr_lfs_config_clear(VrLfsConfig *config);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(VrLfsConfig, vr_lfs_config_clear)

/* calls.c */

/* An HTTP request, with the redirects that it meets. The first fields are borrowed. */
typedef struct {
    const char *url;
    const json_t *headers; /* a server's, by name; like the login, they go only to the origin of the URL */
    bool with_login;       /* unless the headers have an Authorization */
    const char *body;      /* JSON to post; NULL for a GET */
    /* If set, gets a 200's body in place of the answer. */
    bool (*on_data)(void *data, const char *bytes, size_t length, GError **error);
    void *data;

    GError *error; /* set unless a 200 arrived whole; VR_ERROR_UNAVAILABLE if it is worth trying again */
    unsigned status;
    int64_t retry_after_ms;
    json_t *answer;
} VrLfsCall;

void vr_lfs_call_clear(VrLfsCall *call);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(VrLfsCall, vr_lfs_call_clear)

typedef struct VrLfsClient VrLfsClient;
VrLfsClient *vr_lfs_client_new(VrCheckoutJob *job);
void vr_lfs_client_free(VrLfsClient *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrLfsClient, vr_lfs_client_free)
/* Makes the calls, several at a time. Fails only if the job must end. */
bool vr_lfs_client_run(VrLfsClient *client, VrLfsCall *calls, size_t count, GError **error);

/* The scheme, host and port of an HTTP URL, with no path or user: safe to show. Errors never quote @url. */
VrRepositoryUrl *vr_lfs_origin(const char *url, GError **error);
bool vr_lfs_same_origin(const char *url, const char *other);
/* A server's @words as the tenant may see them. Caller frees. */
char *vr_lfs_quote(const VrCheckoutJob *job, const char *words);

/* server.c */

/* Where the batch API is, and how to be let in there. */
typedef struct {
    char *url;
    json_t *headers; /* or NULL */
    bool with_login;
    const char *advice; /* static: what to do if it refuses */
} VrLfsServer;

/* Over SSH, each call gets a new token. */
bool vr_lfs_server_find(VrCheckoutJob *job, const VrLfsRequest *request, const VrLfsConfig *config,
                        VrLfsServer *server, GError **error);
void vr_lfs_server_clear(VrLfsServer *server);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(VrLfsServer, vr_lfs_server_clear)

/* download.c */

#define VR_LFS_PARTIAL "partial" /* in a cache's directory */

/* Puts the objects of the VrLfsFiles in @missing in @directory, which nobody else may be writing. */
bool vr_lfs_download(VrCheckoutJob *job, const VrLfsRequest *request, const VrLfsConfig *config,
                     const GPtrArray *missing, const char *directory, GError **error);
/* Puts the file's name before @error, and returns false. */
bool vr_lfs_blame(const VrLfsFile *file, GError **error);
