sources += files(
  'authenticate.c',
  'given_tokens.c',
  'reconciler.c',
  'sessions.c',
  'suspension.c',
  'tokens.c',
)
