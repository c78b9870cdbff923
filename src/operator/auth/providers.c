/* Providers' users: admitting them, and asking after them. */
#include "auth_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"
#include "varroa/model/membership.h"

#define MAX_CONFIRMATIONS 8 /* at once, of each provider */
#define RETRY_MS (30 * VR_SECOND)

typedef struct {
    VrOperator *op; /* NULL once that has stopped */
    VrProvider *provider;
    VrUser *user;
    unsigned sign_ins; /* the user's, when it began */
} Confirmation;

VrProvider *vr_provider_find(const VrOperator *op, const char *name)
{
    for (const GList *entry = op->auth->providers; entry; entry = entry->next) {
        if (vr_str_equal(((const VrProvider *)entry->data)->name, name))
            return entry->data;
    }
    return NULL;
}

bool vr_provider_check_vouches(const VrOperator *op, const VrUser *user, GError **error)
{
    const VrProvider *provider = vr_provider_find(op, user->provider);
    if (user->provider && !provider)
        return vr_fail(error, VR_ERROR_UNAUTHORIZED,
                       "%s is a user of the provider %s, which the server no longer has; ask a server admin",
                       user->name, user->provider);
    return !provider || vr_wall_ms() < user->confirmed_at + (user->trust_ms ?: provider->trust_ms) ||
           vr_fail(error, VR_ERROR_UNAUTHORIZED, "%s has not vouched for %s lately; sign in again",
                   provider->title, user->name);
}

static void set_text(char **slot, const char *text)
{
    g_free(*slot);
    *slot = text && *text ? vr_text_printable(text, -1, 200) : NULL;
}

/* A name that no member could have gives no role, and so is left out. */
static json_t *groups_of(const VrUserIdentity *identity)
{
    json_t *groups = json_array();
    for (const char *const *group = identity->groups; group && *group; group++) {
        if (json_array_size(groups) < VR_MAX_GROUPS_PER_USER && vr_check_group_name(*group, NULL) &&
            !vr_json_contains(groups, *group))
            json_array_append_new(groups, json_string(*group));
    }
    return groups;
}

static void take_identity(VrOperator *op, const VrProvider *provider, VrUser *user,
                          const VrUserIdentity *identity)
{
    set_text(&user->full_name, identity->full_name);
    set_text(&user->email, identity->email);
    char *memo = g_strdup(identity->memo ?: user->memo);
    vr_secret_free(user->memo);
    user->memo = memo;
    user->trust_ms = identity->trust_ms;
    user->confirmed_at = vr_wall_ms();
    user->confirm_at = user->confirmed_at + provider->confirm_ms;
    user->is_overdue = false;
    user->logged_fault = 0;
    json_auto_t *groups = groups_of(identity);
    vr_user_set_groups(op, user, groups);
    vr_user_save(op, user);
}

static VrUser *user_with_subject(const VrOperator *op, const VrProvider *provider, const char *subject)
{
    VrUser *user;
    vr_table_foreach (op->auth->users, user) {
        if (vr_str_equal(user->provider, provider->name) && vr_str_equal(user->subject, subject))
            return user;
    }
    return NULL;
}

static VrUser *add_user(VrOperator *op, const VrProvider *provider, const VrUserIdentity *identity,
                        GError **error)
{
    /* They may have signed in and been disabled since the backup. */
    if (op->auth->suspension) {
        vr_fail(error, VR_ERROR_UNAUTHORIZED, "signing in is " VR_SUSPENDED);
        return NULL;
    }
    g_autoptr(GError) fault = NULL;
    VrUser *user = vr_user_add(op, identity->name ?: "", &fault);
    if (!user) {
        vr_fail(error, VR_ERROR_FORBIDDEN,
                "%s knows you, but Varroa cannot make your user: %s; ask a server admin", provider->title,
                fault->message);
        return NULL;
    }
    user->provider = g_strdup(provider->name);
    user->subject = g_strdup(identity->subject);
    return user;
}

VrUser *vr_provider_admit(VrOperator *op, const VrProvider *provider, const VrUserIdentity *identity,
                          GError **error)
{
    if (!identity->subject || !*identity->subject || !g_utf8_validate(identity->subject, -1, NULL)) {
        vr_fail(error, VR_ERROR_FORBIDDEN, "%s gave no lasting id for you; ask a server admin",
                provider->title);
        return NULL;
    }
    VrUser *user =
        user_with_subject(op, provider, identity->subject) ?: add_user(op, provider, identity, error);
    if (!user || !vr_user_check_enabled(op, user, error))
        return NULL;
    user->sign_ins++;
    take_identity(op, provider, user, identity);
    return user;
}

/* --- Asking again. */

static void drop(VrOperator *op, VrUser *user, const GError *refusal)
{
    vr_log("operator", "%s no longer vouches for %s, whose sessions and tokens end: %s", user->provider,
           user->name, refusal->message);
    VrCall own = {.op = op, .principal = VR_PRINCIPAL_OPERATOR};
    own.principal.subject = "";
    own.principal.display_name = user->provider;
    vr_audit_in_detail(&own, "cut-off", VR_USER_KIND, user->name,
                       "their provider no longer vouches for them");
    user->confirmed_at = 0;
    vr_secret_free(g_steal_pointer(&user->memo));
    vr_user_set_groups(op, user, NULL);
    vr_user_save(op, user);
    vr_user_cut_off(op, user);
}

static void on_confirmed(void *data, const VrUserIdentity *identity, const GError *error)
{
    g_autofree Confirmation *confirmation = data;
    VrOperator *op = confirmation->op;
    VrUser *user = confirmation->user;
    if (!op)
        return;
    op->auth->confirmations = g_list_remove(op->auth->confirmations, confirmation);
    user->is_being_confirmed = false;
    if (user->sign_ins != confirmation->sign_ins)
        return;
    g_autoptr(GError) other = NULL;
    if (identity && !vr_str_equal(identity->subject, user->subject))
        vr_fail(&other, VR_ERROR_UNAUTHORIZED, "it answered about somebody else");
    error = error ?: other;
    if (!error) {
        take_identity(op, confirmation->provider, user, identity);
    } else if (error->code == VR_ERROR_UNAUTHORIZED) {
        drop(op, user, error);
    } else {
        if (user->logged_fault != g_str_hash(error->message))
            vr_log("operator", "%s could not be asked about %s: %s", user->provider, user->name,
                   error->message);
        user->logged_fault = g_str_hash(error->message);
        user->confirm_at = vr_wall_ms() + MIN(RETRY_MS, confirmation->provider->confirm_ms);
    }
}

static void confirm(VrOperator *op, VrProvider *provider, VrUser *user)
{
    Confirmation *confirmation = g_new(Confirmation, 1);
    *confirmation = (Confirmation){op, provider, user, user->sign_ins};
    op->auth->confirmations = g_list_prepend(op->auth->confirmations, confirmation);
    user->is_being_confirmed = true;
    g_auto(GStrv) groups = vr_json_to_strv(user->groups);
    /* Copies, since the answer may come at once, and replaces the user's own. */
    g_autofree char *full_name = g_strdup(user->full_name), *email = g_strdup(user->email);
    char *memo = g_strdup(user->memo);
    VrUserIdentity last = {user->subject, user->name,    full_name, email, (const char *const *)groups,
                           memo,          user->trust_ms};
    provider->confirm(provider, &last, on_confirmed, confirmation);
    vr_secret_free(memo);
}

static bool has_room(const VrOperator *op, const VrProvider *provider)
{
    unsigned count = 0;
    for (const GList *entry = op->auth->confirmations; entry; entry = entry->next)
        count += ((const Confirmation *)entry->data)->provider == provider;
    return count < MAX_CONFIRMATIONS;
}

static bool is_named_in(json_t *records, const VrUser *user)
{
    const char *hash;
    json_t *record;
    json_object_foreach (records, hash, record) {
        if (vr_str_equal(json_string_value(json_object_get(record, "user")), user->name))
            return true;
    }
    return false;
}

static void ask_after_users(void *data)
{
    VrOperator *op = data;
    int64_t now = vr_wall_ms();
    bool any_fell_due = false;
    VrUser *user;
    vr_table_foreach (op->auth->users, user) {
        VrProvider *provider = vr_provider_find(op, user->provider);
        if (!provider)
            continue;
        if (!user->is_overdue && !vr_provider_check_vouches(op, user, NULL))
            user->is_overdue = any_fell_due = true;
        if (user->is_being_confirmed || user->confirm_at > now || !has_room(op, provider))
            continue;
        user->confirm_at = now + provider->confirm_ms;
        if (is_named_in(op->auth->sessions, user) || is_named_in(op->auth->tokens, user))
            confirm(op, provider, user);
    }
    if (any_fell_due)
        vr_calls_review(op, false);
    vr_timer_start(op->auth->confirm_timer, VR_SECOND);
}

void vr_providers_add(VrOperator *op, VrProvider *provider)
{
    op->auth->providers = g_list_append(op->auth->providers, provider);
    if (!op->auth->confirm_timer)
        op->auth->confirm_timer = vr_timer_new(op->loop, ask_after_users, op);
    vr_timer_start(op->auth->confirm_timer, 0);
}

void vr_providers_stop(VrOperator *op)
{
    VrAuth *auth = op->auth;
    g_clear_pointer(&auth->confirm_timer, vr_timer_free);
    for (const GList *entry = auth->confirmations; entry; entry = entry->next)
        ((Confirmation *)entry->data)->op = NULL;
    g_clear_pointer(&auth->confirmations, g_list_free);
    for (const GList *entry = auth->providers; entry; entry = entry->next)
        ((VrProvider *)entry->data)->free(entry->data);
    g_clear_pointer(&auth->providers, g_list_free);
}
