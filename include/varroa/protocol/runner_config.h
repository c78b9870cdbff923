/* runner_config.h: what the operator tells a cell about one runner, in the feed's "node/" entry. */
#pragma once

#include "varroa/base/json.h"

/* How a cell gets a link to a runner. */
typedef enum {
    VR_LAUNCHER_INBOUND,
    VR_LAUNCHER_SSH,
} VrLauncherKind;

/* These structures own all that they point to. */
typedef struct {
    char *username, *private_key;
    char *passphrase; /* or NULL */
} VrSshCredential;

typedef struct {
    char *host;
    unsigned port;
    VrSshCredential login;
    GStrv addresses;  /* NULL until the host has been looked up; empty if that failed */
    char *unresolved; /* why it failed, or NULL */
    char *team_uid;   /* whose workers its logins share, or NULL */
} VrSshTarget;

typedef struct {
    /* These decide the link, as the host and port of "ssh" do. */
    char *uid, *remote_fs;
    char *shell;              /* NULL to have it detected */
    int64_t token_generation; /* 0 until a token has been cut off */
    VrSshTarget *ssh;         /* NULL for an inbound runner */

    char *revision; /* from vr_runner_config_revision() */

    /* These can change under a live link. */
    char *runner; /* its object's name */
    GStrv labels;
    char *team_uid;          /* an older operator does not say */
    char *old_token_expires; /* RFC 3339, while two tokens overlap; or NULL */
    char *host_key;          /* the pinned one, or NULL */
} VrRunnerConfig;

/* Wipes its secrets. Accepts NULL, and one that was made with g_new0() and is half filled. */
void vr_runner_config_free(VrRunnerConfig *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VrRunnerConfig, vr_runner_config_free)

VrLauncherKind vr_runner_config_launcher(const VrRunnerConfig *config);
/* A hash of the fields that decide the link. Caller frees. */
char *vr_runner_config_revision(const VrRunnerConfig *config);

/* The caller owns these results. Unknown fields are ignored; NULL sets VR_ERROR_INVALID, whose message quotes
 * no value. */
json_t *vr_runner_config_to_json(const VrRunnerConfig *config);
VrRunnerConfig *vr_runner_config_from_json(const json_t *entry, GError **error);

/* Fills the empty @credential from a @login as vr_secret_ssh_login() makes it, or sets VR_ERROR_INVALID. */
bool vr_ssh_credential_from_json(VrSshCredential *credential, const json_t *login, GError **error);
/* Wipes @credential, and makes it a copy of @from, which must be another. */
void vr_ssh_credential_set(VrSshCredential *credential, const VrSshCredential *from);
bool vr_ssh_credential_equal(const VrSshCredential *a, const VrSshCredential *b);

VrSshTarget *vr_ssh_target_copy(const VrSshTarget *target);
void vr_ssh_target_free(VrSshTarget *target); /* wipes its secrets; accepts NULL */
