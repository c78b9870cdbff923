sources += files(
  'exchange.c',
  'ldap.c',
  'ldap_session.c',
  'oidc.c',
  'oidc_claims.c',
  'oidc_server.c',
  'sso.c',
)
