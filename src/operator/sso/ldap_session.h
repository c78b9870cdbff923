/* ldap_session.h: one connection to a directory, over libldap. Its calls block, and each ends within 10
 * seconds. */
#pragma once

#include <ldap.h>

#include "varroa/base/error.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(LDAP, ldap_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LDAPMessage, ldap_msgfree)

bool vr_ldap_check_url(const char *url, GError **error);
/* That libldap can send it. */
bool vr_ldap_filter_is_valid(const char *filter);
/* @bytes as a filter's value, which is ASCII and can mean nothing else. Caller frees. */
char *vr_ldap_escape(const char *bytes, size_t length);

/* It has TLS, unless @url is ldap:// on this machine and @ca_path is NULL. A NULL @ca_path trusts the
 * system's authorities. */
LDAP *vr_ldap_connect(const char *url, const char *ca_path, GError **error);
/* A NULL @dn is anonymous. Fails with VR_ERROR_UNAUTHORIZED if the directory refuses them, or if @password is
 * empty, which a directory may take for an anonymous bind. */
bool vr_ldap_bind(LDAP *session, const char *dn, const char *password, GError **error);
/* All the entries under @base that match, or else an error: VR_ERROR_TOO_LARGE if they are over @most. */
LDAPMessage *vr_ldap_search(LDAP *session, const char *base, const char *filter,
                            const char *const *attributes, int most, GError **error);

/* Of an @entry. The caller owns each result. An escaped value is an attribute's only one, or NULL.
 * Other values are those that are text: the first or NULL, and all of them. */
char *vr_ldap_dn(LDAP *session, LDAPMessage *entry);
char *vr_ldap_escaped_value(LDAP *session, LDAPMessage *entry, const char *attribute);
char *vr_ldap_value(LDAP *session, LDAPMessage *entry, const char *attribute);
GStrv vr_ldap_values(LDAP *session, LDAPMessage *entry, const char *attribute);
