/* repository.h: the git repositories and refs that a tenant may name. */
#pragma once

#include "varroa/base/json.h"

/* Accepts https://, http://, ssh://, git:// and [user@]host:path. Refuses whatever could name a file of this
 * machine, run a command or carry a password. Errors never quote @url. */
bool vr_check_repository_url(const char *url, GError **error);
/* A branch, a tag, a full ref name or a commit's id. */
bool vr_check_git_ref(const char *ref, GError **error);
/* Whether @ref could be a commit's id, whole or abbreviated. */
bool vr_git_ref_is_hex(const char *ref);
/* The first of @repositories with the "url" and "ref" of @wanted, or NULL. */
json_t *vr_repositories_find(const json_t *repositories, const json_t *wanted);

typedef struct {
    const char *scheme; /* static: "https", "http", "ssh" or "git" */
    char *user;         /* or NULL */
    char *host;         /* in lower case, without brackets */
    unsigned port;      /* the scheme's own, if none was given */
    char *path;
    bool scp_form; /* [user@]host:path, where the path may be relative and has no %-escapes */
} VrRepositoryUrl;

/* As vr_check_repository_url(), but any scheme may have a user, as submodules' URLs often do. */
VrRepositoryUrl *vr_repository_url_parse(const char *url, GError **error);
void vr_repository_url_free(VrRepositoryUrl *url); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrRepositoryUrl, vr_repository_url_free)

/* One spelling for each URL. Only SSH keeps its user: elsewhere that may be a token. Caller frees. */
char *vr_repository_url_format(const VrRepositoryUrl *url);
/* A submodule's URL, which is relative to @parent if it starts with "./" or "../". */
VrRepositoryUrl *vr_repository_url_resolve(const VrRepositoryUrl *parent, const char *url, GError **error);
