#include "users.h"

#include "auth_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/members.h"
#include "varroa/base/text.h"
#include "varroa/model/membership.h"

#define MAX_USERS 100000
#define AT(member) offsetof(VrUser, member)

static const VrMember members[] = {
    {"id", VR_MEMBER_STRING, AT(id)},
    {"name", VR_MEMBER_STRING, AT(name)},
    {"fullName", VR_MEMBER_STRING, AT(full_name)},
    {"email", VR_MEMBER_STRING, AT(email)},
    {"groups", VR_MEMBER_JSON, AT(groups)},
    {"disabled", VR_MEMBER_FLAG, AT(disabled)},
    {"createdAt", VR_MEMBER_TIME, AT(created_at)},
    {"signedInAt", VR_MEMBER_TIME, AT(signed_in_at)},
    {"passwordHash", VR_MEMBER_STRING, AT(password_hash)},
    {"invitationHash", VR_MEMBER_STRING, AT(invitation_hash)},
    {"inviter", VR_MEMBER_STRING, AT(inviter)},
    {"invitationExpiresAt", VR_MEMBER_TIME, AT(invitation_expires_at)},
    {"provider", VR_MEMBER_STRING, AT(provider)},
    {"subject", VR_MEMBER_STRING, AT(subject)},
    {"memo", VR_MEMBER_STRING, AT(memo)},
    {"confirmedAt", VR_MEMBER_TIME, AT(confirmed_at)},
    {"trustMs", VR_MEMBER_COUNT, AT(trust_ms)},
    {0},
};

static void user_free(void *data)
{
    VrUser *user = data;
    vr_secret_free(g_steal_pointer(&user->memo));
    vr_members_clear(members, user);
    g_clear_pointer(&user->memberships, g_array_unref);
    g_free(user);
}

GHashTable *vr_users_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, user_free);
}

bool vr_users_load(VrOperator *op, GError **error)
{
    json_auto_t *records = vr_store_load(op->store, VR_USER_KIND, error);
    for (size_t i = 0; i < json_array_size(records); i++) {
        VrUser *user = g_new0(VrUser, 1);
        vr_members_decode(members, json_array_get(records, i), user);
        g_hash_table_replace(op->auth->users, user->name, user);
    }
    return records && vr_memberships_load(op, error);
}

VrUser *vr_user_find(const VrOperator *op, const char *name)
{
    VrUser *user = name ? g_hash_table_lookup(op->auth->users, name) : NULL;
    if (user || !name)
        return user;
    g_autofree char *folded = vr_user_name_fold(name);
    return g_hash_table_lookup(op->auth->users, folded);
}

VrUser *vr_user_with_id(const VrOperator *op, const char *id)
{
    VrUser *user;
    vr_table_foreach (op->auth->users, user) {
        if (vr_str_equal(user->id, id))
            return user;
    }
    return NULL;
}

VrUser *vr_user_add(VrOperator *op, const char *name, GError **error)
{
    g_autofree char *folded = vr_user_name_fold(name);
    if (!vr_check_user_name(folded, error)) {
        g_prefix_error(error, "name: ");
        return NULL;
    }
    if (vr_user_find(op, folded)) {
        vr_fail(error, VR_ERROR_EXISTS, "another user has the name \"%s\"", folded);
        return NULL;
    }
    if (g_hash_table_size(op->auth->users) >= MAX_USERS) {
        vr_fail(error, VR_ERROR_FORBIDDEN, "the server is at its limit of %d users", MAX_USERS);
        return NULL;
    }
    g_autofree char *word = vr_random_word(12);
    VrUser *user = g_new(VrUser, 1);
    *user = (VrUser){.id = g_strconcat("u", word, NULL),
                     .name = g_steal_pointer(&folded),
                     .groups = json_array(),
                     .created_at = vr_wall_ms()};
    g_hash_table_insert(op->auth->users, user->name, user);
    g_clear_pointer(&op->auth->taken_names, g_hash_table_unref);
    return user;
}

void vr_user_save(VrOperator *op, const VrUser *user)
{
    json_auto_t *record = vr_members_encode(members, user);
    vr_store_put(op->store, VR_USER_KIND, user->id, record, true);
}

void vr_user_set_password(VrOperator *op, VrUser *user, const char *hash)
{
    vr_str_set(&user->password_hash, hash);
    vr_str_set(&user->invitation_hash, NULL);
    vr_user_save(op, user);
}

bool vr_user_check_local(const VrUser *user, GError **error)
{
    return !user->provider ||
           vr_fail(error, VR_ERROR_CONFLICT, "%s is a user of the provider %s; change that there", user->name,
                   user->provider);
}

void vr_user_set_groups(VrOperator *op, VrUser *user, const json_t *groups)
{
    json_auto_t *copy = json_deep_copy(groups) ?: json_array();
    if (json_equal(copy, user->groups))
        return;
    vr_json_replace(&user->groups, copy);
    vr_memberships_changed(op);
}

bool vr_user_check_enabled(const VrOperator *op, const VrUser *user, GError **error)
{
    if (user->disabled)
        return vr_fail(error, VR_ERROR_UNAUTHORIZED, "the user %s is disabled; ask a server admin",
                       user->name);
    return !vr_is_suspended(op, user->id) ||
           vr_fail(error, VR_ERROR_UNAUTHORIZED, "the user %s is " VR_SUSPENDED, user->name);
}

bool vr_user_check_active(const VrOperator *op, const VrUser *user, GError **error)
{
    return vr_user_check_enabled(op, user, error) && vr_provider_check_vouches(op, user, error);
}

static int rank_of(VrAccessRole role)
{
    return !!(role & VR_ROLE_ADMINS) + !!(role & VR_ROLE_BUILDERS) + !!(role & VR_ROLE_PEOPLE);
}

bool vr_role_outranks(VrAccessRole role, VrAccessRole other)
{
    return rank_of(role) > rank_of(other);
}

void vr_user_make_principal(const VrOperator *op, VrUser *user, VrPrincipal *principal)
{
    vr_memberships_resolve(op, user);
    VrMembership highest = {"", VR_ROLE_NONE};
    for (guint i = 0; i < user->memberships->len; i++) {
        VrMembership membership = g_array_index(user->memberships, VrMembership, i);
        highest = vr_role_outranks(membership.role, highest.role) ? membership : highest;
    }
    vr_principal_clear(principal);
    *principal = (VrPrincipal){
        .subject = g_strdup(user->id),
        .display_name = g_strdup(user->name),
        .role = user->is_server_admin ? VR_ROLE_SERVER_ADMIN : highest.role,
        .team = user->is_server_admin ? NULL : g_strdup(highest.team),
        .expires_at = INT64_MAX,
        .user = g_strdup(user->name),
        .groups = vr_json_to_strv(user->groups),
        .memberships = g_array_ref(user->memberships),
        .name_is_taken = vr_name_is_a_groups(op, user->name),
    };
}

void vr_user_cut_off(VrOperator *op, const VrUser *user)
{
    vr_devices_forget_user(op, user);
    vr_tokens_revoke_for(op, "user", user->name);
    vr_sessions_end_for(op, user, NULL);
}

json_t *vr_users_profile(const VrOperator *op, const char *name)
{
    const VrUser *user = name ? g_hash_table_lookup(op->auth->users, name) : NULL;
    if (!user)
        return NULL;
    return json_pack("{ss* ss* sO}", "fullName", user->full_name, "email", user->email, "groups",
                     user->groups);
}
