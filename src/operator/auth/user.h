/* user.h: a user's record, and what follows from it. A user is never deleted or renamed, so a pointer to one
 * lasts as long as the operator, and no name passes to another person. */
#pragma once

#include "provider.h"

#define VR_MAX_GROUPS_PER_USER 1000
#define VR_USER_KIND "User"

typedef struct {
    char *id, *name, *full_name, *email;
    json_t *groups;
    bool disabled;
    int64_t created_at, signed_in_at;

    /* A local account's. */
    char *password_hash, *invitation_hash;
    char *inviter; /* the user who made the invitation, even through a token, or NULL */
    int64_t invitation_expires_at;

    /* A provider's user's. */
    char *provider, *subject, *memo;
    int64_t confirmed_at, trust_ms;

    /* These are not stored. */
    GArray *memberships; /* members.c; NULL until it is asked for */
    bool is_server_admin;
    int64_t confirm_at; /* providers.c; 0 is as soon as possible */
    bool is_being_confirmed, is_overdue;
    unsigned sign_ins;
    unsigned logged_fault; /* a hash of why their provider cannot be asked, so that the log says it once */
} VrUser;

/* users.c */
GHashTable *vr_users_new(void);
/* @name is as anybody typed it, or NULL. */
VrUser *vr_user_find(const VrOperator *op, const char *name);
VrUser *vr_user_with_id(const VrOperator *op, const char *id);
/* Fails if @name is unfit or taken. Complete the user, and save it. */
VrUser *vr_user_add(VrOperator *op, const char *name, GError **error);
void vr_user_save(VrOperator *op, const VrUser *user);
/* Also ends their invitation, and saves them. */
void vr_user_set_password(VrOperator *op, VrUser *user, const char *hash);
bool vr_user_check_local(const VrUser *user, GError **error);
/* Borrows @groups, which may be NULL, and cuts off the streams that lose a role by it. */
void vr_user_set_groups(VrOperator *op, VrUser *user, const json_t *groups);
/* Whether they are neither disabled nor suspended. */
bool vr_user_check_enabled(const VrOperator *op, const VrUser *user, GError **error);
/* The same, and whether their provider has vouched for them lately. */
bool vr_user_check_active(const VrOperator *op, const VrUser *user, GError **error);
/* Among the roles within a team. */
bool vr_role_outranks(VrAccessRole role, VrAccessRole other);
/* Replaces @principal, which then lacks only its proof. */
void vr_user_make_principal(const VrOperator *op, VrUser *user, VrPrincipal *principal);
/* Ends their sessions, their own tokens and their streams. */
void vr_user_cut_off(VrOperator *op, const VrUser *user);

/* members.c */
bool vr_memberships_load(VrOperator *op, GError **error);
/* Brings the user's memberships and is_server_admin up to date. */
void vr_memberships_resolve(const VrOperator *op, VrUser *user);
/* [{"name", "role"}]. */
json_t *vr_memberships_to_json(const GArray *memberships);
/* After a change to who is a member: cuts off the streams that have lost a role. */
void vr_memberships_changed(VrOperator *op);
bool vr_name_is_a_groups(const VrOperator *op, const char *name);
/* Whether a user or a group has it, or a member of @team, which may be NULL. */
bool vr_name_is_taken(const VrOperator *op, const char *name, const char *team);

/* providers.c */
VrProvider *vr_provider_find(const VrOperator *op, const char *name);
/* The user whom @provider has just signed in, made or brought up to date. */
VrUser *vr_provider_admit(VrOperator *op, const VrProvider *provider, const VrUserIdentity *identity,
                          GError **error);
bool vr_provider_check_vouches(const VrOperator *op, const VrUser *user, GError **error);
void vr_providers_stop(VrOperator *op);
