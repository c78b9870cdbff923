/* Signing in against a directory: find the user's entry, bind as it, and follow its groups upwards. */
#include <string.h>
#include <sys/mman.h>

#include "exchange.h"
#include "ldap_session.h"
#include "varroa/base/clock.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"

#define PASSWORD_FLAG "ldap-bind-password-file"
#define MAX_NAME_BYTES 256
#define MAX_NESTING 16
#define MEMBERS_PER_SEARCH 50
#define ACCOUNT_DISABLED 2                        /* a bit of Active Directory's userAccountControl */
#define FILETIME_EPOCH_MS INT64_C(11644473600000) /* from 1601 to 1970 */

typedef struct {
    VrSsoProvider base;
    VrLdapSettings settings;
    /* libldap reads authorities only from a path. This has them as they are meant, not as they were saved. */
    VrFd authorities;
    char *ca_path;
    int preferred; /* atomic: the URL that last worked */
} Directory;

static bool bind_to_search(const Directory *directory, LDAP *session, GError **error)
{
    const VrLdapSettings *settings = &directory->settings;
    char *password =
        settings->bind_dn ? vr_sso_read_secret(PASSWORD_FLAG, settings->bind_password_file, error) : NULL;
    if (settings->bind_dn && !password)
        return false;
    g_autoptr(GError) fault = NULL;
    bool is_bound = vr_ldap_bind(session, settings->bind_dn, password, &fault);
    vr_secret_free(password);
    /* That this account is refused says nothing of the user. */
    return is_bound || vr_fail(error, VR_ERROR_UNAVAILABLE, "%s",
                               fault->code == VR_ERROR_UNAUTHORIZED
                                   ? "the directory refuses Varroa's own account; check --ldap-bind-dn and "
                                     "--" PASSWORD_FLAG
                                   : fault->message);
}

static LDAP *open_session(Directory *directory, GError **error)
{
    const char *const *urls = directory->settings.urls;
    int count = (int)g_strv_length((char **)urls), first = g_atomic_int_get(&directory->preferred);
    for (int tried = 0; tried < count; tried++) {
        int index = (first + tried) % count;
        g_clear_error(error);
        g_autoptr(LDAP) session = vr_ldap_connect(urls[index], directory->ca_path, error);
        if (session && bind_to_search(directory, session, error)) {
            g_atomic_int_set(&directory->preferred, index);
            return g_steal_pointer(&session);
        }
        if (g_atomic_int_get(&directory->base.stopped))
            break;
    }
    return NULL;
}

/* By an admin or a date. A lock after wrong passwords does not count, as a stranger can cause one. */
static bool is_disabled(LDAP *session, LDAPMessage *entry)
{
    g_autofree char *control = vr_ldap_value(session, entry, "userAccountControl");
    g_autofree char *expiry = vr_ldap_value(session, entry, "accountExpires");
    g_autofree char *locked_at = vr_ldap_value(session, entry, "pwdAccountLockedTime");
    g_autofree char *lock = vr_ldap_value(session, entry, "nsAccountLock");
    int64_t expires_ms = g_ascii_strtoll(expiry ?: "0", NULL, 10) / 10000;
    return g_ascii_strtoll(control ?: "0", NULL, 10) & ACCOUNT_DISABLED ||
           (expires_ms > 0 && expires_ms - FILETIME_EPOCH_MS <= vr_wall_ms()) ||
           vr_str_equal(locked_at, "000001010000Z") || g_ascii_strcasecmp(lock ?: "", "true") == 0;
}

/* A directory also matches a name that has more blanks, which would escape the slowing of guesses. */
static char *name_of(const Directory *directory, LDAP *session, LDAPMessage *entry, const char *typed)
{
    g_auto(GStrv) names = vr_ldap_values(session, entry, directory->settings.name_attribute);
    for (char **name = names; *name; name++) {
        if (!typed || g_ascii_strcasecmp(*name, typed) == 0)
            return g_strdup(*name);
    }
    return NULL;
}

static bool refuse(const VrSsoQuestion *question, GError **error)
{
    return vr_fail(error, VR_ERROR_UNAUTHORIZED, "%s",
                   question->subject ? "the directory has removed or disabled the user"
                                     : "the name or the password is wrong");
}

/* Sets @dn, and all of @answer but its groups. A subject is its attribute's value, escaped for a filter. */
static bool find_user(const Directory *directory, LDAP *session, const VrSsoQuestion *question, char **dn,
                      VrSsoAnswer *answer, GError **error)
{
    const VrLdapSettings *settings = &directory->settings;
    const char *const attributes[] = {
        settings->name_attribute, settings->id_attribute, "displayName",   "cn", "mail", "userAccountControl",
        "accountExpires",         "pwdAccountLockedTime", "nsAccountLock", NULL};
    g_autofree char *value =
        g_strdup(question->subject) ?: vr_ldap_escape(question->name, strlen(question->name));
    g_autofree char *filter =
        g_strdup_printf("(&%s(%s=%s))", settings->user_filter,
                        question->subject ? settings->id_attribute : settings->name_attribute, value);
    g_autoptr(LDAPMessage) found =
        vr_ldap_search(session, settings->user_base, filter, attributes, 10, error);
    if (!found)
        return false;
    if (ldap_count_entries(session, found) > 1)
        return vr_fail(error, VR_ERROR_CONFLICT,
                       "the directory has several such users; narrow --ldap-user-base or --ldap-user-filter");
    LDAPMessage *entry = ldap_first_entry(session, found);
    if (!entry || is_disabled(session, entry) ||
        !(answer->name = name_of(directory, session, entry, question->name)))
        return refuse(question, error);
    *dn = vr_ldap_dn(session, entry);
    answer->subject = vr_ldap_escaped_value(session, entry, settings->id_attribute);
    answer->full_name = vr_ldap_value(session, entry, "displayName") ?: vr_ldap_value(session, entry, "cn");
    answer->email = vr_ldap_value(session, entry, "mail");
    return answer->subject ||
           vr_fail(error, VR_ERROR_FAILED,
                   "the directory shows no single %s of the user; name another with --ldap-id-attribute",
                   settings->id_attribute);
}

static void add_term(GString *filter, const char *attribute, const char *value)
{
    g_autofree char *escaped = vr_ldap_escape(value, strlen(value));
    g_string_append_printf(filter, "(%s=%s)", attribute, escaped);
}

/* Adds the groups that @filter finds to @members and @names, unless they are there. */
static bool add_groups(const Directory *directory, LDAP *session, const char *filter, GPtrArray *members,
                       GPtrArray *names, GError **error)
{
    if (g_atomic_int_get(&directory->base.stopped))
        return vr_fail(error, VR_ERROR_UNAVAILABLE, "the server is stopping; try again");
    g_autoptr(LDAPMessage) found = vr_ldap_search(session, directory->settings.group_base, filter,
                                                  (const char *[]){"cn", NULL}, VR_SSO_MAX_GROUPS, error);
    if (!found)
        return false;
    for (LDAPMessage *entry = ldap_first_entry(session, found); entry;
         entry = ldap_next_entry(session, entry)) {
        g_autofree char *dn = vr_ldap_dn(session, entry), *name = vr_ldap_value(session, entry, "cn");
        if (g_ptr_array_find_with_equal_func(members, dn, g_str_equal, NULL))
            continue;
        g_ptr_array_add(members, g_steal_pointer(&dn));
        if (name)
            g_ptr_array_add(names, g_steal_pointer(&name));
    }
    return true;
}

/* Breadth first, so that a level of nesting costs one search. A cycle ends where a group is met again. */
static bool find_groups(const Directory *directory, LDAP *session, const char *dn, VrSsoAnswer *answer,
                        GError **error)
{
    g_autoptr(GPtrArray) members = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(members, g_strdup(dn));
    for (guint next = 0, level = 0, level_end = 1; next < members->len;) {
        if (next == level_end) {
            level++;
            level_end = members->len;
        }
        if (level > MAX_NESTING || members->len > VR_SSO_MAX_GROUPS + 1)
            return vr_fail(error, VR_ERROR_TOO_LARGE,
                           "the user's groups are more than %d, or nest more than %d deep; narrow "
                           "--ldap-group-base or --ldap-group-filter",
                           VR_SSO_MAX_GROUPS, MAX_NESTING);
        g_autoptr(GString) filter = g_string_new(NULL);
        g_string_printf(filter, "(&%s(|", directory->settings.group_filter);
        if (next == 0)
            add_term(filter, "memberUid", answer->name);
        for (guint end = MIN(level_end, next + MEMBERS_PER_SEARCH); next < end; next++) {
            add_term(filter, "member", members->pdata[next]);
            add_term(filter, "uniqueMember", members->pdata[next]);
        }
        if (!add_groups(directory, session, g_string_append(filter, "))")->str, members, answer->groups,
                        error))
            return false;
    }
    return true;
}

static bool look_up(VrSsoProvider *provider, const VrSsoQuestion *question, VrSsoAnswer *answer,
                    GError **error)
{
    Directory *directory = (Directory *)provider;
    if (question->name && strlen(question->name) > MAX_NAME_BYTES)
        return refuse(question, error);
    g_autoptr(LDAP) session = open_session(directory, error);
    g_autofree char *dn = NULL;
    if (!session || !find_user(directory, session, question, &dn, answer, error))
        return false;
    /* Groups are read by the same account as in a recheck, so that both see the same. */
    if (!question->subject &&
        (!vr_ldap_bind(session, dn, question->secret, error) || !bind_to_search(directory, session, error)))
        return false;
    return find_groups(directory, session, dn, answer, error);
}

static void check_password(VrProvider *provider, const char *name, const char *password,
                           VrIdentityCallback done, void *data)
{
    vr_sso_identify(provider, look_up, &(VrSsoQuestion){.name = name, .secret = password}, done, data);
}

static void confirm(VrProvider *provider, const VrUserIdentity *last, VrIdentityCallback done, void *data)
{
    vr_sso_identify(provider, look_up, &(VrSsoQuestion){.subject = last->subject}, done, data);
}

static void clear(void *data)
{
    Directory *directory = data;
    if (directory->ca_path)
        vr_fd_close(directory->authorities);
    g_free(directory->ca_path);
}

static bool load_authorities(Directory *directory, const char *path, GError **error)
{
    g_autofree char *pem = vr_sso_read_authority("ldap-ca-file", path, error);
    if (!pem)
        return false;
    g_auto(VrFd) fd = memfd_create("ldap-authorities", MFD_CLOEXEC);
    if (fd < 0 || !vr_write_all(fd, pem, strlen(pem)))
        return vr_fail_errno(error, "cannot keep --ldap-ca-file in memory");
    directory->ca_path = g_strdup_printf("/proc/self/fd/%d", fd);
    directory->authorities = fd;
    fd = -1;
    return true;
}

static bool check_dn(const char *flag, const char *dn, GError **error)
{
    LDAPDN parsed = NULL;
    bool is_valid = ldap_str2dn(dn, &parsed, LDAP_DN_FORMAT_LDAP) == LDAP_SUCCESS;
    ldap_dnfree(parsed);
    return is_valid ||
           vr_fail(error, VR_ERROR_USAGE, "--%s must be a DN, such as ou=staff,dc=example,dc=com", flag);
}

static bool check_filter(const char *flag, const char *filter, GError **error)
{
    /* Whoever comes from another tool may expect the name to be put in, and would match nobody. */
    return (vr_ldap_filter_is_valid(filter) && !strstr(filter, "%s") && !strstr(filter, "{0}")) ||
           vr_fail(error, VR_ERROR_USAGE,
                   "--%s must be a filter such as (objectClass=person), with no placeholder for a name",
                   flag);
}

static bool check_attribute(const char *flag, const char *name, GError **error)
{
    return !name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-")] ||
           vr_fail(error, VR_ERROR_USAGE, "--%s must be the name of an attribute", flag);
}

static bool check_settings(const VrLdapSettings *settings, GError **error)
{
    for (const char *const *url = settings->urls; *url; url++) {
        if (!vr_ldap_check_url(*url, error))
            return false;
    }
    return check_dn("ldap-user-base", settings->user_base, error) &&
           check_dn("ldap-group-base", settings->group_base, error) &&
           check_filter("ldap-user-filter", settings->user_filter, error) &&
           check_filter("ldap-group-filter", settings->group_filter, error) &&
           check_attribute("ldap-name-attribute", settings->name_attribute, error) &&
           check_attribute("ldap-id-attribute", settings->id_attribute, error) &&
           vr_sso_check_secret(PASSWORD_FLAG, settings->bind_password_file, error);
}

VrSsoProvider *vr_ldap_provider_new(const VrLdapSettings *settings, GError **error)
{
    Directory *directory = g_rc_box_new0(Directory);
    g_autoptr(VrSsoProvider) provider = &directory->base;
    *provider = (VrSsoProvider){.base = {.name = "ldap",
                                         .title = settings->title,
                                         .check_password = check_password,
                                         .confirm = confirm},
                                .clear = clear,
                                .group_prefix = settings->group_prefix};
    directory->settings = *settings;
    if (!check_settings(settings, error) ||
        (settings->ca_file && !load_authorities(directory, settings->ca_file, error)))
        return NULL;
    /* libldap sets up its TLS at the first use, without a lock. This is that use, before any worker's. */
    g_autoptr(LDAP) first = NULL;
    if (ldap_initialize(&first, NULL) == LDAP_SUCCESS)
        ldap_set_option(first, LDAP_OPT_X_TLS_NEWCTX, &(int){0});
    return g_steal_pointer(&provider);
}
